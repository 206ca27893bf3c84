//! Blackwell's tensor memory: 128 lanes by 512 columns of 32 bits.

use crate::isa::{Modifier, Opcode};

pub(crate) const LANES: u32 = 128;
pub(crate) const COLUMNS: u32 = crate::arch::TMEM_COLUMNS;
/// The fewest columns that can be allocated.
pub(crate) const ALLOCATION_UNIT: u32 = 32;

/// Which lane and column, counted from the address, a thread's register of `tcgen05.ld` or `tcgen05.st` is.
pub(crate) type Pattern = fn(thread: u32, register: u32) -> [u32; 2];

/// With `.16x32bx2`, an operand adds more columns for the upper 16 threads.
pub(crate) fn pattern(opcode: Opcode) -> Option<Pattern> {
    Some(
        match opcode.which(&[
            Modifier::Shape32x32b,
            Modifier::Shape16x64b,
            Modifier::Shape16x128b,
            Modifier::Shape16x256b,
            Modifier::Shape16x32bx2,
        ])? {
            Modifier::Shape32x32b => |lane, register| [lane, register],
            Modifier::Shape16x64b => |lane, register| [lane / 4 + lane % 2 * 8, register * 2 + lane / 2 % 2],
            Modifier::Shape16x128b => |lane, register| [lane / 4 + register % 2 * 8, register / 2 * 4 + lane % 4],
            Modifier::Shape16x256b => {
                |lane, register| [lane / 4 + register / 2 % 2 * 8, register / 4 * 8 + lane % 4 * 2 + register % 2]
            }
            _ => |lane, register| [lane % 16, register],
        },
    )
}

/// Into how many parts an MMA of `m` rows cuts N, so that they lie below each other and fill all lanes.
pub(crate) fn stacked_parts(opcode: Opcode, m: u32) -> u32 {
    match () {
        () if opcode.uses(Modifier::Ws) => LANES / m,
        () if opcode.uses(Modifier::CtaGroup2) && m == LANES && !opcode.is_sparse() => 2,
        () => 1,
    }
}

/// The lane that holds a row of one CTA's accumulator. With 64 rows, it uses 16 lanes of every 32.
pub(crate) fn lane_of_row(rows: u32, row: u32) -> u32 {
    if rows == 64 { row / 16 * 32 + row % 16 } else { row }
}
