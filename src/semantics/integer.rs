//! Integer arithmetic.

use super::function::{Function, by_integer, by_word, define, packed};
use super::ones;
use crate::isa::{Effect, Modifier, Opcode, op};
use crate::types::PtxType::{self, S8x4, S16x2, U8x4, U16x2};

/// The width and signedness of an integer.
#[derive(Debug, Clone, Copy)]
pub(super) struct Integer {
    pub(super) bits: u32,
    pub(super) signed: bool,
}

impl Integer {
    pub(super) fn of(ty: PtxType) -> Self {
        match ty {
            U16x2 | S16x2 => Self { bits: 16, signed: ty == S16x2 },
            U8x4 | S8x4 => Self { bits: 8, signed: ty == S8x4 },
            _ => Self { bits: ty.bits(), signed: ty.is_signed() || matches!(ty, PtxType::S4 | PtxType::S2) },
        }
    }

    /// The number in the low bits. The upper half of `u64`'s wraps around.
    #[inline(always)]
    pub(super) fn value(self, raw: u64) -> i64 {
        let sign = u64::from(self.signed) << (self.bits - 1);
        (raw & ones(self.bits) ^ sign).wrapping_sub(sign) as i64
    }

    /// The same for fewer than 32 bits, of which a vector holds twice as many.
    #[inline(always)]
    fn small(self, raw: u32) -> i32 {
        let sign = i32::from(self.signed) << (self.bits - 1);
        ((raw & ones(self.bits) as u32) as i32 ^ sign) - sign
    }

    /// Its lowest and its highest number.
    #[inline(always)]
    pub(super) fn range(self) -> (i64, u64) {
        let highest = ones(self.bits - u32::from(self.signed));
        (if self.signed { !highest as i64 } else { 0 }, highest)
    }

    #[inline(always)]
    pub(super) fn clamp(self, value: i64) -> u64 {
        let (lowest, highest) = self.range();
        value.max(lowest).min(highest.min(i64::MAX as u64) as i64) as u64 & ones(self.bits)
    }
}

pub(super) fn operation(opcode: Opcode) -> Option<Function> {
    let (ty, int, saturates) = (opcode.ty(), Integer::of(opcode.ty()), opcode.uses(Modifier::Sat));
    let (is_high, relu) = (opcode.uses(Modifier::Hi), opcode.uses(Modifier::Relu));
    // `mul` is `mad` with a third source of zero.
    match opcode.mnemonic() {
        _ if matches!(ty, U8x4 | S8x4) => in_elements::<4, 8>(opcode),
        _ if matches!(ty, U16x2 | S16x2) => in_elements::<2, 16>(opcode),
        _ if !ty.is_integer() => None,
        op::ADD if saturates => define!(|a: u64, b: u64| int.clamp(int.value(a) + int.value(b))),
        op::SUB if saturates => define!(|a: u64, b: u64| int.clamp(int.value(a) - int.value(b))),
        op::ADD => by_word!(ty, define!(|a: T, b: T| a.wrapping_add(b))),
        op::SUB => by_word!(ty, define!(|a: T, b: T| a.wrapping_sub(b))),
        op::MUL24 | op::MAD24 => {
            let (factor, shift) = (Integer { bits: 24, ..int }, if is_high { 16 } else { 0 });
            define!(|a: u32, b: u32, c: i32| {
                let product = ((i64::from(factor.small(a)) * i64::from(factor.small(b))) as u64 >> shift) as i32;
                if saturates { product.saturating_add(c) } else { product.wrapping_add(c) }
            })
        }
        op::MAD if saturates => {
            define!(|a: i32, b: i32, c: i32| c.saturating_add(((i64::from(a) * i64::from(b)) >> 32) as i32))
        }
        op::MUL | op::MAD if is_high => by_integer!(
            ty,
            define!(|a: T, b: T, c: T| c.wrapping_add(((Wide::from(a) * Wide::from(b)) >> T::BITS) as T))
        ),
        op::MUL | op::MAD if opcode.uses(Modifier::Wide) => {
            by_integer!(ty, define!(|a: T, b: T, c: Wide| c.wrapping_add(Wide::from(a) * Wide::from(b))), 16 u16 u32 i16 i32, 32 u32 u64 i32 i64)
        }
        op::MUL | op::MAD => by_word!(ty, define!(|a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c))),
        op::SAD => by_integer!(ty, define!(|a: T, b: T, c: T| c.wrapping_add(a.max(b).wrapping_sub(a.min(b))))),
        op::DIV | op::REM => quotient(ty, opcode.is(op::REM)),
        op::ABS => define!(|a: u64| int.value(a).unsigned_abs()),
        op::NEG => by_word!(ty, define!(|a: T| a.wrapping_neg())),
        op::MIN if relu => define!(|a: i32, b: i32| a.min(b).max(0)),
        op::MAX if relu => define!(|a: i32, b: i32| a.max(b).max(0)),
        op::MIN => by_integer!(ty, define!(|a: T, b: T| a.min(b))),
        op::MAX => by_integer!(ty, define!(|a: T, b: T| a.max(b))),
        op::CLMAD => define!(|a: u64, b: u64, c: u64| {
            let product = (0..64).filter(|bit| b >> bit & 1 == 1).fold(0, |sum, bit| sum ^ u128::from(a) << bit);
            (product >> if is_high { 64 } else { 0 }) as u64 ^ c
        }),
        op::DP4A | op::DP2A => dot_product(opcode),
        _ => None,
    }
}

