//! `tcgen05.mma`: on Blackwell, one thread starts an MMA that accumulates in tensor memory.

use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::{IntoAddress, Opcode, Operand, PtxType, Register};
use crate::isa::Modifier;
use crate::layout::descriptor::InstructionDescriptor;
use crate::text::one_of;

/// The scales that `tcgen05.mma` applies to blocks of A and B along K.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlockScale {
    /// A power of two (`ue8m0`) for every 32 elements, as in MXFP8 and MXFP4.
    Mx,
    /// A `ue4m3` for every 16 elements of `e2m1`, as in NVFP4.
    Nvfp4,
}

impl BlockScale {
    /// The elements that share a scale.
    pub const fn block(self) -> u32 {
        if matches!(self, Self::Mx) { 32 } else { 16 }
    }

    /// The elements along K that one atom has scales for.
    pub(crate) const fn atom_depth(self) -> u32 {
        4 * self.block()
    }
}

pub(crate) const fn cta_group(is_pair: bool) -> &'static str {
    if is_pair { "cta_group::2" } else { "cta_group::1" }
}

/// A dense `tcgen05.mma`. K is 32 bytes.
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
    /// The rows of D: 64 or 128, and in a pair 256.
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
    /// Whether it works on the memory of both CTAs of a pair (`cta_group::2`).
    pub is_paired: bool,
    /// With these, use [`scaled_mma`](Self::scaled_mma).
    pub block_scale: Option<BlockScale>,
}

/// The `.kind` of an input type, and its code in the descriptor.
fn input(ty: PtxType, scale: Option<BlockScale>) -> Result<(Modifier, u32), Diagnostic> {
    let code =
        |&kind| Some((kind, InstructionDescriptor::input_types(kind).iter().position(|&it| it == Some(ty))? as u32));
    let (kinds, with): (&[_], _) = match scale {
        None => (&[Modifier::KindF16, Modifier::KindTf32, Modifier::KindF8f6f4, Modifier::KindI8], ""),
        Some(BlockScale::Mx) => (&[Modifier::KindMxf4, Modifier::KindMxf8f6f4], " with these scales"),
        Some(BlockScale::Nvfp4) => (&[Modifier::KindMxf4nvf4], " with these scales"),
    };
    kinds.iter().find_map(code).ok_or_else(|| Diagnostic::error(format!("`tcgen05.mma` does not multiply {ty}{with}")))
}

impl Tcgen05Config {
    /// Any combination, not transposed. [`instruction_descriptor`](Self::instruction_descriptor) tells whether it exists.
    pub const fn new(m: u32, n: u32, a_type: PtxType, b_type: PtxType, accumulator: PtxType) -> Self {
        Self { m, n, a_type, b_type, accumulator, transpose: [false; 2], is_paired: false, block_scale: None }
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
        let Self { m, n, a_type, b_type, accumulator, transpose, is_paired, block_scale } = self;
        let ((kind, a), (kind_of_b, b)) = (input(a_type, block_scale)?, input(b_type, block_scale)?);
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
        let (step, rows): (_, &[u32]) = match (is_paired, block_scale) {
            (true, _) => (2 * step, &[256]),
            (false, Some(_)) => (step, &[128]),
            (false, None) => (step, &[64, 128]),
        };
        if !rows.contains(&m) || !(step..=256).contains(&n) || !n.is_multiple_of(step) {
            let problem = Diagnostic::error(format!("`tcgen05.mma` has no shape {m}x{n} for these types"));
            return Err(problem.help(format!("M is {}, and N a multiple of {step} up to 256", one_of(rows))));
        }
        if [a_type, b_type].iter().zip(transpose).any(|(ty, transposed)| transposed && ty.bits() < 8) {
            return Err(Diagnostic::error("`tcgen05.mma` cannot transpose FP6 or FP4"));
        }
        let descriptor = InstructionDescriptor::of_shape(m, n).with_both(InstructionDescriptor::INPUTS, [a, b]);
        let descriptor = match block_scale {
            None => descriptor.with(InstructionDescriptor::ACCUMULATOR, code as u32),
            Some(scale) => descriptor.with(InstructionDescriptor::HAS_UE8M0_SCALES, (scale == BlockScale::Mx).into()),
        };
        Ok(descriptor.with_both(InstructionDescriptor::TRANSPOSE, transpose.map(u32::from)).0)
    }

    /// The instruction.
    ///
    /// # Errors
    /// As [`instruction_descriptor`](Self::instruction_descriptor).
    pub fn opcode(self) -> Result<Opcode, Diagnostic> {
        self.instruction_descriptor()?;
        let group = cta_group(self.is_paired);
        let scale = self.block_scale.map(|scale| format!("block_scale.block{}", scale.block())).unwrap_or_default();
        super::opcode(&["tcgen05.mma", group, input(self.a_type, self.block_scale)?.0.word(), &scale])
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

    /// As [`mma`](Self::mma) for the descriptors of A and B, with their scales in tensor memory. A cell there has four,
    /// and this MMA's start at the byte `first`.
    #[track_caller]
    pub fn scaled_mma(
        self,
        builder: &mut BodyBuilder<'_>,
        d: impl IntoAddress,
        [a, b]: [Register; 2],
        ([of_a, of_b], first): ([Operand; 2], u32),
        accumulate: impl Into<Operand>,
    ) {
        let both = self.opcode().and_then(|opcode| Ok((opcode, self.instruction_descriptor()?)));
        if let Some((opcode, descriptor)) = builder.checked(both) {
            let descriptor =
                InstructionDescriptor(descriptor).with_both(InstructionDescriptor::FIRST_SCALE, [first % 4; 2]);
            let descriptor = builder.mov_imm_u32(descriptor.0);
            builder.emit(opcode.name(), (d.into_address(), a, b, descriptor, of_a, of_b, accumulate));
        }
    }
}
