//! `wmma`: a warp loads, multiplies and stores whole tiles.

use crate::arch::SmVersion;
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{MemorySpace, Opcode, Operand, PtxType, Register, WmmaLayout, WmmaOp, WmmaShape};

/// The shape, types and layouts that the `wmma` instructions of one MMA must share.
///
/// ```
/// use oxiptx::ir::{WmmaOp, WmmaShape};
/// use oxiptx::{prelude::*, tensor_core::wmma::WmmaConfig};
///
/// let config = WmmaConfig::new(WmmaShape::M16N16K16, PtxType::F16, PtxType::F32);
/// let kernel = KernelBuilder::new("square").param("a", PtxType::U64).param("d", PtxType::U64).body(move |b| {
///     let (input, output) = (b.global_param("a"), b.global_param("d"));
///     let (left, right) = (config.load(b, WmmaOp::LoadA, input, 16), config.load(b, WmmaOp::LoadB, input, 16));
///     let total = config.zeroed_accumulator(b);
///     config.mma(b, &total, &left, &right);
///     config.store(b, output, &total, 16);
/// });
/// assert!(kernel.build()?.contains("wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32"));
/// # Ok::<(), PtxGenError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct WmmaConfig {
    /// M, N and K.
    pub shape: WmmaShape,
    /// The type of the elements of A and B.
    pub input: PtxType,
    /// The type of the elements of C and D.
    pub accumulator: PtxType,
    /// How A lies in memory.
    pub layout_a: WmmaLayout,
    /// How B lies in memory.
    pub layout_b: WmmaLayout,
    /// How C and D lie in memory.
    pub layout_c: WmmaLayout,
}

impl WmmaConfig {
    /// With B by columns and the others by rows, which every type allows.
    pub const fn new(shape: WmmaShape, input: PtxType, accumulator: PtxType) -> Self {
        let (layout_a, layout_b, layout_c) = (WmmaLayout::RowMajor, WmmaLayout::ColMajor, WmmaLayout::RowMajor);
        Self { shape, input, accumulator, layout_a, layout_b, layout_c }
    }

    /// With other layouts.
    #[must_use]
    pub const fn layouts(self, layout_a: WmmaLayout, layout_b: WmmaLayout, layout_c: WmmaLayout) -> Self {
        Self { layout_a, layout_b, layout_c, ..self }
    }

    /// One of its instructions, with a generic address. Single bits are multiplied by `.and.popc`.
    ///
    /// # Errors
    /// If the shape, the types and the layouts do not go together.
    pub fn opcode(self, op: WmmaOp) -> Result<Opcode, Diagnostic> {
        self.opcode_in(op, MemorySpace::Generic)
    }

    fn opcode_in(self, op: WmmaOp, space: MemorySpace) -> Result<Opcode, Diagnostic> {
        let (shape, input, total) = (self.shape.modifier(), self.input.name(), self.accumulator.name());
        let (layout, ty) = match op {
            WmmaOp::LoadA => (self.layout_a, input),
            WmmaOp::LoadB => (self.layout_b, input),
            WmmaOp::LoadC | WmmaOp::StoreD => (self.layout_c, total),
            WmmaOp::Mma => {
                let bits = if self.input == PtxType::B1 { "and.popc" } else { "" };
                let input = if self.input == PtxType::F16 { "" } else { input };
                let (first, second) = (self.layout_a.modifier(), self.layout_b.modifier());
                return super::opcode(&[
                    op.family(),
                    bits,
                    "sync.aligned",
                    first,
                    second,
                    shape,
                    total,
                    input,
                    input,
                    total,
                ]);
            }
        };
        super::opcode(&[
            op.family(),
            "sync.aligned",
            layout.modifier(),
            shape,
            space.modifier().unwrap_or_default(),
            ty,
        ])
    }

    /// Whether the MMA exists on this target.
    pub fn runs_on(self, target: SmVersion) -> bool {
        self.opcode(WmmaOp::Mma).is_ok_and(|opcode| opcode.runs_on(target))
    }

    /// Loads a lane's part of A, B or C. `stride` counts the elements from one row or column to the next.
    #[track_caller]
    pub fn load(
        self,
        builder: &mut BodyBuilder<'_>,
        op: WmmaOp,
        from: Pointer,
        stride: impl Into<Operand>,
    ) -> Vec<Register> {
        let opcode = builder.checked(self.opcode_in(op, from.space()));
        opcode.map_or_else(Vec::new, |opcode| builder.ptx_many(opcode.name(), (from, stride)))
    }

    /// A lane's registers of C, set to zero.
    #[track_caller]
    pub fn zeroed_accumulator(self, builder: &mut BodyBuilder<'_>) -> Vec<Register> {
        super::zeroed(builder, self.opcode(WmmaOp::Mma))
    }

    /// `accumulator += A * B`, in place, so that a loop can carry it.
    #[track_caller]
    pub fn mma(self, builder: &mut BodyBuilder<'_>, accumulator: &[Register], a: &[Register], b: &[Register]) {
        if let Some(opcode) = builder.checked(self.opcode(WmmaOp::Mma)) {
            builder.emit(opcode.name(), [accumulator, a, b, accumulator]);
        }
    }

    /// Stores the accumulator.
    #[track_caller]
    pub fn store(
        self,
        builder: &mut BodyBuilder<'_>,
        to: Pointer,
        accumulator: &[Register],
        stride: impl Into<Operand>,
    ) {
        if let Some(opcode) = builder.checked(self.opcode_in(WmmaOp::StoreD, to.space())) {
            builder.emit(opcode.name(), (to, accumulator, stride));
        }
    }
}
