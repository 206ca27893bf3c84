//! Values that are hard on an instruction, and when two of its results count as the same.

use fastrand::Rng;
use oxiptx::ir::PtxType;
use oxiptx::launch::Buffer;

/// The type of each part of a packed float, or the float itself.
fn float_part(ty: PtxType) -> Option<PtxType> {
    let part = PtxType::from_name(ty.name().trim_end_matches("x2"))?;
    (part.is_float() || matches!(part, PtxType::E4M3 | PtxType::E5M2)).then_some(part)
}

fn encoded(ty: PtxType, value: f64) -> u64 {
    let ty = if ty == PtxType::TF32 { PtxType::F32 } else { ty };
    Buffer::from_f64s("", ty, &[value]).bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn decoded(ty: PtxType, bits: u64) -> f64 {
    let ty = if ty == PtxType::TF32 { PtxType::F32 } else { ty };
    Buffer::from_bytes("", ty, bits.to_le_bytes()[..ty.size_bytes()].to_vec()).to_f64s()[0]
}

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

fn packed(part: PtxType, bits: u32, mut value: impl FnMut() -> u64) -> u64 {
    (0..bits).step_by(part.bits() as usize).fold(0, |all, shift| all | (value() & mask(part.bits())) << shift)
}

/// Zeros, infinities, NaNs, ties, the ends of every type's range and their neighbours, and any bits at all.
pub fn hard(ty: PtxType, random: &mut Rng) -> u64 {
    let Some(part) = float_part(ty) else {
        let value = match random.u8(..4) {
            0 => random.u64(..70),
            1 => (1u64 << random.u32(..ty.bits())).wrapping_add_signed(random.i64(-1..=1)),
            2 => (1u64 << random.u32(..ty.bits())).wrapping_neg().wrapping_add_signed(random.i64(-1..=1)),
            _ => random.u64(..),
        };
        return if ty == PtxType::Pred { random.u64(..2) } else { value & mask(ty.bits()) };
    };
    packed(part, ty.bits(), || {
        const EXPONENTS: [i32; 20] =
            [-1022, -149, -127, -126, -25, -24, -14, -9, -1, 0, 7, 8, 15, 16, 31, 32, 63, 64, 127, 1023];
        let sign = if random.bool() { 1.0 } else { -1.0 };
        match random.u8(..6) {
            0 => encoded(part, sign * random.choice([0.0, 0.0, 1.0, f64::INFINITY, f64::NAN]).unwrap()),
            1 => encoded(part, sign * 2f64.powi(random.choice(EXPONENTS).unwrap()))
                .wrapping_add_signed(random.i64(-1..=1)),
            2 => encoded(part, sign * f64::from(random.u8(..40)) / 4.0),
            3 => encoded(part, sign * random.f64() * 2f64.powi(random.i32(-8..12))),
            4 => random.u64(..) & mask(part.bits() / 2) | encoded(part, sign * 0.0),
            _ => random.u64(..),
        }
    })
}

/// A register of elements whose products and sums are exact, in whatever order a tensor core takes them.
pub fn exact(element: PtxType, bits: u32, random: &mut Rng) -> u64 {
    match float_part(element) {
        Some(part) => packed(part, bits, || encoded(part, random.i32(-3..=3).into())),
        None => random.u64(..) & mask(bits),
    }
}

/// The floats in a register, or none.
pub fn floats(ty: PtxType, bits: u64) -> Vec<f64> {
    let parts =
        |part: PtxType| (0..ty.bits()).step_by(part.bits() as usize).map(move |shift| decoded(part, bits >> shift));
    float_part(ty).into_iter().flat_map(parts).collect()
}

/// Any NaN equals any other. An approximate result may be off by a part in 100 for 16 bits, else in 10,000.
pub fn agree(ty: PtxType, [ours, theirs]: [u64; 2], is_approximate: bool) -> bool {
    let Some(part) = float_part(ty).filter(|_| ours != theirs) else { return ours == theirs };
    let tolerance = if part.bits() == 16 { 1e-2 } else { 1e-4 };
    floats(ty, ours).into_iter().zip(floats(ty, theirs)).all(|(ours, theirs)| {
        let is_near = is_approximate && (ours - theirs).abs() <= tolerance * (ours.abs().min(theirs.abs()) + 1.0);
        ours.to_bits() == theirs.to_bits() || (ours.is_nan() && theirs.is_nan()) || is_near
    })
}
