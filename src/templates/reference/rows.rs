//! The references of the templates that turn each row into another.

use super::{Cost, Maker, TestCase, positive_sum_steps, tolerance};
use crate::launch::Launch;
use crate::templates::RowTeam;
use crate::templates::norm::{Affine, NormKind, NormTemplate};
use crate::templates::softmax::SoftmaxTemplate;

fn blocks(rows: u32, per_row: RowTeam, block_size: u32) -> u64 {
    rows.div_ceil(block_size / team(per_row, block_size)).into()
}

fn team(per_row: RowTeam, block_size: u32) -> u32 {
    if per_row == RowTeam::Warp { 32 } else { block_size }
}

impl TestCase for SoftmaxTemplate {
    fn cost(&self) -> Cost {
        Cost::of_matrix(self.rows, self.cols, 2)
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
        maker
            .grid(blocks(self.rows, self.per_row, self.block_size))
            .buffer_arg(input.with_columns(self.cols as usize))
            .buffer_arg(output.with_columns(self.cols as usize))
            .arg(self.rows)
            .arg(self.cols)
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
        let launch = maker
            .grid(blocks(self.rows, self.per_row, self.block_size))
            .buffer_arg(input.with_columns(self.cols as usize))
            .buffer_arg(output.with_columns(self.cols as usize));
        let launch = match self.affine {
            Affine::None => launch,
            Affine::Weight => launch.buffer_arg(weight),
            Affine::WeightBias => launch.buffer_arg(weight).buffer_arg(bias),
        };
        launch.arg(self.rows).arg(self.cols)
    }
}
