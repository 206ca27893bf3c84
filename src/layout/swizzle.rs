//! How tiles in shared memory are permuted so that their columns fall into different banks.

use super::banks::LINE_BYTES;

/// What TMA and the tensor cores move as one.
pub(crate) const CHUNK_BYTES: u32 = 16;

/// `offset ^ (offset >> shift & mask)`, as CuTe's `Swizzle`. It undoes itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Swizzle {
    pub(crate) shift: u32,
    pub(crate) mask: u32,
}

impl Swizzle {
    pub(crate) const NONE: Self = Self { shift: 0, mask: 0 };

    /// The one under which the same piece of successive rows lies in different banks. Both sizes are powers of two.
    #[inline]
    pub(crate) fn of_rows(row_bytes: u32, piece_bytes: u32) -> Self {
        Self {
            shift: (row_bytes.max(LINE_BYTES) / piece_bytes).ilog2(),
            mask: row_bytes.min(LINE_BYTES).saturating_sub(piece_bytes),
        }
    }

    /// That of a tensor map or a descriptor, where a width of 0 means none. It acts on the absolute address, so its pattern
    /// repeats every `8 * width` bytes from address 0.
    #[inline]
    pub(crate) fn of_width(width: u32) -> Self {
        Self::of_rows(width, CHUNK_BYTES)
    }

    /// The bits that it flips in an offset.
    #[inline]
    pub(crate) fn flips(self, offset: impl Into<u64>) -> u32 {
        offset.into().unbounded_shr(self.shift) as u32 & self.mask
    }

    #[inline]
    pub(crate) fn apply(self, offset: u32) -> u32 {
        offset ^ self.flips(offset)
    }
}
