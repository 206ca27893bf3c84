//! From parameters and a target to a path and its needs, or to the reason why there is none.

use super::guide::MapShape;
use super::{GemmPath, MatrixLayout, Product, Scaling, StorePath, fma, mma, scaled_mma, scales, tcgen05, wgmma, wmma};
use crate::arch::{MAX_THREADS_PER_BLOCK, SmVersion, WARP_SIZE};
use crate::builder::BodyBuilder;
use crate::templates::advice::{Obstacle, blame, require_shared};
use crate::templates::{DType, SharedLayout, TargetChoice};
use crate::tensor_core::tcgen05::BlockScale;
use crate::text::one_of;
use crate::tile::epilogue::is_whole;
use crate::tile::warp_mma::STEP_BYTES;
use crate::tile::{Roles, SharedAllocator, Tile, WarpMma, even_registers};

/// Beside its accumulator a thread needs at least this many registers, for addresses and for what it multiplies.
const OTHER_REGISTERS: u32 = 32;

pub(super) struct Plan {
    pub(super) path: GemmPath,
    /// With the `a` that the path needs.
    pub(super) sm: SmVersion,
    pub(super) threads: u32,
    pub(super) roles: Option<Roles>,
    pub(super) shared: SharedAllocator,
    /// What each thread's accumulator takes.
    pub(super) accumulator_registers: u32,
    /// Of A, B and C, where TMA moves them.
    pub(super) maps: [Option<MapShape>; 3],
    /// As [`TmemMma::atoms`](crate::tile::TmemMma::atoms).
    pub(super) atoms: Option<[[u32; 2]; 2]>,
    pub(super) method: String,
    pub(super) notes: Vec<String>,
    pub(super) body: Box<dyn FnOnce(&mut BodyBuilder)>,
}

impl Plan {
    pub(super) fn new(gemm: &Product, target: TargetChoice) -> Result<Self, Obstacle> {
        gemm.require_output()?;
        gemm.require_problem()?;
        let plan = match gemm.path {
            GemmPath::Auto => Self::newest(gemm, target),
            path => Self::on_path(gemm, path, target),
        }?;
        plan.require_resources().map(|()| plan)
    }

    /// A path that cannot take the layouts or the tile gives way to an older one, if that has all that is asked for.
    /// One that lacks only room does not, since less of something is the better answer to that.
    fn newest(gemm: &Product, target: TargetChoice) -> Result<Self, Obstacle> {
        let (dtype, sm) = (gemm.dtype, target.sm());
        let oldest = [GemmPath::Mma, GemmPath::Fma].into_iter().find(|path| path.target(dtype, target).is_some());
        let mut note = None;
        for path in [GemmPath::Tcgen05, GemmPath::Wgmma].into_iter().filter(|path| path.target(dtype, target).is_some())
        {
            match Self::on_path(gemm, path, target) {
                Err((_, reason)) if oldest.is_some_and(|oldest| gemm.require_features(oldest, target).is_ok()) => {
                    note = Some(format!("Not {path}, since {reason}."))
                }
                last => return last,
            }
        }
        let lacking = || ("dtype", format!("{sm} has no tensor cores for {dtype}"));
        let mut plan = Self::on_path(gemm, oldest.ok_or_else(lacking)?, target)?;
        plan.notes.extend(note);
        Ok(plan)
    }

    fn on_path(gemm: &Product, path: GemmPath, target: TargetChoice) -> Result<Self, Obstacle> {
        let sm = path.target(gemm.dtype, target).ok_or_else(|| ("path", path.why_missing(gemm.dtype, target)))?;
        gemm.require_features(path, target)?;
        match path {
            GemmPath::Auto | GemmPath::Fma => fma::plan(gemm, sm),
            GemmPath::Wmma => wmma::plan(gemm, sm),
            GemmPath::Mma => match gemm.block_scale().zip(gemm.scaled_mma_target(target)) {
                Some((scale, sm)) => scaled_mma::plan(gemm, sm, scale),
                None => mma::plan(gemm, sm),
            },
            GemmPath::Wgmma => wgmma::plan(gemm, sm),
            GemmPath::Tcgen05 => tcgen05::plan(gemm, sm),
        }
    }

