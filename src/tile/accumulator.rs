//! A tile in the registers of a warp: a lane's share of it, where that lies, and work on whole rows.

use super::{DType, OperandFragment, div_rem, math};
use crate::arch::WARP_SIZE;
use crate::builder::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::{CmpOp, PtxType, Register, ShuffleMode};

/// The elements of a warp's tile that its lanes hold, along M or along N.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Spread {
    /// The lanes that lie side by side along this axis. Along N they are neighbours in the warp.
    pub(crate) lanes: u32,
    /// Each of them holds runs of this many neighbours, and starts one run after the lane before.
    pub(crate) run: u32,
    /// The extent of the warp's tile.
    pub(crate) extent: u32,
}

impl Spread {
    /// As `mma.sync` and `wgmma` leave so many rows and columns: of each 8 x 8, a lane holds row `lane / 4` and the two
    /// columns from `2 * (lane % 4)`. The extents are kept within 8 to 256.
    pub fn of_fragment(warp_tile: [u32; 2]) -> [Self; 2] {
        let [rows, columns] = warp_tile.map(|extent| extent.clamp(8, 256).next_multiple_of(8));
        [Self { lanes: 8, run: 1, extent: rows }, Self { lanes: 4, run: 2, extent: columns }]
    }

    /// As `tcgen05.ld.32x32b` leaves 32 rows: one in each lane. The columns are kept within 4 to 256.
    pub fn of_rows(columns: u32) -> [Self; 2] {
        let columns = columns.clamp(4, 256).next_multiple_of(4);
        [Self { lanes: WARP_SIZE, run: 1, extent: WARP_SIZE }, Self { lanes: 1, run: columns, extent: columns }]
    }

    /// So many neighbours in one lane.
    pub(super) const fn of_run(extent: u32) -> Self {
        Self { lanes: 1, run: extent, extent }
    }

    /// The elements that one lane holds.
    pub(crate) fn count(self) -> u32 {
        self.extent / self.lanes
    }

    /// How far a lane's element number `index` lies from its first.
    pub(crate) fn offset(self, index: u32) -> u32 {
        index / self.run * self.run * self.lanes + index % self.run
    }

    /// Those of all its elements.
    pub(crate) fn offsets(self) -> impl Iterator<Item = u32> {
        (0..self.count()).map(move |index| self.offset(index))
    }

    /// A lane's first row and column in its warp's tile.
    pub(crate) fn lane_start(b: &mut BodyBuilder, spreads: [Self; 2], lane: Register) -> [Register; 2] {
        let (down, across) = div_rem(b, lane, spreads[1].lanes);
        [b.mul(down, spreads[0].run), b.mul(across, spreads[1].run)]
    }

    /// Combines a value by an instruction such as `max.f32`, across the lanes that share a row.
    pub(super) fn across_lanes(self, b: &mut BodyBuilder, spelling: &str, value: Register) -> Register {
        (0..self.lanes.ilog2()).fold(value, |value, step| {
            let other = b.shuffle(ShuffleMode::Butterfly, value, 1u32 << step);
            b.ptx(spelling, [value, other])
        })
    }
}

/// A lane's elements of a warp's tile in registers, such as an MMA's result. A clone has the same registers.
#[derive(Debug, Clone)]
pub struct Accumulator {
    pub(crate) spreads: [Spread; 2],
    /// By row, then by column.
    pub(crate) rows: Vec<Vec<Register>>,
}

impl Accumulator {
    /// Zeros of the type in which `dtype` is computed.
    pub fn zeros(b: &mut BodyBuilder, dtype: DType, spreads: [Spread; 2]) -> Self {
        let ty = dtype.computed().stored();
        let row = |_| (0..spreads[1].count()).map(|_| b.mov(ty, math::constant(ty, 0.0))).collect();
        Self { spreads, rows: (0..spreads[0].count()).map(row).collect() }
    }

    /// The registers of a `wgmma` or a `tcgen05.ld`, in the instruction's order: by runs, downwards first.
    #[track_caller]
    pub fn of_registers(b: &mut BodyBuilder, spreads: [Spread; 2], registers: &[Register]) -> Self {
        let ([rows, columns], run) = (spreads.map(|spread| spread.count() as usize), spreads[1].run as usize);
        if registers.len() != rows * columns {
            let problem = format!("these accumulators take {} registers, not {}", rows * columns, registers.len());
            b.fail(Diagnostic::error(problem));
            return Self::zeros(b, DType::F32, spreads);
        }
        let row = |row| registers.chunks(run).skip(row).step_by(rows).flatten().copied().collect();
        Self { spreads, rows: (0..rows).map(row).collect() }
    }

