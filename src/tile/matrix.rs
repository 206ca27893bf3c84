//! A matrix in global memory.

use super::{DType, Windows, is_aligned, remaining};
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
    pub(crate) fn oriented<T>(self, [rows, columns]: [T; 2]) -> (T, T) {
        if self == Self::Row { (rows, columns) } else { (columns, rows) }
    }
}

/// A matrix in global memory, whose sizes are known when the kernel runs.
#[derive(Debug, Clone, Copy)]
pub struct Matrix {
    pub(super) start: Pointer,
    pub(super) pitch: Register,
    /// The number of lines, and the neighbours in each.
    pub(super) extents: (Register, Register),
    pub(super) dtype: DType,
    pub(super) layout: MatrixLayout,
    /// If it exists only as the windows of an image, with the first of their columns that it has.
    pub(super) windows: Option<(Windows, Option<Register>)>,
}

impl Matrix {
    /// `size` is its rows and columns. `pitch` counts the elements from one row, or one column, to the next.
    pub fn new(start: Pointer, dtype: DType, layout: MatrixLayout, size: [Register; 2], pitch: Register) -> Self {
        Self { start, pitch, extents: layout.oriented(size), dtype, layout, windows: None }
    }

    /// The matrix that has a row for each of the windows of the images at `start`. Only a
    /// [`CopyPipeline`](super::CopyPipeline) reads it.
    pub const fn of_windows(start: Pointer, dtype: DType, windows: Windows, [rows, columns]: [Register; 2]) -> Self {
        let (pitch, extents, windows) = (windows.channels, (rows, columns), Some((windows, None)));
        Self { start, pitch, extents, dtype, layout: MatrixLayout::Row, windows }
    }

    /// The matrix with this number, of several that lie one after another.
    #[must_use]
    pub fn nth(self, b: &mut BodyBuilder, number: Register) -> Self {
        let (elements, number) = (b.ptx("mul.wide.u32", [self.extents.0, self.pitch]), b.convert(PtxType::U64, number));
        let before = b.mul(elements, number);
        Self { start: b.index(self.start, before, self.dtype.bytes()), ..self }
    }

    /// The same matrix without the rows from `end` on.
    #[must_use]
    pub fn above(self, end: Register) -> Self {
        let (_, columns) = self.layout.oriented(self.extents.into());
        Self { extents: self.layout.oriented([end, columns]), ..self }
    }

    /// Its rows (`axis` 0) or its columns from `start` to `end`, as far as it has them.
    pub(super) fn part(self, b: &mut BodyBuilder, axis: usize, [start, end]: [Register; 2]) -> Self {
        let mut size: [Register; 2] = self.layout.oriented(self.extents.into()).into();
        let end = b.min(end, size[axis]);
        size[axis] = remaining(b, start, end);
        let cut = Self { extents: self.layout.oriented(size), ..self };
        if let Some((windows, _)) = self.windows {
            return Self { windows: Some((windows, Some(start))), ..cut };
        }
        let is_outer = self.layout.oriented([0, 1]).0 == axis;
        let before = if is_outer { b.ptx("mul.wide.u32", [start, self.pitch]) } else { start };
        Self { start: b.index(self.start, before, self.dtype.bytes()), ..cut }
    }

    /// Whether every line starts and ends on a multiple of `bytes`, so that it can be moved in such pieces.
    pub(super) fn is_aligned(self, b: &mut BodyBuilder, bytes: u32) -> Register {
        let lengths = b.or(self.pitch, self.extents.1);
        let lengths = b.mul(lengths, self.dtype.bytes());
        is_aligned(b, &[self.start.register(), lengths], bytes)
    }

    pub(super) fn address(self, b: &mut BodyBuilder, (outer, inner): (Register, Register)) -> Pointer {
        let wide_inner = b.convert(PtxType::U64, inner);
        let index = b.ptx("mad.wide.u32", [outer, self.pitch, wide_inner]);
        b.index(self.start, index, self.dtype.bytes())
    }

    /// An element's address, and whether it exists.
    pub(crate) fn element(self, b: &mut BodyBuilder, (outer, inner): (Register, Register)) -> (Pointer, Register) {
        let (place, line_exists) = (self.address(b, (outer, inner)), b.compare(CmpOp::Lt, outer, self.extents.0));
        (place, b.ptx("setp.lt.and.u32", [inner, self.extents.1, line_exists]))
    }
}
