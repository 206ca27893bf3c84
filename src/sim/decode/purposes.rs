//! What a function does with the values that it loads, as far as the race check needs to know.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Operand, Operation, PtxFunction, Register};
use crate::isa::{Access, Direction, Effect, Modifier, op};
use crate::types::MemorySpace;

#[derive(Default)]
pub(super) struct Purposes {
    /// The registers on which a branch may depend. A strong load into one reads a flag.
    deciding: FxHashSet<Register>,
    /// Those on which the expected value of an `atom.cas` may depend. A stale one only costs another attempt.
    guessing: FxHashSet<Register>,
}

/// What a value may pass through.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Register(Register),
    /// Any plain access that is not known to be global.
    Memory,
}

impl Purposes {
    /// With `may_call_cas`, any argument of a call may be an expected value, as in a debug build.
    pub(super) fn new(function: &PtxFunction, may_call_cas: bool) -> Self {
        let reads_strongly = |it: &Operation| it.opcode().is_any(&[op::LD, op::ATOM]) && it.opcode().order().is_strong;
        if !may_call_cas && !function.operations().any(reads_strongly) {
            return Self::default();
        }
        let mut sources: FxHashMap<Holder, Vec<Holder>> = FxHashMap::default();
        let (mut guards, mut expected) = (Vec::new(), Vec::new());
        for operation in function.operations() {
            let (opcode, [mut from, mut to]) = (operation.opcode(), values_of(operation));
            if matches!(opcode.effect(), Effect::Branch | Effect::Exit) {
                guards.extend(operation.guard().map(|guard| Holder::Register(guard.predicate)));
            } else if opcode.uses(Modifier::Cas) {
                expected.extend(operation.operand("expected").and_then(Operand::register).map(Holder::Register));
            }
            for (access, spec, _) in operation.accesses() {
                let memory =
                    (!opcode.order().is_strong && spec.space() != MemorySpace::Global).then_some(Holder::Memory);
                if access == Access::Store { to.extend(memory) } else { from = memory.into_iter().collect() }
            }
            // A function may return a flag to a caller that waits for it.
            if opcode.is(op::ST) && opcode.space() == MemorySpace::Param {
                guards.extend(&from);
                expected.extend(from.iter().filter(|_| may_call_cas));
            }
            to.into_iter().for_each(|holder| sources.entry(holder).or_default().extend(&from));
        }
        Self { deciding: feeding(&sources, guards, true), guessing: feeding(&sources, expected, false) }
    }

    pub(super) fn decides_branch(&self, operation: &Operation) -> bool {
        writes_any(operation, &self.deciding)
    }

    pub(super) fn is_guess(&self, operation: &Operation) -> bool {
        writes_any(operation, &self.guessing)
    }
}

/// The registers that it reads, other than for an address, and those that it writes.
fn values_of(operation: &Operation) -> [Vec<Holder>; 2] {
    [Direction::Write, Direction::Read].map(|other| {
        let operands = operation.described().filter(|(spec, _)| spec.direction() != other && spec.access().is_none());
        operands
            .flat_map(|(_, operand)| operand.elements())
            .filter_map(Operand::leaf_register)
            .map(Holder::Register)
            .collect()
    })
}

fn feeding(
    sources: &FxHashMap<Holder, Vec<Holder>>,
    mut pending: Vec<Holder>,
    through_memory: bool,
) -> FxHashSet<Register> {
    let mut found = FxHashSet::default();
    while let Some(holder) = pending.pop() {
        if (through_memory || holder != Holder::Memory) && found.insert(holder) {
            pending.extend(sources.get(&holder).into_iter().flatten());
        }
    }
    found.into_iter().filter_map(|it| if let Holder::Register(register) = it { Some(register) } else { None }).collect()
}

fn writes_any(operation: &Operation, registers: &FxHashSet<Register>) -> bool {
    let results = operation.operands().first().filter(|_| operation.opcode().is_any(&[op::LD, op::ATOM]));
    results.into_iter().flat_map(Operand::elements).filter_map(Operand::leaf_register).any(|it| registers.contains(&it))
}
