//! The references of the templates that turn each row into another.

use super::{Cost, Maker, TestCase, positive_sum_steps, tolerance};
use crate::launch::Launch;
use crate::templates::batch_norm::{BatchNormMode, BatchNormTemplate};
use crate::templates::norm::{Affine, NormKind, NormTemplate};
use crate::templates::softmax::SoftmaxTemplate;
use crate::templates::{DType, RowTeam};

fn team(per_row: RowTeam, block_size: u32) -> u32 {
    if per_row == RowTeam::Warp { 32 } else { block_size }
}

impl TestCase for SoftmaxTemplate {
    fn cost(&self) -> Cost {
        Cost::of_matrix(self.rows, self.cols, 2)
    }

    fn small(&self) -> Box<dyn TestCase> {
        Box::new(Self { rows: self.rows.min(37), cols: self.cols.min(1032), ..self.clone() })
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let count = self.cost().operations;
        // So large that exp overflows in f32 unless the maximum is subtracted.
        let (input, values) = maker.input("input", self.dtype, count, |unit| 100.0 + 4.0 * unit);
        let softmax = |row: &[f64]| {
            let total: f64 = row.iter().map(|x| x.exp()).sum();
            row.iter().map(|x| x.exp() / total).collect::<Vec<_>>()
        };
        let [rtol, _] =
            tolerance(self.dtype, 16.0 + positive_sum_steps(self.cols.into(), team(self.per_row, self.block_size)));
        let reference = || values.chunks(self.cols as usize).flat_map(softmax).collect();
        let output =
            maker.expect(maker.output("output", self.dtype, count), [rtol, tolerance(self.dtype, 0.0)[1]], reference);
        maker.launch(&[("rows", self.rows.into()), ("cols", self.cols.into())], [input, output])
    }
}

impl NormTemplate {
    fn reference(&self, row: &[f64], weights: &[f64], biases: &[f64]) -> Vec<f64> {
        let length = row.len() as f64;
        let mean = if self.kind == NormKind::Layer { row.iter().sum::<f64>() / length } else { 0.0 };
        let deviation = (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / length + self.epsilon).sqrt();
        let result = |((x, weight), bias): ((&f64, &f64), &f64)| match self.affine {
            Affine::None => (x - mean) / deviation,
            Affine::Weight => (x - mean) / deviation * weight,
            Affine::WeightBias => (x - mean) / deviation * weight + bias,
        };
        row.iter().zip(weights).zip(biases).map(result).collect()
    }
}

impl TestCase for NormTemplate {
    fn cost(&self) -> Cost {
        Cost::of_matrix(self.rows, self.cols, 2)
    }

    fn small(&self) -> Box<dyn TestCase> {
        Box::new(Self { rows: self.rows.min(37), cols: self.cols.min(1032), ..self.clone() })
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let count = self.cost().operations;
        let (input, values) = maker.input("input", self.dtype, count, |unit| 1.0 + 3.0 * unit);
        let [(weight, weights), (bias, biases)] =
            ["weight", "bias"].map(|name| maker.input(name, self.dtype, self.cols.into(), |unit| unit));
        let reference =
            || values.chunks(self.cols as usize).flat_map(|row| self.reference(row, &weights, &biases)).collect();
        // In a short row the values can lie close together, and dividing by their deviation magnifies the mean's error.
        let sums = positive_sum_steps(self.cols.into(), team(self.per_row, self.block_size));
        let allowed = tolerance(self.dtype, 16.0 + sums + 2000.0 / f64::from(self.cols));
        let output = maker.expect(maker.output("output", self.dtype, count), allowed, reference);
        maker.launch(&[("rows", self.rows.into()), ("cols", self.cols.into())], [input, output, weight, bias])
    }
}

impl TestCase for BatchNormTemplate {
    fn cost(&self) -> Cost {
        Cost::of_matrix(self.rows, self.cols, 2)
    }

    fn small(&self) -> Box<dyn TestCase> {
        Box::new(Self { rows: self.rows.min(600), cols: self.cols.min(72), ..self.clone() })
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let (count, cols, rows) = (self.cost().operations, self.cols as usize, f64::from(self.rows));
        // A mean far from 0 shows a variance that is found by cancellation.
        let (input, values) = maker.input("input", self.dtype, count, |unit| 20.0 + 3.0 * unit);
        let [(weight, weights), (bias, biases), (mut mean, mut means), (mut variance, mut variances)] =
            [("weight", 0.0), ("bias", 0.0), ("mean", 20.0), ("variance", 2.0)]
                .map(|(name, centre)| maker.input(name, DType::F32, cols as u64, |unit| centre + unit));
        let steps = 32.0 + 4.0 * rows.sqrt();
        if self.mode == BatchNormMode::Training {
            let average = |term: &dyn Fn(usize, f64) -> f64| {
                let mut sums = vec![0.0; cols];
                values.iter().enumerate().for_each(|(at, &x)| sums[at % cols] += term(at % cols, x) / rows);
                sums
            };
            means = average(&|_, x| x);
            variances = average(&|column, x| (x - means[column]).powi(2));
            [mean, variance] = [("mean", &means), ("variance", &variances)].map(|(name, values)| {
                maker.expect(maker.output(name, DType::F32, cols as u64), tolerance(DType::F32, 8.0 * steps), || {
                    values.clone()
                })
            });
        }
        let scale = |column: usize| (variances[column] + self.epsilon).sqrt().recip();
        let result =
            |(at, x): (usize, &f64)| (x - means[at % cols]) * scale(at % cols) * weights[at % cols] + biases[at % cols];
        // Where a column's few values lie close together, dividing by their deviation magnifies the mean's error.
        let largest_scale = (0..variances.len()).map(scale).filter(|it| it.is_finite()).fold(1.0, f64::max);
        let allowed = tolerance(self.dtype, 4.0 * steps + 20.0 * largest_scale);
        let output = maker.expect(maker.output("output", self.dtype, count), allowed, || {
            values.iter().enumerate().map(result).collect()
        });
        maker.launch(&[("rows", rows), ("cols", self.cols.into())], [input, output, weight, bias, mean, variance])
    }
}
