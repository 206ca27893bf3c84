//! A warp's MMA by `wmma`, which hides where each element is and so can read only rows at a fixed pitch.

use super::in_warps::{self, WarpMainloop};
use super::plan::Plan;
use super::{GemmPath, MatrixLayout, Product};
use crate::arch::SmVersion;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{Register, WmmaLayout, WmmaOp, WmmaShape};
use crate::templates::advice::Obstacle;
use crate::templates::{DType, SharedLayout};
use crate::tensor_core::wmma::WmmaConfig;
use crate::tile::{Spread, Staging, Team, Tile};

const SIDE: u32 = 16;

pub(super) fn config(dtype: DType) -> WmmaConfig {
    let shape = if dtype == DType::Tf32 { WmmaShape::M16N16K8 } else { WmmaShape::M16N16K16 };
    WmmaConfig::new(shape, dtype.multiplied(), dtype.computed().stored())
}

pub(super) fn plan(gemm: &Product, sm: SmVersion) -> Result<Plan, Obstacle> {
    let (warp_tile, step) = (gemm.warp_tile(GemmPath::Wmma, SIDE)?, gemm.k_step(GemmPath::Wmma)?.min(SIDE));
    let is_swizzled = gemm.shared_layout == SharedLayout::Swizzled;
    let tiles = gemm.tiles(if is_swizzled { SharedLayout::Padded } else { gemm.shared_layout }, gemm.tile_n)?;
    let [layout_a, layout_b, layout_c] = [gemm.layout_a, gemm.layout_b, gemm.layout_c]
        .map(|layout| if layout == MatrixLayout::Row { WmmaLayout::RowMajor } else { WmmaLayout::ColMajor });
    let config = config(gemm.dtype).layouts(layout_a, layout_b, layout_c);
    // The spread only guides the staging's padding, for which the layout of `mma.sync` is the best guess.
    let spreads = Spread::of_fragment(warp_tile);
    let mut plan = in_warps::plan(gemm, sm, (GemmPath::Wmma, "wmma"), tiles, spreads, move |b, _, warp_start| {
        let [down, across] = warp_tile.map(|extent| extent / SIDE);
        let accumulator = (0..down).map(|_| (0..across).map(|_| config.zeroed_accumulator(b)).collect()).collect();
        Mainloop { config, tiles, warp_start, warp_tile, step, accumulator }
    })?;
    plan.notes.extend(is_swizzled.then(|| "wmma cannot read a swizzled tile, so the tiles are padded.".to_owned()));
    Ok(plan)
}

struct Mainloop {
    config: WmmaConfig,
    tiles: [Tile; 2],
    warp_start: [Register; 2],
    warp_tile: [u32; 2],
    step: u32,
    /// The fragments, by row and column.
    accumulator: Vec<Vec<Vec<Register>>>,
}

impl WarpMainloop for Mainloop {
    fn multiply(&self, b: &mut BodyBuilder, places: [Pointer; 2], _: Register) {
        let firsts = [0, 1].map(|side| {
            let (tile, next) = (self.tiles[side], self.tiles[side].oriented(1, 0));
            b.index(places[side], self.warp_start[side], tile.constant_offset(next.0, next.1))
        });
        for k in (0..self.tiles[0].depth).step_by(self.step as usize) {
            b.comment(&format!("k = {k} to {}: fragments of A, fragments of B, then their MMAs", k + self.step - 1));
            let [of_a, of_b]: [Vec<_>; 2] = [(0, WmmaOp::LoadA), (1, WmmaOp::LoadB)].map(|(side, load)| {
                let tile = self.tiles[side];
                let fragment = |start| {
                    let (row, column) = tile.oriented(start, k);
                    let place = firsts[side].offset(tile.constant_offset(row, column));
                    self.config.load(b, load, place, tile.pitch() / tile.dtype.bytes())
                };
                (0..self.warp_tile[side]).step_by(SIDE as usize).map(fragment).collect()
            });
            for (row, left) in self.accumulator.iter().zip(&of_a) {
                row.iter().zip(&of_b).for_each(|(accumulator, right)| self.config.mma(b, accumulator, left, right));
            }
        }
    }

    fn put(&self, b: &mut BodyBuilder, team: &Team, staging: &Staging, start: [Register; 2]) {
        let first = staging.place(b, team, start);
        for (top, row) in (0..).step_by(SIDE as usize).zip(&self.accumulator) {
            for (left, accumulator) in (0..).step_by(SIDE as usize).zip(row) {
                self.config.store(b, first.offset(staging.constant_offset([top, left])), accumulator, staging.stride());
            }
        }
    }
}
