//! A tile of a factor of a matrix product, in shared memory. It lies as its matrix does, in 16-byte chunks.

use rustc_hash::FxHashMap;

use crate::builder::{BodyBuilder, Pointer};
use crate::ir::Register;
use crate::templates::SharedLayout;

/// What one `cp.async` moves, and one row of an `ldmatrix` matrix.
pub(in crate::templates) const CHUNK_BYTES: u32 = 16;
/// The 32 banks, side by side.
pub(in crate::templates) const LINE_BYTES: u32 = 128;

#[derive(Debug, Clone, Copy)]
pub(in crate::templates) struct Tile {
    /// Its extent along M (for A) or N (for B).
    pub(in crate::templates) span: u32,
    /// Its extent along K.
    pub(in crate::templates) depth: u32,
    /// Whether neighbours along K are neighbours in memory.
    pub(in crate::templates) k_is_inner: bool,
    pub(in crate::templates) element_bytes: u32,
    pub(in crate::templates) layout: SharedLayout,
}

impl Tile {
    /// Puts a pair of things along (M or N, K) into the order (outer, inner).
    pub(in crate::templates) fn oriented<T>(self, span: T, depth: T) -> (T, T) {
        if self.k_is_inner { (span, depth) } else { (depth, span) }
    }

    /// The number of rows, and the elements in each.
    pub(in crate::templates) fn extents(self) -> (u32, u32) {
        self.oriented(self.span, self.depth)
    }

    pub(in crate::templates) fn row_bytes(self) -> u32 {
        self.extents().1 * self.element_bytes
    }

    fn pitch(self) -> u32 {
        let is_padded = self.layout == SharedLayout::Padded && self.row_bytes() > CHUNK_BYTES;
        self.row_bytes() + if is_padded { CHUNK_BYTES } else { 0 }
    }

    pub(in crate::templates) fn bytes(self) -> u32 {
        (self.extents().0 * self.pitch()).next_multiple_of(LINE_BYTES)
    }

    /// The address bits that the swizzle flips: those that number the chunks of a row, three at most.
    fn swizzled_bits(self) -> u32 {
        if self.layout == SharedLayout::Swizzled { self.row_bytes().min(LINE_BYTES) - CHUNK_BYTES } else { 0 }
    }

    /// The rows that share one line of banks, and so one value of the swizzle.
    fn rows_per_line(self) -> u32 {
        LINE_BYTES.div_ceil(self.row_bytes())
    }

    fn constant_offset(self, row: u32, column: u32) -> u32 {
        let flip = (row / self.rows_per_line() * CHUNK_BYTES) & self.swizzled_bits();
        row * self.pitch() + ((column * self.element_bytes) ^ flip)
    }

    /// The byte offset of an element. The swizzle gives eight rows in a row eight different chunks of a line.
    pub(in crate::templates) fn offset(self, b: &mut BodyBuilder, row: Register, column: Register) -> Register {
        let mut bytes = b.mul(column, self.element_bytes);
        if self.swizzled_bits() != 0 {
            let shifted = b.mul(row, CHUNK_BYTES / self.rows_per_line());
            let flip = b.and(shifted, self.swizzled_bits());
            bytes = b.xor(bytes, flip);
        }
        b.mul_add(row, self.pitch(), bytes)
    }
}

/// A thread's first element in a tile, from which it reaches the others with at most one XOR each.
pub(in crate::templates) struct Cursor {
    pub(super) tile: Tile,
    first: Pointer,
    flipped: FxHashMap<u32, Pointer>,
}

impl Cursor {
    /// `start` must be a multiple of [`LINE_BYTES`], and `offset` come from [`Tile::offset`].
    pub(in crate::templates) fn new(b: &mut BodyBuilder, tile: Tile, start: Pointer, offset: Register) -> Self {
        Self { tile, first: b.index(start, offset, 1), flipped: FxHashMap::default() }
    }

    /// So many rows and columns further. Neither may share a set bit with the first element's row or column: then
    /// adding is the same as XOR, and the swizzle of the sum is the XOR of the two swizzles.
    pub(in crate::templates) fn at(&mut self, b: &mut BodyBuilder, (rows, columns): (u32, u32)) -> Pointer {
        let (step, bits, first) = (self.tile.constant_offset(rows, columns), self.tile.swizzled_bits(), self.first);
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
