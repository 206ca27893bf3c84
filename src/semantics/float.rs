//! Floating-point arithmetic.
//!
//! The `.approx` and `.full` forms give the nearest value to the true result. A GPU's answer may differ from that
//! in the last bits, within the error that the ISA allows.

use std::sync::Arc;

use super::approximate::{cos, exp2, log2, sin, tanh};
use super::exact::{divide, fused_multiply_add, multiply, square_root};
use super::function::{Function, Halves, by_float, by_value, define, packed};
use super::{Format, Rounding};
use crate::isa::{Modifier, Opcode, op};
use crate::types::PtxType;

/// The `f64` that an invalid operation gives.
const INVALID_F64: u64 = 0xfff8 << 48;

/// The modifiers that act before and after an operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Flags {
    pub(super) ftz: bool,
    pub(super) sat: bool,
    pub(super) relu: bool,
}

impl Flags {
    pub(super) const NONE: Self = Self { ftz: false, sat: false, relu: false };

    pub(super) fn of(opcode: Opcode) -> Self {
        Self { ftz: opcode.uses(Modifier::Ftz), sat: opcode.uses(Modifier::Sat), relu: opcode.uses(Modifier::Relu) }
    }

    #[inline(always)]
    pub(super) fn read(self, format: Format, bits: u32) -> f32 {
        format.decode_single(format.flush_if(self.ftz, bits))
    }

    #[inline(always)]
    fn finish(self, format: Format, bits: u32) -> u32 {
        let bits = format.flush_if(self.ftz, bits);
        if self.sat {
            format.saturate(bits)
        } else if self.relu {
            format.relu(bits)
        } else {
            bits
        }
    }
}

pub(super) fn operation(opcode: Opcode) -> Option<Function> {
    let (ty, ftz, (format, count)) = (opcode.ty(), opcode.uses(Modifier::Ftz), Format::packed_in(opcode.ty())?);
    let sign = format.sign();
    match opcode.mnemonic() {
        op::COPYSIGN => define!(|a: u64, b: u64| a & sign | b & !sign),
        _ if ty == PtxType::F64 => double(opcode),
        op::ABS => by_float!(ty, packed!(COUNT, BITS, |a| FORMAT.flush_if(ftz, a) & !sign as u32)),
        op::NEG => by_float!(ty, packed!(COUNT, BITS, |a| FORMAT.flush_if(ftz, a) ^ sign as u32)),
        op::MIN | op::MAX => extreme(opcode),
        _ if count > 1 && opcode.types().len() > 1 => None,
        _ if Rounding::of(opcode) != Rounding::NearestEven || opcode.types().len() > 1 => directed(opcode, format),
        _ => nearest(opcode),
    }
}

