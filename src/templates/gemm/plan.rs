//! From parameters and a chip to a division of the work, or to the reason why there is none.

use super::epilogue::Staging;
use super::{GemmPath, GemmTemplate, MatrixLayout, fma, mma};
use crate::arch::{MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, REGISTERS_PER_SM, SmVersion, WARP_SIZE};
use crate::error::PtxGenError;
use crate::templates::catalogue::Described;
use crate::templates::params::{Value, refuse};
use crate::templates::parts::tile::Tile;
use crate::templates::parts::warp_mma::{STEP, WarpMma};

/// Beside its sums a thread needs at least this many registers, for addresses and for what it multiplies.
const OTHER_REGISTERS: u32 = 32;
/// Beyond this many `fma` in the unrolled main loop, the code outgrows every instruction cache.
const MOST_UNROLLED_FMAS: u32 = 8192;

/// The elements of a warp's tile that its lanes hold, along M or along N.
#[derive(Debug, Clone)]
pub(super) struct Spread {
    /// The lanes that lie side by side along this axis. Along N they are neighbours in the warp.
    pub(super) lanes: u32,
    /// Each of them holds runs of this many neighbours, and starts one run after the lane before.
    pub(super) run: u32,
    /// The extent of the warp's tile.
    pub(super) extent: u32,
}

impl Spread {
    /// The elements that one lane holds.
    pub(super) fn count(&self) -> u32 {
        self.extent / self.lanes
    }

    /// How far a lane's element number `index` lies from its first.
    pub(super) fn offset(&self, index: u32) -> u32 {
        index / self.run * self.run * self.lanes + index % self.run
    }
}

#[derive(Debug, Clone)]
pub(super) struct Plan {
    pub(super) gemm: GemmTemplate,
    pub(super) sm: SmVersion,
    pub(super) uses_tensor_cores: bool,
    pub(super) copies_async: bool,
    pub(super) stages: u32,
    pub(super) threads: u32,
    /// The tiles of A and B.
    pub(super) tiles: [Tile; 2],
    /// Along M and along N.
    pub(super) spreads: [Spread; 2],
}

