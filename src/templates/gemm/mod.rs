//! `C = epilogue(alpha * A * B + beta * C)`.
//!
//! A scheduler gives each CTA its tiles of C. A pipeline brings tiles of A and B into shared memory, one of five
//! [paths](GemmPath) multiplies them, and the epilogue writes the accumulators out. All are made of [`tile`](crate::tile).

mod fma;
mod guide;
mod in_warps;
mod mma;
mod operands;
mod plan;
mod scaled_mma;
mod scales;
mod tcgen05;
mod tma;
mod tuning;
mod wgmma;
mod wmma;

use self::plan::Plan;
use super::advice::{Obstacle, Planned, refusal};
use super::catalogue::Generator;
use super::params::MAX_EXTENT;
use super::parts::MATRIX_EXTENTS;
use super::{DType, Kernel, SharedLayout, TargetChoice};
use crate::error::PtxGenError;
use crate::tile::Window;
pub use crate::tile::{EpilogueKind, MatrixLayout};

choices! {
    /// The instructions that multiply.
    GemmPath {
        /// The newest that the chip has for the type, the layouts and the tile.
        Auto = "auto",
        /// `fma` on a block of registers in each thread, without tensor cores.
        Fma = "fma",
        /// `wmma`, which loads and multiplies fragments whose layout is the chip's secret.
        Wmma = "wmma",
        /// `ldmatrix` and `mma.sync`.
        Mma = "mma",
        /// `wgmma` in consumer warps, fed by a producer warp through TMA. Only on sm_90a.
        Wgmma = "wgmma",
        /// `tcgen05.mma` into tensor memory, fed through TMA. On sm_100a and its relatives.
        Tcgen05 = "tcgen05",
    }
}

choices! {
    /// The type of C and of the bias.
    OutputType {
        /// That of A and B; but `f32` for `tf32` and the 8-bit floats, and `s32` for `s8`.
        Auto = "auto",
        /// Half precision.
        F16 = "f16",
        /// The upper half of an `f32`.
        Bf16 = "bf16",
        /// Single precision.
        F32 = "f32",
    }
}

choices! {
    /// How C leaves the chip.
    StorePath {
        /// Through a band in shared memory that all threads store. It takes any C.
        Threads = "threads",
        /// By `stmatrix` and TMA, while the warps go on to their next tile.
        Tma = "tma",
    }
}

choices! {
    /// Where alpha and beta come from.
    Factors {
        /// They are compiled in.
        Constant = "constant",
        /// They are arguments of the kernel.
        Arguments = "arguments",
    }
}

choices! {
    /// The scales that quantised A and B come with.
    Scaling {
        /// None.
        None = "none",
        /// One `f32` for each matrix.
        Tensor = "tensor",
        /// One for each row of A, and one for each column of B.
        Row = "row",
        /// One for every 128 elements of a row of A, and one for each 128 x 128 block of B.
        Block = "block",
        /// A power of two for every 32 elements along K, which Blackwell's tensor cores apply.
        Mx = "mx",
        /// The same with an unsigned `e4m3` for every 16 elements of `e2m1`.
        Nvfp4 = "nvfp4",
    }
}

const INPUT_TYPES: &[&str] = &["f16", "bf16", "tf32", "f32", "f64", "s8", "e2m1", "e4m3", "e5m2"];
pub(super) const TILE_SIDES: &[i64] = &[16, 32, 64, 128, 256];
pub(super) const TILE_DEPTHS: &[i64] = &[8, 16, 32, 64, 128, 256];
pub(super) const WARP_COUNTS: &[i64] = &[1, 2, 4, 8];
pub(super) const STAGES: &[i64] = &[1, 2, 3, 4, 5, 6, 7, 8];
pub(super) const SPLITS: &[i64] = &[1, 2, 4, 8, 16];

