//! What each instruction asks of the machine.

use rustc_hash::FxHashMap;

use crate::analysis::bank_conflict::BankConflictReport;
use crate::analysis::constants::Constants;
use crate::arch::SmVersion;
use crate::arch::timing::{CYCLES_PER_WAVEFRONT, SCHEDULERS, Timing};
use crate::ir::{MemorySpace, Operand, Operation, PtxFunction, PtxType};
use crate::isa::{Cost, Direction, Effect, Modifier, Unit, op};
use crate::layout::banks::LINE_BYTES;

/// An exact quotient or root becomes an approximation and then about this many dependent steps that refine it.
const REFINEMENT_STEPS: u32 = 8;
/// The steps for each 32 bits of an integer quotient, and of one by a constant, which is a product and shifts.
const DIVISION_STEPS: u32 = 18;
const CONSTANT_DIVISION_STEPS: u32 = 2;

/// How an instruction is tied to others, apart from its registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Queue {
    Copies,
    Products,
}

#[derive(Debug, Clone)]
pub(super) struct Step<'a> {
    pub(super) statement: usize,
    pub(super) line: u32,
    pub(super) operation: &'a Operation,
    pub(super) unit: Unit,
    pub(super) latency: u32,
    /// The machine instructions that it becomes.
    pub(super) slots: u32,
    /// The cycles for which it occupies its unit.
    pub(super) busy: u32,
    /// The same for a second unit.
    pub(super) also: Option<(Unit, u32)>,
    pub(super) order: Order,
    /// Its shape is in a descriptor that only a run can tell.
    pub(super) is_unknown: bool,
}

impl Step<'_> {
    pub(super) fn loads(&self) -> impl Iterator<Item = (Unit, u32)> + use<> {
        [(self.unit, self.busy)].into_iter().chain(self.also).filter(|&(_, cycles)| cycles > 0)
    }

    /// Whether one lane starts it for the whole SM.
    pub(super) fn uses_whole_sm(&self) -> bool {
        self.operation.opcode().is(op::TCGEN05_MMA)
    }
}

struct Costs {
    chip: SmVersion,
    /// By line and statement.
    wavefronts: FxHashMap<(u32, usize), u32>,
    constants: Constants,
}

/// One step for each instruction that the table has.
pub(super) fn steps<'a>(function: &'a PtxFunction, chip: SmVersion, banks: &BankConflictReport) -> Vec<Step<'a>> {
    let known = banks.accesses.iter().filter_map(|access| Some(((access.line, access.statement), access.wavefronts?)));
    let has_descriptors = function.operations().any(|operation| operation.opcode().is(op::TCGEN05_MMA));
    let constants = if has_descriptors { Constants::of(function) } else { Constants::default() };
    let costs = Costs { chip, wavefronts: known.collect(), constants };
    let statements = function.body.iter().enumerate();
    statements.filter_map(|(index, it)| Some(costs.step(index, it.span.line, it.operation()?))).collect()
}

