//! A run of instructions, perhaps repeated, with what each must wait for.

use rustc_hash::FxHashMap;

use super::cost::{Order, Step};
use crate::ir::{Address, Register};
use crate::isa::{Direction, Effect, Modifier, Unit, op};

/// An earlier place in the trace, and the cycles that must pass after it issues.
pub(super) type Need = (usize, u32);

pub(super) struct Trace<'a> {
    pub(super) steps: &'a [&'a Step<'a>],
    pub(super) iterations: usize,
    needs: Vec<Need>,
    /// Where those of each place start, and at last their end.
    starts: Vec<usize>,
}

/// Asynchronous work by the last instruction that started some: in each closed group, and in the open one.
#[derive(Default)]
struct Groups {
    closed: Vec<Option<Need>>,
    open: Option<Need>,
}

fn address<'a>(step: &Step<'a>) -> Option<&'a Address> {
    step.operation.operands().iter().find_map(|operand| operand.as_address())
}

/// ptxas can tell two addresses apart only by their offsets from one base.
fn may_overlap(load: &Step, store: &Step) -> bool {
    let are_apart = address(load).zip(address(store)).is_some_and(|(a, b)| a.offset != b.offset && a.base == b.base);
    !are_apart && !load.operation.opcode().uses(Modifier::Nc)
}

impl<'a> Trace<'a> {
    pub(super) fn new(steps: &'a [&'a Step<'a>], iterations: usize) -> Self {
        let mut trace = Self { steps, iterations, needs: Vec::new(), starts: vec![0] };
        let (mut writers, mut queues) = (FxHashMap::<Register, Need>::default(), <[Groups; 2]>::default());
        let (mut barrier, mut stores, mut last_store) = (None, Vec::new(), [None::<Need>; 2]);
        let mut needs: Vec<Need> = Vec::new();
        for (place, step) in steps.iter().cycle().take(steps.len() * iterations).enumerate() {
            let (this, space) = ((place, step.latency), usize::from(step.unit == Unit::Shared));
            step.operation.for_each_register(|register, direction| {
                needs.extend(writers.get(&register).filter(|_| direction != Direction::Write));
            });
            step.operation.for_each_register(|register, direction| {
                writers.extend((direction != Direction::Read).then_some((register, this)));
            });
            needs.extend(barrier.filter(|_| step.order != Order::Free));
            match step.order {
                Order::Free => {}
                Order::Load => {
                    needs.extend(last_store[space].filter(|&(store, _)| may_overlap(step, trace.step(store))))
                }
                Order::Store => {
                    last_store[space] = Some(this);
                    stores.push(this);
                }
                Order::Start(queue, cycles) => queues[queue as usize].open = Some((place, cycles)),
                Order::Commit(queue) => {
                    let groups = &mut queues[queue as usize];
                    groups.closed.push(groups.open.take());
                }
                Order::Wait(queue, pending) => {
                    let groups = &mut queues[queue as usize];
                    let done = groups.closed.len().saturating_sub(pending);
                    needs.extend(groups.closed.drain(..done).flatten().next_back());
                    needs.extend(groups.open.take_if(|_| step.operation.opcode().is(op::CP_ASYNC_WAIT_ALL)));
                    barrier = Some(this);
                }
                Order::Barrier => {
                    needs.append(&mut stores);
                    (barrier, last_store) = (Some(this), [None; 2]);
                }
            }
            needs.sort_unstable_by_key(|&(earlier, cycles)| (earlier, std::cmp::Reverse(cycles)));
            needs.dedup_by_key(|&mut (earlier, _)| earlier);
            trace.needs.append(&mut needs);
            trace.starts.push(trace.needs.len());
        }
        trace
    }

    /// A loop, repeated until its second half shows the steady state. A queue takes some iterations to fill.
    pub(super) fn of_loop(steps: &'a [&'a Step<'a>]) -> Self {
        const DEEPEST_QUEUE: usize = 8;
        let depth = |step: &&Step| if let Order::Wait(_, pending) = step.order { pending } else { 0 };
        Self::new(steps, 2 * (steps.iter().map(depth).max().unwrap_or(0).min(DEEPEST_QUEUE) + 1).max(2))
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn step(&self, place: usize) -> &'a Step<'a> {
        self.steps[place % self.steps.len()]
    }

    pub(super) fn needs(&self, place: usize) -> &[Need] {
        &self.needs[self.starts[place]..self.starts[place + 1]]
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
