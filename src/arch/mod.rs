//! Targets, with their limits and timing figures as data.

mod adders;
mod card;
mod card_names;
mod chips;
mod limits;
mod memory;
mod target;
pub(crate) mod timing;

pub(crate) use adders::{Adder, Adders};
pub(crate) use card::{Card, CardOrigin, Hardware};
pub use chips::SmVersion;
pub use limits::ChipLimits;
pub(crate) use target::Variant;
pub use target::{PtxVersion, Target};

// A released path.
pub use crate::features::ArchCapabilities;

/// Threads in a warp.
pub const WARP_SIZE: u32 = 32;
/// Threads in a block, at most.
pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
/// 32-bit registers in a thread, at most.
pub const MAX_REGISTERS_PER_THREAD: u32 = 255;
/// 32-bit registers in a block, and in an SM.
pub const REGISTERS_PER_SM: u32 = 65_536;
/// Shared memory that a kernel gets without opting in to more.
pub const DEFAULT_SHARED_BYTES: u32 = 48 * 1024;
/// Blocks in a cluster, on every card that has clusters.
pub const PORTABLE_CLUSTER_BLOCKS: u32 = 8;
/// Blocks in a cluster, at most.
pub const MAX_CLUSTER_BLOCKS: u32 = 16;
/// Columns in an SM's tensor memory, where it has any.
pub const TMEM_COLUMNS: u32 = 512;
