//! The loops of a function, and the chain that ties each iteration to the one before.

use super::trace::Trace;
use crate::analysis::cost::{Step, among};
use crate::ir::ControlFlow;

/// An instruction counts once for each loop around it. Outer loops beyond this many times the function are left out.
const MOST_NESTING: usize = 8;

pub(super) struct Loop {
    /// Its header first, and each block before those it leads to.
    pub(super) blocks: Vec<usize>,
    pub(super) has_inner_loop: bool,
}

impl Loop {
    pub(super) fn steps<'a, 'b>(&self, flow: &ControlFlow, steps: &'a [Step<'b>]) -> Vec<&'a Step<'b>> {
        self.blocks.iter().flat_map(|&block| among(steps, &flow.blocks[block].statements)).collect()
    }
}

/// Inner loops come before those around them.
pub(super) fn loops(flow: &ControlFlow) -> Vec<Loop> {
    let mut budget = MOST_NESTING * flow.blocks.last().map_or(0, |last| last.statements.end);
    let mut is_in_loop = vec![false; flow.blocks.len()];
    let affordable = |blocks: Vec<usize>| {
        budget = budget.checked_sub(blocks.iter().map(|&block| flow.blocks[block].statements.len()).sum())?;
        let has_inner_loop = blocks.iter().any(|&block| is_in_loop[block]);
        blocks.iter().for_each(|&block| is_in_loop[block] = true);
        Some(Loop { blocks, has_inner_loop })
    };
    flow.loops().map_while(affordable).collect()
}

/// The slowest cycle of dependencies: its cycles for each iteration, and its steps in order.
///
/// In the last iteration every step has one need that it waits for longest. Following those leads into cycles.
pub(super) fn recurrence(trace: &Trace) -> (u64, Vec<usize>) {
    let (count, chains) = (trace.steps.len(), trace.chains());
    let last = trace.len() - count;
    let before = |step: usize| chains[last + step].1.map(|(place, _)| place % count);
    let (mut visited_from, mut slowest) = (vec![None; count], (0, Vec::new()));
    for start in 0..count {
        let mut path = std::iter::successors(Some(start), |&step| before(step));
        let met = path.find_map(|step| Some((step, visited_from[step].replace(start)?)));
        if let Some((met, _)) = met.filter(|&(_, from)| from == start) {
            let mut cycle: Vec<usize> =
                std::iter::successors(Some(met), |&step| before(step).filter(|&it| it != met)).collect();
            let needs = || cycle.iter().filter_map(|&step| chains[last + step].1);
            let iterations: usize = needs().map(|(place, _)| trace.iterations - 1 - place / count).sum();
            let cycles = needs().map(|(_, cycles)| u64::from(cycles)).sum::<u64>().div_ceil(iterations.max(1) as u64);
            cycle.sort_unstable();
            slowest = slowest.max((cycles, cycle));
        }
    }
    slowest
}
