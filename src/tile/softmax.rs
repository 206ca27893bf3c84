//! A softmax of rows that arrive tile by tile.

use std::f64::consts::LOG2_E;

use super::accumulator::reduce;
use super::{Accumulator, Spread, math};
use crate::builder::BodyBuilder;
use crate::ir::{CmpOp, PtxType, Register};

/// Each row's largest score so far, and the sum of its weights. Scores are kept as powers of two, which is what the
/// hardware's exponential takes.
#[derive(Debug, Clone)]
pub struct OnlineSoftmax {
    across: Spread,
    scale: f32,
    slack: f32,
    pub(crate) maxima: Vec<Register>,
    /// This lane's share of each sum.
    pub(crate) sums: Vec<Register>,
}

impl OnlineSoftmax {
    /// For tiles of scores that lie like this, and are to be multiplied by a positive `scale`.
    pub fn new(b: &mut BodyBuilder, [down, across]: [Spread; 2], scale: f64) -> Self {
        // A finite start keeps a row that sees nothing free of NaN.
        let [maxima, sums] =
            [f32::MIN, 0.0].map(|start| (0..down.count()).map(|_| b.mov(PtxType::F32, start)).collect());
        Self { across, scale: (scale * LOG2_E) as f32, slack: 0.0, maxima, sums }
    }

    /// Lets a weight grow to `2^bits` before the maximum follows, so that most tiles shrink nothing.
    #[must_use]
    pub fn lazy(self, bits: u8) -> Self {
        Self { slack: bits.into(), ..self }
    }

    /// Turns scores into weights, in place. Gives the factor by which each row of what was summed before must shrink.
    pub fn weigh(&self, b: &mut BodyBuilder, scores: &Accumulator) -> Vec<Register> {
        let largest = scores.reduce_rows(b, "max.f32");
        let rows = scores.rows.iter().zip(largest).zip(self.maxima.iter().zip(&self.sums));
        let weigh_row = |((row, largest), (&maximum, &sum)): ((&Vec<Register>, Register), (&Register, &Register))| {
            let scaled = b.mul(largest, self.scale);
            let new = if self.slack == 0.0 {
                b.max(scaled, maximum)
            } else {
                let limit = b.add(maximum, self.slack);
                let grows = b.compare(CmpOp::Gt, scaled, limit);
                b.select(PtxType::F32, grows, scaled, maximum)
            };
            let (shrink, offset) = (Self::factor(b, maximum, new), math::unary(b, "neg", new));
            b.assign(maximum, new);
            for &score in row {
                let power = b.mul_add(score, self.scale, offset);
                b.emit("ex2.approx.ftz.f32", [score, power]);
            }
            let of_tile = reduce(b, "add.f32", row);
            b.emit("fma.rn.f32", [sum, sum, shrink, of_tile]);
            shrink
        };
        rows.map(weigh_row).collect()
    }

    /// What takes a sum under the `old` maximum to one under the `new`.
    pub(crate) fn factor(b: &mut BodyBuilder, old: Register, new: Register) -> Register {
        let growth = b.sub(old, new);
        b.ptx("ex2.approx.ftz.f32", [growth])
    }

    /// One over each row's sum of weights, or 0 for a row that saw nothing.
    pub fn reciprocals(&self, b: &mut BodyBuilder) -> Vec<Register> {
        let of_row = |&sum: &Register| {
            let total = self.across.across_lanes(b, "add.f32", sum);
            let (is_empty, reciprocal) = (b.compare(CmpOp::Eq, total, 0.0f32), b.ptx("rcp.approx.ftz.f32", [total]));
            b.select(PtxType::F32, is_empty, 0.0f32, reciprocal)
        };
        self.sums.iter().map(of_row).collect()
    }
}
