//! `mma.sync`: a warp multiplies matrices that lie in its registers.

use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::{MmaShape, Opcode, PtxType, Register};
use crate::layout::{Fragment, Matrix};

/// A dense `mma.sync` with A by rows and B by columns.
///
/// ```
/// use oxiptx::ir::{MmaShape, PtxType::{BF16, F32}};
/// use oxiptx::{SmVersion, layout::Matrix, tensor_core::mma::MmaConfig};
///
/// let config = MmaConfig::new(MmaShape::M16N8K16, BF16, BF16, F32);
/// assert_eq!(config.registers(Matrix::A)?, 4);
/// assert!(config.runs_on(SmVersion::Sm80) && !config.runs_on(SmVersion::Sm75));
/// # Ok::<(), oxiptx::error::Diagnostic>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MmaConfig {
    /// M, N and K.
    pub shape: MmaShape,
    /// The type of A's elements.
    pub a_type: PtxType,
    /// The type of B's elements.
    pub b_type: PtxType,
    /// The type of the elements of C and of the result.
    pub accumulator: PtxType,
}

impl MmaConfig {
    /// Any combination. [`opcode`](Self::opcode) tells whether it exists.
    pub const fn new(shape: MmaShape, a_type: PtxType, b_type: PtxType, accumulator: PtxType) -> Self {
        Self { shape, a_type, b_type, accumulator }
    }

    /// The instruction. Single bits are multiplied by `.and.popc`.
    ///
    /// # Errors
    /// If the shape and the types do not go together.
    pub fn opcode(self) -> Result<Opcode, Diagnostic> {
        let is_narrow = |ty| matches!(ty, PtxType::E3M2 | PtxType::E2M3 | PtxType::E2M1);
        let kind = if is_narrow(self.a_type) || is_narrow(self.b_type) { "kind::f8f6f4" } else { "" };
        let bits = if self.a_type == PtxType::B1 { "and.popc" } else { "" };
        let (total, a, b) = (self.accumulator.name(), self.a_type.name(), self.b_type.name());
        let opcode =
            super::opcode(&["mma.sync.aligned", self.shape.modifier(), "row.col", kind, total, a, b, total, bits])?;
        match opcode.undocumented() {
            Some(note) => Err(Diagnostic::error(format!("ptxas accepts `{opcode}`, but {note}"))),
            None => Ok(opcode),
        }
    }

    /// Whether it exists on this target.
    pub fn runs_on(self, target: SmVersion) -> bool {
        self.opcode().is_ok_and(|opcode| opcode.runs_on(target))
    }

    /// The registers that each lane holds of a matrix.
    ///
    /// # Errors
    /// As [`opcode`](Self::opcode).
    pub fn registers(self, matrix: Matrix) -> Result<u32, Diagnostic> {
        let name = match matrix {
            Matrix::A => "A",
            Matrix::B => "B",
            _ => "C",
        };
        Ok(super::registers(self.opcode()?, name))
    }

    /// Which lane holds which element of a matrix.
    pub fn fragment(self, matrix: Matrix) -> Option<Fragment> {
        Fragment::of(self.opcode().ok()?, matrix)
    }

    /// A lane's registers of C, set to zero.
    #[track_caller]
    pub fn zeroed_accumulator(self, builder: &mut BodyBuilder<'_>) -> Vec<Register> {
        super::zeroed(builder, self.opcode())
    }

    /// `accumulator += A * B`, in place, so that a loop can carry it.
    #[track_caller]
    pub fn mma(self, builder: &mut BodyBuilder<'_>, accumulator: &[Register], a: &[Register], b: &[Register]) {
        if let Some(opcode) = builder.checked(self.opcode()) {
            builder.emit(opcode.name(), [accumulator, a, b, accumulator]);
        }
    }
}
