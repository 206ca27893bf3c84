//! The outline of a kernel that turns each row of a matrix into a row of another, after reducing it.

use super::{Combine, DType, Reducer, Stream, alignment_note};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, Register, SpecialReg};
use crate::launch::contract::Role;
use crate::launch::formula::size;
use crate::templates::LaunchGuide;
use crate::templates::tuning::widest_vector;
use crate::tile::div_rem;

/// What the steppers offer for `held`.
pub(in crate::templates) const HELD: &[i64] = &[0, 8, 16, 32, 64];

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
    /// The elements of a row that a thread may keep in registers.
    pub(in crate::templates) held: u32,
}

/// One row, and the team that has it.
pub(in crate::templates) struct Row<'a> {
    kernel: RowWise,
    stream: &'a Stream,
    /// The input's row, the output's, and then the arrays that all rows share.
    arrays: Vec<Pointer>,
    whole_vectors: Option<Register>,
    /// If the row fits in registers: this thread's vectors, each with whether the row has it.
    held: Vec<(Vec<Register>, Register)>,
}

impl RowWise {
    /// The smallest team whose registers hold a row, with about four vectors in each thread.
    pub(in crate::templates) fn tuned(dtype: DType, cols: u32) -> Self {
        let (vector_width, words) = (widest_vector(dtype, cols), dtype.computed().bytes() / 4);
        let team = cols.div_ceil((4 * vector_width).max(16)).clamp(WARP_SIZE, 1024 / words).next_power_of_two();
        // A thread of the largest block has 64 registers.
        let held = Some(cols.div_ceil(team).max(8).next_power_of_two()).filter(|&held| held <= 32).unwrap_or(0);
        let per_row = if team == WARP_SIZE { RowTeam::Warp } else { RowTeam::Block };
        Self { dtype, per_row, vector_width, block_size: if team == WARP_SIZE { 128 } else { team }, held }
    }

    fn team(self) -> u32 {
        if self.per_row == RowTeam::Warp { WARP_SIZE } else { self.block_size }
    }

    const fn vector_bytes(self) -> u32 {
        self.vector_width * self.dtype.bytes()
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
        let grid = size("rows").ceil_div(self.rows_per_block());
        let mut guide = LaunchGuide::new(name, computes, method, self.block_size, grid);
        guide.grid = format!("ceil(rows / {}), or any other size", self.rows_per_block());
        guide.buffer(("input", Role::Input), dtype, ["rows", "cols"], ", row-major");
        guide.buffer(("output", Role::Output), dtype, ["rows", "cols"], "; may be the input");
        shared.iter().for_each(|array| _ = guide.buffer((array, Role::Input), dtype, ["cols"], ""));
        guide.rows_and_cols();
        guide.note(match self.held * self.team() {
            0 => "Each pass reads the row again.".to_owned(),
            most => format!("A row of up to {most} elements in whole vectors is read once, and stays in registers."),
        });
        guide.notes.extend(alignment_note("a row", dtype, self.vector_width));
        guide
    }

    pub(in crate::templates) fn body(
        self,
        b: &mut BodyBuilder,
        shared: &[&str],
        one_row: impl Fn(&mut BodyBuilder, &Row),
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
            let row = |held| Row { kernel: self, stream: &stream, arrays: arrays.clone(), whole_vectors, held };
            if self.held == 0 {
                return one_row(b, &row(Vec::new()));
            }
            let in_vectors = whole_vectors.map_or(count, |vectors| b.mul(vectors, self.vector_width));
            let is_whole = b.compare(CmpOp::Eq, in_vectors, count);
            let fits = b.ptx("setp.le.and.u32", (count, self.held * self.team(), is_whole));
            let from_registers = |b: &mut BodyBuilder| {
                b.phase("The row fits in registers: read it once");
                let (first, vectors) = (b.index(arrays[0], rank, self.vector_bytes()), whole_vectors.unwrap_or(count));
                let room = b.ptx("sub.s32", [vectors, rank]);
                let load = |number: u32| {
                    let exists = b.compare(CmpOp::Gt, room, number * self.team());
                    (
                        self.dtype.load_if(
                            b,
                            exists,
                            first.offset(number * self.team() * self.vector_bytes()),
                            self.vector_width,
                        ),
                        exists,
                    )
                };
                let held = (0..self.held / self.vector_width).map(load).collect();
                one_row(b, &row(held));
            };
            b.if_else(fits, |b| from_registers(b), |b| one_row(b, &row(Vec::new())));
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
        for (values, exists) in &self.held {
            let terms: Vec<_> = values.iter().map(|&value| term(b, value)).collect();
            b.when(*exists, |b| terms.into_iter().for_each(|term| reducer.accumulate(b, total, term)));
        }
        if self.held.is_empty() {
            self.stream.for_each(b, &self.arrays[..1], self.whole_vectors, |b, places, _, width| {
                for value in self.kernel.dtype.load(b, places[0], width) {
                    let term = term(b, value);
                    reducer.accumulate(b, total, term);
                }
            });
        }
        reducer.reduce(b, total)
    }

    /// Stores `result` of each element and of its column's values in the shared arrays.
    pub(in crate::templates) fn write(
        &self,
        b: &mut BodyBuilder,
        result: impl Fn(&mut BodyBuilder, Register, &[Register]) -> Register,
    ) {
        let dtype = self.kernel.dtype;
        // `places` are in the output and the shared arrays.
        let finish = |b: &mut BodyBuilder, values: &[Register], places: &[Pointer]| {
            let shared: Vec<_> = places[1..].iter().map(|&place| dtype.load(b, place, values.len() as u32)).collect();
            let of_column = |index: usize| shared.iter().map(|array| array[index]).collect::<Vec<_>>();
            let results: Vec<_> =
                values.iter().enumerate().map(|(index, &value)| result(b, value, &of_column(index))).collect();
            dtype.store(b, places[0], &results);
        };
        if self.held.is_empty() {
            return self.stream.for_each(b, &self.arrays, self.whole_vectors, |b, places, _, width| {
                let values = dtype.load(b, places[0], width);
                finish(b, &values, &places[1..]);
            });
        }
        let bytes = self.kernel.vector_bytes();
        let firsts: Vec<_> = self.arrays[1..].iter().map(|&array| b.index(array, self.stream.rank, bytes)).collect();
        for (number, (values, exists)) in (0..).zip(&self.held) {
            let places: Vec<_> = firsts.iter().map(|first| first.offset(number * self.kernel.team() * bytes)).collect();
            b.if_then(*exists, |b| finish(b, values, &places));
        }
    }
}
