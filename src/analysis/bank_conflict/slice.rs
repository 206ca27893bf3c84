//! The part of a function that decides which lanes access shared memory, and where.

use crate::ir::{Address, ControlFlow, MemorySpace, Operand, Operation, PtxFunction, Register};
use crate::isa::{Access, Direction, Effect, Modifier, op};

pub(super) struct SharedAccess<'a> {
    /// Its place in the body.
    pub(super) index: usize,
    pub(super) operation: &'a Operation,
    pub(super) kind: Access,
    pub(super) address: &'a Address,
}

pub(super) struct Slice<'a> {
    pub(super) accesses: Vec<SharedAccess<'a>>,
    /// For each register that matters, its place in a state.
    pub(super) slots: Vec<Option<usize>>,
    /// The width of the register in each slot that lasts from block to block.
    pub(super) widths: Vec<u32>,
    /// For each block, how many slots after those it has for registers that live only within it.
    pub(super) temporaries: Vec<usize>,
    pub(super) flow: ControlFlow,
    /// For each statement, whether it writes a register that matters.
    pub(super) matters: Vec<bool>,
}

/// For each register, the statements that use it in a way that `wanted` accepts.
pub(super) fn statements_by_register(function: &PtxFunction, wanted: impl Fn(Direction) -> bool) -> Vec<Vec<usize>> {
    let mut statements = vec![Vec::new(); function.registers.len()];
    for (index, statement) in function.body.iter().enumerate() {
        statement.for_each_register(|register, direction| {
            statements[register.index()].extend(wanted(direction).then_some(index))
        });
    }
    statements
}

/// The registers that may hold a generic address made from a shared one.
fn generic_shared_pointers(function: &PtxFunction) -> Vec<bool> {
    let mut holds = vec![false; function.registers.len()];
    let makes_one = |operation: &&Operation| {
        let opcode = operation.opcode();
        opcode.is(op::CVTA) && opcode.space().is_shared() && !opcode.uses(Modifier::To)
    };
    let mut pending: Vec<&Operation> = function.operations().filter(makes_one).collect();
    let readers = statements_by_register(function, |direction| direction == Direction::Read && !pending.is_empty());
    while let Some(operation) = pending.pop() {
        let Some(result) = operation.operands().first().and_then(Operand::register) else { continue };
        if !std::mem::replace(&mut holds[result.index()], true) {
            let users = readers[result.index()].iter().filter_map(|&index| function.body[index].operation());
            pending.extend(
                users.filter(|user| user.opcode().is_any(&[op::ADD, op::SUB, op::MAD, op::MOV, op::SELP, op::MAPA])),
            );
        }
    }
    holds
}

impl<'a> Slice<'a> {
    /// `None` if the function does not access shared memory.
    pub(super) fn new(function: &'a PtxFunction) -> Option<Self> {
        let generic = generic_shared_pointers(function);
        let (mut accesses, mut needed) = (Vec::new(), Vec::<Register>::new());
        for (index, operation) in
            function.body.iter().enumerate().filter_map(|(index, statement)| Some((index, statement.operation()?)))
        {
            let shared = operation.accesses().find(|(_, spec, operand)| {
                let by_register = operand.leaf_register().is_some_and(|base| generic[base.index()]);
                let by_name = operand.leaf_variable().is_some_and(|variable| variable.space.is_shared());
                spec.space().is_shared()
                    || (spec.space() == MemorySpace::Generic && (by_register || by_name || spec.name() == "row"))
            });
            if let Some((kind, address, operand)) =
                shared.and_then(|(kind, _, operand)| Some((kind, operand.as_address()?, operand)))
            {
                accesses.push(SharedAccess { index, operation, kind, address });
                needed.extend(operand.leaf_register());
            }
            if shared.is_some() || matches!(operation.opcode().effect(), Effect::Branch | Effect::Exit) {
                needed.extend(operation.guard().map(|guard| guard.predicate));
                needed.extend(operation.operand("index").and_then(Operand::register));
            }
        }

        if accesses.is_empty() {
            return None;
        }
        let writers = statements_by_register(function, |direction| direction != Direction::Read);
        let (slots, matters) = (vec![None; writers.len()], vec![false; function.body.len()]);
        let flow = ControlFlow::new(function);
        let (homes, temporaries) = (flow.homes(function), vec![0; flow.blocks.len()]);
        let mut slice = Self { accesses, slots, widths: Vec::new(), temporaries, flow, matters };
        while let Some(register) = needed.pop() {
            if slice.slots[register.index()].is_some() {
                continue;
            } else if let Some(block) = homes[register.index()] {
                slice.slots[register.index()] = Some(slice.temporaries[block]);
                slice.temporaries[block] += 1;
            } else {
                slice.slots[register.index()] = Some(slice.widths.len());
                slice.widths.push(register.ty().bits().min(64));
            }
            for &index in &writers[register.index()] {
                if !std::mem::replace(&mut slice.matters[index], true) {
                    function.body[index].for_each_register(|source, direction| {
                        needed.extend((direction == Direction::Read).then_some(source))
                    });
                }
            }
        }
        for (slot, _) in slice.slots.iter_mut().zip(homes).filter(|(_, home)| home.is_some()) {
            *slot = slot.map(|slot| slice.widths.len() + slot);
        }
        Some(slice)
    }
}