/// The bytes of a `wmma` tile that is loaded or stored.
pub(super) fn tile_bytes(operation: &Operation) -> Option<u32> {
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
            // From Ampere on, these are no work for the special functions.
            (op::CVT, [to, from]) if self.chip.number() >= 80 && is_repacking(*to, *from) => Unit::Alu,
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
            _ if is_folded(operation) => (step.slots, step.busy, step.latency) = (0, 0, 0),
            Unit::Tensor => self.product(&mut step),
            Unit::Shared => {
                (step.latency, step.busy) = (latency + CYCLES_PER_WAVEFRONT * (passes - 1), interval * passes)
            }
            Unit::Global if wavefronts.is_some() => step.also = Some((Unit::Shared, SCHEDULERS * passes)),
            Unit::Global => step.busy *= passes,
            Unit::Sfu => self.quotient(&mut step),
            // One instruction for each half.
            Unit::Alu | Unit::IntMultiply if opcode.ty().bits() == 64 && !opcode.is(op::CVT) => {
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
        let (opcode, divisor) = (step.operation.opcode(), step.operation.operands().last());
        if !opcode.is_any(&[op::DIV, op::REM, op::RCP, op::SQRT])
            || opcode.uses_any(&[Modifier::Approx, Modifier::Full])
        {
            return;
        }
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

    fn product(&self, step: &mut Step) {
        let (operation, opcode) = (step.operation, step.operation.opcode());
        let reads_a = operation.operand("a_descriptor").is_some();
        // These two read 32 bytes along K from each row of their operands in shared memory, whatever the type.
        let shared_cycles = |m: u32, n: u32| (n + if reads_a { m } else { 0 }) * 32 / LINE_BYTES;
        let rate = self.chip.tensor_fma_per_cycle(opcode.mnemonic());
        match (opcode.mnemonic(), opcode.shape()) {
            (op::TCGEN05_MMA, _) => {
                let Some(bits) = operation.operand("instruction").and_then(|it| self.constants.value(it)) else {
                    return step.is_unknown = true;
                };
                let (m, n) = (16 * (bits >> 24 & 31) as u32, 8 * (bits >> 17 & 63) as u32);
                // With 64 rows, half of each tensor core idles.
                step.busy = (m.max(128) * n * 16).div_ceil(rate * SCHEDULERS);
                step.also = Some((Unit::Shared, shared_cycles(m, n)));
            }
            (op::WGMMA_MMA_ASYNC, Some([m, n, _])) => {
                step.busy = (m * n * 16).div_ceil(rate * SCHEDULERS);
                step.also = Some((Unit::Shared, shared_cycles(m, n)));
            }
            (_, Some([m, n, k])) => {
                let depth = if opcode.is_sparse() { k / 2 } else { k };
                step.busy = (m * n * depth).div_ceil(self.chip.mma_fma_per_cycle(opcode));
            }
            _ => {}
        }
        step.latency = step.latency.max(step.busy);
    }
}

fn is_repacking(to: PtxType, from: PtxType) -> bool {
    let is_narrow_float = |ty: PtxType| !ty.is_integer() && !matches!(ty, PtxType::F32 | PtxType::F64);
    [to, from].into_iter().any(is_narrow_float)
        && [to, from].iter().all(|&ty| is_narrow_float(ty) || ty == PtxType::F32)
}

/// ptxas makes these part of the instructions that use their results.
fn is_folded(operation: &Operation) -> bool {
    let opcode = operation.opcode();
    let is_plain = || {
        matches!(
            operation.operands(),
            [Operand::Register(_), Operand::Register(_) | Operand::Immediate(_) | Operand::Variable(..)]
        )
    };
    match (opcode.mnemonic(), opcode.space()) {
        (op::LD, MemorySpace::Param) | (op::CVTA, MemorySpace::Global) => true,
        (op::MOV, _) => operation.guard().is_none() && is_plain(),
        _ => false,
    }
}

fn order_of(step: &Step) -> Order {
    let opcode = step.operation.opcode();
    let pending = || step.operation.operand("pending").and_then(Operand::integer).map_or(0, |count| count as usize);
    let has_result = || opcode.operands().first().is_some_and(|spec| spec.direction() != Direction::Read);
    match (opcode.mnemonic(), step.unit) {
        (op::CP_ASYNC, _) => Order::Start(Queue::Copies, step.latency),
        (op::CP_ASYNC_COMMIT_GROUP, _) => Order::Commit(Queue::Copies),
        (op::CP_ASYNC_WAIT_GROUP | op::CP_ASYNC_WAIT_ALL, _) => Order::Wait(Queue::Copies, pending()),
        (op::WGMMA_MMA_ASYNC, _) => Order::Start(Queue::Products, step.latency),
        (op::WGMMA_COMMIT_GROUP, _) => Order::Commit(Queue::Products),
        (op::WGMMA_WAIT_GROUP, _) => Order::Wait(Queue::Products, pending()),
        (_, Unit::Barrier) => Order::Barrier,
        _ if opcode.effect() == Effect::Call => Order::Barrier,
        (_, Unit::Shared | Unit::Global) if has_result() => Order::Load,
        (_, Unit::Shared | Unit::Global) => Order::Store,
        _ => Order::Free,
    }
}
