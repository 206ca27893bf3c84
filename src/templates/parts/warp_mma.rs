//! `ldmatrix` and `mma.sync` for 16-bit floats, in squares of 16 x 16.

use super::DType;
use super::tile::{Cursor, Tile};
use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::ir::Register;

/// One `ldmatrix.x4` brings a square of this side, as four 8 x 8 matrices.
pub(in crate::templates) const STEP: u32 = 16;
const MATRIX_SIDE: u32 = 8;

/// A lane's part of a square.
pub(in crate::templates) type Square = [Register; 4];
/// A lane's elements of a product, by row and column.
pub(in crate::templates) type Sums = Vec<Vec<Register>>;

#[derive(Debug, Clone, Copy)]
pub(in crate::templates) struct WarpMma {
    spelling: &'static str,
    depth: u32,
}

impl WarpMma {
    /// The deepest `mma.sync` that the chip has for this type.
    pub(in crate::templates) fn find(dtype: DType, sm: SmVersion) -> Option<Self> {
        let candidates: &[_] = match dtype {
            DType::F16 => &[
                ("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", 16),
                ("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32", 8),
            ],
            DType::Bf16 => &[("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", 16)],
            _ => &[],
        };
        candidates.iter().find(|(spelling, _)| sm.supports(spelling)).map(|&(spelling, depth)| Self { spelling, depth })
    }

    /// Adds the product of a column of A's squares and a row of B's to the sums.
    pub(in crate::templates) fn multiply(self, b: &mut BodyBuilder, of_a: &[Square], of_b: &[Square], sums: &Sums) {
        // Turing's mma goes 8 along K, so it takes each fragment in two halves.
        let b_registers = (self.depth / MATRIX_SIDE) as usize;
        for part in 0..(STEP / self.depth) as usize {
            for (a, rows) in of_a.iter().zip(sums.chunks(2)) {
                for (j, columns) in of_b.iter().flat_map(|square| square.chunks(2)).enumerate() {
                    let c = [rows[0][2 * j], rows[0][2 * j + 1], rows[1][2 * j], rows[1][2 * j + 1]];
                    b.emit(self.spelling, (c, &a[2 * part..][..2 * b_registers], &columns[part..][..b_registers], c));
                }
            }
        }
    }
}

/// The offset of the row that this lane names for `ldmatrix`. Lanes 8j to 8j + 7 name the rows of matrix j.
///
/// `mma` wants A's matrices in the order of M first, and B's in the order of K first.
pub(in crate::templates) fn first_offset(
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

/// The squares at `k` that cover `extent` elements along M or N.
pub(in crate::templates) fn load_squares(b: &mut BodyBuilder, cursor: &mut Cursor, extent: u32, k: u32) -> Vec<Square> {
    let tile = cursor.tile;
    // A fragment's pairs lie along K, so a tile that lies the other way is transposed as it is loaded.
    let load = ["ldmatrix.sync.aligned.m8n8.x4", if tile.k_is_inner { "" } else { "trans" }, "shared.b16"];
    let square = |start| {
        let rows = cursor.at(b, tile.oriented(start, k));
        b.ptx_array(load, [rows])
    };
    (0..extent).step_by(STEP as usize).map(square).collect()
}
