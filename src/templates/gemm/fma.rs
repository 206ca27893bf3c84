//! A warp's product without tensor cores: each thread keeps a block of C in registers and adds outer products to it.

use super::plan::{Plan, Spread};
use crate::arch::WARP_SIZE;
use crate::builder::BodyBuilder;
use crate::ir::Register;
use crate::templates::parts::tile::{CHUNK_BYTES, Cursor, Tile};
use crate::templates::parts::warp_mma::Sums;

/// The lanes of a warp lie 8 by 4 or 4 by 8.
pub(super) const LEAST_WARP_SIDE: u32 = 8;

/// The neighbours that one shared load brings.
fn per_load(tile: Tile) -> u32 {
    (CHUNK_BYTES / tile.element_bytes).min(4)
}

/// Makes each thread's block as square as it can be, since that gives the most `fma` for each load.
pub(super) fn spreads(warp_tile: [u32; 2], tiles: [Tile; 2]) -> [Spread; 2] {
    let down = if warp_tile[0] > warp_tile[1] { 8 } else { 4 };
    [0, 1].map(|side| {
        let (lanes, extent) = ([down, WARP_SIZE / down][side], warp_tile[side]);
        // Where K is inner, neighbouring lanes take neighbouring rows, which padding or the swizzle keeps apart.
        let run = if tiles[side].k_is_inner { 1 } else { per_load(tiles[side]).min(extent / lanes) };
        Spread { lanes, run, extent }
    })
}

/// The offset of a thread's first element, which lies at `start` along M or N.
pub(super) fn first_offset(b: &mut BodyBuilder, tile: Tile, start: Register) -> Register {
    let zero = b.mov(start.ty(), 0);
    let (row, column) = tile.oriented(start, zero);
    tile.offset(b, row, column)
}

/// Multiplies one stage's tiles into the sums.
pub(super) fn multiply(b: &mut BodyBuilder, plan: &Plan, mut cursors: [Cursor; 2], sums: &Sums) {
    let dtype = plan.gemm.dtype;
    let mut along_k: [Vec<Vec<Register>>; 2] = Default::default();
    for k in 0..plan.gemm.tile_k {
        b.comment(&format!("k = {k}"));
        let [column_of_a, row_of_b]: [Vec<Register>; 2] = [0, 1].map(|side| {
            let (tile, spread) = (plan.tiles[side], &plan.spreads[side]);
            let mut load = |index, count| {
                let place = cursors[side].at(b, tile.oriented(spread.offset(index), k));
                dtype.load(b, place, count)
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
        for (row, &x) in sums.iter().zip(&column_of_a) {
            for (&sum, &y) in row.iter().zip(&row_of_b) {
                b.emit(["fma.rn", sum.ty().name()], [sum, x, y, sum]);
            }
        }
    }
}
