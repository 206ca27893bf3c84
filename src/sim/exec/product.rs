//! `D = A * B + C` on fragments.
//!
//! A and B are unpacked into plain matrices. The sums stay in the 8 by 8 tiles that fragments consist of, each of
//! which fits the host's vector registers. Every sum runs through K in order, with one rounding for each term; the
//! ISA leaves the order and the rounding open.

use std::sync::LazyLock;

use super::alu::canonical;
use crate::isa::Opcode;
use crate::semantics::{Format, Rounding, fused_multiply_add, ones, sign_extend};
use crate::sim::lanes::{self, Row, Slot};
use crate::sim::simd::Simd;
use crate::types::PtxType;

pub(super) type Sums<T> = [[T; 8]; 8];

/// The order of the elements in a fragment's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum Arrangement {
    /// That of [`Fragment`](crate::layout::Fragment).
    Tiles,
    Rows,
    Columns,
}

/// A or B.
#[derive(Debug)]
pub(in crate::sim) struct Factor {
    pub(in crate::sim) ty: PtxType,
    /// What an element takes in its register.
    pub(in crate::sim) bits: u32,
    pub(in crate::sim) arrangement: Arrangement,
    pub(in crate::sim) rows: Vec<Slot>,
}

/// C or D.
#[derive(Debug)]
pub(in crate::sim) struct Total {
    pub(in crate::sim) ty: PtxType,
    pub(in crate::sim) rows: Vec<Slot>,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::sim) enum Arithmetic {
    Single,
    Double(Rounding),
    Integer {
        saturates: bool,
    },
    /// `.xor.popc`. With `.and`, bits multiply like any integers.
    Difference,
}

impl Arithmetic {
    pub(in crate::sim) fn of(opcode: Opcode, total: PtxType) -> Self {
        match total {
            PtxType::F64 => Self::Double(Rounding::of(opcode)),
            PtxType::S32 if opcode.has("xor") => Self::Difference,
            PtxType::S32 => Self::Integer { saturates: opcode.has("satfinite") },
            _ => Self::Single,
        }
    }
}

#[derive(Debug)]
pub(in crate::sim) struct Product {
    shape: [usize; 3],
    arithmetic: Arithmetic,
    a: Factor,
    b: Factor,
    c: Total,
    d: Total,
}

/// Room for unpacked matrices, kept from one product to the next.
#[derive(Debug, Default)]
pub(super) struct Scratch([Vec<u64>; 4]);

impl Scratch {
    pub(super) fn take<T: Number>(&mut self, lengths: [usize; 4]) -> [&mut [T]; 4] {
        let mut lengths = lengths.into_iter();
        self.0.each_mut().map(|room| {
            let length = lengths.next().unwrap_or(0);
            if room.len() < length {
                room.resize(length, 0);
            }
            &mut bytemuck::cast_slice_mut(room)[..length]
        })
    }
}

