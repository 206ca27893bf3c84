//! Arithmetic on all lanes at once. A test holds each of these to what `semantics` defines.

use std::cmp::Ordering;

use crate::sim::lanes::{ALL, Row, assign, row};
use crate::sim::program::{Kind, Op, ZERO};
use crate::sim::simd::Simd;

const NAN_F32: u32 = 0x7fff_ffff;
const NAN_F16: u32 = 0x7fff;
const SIGN_F32: u32 = 1 << 31;

/// The bits of an `f32` result.
#[inline(always)]
pub(super) fn canonical(value: f32) -> u32 {
    if value.is_nan() { NAN_F32 } else { value.to_bits() }
}

/// The bits of an `f64` result, which passes on the first NaN among its sources.
#[inline(always)]
fn propagated(value: f64, [a, b, c]: [f64; 3]) -> u64 {
    let quiet = |source: f64, otherwise: u64| if source.is_nan() { source.to_bits() | 1 << 51 } else { otherwise };
    if value.is_nan() { quiet(a, quiet(b, quiet(c, 0xfff8 << 48))) } else { value.to_bits() }
}

#[inline(always)]
fn extreme(a: u32, b: u32, wanted: Ordering) -> u32 {
    let key = |bits: u32| bits as i32 ^ ((bits as i32 >> 31) as u32 >> 1) as i32;
    let is_nan = |bits: u32| bits & !SIGN_F32 > f32::INFINITY.to_bits();
    let takes_a = is_nan(b) | (!is_nan(a) & (key(a).cmp(&key(b)) == wanted));
    canonical(f32::from_bits(if takes_a { a } else { b }))
}

/// 1 if the outcome of comparing `a` and `b` is among the `accepted`.
#[inline(always)]
fn compare<T: PartialOrd>(a: T, b: T, accepted: u32) -> u32 {
    let [less, equal, greater, unordered] = [accepted, accepted >> 1, accepted >> 2, accepted >> 3];
    let not_less = if a > b { greater } else { unordered };
    let unequal = if a < b { less } else { not_less };
    (if a == b { equal } else { unequal }) & 1
}

/// Executes the first operation, and those after it that have no guard, as long as they are arithmetic. Gives how
/// many that was.
#[inline(always)]
pub(super) fn run(registers: &mut [Row], ops: &[Op], lanes: u32, simd: Simd) -> usize {
    // A whole warp gets a loop of its own, in which no result needs a mask.
    match lanes {
        ALL => simd.run(
            #[inline(always)]
            move || run_in(registers, ops, ALL, simd),
        ),
        _ => simd.run(
            #[inline(always)]
            move || run_in(registers, ops, lanes, simd),
        ),
    }
}

#[inline(always)]
fn run_in(registers: &mut [Row], ops: &[Op], lanes: u32, simd: Simd) -> usize {
    let mut done = 0;
    while let Some(op) = ops.get(done).filter(|op| op.guard as usize == ZERO || done == 0) {
        if !execute(registers, op, lanes, simd) {
            break;
        }
        done += 1;
        // Long chains of this one operation are common enough to be spared the jump table.
        while let Some(op) = ops.get(done).filter(|op| op.kind == Kind::FusedF32 && op.guard as usize == ZERO) {
            execute(registers, &Op { kind: Kind::FusedF32, ..*op }, lanes, simd);
            done += 1;
        }
    }
    done
}

