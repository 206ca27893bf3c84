//! Eight `f64` at a time, for loops that must not depend on what the compiler sees fit to vectorise.

use super::simd::Simd;

const EXPONENT: u64 = f64::INFINITY.to_bits();
/// Less the bits of a power of two, it gives those of the reciprocal.
const TWICE_THE_BIAS: u64 = 2 * 1f64.to_bits();

/// Each method works on all eight.
pub(crate) trait Doubles: Copy {
    fn of(values: [f64; 8]) -> Self;
    fn all(value: f64) -> Self;
    fn values(self) -> [f64; 8];
    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// These two give `other` if either is NaN.
    fn max(self, other: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn trunc(self) -> Self;
    fn round_ties_even(self) -> Self;
    /// The power of two that its exponent stands for, or 0 for a zero.
    fn binade(self) -> Self;
    /// Of a power of two.
    fn reciprocal(self) -> Self;
}

/// Work that is compiled for each kind of [`Doubles`]. Its `run` must be `#[inline(always)]`.
pub(crate) trait OnDoubles {
    fn run<V: Doubles>(self);
}

impl Simd {
    #[inline(always)]
    pub(crate) fn with_doubles(self, work: impl OnDoubles) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512 {
            return self.run_widest(
                #[inline(always)]
                || work.run::<x86::Avx512>(),
            );
        } else if self.has_avx2 {
            return self.run(
                #[inline(always)]
                || work.run::<x86::Avx2>(),
            );
        }
        work.run::<[f64; 8]>()
    }
}

/// Implements [`Doubles`] for a type that consists of so many parts, from what each method does to one.
macro_rules! doubles {
    ($ty:ty, [$part:ty; $count:literal], $all:expr, $($name:ident($a:ident $(, $b:ident)?) = $body:expr;)+) => {
        impl Doubles for $ty {
            #[inline(always)]
            fn of(values: [f64; 8]) -> Self { bytemuck::cast(values) }
            #[inline(always)]
            fn all(value: f64) -> Self { bytemuck::cast([$all(value); $count]) }
            #[inline(always)]
            fn values(self) -> [f64; 8] { bytemuck::cast(self) }
            $(#[inline(always)]
            fn $name(self $(, $b: Self)?) -> Self {
                let mut parts: [$part; $count] = bytemuck::cast(self);
                $(let $b: [$part; $count] = bytemuck::cast($b);)?
                for at in 0..$count {
                    let $a = parts[at];
                    $(let $b = $b[at];)?
                    parts[at] = $body;
                }
                bytemuck::cast(parts)
            })+
        }
    };
}

doubles! {
    [f64; 8], [f64; 8], std::convert::identity,
    add(a, other) = a + other;
    mul(a, other) = a * other;
    max(a, other) = if a > other { a } else { other };
    min(a, other) = if a < other { a } else { other };
    trunc(a) = a.trunc();
    round_ties_even(a) = a.round_ties_even();
    binade(a) = f64::from_bits(a.to_bits() & EXPONENT);
    reciprocal(a) = f64::from_bits(TWICE_THE_BIAS.wrapping_sub(a.to_bits()));
}

// SAFETY, for all of it: only `with_doubles` names these types, once `detect` has found their instructions.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Doubles, EXPONENT, TWICE_THE_BIAS};

    pub(super) type Avx2 = [__m256d; 2];
    pub(super) type Avx512 = [__m512d; 1];

    const TOWARD_ZERO: i32 = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;
    const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;

    doubles! {
        Avx2, [__m256d; 2], all_256,
        add(a, other) = unsafe { _mm256_add_pd(a, other) };
        mul(a, other) = unsafe { _mm256_mul_pd(a, other) };
        max(a, other) = unsafe { _mm256_max_pd(a, other) };
        min(a, other) = unsafe { _mm256_min_pd(a, other) };
        trunc(a) = unsafe { _mm256_round_pd::<TOWARD_ZERO>(a) };
        round_ties_even(a) = unsafe { _mm256_round_pd::<NEAREST>(a) };
        binade(a) = unsafe { _mm256_and_pd(a, _mm256_set1_pd(f64::from_bits(EXPONENT))) };
        reciprocal(a) = unsafe {
            _mm256_castsi256_pd(_mm256_sub_epi64(_mm256_set1_epi64x(TWICE_THE_BIAS as i64), _mm256_castpd_si256(a)))
        };
    }

    doubles! {
        Avx512, [__m512d; 1], all_512,
        add(a, other) = unsafe { _mm512_add_pd(a, other) };
        mul(a, other) = unsafe { _mm512_mul_pd(a, other) };
        max(a, other) = unsafe { _mm512_max_pd(a, other) };
        min(a, other) = unsafe { _mm512_min_pd(a, other) };
        trunc(a) = unsafe { _mm512_roundscale_pd::<TOWARD_ZERO>(a) };
        round_ties_even(a) = unsafe { _mm512_roundscale_pd::<NEAREST>(a) };
        binade(a) = unsafe { _mm512_and_pd(a, _mm512_set1_pd(f64::from_bits(EXPONENT))) };
        reciprocal(a) = unsafe {
            _mm512_castsi512_pd(_mm512_sub_epi64(_mm512_set1_epi64(TWICE_THE_BIAS as i64), _mm512_castpd_si512(a)))
        };
    }

    #[inline(always)]
    fn all_256(value: f64) -> __m256d {
        unsafe { _mm256_set1_pd(value) }
    }

    #[inline(always)]
    fn all_512(value: f64) -> __m512d {
        unsafe { _mm512_set1_pd(value) }
    }
}
