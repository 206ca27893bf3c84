//! From registers to global memory by TMA, which goes on while the warp does its next work.

use super::{Accumulator, Cta, DType, Matrix, Region, SharedAllocator, Spread, TmaTile, div_rem};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{CmpOp, Operand, PtxType, Register};
use crate::layout::banks::LINE_BYTES;
use crate::layout::swizzle::CHUNK_BYTES;

/// Each warp has swizzled panels of its own, 128 bytes wide, so it never waits for another warp.
#[derive(Debug, Clone, Copy)]
pub struct TmaStore {
    dtype: DType,
    rows: u32,
    buffers: u32,
    panels: Region,
}

/// A warp's place in its panels, which lasts from one tile to the next.
#[derive(Debug, Clone, Copy)]
pub struct StoreState {
    store: TmaStore,
    pub(super) lane: Register,
    map: Register,
    first: Pointer,
    /// The offset of the buffer to fill.
    turn: Register,
}

impl TmaStore {
    /// The swizzle of its tensor map.
    pub const SWIZZLE: u32 = LINE_BYTES;

    /// For so many `warps`, whose tiles lie as `spreads` says. With two buffers, one is filled while the other leaves.
    ///
    /// # Errors
    /// Unless the type has 2 or 4 bytes, and the tiles are MMA results of 16 rows or have a row in each lane, with a
    /// multiple of 128 bytes.
    pub fn new(
        shared: &mut SharedAllocator,
        dtype: DType,
        spreads: [Spread; 2],
        warps: u32,
        has_two_buffers: bool,
    ) -> Result<Self, Diagnostic> {
        let (rows, columns) = (spreads[0].extent, spreads[1].extent);
        if ![2, 4].contains(&dtype.bytes())
            || ![Spread::of_fragment([16, columns]), Spread::of_rows(columns)].contains(&spreads)
        {
            return Err(Diagnostic::error(
                "a TMA store takes 16 rows of a `wgmma` or 32 of tensor memory, in 2 or 4 bytes",
            ));
        } else if !(columns * dtype.bytes()).is_multiple_of(LINE_BYTES) {
            let least = LINE_BYTES / dtype.bytes();
            return Err(Diagnostic::error(format!(
                "each warp has {columns} columns, and a TMA store of {dtype} needs {least}"
            )));
        }
        let (buffers, bytes) = (1 + u32::from(has_two_buffers), rows * LINE_BYTES);
        Ok(Self { dtype, rows, buffers, panels: shared.alloc(warps, buffers * bytes, TmaTile::ALIGNMENT) })
    }

    /// The box of its tensor map, which is one panel: its columns and its rows.
    pub const fn box_dims(&self) -> [u32; 2] {
        [LINE_BYTES / self.dtype.bytes(), self.rows]
    }

    /// Where this warp starts. `map` is the generic address of the tensor map.
    pub fn begin(&self, b: &mut BodyBuilder, cta: &Cta, map: Register) -> StoreState {
        StoreState {
            store: *self,
            lane: cta.lane,
            map,
            first: self.panels.index(b, cta, cta.warp),
            turn: b.mov(PtxType::U32, 0),
        }
    }
}

impl StoreState {
    /// The columns of a panel.
    pub const fn columns(&self) -> u32 {
        self.store.box_dims()[0]
    }

    /// Rounds a warp's tile, and starts to store it at this row and column. What lies beyond the map's tensor is left
    /// out. A map of three dimensions also needs the number of the `matrix`.
    #[track_caller]
    pub fn store(&self, b: &mut BodyBuilder, tile: &Accumulator, corner: [Register; 2], matrix: Option<Register>) {
        self.store_within(b, tile, corner, matrix, None);
    }

