//! Turns the definition of one lane's result into a function on a whole warp.
//!
//! A definition is a closure. It is inlined into a loop over the lanes, which the compiler vectorises for each kind of
//! host. That works if the closure has no loop or call left in it, and it is fastest with arguments of 32 bits.

use std::sync::Arc;

use super::Format;
use crate::lanes::simd::Simd;
use crate::lanes::{self, ALL, Row, Slot};

/// The most sources that a scalar operation has.
pub(crate) const MAX_SOURCES: usize = 5;

pub(super) type Sources = [u64; MAX_SOURCES];
pub(super) type Function = Arc<dyn Definition>;

/// Where the operands of an operation lie among a warp's rows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RowOperands {
    /// The low and the high half of each. Those that it lacks are a row of zeros.
    pub(crate) sources: [[Slot; 2]; MAX_SOURCES],
    pub(crate) result: Slot,
    /// Which sources are certain to be the same in all lanes.
    pub(crate) is_steady: [bool; MAX_SOURCES],
}

/// The bits that the operands have.
#[derive(Clone, Copy)]
pub(super) struct Masks {
    pub(super) sources: Sources,
    pub(super) result: u64,
}

pub(super) trait Definition: Send + Sync {
    fn eval(&self, sources: Sources) -> u64;
    fn eval_rows(&self, masks: &Masks, registers: &mut [Row], operands: &RowOperands, lanes: u32, simd: Simd);
}

/// `STEADY` is the source that is usually a constant, if there is one. What follows from it is then worked out once.
pub(super) struct Defined<F, const STEADY: usize>(pub(super) F);

impl<F: Fn(Sources) -> u64 + Copy + Send + Sync, const STEADY: usize> Definition for Defined<F, STEADY> {
    fn eval(&self, sources: Sources) -> u64 {
        (self.0)(sources)
    }

    fn eval_rows(&self, masks: &Masks, registers: &mut [Row], operands: &RowOperands, lanes: u32, simd: Simd) {
        simd.run_widest(
            #[inline(always)]
            move || {
                let [low, high] = match operands.is_steady.get(STEADY) {
                    Some(true) => in_all_lanes::<STEADY>(self.0, masks, registers, operands),
                    _ => in_all_lanes::<MAX_SOURCES>(self.0, masks, registers, operands),
                };
                if masks.result > u32::MAX.into() {
                    lanes::assign(&mut registers[operands.result + 1], lanes, high);
                }
                match lanes {
                    ALL => registers[operands.result] = low,
                    _ => lanes::assign(&mut registers[operands.result], lanes, low),
                }
            },
        );
    }
}

/// A definition on `f16` or `f16x2` that computes in `f32`. The host converts whole rows, which a compiler cannot derive.
pub(super) struct Halves<F>(pub(super) F);

impl<F: Fn([f32; 3]) -> f32 + Send + Sync> Definition for Halves<F> {
    fn eval(&self, [a, b, c, ..]: Sources) -> u64 {
        let each = |halves: [u32; 3]| self.0(halves.map(|half| Format::F16.decode_single(half)));
        elementwise::<2, 16>([a, b, c], |halves| Format::F16.encode_single(each(halves), false))
    }

    fn eval_rows(&self, masks: &Masks, registers: &mut [Row], operands: &RowOperands, lanes: u32, simd: Simd) {
        simd.run_widest(
            #[inline(always)]
            move || {
                let source = |at: usize| &registers[operands.sources[at][0]];
                let (a, b, c) = (simd.widen_row(source(0)), simd.widen_row(source(1)), simd.widen_row(source(2)));
                let mut results = [0.0; 64];
                for (at, result) in results.iter_mut().enumerate() {
                    *result = f32::from_bits(Format::F32.encode_single(self.0([a[at], b[at], c[at]]), false));
                }
                let halves = simd.narrow_row(&results);
                lanes::assign(
                    &mut registers[operands.result],
                    lanes,
                    lanes::row(|lane| halves[lane] & masks.result as u32),
                );
            },
        );
    }
}

#[inline(always)]
fn in_all_lanes<const STEADY: usize>(
    body: impl Fn(Sources) -> u64,
    masks: &Masks,
    registers: &[Row],
    operands: &RowOperands,
) -> [Row; 2] {
    // Unlike an index that may panic, this costs nothing for a source that the body ignores.
    let Some(last) = registers.len().checked_sub(1) else { return [[0; 32]; 2] };
    let [mut low, mut high] = [[0; 32]; 2];
    for lane in 0..32 {
        macro_rules! sources {
            ($($at:literal)+) => {[$({
                let ([low, high], lane) = (operands.sources[$at], if $at == STEADY { 0 } else { lane });
                let low = registers[low.min(last)][lane] & masks.sources[$at] as u32;
                u64::from(registers[high.min(last)][lane]) << 32 | u64::from(low)
            }),+]};
        }
        let result = body(sources!(0 1 2 3 4));
        (low[lane], high[lane]) = (result as u32 & masks.result as u32, (result >> 32) as u32);
    }
    [low, high]
}

