//! Chooses the host's vector instructions at run time.

use super::{Row, Slot, row};

/// The host's vector instructions that may be used. It names only those that were detected.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub(crate) struct Simd {
    /// With FMA and F16C.
    pub(super) has_avx2: bool,
    pub(super) has_avx512: bool,
}

impl Simd {
    /// Those that every host of its architecture has.
    pub(crate) const BASELINE: Self = Self { has_avx2: false, has_avx512: false };

    pub(crate) fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! detected { ($($feature:tt)+) => { $(is_x86_feature_detected!($feature))&&+ }; }
            let has_avx2 = detected!("avx2" "fma" "f16c" "bmi1" "popcnt");
            Self { has_avx2, has_avx512: has_avx2 && detected!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") }
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self::BASELINE
    }

    /// As [`Self::run`], and compiled a third time for vectors of 512 bits. That pays for arithmetic.
    #[inline(always)]
    pub(crate) fn run_widest<R>(self, body: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512 {
            #[target_feature(enable = "avx2,fma,f16c,bmi1,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
            #[inline(never)]
            fn widest<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            // SAFETY: `detect` found each of the features that `widest` enables.
            return unsafe { widest(body) };
        }
        self.run(body)
    }

    /// Calls `body`, which is compiled a second time for the wider instructions. For that, it and what it calls
    /// must be `#[inline(always)]`.
    #[inline(always)]
    pub(crate) fn run<R>(self, body: impl FnOnce() -> R) -> R {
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
        match self.has_avx2 {
            // SAFETY: `detect` found each of the features that `wide` enables.
            #[cfg(target_arch = "x86_64")]
            true => unsafe { wide(body) },
            _ => plain(body),
        }
    }

