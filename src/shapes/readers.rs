//! What the MMAs that read a matrix descriptor make of it. The descriptor itself does not say which way its matrix lies.

use rustc_hash::FxHashSet;

use crate::analysis::constants::Constants;
use crate::ir::{Operand, Operation, PtxFunction, Register};
use crate::isa::{Direction, Effect};

/// Descriptors are stepped in loops, so a register may be written above the line that it comes from.
const PASSES: usize = 3;
/// In the instruction descriptor of `tcgen05.mma`. That of B follows.
const TRANSPOSE_A_BIT: usize = 15;

/// The registers whose values come from the result of `source`.
fn derived(function: &PtxFunction, source: &Operation) -> FxHashSet<Register> {
    let mut found: FxHashSet<_> = source.operands().first().and_then(Operand::register).into_iter().collect();
    let computations = || function.operations().filter(|operation| operation.opcode().effect() == Effect::Pure);
    for operation in (0..PASSES).flat_map(|_| computations()) {
        let mut reads_one = false;
        operation.for_each_register(|register, direction| {
            reads_one |= direction != Direction::Write && found.contains(&register)
        });
        operation.for_each_register(|register, direction| {
            found.extend((reads_one && direction != Direction::Read).then_some(register));
        });
    }
    found
}

/// Whether the matrix behind the descriptor that `source` makes is transposed, if all its readers agree.
pub(super) fn transposes(function: &PtxFunction, source: &Operation) -> Option<bool> {
    let (descriptors, constants, mut verdict) = (derived(function, source), Constants::of(function), None);
    for mma in function.operations() {
        for (matrix, (name, flag)) in
            [("a_descriptor", "transpose_a"), ("b_descriptor", "transpose_b")].into_iter().enumerate()
        {
            if mma.operand(name).and_then(Operand::register).is_some_and(|register| descriptors.contains(&register)) {
                let is_transposed = match mma.operand("instruction") {
                    Some(instruction) => constants.value(instruction)? >> (TRANSPOSE_A_BIT + matrix) & 1 == 1,
                    None => mma.operand(flag).and_then(Operand::integer) == Some(1),
                };
                if *verdict.get_or_insert(is_transposed) != is_transposed {
                    return None;
                }
            }
        }
    }
    verdict
}
