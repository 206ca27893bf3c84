//! The outline of a kernel that turns each row of a matrix into a row of another, after reducing it.

use super::{Combine, DType, Reducer, Stream, alignment_note, div_rem};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{PtxType, Register, SpecialReg};
use crate::templates::LaunchGuide;

choices! {
    /// The threads that share one row.
    RowTeam {
        /// A warp, which needs no barrier. Best for short rows.
        Warp = "warp",
        /// The whole block. Best for long rows.
        Block = "block",
    }
}

#[derive(Debug, Clone, Copy)]
pub(in crate::templates) struct RowWise {
    pub(in crate::templates) dtype: DType,
    pub(in crate::templates) per_row: RowTeam,
    pub(in crate::templates) vector_width: u32,
    pub(in crate::templates) block_size: u32,
}

/// One row, and the team that has it.
pub(in crate::templates) struct Row<'a> {
    kernel: RowWise,
    stream: &'a Stream,
    /// The input's row, the output's, and then the arrays that all rows share.
    arrays: Vec<Pointer>,
    whole_vectors: Option<Register>,
}

impl RowWise {
    fn team(self) -> u32 {
        if self.per_row == RowTeam::Warp { WARP_SIZE } else { self.block_size }
    }

    fn rows_per_block(self) -> u32 {
        self.block_size / self.team()
    }

    pub(in crate::templates) fn reducer(self, combine: Combine) -> Reducer {
        Reducer { combine, ty: self.dtype.computed().stored(), threads: self.team() }
    }

    /// `shared` names the arrays that have one element for each column.
    pub(in crate::templates) fn guide(
        self,
        name: &str,
        computes: String,
        passes: &str,
        shared: &[&'static str],
    ) -> LaunchGuide {
        let (dtype, method) = (self.dtype, format!("One {} for each row, in {passes}.", self.per_row));
        let grid = format!("ceil(rows / {}), or any other size", self.rows_per_block());
        let mut guide = LaunchGuide::new(name, computes, method, self.block_size, grid);
        guide
            .buffer("input", format!("rows x cols x {dtype}, row-major"))
            .buffer("output", "the same; may be the input".into());
        shared.iter().for_each(|array| _ = guide.buffer(array, format!("cols x {dtype}")));
        guide.argument("rows", PtxType::U32, "below 2^31").argument("cols", PtxType::U32, "below 2^31");
        guide.notes.extend(alignment_note("a row", dtype, self.vector_width));
        guide
    }

    pub(in crate::templates) fn body(
        self,
        b: &mut BodyBuilder,
        shared: &[&str],
        one_row: impl FnOnce(&mut BodyBuilder, &Row),
    ) {
        b.phase(&format!("Arguments; a {} takes one row at a time", self.per_row));
        let matrices = [b.global_param("input"), b.global_param("output")];
        let shared: Vec<Pointer> = shared.iter().map(|name| b.global_param(name)).collect();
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
            let arrays =
                [matrices.map(|matrix| b.index(matrix, start, self.dtype.bytes())).as_slice(), &shared].concat();
            let whole_vectors = stream.whole_vectors(b, &arrays);
            one_row(b, &Row { kernel: self, stream: &stream, arrays, whole_vectors });
        });
        b.ret();
    }
}

impl Row<'_> {
    pub(in crate::templates) fn length(&self) -> Register {
        self.stream.count
    }

    /// Combines `term` of every element. Each thread of the team gets the result.
    pub(in crate::templates) fn reduce(
        &self,
        b: &mut BodyBuilder,
        combine: Combine,
        term: impl Fn(&mut BodyBuilder, Register) -> Register,
    ) -> Register {
        let reducer = self.kernel.reducer(combine);
        let total = b.mov(reducer.ty, reducer.identity());
        self.stream.for_each(b, &self.arrays[..1], self.whole_vectors, |b, places, width| {
            for value in self.kernel.dtype.load(b, places[0], width) {
                let term = term(b, value);
                reducer.accumulate(b, total, term);
            }
        });
        reducer.reduce(b, total)
    }

    /// Stores `result` of each element and of its column's values in the shared arrays.
    pub(in crate::templates) fn write(
        &self,
        b: &mut BodyBuilder,
        result: impl Fn(&mut BodyBuilder, Register, &[Register]) -> Register,
    ) {
        let dtype = self.kernel.dtype;
        self.stream.for_each(b, &self.arrays, self.whole_vectors, |b, places, width| {
            let values = dtype.load(b, places[0], width);
            let shared: Vec<_> = places[2..].iter().map(|&place| dtype.load(b, place, width)).collect();
            let of_column = |index: usize| shared.iter().map(|array| array[index]).collect::<Vec<_>>();
            let results: Vec<_> =
                values.into_iter().enumerate().map(|(index, value)| result(b, value, &of_column(index))).collect();
            dtype.store(b, places[1], &results);
        });
    }
}
