//! What an instruction makes of values that are known only in part.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::value::{Known, LaneValues, Lanes, Shifts};
use crate::analysis::uniformity::{self, Uniformity};
use crate::ir::{Opcode, Operand, Operation, PtxFunction, PtxType, SpecialReg, Variable};
use crate::isa::{Direction, Effect, Mnemonic, Modifier, op};
use crate::semantics::{MAX_SOURCES, Scalar, ones, sign_extend};

/// A right shift brings a wrap-around at bit 32 down towards the bits of a shared address. This far it stays above them.
const SAFE_RIGHT_SHIFT: u64 = 8;

pub(super) struct Evaluator<'a> {
    function: &'a PtxFunction,
    block: Option<[u32; 3]>,
    pub(super) warp: u32,
    /// Whether every shared array is taken to lie at 0, so that addresses are offsets.
    pub(super) gives_offsets: bool,
    pub(super) shifts: Shifts,
    variables: FxHashMap<*const Variable, LaneValues>,
    constants: FxHashMap<u64, LaneValues>,
    scalars: FxHashMap<Opcode, Option<Scalar>>,
}

fn zip(a: &Lanes, b: &Lanes, combine: impl Fn(u64, u64) -> u64) -> Lanes {
    std::array::from_fn(|lane| combine(a[lane], b[lane]))
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(function: &'a PtxFunction, block: Option<[u32; 3]>) -> Self {
        let (shifts, variables, constants, scalars) = Default::default();
        Self { function, block, warp: 0, gives_offsets: false, shifts, variables, constants, scalars }
    }

    /// Where ptxas puts a variable is its own affair; only the alignment is certain.
    pub(super) fn address_of(&mut self, variable: &Arc<Variable>) -> LaneValues {
        if self.gives_offsets && variable.space.is_shared() {
            return LaneValues::exact(|_| 0);
        }
        let place = || self.shifts.uniform(variable.alignment().trailing_zeros());
        self.variables.entry(Arc::as_ptr(variable)).or_insert_with(place).clone()
    }

    fn special(&mut self, special: SpecialReg) -> LaneValues {
        use SpecialReg::*;
        let first = u64::from(self.warp) * 32;
        match (special, self.block.map(|extents| extents.map(u64::from))) {
            (TidX, Some([x, ..])) => LaneValues::exact(|lane| (first + lane) % x),
            (TidY, Some([x, y, _])) => LaneValues::exact(|lane| (first + lane) / x % y),
            (TidZ, Some([x, y, _])) => LaneValues::exact(|lane| (first + lane) / (x * y)),
            (NtidX, Some([size, ..])) | (NtidY, Some([_, size, _])) | (NtidZ, Some([.., size])) => {
                LaneValues::exact(|_| size)
            }
            (TidX, None) => LaneValues::exact(|lane| first + lane),
            (NtidX, None) => self.shifts.uniform(5),
            (LaneId, _) => LaneValues::exact(|lane| lane),
            // Without a block size, a warp is taken to lie along x.
            (TidY | TidZ, None) => self.shifts.uniform(0),
            _ if uniformity::varies_by_lane(special) => LaneValues::Unknown,
            _ => self.shifts.uniform(0),
        }
    }

    pub(super) fn operand(
        &mut self,
        operand: &Operand,
        ty: PtxType,
        registers: &dyn Fn(&Operand) -> LaneValues,
    ) -> LaneValues {
        match operand {
            Operand::Register(_) => registers(operand),
            Operand::Immediate(constant) => self
                .constants
                .entry(constant.bits_as(ty))
                .or_insert_with_key(|&bits| LaneValues::exact(|_| bits))
                .clone(),
            Operand::Special(special) => self.special(*special),
            Operand::Variable(variable, offset) => offset_by(&self.address_of(variable), *offset),
            Operand::Not(_) => match registers(operand).known() {
                Some(known) => LaneValues::new(known.lanes.map(|lane| lane ^ 1), known.shift),
                None => LaneValues::Unknown,
            },
            // Of these it matters only whether the lanes agree.
            other
                if other
                    .elements()
                    .iter()
                    .all(|part| part.leaf_register().is_none() || registers(part).is_uniform()) =>
            {
                self.shifts.uniform(0)
            }
            _ => LaneValues::Unknown,
        }
    }

    /// The value of the instruction's result. If it has several, each is at best some number that the lanes share.
    pub(super) fn result(&mut self, operation: &Operation, registers: &dyn Fn(&Operand) -> LaneValues) -> LaneValues {
        let opcode = operation.opcode();
        let read = operation.described().filter(|(spec, _)| spec.direction() == Direction::Read);
        let sources: Vec<LaneValues> =
            read.map(|(spec, operand)| self.operand(operand, spec.ty(), registers)).collect();
        let result = operation.operands().first().and_then(Operand::register).filter(|result| result.lanes() == 1);
        let precise = match (opcode.effect(), result) {
            (Effect::Pure, Some(result)) => self.arithmetic(opcode, &sources, result.ty().bits()),
            (Effect::Collective, Some(_)) => shuffled(opcode, &sources),
            _ => None,
        };
        precise.unwrap_or_else(|| {
            if self.is_uniform(operation, &sources) { self.shifts.uniform(0) } else { LaneValues::Unknown }
        })
    }

    fn is_uniform(&self, operation: &Operation, sources: &[LaneValues]) -> bool {
        match uniformity::of(self.function, operation) {
            Uniformity::Always => true,
            Uniformity::WithSources => sources.iter().all(LaneValues::is_uniform),
            Uniformity::WithMembers => sources.last().is_none_or(LaneValues::is_uniform),
            Uniformity::Never => false,
        }
    }

    fn arithmetic(&mut self, opcode: Opcode, sources: &[LaneValues], bits: u32) -> Option<LaneValues> {
        if let (op::SELP, [if_true, if_false, choice]) = (opcode.mnemonic(), sources) {
            return Some(match choice.true_lanes() {
                Some(u32::MAX) => if_true.clone(),
                Some(0) => if_false.clone(),
                _ if [if_true, if_false].contains(&&LaneValues::Unset) => LaneValues::Unknown,
                Some(lanes) => if_true.mixed(lanes, if_false, !lanes),
                None if choice.is_uniform() => if_true.either(if_false, bits, &mut self.shifts),
                None => if_true.mixed(u32::MAX, if_false, u32::MAX),
            });
        }
        if self.gives_offsets && opcode.is(op::CVTA) && opcode.space().is_shared() {
            return sources.first().cloned();
        }
        let (known, low): (Vec<&Known>, Vec<u32>) = sources.iter().map(LaneValues::low_bits).collect::<Option<_>>()?;
        let is_whole = low.iter().all(|&bits| bits == u64::BITS);
        if is_whole
            && known.iter().all(|source| source.shift.is_none())
            && let Some(scalar) = self.scalars.entry(opcode).or_insert_with(|| Scalar::of(opcode))
        {
            let (ty, mut inputs) = (opcode.operands()[0].ty(), [&[0; 32]; MAX_SOURCES]);
            inputs.iter_mut().zip(&known).for_each(|(input, source)| *input = &source.lanes);
            let mut lanes = scalar.eval_lanes(inputs);
            lanes.iter_mut().for_each(|lane| *lane = extended(*lane, ty) & ones(bits));
            return Some(LaneValues::new(lanes, None));
        }
        let is_integer = |ty: &PtxType| (ty.is_integer() || *ty == ty.untyped()) && (32..=64).contains(&ty.bits());
        if opcode.is(op::MOV) {
            return sources.first().cloned();
        }
        if !opcode.types().iter().all(is_integer) || opcode.uses_any(&[Modifier::Sat, Modifier::Hi]) {
            return None;
        }
        let low = if is_whole { u64::BITS } else { low_bits_after(opcode, &known, &low)? };
        let Known { lanes, shift } = self.linear(opcode, &known)?;
        Some(LaneValues::in_low_bits(lanes.map(|lane| lane & ones(bits)), shift, low))
    }

    /// The operations under which the distances between lanes stay known.
    fn linear(&mut self, opcode: Opcode, sources: &[&Known]) -> Option<Known> {
        let source_type = *opcode.types().last()?;
        let widened = |known: &Known| {
            // With a shift, the lanes are distances, which may be negative.
            let ty = if known.shift.is_some() && source_type.bits() == 32 { PtxType::S32 } else { source_type };
            Known { lanes: known.lanes.map(|lane| extended(lane, ty)), shift: known.shift }
        };
        let count = |known: &Known| {
            (known.shift.is_none() && known.is_uniform()).then_some(known.lanes[0]).filter(|&count| count < 32)
        };
        match (opcode.mnemonic(), sources) {
            (op::CVT, [a]) => Some(widened(a)),
            (op::CVTA, [a]) => Some(Known { lanes: a.lanes, shift: self.shifts.fresh(a.certain_bits().min(10)) }),
            (op::ADD, [a, b]) => Some(self.sum(a, b, u64::wrapping_add)),
            (op::SUB, [a, b]) => Some(self.sum(a, b, u64::wrapping_sub)),
            (op::MUL, [a, b]) => self.product(&widened(a), &widened(b)),
            (op::MAD, [a, b, c]) => {
                self.product(&widened(a), &widened(b)).map(|product| self.sum(&product, c, u64::wrapping_add))
            }
            (op::SHL, [a, by]) => self.product(a, &Known { lanes: [1 << count(by)?; 32], shift: None }),
            (op::SHR, [a, by]) => {
                let by = count(by).filter(|&by| by <= SAFE_RIGHT_SHIFT.min(a.certain_bits().into()))?;
                let lanes = widened(a).lanes.map(|lane| (lane as i64 >> by) as u64);
                Some(Known { lanes, shift: self.shifts.fresh(a.certain_bits() - by as u32) })
            }
            (name @ (op::AND | op::OR | op::XOR), [a, b]) => self.bitwise(name, a, b, source_type.bits()),
            _ => None,
        }
    }

    fn sum(&mut self, a: &Known, b: &Known, combine: fn(u64, u64) -> u64) -> Known {
        let shift = if b.shift.is_none() { a.shift } else { self.shifts.fresh(a.certain_bits().min(b.certain_bits())) };
        Known { lanes: zip(&a.lanes, &b.lanes, combine), shift }
    }

    /// A shift may be multiplied only by what all lanes share.
    fn product(&mut self, a: &Known, b: &Known) -> Option<Known> {
        let mut zeros = None;
        for (shifted, factor) in [(a, b), (b, a)].into_iter().filter(|(shifted, _)| shifted.shift.is_some()) {
            let term = factor.is_uniform().then(|| shifted.certain_bits() + factor.zero_bits())?;
            zeros = Some(zeros.map_or(term, |zeros: u32| zeros.min(term)));
        }
        Some(Known {
            lanes: zip(&a.lanes, &b.lanes, u64::wrapping_mul),
            shift: zeros.and_then(|zeros| self.shifts.fresh(zeros)),
        })
    }

    /// The bits below the shifts are certain. Above them, the result is known only if it is the same in all lanes or
    /// one operand leaves the other as it is.
    fn bitwise(&mut self, name: Mnemonic, a: &Known, b: &Known, bits: u32) -> Option<Known> {
        let (a, b) = if a.shift.is_some() { (a, b) } else { (b, a) };
        let certain = a.certain_bits().min(b.certain_bits());
        let (low, high) = (ones(certain), ones(bits) & !ones(certain));
        let lanes = zip(&a.lanes, &b.lanes, |x, y| match name {
            op::AND => x & y,
            op::OR => x | y,
            _ => x ^ y,
        });
        let high_bits_are = |known: &Known, wanted: u64| known.lanes.iter().all(|lane| lane & high == wanted & high);
        match (name, b.shift) {
            (op::AND, None) if high_bits_are(b, 0) => Some(Known { lanes, shift: None }),
            (op::AND, None) if high_bits_are(b, high) => Some(Known { lanes, shift: a.shift }),
            (op::OR | op::XOR, None) if high_bits_are(b, 0) => Some(Known { lanes, shift: a.shift }),
            _ if high_bits_are(a, a.lanes[0]) && high_bits_are(b, b.lanes[0]) => {
                let zeros = if name == op::AND { certain.max(a.zero_bits()).max(b.zero_bits()) } else { certain };
                Some(Known { lanes: lanes.map(|lane| lane & low), shift: self.shifts.fresh(zeros) })
            }
            _ => None,
        }
    }
}

