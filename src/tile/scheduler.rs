//! Which CTA computes which tile of C, and in what order.

use super::{Cta, ceil_div, div_rem, divide};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{CmpOp, Operand, PtxType, Register, SpecialReg};

/// The sizes of a product, or of several.
#[derive(Debug, Clone, Copy)]
pub struct Problem {
    sizes: [Register; 3],
    count: Option<Register>,
    offsets: Option<Pointer>,
}

impl Problem {
    /// One product of these m, n and k.
    pub const fn new(sizes: [Register; 3]) -> Self {
        Self { sizes, count: None, offsets: None }
    }

    /// So many products of these sizes.
    #[must_use]
    pub const fn batched(self, count: Register) -> Self {
        Self { count: Some(count), offsets: None, ..self }
    }

    /// The m rows fall into `count` groups, each with a B of its own. `offsets` has `count + 1` rising `u32`, from 0
    /// up to m at most: the first row of each group, and the end of the last.
    #[must_use]
    pub const fn grouped(self, count: Register, offsets: Pointer) -> Self {
        Self { count: Some(count), offsets: Some(offsets), ..self }
    }

    /// m, n and k.
    pub const fn sizes(&self) -> [Register; 3] {
        self.sizes
    }
}

/// One tile of C, or a part of its sum.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Work {
    /// Its first row and column. In a pair, the second CTA's may lie below the matrix.
    pub origin: [Register; 2],
    /// The row at which its matrix or its group ends.
    pub end_row: Register,
    /// Its matrix of the batch.
    pub batch: Option<Register>,
    /// Its matrix of the batch or its group, and so its B.
    pub matrix: Option<Register>,
    /// Where its part of K starts, unless it has all.
    pub first_k: Option<Register>,
    /// Where that ends. A part that starts beyond K still has one element, so that a main loop always makes a step.
    pub end_k: Register,
    /// With split K: the number of its tile among all, and that of its part.
    pub split: Option<[Register; 2]>,
    depth: u32,
}

impl Work {
    /// The loop along K. `step` gets how far along it is.
    pub fn for_each_step(&self, b: &mut BodyBuilder, name: &str, step: impl FnOnce(&mut BodyBuilder, Register)) {
        b.for_range(name, self.start(), self.end_k, self.depth, step);
    }

    /// Whether the step at `k` has one before it.
    pub fn has_begun(&self, b: &mut BodyBuilder, k: Register) -> Register {
        b.compare(CmpOp::Ne, k, self.start())
    }

    fn start(&self) -> Operand {
        self.first_k.map_or(0.into(), Operand::from)
    }
}

/// Numbers the tiles, and deals them out to a one-dimensional grid. The CTAs of a pair get one tile below the other.
#[derive(Debug, Clone, Copy)]
pub struct TileScheduler {
    tile: [u32; 3],
    raster: u32,
    splits: u32,
    is_persistent: bool,
}

impl TileScheduler {
    /// For tiles of this M, N and K: one for each CTA, row after row.
    pub const fn new(tile: [u32; 3]) -> Self {
        Self { tile, raster: 1, splits: 1, is_persistent: false }
    }

    /// Goes down so many rows of tiles, or of pairs, before it goes across. Then those that are computed at one time
    /// form a block, whose parts of A and B fit in L2.
    #[must_use]
    pub const fn raster(self, rows: u32) -> Self {
        Self { raster: rows, ..self }
    }

    /// Cuts K into so many parts, each of which is work of its own.
    #[must_use]
    pub const fn split_k(self, splits: u32) -> Self {
        Self { splits, ..self }
    }

    /// Any grid will do: each CTA loops over its share.
    #[must_use]
    pub const fn persistent(self) -> Self {
        Self { is_persistent: true, ..self }
    }

