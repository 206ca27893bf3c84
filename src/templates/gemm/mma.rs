//! A warp's MMA by `mma.sync`.

use super::in_warps::{self, WarpMainloop};
use super::plan::Plan;
use super::scales::BlockScales;
use super::{GemmPath, Product};
use crate::arch::SmVersion;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::Register;
use crate::templates::advice::Obstacle;
use crate::tile::warp_mma::STEP;
use crate::tile::{Accumulator, DType, FragmentReader, Staging, Team, WarpMma};

pub(super) fn plan(gemm: &Product, sm: SmVersion) -> Result<Plan, Obstacle> {
    let (dtype, tile_k) = (gemm.dtype, gemm.tile_k);
    let mma = WarpMma::find(dtype, sm).ok_or_else(|| ("path", format!("{sm} has no mma.sync for {dtype}")))?;
    let (warp_tile, step) = (gemm.warp_tile(GemmPath::Mma, STEP)?, gemm.k_step(GemmPath::Mma)?);
    let tiles = gemm.tiles(gemm.shared_layout, gemm.tile_n)?;
    let spreads = WarpMma::spreads(tiles, warp_tile);
    in_warps::plan(
        gemm,
        sm,
        (GemmPath::Mma, "ldmatrix + mma.sync"),
        tiles,
        spreads,
        move |b, (operands, work), warp_start| {
            let readers = [0, 1].map(|side| FragmentReader::new(b, tiles[side], warp_start[side], operands.cta.lane));
            let accumulator = Accumulator::zeros(b, dtype, spreads);
            let (scales, promoted) = (
                operands.block_scales(b, work, (&accumulator, warp_start)),
                operands.product.promotes().then_some(dtype),
            );
            Mainloop { mma, readers, tile_k, step, accumulator, promoted, scales }
        },
    )
}

struct Mainloop {
    mma: WarpMma,
    readers: [FragmentReader; 2],
    tile_k: u32,
    step: u32,
    accumulator: Accumulator,
    /// The type, if each step has a sum of its own.
    promoted: Option<DType>,
    scales: Option<BlockScales>,
}

impl WarpMainloop for Mainloop {
    fn multiply(&self, b: &mut BodyBuilder, places: [Pointer; 2], k: Register) {
        let factors = self.scales.as_ref().map(|scales| scales.factors(b, k));
        let of_step = self.promoted.map(|dtype| Accumulator::zeros(b, dtype, self.accumulator.spreads));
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
