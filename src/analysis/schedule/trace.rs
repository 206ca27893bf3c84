//! A run of instructions, perhaps repeated, with what each must wait for.

use crate::analysis::cost::{Order, Step};
use crate::analysis::dependence::{Graph, Need, Reorderer};
use crate::isa::{Effect, Unit};

pub(super) struct Trace<'a> {
    pub(super) steps: &'a [&'a Step<'a>],
    pub(super) iterations: usize,
    graph: Graph<'a>,
}

impl<'a> Trace<'a> {
    pub(super) fn new(steps: &'a [&'a Step<'a>], iterations: usize) -> Self {
        Self {
            steps,
            iterations,
            graph: Graph::of(steps.iter().copied().cycle().take(steps.len() * iterations), Reorderer::Ptxas),
        }
    }

    /// A loop, repeated until its second half shows the steady state. A queue takes some iterations to fill.
    pub(super) fn of_loop(steps: &'a [&'a Step<'a>]) -> Self {
        const DEEPEST_QUEUE: usize = 8;
        let depth = |step: &&Step| if let Order::Wait(_, pending) = step.order { pending } else { 0 };
        Self::new(steps, 2 * (steps.iter().map(depth).max().unwrap_or(0).min(DEEPEST_QUEUE) + 1).max(2))
    }

    pub(super) fn len(&self) -> usize {
        self.graph.len()
    }

    pub(super) fn step(&self, place: usize) -> &'a Step<'a> {
        self.steps[place % self.steps.len()]
    }

    pub(super) fn needs(&self, place: usize) -> &[Need] {
        self.graph.needs(place)
    }

    /// The need that is met last if the places issue at `times`, and when that is.
    fn latest(&self, place: usize, times: impl Fn(usize) -> u64) -> Option<(u64, Need)> {
        self.needs(place).iter().map(|&need| (times(need.0) + u64::from(need.1), need)).max()
    }

    /// When each place could issue if only dependencies counted, and the need that decides that.
    pub(super) fn chains(&self) -> Vec<(u64, Option<Need>)> {
        let mut chains: Vec<(u64, Option<Need>)> = Vec::with_capacity(self.len());
        for place in 0..self.len() {
            chains
                .push(self.latest(place, |earlier| chains[earlier].0).map_or((0, None), |(at, need)| (at, Some(need))));
        }
        chains
    }

    /// One warp alone, in the order of the text.
    pub(super) fn in_order(&self) -> Vec<Slot> {
        let (mut slots, mut free_at) = (Vec::<Slot>::with_capacity(self.len()), [0; Unit::COUNT]);
        for place in 0..self.len() {
            let (step, next) = (self.step(place), slots.last().map_or(0, |last| last.end));
            let unit_free = step.loads().map(|(unit, _)| free_at[unit as usize]).fold(next, u64::max);
            let (ready, holder) =
                self.latest(place, |earlier| slots[earlier].ready).map_or((0, None), |(at, need)| (at, Some(need.0)));
            // A folded instruction only passes its operand on, so it holds nothing up.
            let issue = if step.slots == 0 { next } else { ready.max(unit_free) };
            step.loads().for_each(|(unit, cycles)| free_at[unit as usize] = issue + u64::from(cycles));
            let (end, held_by) = (issue + u64::from(step.slots), holder.filter(|_| issue > unit_free));
            slots.push(Slot { issue, ready: ready.max(issue), end, stall: issue - next, held_by });
        }
        slots
    }

    /// The cycles that each step adds for one warp alone, if ptxas reorders perfectly between branches and barriers.
    /// For a loop it is the mean of the steady iterations.
    pub(super) fn reordered(&self) -> Vec<f64> {
        let (mut added, steady) = (vec![0.0; self.steps.len()], self.steady_iterations());
        let (mut issues, mut clock, mut floor) = (Vec::<u64>::with_capacity(self.len()), 0, 0);
        let (mut free_at, mut next_slot) = ([0; Unit::COUNT], 0);
        for place in 0..self.len() {
            let (step, before) = (self.step(place), clock);
            let is_fence = step.unit == Unit::Barrier || step.operation.opcode().effect() == Effect::Branch;
            let ready = self.latest(place, |earlier| issues[earlier]).map_or(0, |(at, _)| at);
            let issue = ready.max(if is_fence { clock } else { floor });
            if step.slots > 0 {
                next_slot = issue.max(next_slot) + u64::from(step.slots);
                clock = clock.max(next_slot);
            }
            for (unit, cycles) in step.loads() {
                let start = issue.max(free_at[unit as usize]);
                (free_at[unit as usize], clock) = (start + u64::from(cycles), clock.max(start + 1));
            }
            floor = if is_fence { clock } else { floor };
            issues.push(issue);
            if place >= self.len() - steady * self.steps.len() {
                added[place % self.steps.len()] += (clock - before) as f64 / steady as f64;
            }
        }
        added
    }

    pub(super) fn steady_iterations(&self) -> usize {
        self.iterations.div_ceil(2)
    }
}

/// One place of a trace in time.
pub(super) struct Slot {
    pub(super) issue: u64,
    /// From when its latency counts.
    ready: u64,
    /// When the next may issue.
    pub(super) end: u64,
    pub(super) stall: u64,
    /// The place whose result it waited for.
    pub(super) held_by: Option<usize>,
}
