//! The registers that a function's machine code must have, and those that it could put to use.

use rustc_hash::FxHashMap;

use super::order::{Block, Node};
use super::unrolling::{hoisted_loads, unrolled_loops};
use crate::analysis::cost::{self, Step, among, is_refined};
use crate::analysis::dependence::{Graph, Reorderer};
use crate::analysis::folding::{Home, homes};
use crate::analysis::footprint::Footprint;
use crate::arch::{MAX_REGISTERS_PER_THREAD, SmVersion};
use crate::ir::live::{Visitor, live_at_edges};
use crate::ir::{BasicBlock, ControlFlow, MemorySpace, Operand, Operation, PtxFunction, PtxType, Register};
use crate::isa::{Direction, Effect, op};

/// Sizes are in quarters of a register.
const PARTS: u32 = 4;
/// Few instructions take a uniform register, and only where the warp is converged, so most such values stay in threads.
const UNIFORM_PARTS: u32 = 3;
/// ptxas unrolls loops of up to about so many instructions, and then has the loads of about so many copies in flight.
const LONGEST_UNROLLED: usize = 30;
const UNROLLED_COPIES: u32 = 2;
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
    steps: Vec<Step<'a>>,
    homes: Vec<Home>,
    is_needed: Vec<bool>,
    callees: &'a FxHashMap<&'a str, u32>,
}

/// `callees` has the registers of each function that is known.
pub(super) fn demand(function: &PtxFunction, chip: SmVersion, callees: &FxHashMap<&str, u32>) -> Demand {
    let (steps, flow) = (cost::steps(function, chip, &Default::default()), ControlFlow::new(function));
    let lowering = Lowering { function, steps, homes: homes(function), is_needed: needed(function), callees };
    let loops = unrolled_loops(function, &flow);
    let hoisted = hoisted_loads(function, &flow, &loops);
    let live_out = live_at_edges(function, &flow, |index, visit| lowering.uses(index, visit)).live_out;
    let (mut least, mut eager) = (0, 0);
    for (number, (block, live_out)) in flow.blocks.iter().zip(&live_out).enumerate() {
        let mut lowered = lowering.block(block, live_out, 1);
        let kept = PARTS * hoisted[number].min(MAX_REGISTERS_PER_THREAD);
        least = least.max(kept + lowered.peak(&lowered.thrifty_order()));
        if loops[number].is_some() && kept == 0 && lowered.nodes.len() <= LONGEST_UNROLLED {
            lowered = lowering.block(block, live_out, UNROLLED_COPIES);
        }
        eager = eager.max(lowered.peak(&lowered.eager_order()));
    }
    Demand { least: least.div_ceil(PARTS), eager: eager.max(least).div_ceil(PARTS) }
}

/// Whether anything comes of each statement.
fn needed(function: &PtxFunction) -> Vec<bool> {
    let (mut writers, mut pending) = (vec![Vec::new(); function.registers.len()], Vec::new());
    for (index, statement) in function.body.iter().enumerate() {
        statement.for_each_register(|register, direction| {
            writers[register.index()].extend((direction != Direction::Read).then_some(index))
        });
        let is_idle = |footprint: Footprint| footprint.is_removable() && footprint.writes == 0;
        let can_go = function.is_kernel && statement.operation().map(Footprint::of).is_some_and(is_idle);
        pending.extend((!can_go).then_some(index));
    }
    let mut is_needed = vec![false; function.body.len()];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut is_needed[index], true) {
            function.body[index].for_each_register(|register, direction| {
                if direction != Direction::Write {
                    pending.append(&mut writers[register.index()]);
                }
            });
        }
    }
    is_needed
}

impl Lowering<'_> {
    /// The registers of a statement, once constants and folded values are gone.
    fn uses(&self, index: usize, visit: Visitor) {
        let (statement, mut results) = (&self.function.body[index], [0; 2]);
        statement.for_each_register(|register, direction| {
            let is_gone = matches!(self.homes[register.index()], Home::Constant | Home::Folded(_));
            results[usize::from(is_gone)] += u32::from(direction != Direction::Read);
        });
        if !self.is_needed[index] || (results[0] == 0 && results[1] > 0) {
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

    fn block(&self, block: &BasicBlock, live_out: &[Register], copies: u32) -> Block<'_> {
        let (mut graph, mut nodes, mut registers) = (Graph::new(Reorderer::Ptxas), Vec::new(), Vec::new());
        for _ in 0..copies {
            let mut steps = among(&self.steps, &block.statements).iter().peekable();
            for index in block.statements.clone() {
                let step = steps.next_if(|step| step.statement == index);
                registers.clear();
                self.uses(index, &mut |register, direction| {
                    // A guarded write keeps the value before it, if there is one.
                    let is_first = direction == Direction::ReadWrite
                        && !graph.has_seen(register)
                        && live_out.binary_search(&register).is_err();
                    registers.push((register, if is_first { Direction::Write } else { direction }));
                });
                let is_barrier =
                    step.is_some_and(|step| matches!(step.operation.opcode().effect(), Effect::Ordered | Effect::Call));
                let has_address =
                    self.is_needed[index] && step.is_some_and(|it| self.has_constant_address(it.operation));
                if is_barrier || has_address || !registers.is_empty() {
                    graph.push(step, &registers);
                    nodes.push(Node {
                        is_barrier,
                        scratch: step.map_or(0, |step| PARTS * self.scratch(step.operation)),
                    });
                }
            }
        }
        let last_values: Vec<usize> = live_out.iter().map(|&register| graph.value_of(register)).collect();
        let mut outlives_block = vec![false; graph.values.len()];
        last_values.into_iter().for_each(|value| outlives_block[value] = true);
        Block {
            sizes: graph.values.iter().map(|value| self.size(value.register)).collect(),
            graph,
            nodes,
            outlives_block,
        }
    }

    /// An argument that is an address must be brought into registers first.
    fn has_constant_address(&self, operation: &Operation) -> bool {
        let mut bases =
            operation.accesses().filter(|it| it.1.space() != MemorySpace::Param).filter_map(|it| it.2.leaf_register());
        bases.any(|base| base.machine_registers() == 2 && self.homes[base.index()] == Home::Constant)
    }

    /// The registers of the subroutine or sequence that an instruction becomes, as seen in kernels that do only that.
    fn scratch(&self, operation: &Operation) -> u32 {
        let opcode = operation.opcode();
        let is_sequence = is_refined(opcode) && operation.operands().last().and_then(Operand::integer).is_none();
        match (opcode.mnemonic(), opcode.ty()) {
            (_, PtxType::F64) if is_sequence => 12,
            (_, ty) if is_sequence && ty.bits() == 64 => 8,
            (op::DIV, PtxType::F32) if is_sequence => 5,
            _ if is_sequence => 4,
            (op::CALL, _) => {
                let named = |operand: &Operand| match operand {
                    Operand::Function(name) => self.callees.get(&**name).copied(),
                    _ => None,
                };
                operation.operands().iter().find_map(named).unwrap_or(UNKNOWN_CALLEE)
            }
            _ if self.has_constant_address(operation) => 2,
            _ => 0,
        }
    }
}