/// Executes `op` unless it is more than arithmetic.
#[inline(always)]
fn execute(registers: &mut [Row], op: &Op, lanes: u32, simd: Simd) -> bool {
    let (d, a, b, c) = (op.d as usize, op.a as usize, op.b as usize, op.c as usize);
    // Binds each name to that operand's value in a lane: `u32`, `i32` and `f32` are one row, and the others two.
    macro_rules! lanewise {
        (@get $rows:ident $lane:ident f32) => { f32::from_bits($rows[0][$lane]) };
        (@get $rows:ident $lane:ident f64) => { f64::from_bits(lanewise!(@get $rows $lane u64)) };
        (@get $rows:ident $lane:ident u64) => { u64::from($rows[1][$lane]) << 32 | u64::from($rows[0][$lane]) };
        (@get $rows:ident $lane:ident i64) => { lanewise!(@get $rows $lane u64) as i64 };
        (@get $rows:ident $lane:ident $narrow:ident) => { $rows[0][$lane] as $narrow };
        (@each $($name:ident: $ty:ident),+ => $result:ty = $value:expr) => {{
            $(let $name = [&registers[$name], &registers[$name + size_of::<$ty>() / 8]];)+
            let mut values: [$result; 32] = [0; 32];
            for (lane, value) in values.iter_mut().enumerate() {
                $(let $name = lanewise!(@get $name lane $ty);)+
                *value = $value;
            }
            values
        }};
        ($($name:ident: $ty:ident),+ => wide $value:expr) => {{
            let values = lanewise!(@each $($name: $ty),+ => u64 = $value);
            assign(&mut registers[d], lanes, row(|lane| values[lane] as u32));
            assign(&mut registers[d + 1], lanes, row(|lane| (values[lane] >> 32) as u32));
        }};
        ($($name:ident: $ty:ident),+ => $value:expr) => {{
            let values = lanewise!(@each $($name: $ty),+ => u32 = $value);
            assign(&mut registers[d], lanes, values);
        }};
    }
    macro_rules! halves {
        ($low:expr, $high:expr) => {{
            let (low, high) = ($low, $high);
            assign(&mut registers[d], lanes, low);
            assign(&mut registers[d + 1], lanes, high);
        }};
    }
    match op.kind {
        Kind::Move => lanewise!(a: u32 => a),
        Kind::Add => lanewise!(a: u32, b: u32 => a.wrapping_add(b)),
        Kind::Subtract => lanewise!(a: u32, b: u32 => a.wrapping_sub(b)),
        Kind::Multiply => lanewise!(a: u32, b: u32 => a.wrapping_mul(b)),
        Kind::MultiplyAdd => lanewise!(a: u32, b: u32, c: u32 => a.wrapping_mul(b).wrapping_add(c)),
        Kind::MultiplyHigh => lanewise!(a: u32, b: u32 => ((u64::from(a) * u64::from(b)) >> 32) as u32),
        Kind::And => lanewise!(a: u32, b: u32 => a & b),
        Kind::Or => lanewise!(a: u32, b: u32 => a | b),
        Kind::Xor => lanewise!(a: u32, b: u32 => a ^ b),
        Kind::ShiftLeft => lanewise!(a: u32, b: u32 => a.unbounded_shl(b)),
        Kind::ShiftRight => lanewise!(a: u32, b: u32 => a.unbounded_shr(b)),
        Kind::ShiftRightSigned => lanewise!(a: i32, b: u32 => (a >> b.min(31)) as u32),
        Kind::Min => lanewise!(a: u32, b: u32 => a.min(b)),
        Kind::Max => lanewise!(a: u32, b: u32 => a.max(b)),
        Kind::MinSigned => lanewise!(a: i32, b: i32 => a.min(b) as u32),
        Kind::MaxSigned => lanewise!(a: i32, b: i32 => a.max(b) as u32),
        Kind::Select => lanewise!(a: u32, b: u32, c: u32 => if c != 0 { a } else { b }),
        Kind::Field => lanewise!(a: u32 => a << op.b >> op.c),
        Kind::FieldSigned => lanewise!(a: i32 => (a << op.b >> op.c) as u32),
        Kind::Join => lanewise!(a: u32, b: u32 => a & !(u32::MAX << op.c) | b << op.c),
        Kind::Compare => lanewise!(a: u32, b: u32 => compare(a, b, op.c)),
        Kind::CompareSigned => lanewise!(a: i32, b: i32 => compare(a, b, op.c)),
        Kind::CompareF32 => lanewise!(a: f32, b: f32 => compare(a, b, op.c)),
        Kind::Compare64 => lanewise!(a: u64, b: u64 => compare(a, b, op.c)),
        Kind::CompareSigned64 => lanewise!(a: i64, b: i64 => compare(a, b, op.c)),
        Kind::Pair => halves!(registers[a], registers[b]),
        Kind::SignExtend64 => halves!(registers[a], lanewise!(@each a: i32 => u32 = (a >> 31) as u32)),
        Kind::Add64 => {
            let (a, b) = (&registers[a..][..2], &registers[b..][..2]);
            let low = row(|lane| a[0][lane].wrapping_add(b[0][lane]));
            halves!(low, row(|lane| a[1][lane].wrapping_add(b[1][lane]).wrapping_add((low[lane] < a[0][lane]).into())));
        }
        Kind::Subtract64 => lanewise!(a: u64, b: u64 => wide a.wrapping_sub(b)),
        Kind::MultiplyAdd64 => lanewise!(a: u64, b: u64, c: u64 => wide a.wrapping_mul(b).wrapping_add(c)),
        Kind::MultiplyAddWide => lanewise!(a: u32, b: u32, c: u64 => wide c.wrapping_add(u64::from(a) * u64::from(b))),
        Kind::MultiplyAddWideSigned => {
            lanewise!(a: i32, b: i32, c: u64 => wide c.wrapping_add_signed(i64::from(a) * i64::from(b)));
        }
        Kind::ShiftLeft64 => {
            let (a, by) = (&registers[a..][..2], &registers[b]);
            let crossing =
                |low: u32, by: u32| low.unbounded_shr(32u32.wrapping_sub(by)) | low.unbounded_shl(by.wrapping_sub(32));
            let high = row(|lane| a[1][lane].unbounded_shl(by[lane]) | crossing(a[0][lane], by[lane]));
            halves!(row(|lane| a[0][lane].unbounded_shl(by[lane])), high);
        }
        Kind::ShiftRight64 => lanewise!(a: u64, b: u32 => wide a.unbounded_shr(b)),
        Kind::ShiftRightSigned64 => lanewise!(a: i64, b: u32 => wide (a >> b.min(63)) as u64),
        Kind::AddF32 => lanewise!(a: f32, b: f32 => canonical(a + b)),
        Kind::SubtractF32 => lanewise!(a: f32, b: f32 => canonical(a - b)),
        Kind::MultiplyF32 => lanewise!(a: f32, b: f32 => canonical(a * b)),
        Kind::FusedF32 => lanewise!(a: f32, b: f32, c: f32 => canonical(a.mul_add(b, c))),
        Kind::DivideF32 => lanewise!(a: f32, b: f32 => canonical(a / b)),
        Kind::MinF32 => lanewise!(a: u32, b: u32 => extreme(a, b, Ordering::Less)),
        Kind::MaxF32 => lanewise!(a: u32, b: u32 => extreme(a, b, Ordering::Greater)),
        Kind::FlushF32 => lanewise!(a: u32 => if a & f32::INFINITY.to_bits() == 0 { a & SIGN_F32 } else { a }),
        Kind::SignedToF32 => lanewise!(a: i32 => (a as f32).to_bits()),
        Kind::HalfToF32 => {
            let mut values = [0.0; 32];
            for (values, words) in values.as_chunks_mut().0.iter_mut().zip(registers[a].as_chunks::<8>().0) {
                let pair = |at: usize| words[at] & 0xffff | words[at + 1] << 16;
                *values = simd.widen([pair(0), pair(2), pair(4), pair(6)]);
            }
            assign(&mut registers[d], lanes, row(|lane| canonical(values[lane])));
        }
        Kind::F32ToHalf => {
            let (source, mut halves) = (bytemuck::cast::<Row, [f32; 32]>(registers[a]), [0; 32]);
            for (halves, values) in halves.as_chunks_mut().0.iter_mut().zip(source.as_chunks().0) {
                *halves = simd.narrow(*values);
            }
            assign(
                &mut registers[d],
                lanes,
                row(|lane| if source[lane].is_nan() { NAN_F16 } else { halves[lane].into() }),
            );
        }
        Kind::F32ToBf16 => {
            let rounded = |bits: u32| bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16;
            lanewise!(a: f32 => if a.is_nan() { NAN_F16 } else { rounded(a.to_bits()) });
        }
        Kind::AddF64 => lanewise!(a: f64, b: f64 => wide propagated(a + b, [a, b, 0.0])),
        Kind::MultiplyF64 => lanewise!(a: f64, b: f64 => wide propagated(a * b, [a, b, 0.0])),
        Kind::FusedF64 => lanewise!(a: f64, b: f64, c: f64 => wide propagated(a.mul_add(b, c), [a, b, c])),
        Kind::Branch | Kind::Load | Kind::Store | Kind::Other => return false,
    }
    true
}
