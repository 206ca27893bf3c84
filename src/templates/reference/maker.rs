//! The buffers of a test launch, and the launch that a kernel's contract makes of them.

use fastrand::Rng;

use crate::launch::contract::{Array, Role, SMS, Value};
use crate::launch::{Argument, Buffer, Expectation, Fill, Launch, TensorMap};
use crate::layout::swizzle::CHUNK_BYTES;
use crate::templates::{DType, LaunchGuide};
use crate::types::PtxType;

const SEED: u64 = 0x0dd_ba11;
/// Where nothing is compared, a large input repeats this many values, which is much quicker to make.
const PATTERN_LENGTH: u64 = 4099;
/// In a launcher's test of itself, every input does so with this many.
const SHORT_PATTERN_LENGTH: u64 = 251;

pub(crate) struct Maker<'a> {
    rng: Rng,
    guide: &'a LaunchGuide,
    pub(in crate::templates) with_reference: bool,
    /// Whether its buffers are zeros that are made on demand.
    is_blank: bool,
    period: u64,
    /// The sizes and factors of the launch that it has made.
    pub(crate) numbers: Vec<(&'static str, f64)>,
}

impl<'a> Maker<'a> {
    pub(crate) fn new(guide: &'a LaunchGuide, with_reference: bool) -> Self {
        let period = if with_reference { u64::MAX } else { PATTERN_LENGTH };
        Self { rng: Rng::with_seed(SEED), guide, with_reference, is_blank: false, period, numbers: Vec::new() }
    }

    /// For a launch whose values do not matter, however large it is.
    pub(crate) fn blank(guide: &'a LaunchGuide) -> Self {
        Self { is_blank: true, ..Self::new(guide, false) }
    }

    /// For a launch whose inputs are short to write down.
    pub(crate) fn repeating(guide: &'a LaunchGuide) -> Self {
        Self { period: SHORT_PATTERN_LENGTH, ..Self::new(guide, true) }
    }

    /// A buffer, and its values as its type has rounded them. `value` gets random numbers from -1 to 1.
    pub(super) fn input(
        &mut self,
        name: &str,
        dtype: DType,
        count: u64,
        value: impl Fn(f64) -> f64,
    ) -> (Buffer, Vec<f64>) {
        let (drawn, ty) =
            (count.min(self.period), if dtype == DType::Tf32 { dtype.multiplied() } else { dtype.stored() });
        let values: Vec<f64> = (0..drawn).map(|_| value(2.0 * self.rng.f64() - 1.0)).collect();
        let mut buffer = Buffer::from_f64s(name, ty, &values);
        buffer.ty = dtype.stored();
        if self.is_blank {
            buffer = self.output(name, dtype, count);
        } else if drawn < count {
            buffer.bytes = buffer.bytes.repeat(count.div_ceil(drawn) as usize);
            buffer.bytes.truncate((count * u64::from(dtype.bytes())) as usize);
        }
        let rounded = if self.with_reference { buffer.to_f64s() } else { Vec::new() };
        (buffer, rounded)
    }

    /// Starts as all ones, which is a NaN, so that an element which is never written cannot pass.
    pub(super) fn output(&self, name: &str, dtype: DType, count: u64) -> Buffer {
        self.filled(name, dtype.stored(), count as usize)
    }

    fn filled(&self, name: &str, ty: PtxType, count: usize) -> Buffer {
        match self.is_blank {
            true => Buffer::on_demand(name, ty, count, Fill::Number(0.0)),
            false => Buffer::from_bytes(name, ty, vec![0xff; count * ty.size_bytes()]),
        }
    }

    pub(super) fn expect(
        &self,
        buffer: Buffer,
        [rtol, atol]: [f64; 2],
        reference: impl FnOnce() -> Vec<f64>,
    ) -> Buffer {
        if self.with_reference { buffer.expect_exact_results(reference(), rtol, atol) } else { buffer }
    }

