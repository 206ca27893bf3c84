//! Operands that are each right, but not together or not with these modifiers.

use super::{Opcode, Operand};
use crate::isa::{Modifier, op};

/// The position of the operand at fault, and what is wrong with it.
pub(super) fn conflict(opcode: Opcode, operands: &[Operand]) -> Option<(usize, String)> {
    match opcode.mnemonic() {
        op::CP_ASYNC => oversized_source(opcode, operands),
        op::MMA if opcode.uses(Modifier::BlockScale) => wrong_scale_selector(opcode, operands),
        op::TCGEN05_LD | op::SPCOMPRESS | op::SPDECOMPRESS => repeated_result(opcode, operands),
        _ => None,
    }
}

fn oversized_source(opcode: Opcode, operands: &[Operand]) -> Option<(usize, String)> {
    let [_, _, size, valid, ..] = operands else { return None };
    let (size, valid) = (size.integer()?, valid.integer()?);
    (opcode.operands()[3].name == "valid_bytes" && valid > size).then(|| (3, format!("must be {size} at most")))
}

/// A selector names the first byte of the scales in a register, and the lanes that provide it.
fn wrong_scale_selector(opcode: Opcode, operands: &[Operand]) -> Option<(usize, String)> {
    let (scales, bytes) = match (opcode.uses(Modifier::ScaleVec4X), opcode.uses(Modifier::KindMxf8f6f4)) {
        (true, _) => (4, "0"),
        (false, true) => (1, "0 to 3"),
        (false, false) => (2, "0 or 2"),
    };
    [(operands.len() - 3, 1), (operands.len() - 1, 3)].into_iter().find_map(|(position, last_lane)| {
        let [byte, lane] = operands[position].elements() else { return None };
        let fits = byte.integer().is_none_or(|byte| (0..4).contains(&byte) && byte % scales == 0)
            && lane.integer().is_none_or(|lane| (0..=last_lane).contains(&lane));
        (!fits).then(|| (position, format!("must have {bytes} as its byte, and 0 to {last_lane} as its lane")))
    })
}

fn repeated_result(opcode: Opcode, operands: &[Operand]) -> Option<(usize, String)> {
    let results = opcode.operands().iter().take_while(|spec| spec.direction == crate::isa::Direction::Write).count();
    let mut written: Vec<_> =
        operands[..results].iter().flat_map(Operand::elements).filter_map(Operand::register).collect();
    written.sort_unstable();
    written.windows(2).any(|pair| pair[0] == pair[1]).then(|| (0, "writes the same register twice".to_owned()))
}
