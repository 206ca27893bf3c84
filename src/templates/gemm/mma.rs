//! A warp's MMA by `mma.sync`.

use super::in_warps::{self, Step, WarpMainloop};
use super::plan::Plan;
use super::{GemmPath, Product};
use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::ir::Register;
use crate::templates::advice::Obstacle;
use crate::tile::warp_mma::STEP;
use crate::tile::{Accumulator, FragmentReader, Staging, Team, WarpMma};

pub(super) fn plan(gemm: &Product, sm: SmVersion) -> Result<Plan, Obstacle> {
    let (dtype, tile_k) = (gemm.dtype, gemm.tile_k);
    let mma = WarpMma::find(dtype, sm).ok_or_else(|| ("path", format!("{sm} has no mma.sync for {dtype}")))?;
    let (warp_tile, step) = (gemm.warp_tile(GemmPath::Mma, STEP)?, gemm.k_step(GemmPath::Mma)?);
    let tiles = gemm.tiles(gemm.shared_layout, gemm.tile_n)?;
    let spreads = WarpMma::spreads(tiles, warp_tile);
    in_warps::plan(gemm, sm, (GemmPath::Mma, "ldmatrix + mma.sync"), tiles, spreads, move |b, team, warp_start| {
        let readers = [0, 1].map(|side| FragmentReader::new(b, tiles[side], warp_start[side], team.lane));
        Mainloop { mma, readers, tile_k, step, warp_start, accumulator: Accumulator::zeros(b, dtype, spreads) }
    })
}

struct Mainloop {
    mma: WarpMma,
    readers: [FragmentReader; 2],
    tile_k: u32,
    step: u32,
    warp_start: [Register; 2],
    accumulator: Accumulator,
}

impl WarpMainloop for Mainloop {
    fn multiply(&self, b: &mut BodyBuilder, &Step { operands, work, k, places }: &Step) {
        let factors = operands.block_factors(b, (work, k), (&self.accumulator, self.warp_start));
        let product = operands.product;
        let of_step = product.promotes().then(|| Accumulator::zeros(b, product.dtype, self.accumulator.spreads));
        let mut tiles = [0, 1].map(|side| self.readers[side].open(b, places[side]));
        for k in (0..self.tile_k).step_by(self.step as usize) {
            b.comment(&format!("k = {k} to {}: fragments of A, fragments of B, then their MMAs", k + self.step - 1));
            let [of_a, of_b] = [0, 1].map(|side| tiles[side].load(b, self.accumulator.spreads[side].extent, k));
            self.mma.multiply(b, &of_a, &of_b, of_step.as_ref().unwrap_or(&self.accumulator));
        }
        if let Some(of_step) = of_step {
            b.phase("Main loop: promote the step's sum to f32");
            self.accumulator.add(b, &of_step, factors.as_deref());
        }
    }

    fn put(&self, b: &mut BodyBuilder, team: &Team, staging: &Staging, start: [Register; 2]) {
        staging.put(b, team, start, &self.accumulator);
    }
}
