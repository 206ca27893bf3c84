//! What is known of each instruction before any of them is put in order.

use super::alignment::aligned_bits;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::bank_conflict::BankConflictReport;
use crate::analysis::cost::{self, Order, Step};
use crate::analysis::joining::joined;
use crate::analysis::unrolling::unrolled_loops;
use crate::analysis::{folding, uniformity};
use crate::arch::{Card, SmVersion};
use crate::ir::{ControlFlow, MemorySpace, Operand, Operation, PtxFunction, PtxModule, Register};
use crate::isa::{Async, Cost, Direction, Effect, Modifier, Queue, Scope, Unit, op};
use crate::sim::itinerary::{Deed, Survey};

/// ptxas makes so many copies of a counted loop that is no longer than this: with any count, and with a constant one.
const USUAL_COPIES: usize = 4;
const LONGEST_UNROLLED: [u32; 2] = [50, 200];

pub(super) const MOST_COPIES: usize = 64;

/// What an instruction does beside taking its turn on an arithmetic unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Load {
        skips_l1: bool,
    },
    Store,
    Atomic(Atomic),
    /// Of local memory, which is taken to stay in L1, or an exchange between lanes.
    Local {
        wavefronts: u8,
    },
    Constant,
    CopyAsync {
        skips_l1: bool,
    },
    BulkCopy,
    Wgmma {
        cycles: u16,
    },
    Tcgen05,
    TmemMove {
        registers: u16,
    },
    Commit(Queue),
    /// For all but so many groups or, without a number, for all work.
    Wait(Queue, Option<u8>),
    /// Of a block or a cluster.
    Barrier,
    /// Its arrival may follow the work of a queue.
    Mbarrier(Option<Queue>),
    Fence {
        is_global: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Atomic {
    pub(super) is_float: bool,
    /// Whether lanes with one address become one update: in global memory, and in shared memory.
    pub(super) merges: [bool; 2],
}

impl Action {
    /// Whether ptxas may move it past the others.
    pub(super) fn is_movable(self) -> bool {
        matches!(self, Self::Load { .. } | Self::Local { .. } | Self::Constant)
    }
}

pub(super) struct Instruction<'a> {
    pub(super) step: Step<'a>,
    pub(super) action: Option<Action>,
    /// Where a warp keeps the time at which its result comes, if that varies.
    pub(super) slot: Option<u32>,
    pub(super) is_far: bool,
    /// For a load from shared memory, the most bytes that ptxas can tell its lanes to lie alike in.
    pub(super) widest: u32,
    /// Where its first execution lay within 16 bytes, and a bit for each of those in which others differed.
    pub(super) alignment: Option<[u8; 2]>,
    /// Whether it only counts or ends a loop, so that the copies of an unrolled one share it.
    pub(super) runs_loop: bool,
    pub(super) function: usize,
    /// The blocks that ptxas makes one of have the same.
    pub(super) region: usize,
}

pub(super) struct Listing<'a> {
    /// By site. What the table lacks has none.
    pub(super) instructions: Vec<Option<Instruction<'a>>>,
    /// By function and register: the slots of the instructions that write it.
    pub(super) producers: FxHashMap<(usize, Register), Vec<u32>>,
    pub(super) slots: u32,
    /// For the regions that are loops, the copies that ptxas is taken to make.
    pub(super) copies: FxHashMap<usize, usize>,
}

