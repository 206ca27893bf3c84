//! What each instruction asks of the machine.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::folding::is_folded;
use crate::analysis::bank_conflict::BankConflictReport;
use crate::analysis::constants::Constants;
use crate::arch::timing::{CYCLES_PER_WAVEFRONT, SCHEDULERS, Timing};
use crate::arch::{Card, SmVersion};
use crate::ir::{Operand, Operation, PtxFunction, PtxType};
use crate::isa::{Async, Cost, Direction, Effect, Modifier, Opcode, Queue, Unit, op};
use crate::layout::banks::LINE_BYTES;
use crate::layout::descriptor::InstructionDescriptor;
use crate::layout::input_bits;

/// An exact quotient or root becomes an approximation and then about this many dependent steps that refine it.
const REFINEMENT_STEPS: u32 = 8;
/// The steps for each 32 bits of an integer quotient, and of one by a constant, which is a product and shifts.
const DIVISION_STEPS: u32 = 18;
const CONSTANT_DIVISION_STEPS: u32 = 2;

/// How an instruction is tied to others, apart from its registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Free,
    Load,
    Store,
    Barrier,
    /// It starts work in a queue, which is done so many cycles later.
    Start(Queue, u32),
    Commit(Queue),
    /// It waits until at most so many groups are pending.
    Wait(Queue, usize),
}

#[derive(Debug, Clone)]
pub(crate) struct Step<'a> {
    pub(crate) statement: usize,
    pub(crate) line: u32,
    pub(crate) operation: &'a Operation,
    pub(crate) unit: Unit,
    pub(crate) latency: u32,
    /// The machine instructions that it becomes.
    pub(crate) slots: u32,
    /// The cycles for which it occupies its unit.
    pub(crate) busy: u32,
    /// The same for a second unit.
    pub(crate) also: Option<(Unit, u32)>,
    pub(crate) order: Order,
    /// Its shape is in a descriptor that only a run can tell.
    pub(crate) is_unknown: bool,
}

impl Step<'_> {
    pub(crate) fn loads(&self) -> impl Iterator<Item = (Unit, u32)> + use<> {
        [(self.unit, self.busy)].into_iter().chain(self.also).filter(|&(_, cycles)| cycles > 0)
    }

    /// ptxas needs no instruction for it where it stands.
    pub(crate) fn make_free(&mut self) {
        (self.slots, self.busy, self.latency, self.also) = (0, 0, 0, None);
    }

    /// Whether one lane starts it for the whole SM.
    pub(crate) fn uses_whole_sm(&self) -> bool {
        self.operation.opcode().is(op::TCGEN05_MMA)
    }
}

struct Costs {
    chip: SmVersion,
    card: Card,
    /// By line and statement.
    wavefronts: FxHashMap<(u32, usize), u32>,
    constants: Constants,
}

/// One step for each instruction that the table has.
pub(crate) fn steps<'a>(function: &'a PtxFunction, chip: SmVersion, banks: &BankConflictReport) -> Vec<Step<'a>> {
    steps_on(function, chip, chip.card(), banks)
}

/// The same for one of the chip's cards.
pub(crate) fn steps_on<'a>(
    function: &'a PtxFunction,
    chip: SmVersion,
    card: Card,
    banks: &BankConflictReport,
) -> Vec<Step<'a>> {
    let known = banks.accesses.iter().filter_map(|access| Some(((access.line, access.statement), access.wavefronts?)));
    let has_descriptors = function.operations().any(|operation| operation.opcode().is(op::TCGEN05_MMA));
    let constants = if has_descriptors { Constants::of(function) } else { Constants::default() };
    let costs = Costs { chip, card, wavefronts: known.collect(), constants };
    let statements = function.body.iter().enumerate();
    statements.filter_map(|(index, it)| Some(costs.step(index, it.span.line, it.operation()?))).collect()
}

/// The steps that lie among these statements.
pub(crate) fn among<'a, 'b>(steps: &'a [Step<'b>], statements: &Range<usize>) -> &'a [Step<'b>] {
    let [start, end] = [statements.start, statements.end].map(|at| steps.partition_point(|step| step.statement < at));
    &steps[start..end]
}

