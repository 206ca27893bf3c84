//! `tcgen05.mma`: on Blackwell, one thread starts a product that accumulates in tensor memory.

use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::{IntoAddress, Opcode, Operand, PtxType, Register};

/// A dense `tcgen05.mma` by one block, without scales. K is 32 bytes.
///
/// The shape and the types are not in the instruction's name, where ptxas could check them, but in a 32-bit operand.
/// This makes that operand.
///
/// ```
/// use oxiptx::ir::PtxType::{F16, F32};
/// use oxiptx::tensor_core::tcgen05::Tcgen05Config;
///
/// assert_eq!(Tcgen05Config::new(128, 128, F16, F16, F32).instruction_descriptor()?, 0x0820_0010);
/// # Ok::<(), oxiptx::error::Diagnostic>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tcgen05Config {
    /// The rows of D: 64 or 128.
    pub m: u32,
    /// The columns of D: a multiple of 8 up to 256.
    pub n: u32,
    /// The type of A's elements.
    pub a_type: PtxType,
    /// The type of B's elements.
    pub b_type: PtxType,
    /// The type of D's elements.
    pub accumulator: PtxType,
    /// Whether A lies along M and B along N, instead of along K. FP6 and FP4 cannot.
    pub transpose: [bool; 2],
}

/// The `.kind` of an input type, and its code in the descriptor.
fn input(ty: PtxType) -> Result<(&'static str, u32), Diagnostic> {
    Ok(match ty {
        PtxType::F16 => ("kind::f16", 0),
        PtxType::BF16 => ("kind::f16", 1),
        PtxType::TF32 => ("kind::tf32", 2),
        PtxType::E4M3 => ("kind::f8f6f4", 0),
        PtxType::E5M2 => ("kind::f8f6f4", 1),
        PtxType::E2M3 => ("kind::f8f6f4", 3),
        PtxType::E3M2 => ("kind::f8f6f4", 4),
        PtxType::E2M1 => ("kind::f8f6f4", 5),
        PtxType::U8 => ("kind::i8", 0),
        PtxType::S8 => ("kind::i8", 1),
        _ => return Err(Diagnostic::error(format!("`tcgen05.mma` does not multiply {ty}"))),
    })
}

impl Tcgen05Config {
    /// Any combination, not transposed. [`instruction_descriptor`](Self::instruction_descriptor) tells whether it exists.
    pub const fn new(m: u32, n: u32, a_type: PtxType, b_type: PtxType, accumulator: PtxType) -> Self {
        Self { m, n, a_type, b_type, accumulator, transpose: [false; 2] }
    }

    /// Sets [`transpose`](Self::transpose).
    #[must_use]
    pub const fn transposed(self, a: bool, b: bool) -> Self {
        Self { transpose: [a, b], ..self }
    }

    /// The operand that states the shape and the types.
    ///
    /// # Errors
    /// If they do not go together.
    pub fn instruction_descriptor(self) -> Result<u32, Diagnostic> {
        let Self { m, n, a_type, b_type, accumulator, transpose } = self;
        let ((kind, a), (kind_of_b, b)) = (input(a_type)?, input(b_type)?);
        let total = match (accumulator, kind) {
            _ if kind != kind_of_b || (kind == "kind::f16" && a != b) => None,
            (PtxType::S32, "kind::i8") => Some(2),
            (_, "kind::i8") => None,
            (PtxType::F32, _) => Some(1),
            (PtxType::F16, _) => (a_type == PtxType::F16 || kind == "kind::f8f6f4").then_some(0),
            _ => None,
        };
        let total = total.ok_or_else(|| {
            Diagnostic::error(format!("`tcgen05.mma` does not multiply {a_type} by {b_type} into {accumulator}"))
        })?;
        let has_byte_columns = transpose[1] && b_type.bits() == 8;
        let step = if has_byte_columns || (kind == "kind::i8" && n > 32) { 16 } else { 8 };
        if !matches!(m, 64 | 128) || !(step..=256).contains(&n) || !n.is_multiple_of(step) {
            let problem = Diagnostic::error(format!("`tcgen05.mma` has no shape {m}x{n} for these types"));
            return Err(problem.help(format!("M is 64 or 128, and N a multiple of {step} up to 256")));
        }
        if kind == "kind::f8f6f4" && [a, b].iter().zip(transpose).any(|(&code, transposed)| transposed && code > 1) {
            return Err(Diagnostic::error("`tcgen05.mma` cannot transpose FP6 or FP4"));
        }
        let [along_m, along_n] = transpose.map(u32::from);
        Ok(total << 4 | a << 7 | b << 10 | along_m << 15 | along_n << 16 | (n >> 3) << 17 | (m >> 4) << 24)
    }

    /// The instruction.
    ///
    /// # Errors
    /// As [`instruction_descriptor`](Self::instruction_descriptor).
    pub fn opcode(self) -> Result<Opcode, Diagnostic> {
        self.instruction_descriptor()?;
        super::opcode(&["tcgen05.mma.cta_group::1", input(self.a_type)?.0])
    }

    /// Whether it exists on this target.
    pub fn runs_on(self, target: SmVersion) -> bool {
        self.opcode().is_ok_and(|opcode| opcode.runs_on(target))
    }

    /// Starts `D += A * B`, or `D = A * B` where `accumulate` is false. One thread executes it for the block.
    ///
    /// `d` is in tensor memory, `a` is a descriptor or a pointer into tensor memory, and `b` is a descriptor.
    #[track_caller]
    pub fn mma(
        self,
        builder: &mut BodyBuilder<'_>,
        d: impl IntoAddress,
        a: impl Into<Operand>,
        b: Register,
        accumulate: impl Into<Operand>,
    ) {
        let both = self.opcode().and_then(|opcode| Ok((opcode, self.instruction_descriptor()?)));
        if let Some((opcode, descriptor)) = builder.checked(both) {
            let descriptor = builder.mov_imm_u32(descriptor);
            builder.emit(opcode.name(), (d.into_address(), a, b, descriptor, accumulate));
        }
    }
}
