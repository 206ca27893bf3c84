//! Binary float formats from 4 to 64 bits, and rounding into them.

use super::integer::low_bits_of;
use super::ones;
use crate::isa::{Modifier, Opcode};
use crate::types::PtxType;

const SINGLE_FRACTION: u32 = 23;
const SINGLE_EXPONENT: u32 = f32::INFINITY.to_bits();

/// Which neighbour an inexact result becomes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    /// The mode among an opcode's modifiers, for floats or for integers; without one, to nearest even.
    pub(crate) fn of(opcode: Opcode) -> Self {
        let mode = |modifier: &Modifier| match modifier {
            Modifier::Rna => Some(Self::NearestAway),
            Modifier::Rz | Modifier::Rzi => Some(Self::Zero),
            Modifier::Rm | Modifier::Rmi => Some(Self::Down),
            Modifier::Rp | Modifier::Rpi => Some(Self::Up),
            _ => None,
        };
        opcode.known_modifiers().iter().find_map(mode).unwrap_or(Self::NearestEven)
    }

    /// Whether it takes a value of this sign to the neighbour nearer to zero.
    #[inline(always)]
    fn truncates(self, is_negative: bool) -> bool {
        (self == Self::Zero) | (self == Self::Down) & !is_negative | (self == Self::Up) & is_negative
    }

    #[inline(always)]
    pub(super) fn to_integer(self, value: f64) -> f64 {
        let (whole, rest) = (value.abs().floor(), value.abs() - value.abs().floor());
        let steps = (rest > 0.0) & (rest >= if self == Self::NearestAway { 0.5 } else { 0.0 });
        let directed = whole + if steps & !self.truncates(value.is_sign_negative()) { 1.0 } else { 0.0 };
        if self == Self::NearestEven { value.round_ties_even() } else { directed.copysign(value) }
    }
}

/// What the highest exponent encodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Specials {
    InfinityAndNan,
    OneNan,
    OnlyNumbers,
}

/// A sign, an exponent and a fraction, with subnormals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    specials: Specials,
}

impl Format {
    pub(crate) const F64: Self = Self::new(11, 52, Specials::InfinityAndNan);
    pub(crate) const F32: Self = Self::new(8, 23, Specials::InfinityAndNan);
    /// The 19 bits that count; a register holds them at its top.
    pub(crate) const TF32: Self = Self::new(8, 10, Specials::InfinityAndNan);
    pub(crate) const F16: Self = Self::new(5, 10, Specials::InfinityAndNan);
    pub(crate) const BF16: Self = Self::new(8, 7, Specials::InfinityAndNan);
    pub(crate) const E5M2: Self = Self::new(5, 2, Specials::InfinityAndNan);
    pub(crate) const E4M3: Self = Self::new(4, 3, Specials::OneNan);
    pub(crate) const E3M2: Self = Self::new(3, 2, Specials::OnlyNumbers);
    pub(crate) const E2M3: Self = Self::new(2, 3, Specials::OnlyNumbers);
    pub(crate) const E2M1: Self = Self::new(2, 1, Specials::OnlyNumbers);

