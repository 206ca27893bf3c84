//! Takes one warp along every path through a function.
//!
//! Blocks are visited in reverse postorder, so paths that split meet again before they go on. A loop is followed
//! iteration by iteration while its exit is certain, and otherwise until its values stop changing in shape. A nest
//! of loops that takes too long is followed ever more coarsely, which costs the code around it nothing.

use crate::parallel;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::evaluate::{Evaluator, offset_by};
use super::finding::{Finding, measure};
use super::relayout::Pattern;
use super::slice::{SharedAccess, Slice};
use super::value::LaneValues;
use crate::ir::{AddressBase, ControlFlow, Guard, Operand, Parameter, PtxFunction};
use crate::isa::Direction;

/// Instructions evaluated, and registers copied in sixteens, for all warps together: a fraction of a second.
const BUDGET: usize = 1_500_000;
/// A longer history of splits is replaced by one that no other state shares.
const MOST_SPLITS: usize = 64;
const MOST_THREADS: usize = 4;

/// How closely loops are followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    Iterations,
    /// A loop that is entered again starts from its last summary, so the work grows with the depth and no faster.
    Summaries,
    /// Whatever any loop writes is unknown.
    Invariants,
}

#[derive(Clone)]
struct State {
    /// The lanes that may be here.
    lanes: u32,
    values: Vec<LaneValues>,
    /// One number for each time the lanes may have parted; the two sides of a split differ in the lowest bit.
    /// States with the same history are alternatives for the whole warp. Others can hold at the same time.
    splits: Vec<u32>,
    /// By loop depth: whether it was uncertain that the loop goes on.
    uncertain_loops: u64,
}

impl State {
    fn register(&self, slice: &Slice, operand: &Operand) -> LaneValues {
        let slot = operand.leaf_register().and_then(|register| slice.slots[register.index()]);
        slot.map_or(LaneValues::Unknown, |slot| self.values[slot].clone())
    }
}

#[derive(Clone, Default)]
struct Loop {
    iterations: u32,
    last: Option<State>,
    is_summarised: bool,
    /// Whether `last` began as the summary of an earlier time in the loop.
    is_resumed: bool,
}

/// 1 for each block that comes between the ends of a back edge, as all of a loop's do, and 0 for the others.
fn within_back_edges(flow: &ControlFlow, rank: &[usize]) -> Vec<u32> {
    let mut reach = vec![0; rank.len()];
    for (block, &own) in flow.blocks.iter().zip(rank) {
        let latches = block.predecessors.iter().map(|&before| rank[before]).filter(|&before| before >= own);
        reach[own] = latches.map(|latch| latch + 1).fold(reach[own], usize::max);
    }
    (1..reach.len()).for_each(|at| reach[at] = reach[at].max(reach[at - 1]));
    rank.iter().map(|&own| u32::from(reach[own] > own)).collect()
}

/// What the walks of some warps have found.
pub(super) struct Outcome {
    pub(super) findings: Vec<Finding>,
    /// The first line of a loop of which only the invariants were followed.
    pub(super) gave_up_at: Option<u32>,
    /// Whether a loop had more iterations than were followed.
    pub(super) was_cut_short: bool,
}

impl Outcome {
    /// Walks the warps on several threads. `None` if the budget did not suffice.
    pub(super) fn of_warps<'a>(warps: u32, walker: impl Fn() -> Walker<'a> + Sync) -> Option<Self> {
        let share = warps.div_ceil(parallel::cores().min(MOST_THREADS) as u32);
        let walk = |&first: &u32| {
            let mut walker = walker();
            (first..warps.min(first + share)).all(|warp| walker.walk(warp)).then_some(walker.outcome)
        };
        let mut outcomes = parallel::map(&Vec::from_iter((0..warps).step_by(share as usize)), 0, walk).into_iter();
        let first = outcomes.next()??;
        outcomes.try_fold(first, |mut all, later| {
            let later = later?;
            all.findings.iter_mut().zip(later.findings).for_each(|(finding, later)| finding.add(later));
            all.gave_up_at = all.gave_up_at.into_iter().chain(later.gave_up_at).min();
            all.was_cut_short |= later.was_cut_short;
            Some(all)
        })
    }
}