/// The bytes of a `wmma` tile that is loaded or stored.
pub(crate) fn tile_bytes(operation: &Operation) -> Option<u32> {
    let opcode = operation.opcode();
    let [m, n, k] = opcode.shape()?;
    let elements = match opcode.mnemonic() {
        op::WMMA_LOAD_A => m * k,
        op::WMMA_LOAD_B => k * n,
        op::WMMA_LOAD_C | op::WMMA_STORE_D => m * n,
        _ => return None,
    };
    Some(elements * opcode.ty().bits() / 8)
}

impl Costs {
    fn step<'a>(&self, statement: usize, line: u32, operation: &'a Operation) -> Step<'a> {
        let (opcode, wavefronts) = (operation.opcode(), self.wavefronts.get(&(line, statement)).copied());
        let unit = match (opcode.mnemonic(), opcode.types()) {
            (op::CVT, [to, from]) if self.chip.figures().generation.repacks_in_alu && is_repacking(*to, *from) => {
                Unit::Alu
            }
            // Where there are few units for f64, its conversions go through them too.
            (op::CVT, types)
                if types.contains(&PtxType::F64)
                    && self.chip.timing(Unit::F64).interval > self.chip.timing(Unit::Sfu).interval =>
            {
                Unit::F64
            }
            (op::LD | op::ST | op::ATOM | op::RED, _) if wavefronts.is_some() => Unit::Shared,
            _ => opcode.unit(),
        };
        let Timing { latency, interval } = self.chip.timing(unit);
        let (order, also) = (Order::Free, None);
        let mut step = Step {
            statement,
            line,
            operation,
            unit,
            latency,
            slots: 1,
            busy: interval,
            also,
            order,
            is_unknown: false,
        };
        let passes = wavefronts.or(tile_bytes(operation).map(|bytes| bytes.div_ceil(LINE_BYTES))).unwrap_or(1).max(1);
        match unit {
            _ if is_folded(operation) => step.make_free(),
            Unit::Tensor => self.mma(&mut step),
            Unit::Shared => {
                (step.latency, step.busy) = (latency + CYCLES_PER_WAVEFRONT * (passes - 1), interval * passes)
            }
            Unit::Global if wavefronts.is_some() => step.also = Some((Unit::Shared, SCHEDULERS * passes)),
            Unit::Global => step.busy *= passes,
            Unit::Sfu => self.quotient(&mut step),
            // One instruction for each half.
            Unit::Alu | Unit::IntMultiply if opcode.ty().bits() == 64 && opcode.cost() != Cost::Conversion => {
                (step.slots, step.busy) = (2, 2 * interval);
            }
            _ => {}
        }
        step.order = order_of(&step);
        let is_light = opcode.cost() == Cost::Light;
        // Nothing waits for a store, or for the start of a copy.
        if is_light
            || matches!(step.order, Order::Store | Order::Start(Queue::Copies, _) | Order::Commit(_) | Order::Wait(..))
        {
            step.latency = 1;
        }
        step
    }

    fn quotient(&self, step: &mut Step) {
        if !is_refined(step.operation.opcode()) {
            return;
        }
        let (opcode, divisor) = (step.operation.opcode(), step.operation.operands().last());
        let words = opcode.ty().machine_registers();
        let (unit, count) = match opcode.ty() {
            PtxType::F64 => (Unit::F64, REFINEMENT_STEPS),
            PtxType::F32 => (Unit::F32, REFINEMENT_STEPS),
            _ if divisor.and_then(Operand::integer).is_some() => {
                (step.unit, step.busy, step.latency, step.slots) = (Unit::IntMultiply, 0, 0, 0);
                (Unit::IntMultiply, CONSTANT_DIVISION_STEPS * words * words)
            }
            _ => (Unit::IntMultiply, DIVISION_STEPS * words * words),
        };
        let each = self.chip.timing(unit);
        (step.slots, step.latency) = (step.slots + count, step.latency + count * each.latency);
        step.also = Some((unit, count * each.interval));
    }

    fn mma(&self, step: &mut Step) {
        let (operation, opcode) = (step.operation, step.operation.opcode());
        let reads_a = operation.operand("a_descriptor").is_some();
        // These two read 32 bytes along K from each row of their operands in shared memory, whatever the type.
        let shared_cycles = |m: u32, n: u32| (n + if reads_a { m } else { 0 }) * 32 / LINE_BYTES;
        let cores = self.chip.figures().tensor_cores;
        let rate = cores.asynchronous.unwrap_or(cores.sync);
        match (opcode.mnemonic(), opcode.shape()) {
            (op::TCGEN05_MMA, _) => {
                let Some(bits) = operation.operand("instruction").and_then(|it| self.constants.value(it)) else {
                    return step.is_unknown = true;
                };
                let [m, n] = InstructionDescriptor(bits as u32).shape();
                step.busy = tcgen05_cycles(self.chip, m, n);
                step.also = Some((Unit::Shared, shared_cycles(m, n)));
            }
            (op::WGMMA_MMA_ASYNC, Some([m, n, _])) => {
                step.busy = (m * n * 16).div_ceil(rate * SCHEDULERS);
                step.also = Some((Unit::Shared, shared_cycles(m, n)));
            }
            (_, Some([m, n, k])) => {
                let depth = if opcode.is_sparse() { k / 2 } else { k };
                step.busy = (m * n * depth).div_ceil(sync_mma_rate(self.chip, self.card, opcode));
            }
            _ => {}
        }
        step.latency = step.latency.max(step.busy);
    }
}

