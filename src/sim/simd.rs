//! Chooses the host's vector instructions at run time.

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
