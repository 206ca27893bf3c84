//! A tile of a factor of a matrix product, in shared memory.

use rustc_hash::FxHashMap;

use super::{DType, Matrix, MatrixLayout};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::Register;
use crate::layout::banks::LINE_BYTES;
use crate::layout::swizzle::{CHUNK_BYTES, Swizzle};

choices! {
    /// How a tile lies in shared memory.
    SharedLayout {
        /// Row after row, so that a column falls into few banks.
        Plain = "plain",
        /// With a gap after each row, which shifts it to other banks.
        Padded = "padded",
        /// With each row's pieces permuted by XOR, which costs no memory.
        Swizzled = "swizzled",
    }
}

/// A block's tile of A or B in shared memory. It lies as its matrix does.
#[derive(Debug, Clone, Copy)]
pub struct Tile {
    /// Its extent along M (for A) or N (for B).
    pub(crate) span: u32,
    /// Its extent along K.
    pub(crate) depth: u32,
    /// Whether neighbours along K are neighbours in memory.
    pub(crate) k_is_inner: bool,
    pub(crate) dtype: DType,
    pub(super) is_a: bool,
    pub(super) layout: SharedLayout,
}

impl Tile {
    /// The tiles of A and B for a block that computes `m` x `n` and goes `k` at a time.
    ///
    /// # Errors
    /// Unless each extent is a power of two from 8 to 256, and each row has 16 bytes or more.
    pub fn pair(
        dtype: DType,
        [m, n, k]: [u32; 3],
        [layout_a, layout_b]: [MatrixLayout; 2],
        layout: SharedLayout,
    ) -> Result<[Self; 2], Diagnostic> {
        if ![m, n, k].iter().all(|extent| extent.is_power_of_two() && (8..=256).contains(extent)) {
            return Err(Diagnostic::error(format!("a tile takes powers of two from 8 to 256, not {m} x {n} x {k}")));
        }
        let tiles = [(m, layout_a == MatrixLayout::Row, true), (n, layout_b == MatrixLayout::Col, false)]
            .map(|(span, k_is_inner, is_a)| Self { span, depth: k, k_is_inner, dtype, is_a, layout });
        match tiles.iter().find(|tile| tile.row_bytes() < CHUNK_BYTES) {
            Some(tile) => {
                Err(Diagnostic::error(format!("a tile's rows would have {} bytes, not 16", tile.row_bytes())))
            }
            None => Ok(tiles),
        }
    }

    pub(super) fn require_lying_as(self, matrix: Matrix) -> Result<(), Diagnostic> {
        let k_is_inner = (matrix.layout == MatrixLayout::Row) == self.is_a;
        let agrees = (matrix.dtype, k_is_inner) == (self.dtype, self.k_is_inner);
        agrees.then_some(()).ok_or_else(|| Diagnostic::error("a tile must have the type and the layout of its matrix"))
    }

    /// Puts a pair of things along (M or N, K) into the order (outer, inner).
    pub(crate) fn oriented<T>(self, span: T, depth: T) -> (T, T) {
        if self.k_is_inner { (span, depth) } else { (depth, span) }
    }

    /// The number of rows, and the elements in each.
    pub(crate) fn extents(self) -> (u32, u32) {
        self.oriented(self.span, self.depth)
    }

    pub(crate) fn row_bytes(self) -> u32 {
        self.extents().1 * self.dtype.bytes()
    }

    /// What padding and the swizzle move as one. Where `tf32` lies along M or N, a warp reads 32 bytes of four rows at
    /// once; otherwise it reads 16 bytes of eight.
    fn piece_bytes(self) -> u32 {
        if self.dtype == DType::Tf32 && !self.k_is_inner { 2 * CHUNK_BYTES } else { CHUNK_BYTES }
    }

    pub(crate) fn pitch(self) -> u32 {
        let is_padded = self.layout == SharedLayout::Padded && self.row_bytes() > self.piece_bytes();
        self.row_bytes() + if is_padded { self.piece_bytes() } else { 0 }
    }

