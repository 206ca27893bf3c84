//! The bits of tensor-core sums, against cases worked out by hand and a model in integers.

use oxiptx::arch::SmVersion::{self, Sm80, Sm89, Sm90, Sm120};
use oxiptx::ir::PtxType::{self, BF16, E4M3, E5M2, F16, F32, TF32};
use oxiptx::launch::Buffer;
use oxiptx::layout::{Fragment, Matrix};

use crate::matrices::{held, on_registers, opcode, registers};

/// All of `A * B + C` by `mma.sync`, row by row. The closure gives C, A and B by their number.
fn product(chip: SmVersion, [output, input]: [PtxType; 2], value: impl Fn(usize, [u32; 2]) -> f64) -> Vec<f64> {
    let (k, [d, a]) = (256 / input.bits(), [output, input].map(PtxType::name));
    let mma = opcode(&format!("mma.sync.aligned.m16n8k{k}.row.col.{d}.{a}.{a}.{d}"));
    let [c, a, b] = [Matrix::Accumulator, Matrix::A, Matrix::B].map(|matrix| Fragment::of(mma, matrix).unwrap());
    let words = |thread| {
        [(0, c, output), (1, a, input), (2, b, input)]
            .map(|(at, it, ty)| held(it, ty, thread, |cell| value(at, cell)))
            .concat()
    };
    let [c_list, a_list, b_list] =
        [(0, c), (c.registers(), a), (c.registers() + 4, b)].map(|(first, it)| registers("%r", first, it.registers()));
    let kernel = on_registers(32, &format!("{mma} {c_list}, {a_list}, {b_list}, {c_list};"), words);
    let results = kernel.on(&chip.target().to_string()).output();
    let element = |at: u32| {
        let (lane, element) = c.owner(at / 8, at % 8);
        let bytes = results[64 * lane as usize..][..4].iter().flat_map(|word| word.to_le_bytes()).collect();
        Buffer::from_bytes("", output, bytes).to_f64s()[element as usize]
    };
    (0..128).map(element).collect()
}

fn dot(chip: SmVersion, types: [PtxType; 2], c: f64, a: &[f64], b: &[f64]) -> f64 {
    let along = |values: &[f64], step: u32| values.get(step as usize).copied().unwrap_or(0.0);
    product(chip, types, |matrix, [row, column]| [c, along(a, column), along(b, row)][matrix])[0]
}

fn two(exponent: i32) -> f64 {
    2f64.powi(exponent)
}

#[test]
fn small_terms_are_cut_where_each_generation_cuts_them() {
    // Each product is 2^-25 of the accumulator. Hopper has a bit for that, and Ampere has none.
    let (a, b) = ([two(-12); 16], [two(-13); 16]);
    assert_eq!(dot(Sm80, [F32, F16], 1.0, &a, &b), 1.0);
    assert_eq!(dot(Sm90, [F32, F16], 1.0, &a, &b), 1.0 + two(-21));
    // At 2^-24 Ampere keeps them, though each alone would be rounded away.
    assert_eq!(dot(Sm80, [F32, F16], 1.0, &a, &a), 1.0 + two(-20));
    // Three quarters of a last place: an f32 is cut, and an f16 is rounded.
    assert_eq!(dot(Sm90, [F32, F16], 1.0, &[3.0 * two(-12)], &[two(-13)]), 1.0);
    assert_eq!(dot(Sm90, [F16, F16], 1.0, &[3.0 * two(-6)], &[two(-6)]), 1.0 + two(-10));
}

