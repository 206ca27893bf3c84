//! What each pure instruction computes for one thread.
//!
//! Static analysis, folding and `sim` all evaluate through [`Scalar`], so they cannot disagree.

mod approximate;
mod bits;
mod compare;
mod convert;
mod exact;
mod float;
mod format;
mod function;
mod integer;
mod packing;
#[cfg(test)]
mod tests;
mod video;

use std::fmt;

pub(crate) use convert::decode_ue8m0;
pub(crate) use exact::fused_multiply_add;
pub(crate) use float::chosen;
pub(crate) use format::{Format, Rounding};
use function::{Function, Masks, by_word, define};
pub(crate) use function::{MAX_SOURCES, RowOperands};
pub(crate) use packing::Packing;
pub(crate) use video::{VideoOperands, is_video};

use crate::isa::{Direction, Effect, Opcode, OperandKind, OperandSpec, op};
use crate::lanes::simd::Simd;
use crate::lanes::{self, Row};
use crate::types::PtxType;

/// An operation with its modifiers decoded.
#[derive(Clone)]
pub(crate) struct Scalar {
    function: Function,
    masks: Masks,
}

impl Scalar {
    /// The first result of a pure instruction whose operands are all scalars of at most 64 bits.
    pub(crate) fn of(opcode: Opcode) -> Option<Self> {
        let is_scalar =
            |spec: &OperandSpec| spec.kind() == OperandKind::Value && spec.count().is_none() && spec.ty().bits() <= 64;
        if opcode.effect() != Effect::Pure || !opcode.operands().iter().all(is_scalar) || !opcode.is_modelled() {
            return None;
        }
        let function = match opcode.mnemonic() {
            op::MOV => by_word!(opcode.ty(), define!(|a: T| a)),
            op::CVT => convert::convert(opcode),
            op::CVT_PACK => convert::pack(opcode),
            op::SETP | op::SET | op::SELP | op::SLCT | op::TESTP => compare::first_result(opcode),
            _ if Format::packed_in(opcode.ty()).is_some() => float::operation(opcode),
            _ => integer::operation(opcode).or_else(|| bits::operation(opcode)),
        }?;
        Some(Self::new(opcode, function, opcode.operands().first()?.ty()))
    }

    /// A video instruction, which its opcode alone does not define.
    pub(crate) fn of_video(opcode: Opcode, operands: &VideoOperands) -> Option<Self> {
        Some(Self::of_words(video::operation(opcode, operands)?, PtxType::B32))
    }

    /// A conversion of four values. Its sources are those, and then the random bits.
    pub(crate) fn of_four(opcode: Opcode) -> Option<Self> {
        Some(Self::of_words(convert::four(opcode)?, opcode.ty()))
    }

    fn of_words(function: Function, result: PtxType) -> Self {
        Self { function, masks: Masks { sources: [ones(32); MAX_SOURCES], result: ones(result.bits()) } }
    }

    /// The predicate after the bar in `setp p|q` and `lop3 d|p`.
    pub(crate) fn paired_with(opcode: Opcode) -> Option<Self> {
        let function = match opcode.mnemonic() {
            op::SETP => compare::second_result(opcode),
            op::LOP3 => bits::lop3_predicate(opcode),
            _ => None,
        }?;
        Some(Self::new(opcode, function, PtxType::Pred))
    }

    /// The result and the carry out of `add.cc`, `subc`, `madc` and so on. The carry in is one more source.
    pub(crate) fn with_carry(opcode: Opcode) -> Option<[Self; 2]> {
        let [sum, carry] = integer::carrying(opcode)?;
        Some([Self::new(opcode, sum, opcode.ty()), Self::new(opcode, carry, PtxType::Pred)])
    }

    fn new(opcode: Opcode, function: Function, result: PtxType) -> Self {
        let mut masks = Masks { sources: [1; MAX_SOURCES], result: ones(result.bits()) };
        let sources = opcode.operands().iter().filter(|spec| spec.direction() == Direction::Read);
        masks.sources.iter_mut().zip(sources).for_each(|(mask, spec)| *mask = ones(spec.ty().bits()));
        Self { function, masks }
    }

    /// The bits that each source has, and those of the result.
    pub(crate) fn masks(&self) -> ([u64; MAX_SOURCES], u64) {
        (self.masks.sources, self.masks.result)
    }

    /// The result for these sources, in the table's order. Bits above a source's width are ignored, and the result
    /// is zero-extended.
    #[inline]
    pub(crate) fn eval(&self, sources: &[u64]) -> u64 {
        let sources = std::array::from_fn(|at| sources.get(at).map_or(0, |source| source & self.masks.sources[at]));
        self.function.eval(sources) & self.masks.result
    }

    /// The same in every lane.
    pub(crate) fn eval_lanes(&self, sources: [&[u64; 32]; MAX_SOURCES]) -> [u64; 32] {
        const RESULT: usize = 2 * MAX_SOURCES;
        let mut rows = [[0; 32]; RESULT + 2];
        for ((source, mask), [low, high]) in sources.iter().zip(self.masks.sources).zip(rows.as_chunks_mut().0) {
            (*low, *high) =
                (lanes::row(|lane| source[lane] as u32), lanes::row(|lane| ((source[lane] & mask) >> 32) as u32));
        }
        let sources = std::array::from_fn(|at| [2 * at, 2 * at + 1]);
        self.eval_rows(
            &mut rows,
            &RowOperands { sources, result: RESULT, is_steady: [false; MAX_SOURCES] },
            lanes::ALL,
            Simd::detect(),
        );
        std::array::from_fn(|lane| u64::from(rows[RESULT + 1][lane]) << 32 | u64::from(rows[RESULT][lane]))
    }

    /// The same for these lanes of a warp's registers.
    #[inline(always)]
    pub(crate) fn eval_rows(&self, registers: &mut [Row], operands: &RowOperands, lanes: u32, simd: Simd) {
        self.function.eval_rows(&self.masks, registers, operands, lanes, simd);
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scalar").finish_non_exhaustive()
    }
}

/// A mask of the low `bits` bits.
#[inline(always)]
pub(crate) const fn ones(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// The low `bits` bits as a signed number. `bits` is 1 to 64.
#[inline(always)]
pub(crate) const fn sign_extend(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}
