//! Chooses the host's vector instructions at run time.

use super::lanes::Row;

/// Whether AVX2, FMA and F16C may be used. It is true only where they were detected.
#[derive(Debug, Clone, Copy)]
pub(super) struct Simd(bool);

impl Simd {
    pub(super) fn detect(wanted: bool) -> Self {
        #[cfg(target_arch = "x86_64")]
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt");
        #[cfg(not(target_arch = "x86_64"))]
        let present = false;
        Self(wanted && present)
    }

    /// Calls `body`, which is compiled a second time for the wider instructions. For that, it and what it calls
    /// must be `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn run<R>(self, body: impl FnOnce() -> R) -> R {
        #[inline(never)]
        fn plain<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,f16c,bmi1,popcnt")]
        #[inline(never)]
        fn wide<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        match self.0 {
            // SAFETY: `detect` found each of the features that `wide` enables.
            #[cfg(target_arch = "x86_64")]
            true => unsafe { wide(body) },
            _ => plain(body),
        }
    }

    /// Transposes two 4 by 4 matrices that stand side by side.
    #[inline(always)]
    pub(super) fn transpose_quads(self, rows: [[[u32; 4]; 2]; 4]) -> [[[u32; 4]; 2]; 4] {
        #[cfg(target_arch = "x86_64")]
        if self.0 {
            use std::arch::x86_64::*;
            let [a, b, c, d]: [__m256i; 4] = bytemuck::cast(rows);
            // SAFETY: `detect` found AVX2.
            return bytemuck::cast(unsafe {
                let (low, high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
                let (next_low, next_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
                [
                    _mm256_unpacklo_epi64(low, next_low),
                    _mm256_unpackhi_epi64(low, next_low),
                    _mm256_unpacklo_epi64(high, next_high),
                    _mm256_unpackhi_epi64(high, next_high),
                ]
            });
        }
        let mut columns = rows;
        for at in 0..32 {
            columns[at / 8][at / 4 % 2][at % 4] = rows[at % 4][at / 4 % 2][at / 8];
        }
        columns
    }

    /// Eight `f16` values as `f32`.
    #[inline(always)]
    pub(super) fn widen(self, halves: [u32; 4]) -> [f32; 8] {
        #[cfg(target_arch = "x86_64")]
        if self.0 {
            // SAFETY: `detect` found F16C.
            return bytemuck::cast(unsafe { std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(halves)) });
        }
        bytemuck::cast::<_, [half::f16; 8]>(halves).map(half::f16::to_f32_const)
    }

    /// Eight `f32` values as `f16`, rounded to nearest even.
    #[inline(always)]
    pub(super) fn narrow(self, values: [f32; 8]) -> [u16; 8] {
        #[cfg(target_arch = "x86_64")]
        if self.0 {
            use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtps_ph};
            // SAFETY: `detect` found F16C.
            return bytemuck::cast(unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(values)) });
        }
        values.map(|value| half::f16::from_f32_const(value).to_bits())
    }
}

/// The top bit of each lane.
#[inline(always)]
pub(super) fn sign_bits(row: &Row) -> u32 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32};
        let [low, high] = bytemuck::cast::<Row, [[__m128i; 4]; 2]>(*row);
        // SAFETY: every x86-64 processor has SSE2.
        let half = |[a, b, c, d]: [__m128i; 4]| unsafe {
            _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d))) as u32
        };
        half(low) | half(high) << 16
    }
    #[cfg(not(target_arch = "x86_64"))]
    row.iter().enumerate().fold(0, |mask, (lane, value)| mask | value >> 31 << lane)
}
