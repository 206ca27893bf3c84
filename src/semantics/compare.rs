//! Comparisons and selection.

use super::float::Flags;
use super::function::{Function, by_float, by_integer, by_word, define};
use super::{Format, ones};
use crate::isa::{Modifier as M, Opcode, op};
use crate::types::PtxType;

pub(super) fn first_result(opcode: Opcode) -> Option<Function> {
    let (ty, flags) = (opcode.ty(), Flags::of(opcode));
    match opcode.mnemonic() {
        op::SETP => comparison(opcode, outcomes(opcode)?, [1, 0]),
        op::SET => {
            let count = Format::packed_in(*opcode.types().get(1)?).map_or(1, |(_, count)| count);
            let truth = Format::packed_in(ty).map_or(ones(ty.bits() / count), |(format, _)| format.one()) as u32;
            comparison(opcode, outcomes(opcode)?, [truth, truth << 16])
        }
        op::SELP => by_word!(ty, define!(|a: T, b: T, predicate: bool| if predicate { a } else { b })),
        op::SLCT if opcode.types()[1] == PtxType::S32 => {
            by_word!(ty, define!(|a: T, b: T, c: i32| if c >= 0 { a } else { b }))
        }
        op::SLCT => by_word!(ty, define!(|a: T, b: T, c: u32| if flags.read(Format::F32, c) >= 0.0 { a } else { b })),
        _ => class_test(opcode),
    }
}

/// The opposite comparison or, for packed types, that of the upper halves.
pub(super) fn second_result(opcode: Opcode) -> Option<Function> {
    match Format::packed_in(opcode.ty()) {
        Some((_, 2)) => comparison(opcode, outcomes(opcode)?, [0, 1]),
        _ => comparison(opcode, outcomes(opcode)?.map(|holds| !holds), [1, 0]),
    }
}

/// Whether a comparison holds when its sources are less, equal, greater and unordered.
fn outcomes(opcode: Opcode) -> Option<[bool; 4]> {
    let test = *opcode.known_modifiers().first()?;
    let [less, equal, greater] = match test {
        M::Eq | M::Equ => [false, true, false],
        M::Ne | M::Neu => [true, false, true],
        M::Lt | M::Ltu | M::Lo => [true, false, false],
        M::Le | M::Leu | M::Ls => [true, true, false],
        M::Gt | M::Gtu | M::Hi => [false, false, true],
        M::Ge | M::Geu | M::Hs => [false, true, true],
        M::Num => [true; 3],
        M::Nan => [false; 3],
        _ => return None,
    };
    Some([less, equal, greater, matches!(test, M::Equ | M::Neu | M::Ltu | M::Leu | M::Gtu | M::Geu | M::Nan)])
}

/// Each element for which the comparison holds, once it is combined with the predicate, adds its own of `truths`.
fn comparison(opcode: Opcode, outcomes: [bool; 4], truths: [u32; 2]) -> Option<Function> {
    let (ty, flags) = (*opcode.types().last()?, Flags::of(opcode));
    let combined = |holds: bool, predicate: bool| match opcode.which(&[M::And, M::Or, M::Xor]) {
        Some(M::And) => holds & predicate,
        Some(M::Or) => holds | predicate,
        Some(_) => holds ^ predicate,
        None => holds,
    };
    // A bit for each outcome, first with a predicate that is false.
    let table = (0..8).fold(0u32, |table, at| table | u32::from(combined(outcomes[at % 4], at >= 4)) << at);
    macro_rules! element {
        ($a:expr, $b:expr, $predicate:expr, $truth:expr) => {{
            let (a, b) = ($a, $b);
            let outcome = 3 - 3 * u32::from(a < b) - 2 * u32::from(a == b) - u32::from(a > b);
            (table >> (outcome + 4 * $predicate) & 1).wrapping_neg() & $truth
        }};
    }
    match Format::packed_in(ty) {
        None => by_integer!(ty, define!(|a: T, b: T, c: u32| element!(a, b, c, truths[0]))),
        Some((Format::F64, _)) => define!(|a: f64, b: f64, c: u32| element!(a, b, c, truths[0])),
        Some(_) => by_float!(
            ty,
            define!(|a: u32, b: u32, c: u32| {
                let read = |bits: u32| flags.read(FORMAT, bits & u32::MAX >> (32 - BITS));
                let upper = if COUNT == 2 { element!(read(a >> 16), read(b >> 16), c, truths[1]) } else { 0 };
                element!(read(a), read(b), c, truths[0]) | upper
            })
        ),
    }
}

fn class_test(opcode: Opcode) -> Option<Function> {
    let format = Format::of(opcode.ty())?;
    // For zero or a normal number, which the ISA counts as one class, and for a subnormal, an infinity and a NaN.
    let [normal, subnormal, infinite, nan] = match opcode.known_modifiers().first()? {
        M::Finite => [true, true, false, false],
        M::Infinite => [false, false, true, false],
        M::Number => [true, true, true, false],
        M::Notanumber => [false, false, false, true],
        M::Normal => [true, false, false, false],
        _ => [false, true, false, false],
    };
    define!(|a: u64| {
        let (value, is_subnormal) = (format.decode(a), format.is_subnormal(a));
        normal & value.is_finite() & !is_subnormal
            | subnormal & is_subnormal
            | infinite & value.is_infinite()
            | nan & value.is_nan()
    })
}
