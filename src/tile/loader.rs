//! Brings one tile of a matrix from global into shared memory, with zeros beyond the matrix's edges.

use rustc_hash::FxHashMap;

use super::shared_tile::{Cursor, Tile};
use super::windows::Position;
use super::{Matrix, div_rem, moved};
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, PtxType, Register};
use crate::layout::swizzle::CHUNK_BYTES;

/// The row and the column of the matrix at which a tile starts.
pub(crate) type Origin = (Register, Register);

/// Chunks that wait in registers for their place in shared memory to be free.
pub(crate) type Staged = Vec<[Register; 4]>;

pub(crate) struct Loader {
    name: &'static str,
    tile: Tile,
    matrix: Matrix,
    thread: Register,
    threads: u32,
    copies_async: bool,
    aligned: Register,
    /// This thread's first chunk: its row and column in the tile, and its offset in shared memory.
    first: (Register, Register),
    first_offset: Register,
    /// Where the tile has fewer chunks than the block has threads: whether this thread has one.
    has_chunk: Option<Register>,
    /// For a matrix of windows: that of each of this thread's chunks.
    positions: Vec<Position>,
}

impl Loader {
    pub(crate) fn new(
        b: &mut BodyBuilder,
        name: &'static str,
        tile: Tile,
        matrix: Matrix,
        thread: Register,
        threads: u32,
    ) -> Self {
        b.comment(&format!("{name}: whether it can move in 16-byte chunks, and this thread's first chunk"));
        let aligned = matrix.is_aligned(b, CHUNK_BYTES);
        let (row, chunk) = div_rem(b, thread, tile.row_bytes() / CHUNK_BYTES);
        let first = (tile.copied_row(b, row), b.mul(chunk, CHUNK_BYTES / tile.dtype.bytes()));
        let first_offset = tile.offset(b, first.0, first.1);
        let has_chunk = (chunks(tile) < threads).then(|| b.compare(CmpOp::Lt, thread, chunks(tile)));
        Self {
            name,
            tile,
            matrix,
            thread,
            threads,
            copies_async: b.target_sm().capabilities().has_cp_async,
            aligned,
            first,
            first_offset,
            has_chunk,
            positions: Vec::new(),
        }
    }

    /// Promises that all tiles start at this row, so that a matrix of windows finds its pixels only once.
    pub(super) fn keep_to(&mut self, b: &mut BodyBuilder, first_row: Register) {
        let Some((windows, _)) = self.matrix.windows else { return };
        let first = b.add(first_row, self.first.0);
        let position = |(rows, _)| {
            let row = moved(b, first, rows);
            windows.position(b, row)
        };
        self.positions = self.steps().map(position).collect();
    }

    /// An element's address, and whether it exists. Of a matrix of windows, its `position` and its `tap` may be known.
    fn element(
        &self,
        b: &mut BodyBuilder,
        (row, column): (Register, Register),
        position: Option<Position>,
        tap: &mut Option<([Register; 2], Register)>,
    ) -> (Pointer, Register) {
        let Some((windows, first_column)) = self.matrix.windows else { return self.matrix.element(b, (row, column)) };
        let position = position.unwrap_or_else(|| windows.position(b, row));
        let tap = *tap.get_or_insert_with(|| {
            let column = first_column.map_or(column, |first| b.add(first, column));
            windows.column(b, column)
        });
        let (place, is_in_image) = windows.element(b, (self.matrix.start, self.tile.dtype.bytes()), position, tap);
        let has_row = b.ptx("setp.lt.and.u32", [row, self.matrix.extents.0, is_in_image]);
        (place, b.ptx("setp.lt.and.u32", [column, self.matrix.extents.1, has_row]))
    }

    /// The rows and columns from this thread's first chunk to each of its chunks.
    fn steps(&self) -> impl Iterator<Item = (u32, u32)> {
        let (per_row, elements) = (self.tile.row_bytes() / CHUNK_BYTES, CHUNK_BYTES / self.tile.dtype.bytes());
        (0..chunks(self.tile))
            .step_by(self.threads as usize)
            .map(move |chunk| (chunk / per_row, chunk % per_row * elements))
    }

