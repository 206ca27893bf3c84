//! What the two paths share that TMA feeds: the producer of Q, K and V, and the store.

use super::queries::Queries;
use super::{AttentionPath, AttentionTemplate};
use crate::builder::BodyBuilder;
use crate::ir::PtxType;
use crate::templates::SharedLayout;
use crate::templates::advice::{Obstacle, blame};
use crate::tile::{
    Cta, Pipeline, Region, SharedAllocator, Sharing, Spread, StoreState, TmaCopy, TmaStore, TmaTile, WARPS_IN_GROUP,
    moved,
};

/// Each array, and its tensor map.
pub(super) const NAMES: [[&str; 2]; 4] = [["q", "q_map"], ["k", "k_map"], ["v", "v_map"], ["out", "out_map"]];

#[derive(Clone, Copy)]
pub(super) struct Ring {
    tile: TmaTile,
    pub(super) region: Region,
    pub(super) pipeline: Pipeline,
}

pub(super) struct Feed {
    /// Its one stage has a tile for each warpgroup.
    pub(super) q: Ring,
    pub(super) k: Ring,
    pub(super) v: Ring,
    pub(super) groups: u32,
    store: TmaStore,
}

impl AttentionTemplate {
    pub(super) fn require_tma(&self, path: AttentionPath) -> Result<(), Obstacle> {
        Err(match () {
            () if self.head_dim < 64 => ("path", format!("the {path} path needs heads of 64 or more")),
            () if self.split_keys > 1 => ("path", "only the mma path splits the keys".to_owned()),
            () if self.warps < WARPS_IN_GROUP => {
                ("warps", format!("the {path} path needs {WARPS_IN_GROUP} warps or more"))
            }
            () if self.shared_layout == SharedLayout::Padded => {
                ("shared_layout", "TMA cannot pad the rows of a tile".to_owned())
            }
            () => return Ok(()),
        })
    }
}

impl Feed {
    /// For the tiles of one warpgroup's Q, of K and of V, and an output that lies as `spreads`.
    pub(super) fn new(
        attention: &AttentionTemplate,
        shared: &mut SharedAllocator,
        tiles: [TmaTile; 3],
        spreads: [Spread; 2],
    ) -> Result<Self, Obstacle> {
        let (groups, stages) = (attention.warps / WARPS_IN_GROUP, attention.stages);
        let regions = [0, 1, 2].map(|n| tiles[n].alloc(shared, if n == 0 { groups } else { stages }));
        let store =
            TmaStore::new(shared, attention.dtype, spreads, attention.warps, false).map_err(blame("head_dim"))?;
        let [q, k, v] = [0, 1, 2].map(|n| Ring {
            tile: tiles[n],
            region: regions[n],
            pipeline: if n == 0 { Pipeline::once(shared) } else { Pipeline::new(shared, stages) },
        });
        Ok(Self { q, k, v, groups, store })
    }

    pub(super) fn maps(&self) -> [([u32; 2], u32); 4] {
        let [q, k, v] = [self.q, self.k, self.v].map(|ring| (ring.tile.box_dims(), ring.tile.swizzle()));
        [q, k, v, (self.store.box_dims(), TmaStore::SWIZZLE)]
    }

    /// A stage is empty after so many arrivals.
    pub(super) fn initialise(&self, b: &mut BodyBuilder, cta: &Cta, arrivals: u32) {
        [self.q, self.k, self.v].iter().for_each(|ring| ring.pipeline.initialise(b, cta, [1, arrivals]));
    }

    pub(super) fn produce(&self, b: &mut BodyBuilder, cta: &Cta, queries: &Queries) {
        b.phase("Producer: one lane loads Q, and then K and V in turn");
        let ([q, k, v], zero, head) =
            ([0, 1, 2].map(|n| TmaCopy::map(b, NAMES[n][1])), b.mov(PtxType::U32, 0), Some(queries.head));
        let (only, tile) = (self.q.pipeline.producer(b, cta), self.q.tile);
        let copy = TmaCopy::begin(b, cta, &only, self.groups * tile.copied_bytes(), Sharing::OwnStage);
        for group in 0..self.groups {
            let row = moved(b, queries.first_row, group * tile.tile.span);
            tile.load(b, &copy, self.q.region.nth(group).at(cta), q, [row, zero], head);
        }
        let stages = [self.k, self.v].map(|ring| ring.pipeline.producer(b, cta));
        queries.for_each_tile(b, 0, |b, key| {
            for ((ring, map, corner), stage) in
                [(self.k, k, [key, zero]), (self.v, v, [zero, key])].into_iter().zip(stages)
            {
                let (copy, place) = (
                    TmaCopy::begin(b, cta, &stage, ring.tile.copied_bytes(), Sharing::OwnStage),
                    stage.place(b, ring.region),
                );
                ring.tile.load(b, &copy, place, map, corner, head);
                stage.advance(b);
            }
        });
    }

    pub(super) fn begin_store(&self, b: &mut BodyBuilder, cta: &Cta) -> StoreState {
        b.phase("Divide by the sum of the weights, and store");
        let map = TmaCopy::map(b, NAMES[3][1]);
        self.store.begin(b, cta, map)
    }
}