    /// The row that the threads of `slot` copy. Short padded rows are dealt out so that those which are stored at once
    /// lie in different banks.
    pub(super) fn copied_row(self, b: &mut BodyBuilder, slot: Register) -> Register {
        let (at_once, period) = (self.rows_per_line(), LINE_BYTES / self.piece_bytes());
        if self.pitch() == self.row_bytes() || at_once == 1 {
            return slot;
        }
        let (first, in_period) = (b.and(slot, !(period - 1)), b.and(slot, period - 1));
        let (turn, place) = super::div_rem(b, in_period, at_once);
        let row = b.mul_add(place, period / at_once, turn);
        b.add(first, row)
    }

    pub(crate) fn bytes(self) -> u32 {
        (self.extents().0 * self.pitch()).next_multiple_of(LINE_BYTES)
    }

    fn swizzle(self) -> Swizzle {
        if self.layout == SharedLayout::Swizzled {
            Swizzle::of_rows(self.row_bytes(), self.piece_bytes())
        } else {
            Swizzle::NONE
        }
    }

    /// The rows that share one line of banks, and so one value of the swizzle.
    fn rows_per_line(self) -> u32 {
        LINE_BYTES.div_ceil(self.row_bytes())
    }

    pub(crate) fn constant_offset(self, row: u32, column: u32) -> u32 {
        let flip = self.swizzle().flips(row * self.row_bytes());
        row * self.pitch() + ((column * self.dtype.bytes()) ^ flip)
    }

    /// The byte offset of an element. The swizzle gives eight rows in a row eight different chunks of a line.
    pub(crate) fn offset(self, b: &mut BodyBuilder, row: Register, column: Register) -> Register {
        let mut bytes = b.mul(column, self.dtype.bytes());
        if self.swizzle().mask != 0 {
            let shifted = b.mul(row, self.row_bytes() >> self.swizzle().shift);
            let flip = b.and(shifted, self.swizzle().mask);
            bytes = b.xor(bytes, flip);
        }
        b.mul_add(row, self.pitch(), bytes)
    }
}

/// What a pipeline needs of its tiles and stages.
pub(crate) fn require_ring([a, b]: [Tile; 2], stages: u32) -> Result<(), Diagnostic> {
    if !a.is_a || b.is_a || a.depth != b.depth {
        return Err(Diagnostic::error("a pipeline takes a tile of A and then a tile of B that is as deep"));
    }
    let problem = || Diagnostic::error(format!("a pipeline has 1 to 16 stages, not {stages}"));
    (1..=16).contains(&stages).then_some(()).ok_or_else(problem)
}

/// A thread's first element in a tile, from which it reaches the others with at most one XOR each.
#[derive(Debug)]
pub(crate) struct Cursor {
    pub(super) tile: Tile,
    first: Pointer,
    flipped: FxHashMap<u32, Pointer>,
}

impl Cursor {
    /// `start` must be a multiple of [`LINE_BYTES`], and `offset` come from [`Tile::offset`].
    pub(crate) fn new(b: &mut BodyBuilder, tile: Tile, start: Pointer, offset: Register) -> Self {
        Self { tile, first: b.index(start, offset, 1), flipped: FxHashMap::default() }
    }

    /// So many rows and columns further. Neither may share a set bit with the first element's row or column: then
    /// adding is the same as XOR, and the swizzle of the sum is the XOR of the two swizzles.
    pub(crate) fn at(&mut self, b: &mut BodyBuilder, (rows, columns): (u32, u32)) -> Pointer {
        let (step, bits, first) = (self.tile.constant_offset(rows, columns), self.tile.swizzle().mask, self.first);
        let base = match step & bits {
            0 => first,
            flip => *self.flipped.entry(flip).or_insert_with(|| {
                let address = b.xor(first.register(), flip);
                b.pointer(first.space(), address).offset(first.constant())
            }),
        };
        base.offset(step & !bits)
    }
}
