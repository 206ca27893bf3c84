//! The warps that compute one tile of C.

use super::{Cta, Region, tile_origin};
use crate::arch::{MAX_THREADS_PER_BLOCK, WARP_SIZE};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{CmpOp, Operand, Register};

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
    /// All `warps` of a CTA, which is a power of two, on the tile of so many rows and columns at `origin`.
    #[track_caller]
    pub fn at(b: &mut BodyBuilder, cta: &Cta, warps: u32, tile: [u32; 2], origin: [Register; 2]) -> Self {
        let fits =
            warps <= MAX_THREADS_PER_BLOCK / WARP_SIZE && [warps, tile[0], tile[1]].iter().all(|n| n.is_power_of_two());
        let problem =
            || Diagnostic::error(format!("the {warps} warps (32 at most) and the tile {tile:?} must be powers of two"));
        let (warps, tile) = b.checked(fits.then_some((warps, tile)).ok_or_else(problem)).unwrap_or((1, [1, 1]));
        let Cta { thread, warp, lane, shared, .. } = *cta;
        Self { thread, warp, lane, origin, tile, threads: warps * WARP_SIZE, shared, is_whole_block: true }
    }

    /// The same where the grid has a block for each tile in a C that has `columns`. The pipeline and then the epilogue
    /// use the memory at `shared`.
    #[track_caller]
    pub fn new(b: &mut BodyBuilder, warps: u32, tile: [u32; 2], columns: Register, shared: Pointer) -> Self {
        let (origin, cta) = (tile_origin(b, columns, tile.map(|it| it.max(1))), Cta::with_memory(b, shared));
        Self::at(b, &cta, warps, tile, origin)
    }

    /// The same team with this region as its shared memory.
    #[must_use]
    pub fn using(self, region: Region) -> Self {
        Self { shared: region.at(&self.cta()), ..self }
    }

    pub(crate) const fn cta(&self) -> Cta {
        Cta { thread: self.thread, warp: self.warp, lane: self.lane, shared: self.shared, rank: None }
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

    /// Counts this team in at a `u32` in global memory, and tells all its threads whether it was the last of `teams`.
    /// The last may read what the others wrote before their last [`sync`](Self::sync),
    /// and leaves the counter 0 for the next launch.
    pub fn arrives_last(&self, b: &mut BodyBuilder, counter: Pointer, teams: impl Into<Operand>) -> Register {
        let (is_first, is_last) = (b.compare(CmpOp::Eq, self.thread, 0), b.pred(false));
        b.if_then(is_first, |b| {
            let others = b.ptx("sub.u32", (teams, 1));
            let earlier = b.ptx("atom.acq_rel.gpu.global.inc.u32", (counter, others));
            b.emit("setp.eq.u32", [is_last, earlier, others]);
        });
        b.ptx("bar.red.or.pred", (u32::from(!self.is_whole_block), self.threads, is_last))
    }
}
