//! What ptxas folds away: the instructions that take no time, and the PTX registers that need no machine register.

use super::uniformity::{self, Uniformity};

use crate::ir::{MemorySpace, Operand, Operation, PtxFunction, PtxType, Register, SpecialReg};
use crate::isa::{Direction, Effect, Modifier, Unit, op};

/// Where ptxas keeps a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// In an instruction, or in the constant bank that holds the arguments.
    Constant,
    /// In a uniform register, once for the warp, where the instructions that use it allow that.
    Uniform,
    /// Nowhere: each user takes it from that other register, or computes it again.
    Folded(Register),
    /// In registers of each thread.
    Thread,
}

/// How a register is used.
#[derive(Clone, Copy, Default)]
struct Uses {
    writes: u32,
    /// Something reads it other than as an address.
    as_value: bool,
    /// Something reads it other than to add it.
    beyond_sums: bool,
}

/// ptxas makes these part of the instructions that use their results.
pub(super) fn is_folded(operation: &Operation) -> bool {
    let opcode = operation.opcode();
    let is_plain = || {
        matches!(
            operation.operands(),
            [Operand::Register(_), Operand::Register(_) | Operand::Immediate(_) | Operand::Variable(..)]
        )
    };
    match (opcode.mnemonic(), opcode.space()) {
        (op::LD, MemorySpace::Param) | (op::CVTA, MemorySpace::Global) => true,
        (op::MOV, _) => operation.guard().is_none() && is_plain(),
        _ => false,
    }
}

/// For each statement, whether it becomes part of the instructions that use its result: as an offset, as the product
/// in a multiply-add, or as the second condition of a comparison.
pub(super) fn absorbed(function: &PtxFunction) -> Vec<bool> {
    let uses = uses(function);
    let is_absorbed = |operation: &Operation| {
        let (opcode, operands) = (operation.opcode(), operation.operands());
        let is_integer = opcode.types().iter().all(|ty| ty.is_integer() || *ty == ty.untyped());
        let Some(result) = operands.first()?.register() else {
            return Some(opcode.is(op::MOV) && opcode.ty().bits() > 32);
        };
        let seen = uses[result.index()];
        Some(match opcode.mnemonic() {
            op::MOV => opcode.ty().bits() > 32,
            op::CVTA => true,
            op::CVT => is_integer && opcode.types().iter().all(|ty| ty.bits() >= 32),
            op::ADD => !seen.as_value && operands.get(2)?.integer().is_some(),
            op::MUL | op::SHL => !seen.beyond_sums && seen.writes == 1 && !opcode.uses(Modifier::Rn),
            op::NEG | op::ABS => !is_integer,
            op::AND | op::OR | op::NOT => opcode.ty() == PtxType::Pred,
            _ => false,
        })
    };
    function.body.iter().map(|statement| statement.operation().and_then(is_absorbed).unwrap_or(false)).collect()
}

/// The home of each register. Only if ptxas is short of registers does it compute masks and extensions again.
pub(super) fn homes(function: &PtxFunction, is_short: bool) -> Vec<Home> {
    let uses = uses(function);
    // Only integer arithmetic has forms for the uniform registers.
    let uniform = uniformity::registers(function, |it| {
        matches!(it.opcode().unit(), Unit::Alu | Unit::IntMultiply | Unit::Constant)
    });
    let mut homes: Vec<Home> =
        uniform.into_iter().map(|is_uniform| if is_uniform { Home::Uniform } else { Home::Thread }).collect();
    for operation in function.operations().filter(|operation| operation.guard().is_none()) {
        let results = operation.operands().first().map_or(&[][..], Operand::elements);
        if is_doubled_fragment(operation) {
            let copies = results[results.len() / 2..].iter().filter_map(Operand::register);
            copies.for_each(|copy| homes[copy.index()] = Home::Constant);
        } else if is_pure(function, operation) {
            for result in results.iter().filter_map(Operand::register).filter(|result| uses[result.index()].writes == 1)
            {
                homes[result.index()] =
                    folded(operation, result, &homes, &uses, is_short).unwrap_or(homes[result.index()]);
            }
        }
    }
    homes
}

/// PTX gives a `wmma` tile of f16 eight registers for Volta's sake. Later chips use four.
fn is_doubled_fragment(operation: &Operation) -> bool {
    operation.opcode().is_any(&[op::WMMA_LOAD_A, op::WMMA_LOAD_B]) && operation.opcode().uses_type(PtxType::F16)
}

/// Whether its result depends on its operands alone, as an argument or a constant does.
fn is_pure(function: &PtxFunction, operation: &Operation) -> bool {
    uniformity::of(function, operation) == Uniformity::WithSources
        && (operation.opcode().effect() == Effect::Pure || operation.opcode().unit() == Unit::Constant)
}

fn folded(operation: &Operation, result: Register, homes: &[Home], uses: &[Uses], is_short: bool) -> Option<Home> {
    let (opcode, sources) = (operation.opcode(), &operation.operands()[1..]);
    let is_constant = |operand: &Operand| match operand {
        Operand::Special(special) => is_launch_size(*special),
        _ => operand.elements().iter().filter_map(Operand::leaf_register).all(|r| homes[r.index()] == Home::Constant),
    };
    if sources.iter().all(is_constant) && opcode.is_any(&[op::MOV, op::CVTA, op::LD]) {
        return Some(Home::Constant);
    }
    let mut varying = sources.iter().filter(|source| !is_constant(source));
    let (Some(source), None) = (varying.next()?.register(), varying.next()) else { return None };
    let (has_literal, seen) = (sources.iter().any(|source| source.integer().is_some()), uses[result.index()]);
    let is_integer = opcode.types().iter().all(|ty| ty.is_integer() || *ty == ty.untyped());
    let folds = match opcode.mnemonic() {
        op::MOV | op::CVTA => uses[source.index()].writes == 1,
        op::CVT => is_short && is_integer && result.ty().bits() >= source.ty().bits(),
        // An address or a sum has room for an offset, and an addition for a scale.
        op::ADD | op::OR => has_literal && (!seen.as_value || is_integer),
        op::MUL | op::SHL => is_integer && !seen.beyond_sums,
        // These are cheaper to compute again than to keep.
        op::XOR | op::AND | op::SHR => is_short && has_literal,
        _ => false,
    };
    let root = if let Home::Folded(root) = homes[source.index()] { root } else { source };
    (folds && root != result && result.ty() != PtxType::Pred).then_some(Home::Folded(root))
}

fn is_launch_size(special: SpecialReg) -> bool {
    use SpecialReg::*;
    matches!(special, NtidX | NtidY | NtidZ | NctaidX | NctaidY | NctaidZ)
}

fn uses(function: &PtxFunction) -> Vec<Uses> {
    let mut all = vec![Uses::default(); function.registers.len()];
    for statement in &function.body {
        let operation = statement.operation();
        let is_sum = operation.is_some_and(|operation| operation.opcode().is(op::ADD));
        let addresses = || operation.into_iter().flat_map(Operation::operands).filter(|o| o.as_address().is_some());
        statement.for_each_register(|register, direction| {
            let seen = &mut all[register.index()];
            seen.writes += u32::from(direction != Direction::Read);
            if direction != Direction::Write {
                seen.as_value |= !addresses().any(|address| address.leaf_register() == Some(register));
                seen.beyond_sums |= !is_sum;
            }
        });
    }
    all
}
