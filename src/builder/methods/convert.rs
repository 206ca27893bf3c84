//! Conversions between types.

use super::arithmetic::single_instructions;
use crate::builder::BodyBuilder;
use crate::error::PtxGenError;
use crate::ir::{Operand, PtxType, Register, RoundingMode};

impl BodyBuilder<'_> {
    single_instructions! {
        "The same value in more bits" (src):
            cvt_u32_to_u64 "cvt.u64.u32", cvt_f32_to_f64 "cvt.f64.f32",
            cvt_f16_to_f32 "cvt.f32.f16", cvt_bf16_to_f32 "cvt.f32.bf16";
        "The nearest value in fewer bits" (src):
            cvt_f64_to_f32 "cvt.rn.f32.f64", cvt_f32_to_f16 "cvt.rn.f16.f32", cvt_f32_to_bf16 "cvt.rn.bf16.f32";
    }

    /// Converts with the rounding that you choose. [`convert`](Self::convert) chooses as Rust does.
    #[track_caller]
    pub fn cvt_rounded(&mut self, to: PtxType, rounding: RoundingMode, value: Register) -> Register {
        self.ptx(["cvt", rounding.modifier(), to.name(), value.ty().name()], [value])
    }

    /// Rounds two `f32` values to a pair of FP8, FP6 or FP4 values such as [`PtxType::E4M3x2`]. Values that are too
    /// large become the largest finite one.
    #[track_caller]
    pub fn cvt_f32_to_pair(&mut self, pair: PtxType, low: impl Into<Operand>, high: impl Into<Operand>) -> Register {
        self.ptx(["cvt.rn.satfinite", pair.name(), "f32"], (high, low))
    }

    /// Both values of a pair of FP8, FP6 or FP4 values as `f32`, the low one first.
    #[track_caller]
    pub fn cvt_pair_to_f32(&mut self, pair: PtxType, src: Register) -> [Register; 2] {
        let [low, high] = self.pair_as_halves(pair, src);
        [self.cvt_f16_to_f32(low), self.cvt_f16_to_f32(high)]
    }

    /// No instruction widens these formats to `f32`, but `f16` holds all their values.
    #[track_caller]
    fn pair_as_halves(&mut self, pair: PtxType, src: Register) -> [Register; 2] {
        let halves = self.ptx(["cvt.rn.f16x2", pair.name()], [src]);
        self.unpack(PtxType::F16, halves)
    }

    #[track_caller]
    fn low_of_pair(&mut self, pair: PtxType, src: Register) -> Register {
        let [low, _] = self.pair_as_halves(pair, src);
        self.cvt_f16_to_f32(low)
    }

    /// Rounds to E4M3, in the low byte of a 16-bit register whose high byte is zero. Needs sm_89.
    #[track_caller]
    pub fn cvt_f32_to_e4m3(&mut self, src: Register) -> Register {
        self.cvt_f32_to_pair(PtxType::E4M3x2, src, 0f32)
    }

    /// Rounds to E5M2, in the low byte of a 16-bit register whose high byte is zero. Needs sm_89.
    #[track_caller]
    pub fn cvt_f32_to_e5m2(&mut self, src: Register) -> Register {
        self.cvt_f32_to_pair(PtxType::E5M2x2, src, 0f32)
    }

    /// The E4M3 value in the low byte of a 16-bit register, as `f32`. Needs sm_89.
    #[track_caller]
    pub fn cvt_e4m3_to_f32(&mut self, src: Register) -> Register {
        self.low_of_pair(PtxType::E4M3x2, src)
    }

    /// The E5M2 value in the low byte of a 16-bit register, as `f32`. Needs sm_89.
    #[track_caller]
    pub fn cvt_e5m2_to_f32(&mut self, src: Register) -> Register {
        self.low_of_pair(PtxType::E5M2x2, src)
    }

    /// Rounds to E2M1, in the low four bits of an 8-bit register whose other bits are zero.
    ///
    /// # Errors
    /// Unless the target is an `a` or `f` one from sm_100 on.
    #[track_caller]
    pub fn cvt_f32_to_e2m1(&mut self, src: Register) -> Result<Register, PtxGenError> {
        self.attempt(|b| b.cvt_f32_to_pair(PtxType::E2M1x2, src, 0f32))
    }

    /// The E2M1 value in the low four bits of an 8-bit register, as `f32`.
    ///
    /// # Errors
    /// Unless the target is an `a` or `f` one from sm_100 on.
    #[track_caller]
    pub fn cvt_e2m1_to_f32(&mut self, src: Register) -> Result<Register, PtxGenError> {
        self.attempt(|b| b.low_of_pair(PtxType::E2M1x2, src))
    }
}
