//! `D = A * B + C` on fragments.
//!
//! A and B are unpacked into plain matrices. The accumulators stay in the 8 by 8 tiles that fragments consist of, each
//! of which fits the host's vector registers. Integers and `f64` are added in order of K, and other floats by a
//! [`Summation`].

use bytemuck::{cast_slice, cast_slice_mut};

use super::Metadata;
use super::number::{AccumulatorTile, Number, interleaved, scale_factor};
use super::summation::Summation;
use crate::arch::Adders;
use crate::isa::{Modifier, Opcode};
use crate::lanes::simd::Simd;
use crate::lanes::{Row, Slot};
use crate::semantics::{Format, Rounding, fused_multiply_add};
use crate::types::PtxType;

/// The order of the elements in a fragment's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum Arrangement {
    /// That of [`layout::Fragment`](crate::layout::Fragment).
    Tiles,
    Rows,
    Columns,
}

/// A or B.
#[derive(Debug)]
pub(in crate::sim) struct Fragment {
    pub(in crate::sim) ty: PtxType,
    /// What an element takes in its register.
    pub(in crate::sim) bits: u32,
    pub(in crate::sim) arrangement: Arrangement,
    pub(in crate::sim) rows: Vec<Slot>,
}

/// C or D.
#[derive(Debug)]
pub(in crate::sim) struct Accumulator {
    pub(in crate::sim) ty: PtxType,
    pub(in crate::sim) rows: Vec<Slot>,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::sim) enum Arithmetic {
    Float(Summation),
    Double(Rounding),
    Integer {
        saturates: bool,
    },
    /// `.xor.popc`. With `.and`, bits multiply like any integers.
    Difference,
}

impl Arithmetic {
    /// Adds the product of two plain matrices to tiles that run downwards first. `T` is the type that it computes in.
    pub(super) fn add_mma<T: Number>(self, tiles: &mut [AccumulatorTile<T>], a: &[T], b: &[T], k: usize, simd: Simd) {
        macro_rules! in_order {
            ($term:expr) => {
                simd.run(
                    #[inline(always)]
                    || add_in_order(cast_slice_mut(tiles), cast_slice(a), cast_slice(b), k, $term),
                )
            };
        }
        match self {
            Self::Float(summation) => summation.add(cast_slice_mut(tiles), cast_slice(a), cast_slice(b), k, simd),
            Self::Double(Rounding::NearestEven) => in_order!(f64::mul_add),
            Self::Double(mode) => {
                in_order!(|a, b, sum| f64::from_bits(fused_multiply_add(a, b, sum, Format::F64, mode)))
            }
            Self::Integer { saturates: true } => in_order!(|a: i32, b: i32, sum: i32| sum.saturating_add(a * b)),
            Self::Integer { saturates: false } => in_order!(|a: i32, b: i32, sum: i32| sum.wrapping_add(a * b)),
            Self::Difference => in_order!(|a: i32, b: i32, sum: i32| sum.wrapping_add(a ^ b)),
        }
    }

    /// That of `mma`, `wmma` or `wgmma`.
    pub(in crate::sim) fn of(
        opcode: Opcode,
        adders: Adders,
        inputs: [PtxType; 2],
        accumulator: PtxType,
    ) -> Option<Self> {
        Some(match accumulator {
            PtxType::F64 => Self::Double(Rounding::of(opcode)),
            PtxType::S32 if opcode.uses(Modifier::Xor) => Self::Difference,
            PtxType::S32 => Self::Integer { saturates: opcode.uses(Modifier::Satfinite) },
            _ => Self::Float(Summation::new(opcode, adders, inputs, accumulator, opcode.stored_k()? as usize)),
        })
    }
}

/// The factors of a block-scaled `mma`.
#[derive(Debug)]
pub(in crate::sim) struct Scales {
    pub(in crate::sim) ty: PtxType,
    /// How many there are along K.
    pub(in crate::sim) count: usize,
    /// For A and for B: the rows of the data, of the first byte to use, and of the lanes to use in each four.
    pub(in crate::sim) rows: [[Slot; 3]; 2],
}

impl Scales {
    #[inline(never)]
    fn apply<T: Number>(&self, registers: &[Row], a: &mut [T], b: &mut [T], [m, n, k]: [usize; 3]) {
        let stored = a.len() / m;
        let factor = |operand: usize, line: usize, step: usize| {
            let [data, byte, thread] = self.rows[operand].map(|slot| &registers[slot]);
            let within = if operand == 0 { thread[0] as usize % 2 * 2 + line / 8 } else { thread[0] as usize % 4 };
            scale_factor(
                self.ty,
                data[line % 8 * 4 + within].to_le_bytes()[(byte[0] as usize + step * self.count / k) % 4],
            )
        };
        a.iter_mut()
            .enumerate()
            .for_each(|(at, value)| *value = value.scaled(factor(0, at / stored, at % stored * k / stored)));
        b.iter_mut().enumerate().for_each(|(at, value)| *value = value.scaled(factor(1, at % n, at / n)));
    }
}

#[derive(Debug)]
pub(in crate::sim) struct Mma {
    pub(in crate::sim) scales: Option<Scales>,
    pub(in crate::sim) metadata: Option<Metadata>,
    pub(in crate::sim) shape: [usize; 3],
    arithmetic: Arithmetic,
    pub(in crate::sim) a: Fragment,
    pub(in crate::sim) b: Fragment,
    pub(in crate::sim) c: Accumulator,
    pub(in crate::sim) d: Accumulator,
}