    /// The lowest and the highest value. The compiler does not vectorise this by itself.
    #[inline(always)]
    pub(crate) fn extremes(self, row: &Row) -> (u32, u32) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            use std::arch::x86_64::*;
            let [a, b, c, d]: [__m256i; 4] = bytemuck::cast(*row);
            // SAFETY: `detect` found AVX2.
            return unsafe {
                let low = _mm256_min_epu32(_mm256_min_epu32(a, b), _mm256_min_epu32(c, d));
                let high = _mm256_max_epu32(_mm256_max_epu32(a, b), _mm256_max_epu32(c, d));
                // The highest is the lowest of the complements, so each half of one vector can find its own.
                let high = _mm256_xor_si256(high, _mm256_set1_epi32(-1));
                let (lower, upper) =
                    (_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high));
                let both = _mm256_min_epu32(lower, upper);
                let both = _mm256_min_epu32(both, _mm256_shuffle_epi32::<0b0100_1110>(both));
                let both: [u32; 8] = bytemuck::cast(_mm256_min_epu32(both, _mm256_shuffle_epi32::<0b1011_0001>(both)));
                (both[0], !both[4])
            };
        }
        row.iter().fold((u32::MAX, 0), |(low, high), &value| (low.min(value), high.max(value)))
    }

    /// Gathers four words for each lane into four rows. It gives up, with `false`, if it has no wide instructions.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub(crate) fn gather_quads(
        self,
        offsets: &Row,
        rows: &mut [Row],
        slots: [Slot; 4],
        quad: impl Fn(usize) -> [u32; 4],
    ) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            use std::arch::x86_64::*;

            use bytemuck::cast;
            for (eighth, offsets) in offsets.as_chunks::<8>().0.iter().enumerate() {
                // SAFETY: `detect` found AVX2.
                let words: [[u32; 8]; 4] = unsafe {
                    let a = _mm256_set_m128i(cast(quad(offsets[4] as usize / 4)), cast(quad(offsets[0] as usize / 4)));
                    let b = _mm256_set_m128i(cast(quad(offsets[5] as usize / 4)), cast(quad(offsets[1] as usize / 4)));
                    let c = _mm256_set_m128i(cast(quad(offsets[6] as usize / 4)), cast(quad(offsets[2] as usize / 4)));
                    let d = _mm256_set_m128i(cast(quad(offsets[7] as usize / 4)), cast(quad(offsets[3] as usize / 4)));
                    let (low, high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
                    let (next_low, next_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
                    [
                        cast(_mm256_unpacklo_epi64(low, next_low)),
                        cast(_mm256_unpackhi_epi64(low, next_low)),
                        cast(_mm256_unpacklo_epi64(high, next_high)),
                        cast(_mm256_unpackhi_epi64(high, next_high)),
                    ]
                };
                for word in 0..4 {
                    rows[slots[word]].as_chunks_mut().0[eighth] = words[word];
                }
            }
            return true;
        }
        false
    }

    /// Whether any lane has one of these bits.
    #[inline(always)]
    pub(crate) fn has_any(self, row: &Row, bits: u32) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            use std::arch::x86_64::*;
            let [a, b, c, d]: [__m256i; 4] = bytemuck::cast(*row);
            // SAFETY: `detect` found AVX2.
            return unsafe {
                _mm256_testz_si256(
                    _mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d)),
                    _mm256_set1_epi32(bits as i32),
                ) == 0
            };
        }
        row.iter().any(|value| value & bits != 0)
    }

    /// Gathers successive words into `slots`, from the addresses in the row `base`, if they are all near each other.
    /// `window` gets the lowest, the highest and the union of their bits, and gives the words from the lowest on.
    /// It gives up, with `false`, if there are none or it has no wide instructions.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub(crate) fn gather_near<'a>(
        self,
        rows: &mut [Row],
        base: Slot,
        slots: &[Slot],
        window: impl FnOnce([u32; 3]) -> Option<&'a [u32; 64]>,
    ) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512 {
            #[target_feature(enable = "avx512f")]
            fn permute<'a>(
                rows: &mut [Row],
                base: Slot,
                slots: &[Slot],
                window: impl FnOnce([u32; 3]) -> Option<&'a [u32; 64]>,
            ) -> bool {
                use std::arch::x86_64::*;
                let [low, high]: [__m512i; 2] = bytemuck::cast(rows[base]);
                let lowest = _mm512_reduce_min_epu32(_mm512_min_epu32(low, high));
                let highest = _mm512_reduce_max_epu32(_mm512_max_epu32(low, high));
                let bits = _mm512_reduce_or_epi32(_mm512_or_si512(low, high)) as u32;
                let is_near = (highest - lowest) as usize / 4 + slots.len() <= 64;
                let Some(window) = is_near.then(|| window([lowest, highest, bits])).flatten() else { return false };
                let [a, b, c, d]: [__m512i; 4] = bytemuck::cast(*window);
                let pick = |addresses: __m512i, word: usize| {
                    let start = _mm512_set1_epi32(lowest.wrapping_sub(4 * word as u32) as i32);
                    let at = _mm512_srli_epi32::<2>(_mm512_sub_epi32(addresses, start));
                    let is_upper = _mm512_test_epi32_mask(at, _mm512_set1_epi32(32));
                    _mm512_mask_blend_epi32(
                        is_upper,
                        _mm512_permutex2var_epi32(a, at, b),
                        _mm512_permutex2var_epi32(c, at, d),
                    )
                };
                for (word, &slot) in slots.iter().enumerate() {
                    rows[slot] = bytemuck::cast([pick(low, word), pick(high, word)]);
                }
                true
            }
            // SAFETY: `detect` found AVX-512.
            return unsafe { permute(rows, base, slots, window) };
        }
        if !self.has_avx2 {
            return false;
        }
        let (addresses, (lowest, highest)) = (&rows[base], self.extremes(&rows[base]));
        let (bits, offsets) = (addresses.iter().fold(0, |bits, it| bits | it), row(|lane| addresses[lane] - lowest));
        let is_near = (highest - lowest) as usize / 4 + slots.len() <= 64;
        let Some(window) = is_near
            .then(
                #[inline(always)]
                || window([lowest, highest, bits]),
            )
            .flatten()
        else {
            return false;
        };
        // The remainders change nothing, but spare each lane a check of its bounds.
        match *slots {
            [a, b, c, d] => self.gather_quads(
                &offsets,
                rows,
                [a, b, c, d],
                #[inline(always)]
                |at| window.as_chunks().0[at / 4 % 16],
            ),
            _ => {
                for (word, &slot) in slots.iter().enumerate() {
                    rows[slot] = row(|lane| window[(offsets[lane] as usize / 4 + word) % 64]);
                }
                true
            }
        }
    }

    /// Does `d = a * b + c` in `f32` on whole rows, for each `[d, a, b, c]` in turn. It gives how many those were and
    /// whether any result has a NaN, whose bits are the host's. Without AVX2 it does none.
    #[inline(always)]
    pub(crate) fn fuse_rows(self, rows: &mut [Row], operations: impl Iterator<Item = [usize; 4]>) -> (usize, bool) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            use std::arch::x86_64::*;
            // SAFETY: `detect` found AVX2 and FMA.
            unsafe {
                let (mut done, mut nans) = (0, _mm256_setzero_ps());
                for [d, a, b, c] in operations {
                    let [a, b, c]: [[__m256; 4]; 3] = bytemuck::cast([rows[a], rows[b], rows[c]]);
                    let (w, x) = (_mm256_fmadd_ps(a[0], b[0], c[0]), _mm256_fmadd_ps(a[1], b[1], c[1]));
                    let (y, z) = (_mm256_fmadd_ps(a[2], b[2], c[2]), _mm256_fmadd_ps(a[3], b[3], c[3]));
                    let found = _mm256_or_ps(_mm256_cmp_ps::<_CMP_UNORD_Q>(w, x), _mm256_cmp_ps::<_CMP_UNORD_Q>(y, z));
                    (rows[d], nans, done) = (bytemuck::cast([w, x, y, z]), _mm256_or_ps(nans, found), done + 1);
                }
                return (done, _mm256_movemask_ps(nans) != 0);
            }
        }
        (0, false)
    }

    /// The 64 `f16` values of a row as `f32`.
    #[inline(always)]
    pub(crate) fn widen_row(self, row: &Row) -> [f32; 64] {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512 {
            use std::arch::x86_64::_mm512_cvtph_ps as widen;
            let [a, b, c, d] = bytemuck::cast(*row);
            // SAFETY: `detect` found AVX-512.
            return bytemuck::cast(unsafe { [widen(a), widen(b), widen(c), widen(d)] });
        }
        let mut values = [[0.0; 8]; 8];
        for (values, &halves) in values.iter_mut().zip(row.as_chunks().0) {
            *values = self.widen(halves);
        }
        bytemuck::cast(values)
    }

    /// The reverse, rounded to nearest even.
    #[inline(always)]
    pub(crate) fn narrow_row(self, values: &[f32; 64]) -> Row {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512 {
            use std::arch::x86_64::_mm512_cvtps_ph as narrow;
            let [a, b, c, d] = bytemuck::cast(*values);
            // SAFETY: `detect` found AVX-512.
            return bytemuck::cast(unsafe { [narrow::<0>(a), narrow::<0>(b), narrow::<0>(c), narrow::<0>(d)] });
        }
        let mut halves = [[0; 8]; 8];
        for (halves, &values) in halves.iter_mut().zip(values.as_chunks().0) {
            *halves = self.narrow(values);
        }
        bytemuck::cast(halves)
    }

    /// Eight `f16` values as `f32`.
    #[inline(always)]
    pub(crate) fn widen(self, halves: [u32; 4]) -> [f32; 8] {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: `detect` found F16C.
            return bytemuck::cast(unsafe { std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(halves)) });
        }
        bytemuck::cast::<_, [half::f16; 8]>(halves).map(half::f16::to_f32_const)
    }

    /// Eight `f32` values as `f16`, rounded to nearest even.
    #[inline(always)]
    pub(crate) fn narrow(self, values: [f32; 8]) -> [u16; 8] {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtps_ph};
            // SAFETY: `detect` found F16C.
            return bytemuck::cast(unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(values)) });
        }
        values.map(|value| half::f16::from_f32_const(value).to_bits())
    }
}

/// The top bit of each lane.
#[inline(always)]
pub(crate) fn sign_bits(row: &Row) -> u32 {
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

/// Asks the host to bring a value into its cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::from_ref(value).cast());
    }
}
