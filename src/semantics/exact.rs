//! Arithmetic with one rounding, in any format and mode.
//!
//! Each result is worked out in integers, with many more bits than any format keeps. Its lowest bit is set if
//! anything non-zero lies beyond, which is all that rounding needs to know.

use super::format::{Exact, Format, Rounding};

/// `a * b + c`.
pub(crate) fn fused_multiply_add(a: f64, b: f64, c: f64, format: Format, rounding: Rounding) -> u64 {
    if !(a.is_finite() && b.is_finite()) {
        return format.encode(a * b + c, rounding);
    } else if !c.is_finite() {
        return format.encode(c, rounding);
    }
    let (product, addend) = (product(a, b), Exact::of(c));
    let sum = match (product.significand, addend.significand) {
        (0, 0) if product.negative == addend.negative => addend,
        (0, 0) => cancelled(rounding),
        (0, _) => addend,
        (_, 0) => product,
        _ => sum(product.normalised(125), addend.normalised(125), rounding),
    };
    format.round(sum, rounding)
}

pub(super) fn multiply(a: f64, b: f64, format: Format, rounding: Rounding) -> u64 {
    if a.is_finite() && b.is_finite() { format.round(product(a, b), rounding) } else { format.encode(a * b, rounding) }
}

pub(super) fn divide(a: f64, b: f64, format: Format, rounding: Rounding) -> u64 {
    if !(a.is_finite() && b.is_finite()) || a == 0.0 || b == 0.0 {
        return format.encode(a / b, rounding);
    }
    let (a, b) = (Exact::of(a).normalised(126), Exact::of(b).normalised(52));
    let significand = (a.significand / b.significand) | u128::from(a.significand % b.significand != 0);
    format.round(Exact { negative: a.negative != b.negative, significand, exponent: a.exponent - b.exponent }, rounding)
}

pub(super) fn square_root(a: f64, format: Format, rounding: Rounding) -> u64 {
    if !a.is_finite() || a <= 0.0 {
        return format.encode(a.sqrt(), rounding);
    }
    let mut a = Exact::of(a).normalised(124);
    if a.exponent % 2 != 0 {
        a = a.normalised(125);
    }
    let root = a.significand.isqrt();
    let significand = root | u128::from(root * root != a.significand);
    format.round(Exact { negative: false, significand, exponent: a.exponent / 2 }, rounding)
}

fn product(a: f64, b: f64) -> Exact {
    let (a, b) = (Exact::of(a), Exact::of(b));
    Exact {
        negative: a.negative != b.negative,
        significand: a.significand * b.significand,
        exponent: a.exponent + b.exponent,
    }
}

/// The zero that `x - x` gives.
fn cancelled(rounding: Rounding) -> Exact {
    Exact { negative: rounding == Rounding::Down, significand: 0, exponent: 0 }
}

/// Both have their leading one at the same bit.
fn sum(a: Exact, b: Exact, rounding: Rounding) -> Exact {
    let (large, small) = if (a.exponent, a.significand) >= (b.exponent, b.significand) { (a, b) } else { (b, a) };
    let distance = (large.exponent - small.exponent).min(127);
    let shifted = small.significand >> distance;
    let aligned = shifted | u128::from(shifted << distance != small.significand);
    match large.negative == small.negative {
        true => Exact { significand: large.significand + aligned, ..large },
        false if large.significand == aligned => cancelled(rounding),
        false => Exact { significand: large.significand - aligned, ..large },
    }
}
