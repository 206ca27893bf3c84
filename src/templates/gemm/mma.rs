//! A warp's MMA by `mma.sync`.

use super::outline::{self, WarpMainloop};
use super::plan::{Obstacle, Plan};
use super::{GemmPath, GemmTemplate};
use crate::arch::SmVersion;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::Register;
use crate::templates::parts::warp_mma::STEP;
use crate::templates::parts::{Accumulator, FragmentReader, Staging, Team, WarpMma};

pub(super) fn plan(gemm: &GemmTemplate, sm: SmVersion) -> Result<Plan, Obstacle> {
    let GemmTemplate { dtype, tile_k, .. } = *gemm;
    let mma = WarpMma::find(dtype, sm).ok_or_else(|| ("path", format!("{sm} has no mma.sync for {dtype}")))?;
    let (warp_tile, step) = (gemm.warp_tile(GemmPath::Mma, STEP)?, gemm.k_step(GemmPath::Mma)?);
    let tiles = gemm.tiles(gemm.shared_layout)?;
    let spreads = WarpMma::spreads(tiles, warp_tile);
    outline::in_warps(gemm, sm, (GemmPath::Mma, "ldmatrix + mma.sync"), tiles, spreads, move |b, team, warp_start| {
        let readers = [0, 1].map(|side| FragmentReader::new(b, tiles[side], warp_start[side], team.lane));
        Mainloop { mma, readers, tile_k, step, accumulator: Accumulator::zeros(b, dtype, spreads) }
    })
}

struct Mainloop {
    mma: WarpMma,
    readers: [FragmentReader; 2],
    tile_k: u32,
    step: u32,
    accumulator: Accumulator,
}

impl WarpMainloop for Mainloop {
    fn multiply(&self, b: &mut BodyBuilder, places: [Pointer; 2]) {
        let mut tiles = [0, 1].map(|side| self.readers[side].open(b, places[side]));
        for k in (0..self.tile_k).step_by(self.step as usize) {
            b.comment(&format!("k = {k} to {}: fragments of A, fragments of B, then their MMAs", k + self.step - 1));
            let [of_a, of_b] = [0, 1].map(|side| tiles[side].load(b, self.accumulator.spreads[side].extent, k));
            self.mma.multiply(b, &of_a, &of_b, &self.accumulator);
        }
    }

    fn put(&self, b: &mut BodyBuilder, team: &Team, staging: &Staging, start: [Register; 2]) {
        staging.put(b, team, start, &self.accumulator);
    }
}