/// The parameter to blame, and the reason.
type Obstacle = (&'static str, String);

impl Plan {
    pub(super) fn new(gemm: &GemmTemplate, sm: SmVersion) -> Result<Self, PtxGenError> {
        Self::attempt(gemm, sm).map_err(|(parameter, reason)| match nearest_that_works(gemm, sm, parameter) {
            Some(change) => refuse(parameter, format!("{reason}: try {change}")),
            None => refuse(parameter, reason),
        })
    }

    fn attempt(gemm: &GemmTemplate, sm: SmVersion) -> Result<Self, Obstacle> {
        let GemmTemplate { dtype, tile_m, tile_n, tile_k, warps_m, warps_n, .. } = *gemm;
        let has_mma = WarpMma::find(dtype, sm).is_some();
        if gemm.path == GemmPath::Mma && !has_mma {
            let reason = if dtype.bytes() == 2 {
                format!("{sm} has no tensor cores for {dtype}")
            } else {
                format!("the mma path takes f16 and bf16, not {dtype}")
            };
            return Err(("path", reason));
        }
        let (uses_tensor_cores, threads) = (has_mma && gemm.path != GemmPath::Fma, warps_m * warps_n * WARP_SIZE);
        if threads > MAX_THREADS_PER_BLOCK {
            return Err((
                "warps_n",
                format!(
                    "{warps_m} x {warps_n} warps are {threads} threads, and a block can have {MAX_THREADS_PER_BLOCK}"
                ),
            ));
        }
        let (least, path) = if uses_tensor_cores { (STEP, "mma") } else { (fma::LEAST_WARP_SIDE, "fma") };
        for (name, side, warps, lines) in
            [("warps_m", tile_m, warps_m, "rows"), ("warps_n", tile_n, warps_n, "columns")]
        {
            if side / warps < least {
                return Err((
                    name,
                    format!("each warp would get {} {lines}, and the {path} path needs {least}", side / warps),
                ));
            }
        }
        if uses_tensor_cores && tile_k < STEP {
            return Err((
                "tile_k",
                format!("the mma path goes {} along K at a time, so tile_k cannot be {tile_k}", STEP),
            ));
        }

        let tile = |span, k_is_inner| Tile {
            span,
            depth: tile_k,
            k_is_inner,
            element_bytes: dtype.bytes(),
            layout: gemm.shared_layout,
        };
        let tiles =
            [tile(tile_m, gemm.layout_a == MatrixLayout::Row), tile(tile_n, gemm.layout_b == MatrixLayout::Col)];
        let warp_tile = [tile_m / warps_m, tile_n / warps_n];
        let spreads = if uses_tensor_cores { mma::spreads(warp_tile) } else { fma::spreads(warp_tile, tiles) };
        let copies_async = sm.capabilities().has_cp_async;
        let stages = if copies_async { gemm.stages } else { gemm.stages.min(2) };
        let plan = Self { gemm: gemm.clone(), sm, uses_tensor_cores, copies_async, stages, threads, tiles, spreads };
        plan.check_resources().map(|()| plan)
    }

    fn check_resources(&self) -> Result<(), Obstacle> {
        let sums = self.spreads[0].count() * self.spreads[1].count();
        let registers = sums * self.gemm.dtype.computed().stored().machine_registers();
        let available = (REGISTERS_PER_SM / self.threads).min(MAX_REGISTERS_PER_THREAD);
        if registers + OTHER_REGISTERS > available {
            let reason = format!(
                "each thread's sums alone would take {registers} registers of the {available} that it can have"
            );
            return Err(("tile_m", reason));
        }
        if !self.uses_tensor_cores && sums * self.gemm.tile_k > MOST_UNROLLED_FMAS {
            return Err(("tile_k", format!("the main loop would have {} fma instructions", sums * self.gemm.tile_k)));
        }
        let (needed, limit) = (self.shared_bytes(), self.sm.limits().shared_per_block);
        if needed > limit {
            let reason = format!(
                "this needs {} KB of shared memory, and {} has {} KB",
                needed.div_ceil(1024),
                self.sm,
                limit / 1024
            );
            return Err(("stages", reason));
        }
        Ok(())
    }

    pub(super) fn stage_bytes(&self) -> u32 {
        self.tiles[0].bytes() + self.tiles[1].bytes()
    }

    /// The epilogue reuses the pipeline's memory.
    pub(super) fn shared_bytes(&self) -> u32 {
        (self.stages * self.stage_bytes()).max(Staging::new(self).bytes())
    }

    pub(super) fn method(&self) -> String {
        let GemmTemplate { tile_m, tile_n, tile_k, .. } = self.gemm;
        let product = if self.uses_tensor_cores { "ldmatrix + mma.sync" } else { "fma" };
        let copies = if self.copies_async { "cp.async" } else { "loads through registers" };
        format!(
            "{tile_m} x {tile_n} x {tile_k} tiles, {product}, {} of {copies}.",
            crate::text::counted(self.stages as usize, "stage")
        )
    }
}

/// The smallest change to one parameter that gives a kernel, starting with the one at fault.
fn nearest_that_works(gemm: &GemmTemplate, sm: SmVersion, at_fault: &str) -> Option<String> {
    if at_fault == "path" {
        return Some("path = \"fma\"".to_owned());
    }
    let mut changes = Vec::new();
    for (param, current) in GemmTemplate::params().iter().zip(gemm.values()) {
        let steps = param.steps();
        let position = steps.iter().position(|step| *step == current).unwrap_or(0);
        for (index, step) in steps.into_iter().enumerate() {
            let (mut changed, Value::Integer(value)) = (gemm.clone(), step) else { continue };
            let field = match param.name {
                "tile_m" => &mut changed.tile_m,
                "tile_n" => &mut changed.tile_n,
                "tile_k" => &mut changed.tile_k,
                "warps_m" => &mut changed.warps_m,
                "warps_n" => &mut changed.warps_n,
                "stages" => &mut changed.stages,
                _ => continue,
            };
            *field = value as u32;
            if Plan::attempt(&changed, sm).is_ok() {
                changes.push(((index.abs_diff(position), param.name != at_fault), format!("{} = {value}", param.name)));
            }
        }
    }
    changes.into_iter().min_by_key(|(distance, _)| *distance).map(|(_, change)| change)
}
