use super::exact::{divide, multiply, square_root};
use super::*;
use crate::isa::{families, instruction_forms};

fn eval(spelling: &str, sources: &[u64]) -> u64 {
    let forms = instruction_forms(spelling).unwrap_or_else(|error| panic!("{spelling}: {error}"));
    Scalar::of(forms[0]).unwrap_or_else(|| panic!("{spelling} has no semantics")).eval(sources)
}

fn f(value: f32) -> u64 {
    value.to_bits().into()
}

fn check(cases: &[(&str, &[u64], u64)]) {
    for &(spelling, sources, wanted) in cases {
        assert_eq!(eval(spelling, sources), wanted, "{spelling} of {sources:x?}");
    }
}

#[test]
fn integers_at_their_edges() {
    check(&[
        ("add.sat.s32", &[0x7fff_ffff, 1], 0x7fff_ffff),
        ("add.u16x2", &[0x0001_ffff, 0x0001_0001], 0x0002_0000),
        ("add.u16", &[0xdead_0001, 1], 2),
        ("mul.hi.s64", &[u64::MAX, 2], u64::MAX),
        ("mul.hi.u64", &[u64::MAX, u64::MAX], u64::MAX - 1),
        ("mul.wide.s16", &[0xffff, 2], 0xffff_fffe),
        ("mul24.hi.u32", &[0xff_ffff, 0x1_0000], 0xff_ffff),
        ("div.s32", &[0x8000_0000, 0xffff_ffff], 0x8000_0000),
        ("rem.s32", &[-7i32 as u64, 2], 0xffff_ffff),
        ("shr.s16", &[0x8000, 99], 0xffff),
        ("shl.b32", &[1, 32], 0),
        ("shf.l.wrap.b32", &[0x8000_0000, 1, 33], 3),
        ("shf.r.clamp.b32", &[5, 7, 40], 7),
        ("bfe.s32", &[0x8000_0000, 28, 8], 0xffff_fff8),
        ("bfe.s32", &[0xff, 4, 0], 0),
        ("bfi.b32", &[0xff, 0, 28, 8], 0xf000_0000),
        ("bfind.s32", &[0xffff_ffff], 0xffff_ffff),
        ("bfind.shiftamt.u32", &[0x10], 27),
        ("fns.b32", &[0xaaaa_aaaa, 2, 0xffff_ffff], 1),
        ("prmt.b32", &[0x8033_2211, 0x8877_6655, 0xb740], 0xff88_5511),
        ("prmt.b32.f4e", &[0x4433_2211, 0x8877_6655, 1], 0x5544_3322),
        ("lop3.b32", &[0xf0, 0xcc, 0xaa, 0x96], 0x96),
        ("dp4a.s32.u32", &[0x0000_02ff, 0x0000_03ff, 1000], 751),
        ("szext.clamp.s32", &[0x80, 8], 0xffff_ff80),
        ("bmsk.clamp.b32", &[28, 40], 0xf000_0000),
        ("cvt.sat.u8.s32", &[0xffff_ffff], 0),
        ("cvt.pack.sat.s8.s32.b32", &[300, -300i32 as u64, 0x1234], 0x1234_7f80),
    ]);
}

#[test]
fn floats_with_their_modifiers() {
    let (nan, tiny) = (f(f32::NAN), f(1e-30));
    check(&[
        ("add.rp.f32", &[f(1.0), tiny], f(1.0) + 1),
        ("add.rz.f32", &[f(1.0), f(-1e-30)], f(1.0) - 1),
        ("sub.rm.f32", &[f(1.0), f(1.0)], f(-0.0)),
        ("mul.rz.f32", &[f(f32::MAX), f(2.0)], f(f32::MAX)),
        ("mul.ftz.f32", &[f(-1e-30), f(1e-10)], f(-0.0)),
        ("add.sat.f32", &[nan, 0], 0),
        ("add.f32", &[f(f32::INFINITY), f(f32::NEG_INFINITY)], 0x7fff_ffff),
        ("div.rp.f32", &[f(1.0), f(3.0)], 0x3eaa_aaab),
        ("div.rz.f32", &[f(1.0), f(3.0)], 0x3eaa_aaaa),
        ("min.f32", &[f(0.0), f(-0.0)], f(-0.0)),
        ("max.f32", &[nan, f(2.0)], f(2.0)),
        ("max.NaN.f32", &[nan, f(2.0)], 0x7fff_ffff),
        ("min.xorsign.abs.f32", &[f(-3.0), f(2.0)], f(-2.0)),
        ("fma.rn.relu.f16x2", &[0x3c00_bc00, 0x4000_4000, 0], 0x4000_0000),
        ("setp.neu.f32", &[nan, 0], 1),
        ("setp.ne.f32", &[nan, 0], 0),
        ("setp.lt.xor.s32", &[0xffff_ffff, 0, 1], 0),
        ("set.gt.f16x2.f16x2", &[0x4000_0000, 0x3c00_3c00], 0x3c00_0000),
        ("cvt.rni.s32.f32", &[f(2.5)], 2),
        ("cvt.rzi.u32.f32", &[f(-5.0)], 0),
        ("cvt.rzi.s64.f32", &[nan], 1 << 63),
        ("cvt.rz.f32.u32", &[0xffff_ffff], 0x4f7f_ffff),
        ("cvt.rna.tf32.f32", &[0x3f80_1000], 0x3f80_2000),
        ("cvt.rn.satfinite.f16.f32", &[f(1e9)], 0x7bff),
        ("cvt.rn.satfinite.e4m3x2.f32", &[f(1e9), nan], 0x7e7f),
        ("cvt.rn.satfinite.e2m1x2.f32", &[f(2.5), f(-7.0)], 0x4f),
        ("cvt.rn.f16x2.e5m2x2", &[0x3c7c], 0x3c00_7c00),
        ("cvt.rp.satfinite.ue8m0x2.f32", &[f(3.0), f(1.0)], 0x817f),
        ("cvt.rs.bf16x2.f32", &[0x3f80_8000, 0x3f80_8000, 0x8000_7fff], 0x3f81_3f80),
    ]);
}

