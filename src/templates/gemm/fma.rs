//! A warp's product without tensor cores: each thread keeps a block of C in registers and adds outer products to it.

use super::in_warps::{self, WarpMainloop};
use super::plan::Plan;
use super::{GemmPath, Product};
use crate::arch::{SmVersion, WARP_SIZE};
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::Register;
use crate::layout::swizzle::CHUNK_BYTES;
use crate::templates::DType;
use crate::templates::advice::Obstacle;
use crate::tile::shared_tile::Cursor;
use crate::tile::{Accumulator, Spread, Staging, Team, Tile};

/// The lanes of a warp lie 8 by 4 or 4 by 8.
const LEAST_WARP_SIDE: u32 = 8;
/// Beyond this many `fma` in the unrolled main loop, the code outgrows every instruction cache.
const MOST_UNROLLED_FMAS: u32 = 8192;

pub(super) fn takes(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::Bf16 | DType::F32 | DType::F64)
}

pub(super) fn plan(gemm: &Product, sm: SmVersion) -> Result<Plan, Obstacle> {
    let (warp_tile, tiles) =
        (gemm.warp_tile(GemmPath::Fma, LEAST_WARP_SIDE)?, gemm.tiles(gemm.shared_layout, gemm.tile_n)?);
    let spreads = spreads(warp_tile, tiles);
    let count = spreads[0].count() * spreads[1].count() * gemm.tile_k;
    if count > MOST_UNROLLED_FMAS {
        return Err(("tile_k", format!("the main loop would have {count} fma instructions")));
    }
    in_warps::plan(gemm, sm, (GemmPath::Fma, "fma"), tiles, spreads, move |b, (operands, _), warp_start| {
        let lane_start = Spread::lane_start(b, spreads, operands.cta.lane);
        let first_offsets = [0, 1].map(|side| {
            let (start, zero) = (b.add(warp_start[side], lane_start[side]), b.mov(warp_start[side].ty(), 0));
            let (row, column) = tiles[side].oriented(start, zero);
            tiles[side].offset(b, row, column)
        });
        Mainloop { tiles, first_offsets, accumulator: Accumulator::zeros(b, tiles[0].dtype, spreads) }
    })
}

/// The neighbours that one shared load brings.
fn per_load(tile: Tile) -> u32 {
    (CHUNK_BYTES / tile.dtype.bytes()).min(4)
}

/// Makes each thread's block as square as it can be, since that gives the most `fma` for each load.
fn spreads(warp_tile: [u32; 2], tiles: [Tile; 2]) -> [Spread; 2] {
    let down = if warp_tile[0] > warp_tile[1] { 8 } else { 4 };
    [0, 1].map(|side| {
        let (lanes, extent) = ([down, WARP_SIZE / down][side], warp_tile[side]);
        // Where K is inner, neighbouring lanes take neighbouring rows, which padding or the swizzle keeps apart.
        let run = if tiles[side].k_is_inner { 1 } else { per_load(tiles[side]).min(extent / lanes) };
        Spread { lanes, run, extent }
    })
}

struct Mainloop {
    tiles: [Tile; 2],
    first_offsets: [Register; 2],
    accumulator: Accumulator,
}

impl WarpMainloop for Mainloop {
    fn multiply(&self, b: &mut BodyBuilder, places: [Pointer; 2], _: Register) {
        let mut cursors = [0, 1].map(|side| Cursor::new(b, self.tiles[side], places[side], self.first_offsets[side]));
        let mut along_k: [Vec<Vec<Register>>; 2] = Default::default();
        for k in 0..self.tiles[0].depth {
            b.comment(&format!("k = {k}"));
            let [column_of_a, row_of_b]: [Vec<Register>; 2] = [0, 1].map(|side| {
                let (tile, spread) = (self.tiles[side], self.accumulator.spreads[side]);
                let mut load = |index, count| {
                    let place = cursors[side].at(b, tile.oriented(spread.offset(index), k));
                    tile.dtype.load(b, place, count)
                };
                if !tile.k_is_inner {
                    return (0..spread.count())
                        .step_by(spread.run as usize)
                        .flat_map(|index| load(index, spread.run))
                        .collect();
                }
                if k % per_load(tile) == 0 {
                    along_k[side] = (0..spread.count()).map(|index| load(index, per_load(tile))).collect();
                }
                along_k[side].iter().map(|values| values[(k % per_load(tile)) as usize]).collect()
            });
            for (row, &x) in self.accumulator.rows.iter().zip(&column_of_a) {
                for (&sum, &y) in row.iter().zip(&row_of_b) {
                    b.emit(["fma.rn", sum.ty().name()], [sum, x, y, sum]);
                }
            }
        }
    }

    fn put(&self, b: &mut BodyBuilder, team: &Team, staging: &Staging, start: [Register; 2]) {
        staging.put(b, team, start, &self.accumulator);
    }
}