    const fn new(exponent_bits: u32, fraction_bits: u32, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, specials }
    }

    /// The format of a type's elements, and how many it packs.
    pub(crate) fn packed_in(ty: PtxType) -> Option<(Self, u32)> {
        use PtxType as T;
        Some(match ty {
            T::F64 => (Self::F64, 1),
            T::F32 => (Self::F32, 1),
            T::F32x2 => (Self::F32, 2),
            T::TF32 => (Self::TF32, 1),
            T::F16 => (Self::F16, 1),
            T::F16x2 => (Self::F16, 2),
            T::BF16 => (Self::BF16, 1),
            T::BF16x2 => (Self::BF16, 2),
            T::E5M2 => (Self::E5M2, 1),
            T::E5M2x2 => (Self::E5M2, 2),
            T::E4M3 => (Self::E4M3, 1),
            T::E4M3x2 => (Self::E4M3, 2),
            T::E3M2 => (Self::E3M2, 1),
            T::E3M2x2 => (Self::E3M2, 2),
            T::E2M3 => (Self::E2M3, 1),
            T::E2M3x2 => (Self::E2M3, 2),
            T::E2M1 => (Self::E2M1, 1),
            T::E2M1x2 => (Self::E2M1, 2),
            _ => return None,
        })
    }

    /// The format of a type that holds one float.
    pub(crate) fn of(ty: PtxType) -> Option<Self> {
        Self::packed_in(ty).and_then(|(format, count)| (count == 1).then_some(format))
    }

    #[inline(always)]
    pub(crate) const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    #[inline(always)]
    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The bits of its fraction, the exponent of its subnormals, and the largest one of a format that has an infinity.
    pub(crate) const fn range(self) -> [i32; 3] {
        [self.fraction_bits as i32, 1 - self.bias(), self.bias()]
    }

    /// The canonical NaN, or the largest number of a format that has none.
    #[inline(always)]
    pub(crate) const fn nan(self) -> u64 {
        self.sign() - 1
    }

    #[inline(always)]
    pub(super) const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    #[inline(always)]
    const fn largest(self) -> u64 {
        match self.specials {
            Specials::InfinityAndNan => (ones(self.exponent_bits) << self.fraction_bits) - 1,
            Specials::OneNan => self.nan() - 1,
            Specials::OnlyNumbers => self.nan(),
        }
    }

    /// What a number too large for the format becomes.
    #[inline(always)]
    const fn overflow(self) -> u64 {
        if matches!(self.specials, Specials::OnlyNumbers) { self.largest() } else { self.largest() + 1 }
    }

    #[inline(always)]
    pub(crate) const fn is_nan(self, bits: u64) -> bool {
        let magnitude = bits & self.nan();
        magnitude > self.overflow() || (matches!(self.specials, Specials::OneNan) && magnitude == self.nan())
    }

    /// The same for a format of up to 32 bits that has an infinity.
    #[inline(always)]
    pub(super) const fn is_nan_single(self, bits: u32) -> bool {
        (bits & self.nan() as u32) as i32 > self.overflow() as i32
    }

    #[inline(always)]
    pub(super) const fn is_subnormal(self, bits: u64) -> bool {
        bits & self.nan() != 0 && (bits & self.nan()) >> self.fraction_bits == 0
    }

    /// Turns a subnormal into a zero of its sign.
    #[inline(always)]
    pub(crate) const fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// Applies `.sat`, which clamps to `[0, 1]` and turns NaN into 0. It is for formats of up to 32 bits.
    #[inline(always)]
    pub(super) fn saturate(self, bits: u32) -> u32 {
        if bits > self.overflow() as u32 { 0 } else { bits.min(self.one() as u32) }
    }

    #[inline(always)]
    pub(super) const fn relu(self, bits: u32) -> u32 {
        if bits.wrapping_sub(self.sign() as u32) <= self.overflow() as u32 { 0 } else { bits }
    }

    /// [`Self::flush`] for up to 32 bits, if it is `wanted`.
    #[inline(always)]
    pub(super) const fn flush_if(self, wanted: bool, bits: u32) -> u32 {
        if wanted & ((bits & self.nan() as u32) >> self.fraction_bits == 0) { bits & self.sign() as u32 } else { bits }
    }

    /// The value of these bits. Every format fits `f64` exactly.
    #[inline(always)]
    pub(crate) fn decode(self, bits: u64) -> f64 {
        if self.fraction_bits > SINGLE_FRACTION {
            return f64::from_bits(bits);
        }
        let value = f64::from(self.decode_single(bits as u32));
        if value.is_nan() & (self.fraction_bits < SINGLE_FRACTION) { f64::NAN.copysign(value) } else { value }
    }

    /// The same for the formats that fit `f32`, which is all but `f64`.
    #[inline(always)]
    pub(crate) fn decode_single(self, bits: u32) -> f32 {
        let (magnitude, padding) = (bits & self.nan() as u32, SINGLE_FRACTION - self.fraction_bits);
        if self.exponent_bits == 8 {
            return f32::from_bits(bits << padding);
        }
        let scaled =
            f32::from_bits(magnitude << padding) * f32::from_bits(((254 - self.bias()) as u32) << SINGLE_FRACTION);
        let special = if magnitude as i32 > self.largest() as i32 { SINGLE_EXPONENT } else { 0 };
        f32::from_bits(scaled.to_bits() | special | bits << (31 - self.exponent_bits - self.fraction_bits) & 1 << 31)
    }

    /// The bits nearest to an `f32`, for the same formats. With `is_finite`, what is too large becomes the largest number.
    #[inline(always)]
    pub(crate) fn encode_single(self, value: f32, is_finite: bool) -> u32 {
        let (magnitude, dropped) = (value.abs().to_bits(), SINGLE_FRACTION - self.fraction_bits);
        if dropped == 0 && !is_finite {
            return if value.is_nan() { self.nan() as u32 } else { value.to_bits() };
        }
        let rounded = if self.exponent_bits == 8 {
            (magnitude + (ones(dropped) as u32 + (magnitude >> dropped & 1)) / 2) >> dropped
        } else {
            // Adding a power of two whose last place is the format's makes the host round.
            let power = |exponent: i32| ((exponent + 127) as u32) << SINGLE_FRACTION;
            let magnitude = magnitude.min(power(self.bias() + 2));
            let exponent = (magnitude & SINGLE_EXPONENT).max(power(1 - self.bias()));
            let offset = exponent + (dropped << SINGLE_FRACTION);
            let steps = (f32::from_bits(magnitude) + f32::from_bits(offset)).to_bits() - offset;
            steps + ((exponent - power(1 - self.bias())) >> dropped)
        };
        let sign = value.to_bits() >> (31 - self.exponent_bits - self.fraction_bits) & self.sign() as u32;
        let limit = if is_finite { self.largest() } else { self.overflow() };
        if value.is_nan() { self.nan() as u32 } else { sign | rounded.min(limit as u32) }
    }

    /// The bits of `value`, rounded once.
    #[inline(always)]
    pub(crate) fn encode(self, value: f64, rounding: Rounding) -> u64 {
        if self.fraction_bits > SINGLE_FRACTION {
            return value.to_bits();
        } else if (self.fraction_bits == SINGLE_FRACTION) & (rounding == Rounding::NearestEven) {
            return Self::F32.encode_single(value as f32, false).into();
        }
        let power = |exponent: i32| ((exponent + 1023) as u64) << 52;
        let beyond = f64::from_bits(power(self.bias() + 2));
        let magnitude = if value.abs() < beyond { value.abs() } else { beyond };
        let exponent = (magnitude.to_bits() & f64::INFINITY.to_bits()).max(power(1 - self.bias()));
        let per_step = f64::from_bits(power(self.fraction_bits as i32) + power(0) - exponent);
        let steps = low_bits_of(rounding.to_integer((magnitude * per_step).copysign(value)).abs());
        let rounded = steps + ((exponent - power(1 - self.bias())) >> (52 - self.fraction_bits)) as u32;
        let stays_finite = value.is_finite() & rounding.truncates(value.is_sign_negative());
        let limit = if stays_finite { self.largest() } else { self.overflow() };
        if value.is_nan() {
            self.nan()
        } else {
            self.signed(value.is_sign_negative(), rounded.min(limit as u32).into())
        }
    }

    /// As [`Self::encode`], but what is too large becomes the largest number.
    #[inline(always)]
    pub(crate) fn encode_finite(self, value: f64, rounding: Rounding) -> u64 {
        let largest = self.decode(self.largest());
        self.encode(if value.abs() > largest { largest.copysign(value) } else { value }, rounding)
    }

    #[inline(always)]
    const fn signed(self, negative: bool, magnitude: u64) -> u64 {
        if negative { self.sign() | magnitude } else { magnitude }
    }

    pub(super) fn round(self, Exact { negative, significand, exponent }: Exact, rounding: Rounding) -> u64 {
        if significand == 0 {
            return self.signed(negative, 0);
        }
        let leading = (exponent + significand.ilog2() as i32).max(1 - self.bias());
        let dropped = leading - self.fraction_bits as i32 - exponent;
        // `rest` is what was dropped, as a fraction of the last place kept.
        let (kept, rest) = match dropped {
            ..=0 => (significand << -dropped, 0),
            1..128 => (significand >> dropped, significand << (128 - dropped)),
            _ => (0, 1),
        };
        const HALF: u128 = 1 << 127;
        let (away, may_overflow) = match rounding {
            Rounding::NearestEven => (rest > HALF || (rest == HALF && kept & 1 == 1), true),
            Rounding::NearestAway => (rest >= HALF, true),
            Rounding::Zero => (false, false),
            Rounding::Down => (negative && rest != 0, negative),
            Rounding::Up => (!negative && rest != 0, !negative),
        };
        // The leading one of a normal number, and a carry out of the fraction, each add one to the exponent field.
        let magnitude = (((leading + self.bias() - 1) as u128) << self.fraction_bits) + kept + u128::from(away);
        let limit = if may_overflow { self.overflow() } else { self.largest() };
        self.signed(negative, magnitude.min(limit.into()) as u64)
    }
}

/// `significand * 2^exponent`. The significand is below 2^127.
#[derive(Debug, Clone, Copy)]
pub(super) struct Exact {
    pub(super) negative: bool,
    pub(super) significand: u128,
    pub(super) exponent: i32,
}

impl Exact {
    /// `value` is finite.
    pub(super) fn of(value: f64) -> Self {
        let (bits, negative) = (value.to_bits(), value.is_sign_negative());
        let exponent = (bits >> 52 & 0x7ff) as i32;
        let significand = bits & ones(52) | u64::from(exponent > 0) << 52;
        Self { negative, significand: significand.into(), exponent: exponent.max(1) - 1075 }
    }

    /// The same non-zero value with its leading one at bit `top`, which is not below where it is.
    pub(super) fn normalised(self, top: u32) -> Self {
        let shift = top - self.significand.ilog2();
        Self { significand: self.significand << shift, exponent: self.exponent - shift as i32, ..self }
    }
}
