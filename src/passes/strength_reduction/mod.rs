//! Cheaper instructions for arithmetic with a constant operand.

mod division;

use self::division::Scratch;
use crate::ir::{Operand, Operation, PtxFunction, Statement};
use crate::isa::{Effect, Modifier, op};
use crate::passes::rewrite::{constant, constant_bits, is_understood, move_instead};
use crate::semantics::ones;
use crate::types::{PtxType, TypeClass};

/// Turns integer division by a constant into shifts and multiplication, multiplication by a power of two into a shift,
/// and operations such as `x + 0` into moves. Returns the number of instructions that it replaced.
///
/// Of the floats it changes only a rounded division by a power of two, since that alone keeps every bit. It sees only
/// constants that stand in the instruction, so it finds more after [`fold_constants`](crate::fold_constants).
pub fn reduce_strength(function: &mut PtxFunction) -> usize {
    if !is_understood(function) {
        return 0;
    }
    let (mut scratch, mut changes) = (Scratch::default(), 0);
    let mut body = Vec::with_capacity(function.body.len());
    for index in 0..function.body.len() {
        let statement = function.body[index].clone();
        let cheaper = statement.operation().filter(|it| it.opcode().effect() == Effect::Pure).and_then(|operation| {
            let single = simplified(operation).or_else(|| by_reciprocal(operation));
            single.map(|single| vec![single]).or_else(|| division::expand(operation, function, &mut scratch))
        });
        let Some(cheaper) = cheaper else {
            body.push(statement);
            continue;
        };
        changes += 1;
        let does_something = |it: &Operation| !it.opcode().is(op::MOV) || it.operands()[0] != it.operands()[1];
        let placed = |operation: Operation| Statement { span: statement.span, ..operation.into() };
        body.extend(cheaper.into_iter().filter(does_something).map(placed));
    }
    function.body = scratch.declarations().chain(body).collect();
    changes
}

/// Another instruction with the same destination and guard.
fn instead(operation: &Operation, spelling: &str, sources: &[&Operand]) -> Option<Operation> {
    let operands = [&operation.operands()[0]].into_iter().chain(sources.iter().copied()).cloned();
    Some(Operation::new(spelling, operands.collect()).ok()?.guarded(operation.guard()))
}

fn simplified(operation: &Operation) -> Option<Operation> {
    let (opcode, ty) = (operation.opcode(), operation.opcode().ty());
    let is_integer = ty.is_integer() || ty.class() == TypeClass::Bits;
    let [_, a, b, addend @ ..] = operation.operands() else { return None };
    if !is_integer || opcode.uses(Modifier::Sat) {
        return None;
    }
    let (family, part) = (opcode.mnemonic(), opcode.which(&[Modifier::Lo, Modifier::Hi, Modifier::Wide]));
    if let (op::MAD, Some(part), [addend]) = (family, part, addend)
        && addend.integer() == Some(0)
    {
        return instead(operation, &format!("mul.{}{ty}", part.word()), &[a, b]);
    }
    let commutes = matches!(family, op::ADD | op::MUL | op::MAD | op::AND | op::OR | op::XOR);
    let (x, factor) = if commutes && b.integer().is_none() { (b, a) } else { (a, b) };
    let (factor, all_ones) = (constant_bits(factor, opcode.operands()[2].ty())?, ones(ty.bits()));
    let copy = |source: &Operand| move_instead(operation, source.clone());
    match (family, part, factor, addend) {
        (op::ADD | op::SUB | op::OR | op::XOR | op::SHL | op::SHR, _, 0, _)
        | (op::MUL, Some(Modifier::Lo), 1, _)
        | (op::DIV, _, 1, _) => copy(x),
        (op::MUL | op::AND, _, 0, _) | (op::REM, _, 1, _) => copy(&0.into()),
        (op::AND, ..) if factor == all_ones => copy(x),
        (op::MAD, _, 0, [addend]) => copy(addend),
        (op::MAD, Some(Modifier::Lo), 1, [addend]) => instead(operation, &format!("add{ty}"), &[x, addend]),
        (op::MUL, Some(Modifier::Lo), ..) if factor.is_power_of_two() => {
            instead(operation, &format!("shl{}", ty.untyped()), &[x, &factor.ilog2().into()])
        }
        (op::MUL, Some(Modifier::Lo), ..) | (op::DIV, ..) if factor == all_ones && ty.is_signed() => {
            instead(operation, &format!("neg{ty}"), &[x])
        }
        (op::DIV, ..) if factor.is_power_of_two() && !ty.is_signed() => {
            instead(operation, &format!("shr{ty}"), &[x, &factor.ilog2().into()])
        }
        (op::REM, ..) if factor.is_power_of_two() && !ty.is_signed() => {
            instead(operation, &format!("and{}", ty.untyped()), &[x, &(factor - 1).into()])
        }
        _ => None,
    }
}

/// The product keeps its rounding mode, which also stops ptxas from fusing it with an addition.
fn by_reciprocal(operation: &Operation) -> Option<Operation> {
    let (opcode, ty) = (operation.opcode(), operation.opcode().ty());
    let [_, dividend, divisor] = operation.operands() else { return None };
    opcode.which(&[Modifier::Rn, Modifier::Rz, Modifier::Rm, Modifier::Rp]).filter(|_| opcode.is(op::DIV))?;
    let (fraction_bits, bias) = if ty == PtxType::F32 { (23, 127) } else { (52, 1023) };
    let (bits, sign) = (constant_bits(divisor, ty)?, 1 << (ty.bits() - 1));
    let exponent = (bits & !sign) >> fraction_bits;
    // Both the divisor and its reciprocal must be normal, or `.ftz` would flush one.
    if bits & ones(fraction_bits) != 0 || !(1..2 * bias).contains(&exponent) {
        return None;
    }
    let reciprocal = constant(ty, bits & sign | (2 * bias - exponent) << fraction_bits)?;
    instead(operation, &opcode.name().replacen("div", "mul", 1), &[dividend, &reciprocal])
}
