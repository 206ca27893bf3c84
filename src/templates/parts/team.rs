//! The warps that compute one tile of C.

use super::{div_rem, tile_origin};
use crate::arch::{MAX_THREADS_PER_BLOCK, WARP_SIZE};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::Register;

/// The warps that compute one tile of C, and where this thread stands among them.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Team {
    /// `%tid.x`.
    pub thread: Register,
    /// The thread's warp in the block.
    pub warp: Register,
    /// The thread's lane in that warp.
    pub lane: Register,
    /// The first row and column of the tile.
    pub origin: [Register; 2],
    pub(super) tile: [u32; 2],
    pub(super) threads: u32,
    pub(super) shared: Pointer,
    is_whole_block: bool,
}

impl Team {
    /// All `warps` of a one-dimensional block, which is a power of two. The grid has a block for each tile of `tile`
    /// rows and columns in a C that has `columns`. The pipeline and then the epilogue use the memory at `shared`.
    #[track_caller]
    pub fn new(b: &mut BodyBuilder, warps: u32, tile: [u32; 2], columns: Register, shared: Pointer) -> Self {
        let fits =
            warps <= MAX_THREADS_PER_BLOCK / WARP_SIZE && [warps, tile[0], tile[1]].iter().all(|n| n.is_power_of_two());
        let problem =
            || Diagnostic::error(format!("the {warps} warps (32 at most) and the tile {tile:?} must be powers of two"));
        let (warps, tile) = b.checked(fits.then_some((warps, tile)).ok_or_else(problem)).unwrap_or((1, [1, 1]));
        let (origin, thread) = (tile_origin(b, columns, tile), b.thread_id_x());
        let (warp, lane) = div_rem(b, thread, WARP_SIZE);
        Self { thread, warp, lane, origin, tile, threads: warps * WARP_SIZE, shared, is_whole_block: true }
    }

    /// The same warps as the first of a larger block, whose other warps have other work.
    #[must_use]
    pub const fn among_others(self) -> Self {
        Self { is_whole_block: false, ..self }
    }

    /// Waits for all of the team: at barrier 0, or [among others](Self::among_others) at barrier 1.
    pub fn sync(&self, b: &mut BodyBuilder) {
        if self.is_whole_block { b.bar_sync(0) } else { b.emit("bar.sync", [1, self.threads]) }
    }
}
