//! One value from a whole array, or from each row of a matrix.

use super::catalogue::Generator;
use super::params::{MAX_EXTENT, refuse};
use super::parts::{BLOCK_SIZES, Combine, MATRIX_EXTENTS, Reducer, Stream, VECTOR_WIDTHS, alignment_note};
use super::tuning::{Keep, Tune, widest_vector};
use super::{DType, Kernel, LaunchGuide, TargetChoice};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::PtxGenError;
use crate::ir::{CmpOp, PtxType, Register, SpecialReg};
use crate::launch::contract::{Array, Role};
use crate::launch::formula::size;
use crate::tile::{NUMBER_TYPES, math};

/// More blocks than this would only make the last block's share longer.
const MOST_BLOCKS: u32 = 1024;

choices! {
    /// How the elements are combined. Integers wrap, and in `max` and `min` a NaN loses.
    ReductionOp {
        /// Their sum.
        Sum = "sum",
        /// The largest.
        Max = "max",
        /// The smallest.
        Min = "min",
        /// Their product.
        Product = "product",
        /// Their sum over their number.
        Mean = "mean",
        /// The sum of their magnitudes.
        L1 = "l1",
        /// The root of the sum of their squares.
        L2 = "l2",
    }
}

choices! {
    /// What is reduced to one value.
    ReductionScope {
        /// The whole array.
        Whole = "whole",
        /// Each row.
        Rows = "rows",
    }
}

template! {
    /// A reduction: within each thread, then each warp, then each block.
    ReductionTemplate {
        /// The kernel's name.
        name: String = "reduce".into(), Name;
        /// How the elements are combined.
        op: ReductionOp = ReductionOp::Sum, Choice(ReductionOp::NAMES);
        /// One result for the whole array, or one for each row.
        scope: ReductionScope = ReductionScope::Whole, Choice(ReductionScope::NAMES);
        /// The type of the elements. f16 and bf16 give an f32 result.
        dtype: DType = DType::F32, Choice(NUMBER_TYPES);
        /// Elements that a thread loads at a time.
        vector_width: u32 = 4, Listed(VECTOR_WIDTHS);
        /// Threads in a block.
        block_size: u32 = 256, Listed(BLOCK_SIZES);
        /// Rows in the test launch.
        rows: u32 = 64, Size(MAX_EXTENT, MATRIX_EXTENTS);
        /// Columns in the test launch.
        cols: u32 = 1024, Size(MAX_EXTENT, MATRIX_EXTENTS);
    }
}

impl Tune for ReductionTemplate {
    fn proposal(&self, _: TargetChoice, keep: Keep<Self>) -> Self {
        let is_whole = self.scope == ReductionScope::Whole;
        let vector_width = widest_vector(self.dtype, if is_whole { 0 } else { self.cols });
        // A thread should have four vectors of its row, to make up for the work of combining.
        let block_size = if is_whole { 512 } else { (self.cols / vector_width / 4).clamp(64, 256).next_power_of_two() };
        keep(Self { vector_width, block_size, ..self.clone() })
    }
}

impl Generator for ReductionTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let Self { op, dtype, vector_width, block_size, .. } = *self;
        if dtype.stored().is_integer() && matches!(op, ReductionOp::Mean | ReductionOp::L2) {
            return Err(refuse("op", format!("the {op} of {dtype} values is no whole number: try dtype = \"f32\"")));
        }
        let (reducer, result) = (self.reducer(), dtype.computed());
        let with_redux = target.with(&reducer.redux());
        let method = format!(
            "Each thread reduces its share, each warp by {}{}.",
            if with_redux.is_some() { "redux" } else { "shuffles" },
            if block_size > 32 { ", each block through shared memory" } else { "" },
        );
        let mut guide;
        if self.scope == ReductionScope::Rows {
            let computes = format!("output[r] = {op}(input[r, :])");
            guide = LaunchGuide::new(&self.name, computes, method, block_size, size("rows")).with_any_grid();
            guide.buffer(("input", Role::Input), dtype, ["rows", "cols"], ", row-major");
            guide.buffer(("output", Role::Output), result, ["rows"], "");
            guide.rows_and_cols();
            guide.notes.extend(alignment_note("a row", dtype, vector_width));
        } else {
            let grid = size("n").ceil_div(block_size * vector_width).min(MOST_BLOCKS);
            guide = LaunchGuide::new(&self.name, format!("output[0] = {op}(input)"), method, block_size, grid.clone())
                .with_any_grid();
            guide.buffer(("input", Role::Input), dtype, ["n"], "").buffer(("output", Role::Output), result, [1], "");
            guide.array(
                "partials",
                Array::new("partials", result.stored(), Role::Scratch, [grid]),
                &format!("grid x {result}, scratch"),
            );
            guide.buffer(("finished", Role::Cleared), DType::U32, [1], " that is 0; the kernel leaves it 0");
            guide.size("n", PtxType::U64, "the number of elements");
            guide.note("The last block to finish combines the others' results, always in the same order.");
            guide.notes.extend(alignment_note("the input", dtype, vector_width));
        }
        guide.note_tuning(self, target);
        let sm = reducer.best_target(target, &mut guide);
        let template = self.clone();
        guide.build(
            sm,
            |kernel| reducer.declare(kernel),
            move |b| match template.scope {
                ReductionScope::Rows => template.by_rows(b),
                ReductionScope::Whole => template.whole(b),
            },
        )
    }
}