fn in_elements<const COUNT: u32, const BITS: u32>(opcode: Opcode) -> Option<Function> {
    let int = Integer::of(opcode.ty());
    let (lowest, highest) = match int.range() {
        (lowest, highest) if opcode.uses(Modifier::Sat) => (lowest as i32, highest as i32),
        _ => (if opcode.uses(Modifier::Relu) { 0 } else { i32::MIN }, i32::MAX),
    };
    let finish = move |value: i32| value.max(lowest).min(highest) as u32;
    match opcode.mnemonic() {
        op::ADD => packed!(COUNT, BITS, |a, b| finish(int.small(a) + int.small(b))),
        op::SUB => packed!(COUNT, BITS, |a, b| finish(int.small(a) - int.small(b))),
        op::NEG => packed!(COUNT, BITS, |a| a.wrapping_neg()),
        op::MIN => packed!(COUNT, BITS, |a, b| finish(int.small(a).min(int.small(b)))),
        op::MAX => packed!(COUNT, BITS, |a, b| finish(int.small(a).max(int.small(b)))),
        _ => None,
    }
}

/// The ISA leaves division by zero unspecified, and does not trap on it.
fn quotient(ty: PtxType, gives_remainder: bool) -> Option<Function> {
    if ty.bits() == 64 {
        return by_integer!(ty, define!(|a: T, b: T| match (b, gives_remainder) { (0, _) => !0, (_, true) => a.wrapping_rem(b), (_, false) => a.wrapping_div(b) }), 64 u64 u128 i64 i128);
    }
    // Hosts have no vector division of integers, and that of `f64` is exact enough for 32 bits.
    by_integer!(ty, define!(|a: T, b: T| {
let quotient = low_bits_of((f64::from(a) / f64::from(b)).trunc()) as T;
let result = if gives_remainder { a.wrapping_sub(quotient.wrapping_mul(b)) } else { quotient };
if b == 0 { !0 } else { result } }), 16 u16 u32 i16 i32, 32 u32 u64 i32 i64)
}

/// The low 32 bits of a whole number below 2^51. Unlike `as`, this vectorises.
#[inline(always)]
pub(super) fn low_bits_of(whole: f64) -> u32 {
    (whole + (3u64 << 51) as f64).to_bits() as u32
}

fn dot_product(opcode: Opcode) -> Option<Function> {
    let [left, right] = [0, 1].map(|at| opcode.types()[at].is_signed());
    let byte = |signed: bool, word: u32, at: u32| Integer { bits: 8, signed }.small(word >> (8 * at));
    if opcode.is(op::DP4A) {
        return define!(|a: u32, b: u32, c: i32| {
            let term = |at: u32| byte(left, a, at) * byte(right, b, at);
            c.wrapping_add(term(0) + term(1) + term(2) + term(3))
        });
    }
    let (half, first) = (Integer { bits: 16, signed: left }, if opcode.uses(Modifier::Hi) { 2 } else { 0 });
    define!(|a: u32, b: u32, c: i32| c
        .wrapping_add(half.small(a) * byte(right, b, first) + half.small(a >> 16) * byte(right, b, first + 1)))
}

/// The result and the carry out.
pub(super) fn carrying(opcode: Opcode) -> Option<[Function; 2]> {
    if opcode.effect() != Effect::Carry {
        return None;
    }
    let (takes_carry, is_high) = (opcode.reads_carry(), opcode.uses(Modifier::Hi));
    let (multiplies, subtracts) = (opcode.is_any(&[op::MAD, op::MADC]), opcode.is_any(&[op::SUB, op::SUBC]));
    let part = |gives_carry: bool| {
        by_integer!(opcode.ty(), define!(|a: T, b: T, c: T, d: T| {
let product = ((Wide::from(a) * Wide::from(b)) >> if is_high { T::BITS } else { 0 }) as T;
let (left, right, carry) = if multiplies { (product, c, d) } else { (a, b, c) };
// The machine subtracts as a + !b + 1, so there the flag is set when nothing is borrowed.
let right = if subtracts { !right } else { right };
let sum = left.wrapping_add(right).wrapping_add(if takes_carry { carry & 1 } else { subtracts.into() });
if gives_carry { (left & right | (left | right) & !sum) >> (T::BITS - 1) } else { sum } }), 32 u32 u64 i32 i64, 64 u64 u128 i64 i128)
    };
    Some([part(false)?, part(true)?])
}
