//! The sums of floats, with the bits that a chip's tensor cores give.
//!
//! K is cut into groups, and each group's result is the accumulator of the next. Within one, the exact products and the
//! accumulator are aligned to the largest exponent among them, cut toward zero, and added exactly. A product is not
//! normalised: its exponent is the sum of its factors'. An `f64` holds all of this without rounding.

use super::number::AccumulatorTile;
use crate::arch::{Adder, Adders};
use crate::isa::{Modifier, Opcode, op};
use crate::lanes::doubles::{Doubles, OnDoubles};
use crate::lanes::simd::Simd;
use crate::semantics::Format;
use crate::types::PtxType;

/// Exponents are kept within these, so that a sum of zeros or of infinities has a finite scale too.
const EXPONENTS: [i32; 2] = [-400, 400];
/// Rows of A that are worked on together.
const ROWS: usize = 4;

/// How one instruction adds.
#[derive(Debug, Clone, Copy)]
pub(in crate::sim) struct Summation {
    adder: Adder,
    /// Of the subnormals of A and of B.
    least_exponents: [i32; 2],
    result: Format,
    /// Whether it is two MMAs on `f16`, of which the first starts from zero, and an addition.
    is_emulated: bool,
}

impl Summation {
    pub(in crate::sim) fn new(
        opcode: Opcode,
        adders: Adders,
        inputs: [PtxType; 2],
        accumulator: PtxType,
        k: usize,
    ) -> Self {
        let adder = match inputs[0].bits() {
            32 => Some(Adder { terms: adders.half.terms / 2, ..adders.half }),
            16 => Some(adders.half),
            _ if k == Adder::PACKED_FP4.terms => Some(Adder::PACKED_FP4),
            _ if opcode.is_any(&[op::WGMMA_MMA_ASYNC, op::TCGEN05_MMA]) => adders.narrow_async,
            _ => adders.narrow,
        };
        let format = |ty| Format::of(ty).unwrap_or(Format::F32);
        let multiplied = |ty| match adder {
            // Block scales take A and B out of the range of their types.
            _ if opcode.uses(Modifier::BlockScale) => Format::F32,
            Some(_) => format(ty),
            None => Format::F16,
        };
        Self {
            adder: adder.unwrap_or(Adder { terms: k / 2, ..adders.half }),
            least_exponents: inputs.map(|ty| multiplied(ty).range()[1]),
            result: format(accumulator),
            is_emulated: adder.is_none(),
        }
    }

    /// Adds the product of two plain matrices to tiles that run downwards first.
    pub(super) fn add(&self, tiles: &mut [AccumulatorTile<f32>], a: &[f32], b: &[f32], k: usize, simd: Simd) {
        if !self.is_emulated {
            return simd.with_doubles(Work { summation: self, tiles, a, b, k });
        }
        // The first MMA gets the low half of each register.
        let order = || (0..k).filter(|step| step % 4 < 2).chain((0..k).filter(|step| step % 4 >= 2));
        let a: Vec<f32> = a.chunks(k).flat_map(|row| order().map(|step| row[step])).collect();
        let b: Vec<f32> = order().flat_map(|step| &b[step * (b.len() / k)..][..b.len() / k]).copied().collect();
        let mut products = vec![[[0.0; 8]; 8]; tiles.len()];
        simd.with_doubles(Work { summation: self, tiles: &mut products, a: &a, b: &b, k });
        let sums = tiles.as_flattened_mut().as_flattened_mut();
        sums.iter_mut().zip(products.as_flattened().as_flattened()).for_each(|(sum, product)| *sum += product);
    }

    /// An `f16` is rounded to nearest. An `f32` is cut toward zero, and keeps no more bits than the adder does.
    #[inline(always)]
    fn round<V: Doubles>(&self, sums: V) -> V {
        let [fraction_bits, least, largest] = self.result.range();
        let binade = sums.binade().max(V::all(power(least))).min(V::all(power(EXPONENTS[1])));
        let last_place = binade.mul(V::all(power(-fraction_bits.min(self.adder.fraction_bits))));
        let steps = sums.mul(last_place.reciprocal());
        let steps = if self.result == Format::F16 { steps.round_ties_even() } else { steps.trunc() };
        // What is too large for the result overflows on the way.
        let headroom = f64::MAX_EXP - 1 - largest;
        steps.mul(last_place).mul(V::all(power(headroom))).mul(V::all(power(-headroom)))
    }
}

