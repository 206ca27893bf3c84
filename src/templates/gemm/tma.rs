//! What the two paths share that TMA feeds: the producer, and the two ways out.

use super::guide::MapShape;
use super::operands::Operands;
use super::{GemmPath, Product, StorePath, scales};
use crate::builder::BodyBuilder;
use crate::ir::{PtxType, Register};
use crate::layout::banks::LINE_BYTES;
use crate::layout::swizzle::CHUNK_BYTES;
use crate::layout::tmem::LANES;
use crate::templates::advice::{Obstacle, blame};
use crate::tile::{
    Accumulator, Epilogue, Pipeline, Region, SharedAllocator, Sharing, Spread, Staging, StoreState, Tile, TmaCopy,
    TmaStore, TmaTile, TmemMma, WARPS_IN_GROUP, WarpgroupMma, Work, divide,
};

impl Product {
    pub(super) fn warpgroups(&self, path: GemmPath) -> Result<u32, Obstacle> {
        if self.tile_m < WarpgroupMma::ROWS {
            return Err(("tile_m", format!("the {path} path needs tile_m = {} or more", WarpgroupMma::ROWS)));
        } else if self.warps() < WARPS_IN_GROUP {
            return Err(("warps_m", format!("the {path} path needs {WARPS_IN_GROUP} warps or more")));
        }
        self.k_step(path).map(|_| self.warps() / WARPS_IN_GROUP)
    }

    /// As [`tiles`](Self::tiles), for a path that reads them as TMA leaves them.
    pub(super) fn tma_tiles(&self, path: GemmPath, columns: u32, can_transpose: bool) -> Result<[Tile; 2], Obstacle> {
        let tiles = self.tiles(self.shared_layout, columns)?;
        let mut layouts = [("layout_a", "row"), ("layout_b", "col")].into_iter().zip(tiles);
        if let Some(((name, wanted), _)) = layouts.find(|&(_, tile)| !tile.k_is_inner && !can_transpose) {
            return Err((name, format!("the {path} path takes {} only with {name} = \"{wanted}\"", self.dtype)));
        } else if self
            .convolution
            .is_some_and(|(_, channels)| !channels.is_multiple_of(CHUNK_BYTES / self.dtype.bytes()))
        {
            return Err(("path", "TMA needs a pixel's channels to be a multiple of 16 bytes".to_owned()));
        }
        TmaTile::new(tiles[0], tiles[0].span).map(|_| tiles).map_err(blame("shared_layout"))
    }
}

/// The ring of stages, and what is in them.
pub(super) struct Feed {
    pub(super) tiles: [TmaTile; 2],
    pub(super) regions: [Region; 2],
    /// The atoms of scales for A and B, with their bytes.
    pub(super) scales: Option<[(Region, u32); 2]>,
    pub(super) pipeline: Pipeline,
    sharing: Sharing,
}

#[derive(Clone, Copy)]
pub(super) enum Output {
    Staged(Staging, Region),
    Tma(TmaStore),
}

/// Allocates the stages and the epilogue's memory. A warp finishes tiles that lie as `spreads`, and the team a `band`.
pub(super) fn allocate(
    gemm: &Product,
    shared: &mut SharedAllocator,
    (tiles, atoms, sharing): ([TmaTile; 2], Option<[[u32; 2]; 2]>, Sharing),
    (spreads, band): ([Spread; 2], [u32; 2]),
) -> Result<(Feed, Output), Obstacle> {
    let regions = tiles.map(|tile| tile.alloc(shared, gemm.stages));
    let bytes = atoms.map(|atoms| atoms.map(|[along_k, lines]| along_k * lines * TmemMma::ATOM_BYTES));
    let scales = bytes.map(|bytes| bytes.map(|bytes| (shared.alloc(gemm.stages, bytes, LINE_BYTES), bytes)));
    let output = match gemm.store {
        StorePath::Tma
            if gemm.convolution.is_some() && !gemm.n.is_multiple_of(CHUNK_BYTES / gemm.output_dtype().bytes()) =>
        {
            return Err(("store", "TMA needs a pixel's filters to be a multiple of 16 bytes".to_owned()));
        }
        StorePath::Tma => Output::Tma(
            TmaStore::new(shared, gemm.output_dtype(), spreads, gemm.warps(), true).map_err(blame("store"))?,
        ),
        StorePath::Threads => {
            let staging = Staging::new(gemm.dtype, gemm.layout_c, band, spreads);
            // A persistent producer refills the stages during the epilogue.
            Output::Staged(
                staging,
                if gemm.persistent {
                    shared.alloc(1, staging.bytes(), LINE_BYTES)
                } else {
                    shared.reuse(staging.bytes())
                },
            )
        }
    };
    Ok((Feed { tiles, regions, scales, pipeline: Pipeline::new(shared, gemm.stages), sharing }, output))
}

