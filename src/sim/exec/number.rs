//! The numbers that MMAs are computed in, and their way from and to registers.

use std::sync::LazyLock;

use super::alu::canonical;
use crate::lanes::simd::Simd;
use crate::lanes::{self, Row, Slot};
use crate::semantics::{Format, decode_ue8m0, ones, sign_extend};
use crate::types::PtxType;

/// A tile of an accumulator.
pub(super) type AccumulatorTile<T> = [[T; 8]; 8];

/// What an MMA accumulates in.
pub(super) trait Number: bytemuck::Pod {
    /// Integers have no scale factors.
    fn scaled(self, _factor: f32) -> Self {
        self
    }

    /// A sum in a cell of tensor memory.
    fn from_cell(_ty: PtxType, cell: u32) -> Self {
        bytemuck::pod_read_unaligned(&u64::from(cell).to_le_bytes()[..size_of::<Self>()])
    }

    fn to_cell(self, _ty: PtxType) -> u32 {
        bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&self)[..4])
    }

    /// Fills `out` from packed elements that take `bits` bits each.
    fn decode(ty: PtxType, bits: u32, words: &[u32], out: &mut [Self], simd: Simd);
    fn load(ty: PtxType, rows: &[Slot], registers: &[Row], simd: Simd) -> AccumulatorTile<Self>;
    fn store(ty: PtxType, rows: &[Slot], registers: &mut [Row], accumulators: &AccumulatorTile<Self>, simd: Simd);
}

#[inline(always)]
fn fields<T>(bits: u32, words: &[u32], out: &mut [T], value: impl Fn(u32) -> T) {
    for (elements, word) in out.chunks_exact_mut(32 / bits as usize).zip(words) {
        for (index, element) in elements.iter_mut().enumerate() {
            *element = value(word >> (index as u32 * bits) & ones(bits) as u32);
        }
    }
}

/// A tile from the two rows in which each lane has one element.
#[inline(always)]
pub(super) fn interleaved(rows: &[Slot], registers: &[Row]) -> [[u32; 2]; 32] {
    let (even, odd, mut pairs) = (&registers[rows[0]], &registers[rows[1]], [[0; 2]; 32]);
    for (lane, pair) in pairs.iter_mut().enumerate() {
        *pair = [even[lane], odd[lane]];
    }
    pairs
}

/// The value of each byte, for the floats of 8 bits or fewer.
pub(super) fn narrow_floats(ty: PtxType) -> &'static [f32; 256] {
    const TYPES: [PtxType; 5] = [PtxType::E4M3, PtxType::E5M2, PtxType::E3M2, PtxType::E2M3, PtxType::E2M1];
    static TABLES: LazyLock<[[f32; 256]; 5]> = LazyLock::new(|| {
        TYPES.map(|ty| std::array::from_fn(|bits| Format::of(ty).map_or(0.0, |it| it.decode(bits as u64) as f32)))
    });
    &TABLES[TYPES.iter().position(|&known| known == ty).unwrap_or(0)]
}

/// The value of a block's scale factor.
pub(super) fn scale_factor(ty: PtxType, byte: u8) -> f32 {
    if ty == PtxType::UE8M0 {
        decode_ue8m0(byte) as f32
    } else {
        narrow_floats(PtxType::E4M3)[usize::from(byte & 0x7f)]
    }
}

impl Number for f32 {
    #[inline(always)]
    fn scaled(self, factor: f32) -> Self {
        self * factor
    }

    #[inline(always)]
    fn from_cell(ty: PtxType, cell: u32) -> Self {
        if ty == PtxType::F16 { Format::F16.decode_single(cell) } else { Self::from_bits(cell) }
    }

    #[inline(always)]
    fn to_cell(self, ty: PtxType) -> u32 {
        if ty == PtxType::F16 { Format::F16.encode_single(self, false) } else { canonical(self) }
    }