/// Room for unpacked matrices, kept from one MMA to the next.
#[derive(Debug, Default)]
pub(super) struct Scratch([Vec<u64>; 4]);

impl Scratch {
    #[inline(always)]
    pub(super) fn take<T: Number>(&mut self, lengths: [usize; 4]) -> [&mut [T]; 4] {
        for (room, length) in self.0.iter_mut().zip(lengths) {
            if room.len() < length + 8 {
                room.resize(length + 8, 0);
            }
        }
        // Each starts on a cache line.
        #[inline(always)]
        fn part<T: Number>(room: &mut [u64], length: usize) -> &mut [T] {
            let padding = room.as_ptr().align_offset(64).min(8);
            &mut cast_slice_mut(&mut room[padding..])[..length]
        }
        let [a, b, c, d] = &mut self.0;
        [part(a, lengths[0]), part(b, lengths[1]), part(c, lengths[2]), part(d, lengths[3])]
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

impl Fragment {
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

#[inline(always)]
fn add_in_order<T: Copy>(tiles: &mut [AccumulatorTile<T>], a: &[T], b: &[T], k: usize, term: impl Fn(T, T, T) -> T) {
    let (n, height) = (b.len() / k, a.len() / k);
    for (column, tiles) in (0..n).step_by(8).zip(tiles.chunks_exact_mut(height / 8)) {
        for (accumulators, a) in tiles.as_flattened_mut().iter_mut().zip(a.chunks_exact(k)) {
            let mut sums = *accumulators;
            for (step, &a) in a.iter().enumerate() {
                for (sum, &b) in sums.iter_mut().zip(&b[step * n + column..][..8]) {
                    *sum = term(a, b, *sum);
                }
            }
            *accumulators = sums;
        }
    }
}

impl Mma {
    pub(in crate::sim) fn new(
        opcode: Opcode,
        adders: Adders,
        [a, b]: [Fragment; 2],
        [c, d]: [Accumulator; 2],
    ) -> Option<Self> {
        let arithmetic = Arithmetic::of(opcode, adders, [a.ty, b.ty], d.ty)?;
        Some(Self {
            scales: None,
            metadata: None,
            shape: opcode.shape()?.map(|extent| extent as usize),
            arithmetic,
            a,
            b,
            c,
            d,
        })
    }

    pub(super) fn execute(&self, registers: &mut [Row], scratch: &mut Scratch, simd: Simd) {
        // The commonest shapes get loops of their own, with constant bounds.
        macro_rules! in_shape {
            ($number:ty, $shape:expr, $stored:expr) => {
                simd.run(
                    #[inline(always)]
                    || self.multiply::<$number>($shape, $stored, registers, scratch, simd),
                )
            };
        }
        let stored = self.shape[2] >> usize::from(self.metadata.is_some());
        match (self.arithmetic, self.shape) {
            (Arithmetic::Float(_), [16, 16, 16]) => in_shape!(f32, [16, 16, 16], 16),
            (Arithmetic::Float(_), [16, 8, 16]) if stored == 16 => in_shape!(f32, [16, 8, 16], 16),
            (Arithmetic::Float(_), shape) => in_shape!(f32, shape, stored),
            (Arithmetic::Double(_), shape) => in_shape!(f64, shape, stored),
            (Arithmetic::Integer { .. } | Arithmetic::Difference, shape) => in_shape!(i32, shape, stored),
        }
    }

    #[inline(always)]
    fn multiply<T: Number>(
        &self,
        [m, n, k]: [usize; 3],
        stored: usize,
        registers: &mut [Row],
        scratch: &mut Scratch,
        simd: Simd,
    ) {
        let [a, b, spare, results] = scratch.take::<T>([m * stored, k * n, m.max(n) * k, m * n]);
        self.a.unpack(registers, m, a, &mut spare[..m * stored], simd);
        if self.b.arrangement == Arrangement::Tiles {
            self.b.unpack(registers, n, &mut spare[..k * n], b, simd);
            transpose(&spare[..k * n], b, n);
        } else {
            self.b.unpack(registers, k, b, &mut spare[..k * n], simd);
        }
        if let Some(scales) = &self.scales {
            scales.apply(registers, a, b, [m, n, k]);
        }
        // D may share registers with C in any order, so nothing is stored before all is read.
        let results: &mut [AccumulatorTile<T>] = results.as_chunks_mut().0.as_chunks_mut().0;
        for (accumulators, rows) in results.iter_mut().zip(self.c.rows.chunks_exact(self.c.rows.len() * 64 / (m * n))) {
            *accumulators = T::load(self.c.ty, rows, registers, simd);
        }
        let metadata = self.metadata.map(|it| it.of_rows(registers, self.a.bits, stored));
        self.arithmetic.add_product(results, [a, b], k, metadata.as_deref().map(|rows| (rows, self.a.bits)), simd);
        for (accumulators, rows) in results.iter().zip(self.d.rows.chunks_exact(self.d.rows.len() / results.len())) {
            T::store(self.d.ty, rows, registers, accumulators, simd);
        }
    }
}
