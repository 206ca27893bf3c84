//! Reordering instructions between fences. To see the schedule of a kernel as it is, use [`schedule`](crate::analysis::schedule).
//!
//! Labels, branches, calls, barriers, waits, asynchronous work, volatile or ordered accesses and clock reads all stay
//! where they are, and nothing crosses them. Two accesses to one state space keep their order if either writes.

mod check;

mod order;
mod region;

use std::fmt;

pub use check::check_dependences;
use serde::Serialize;

use self::order::Stretch;
use crate::analysis::cost;
use crate::arch::SmVersion;
use crate::ir::PtxFunction;
use crate::passes::rewrite::is_understood;

/// Hiding latency may take this many live registers even if the function had fewer: half of an SM's warps still fit.
const FREE_REGISTERS: u32 = 64;

/// What [`schedule_instructions`] aims for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchedulingStrategy {
    /// Starts long chains and slow loads first, as far as the registers allow.
    #[default]
    Latency,
    /// Uses each value soon after making it.
    RegisterPressure,
}

/// What reordering did. Each pair is before and after, and describes the PTX: ptxas chooses its own order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SchedulingReport {
    /// Instructions that are in another place.
    pub moved: usize,
    /// Estimated cycles for a lone warp to go once through every stretch between fences.
    pub cycles: [u64; 2],
    /// The most 32-bit values that are live at once in those stretches.
    pub live_registers: [u32; 2],
}

impl SchedulingReport {
    pub(super) fn add(&mut self, other: Self) {
        self.moved += other.moved;
        for side in 0..2 {
            self.cycles[side] += other.cycles[side];
            self.live_registers[side] = self.live_registers[side].max(other.live_registers[side]);
        }
    }
}

impl fmt::Display for SchedulingReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { moved, cycles: [slow, fast], live_registers: [before, after] } = self;
        write!(f, "{moved} moved (about {slow} -> {fast} cycles, {before} -> {after} live registers)")
    }
}

/// Reorders each stretch of instructions for which `strategy` finds a better order on `chip`.
///
/// Every result passes [`check_dependences`]; if it did not, the function would be left as it was.
pub fn schedule_instructions(
    function: &mut PtxFunction,
    chip: SmVersion,
    strategy: SchedulingStrategy,
) -> SchedulingReport {
    let regions = if is_understood(function) { region::all(function) } else { Vec::new() };
    let steps = cost::steps(function, chip, &Default::default());
    let stretches: Vec<Stretch> = regions.iter().map(|region| Stretch::new(&steps, region)).collect();
    let as_written = |stretch: &Stretch| (0..stretch.steps.len()).collect::<Vec<_>>();
    let costs: Vec<_> = stretches.iter().map(|stretch| stretch.cost(&as_written(stretch))).collect();
    let budget = costs.iter().map(|cost| cost.live).fold(FREE_REGISTERS, u32::max);
    let (mut report, mut orders) = (SchedulingReport::default(), Vec::new());
    for (stretch, before) in stretches.iter().zip(costs) {
        let order = stretch.choose(if strategy == SchedulingStrategy::Latency { budget } else { 0 });
        let after = stretch.cost(&order);
        let is_better = match strategy {
            SchedulingStrategy::Latency => after.cycles < before.cycles && after.live <= budget,
            SchedulingStrategy::RegisterPressure => after.live < before.live,
        };
        let (order, after) = if is_better { (order, after) } else { (as_written(stretch), before) };
        report.add(SchedulingReport {
            moved: order.iter().enumerate().filter(|&(place, &node)| place != node).count(),
            cycles: [before.cycles, after.cycles],
            live_registers: [before.live, after.live],
        });
        orders.push(order);
    }
    if report.moved == 0 {
        return report;
    }
    let reordered = PtxFunction { body: region::reorder(function, &regions, &orders), ..function.clone() };
    let verdict = check_dependences(function, &reordered);
    debug_assert_eq!(verdict, Ok(()));
    if verdict.is_err() {
        return SchedulingReport {
            moved: 0,
            cycles: [report.cycles[0]; 2],
            live_registers: [report.live_registers[0]; 2],
        };
    }
    *function = reordered;
    report
}
