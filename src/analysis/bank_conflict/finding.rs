//! What the addresses of one execution say of an access.

use super::slice::SharedAccess;
use super::value::{LaneValues, Lanes};
use crate::layout::banks::{self, Wavefronts, wavefronts};

const LINE_BYTES: u64 = banks::LINE_BYTES as u64;

#[derive(Clone)]
pub(super) struct Worst {
    pub(super) cost: Wavefronts,
    pub(super) addresses: Lanes,
    pub(super) active: u32,
}

#[derive(Clone)]
pub(super) enum Finding {
    NotReached,
    Worst(Box<Worst>),
    Unknown,
}

/// The cost of an access, unless it depends on what is not known.
pub(super) fn measure(address: &LaneValues, active: u32, access: &SharedAccess) -> Option<Worst> {
    if let LaneValues::LowBits(known, bits) = address {
        // Each lane may be in any line. If there is no conflict with all in different ones, there never is.
        let apart = std::array::from_fn(|lane| known.lanes[lane] % LINE_BYTES + 2 * LINE_BYTES * lane as u64);
        let worst = measure(&LaneValues::new(apart, known.shift), active, access)?;
        return (*bits >= LINE_BYTES.ilog2() && worst.cost.ways == 1).then_some(worst);
    }
    let (known, bytes) = (address.known()?, access.operation.bytes_per_lane());
    // Count from the first active lane, since the lanes may be distances from a shift, and negative.
    let first = known.lanes[active.trailing_zeros() as usize];
    let distances = known.lanes.map(|lane| i64::from(lane.wrapping_sub(first) as i32));
    let lowest = (0..32).filter(|lane| active >> lane & 1 == 1).map(|lane| distances[lane]).min()?;
    let origin = (first % LINE_BYTES) / u64::from(bytes) * u64::from(bytes);
    let origin = origin + lowest.unsigned_abs().saturating_sub(origin).next_multiple_of(LINE_BYTES);
    // A shift by whole words only turns the banks. One by less can change which lanes share a word.
    let least_shift = (1u64 << known.certain_bits().min(2)).max(bytes.into());
    let mut outcomes = (0..u64::from(banks::BANK_BYTES)).step_by(least_shift as usize).map(|shift| {
        let addresses = distances.map(|distance| (origin + shift).wrapping_add_signed(distance));
        let is_matrix = access.operation.operand("row").is_some();
        Worst { cost: wavefronts(&addresses, active, bytes, access.kind, is_matrix), addresses, active }
    });
    let worst = outcomes.next()?;
    outcomes.all(|other| other.cost.ways == worst.cost.ways).then_some(worst)
}

impl Finding {
    /// Takes a later execution into account.
    pub(super) fn add(&mut self, later: Self) {
        let severity = |worst: &Worst| (worst.cost.ways, worst.cost.count, worst.active.count_ones());
        match (&*self, &later) {
            (Self::Unknown, _) | (_, Self::NotReached) => {}
            (Self::Worst(old), Self::Worst(new)) if severity(new) <= severity(old) => {}
            _ => *self = later,
        }
    }
}
