//! `output[r, c] = e^(input[r, c] - max) / sum`, along each row.

use super::catalogue::Generator;
use super::params::MAX_EXTENT;
use super::parts::rows::{HELD, Row, RowWise};
use super::parts::{BLOCK_SIZES, Combine, MATRIX_EXTENTS, VECTOR_WIDTHS};
use super::tuning::{Keep, Tune};
use super::{DType, Kernel, RowTeam, TargetChoice};
use crate::builder::BodyBuilder;
use crate::error::PtxGenError;
use crate::tile::{FLOAT_TYPES, math};

template! {
    /// Softmax that cannot overflow, because each row's maximum is subtracted first.
    SoftmaxTemplate {
        /// The kernel's name.
        name: String = "softmax".into(), Name;
        /// The type of the elements. f16 and bf16 are computed in f32.
        dtype: DType = DType::F32, Choice(FLOAT_TYPES);
        /// Who shares a row: a warp suits short rows, and a block long ones.
        per_row: RowTeam = RowTeam::Warp, Choice(RowTeam::NAMES);
        /// Elements that a thread moves at a time.
        vector_width: u32 = 4, Listed(VECTOR_WIDTHS);
        /// Threads in a block.
        block_size: u32 = 128, Listed(BLOCK_SIZES);
        /// Elements of a row that each thread may keep in registers. A row that fits is read only once.
        held: u32 = 16, Listed(HELD);
        /// Rows in the test launch.
        rows: u32 = 64, Size(MAX_EXTENT, MATRIX_EXTENTS);
        /// Columns in the test launch.
        cols: u32 = 512, Size(MAX_EXTENT, MATRIX_EXTENTS);
    }
}

impl Tune for SoftmaxTemplate {
    fn proposal(&self, _: TargetChoice, keep: Keep<Self>) -> Self {
        let RowWise { per_row, vector_width, block_size, held, .. } = RowWise::tuned(self.dtype, self.cols);
        keep(Self { per_row, vector_width, block_size, held, ..self.clone() })
    }
}

impl Generator for SoftmaxTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let Self { dtype, per_row, vector_width, block_size, held, .. } = *self;
        let rows = RowWise { dtype, per_row, vector_width, block_size, held };
        let computes = "output[r, :] = softmax(input[r, :])".into();
        let mut guide = rows.guide(&self.name, computes, "three passes: maximum, sum, quotients", &[]);
        guide.note_tuning(self, target);
        let maximum = rows.reducer(Combine::Max);
        let sm = maximum.best_target(target, &mut guide);
        guide.build(sm, |kernel| maximum.declare(kernel), move |b| rows.body(b, &[], one_row))
    }
}

fn one_row(b: &mut BodyBuilder, row: &Row) {
    b.phase("Pass 1: the row's maximum");
    let maximum = row.reduce(b, Combine::Max, |_, value| value);
    let weight = |b: &mut BodyBuilder, value| {
        let below_maximum = b.sub(value, maximum);
        math::exp(b, below_maximum)
    };

    b.phase("Pass 2: the sum of exp(x - maximum)");
    let sum = row.reduce(b, Combine::Add, weight);

    b.phase("Pass 3: divide and store");
    let scale = math::unary(b, "rcp.rn", sum);
    row.write(b, |b, value, _| {
        let weight = weight(b, value);
        b.mul(weight, scale)
    });
}