#[inline(always)]
fn power(exponent: i32) -> f64 {
    f64::from_bits(((exponent + f64::MAX_EXP - 1) as u64) << 52)
}

/// Two to the exponent of each, or 0 for a zero.
#[inline(always)]
fn units<V: Doubles>(values: V, least_exponent: i32) -> V {
    let binade = values.binade();
    binade.max(V::all(power(least_exponent))).min(binade.mul(V::all(power(EXPONENTS[1]))))
}

#[inline(always)]
fn widened<V: Doubles>(values: &[f32; 8]) -> V {
    let mut wide = [0.0; 8];
    for at in 0..8 {
        wide[at] = values[at].into();
    }
    V::of(wide)
}

struct Work<'a> {
    summation: &'a Summation,
    tiles: &'a mut [AccumulatorTile<f32>],
    a: &'a [f32],
    b: &'a [f32],
    k: usize,
}

impl OnDoubles for Work<'_> {
    #[inline(always)]
    fn run<V: Doubles>(self) {
        let Self { summation, tiles, a, b, k } = self;
        let (strips, [least_a, least_b]) = (b.len() / k / 8, summation.least_exponents);
        let (mut a_values, mut a_units) = (Vec::with_capacity(a.len() / 8), Vec::with_capacity(a.len() / 8));
        for values in a.as_chunks().0 {
            a_values.push(widened::<V>(values).values());
            a_units.push(units(widened::<V>(values), least_a).values());
        }
        let (a_values, a_units, mut of_b) = (a_values.as_flattened(), a_units.as_flattened(), Vec::with_capacity(k));
        for (strip, tiles) in tiles.chunks_exact_mut(a.len() / (8 * k)).enumerate() {
            of_b.clear();
            for step in 0..k {
                let values = widened::<V>(&b.as_chunks().0[step * strips + strip]);
                of_b.push([values, units(values, least_b)]);
            }
            for (band, accumulators) in tiles.as_flattened_mut().as_chunks_mut::<ROWS>().0.iter_mut().enumerate() {
                let mut sums = [V::all(0.0); ROWS];
                for row in 0..ROWS {
                    sums[row] = widened(&accumulators[row]);
                }
                let mut first = band * ROWS * k;
                for of_b in of_b.chunks(summation.adder.terms) {
                    sums = add_group(summation, sums, [&a_values[first..], &a_units[first..]], k, of_b);
                    first += of_b.len();
                }
                for row in 0..ROWS {
                    let values = sums[row].values();
                    for at in 0..8 {
                        accumulators[row][at] = values[at] as f32;
                    }
                }
            }
        }
    }
}

/// `a` and `b` have values and [`units`]. The rows of `a` are `k` apart.
#[inline(always)]
fn add_group<V: Doubles>(
    summation: &Summation,
    mut sums: [V; ROWS],
    a: [&[f64]; 2],
    k: usize,
    b: &[[V; 2]],
) -> [V; ROWS] {
    let (mut values, mut factors, mut largest) = ([&a[0][..b.len()]; ROWS], [&a[1][..b.len()]; ROWS], sums);
    for row in 0..ROWS {
        (values[row], factors[row]) = (&a[0][row * k..][..b.len()], &a[1][row * k..][..b.len()]);
        largest[row] = units(sums[row], summation.result.range()[1]).max(V::all(power(EXPONENTS[0])));
    }
    for step in 0..b.len() {
        for row in 0..ROWS {
            largest[row] = V::all(factors[row][step]).mul(b[step][1]).max(largest[row]);
        }
    }
    let mut scales = largest;
    for row in 0..ROWS {
        let last_place =
            largest[row].min(V::all(power(EXPONENTS[1]))).mul(V::all(power(-summation.adder.fraction_bits)));
        scales[row] = last_place.reciprocal();
        // The adder works on integers, so it has no negative zero.
        sums[row] = sums[row].mul(scales[row]).trunc().add(V::all(0.0));
    }
    for step in 0..b.len() {
        for row in 0..ROWS {
            sums[row] = sums[row].add(V::all(values[row][step]).mul(b[step][0]).mul(scales[row]).trunc());
        }
    }
    for row in 0..ROWS {
        sums[row] = summation.round(sums[row].mul(scales[row].reciprocal()));
    }
    sums
}