pub(super) struct Walker<'a> {
    function: &'a PtxFunction,
    slice: &'a Slice<'a>,
    flow: &'a ControlFlow,
    rank: Vec<usize>,
    depths: Vec<u32>,
    evaluator: Evaluator<'a>,
    threads: u32,
    /// Each warp's share of the budget.
    share: usize,
    /// By this warp: in all, and when it was last outside all loops.
    spent: usize,
    spent_before_nest: usize,
    /// The finest that the depth of the loops allows.
    finest: Detail,
    /// The slots that a loop writes.
    varying: Vec<usize>,
    splits: u32,
    /// Iterations of one loop that are followed one by one.
    most_iterations: u32,
    pub(super) outcome: Outcome,
    /// After [`Self::keeping_patterns`]: the distinct executions of each access.
    pub(super) patterns: Vec<FxHashSet<Pattern>>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(
        function: &'a PtxFunction,
        slice: &'a Slice<'a>,
        block: Option<[u32; 3]>,
        warps: u32,
        most_iterations: u32,
    ) -> Self {
        let flow = &slice.flow;
        let mut rank = vec![0; flow.blocks.len()];
        flow.reverse_postorder().into_iter().enumerate().for_each(|(position, block)| rank[block] = position);
        let (depths, finest) = match flow.loop_depths() {
            Some(depths) => (depths, Detail::Iterations),
            None => (within_back_edges(flow, &rank), Detail::Invariants),
        };
        let mut varying = Vec::new();
        for (block, _) in flow.blocks.iter().zip(&depths).filter(|(_, depth)| **depth > 0) {
            for statement in &function.body[block.statements.clone()] {
                statement.for_each_register(|register, direction| {
                    varying.extend(slice.slots[register.index()].filter(|_| direction != Direction::Read));
                });
            }
        }
        varying.retain(|&slot| slot < slice.widths.len());
        varying.sort_unstable();
        varying.dedup();
        let evaluator = Evaluator::new(function, block);
        let threads = block.map_or(u32::MAX, |extents| extents.into_iter().product());
        let findings = vec![Finding::NotReached; slice.accesses.len()];
        Self {
            function,
            slice,
            flow,
            rank,
            depths,
            evaluator,
            threads,
            share: BUDGET / warps as usize,
            spent: 0,
            spent_before_nest: 0,
            finest,
            varying,
            splits: 0,
            most_iterations,
            outcome: Outcome { findings, gave_up_at: None, was_cut_short: false },
            patterns: Vec::new(),
        }
    }

    pub(super) fn keeping_patterns(mut self) -> Self {
        (self.evaluator.gives_offsets, self.patterns) = (true, vec![FxHashSet::default(); self.outcome.findings.len()]);
        self
    }

    /// Returns whether the budget sufficed.
    pub(super) fn walk(&mut self, warp: u32) -> bool {
        (self.evaluator.warp, self.spent, self.spent_before_nest) = (warp, 0, 0);
        let lanes = u32::MAX >> 32u32.saturating_sub(self.threads - warp * 32);
        let mut start = State {
            lanes,
            values: vec![LaneValues::Unset; self.slice.widths.len()],
            splits: Vec::new(),
            uncertain_loops: 0,
        };
        for parameter in &self.function.signature.parameters {
            if let Parameter::Register(register) = parameter
                && let Some(value) = self.slice.slots[register.index()].and_then(|slot| start.values.get_mut(slot))
            {
                *value = LaneValues::Unknown;
            }
        }
        let (mut pending, mut loops) = (BTreeMap::from([((0, 0), start)]), vec![Loop::default(); self.rank.len()]);
        while let Some(((rank, block), mut state)) = pending.pop_first() {
            self.spent += 1 + state.values.len() / 16;
            if self.spent > 3 * self.share {
                return false;
            } else if self.depths[block] == 0 {
                self.spent_before_nest = self.spent;
            }
            let is_header = self.flow.blocks[block].predecessors.iter().any(|&before| self.rank[before] >= rank);
            if is_header && !self.enter_loop(&mut loops[block], block, &mut state) {
                continue;
            }
            self.run_block(block, &mut state);
            for (next, state) in self.leave_block(block, state) {
                if self.rank[next] > rank {
                    let keeps_summary = loops[next].is_summarised && self.detail() > Detail::Iterations;
                    let last = loops[next].last.take().filter(|_| keeps_summary);
                    loops[next] = Loop { iterations: 0, last, is_summarised: false, is_resumed: keeps_summary };
                }
                let key = (self.rank[next], next);
                let merged = match pending.remove(&key) {
                    Some(waiting) => self.merge(waiting, &state),
                    None => state,
                };
                pending.insert(key, merged);
            }
        }
        true
    }

    fn detail(&self) -> Detail {
        let (in_nest, half) = (self.spent - self.spent_before_nest, self.share / 2);
        self.finest.max(match () {
            () if in_nest < half && self.spent < 2 * half => Detail::Iterations,
            () if in_nest < 3 * half && self.spent < 4 * half => Detail::Summaries,
            () => Detail::Invariants,
        })
    }

    /// Returns whether this iteration can show anything new.
    fn enter_loop(&mut self, history: &mut Loop, header: usize, state: &mut State) -> bool {
        let (flag, detail) = (1 << self.depths[header].min(63), self.detail());
        history.iterations += 1;
        let is_certain = state.uncertain_loops & flag == 0 && detail == Detail::Iterations;
        self.outcome.was_cut_short |= is_certain && history.iterations > self.most_iterations;
        if detail == Detail::Invariants {
            self.varying.iter().for_each(|&slot| state.values[slot] = LaneValues::Unknown);
            let first = self.function.body.get(self.flow.blocks[header].statements.start);
            self.outcome.gave_up_at = self.outcome.gave_up_at.into_iter().chain(first.map(|it| it.span.line)).min();
        }
        match &history.last {
            None => state.uncertain_loops &= !flag,
            Some(_) if is_certain && history.iterations <= self.most_iterations && !history.is_summarised => {}
            Some(last) => {
                for ((value, earlier), &bits) in state.values.iter_mut().zip(&last.values).zip(&self.slice.widths) {
                    *value = earlier.either(value, bits, &mut self.evaluator.shifts);
                }
                state.lanes |= last.lanes;
                let same =
                    state.lanes == last.lanes && state.values.iter().zip(&last.values).all(|(a, b)| a.has_shape_of(b));
                // If lanes may part, one more pass is made, so that those which leave in different iterations differ.
                let may_part = state.splits != last.splits && detail != Detail::Invariants;
                let least_iterations = if history.is_resumed { 2 + u32::from(may_part) } else { 0 };
                let was_summarised = std::mem::replace(&mut history.is_summarised, true);
                if (was_summarised || detail == Detail::Invariants) && same && history.iterations >= least_iterations {
                    return false;
                }
            }
        }
        history.last = Some(state.clone());
        true
    }

    /// The lanes that may pass a guard, those that may not, and whether the warp decides as one.
    fn decide(&self, state: &State, guard: Option<Guard>) -> (u32, u32, bool) {
        let Some(guard) = guard else { return (state.lanes, 0, true) };
        let predicate = state.register(self.slice, &guard.predicate.into());
        match predicate.true_lanes().map(|lanes| if guard.negated { !lanes } else { lanes }) {
            Some(passing) => (state.lanes & passing, state.lanes & !passing, false),
            None => (state.lanes, state.lanes, predicate.is_uniform()),
        }
    }

    fn run_block(&mut self, block: usize, state: &mut State) {
        let (slice, statements) = (self.slice, self.flow.blocks[block].statements.clone());
        let mut next_access = slice.accesses.partition_point(|access| access.index < statements.start);
        self.spent += statements.len() / 64;
        state.values.resize(slice.widths.len() + slice.temporaries[block], LaneValues::Unset);
        for index in statements {
            if let Some(access) = slice.accesses.get(next_access).filter(|access| access.index == index) {
                self.record(next_access, access, state);
                next_access += 1;
            }
            if slice.matters[index] {
                self.execute(index, state);
            }
        }
    }

    fn execute(&mut self, index: usize, state: &mut State) {
        self.spent += 1;
        let (statement, slice) = (&self.function.body[index], self.slice);
        let (passing, failing, as_one) =
            self.decide(state, statement.operation().and_then(|operation| operation.guard()));
        let registers = |operand: &Operand| state.register(slice, operand);
        let mut result =
            statement.operation().map_or(LaneValues::Unknown, |operation| self.evaluator.result(operation, &registers));
        statement.for_each_register(|register, direction| {
            let Some(slot) = slice.slots[register.index()].filter(|_| direction != Direction::Read && passing != 0)
            else {
                return;
            };
            let (old, shifts) = (&state.values[slot], &mut self.evaluator.shifts);
            state.values[slot] = match (failing, as_one) {
                _ if register.lanes() > 1 => LaneValues::Unknown,
                (0, _) => result.clone(),
                (_, true) => result.either(old, register.ty().bits().min(64), shifts),
                (_, false) => result.mixed(passing, old, failing),
            };
            // A second result is another number.
            if result.is_uniform() {
                result = shifts.uniform(0);
            }
        });
    }

    fn record(&mut self, number: usize, access: &SharedAccess, state: &State) {
        self.spent += 2;
        let active =
            self.decide(state, access.operation.guard()).0 & (u32::MAX >> (32 - access.operation.addressing_lanes()));
        if active == 0 || matches!(self.outcome.findings[number], Finding::Unknown) {
            return;
        }
        let base = match &access.address.base {
            AddressBase::Register(register) => state.register(self.slice, &register.into()),
            AddressBase::Variable(variable) => self.evaluator.address_of(variable),
            AddressBase::Absolute => LaneValues::exact(|_| 0),
        };

        let address = offset_by(&base, access.address.offset);
        if let (Some(patterns), Some(known)) = (self.patterns.get_mut(number), address.known()) {
            // A new one costs memory as well as time.
            self.spent += 8 * usize::from(patterns.insert(Pattern::new(known, active, access.operation, access.kind)));
        }
        let is_of_use = self.patterns.is_empty() || address.known().is_some();
        let worst = measure(&address, active, access).filter(|_| is_of_use);
        self.outcome.findings[number].add(worst.map_or(Finding::Unknown, |worst| Finding::Worst(Box::new(worst))));
    }

    fn leave_block(&mut self, block: usize, mut state: State) -> Vec<(usize, State)> {
        let (mut targets, branch) =
            (self.flow.blocks[block].successors.clone(), self.flow.blocks[block].terminator(self.function));
        let (taken, staying, mut as_one) = self.decide(&state, branch.and_then(|branch| branch.guard()));
        if let Some(index) = branch.and_then(|branch| branch.operand("index")) {
            as_one &= state.register(self.slice, index).is_uniform();
        }
        state.values.truncate(self.slice.widths.len());
        let Some(branch) = branch else { return targets.pop().map(|next| (next, state)).into_iter().collect() };
        let falls_into = targets.pop_if(|_| branch.guard().is_some() && block + 1 < self.flow.blocks.len());
        let sides = targets.into_iter().map(|next| (next, taken)).chain(falls_into.map(|next| (next, staying)));
        let sides: Vec<(usize, u32)> = sides.filter(|&(_, lanes)| lanes != 0).collect();
        let depth = self.depths[block];
        let may_leave_loop = taken & staying != 0
            && (sides.len() < 2
                || sides.iter().any(|&(next, _)| self.depths[next] < depth || self.rank[next] <= self.rank[block]));
        let pair = self.fresh_split();
        let successor = |(side, (&(next, lanes), state)): (usize, (&(usize, u32), State))| {
            let mut state = State { lanes, ..state };
            if state.splits.len() >= MOST_SPLITS {
                state.splits = vec![self.fresh_split()];
            } else if sides.len() > 1 && !as_one {
                state.splits.push(if sides.len() == 2 { pair + side as u32 } else { self.fresh_split() });
            }
            state.uncertain_loops |= u64::from(may_leave_loop) << depth.min(63);
            (next, state)
        };
        sides.iter().zip(std::iter::repeat_n(state, sides.len())).enumerate().map(successor).collect()
    }

    /// An even number that no split has had.
    fn fresh_split(&mut self) -> u32 {
        self.splits += 2;
        self.splits
    }

    fn merge(&mut self, mut state: State, other: &State) -> State {
        let are_alternatives = state.splits == other.splits;
        for ((value, theirs), &bits) in state.values.iter_mut().zip(&other.values).zip(&self.slice.widths) {
            *value = match are_alternatives {
                true => value.either(theirs, bits, &mut self.evaluator.shifts),
                false => value.mixed(state.lanes, theirs, other.lanes),
            };
        }
        if !are_alternatives {
            let common = state.splits.iter().zip(&other.splits).take_while(|(a, b)| a == b).count();
            let rejoins = matches!((&state.splits[common..], &other.splits[common..]), ([a], [b]) if a ^ b == 1);
            state.splits.truncate(common);
            state.splits.extend((!rejoins).then(|| self.fresh_split()));
        }
        state.lanes |= other.lanes;
        state.uncertain_loops |= other.uncertain_loops;
        state
    }
}
