//! Instructions: an opcode from the table, a guard and operands.

use super::operand_check::{Mismatch, choose};
use super::{Address, AddressBase, Operand, Register, RegisterAllocator, SpecialReg};
use crate::error::Diagnostic;
use crate::isa::{self, Access, Direction, Opcode, OperandSpec};
use crate::types::PtxType;

/// `@%p` or `@!%p`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Guard {
    /// The predicate.
    pub predicate: Register,
    /// Whether the instruction runs where the predicate is false.
    pub negated: bool,
}

impl From<Register> for Guard {
    fn from(predicate: Register) -> Self {
        Self { predicate, negated: false }
    }
}

impl std::ops::Not for Guard {
    type Output = Self;

    fn not(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}

impl std::ops::Not for Register {
    type Output = Guard;

    /// The guard `@!%p`.
    fn not(self) -> Guard {
        !Guard::from(self)
    }
}

/// An instruction whose operands are known to fit its opcode, one for each of [`Opcode::operands`].
#[derive(Debug, Clone, PartialEq)]
pub struct Operation {
    opcode: Opcode,
    guard: Option<Guard>,
    operands: Vec<Operand>,
    /// One bit for each operand that was written as `[base+0]`. In a debug build, ptxas makes other code of `[base]`.
    pub(crate) zero_offsets: u16,
}

impl Operation {
    /// The instruction with this spelling and these operands, destinations first as in PTX.
    ///
    /// # Errors
    /// Says what is wrong with the spelling or with an operand.
    pub fn new(spelling: &str, operands: Vec<Operand>) -> Result<Self, Diagnostic> {
        Self::choose(isa::instruction_forms(spelling)?, operands).map_err(|(mismatch, _)| mismatch.diagnostic)
    }

    /// On failure, gives the operands back.
    #[inline]
    pub(crate) fn choose(candidates: &[Opcode], operands: Vec<Operand>) -> Result<Self, (Box<Mismatch>, Vec<Operand>)> {
        match choose(candidates, &operands) {
            Ok(opcode) => Ok(Self { opcode, guard: None, operands, zero_offsets: 0 }),
            Err(mismatch) => Err((mismatch, operands)),
        }
    }

    /// An operation whose operands have the right sizes, but not the right types.
    pub(crate) fn retyped(opcode: Opcode, operands: Vec<Operand>) -> Self {
        Self { opcode, guard: None, operands, zero_offsets: 0 }
    }

    /// Whether the builder would accept it too.
    pub(crate) fn is_well_typed(&self) -> bool {
        choose(&[self.opcode], &self.operands).is_ok()
    }

    /// The same instruction under a guard, or under none.
    pub fn guarded(self, guard: Option<Guard>) -> Self {
        Self { guard, ..self }
    }

    pub(crate) fn set_guard(&mut self, guard: Option<Guard>) {
        self.guard = guard;
    }

    /// Its opcode.
    pub fn opcode(&self) -> Opcode {
        self.opcode
    }

    /// Its guard.
    pub fn guard(&self) -> Option<Guard> {
        self.guard
    }

    /// Its operands.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// Each operand with the table's description of it.
    pub fn described(&self) -> impl Iterator<Item = (&'static OperandSpec, &Operand)> {
        self.opcode.operands().iter().zip(&self.operands)
    }

    /// The operand that the table calls `name`.
    pub fn operand(&self, name: &str) -> Option<&Operand> {
        self.described().find(|(spec, _)| spec.name() == name).map(|(_, operand)| operand)
    }

    /// Whether only the target can be wrong with it: it has constants, these registers, 64-bit addresses in them,
    /// special registers that every target has, and operands that the caller knows to be `sound`.
    #[inline]
    pub(crate) fn is_routine(&self, registers: &RegisterAllocator, sound: impl Fn(&Operand) -> bool) -> bool {
        let is_routine = |operand: &Operand| match operand {
            Operand::Register(register) => registers.contains(*register),
            Operand::Immediate(_) => true,
            Operand::Address(Address { base: AddressBase::Register(base), .. }) => {
                base.ty().bits() == 64 && registers.contains(*base)
            }
            Operand::Special(special) => special.is_everywhere(),
            other => sound(other),
        };
        let is_sound = |guard: Guard| guard.predicate.ty() == PtxType::Pred && registers.contains(guard.predicate);
        self.opcode.is_self_contained() && self.guard.is_none_or(is_sound) && self.operands.iter().all(is_routine)
    }

    /// For changes that keep each operand's kind and type.
    pub(crate) fn operands_mut(&mut self) -> &mut [Operand] {
        &mut self.operands
    }

