//! From parameters and a target to a path and its needs, or to the reason why there is none.

use super::{GemmPath, GemmTemplate, advice, fma, mma, tcgen05, wgmma, wmma};
use crate::arch::timing::SCHEDULERS;
use crate::arch::{MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, REGISTERS_PER_SM, SmVersion, WARP_SIZE};
use crate::builder::BodyBuilder;
use crate::error::{Diagnostic, PtxGenError};
use crate::templates::parts::epilogue::is_whole;
use crate::templates::parts::warp_mma::STEP_BYTES;
use crate::templates::parts::{Tile, TmaTile, WarpMma};
use crate::templates::{DType, SharedLayout, TargetChoice};

/// Beside its accumulator a thread needs at least this many registers, for addresses and for what it multiplies.
const OTHER_REGISTERS: u32 = 32;

/// The parameter to blame, and the reason.
pub(super) type Obstacle = (&'static str, String);

pub(super) fn blame(parameter: &'static str) -> impl Fn(Diagnostic) -> Obstacle {
    move |problem| (parameter, problem.message)
}

pub(super) struct Plan {
    pub(super) path: GemmPath,
    /// With the `a` that the path needs.
    pub(super) sm: SmVersion,
    pub(super) threads: u32,
    pub(super) shared_bytes: u32,
    /// What each thread's accumulator takes.
    pub(super) accumulator_registers: u32,
    /// The tiles of A and B, if TMA brings them.
    pub(super) tma_tiles: Option<[TmaTile; 2]>,
    pub(super) method: String,
    pub(super) notes: Vec<String>,
    pub(super) body: Box<dyn FnOnce(&mut BodyBuilder)>,
}

impl Plan {
    pub(super) fn new(gemm: &GemmTemplate, target: TargetChoice) -> Result<Self, PtxGenError> {
        Self::attempt(gemm, target).map_err(|obstacle| advice::refusal(gemm, target, obstacle))
    }

    pub(super) fn attempt(gemm: &GemmTemplate, target: TargetChoice) -> Result<Self, Obstacle> {
        gemm.require_output()?;
        let plan = match gemm.path {
            GemmPath::Auto => Self::newest(gemm, target),
            path => Self::on_path(gemm, path, target),
        }?;
        plan.require_resources().map(|()| plan)
    }

    /// A path that cannot take the layouts or the tile gives way to an older one. One that lacks only room does not,
    /// since less of something is the better answer to that.
    fn newest(gemm: &GemmTemplate, target: TargetChoice) -> Result<Self, Obstacle> {
        let (dtype, sm) = (gemm.dtype, target.sm());
        let oldest = if WarpMma::find(dtype, sm).is_some() {
            GemmPath::Mma
        } else if fma::takes(dtype) {
            GemmPath::Fma
        } else {
            return Err(("dtype", format!("{sm} has no tensor cores for {dtype}")));
        };
        let mut note = None;
        for path in [GemmPath::Tcgen05, GemmPath::Wgmma].into_iter().filter(|path| path.target(dtype, target).is_some())
        {
            match Self::on_path(gemm, path, target) {
                Ok(plan) => return Ok(plan),
                Err((_, reason)) => note = Some(format!("Not {path}, since {reason}.")),
            }
        }
        let mut plan = Self::on_path(gemm, oldest, target)?;
        plan.notes.extend(note);
        Ok(plan)
    }

    fn on_path(gemm: &GemmTemplate, path: GemmPath, target: TargetChoice) -> Result<Self, Obstacle> {
        let sm = path.target(gemm.dtype, target).ok_or_else(|| ("path", path.why_missing(gemm.dtype, target)))?;
        match path {
            GemmPath::Auto | GemmPath::Fma => fma::plan(gemm, sm),
            GemmPath::Wmma => wmma::plan(gemm, sm),
            GemmPath::Mma => mma::plan(gemm, sm),
            GemmPath::Wgmma => wgmma::plan(gemm, sm),
            GemmPath::Tcgen05 => tcgen05::plan(gemm, sm),
        }
    }

    fn require_resources(&self) -> Result<(), Obstacle> {
        let Self { threads, accumulator_registers, shared_bytes, sm, .. } = *self;
        if threads > MAX_THREADS_PER_BLOCK {
            return Err((
                "warps_n",
                format!("this needs {threads} threads, and a block can have {MAX_THREADS_PER_BLOCK}"),
            ));
        }
        // A warp's registers all lie in its scheduler's part of the register file.
        let available =
            (REGISTERS_PER_SM / threads.next_multiple_of(SCHEDULERS * WARP_SIZE)).min(MAX_REGISTERS_PER_THREAD);
        if accumulator_registers + OTHER_REGISTERS > available {
            let reason = format!(
                "each thread's accumulator alone would take {accumulator_registers} registers of the {available} that it can have"
            );
            return Err(("tile_m", reason));
        }
        let (needed, limit) = (shared_bytes.div_ceil(1024), sm.limits().shared_per_block / 1024);
        if needed > limit {
            return Err((
                "stages",
                format!("this needs {needed} KB of shared memory, and {} has {limit} KB", sm.plain()),
            ));
        }
        Ok(())
    }
}

impl GemmPath {
    /// The target on which this path multiplies the type, if the chip has one.
    fn target(self, dtype: DType, target: TargetChoice) -> Option<SmVersion> {
        let sm = target.sm();
        match self {
            Self::Auto | Self::Fma => fma::takes(dtype).then_some(sm),
            Self::Wmma => wmma::config(dtype).runs_on(sm).then_some(sm),
            Self::Mma => WarpMma::find(dtype, sm).map(|_| sm),
            Self::Wgmma => target.with(wgmma::config(dtype, 8).opcode().ok()?.name()),
            Self::Tcgen05 => target.with(tcgen05::config(dtype, [64, 16]).opcode().ok()?.name()),
        }
    }

    fn why_missing(self, dtype: DType, target: TargetChoice) -> String {
        let on = |sm: SmVersion| self.target(dtype, TargetChoice::exactly(sm)).is_some();
        match SmVersion::ALL.iter().copied().filter(|&sm| on(sm)).min_by_key(|sm| sm.plain() != target.sm().plain()) {
            Some(sm) => format!("{self} on {dtype} needs a target such as {sm}, not {}", target.sm()),
            None if dtype == DType::F32 => format!("the {self} path takes f32 only as dtype = \"tf32\""),
            None => format!("the {self} path does not take {dtype}"),
        }
    }
}

impl GemmTemplate {
    fn require_output(&self) -> Result<(), Obstacle> {
        let fraction = [("alpha", self.alpha), ("beta", self.beta)].into_iter().find(|&(_, factor)| !is_whole(factor));
        let cause = fraction.map(|(name, factor)| format!("{name} = {factor}"));
        match cause.or((!self.epilogue.keeps_integers()).then(|| self.epilogue.to_string())) {
            Some(cause) if self.output_dtype() == DType::S32 => {
                Err(("output_type", format!("{cause} needs a C of floats")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn warps(&self) -> u32 {
        self.warps_m * self.warps_n
    }

    /// The rows and columns of each warp, which must be `least` or more.
    pub(super) fn warp_tile(&self, path: GemmPath, least: u32) -> Result<[u32; 2], Obstacle> {
        let tile = [self.tile_m / self.warps_m, self.tile_n / self.warps_n];
        match [("warps_m", "rows"), ("warps_n", "columns")].into_iter().zip(tile).find(|&(_, extent)| extent < least) {
            Some(((name, lines), extent)) => {
                Err((name, format!("each warp would get {extent} {lines}, and the {path} path needs {least}")))
            }
            None => Ok(tile),
        }
    }

    /// The elements that the tensor cores take along K at a time, of which a tile must have one step or more.
    pub(super) fn k_step(&self, path: GemmPath) -> Result<u32, Obstacle> {
        let (step, tile_k) = (STEP_BYTES / self.dtype.bytes(), self.tile_k);
        let reason = || ("tile_k", format!("{path} goes {step} along K at a time, so tile_k cannot be {tile_k}"));
        (tile_k >= step).then_some(step).ok_or_else(reason)
    }

    pub(super) fn tiles(&self, layout: SharedLayout) -> Result<[Tile; 2], Obstacle> {
        let size = [self.tile_m, self.tile_n, self.tile_k];
        Tile::pair(self.dtype, size, [self.layout_a, self.layout_b], layout).map_err(blame("tile_k"))
    }
}
