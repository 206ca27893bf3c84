//! Pieces that several templates share.

mod block_reduce;
mod element;
pub(super) mod loader;
pub(super) mod math;
pub(super) mod rows;
mod stream;
pub(super) mod tile;
pub(super) mod warp_mma;

pub(super) use block_reduce::{Combine, Reducer};
pub use element::DType;
pub(super) use element::FLOAT_TYPES;
pub(super) use stream::{Stream, alignment_note, is_aligned};

use crate::builder::BodyBuilder;
use crate::ir::Register;

/// The block sizes that the one-dimensional templates offer.
pub(super) const BLOCK_SIZES: &[i64] = &[32, 64, 128, 256, 512, 1024];
pub(super) const VECTOR_WIDTHS: &[i64] = &[1, 2, 4, 8];
/// The extents that the steppers offer for a matrix. Some are ragged on purpose.
pub(super) const MATRIX_EXTENTS: &[i64] = &[1, 7, 64, 100, 256, 333, 512, 1024];

choices! {
    /// How a tile lies in shared memory.
    SharedLayout {
        /// Row after row, so that a column falls into few banks.
        Plain = "plain",
        /// With a gap after each row, which shifts it to other banks.
        Padded = "padded",
        /// With each row's pieces permuted by XOR, which costs no memory.
        Swizzled = "swizzled",
    }
}

/// `ceil(value / divisor)` for a power of two.
pub(super) fn ceil_div(b: &mut BodyBuilder, value: Register, divisor: u32) -> Register {
    let rounded_up = b.add(value, divisor - 1);
    b.shr(rounded_up, divisor.ilog2())
}

/// The quotient and the remainder by a power of two.
pub(super) fn div_rem(b: &mut BodyBuilder, value: Register, divisor: u32) -> (Register, Register) {
    (b.shr(value, divisor.ilog2()), b.and(value, divisor - 1))
}

/// The first row and column of this block's tile. The grid is one-dimensional, since y ends at 65,535 blocks.
pub(super) fn tile_origin(b: &mut BodyBuilder, columns: Register, tile: [u32; 2]) -> [Register; 2] {
    let (block, across) = (b.block_id_x(), ceil_div(b, columns, tile[1]));
    let (down, along) = (b.div(block, across), b.rem(block, across));
    [b.mul(down, tile[0]), b.mul(along, tile[1])]
}
