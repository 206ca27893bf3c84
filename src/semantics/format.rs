//! Binary float formats from 4 to 64 bits, and rounding into them.

use super::ones;
use crate::isa::Opcode;
use crate::types::PtxType;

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
        match opcode.which(&["rna", "rz", "rzi", "rm", "rmi", "rp", "rpi"]) {
            Some("rna") => Self::NearestAway,
            Some("rz" | "rzi") => Self::Zero,
            Some("rm" | "rmi") => Self::Down,
            Some(_) => Self::Up,
            None => Self::NearestEven,
        }
    }

    pub(super) fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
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

    pub(crate) const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The canonical NaN, or the largest number of a format that has none.
    pub(crate) const fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub(super) const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    const fn largest(self) -> u64 {
        match self.specials {
            Specials::InfinityAndNan => (ones(self.exponent_bits) << self.fraction_bits) - 1,
            Specials::OneNan => self.nan() - 1,
            Specials::OnlyNumbers => self.nan(),
        }
    }

    /// What a number too large for the format becomes.
    const fn overflow(self) -> u64 {
        if matches!(self.specials, Specials::OnlyNumbers) { self.largest() } else { self.largest() + 1 }
    }

    pub(crate) const fn is_nan(self, bits: u64) -> bool {
        let magnitude = bits & self.nan();
        magnitude > self.overflow() || (matches!(self.specials, Specials::OneNan) && magnitude == self.nan())
    }

    pub(super) const fn is_subnormal(self, bits: u64) -> bool {
        bits & self.nan() != 0 && (bits & self.nan()) >> self.fraction_bits == 0
    }

    /// Turns a subnormal into a zero of its sign.
    pub(crate) const fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// Clamps to `[0, 1]`; NaN becomes 0.
    pub(super) fn saturate(self, bits: u64) -> u64 {
        if self.is_nan(bits) || bits & self.sign() != 0 { 0 } else { bits.min(self.one()) }
    }

    pub(super) const fn relu(self, bits: u64) -> u64 {
        if bits & self.sign() != 0 && !self.is_nan(bits) { 0 } else { bits }
    }

    /// The value of these bits. Every format fits `f64` exactly.
    pub(crate) fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => return f64::from_bits(bits),
            Self::F32 => return f32::from_bits(bits as u32).into(),
            _ => {}
        }
        let magnitude = bits & self.nan();
        let value = if magnitude > self.largest() {
            if self.is_nan(bits) { f64::NAN } else { f64::INFINITY }
        } else {
            let exponent = (magnitude >> self.fraction_bits) as i32;
            let significand = magnitude & ones(self.fraction_bits) | u64::from(exponent > 0) << self.fraction_bits;
            let scale = exponent.max(1) - self.bias() - self.fraction_bits as i32;
            significand as f64 * f64::from_bits(((scale + 1023) as u64) << 52)
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    /// The bits of `value`, rounded once.
    pub(crate) fn encode(self, value: f64, rounding: Rounding) -> u64 {
        if self == Self::F64 {
            value.to_bits()
        } else if value.is_nan() {
            self.nan()
        } else if self == Self::F32 && rounding == Rounding::NearestEven {
            (value as f32).to_bits().into()
        } else if value.is_infinite() {
            self.signed(value < 0.0, self.overflow())
        } else {
            self.round(Exact::of(value), rounding)
        }
    }

    /// As [`Self::encode`], but what is too large becomes the largest number.
    pub(crate) fn encode_finite(self, value: f64, rounding: Rounding) -> u64 {
        let largest = self.decode(self.largest());
        self.encode(value.clamp(-largest, largest), rounding)
    }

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