impl Feed {
    pub(super) fn maps(&self, output: Output) -> [Option<MapShape>; 3] {
        let [a, b] = self.tiles.map(|tile| Some((tile.box_dims(), tile.swizzle())));
        [a, b, if let Output::Tma(store) = output { Some((store.box_dims(), TmaStore::SWIZZLE)) } else { None }]
    }

    pub(super) fn produce(&self, b: &mut BodyBuilder, operands: &Operands) {
        b.phase("Producer: one lane of an extra warp");
        let (cta, names) =
            (&operands.cta, if operands.windows.is_some() { ["x_map", "w_map"] } else { ["a_map", "b_map"] });
        let (maps, stage) = (names.map(|name| TmaCopy::map(b, name)), self.pipeline.producer(b, cta));
        let bytes = self
            .tiles
            .map(TmaTile::copied_bytes)
            .into_iter()
            .chain(self.scales.into_iter().flatten().map(|it| it.1))
            .sum();
        operands.for_each_tile(b, |b, work| {
            let ([top, mut left], columns) = (work.origin, self.tiles[1].tile.span);
            if let Some(rank) = cta.rank.filter(|_| self.sharing == Sharing::FirstStage) {
                left = b.mul_add(rank, columns, left);
            }
            let windows = operands.windows.map(|(windows, per_tap)| (windows, windows.position(b, top), per_tap));
            b.phase("Producer: refill each stage as soon as it is empty");
            work.for_each_step(b, "produce", |b, k| {
                let copy = TmaCopy::begin(b, cta, &stage, bytes, self.sharing);
                let places = self.regions.map(|region| stage.place(b, region));
                if let Some((windows, position, per_tap)) = windows {
                    let (tap, channel) = divide(b, k, per_tap);
                    self.tiles[0].load_windows(b, &copy, (places[0], maps[0]), (&windows, position), [tap, channel]);
                    self.tiles[1].load(b, &copy, places[1], maps[1], [left, channel], Some(tap));
                } else {
                    self.tiles[0].load(b, &copy, places[0], maps[0], [top, k], work.batch);
                    self.tiles[1].load(b, &copy, places[1], maps[1], [left, k], work.matrix);
                }
                for (side, (region, _)) in self.scales.into_iter().flatten().enumerate() {
                    let per_atom = operands
                        .product
                        .block_scale()
                        .map_or(1, |it| it.atom_depth() / operands.product.dtype.packed());
                    let at =
                        [b.mov(PtxType::U32, 0), b.shr(k, per_atom.ilog2()), b.shr(work.origin[side], LANES.ilog2())];
                    let (place, map) = (stage.place(b, region), TmaCopy::map(b, scales::MAP_NAMES[side]));
                    copy.load_box(b, place, map, &at.into_iter().chain(work.batch).collect::<Vec<_>>());
                }
                stage.advance(b);
            });
        });
    }
}

impl Output {
    pub(super) fn begin(self, b: &mut BodyBuilder, operands: &Operands) -> Option<StoreState> {
        let Self::Tma(store) = self else { return None };
        let map = TmaCopy::map(b, if operands.windows.is_some() { "out_map" } else { "c_map" });
        Some(store.begin(b, &operands.cta, map))
    }
}

impl Operands<'_> {
    /// Finishes a warp's tile that lies at `corner` of the CTA's, and has TMA store it.
    pub(super) fn store(
        &self,
        b: &mut BodyBuilder,
        (epilogue, state): (&Epilogue, &StoreState),
        work: &Work,
        (tile, corner): (&Accumulator, [Register; 2]),
    ) {
        b.phase("Epilogue: each warp finishes its own panels, and TMA stores them");
        let corner = [0, 1].map(|side| b.add(work.origin[side], corner[side]));
        epilogue.store(b, state, (tile, corner), work.batch, self.product.groups > 1);
    }
}
