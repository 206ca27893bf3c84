//! Instructions that [`Scalar`] defines. The common ones have operations that work on all lanes at once.

use super::Decoder;
use super::operands::{Target, value};
use crate::ir::Operation;
use crate::isa::Direction;
use crate::semantics::{Scalar, outcomes};
use crate::sim::lanes::Slot;
use crate::sim::program::{Detail, Kind, Value, ZERO};
use crate::types::PtxType::{self, BF16, BF16x2, F16, F16x2, F32, F64, Pred, S32};

fn sources(decoder: &mut Decoder, operation: &Operation) -> Option<Vec<Value>> {
    let read = operation.described().filter(|(spec, _)| spec.direction() == Direction::Read);
    read.map(|(spec, operand)| Some(value(decoder.source(operand, spec.ty())?, spec.ty()))).collect()
}

pub(super) fn scalar(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, sources, targets) = (operation.opcode(), sources(decoder, operation)?, decoder.outputs(operation)?);
    let (target, ty) = (*targets.first()?, opcode.operands()[0].ty());
    if let Some(second) = targets.get(1) {
        let results = [value(target.slot, ty), value(second.slot, Pred)];
        both(decoder, [Scalar::of(opcode)?, Scalar::paired_with(opcode)?], results, sources);
        return Some(());
    }
    let slots = std::array::from_fn(|at| sources.get(at).map_or(ZERO, |source| source.slot));
    let is_widened = target.bits > ty.bits();
    if !decoder.options.fast_paths || is_widened || fast(decoder, operation, target, slots).is_none() {
        decoder.other(Detail::Scalar { scalar: Scalar::of(opcode)?, result: value(target.slot, ty), sources });
        if is_widened {
            decoder.extract(target, target.slot, 0, ty.bits(), ty.is_signed());
        }
    }
    Some(())
}

pub(super) fn carrying(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, mut sources) = (operation.opcode(), sources(decoder, operation)?);
    sources.push(value(decoder.carry, Pred));
    let carry_out = if opcode.has("cc") { decoder.carry } else { decoder.slots.scratch(1) };
    let results = [decoder.output(operation)?, value(carry_out, Pred)];
    both(decoder, Scalar::with_carry(opcode)?, results, sources);
    Some(())
}

/// Computes a result and a predicate, either of which may also be a source.
fn both(decoder: &mut Decoder, [first, second]: [Scalar; 2], [result, predicate]: [Value; 2], sources: Vec<Value>) {
    let held = decoder.slots.scratch(1);
    decoder.other(Detail::Scalar { scalar: second, result: value(held, Pred), sources: sources.clone() });
    decoder.other(Detail::Scalar { scalar: first, result, sources });
    decoder.emit(Kind::Move, predicate.slot, [held]);
}

/// Emits operations on whole rows, or nothing if the instruction has none.
fn fast(decoder: &mut Decoder, operation: &Operation, target: Target, [a, b, c]: [Slot; 3]) -> Option<()> {
    let (opcode, d) = (operation.opcode(), target.slot);
    let (ty, is_wide) = (opcode.ty(), opcode.ty().bits() == 64);
    let words: Vec<&str> = opcode.modifiers().iter().copied().filter(|it| PtxType::from_name(it).is_none()).collect();
    let mut by_rows =
        |kind: Kind| (0..=usize::from(is_wide)).for_each(|row| decoder.emit(kind, d + row, [a + row, b + row]));
    match (opcode.family(), opcode.types()) {
        ("and", _) => by_rows(Kind::And),
        ("or", _) => by_rows(Kind::Or),
        ("xor", _) => by_rows(Kind::Xor),
        ("mov", _) if is_wide => decoder.emit(Kind::Pair, d, [a, a + 1]),
        ("mov", _) => decoder.emit(Kind::Move, d, [a]),
        ("selp", _) => {
            (0..=usize::from(is_wide)).for_each(|row| decoder.emit(Kind::Select, d + row, [a + row, b + row, c]))
        }
        ("not", _) if !is_wide => {
            let ones = decoder.number(if ty == Pred { 1 } else { u32::MAX });
            decoder.emit(Kind::Xor, d, [a, ones]);
        }
        ("setp", _) if words.len() == 1 => {
            let kind = match (ty, ty.bits(), ty.is_signed()) {
                (F32, ..) => Kind::CompareF32,
                _ if !ty.is_integer() && ty != ty.untyped() => return None,
                (_, 32, false) => Kind::Compare,
                (_, 32, true) => Kind::CompareSigned,
                (_, 64, false) => Kind::Compare64,
                (_, 64, true) => Kind::CompareSigned64,
                _ => return None,
            };
            let accepted = outcomes(opcode)?.iter().rfold(0, |bits, &holds| bits << 1 | usize::from(holds));
            decoder.emit(kind, d, [a, b, accepted]);
        }
        ("cvt", &[to, from]) => return conversion(decoder, (to, from, &words), target, [a, b]),
        ("min" | "max", _) if opcode.operands().len() > 3 => return None,
        (family, [F32]) => return single(decoder, family, &words, d, [a, b, c]),
        (family, [F64]) if matches!(words[..], [] | ["rn"]) => {
            let kinds = [("add", Kind::AddF64), ("mul", Kind::MultiplyF64), ("fma", Kind::FusedF64)];
            decoder.emit(kinds.iter().find(|(name, _)| *name == family)?.1, d, [a, b, c]);
        }
        ("bfe", _) if !is_wide => {
            let [start, length] = ["start", "length"].map(|name| operation.operand(name)?.integer());
            let (start, length) = start.zip(length).filter(|&(start, length)| length > 0 && start + length <= 32)?;
            decoder.extract(target, a, start as u32, length as u32, ty.is_signed());
        }
        (family, [_]) if ty.is_integer() || ty == ty.untyped() => {
            let (kind, sources) = if family == "neg" { ("sub", [ZERO, a, c]) } else { (family, [a, b, c]) };
            decoder.emit(integer(kind, &words, ty)?, d, sources);
        }
        _ => return None,
    }
    Some(())
}

