//! Which registers are live at the edges of a function's blocks.
//!
//! A register is live where a write of it can reach and a read of it can be reached. Requiring the write keeps a
//! register that is first set under a guard from counting as live all the way back to the entry.

use rustc_hash::FxHashSet;

use super::{BasicBlock, ControlFlow, Parameter, PtxFunction, Register};
use crate::isa::{Direction, Effect};
use crate::limits::MAX_LIVE_STEPS;

/// What is live into and out of each block.
pub(crate) struct Edges {
    pub(crate) live_in: Vec<Vec<Register>>,
    pub(crate) live_out: Vec<Vec<Register>>,
    /// Those that some path reads before anything has written them.
    pub(crate) unset: Vec<Register>,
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

fn note(blocks: &mut Vec<usize>, block: usize) {
    if blocks.last() != Some(&block) {
        blocks.push(block);
    }
}

pub(crate) fn registers_of(parameters: &[Parameter]) -> impl Iterator<Item = Register> {
    parameters
        .iter()
        .filter_map(|parameter| if let Parameter::Register(register) = parameter { Some(*register) } else { None })
}

/// A guarded `ret` leaves the function although its block has a successor.
pub(crate) fn may_return(function: &PtxFunction, block: &BasicBlock) -> bool {
    block.successors.is_empty() || block.terminator(function).is_some_and(|last| last.opcode().effect() == Effect::Exit)
}

/// `uses` gives the registers of each statement.
///
/// It follows each register on its own, so the work is in proportion to the sizes of the live ranges.
pub(crate) fn live_at_edges(function: &PtxFunction, flow: &ControlFlow, uses: impl Fn(usize, Visitor)) -> Edges {
    let (blocks, appearances) = (&flow.blocks, appearances(function, flow, uses));
    let (mut live_in, mut live_out) = (vec![Vec::new(); blocks.len()], vec![Vec::new(); blocks.len()]);
    let [mut kills, mut needed, mut reached, mut leaves] = [(); 4].map(|()| vec![usize::MAX; blocks.len()]);
    let (arguments, mut steps) = (registers_of(&function.signature.parameters).collect::<FxHashSet<_>>(), 0);
    let mut unset = Vec::new();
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
            return Edges { live_in, live_out, unset, are_complete: false };
        }
        if needed.first() == Some(&register.index()) && !arguments.contains(&register) {
            unset.push(register);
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
    Edges { live_in, live_out, unset, are_complete: true }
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
