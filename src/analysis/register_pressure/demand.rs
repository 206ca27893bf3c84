//! The registers that a function's machine code must have, and those that it could put to use.

use rustc_hash::FxHashMap;

use super::allocation::highest_register;
use super::claims::{Claims, Traits};
use super::lowering::{Lowering, PARTS};
use crate::analysis::cost::{self, Step, among};
use crate::analysis::joining::{Joined, joined};
use crate::analysis::unrolling::{hoisted_loads, unrolled_loops};
use crate::arch::{MAX_REGISTERS_PER_THREAD, SmVersion};
use crate::ir::{ControlFlow, PtxFunction};

/// ptxas unrolls loops of up to about so many instructions, and then has the loads of about so many copies in flight.
const LONGEST_UNROLLED: usize = 30;
const UNROLLED_COPIES: u32 = 2;
/// The same where registers are plenty, for the shortest loops and for others.
const COPIES_AT_EASE: [(usize, u32); 2] = [(12, 4), (45, 2)];
/// They are plenty up to so many live values.
const MOST_AT_EASE: u32 = 30;
/// Giving out registers takes the square of a block's length, so a longer one is only counted.
const LONGEST_ALLOCATED: usize = 2000;

/// Live values at the peak, in 32-bit registers.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Demand {
    /// In the thriftiest order.
    pub(super) least: u32,
    /// With loads hoisted and short loops unrolled.
    pub(super) eager: u32,
    /// If that is little: the highest register once they are given out, with the gaps that this leaves.
    pub(super) highest: Option<u32>,
}

/// `callees` has the registers of each function that is known.
pub(super) fn demand(function: &PtxFunction, chip: SmVersion, callees: &FxHashMap<&str, u32>) -> Demand {
    let (steps, flow) = (cost::steps(function, chip, &Default::default()), ControlFlow::new(function));
    let (lowering, loops) = (Lowering::new(function, chip, &steps, callees), unrolled_loops(function, &flow));
    let hoisted = hoisted_loads(function, &flow, &loops);
    let (mut least, mut eager) = (0, 0);
    for (number, (block, live_out)) in flow.blocks.iter().zip(&lowering.live_out(&flow)).enumerate() {
        let mut lowered = lowering.block(block, live_out, 1);
        let kept = PARTS * hoisted[number].min(MAX_REGISTERS_PER_THREAD);
        least = least.max(kept + lowered.peak(&lowered.thrifty_order()));
        if loops[number].is_some() && kept == 0 && lowered.nodes.len() <= LONGEST_UNROLLED {
            lowered = lowering.block(block, live_out, UNROLLED_COPIES);
        }
        eager = eager.max(lowered.peak(&lowered.eager_order()));
    }
    let is_at_ease = eager / PARTS <= MOST_AT_EASE && hoisted.iter().all(|&registers| registers == 0);
    let highest = is_at_ease.then(|| allocate(function, &steps, lowering, joined(&flow, &steps))).flatten();
    Demand { least: least.div_ceil(PARTS), eager: eager.max(least).div_ceil(PARTS), highest }
}

/// Each block by itself.
fn allocate(
    function: &PtxFunction,
    steps: &[Step],
    lowering: Lowering,
    Joined { flow, guards }: Joined,
) -> Option<u32> {
    let (lowering, loops, depths) = (lowering.at_ease(guards), unrolled_loops(function, &flow), flow.loop_depths()?);
    let (traits, mut highest) = (Traits::new(function, &lowering.homes), 0);
    for (number, (block, live_out)) in flow.blocks.iter().zip(&lowering.live_out(&flow)).enumerate() {
        let length = Some(among(steps, &block.statements).iter().filter(|it| it.slots > 0).count())
            .filter(|&it| it <= LONGEST_ALLOCATED)?;
        let unrolled = COPIES_AT_EASE.into_iter().find(|&(longest, _)| length <= longest && loops[number].is_some());
        let lowered = lowering.block(block, live_out, unrolled.map_or(1, |(_, copies)| copies));
        highest = highest.max(highest_register(&Claims::of(&lowering, &traits, &lowered, depths[number] > 0)));
    }
    Some(highest as u32)
}
