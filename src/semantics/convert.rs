//! `cvt` and `cvt.pack`.

use super::float::Flags;
use super::format::Exact;
use super::function::{Function, by_value, define};
use super::integer::{Integer, low_bits_of};
use super::{Format, Rounding, ones, sign_extend};
use crate::isa::{Modifier, Opcode, op};
use crate::types::PtxType;

/// The bits below a `tf32` in its register.
const TF32_PADDING: u32 = 13;
/// The steps between 0 and 1 of the fixed-point type `s2f6`.
const S2F6_STEPS: f64 = 64.0;

pub(super) fn convert(opcode: Opcode) -> Option<Function> {
    let &[to, from] = opcode.types() else { return None };
    let (source, target, saturates) = (Integer::of(from), Integer::of(to), opcode.uses(Modifier::Sat));
    match (to.is_integer(), from.is_integer()) {
        (true, true) if saturates && from == PtxType::U64 => define!(|a: u64| a.min(target.range().1)),
        (true, true) if saturates => define!(|a: u64| target.clamp(source.value(a))),
        (true, true) => define!(|a: u64| source.value(a)),
        (true, false) => to_integer(opcode, target, from),
        (false, true) => from_integer(opcode, Format::of(to)?, source),
        (false, false) if opcode.uses(Modifier::Rs) => stochastic(opcode, to),
        (false, false) => through_single(opcode, to, from).or_else(|| through_double(opcode, to, from)),
    }
}

fn to_integer(opcode: Opcode, target: Integer, from: PtxType) -> Option<Function> {
    let (format, rounding, ftz) = (Format::of(from)?, Rounding::of(opcode), flushes_source(opcode, from));
    let (from_nan, (lowest, highest)) =
        (u64::from(from == PtxType::F64 || target.bits == 64) << (target.bits - 1), target.range());
    by_value!(format in [Format::F32], {
    let whole = move |a: u64| rounding.to_integer(format().decode(if ftz { format().flush(a) } else { a }));
    match (target.bits, target.signed) {
    (64, true) => define!(|a: u64| if whole(a).is_nan() { from_nan } else { whole(a) as i64 as u64 }),
    (64, false) => define!(|a: u64| if whole(a).is_nan() { from_nan } else { whole(a) as u64 }),
    _ => define!(|a: u64| {
        let value = rounding.to_integer(format().decode(if ftz { format().flush(a) } else { a }));
        if value.is_nan() { from_nan as u32 } else { low_bits_of(value.max(lowest as f64).min(highest as f64)) }
    }),
    }})
}

fn from_integer(opcode: Opcode, format: Format, source: Integer) -> Option<Function> {
    let (rounding, saturates) = (Rounding::of(opcode), opcode.uses(Modifier::Sat));
    // Saturation leaves only 0 and 1 of the integers.
    if saturates {
        return define!(|a: u64| if a == 0 || (source.signed && source.value(a) < 0) { 0 } else { format.one() });
    } else if source.bits == 64 {
        return define!(|a: u64| {
            let negative = source.signed && (a as i64) < 0;
            let significand = if negative { a.wrapping_neg() } else { a }.into();
            format.round(Exact { negative, significand, exponent: 0 }, rounding)
        });
    }
    let (mode, sign) = ((format, rounding), u32::from(source.signed) << (source.bits - 1));
    by_value!(mode in [(Format::F32, Rounding::NearestEven)], define!(|a: u32| mode().0.encode(f64::from(a ^ sign) - f64::from(sign), mode().1)))
}

/// `bf16` is the upper half of an `f32`, so its subnormals are flushed too.
fn flushes_source(opcode: Opcode, from: PtxType) -> bool {
    opcode.uses(Modifier::Ftz) && matches!(from, PtxType::F32 | PtxType::BF16)
}

fn rounds_to_integer(opcode: Opcode) -> bool {
    opcode.uses_any(&[Modifier::Rni, Modifier::Rzi, Modifier::Rmi, Modifier::Rpi])
}

