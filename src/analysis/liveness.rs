//! Which registers hold a value that may still be read.
//!
//! A register is live where a write of it can reach and a read of it can be reached. Requiring the write keeps a
//! register that is first set under a guard from counting as live all the way back to the entry.

use rustc_hash::FxHashSet;

use crate::ir::{BasicBlock, ControlFlow, Parameter, PtxFunction, Register};
use crate::isa::{Direction, Effect};
use crate::limits::MAX_LIVE_STEPS;

pub(crate) struct Liveness<'a> {
    function: &'a PtxFunction,
    flow: ControlFlow,
    pub(crate) edges: Edges,
}

/// What is live into and out of each block.
pub(crate) struct Edges {
    live_in: Vec<Vec<Register>>,
    pub(crate) live_out: Vec<Vec<Register>>,
    /// If not, the search gave up, and the later registers are missing.
    pub(crate) are_complete: bool,
}

pub(crate) type Visitor<'a> = &'a mut dyn FnMut(Register, Direction);

/// The blocks in which one register appears.
#[derive(Clone, Default)]
struct Appearances {
    /// It is read before the block has overwritten it.
    exposed: Vec<usize>,
    written: Vec<usize>,
    overwritten: Vec<usize>,
}

/// What changes when stepping backwards over an instruction.
pub(crate) enum Step {
    Enters(Register),
    Leaves(Register),
    /// The set now holds what is live after this statement, with everything that it writes.
    After(usize),
}

fn note(blocks: &mut Vec<usize>, block: usize) {
    if blocks.last() != Some(&block) {
        blocks.push(block);
    }
}

fn registers_of(parameters: &[Parameter]) -> impl Iterator<Item = Register> {
    parameters
        .iter()
        .filter_map(|parameter| if let Parameter::Register(register) = parameter { Some(*register) } else { None })
}

/// A guarded `ret` leaves the function although its block has a successor.
fn may_return(function: &PtxFunction, block: &BasicBlock) -> bool {
    block.successors.is_empty() || block.terminator(function).is_some_and(|last| last.opcode().effect() == Effect::Exit)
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

/// `uses` gives the registers of each statement.
///
/// It follows each register on its own, so the work is in proportion to the sizes of the live ranges.
pub(crate) fn live_at_edges(function: &PtxFunction, flow: &ControlFlow, uses: impl Fn(usize, Visitor)) -> Edges {
    let (blocks, appearances) = (&flow.blocks, appearances(function, flow, uses));
    let (mut live_in, mut live_out) = (vec![Vec::new(); blocks.len()], vec![Vec::new(); blocks.len()]);
    let [mut kills, mut needed, mut reached, mut leaves] = [(); 4].map(|()| vec![usize::MAX; blocks.len()]);
    let (arguments, mut steps) = (registers_of(&function.signature.parameters).collect::<FxHashSet<_>>(), 0);
    for (register, seen) in function.registers.iter().zip(appearances) {
        let mark = |marks: &mut [usize], block: usize| {
            std::mem::replace(&mut marks[block], register.index()) != register.index()
        };
        seen.overwritten.iter().for_each(|&block| _ = mark(&mut kills, block));
        let mut pending = seen.exposed;
        while let Some(block) = pending.pop() {
            if mark(&mut needed, block) {
                steps += blocks[block].predecessors.len();
                pending.extend(blocks[block].predecessors.iter().filter(|&&before| kills[before] != register.index()));
            }
        }
        if steps > MAX_LIVE_STEPS {
            return Edges { live_in, live_out, are_complete: false };
        }
        pending = seen.written;
        if arguments.contains(&register) && mark(&mut reached, 0) {
            live_in[0].push(register);
            pending.push(0);
        }
        while let Some(block) = pending.pop() {
            for &next in blocks[block].successors.iter().filter(|&&next| needed[next] == register.index()) {
                if mark(&mut leaves, block) {
                    live_out[block].push(register);
                }
                if mark(&mut reached, next) {
                    live_in[next].push(register);
                    pending.push(next);
                }
            }
        }
    }
    Edges { live_in, live_out, are_complete: true }
}

fn appearances(function: &PtxFunction, flow: &ControlFlow, uses: impl Fn(usize, Visitor)) -> Vec<Appearances> {
    let mut all = vec![Appearances::default(); function.registers.len()];
    for (number, block) in flow.blocks.iter().enumerate() {
        let read = |seen: &mut Appearances| {
            if seen.overwritten.last() != Some(&number) {
                note(&mut seen.exposed, number);
            }
        };
        for index in block.statements.clone() {
            uses(index, &mut |register, direction| {
                if direction != Direction::Write {
                    read(&mut all[register.index()]);
                }
            });
            uses(index, &mut |register, direction| {
                let seen = &mut all[register.index()];
                if direction != Direction::Read {
                    note(&mut seen.written, number);
                }
                if direction == Direction::Write {
                    note(&mut seen.overwritten, number);
                }
            });
        }
        if may_return(function, block) {
            registers_of(&function.signature.results).for_each(|register| read(&mut all[register.index()]));
        }
    }
    all
}