template! {
    /// A tiled, pipelined matrix product.
    GemmTemplate {
        /// The kernel's name.
        name: String = "gemm".into(), Name;
        /// The type of A and B. Products are summed in f32; in s32 for s8, and in f64 for f64.
        dtype: DType = DType::F16, Choice(INPUT_TYPES);
        /// The instructions that multiply. auto takes the newest that suit the chip, the type and the layouts.
        path: GemmPath = GemmPath::Auto, Choice(GemmPath::NAMES);
        /// Rows of C that a block computes.
        tile_m: u32 = 128, Listed(TILE_SIDES);
        /// Columns of C that a block computes.
        tile_n: u32 = 128, Listed(TILE_SIDES);
        /// How far along K one step of the main loop goes.
        tile_k: u32 = 32, Listed(TILE_DEPTHS);
        /// Warps that share the rows of a tile. For wgmma and tcgen05 only warps_m * warps_n counts.
        warps_m: u32 = 2, Listed(WARP_COUNTS);
        /// Warps that share the columns of a tile.
        warps_n: u32 = 4, Listed(WARP_COUNTS);
        /// Steps whose tiles are in shared memory or on their way. Without cp.async (sm_75), 2 at most are used.
        stages: u32 = 3, Listed(STAGES);
        /// With 2, a pair of CTAs shares B: by multicast with wgmma, and in one MMA of both with tcgen05.
        cluster: u32 = 1, Listed(&[1, 2]);
        /// One CTA for each SM loops over the tiles, so that the next tile's loads overlap the epilogue.
        persistent: bool = false, Flag;
        /// Rows of tiles to go down before going across, so that A and B stay in L2.
        raster: u32 = 1, Listed(&[1, 2, 4, 8, 16]);
        /// How C leaves. tma needs the wgmma or tcgen05 path, and overlaps the next tile.
        store: StorePath = StorePath::Threads, Choice(StorePath::NAMES);
        /// A producer warpgroup gives its registers to the consumers. Only for wgmma.
        setmaxnreg: bool = false, Flag;
        /// CTAs that share the sum of one tile. The last adds the parts in a fixed order, so results repeat.
        split_k: u32 = 1, Size(32, SPLITS);
        /// How the tiles lie in shared memory. wmma cannot swizzle, and TMA cannot pad.
        shared_layout: SharedLayout = SharedLayout::Swizzled, Choice(SharedLayout::NAMES);
        /// How A (m x k) lies in memory.
        layout_a: MatrixLayout = MatrixLayout::Row, Choice(MatrixLayout::NAMES);
        /// How B (k x n) lies in memory.
        layout_b: MatrixLayout = MatrixLayout::Row, Choice(MatrixLayout::NAMES);
        /// How C (m x n) lies in memory.
        layout_c: MatrixLayout = MatrixLayout::Row, Choice(MatrixLayout::NAMES);
        /// The type of C and of the bias. auto is that of A and B, or for tf32 and 8 bits that of the accumulators.
        output_type: OutputType = OutputType::Auto, Choice(OutputType::NAMES);
        /// The factor of A * B.
        alpha: f64 = 1.0, Number(&[-1.0, 0.125, 0.5, 1.0, 2.0]);
        /// The factor of the old C, which is not read when this is 0.
        beta: f64 = 0.0, Number(&[-1.0, 0.0, 0.5, 1.0]);
        /// With arguments, alpha and beta are given at run time, and their values here are for the test launch.
        factors: Factors = Factors::Constant, Choice(Factors::NAMES);
        /// The scales of an 8- or 4-bit A and B. mx and nvfp4 need Blackwell.
        scales: Scaling = Scaling::None, Choice(Scaling::NAMES);
        /// Adds each step's product to an f32 in registers, since tensor cores may sum 8-bit floats with 13 bits.
        promote: bool = false, Flag;
        /// What is done to each element before it is stored. gelu is the tanh form.
        epilogue: EpilogueKind = EpilogueKind::None, Choice(EpilogueKind::NAMES);
        /// Above 1, the kernel takes any number of products, whose matrices lie one after another.
        batch: u32 = 1, Size(MAX_EXTENT, &[1, 2, 3, 8]);
        /// Above 1, the rows fall into any number of unequal groups, each with its own B, as in a mixture of experts.
        groups: u32 = 1, Size(1 << 16, &[1, 2, 3, 8]);
        /// Rows of A and C in the test launch.
        m: u32 = 256, Size(MAX_EXTENT, MATRIX_EXTENTS);
        /// Columns of B and C in the test launch.
        n: u32 = 256, Size(MAX_EXTENT, MATRIX_EXTENTS);
        /// Columns of A and rows of B in the test launch.
        k: u32 = 256, Size(MAX_EXTENT, MATRIX_EXTENTS);
    }
}

impl GemmTemplate {
    /// The type of C and of the bias.
    pub const fn output_dtype(&self) -> DType {
        match (self.output_type, self.dtype) {
            (OutputType::Auto, DType::F16) | (OutputType::F16, _) => DType::F16,
            (OutputType::Auto, DType::Bf16) | (OutputType::Bf16, _) => DType::Bf16,
            (OutputType::Auto, dtype) => dtype.computed(),
            (OutputType::F32, _) => DType::F32,
        }
    }

    /// The path that [`generate`](Self::generate) takes for this target, which is never [`GemmPath::Auto`].
    ///
    /// # Errors
    /// As `generate`.
    pub fn path_on(&self, target: impl Into<TargetChoice>) -> Result<GemmPath, PtxGenError> {
        let target = target.into();
        let gemm = super::catalogue::settled(self, target)?;
        Ok(Plan::new(&gemm.product(), target).map_err(|obstacle| refusal(&gemm, target, obstacle))?.path)
    }

    fn product(&self) -> Product {
        Product { gemm: self.clone(), convolution: None }
    }
}

/// A GEMM, whose A may be the windows of images.
#[derive(Debug, Clone)]
pub(super) struct Product {
    pub(super) gemm: GemmTemplate,
    /// With the channels of the test launch.
    pub(super) convolution: Option<(Window, u32)>,
}

impl std::ops::Deref for Product {
    type Target = GemmTemplate;

    fn deref(&self) -> &GemmTemplate {
        &self.gemm
    }
}

impl Product {
    pub(super) fn obstacle(&self, target: TargetChoice) -> Option<Obstacle> {
        Plan::new(self, target).err()
    }

    /// `template` is what the user wrote.
    pub(super) fn kernel(&self, template: &impl Planned, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let plan = Plan::new(self, target).map_err(|obstacle| refusal(template, target, obstacle))?;
        let mut guide = self.guide(&plan, target);
        guide.note_tuning(template, target);
        guide.build_in_tiles(plan.sm, plan.shared, plan.roles, plan.body)
    }
}

impl Planned for GemmTemplate {
    fn obstacle(&self, target: TargetChoice) -> Option<Obstacle> {
        self.product().obstacle(target)
    }
}

impl Generator for GemmTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        for (name, factor) in [("alpha", self.alpha), ("beta", self.beta)] {
            super::params::require_in_range(name, factor, self.output_dtype())?;
        }
        self.product().kernel(self, target)
    }
}