/// The conversions that round to nearest between formats that an `f32` holds.
fn through_single(opcode: Opcode, to: PtxType, from: PtxType) -> Option<Function> {
    let ((target, count), (source, source_count)) = (Format::packed_in(to)?, Format::packed_in(from)?);
    let is_plain = Rounding::of(opcode) == Rounding::NearestEven
        && !rounds_to_integer(opcode)
        && !opcode.uses_any(&[Modifier::ScaledUe8m0, Modifier::Pzo]);
    if !is_plain || [source, target].contains(&Format::F64) || to == PtxType::TF32 {
        return None;
    }
    let (from_bits, to_bits) = (from.bits() / source_count, to.bits() / count);
    let flags = Flags { ftz: flushes_source(opcode, from), ..Flags::of(opcode) };
    let (formats, options) = ([source, target], (flags, opcode.uses(Modifier::Satfinite)));
    use Format as F;
    by_value!(formats in [[F::F32, F::F16], [F::F32, F::BF16], [F::F16, F::F32], [F::BF16, F::F32]], by_value!(options in [(Flags::NONE, false)], match count {
        1 => define!(|a: u32| converted(formats(), options(), a)),
        _ => define!(|a: u32, b: u32| {
            let (high, low) = if source_count == 1 { (a, b) } else { (a >> from_bits, a & ones(from_bits) as u32) };
            converted(formats(), options(), high) << to_bits | converted(formats(), options(), low)
        }),
    }))
}

#[inline(always)]
fn converted([source, target]: [Format; 2], (flags, is_finite): (Flags, bool), bits: u32) -> u32 {
    let value = flags.read(source, bits);
    let bits = target.encode_single(if flags.relu & (value <= 0.0) { 0.0 } else { value }, is_finite);
    if flags.sat { target.saturate(bits) } else { bits }
}

/// The value of a scale factor, which is a power of two.
pub(crate) fn decode_ue8m0(bits: u8) -> f64 {
    if bits == u8::MAX { f64::NAN } else { f64::from_bits((u64::from(bits) + 1023 - 127) << 52) }
}

fn encode_ue8m0(value: f64, rounding: Rounding, finite: bool) -> u64 {
    let magnitude = value.abs().max(decode_ue8m0(0)).to_bits();
    let exponent = (magnitude >> 52) + u64::from(rounding == Rounding::Up && magnitude & ones(52) != 0);
    if value.is_nan() { 0xff } else { (exponent - (1023 - 127)).min(if finite { 0xfe } else { 0xff }) }
}

/// It has the exponents of an `f16` and one more, no sign and no infinity.
fn decode_ue5m3(bits: u64) -> f64 {
    let (exponent, fraction) = (bits as i32 >> 3 & 31, f64::from(bits as u32 & 7));
    if bits & 0xff == 0xff {
        f64::NAN
    } else {
        (fraction + if exponent > 0 { 8.0 } else { 0.0 }) * 2f64.powi(exponent.max(1) - 18)
    }
}

fn encode_ue5m3(value: f64, rounding: Rounding, finite: bool) -> u64 {
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023 + 15).clamp(1, 32);
    let bits = 8 * (exponent as u64 - 1) + rounding.to_integer(value.abs() * 2f64.powi(18 - exponent)).min(16.0) as u64;
    let saturates = finite || (rounding == Rounding::Zero && value.is_finite());
    if value.is_nan() { 0xff } else { bits.min(if saturates { 0xfe } else { 0xff }) }
}

fn elements(ty: PtxType) -> u32 {
    Format::packed_in(ty).map_or(2, |(_, count)| count)
}

/// Reads one element of `ty`.
fn decoder(opcode: Opcode, ty: PtxType) -> Option<impl Fn(u64) -> f64 + Copy + use<>> {
    let format = Format::packed_in(ty).map(|(format, _)| format);
    let flush = flushes_source(opcode, ty);
    (format.is_some() || matches!(ty, PtxType::UE8M0x2 | PtxType::UE5M3x2 | PtxType::S2F6x2)).then_some(
        #[inline(always)]
        move |bits: u64| match format {
            Some(format) => format.decode(if flush { format.flush(bits) } else { bits }),
            None if ty == PtxType::UE8M0x2 => decode_ue8m0(bits as u8),
            None if ty == PtxType::UE5M3x2 => decode_ue5m3(bits),
            None => sign_extend(bits, 8) as f64 / S2F6_STEPS,
        },
    )
}

