//! Arrays in global memory, and what they should hold after a run.

use serde::Serialize;
use std::ops::Range;

use super::{Fill, MAX_BUFFER_BYTES, MAX_ON_DEMAND_BYTES, PAGE_BYTES};
use crate::semantics::{Format, Rounding, ones, sign_extend};
use crate::types::PtxType;

/// The types that a buffer's elements can have.
pub(crate) const ELEMENT_TYPES: [PtxType; 14] = {
    use PtxType::*;
    [U8, S8, U16, S16, U32, S32, U64, S64, F16, BF16, F32, F64, E4M3, E5M2]
};

/// A Rust type that a buffer can hold.
pub trait Element: bytemuck::Pod {
    /// Its type in PTX.
    const TYPE: PtxType;
}

macro_rules! elements {
    ($($rust:ty => $ptx:ident),+) => {$(
        impl Element for $rust {
            const TYPE: PtxType = PtxType::$ptx;
        }
    )+};
}

elements!(u8 => U8, i8 => S8, u16 => U16, i16 => S16, u32 => U32, i32 => S32, u64 => U64, i64 => S64);
elements!(half::f16 => F16, half::bf16 => BF16, f32 => F32, f64 => F64);

/// A named array in global memory.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Buffer {
    /// The name by which arguments and faults refer to it.
    pub name: String,
    /// The type of its elements.
    pub ty: PtxType,
    /// Its contents, little-endian. There are none if it is [made on demand](Self::on_demand).
    pub bytes: Vec<u8>,
    /// What it should hold after the run.
    pub expectation: Option<Expectation>,
    /// Its length and its contents, unless `bytes` has them.
    pub(crate) on_demand: Option<(usize, Fill)>,
    pub(crate) is_unwritten: bool,
    /// Bytes that count as unwritten, though the rest does not.
    pub(crate) unwritten: Vec<Range<u64>>,
    pub(crate) is_symbol: bool,
    pub(crate) address: Option<u64>,
    pub(crate) holds_pointers: bool,
    /// The elements in a row, if it is a matrix.
    pub(crate) columns: Option<usize>,
}

/// What a buffer should hold. Any NaN equals any NaN.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Expectation {
    /// These bytes.
    Bits(Vec<u8>),
    /// Numbers for which `|got - want| <= atol + rtol * |want|`.
    #[non_exhaustive]
    Close {
        /// The wanted value of each element.
        values: Vec<f64>,
        /// The relative tolerance.
        rtol: f64,
        /// The absolute tolerance.
        atol: f64,
        /// Whether a number also passes as what it overflows to in the buffer's type.
        overflows: bool,
    },
}

/// An element that is not as expected.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// The name of its buffer.
    pub buffer: String,
    /// Its place in the buffer.
    pub index: usize,
    /// Its value, as text so that 64-bit integers and NaN survive.
    pub got: String,
    /// The value that it should have.
    pub wanted: String,
    /// The last store to it. It is unknown after a run on a card or in a [`Context`](crate::sim::Context), and there is
    /// none if nothing wrote it.
    pub writer: Option<Writer>,
}

/// An instruction, and the thread that executed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Writer {
    /// Its line.
    pub line: u32,
    /// The block's index along x, y and z.
    pub block: [u32; 3],
    /// The thread's index in its block.
    pub thread: [u32; 3],
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}[{}] is {}, wanted {}", self.buffer, self.index, self.got, self.wanted)?;
        self.writer.iter().try_for_each(|Writer { line, block, thread }| {
            write!(f, "; written at line {line} by block {block:?}, thread {thread:?}")
        })
    }
}

impl Buffer {
    /// A buffer with these little-endian bytes.
    pub fn from_bytes(name: &str, ty: PtxType, bytes: Vec<u8>) -> Self {
        let (expectation, on_demand, is_unwritten, unwritten, is_symbol, address, holds_pointers) = Default::default();
        Self {
            name: name.to_owned(),
            ty,
            bytes,
            expectation,
            on_demand,
            is_unwritten,
            unwritten,
            is_symbol,
            address,
            holds_pointers,
            columns: None,
        }
    }

    /// Gives it the address by which buffers that [hold pointers](Self::holding_pointers) refer to it.
    pub fn known_at(self, address: u64) -> Self {
        Self { address: Some(address), ..self }
    }

    /// Each aligned 64-bit word of its contents and its expectation that points into a buffer as it is
    /// [known](Self::known_at), or just past it, stands for that place wherever the buffer lies in a run.
    pub fn holding_pointers(self) -> Self {
        Self { holds_pointers: true, ..self }
    }

    /// Makes it a matrix with so many elements in each row. That only changes how it is shown.
    pub fn with_columns(self, columns: usize) -> Self {
        Self { columns: Some(columns).filter(|&columns| columns > 0), ..self }
    }