/// The low bits of a result that are known, if those of its sources are known in only `low` of them.
fn low_bits_after(opcode: Opcode, sources: &[&Known], low: &[u32]) -> Option<u32> {
    let scaled = |at: usize, by: usize| low[at] + sources[by].zero_bits().min(low[by]);
    let bits = match (opcode.mnemonic(), low) {
        (op::CVT | op::CVTA | op::ADD | op::SUB, _) => low.iter().copied().min()?,
        (op::MUL | op::MAD, [_, _, added @ ..]) => added.iter().copied().fold(scaled(0, 1).min(scaled(1, 0)), u32::min),
        (op::SHL, [bits, u64::BITS]) => bits + sources[1].lanes[0].min(32) as u32,
        _ => return None,
    };
    Some(bits.min(u64::BITS - 1))
}

/// The low bits of `value` as a number of type `ty`, in 64 bits.
#[inline(always)]
fn extended(value: u64, ty: PtxType) -> u64 {
    if ty.is_signed() { sign_extend(value, ty.bits()) as u64 } else { value & ones(ty.bits()) }
}

pub(super) fn offset_by(value: &LaneValues, bytes: i64) -> LaneValues {
    value.low_bits().map_or(LaneValues::Unknown, |(known, bits)| {
        LaneValues::in_low_bits(known.lanes.map(|lane| lane.wrapping_add_signed(bytes)), known.shift, bits)
    })
}

/// `shfl.idx` across the whole warp, with which compilers make the warp's index uniform.
fn shuffled(opcode: Opcode, sources: &[LaneValues]) -> Option<LaneValues> {
    let [value, from, clamp, ..] = sources else { return None };
    let (value, from) = (value.known()?, from.known().filter(|from| from.shift.is_none())?);
    let whole_warp = opcode.is(op::SHFL) && opcode.uses(Modifier::Idx) && *clamp == LaneValues::exact(|_| 31);
    whole_warp.then(|| LaneValues::new(from.lanes.map(|lane| value.lanes[lane as usize % 32]), value.shift))
}
