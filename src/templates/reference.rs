//! Each template's test launch: seeded inputs, and the result worked out in plain `f64` Rust.
//!
//! Nothing here is shared with the code that writes the kernels, so that one mistake cannot hide in both.

use fastrand::Rng;

use super::elementwise::{ElementwiseOp, ElementwiseTemplate};
use super::gemm::{EpilogueKind, GemmTemplate, MatrixLayout};
use super::reduction::{MOST_BLOCKS, ReductionOp, ReductionScope, ReductionTemplate};
use super::softmax::{RowTeam, SoftmaxTemplate};
use super::transpose::TransposeTemplate;
use super::{DType, LaunchGuide};
use crate::launch::{Buffer, Launch};

const SEED: u64 = 0x0dd_ba11;
/// Where nothing is compared, a large input repeats this many values, which is much quicker to make.
const PATTERN_LENGTH: u64 = 4099;

/// How much a test launch asks of the host.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cost {
    /// The elements of all its buffers.
    pub(crate) elements: u64,
    /// The operations of its reference.
    pub(crate) operations: u64,
}

pub(crate) trait TestCase {
    fn cost(&self) -> Cost;
    fn launch(&self, maker: &mut Maker) -> Launch;
}

/// Makes the parts of a launch.
pub(crate) struct Maker<'a> {
    rng: Rng,
    guide: &'a LaunchGuide,
    with_reference: bool,
}

impl<'a> Maker<'a> {
    pub(crate) fn new(guide: &'a LaunchGuide, with_reference: bool) -> Self {
        Self { rng: Rng::with_seed(SEED), guide, with_reference }
    }

    fn grid(&self, blocks: u64) -> Launch {
        Launch::new([blocks as u32, 1, 1], self.guide.block).dynamic_shared(self.guide.dynamic_shared)
    }

    /// A buffer, and its values as its type has rounded them.
    fn input(&mut self, name: &str, dtype: DType, count: u64, value: impl Fn(f64) -> f64) -> (Buffer, Vec<f64>) {
        let drawn = if self.with_reference { count } else { count.min(PATTERN_LENGTH) };
        let values: Vec<f64> = (0..drawn).map(|_| value(2.0 * self.rng.f64() - 1.0)).collect();
        let mut buffer = Buffer::from_f64s(name, dtype.stored(), &values);
        let rounded = buffer.to_f64s();
        if drawn < count {
            buffer.bytes = buffer.bytes.repeat(count.div_ceil(drawn) as usize);
            buffer.bytes.truncate((count * u64::from(dtype.bytes())) as usize);
        }
        (buffer, rounded)
    }

    /// Starts as all ones, which is a NaN, so that an element which is never written cannot pass.
    fn output(&self, name: &str, dtype: DType, count: u64) -> Buffer {
        Buffer::from_bytes(name, dtype.stored(), vec![0xff; (count * u64::from(dtype.bytes())) as usize])
    }

    fn expect(&self, buffer: Buffer, [rtol, atol]: [f64; 2], reference: impl FnOnce() -> Vec<f64>) -> Buffer {
        if self.with_reference { buffer.expect_f64s(reference(), rtol, atol) } else { buffer }
    }
}

/// The distance from 1 to the next number of the type.
fn epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 2f64.powi(-10),
        DType::Bf16 => 2f64.powi(-7),
        DType::F32 => f32::EPSILON.into(),
        DType::F64 => f64::EPSILON,
        DType::S32 | DType::U32 => 0.0,
    }
}

