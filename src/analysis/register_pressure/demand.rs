//! The registers that a function's machine code must have, and those that it could put to use.

use rustc_hash::FxHashMap;

use super::folding::{Home, homes};
use super::order::{Graph, Node, Value};
use crate::analysis::liveness::{Visitor, live_at_edges};
use crate::arch::SmVersion;
use crate::ir::{BasicBlock, ControlFlow, Operand, Operation, PtxFunction, PtxType, Register, StatementKind};
use crate::isa::{Direction, Effect, Modifier, Unit, op};

/// Sizes are in quarters of a register.
const PARTS: u32 = 4;
/// Few instructions take a uniform register, and only where the warp is converged, so most such values stay in threads.
const UNIFORM_PARTS: u32 = 3;
/// ptxas unrolls loops of up to about so many instructions, and then hoists the loads of all the copies.
const LONGEST_UNROLLED: usize = 40;
const UNROLLED_COPIES: u32 = 4;
/// The calling convention sets these aside, so a kernel that only calls `printf` has 24 registers.
const UNKNOWN_CALLEE: u32 = 16;

/// Live values at the peak, in 32-bit registers.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Demand {
    /// In the thriftiest order.
    pub(super) least: u32,
    /// With loads hoisted and short loops unrolled.
    pub(super) eager: u32,
}

struct Lowering<'a> {
    function: &'a PtxFunction,
    chip: SmVersion,
    homes: Vec<Home>,
    callees: &'a FxHashMap<&'a str, u32>,
}

/// `callees` has the registers of each function that is known.
pub(super) fn demand(function: &PtxFunction, chip: SmVersion, callees: &FxHashMap<&str, u32>) -> Demand {
    let (lowering, flow) = (Lowering { function, chip, homes: homes(function), callees }, ControlFlow::new(function));
    let live_out = live_at_edges(function, &flow, |index, visit| lowering.uses(index, visit)).live_out;
    let (mut least, mut eager) = (0, 0);
    for (number, (block, live_out)) in flow.blocks.iter().zip(&live_out).enumerate() {
        let mut graph = lowering.graph(block, live_out, 1);
        least = least.max(graph.peak(&graph.thrifty_order()));
        if block.successors.contains(&number) && graph.nodes.len() <= LONGEST_UNROLLED && lowering.can_unroll(block) {
            graph = lowering.graph(block, live_out, UNROLLED_COPIES);
        }
        eager = eager.max(graph.peak(&graph.eager_order()));
    }
    Demand { least: least.div_ceil(PARTS), eager: eager.max(least).div_ceil(PARTS) }
}

