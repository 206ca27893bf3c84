//! Layer normalisation and RMS normalisation, along each row.

use super::catalogue::Generator;
use super::params::{MAX_EXTENT, require_epsilon};
use super::parts::rows::{HELD, Row, RowWise};
use super::parts::{BLOCK_SIZES, Combine, MATRIX_EXTENTS, VECTOR_WIDTHS};
use super::tuning::{Keep, Tune};
use super::{DType, Kernel, RowTeam, TargetChoice};
use crate::builder::BodyBuilder;
use crate::error::PtxGenError;
use crate::ir::Register;
use crate::tile::{FLOAT_TYPES, math};

choices! {
    /// What a row is divided by.
    NormKind {
        /// Its standard deviation, after its mean is subtracted.
        Layer = "layer",
        /// The root of its mean square.
        Rms = "rms",
    }
}

choices! {
    /// What each column is given after that.
    Affine {
        /// Nothing.
        None = "none",
        /// A factor.
        Weight = "weight",
        /// A factor, and then a term.
        WeightBias = "weight_bias",
    }
}

template! {
    /// A normalisation. The variance is summed around the mean, so a large mean does not cancel it away.
    NormTemplate {
        /// The kernel's name.
        name: String = "norm".into(), Name;
        /// layer subtracts the mean and divides by the deviation; rms divides by the root of the mean square.
        kind: NormKind = NormKind::Layer, Choice(NormKind::NAMES);
        /// The arrays with one value for each column that are applied last.
        affine: Affine = Affine::WeightBias, Choice(Affine::NAMES);
        /// What is added under the root.
        epsilon: f64 = 1e-5, Number(&[1e-12, 1e-6, 1e-5, 1e-3]);
        /// The type of the elements. f16 and bf16 are computed in f32.
        dtype: DType = DType::F32, Choice(FLOAT_TYPES);
        /// Who shares a row: a warp suits short rows, and a block long ones.
        per_row: RowTeam = RowTeam::Block, Choice(RowTeam::NAMES);
        /// Elements that a thread moves at a time.
        vector_width: u32 = 4, Listed(VECTOR_WIDTHS);
        /// Threads in a block.
        block_size: u32 = 128, Listed(BLOCK_SIZES);
        /// Elements of a row that each thread may keep in registers. A row that fits is read only once.
        held: u32 = 16, Listed(HELD);
        /// Rows in the test launch.
        rows: u32 = 64, Size(MAX_EXTENT, MATRIX_EXTENTS);
        /// Columns in the test launch.
        cols: u32 = 1024, Size(MAX_EXTENT, MATRIX_EXTENTS);
    }
}

impl Tune for NormTemplate {
    fn proposal(&self, _: TargetChoice, keep: Keep<Self>) -> Self {
        let RowWise { per_row, vector_width, block_size, held, .. } = RowWise::tuned(self.dtype, self.cols);
        keep(Self { per_row, vector_width, block_size, held, ..self.clone() })
    }
}

impl Generator for NormTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let Self { kind, epsilon, dtype, per_row, vector_width, block_size, held, .. } = *self;
        require_epsilon(epsilon, dtype)?;
        let (arrays, applied): (&[&str], _) = match self.affine {
            Affine::None => (&[], ""),
            Affine::Weight => (&["weight"], " * weight"),
            Affine::WeightBias => (&["weight", "bias"], " * weight + bias"),
        };
        let (formula, passes) = match kind {
            NormKind::Layer => ("(x - mean) / sqrt(variance", "three passes: mean, variance, quotients"),
            NormKind::Rms => ("x / sqrt(mean(x^2)", "two passes: mean square, quotients"),
        };
        let rows = RowWise { dtype, per_row, vector_width, block_size, held };
        let mut guide = rows.guide(&self.name, format!("output = {formula} + {epsilon:?}){applied}"), passes, arrays);
        guide.note_tuning(self, target);
        let body = move |b: &mut BodyBuilder| rows.body(b, arrays, |b, row| one_row(b, row, kind, epsilon));
        guide.build(target.sm(), |kernel| rows.reducer(Combine::Add).declare(kernel), body)
    }
}

fn mean(b: &mut BodyBuilder, row: &Row, term: impl Fn(&mut BodyBuilder, Register) -> Register) -> Register {
    let sum = row.reduce(b, Combine::Add, term);
    let count = b.convert(sum.ty(), row.length());
    b.div(sum, count)
}

fn one_row(b: &mut BodyBuilder, row: &Row, kind: NormKind, epsilon: f64) {
    let centre = (kind == NormKind::Layer).then(|| {
        b.phase("The row's mean");
        mean(b, row, |_, value| value)
    });
    let centred = |b: &mut BodyBuilder, value| centre.map_or(value, |centre| b.sub(value, centre));

    b.phase(if centre.is_some() { "Its variance" } else { "The row's mean square" });
    let spread = mean(b, row, |b, value| {
        let distance = centred(b, value);
        b.mul(distance, distance)
    });

    b.phase("Divide and store");
    let padded = b.add(spread, math::constant(spread.ty(), epsilon));
    let root = math::unary(b, "sqrt.rn", padded);
    let scale = math::unary(b, "rcp.rn", root);
    row.write(b, |b, value, affine| {
        let distance = centred(b, value);
        let normal = b.mul(distance, scale);
        match *affine {
            [weight] => b.mul(normal, weight),
            [weight, bias] => b.mul_add(normal, weight, bias),
            _ => normal,
        }
    });
}
