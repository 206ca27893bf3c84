//! What each pure instruction computes for one thread.
//!
//! Static analysis, folding and `sim` all evaluate through [`Scalar`], so they cannot disagree.

mod bits;
mod compare;
mod convert;
mod exact;
mod float;
mod format;
mod integer;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

pub(crate) use compare::outcomes;
pub(crate) use convert::decode_ue8m0;
pub(crate) use exact::fused_multiply_add;
pub(crate) use format::{Format, Rounding};

use crate::isa::{Direction, Effect, Opcode, OperandKind};
use crate::types::PtxType;

/// The most sources that a scalar operation has.
pub(crate) const MAX_SOURCES: usize = 5;

type Sources = [u64; MAX_SOURCES];
type Function = Arc<dyn Fn(Sources) -> u64 + Send + Sync>;

fn function(body: impl Fn(Sources) -> u64 + Send + Sync + 'static) -> Option<Function> {
    Some(Arc::new(body))
}

/// Modifiers besides types. One that is missing here makes its instruction unknown, so it cannot be ignored.
const MODELLED: &str = "rn rna rz rm rp rs rni rzi rmi rpi ftz sat satfinite relu approx full lo hi wide NaN xorsign \
    abs eq ne lt le gt ge ls hs equ neu ltu leu gtu geu num nan and or xor finite infinite number notanumber normal \
    subnormal l r clamp wrap f4e b4e rc8 ecl ecr rc16 shiftamt scaled::n2::ue8m0";

fn is_modelled(opcode: Opcode) -> bool {
    let is_known = |word: &&str| PtxType::from_name(word).is_some() || MODELLED.split(' ').any(|known| known == *word);
    opcode.modifiers().iter().all(is_known)
}

/// An operation with its modifiers decoded.
#[derive(Clone)]
pub(crate) struct Scalar {
    function: Function,
    source_masks: Sources,
    result_mask: u64,
}

impl Scalar {
    /// The first result of a pure instruction whose operands are all scalars of at most 64 bits.
    pub(crate) fn of(opcode: Opcode) -> Option<Self> {
        let is_scalar = |spec: &crate::isa::OperandSpec| {
            spec.kind() == OperandKind::Value && spec.count().is_none() && spec.ty().bits() <= 64
        };
        if opcode.effect() != Effect::Pure || !opcode.operands().iter().all(is_scalar) || !is_modelled(opcode) {
            return None;
        }
        let function = match opcode.family() {
            "mov" => function(|[a, ..]| a),
            "cvt" => convert::convert(opcode),
            "cvt.pack" => convert::pack(opcode),
            "setp" | "set" | "selp" | "slct" | "testp" => compare::first_result(opcode),
            _ if Format::packed_in(opcode.ty()).is_some() => float::operation(opcode),
            _ => integer::operation(opcode).or_else(|| bits::operation(opcode)),
        }?;
        Some(Self::new(opcode, function, opcode.operands().first()?.ty()))
    }

    /// The predicate after the bar in `setp p|q` and `lop3 d|p`.
    pub(crate) fn paired_with(opcode: Opcode) -> Option<Self> {
        let function = match opcode.family() {
            "setp" => compare::second_result(opcode),
            "lop3" => bits::lop3_predicate(opcode),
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
        let mut source_masks = [1; MAX_SOURCES];
        let sources = opcode.operands().iter().filter(|spec| spec.direction() == Direction::Read);
        source_masks.iter_mut().zip(sources).for_each(|(mask, spec)| *mask = ones(spec.ty().bits()));
        Self { function, source_masks, result_mask: ones(result.bits()) }
    }

    /// The result for these sources, in the table's order. Bits above a source's width are ignored, and the result
    /// is zero-extended.
    pub(crate) fn eval(&self, sources: &[u64]) -> u64 {
        let sources = std::array::from_fn(|at| sources.get(at).map_or(0, |source| source & self.source_masks[at]));
        (self.function)(sources) & self.result_mask
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scalar").finish_non_exhaustive()
    }
}

/// A mask of the low `bits` bits.
pub(crate) const fn ones(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// The low `bits` bits as a signed number. `bits` is 1 to 64.
pub(crate) const fn sign_extend(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

/// Applies `each` to every element of `bits` bits in packed sources.
fn packed(count: u32, bits: u32, each: impl Fn(Sources) -> u64 + Send + Sync + 'static) -> Option<Function> {
    if count == 1 {
        return function(each);
    }
    function(move |sources| {
        let element = |shift: u32| (each(sources.map(|source| source >> shift & ones(bits))) & ones(bits)) << shift;
        (0..count).fold(0, |result, index| result | element(index * bits))
    })
}
