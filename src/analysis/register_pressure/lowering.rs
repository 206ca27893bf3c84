//! A function's blocks without what ptxas folds away or drops.

use rustc_hash::FxHashMap;

use super::order::{Block, Node};
use crate::analysis::cost::{Step, among, is_refined};
use crate::analysis::dependence::{Graph, Reorderer};
use crate::analysis::folding::{Home, homes};
use crate::analysis::footprint::Footprint;
use crate::arch::SmVersion;
use crate::ir::live::{Visitor, live_at_edges};
use crate::ir::{BasicBlock, ControlFlow, MemorySpace, Operand, Operation, PtxFunction, PtxType, Register};
use crate::isa::{Direction, Effect, op};

/// Sizes are in quarters of a register.
pub(super) const PARTS: u32 = 4;
/// Few instructions take a uniform register, and only where the warp is converged, so most such values stay in threads.
/// Descriptors and coordinates do, so the second is for kernels that have those.
const UNIFORM_PARTS: [u32; 2] = [3, 1];
/// The calling convention sets these aside, so a kernel that only calls `printf` has 24 registers.
const UNKNOWN_CALLEE: u32 = 16;

pub(super) struct Lowering<'a> {
    function: &'a PtxFunction,
    pub(super) chip: SmVersion,
    steps: &'a [Step<'a>],
    pub(super) homes: Vec<Home>,
    is_needed: Vec<bool>,
    callees: &'a FxHashMap<&'a str, u32>,
    uniform_parts: u32,
    /// The guards that ptxas gives statements in place of a branch, and whether several statements write each register.
    guards: Vec<Option<Register>>,
    is_rewritten: Vec<bool>,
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

impl<'a> Lowering<'a> {
    /// As ptxas makes it when it is short of registers.
    pub(super) fn new(
        function: &'a PtxFunction,
        chip: SmVersion,
        steps: &'a [Step<'a>],
        callees: &'a FxHashMap<&'a str, u32>,
    ) -> Self {
        let has_descriptors = steps
            .iter()
            .any(|it| it.operation.opcode().is_any(&[op::WGMMA_MMA_ASYNC, op::TCGEN05_MMA, op::CP_ASYNC_BULK_TENSOR]));
        let (homes, is_needed, uniform_parts) =
            (homes(function, true), needed(function), UNIFORM_PARTS[usize::from(has_descriptors)]);
        Self {
            function,
            chip,
            steps,
            homes,
            is_needed,
            callees,
            uniform_parts,
            guards: Vec::new(),
            is_rewritten: Vec::new(),
        }
    }

    /// As it does when it has enough: it computes nothing twice, and these guards take the place of branches.
    pub(super) fn at_ease(self, guards: Vec<Option<Register>>) -> Self {
        let mut writes = vec![0u32; self.homes.len()];
        for statement in &self.function.body {
            statement.for_each_register(|it, direction| writes[it.index()] += u32::from(direction != Direction::Read));
        }
        Self {
            homes: homes(self.function, false),
            guards,
            is_rewritten: writes.into_iter().map(|count| count > 1).collect(),
            ..self
        }
    }

    pub(super) fn live_out(&self, flow: &ControlFlow) -> Vec<Vec<Register>> {
        live_at_edges(self.function, flow, |index, visit| self.uses(index, visit)).live_out
    }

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
        let guard = self.guards.get(index).copied().flatten();
        guard.into_iter().for_each(|guard| visit(guard, Direction::Read));
        statement.for_each_register(|register, direction| match self.homes[register.index()] {
            Home::Constant => {}
            Home::Folded(source) => visit(source, Direction::Read),
            _ if guard.is_some() && direction == Direction::Write && self.is_rewritten[register.index()] => {
                visit(register, Direction::ReadWrite)
            }
            Home::Uniform | Home::Thread => visit(register, direction),
        });
    }

    fn size(&self, register: Register) -> u32 {
        register.machine_registers()
            * if self.homes[register.index()] == Home::Uniform { self.uniform_parts } else { PARTS }
    }

    pub(super) fn block(&self, block: &BasicBlock, live_out: &[Register], copies: u32) -> Block<'_> {
        let (mut graph, mut nodes, mut registers) = (Graph::new(Reorderer::Ptxas), Vec::new(), Vec::new());
        for _ in 0..copies {
            let mut steps = among(self.steps, &block.statements).iter().peekable();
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
                        step,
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
    pub(super) fn has_constant_address(&self, operation: &Operation) -> bool {
        let mut bases =
            operation.accesses().filter(|it| it.1.space() != MemorySpace::Param).filter_map(|it| it.2.leaf_register());
        bases.any(|base| base.machine_registers() == 2 && self.homes[base.index()] == Home::Constant)
    }

    /// The registers of the subroutine or sequence that an instruction becomes, as seen in kernels that do only that.
    pub(super) fn scratch(&self, operation: &Operation) -> u32 {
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
