//! A warp's product on the tensor cores: `ldmatrix`, then `mma.sync`.

use super::pipeline::Sums;
use super::plan::{Plan, Spread};
use super::tile::{Cursor, Tile};
use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::ir::Register;
use crate::templates::DType;

/// One `ldmatrix.x4` brings a square of this side, as four 8 x 8 matrices.
pub(super) const STEP: u32 = 16;
const MATRIX_SIDE: u32 = 8;

/// The deepest `mma.sync` that the chip has for this type, and its K.
pub(super) fn instruction(dtype: DType, sm: SmVersion) -> Option<(&'static str, u32)> {
    let candidates: &[_] = match dtype {
        DType::F16 => &[
            ("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", 16),
            ("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32", 8),
        ],
        DType::Bf16 => &[("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", 16)],
        _ => &[],
    };
    candidates.iter().copied().find(|(spelling, _)| sm.supports(spelling))
}

/// Of each 8 x 8 part of C, a lane holds row `lane / 4` and the two columns from `2 * (lane % 4)`.
pub(super) fn spreads([rows, columns]: [u32; 2]) -> [Spread; 2] {
    [Spread { lanes: 8, run: 1, extent: rows }, Spread { lanes: 4, run: 2, extent: columns }]
}

/// The offset of the row that this lane names for `ldmatrix`. Lanes 8j to 8j + 7 name the rows of matrix j.
///
/// `mma` wants A's matrices in the order of M first, and B's in the order of K first.
pub(super) fn first_offset(
    b: &mut BodyBuilder,
    tile: Tile,
    is_a: bool,
    warp_start: Register,
    lane: Register,
) -> Register {
    let half = b.shr(lane, 1);
    let (row, first, second) = (b.and(lane, MATRIX_SIDE - 1), b.and(lane, MATRIX_SIDE), b.and(half, MATRIX_SIDE));
    let (along_span, along_k) = if is_a { (first, second) } else { (second, first) };
    let (outer, inner) = tile.oriented(b.add(warp_start, along_span), along_k);
    let outer = b.add(outer, row);
    tile.offset(b, outer, inner)
}

/// Multiplies one stage's tiles into the sums.
pub(super) fn multiply(b: &mut BodyBuilder, plan: &Plan, mut cursors: [Cursor; 2], sums: &Sums) {
    let Some((mma, depth)) = instruction(plan.gemm.dtype, plan.sm) else { return };
    for k in (0..plan.gemm.tile_k).step_by(STEP as usize) {
        b.comment(&format!("k = {k} to {}: fragments of A, fragments of B, then their products", k + STEP - 1));
        let [of_a, of_b] = [0, 1].map(|side| {
            let tile = plan.tiles[side];
            // A fragment's pairs lie along K, so a tile that lies the other way is transposed as it is loaded.
            let load = ["ldmatrix.sync.aligned.m8n8.x4", if tile.k_is_inner { "" } else { "trans" }, "shared.b16"];
            let squares = (0..plan.spreads[side].extent).step_by(STEP as usize).map(|start| {
                let rows = cursors[side].at(b, tile.oriented(start, k));
                b.ptx_array::<4>(load, [rows])
            });
            squares.collect::<Vec<_>>()
        });
        // Turing's mma goes 8 along K, so it takes each fragment in two halves.
        let b_registers = (depth / MATRIX_SIDE) as usize;
        for part in 0..(STEP / depth) as usize {
            for (i, a) in of_a.iter().enumerate() {
                for (j, columns) in of_b.iter().flat_map(|square| square.chunks(2)).enumerate() {
                    let (row, column) = (2 * i, 2 * j);
                    let c =
                        [sums[row][column], sums[row][column + 1], sums[row + 1][column], sums[row + 1][column + 1]];
                    b.emit(mma, (c, &a[2 * part..][..2 * b_registers], &columns[part..][..b_registers], c));
                }
            }
        }
    }
}