fn action(step: &Step, chip: SmVersion, is_uniform: &[bool]) -> Option<Action> {
    let (operation, opcode) = (step.operation, step.operation.opcode());
    let address = operation.operands().iter().find(|it| it.as_address().is_some());
    let is_address_uniform = address.and_then(Operand::leaf_register).is_none_or(|it| is_uniform[it.index()]);
    let registers = |operand: &Operand| operand.elements().len() as u32 * opcode.ty().machine_registers();
    let words = operation.operands().iter().map(registers).max().unwrap_or(1);
    let pending = || operation.operand("pending").and_then(Operand::integer).map(|count| count.clamp(0, 64) as u8);
    Some(match (opcode.mnemonic(), opcode.role(), step.unit) {
        (op::WGMMA_MMA_ASYNC, ..) => Action::Wgmma { cycles: step.busy as u16 },
        (op::TCGEN05_MMA | op::TCGEN05_CP | op::TCGEN05_SHIFT, ..) => Action::Tcgen05,
        (op::TCGEN05_LD | op::TCGEN05_ST, ..) => Action::TmemMove { registers: words as u16 },
        (op::TCGEN05_COMMIT, ..) => Action::Mbarrier(Some(Queue::Tcgen05)),
        (op::CP_ASYNC_MBARRIER_ARRIVE, ..) => Action::Mbarrier(Some(Queue::Copies)),
        (op::CP_ASYNC, ..) => Action::CopyAsync { skips_l1: opcode.uses(Modifier::Cg) },
        (_, Some(Async::Commit(queue)), _) => Action::Commit(queue),
        (_, Some(Async::Wait(queue)), _) => Action::Wait(queue, pending()),
        _ if opcode.cost() == Cost::BulkCopy => Action::BulkCopy,
        (op::ATOM | op::RED, ..) => {
            let is_float = !opcode.ty().is_integer() && opcode.ty() != opcode.ty().untyped();
            let counts =
                opcode.uses(Modifier::Add) && operation.operands().last().and_then(Operand::integer) == Some(1);
            let is_merged = is_address_uniform && !is_float && !opcode.uses_any(&[Modifier::Cas, Modifier::Exch]);
            Action::Atomic(Atomic { is_float, merges: [is_merged, is_merged || (counts && chip.number() >= 80)] })
        }
        (op::BAR | op::BARRIER | op::BARRIER_CLUSTER, ..) => Action::Barrier,
        (op::FENCE | op::MEMBAR, ..) => Action::Fence { is_global: opcode.order().scope >= Some(Scope::Gpu) },
        (_, _, Unit::Barrier) if address.is_some() => Action::Mbarrier(None),
        (_, _, Unit::Constant) if !is_address_uniform => Action::Constant,
        (_, _, Unit::Shuffle) => Action::Local { wavefronts: 1 },
        (_, _, Unit::Global) if opcode.space() == MemorySpace::Local => Action::Local { wavefronts: words as u8 },
        (_, _, Unit::Global | Unit::Shared) if step.order == Order::Load => {
            Action::Load { skips_l1: opcode.order().is_strong || opcode.uses_any(&[Modifier::Cg, Modifier::Cv]) }
        }
        (_, _, Unit::Global | Unit::Shared) => Action::Store,
        _ => return None,
    })
}

fn written(operation: &Operation) -> Vec<Register> {
    let mut registers = Vec::new();
    operation.for_each_register(|it, direction| registers.extend((direction != Direction::Read).then_some(it)));
    registers
}

/// Makes free what is the same in every iteration of the innermost loop around it.
fn hoist(function: &PtxFunction, flow: &ControlFlow, steps: &mut [Option<Step>]) {
    let mut is_taken = vec![false; flow.blocks.len()];
    for blocks in flow.outer_loops().collect::<Vec<_>>().into_iter().rev() {
        let statements = |block: &usize| flow.blocks[*block].statements.clone();
        let mut writes = FxHashMap::<Register, u32>::default();
        for operation in blocks.iter().flat_map(statements).filter_map(|at| function.body[at].operation()) {
            written(operation).into_iter().for_each(|register| *writes.entry(register).or_default() += 1);
        }
        let own: Vec<usize> =
            blocks.into_iter().filter(|&block| !std::mem::replace(&mut is_taken[block], true)).collect();
        for at in own.iter().flat_map(statements) {
            let Some(step) = &mut steps[at] else { continue };
            let mut is_steady = step.operation.opcode().effect() == Effect::Pure;
            step.operation.for_each_register(|register, direction| {
                is_steady &= writes.get(&register).copied().unwrap_or(0) == u32::from(direction == Direction::Write);
            });
            if is_steady {
                written(step.operation).iter().for_each(|register| _ = writes.remove(register));
                step.make_free();
            }
        }
    }
}