    /// Visits this thread's chunks of the tile at `origin`: each one's step, its address, and whether it exists.
    fn for_each_chunk(
        &self,
        b: &mut BodyBuilder,
        origin: Origin,
        mut visit: impl FnMut(&mut BodyBuilder, (u32, u32), Pointer, Register),
    ) {
        let first = (b.add(origin.0, self.first.0), b.add(origin.1, self.first.1));
        if self.matrix.windows.is_some() {
            let mut taps = FxHashMap::default();
            for (number, step) in self.steps().enumerate() {
                let place = (moved(b, first.0, step.0), moved(b, first.1, step.1));
                let (source, exists) =
                    self.element(b, place, self.positions.get(number).copied(), taps.entry(step.1).or_default());
                visit(b, step, source, exists);
            }
            return;
        }
        // Each further chunk then costs one multiplication and one comparison.
        let (start, lines) = (self.matrix.address(b, first), b.ptx("sub.s32", [self.matrix.extents.0, first.0]));
        let (bytes, mut has_columns) = (self.tile.dtype.bytes(), FxHashMap::default());
        for step @ (down, across) in self.steps() {
            let has_column = *has_columns.entry(across).or_insert_with(|| {
                let column = moved(b, first.1, across);
                b.compare(CmpOp::Lt, column, self.matrix.extents.1)
            });
            let line = if down == 0 { start } else { b.index(start, self.matrix.pitch, down * bytes) };
            let exists = b.ptx("setp.gt.and.s32", (lines, down, has_column));
            visit(b, step, line.offset(across * bytes), exists);
        }
    }

    fn if_has_chunk(&self, b: &mut BodyBuilder, body: impl FnOnce(&mut BodyBuilder)) {
        match self.has_chunk {
            Some(has_chunk) => b.when(has_chunk, |b| body(b)),
            None => body(b),
        }
    }

    /// Without `cp.async`, starts to load the tile at `origin` into registers. [`Self::deliver`] must follow.
    pub(crate) fn fetch(&self, b: &mut BodyBuilder, origin: Origin) -> Staged {
        let mut staged = Staged::new();
        if !self.copies_async {
            b.comment(&format!("{}: global memory to registers", self.name));
            let takes_part = self.has_chunk.map_or(self.aligned, |has_chunk| b.and(has_chunk, self.aligned));
            self.for_each_chunk(b, origin, |b, _, source, exists| {
                let (words, loads) = ([0; 4].map(|zero| b.mov(PtxType::B32, zero)), b.and(exists, takes_part));
                b.when(loads, |b| b.load_into(&words, source));
                staged.push(words);
            });
        }
        staged
    }

    /// Sends the tile at `origin` to `destination`: by `cp.async`, or from the registers that `fetch` filled.
    pub(crate) fn deliver(&self, b: &mut BodyBuilder, origin: Origin, destination: Pointer, staged: &Staged) {
        let in_chunks = |b: &mut BodyBuilder| {
            let mut cursor = Cursor::new(b, self.tile, destination, self.first_offset);
            if self.copies_async {
                b.comment(&format!("{}: 16 bytes a copy; beyond an edge, zeros", self.name));
                self.for_each_chunk(b, origin, |b, step, source, exists| {
                    let (place, is_beyond) = (cursor.at(b, step), b.ptx("not.pred", [exists]));
                    self.if_has_chunk(b, |b| {
                        b.emit("cp.async.cg.shared.global", (place, source, CHUNK_BYTES, is_beyond))
                    });
                });
            } else {
                b.comment(&format!("{}: registers to shared memory", self.name));
                for (step, words) in self.steps().zip(staged) {
                    let place = cursor.at(b, step);
                    self.if_has_chunk(b, |b| b.store_vector(place, words));
                }
            }
        };
        b.if_else(self.aligned, |b| in_chunks(b), |b| self.by_elements(b, origin, destination));
    }

    /// Both steps at once. With `cp.async`, the tile is there only after a wait.
    pub(crate) fn load(&self, b: &mut BodyBuilder, origin: Origin, destination: Pointer) {
        let staged = self.fetch(b, origin);
        self.deliver(b, origin, destination, &staged);
    }

    fn by_elements(&self, b: &mut BodyBuilder, origin: Origin, destination: Pointer) {
        b.comment(&format!("{} is not aligned: one element at a time", self.name));
        let (rows, columns) = self.tile.extents();
        let (size, held) = [("b8", PtxType::B16), ("b16", PtxType::B16), ("b32", PtxType::B32), ("b64", PtxType::B64)]
            [self.tile.dtype.bytes().ilog2() as usize];
        b.for_range("unaligned", self.thread, rows * columns, self.threads, |b, index| {
            let (row, column) = div_rem(b, index, columns);
            let place = (b.add(origin.0, row), b.add(origin.1, column));
            let ((source, exists), value) = (self.element(b, place, None, &mut None), b.mov(held, 0));
            b.when(exists, |b| b.emit(["ld", source.space().modifier().unwrap_or_default(), size], (value, source)));
            let offset = self.tile.offset(b, row, column);
            let place = b.index(destination, offset, 1);
            b.emit(["st.shared", size], (place, value));
        });
    }
}

fn chunks(tile: Tile) -> u32 {
    tile.extents().0 * tile.row_bytes() / CHUNK_BYTES
}