    /// Calls `body` once, for code that runs for each of this CTA's tiles. Every role gets the same ones.
    #[track_caller]
    pub fn for_each(
        &self,
        b: &mut BodyBuilder,
        cta: &Cta,
        problem: &Problem,
        body: impl FnOnce(&mut BodyBuilder, &Work),
    ) {
        if !self.tile.iter().all(|it| it.is_power_of_two() && *it <= 1 << 16) || self.raster == 0 || self.splits == 0 {
            return b.fail(Diagnostic::error("a scheduler takes a tile of powers of two, and counts of 1 or more"));
        }
        let ([m, n, _], rows) = (problem.sizes, self.tile[0] * cta.cluster());
        let across = ceil_div(b, n, self.tile[1]);
        let down = |b: &mut BodyBuilder| match problem.count.filter(|_| problem.offsets.is_some()) {
            Some(groups) => {
                let whole = b.shr(m, rows.ilog2());
                b.add(whole, groups)
            }
            None => ceil_div(b, m, rows),
        };
        let batch = problem.count.filter(|_| problem.offsets.is_none());
        let down = (self.is_persistent || self.raster > 1 || batch.is_some()).then(|| down(b));
        let tiles = down.filter(|_| self.is_persistent || batch.is_some()).map(|down| b.mul(down, across));
        let of_cluster = |b: &mut BodyBuilder, special| {
            let of_cta = b.special(special);
            if cta.rank.is_some() { b.shr(of_cta, 1) } else { of_cta }
        };
        let visit = |b: &mut BodyBuilder, number: Register| {
            let (number, split) = match self.splits {
                1 => (number, None),
                splits => {
                    let (tile, part) = div_rem(b, number, splits);
                    let own = cta.rank.map_or(tile, |rank| b.mul_add(tile, 2, rank));
                    (tile, Some([own, part]))
                }
            };
            let in_batch = tiles.filter(|_| batch.is_some()).map(|tiles| divide(b, number, tiles));
            let (row, column) = self.place(b, in_batch.map_or(number, |it| it.1), down, across);
            let ((first_k, end_k), batch) = (self.part_of_k(b, problem, split), in_batch.map(|it| it.0));
            let (top, end_row, matrix) = match problem.count.zip(problem.offsets) {
                Some(groups) => find_group(b, groups, row, rows),
                None => (b.mul(row, rows), m, batch),
            };
            let origin = [cta.rank.map_or(top, |rank| b.mul_add(rank, self.tile[0], top)), b.mul(column, self.tile[1])];
            let work = Work { origin, end_row, batch, matrix, first_k, end_k, split, depth: self.tile[2] };
            if problem.offsets.is_some() { b.if_lt_u32(top, end_row, |b| body(b, &work)) } else { body(b, &work) }
        };
        let first = of_cluster(b, SpecialReg::CtaidX);
        let Some(tiles) = tiles.filter(|_| self.is_persistent) else { return visit(b, first) };
        let tiles = batch.map_or(tiles, |count| b.mul(tiles, count));
        let all = if self.splits > 1 { b.mul(tiles, self.splits) } else { tiles };
        let clusters = of_cluster(b, SpecialReg::NctaidX);
        b.for_range("tiles", first, all, clusters, visit);
    }

    /// The row and the column of the tile with this number.
    fn place(
        &self,
        b: &mut BodyBuilder,
        number: Register,
        down: Option<Register>,
        across: Register,
    ) -> (Register, Register) {
        let Some(down) = down.filter(|_| self.raster > 1) else { return divide(b, number, across) };
        b.comment(&format!("down {} rows before going across; the last band may be lower", self.raster));
        let in_band = b.mul(across, self.raster);
        let (band, number) = divide(b, number, in_band);
        let top = b.mul(band, self.raster);
        let left = b.sub(down, top);
        let height = b.min(left, self.raster);
        let (column, row) = divide(b, number, height);
        (b.add(top, row), column)
    }

    fn part_of_k(
        &self,
        b: &mut BodyBuilder,
        problem: &Problem,
        split: Option<[Register; 2]>,
    ) -> (Option<Register>, Register) {
        let (Some([_, part]), k) = (split, problem.sizes[2]) else { return (None, problem.sizes[2]) };
        let steps = ceil_div(b, k, self.tile[2].saturating_mul(self.splits));
        let length = b.mul(steps, self.tile[2]);
        let start = b.mul(part, length);
        let (whole, least) = (b.add(start, length), b.add(start, 1));
        let end = b.min(whole, k);
        (Some(start), b.max(end, least))
    }
}

/// The first row of a row of tiles, the end of its group, and that group.
///
/// Group `g` gets the rows of tiles from `offsets[g] / rows + g` on. That leaves each enough, and needs no running sum,
/// so a binary search finds it. A row of tiles that is left over starts at or beyond its group's end.
fn find_group(
    b: &mut BodyBuilder,
    (count, offsets): (Register, Pointer),
    row: Register,
    rows: u32,
) -> (Register, Register, Option<Register>) {
    let first_rows = |b: &mut BodyBuilder, group: Register| {
        let place = b.index(offsets, group, 4);
        let offset = b.load(PtxType::U32, place);
        let whole = b.shr(offset, rows.ilog2());
        (place, offset, b.add(whole, group))
    };
    b.comment("the last group that starts at or above this row of tiles");
    let (low, high) = (b.mov(PtxType::U32, 0), b.sub(count, 1));
    b.while_loop(
        |b| b.compare(CmpOp::Lt, low, high),
        |b| {
            let sum = b.add(low, high);
            let middle = ceil_div(b, sum, 2);
            let (.., start) = first_rows(b, middle);
            let is_above = b.compare(CmpOp::Le, start, row);
            b.when(is_above, |b| b.assign(low, middle));
            b.when(!is_above, |b| b.emit("sub.u32", (high, middle, 1)));
        },
    );
    let (place, offset, start) = first_rows(b, low);
    let in_group = b.sub(row, start);
    (b.mul_add(in_group, rows, offset), b.load(PtxType::U32, place.offset(4)), Some(low))
}