/// Allows for the final rounding, and for `steps` roundings of values near 1 on the way there.
fn tolerance(dtype: DType, steps: f64) -> [f64; 2] {
    let on_the_way = steps * epsilon(dtype.computed());
    let smallest_f16 = if dtype == DType::F16 { 2f64.powi(-24) } else { 0.0 };
    [epsilon(dtype) + on_the_way, on_the_way + smallest_f16]
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

fn relu(x: f64) -> f64 {
    if x < 0.0 { 0.0 } else { x }
}

impl ElementwiseTemplate {
    /// What the kernel should give for one pair of elements. A unary operation ignores `y`.
    pub fn reference(&self, x: f64, y: f64) -> f64 {
        use ElementwiseOp::*;
        match self.op {
            Add => x + y,
            Sub => x - y,
            Mul => x * y,
            Div => x / y,
            Min => x.min(y),
            Max => x.max(y),
            Eq => (x == y).into(),
            Ne => (x != y).into(),
            Lt => (x < y).into(),
            Le => (x <= y).into(),
            Gt => (x > y).into(),
            Ge => (x >= y).into(),
            Neg => -x,
            Abs => x.abs(),
            Square => x * x,
            Scale => x * self.factor,
            Reciprocal => x.recip(),
            Sqrt => x.sqrt(),
            Rsqrt => x.sqrt().recip(),
            Exp => x.exp(),
            Log => x.ln(),
            Relu => relu(x),
            LeakyRelu => {
                if x < 0.0 {
                    x * self.factor
                } else {
                    x
                }
            }
            Sigmoid => sigmoid(x),
            Tanh => x.tanh(),
            Gelu => gelu(x),
            Silu => x * sigmoid(x),
            Softplus => {
                if x > 40.0 {
                    x
                } else {
                    x.exp().ln_1p()
                }
            }
        }
    }
}

impl TestCase for ElementwiseTemplate {
    fn cost(&self) -> Cost {
        Cost { elements: self.n.saturating_mul(3), operations: self.n }
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        use ElementwiseOp::*;
        let shape = |unit: f64| match self.op {
            Sqrt | Rsqrt | Log => 0.01 + 8.0 * unit.abs(),
            Div | Reciprocal => (0.1 + 4.0 * unit.abs()).copysign(unit),
            // Few distinct values, so that some pairs are equal.
            Eq | Ne | Lt | Le | Gt | Ge => (3.0 * unit).round(),
            _ => 4.0 * unit,
        };
        let (a, xs) = maker.input("a", self.dtype, self.n, shape);
        let (b, ys) = maker.input("b", self.dtype, self.n, shape);
        let reference = || xs.iter().zip(&ys).map(|(&x, &y)| self.reference(x, y)).collect();
        let out = maker.expect(maker.output("out", self.dtype, self.n), tolerance(self.dtype, 8.0), reference);
        let launch = maker.grid(self.n.div_ceil((self.block_size * self.vector_width).into())).buffer_arg(a);
        if self.op.is_binary() { launch.buffer_arg(b) } else { launch }.buffer_arg(out).arg(self.n)
    }
}

impl ReductionTemplate {
    fn reference(&self, values: &[f64]) -> f64 {
        let all = || values.iter().copied();
        let wrapped =
            |total: i64| if self.dtype == DType::S32 { f64::from(total as i32) } else { f64::from(total as u32) };
        match (self.op, self.dtype.stored().is_integer()) {
            (ReductionOp::Max, _) => all().fold(f64::NEG_INFINITY, f64::max),
            (ReductionOp::Min, _) => all().fold(f64::INFINITY, f64::min),
            (ReductionOp::Sum, true) => wrapped(all().map(|x| x as i64).sum()),
            (ReductionOp::L1, true) => wrapped(all().map(|x| x.abs() as i64).sum()),
            (ReductionOp::Product, true) => wrapped(all().fold(1, |product, x| product.wrapping_mul(x as i64))),
            (ReductionOp::Sum, false) => all().sum(),
            (ReductionOp::L1, false) => all().map(f64::abs).sum(),
            (ReductionOp::Product, false) => all().product(),
            (ReductionOp::Mean, _) => all().sum::<f64>() / values.len() as f64,
            (ReductionOp::L2, _) => all().map(|x| x * x).sum::<f64>().sqrt(),
        }
    }
}

impl TestCase for ReductionTemplate {
    fn cost(&self) -> Cost {
        let count = u64::from(self.rows) * u64::from(self.cols);
        Cost { elements: count, operations: count }
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let (count, result) = (self.cost().elements, self.dtype.computed());
        let length = if self.scope == ReductionScope::Rows { self.cols.into() } else { count };
        let spread = (length as f64).sqrt();
        let (input, values) = maker.input("input", self.dtype, count, |unit| match (self.op, self.dtype) {
            // Odd, so that a product never becomes 0 by wrapping.
            (_, DType::S32) => 2.0 * (50.0 * unit).round() + 1.0,
            (_, DType::U32) => 2.0 * (50.0 * unit.abs()).round() + 1.0,
            // Near 1, so that the product stays in range.
            (ReductionOp::Product, _) => (unit / spread).exp(),
            _ => unit,
        });
        // Rounding errors add up like a random walk; a sum's own size does so too.
        let allowed = match self.op {
            ReductionOp::Max | ReductionOp::Min => [0.0, 0.0],
            ReductionOp::Sum | ReductionOp::Product => tolerance(result, 8.0 + 16.0 * spread),
            _ => tolerance(result, 8.0 + spread),
        };
        let reference = || values.chunks(length as usize).map(|part| self.reference(part)).collect();
        let output = maker.expect(maker.output("output", result, count / length), allowed, reference);
        if self.scope == ReductionScope::Rows {
            return maker.grid(self.rows.into()).buffer_arg(input).buffer_arg(output).arg(self.rows).arg(self.cols);
        }
        let blocks = count.div_ceil((self.block_size * self.vector_width).into()).min(MOST_BLOCKS.into());
        let (partials, finished) = (maker.output("partials", result, blocks), Buffer::from_slice("finished", &[0u32]));
        maker.grid(blocks).buffer_arg(input).buffer_arg(output).buffer_arg(partials).buffer_arg(finished).arg(count)
    }
}

impl TestCase for SoftmaxTemplate {
    fn cost(&self) -> Cost {
        let count = u64::from(self.rows) * u64::from(self.cols);
        Cost { elements: 2 * count, operations: count }
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let count = self.cost().operations;
        // So large that exp overflows in f32 unless the maximum is subtracted.
        let (input, values) = maker.input("input", self.dtype, count, |unit| 100.0 + 4.0 * unit);
        let softmax = |row: &[f64]| {
            let total: f64 = row.iter().map(|x| x.exp()).sum();
            row.iter().map(|x| x.exp() / total).collect::<Vec<_>>()
        };
        let [rtol, _] = tolerance(self.dtype, 16.0 + f64::from(self.cols).sqrt());
        let reference = || values.chunks(self.cols as usize).flat_map(softmax).collect();
        let output =
            maker.expect(maker.output("output", self.dtype, count), [rtol, tolerance(self.dtype, 0.0)[1]], reference);
        let rows_per_block = if self.per_row == RowTeam::Warp { self.block_size / 32 } else { 1 };
        maker
            .grid(self.rows.div_ceil(rows_per_block).into())
            .buffer_arg(input)
            .buffer_arg(output)
            .arg(self.rows)
            .arg(self.cols)
    }
}

impl TestCase for TransposeTemplate {
    fn cost(&self) -> Cost {
        let count = u64::from(self.rows) * u64::from(self.cols);
        Cost { elements: 2 * count, operations: count }
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let (count, rows, cols) = (self.cost().operations, self.rows as usize, self.cols as usize);
        let (input, values) = maker.input("input", self.dtype, count, |unit| unit);
        let reference = || (0..rows * cols).map(|index| values[index % rows * cols + index / rows]).collect();
        let output = maker.expect(maker.output("output", self.dtype, count), [0.0, 0.0], reference);
        let blocks = u64::from(self.rows.div_ceil(self.tile)) * u64::from(self.cols.div_ceil(self.tile));
        maker.grid(blocks).buffer_arg(input).buffer_arg(output).arg(self.rows).arg(self.cols)
    }
}

/// From row-major order to `layout` or, with the extents swapped, back.
fn reordered(values: Vec<f64>, rows: usize, columns: usize, layout: MatrixLayout) -> Vec<f64> {
    match layout {
        MatrixLayout::Row => values,
        MatrixLayout::Col => (0..values.len()).map(|index| values[index % rows * columns + index / rows]).collect(),
    }
}

impl GemmTemplate {
    /// All in row-major order. `c` comes in as the old C.
    fn reference(&self, a: &[f64], b: &[f64], mut c: Vec<f64>, bias: &[f64]) -> Vec<f64> {
        let (n, k) = (self.n as usize, self.k as usize);
        for (row_of_c, row_of_a) in c.chunks_mut(n).zip(a.chunks(k)) {
            let mut sums = vec![0.0; n];
            for (x, row_of_b) in row_of_a.iter().zip(b.chunks(n)) {
                sums.iter_mut().zip(row_of_b).for_each(|(sum, y)| *sum += x * y);
            }
            for ((element, sum), bias) in row_of_c.iter_mut().zip(sums).zip(bias) {
                let x = self.alpha * sum + self.beta * *element + if self.epilogue.has_bias() { *bias } else { 0.0 };
                *element = match self.epilogue {
                    EpilogueKind::None | EpilogueKind::Bias => x,
                    EpilogueKind::Relu | EpilogueKind::BiasRelu => relu(x),
                    EpilogueKind::Gelu | EpilogueKind::BiasGelu => gelu(x),
                    EpilogueKind::Silu | EpilogueKind::BiasSilu => x * sigmoid(x),
                };
            }
        }
        c
    }
}

impl TestCase for GemmTemplate {
    fn cost(&self) -> Cost {
        let [m, n, k] = [self.m, self.n, self.k].map(u64::from);
        Cost { elements: m * k + k * n + m * n, operations: (m * n).saturating_mul(k) }
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let ([m, n, k], output) = ([self.m, self.n, self.k].map(|extent| extent as usize), self.output_dtype());
        let mut input = |name, dtype, count: usize| maker.input(name, dtype, count as u64, |unit| unit);
        let [(a, of_a), (b, of_b), (c, of_c), (bias, of_bias)] = [
            input("a", self.dtype, m * k),
            input("b", self.dtype, k * n),
            input("c", output, m * n),
            input("bias", output, n),
        ];
        let reference = || {
            let (a, b) = (reordered(of_a, k, m, self.layout_a), reordered(of_b, n, k, self.layout_b));
            reordered(self.reference(&a, &b, reordered(of_c, n, m, self.layout_c), &of_bias), m, n, self.layout_c)
        };
        // Tensor cores cut their sums off instead of rounding them, so the error can grow with every step.
        let [_, atol] = tolerance(output, (8.0 + 2.0 * k as f64) * self.alpha.abs().max(self.beta.abs()).max(1.0));
        let c = if self.beta == 0.0 { maker.output("c", output, (m * n) as u64) } else { c };
        let c = maker.expect(c, [tolerance(output, 16.0)[0], atol], reference);
        let blocks = u64::from(self.m.div_ceil(self.tile_m)) * u64::from(self.n.div_ceil(self.tile_n));
        let launch = maker.grid(blocks).buffer_arg(a).buffer_arg(b).buffer_arg(c);
        let launch = if self.epilogue.has_bias() { launch.buffer_arg(bias) } else { launch };
        let pitch = |layout, rows, columns| if layout == MatrixLayout::Row { columns } else { rows };
        let pitches = [
            pitch(self.layout_a, self.m, self.k),
            pitch(self.layout_b, self.k, self.n),
            pitch(self.layout_c, self.m, self.n),
        ];
        [self.m, self.n, self.k].into_iter().chain(pitches).fold(launch, Launch::arg)
    }
}