/// With 64 rows, half of each tensor core idles.
pub(crate) fn tcgen05_cycles(chip: SmVersion, rows: u32, columns: u32) -> u32 {
    let cores = chip.figures().tensor_cores;
    (rows.max(128) * columns * 16).div_ceil(cores.asynchronous.unwrap_or(cores.sync) * SCHEDULERS)
}

/// Whether it is an exact quotient or root, which takes a sequence of instructions.
pub(crate) fn is_refined(opcode: Opcode) -> bool {
    opcode.cost() == Cost::Quotient && !opcode.uses_any(&[Modifier::Approx, Modifier::Full])
}

/// Multiply-adds that one tensor core does in a cycle for `mma.sync` or `wmma`. Narrow inputs go faster in proportion to
/// the bits that they take.
fn sync_mma_rate(chip: SmVersion, card: Card, opcode: Opcode) -> u32 {
    // A wmma of f16 names only its accumulators.
    let input = opcode.types().get(1).filter(|_| opcode.types().len() > 2).copied().unwrap_or(PtxType::F16);
    let cores = chip.figures().tensor_cores;
    let is_halved = card.halves_f32() && opcode.ty() == PtxType::F32 && !opcode.uses(Modifier::BlockScale);
    match input {
        PtxType::F64 => (32 * cores.f64_factor / chip.timing(Unit::F64).interval).max(1),
        _ => (cores.sync * 16 / input_bits(opcode, input).clamp(1, 32)) >> u32::from(is_halved),
    }
}

fn is_repacking(to: PtxType, from: PtxType) -> bool {
    let is_narrow_float = |ty: PtxType| !ty.is_integer() && !matches!(ty, PtxType::F32 | PtxType::F64);
    [to, from].into_iter().any(is_narrow_float)
        && [to, from].iter().all(|&ty| is_narrow_float(ty) || ty == PtxType::F32)
}

fn order_of(step: &Step) -> Order {
    let opcode = step.operation.opcode();
    let pending = || step.operation.operand("pending").and_then(Operand::integer).map_or(0, |count| count as usize);
    let has_result = || opcode.operands().first().is_some_and(|spec| spec.direction() != Direction::Read);
    match (opcode.role(), step.unit) {
        // The waits for the other queues are taken as barriers.
        (Some(Async::Start(queue @ (Queue::Copies | Queue::Wgmma))), _) => Order::Start(queue, step.latency),
        (Some(Async::Commit(queue @ (Queue::Copies | Queue::Wgmma))), _) => Order::Commit(queue),
        (Some(Async::Wait(queue @ (Queue::Copies | Queue::Wgmma))), _) => Order::Wait(queue, pending()),
        (_, Unit::Barrier) => Order::Barrier,
        _ if opcode.effect() == Effect::Call => Order::Barrier,
        (_, Unit::Shared | Unit::Global) if has_result() => Order::Load,
        (_, Unit::Shared | Unit::Global) => Order::Store,
        _ => Order::Free,
    }
}
