//! A matrix in global memory.

use super::{DType, is_aligned};
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, PtxType, Register};

choices! {
    /// How a matrix lies in global memory.
    MatrixLayout {
        /// The elements of a row are neighbours.
        Row = "row",
        /// The elements of a column are neighbours.
        Col = "col",
    }
}

impl MatrixLayout {
    /// Puts things along (rows, columns) into the order (outer, inner).
    pub(in crate::templates) fn oriented<T>(self, [rows, columns]: [T; 2]) -> (T, T) {
        if self == Self::Row { (rows, columns) } else { (columns, rows) }
    }
}

/// A matrix in global memory, whose sizes are known when the kernel runs.
#[derive(Debug, Clone, Copy)]
pub struct Matrix {
    start: Pointer,
    pitch: Register,
    /// The number of lines, and the neighbours in each.
    extents: (Register, Register),
    pub(super) dtype: DType,
    pub(super) layout: MatrixLayout,
}

impl Matrix {
    /// `size` is its rows and columns. `pitch` counts the elements from one row, or one column, to the next.
    pub fn new(start: Pointer, dtype: DType, layout: MatrixLayout, size: [Register; 2], pitch: Register) -> Self {
        Self { start, pitch, extents: layout.oriented(size), dtype, layout }
    }

    /// Whether every line starts and ends on a multiple of `bytes`, so that it can be moved in such pieces.
    pub(super) fn is_aligned(self, b: &mut BodyBuilder, bytes: u32) -> Register {
        let lengths = b.or(self.pitch, self.extents.1);
        let lengths = b.mul(lengths, self.dtype.bytes());
        is_aligned(b, &[self.start.register(), lengths], bytes)
    }

    /// An element's address, and whether it exists.
    pub(in crate::templates) fn element(
        self,
        b: &mut BodyBuilder,
        (outer, inner): (Register, Register),
    ) -> (Pointer, Register) {
        let wide_inner = b.convert(PtxType::U64, inner);
        let index = b.ptx("mad.wide.u32", [outer, self.pitch, wide_inner]);
        let line_exists = b.compare(CmpOp::Lt, outer, self.extents.0);
        (b.index(self.start, index, self.dtype.bytes()), b.ptx("setp.lt.and.u32", [inner, self.extents.1, line_exists]))
    }
}