    /// A buffer of `len` elements with these contents.
    pub fn filled(name: &str, ty: PtxType, len: usize, fill: Fill) -> Self {
        let mut buffer = Self::on_demand(name, ty, len, fill);
        buffer.store();
        buffer
    }

    /// The same, but the simulator makes only the pages that a kernel touches, so it may be larger than the host's
    /// memory. It can have no expectation, and only [`Context::read`](crate::sim::Context::read) gives its contents.
    pub fn on_demand(name: &str, ty: PtxType, len: usize, fill: Fill) -> Self {
        let (on_demand, is_unwritten) = (Some((len, fill)), fill == Fill::Unwritten);
        Self { on_demand, is_unwritten, ..Self::from_bytes(name, ty, Vec::new()) }
    }

    /// Makes all of its contents, unless it is too large for that. Says whether `bytes` has them.
    pub(crate) fn store(&mut self) -> bool {
        let size = self.size_bytes();
        if let Some((_, fill)) = self.on_demand.take_if(|_| size <= MAX_BUFFER_BYTES) {
            self.bytes = vec![0; size as usize];
            for (page, bytes) in (0..).zip(self.bytes.chunks_mut(PAGE_BYTES)) {
                fill.write_page(&self.name, self.ty, page, bytes);
            }
        }
        self.on_demand.is_none()
    }

    pub(crate) fn size_bytes(&self) -> u64 {
        self.on_demand
            .map_or(self.bytes.len() as u64, |(len, _)| (len as u64).saturating_mul(self.ty.size_bytes() as u64))
    }

    /// A buffer with these elements.
    pub fn from_slice<T: Element>(name: &str, values: &[T]) -> Self {
        Self::from_bytes(name, T::TYPE, bytemuck::cast_slice(values).to_vec())
    }

    /// A buffer with the nearest values that `ty` has. Integers are clamped to their range.
    pub fn from_f64s(name: &str, ty: PtxType, values: &[f64]) -> Self {
        let mut bytes = Vec::with_capacity(values.len() * ty.size_bytes());
        for &value in values {
            bytes.extend(encode(ty, value).to_le_bytes().iter().take(ty.size_bytes()));
        }
        Self::from_bytes(name, ty, bytes)
    }

    /// A buffer of `len` zeros.
    pub fn zeros(name: &str, ty: PtxType, len: usize) -> Self {
        Self::from_bytes(name, ty, vec![0; len * ty.size_bytes()])
    }

    /// Expects each element to be within `atol + rtol * |want|` of its value.
    pub fn expect_f64s(self, values: impl Into<Vec<f64>>, rtol: f64, atol: f64) -> Self {
        Self { expectation: Some(Expectation::Close { values: values.into(), rtol, atol, overflows: false }), ..self }
    }

    /// As [`expect_f64s`](Self::expect_f64s) for exact results, which may lie beyond the range of the type.
    pub(crate) fn expect_exact_results(self, values: Vec<f64>, rtol: f64, atol: f64) -> Self {
        Self { expectation: Some(Expectation::Close { values, rtol, atol, overflows: true }), ..self }
    }

