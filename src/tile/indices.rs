//! Arithmetic on indices and addresses.

use crate::builder::BodyBuilder;
use crate::ir::{CmpOp, PtxType, Register};

/// `ceil(value / divisor)`.
pub(crate) fn ceil_div(b: &mut BodyBuilder, value: Register, divisor: u32) -> Register {
    let rounded_up = b.add(value, divisor - 1);
    if divisor.is_power_of_two() { b.shr(rounded_up, divisor.ilog2()) } else { b.div(rounded_up, divisor) }
}

/// The quotient and the remainder by a constant.
pub(crate) fn div_rem(b: &mut BodyBuilder, value: Register, divisor: u32) -> (Register, Register) {
    match divisor.is_power_of_two() {
        true => (b.shr(value, divisor.ilog2()), b.and(value, divisor - 1)),
        false => (b.div(value, divisor), b.rem(value, divisor)),
    }
}

/// The quotient and the remainder by a register.
pub(crate) fn divide(b: &mut BodyBuilder, value: Register, divisor: Register) -> (Register, Register) {
    (b.div(value, divisor), b.rem(value, divisor))
}

/// `value + by`, which costs nothing for 0.
pub(crate) fn moved(b: &mut BodyBuilder, value: Register, by: u32) -> Register {
    if by == 0 { value } else { b.add(value, by) }
}

/// How far `start` lies before `end`, or 0.
pub(crate) fn remaining(b: &mut BodyBuilder, start: Register, end: Register) -> Register {
    let later = b.max(start, end);
    b.sub(later, start)
}

/// Whether all of these values are multiples of `bytes`.
pub(crate) fn is_aligned(b: &mut BodyBuilder, values: &[Register], bytes: u32) -> Register {
    let low_words: Vec<Register> = values.iter().map(|&value| b.convert(PtxType::U32, value)).collect();
    let all = low_words[1..].iter().fold(low_words[0], |all, &next| b.or(all, next));
    let low_bits = b.and(all, bytes - 1);
    b.compare(CmpOp::Eq, low_bits, 0)
}

/// The first row and column of this block's tile. The grid is one-dimensional, since y ends at 65,535 blocks.
pub(crate) fn tile_origin(b: &mut BodyBuilder, columns: Register, tile: [u32; 2]) -> [Register; 2] {
    let (block, across) = (b.block_id_x(), ceil_div(b, columns, tile[1]));
    let (down, along) = divide(b, block, across);
    [b.mul(down, tile[0]), b.mul(along, tile[1])]
}