impl ReductionTemplate {
    fn reducer(&self) -> Reducer {
        let combine = match self.op {
            ReductionOp::Sum | ReductionOp::Mean | ReductionOp::L1 | ReductionOp::L2 => Combine::Add,
            ReductionOp::Product => Combine::Multiply,
            ReductionOp::Max => Combine::Max,
            ReductionOp::Min => Combine::Min,
        };
        Reducer { combine, ty: self.dtype.computed().stored(), threads: self.block_size }
    }

    /// Combines the elements of the stream that fall to this block.
    fn reduce_share(&self, b: &mut BodyBuilder, stream: &Stream, input: Pointer) -> Register {
        let reducer = self.reducer();
        b.phase("Each thread reduces its share");
        let (total, whole_vectors) = (b.mov(reducer.ty, reducer.identity()), stream.whole_vectors(b, &[input]));
        stream.for_each(b, &[input], whole_vectors, |b, places, _, width| {
            for value in self.dtype.load(b, places[0], width) {
                match self.op {
                    ReductionOp::L2 => b.emit(["fma.rn", reducer.ty.name()], [total, value, value, total]),
                    ReductionOp::L1 if self.dtype != DType::U32 => {
                        let magnitude = math::unary(b, "abs", value);
                        reducer.accumulate(b, total, magnitude);
                    }
                    _ => reducer.accumulate(b, total, value),
                }
            }
        });
        b.phase("The block combines its threads");
        reducer.reduce(b, total)
    }

    fn write_result(&self, b: &mut BodyBuilder, place: Pointer, total: Register, count: Register, is_first: Register) {
        b.phase("One thread writes the result");
        let result = match self.op {
            ReductionOp::L2 => math::unary(b, "sqrt.rn", total),
            ReductionOp::Mean => {
                let count = b.convert(total.ty(), count);
                b.div(total, count)
            }
            _ => total,
        };
        b.when(is_first, |b| b.store(place, result));
    }

    fn by_rows(&self, b: &mut BodyBuilder) {
        b.phase("Arguments; a block takes one row at a time");
        let (input, output) = (b.global_param("input"), b.global_param("output"));
        let (rows, count) = (b.load_param_u32("rows"), b.load_param_u32("cols"));
        let (rank, block, blocks) = (b.thread_id_x(), b.block_id_x(), b.special(SpecialReg::NctaidX));
        let is_first = b.compare(CmpOp::Eq, rank, 0);
        let stream =
            Stream { dtype: self.dtype, vector_width: self.vector_width, count, rank, threads: self.block_size.into() };
        b.for_range("rows", block, rows, blocks, |b, row| {
            let start = b.ptx("mul.wide.u32", [row, count]);
            let this_row = b.index(input, start, self.dtype.bytes());
            let total = self.reduce_share(b, &stream, this_row);
            let place = b.index(output, row, self.dtype.computed().bytes());
            self.write_result(b, place, total, count, is_first);
        });
        b.ret();
    }

    fn whole(&self, b: &mut BodyBuilder) {
        let (reducer, bytes) = (self.reducer(), self.dtype.computed().bytes());
        b.phase("Arguments, and this thread's place in the grid");
        let [input, output, partials, finished] =
            ["input", "output", "partials", "finished"].map(|name| b.global_param(name));
        let count = b.load_param_u64("n");
        let (thread, block, blocks) = (b.thread_id_x(), b.block_id_x(), b.special(SpecialReg::NctaidX));
        let stream = Stream::of_grid(b, self.dtype, [self.vector_width, self.block_size], count);
        let of_block = self.reduce_share(b, &stream, input);

        b.phase("Publish the block's result, and find out whether it was the last");
        let (is_first, is_last) = (b.compare(CmpOp::Eq, thread, 0), b.pred(false));
        b.if_then(is_first, |b| {
            let (own, others) = (b.index(partials, block, bytes), b.sub(blocks, 1));
            b.store(own, of_block);
            b.comment("inc wraps to 0 at the last block, so the counter is ready for the next launch");
            let earlier = b.ptx("atom.acq_rel.gpu.global.inc.u32", (finished, others));
            b.emit("setp.eq.u32", [is_last, earlier, others]);
        });
        let in_last_block = b.ptx("bar.red.or.pred", (0, is_last));
        b.when(!in_last_block, BodyBuilder::ret);

        b.phase("The last block combines the results of all");
        let total = b.mov(reducer.ty, reducer.identity());
        b.for_range("blocks", thread, blocks, self.block_size, |b, other| {
            let theirs = b.index(partials, other, bytes);
            let partial = b.ptx(["ld.relaxed.gpu.global", reducer.ty.name()], [theirs]);
            reducer.accumulate(b, total, partial);
        });
        let total = reducer.reduce(b, total);
        self.write_result(b, output, total, count, is_first);
        b.ret();
    }
}