/// What sums are formed in.
pub(super) trait Number: bytemuck::Pod {
    /// Fills `out` from the words that `rows` gives.
    fn decode(ty: PtxType, bits: u32, words: &[u32], out: &mut [Self], simd: Simd);
    fn load(ty: PtxType, rows: &[Slot], registers: &[Row], simd: Simd) -> Sums<Self>;
    fn store(ty: PtxType, rows: &[Slot], registers: &mut [Row], sums: &Sums<Self>, simd: Simd);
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
fn interleaved(rows: &[Slot], registers: &[Row]) -> [[u32; 2]; 32] {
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

impl Number for f32 {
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
    fn load(ty: PtxType, rows: &[Slot], registers: &[Row], simd: Simd) -> Sums<Self> {
        if ty != PtxType::F16 {
            return bytemuck::cast(interleaved(rows, registers));
        }
        let mut sums = [[0.0; 8]; 8];
        Self::decode(ty, 16, &registers[rows[0]], sums.as_flattened_mut(), simd);
        sums
    }

    #[inline(always)]
    fn store(ty: PtxType, rows: &[Slot], registers: &mut [Row], sums: &Sums<Self>, simd: Simd) {
        let pairs: &[[Self; 2]; 32] = bytemuck::cast_ref(sums);
        if ty == PtxType::F16 {
            let mut halves = [[0; 8]; 8];
            for (halves, sums) in halves.iter_mut().zip(sums) {
                let mut sums = *sums;
                sums.iter_mut().for_each(|sum| *sum = Self::from_bits(canonical(*sum)));
                *halves = simd.narrow(sums);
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
    fn load(_: PtxType, rows: &[Slot], registers: &[Row], _: Simd) -> Sums<Self> {
        bytemuck::cast(interleaved(rows, registers))
    }

    #[inline(always)]
    fn store(_: PtxType, rows: &[Slot], registers: &mut [Row], sums: &Sums<Self>, _: Simd) {
        let pairs: &[[u32; 2]; 32] = bytemuck::cast_ref(sums);
        (registers[rows[0]], registers[rows[1]]) =
            (lanes::row(|lane| pairs[lane][0]), lanes::row(|lane| pairs[lane][1]));
    }
}

impl Number for f64 {
    fn decode(_: PtxType, _: u32, words: &[u32], out: &mut [Self], _: Simd) {
        bytemuck::cast_slice_mut(out).copy_from_slice(words);
    }

    fn load(_: PtxType, rows: &[Slot], registers: &[Row], _: Simd) -> Sums<Self> {
        let words: [[u32; 4]; 32] = std::array::from_fn(|lane| std::array::from_fn(|word| registers[rows[word]][lane]));
        bytemuck::cast(words)
    }

    fn store(_: PtxType, rows: &[Slot], registers: &mut [Row], sums: &Sums<Self>, _: Simd) {
        let words: &[[u32; 4]; 32] = bytemuck::cast_ref(sums);
        rows.iter().enumerate().for_each(|(word, &slot)| registers[slot] = lanes::row(|lane| words[lane][word]));
    }
}

#[inline(always)]
pub(super) fn transpose<T: Copy>(from: &[T], to: &mut [T], rows: usize) {
    let columns = from.len() / rows;
    for (column, target) in to.chunks_exact_mut(rows).enumerate() {
        for (element, row) in target.iter_mut().zip(from.chunks_exact(columns)) {
            *element = row[column];
        }
    }
}

impl Factor {
    /// Unpacks it into `out`, row by row. `spare` has the same length. For tiles, B counts as N by K.
    #[inline(always)]
    pub(super) fn unpack<T: Number>(
        &self,
        registers: &[Row],
        height: usize,
        out: &mut [T],
        spare: &mut [T],
        simd: Simd,
    ) {
        let linear = if self.arrangement == Arrangement::Rows { &mut *out } else { &mut *spare };
        let per_row = (32 * 32) >> self.bits.min(32).ilog2();
        match (self.bits, self.arrangement) {
            (64, Arrangement::Tiles) => linear.chunks_exact_mut(32).zip(self.rows.chunks(2)).for_each(|(out, rows)| {
                T::decode(self.ty, 64, interleaved(rows, registers).as_flattened(), out, simd);
            }),
            (64, _) => {
                T::decode(self.ty, 64, [registers[self.rows[0]], registers[self.rows[1]]].as_flattened(), linear, simd)
            }
            _ => {
                for (out, &slot) in linear.chunks_exact_mut(per_row).zip(&self.rows) {
                    T::decode(self.ty, self.bits, &registers[slot], out, simd);
                }
            }
        }
        let (width, tile_width) = (out.len() >> height.ilog2(), per_row / 8);
        match self.arrangement {
            Arrangement::Rows => {}
            Arrangement::Columns => transpose(spare, out, width),
            Arrangement::Tiles => {
                for (strip, runs) in spare.chunks_exact(height * tile_width).enumerate() {
                    for (row, run) in out.chunks_exact_mut(width).zip(runs.chunks_exact(tile_width)) {
                        let target = row[strip * tile_width..][..tile_width].as_chunks_mut::<4>().0;
                        target.iter_mut().zip(run.as_chunks().0).for_each(|(to, from)| *to = *from);
                    }
                }
            }
        }
    }
}

/// Adds to a tile the product of eight rows of A and eight columns of B, which start at `b[0]` and have rows of `n`.
#[inline(always)]
pub(super) fn accumulate<T: Copy>(
    mut sums: Sums<T>,
    a: &[T],
    b: &[T],
    n: usize,
    term: &impl Fn(T, T, T) -> T,
) -> Sums<T> {
    let k = a.len() / 8;
    let mut rows = [&a[..k]; 8];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &a[index * k..][..k];
    }
    for step in 0..k {
        let factors = &b[step * n..][..8];
        for (sums, row) in sums.iter_mut().zip(rows) {
            for (sum, &factor) in sums.iter_mut().zip(factors) {
                *sum = term(row[step], factor, *sum);
            }
        }
    }
    sums
}

/// Calls `$body` with the function that adds one term to a sum.
macro_rules! with_term {
    ($arithmetic:expr, $term:ident => $body:expr) => {
        match $arithmetic {
            Arithmetic::Single => with_term!(@ $term = |a: f32, b, sum| a.mul_add(b, sum), $body),
            Arithmetic::Double(Rounding::NearestEven) => with_term!(@ $term = |a: f64, b, sum| a.mul_add(b, sum), $body),
            Arithmetic::Double(mode) => {
                with_term!(@ $term = |a: f64, b, sum| f64::from_bits(fused_multiply_add(a, b, sum, Format::F64, mode)), $body)
            }
            Arithmetic::Integer { saturates: false } => with_term!(@ $term = |a: i32, b: i32, sum: i32| sum.wrapping_add(a * b), $body),
            Arithmetic::Integer { saturates: true } => with_term!(@ $term = |a: i32, b: i32, sum: i32| sum.saturating_add(a * b), $body),
            Arithmetic::Difference => with_term!(@ $term = |a: i32, b: i32, sum: i32| sum.wrapping_add(a ^ b), $body),
        }
    };
    (@ $term:ident = $function:expr, $body:expr) => {{
        let $term = $function;
        $body
    }};
}

impl Product {
    pub(in crate::sim) fn new(opcode: Opcode, a: Factor, b: Factor, c: Total, d: Total) -> Option<Self> {
        let (shape, arithmetic) = (opcode.shape()?.map(|extent| extent as usize), Arithmetic::of(opcode, d.ty));
        Some(Self { shape, arithmetic, a, b, c, d })
    }

    pub(super) fn execute(&self, registers: &mut [Row], scratch: &mut Scratch, simd: Simd) {
        with_term!(self.arithmetic, term => simd.run(
            #[inline(always)]
            || self.multiply(registers, scratch, simd, term)
        ));
    }

    #[inline(always)]
    fn multiply<T: Number>(
        &self,
        registers: &mut [Row],
        scratch: &mut Scratch,
        simd: Simd,
        term: impl Fn(T, T, T) -> T,
    ) {
        let [m, n, k] = self.shape;
        let [a, b, spare, results] = scratch.take::<T>([m * k, k * n, m.max(n) * k, m * n]);
        self.a.unpack(registers, m, a, &mut spare[..m * k], simd);
        if self.b.arrangement == Arrangement::Tiles {
            self.b.unpack(registers, n, &mut spare[..k * n], b, simd);
            transpose(&spare[..k * n], b, n);
        } else {
            self.b.unpack(registers, k, b, &mut spare[..k * n], simd);
        }
        // D may share registers with C in any order, so nothing is stored before all is read.
        let results: &mut [Sums<T>] = results.as_chunks_mut().0.as_chunks_mut().0;
        let mut tiles = results.iter_mut().zip(self.c.rows.chunks_exact(self.c.rows.len() * 64 / (m * n)));
        for column in (0..n).step_by(8) {
            for (a, (sums, rows)) in a.chunks_exact(8 * k).zip(&mut tiles) {
                *sums = accumulate(T::load(self.c.ty, rows, registers, simd), a, &b[column..], n, &term);
            }
        }
        for (sums, rows) in results.iter().zip(self.d.rows.chunks_exact(self.d.rows.len() / results.len())) {
            T::store(self.d.ty, rows, registers, sums, simd);
        }
    }
}
