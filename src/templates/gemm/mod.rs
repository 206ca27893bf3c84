//! `C = epilogue(alpha * A * B + beta * C)`.
//!
//! A block owns one tile of C and walks along K. A pipeline brings tiles of A and B into shared memory, each warp
//! multiplies its part of them into registers, and the epilogue writes those out through shared memory.

mod epilogue;
mod fma;
mod mma;
mod pipeline;
mod plan;

use self::plan::Plan;
use super::catalogue::Template;
use super::params::MAX_EXTENT;
use super::parts::tile::LINE_BYTES;
use super::parts::{FLOAT_TYPES, MATRIX_EXTENTS};
use super::{DType, Kernel, LaunchGuide, SharedLayout, TargetChoice};
use crate::error::PtxGenError;
use crate::ir::PtxType;

choices! {
    /// What is done to each element of C before it is stored. A bias is one value for each column.
    EpilogueKind {
        /// Nothing.
        None = "none",
        /// ReLU.
        Relu = "relu",
        /// GELU in its tanh form.
        Gelu = "gelu",
        /// SiLU.
        Silu = "silu",
        /// Add the bias.
        Bias = "bias",
        /// Add the bias, then ReLU.
        BiasRelu = "bias_relu",
        /// Add the bias, then GELU in its tanh form.
        BiasGelu = "bias_gelu",
        /// Add the bias, then SiLU.
        BiasSilu = "bias_silu",
    }
}

impl EpilogueKind {
    /// Whether the kernel takes a bias.
    pub const fn has_bias(self) -> bool {
        matches!(self, Self::Bias | Self::BiasRelu | Self::BiasGelu | Self::BiasSilu)
    }
}

choices! {
    /// The instructions that multiply.
    GemmPath {
        /// The fastest that the chip has for the type.
        Auto = "auto",
        /// `fma` on a block of registers in each thread, without tensor cores.
        Fma = "fma",
        /// `ldmatrix` and `mma.sync` on the tensor cores.
        Mma = "mma",
    }
}

choices! {
    /// How a matrix lies in global memory.
    MatrixLayout {
        /// The elements of a row are neighbours.
        Row = "row",
        /// The elements of a column are neighbours.
        Col = "col",
    }
}

choices! {
    /// The type of C and of the bias.
    OutputType {
        /// That of A and B.
        Input = "input",
        /// That in which the products are summed: `f32`, or `f64` for `f64`.
        Accumulator = "accumulator",
    }
}

const TILE_SIDES: &[i64] = &[16, 32, 64, 128, 256];
const WARP_COUNTS: &[i64] = &[1, 2, 4, 8];

