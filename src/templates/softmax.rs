//! `output[r, c] = e^(input[r, c] - max) / sum`, along each row.

use super::catalogue::Template;
use super::params::MAX_EXTENT;
use super::parts::{
    BLOCK_SIZES, Combine, FLOAT_TYPES, MATRIX_EXTENTS, Reducer, Stream, VECTOR_WIDTHS, alignment_note, div_rem, math,
};
use super::{DType, Kernel, LaunchGuide, TargetChoice};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::error::PtxGenError;
use crate::ir::{PtxType, Register, SpecialReg};

choices! {
    /// The threads that share one row.
    RowTeam {
        /// A warp, which needs no barrier. Best for short rows.
        Warp = "warp",
        /// The whole block. Best for long rows.
        Block = "block",
    }
}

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
        /// Rows in the test launch.
        rows: u32 = 64, Size(MAX_EXTENT, MATRIX_EXTENTS);
        /// Columns in the test launch.
        cols: u32 = 512, Size(MAX_EXTENT, MATRIX_EXTENTS);
    }
}

impl Template for SoftmaxTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let dtype = self.dtype;
        let mut guide = LaunchGuide::new(
            &self.name,
            "output[r, :] = softmax(input[r, :])".into(),
            format!("One {} for each row, in three passes: maximum, sum, quotients.", self.per_row),
            self.block_size,
            format!("ceil(rows / {}), or any other size", self.rows_per_block()),
        );
        guide
            .buffer("input", format!("rows x cols x {dtype}, row-major"))
            .buffer("output", "the same; may be the input".into());
        guide.argument("rows", PtxType::U32, "below 2^31").argument("cols", PtxType::U32, "below 2^31");
        guide.notes.extend(alignment_note("a row", dtype, self.vector_width));
        let maximum = self.reducer(Combine::Max);
        let sm = target.with(&maximum.redux()).unwrap_or(target.sm());
        if sm != target.sm() {
            guide.note(format!("The target is {sm}, which runs on this chip alone, because redux on floats needs it."));
        }
        let template = self.clone();
        guide.build(sm, |kernel| maximum.declare(kernel), move |b| template.body(b))
    }
}

impl SoftmaxTemplate {
    fn team(&self) -> u32 {
        if self.per_row == RowTeam::Warp { WARP_SIZE } else { self.block_size }
    }

    fn rows_per_block(&self) -> u32 {
        self.block_size / self.team()
    }

    fn reducer(&self, combine: Combine) -> Reducer {
        Reducer { combine, ty: self.dtype.computed().stored(), threads: self.team() }
    }

    fn body(&self, b: &mut BodyBuilder) {
        b.phase(&format!("Arguments; a {} takes one row at a time", self.per_row));
        let (input, output) = (b.global_param("input"), b.global_param("output"));
        let (rows, count) = (b.load_param_u32("rows"), b.load_param_u32("cols"));
        let (mut rank, mut first_row, mut row_step) = (b.thread_id_x(), b.block_id_x(), b.special(SpecialReg::NctaidX));
        if self.rows_per_block() > 1 {
            let (warp, lane) = div_rem(b, rank, WARP_SIZE);
            (rank, first_row) = (lane, b.mul_add(first_row, self.rows_per_block(), warp));
            row_step = b.mul(row_step, self.rows_per_block());
        }
        let stream =
            Stream { dtype: self.dtype, vector_width: self.vector_width, count, rank, threads: self.team().into() };
        b.for_range("rows", first_row, rows, row_step, |b, row| {
            let start = b.ptx("mul.wide.u32", [row, count]);
            let places = [input, output].map(|matrix| b.index(matrix, start, self.dtype.bytes()));
            self.one_row(b, &stream, places);
        });
        b.ret();
    }

    fn one_row(&self, b: &mut BodyBuilder, stream: &Stream, [input, output]: [Pointer; 2]) {
        let whole_vectors = stream.whole_vectors(b, &[input, output]);
        let reduce = |b: &mut BodyBuilder, combine, term: &dyn Fn(&mut BodyBuilder, Register) -> Register| {
            let reducer = self.reducer(combine);
            let total = b.mov(reducer.ty, reducer.identity());
            stream.for_each(b, &[input], whole_vectors, |b, places, width| {
                for value in self.dtype.load(b, places[0], width) {
                    let term = term(b, value);
                    reducer.accumulate(b, total, term);
                }
            });
            reducer.reduce(b, total)
        };
        b.phase("Pass 1: the row's maximum");
        let maximum = reduce(b, Combine::Max, &|_, value| value);
        let weight = |b: &mut BodyBuilder, value| {
            let below_maximum = b.sub(value, maximum);
            math::exp(b, below_maximum)
        };

        b.phase("Pass 2: the sum of exp(x - maximum)");
        let sum = reduce(b, Combine::Add, &weight);

        b.phase("Pass 3: divide and store");
        let scale = math::unary(b, "rcp.rn", sum);
        stream.for_each(b, &[input, output], whole_vectors, |b, places, width| {
            let probability = |b: &mut BodyBuilder, value| {
                let weight = weight(b, value);
                b.mul(weight, scale)
            };
            let values = self.dtype.load(b, places[0], width);
            let results: Vec<_> = values.into_iter().map(|value| probability(b, value)).collect();
            self.dtype.store(b, places[1], &results);
        });
    }
}