    /// With a `part` of the tensor that ends above its last row, a panel that crosses that end leaves by plain stores.
    #[track_caller]
    pub(super) fn store_within(
        &self,
        b: &mut BodyBuilder,
        tile: &Accumulator,
        [top, left]: [Register; 2],
        matrix: Option<Register>,
        part: Option<Matrix>,
    ) {
        let TmaStore { rows, buffers, .. } = self.store;
        let columns = tile.extents()[1];
        let expected = if rows == WARP_SIZE { Spread::of_rows(columns) } else { Spread::of_fragment([rows, columns]) };
        if tile.spreads != expected || !columns.is_multiple_of(self.columns()) {
            return b.fail(Diagnostic::error("this tile does not lie as the TMA store expects"));
        }
        for (first_column, panel) in tile.panels(self.columns()) {
            let (words, place) = (panel.to_words(b, self.store.dtype), b.index(self.first, self.turn, 1));
            b.comment("TMA must have read this buffer before it is filled again");
            b.emit("cp.async.bulk.wait_group.read", [buffers - 1]);
            b.emit("bar.warp.sync", [u32::MAX]);
            self.fill(b, place, &words);
            b.emit("fence.proxy.async.shared::cta", ());
            b.emit("bar.warp.sync", [u32::MAX]);
            let left = super::moved(b, left, first_column);
            let send = |b: &mut BodyBuilder| {
                let (at, is_elected) = ([left, top].into_iter().chain(matrix).collect::<Vec<_>>(), b.elect());
                let spelling =
                    ["cp.async.bulk.tensor", &format!("{}d", at.len()), "global.shared::cta.tile.bulk_group"];
                let to = Operand::Coordinates(vec![self.map.into(), Operand::vector(at)]);
                b.if_then(is_elected, |b| b.emit(spelling, (to, place)));
            };
            match part {
                None => send(b),
                Some(part) => {
                    let bottom = b.add(top, rows);
                    let is_within = b.compare(CmpOp::Le, bottom, part.extents.0);
                    b.if_else(is_within, |b| send(b), |b| self.copy_out(b, place, part, [top, left]));
                }
            }
            b.emit("cp.async.bulk.commit_group", ());
            if buffers > 1 {
                b.emit("xor.b32", (self.turn, self.turn, rows * LINE_BYTES));
            }
        }
    }

    /// Waits until TMA has read all that this warp stored, as it must before the CTA ends.
    pub fn finish(&self, b: &mut BodyBuilder) {
        b.emit("cp.async.bulk.wait_group.read", [0]);
    }

    /// The swizzled offset of so many bytes into a row.
    fn offset(b: &mut BodyBuilder, row: Register, bytes: impl Into<Operand>) -> Register {
        let turn = b.and(row, 7);
        let flip = b.mul(turn, CHUNK_BYTES);
        let in_row = b.xor(flip, bytes);
        b.mul_add(row, LINE_BYTES, in_row)
    }

    fn fill(&self, b: &mut BodyBuilder, panel: Pointer, words: &[Vec<Register>]) {
        let at = |b: &mut BodyBuilder, first: Register, bytes: u32| {
            let offset = if bytes == 0 { first } else { b.xor(first, bytes) };
            b.index(panel, offset, 1)
        };
        match (words, self.store.dtype.bytes()) {
            ([row], _) => {
                let first = Self::offset(b, self.lane, 0);
                for (chunk, words) in (0..).zip(row.chunks(4)) {
                    let place = at(b, first, chunk * CHUNK_BYTES);
                    b.store_vector(place, words);
                }
            }
            ([upper, lower], 2) => {
                let (half, row) = div_rem(b, self.lane, 16);
                let bytes = b.mul(half, CHUNK_BYTES);
                let first = Self::offset(b, row, bytes);
                for (step, (upper, lower)) in (0..).zip(upper.chunks(2).zip(lower.chunks(2))) {
                    let place = at(b, first, step * 2 * CHUNK_BYTES);
                    b.emit(
                        "stmatrix.sync.aligned.m8n8.x4.shared.b16",
                        (place, [upper[0], lower[0], upper[1], lower[1]]),
                    );
                }
            }
            _ => {
                b.comment("odd rows store their second half first, which keeps neighbouring rows in different banks");
                let (row, pair) = div_rem(b, self.lane, 4);
                let odd = b.and(row, 1);
                let (is_odd, bytes) = (b.pred(odd), b.mul(pair, 8));
                let bytes = b.mul_add(odd, LINE_BYTES / 2, bytes);
                let first = Self::offset(b, row, bytes);
                for (half, row) in (0..).zip(words) {
                    for step in 0..4 {
                        let pair = [0, 1]
                            .map(|at| b.select(row[0].ty(), is_odd, row[2 * (step ^ 2) + at], row[2 * step + at]));
                        let place = at(b, first, step as u32 * 2 * CHUNK_BYTES).offset(half * 8 * LINE_BYTES);
                        b.store_vector(place, &pair);
                    }
                }
            }
        }
    }

    fn copy_out(&self, b: &mut BodyBuilder, panel: Pointer, part: Matrix, [top, left]: [Register; 2]) {
        let dtype = self.store.dtype;
        b.for_range("edge", self.lane, self.store.rows * self.columns(), WARP_SIZE, |b, index| {
            let (row, column) = div_rem(b, index, self.columns());
            let (bytes, element) = (b.mul(column, dtype.bytes()), (b.add(top, row), b.add(left, column)));
            let (offset, (to, exists)) = (Self::offset(b, row, bytes), part.element(b, element));
            let from = b.index(panel, offset, 1);
            let value = b.load(dtype.stored().untyped(), from);
            b.when(exists, |b| b.store(to, value));
        });
    }
}
