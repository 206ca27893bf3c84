//! Which values the trace of a line and a recording keep, and as what numbers.

use rustc_hash::FxHashMap;

use super::Decoder;
use super::operands::value;
use crate::ir::{AddressBase, Operand, Operation, PtxFunction, Register, Selector};
use crate::isa::{Direction, OperandSpec, op};
use crate::layout::input_bits;
use crate::semantics::Packing;
use crate::sim::program::Watched;
use crate::types::PtxType;

/// The table has the fragments of an MMA as plain bits.
fn packing_of(operation: &Operation, spec: &OperandSpec) -> Packing {
    let opcode = operation.opcode();
    let ty = match (spec.name(), opcode.types()) {
        _ if !opcode.is_any(&[op::MMA, op::WMMA_MMA, op::WGMMA_MMA_ASYNC]) => return Packing::of(spec.ty()),
        ("A" | "B", [_, _]) => PtxType::F16,
        ("A", &[_, ty, ..]) | ("B", &[_, _, ty, ..]) => return Packing::filling(ty, input_bits(opcode, ty)),
        ("C", &[_, ty] | &[_, _, _, ty, ..]) | ("D" | "d", &[ty, ..]) => ty,
        _ => return Packing::of(spec.ty()),
    };
    Packing::filling(ty, ty.bits())
}

/// What the typed instructions of a function take each register for. Floats win over integers.
pub(super) fn packings(function: &PtxFunction) -> FxHashMap<Register, Packing> {
    let mut found = FxHashMap::<Register, Packing>::default();
    for operation in function.operations() {
        for (spec, operand) in operation.described() {
            let packing = packing_of(operation, spec);
            for register in operand.elements().iter().filter_map(Operand::register) {
                let is_better = found.get(&register).is_none_or(|known| !known.is_float() && packing.is_float());
                if is_better && !packing.is_untyped() && packing.bits() == register.ty().bits() {
                    found.insert(register, packing);
                }
            }
        }
    }
    found
}

/// Its elements, with those of a vector register one by one.
fn leaves(operand: &Operand) -> Vec<Operand> {
    match operand {
        Operand::Register(register) if register.lanes() > 1 => {
            let selectors = ["x", "y", "z", "w"].into_iter().take(register.lanes() as usize).filter_map(Selector::new);
            selectors.map(|selector| Operand::Part(*register, selector)).collect()
        }
        _ => operand.elements().to_vec(),
    }
}

impl Decoder<'_> {
    /// The registers and addresses of an instruction. An accumulator is listed twice: before and after.
    pub(super) fn watched(&mut self, operation: &Operation) -> Vec<Watched> {
        let mut watched = Vec::new();
        for (spec, operand) in operation.described() {
            let leaves = leaves(operand);
            for (position, leaf) in (0..).zip(&leaves) {
                let Some(found) = self.watch(operation, spec, leaf) else { continue };
                let found = Watched { position, among: leaves.len() as u32, ..found };
                if spec.direction() == Direction::ReadWrite {
                    watched.push(Watched { is_result: false, ..found.clone() });
                }
                watched.push(found);
            }
        }
        if let Some(guard) = operation.guard().filter(|_| self.options.record.is_some()) {
            let (name, slot) = (self.function.registers.name(guard.predicate), self.slots.of(guard.predicate));
            watched.push(source(name, Watched::GUARD, PtxType::Pred, slot));
        }
        watched
    }

    fn watch(&mut self, operation: &Operation, spec: &OperandSpec, leaf: &Operand) -> Option<Watched> {
        let registers = &self.function.registers;
        if let Some(address) = leaf.as_address() {
            let base = match &address.base {
                AddressBase::Register(register) => registers.name(*register),
                AddressBase::Variable(variable) => variable.name.clone(),
                AddressBase::Absolute => "0".to_owned(),
            };
            let name = if address.offset == 0 { format!("[{base}]") } else { format!("[{base}{:+}]", address.offset) };
            let pointer = self.address(leaf, spec.space())?;
            let ty = if pointer.base.is_wide { PtxType::B64 } else { PtxType::B32 };
            let found = source(name, spec.name(), ty, pointer.base.slot);
            return Some(Watched { offset: pointer.offset, space: Some(pointer.space), ..found });
        }
        let (name, held, slot) = match leaf {
            Operand::Register(register) | Operand::Not(register) | Operand::Sum(register, _) => {
                (registers.name(*register), register.ty(), self.slots.of(*register))
            }
            Operand::Part(register, selector) if register.lanes() > 1 => {
                let name = format!("{}.{}", registers.name(*register), selector.as_str());
                (name, register.ty(), self.source(leaf, register.ty())?)
            }
            Operand::Part(register, _) => (registers.name(*register), register.ty(), self.slots.of(*register)),
            Operand::Special(special) => (special.to_string(), special.ty(), self.source(leaf, special.ty())?),
            _ => return None,
        };
        // A float register tells more than the untyped bits that `mov` or `shfl` see.
        let keeps_type = held == PtxType::Pred || held.bits() < spec.ty().bits() || spec.ty() == held.untyped();
        let ty = if keeps_type { held } else { spec.ty() };
        let own = Some(packing_of(operation, spec)).filter(|own| !own.is_untyped() && own.bits() == ty.bits());
        let others = leaf.register().and_then(|register| self.packings.get(&register).copied());
        let packing = own.or(others.filter(|it| it.bits() == ty.bits())).unwrap_or(Packing::of(ty));
        Some(Watched { packing, is_result: spec.direction() != Direction::Read, ..source(name, spec.name(), ty, slot) })
    }
}

fn source(name: String, role: &'static str, ty: PtxType, slot: usize) -> Watched {
    let (packing, value) = (Packing::of(ty), value(slot, ty));
    Watched { name, ty, packing, is_result: false, value, offset: 0, space: None, role, position: 0, among: 1 }
}