/// A type in which a definition takes a source or gives its result.
pub(super) trait Bits {
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: |$bits:ident| $of:expr, |$value:ident| $to:expr;)+) => {$(
        impl Bits for $ty {
            #[inline(always)]
            fn of($bits: u64) -> Self { $of }
            #[inline(always)]
            fn bits(self) -> u64 { let $value = self; $to }
        }
    )+};
}

bits! {
    bool: |bits| bits as u32 != 0, |value| value.into();
    u16: |bits| bits as u16, |value| value.into();
    i16: |bits| bits as i16, |value| (value as u16).into();
    u32: |bits| bits as u32, |value| value.into();
    i32: |bits| bits as i32, |value| (value as u32).into();
    u64: |bits| bits, |value| value;
    i64: |bits| bits as i64, |value| value as u64;
    f64: |bits| f64::from_bits(bits), |value| value.to_bits();
}

/// The [`Function`] for a closure with typed arguments, one for each source in the table's order.
macro_rules! define {
    (|$($name:ident: $ty:ty),+| $body:expr) => {
        $crate::semantics::function::define!(steady = $crate::semantics::MAX_SOURCES, |$($name: $ty),+| $body)
    };
    (steady = $steady:expr, |$($name:ident: $ty:ty),+| $body:expr) => {{
        use $crate::semantics::function::{Bits, Defined, Function, Sources};
        Some(std::sync::Arc::new(Defined::<_, { $steady }>(#[inline(always)] move |[$($name),+, ..]: Sources| {
            $(let $name = <$ty as Bits>::of($name);)+
            Bits::bits($body)
        })) as Function)
    }};
}

/// The same for `$count` elements of `$bits` bits in each source. The closure takes and gives them as `u32`.
macro_rules! packed {
    ($count:expr, $bits:expr, |$($name:ident),+| $body:expr) => {
        $crate::semantics::function::define!(|a: u64, b: u64, c: u64| {
            $crate::semantics::function::elementwise::<{ $count }, { $bits }>([a, b, c], #[inline(always)] |[$($name),+, ..]| $body)
        })
    };
}

#[inline(always)]
pub(super) fn elementwise<const COUNT: u32, const BITS: u32>(
    [a, b, c]: [u64; 3],
    each: impl Fn([u32; 3]) -> u32,
) -> u64 {
    let mask = u32::MAX >> (32 - BITS);
    macro_rules! elements {
        ($($at:literal)+) => { 0 $(| if $at < COUNT {
            let shift = $at * BITS % 64;
            let sources = [(a >> shift) as u32 & mask, (b >> shift) as u32 & mask, (c >> shift) as u32 & mask];
            u64::from(each(sources) & mask) << shift
        } else { 0 })+ };
    }
    elements!(0 1 2 3)
}

/// Instantiates a definition with `T` as the unsigned word that holds a type.
macro_rules! by_word {
    ($ty:expr, $body:expr) => {
        if $ty.bits() > 32 {
            type T = u64;
            $body
        } else {
            type T = u32;
            $body
        }
    };
}

/// Instantiates a definition with `T` as an integer type, and `Wide` as that of twice its size.
macro_rules! by_integer {
    ($ty:expr, $body:expr) => {
        $crate::semantics::function::by_integer!($ty, $body, 16 u16 u32 i16 i32, 32 u32 u64 i32 i64, 64 u64 u128 i64 i128)
    };
    ($ty:expr, $body:expr, $($bits:literal $unsigned:ident $wider:ident $signed:ident $signed_wider:ident),+) => {
        match ($ty.bits(), $ty.is_signed()) {
            $(($bits, false) => { type T = $unsigned; #[allow(dead_code)] type Wide = $wider; $body }
            ($bits, true) => { type T = $signed; #[allow(dead_code)] type Wide = $signed_wider; $body })+
            _ => None,
        }
    };
}

/// Instantiates a definition for a float type that holds `COUNT` elements of `FORMAT`, each of `BITS` bits up to 32.
macro_rules! by_float {
    ($ty:expr, $body:expr) => {
        $crate::semantics::function::by_float!($ty, $body, F32 F32 1, F32x2 F32 2, F16 F16 1, F16x2 F16 2, BF16 BF16 1, BF16x2 BF16 2)
    };
    ($ty:expr, $body:expr, $($name:ident $format:ident $count:literal),+) => {
        match $ty {
            $($crate::types::PtxType::$name => {
                const FORMAT: $crate::semantics::Format = $crate::semantics::Format::$format;
                const COUNT: u32 = $count;
                const BITS: u32 = FORMAT.sign().ilog2() + 1;
                $body
            })+
            _ => None,
        }
    };
}

/// Instantiates a definition in which `$name()` gives a value: once for each of the usual ones, which the compiler then
/// knows, and once for any other.
macro_rules! by_value {
    ($name:ident in [$($usual:expr),+], $body:expr) => {
        $(if $name == $usual { let $name = || $usual; $body } else)+ { let $name = move || $name; $body }
    };
}

pub(super) use by_float;
pub(super) use by_integer;
pub(super) use by_value;
pub(super) use by_word;
pub(super) use define;
pub(super) use packed;
