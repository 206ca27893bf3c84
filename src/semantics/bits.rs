//! Logic, shifts and bit fields.

use super::function::{Function, by_integer, by_word, define};
use crate::isa::{Modifier, Opcode, op};

const NOT_FOUND: u32 = u32::MAX;

pub(super) fn operation(opcode: Opcode) -> Option<Function> {
    let (ty, clamps, is_signed) = (opcode.ty(), opcode.uses(Modifier::Clamp), opcode.ty().is_signed());
    let amount = move |value: u32| if clamps { value.min(32) } else { value % 32 };
    let ones = |count: u32| !u32::MAX.unbounded_shl(count);
    match opcode.mnemonic() {
        op::AND => by_word!(ty, define!(|a: T, b: T| a & b)),
        op::OR => by_word!(ty, define!(|a: T, b: T| a | b)),
        op::XOR => by_word!(ty, define!(|a: T, b: T| a ^ b)),
        op::NOT => by_word!(ty, define!(|a: T| !a)),
        op::CNOT => by_word!(ty, define!(|a: T| a == 0)),
        op::LOP3 => define!(steady = 3, |a: u32, b: u32, c: u32, table: u32| truth_table([a, b, c], table)),
        op::SHL => by_word!(ty, define!(steady = 1, |a: T, by: u32| a.unbounded_shl(by))),
        op::SHR => by_integer!(ty, define!(steady = 1, |a: T, by: u32| a.unbounded_shr(by))),
        op::SHF if opcode.uses(Modifier::Left) => {
            define!(|low: u32, high: u32, by: u32| high.unbounded_shl(amount(by)) | low.unbounded_shr(32 - amount(by)))
        }
        op::SHF => {
            define!(|low: u32, high: u32, by: u32| low.unbounded_shr(amount(by)) | high.unbounded_shl(32 - amount(by)))
        }
        op::PRMT => permute(opcode),
        op::POPC => by_word!(ty, define!(|a: T| a.count_ones())),
        op::CLZ => by_word!(ty, define!(|a: T| a.leading_zeros())),
        op::BREV => by_word!(ty, define!(|a: T| a.reverse_bits())),
        op::BFIND => {
            let as_shift = opcode.uses(Modifier::Shiftamt);
            by_word!(
                ty,
                define!(|a: T| {
                    let zeros = if is_signed && a > T::MAX / 2 { !a } else { a }.leading_zeros();
                    if zeros == T::BITS {
                        NOT_FOUND
                    } else if as_shift {
                        zeros
                    } else {
                        T::BITS - 1 - zeros
                    }
                })
            )
        }
        op::FNS => define!(
            |mask: u64, base: u64, offset: i32| nth_set_bit(mask, base, offset).map_or(NOT_FOUND, |at| at as u32)
        ),
        op::BFE => by_integer!(
            ty,
            define!(|a: T, start: u32, length: u32| {
                let above = T::BITS.saturating_sub(length & 0xff);
                a.unbounded_shr(start & 0xff).unbounded_shl(above).unbounded_shr(above)
            })
        ),
        op::BFI => by_word!(
            ty,
            define!(|field: T, base: T, start: u32, length: u32| {
                let mask = (!T::MAX.unbounded_shl(length & 0xff)).unbounded_shl(start & 0xff);
                base & !mask | field.unbounded_shl(start & 0xff) & mask
            })
        ),
        op::SZEXT => {
            by_integer!(ty, define!(|a: T, width: u32| a.unbounded_shl(32 - amount(width)).unbounded_shr(32 - amount(width))), 32 u32 u64 i32 i64)
        }
        op::BMSK => define!(|start: u32, length: u32| ones(amount(length)).unbounded_shl(amount(start))),
        _ => None,
    }
}

pub(super) fn lop3_predicate(opcode: Opcode) -> Option<Function> {
    let both = opcode.which(&[Modifier::And, Modifier::Or])? == Modifier::And;
    define!(|a: u32, b: u32, c: u32, table: u32, other: bool| {
        let any = truth_table([a, b, c], table) != 0;
        if both { any & other } else { any | other }
    })
}

#[inline(always)]
fn truth_table([a, b, c]: [u32; 3], table: u32) -> u32 {
    let row = |number: u32| (table >> number & 1).wrapping_neg();
    let pick = |by: u32, if_set: u32, if_clear: u32| if_clear ^ by & (if_set ^ if_clear);
    let by_c = |first: u32| pick(c, row(first + 1), row(first));
    pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)))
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
    // Each mode is four selectors of the general form, from the lowest bits up.
    let selectors: u64 = match opcode.known_modifiers() {
        [Modifier::F4e] => 0x6543_5432_4321_3210,
        [Modifier::B4e] => 0x0123_7012_6701_5670,
        [Modifier::Rc8] => 0x3333_2222_1111_0000,
        [Modifier::Ecl] => 0x3333_3222_3211_3210,
        [Modifier::Ecr] => 0x3210_2210_1110_0000,
        [Modifier::Rc16] => 0x3232_1010_3232_1010,
        _ => return define!(steady = 2, |a: u32, b: u32, selector: u32| permuted(a, b, selector)),
    };
    define!(steady = 2, |a: u32, b: u32, mode: u32| permuted(a, b, (selectors >> (mode % 4 * 16)) as u32))
}

#[inline(always)]
fn permuted(a: u32, b: u32, selector: u32) -> u32 {
    let byte = |choice: u32| {
        let at_top = (a ^ (a ^ b) & (choice >> 2 & 1).wrapping_neg()) << (24 - 8 * (choice & 3));
        (at_top as i32 >> (7 * (choice >> 3 & 1))) as u32 & 0xff00_0000
    };
    byte(selector) >> 24 | byte(selector >> 4) >> 16 | byte(selector >> 8) >> 8 | byte(selector >> 12)
}
