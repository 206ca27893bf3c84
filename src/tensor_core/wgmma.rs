//! `wgmma`: on Hopper, four warps multiply matrices that lie in shared memory, without waiting.

use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::error::{Diagnostic, PtxGenError};
use crate::ir::{Opcode, Operand, PtxType, Register, WgmmaShape};

/// A dense `wgmma.mma_async`.
///
/// A run of MMAs starts with `wgmma.fence.sync.aligned` and ends with
/// [`wgmma_commit_and_wait`](BodyBuilder::wgmma_commit_and_wait).
///
/// ```
/// use oxiptx::ir::{PtxType::{E4M3, E5M2, F32}, WgmmaShape};
/// use oxiptx::tensor_core::wgmma::WgmmaConfig;
///
/// assert_eq!(WgmmaConfig::new(WgmmaShape::new(24, 32), E4M3, E5M2, F32).accumulator_registers()?, 12);
/// assert!(WgmmaConfig::new(WgmmaShape::M64N8K16, E4M3, E4M3, F32).opcode().is_err());
/// # Ok::<(), oxiptx::error::Diagnostic>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct WgmmaConfig {
    /// N and K.
    pub shape: WgmmaShape,
    /// The type of A's elements.
    pub a_type: PtxType,
    /// The type of B's elements.
    pub b_type: PtxType,
    /// The type of D's elements.
    pub accumulator: PtxType,
    /// Whether A and B count as their negatives. Only floats can.
    pub negate: [bool; 2],
    /// Whether A lies along M and B along N, instead of along K. Only 16-bit types can.
    pub transpose: [bool; 2],
}

impl WgmmaConfig {
    /// Any combination, neither negated nor transposed. [`opcode`](Self::opcode) tells whether it exists.
    pub const fn new(shape: WgmmaShape, a_type: PtxType, b_type: PtxType, accumulator: PtxType) -> Self {
        Self { shape, a_type, b_type, accumulator, negate: [false; 2], transpose: [false; 2] }
    }

    /// Sets [`negate`](Self::negate).
    #[must_use]
    pub const fn negated(self, a: bool, b: bool) -> Self {
        Self { negate: [a, b], ..self }
    }

    /// Sets [`transpose`](Self::transpose).
    #[must_use]
    pub const fn transposed(self, a: bool, b: bool) -> Self {
        Self { transpose: [a, b], ..self }
    }

    /// The instruction. Single bits are multiplied by `.and.popc`.
    ///
    /// # Errors
    /// If the shape, the types and the flags do not go together.
    pub fn opcode(self) -> Result<Opcode, Diagnostic> {
        let depth = 256 / self.a_type.bits();
        if self.shape.k() != depth {
            let problem =
                Diagnostic::error(format!("`wgmma` on {} has K = {depth}, not {}", self.a_type, self.shape.k()));
            return Err(problem.help(format!("use `WgmmaShape::new({}, {depth})`", self.shape.n())));
        }
        let (shape, bits) = (self.shape.to_string(), if self.a_type == PtxType::B1 { "and.popc" } else { "" });
        let (total, a, b) = (self.accumulator.name(), self.a_type.name(), self.b_type.name());
        let opcode = super::opcode(&["wgmma.mma_async.sync.aligned", &shape, total, a, b, bits])?;
        let lacks = |name| opcode.operands().iter().all(|spec| spec.name() != name);
        for (flags, operand, verb) in [(self.negate, "sign_b", "negate"), (self.transpose, "transpose_b", "transpose")]
        {
            if flags.contains(&true) && lacks(operand) {
                return Err(Diagnostic::error(format!("`wgmma` cannot {verb} matrices of {}", self.a_type)));
            }
        }
        Ok(opcode)
    }

    /// Whether it exists on this target.
    pub fn runs_on(self, target: SmVersion) -> bool {
        self.opcode().is_ok_and(|opcode| opcode.runs_on(target))
    }

    /// The registers that each of the 128 threads holds of D.
    ///
    /// # Errors
    /// As [`opcode`](Self::opcode).
    pub fn accumulator_registers(self) -> Result<u32, Diagnostic> {
        Ok(super::registers(self.opcode()?, "D"))
    }