    /// Puts another operand in a position, unless the opcode does not take it there.
    pub(crate) fn replace_operand(&mut self, position: usize, operand: Operand) {
        let old = std::mem::replace(&mut self.operands[position], operand);
        if !self.is_well_typed() {
            self.operands[position] = old;
        }
    }

    /// The bytes that one lane reads or writes at an address with an [`Access`].
    pub fn bytes_per_lane(&self) -> u32 {
        match self.operand("size").and_then(Operand::integer) {
            Some(size) => size as u32,
            None if self.operand("row").is_some() => 16,
            None => self.opcode.ty().size_bytes() as u32 * self.opcode.vector_width(),
        }
    }

    /// The lanes whose addresses count: all of them, except that `ldmatrix` takes eight for each matrix.
    pub fn addressing_lanes(&self) -> u32 {
        match (self.operand("row"), self.opcode.shape()) {
            (Some(_), Some([16, 16, _])) => 16 * self.opcode.repeats(),
            (Some(_), _) => 8 * self.opcode.repeats(),
            (None, _) => 32,
        }
    }

    /// The addresses at which each lane reads or writes.
    pub fn accesses(&self) -> impl Iterator<Item = (Access, &'static OperandSpec, &Operand)> {
        self.described().filter_map(|(spec, operand)| Some((spec.access()?, spec, operand)))
    }

    /// Visits each register that it uses. A write that may leave some of the old value, because of a guard or a
    /// selector, is [`Direction::ReadWrite`].
    pub fn for_each_register(&self, mut visit: impl FnMut(Register, Direction)) {
        visit_registers(self.guard, self.described().map(|(spec, operand)| (spec.direction(), operand)), &mut visit);
    }
}

fn visit_registers<'a>(
    guard: Option<Guard>,
    operands: impl Iterator<Item = (Direction, &'a Operand)>,
    visit: &mut impl FnMut(Register, Direction),
) {
    if let Some(guard) = guard {
        visit(guard.predicate, Direction::Read);
    }
    for (direction, operand) in operands {
        if let (Operand::Register(register), None) = (operand, guard) {
            visit(*register, direction);
            continue;
        }
        operand.for_each_leaf(&mut |leaf| {
            let Some(register) = leaf.leaf_register() else { return };
            let partial = guard.is_some() || (matches!(leaf, Operand::Part(..)) && register.lanes() > 1);
            visit(register, if direction == Direction::Write && partial { Direction::ReadWrite } else { direction });
        });
    }
}

/// An instruction in parsed text that the table does not have. It is kept, so that the rest can still be analysed.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Unrecognised {
    /// Its guard.
    pub guard: Option<Guard>,
    /// Its name and modifiers as written.
    pub spelling: String,
    /// Its operands.
    pub operands: Vec<Operand>,
    /// Where ptxas accepts it all the same: the opcode whose targets it has.
    pub(crate) nearest: Option<Opcode>,
}

impl Unrecognised {
    /// As [`Operation::for_each_register`], guessing that the first operand is written unless it is an address.
    pub fn for_each_register(&self, mut visit: impl FnMut(Register, Direction)) {
        let guess = |(position, operand): (usize, _)| match (position, operand) {
            (1.., _) | (_, &Operand::Address(_) | &Operand::Coordinates(_)) => (Direction::Read, operand),
            _ => (Direction::Write, operand),
        };
        visit_registers(self.guard, self.operands.iter().enumerate().map(guess), &mut visit);
    }
}

/// An instruction as a program may write it down. Each becomes an [`Operation`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Instruction {
    /// Any instruction.
    Operation(Operation),
    /// Short for a `mov` from a special register.
    MovSpecial {
        /// The destination.
        dst: Register,
        /// The source.
        special: SpecialReg,
    },
}

impl Instruction {
    /// The spelling that reads a special register into `destination`.
    pub(crate) const fn move_to(destination: Register) -> &'static str {
        match destination.ty().bits() {
            1 => "mov.pred",
            16 => "mov.u16",
            64 => "mov.u64",
            _ => "mov.u32",
        }
    }

    /// The spelling and the operands that it stands for.
    pub(crate) fn expand(&self) -> (Option<Guard>, &'static str, Vec<Operand>) {
        match self {
            Self::Operation(operation) => (operation.guard, operation.opcode.name(), operation.operands.clone()),
            Self::MovSpecial { dst, special } => (None, Self::move_to(*dst), vec![(*dst).into(), (*special).into()]),
        }
    }
}

impl From<Operation> for Instruction {
    fn from(operation: Operation) -> Self {
        Self::Operation(operation)
    }
}

impl TryFrom<Instruction> for Operation {
    type Error = Diagnostic;

    fn try_from(instruction: Instruction) -> Result<Self, Diagnostic> {
        let (guard, spelling, operands) = instruction.expand();
        Ok(Self::new(spelling, operands)?.guarded(guard))
    }
}