impl Lowering<'_> {
    /// The registers of a statement, once constants and folded values are gone.
    fn uses(&self, index: usize, visit: Visitor) {
        let (statement, mut results) = (&self.function.body[index], [0; 2]);
        statement.for_each_register(|register, direction| {
            let is_gone = matches!(self.homes[register.index()], Home::Constant | Home::Folded(_));
            results[usize::from(is_gone)] += u32::from(direction != Direction::Read);
        });
        if results[0] == 0 && results[1] > 0 {
            return;
        }
        statement.for_each_register(|register, direction| match self.homes[register.index()] {
            Home::Constant => {}
            Home::Folded(source) => visit(source, Direction::Read),
            Home::Uniform | Home::Thread => visit(register, direction),
        });
    }

    fn size(&self, register: Register) -> u32 {
        register.machine_registers() * if self.homes[register.index()] == Home::Uniform { UNIFORM_PARTS } else { PARTS }
    }

    /// ptxas unrolls a loop that counts in constant steps, unless it is told not to.
    fn can_unroll(&self, block: &BasicBlock) -> bool {
        let body = &self.function.body[block.statements.clone()];
        let operations = || body.iter().filter_map(|statement| statement.operation());
        let Some(guard) = block.terminator(self.function).and_then(Operation::guard) else { return false };
        let writer = |register| operations().rfind(|it| it.operands().first() == Some(&Operand::Register(register)));
        let is_counter = |register| {
            writer(register).is_some_and(|step| step.opcode().is(op::ADD) && step.operands()[2].integer().is_some())
        };
        let forbids = |kind: &StatementKind| matches!(kind, StatementKind::Pragma(texts) if texts.iter().any(|text| text == "nounroll"));
        !body.iter().any(|statement| forbids(&statement.kind))
            && writer(guard.predicate)
                .is_some_and(|test| test.operands()[1..].iter().filter_map(Operand::register).any(is_counter))
    }

    fn graph(&self, block: &BasicBlock, live_out: &[Register], copies: u32) -> Graph {
        let (mut graph, mut current) = (Graph::default(), FxHashMap::<Register, usize>::default());
        let new_value = |values: &mut Vec<Value>, register, writer| {
            values.push(Value { size: self.size(register), writer, outlives_block: false });
            values.len() - 1
        };
        // The last store to shared memory, and to any other.
        let mut last_store = [None; 2];
        for index in (0..copies).flat_map(|_| block.statements.clone()) {
            let (operation, position) = (self.function.body[index].operation(), graph.nodes.len());
            let (mut reads, mut results) = (Vec::new(), Vec::new());
            self.uses(index, &mut |register, direction| {
                // A guarded write keeps the value before it, if there is one.
                let has_value = || current.contains_key(&register) || live_out.binary_search(&register).is_ok();
                if direction == Direction::Read || (direction == Direction::ReadWrite && has_value()) {
                    reads
                        .push(*current.entry(register).or_insert_with(|| new_value(&mut graph.values, register, None)));
                }
                results.extend((direction != Direction::Read).then_some(register));
            });
            let effect = operation.map_or(Effect::Pure, |operation| operation.opcode().effect());
            let unit = operation.map_or(Unit::Alu, |operation| operation.opcode().unit());
            let is_barrier = matches!(effect, Effect::Ordered | Effect::Call);
            if reads.is_empty() && results.is_empty() && !is_barrier {
                continue;
            }
            let is_memory = effect == Effect::Memory && unit != Unit::Constant;
            let is_read_only = operation.is_some_and(|operation| operation.opcode().uses(Modifier::Nc));
            let space = usize::from(unit != Unit::Shared);
            let after = match () {
                () if is_barrier => last_store[0].max(last_store[1]),
                () if is_memory && !is_read_only => last_store[space],
                () => None,
            };
            if is_barrier {
                last_store = [Some(position); 2];
            } else if is_memory && results.is_empty() {
                last_store[space] = Some(position);
            }
            let first = graph.values.len();
            for register in results {
                current.insert(register, new_value(&mut graph.values, register, Some(position)));
            }
            reads.sort_unstable();
            reads.dedup();
            graph.nodes.push(Node {
                reads,
                writes: first..graph.values.len(),
                after,
                is_barrier,
                scratch: PARTS * operation.map_or(0, |operation| self.scratch(operation)),
                timing: self.chip.timing(unit),
            });
        }
        for &register in live_out {
            let value = *current.entry(register).or_insert_with(|| new_value(&mut graph.values, register, None));
            graph.values[value].outlives_block = true;
        }
        graph
    }

    /// The registers of the subroutine or sequence that an instruction becomes, as seen in kernels that do only that.
    fn scratch(&self, operation: &Operation) -> u32 {
        let opcode = operation.opcode();
        let is_exact = !opcode.uses_any(&[Modifier::Approx, Modifier::Full])
            && operation.operands().last().and_then(Operand::integer).is_none();
        match (opcode.mnemonic(), opcode.ty()) {
            (op::DIV | op::REM | op::RCP | op::SQRT, ty) if is_exact && ty.bits() == 64 => 12,
            (op::DIV, PtxType::F32) if is_exact => 7,
            (op::DIV | op::REM | op::RCP | op::SQRT, _) if is_exact => 4,
            (op::CALL, _) => {
                let named = |operand: &Operand| match operand {
                    Operand::Function(name) => self.callees.get(&**name).copied(),
                    _ => None,
                };
                operation.operands().iter().find_map(named).unwrap_or(UNKNOWN_CALLEE)
            }
            _ => 0,
        }
    }
}