/// Writes one element of `ty`.
fn encoder(opcode: Opcode, ty: PtxType) -> Option<impl Fn(f64) -> u64 + Copy + use<>> {
    let format = Format::packed_in(ty).map(|(format, _)| format);
    let (rounding, integral) = (Rounding::of(opcode), rounds_to_integer(opcode));
    let [finite, relu, saturate, has_one_zero] =
        [Modifier::Satfinite, Modifier::Relu, Modifier::Sat, Modifier::Pzo].map(|modifier| opcode.uses(modifier));
    let flush = opcode.uses(Modifier::Ftz) && ty == PtxType::F32;
    (format.is_some() || matches!(ty, PtxType::UE8M0x2 | PtxType::UE5M3x2 | PtxType::S2F6x2)).then_some(
        #[inline(always)]
        move |mut value: f64| {
            if integral {
                value = rounding.to_integer(value);
            }
            if relu && value <= 0.0 {
                value = 0.0;
            }
            let Some(format) = format else {
                return match ty {
                    PtxType::UE8M0x2 => encode_ue8m0(value, rounding, finite),
                    PtxType::UE5M3x2 => encode_ue5m3(value, rounding, finite),
                    _ if value.is_nan() => i8::MAX as u64,
                    _ => u64::from(rounding.to_integer(value * S2F6_STEPS) as i8 as u8),
                };
            };
            let bits = if finite { format.encode_finite(value, rounding) } else { format.encode(value, rounding) };
            let bits = if flush { format.flush(bits) } else { bits };
            let bits = if has_one_zero && format.decode(bits) == 0.0 { 0 } else { bits };
            match ty {
                PtxType::TF32 => bits << TF32_PADDING,
                PtxType::F64 if saturate => {
                    if value > 0.0 {
                        value.min(1.0).to_bits()
                    } else {
                        0
                    }
                }
                _ if saturate => format.saturate(bits as u32).into(),
                _ => bits,
            }
        },
    )
}

fn through_double(opcode: Opcode, to: PtxType, from: PtxType) -> Option<Function> {
    let (decode, encode) = (decoder(opcode, from)?, encoder(opcode, to)?);
    if elements(to) == 1 {
        return define!(|a: u64| encode(decode(a)));
    }
    let (from_two, scaled) = (elements(from) == 1, opcode.uses(Modifier::ScaledUe8m0));
    let (from_bits, to_bits) = (from.bits() / elements(from), to.bits() / 2);
    define!(|a: u64, b: u64, c: u64| {
        let (halves, scales) = if from_two { ([b, a], c) } else { ([a & ones(from_bits), a >> from_bits], b) };
        let element = |at: usize| {
            let scale = if scaled { decode_ue8m0((scales >> (8 * at)) as u8) } else { 1.0 };
            encode(if to == PtxType::S2F6x2 { decode(halves[at]) / scale } else { decode(halves[at]) * scale })
        };
        element(1) << to_bits | element(0)
    })
}

/// Rounds away from zero if adding the random bits to the dropped ones carries.
fn at_random(opcode: Opcode, to: PtxType, random_bits: u32) -> Option<impl Fn(u64, u64) -> u64 + Copy + use<>> {
    let ((format, _), encode) = (Format::packed_in(to)?, encoder(opcode, to)?);
    Some(move |source: u64, random: u64| {
        let value = Format::F32.decode(source);
        let toward = format.encode_finite(value, Rounding::Zero);
        let (near, next) = (format.decode(toward), format.decode(toward + 1));
        // Past the largest number, the next would be as far away as the one before.
        let is_largest = !(next.is_finite() && next.abs() > near.abs());
        let step = if is_largest { near - format.decode(toward.wrapping_sub(1)) } else { next - near };
        let carries = (value - near) / step + (random & ones(random_bits)) as f64 / f64::from(1 << random_bits) >= 1.0;
        encode(if !value.is_finite() {
            value
        } else if carries {
            near + step
        } else {
            near
        })
    })
}

fn stochastic(opcode: Opcode, to: PtxType) -> Option<Function> {
    let element = at_random(opcode, to, if to == PtxType::F16x2 { 13 } else { 16 })?;
    define!(|high: u64, low: u64, random: u64| element(high, random >> 16) << 16 | element(low, random))
}

/// The manual says which 16 random bits each two values share. That each takes a byte of those is assumed.
pub(super) fn four(opcode: Opcode) -> Option<Function> {
    use PtxType::{E2M1, E2M1x4, E2M3, E2M3x4, E3M2, E3M2x4, E4M3, E4M3x4, E5M2, E5M2x4};
    let pairs = [(E4M3x4, E4M3), (E5M2x4, E5M2), (E3M2x4, E3M2), (E2M3x4, E2M3), (E2M1x4, E2M1)];
    let (to, one) = pairs.into_iter().find(|&(to, _)| opcode.is(op::CVT) && to == opcode.ty())?;
    let (element, bits, shifts) =
        (at_random(opcode, one, 8)?, to.bits() / 4, if one == E2M1 { [24, 8, 16, 0] } else { [24, 16, 8, 0] });
    define!(|a: u64, b: u64, e: u64, f: u64, random: u64| {
        [a, b, e, f]
            .into_iter()
            .zip(shifts)
            .fold(0, |packed, (value, shift)| packed << bits | element(value, random >> shift))
    })
}

pub(super) fn pack(opcode: Opcode) -> Option<Function> {
    let target = Integer::of(opcode.ty());
    define!(|a: i32, b: i32, rest: u64| (rest << target.bits | target.clamp(a.into())) << target.bits
        | target.clamp(b.into()))
}
