//! Elementary functions of `f32` and `f64` registers.
//!
//! In `f32` they rest on the hardware's approximations. In `f64` there are none, so they are series after a range
//! reduction, with enough terms that the first one left out is below the rounding error.

use std::f64::consts::{FRAC_2_PI, LN_2, LOG2_E, SQRT_2};

use crate::builder::BodyBuilder;
use crate::ir::{CmpOp, Operand, PtxType, Register};

/// What `LN_2` lacks of the true value.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
const EXPONENT_BIAS: i32 = 1023;

pub(crate) fn constant(ty: PtxType, value: f64) -> Operand {
    match ty {
        PtxType::F64 => value.into(),
        PtxType::S32 => (value as i32).into(),
        _ => (value as f32).into(),
    }
}

fn is_double(x: Register) -> bool {
    x.ty() == PtxType::F64
}

pub(crate) fn unary(b: &mut BodyBuilder, name: &str, x: Register) -> Register {
    b.ptx([name, x.ty().name()], [x])
}

pub(crate) fn times(b: &mut BodyBuilder, x: Register, factor: f64) -> Register {
    b.mul(x, constant(x.ty(), factor))
}

fn plus(b: &mut BodyBuilder, x: Register, term: f64) -> Register {
    b.add(x, constant(x.ty(), term))
}

/// `then` where `x op limit` holds, and else `otherwise`. A NaN takes `otherwise`.
fn choose(
    b: &mut BodyBuilder,
    (x, op, limit): (Register, CmpOp, f64),
    then: impl Into<Operand>,
    otherwise: Register,
) -> Register {
    let holds = b.compare(op, x, constant(x.ty(), limit));
    b.select(otherwise.ty(), holds, then, otherwise)
}

/// Unlike `min` and `max`, this lets a NaN through.
fn limit(b: &mut BodyBuilder, x: Register, beyond: CmpOp, limit: f64) -> Register {
    choose(b, (x, beyond, limit), constant(x.ty(), limit), x)
}

/// Horner's rule, for the coefficients of 1, x, x^2 and so on.
fn polynomial(b: &mut BodyBuilder, x: Register, coefficients: &[f64]) -> Register {
    let (highest, rest) = coefficients.split_last().expect("a polynomial has coefficients");
    let start = b.mov(x.ty(), constant(x.ty(), *highest));
    rest.iter().rev().fold(start, |sum, &coefficient| b.mul_add(sum, x, constant(x.ty(), coefficient)))
}

/// `e^x - 1` for `|x| <= 0.35`.
fn exp_minus_one_near_zero(b: &mut BodyBuilder, x: Register) -> Register {
    let terms = if is_double(x) { 13 } else { 7 };
    let inverse_factorials = (1..=terms).map(|n| 1.0 / (1..=n).map(f64::from).product::<f64>());
    let sum = polynomial(b, x, &inverse_factorials.collect::<Vec<_>>());
    b.mul(sum, x)
}

pub(crate) fn exp(b: &mut BodyBuilder, x: Register) -> Register {
    if !is_double(x) {
        let power = times(b, x, LOG2_E);
        return b.ptx("ex2.approx.f32", [power]);
    }
    b.comment("exp(x) = 2^k * exp(r), with k = round(x / ln 2) and a series in r");
    let x = limit(b, x, CmpOp::Gt, 710.0);
    let x = limit(b, x, CmpOp::Lt, -750.0);
    let power = times(b, x, LOG2_E);
    let k = b.ptx("cvt.rni.f64.f64", [power]);
    let nearly_r = b.mul_add(k, -LN_2, x);
    let r = b.mul_add(k, -LN_2_REST, nearly_r);
    let series = exp_minus_one_near_zero(b, r);
    let mantissa = plus(b, series, 1.0);
    // 2^k in two factors, since it can lie outside the range of the result's exponent.
    let k = b.convert(PtxType::S32, k);
    let half = b.shr(k, 1);
    [half, b.sub(k, half)].into_iter().fold(mantissa, |product, exponent| {
        let biased = b.add(exponent, EXPONENT_BIAS);
        let (low, high) = (b.mov(PtxType::S32, 0), b.shl(biased, 20));
        let factor = b.pack(PtxType::F64, &[low, high]);
        b.mul(product, factor)
    })
}

/// `ln(1 + x)` for `-0.3 <= x <= 1`, as `2 atanh(x / (2 + x))`.
fn log_one_plus(b: &mut BodyBuilder, x: Register) -> Register {
    let sum = plus(b, x, 2.0);
    let z = b.div(x, sum);
    let square = b.mul(z, z);
    let coefficients: Vec<f64> = (0..if is_double(x) { 17 } else { 7 }).map(|n| 2.0 / f64::from(2 * n + 1)).collect();
    let series = polynomial(b, square, &coefficients);
    b.mul(series, z)
}

