//! What the passes that replace instructions have in common.

use crate::ir::{ImmValue, Operand, Operation, PtxFunction, StatementKind};
use crate::semantics::{ones, sign_extend};
use crate::types::{PtxType, TypeClass};

/// Nothing is known of an instruction that the table lacks, so no pass touches a function that has one.
pub(super) fn is_understood(function: &PtxFunction) -> bool {
    !function.body.iter().any(|statement| matches!(statement.kind, StatementKind::Unrecognised(_)))
}

/// The bits of a constant operand of type `ty`.
pub(super) fn constant_bits(operand: &Operand, ty: PtxType) -> Option<u64> {
    match operand {
        // Whether such a constant is widened or taken as bits is ptxas's business.
        Operand::Immediate(ImmValue::F32(_)) if ty.bits() != 32 => None,
        Operand::Immediate(value) if ty.bits() <= 64 => Some(value.bits_as(ty)),
        _ => None,
    }
}

/// The operand that has these bits, if `ty` has constants.
pub(super) fn constant(ty: PtxType, bits: u64) -> Option<Operand> {
    let bits = bits & ones(ty.bits());
    match (ty, ty.class(), ty.bits()) {
        // A host may change a NaN that passes through its float registers.
        (PtxType::F32, ..) => Some(f32::from_bits(bits as u32)).filter(|value| !value.is_nan()).map(Operand::from),
        (PtxType::F64, ..) => Some(f64::from_bits(bits)).filter(|value| !value.is_nan()).map(Operand::from),
        (PtxType::Pred, ..) => Some((bits == 1).into()),
        (_, TypeClass::Signed, 16..=64) => Some(sign_extend(bits, ty.bits()).into()),
        (_, TypeClass::Unsigned | TypeClass::Bits, 16..=64) => Some(bits.into()),
        _ => None,
    }
}

/// The type with which `mov` copies a value of type `ty`.
pub(super) fn move_type(ty: PtxType) -> PtxType {
    if ty == PtxType::Pred { ty } else { ty.in_memory() }
}

/// `mov` to the destination of `operation`, under its guard.
pub(super) fn move_instead(operation: &Operation, source: Operand) -> Option<Operation> {
    let (spec, destination) = operation.described().next()?;
    let copy = Operation::new(&format!("mov{}", move_type(spec.ty())), vec![destination.clone(), source]);
    Some(copy.ok()?.guarded(operation.guard()))
}