template! {
    /// A tiled, pipelined matrix product.
    GemmTemplate {
        /// The kernel's name.
        name: String = "gemm".into(), Name;
        /// The type of A and B. Products are summed in f32, or in f64 for f64.
        dtype: DType = DType::F16, Choice(FLOAT_TYPES);
        /// The instructions that multiply. auto takes tensor cores for f16 and bf16 where the chip has them.
        path: GemmPath = GemmPath::Auto, Choice(GemmPath::NAMES);
        /// Rows of C that a block computes.
        tile_m: u32 = 128, Listed(TILE_SIDES);
        /// Columns of C that a block computes.
        tile_n: u32 = 128, Listed(TILE_SIDES);
        /// How far along K one step of the main loop goes.
        tile_k: u32 = 32, Listed(&[8, 16, 32, 64, 128]);
        /// Warps that share the rows of a tile.
        warps_m: u32 = 2, Listed(WARP_COUNTS);
        /// Warps that share the columns of a tile.
        warps_n: u32 = 4, Listed(WARP_COUNTS);
        /// Steps whose tiles are in shared memory or on their way. Without cp.async (sm_75), 2 at most are used.
        stages: u32 = 3, Listed(&[1, 2, 3, 4, 5, 6]);
        /// How the tiles lie in shared memory.
        shared_layout: SharedLayout = SharedLayout::Swizzled, Choice(SharedLayout::NAMES);
        /// How A (m x k) lies in memory.
        layout_a: MatrixLayout = MatrixLayout::Row, Choice(MatrixLayout::NAMES);
        /// How B (k x n) lies in memory.
        layout_b: MatrixLayout = MatrixLayout::Row, Choice(MatrixLayout::NAMES);
        /// How C (m x n) lies in memory.
        layout_c: MatrixLayout = MatrixLayout::Row, Choice(MatrixLayout::NAMES);
        /// The type of C and of the bias: that of the inputs, or that of the sums.
        output_type: OutputType = OutputType::Input, Choice(OutputType::NAMES);
        /// The factor of A * B.
        alpha: f64 = 1.0, Number(&[-1.0, 0.125, 0.5, 1.0, 2.0]);
        /// The factor of the old C, which is not read when this is 0.
        beta: f64 = 0.0, Number(&[-1.0, 0.0, 0.5, 1.0]);
        /// What is done to each element before it is stored. gelu is the tanh form.
        epilogue: EpilogueKind = EpilogueKind::None, Choice(EpilogueKind::NAMES);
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
        match self.output_type {
            OutputType::Input => self.dtype,
            OutputType::Accumulator => self.dtype.computed(),
        }
    }

    fn formula(&self) -> String {
        let mut sum = if self.alpha == 1.0 { "A * B".to_owned() } else { format!("{:?} * A * B", self.alpha) };
        if self.beta != 0.0 {
            sum += &format!(" + {:?} * C", self.beta);
        }
        if self.epilogue.has_bias() {
            sum += " + bias";
        }
        match self.epilogue.name().trim_start_matches("bias").trim_start_matches('_') {
            "" | "none" => format!("C = {sum}"),
            activation => format!("C = {activation}({sum})"),
        }
    }

    fn guide(&self, plan: &Plan) -> LaunchGuide {
        let Self { tile_m, tile_n, dtype, .. } = *self;
        let grid = format!("ceil(m / {tile_m}) * ceil(n / {tile_n})");
        let mut guide = LaunchGuide::new(&self.name, self.formula(), plan.method(), plan.threads, grid);
        guide.dynamic_shared = plan.shared_bytes();
        let output = self.output_dtype();
        guide.buffer("a", format!("m x k x {dtype}, {}-major", self.layout_a));
        guide.buffer("b", format!("k x n x {dtype}, {}-major", self.layout_b));
        guide.buffer("c", format!("m x n x {output}, {}-major", self.layout_c));
        if self.epilogue.has_bias() {
            guide.buffer("bias", format!("n x {output}"));
        }
        for size in ["m", "n", "k"] {
            guide.argument(size, PtxType::U32, "below 2^31");
        }
        for (pitch, layout, [row, column]) in
            [("lda", self.layout_a, ["k", "m"]), ("ldb", self.layout_b, ["n", "k"]), ("ldc", self.layout_c, ["n", "m"])]
        {
            let (line, dense) = if layout == MatrixLayout::Row { ("row", row) } else { ("column", column) };
            guide.argument(pitch, PtxType::U32, format!("elements from {line} to {line}: {dense} or more"));
        }
        guide.note("Any sizes work. A matrix whose address, pitch or width is no multiple");
        guide.note("of 16 bytes may be moved element by element, which is much slower.");
        if plan.stages != self.stages {
            guide
                .note(format!("{} has no cp.async, so {} stages are used, not {}.", plan.sm, plan.stages, self.stages));
        }
        guide
    }
}

impl Template for GemmTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let plan = Plan::new(self, target.sm())?;
        let guide = self.guide(&plan);
        guide.build(
            plan.sm,
            |kernel| kernel.dynamic_shared_mem(pipeline::SHARED, LINE_BYTES),
            move |b| pipeline::body(b, &plan),
        )
    }
}
