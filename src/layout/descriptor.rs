//! The descriptors of `wgmma` and `tcgen05`, field by field.

use super::swizzle::{CHUNK_BYTES, Swizzle};
use crate::isa::Modifier;
use crate::types::PtxType;

/// The first and the last bit of a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Field(pub(crate) u32, pub(crate) u32);

impl Field {
    pub(crate) const fn width(self) -> u32 {
        self.1 - self.0 + 1
    }

    pub(crate) const fn get(self, bits: u64) -> u32 {
        (bits >> self.0) as u32 & u32::MAX >> (32 - self.width())
    }

    pub(crate) const fn holding(self, value: u32) -> u64 {
        (value as u64) << self.0
    }
}

/// The instructions that read a descriptor. They agree on all fields but one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DescriptorKind {
    Wgmma,
    Tcgen05,
}

/// The swizzle's width in bytes, by its code in a descriptor's two highest bits.
const SWIZZLE_CODES: [u32; 4] = [0, 128, 64, 32];

/// The 64 bits by which `wgmma` and `tcgen05` find a matrix in shared memory. Its fields are in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct MatrixDescriptor {
    pub(crate) start: u32,
    pub(crate) leading: u32,
    pub(crate) stride: u32,
    /// How far the swizzle's pattern starts from a multiple of its period.
    pub(crate) pattern_offset: u32,
    pub(crate) swizzle: u32,
}

impl MatrixDescriptor {
    // The address and the offsets count chunks.
    pub(crate) const START: Field = Field(0, 13);
    pub(crate) const LEADING: Field = Field(16, 29);
    pub(crate) const STRIDE: Field = Field(32, 45);
    pub(crate) const BASE_OFFSET: Field = Field(49, 51);
    pub(crate) const SWIZZLE: Field = Field(62, 63);
    // Only `tcgen05` has these. The lowest bit of its swizzle asks for units of 32 bytes.
    pub(crate) const VERSION: Field = Field(46, 48);
    pub(crate) const IS_LEADING_ABSOLUTE: Field = Field(52, 52);
    pub(crate) const TCGEN05_SWIZZLE: Field = Field(61, 63);

    pub(crate) fn bits(self, kind: DescriptorKind) -> u64 {
        let code = SWIZZLE_CODES.iter().position(|&width| width == self.swizzle).unwrap_or(0) as u32;
        Self::START.holding(self.start / CHUNK_BYTES)
            | Self::LEADING.holding(self.leading / CHUNK_BYTES)
            | Self::STRIDE.holding(self.stride / CHUNK_BYTES)
            | Self::VERSION.holding((kind == DescriptorKind::Tcgen05).into())
            | Self::BASE_OFFSET.holding(self.pattern_offset / 128)
            | Self::SWIZZLE.holding(code)
    }

    pub(crate) fn of_wgmma(bits: u64) -> Self {
        let [start, leading, stride] =
            [Self::START, Self::LEADING, Self::STRIDE].map(|field| field.get(bits) * CHUNK_BYTES);
        let (pattern_offset, swizzle) =
            (Self::BASE_OFFSET.get(bits) * 128, SWIZZLE_CODES[Self::SWIZZLE.get(bits) as usize]);
        Self { start, leading, stride, pattern_offset, swizzle }
    }

    /// `None` for the swizzle of 32-byte units and for an absolute leading address, which `wgmma` does not have.
    pub(crate) fn of_tcgen05(bits: u64) -> Option<Self> {
        (Self::TCGEN05_SWIZZLE.get(bits) & 1 == 0 && Self::IS_LEADING_ABSOLUTE.get(bits) == 0)
            .then(|| Self::of_wgmma(bits))
    }

    /// In a matrix whose chunks run along K: the address of a chunk of a row of A, or of a column of B.
    pub(crate) fn k_major(self, line: u32, chunk: u32) -> u32 {
        let (pitch, step) = if self.swizzle == 0 { (CHUNK_BYTES, self.leading) } else { (self.swizzle, CHUNK_BYTES) };
        self.place(line / 8 * self.stride + line % 8 * pitch + chunk * step)
    }

