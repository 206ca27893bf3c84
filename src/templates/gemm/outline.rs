//! What the paths have in common: the arguments, the epilogue, and the outlines around their MMAs.

use super::plan::{Obstacle, Plan, blame};
use super::{GemmPath, GemmTemplate};
use crate::arch::{SmVersion, WARP_SIZE};
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, PtxType, Register};
use crate::templates::parts::{
    CopyPipeline, Epilogue, Matrix, Spread, Staging, Team, Tile, TmaPipeline, TmaTile, div_rem,
};
use crate::text::counted;

pub(super) const SHARED: &str = "tiles";
pub(super) const WARPS_IN_GROUP: u32 = 4;
/// The rows of a `wgmma`, and the fewest of a `tcgen05.mma`.
pub(super) const GROUP_ROWS: u32 = 64;

/// Loads m, n and k, and finds this block's tile.
pub(super) fn begin(b: &mut BodyBuilder, gemm: &GemmTemplate) -> (Team, [Register; 3]) {
    b.phase("Arguments, and this block's tile of C");
    let (sizes, shared) = (["m", "n", "k"].map(|name| b.load_param_u32(name)), b.address_of(SHARED));
    (Team::new(b, gemm.warps(), [gemm.tile_m, gemm.tile_n], sizes[1], shared), sizes)
}

pub(super) fn epilogue(b: &mut BodyBuilder, gemm: &GemmTemplate, [m, n, _]: [Register; 3]) -> Epilogue {
    b.phase("Epilogue: its arguments");
    let c = Matrix::new(b.global_param("c"), gemm.output_dtype(), gemm.layout_c, [m, n], b.load_param_u32("ldc"));
    let bias = gemm.epilogue.has_bias().then(|| b.global_param("bias"));
    Epilogue { c, alpha: gemm.alpha, beta: gemm.beta, kind: gemm.epilogue, bias }
}

/// A warp's accumulators, on a path where each warp multiplies for itself.
pub(super) trait WarpMainloop {
    /// Adds the product of the tiles at these places.
    fn multiply(&self, b: &mut BodyBuilder, places: [Pointer; 2]);
    /// Puts the accumulators at this row and column of the band.
    fn put(&self, b: &mut BodyBuilder, team: &Team, staging: &Staging, start: [Register; 2]);
}

/// The plan of such a path. `prepare` gets the start of the warp's tile in the block's.
pub(super) fn in_warps<P: WarpMainloop>(
    gemm: &GemmTemplate,
    sm: SmVersion,
    (path, instructions): (GemmPath, &str),
    tiles: [Tile; 2],
    spreads: [Spread; 2],
    prepare: impl FnOnce(&mut BodyBuilder, &Team, [Register; 2]) -> P + 'static,
) -> Result<Plan, Obstacle> {
    let pipeline = CopyPipeline::new(tiles, gemm.stages, sm).map_err(blame("stages"))?;
    let staging = Staging::new(gemm.dtype, gemm.layout_c, [spreads[0].extent, gemm.tile_n], spreads);
    let (stages, owned) = (pipeline.stages(), gemm.clone());
    let body = move |b: &mut BodyBuilder| {
        let gemm = &owned;
        let (team, sizes @ [m, n, k]) = begin(b, gemm);
        let inputs = [("a", "lda", gemm.layout_a, [m, k]), ("b", "ldb", gemm.layout_b, [k, n])].map(
            |(name, pitch, layout, size)| {
                Matrix::new(b.global_param(name), gemm.dtype, layout, size, b.load_param_u32(pitch))
            },
        );
        b.phase("This warp's part of the tile, where its lanes read, and their accumulators");
        let (down, across) = div_rem(b, team.warp, gemm.warps_n);
        let warp_start = [b.mul(down, spreads[0].extent), b.mul(across, spreads[1].extent)];
        let mainloop = prepare(b, &team, warp_start);
        pipeline.run(b, &team, inputs, k, |b, places| mainloop.multiply(b, places));
        epilogue(b, gemm, sizes).write(b, &team, &staging, |b, [top, _]| {
            let (is_ours, first_row) = (b.compare(CmpOp::Eq, top, warp_start[0]), b.mov(PtxType::U32, 0));
            b.if_then(is_ours, |b| mainloop.put(b, &team, &staging, [first_row, warp_start[1]]));
        });
        b.ret();
    };
    let copies = if sm.capabilities().has_cp_async { "cp.async" } else { "loads through registers" };
    let fewer = || format!("{sm} has no cp.async, so {stages} stages are used, not {}.", gemm.stages);
    Ok(Plan {
        path,
        sm,
        threads: gemm.warps() * WARP_SIZE,
        shared_bytes: pipeline.bytes().max(staging.bytes()),
        accumulator_registers: spreads[0].count()
            * spreads[1].count()
            * gemm.dtype.computed().stored().machine_registers(),
        tma_tiles: None,
        method: format!("{instructions}, {} of {copies}", counted(stages as usize, "stage")),
        notes: Vec::from_iter((stages != gemm.stages).then(fewer)),
        body: Box::new(body),
    })
}

/// The groups of four warps, on a path that is fed by TMA.
pub(super) fn warpgroups(gemm: &GemmTemplate, path: GemmPath) -> Result<u32, Obstacle> {
    if gemm.tile_m < GROUP_ROWS {
        return Err(("tile_m", format!("the {path} path needs tile_m = {GROUP_ROWS} or more")));
    } else if gemm.warps() < WARPS_IN_GROUP {
        return Err(("warps_m", format!("the {path} path needs {WARPS_IN_GROUP} warps or more")));
    }
    Ok(gemm.warps() / WARPS_IN_GROUP)
}

/// The tiles for instructions of so many rows and columns, and whether each lies along M or N.
pub(super) fn tma_tiles(
    gemm: &GemmTemplate,
    path: GemmPath,
    shape: [u32; 2],
    can_transpose: bool,
) -> Result<([TmaTile; 2], [bool; 2]), Obstacle> {
    let tiles = gemm.tiles(gemm.shared_layout)?;
    let transposed = tiles.map(|tile| !tile.k_is_inner);
    let mut layouts = [("layout_a", "row"), ("layout_b", "col")].into_iter().zip(transposed);
    if let Some(((name, wanted), _)) = layouts.find(|&(_, is_transposed)| is_transposed && !can_transpose) {
        return Err((name, format!("the {path} path takes {} only with {name} = \"{wanted}\"", gemm.dtype)));
    }
    let tile = |side: usize| TmaTile::new(tiles[side], shape[side]).map_err(blame("shared_layout"));
    Ok(([tile(0)?, tile(1)?], transposed))
}

/// Has one lane of one warp do some work. The others of that warp have none, and all then end.
pub(super) fn in_one_lane(b: &mut BodyBuilder, team: &Team, warp: u32, work: impl FnOnce(&mut BodyBuilder)) {
    let is_ours = b.compare(CmpOp::Eq, team.warp, warp);
    b.if_then(is_ours, |b| {
        let is_elected = b.elect();
        b.if_then(is_elected, |b| work(b));
        b.ret();
    });
}

/// The warp after the team is the producer.
pub(super) fn producer(b: &mut BodyBuilder, gemm: &GemmTemplate, team: &Team, pipeline: &TmaPipeline, k: Register) {
    b.phase("Producer: one lane of an extra warp");
    in_one_lane(b, team, gemm.warps(), |b| {
        let maps = ["a_map", "b_map"].map(|name| {
            let parameter = b.address_of(name);
            b.to_generic(parameter).register()
        });
        pipeline.produce(b, team, maps, k);
    });
}
