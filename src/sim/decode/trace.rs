//! Which values the trace of a line records.

use super::Decoder;
use super::operands::value;
use crate::ir::{AddressBase, Operand, Operation};
use crate::isa::{Direction, OperandSpec};
use crate::sim::program::Watched;
use crate::types::PtxType;

impl Decoder<'_> {
    /// The registers and addresses of an instruction. An accumulator is listed twice: before and after.
    pub(super) fn watched(&mut self, operation: &Operation) -> Vec<Watched> {
        let mut watched = Vec::new();
        for (spec, operand) in operation.described() {
            for leaf in operand.elements() {
                let Some(found) = self.watch(spec, leaf) else { continue };
                if spec.direction() == Direction::ReadWrite {
                    watched.push(Watched { is_result: false, ..found.clone() });
                }
                watched.push(found);
            }
        }
        watched
    }

    fn watch(&mut self, spec: &OperandSpec, leaf: &Operand) -> Option<Watched> {
        let (registers, is_result) = (&self.function.registers, spec.direction() != Direction::Read);
        if let Some(address) = leaf.as_address() {
            let base = match &address.base {
                AddressBase::Register(register) => registers.name(*register),
                AddressBase::Variable(variable) => variable.name.clone(),
                AddressBase::Absolute => "0".to_owned(),
            };
            let name = if address.offset == 0 { format!("[{base}]") } else { format!("[{base}{:+}]", address.offset) };
            let pointer = self.address(leaf, spec.space())?;
            let ty = if pointer.base.is_wide { PtxType::B64 } else { PtxType::B32 };
            return Some(Watched { name, ty, is_result: false, value: pointer.base, offset: pointer.offset });
        }
        let (name, held, slot) = match leaf {
            Operand::Register(register) | Operand::Not(register) if register.lanes() == 1 => {
                (registers.name(*register), register.ty(), self.slots.of(*register))
            }
            Operand::Part(register, selector) => {
                let name = format!("{}.{}", registers.name(*register), selector.as_str());
                (name, register.ty(), self.source(leaf, register.ty())?)
            }
            Operand::Special(special) => (special.to_string(), special.ty(), self.source(leaf, special.ty())?),
            _ => return None,
        };
        // A float register tells more than the untyped bits that `mov` or `shfl` see.
        let keeps_type = held == PtxType::Pred || held.bits() < spec.ty().bits() || spec.ty() == held.untyped();
        let ty = if keeps_type { held } else { spec.ty() };
        Some(Watched { name, ty, is_result, value: value(slot, ty), offset: 0 })
    }
}
