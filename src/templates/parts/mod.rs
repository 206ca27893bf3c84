//! What templates share beyond [`tile`](crate::tile), and the released paths of some of that module's parts.
//!
//! This is `examples/gated_gemm.rs`:
//!
//! ```
#![doc = include_str!("../../../examples/gated_gemm.rs")]
//! ```

mod block_reduce;
pub(super) mod rows;
mod stream;
mod tma_pipeline;

pub(super) use block_reduce::{Combine, Reducer};
pub(super) use stream::{Stream, alignment_note};
pub use tma_pipeline::{Stage, TmaPipeline};

pub use crate::tile::{
    Accumulator, Accumulator as Sums, CopyPipeline, DType, Epilogue, EpilogueKind, FragmentReader,
    FragmentReader as SquareReader, Fragments, Fragments as Squares, Matrix, MatrixLayout, OperandFragment,
    OperandFragment as Square, SharedLayout, Spread, Staging, Team, Tile, TmaTile, WarpMma,
};

/// The block sizes that the one-dimensional templates offer.
pub(super) const BLOCK_SIZES: &[i64] = &[32, 64, 128, 256, 512, 1024];
pub(super) const VECTOR_WIDTHS: &[i64] = &[1, 2, 4, 8];
/// The extents that the steppers offer for a matrix. Some are ragged on purpose.
pub(super) const MATRIX_EXTENTS: &[i64] = &[1, 7, 64, 100, 256, 333, 512, 1024];