impl<'a> Listing<'a> {
    pub(super) fn new(module: &'a PtxModule, survey: &Survey, chip: SmVersion, card: Card) -> Self {
        let (producers, copies) = Default::default();
        let mut listing =
            Self { instructions: survey.sites.iter().map(|_| None).collect(), producers, slots: 0, copies };
        let (functions, mut first_site) = (module.functions_by_name(), 0);
        for sites in survey.sites.chunk_by(|one, other| one.function == other.function) {
            if let Some(function) = functions.get(survey.functions[sites[0].function].as_str()) {
                let statements: Vec<usize> = sites.iter().map(|site| site.statement).collect();
                listing.add(function, sites[0].function, (first_site, &statements), chip, card);
            }
            first_site += sites.len();
        }
        for mark in survey.samples.iter().flat_map(|sample| &sample.warps).flatten() {
            match (mark.deed, &mut listing.instructions[mark.site as usize]) {
                (Deed::Global { .. }, Some(instruction)) => instruction.is_far = true,
                (Deed::Shared(cost), Some(Instruction { alignment, .. })) => {
                    let [first, differences] = alignment.get_or_insert([cost.alignment, 0]);
                    *differences |= *first ^ cost.alignment;
                }
                _ => {}
            }
        }
        listing
    }

    /// The sites from `first_site` on are these statements.
    fn add(
        &mut self,
        function: &'a PtxFunction,
        number: usize,
        (first_site, statements): (usize, &[usize]),
        chip: SmVersion,
        card: Card,
    ) {
        let (flow, absorbed) = (ControlFlow::new(function), folding::absorbed(function));
        let mut steps: Vec<Option<Step>> = vec![None; function.body.len()];
        let plain = cost::steps_on(function, chip, card, &BankConflictReport::default());
        let regions = joined(&flow, &plain).flow;
        for mut step in plain {
            let statement = step.statement;
            if absorbed[statement] {
                step.make_free();
            }
            steps[statement] = Some(step);
        }
        hoist(function, &flow, &mut steps);
        let is_uniform = uniformity::registers(function, |_| true);
        let aligned = aligned_bits(function);
        let (mut region_of, mut loop_control) = (vec![0; steps.len()], FxHashSet::default());
        for (region, (block, unrolled)) in regions.blocks.iter().zip(unrolled_loops(function, &regions)).enumerate() {
            let (own, region) = (|| steps[block.statements.clone()].iter().flatten(), first_site + region);
            region_of[block.statements.clone()].fill(region);
            let slots: u32 = own().map(|it| it.slots).sum();
            let unrolled = unrolled.filter(|it| {
                slots <= LONGEST_UNROLLED[usize::from(it.has_constant_count)]
                    && own().all(|it| it.unit != Unit::Barrier)
            });
            self.copies.extend(
                unrolled.map(|it| (region, it.trips.map_or(USUAL_COPIES, |trips| (trips as usize).min(MOST_COPIES)))),
            );
            let guard = block.terminator(function).and_then(Operation::guard).map(|guard| guard.predicate);
            let controls = |it: &&Step| match it.operation.operands() {
                [to, from, by] if it.operation.opcode().is(op::ADD) => to == from && by.integer().is_some(),
                operands => {
                    it.unit == Unit::Branch
                        || (guard.is_some() && operands.first().and_then(Operand::register) == guard)
                }
            };
            loop_control.extend(own().filter(controls).map(|it| it.statement));
        }
        for (site, &statement) in (first_site..).zip(statements) {
            let Some(mut step) = steps[statement].take() else { continue };
            let (action, results) = (action(&step, chip, &is_uniform), written(step.operation));
            match (action, step.unit) {
                (None, Unit::Constant) => step.make_free(),
                (Some(_), _) => (step.slots, step.busy, step.also) = (1, 0, None),
                _ => {}
            }
            let has_result = matches!(action, Some(Action::Atomic(_))) || action.is_some_and(Action::is_movable);
            let slot = (has_result && !results.is_empty()).then_some(self.slots);
            self.slots += u32::from(slot.is_some());
            for (register, slot) in results.into_iter().filter_map(|register| Some((register, slot?))) {
                self.producers.entry((number, register)).or_default().push(slot);
            }
            let is_plain = step.operation.opcode().is(op::LD) && action == Some(Action::Load { skips_l1: false });
            let base = step.operation.operands().get(1).and_then(Operand::leaf_register);
            let widest =
                if is_plain && step.unit == Unit::Shared { 1 << base.map_or(4, |it| aligned[it.index()]) } else { 0 };
            let (runs_loop, region) = (loop_control.contains(&statement), region_of[statement]);
            self.instructions[site] = Some(Instruction {
                step,
                action,
                slot,
                is_far: false,
                widest,
                alignment: None,
                runs_loop,
                function: number,
                region,
            });
        }
    }
}
