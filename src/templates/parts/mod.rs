//! The pieces of which the GEMM template is made, for kernels of your own.
//!
//! | Job | Copied by threads, for `mma.sync` | Copied by TMA, for `wgmma` and `tcgen05` |
//! |---|---|---|
//! | A block's place | [`Team`], [`Matrix`] | the same |
//! | Tiles in shared memory | [`Tile`] | [`TmaTile`] |
//! | The walk along K | [`CopyPipeline`] | [`TmaPipeline`] |
//! | The MMA | [`FragmentReader`], [`WarpMma`] | [`tensor_core`](crate::tensor_core) |
//! | Writing C | [`Accumulator`], [`Staging`], [`Epilogue`] | the same |
//!
//! As with the builder's own methods, a part that is used wrongly makes `build` fail. This is `examples/gated_gemm.rs`:
//!
//! ```
#![doc = include_str!("../../../examples/gated_gemm.rs")]
//! ```

mod accumulator;
mod block_reduce;
mod copy_pipeline;
mod element;
pub(super) mod epilogue;
pub(super) mod loader;
pub(super) mod math;
mod matrix;
pub(super) mod rows;
mod staging;
mod stream;
mod team;
pub(super) mod tile;
pub(super) mod tma_pipeline;
mod tma_tile;
pub(super) mod warp_mma;

pub use accumulator::{Accumulator, Spread};
pub(super) use block_reduce::{Combine, Reducer};
pub use copy_pipeline::CopyPipeline;
pub use element::DType;
pub(super) use element::{FLOAT_TYPES, NUMBER_TYPES};
pub use epilogue::{Epilogue, EpilogueKind};
pub use matrix::{Matrix, MatrixLayout};
pub use staging::Staging;
pub(super) use stream::{Stream, alignment_note, is_aligned};
pub use team::Team;
pub use tile::Tile;
pub use tma_pipeline::{Stage, TmaPipeline};
pub use tma_tile::TmaTile;
pub use warp_mma::{FragmentReader, Fragments, OperandFragment, WarpMma};

// Released names.
pub use Accumulator as Sums;
pub use FragmentReader as SquareReader;
pub use Fragments as Squares;
pub use OperandFragment as Square;

use crate::builder::BodyBuilder;
use crate::error::Diagnostic;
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

/// What both pipelines need of their tiles and stages.
fn require_ring([a, b]: [Tile; 2], stages: u32) -> Result<(), Diagnostic> {
    if !a.is_a || b.is_a || a.depth != b.depth {
        return Err(Diagnostic::error("a pipeline takes a tile of A and then a tile of B that is as deep"));
    }
    let problem = || Diagnostic::error(format!("a pipeline has 1 to 16 stages, not {stages}"));
    (1..=16).contains(&stages).then_some(()).ok_or_else(problem)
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