    /// Expects the bits of these elements.
    pub fn expect_slice<T: Element>(self, values: &[T]) -> Self {
        Self { expectation: Some(Expectation::Bits(bytemuck::cast_slice(values).to_vec())), ..self }
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.on_demand.map_or(self.bytes.len() / self.ty.size_bytes(), |(len, _)| len)
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its elements as numbers. Integers beyond 2^53 are rounded.
    pub fn to_f64s(&self) -> Vec<f64> {
        elements(self.ty, &self.bytes).map(|bits| decode(self.ty, bits)).collect()
    }

    /// Its bytes, read as elements of `T`.
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        self.bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    /// Why it cannot be used, if so.
    pub(super) fn flaw(&self) -> Option<String> {
        let expected_bytes = match &self.expectation {
            Some(Expectation::Bits(bytes)) => bytes.len(),
            Some(Expectation::Close { values, .. }) => values.len() * self.ty.size_bytes(),
            None => self.bytes.len(),
        };
        let limit = if self.on_demand.is_some() { MAX_ON_DEMAND_BYTES } else { MAX_BUFFER_BYTES };
        if !(8..=64).contains(&self.ty.bits()) || !self.bytes.len().is_multiple_of(self.ty.size_bytes()) {
            Some(format!("its {} bytes are no array of {}", self.bytes.len(), self.ty.name()))
        } else if self.size_bytes() > limit {
            Some(format!("it is larger than the limit of {} GiB", limit >> 30))
        } else if self.on_demand.is_some() && self.expectation.is_some() {
            Some("it is made on demand, so it can have no expectation".to_owned())
        } else if self.unwritten.iter().any(|bytes| bytes.start > bytes.end || bytes.end > self.bytes.len() as u64) {
            Some(format!("a range in `unwritten` lies outside its {} stored bytes", self.bytes.len()))
        } else if expected_bytes != self.bytes.len() {
            Some(format!("it has {} elements, but expects {}", self.len(), expected_bytes / self.ty.size_bytes()))
        } else {
            None
        }
    }

    /// The indices at which `got`, its contents after a run, is not as expected.
    pub(crate) fn wrong_indices<'a>(
        &'a self,
        got: &'a [u8],
        is_undefined: impl Fn(usize) -> bool + 'a,
    ) -> impl Iterator<Item = usize> + 'a {
        let ty = self.ty;
        let is_wrong = move |&(index, got): &(usize, u64)| match &self.expectation {
            _ if is_undefined(index) => true,
            Some(Expectation::Bits(bytes)) => {
                let wanted = element(ty, bytes, index);
                got != wanted && !(decode(ty, got).is_nan() && decode(ty, wanted).is_nan())
            }
            Some(Expectation::Close { values, rtol, atol, overflows }) => {
                let (got, wanted) = (decode(ty, got), values[index]);
                let tolerance = atol + rtol * wanted.abs();
                let is_close = wanted.is_finite() && (got - wanted).abs() <= tolerance;
                let has_overflowed =
                    *overflows && got.is_infinite() && decode(ty, encode(ty, wanted + tolerance.copysign(got))) == got;
                !(is_close || has_overflowed || got == wanted || (got.is_nan() && wanted.is_nan()))
            }
            None => false,
        };
        let compared = if self.expectation.is_some() { got } else { &[] };
        elements(ty, compared).enumerate().filter(is_wrong).map(|(index, _)| index)
    }

    /// Describes one of the [`Self::wrong_indices`].
    pub(crate) fn mismatch(&self, got: &[u8], index: usize) -> Mismatch {
        let wanted = match &self.expectation {
            Some(Expectation::Bits(bytes)) => show(self.ty, element(self.ty, bytes, index)),
            Some(Expectation::Close { values, .. }) if self.ty.is_integer() => values[index].to_string(),
            Some(Expectation::Close { values, .. }) => format!("{:?}", values[index]),
            None => String::new(),
        };
        Mismatch {
            buffer: self.name.clone(),
            index,
            got: show(self.ty, element(self.ty, got, index)),
            wanted,
            writer: None,
        }
    }
}

pub(super) fn element(ty: PtxType, bytes: &[u8], index: usize) -> u64 {
    bytes[index * ty.size_bytes()..][..ty.size_bytes()].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn elements(ty: PtxType, bytes: &[u8]) -> impl Iterator<Item = u64> {
    (0..bytes.len() / ty.size_bytes()).map(move |index| element(ty, bytes, index))
}

pub(crate) fn encode(ty: PtxType, value: f64) -> u64 {
    match Format::of(ty) {
        Some(format) if ty == PtxType::TF32 => format.encode(value, Rounding::NearestEven) << 13,
        Some(format) => format.encode(value, Rounding::NearestEven),
        None => (value.round_ties_even() as i128).clamp(*range_of(ty).start(), *range_of(ty).end()) as u64,
    }
}

/// The same number as `to`, if that can hold it. A float is rounded, but not to infinity.
pub(super) fn convert(from: PtxType, bits: u64, to: PtxType) -> Option<u64> {
    let value = decode(from, bits);
    if !to.is_integer() {
        let rounded = encode(to, value);
        let now = decode(to, rounded);
        return (now.is_finite() == value.is_finite() && now.is_nan() == value.is_nan()).then_some(rounded);
    }
    let whole = match from {
        _ if !from.is_integer() => (value.fract() == 0.0).then_some(value as i128)?,
        _ if from.is_signed() => sign_extend(bits, from.bits()).into(),
        _ => bits.into(),
    };
    range_of(to).contains(&whole).then_some(whole as u64)
}

fn range_of(ty: PtxType) -> std::ops::RangeInclusive<i128> {
    let highest = i128::from(ones(ty.bits() - u32::from(ty.is_signed())));
    if ty.is_signed() { -highest - 1..=highest } else { 0..=highest }
}

pub(super) fn decode(ty: PtxType, bits: u64) -> f64 {
    match Format::of(ty) {
        Some(_) if ty == PtxType::TF32 => Format::F32.decode(bits),
        Some(format) => format.decode(bits),
        None if ty.is_signed() => sign_extend(bits, ty.bits()) as f64,
        None => bits as f64,
    }
}

/// The value of `bits` as a person would write it.
pub(crate) fn show(ty: PtxType, bits: u64) -> String {
    match Format::packed_in(ty) {
        Some((Format::F64, _)) => format!("{:?}", decode(ty, bits)),
        Some((_, 1)) => format!("{:?}", decode(ty, bits) as f32),
        Some((format, _)) => {
            let half = |shift: u32| format.decode(bits >> shift & ones(ty.bits() / 2)) as f32;
            format!("({:?}, {:?})", half(0), half(ty.bits() / 2))
        }
        None if ty.is_signed() => sign_extend(bits, ty.bits()).to_string(),
        None => (bits & ones(ty.bits())).to_string(),
    }
}