    /// The launch for these sizes and factors. The buffers are packed, and those that the kernel lacks are left out.
    pub(super) fn launch(
        &mut self,
        numbers: &[(&'static str, f64)],
        buffers: impl IntoIterator<Item = Buffer>,
    ) -> Launch {
        let (contract, mut buffers) = (&self.guide.contract, Vec::from_iter(buffers));
        let mut known = [numbers, &[(SMS, contract.sms.into())]].concat();
        let find = |known: &[(&str, f64)], name: &str| known.iter().find(|it| it.0 == name).map_or(0.0, |it| it.1);
        for (name, formula) in &contract.derived {
            known.push((name, formula.value(&|name| find(&known, name) as i64) as f64));
        }
        for (array, (name, width)) in contract.arrays.iter().filter_map(|array| Some((array, array.width()?))) {
            let is_mapped = contract.maps.iter().any(|map| map.fixed.buffer == array.name);
            let unit = if is_mapped { u64::from(CHUNK_BYTES) / array.ty.size_bytes() as u64 } else { 1 };
            known.push((name, (width.value(&|name| find(&known, name) as i64) as u64).next_multiple_of(unit) as f64));
        }
        let size = &|name: &str| find(&known, name) as i64;
        let blocks = contract.grid[0].value(size).try_into().unwrap_or(u32::MAX);
        let mut launch = Launch::new([blocks, 1, 1], self.guide.block).dynamic_shared(self.guide.dynamic_shared);
        for array in &contract.arrays {
            let len = array.len().value(size) as usize;
            launch = launch.buffer(match buffers.iter().position(|buffer| buffer.name == array.name) {
                Some(at) => self.laid_out(buffers.swap_remove(at), array, size),
                None if array.role == Role::Cleared => Buffer::zeros(&array.name, array.ty, len),
                None => self.filled(&array.name, array.ty, len),
            });
        }
        for map in &contract.maps {
            let [dims, strides] =
                [&map.dims, &map.strides].map(|all| all.iter().map(|it| it.value(size) as u64).collect());
            launch = launch.tensor_map(TensorMap { dims, strides, ..map.fixed.clone() });
        }
        let argument = |value: &Value| match value {
            Value::Array(name) | Value::Map(name) => Argument::from(name.as_str()),
            Value::Factor(name, ty) if ty.is_float() => find(&known, name).into(),
            Value::Size(name, _) | Value::Factor(name, _) => size(name).into(),
            Value::Bytes(bytes) => bytes.clone().into(),
        };
        launch = contract.values.iter().map(argument).fold(launch, Launch::arg);
        self.numbers = known;
        launch
    }

    /// Fills the gaps that TMA needs with ones, which must be neither read nor written.
    fn laid_out(&self, mut buffer: Buffer, array: &Array, size: &dyn Fn(&str) -> i64) -> Buffer {
        if let Some((pitch, width)) = array
            .width()
            .map(|(name, width)| (size(name) as usize, width.value(size) as usize))
            .filter(|it| it.0 > it.1)
        {
            let (ones, bytes) = (
                Buffer::from_bytes("", array.ty, vec![0xff; (pitch - width) * array.ty.size_bytes()]),
                array.ty.size_bytes(),
            );
            if let Some(Expectation::Close { values, .. }) = &mut buffer.expectation {
                let gap = ones.to_f64s();
                *values = values.chunks(width).flat_map(|line| [line, &gap]).flatten().copied().collect();
            }
            buffer.bytes =
                buffer.bytes.chunks(width * bytes).flat_map(|line| [line, &ones.bytes]).flatten().copied().collect();
            buffer.on_demand.iter_mut().for_each(|(len, _)| *len = *len / width * pitch);
        }
        match array.shape.len().checked_sub(2) {
            Some(axis) => buffer.with_columns(array.stride(axis).value(size) as usize),
            None => buffer,
        }
    }
}
