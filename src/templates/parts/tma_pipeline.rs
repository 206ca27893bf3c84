//! The walk along K in which one thread has TMA fill the stages, and other warps empty them.

use super::{Team, TmaTile};
use crate::builder::{BodyBuilder, Pointer, SINK};
use crate::error::Diagnostic;
use crate::ir::{CmpOp, PtxType, Register};

pub(in crate::templates) const MBARRIER_BYTES: u32 = 8;

/// A ring of stages between a producer and its consumers, for sm_90 and later.
///
/// Each stage has two mbarriers. Its copies complete the *full* one, and its consumers arrive at the *empty* one.
#[derive(Debug, Clone, Copy)]
pub struct TmaPipeline {
    tiles: [TmaTile; 2],
    stages: u32,
    /// Where the mbarriers start.
    barriers: u32,
}

/// One step of a consumer's loop, whose tiles have arrived.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Stage {
    /// How far along K it starts.
    pub k: Register,
    /// The places of its tiles of A and B.
    pub tiles: [Pointer; 2],
    /// The mbarrier at which to arrive when they have been read.
    pub empty: Pointer,
}

impl TmaPipeline {
    /// For the tiles of A and B. The mbarriers lie beyond the first `reused_bytes`, which the epilogue may overwrite.
    ///
    /// # Errors
    /// Unless the tiles are equally deep and there are 1 to 16 stages.
    pub fn new(tiles: [TmaTile; 2], stages: u32, reused_bytes: u32) -> Result<Self, Diagnostic> {
        super::require_ring(tiles.map(|it| it.tile), stages)?;
        let ring_bytes = stages * (tiles[0].bytes() + tiles[1].bytes());
        let barriers = reused_bytes.clamp(ring_bytes, i32::MAX as u32).next_multiple_of(MBARRIER_BYTES);
        Ok(Self { tiles, stages, barriers })
    }

    /// The shared memory that it needs, aligned to [`TmaTile::ALIGNMENT`].
    pub const fn bytes(&self) -> u32 {
        self.barriers + 2 * self.stages * MBARRIER_BYTES
    }

    /// Sets up the mbarriers; a stage is empty after so many `arrivals`. One thread executes this, and then the whole
    /// block a barrier.
    pub fn initialise(&self, b: &mut BodyBuilder, team: &Team, arrivals: u32) {
        for (index, count) in (0..2 * self.stages).map(|index| (index, if index < self.stages { 1 } else { arrivals }))
        {
            b.emit("mbarrier.init.shared.b64", (team.shared.offset(self.barriers + index * MBARRIER_BYTES), count));
        }
        b.comment("TMA is another proxy, and must see them too");
        b.emit("fence.proxy.async.shared::cta", ());
    }

    /// Visits the stages in turn, with each one's full mbarrier and the parity of its round.
    fn walk(
        &self,
        b: &mut BodyBuilder,
        (name, first_parity): (&str, u32),
        team: &Team,
        k: Register,
        visit: impl FnOnce(&mut BodyBuilder, Stage, Pointer, Register),
    ) {
        let (index, parity) = (b.mov(PtxType::U32, 0), b.mov(PtxType::U32, first_parity));
        b.for_range(name, 0, k, self.tiles[0].tile.depth, |b, k| {
            let start = b.index(team.shared, index, self.tiles[0].bytes() + self.tiles[1].bytes());
            let full = b.index(team.shared.offset(self.barriers), index, MBARRIER_BYTES);
            let (tiles, empty) =
                ([start, start.offset(self.tiles[0].bytes())], full.offset(self.stages * MBARRIER_BYTES));
            visit(b, Stage { k, tiles, empty }, full, parity);
            b.comment("the next stage; each round of the ring has the other parity");
            let next = b.add(index, 1);
            let wraps = b.compare(CmpOp::Eq, next, self.stages);
            b.emit("selp.u32", (index, 0, next, wraps));
            b.when(wraps, |b| b.emit("xor.b32", (parity, parity, 1)));
        });
    }

    /// The producer's loop over `k` elements, for one thread. `maps` are the generic addresses of the tensor maps.
    pub fn produce(&self, b: &mut BodyBuilder, team: &Team, maps: [Register; 2], k: Register) {
        b.phase("Producer: refill each stage as soon as it is empty");
        b.comment("a new mbarrier counts parity 1 as over, so the first round does not wait");
        self.walk(b, ("produce", 1), team, k, |b, stage, full, parity| {
            b.wait_for_phase(stage.empty, parity);
            let bytes = self.tiles[0].copied_bytes() + self.tiles[1].copied_bytes();
            b.emit("mbarrier.arrive.expect_tx.shared.b64", (SINK, full, bytes));
            for (side, tile) in self.tiles.into_iter().enumerate() {
                tile.copy(b, maps[side], [team.origin[side], stage.k], stage.tiles[side], full);
            }
        });
    }

    /// A consumer's loop over `k` elements. `multiply` must see to the arrival at each stage's empty mbarrier.
    pub fn consume(
        &self,
        b: &mut BodyBuilder,
        team: &Team,
        k: Register,
        multiply: impl FnOnce(&mut BodyBuilder, Stage),
    ) {
        b.phase("Main loop: wait until the stage is full");
        self.walk(b, ("k", 0), team, k, |b, stage, full, parity| {
            b.wait_for_phase(full, parity);
            b.phase("Main loop: multiply");
            multiply(b, stage);
        });
    }
}
