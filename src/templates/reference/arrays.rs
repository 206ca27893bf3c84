//! The references of the templates that stream over an array.

use super::{Cost, Maker, TestCase, gelu, positive_sum_steps, relu, sigmoid, tolerance};
use crate::launch::Launch;
use crate::templates::DType;
use crate::templates::elementwise::{ElementwiseOp, ElementwiseTemplate};
use crate::templates::reduction::{ReductionOp, ReductionScope, ReductionTemplate};
use crate::templates::scan::{ScanMode, ScanOp, ScanTemplate};
use crate::templates::transpose::TransposeTemplate;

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

    fn small(&self) -> Box<dyn TestCase> {
        Box::new(Self { n: self.n.min(10_000), ..self.clone() })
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
        maker.launch(&[("n", self.n as f64)], [a, b, out])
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
        Cost::of_matrix(self.rows, self.cols, 1)
    }

    fn small(&self) -> Box<dyn TestCase> {
        Box::new(Self { rows: self.rows.min(37), cols: self.cols.min(1032), ..self.clone() })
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
            ReductionOp::L1 | ReductionOp::L2 if self.scope == ReductionScope::Rows => {
                tolerance(result, 8.0 + positive_sum_steps(length as f64, self.block_size))
            }
            _ => tolerance(result, 8.0 + spread),
        };
        let reference = || values.chunks(length as usize).map(|part| self.reference(part)).collect();
        let output = maker.expect(maker.output("output", result, count / length), allowed, reference);
        maker.launch(&[("rows", self.rows.into()), ("cols", self.cols.into()), ("n", count as f64)], [input, output])
    }
}

impl ScanTemplate {
    fn reference(&self, row: &[f64]) -> Vec<f64> {
        let (lowest, highest) = match self.dtype {
            DType::S32 => (i32::MIN.into(), i32::MAX.into()),
            DType::U32 => (0.0, u32::MAX.into()),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        };
        let (mut total, combine): (f64, fn(f64, f64) -> f64) = match self.op {
            ScanOp::Sum => (0.0, |total, x| total + x),
            ScanOp::Max => (lowest, f64::max),
            ScanOp::Min => (highest, f64::min),
        };
        let result = |&x: &f64| {
            let before = total;
            total = combine(total, x);
            if self.mode == ScanMode::Inclusive { total } else { before }
        };
        row.iter().map(result).collect()
    }
}

impl TestCase for ScanTemplate {
    fn cost(&self) -> Cost {
        Cost::of_matrix(self.rows, self.cols, 2)
    }

    fn small(&self) -> Box<dyn TestCase> {
        Box::new(Self { rows: self.rows.min(3), cols: self.cols.min(10_000), ..self.clone() })
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let count = self.cost().operations;
        // Sums of these integers cannot wrap. The others make a new extreme rare, but not only at the start.
        let (input, values) = maker.input("input", self.dtype, count, |unit| match (self.op, self.dtype) {
            (ScanOp::Sum, DType::S32) => (9.0 * unit).round(),
            (ScanOp::Sum, DType::U32) => (9.0 * unit.abs()).round(),
            (_, DType::S32 | DType::U32) => (1e9 * (unit + 1.0)).round(),
            _ => unit,
        });
        let allowed =
            tolerance(self.dtype, if self.op == ScanOp::Sum { 8.0 + 16.0 * f64::from(self.cols).sqrt() } else { 0.0 });
        let reference = || values.chunks(self.cols as usize).flat_map(|row| self.reference(row)).collect();
        let output = maker.expect(maker.output("output", self.dtype, count), allowed, reference);
        maker.launch(&[("rows", self.rows.into()), ("cols", self.cols.into())], [input, output])
    }
}

impl TestCase for TransposeTemplate {
    fn cost(&self) -> Cost {
        Cost::of_matrix(self.rows, self.cols, 2)
    }

    fn small(&self) -> Box<dyn TestCase> {
        Box::new(Self { rows: self.rows.min(100), cols: self.cols.min(72), ..self.clone() })
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let (count, rows, cols) = (self.cost().operations, self.rows as usize, self.cols as usize);
        let (input, values) = maker.input("input", self.dtype, count, |unit| unit);
        let reference = || (0..rows * cols).map(|index| values[index % rows * cols + index / rows]).collect();
        let output = maker.expect(maker.output("output", self.dtype, count), [0.0, 0.0], reference);
        maker.launch(&[("rows", self.rows.into()), ("cols", self.cols.into())], [input, output])
    }
}
