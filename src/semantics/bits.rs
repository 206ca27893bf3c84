//! Logic, shifts and bit fields.

use super::integer::Integer;
use super::{Function, Sources, function, ones, sign_extend};
use crate::isa::Opcode;

const NOT_FOUND: u64 = u32::MAX as u64;

pub(super) fn operation(opcode: Opcode) -> Option<Function> {
    let int @ Integer { bits, signed } = Integer::of(opcode.ty());
    let clamps = opcode.has("clamp");
    let amount = move |value: u64| if clamps { value.min(32) as u32 } else { value as u32 % 32 };
    match opcode.family() {
        "and" => function(|[a, b, ..]| a & b),
        "or" => function(|[a, b, ..]| a | b),
        "xor" => function(|[a, b, ..]| a ^ b),
        "not" => function(|[a, ..]| !a),
        "cnot" => function(|[a, ..]| u64::from(a == 0)),
        "lop3" => function(truth_table),
        "shl" => function(|[a, by, ..]| a.unbounded_shl(by as u32)),
        "shr" => function(move |[a, by, ..]| (int.value(a) >> by.min(64)) as u64),
        "shf" if opcode.has("l") => function(move |[low, high, by, ..]| (high << 32 | low) << amount(by) >> 32),
        "shf" => function(move |[low, high, by, ..]| (high << 32 | low) >> amount(by)),
        "prmt" => permute(opcode),
        "popc" => function(|[a, ..]| a.count_ones().into()),
        "clz" => function(move |[a, ..]| (a.leading_zeros() - (64 - bits)).into()),
        "brev" => function(move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        "bfind" => {
            let as_shift = opcode.has("shiftamt");
            function(move |[a, ..]| {
                let differing = if int.value(a) < 0 { !a & ones(bits) } else { a };
                differing.checked_ilog2().map_or(NOT_FOUND, |at| if as_shift { bits - 1 - at } else { at }.into())
            })
        }
        "fns" => function(|[mask, base, offset, ..]| nth_set_bit(mask, base, offset as i32).unwrap_or(NOT_FOUND)),
        "bfe" => function(move |[a, start, length, ..]| {
            low_bits((int.value(a) >> (start & 0xff).min(64)) as u64, (length as u32 & 0xff).min(64), signed)
        }),
        "bfi" => function(|[field, base, start, length, _]| {
            let start = start as u32 & 0xff;
            let mask = ones(length as u32 & 0xff).unbounded_shl(start);
            base & !mask | field.unbounded_shl(start) & mask
        }),
        "szext" => function(move |[a, width, ..]| low_bits(a, amount(width), signed)),
        "bmsk" => function(move |[start, length, ..]| ones(amount(length)) << amount(start)),
        _ => None,
    }
}

pub(super) fn lop3_predicate(opcode: Opcode) -> Option<Function> {
    let both = opcode.which(&["and", "or"])? == "and";
    function(move |sources @ [.., other]| {
        let any = u64::from(truth_table(sources) as u32 != 0);
        if both { any & other } else { any | other }
    })
}

fn truth_table([a, b, c, table, _]: Sources) -> u64 {
    let literal = |value: u64, row: u32, bit: u32| if row & bit == 0 { !value } else { value };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| result | literal(a, row, 4) & literal(b, row, 2) & literal(c, row, 1))
}

fn low_bits(value: u64, count: u32, signed: bool) -> u64 {
    if signed && count > 0 { sign_extend(value, count) as u64 } else { value & ones(count) }
}

fn nth_set_bit(mask: u64, base: u64, offset: i32) -> Option<u64> {
    let is_set = |at: &u64| mask >> at & 1 == 1;
    let skipped = (offset.unsigned_abs() as usize).saturating_sub(1);
    match offset {
        _ if base >= 32 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    }
}

fn permute(opcode: Opcode) -> Option<Function> {
    // Each mode is four selectors of the general form.
    let selectors: Option<[u64; 4]> = match opcode.modifiers().last().copied() {
        Some("f4e") => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        Some("b4e") => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        Some("rc8") => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        Some("ecl") => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        Some("ecr") => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        Some("rc16") => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    };
    function(move |[a, b, selector, ..]| {
        let selector = selectors.map_or(selector, |selectors| selectors[selector as usize % 4]);
        (0..4).fold(0, |result, at| {
            let choice = selector >> (4 * at);
            let byte = (b << 32 | a) >> (8 * (choice & 7)) & 0xff;
            result | (if choice & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * at)
        })
    })
}