    /// In a matrix whose chunks run along M or N: the address of a chunk at `k`.
    pub(crate) fn mn_major(self, k: u32, chunk: u32) -> u32 {
        self.place(match self.swizzle / CHUNK_BYTES {
            0 => k / 8 * self.leading + k % 8 * CHUNK_BYTES + chunk * self.stride,
            run => k / 8 * self.stride + k % 8 * self.swizzle + chunk / run * self.leading + chunk % run * CHUNK_BYTES,
        })
    }

    fn place(self, offset: u32) -> u32 {
        Swizzle::of_width(self.swizzle)
            .apply((self.start + offset).wrapping_sub(self.pattern_offset))
            .wrapping_add(self.pattern_offset)
    }
}

/// The 32 bits that give `tcgen05.mma` its shape and its types. Pairs of fields are for A and for B.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct InstructionDescriptor(pub(crate) u32);

impl InstructionDescriptor {
    pub(crate) const SELECTOR: Field = Field(0, 1);
    pub(crate) const SPARSE: Field = Field(2, 2);
    pub(crate) const SATURATE: Field = Field(3, 3);
    pub(crate) const ACCUMULATOR: Field = Field(4, 5);
    pub(crate) const INPUTS: [Field; 2] = [Field(7, 9), Field(10, 12)];
    pub(crate) const NEGATE: [Field; 2] = [Field(13, 13), Field(14, 14)];
    pub(crate) const TRANSPOSE: [Field; 2] = [Field(15, 15), Field(16, 16)];
    pub(crate) const N: Field = Field(17, 22);
    pub(crate) const M: Field = Field(24, 28);
    #[cfg(feature = "app")]
    pub(crate) const SHIFT: Field = Field(30, 31);
    // With block scales, these take the place of others.
    pub(crate) const FIRST_SCALE: [Field; 2] = [Field(29, 30), Field(4, 5)];
    pub(crate) const HAS_UE8M0_SCALES: Field = Field(23, 23);
    pub(crate) const HAS_K_96: Field = Field(31, 31);

    /// The types of D, by their codes.
    pub(crate) const ACCUMULATORS: [PtxType; 3] = [PtxType::F16, PtxType::F32, PtxType::S32];

    /// The types of A and B that a `.kind` takes, by their codes.
    pub(crate) const fn input_types(kind: Modifier) -> &'static [Option<PtxType>] {
        use PtxType::{BF16, E2M1, E2M3, E3M2, E4M3, E5M2, F16, S8, TF32, U8};
        match kind {
            Modifier::KindF16 => &[Some(F16), Some(BF16)],
            Modifier::KindTf32 => &[None, None, Some(TF32)],
            Modifier::KindI8 => &[Some(U8), Some(S8)],
            Modifier::KindF8f6f4 | Modifier::KindMxf8f6f4 => {
                &[Some(E4M3), Some(E5M2), None, Some(E2M3), Some(E3M2), Some(E2M1)]
            }
            Modifier::KindMxf4 | Modifier::KindMxf4nvf4 => &[None, Some(E2M1)],
            _ => &[],
        }
    }

    pub(crate) const fn of_shape(m: u32, n: u32) -> Self {
        Self(0).with(Self::M, m / 16).with(Self::N, n / 8)
    }

    pub(crate) const fn with(self, field: Field, value: u32) -> Self {
        Self(self.0 | field.holding(value) as u32)
    }

    pub(crate) const fn with_both(self, [of_a, of_b]: [Field; 2], [a, b]: [u32; 2]) -> Self {
        self.with(of_a, a).with(of_b, b)
    }

    pub(crate) const fn get(self, field: Field) -> u32 {
        field.get(self.0 as u64)
    }

    /// M and N.
    pub(crate) const fn shape(self) -> [u32; 2] {
        [16 * self.get(Self::M), 8 * self.get(Self::N)]
    }
}
