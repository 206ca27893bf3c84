//! `tcgen05.mma`: on Blackwell, one thread starts an MMA that accumulates in tensor memory.

use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::{IntoAddress, Opcode, Operand, PtxType, Register};
use crate::isa::Modifier;
use crate::layout::descriptor::InstructionDescriptor;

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
fn input(ty: PtxType) -> Result<(Modifier, u32), Diagnostic> {
    let code =
        |kind| Some((kind, InstructionDescriptor::input_types(kind).iter().position(|&it| it == Some(ty))? as u32));
    let found =
        [Modifier::KindF16, Modifier::KindTf32, Modifier::KindF8f6f4, Modifier::KindI8].into_iter().find_map(code);
    found.ok_or_else(|| Diagnostic::error(format!("`tcgen05.mma` does not multiply {ty}")))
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
        let is_possible = match accumulator {
            _ if kind != kind_of_b || (kind == Modifier::KindF16 && a != b) => false,
            PtxType::F16 => a_type == PtxType::F16 || kind == Modifier::KindF8f6f4,
            _ => (accumulator == PtxType::S32) == (kind == Modifier::KindI8),
        };
        let code = InstructionDescriptor::ACCUMULATORS
            .iter()
            .position(|&ty| ty == accumulator && is_possible)
            .ok_or_else(|| {
                Diagnostic::error(format!("`tcgen05.mma` does not multiply {a_type} by {b_type} into {accumulator}"))
            })?;
        let has_byte_columns = transpose[1] && b_type.bits() == 8;
        let step = if has_byte_columns || (kind == Modifier::KindI8 && n > 32) { 16 } else { 8 };
        if !matches!(m, 64 | 128) || !(step..=256).contains(&n) || !n.is_multiple_of(step) {
            let problem = Diagnostic::error(format!("`tcgen05.mma` has no shape {m}x{n} for these types"));
            return Err(problem.help(format!("M is 64 or 128, and N a multiple of {step} up to 256")));
        }
        if kind == Modifier::KindF8f6f4
            && [a, b].iter().zip(transpose).any(|(&code, transposed)| transposed && code > 1)
        {
            return Err(Diagnostic::error("`tcgen05.mma` cannot transpose FP6 or FP4"));
        }
        let descriptor = InstructionDescriptor::of_shape(m, n)
            .with(InstructionDescriptor::ACCUMULATOR, code as u32)
            .with_both(InstructionDescriptor::INPUTS, [a, b]);
        Ok(descriptor.with_both(InstructionDescriptor::TRANSPOSE, transpose.map(u32::from)).0)
    }

    /// The instruction.
    ///
    /// # Errors
    /// As [`instruction_descriptor`](Self::instruction_descriptor).
    pub fn opcode(self) -> Result<Opcode, Diagnostic> {
        self.instruction_descriptor()?;
        super::opcode(&["tcgen05.mma.cta_group::1", input(self.a_type)?.0.word()])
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