    /// A thread's registers of D, set to zero.
    #[track_caller]
    pub fn zeroed_accumulator(self, builder: &mut BodyBuilder<'_>) -> Vec<Register> {
        super::zeroed(builder, self.opcode())
    }

    /// Starts `accumulator += A * B`, or `accumulator = A * B` where `accumulate` is false.
    ///
    /// `a` is a descriptor or four registers, and `b` is a descriptor.
    #[track_caller]
    pub fn mma(
        self,
        builder: &mut BodyBuilder<'_>,
        accumulator: &[Register],
        a: impl Into<Operand>,
        b: Register,
        accumulate: impl Into<Operand>,
    ) {
        let in_registers = |a: &Operand| matches!(a, Operand::Vector(_));
        let mut operands = vec![accumulator.into(), a.into(), b.into(), accumulate.into()];
        let opcode = match self.transpose[0] && in_registers(&operands[1]) {
            true => Err(Diagnostic::error("`wgmma` cannot transpose an A that lies in registers")),
            false => self.opcode(),
        };
        let Some(opcode) = builder.checked(opcode) else { return };
        for spec in opcode.operands() {
            operands.push(match spec.name() {
                "sign_a" => (1 - 2 * i32::from(self.negate[0])).into(),
                "sign_b" => (1 - 2 * i32::from(self.negate[1])).into(),
                "transpose_a" if !in_registers(&operands[1]) => self.transpose[0].into(),
                "transpose_b" => self.transpose[1].into(),
                _ => continue,
            });
        }
        builder.emit(opcode.name(), operands);
    }
}

impl BodyBuilder<'_> {
    /// Starts `A * B` by four warps into N / 2 fresh `f32` registers that begin as zero, and returns them.
    ///
    /// They may be read after [`wgmma_commit_and_wait`](Self::wgmma_commit_and_wait). To add more MMAs to the same
    /// registers, use [`WgmmaConfig::mma`]. `scale_d` is 0 or 1, the other scales are 1 or -1, and only 16-bit types can
    /// be transposed.
    ///
    /// # Errors
    /// Unless the target is sm_90a, or if the shape, the types and the flags do not go together.
    #[track_caller]
    #[allow(clippy::too_many_arguments, reason = "they are the instruction's operands")]
    pub fn wgmma_mma_async(
        &mut self,
        shape: WgmmaShape,
        a_ty: PtxType,
        b_ty: PtxType,
        desc_a: Register,
        desc_b: Register,
        scale_d: i32,
        imm_scale_a: i32,
        imm_scale_b: i32,
        trans_a: i32,
        trans_b: i32,
    ) -> Result<Vec<Register>, PtxGenError> {
        let config = WgmmaConfig::new(shape, a_ty, b_ty, PtxType::F32)
            .negated(imm_scale_a == -1, imm_scale_b == -1)
            .transposed(trans_a == 1, trans_b == 1);
        self.attempt(|b| {
            if [imm_scale_a, imm_scale_b].iter().any(|scale| !matches!(scale, 1 | -1)) || (trans_a | trans_b) & !1 != 0
            {
                b.fail(Diagnostic::error("the scales of A and B are 1 or -1, and the transpose flags 0 or 1"));
            }
            let accumulator = config.zeroed_accumulator(b);
            b.emit("wgmma.fence.sync.aligned", ());
            config.mma(b, &accumulator, desc_a, desc_b, scale_d);
            accumulator
        })
    }

    /// [`wgmma_mma_async_f16`](Self::wgmma_mma_async_f16) for a 64x128 tile, which is 64 registers in each thread.
    ///
    /// # Errors
    /// Unless the target is sm_90a.
    #[track_caller]
    pub fn wgmma_mma_async_m64n128k16_f16(
        &mut self,
        a_desc: Register,
        b_desc: Register,
    ) -> Result<Vec<Register>, PtxGenError> {
        self.wgmma_mma_async_f16(WgmmaShape::M64N128K16, a_desc, b_desc)
    }
}
