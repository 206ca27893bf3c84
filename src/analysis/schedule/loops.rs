//! The loops of a function, and the chain that ties each iteration to the one before.

use std::ops::Range;

use super::cost::Step;
use super::trace::Trace;
use crate::ir::ControlFlow;

/// An instruction counts once for each loop around it. Outer loops beyond this many times the function are left out.
const MOST_NESTING: usize = 8;

pub(super) struct Loop {
    /// Its header first, and each block before those it leads to.
    pub(super) blocks: Vec<usize>,
    pub(super) has_inner_loop: bool,
}

/// The steps that lie among these statements.
pub(super) fn among<'a, 'b>(steps: &'a [Step<'b>], statements: &Range<usize>) -> &'a [Step<'b>] {
    let [start, end] = [statements.start, statements.end].map(|at| steps.partition_point(|step| step.statement < at));
    &steps[start..end]
}

impl Loop {
    pub(super) fn steps<'a, 'b>(&self, flow: &ControlFlow, steps: &'a [Step<'b>]) -> Vec<&'a Step<'b>> {
        self.blocks.iter().flat_map(|&block| among(steps, &flow.blocks[block].statements)).collect()
    }
}

/// Inner loops come before those around them.
pub(super) fn loops(flow: &ControlFlow) -> Vec<Loop> {
    let (order, mut rank) = (flow.reverse_postorder(), vec![usize::MAX; flow.blocks.len()]);
    order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);
    let mut budget = MOST_NESTING * flow.blocks.last().map_or(0, |last| last.statements.end);
    let (mut found, mut last_header) = (Vec::new(), vec![None; flow.blocks.len()]);
    for &header in order.iter().rev() {
        let inside = |block: &usize| (rank[header]..usize::MAX).contains(&rank[*block]);
        let mut pending: Vec<usize> = flow.blocks[header].predecessors.iter().copied().filter(inside).collect();
        let mut this = Loop { blocks: Vec::new(), has_inner_loop: false };
        while let Some(block) = pending.pop() {
            let earlier = last_header[block].replace(header);
            if earlier != Some(header) {
                let Some(left) = budget.checked_sub(flow.blocks[block].statements.len()) else { return found };
                (budget, this.has_inner_loop) = (left, this.has_inner_loop || earlier.is_some());
                this.blocks.push(block);
                pending
                    .extend(flow.blocks[block].predecessors.iter().copied().filter(|it| block != header && inside(it)));
            }
        }
        this.blocks.sort_unstable_by_key(|&block| rank[block]);
        found.extend(Some(this).filter(|this| !this.blocks.is_empty()));
    }
    found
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
