//! `C = epilogue(alpha * A * B + beta * C)`.
//!
//! A block owns one tile of C and walks along K. A pipeline brings tiles of A and B into shared memory, one of five
//! [paths](GemmPath) multiplies them, and the epilogue writes the accumulators out. All are made of [`parts`](super::parts).

mod advice;
mod fma;
mod mma;
mod outline;
mod plan;
mod tcgen05;
mod wgmma;
mod wmma;

use self::plan::Plan;
use super::catalogue::Generator;
use super::params::MAX_EXTENT;
pub use super::parts::{EpilogueKind, MatrixLayout};
use super::parts::{MATRIX_EXTENTS, TmaTile};
use super::{DType, Kernel, LaunchGuide, SharedLayout, TargetChoice, TensorMapGuide};
use crate::error::PtxGenError;
use crate::ir::PtxType;
use crate::layout::banks::LINE_BYTES;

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

const INPUT_TYPES: &[&str] = &["f16", "bf16", "tf32", "f32", "f64", "s8", "e4m3", "e5m2"];
const TILE_SIDES: &[i64] = &[16, 32, 64, 128, 256];
const WARP_COUNTS: &[i64] = &[1, 2, 4, 8];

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
        tile_k: u32 = 32, Listed(&[8, 16, 32, 64, 128]);
        /// Warps that share the rows of a tile. For wgmma and tcgen05 only warps_m * warps_n counts.
        warps_m: u32 = 2, Listed(WARP_COUNTS);
        /// Warps that share the columns of a tile.
        warps_n: u32 = 4, Listed(WARP_COUNTS);
        /// Steps whose tiles are in shared memory or on their way. Without cp.async (sm_75), 2 at most are used.
        stages: u32 = 3, Listed(&[1, 2, 3, 4, 5, 6]);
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
        super::catalogue::check(self)?;
        Ok(Plan::new(self, target.into())?.path)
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
        let Self { tile_m, tile_n, tile_k, dtype, .. } = *self;
        let grid = format!("ceil(m / {tile_m}) * ceil(n / {tile_n})");
        let method = format!("{tile_m} x {tile_n} x {tile_k} tiles, {}.", plan.method);
        let mut guide = LaunchGuide::new(&self.name, self.formula(), method, plan.threads, grid);
        guide.dynamic_shared = plan.shared_bytes;
        let output = self.output_dtype();
        let matrices = [
            (["a", "a_map", "lda"], ["m", "k"], dtype, self.layout_a),
            (["b", "b_map", "ldb"], ["k", "n"], dtype, self.layout_b),
            (["c", "", "ldc"], ["m", "n"], output, self.layout_c),
        ];
        let mapped = plan.tma_tiles.as_slice().as_flattened();
        for (index, ([buffer, name, _], size, dtype, layout)) in matrices.into_iter().enumerate() {
            let (meaning, (outer, inner)) =
                (format!("{} x {dtype}, {layout}-major", size.join(" x ")), layout.oriented(size));
            match mapped.get(index) {
                Some(tile) => {
                    let (dims, box_dims, swizzle) = (vec![inner, outer], tile.box_dims().into(), tile.swizzle());
                    guide.tensor_map(TensorMapGuide { name, ty: dtype.stored(), dims, box_dims, swizzle }, &meaning);
                }
                None => _ = guide.buffer(buffer, meaning),
            }
        }
        if self.epilogue.has_bias() {
            guide.buffer("bias", format!("n x {output}"));
        }
        for size in ["m", "n", "k"] {
            guide.argument(size, PtxType::U32, if mapped.is_empty() { "below 2^31" } else { "1 or more, below 2^31" });
        }
        for ([.., pitch], size, _, layout) in matrices.into_iter().skip(mapped.len()) {
            let (line, dense) = (layout.oriented(["row", "column"]).0, layout.oriented(size).1);
            guide.argument(pitch, PtxType::U32, format!("elements from {line} to {line}: {dense} or more"));
        }
        if mapped.is_empty() {
            guide.note("Any sizes work. A matrix whose address, pitch or width is no multiple");
            guide.note("of 16 bytes may be moved element by element, which is much slower.");
        } else {
            guide.note("Any sizes work, but TMA needs the address and the pitch of A and of B");
            guide.note("to be multiples of 16 bytes. path = \"mma\" takes any.");
        }
        if dtype == DType::Tf32 {
            guide.note("A and B hold f32, whose lowest 13 bits are ignored, not rounded.");
        }
        guide.notes.extend(plan.notes.iter().cloned());
        guide
    }
}

impl Generator for GemmTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        for (name, factor) in [("alpha", self.alpha), ("beta", self.beta)] {
            super::params::require_in_range(name, factor, self.output_dtype())?;
        }
        let plan = Plan::new(self, target)?;
        let alignment = if plan.tma_tiles.is_some() { TmaTile::ALIGNMENT } else { LINE_BYTES };
        self.guide(&plan).build(plan.sm, |kernel| kernel.dynamic_shared_mem(outline::SHARED, alignment), plan.body)
    }
}
