//! The walk along K in which one thread has TMA fill the stages, and other warps empty them.

use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::Register;
use crate::tile::shared_tile::require_ring;
use crate::tile::{Pipeline, Region, SharedAllocator, Sharing, Team, TmaCopy, TmaTile};

/// A [`Pipeline`] with a tile of A and one of B in each stage, for one walk along K.
#[derive(Debug, Clone, Copy)]
pub struct TmaPipeline {
    tiles: [TmaTile; 2],
    regions: [Region; 2],
    pipeline: Pipeline,
    bytes: u32,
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
        require_ring(tiles.map(|it| it.tile), stages)?;
        let mut shared = SharedAllocator::default();
        let regions = tiles.map(|tile| tile.alloc(&mut shared, stages));
        shared.reuse(reused_bytes.min(i32::MAX as u32));
        let pipeline = Pipeline::new(&mut shared, stages);
        Ok(Self { tiles, regions, pipeline, bytes: shared.bytes() })
    }

    /// The shared memory that it needs, aligned to [`TmaTile::ALIGNMENT`].
    pub const fn bytes(&self) -> u32 {
        self.bytes
    }

    /// Sets up the mbarriers; a stage is empty after so many `arrivals`. One thread executes this, and then the whole
    /// block a barrier.
    pub fn initialise(&self, b: &mut BodyBuilder, team: &Team, arrivals: u32) {
        self.pipeline.initialise(b, &team.cta(), [1, arrivals]);
        b.comment("TMA is another proxy, and must see them too");
        b.emit("fence.proxy.async.shared::cta", ());
    }

    /// The producer's loop over `k` elements, for one thread. `maps` are the generic addresses of the tensor maps.
    pub fn produce(&self, b: &mut BodyBuilder, team: &Team, maps: [Register; 2], k: Register) {
        b.phase("Producer: refill each stage as soon as it is empty");
        let (stage, bytes) = (self.pipeline.producer(b, &team.cta()), self.tiles.map(TmaTile::copied_bytes));
        b.for_range("produce", 0, k, self.tiles[0].tile.depth, |b, k| {
            let copy = TmaCopy::begin(b, &team.cta(), &stage, bytes[0] + bytes[1], Sharing::OwnStage);
            for (side, tile) in self.tiles.into_iter().enumerate() {
                let place = stage.place(b, self.regions[side]);
                tile.load(b, &copy, place, maps[side], [team.origin[side], k], None);
            }
            stage.advance(b);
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
        let stage = self.pipeline.consumer(b, &team.cta());
        b.for_range("k", 0, k, self.tiles[0].tile.depth, |b, k| {
            stage.wait(b);
            b.phase("Main loop: multiply");
            let (tiles, empty) = (self.regions.map(|region| stage.place(b, region)), stage.signal(b));
            multiply(b, Stage { k, tiles, empty });
            stage.advance(b);
        });
    }
}