/// Numbers whose exponents are close, so that they cancel, or extreme, so that they overflow and underflow.
fn random_f64(rng: &mut fastrand::Rng) -> f64 {
    let exponent = [rng.u64(1020..1026), rng.u64(0..2047), rng.u64(0..3)][rng.usize(0..3)];
    f64::from_bits(rng.u64(0..2) << 63 | exponent << 52 | (rng.u64(..) & ones(52)) >> rng.u32(0..40) << rng.u32(0..2))
}

#[test]
fn exact_arithmetic_agrees_with_the_host_when_it_rounds_to_nearest() {
    let (mut rng, format, mode) = (fastrand::Rng::with_seed(1), Format::F64, Rounding::NearestEven);
    for _ in 0..100_000 {
        let [a, b, c] = [(); 3].map(|()| random_f64(&mut rng));
        let c = if rng.bool() { c } else { -(a * b) };
        for (got, wanted) in [
            (fused_multiply_add(a, b, c, format, mode), a.mul_add(b, c)),
            (multiply(a, b, format, mode), a * b),
            (divide(a, b, format, mode), a / b),
            (square_root(a, format, mode), a.sqrt()),
        ] {
            assert!(got == wanted.to_bits() || (format.is_nan(got) && wanted.is_nan()), "{a:e} {b:e} {c:e}");
        }
    }
}

#[test]
fn directed_roundings_enclose_the_exact_product() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..50_000 {
        let [a, b] = [(); 2].map(|()| f32::from_bits(rng.u32(..) & 0xff7f_ffff));
        let exact = f64::from(a) * f64::from(b);
        let [down, up, zero] =
            ["rm", "rp", "rz"].map(|mode| f32::from_bits(eval(&format!("mul.{mode}.f32"), &[f(a), f(b)]) as u32));
        assert!(f64::from(down) <= exact && exact <= f64::from(up) && up <= down.next_up(), "{a:e} {b:e}");
        assert_eq!(zero, if exact < 0.0 { up } else { down });
    }
}

#[test]
fn halves_convert_as_the_half_crate_does() {
    let mut rng = fastrand::Rng::with_seed(3);
    for bits in (0..=u16::MAX).filter(|&bits| !half::f16::from_bits(bits).is_nan()) {
        assert_eq!(Format::F16.decode(bits.into()), half::f16::from_bits(bits).to_f64());
        let near = f32::from_bits(half::f16::from_bits(bits).to_f32().to_bits() & !0x1fff | rng.u32(0..4) << 11);
        if !near.is_nan() {
            let encode = |format: Format| format.encode(near.into(), Rounding::NearestEven) as u16;
            assert_eq!(encode(Format::F16), half::f16::from_f32(near).to_bits());
            assert_eq!(encode(Format::BF16), half::bf16::from_f32(near).to_bits());
        }
    }
}

/// Random bits, or floats of any format side by side that are tiny, huge, ties or about to cancel.
fn awkward(rng: &mut fastrand::Rng) -> u64 {
    let bits = [8, 16, 32, 64][rng.usize(..4)];
    let mut element = || {
        let fraction = rng.u64(..) >> (64 - bits) >> rng.u32(2..8) >> rng.u32(..bits) << rng.u32(..bits);
        let top = [0, 0x3c, 0x3f, 0x40, 0x43, 0x7b, 0x7c, 0x7f][rng.usize(..8)] | rng.u64(..2) << 7;
        (top << (bits - 8) ^ fraction).wrapping_add(rng.u64(..3)).wrapping_sub(1) & ones(bits)
    };
    let packed = (0..64 / bits).fold(0, |all: u64, _| all.unbounded_shl(bits) | element());
    [packed, packed, rng.u64(..), rng.u64(..70)][rng.usize(..4)]
}

