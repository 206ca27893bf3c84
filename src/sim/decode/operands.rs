//! Operands as rows.

use std::sync::Arc;

use super::Decoder;
use super::slots::rows_of;
use crate::ir::{AddressBase, Operand, Operation, Parameter, Register, SpecialReg, Variable};
use crate::isa::OperandSpec;
use crate::lanes::Slot;
use crate::sim::memory::{LOCAL_WINDOW, generic, identity};
use crate::sim::program::{Detail, Kind, Operands, Pointer, Storage, WideSlot, ZERO};
use crate::types::{MemorySpace, PtxType};

/// Where a result goes, and how many bits its register has.
#[derive(Debug, Clone, Copy)]
pub(super) struct Target {
    pub(super) slot: Slot,
    pub(super) bits: u32,
    pub(super) is_used: bool,
}

pub(super) fn value(slot: Slot, ty: PtxType) -> WideSlot {
    WideSlot { slot, is_wide: ty.bits() > 32 }
}

fn described<'a>(operation: &'a Operation, name: &str) -> Option<(&'static OperandSpec, &'a Operand)> {
    operation.described().find(|(spec, _)| spec.name() == name)
}

impl Decoder<'_> {
    pub(super) fn number(&mut self, value: u32) -> Slot {
        self.slots.constant(value.into(), 1)
    }

    /// The rows of a scalar source, of which there are enough for `ty`.
    pub(super) fn source(&mut self, operand: &Operand, ty: PtxType) -> Option<Slot> {
        let rows = rows_of(ty);
        Some(match operand {
            Operand::Register(register) if rows_of(register.ty()) < rows => {
                let low = self.slots.of(*register);
                (rows == 2).then(|| self.computed(Kind::Pair, [low, ZERO]))?
            }
            Operand::Register(register) => self.slots.of(*register),
            Operand::Part(register, selector) => self.component(*register, selector.component()?)?,
            Operand::Immediate(constant) => self.slots.constant(constant.bits_as(ty), rows),
            Operand::Special(special) => self.special(*special)?,
            Operand::Function(name) => self.slots.constant(self.symbols.function_address(name)?, 2),
            Operand::Variable(variable, offset) => {
                let (base, start) = self.variable(variable)?;
                let offset = self.slots.constant(start.wrapping_add_signed(*offset), 2);
                if base == ZERO { offset } else { self.computed(Kind::Add64, [base, offset]) }
            }
            Operand::Not(register) => {
                let sources = [self.slots.of(*register), self.number(1)];
                self.computed(Kind::Xor, sources)
            }
            Operand::Sum(register, offset) => {
                let sources = [self.source(&(*register).into(), ty)?, self.slots.constant(*offset as u64, 2)];
                self.computed(if rows == 2 { Kind::Add64 } else { Kind::Add }, sources)
            }
            Operand::Vector(elements) if elements.len() == 1 => self.source(&elements[0], ty)?,
            _ => return None,
        })
    }

    fn component(&mut self, register: Register, index: u32) -> Option<Slot> {
        let is_vector = register.lanes() > index.max(1);
        is_vector.then(|| self.slots.of(register) + index as usize * rows_of(register.ty()))
    }

    fn special(&mut self, special: SpecialReg) -> Option<Slot> {
        use SpecialReg::{Clock, Clock64, ClockHi, GlobalTimer, GlobalTimerHi, GlobalTimerLo};
        if let Clock | Clock64 | ClockHi | GlobalTimer | GlobalTimerHi | GlobalTimerLo = special {
            let slot = self.slots.scratch(2);
            self.other_with(Detail::Clock(slot), Operands { results: vec![slot, slot + 1], ..Operands::default() });
            return Some(slot + usize::from(matches!(special, ClockHi | GlobalTimerHi)));
        }
        if let SpecialReg::EnvReg(number @ (1 | 2)) = special {
            let address = self.symbols.grid_workspace?;
            return Some(self.slots.constant(if number == 1 { address >> 32 } else { (address as u32).into() }, 2));
        }
        self.geometry.special(special, 0, 0).map(|_| self.slots.special(special))
    }

    /// A variable's address, as two rows and a number to add.
    fn variable(&mut self, variable: &Arc<Variable>) -> Option<(Slot, u64)> {
        match self.frame.get(&identity(variable)) {
            Some(&offset) => Some((self.frame_pointer, offset.into())),
            None => {
                let has_rank = variable.space.is_shared() && self.geometry.blocks_per_cluster > 1;
                Some((
                    if has_rank { self.slots.rank_tag() } else { ZERO },
                    *self.symbols.addresses.get(&identity(variable))?,
                ))
            }
        }
    }

    /// The elements of a source that may be a vector.
    pub(super) fn sources(&mut self, operand: &Operand, ty: PtxType) -> Option<Vec<Slot>> {
        match operand {
            Operand::Register(register) if register.lanes() > 1 => {
                (0..register.lanes()).map(|index| self.component(*register, index)).collect()
            }
            Operand::Special(special) if special.components().is_some() => {
                special.components()?.into_iter().map(|component| self.special(component)).collect()
            }
            _ => operand.elements().iter().map(|element| self.source(element, ty)).collect(),
        }
    }

    /// The elements of a result that may be a vector or a pair.
    pub(super) fn targets(&mut self, operand: &Operand, ty: PtxType) -> Option<Vec<Target>> {
        let mut targets = Vec::new();
        for element in operand.elements() {
            let (register, slots) = match element {
                Operand::Sink => {
                    targets.push(Target { slot: self.slots.scratch(4), bits: ty.bits(), is_used: false });
                    continue;
                }
                Operand::Register(register) => (*register, self.sources(element, register.ty())?),
                Operand::Part(register, selector) => {
                    (*register, vec![self.component(*register, selector.component()?)?])
                }
                _ => return None,
            };
            let (bits, is_used) = (register.ty().bits(), self.slots.is_read(register));
            targets.extend(slots.into_iter().map(|slot| Target { slot, bits, is_used }));
        }
        Some(targets)
    }

    /// The scalar source that the table calls `name`.
    pub(super) fn input(&mut self, operation: &Operation, name: &str) -> Option<WideSlot> {
        let (spec, operand) = described(operation, name)?;
        let slot = self.source(operand, spec.ty())?;
        self.operands.control.extend(slot..slot + rows_of(spec.ty()));
        Some(value(slot, spec.ty()))
    }

    /// As [`Self::input`], for a source that may be left out.
    pub(super) fn optional_input(&mut self, operation: &Operation, name: &str) -> Option<Option<WideSlot>> {
        operation.operand(name).map_or(Some(None), |_| self.input(operation, name).map(Some))
    }

    /// Each row of the source that the table calls `name`.
    pub(super) fn input_rows(&mut self, operation: &Operation, name: &str) -> Option<Vec<Slot>> {
        let (spec, operand) = described(operation, name)?;
        let rows: Vec<_> =
            self.sources(operand, spec.ty())?.into_iter().flat_map(|slot| slot..slot + rows_of(spec.ty())).collect();
        self.operands.data.extend(&rows);
        Some(rows)
    }

    /// The elements of the first operand.
    pub(super) fn outputs(&mut self, operation: &Operation) -> Option<Vec<Target>> {
        let (spec, operand) = operation.described().next()?;
        let targets = self.targets(operand, spec.ty())?;
        self.operands.results.extend(targets.iter().flat_map(|it| it.slot..it.slot + rows_of(spec.ty())));
        Some(targets)
    }

    /// The first operand, which is a scalar.
    pub(super) fn output(&mut self, operation: &Operation) -> Option<WideSlot> {
        Some(value(self.outputs(operation)?.first()?.slot, operation.opcode().operands()[0].ty()))
    }

    /// Each row of the first operand.
    pub(super) fn output_rows(&mut self, operation: &Operation) -> Option<Vec<Slot>> {
        let rows = rows_of(operation.opcode().operands()[0].ty());
        Some(self.outputs(operation)?.into_iter().flat_map(|target| target.slot..target.slot + rows).collect())
    }

    /// The address that the table calls `name`.
    pub(super) fn pointer(&mut self, operation: &Operation, name: &str) -> Option<Pointer> {
        let (spec, operand) = described(operation, name)?;
        self.address(operand, spec.space())
    }

    pub(super) fn address(&mut self, operand: &Operand, space: MemorySpace) -> Option<Pointer> {
        let address = operand.as_address()?;
        let (slot, is_wide, start) = match &address.base {
            AddressBase::Register(register) => (self.slots.of(*register), register.ty().bits() > 32, 0),
            AddressBase::Absolute => (ZERO, true, 0),
            AddressBase::Variable(variable) => match (self.variable(variable)?, space) {
                ((frame, start), MemorySpace::Generic) if self.frame.contains_key(&identity(variable)) => {
                    (frame, true, u64::from(LOCAL_WINDOW) << 32 | start)
                }
                ((base, start), MemorySpace::Generic) => (base, true, generic(variable.space, start)),
                ((base, start), _) => (base, true, start),
            },
        };
        self.operands.control.extend(slot..=slot + usize::from(is_wide));
        Some(Pointer { base: WideSlot { slot, is_wide }, offset: start.wrapping_add_signed(address.offset), space })
    }

    pub(super) fn storage(&mut self, parameter: &Parameter) -> Storage {
        match parameter {
            Parameter::Register(register) => {
                let size = 4 * rows_of(register.ty()) * register.lanes() as usize;
                Storage::Rows { slot: self.slots.of(*register), size }
            }
            Parameter::Variable(variable) => {
                let offset = self.frame.get(&identity(variable)).copied();
                let size = offset.map_or(0, |_| variable.size_bytes() as usize);
                Storage::Frame { pointer: self.frame_pointer, offset: offset.unwrap_or(0), size }
            }
        }
    }

    /// Copies `bits` bits at `offset` of the rows at `from` to a register, extending them to its width.
    pub(super) fn extract(&mut self, target: Target, from: Slot, offset: u32, bits: u32, is_signed: bool) {
        let from = from + offset as usize / 32;
        if bits > 32 {
            for row in (0..bits as usize / 32).step_by(2) {
                self.emit(Kind::Pair, target.slot + row, [from + row, from + row + 1]);
            }
        } else {
            let field = [from, (32 - offset % 32 - bits) as usize, (32 - bits) as usize];
            let kind = if is_signed { Kind::FieldSigned } else { Kind::Field };
            if target.bits <= 32 {
                return self.emit(kind, target.slot, field);
            }
            let low = if bits < 32 { self.computed(kind, field) } else { from };
            self.emit(if is_signed { Kind::SignExtend64 } else { Kind::Pair }, target.slot, [low, ZERO]);
        }
        if target.bits > 64 && bits <= 64 {
            let sign = if is_signed { self.computed(Kind::FieldSigned, [target.slot + 1, 0, 31]) } else { ZERO };
            self.emit(Kind::Pair, target.slot + 2, [sign, sign]);
        }
    }

    /// The rows of a vector whose elements of `bits` bits lie side by side.
    pub(super) fn pack(&mut self, elements: &[Slot], bits: u32) -> Vec<Slot> {
        if bits >= 32 {
            return elements.iter().flat_map(|&slot| slot..slot + bits as usize / 32).collect();
        }
        let word = |parts: &[Slot]| {
            (1..parts.len()).fold(parts[0], |low, at| self.computed(Kind::Join, [low, parts[at], at * bits as usize]))
        };
        elements.chunks(32 / bits as usize).map(word).collect()
    }
}