    #[inline(always)]
    fn decode(ty: PtxType, bits: u32, words: &[u32], out: &mut [Self], simd: Simd) {
        match (ty, bits) {
            (PtxType::F16, _) => {
                for (values, words) in out.as_chunks_mut().0.iter_mut().zip(words.as_chunks().0) {
                    *values = simd.widen(*words);
                }
            }
            (PtxType::BF16, _) => fields(16, words, out, |bits| Self::from_bits(bits << 16)),
            (PtxType::TF32, _) => fields(32, words, out, |bits| Self::from_bits(bits & u32::MAX << 13)),
            (_, 4) => fields(4, words, out, |bits| narrow_floats(ty)[bits as usize]),
            _ => {
                // In a byte of its own, a 4-bit float stands in bits 2 to 5.
                let (values, shift) = (narrow_floats(ty), if ty == PtxType::E2M1 { 2 } else { 0 });
                fields(8, words, out, |bits| values[bits as usize >> shift]);
            }
        }
    }

    #[inline(always)]
    fn load(ty: PtxType, rows: &[Slot], registers: &[Row], simd: Simd) -> AccumulatorTile<Self> {
        if ty != PtxType::F16 {
            return bytemuck::cast(interleaved(rows, registers));
        }
        let mut accumulators = [[0.0; 8]; 8];
        Self::decode(ty, 16, &registers[rows[0]], accumulators.as_flattened_mut(), simd);
        accumulators
    }

    #[inline(always)]
    fn store(ty: PtxType, rows: &[Slot], registers: &mut [Row], accumulators: &AccumulatorTile<Self>, simd: Simd) {
        let pairs: &[[Self; 2]; 32] = bytemuck::cast_ref(accumulators);
        if ty == PtxType::F16 {
            let mut halves = [[0; 8]; 8];
            for (halves, accumulators) in halves.iter_mut().zip(accumulators) {
                let mut accumulators = *accumulators;
                accumulators.iter_mut().for_each(|sum| *sum = Self::from_bits(canonical(*sum)));
                *halves = simd.narrow(accumulators);
            }
            registers[rows[0]] = bytemuck::cast(halves);
        } else {
            let (even, odd) =
                (lanes::row(|lane| canonical(pairs[lane][0])), lanes::row(|lane| canonical(pairs[lane][1])));
            (registers[rows[0]], registers[rows[1]]) = (even, odd);
        }
    }
}

impl Number for i32 {
    #[inline(always)]
    fn decode(ty: PtxType, bits: u32, words: &[u32], out: &mut [Self], _: Simd) {
        match ty {
            PtxType::S8 => fields(8, words, out, |field| (field as i8).into()),
            PtxType::S4 => fields(4, words, out, |field| sign_extend(field.into(), 4) as Self),
            _ => fields(bits, words, out, |field| field as Self),
        }
    }

    #[inline(always)]
    fn load(_: PtxType, rows: &[Slot], registers: &[Row], _: Simd) -> AccumulatorTile<Self> {
        bytemuck::cast(interleaved(rows, registers))
    }

    #[inline(always)]
    fn store(_: PtxType, rows: &[Slot], registers: &mut [Row], accumulators: &AccumulatorTile<Self>, _: Simd) {
        let pairs: &[[u32; 2]; 32] = bytemuck::cast_ref(accumulators);
        (registers[rows[0]], registers[rows[1]]) =
            (lanes::row(|lane| pairs[lane][0]), lanes::row(|lane| pairs[lane][1]));
    }
}

impl Number for f64 {
    fn decode(_: PtxType, _: u32, words: &[u32], out: &mut [Self], _: Simd) {
        bytemuck::cast_slice_mut(out).copy_from_slice(words);
    }

    fn load(_: PtxType, rows: &[Slot], registers: &[Row], _: Simd) -> AccumulatorTile<Self> {
        let words: [[u32; 4]; 32] = std::array::from_fn(|lane| std::array::from_fn(|word| registers[rows[word]][lane]));
        bytemuck::cast(words)
    }

    fn store(_: PtxType, rows: &[Slot], registers: &mut [Row], accumulators: &AccumulatorTile<Self>, _: Simd) {
        let words: &[[u32; 4]; 32] = bytemuck::cast_ref(accumulators);
        rows.iter().enumerate().for_each(|(word, &slot)| registers[slot] = lanes::row(|lane| words[lane][word]));
    }
}
