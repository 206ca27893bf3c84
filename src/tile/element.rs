//! Elements in memory, and the wider type in which they are computed.

use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, PtxType, Register};

/// The most that one load or store moves.
const WIDEST_ACCESS_BYTES: u32 = 16;

pub(crate) const FLOAT_TYPES: &[&str] = &["f16", "bf16", "f32", "f64"];
pub(crate) const NUMBER_TYPES: &[&str] = &["f16", "bf16", "f32", "f64", "s32", "u32"];

choices! {
    /// The type of an array's elements. Narrow floats are computed in `f32`, and `s8` in `s32`.
    DType {
        /// IEEE half precision.
        F16 = "f16",
        /// The upper half of an `f32`.
        Bf16 = "bf16",
        /// Single precision.
        F32 = "f32",
        /// Double precision.
        F64 = "f64",
        /// Signed integers.
        S32 = "s32",
        /// Unsigned integers.
        U32 = "u32",
        /// An `f32` of which the tensor cores read the upper 19 bits.
        Tf32 = "tf32",
        /// Signed bytes.
        S8 = "s8",
        /// An 8-bit float with 4 bits of exponent.
        E4m3 = "e4m3",
        /// An 8-bit float with 5 bits of exponent.
        E5m2 = "e5m2",
        /// A 4-bit float. Two share a byte, the first in its low half, and tiles count such bytes.
        E2m1 = "e2m1",
    }
}

impl DType {
    /// The type in memory.
    pub const fn stored(self) -> PtxType {
        match self {
            Self::F16 => PtxType::F16,
            Self::Bf16 => PtxType::BF16,
            Self::F32 | Self::Tf32 => PtxType::F32,
            Self::F64 => PtxType::F64,
            Self::S32 => PtxType::S32,
            Self::U32 => PtxType::U32,
            Self::S8 => PtxType::S8,
            Self::E4m3 => PtxType::E4M3,
            Self::E5m2 => PtxType::E5M2,
            Self::E2m1 => PtxType::U8,
        }
    }

    /// The type that a tensor-core instruction names.
    pub const fn multiplied(self) -> PtxType {
        match self {
            Self::Tf32 => PtxType::TF32,
            Self::E2m1 => PtxType::E2M1,
            _ => self.stored(),
        }
    }

    /// The numbers in one element of the [stored](Self::stored) type.
    pub const fn packed(self) -> u32 {
        if matches!(self, Self::E2m1) { 2 } else { 1 }
    }

    /// The bytes in one element.
    pub const fn bytes(self) -> u32 {
        self.stored().size_bytes() as u32
    }

    /// The type in which it is computed.
    pub const fn computed(self) -> Self {
        match self {
            Self::F16 | Self::Bf16 | Self::Tf32 | Self::E4m3 | Self::E5m2 | Self::E2m1 => Self::F32,
            Self::S8 => Self::S32,
            other => other,
        }
    }

    fn widen(self, b: &mut BodyBuilder, value: Register) -> Register {
        if self == Self::Bf16 && !b.target_sm().supports("cvt.f32.bf16") {
            let widened = b.alloc_reg(PtxType::F32);
            b.emit("mov.b32", (widened, crate::ir::Operand::Vector(vec![0.into(), value.into()])));
            return widened;
        }
        b.convert(self.computed().stored(), value)
    }

    fn narrow(self, b: &mut BodyBuilder, value: Register) -> Register {
        if self != Self::Bf16 || b.target_sm().supports("cvt.rn.bf16.f32") {
            return b.convert(self.stored(), value);
        }
        // Turing has no bf16, so round to nearest even by hand: add just under a half, plus the lowest kept bit.
        let bits = b.ptx("mov.b32", [value]);
        let odd = b.ptx("bfe.u32", (bits, 16, 1));
        let (biased, is_nan) = (b.add(odd, 0x7fff), b.compare(CmpOp::Nan, value, value));
        let rounded = b.add(biased, bits);
        let result = b.select(PtxType::U32, is_nan, 0x7fff_0000u32, rounded);
        b.unpack::<2>(PtxType::BF16, result)[1]
    }

    /// Loads `count` neighbours, in the type in which they are computed, with as few instructions as can be.
    pub(crate) fn load(self, b: &mut BodyBuilder, from: Pointer, count: u32) -> Vec<Register> {
        self.load_by(b, from, count, |b, ty, count, from| b.load_vector(ty, count, from))
    }

    fn load_by(
        self,
        b: &mut BodyBuilder,
        from: Pointer,
        count: u32,
        load: impl Fn(&mut BodyBuilder, PtxType, u32, Pointer) -> Vec<Register>,
    ) -> Vec<Register> {
        let mut stored = Vec::new();
        for (offset, count) in self.accesses(count) {
            if self.bytes() == 2 && count > 1 {
                let pairs = load(b, PtxType::B32, count / 2, from.offset(offset));
                stored.extend(pairs.into_iter().flat_map(|pair| b.unpack::<2>(self.stored(), pair)));
            } else {
                stored.extend(load(b, self.stored(), count, from.offset(offset)));
            }
        }
        stored.into_iter().map(|value| self.widen(b, value)).collect()
    }

    /// As [`load`](Self::load) where `exists` holds, and zeros elsewhere.
    pub(crate) fn load_if(self, b: &mut BodyBuilder, exists: Register, from: Pointer, count: u32) -> Vec<Register> {
        self.load_by(b, from, count, |b, ty, count, from| {
            let values: Vec<_> = (0..count).map(|_| b.alloc_reg(ty)).collect();
            values.iter().for_each(|&value| b.emit(["mov", ty.untyped().name()], (value, 0)));
            b.when(exists, |b| b.load_into(&values, from));
            values
        })
    }

    /// Rounds computed values and stores them side by side.
    pub(crate) fn store(self, b: &mut BodyBuilder, to: Pointer, values: &[Register]) {
        for (offset, count) in self.accesses(values.len() as u32) {
            let values = &values[(offset / self.bytes()) as usize..][..count as usize];
            let stored: Vec<Register> = match self.bytes() == 2 && count > 1 {
                true => values.chunks(2).map(|pair| self.narrow_pair(b, pair[0], pair[1])).collect(),
                false => values.iter().map(|&value| self.narrow(b, value)).collect(),
            };
            b.store_vector(to.offset(offset), &stored);
        }
    }

    /// Rounds two values to a 16-bit type and packs them.
    pub(crate) fn narrow_pair(self, b: &mut BodyBuilder, low: Register, high: Register) -> Register {
        let both = if self == Self::F16 { "cvt.rn.f16x2.f32" } else { "cvt.rn.bf16x2.f32" };
        if b.target_sm().supports(both) {
            return b.ptx(both, [high, low]);
        }
        let halves = [self.narrow(b, low), self.narrow(b, high)];
        b.pack(PtxType::B32, &halves)
    }

    /// The bytes that the address of `count` neighbours must be a multiple of.
    pub(crate) fn alignment(self, count: u32) -> u32 {
        (count * self.bytes()).min(WIDEST_ACCESS_BYTES)
    }

    /// The byte offset and the number of elements of each access.
    fn accesses(self, count: u32) -> impl Iterator<Item = (u32, u32)> {
        let bytes = self.alignment(count);
        (0..count * self.bytes()).step_by(bytes as usize).map(move |offset| (offset, bytes / self.bytes()))
    }
}