    /// All of them, for work on each element, such as a scale.
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.rows.iter().flatten().copied()
    }

    /// The reverse of [`of_registers`](Self::of_registers).
    pub fn in_instruction_order(&self) -> Vec<Register> {
        let (run, columns) = (self.spreads[1].run as usize, self.spreads[1].count() as usize);
        let runs = (0..columns).step_by(run).flat_map(|start| self.rows.iter().map(move |row| &row[start..][..run]));
        runs.flatten().copied().collect()
    }

    /// The rows and the columns of the warp's tile.
    pub const fn extents(&self) -> [u32; 2] {
        [self.spreads[0].extent, self.spreads[1].extent]
    }

    /// It cut into tiles of so many columns, each with its first column.
    pub(crate) fn panels(&self, columns: u32) -> impl Iterator<Item = (u32, Self)> {
        let [down, across] = self.spreads;
        let panel = Spread { extent: columns, run: across.run.min(columns), ..across };
        (0..across.extent / columns).map(move |number| {
            let part =
                |row: &Vec<Register>| row[(number * panel.count()) as usize..][..panel.count() as usize].to_vec();
            (number * columns, Self { spreads: [down, panel], rows: self.rows.iter().map(part).collect() })
        })
    }

    /// The row and the column of this lane's first element, in a tile that starts at `corner`.
    pub fn first_of_lane(&self, b: &mut BodyBuilder, lane: Register, corner: [Register; 2]) -> [Register; 2] {
        let start = Spread::lane_start(b, self.spreads, lane);
        [0, 1].map(|side| b.add(corner[side], start[side]))
    }

    /// How far each of this lane's rows lies below its first.
    pub fn row_offsets(&self) -> impl Iterator<Item = u32> + use<> {
        self.spreads[0].offsets()
    }

    /// A new tile, of what `change` makes of each element. It also gets the element's row and column among the lane's.
    #[must_use]
    pub fn map(
        &self,
        b: &mut BodyBuilder,
        mut change: impl FnMut(&mut BodyBuilder, Register, [usize; 2]) -> Register,
    ) -> Self {
        let row =
            |(i, row): (usize, &Vec<Register>)| row.iter().enumerate().map(|(j, &it)| change(b, it, [i, j])).collect();
        Self { spreads: self.spreads, rows: self.rows.iter().enumerate().map(row).collect() }
    }

    /// Each of this lane's rows, combined over the whole tile by an instruction such as `max.f32`.
    pub fn reduce_rows(&self, b: &mut BodyBuilder, spelling: &str) -> Vec<Register> {
        let of_row = |row: &Vec<Register>| {
            let of_lane = reduce(b, spelling, row);
            self.spreads[1].across_lanes(b, spelling, of_lane)
        };
        self.rows.iter().map(of_row).collect()
    }

    #[track_caller]
    fn require_one_for_each_row(&self, b: &mut BodyBuilder, values: &[Register]) {
        if values.len() != self.rows.len() {
            b.fail(Diagnostic::error(format!(
                "a lane has {} rows of this tile, not {}",
                self.rows.len(),
                values.len()
            )));
        }
    }

    /// Multiplies each of this lane's rows by its factor, in place.
    #[track_caller]
    pub fn scale_rows(&self, b: &mut BodyBuilder, factors: &[Register]) {
        self.require_one_for_each_row(b, factors);
        for (row, &factor) in self.rows.iter().zip(factors) {
            row.iter().for_each(|&value| b.emit(["mul", value.ty().name()], [value, value, factor]));
        }
    }

    /// Adds a tile of `f32` that lies alike, in place. With `factors`, each of its rows is multiplied by one first.
    #[track_caller]
    pub fn add(&self, b: &mut BodyBuilder, other: &Self, factors: Option<&[Register]>) {
        if self.spreads != other.spreads {
            return b.fail(Diagnostic::error("these two tiles do not lie alike"));
        }
        if let Some(factors) = factors {
            self.require_one_for_each_row(b, factors);
        }
        for (number, (sums, terms)) in self.rows.iter().zip(&other.rows).enumerate() {
            for (&sum, &term) in sums.iter().zip(terms) {
                match factors.and_then(|factors| factors.get(number)) {
                    Some(&factor) => b.emit("fma.rn.f32", [sum, term, factor, sum]),
                    None => b.emit("add.f32", [sum, sum, term]),
                }
            }
        }
    }

    /// In each of this lane's rows, sets the columns from its `end` on to minus infinity. The ends are signed, and count
    /// as `first_column` does, which is that of the lane's first element.
    #[track_caller]
    pub fn mask_rows(&self, b: &mut BodyBuilder, first_column: Register, ends: &[Register]) {
        self.require_one_for_each_row(b, ends);
        for (row, &end) in self.rows.iter().zip(ends) {
            let room = b.ptx("sub.s32", [end, first_column]);
            for (index, &value) in (0..).zip(row) {
                let is_hidden = b.compare(CmpOp::Le, room, self.spreads[1].offset(index));
                b.when(is_hidden, |b| b.assign(value, f32::NEG_INFINITY));
            }
        }
    }

    /// Each of this lane's rows as 32-bit words of `dtype`, in which a 16-bit type has two neighbours.
    pub fn to_words(&self, b: &mut BodyBuilder, dtype: DType) -> Vec<Vec<Register>> {
        let words = |row: &Vec<Register>| match dtype.bytes() {
            2 => row.as_chunks().0.iter().map(|&[low, high]| dtype.narrow_pair(b, low, high)).collect(),
            _ => row.clone(),
        };
        self.rows.iter().map(words).collect()
    }

    /// A result of 16 rows as the A of another MMA, one fragment for each 16 columns. No lane has to move anything.
    #[track_caller]
    pub fn to_fragments(&self, b: &mut BodyBuilder, dtype: DType) -> Vec<OperandFragment> {
        if self.spreads != Spread::of_fragment([16, self.spreads[1].extent]) || dtype.bytes() != 2 {
            b.fail(Diagnostic::error("only 16 rows of an MMA's result become fragments, and only of a 16-bit type"));
            return Vec::new();
        }
        let words = self.to_words(b, dtype);
        let fragment = |step: usize| std::array::from_fn(|part| words[part % 2][2 * step + part / 2]);
        (0..words[0].len() / 2).map(fragment).collect()
    }
}

/// Combines the values in four chains, which need not wait for each other.
pub(super) fn reduce(b: &mut BodyBuilder, spelling: &str, values: &[Register]) -> Register {
    let mut chains: Vec<Register> = values.iter().copied().take(4).collect();
    for (index, &value) in values.iter().enumerate().skip(4) {
        chains[index % 4] = b.ptx(spelling, [chains[index % 4], value]);
    }
    chains.into_iter().reduce(|all, next| b.ptx(spelling, [all, next])).unwrap_or_else(|| b.alloc_reg(PtxType::F32))
}
