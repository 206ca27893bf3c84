//! How many clusters a card holds. The blocks of one must share a GPC, so some of a GPC's SMs may be left over.

use std::fmt;

use serde::Serialize;

use crate::arch::Card;

/// An estimate, since the SMs in each GPC differ from die to die. `cudaOccupancyMaxActiveClusters` knows them.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClusterOccupancy {
    /// The card that is assumed.
    pub card: &'static str,
    /// The clusters that it holds at once: the middle of `range`.
    pub resident: u32,
    /// The same for its SMs spread evenly over the GPCs and unevenly, the lower first.
    pub range: [u32; 2],
    /// Their blocks, as a share of those that it would hold without clusters.
    pub share: f64,
}

impl ClusterOccupancy {
    pub(super) fn new(card: Card, cluster_blocks: u32, blocks_per_sm: u32) -> Option<Self> {
        let card = (cluster_blocks > 1 && blocks_per_sm > 0).then_some(card)?;
        let in_gpc = |&sms: &u32| if sms < cluster_blocks { 0 } else { sms * blocks_per_sm / cluster_blocks };
        let mut range = card.gpc_layouts().map(|gpcs| gpcs.iter().map(in_gpc).sum::<u32>());
        range.sort_unstable();
        let resident = range[0].midpoint(range[1]);
        let share = f64::from(resident * cluster_blocks) / f64::from(card.sms * blocks_per_sm);
        Some(Self { card: card.name, resident, range, share })
    }
}

/// Such as "an estimated 14 to 16 clusters at once on the H100 SXM, which fill 91% of its places for blocks".
impl fmt::Display for ClusterOccupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { card, range: [least, most], share, .. } = self;
        let count = if least == most { most.to_string() } else { format!("{least} to {most}") };
        write!(
            f,
            "an estimated {count} clusters at once on the {card}, which fill {:.0}% of its places for blocks",
            share * 100.0
        )
    }
}
