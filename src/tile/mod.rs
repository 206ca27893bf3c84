//! Kernels written in tiles. The templates are made of these parts.
//!
//! | Job | Parts |
//! |---|---|
//! | Who works | [`Cta`], a [`Team`] of its warps, or [`Roles`] for them |
//! | On what | [`TileScheduler`], which gives each CTA its [`Work`] in a [`Problem`] |
//! | Global memory | [`Matrix`], and [`Windows`] for a convolution |
//! | Shared memory | [`SharedAllocator`] and its [`Region`]s; [`Tile`] and [`TmaTile`], with their swizzles |
//! | Loads | [`CopyPipeline`] by threads; [`Pipeline`], [`PipelineState`] and [`TmaTile::load`] by TMA |
//! | Registers | [`Accumulator`], with operations on whole rows; [`OnlineSoftmax`] |
//! | Tensor memory | [`TensorMemory`], [`TmemTile`] |
//! | MMAs | [`WarpMma`] with a [`FragmentReader`]; [`WarpgroupMma`]; [`TmemMma`] |
//! | Stores | [`Epilogue`] through [`Staging`] or a [`TmaStore`]; [`SplitK`] |
//!
//! As with the builder's own methods, a part that is used wrongly makes `build` fail. This is `examples/tiled_gemm.rs`:
//!
//! ```
#![doc = include_str!("../../examples/tiled_gemm.rs")]
//! ```

mod accumulator;
mod allocator;
mod copy_pipeline;
mod cta;
mod element;
pub(crate) mod epilogue;
mod indices;
pub(crate) mod loader;
pub(crate) mod math;
mod matrix;
mod pipeline;
mod roles;
mod scheduler;
pub(crate) mod shared_tile;
mod softmax;
mod split_k;
mod staging;
mod team;
mod tma_copy;
mod tma_store;
mod tma_tile;
mod tmem;
mod tmem_mma;
pub(crate) mod warp_mma;
mod warpgroup_mma;
mod windows;

pub use accumulator::{Accumulator, Spread};
pub use allocator::{Region, SharedAllocator};
pub use copy_pipeline::CopyPipeline;
pub use cta::Cta;
pub use element::DType;
pub(crate) use element::{FLOAT_TYPES, NUMBER_TYPES};
pub use epilogue::{Epilogue, EpilogueKind, Scales};
pub(crate) use indices::{ceil_div, div_rem, divide, is_aligned, moved, remaining, tile_origin};
pub use matrix::{Matrix, MatrixLayout};
pub use pipeline::{Pipeline, PipelineState};
pub(crate) use roles::even_registers;
pub use roles::{Helper, Roles};
pub use scheduler::{Problem, TileScheduler, Work};
pub use shared_tile::{SharedLayout, Tile};
pub use softmax::OnlineSoftmax;
pub use split_k::SplitK;
pub use staging::Staging;
pub use team::Team;
pub use tma_copy::{Sharing, TmaCopy};
pub use tma_store::{StoreState, TmaStore};
pub use tma_tile::TmaTile;
pub use tmem::{TensorMemory, TmemTile};
pub use tmem_mma::TmemMma;
pub use warp_mma::{FragmentReader, Fragments, OperandFragment, WarpMma};
pub use warpgroup_mma::WarpgroupMma;
pub use windows::{Window, Windows};

/// The warps that execute a `wgmma` together, and that reach all lanes of tensor memory together.
pub const WARPS_IN_GROUP: u32 = 4;