#[test]
fn rows_have_the_bits_of_the_scalar_definitions() {
    let (mut rng, mut count) = (fastrand::Rng::with_seed(4), 0);
    let forms = families().iter().filter(|family| family.is_scalar()).flat_map(|family| family.forms());
    for opcode in forms.flat_map(|form| form.opcodes()) {
        let carrying = Scalar::with_carry(opcode).into_iter().flatten();
        let first = Scalar::of(opcode);
        for scalar in first.iter().cloned().chain(first.as_ref().and(Scalar::paired_with(opcode))).chain(carrying) {
            // Row 0 is zero, each source has two rows after it, and the result has the last two.
            let halves =
                |at: usize| [1 + 2 * at, if scalar.masks.sources[at] > u32::MAX.into() { 2 + 2 * at } else { 0 }];

            for (simd, lanes, is_steady) in [
                (Simd::detect(), u32::MAX, false),
                (Simd::detect(), rng.u32(..), true),
                (Simd::BASELINE, rng.u32(..), false),
            ] {
                let operands = RowOperands {
                    sources: std::array::from_fn(halves),
                    result: 1 + 2 * MAX_SOURCES,
                    is_steady: std::array::from_fn(|at| is_steady && at > 0),
                };
                let sources: [[u64; 32]; MAX_SOURCES] = std::array::from_fn(|at| {
                    let same = awkward(&mut rng);
                    std::array::from_fn(|_| if is_steady && at > 0 { same } else { awkward(&mut rng) })
                });
                let mut rows = vec![[0; 32]];
                rows.extend(
                    sources.iter().flat_map(|source| [0, 32].map(|shift| source.map(|value| (value >> shift) as u32))),
                );
                rows.extend([[7; 32], [0; 32]]);
                scalar.eval_rows(&mut rows, &operands, lanes, simd);
                for lane in 0..32 {
                    let got = u64::from(rows[operands.result + 1][lane]) << 32 | u64::from(rows[operands.result][lane]);
                    let inputs = sources.map(|source| source[lane]);
                    assert_eq!(
                        got,
                        if lanes >> lane & 1 == 1 { scalar.eval(&inputs) } else { 7 },
                        "{opcode} of {inputs:x?}"
                    );
                }
            }
            count += 1;
        }
    }
    assert!(count > 5000, "{count}");
}

#[test]
fn arithmetic_through_wider_floats_rounds_as_exact_arithmetic_does() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (format, ty, modes) in [
        (Format::F16, "f16", &["rn"][..]),
        (Format::BF16, "bf16", &["rn", "rz", "rm", "rp"]),
        (Format::F32, "f32", &["rz", "rm", "rp"]),
    ] {
        for mode in modes {
            let opcode = instruction_forms(&format!("fma.{mode}.{ty}")).unwrap()[0];
            let (fma, rounding) = (Scalar::of(opcode).unwrap(), Rounding::of(opcode));
            for _ in 0..50_000 {
                let sources = [(); 3].map(|()| awkward(&mut rng) & (2 * format.sign() - 1));
                let [a, b, c] = sources.map(|bits| format.decode(bits));
                assert_eq!(
                    fma.eval(&sources),
                    fused_multiply_add(a, b, c, format, rounding),
                    "{opcode} of {sources:x?}"
                );
            }
        }
    }
    // The product is a tie, and the addend is too small for an `f64` to keep.
    check(&[("fma.rn.bf16", &[0x3f88, 0x3f88, 0x0001], 0x3f91), ("fma.rn.bf16", &[0x3f88, 0x3f88, 0x8001], 0x3f90)]);
}

#[test]
fn approximations_are_the_nearest_f32() {
    let mut rng = fastrand::Rng::with_seed(6);
    let mut random = || if rng.bool() { awkward(&mut rng) as u32 } else { (300.0 * rng.f32() - 150.0).to_bits() };
    // The last is the `f32` that is nearest to a multiple of pi / 2.
    let special = [-0.0, f32::MAX, std::f32::consts::PI, 16_367_173.0 * 2f32.powi(72)].map(f32::to_bits);
    let functions = [libm::exp2, libm::log2, libm::tanh, libm::sin, libm::cos];
    for (name, wanted) in ["ex2", "lg2", "tanh", "sin", "cos"].into_iter().zip(functions) {
        let scalar = Scalar::of(instruction_forms(&format!("{name}.approx.f32")).unwrap()[0]).unwrap();
        for bits in (0..50_000).map(|_| random()).chain(special) {
            let wanted = Format::F32.encode(wanted(f32::from_bits(bits).into()), Rounding::NearestEven);
            assert_eq!(scalar.eval(&[bits.into()]), wanted, "{name} of {bits:#x}");
        }
    }
}