    fn require_resources(&self) -> Result<(), Obstacle> {
        let Self { threads, accumulator_registers, .. } = *self;
        if threads > MAX_THREADS_PER_BLOCK {
            return Err((
                "warps_n",
                format!("this needs {threads} threads, and a block can have {MAX_THREADS_PER_BLOCK}"),
            ));
        }
        let available = self.roles.map_or(even_registers(threads / WARP_SIZE), |roles| roles.registers()[0]);
        if accumulator_registers + OTHER_REGISTERS > available {
            let reason = format!(
                "each thread's accumulator alone would take {accumulator_registers} registers of the {available} that it can have"
            );
            return Err(("tile_m", reason));
        }
        require_shared(self.shared.bytes(), self.sm, "stages")
    }
}

impl GemmPath {
    /// The target on which this path multiplies the type, if the chip has one.
    pub(super) fn target(self, dtype: DType, target: TargetChoice) -> Option<SmVersion> {
        let sm = target.sm();
        match self {
            Self::Auto | Self::Fma => fma::takes(dtype).then_some(sm),
            Self::Wmma | Self::Wgmma if dtype == DType::E2m1 => None,
            Self::Wmma => wmma::config(dtype).runs_on(sm).then_some(sm),
            Self::Mma if dtype == DType::E2m1 => target.with(&scaled_mma::spelling(dtype, BlockScale::Mx)),
            Self::Mma => WarpMma::find(dtype, sm).map(|_| sm),
            Self::Wgmma => target.with_wgmma(dtype),
            Self::Tcgen05 => target.with_tcgen05(dtype),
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

impl Product {
    fn require_output(&self) -> Result<(), Obstacle> {
        let fraction = [("alpha", self.alpha), ("beta", self.beta)].into_iter().find(|&(_, factor)| !is_whole(factor));
        let cause = fraction.map(|(name, factor)| format!("{name} = {factor}"));
        let cause = cause.or((self.scales != Scaling::None).then(|| "a scale".to_owned()));
        match cause.or((!self.epilogue.keeps_integers()).then(|| self.epilogue.to_string())) {
            Some(cause) if self.output_dtype() == DType::S32 => {
                Err(("output_type", format!("{cause} needs a C of floats")))
            }
            _ => Ok(()),
        }
    }

    /// What cannot go together on any path.
    fn require_problem(&self) -> Result<(), Obstacle> {
        let (is_fp8, is_grouped) = (matches!(self.dtype, DType::E4m3 | DType::E5m2), self.groups > 1);
        let takes_scales = match self.scales {
            Scaling::None => self.dtype != DType::E2m1,
            Scaling::Tensor | Scaling::Row => is_fp8 || self.dtype == DType::S8,
            Scaling::Block => is_fp8,
            Scaling::Mx => is_fp8 || self.dtype == DType::E2m1,
            Scaling::Nvfp4 => self.dtype == DType::E2m1,
        };
        let column_major =
            [("layout_a", self.layout_a), ("layout_c", self.layout_c)].into_iter().find(|it| it.1 == MatrixLayout::Col);
        Err(match column_major {
            _ if !takes_scales => ("scales", format!("{} cannot have scales = \"{}\"", self.dtype, self.scales)),
            _ if self.promote && (!is_fp8 || self.block_scale().is_some()) => {
                ("promote", "only sums of 8-bit floats without mx scales are promoted".to_owned())
            }
            _ if self.scales == Scaling::Block && self.tile_k > scales::BLOCK => {
                ("tile_k", "a step must lie within one block of scales".to_owned())
            }
            _ if !self.k.is_multiple_of(self.dtype.packed()) => ("k", "e2m1 comes in pairs along K".to_owned()),
            _ if is_grouped && self.batch > 1 => ("batch", "groups cannot be batched".to_owned()),
            _ if is_grouped && self.block_scale().is_some() => {
                ("groups", "a group may start within an atom of scales".to_owned())
            }
            Some((name, _)) if is_grouped => (name, "groups start at any row, so A and C must lie in rows".to_owned()),
            _ if self.store == StorePath::Tma && self.layout_c == MatrixLayout::Col => {
                ("store", "a TMA store needs a C that lies in rows".to_owned())
            }
            _ if self.store == StorePath::Tma && self.split_k > 1 => {
                ("store", "with split K, the last CTA's threads store C".to_owned())
            }
            _ => return Ok(()),
        })
    }

    /// The target on which `mma.sync` applies its block scales, if the chip has one.
    fn scaled_mma_target(&self, target: TargetChoice) -> Option<SmVersion> {
        target.with(&scaled_mma::spelling(self.dtype, self.block_scale()?))
    }

    /// Refuses what only other paths have.
    fn require_features(&self, path: GemmPath, target: TargetChoice) -> Result<(), Obstacle> {
        use GemmPath::{Mma, Tcgen05, Wgmma};
        if self.block_scale().is_some() && path != Tcgen05 && (path != Mma || self.scaled_mma_target(target).is_none())
        {
            return Err((
                "scales",
                format!("the {path} path of {} has no {} scales, which came with Blackwell", target.sm(), self.scales),
            ));
        }
        let features: [(_, _, _, &[_]); 5] = [
            ("cluster", "a cluster", self.cluster > 1, &[Wgmma, Tcgen05]),
            ("store", "a TMA store", self.store == StorePath::Tma, &[Wgmma, Tcgen05]),
            ("setmaxnreg", "setmaxnreg", self.setmaxnreg, &[Wgmma]),
            ("promote", "promotion", self.promote, &[Mma, Wgmma, Tcgen05]),
            ("scales", "a scale for each block", self.scales == Scaling::Block, &[Mma, Wgmma, Tcgen05]),
        ];
        match features.into_iter().find(|&(_, _, is_wanted, paths)| is_wanted && !paths.contains(&path)) {
            Some((name, what, _, paths)) => Err((name, format!("{what} needs the {} path, not {path}", one_of(paths)))),
            None => Ok(()),
        }
    }

    /// What a warp's tile of so many columns needs of the registers, with the sum of one step beside the total.
    pub(super) fn accumulator_registers(&self, [rows, columns]: [u32; 2]) -> Result<u32, Obstacle> {
        if self.scales == Scaling::Block && columns > scales::BLOCK {
            return Err((
                "tile_n",
                format!("each warp would get {columns} columns, which is more than a block of scales"),
            ));
        }
        Ok((rows * columns / WARP_SIZE * self.dtype.computed().stored().machine_registers())
            << u32::from(self.promotes()))
    }

    /// `tile_k` in elements of the stored type.
    pub(super) fn depth(&self) -> u32 {
        self.tile_k / self.dtype.packed()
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
        let (step, tile_k) = (STEP_BYTES / self.dtype.bytes() * self.dtype.packed(), self.tile_k);
        let reason = || ("tile_k", format!("{path} goes {step} along K at a time, so tile_k cannot be {tile_k}"));
        (tile_k >= step).then_some(step).ok_or_else(reason)
    }

    /// Where a CTA holds so many `columns` of B.
    pub(super) fn tiles(&self, layout: SharedLayout, columns: u32) -> Result<[Tile; 2], Obstacle> {
        let size = [self.tile_m, columns, self.depth()];
        Tile::pair(self.dtype, size, [self.layout_a, self.layout_b], layout).map_err(blame("tile_k"))
    }
}
