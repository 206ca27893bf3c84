//! Arithmetic and bit operations, with the type in the name.

use crate::builder::BodyBuilder;
use crate::ir::{ImmValue, MulMode, Operand, PtxType, Register};

/// Methods that are one instruction with one result. Each line gives what they compute, their arguments, and then
/// each name with its spelling.
macro_rules! single_instructions {
    ($($doc:literal $arguments:tt: $($method:ident $spelling:literal),+;)+) => {
        $($(single_instructions!(@one $doc $arguments $method $spelling);)+)+
    };
    (@one $doc:literal ($($argument:ident),+) $method:ident $spelling:literal) => {
        #[doc = concat!($doc, ": `", $spelling, "`.")]
        #[track_caller]
        pub fn $method(&mut self, $($argument: impl Into<Operand>),+) -> Register {
            self.ptx($spelling, [$($argument.into()),+])
        }
    };
}

pub(super) use single_instructions;

impl BodyBuilder<'_> {
    single_instructions! {
        "`a + b`" (a, b):
            add_u32 "add.u32", add_u64 "add.u64", add_f32 "add.f32", add_f64 "add.f64";
        "`a - b`" (a, b):
            sub_f32 "sub.f32", sub_f64 "sub.f64";
        "The low half of `a * b`" (a, b):
            mul_lo_u32 "mul.lo.u32";
        "All 64 bits of `a * b`" (a, b):
            mul_wide_u32_to_u64 "mul.wide.u32";
        "The low half of `a * b`, plus `c`" (a, b, c):
            mad_lo_s32 "mad.lo.s32", mad_lo_u32 "mad.lo.u32", mad_lo_s64 "mad.lo.s64", mad_lo_u64 "mad.lo.u64";
        "The high half of `a * b`, plus `c`" (a, b, c):
            mad_hi_s32 "mad.hi.s32", mad_hi_u32 "mad.hi.u32", mad_hi_s64 "mad.hi.s64", mad_hi_u64 "mad.hi.u64";
        "`a * b + c`, where `c` and the result have twice the width" (a, b, c):
            mad_wide_s16 "mad.wide.s16", mad_wide_u16 "mad.wide.u16", mad_wide_s32 "mad.wide.s32",
            mad_wide_u32 "mad.wide.u32";
        "`a * b + c` with one rounding" (a, b, c):
            fma_f32 "fma.rn.f32", fma_f64 "fma.rn.f64";
        "`-src`" (src):
            neg_f32 "neg.f32";
        "The magnitude" (src):
            abs_f32 "abs.f32";
        "The smaller value" (a, b):
            min_f32 "min.f32", min_u32 "min.u32";
        "The larger value" (a, b):
            max_f32 "max.f32", max_u32 "max.u32";
        "The bits in reverse order" (src):
            brev_b32 "brev.b32", brev_b64 "brev.b64";
        "The number of leading zeros" (src):
            clz_b32 "clz.b32";
        "The number of set bits, as a `u32`" (src):
            popc_b32 "popc.b32", popc_b64 "popc.b64";
        "The position of the highest bit that is not a sign, or all ones" (src):
            bfind_u32 "bfind.u32", bfind_s32 "bfind.s32";
        "`len` bits from bit `start` on" (src, start, len):
            bfe_u32 "bfe.u32", bfe_s32 "bfe.s32";
        "`base` with `len` bits of `insert` from bit `start` on" (insert, base, start, len):
            bfi_b32 "bfi.b32";
        "`src << amount`" (src, amount):
            shl_b32 "shl.b32", shl_b64 "shl.b64";
        "`src >> amount`, filled with zeros" (src, amount):
            shr_b32 "shr.b32", shr_b64 "shr.b64", shr_u32 "shr.u32";
        "`src >> amount`, filled with the sign" (src, amount):
            shr_s32 "shr.s32";
        "`1 / src`, correctly rounded" (src):
            rcp_f32 "rcp.rn.f32", rcp_f64 "rcp.rn.f64";
        "About `1 / src`; subnormals count as zero" (src):
            rcp_approx_f32 "rcp.approx.ftz.f32";
        "About `1 / sqrt(src)`" (src):
            rsqrt_approx_f32 "rsqrt.approx.f32", rsqrt_approx_f64 "rsqrt.approx.f64";
        "The square root, correctly rounded" (src):
            sqrt_rn_f32 "sqrt.rn.f32", sqrt_rn_f64 "sqrt.rn.f64";
        "About 2 to the power of `src`" (src):
            ex2_approx_f32 "ex2.approx.f32";
        "About the logarithm to base 2" (src):
            lg2_approx_f32 "lg2.approx.f32";
        "About the sine" (src):
            sin_approx_f32 "sin.approx.f32";
        "About the cosine" (src):
            cos_approx_f32 "cos.approx.f32";
        "`c` plus the dot product of four pairs of bytes" (a, b, c):
            dp4a_u32_u32 "dp4a.u32.u32", dp4a_u32_s32 "dp4a.u32.s32", dp4a_s32_u32 "dp4a.s32.u32",
            dp4a_s32_s32 "dp4a.s32.s32";
        "`c` plus the dot product of the halves of `a` and the two low bytes of `b`" (a, b, c):
            dp2a_lo_u32_u32 "dp2a.lo.u32.u32", dp2a_lo_s32_s32 "dp2a.lo.s32.s32";
        "`c` plus the dot product of the halves of `a` and the two high bytes of `b`" (a, b, c):
            dp2a_hi_u32_u32 "dp2a.hi.u32.u32", dp2a_hi_s32_s32 "dp2a.hi.s32.s32";
    }

    /// The low half, the high half or the whole of an integer product, in the type of `a`.
    #[track_caller]
    pub fn mul_part(&mut self, part: MulMode, a: Register, b: impl Into<Operand>) -> Register {
        self.ptx(["mul", part.modifier(), a.ty().name()], (a, b))
    }

    /// A fresh `u32` register that holds a constant.
    #[track_caller]
    pub fn mov_imm_u32(&mut self, val: u32) -> Register {
        self.mov(PtxType::U32, val)
    }

    /// A constant `u32` operand.
    pub const fn imm_u32(&self, val: u32) -> Operand {
        Operand::Immediate(ImmValue::U32(val))
    }

    /// A constant `u64` operand.
    pub const fn imm_u64(&self, val: u64) -> Operand {
        Operand::Immediate(ImmValue::U64(val))
    }

    /// A constant `f32` operand.
    pub const fn imm_f32(&self, val: f32) -> Operand {
        Operand::Immediate(ImmValue::F32(val))
    }

    /// A constant `f64` operand.
    pub const fn imm_f64(&self, val: f64) -> Operand {
        Operand::Immediate(ImmValue::F64(val))
    }
}
