//! Elementary functions that are good to some 50 bits, and have no branch or table, so that they vectorise.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

/// Beyond this, a power of 2 is zero or infinite in every format that has these instructions.
const LARGEST_EXPONENT: f64 = 200.0;

/// The terms of `(2^x - 1) / x`, which is Taylor's series.
const EXPONENTIAL: [f64; 12] = {
    let (mut terms, mut at) = ([LN_2; 12], 1);
    while at < terms.len() {
        (terms[at], at) = (terms[at - 1] * LN_2 / (at + 1) as f64, at + 1);
    }
    terms
};

/// The terms of `log2((1 + s) / (1 - s)) / s` in `s^2`.
const LOGARITHM: [f64; 12] = {
    let (mut terms, mut at) = ([0.0; 12], 0);
    while at < terms.len() {
        (terms[at], at) = (2.0 * LOG2_E / (2 * at + 1) as f64, at + 1);
    }
    terms
};

/// The terms of `sin(pi x) / x` in `x^2`.
const SINE: [f64; 12] = {
    let (mut terms, mut at) = ([PI; 12], 1);
    while at < terms.len() {
        (terms[at], at) = (-terms[at - 1] * PI * PI / (2 * at * (2 * at + 1)) as f64, at + 1);
    }
    terms
};

/// The fraction `1 / pi` in digits of 29 bits, so that each times an `f32` is exact.
const INVERSE_PI: [u32; 8] =
    [0x0a2f_9836, 0x1c9c_882a, 0x0a7f_09d5, 0x1e8f_a9a6, 0x1dc0_db62, 0x12b3_2788, 0x0e41_07f9, 0x08b1_d5ef];

/// By Estrin's scheme, whose chains of dependent steps are short.
#[inline(always)]
fn polynomial(terms: &[f64; 12], x: f64) -> f64 {
    let (square, fourth) = (x * x, x * x * (x * x));
    let four = |at: usize| terms[at + 3].mul_add(x, terms[at + 2]).mul_add(square, terms[at + 1].mul_add(x, terms[at]));
    four(8).mul_add(fourth, four(4)).mul_add(fourth, four(0))
}

/// `2^x` as `power * (1 + rest)`, where `power` is one of 2.
#[inline(always)]
fn exponential(x: f64) -> (f64, f64) {
    const ROUNDER: f64 = ((3u64 << 51) + 1023) as f64;
    let x = x.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT);
    let biased = x + ROUNDER;
    let fraction = x - (biased - ROUNDER);
    (f64::from_bits(biased.to_bits() << 52), fraction * polynomial(&EXPONENTIAL, fraction))
}

#[inline(always)]
pub(super) fn exp2(x: f64) -> f64 {
    let (power, rest) = exponential(x);
    power.mul_add(rest, power)
}

#[inline(always)]
pub(super) fn tanh(x: f64) -> f64 {
    let (power, rest) = exponential(2.0 * LOG2_E * x.abs());
    let above_one = power.mul_add(rest, power - 1.0);
    (above_one / (above_one + 2.0)).copysign(x)
}

/// For an `x` that came from a narrower format, and so is not subnormal.
#[inline(always)]
pub(super) fn log2(x: f64) -> f64 {
    let exponent = (x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 32) as i32 >> 20;
    let near_one = f64::from_bits(x.to_bits().wrapping_sub((exponent as u64) << 52));
    let s = (near_one - 1.0) / (near_one + 1.0);
    let logarithm = s.mul_add(polynomial(&LOGARITHM, s * s), exponent.into());
    let special = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x > 0.0 {
        x
    } else {
        f64::NAN
    };
    if (x > 0.0) & x.is_finite() { logarithm } else { special }
}

/// `sin(x + pi * phase)` for an `x` that came from an `f32`. Whole turns are dropped digit by digit, which loses nothing.
#[inline(always)]
fn sine(x: f64, phase: f64) -> f64 {
    let (mut half_turns, mut dropped, mut scaled) = (phase, 0.0, x);
    macro_rules! digits {
        ($($at:literal)+) => {$(
            scaled /= f64::from(1 << 29);
            let part = scaled * f64::from(INVERSE_PI[$at]);
            let part = (0.5 * part).round_ties_even().mul_add(-2.0, part);
            let whole = (half_turns + part).round_ties_even();
            (half_turns, dropped) = (half_turns - whole + part, dropped + whole);
        )+};
    }
    digits!(0 1 2 3 4 5 6 7);
    let value = half_turns * polynomial(&SINE, half_turns * half_turns);
    if (0.5 * dropped).round_ties_even() == 0.5 * dropped { value } else { -value }
}

#[inline(always)]
pub(super) fn sin(x: f64) -> f64 {
    if x == 0.0 { x } else { sine(x, 0.0) }
}

#[inline(always)]
pub(super) fn cos(x: f64) -> f64 {
    sine(x, 0.5)
}