/// An `f32` has over twice the precision of the halves, so for one operation rounding twice is harmless. The same
/// holds for an `f64` and an `f32`.
fn nearest(opcode: Opcode) -> Option<Function> {
    let (ty, flags) = (opcode.ty(), Flags::of(opcode));
    macro_rules! single {
        (|$($name:ident),+| $body:expr $(, $($types:tt)+)?) => {
            by_value!(flags in [Flags::NONE], by_float!(ty, packed!(COUNT, BITS, |$($name),+| {
                $(let $name = flags().read(FORMAT, $name);)+
                flags().finish(FORMAT, FORMAT.encode_single($body, false))
            }) $(, $($types)+)?))
        };
    }
    macro_rules! approximate {
        ($function:expr $(, $($types:tt)+)?) => {
            by_float!(ty, packed!(COUNT, BITS, |a| {
                let value = $function(f64::from(flags.read(FORMAT, a)));
                FORMAT.flush_if(flags.ftz, FORMAT.encode(value, Rounding::NearestEven) as u32)
            }) $(, $($types)+)?)
        };
    }
    macro_rules! halves {
        (|$($name:ident),+| $body:expr) => {
            Some(Arc::new(Halves(#[inline(always)] |[$($name),+, ..]: [f32; 3]| $body)))
        };
    }
    let is_plain_f16 = matches!(ty, PtxType::F16 | PtxType::F16x2) && flags == Flags::NONE;
    match opcode.mnemonic() {
        op::ADD if is_plain_f16 => halves!(|a, b| a + b),
        op::MUL if is_plain_f16 => halves!(|a, b| a * b),
        op::FMA if is_plain_f16 => halves!(|a, b, c| fused_for_halves(a, b, c)),
        op::ADD => single!(|a, b| a + b),
        op::SUB => single!(|a, b| a - b),
        op::MUL => single!(|a, b| a * b),
        op::FMA | op::MAD => single!(|a, b, c| if BITS == 32 { a.mul_add(b, c) } else { fused_for_halves(a, b, c) }),
        // The reciprocal of so large a divisor is flushed to zero.
        op::DIV if opcode.uses(Modifier::Approx) => {
            single!(|a, b| if b.abs() > 1.0 / f32::MIN_POSITIVE { a * 0f32.copysign(b) } else { a / b }, F32 F32 1)
        }
        op::DIV => single!(|a, b| a / b, F32 F32 1),
        op::RCP => single!(|a| 1.0 / a, F32 F32 1),
        op::SQRT => single!(|a| a.sqrt(), F32 F32 1),
        op::RSQRT => approximate!(reciprocal_root, F32 F32 1),
        op::SIN => approximate!(sin, F32 F32 1),
        op::COS => approximate!(cos, F32 F32 1),
        op::LG2 => approximate!(log2, F32 F32 1),
        op::EX2 => approximate!(exp2),
        op::TANH => approximate!(tanh),
        _ => None,
    }
}

#[inline(always)]
fn reciprocal_root(a: f64) -> f64 {
    1.0 / a.sqrt()
}

/// What rounding `a + b` to `$sum` has lost, by Knuth's two-sum.
macro_rules! lost {
    ($a:expr, $b:expr, $sum:expr) => {
        ($a - ($sum - ($sum - $a))) + ($b - ($sum - $a))
    };
}

/// `a * b + c` for 16-bit floats. If it may have been rounded onto a tie between two of them, it is moved off again.
#[inline(always)]
fn fused_for_halves(a: f32, b: f32, c: f32) -> f32 {
    let sum = a.mul_add(b, c);
    let lost = lost!(a * b, c, sum);
    let step = (lost.to_bits() ^ sum.to_bits()) as i32 >> 31 | 1;
    let is_doubtful = (sum.to_bits() << 20 == 0) & (lost.abs() > 0.0) & (sum != 0.0);
    f32::from_bits(sum.to_bits().wrapping_add_signed(if is_doubtful { step } else { 0 }))
}

/// `a + b` with its last bit set if it is inexact, which is all that a second rounding needs to know.
#[inline(always)]
fn sticky_sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    // Only when rounding down does `x - x` give a negative zero.
    let sum = if rounding == Rounding::Down { -(-a - b) } else { a + b };
    let lost = lost!(a, b, sum);
    let toward_zero = sum.to_bits().wrapping_sub((lost.to_bits() ^ sum.to_bits()) >> 63);
    if lost.abs() > 0.0 { f64::from_bits(toward_zero | 1) } else { sum }
}

/// The other modes, and sources of mixed types. Their products are exact in an `f64`.
fn directed(opcode: Opcode, format: Format) -> Option<Function> {
    let (ty, flags, rounding) = (opcode.ty(), Flags::of(opcode), Rounding::of(opcode));
    let source_format = |at: usize| opcode.operands().get(at + 1).and_then(|spec| Format::of(spec.ty()));
    let formats: [Format; 3] = std::array::from_fn(|at| source_format(at).unwrap_or(format));
    macro_rules! double {
        (|$($name:ident $at:literal),+| $body:expr, $($types:tt)+) => {
            by_value!(formats in [[Format::F32; 3]], by_float!(ty, packed!(COUNT, BITS, |$($name),+| {
                $(let $name = f64::from(flags.read(formats()[$at], $name));)+
                flags.finish(FORMAT, FORMAT.encode($body, rounding) as u32)
            }), $($types)+))
        };
    }
    match opcode.mnemonic() {
        op::ADD => double!(|a 0, b 1| sticky_sum(a, b, rounding), F32 F32 1, F32x2 F32 2),
        op::SUB => double!(|a 0, b 1| sticky_sum(a, -b, rounding), F32 F32 1, F32x2 F32 2),
        op::MUL => double!(|a 0, b 1| a * b, F32 F32 1, F32x2 F32 2),
        op::FMA | op::MAD => {
            double!(|a 0, b 1, c 2| sticky_sum(a * b, c, rounding), F32 F32 1, F32x2 F32 2, BF16 BF16 1, BF16x2 BF16 2)
        }
        op::DIV => double!(|a 0, b 1| a / b, F32 F32 1),
        op::RCP => double!(|a 0| 1.0 / a, F32 F32 1),
        op::SQRT => double!(|a 0| a.sqrt(), F32 F32 1),
        _ => None,
    }
}

fn double(opcode: Opcode) -> Option<Function> {
    const F64: Format = Format::F64;
    let (rounding, ftz, is_largest) = (Rounding::of(opcode), opcode.uses(Modifier::Ftz), opcode.is(op::MAX));
    // Hosts differ in which payload they pass on, so the first NaN among the sources is chosen here.
    macro_rules! double {
        (|$($name:ident),+| $body:expr) => {
            by_value!(ftz in [false], define!(|$($name: u64),+| {
                let flush = |bits: u64| if ftz() { F64.flush(bits) } else { bits };
                $(let $name = f64::from_bits(flush($name));)+
                let result = flush($body);
                let nan = $(if $name.is_nan() { $name.to_bits() | 1 << 51 } else)+ { INVALID_F64 };
                if f64::from_bits(result).is_nan() { nan } else { result }
            }))
        };
    }
    // The coarse approximations read and write only the upper 32 bits.
    let upper = |value: f64| f64::from_bits(value.to_bits() & u64::MAX << 32);
    let is_nearest = rounding == Rounding::NearestEven;
    match opcode.mnemonic() {
        op::ABS => define!(|a: u64| a & !F64.sign()),
        op::NEG => define!(|a: u64| a ^ F64.sign()),
        op::MIN | op::MAX => define!(|a: f64, b: f64| {
            let takes_a = b.is_nan() | !a.is_nan() & (a.total_cmp(&b).is_gt() == is_largest);
            if a.is_nan() & b.is_nan() {
                F64.nan()
            } else if takes_a {
                a.to_bits()
            } else {
                b.to_bits()
            }
        }),
        op::RCP if opcode.uses(Modifier::Approx) => double!(|a| upper(1.0 / upper(a)).to_bits()),
        op::RSQRT if ftz => double!(|a| upper(reciprocal_root(upper(a))).to_bits()),
        op::RSQRT => double!(|a| reciprocal_root(a).to_bits()),
        op::ADD if is_nearest => double!(|a, b| (a + b).to_bits()),
        op::SUB if is_nearest => double!(|a, b| (a - b).to_bits()),
        op::MUL if is_nearest => double!(|a, b| (a * b).to_bits()),
        op::FMA | op::MAD if is_nearest => double!(|a, b, c| a.mul_add(b, c).to_bits()),
        op::DIV if is_nearest => double!(|a, b| (a / b).to_bits()),
        op::RCP if is_nearest => double!(|a| (1.0 / a).to_bits()),
        op::SQRT if is_nearest => double!(|a| a.sqrt().to_bits()),
        op::ADD => double!(|a, b| fused_multiply_add(a, 1.0, b, F64, rounding)),
        op::SUB => double!(|a, b| fused_multiply_add(a, 1.0, -b, F64, rounding)),
        op::MUL => double!(|a, b| multiply(a, b, F64, rounding)),
        op::FMA | op::MAD => double!(|a, b, c| fused_multiply_add(a, b, c, F64, rounding)),
        op::DIV => double!(|a, b| divide(a, b, F64, rounding)),
        op::RCP => double!(|a| divide(1.0, a, F64, rounding)),
        op::SQRT => double!(|a| square_root(a, F64, rounding)),
        _ => None,
    }
}

fn extreme(opcode: Opcode) -> Option<Function> {
    let is_largest = opcode.is(op::MAX);
    let [ftz, nan_wins, xor_sign, abs] =
        [Modifier::Ftz, Modifier::NanWins, Modifier::Xorsign, Modifier::Abs].map(|it| opcode.uses(it));
    let options = [ftz, nan_wins, xor_sign, abs, opcode.operands().len() == 4];
    by_value!(options in [[false; 5]], by_float!(opcode.ty(), packed!(COUNT, BITS, |a, b, c| {
        let [ftz, nan_wins, xor_sign, abs, has_third] = options();
        let (sign, nan) = (FORMAT.sign() as u32, FORMAT.nan() as u32);
        let read = |bits: u32| FORMAT.flush_if(ftz, bits) & if abs { nan } else { u32::MAX };
        let first = chosen(FORMAT, [read(a), read(b)], is_largest, nan_wins);
        let result = if has_third { chosen(FORMAT, [first, read(c)], is_largest, nan_wins) } else { first };
        if xor_sign && result != nan { result | (a ^ b) & sign } else { result }
    })))
}

/// The larger or the smaller of two floats of up to 32 bits. A NaN comes out as the canonical one.
#[inline(always)]
pub(crate) fn chosen(format: Format, [a, b]: [u32; 2], is_largest: bool, nan_wins: bool) -> u32 {
    let (nan, unused) = (format.nan() as u32, 31 - format.sign().ilog2());
    let key = |bits: u32| (bits << unused) as i32 ^ (((bits << unused) as i32 >> 31) as u32 >> 1) as i32;
    let (a_is_nan, b_is_nan) = (format.is_nan_single(a), format.is_nan_single(b));
    let takes_a = b_is_nan | !a_is_nan & ((key(a) > key(b)) == is_largest);
    if a_is_nan & b_is_nan | nan_wins & (a_is_nan | b_is_nan) {
        nan
    } else if takes_a {
        a
    } else {
        b
    }
}
