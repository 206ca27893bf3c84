//! `cvt` and `cvt.pack`.

use super::format::Exact;
use super::integer::Integer;
use super::{Format, Function, Rounding, function, ones, sign_extend};
use crate::isa::Opcode;
use crate::types::PtxType;

/// The bits below a `tf32` in its register.
const TF32_PADDING: u32 = 13;
/// The steps between 0 and 1 of the fixed-point type `s2f6`.
const S2F6_STEPS: f64 = 64.0;

pub(super) fn convert(opcode: Opcode) -> Option<Function> {
    let &[to, from] = opcode.types() else { return None };
    let (rounding, saturate) = (Rounding::of(opcode), opcode.has("sat"));
    let (source, target) = (Integer::of(from), Integer::of(to));
    match (to.is_integer(), from.is_integer()) {
        (true, true) if saturate => function(move |[a, ..]| target.clamp(source.value(a))),
        (true, true) => function(move |[a, ..]| source.value(a) as u64),
        (true, false) => {
            let decode = decoder(opcode, from)?;
            let from_nan = if from == PtxType::F64 || to.bits() == 64 { 1 << (to.bits() - 1) } else { 0 };
            function(move |[a, ..]| match decode(a) {
                value if value.is_nan() => from_nan,
                value => target.clamp(rounding.to_integer(value) as i128),
            })
        }
        (false, true) => {
            let format = Format::of(to)?;
            function(move |[a, ..]| {
                let value = source.value(a);
                let exact = Exact { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 };
                let bits = format.round(exact, rounding);
                if saturate { format.saturate(bits) } else { bits }
            })
        }
        (false, false) if opcode.has("rs") => stochastic(opcode, to),
        (false, false) => between_floats(opcode, to, from),
    }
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

fn elements(ty: PtxType) -> u32 {
    Format::packed_in(ty).map_or(2, |(_, count)| count)
}

/// Reads one element of `ty`.
fn decoder(opcode: Opcode, ty: PtxType) -> Option<impl Fn(u64) -> f64 + Copy + use<>> {
    let format = Format::packed_in(ty).map(|(format, _)| format);
    // `bf16` is the upper half of an `f32`, so its subnormals are flushed too.
    let flush = opcode.has("ftz") && matches!(ty, PtxType::F32 | PtxType::BF16);
    (format.is_some() || matches!(ty, PtxType::UE8M0x2 | PtxType::S2F6x2)).then_some(move |bits: u64| match format {
        Some(format) => format.decode(if flush { format.flush(bits) } else { bits }),
        None if ty == PtxType::UE8M0x2 => decode_ue8m0(bits as u8),
        None => sign_extend(bits, 8) as f64 / S2F6_STEPS,
    })
}

/// Writes one element of `ty`.
fn encoder(opcode: Opcode, ty: PtxType) -> Option<impl Fn(f64) -> u64 + Copy + use<>> {
    let format = Format::packed_in(ty).map(|(format, _)| format);
    let (rounding, integral) = (Rounding::of(opcode), opcode.which(&["rni", "rzi", "rmi", "rpi"]).is_some());
    let [finite, relu, saturate] = ["satfinite", "relu", "sat"].map(|word| opcode.has(word));
    let flush = opcode.has("ftz") && ty == PtxType::F32;
    (format.is_some() || matches!(ty, PtxType::UE8M0x2 | PtxType::S2F6x2)).then_some(move |mut value: f64| {
        if integral {
            value = rounding.to_integer(value);
        }
        if relu && value <= 0.0 {
            value = 0.0;
        }
        let Some(format) = format else {
            return match ty {
                PtxType::UE8M0x2 => encode_ue8m0(value, rounding, finite),
                _ if value.is_nan() => i8::MAX as u64,
                _ => u64::from(rounding.to_integer(value * S2F6_STEPS) as i8 as u8),
            };
        };
        let bits = if finite { format.encode_finite(value, rounding) } else { format.encode(value, rounding) };
        let bits = if flush { format.flush(bits) } else { bits };
        match ty {
            PtxType::TF32 => bits << TF32_PADDING,
            _ if saturate => format.saturate(bits),
            _ => bits,
        }
    })
}

fn between_floats(opcode: Opcode, to: PtxType, from: PtxType) -> Option<Function> {
    let (decode, encode) = (decoder(opcode, from)?, encoder(opcode, to)?);
    if elements(to) == 1 {
        return function(move |[a, ..]| encode(decode(a)));
    }
    let (from_two, scaled) = (elements(from) == 1, opcode.has("scaled::n2::ue8m0"));
    let (from_bits, to_bits) = (from.bits() / elements(from), to.bits() / 2);
    function(move |[a, b, c, ..]| {
        let (halves, scales) = if from_two { ([b, a], c) } else { ([a & ones(from_bits), a >> from_bits], b) };
        let element = |at: usize| {
            let scale = if scaled { decode_ue8m0((scales >> (8 * at)) as u8) } else { 1.0 };
            encode(if to == PtxType::S2F6x2 { decode(halves[at]) / scale } else { decode(halves[at]) * scale })
        };
        element(1) << to_bits | element(0)
    })
}

/// Rounds away from zero if adding the random bits to the dropped ones carries.
fn stochastic(opcode: Opcode, to: PtxType) -> Option<Function> {
    let (format, _) = Format::packed_in(to)?;
    let (random_bits, encode) = (if format == Format::F16 { 13 } else { 16 }, encoder(opcode, to)?);
    let element = move |source: u64, random: u64| {
        let value = Format::F32.decode(source);
        let toward = format.encode(value, Rounding::Zero);
        let (near, far) = (format.decode(toward), format.decode(toward + 1));
        let step = if far.is_finite() { far - near } else { near - format.decode(toward - 1) };
        let carries = (value - near) / step + (random & ones(random_bits)) as f64 / f64::from(1 << random_bits) >= 1.0;
        encode(if carries { far } else { near })
    };
    function(move |[high, low, random, ..]| element(high, random >> 16) << 16 | element(low, random))
}

pub(super) fn pack(opcode: Opcode) -> Option<Function> {
    let target = Integer::of(opcode.ty());
    let element = move |source: u64| target.clamp(sign_extend(source, 32).into());
    function(move |[a, b, rest, ..]| (rest << target.bits | element(a)) << target.bits | element(b))
}
