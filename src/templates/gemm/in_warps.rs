//! The outline of the paths on which all threads copy, and each warp multiplies for itself.

use super::operands::Operands;
use super::plan::Plan;
use super::{GemmPath, Product};
use crate::arch::{SmVersion, WARP_SIZE};
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, PtxType, Register};
use crate::layout::banks::LINE_BYTES;
use crate::templates::advice::{Obstacle, blame};
use crate::text::counted;
use crate::tile::{CopyPipeline, SharedAllocator, Spread, Staging, Team, Tile, Work, div_rem};

/// A warp's accumulators.
pub(super) trait WarpMainloop {
    /// Adds the product of the tiles at these places, which start at `k`.
    fn multiply(&self, b: &mut BodyBuilder, places: [Pointer; 2], k: Register);
    /// Puts the accumulators at this row and column of the band.
    fn put(&self, b: &mut BodyBuilder, team: &Team, staging: &Staging, start: [Register; 2]);
}

/// `prepare` gets the start of the warp's tile in the block's.
pub(super) fn plan<P: WarpMainloop>(
    gemm: &Product,
    sm: SmVersion,
    (path, instructions): (GemmPath, &str),
    tiles: [Tile; 2],
    spreads: [Spread; 2],
    prepare: impl FnOnce(&mut BodyBuilder, (&Operands, &Work), [Register; 2]) -> P + 'static,
) -> Result<Plan, Obstacle> {
    let pipeline = CopyPipeline::new(tiles, gemm.stages, sm).map_err(blame("stages"))?;
    let staging = Staging::new(gemm.dtype, gemm.layout_c, [spreads[0].extent, gemm.tile_n], spreads);
    let (stages, owned, mut shared) = (pipeline.stages(), gemm.clone(), SharedAllocator::default());
    shared.alloc(1, pipeline.bytes(), LINE_BYTES);
    shared.reuse(staging.bytes());
    let body = move |b: &mut BodyBuilder| {
        let operands = &Operands::load(b, &owned, false);
        operands.for_each_tile(b, |b, work| {
            let (team, inputs) = (operands.team(b, work), [0, 1].map(|side| operands.matrix(b, side, work)));
            b.phase("This warp's part of the tile, where its lanes read, and their accumulators");
            let (down, across) = div_rem(b, team.warp, owned.warps_n);
            let warp_start = [b.mul(down, spreads[0].extent), b.mul(across, spreads[1].extent)];
            let mainloop = prepare(b, (operands, work), warp_start);
            pipeline.run_on(b, (&team, work), inputs, |b, places, k| mainloop.multiply(b, places, k));
            operands.write(b, (&team, work), &staging, |b, [top, _]| {
                let (is_ours, first_row) = (b.compare(CmpOp::Eq, top, warp_start[0]), b.mov(PtxType::U32, 0));
                b.if_then(is_ours, |b| mainloop.put(b, &team, &staging, [first_row, warp_start[1]]));
            });
        });
        b.ret();
    };
    let copies = if sm.capabilities().has_cp_async { "cp.async" } else { "loads through registers" };
    let fewer = || format!("{sm} has no cp.async, so {stages} stages are used, not {}.", gemm.stages);
    Ok(Plan {
        path,
        sm,
        threads: gemm.warps() * WARP_SIZE,
        roles: None,
        shared,
        accumulator_registers: gemm.accumulator_registers(spreads.map(|spread| spread.extent))?,
        maps: [None; 3],
        atoms: None,
        method: format!("{instructions}, {} of {copies}", counted(stages as usize, "stage")),
        notes: Vec::from_iter((stages != gemm.stages).then(fewer)),
        body: Box::new(body),
    })
}