pub(crate) fn log(b: &mut BodyBuilder, x: Register) -> Register {
    if !is_double(x) {
        let log2 = b.ptx("lg2.approx.f32", [x]);
        return times(b, log2, LN_2);
    }
    b.comment("ln(x) = e * ln 2 + ln(m), with x = m * 2^e and m near 1");
    const SUBNORMAL_SHIFT: i32 = 54;
    let is_subnormal = b.compare(CmpOp::Lt, x, f64::MIN_POSITIVE);
    let scaled = times(b, x, 2f64.powi(SUBNORMAL_SHIFT));
    let normal = b.select(PtxType::F64, is_subnormal, scaled, x);
    let [low, high] = b.unpack(PtxType::S32, normal);
    // Counting from the bits of sqrt(1/2) puts m between that and sqrt(2).
    let above = b.sub(high, ((SQRT_2 / 2.0).to_bits() >> 32) as i32);
    let exponent = b.shr(above, 20);
    let high = b.mul_add(exponent, -(1 << 20), high);
    let mantissa = b.pack(PtxType::F64, &[low, high]);
    let shift = b.select(PtxType::S32, is_subnormal, SUBNORMAL_SHIFT, 0);
    let exponent = b.sub(exponent, shift);
    let (exponent, fraction) = (b.convert(PtxType::F64, exponent), plus(b, mantissa, -1.0));
    let of_mantissa = log_one_plus(b, fraction);
    let result = b.mul_add(exponent, LN_2, of_mantissa);
    let result = choose(b, (x, CmpOp::Eq, f64::INFINITY), f64::INFINITY, result);
    let result = choose(b, (x, CmpOp::Eq, 0.0), f64::NEG_INFINITY, result);
    choose(b, (x, CmpOp::Ltu, 0.0), f64::NAN, result)
}

pub(crate) fn sigmoid(b: &mut BodyBuilder, x: Register) -> Register {
    let negated = unary(b, "neg", x);
    let power = exp(b, negated);
    let denominator = plus(b, power, 1.0);
    unary(b, if is_double(x) { "rcp.rn" } else { "rcp.approx" }, denominator)
}

/// `t / (t + 2)` with `t = e^(2|x|) - 1`. (`tanh.approx` is right to only 11 bits.)
pub(crate) fn tanh(b: &mut BodyBuilder, x: Register) -> Register {
    let magnitude = unary(b, "abs", x);
    let doubled = times(b, magnitude, 2.0);
    let doubled = limit(b, doubled, CmpOp::Gt, 40.0);
    let (near_zero, power) = (exp_minus_one_near_zero(b, doubled), exp(b, doubled));
    let elsewhere = plus(b, power, -1.0);
    let t = choose(b, (doubled, CmpOp::Lt, 0.35), near_zero, elsewhere);
    let denominator = plus(b, t, 2.0);
    let quotient = b.div(t, denominator);
    b.ptx(["copysign", x.ty().name()], [x, quotient])
}

pub(crate) fn relu(b: &mut BodyBuilder, x: Register) -> Register {
    limit(b, x, CmpOp::Lt, 0.0)
}

pub(crate) fn leaky_relu(b: &mut BodyBuilder, x: Register, slope: f64) -> Register {
    let scaled = times(b, x, slope);
    choose(b, (x, CmpOp::Lt, 0.0), scaled, x)
}

pub(crate) fn silu(b: &mut BodyBuilder, x: Register) -> Register {
    let gate = sigmoid(b, x);
    b.mul(x, gate)
}

/// The tanh form of GELU, written as `x * sigmoid(2u)`, which is the same as `x / 2 * (1 + tanh(u))`.
pub(crate) fn gelu(b: &mut BodyBuilder, x: Register) -> Register {
    let scale = 2.0 * FRAC_2_PI.sqrt();
    let square = b.mul(x, x);
    let factor = b.mul_add(square, constant(x.ty(), scale * 0.044_715), constant(x.ty(), scale));
    let doubled_u = b.mul(factor, x);
    let gate = sigmoid(b, doubled_u);
    b.mul(x, gate)
}

/// `max(x, 0) + ln(1 + e^-|x|)`, which cannot overflow.
pub(crate) fn softplus(b: &mut BodyBuilder, x: Register) -> Register {
    let magnitude = unary(b, "abs", x);
    let negated = unary(b, "neg", magnitude);
    let power = exp(b, negated);
    let (smooth, linear) = (log_one_plus(b, power), relu(b, x));
    b.add(linear, smooth)
}
