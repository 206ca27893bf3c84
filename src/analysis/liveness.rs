//! Which registers hold a value that may still be read.

use crate::ir::live::{Edges, Visitor, live_at_edges, may_return, registers_of};
use crate::ir::{ControlFlow, PtxFunction, Register};
use crate::isa::Direction;

pub(crate) struct Liveness<'a> {
    function: &'a PtxFunction,
    flow: ControlFlow,
    pub(crate) edges: Edges,
}

/// What changes when stepping backwards over an instruction.
pub(crate) enum Step {
    Enters(Register),
    Leaves(Register),
    /// The set now holds what is live after this statement, with everything that it writes.
    After(usize),
}

impl<'a> Liveness<'a> {
    pub(crate) fn new(function: &'a PtxFunction) -> Self {
        let flow = ControlFlow::new(function);
        let uses = |index: usize, visit: Visitor| function.body[index].for_each_register(visit);
        Self { function, edges: live_at_edges(function, &flow, uses), flow }
    }

    /// Walks every block from its end to its start. The live set is empty between blocks.
    pub(crate) fn walk(&self, mut visit: impl FnMut(Step)) {
        let count = self.function.registers.len();
        let (mut live, mut has_value_from) = (vec![false; count], vec![(usize::MAX, 0); count]);
        let mut touched = Vec::new();
        for (number, block) in self.flow.blocks.iter().enumerate() {
            // Up to and including its first write in the block, a register has a value only if it came in with one.
            self.edges.live_in[number].iter().for_each(|register| has_value_from[register.index()] = (number, 0));
            for index in block.statements.clone() {
                self.function.body[index].for_each_register(|register, direction| {
                    if direction != Direction::Read && has_value_from[register.index()].0 != number {
                        has_value_from[register.index()] = (number, index + 1);
                    }
                });
            }
            let mut set = |register: Register, to: bool, visit: &mut dyn FnMut(Step)| {
                if std::mem::replace(&mut live[register.index()], to) != to {
                    visit(if to { Step::Enters(register) } else { Step::Leaves(register) });
                }
            };
            let results = registers_of(&self.function.signature.results).filter(|_| may_return(self.function, block));
            touched.extend(self.edges.live_out[number].iter().copied().chain(results));
            touched.iter().for_each(|&register| set(register, true, &mut visit));
            for index in block.statements.clone().rev().filter(|&index| self.function.body[index].is_instruction()) {
                let start = touched.len();
                let mut directions = Vec::new();
                self.function.body[index].for_each_register(|register, direction| {
                    touched.push(register);
                    directions.push(direction);
                });
                let uses = || touched[start..].iter().copied().zip(directions.iter().copied());
                let written = || uses().filter(|&(_, direction)| direction != Direction::Read);
                written().for_each(|(register, _)| set(register, true, &mut visit));
                visit(Step::After(index));
                written().for_each(|(register, _)| set(register, false, &mut visit));
                for (register, _) in uses().filter(|&(_, direction)| direction != Direction::Write) {
                    let (in_block, from) = has_value_from[register.index()];
                    set(register, in_block == number && from <= index, &mut visit);
                }
            }
            touched.drain(..).for_each(|register| set(register, false, &mut visit));
        }
    }
}
