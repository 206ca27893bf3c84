//! A warp's product on the tensor cores.

use super::plan::{Plan, Spread};
use crate::builder::BodyBuilder;
use crate::templates::parts::tile::Cursor;
use crate::templates::parts::warp_mma::{STEP, Sums, WarpMma, load_squares};

/// Of each 8 x 8 part of C, a lane holds row `lane / 4` and the two columns from `2 * (lane % 4)`.
pub(super) fn spreads([rows, columns]: [u32; 2]) -> [Spread; 2] {
    [Spread { lanes: 8, run: 1, extent: rows }, Spread { lanes: 4, run: 2, extent: columns }]
}

/// Multiplies one stage's tiles into the sums.
pub(super) fn multiply(b: &mut BodyBuilder, plan: &Plan, mut cursors: [Cursor; 2], sums: &Sums) {
    let Some(mma) = WarpMma::find(plan.gemm.dtype, plan.sm) else { return };
    for k in (0..plan.gemm.tile_k).step_by(STEP as usize) {
        b.comment(&format!("k = {k} to {}: fragments of A, fragments of B, then their products", k + STEP - 1));
        let [of_a, of_b] = [0, 1].map(|side| load_squares(b, &mut cursors[side], plan.spreads[side].extent, k));
        mma.multiply(b, &of_a, &of_b, sums);
    }
}
