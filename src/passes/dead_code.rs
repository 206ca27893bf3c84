//! Dead-code elimination.
//!
//! It starts from the instructions with an effect and marks the writes that reach their reads. What stays unmarked
//! goes, even a counter that only feeds itself around a loop.

use rustc_hash::FxHashSet;

use crate::analysis::footprint::{CARRY, Footprint};
use crate::ir::{ControlFlow, Operand, Operation, Parameter, PtxFunction, Statement, StatementKind};
use crate::isa::{Direction, op};
use crate::passes::rewrite::is_understood;

/// Once so many pairs of a register and a block have been searched, every write of a needed register counts as needed.
const MOST_SEARCHED: usize = 1 << 21;
/// Removing a branch frees its predicate, which may empty the body of the branch around it.
const MOST_ROUNDS: usize = 8;

/// Removes unreachable instructions, branches to the next instruction, and arithmetic and plain loads whose results
/// are never used. Returns the number of instructions that it removed.
///
/// Stores, atomics, barriers, calls, exchanges in a warp, asynchronous work, and volatile or ordered loads always stay.
pub fn eliminate_dead_code(function: &mut PtxFunction) -> usize {
    let length = function.body.len();
    for _ in 0..if is_understood(function) { MOST_ROUNDS } else { 0 } {
        let before = function.body.len();
        let mut is_needed = Marker::new(function, &ControlFlow::new(function)).mark().into_iter();
        function.body.retain(|statement| is_needed.next() == Some(true) || !statement.is_instruction());
        if function.body.len() == before {
            break;
        }
    }
    length - function.body.len()
}

/// Visits the registers by index, and the carry flag as the one after the last.
fn for_each_use(operation: &Operation, carry: usize, mut visit: impl FnMut(usize, Direction)) {
    operation.for_each_register(|register, direction| visit(register.index(), direction));
    let footprint = Footprint::of(operation);
    if footprint.reads & CARRY != 0 {
        visit(carry, Direction::Read);
    }
    if footprint.writes & CARRY != 0 {
        visit(carry, if operation.guard().is_some() { Direction::ReadWrite } else { Direction::Write });
    }
}

fn jumps_nowhere(operation: &Operation, following: &[Statement]) -> bool {
    let [Operand::Label(target)] = operation.operands() else { return false };
    let mut gap = following.iter().take_while(|statement| !statement.is_instruction());
    operation.opcode().is(op::BRA) && gap.any(|statement| statement.kind == StatementKind::Label(*target))
}

struct Marker<'a> {
    function: &'a PtxFunction,
    flow: &'a ControlFlow,
    /// For each register, the reachable statements that write it, in order.
    writers: Vec<Vec<usize>>,
    /// The block of each reachable statement.
    block_of: Vec<Option<usize>>,
    searched: FxHashSet<(usize, usize)>,
    pending: Vec<usize>,
}

impl<'a> Marker<'a> {
    fn new(function: &'a PtxFunction, flow: &'a ControlFlow) -> Self {
        let mut block_of = vec![None; function.body.len()];
        for block in flow.reverse_postorder() {
            block_of[flow.blocks[block].statements.clone()].fill(Some(block));
        }
        let (mut writers, mut pending) = (vec![Vec::new(); function.registers.len() + 1], Vec::new());
        for (index, statement) in function.body.iter().enumerate().filter(|&(index, _)| block_of[index].is_some()) {
            let Some(operation) = statement.operation() else { continue };
            for_each_use(operation, function.registers.len(), |register, direction| {
                if direction != Direction::Read {
                    writers[register].push(index);
                }
            });
            if !Footprint::of(operation).is_removable() && !jumps_nowhere(operation, &function.body[index + 1..]) {
                pending.push(index);
            }
        }
        for result in &function.signature.results {
            if let Parameter::Register(register) = result {
                pending.append(&mut writers[register.index()]);
            }
        }
        Self { function, flow, writers, block_of, searched: FxHashSet::default(), pending }
    }

    fn mark(mut self) -> Vec<bool> {
        let function = self.function;
        let mut is_needed = vec![false; function.body.len()];
        while let Some(index) = self.pending.pop() {
            let is_new = !std::mem::replace(&mut is_needed[index], true);
            if let (true, Some(operation), Some(block)) =
                (is_new, function.body[index].operation(), self.block_of[index])
            {
                for_each_use(operation, function.registers.len(), |register, direction| {
                    if direction != Direction::Write {
                        self.need(register, block, index);
                    }
                });
            }
        }
        is_needed
    }

    /// Marks the nearest writes on all ways back from a read. A partial write reads in its turn.
    fn need(&mut self, register: usize, block: usize, read_at: usize) {
        let writers = &mut self.writers[register];
        if writers.len() <= 1 || self.searched.len() > MOST_SEARCHED {
            return self.pending.append(writers);
        }
        let mut places = vec![(block, read_at)];
        while let Some((block, end)) = places.pop() {
            let blocks = &self.flow.blocks;
            let nearest = writers[..writers.partition_point(|&index| index < end)].last();
            match nearest.filter(|&&index| index >= blocks[block].statements.start) {
                Some(&index) => self.pending.push(index),
                None if self.searched.insert((register, block)) => {
                    places.extend(blocks[block].predecessors.iter().map(|&it| (it, blocks[it].statements.end)));
                }
                None => {}
            }
        }
    }
}
