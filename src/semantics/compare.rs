//! Comparisons and selection.

use std::cmp::Ordering;

use super::float::flusher;
use super::integer::Integer;
use super::{Format, Function, Sources, function, ones};
use crate::isa::Opcode;
use crate::types::PtxType;

pub(super) fn first_result(opcode: Opcode) -> Option<Function> {
    match opcode.family() {
        "setp" => {
            let (holds, combine) = (comparison(opcode)?, combiner(opcode));
            function(move |sources| combine(holds(sources, 0), sources[2]))
        }
        "set" => set(opcode).filter(|_| opcode.types().len() == 2),
        "selp" => function(|[a, b, predicate, ..]| if predicate == 1 { a } else { b }),
        "slct" if opcode.types()[1] == PtxType::S32 => function(|[a, b, c, ..]| if c as i32 >= 0 { a } else { b }),
        "slct" => {
            let flush = flusher(opcode, Format::F32);
            function(move |[a, b, c, ..]| if Format::F32.decode(flush(c)) >= 0.0 { a } else { b })
        }
        _ => class_test(opcode),
    }
}

/// The opposite comparison or, for packed types, that of the upper halves.
pub(super) fn second_result(opcode: Opcode) -> Option<Function> {
    let (holds, combine) = (comparison(opcode)?, combiner(opcode));
    match Format::packed_in(opcode.ty()) {
        Some((_, 2)) => function(move |sources| combine(holds(sources, 1), sources[2])),
        _ => function(move |sources| combine(!holds(sources, 0), sources[2])),
    }
}

/// Whether a comparison holds when its sources are less, equal, greater and unordered.
pub(crate) fn outcomes(opcode: Opcode) -> Option<[bool; 4]> {
    let word = *opcode.modifiers().first()?;
    let [less, equal, greater] = match word.strip_suffix('u').unwrap_or(word) {
        "eq" => [false, true, false],
        "ne" => [true, false, true],
        "lt" | "lo" => [true, false, false],
        "le" | "ls" => [true, true, false],
        "gt" | "hi" => [false, false, true],
        "ge" | "hs" => [false, true, true],
        "num" => [true; 3],
        "nan" => [false; 3],
        _ => return None,
    };
    Some([less, equal, greater, word == "nan" || word.ends_with('u')])
}

/// Compares the elements of `a` and `b` with a given index.
fn comparison(opcode: Opcode) -> Option<impl Fn(Sources, u32) -> bool + Copy + use<>> {
    let (ty, [less, equal, greater, unordered]) = (*opcode.types().last()?, outcomes(opcode)?);
    let (float, int) = (Format::packed_in(ty), Integer::of(ty));
    let flush = flusher(opcode, float.map_or(Format::F32, |(format, _)| format));
    Some(move |[a, b, ..]: Sources, element: u32| {
        let order = match float {
            Some((format, count)) => {
                let bits = ty.bits() / count;
                let value = |source: u64| format.decode(flush(source >> (element * bits) & ones(bits)));
                value(a).partial_cmp(&value(b))
            }
            None => Some(int.value(a).cmp(&int.value(b))),
        };
        match order {
            Some(Ordering::Less) => less,
            Some(Ordering::Equal) => equal,
            Some(Ordering::Greater) => greater,
            None => unordered,
        }
    })
}

fn combiner(opcode: Opcode) -> fn(bool, u64) -> u64 {
    match opcode.which(&["and", "or", "xor"]) {
        Some("and") => |holds, other| u64::from(holds) & other,
        Some("or") => |holds, other| u64::from(holds) | other,
        Some(_) => |holds, other| u64::from(holds) ^ other,
        None => |holds, _| u64::from(holds),
    }
}

fn set(opcode: Opcode) -> Option<Function> {
    let (holds, combine) = (comparison(opcode)?, combiner(opcode));
    let count = Format::packed_in(*opcode.types().last()?).map_or(1, |(_, count)| count);
    let bits = opcode.ty().bits() / count;
    let truth = Format::packed_in(opcode.ty()).map_or(ones(bits), |(format, _)| format.one());
    function(move |sources| {
        (0..count).fold(0, |result, at| result | (combine(holds(sources, at), sources[2]) * truth) << (at * bits))
    })
}

fn class_test(opcode: Opcode) -> Option<Function> {
    let format = Format::of(opcode.ty())?;
    let test: fn(f64, bool) -> bool = match *opcode.modifiers().first()? {
        "finite" => |value, _| value.is_finite(),
        "infinite" => |value, _| value.is_infinite(),
        "number" => |value, _| !value.is_nan(),
        "notanumber" => |value, _| value.is_nan(),
        // The ISA counts zero as normal.
        "normal" => |value, subnormal| value.is_finite() && !subnormal,
        _ => |_, subnormal| subnormal,
    };
    function(move |[a, ..]| test(format.decode(a), format.is_subnormal(a)).into())
}