fn integer(family: &str, words: &[&str], ty: PtxType) -> Option<Kind> {
    let by_sign = |unsigned, signed| if ty.is_signed() { signed } else { unsigned };
    Some(match (family, words, ty.bits()) {
        ("add", [], 16 | 32) => Kind::Add,
        ("sub", [], 16 | 32) => Kind::Subtract,
        ("mul", ["lo"], 16 | 32) => Kind::Multiply,
        ("mad", ["lo"], 16 | 32) => Kind::MultiplyAdd,
        ("mul", ["hi"], 32) if !ty.is_signed() => Kind::MultiplyHigh,
        ("shl", [], 16 | 32) => Kind::ShiftLeft,
        ("shr", [], 32) => by_sign(Kind::ShiftRight, Kind::ShiftRightSigned),
        ("min", [], 32) => by_sign(Kind::Min, Kind::MinSigned),
        ("max", [], 32) => by_sign(Kind::Max, Kind::MaxSigned),
        ("mul" | "mad", ["wide"], 32) => by_sign(Kind::MultiplyAddWide, Kind::MultiplyAddWideSigned),
        ("add", [], 64) => Kind::Add64,
        ("sub", [], 64) => Kind::Subtract64,
        ("mul" | "mad", ["lo"], 64) => Kind::MultiplyAdd64,
        ("shl", [], 64) => Kind::ShiftLeft64,
        ("shr", [], 64) => by_sign(Kind::ShiftRight64, Kind::ShiftRightSigned64),
        _ => return None,
    })
}

fn single(decoder: &mut Decoder, family: &str, words: &[&str], d: Slot, mut sources: [Slot; 3]) -> Option<()> {
    if !words.iter().all(|word| matches!(*word, "rn" | "full" | "ftz")) {
        return None;
    }
    let (kind, count) = match family {
        "add" => (Kind::AddF32, 2),
        "sub" => (Kind::SubtractF32, 2),
        "mul" => (Kind::MultiplyF32, 2),
        "div" => (Kind::DivideF32, 2),
        "fma" | "mad" => (Kind::FusedF32, 3),
        "min" => (Kind::MinF32, 2),
        "max" => (Kind::MaxF32, 2),
        "neg" => (Kind::Xor, 1),
        "abs" => (Kind::And, 1),
        _ => return None,
    };
    if count == 1 {
        sources[1] = decoder.number(if kind == Kind::Xor { 1 << 31 } else { !(1 << 31) });
    }
    let flushes = words.contains(&"ftz");
    for source in sources.iter_mut().take(count).filter(|_| flushes) {
        *source = decoder.computed(Kind::FlushF32, [*source]);
    }
    decoder.emit(kind, d, sources);
    if flushes {
        decoder.emit(Kind::FlushF32, d, [d]);
    }
    Some(())
}

fn conversion(
    decoder: &mut Decoder,
    form: (PtxType, PtxType, &[&str]),
    target: Target,
    [a, b]: [Slot; 2],
) -> Option<()> {
    let narrowing = |to: PtxType| if matches!(to, F16 | F16x2) { Kind::F32ToHalf } else { Kind::F32ToBf16 };
    match form {
        (to, from, []) if to.is_integer() && from.is_integer() => {
            decoder.extract(target, a, 0, from.bits().min(to.bits()), from.is_signed());
        }
        (F32, S32, ["rn"]) => decoder.emit(Kind::SignedToF32, target.slot, [a]),
        (F32, F16, []) => decoder.emit(Kind::HalfToF32, target.slot, [a]),
        (to @ (F16 | BF16), F32, ["rn"]) => decoder.emit(narrowing(to), target.slot, [a]),
        (to @ (F16x2 | BF16x2), F32, ["rn"]) => {
            let [high, low] = [a, b].map(|source| decoder.computed(narrowing(to), [source]));
            decoder.emit(Kind::Join, target.slot, [low, high, 16]);
        }
        _ => return None,
    }
    Some(())
}