#[test]
fn fp8_keeps_13_bits_on_ada_and_goes_through_f16_on_hopper() {
    let ones = [1.0; 32];
    assert_eq!(dot(Sm89, [F32, E4M3], two(13), &ones, &ones), two(13) + 32.0);
    assert_eq!(dot(Sm89, [F32, E4M3], two(14), &ones, &ones), two(14));
    assert_eq!(dot(Sm120, [F32, E4M3], two(14), &ones, &ones), two(14) + 32.0);
    // Only an addition of its own rounds 3 up to the last place of 4.
    assert_eq!(dot(Sm90, [F32, E4M3], two(25), &[3.0], &ones), two(25) + 4.0);
    assert_eq!(dot(Sm120, [F32, E4M3], two(25), &[3.0], &ones), two(25));
    // The large pair cancels in the first MMA at k = 0 and 1, but shares the second with the small term at k = 2 and 3.
    let [large, small] = [two(15), two(-2)];
    assert_eq!(dot(Sm90, [F32, E5M2], 0.0, &[large, -large, small], &[large, large, small]), two(-4));
    assert_eq!(dot(Sm90, [F32, E5M2], 0.0, &[small, 0.0, large, -large], &[small, 0.0, large, large]), 0.0);
}

#[test]
fn infinities_and_nans_come_through_and_sums_overflow() {
    const INFINITY: f64 = f64::INFINITY;
    assert_eq!(dot(Sm80, [F32, F16], 1.0, &[INFINITY, 1.0], &[-2.0, 1.0]), -INFINITY);
    assert_eq!(dot(Sm80, [F32, F16], INFINITY, &[1.0], &[-1.0]), INFINITY);
    assert!(dot(Sm80, [F32, F16], 1.0, &[INFINITY], &[0.0]).is_nan());
    assert!(dot(Sm80, [F32, F16], -INFINITY, &[INFINITY], &[1.0]).is_nan());
    assert_eq!(dot(Sm80, [F16, F16], 0.0, &[256.0], &[256.0]), INFINITY);
    assert_eq!(dot(Sm80, [F32, BF16], 0.0, &[two(100)], &[two(100)]), INFINITY);
    assert_eq!(dot(Sm80, [F32, BF16], 0.0, &[two(-70)], &[two(-70)]), two(-140));
}

/// One group: the accumulator and the products, each with its exponent, in units of 2^-60.
fn added(terms: &[(f64, i32)], fraction_bits: i32) -> f64 {
    let largest = terms.iter().filter(|term| term.0 != 0.0).map(|term| term.1).max().unwrap_or(0);
    let cut = |value: i128, place: i32| value / (1 << (place + 60)) * (1 << (place + 60));
    let sum: i128 = terms.iter().map(|term| cut((term.0 * two(60)) as i128, largest - fraction_bits)).sum();
    let leading = sum.unsigned_abs().checked_ilog2().map_or(0, |bit| bit as i32 - 60);
    cut(sum, leading - fraction_bits.min(23)) as f64 * two(-60)
}

#[test]
fn every_element_of_a_random_product_is_that_of_the_model() {
    // With the exponent of the type's subnormals, the terms of a group, and the bits that it keeps.
    for (chip, input, least, terms, fraction_bits) in [
        (Sm80, F16, -14, 8, 24),
        (Sm80, TF32, -126, 4, 24),
        (Sm89, E4M3, -6, 16, 13),
        (Sm90, BF16, -126, 16, 25),
        (Sm90, TF32, -126, 8, 25),
        (Sm120, E4M3, -6, 32, 25),
    ] {
        let value = |matrix: usize, [row, column]: [u32; 2]| {
            let mut rng = fastrand::Rng::with_seed((row << 20 | column << 8 | matrix as u32).into());
            let drawn = (rng.f64() - 0.5) * two(rng.i32(-6..4));
            Buffer::from_f64s("", if matrix == 0 { F32 } else { input }, &[drawn]).to_f64s()[0]
        };
        let exponent = |value: f64, least: i32| (value.abs().log2().floor() as i32).max(least);
        let wanted = (0..128).map(|at| {
            let factors = (0..256 / input.bits()).map(|step| (value(1, [at / 8, step]), value(2, [step, at % 8])));
            let products: Vec<_> = factors.map(|(a, b)| (a * b, exponent(a, least) + exponent(b, least))).collect();
            products.chunks(terms).fold(value(0, [at / 8, at % 8]), |sum, group| {
                added(&[group, &[(sum, exponent(sum, -126))]].concat(), fraction_bits)
            })
        });
        assert_eq!(product(chip, [F32, input], value), wanted.collect::<Vec<_>>(), "{input:?} on {chip:?}");
    }
}
