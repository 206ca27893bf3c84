//! A tile as TMA writes it and as `wgmma` and `tcgen05.mma` read it.

use super::{SharedLayout, Tile};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{Operand, PtxType, Register};
use crate::layout::banks::LINE_BYTES;
use crate::layout::descriptor::{DescriptorKind, MatrixDescriptor};
use crate::layout::swizzle::CHUNK_BYTES;

/// The rows after which a swizzle repeats, and which a descriptor's stride steps over.
const ROWS_IN_GROUP: u32 = 8;

/// A tile that is cut lengthwise into panels, each as wide as its swizzle and brought by one TMA copy.
///
/// A plain tile has panels of 16 bytes, which is how the tensor cores read memory without a swizzle.
#[derive(Debug, Clone, Copy)]
pub struct TmaTile {
    pub(super) tile: Tile,
    panel_width: u32,
}

impl TmaTile {
    /// The widest swizzle repeats in so many bytes, and it acts on the address itself.
    pub const ALIGNMENT: u32 = ROWS_IN_GROUP * LINE_BYTES;

    /// `per_instruction` is the M or the N of the instruction that reads it. Each of those starts at a panel's edge.
    ///
    /// # Errors
    /// For a padded tile, or if the instruction does not divide the tile into pieces of 16 bytes or more.
    pub fn new(tile: Tile, per_instruction: u32) -> Result<Self, Diagnostic> {
        let inner_bytes = tile.oriented(per_instruction.min(tile.span), tile.depth).1 * tile.dtype.bytes();
        if tile.layout == SharedLayout::Padded {
            return Err(Diagnostic::error("TMA cannot pad the rows of a tile"));
        } else if !tile.span.is_multiple_of(per_instruction) || inner_bytes < CHUNK_BYTES {
            return Err(Diagnostic::error(format!(
                "a tile of {} cannot be read {per_instruction} at a time",
                tile.span
            )));
        }
        let widest = if tile.layout == SharedLayout::Swizzled { LINE_BYTES } else { CHUNK_BYTES };
        Ok(Self { tile, panel_width: inner_bytes.min(widest) })
    }

    /// The box of its tensor map, in elements, innermost first.
    pub fn box_dims(self) -> [u32; 2] {
        [self.panel_width / self.tile.dtype.bytes(), self.tile.extents().0]
    }

    /// The swizzle of its tensor map: 0, 32, 64 or 128 bytes.
    pub const fn swizzle(self) -> u32 {
        if self.panel_width == CHUNK_BYTES { 0 } else { self.panel_width }
    }

    fn panel_bytes(self) -> u32 {
        self.tile.extents().0 * self.panel_width
    }

    /// What its copies count on their mbarrier, with the zeros beyond the matrix's edges.
    pub(super) fn copied_bytes(self) -> u32 {
        self.tile.extents().0 * self.tile.row_bytes()
    }

    pub(super) fn bytes(self) -> u32 {
        self.copied_bytes().next_multiple_of(Self::ALIGNMENT)
    }

    /// Starts the copies of the tile that begins `start` along M or N and `k` along K.
    pub(super) fn copy(
        self,
        b: &mut BodyBuilder,
        map: Register,
        [start, k]: [Register; 2],
        to: Pointer,
        full: Pointer,
    ) {
        let (outer, first) = self.tile.oriented(start, k);
        for panel in 0..self.tile.row_bytes() / self.panel_width {
            let inner = if panel == 0 { first } else { b.add(first, panel * self.box_dims()[0]) };
            let source = Operand::Coordinates(vec![map.into(), Operand::vector([inner, outer])]);
            let spelling = "cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes";
            b.emit(spelling, (to.offset(panel * self.panel_bytes()), source, full));
        }
    }

    /// The bytes from the tile's start to an instruction's first element, before the swizzle.
    fn offset(self, start: u32, k: u32) -> u32 {
        let (row, column) = self.tile.oriented(start, k);
        let bytes = column * self.tile.dtype.bytes();
        bytes / self.panel_width * self.panel_bytes() + row * self.panel_width + bytes % self.panel_width
    }

    /// The place of the part that begins `start` along M or N, which is a multiple of the instruction's extent.
    pub fn part(self, b: &mut BodyBuilder, place: Pointer, start: Register) -> Pointer {
        b.index(place, start, self.offset(self.tile.span, 0) / self.tile.span)
    }

    /// The descriptor of the tile, or of a [part](Self::part), at `place`. It is that of `wgmma` where the target has
    /// that, and otherwise that of `tcgen05`.
    pub fn descriptor(self, b: &mut BodyBuilder, place: Pointer) -> Register {
        let (panel, group) = (self.panel_bytes(), ROWS_IN_GROUP * self.panel_width);
        let (leading, stride) = match (self.tile.k_is_inner, self.swizzle()) {
            (true, 1..) => (CHUNK_BYTES, group),
            (false, 0) => (group, panel),
            _ => (panel, group),
        };
        let has_wgmma = b.target_sm().supports("wgmma.fence.sync.aligned");
        let kind = if has_wgmma { DescriptorKind::Wgmma } else { DescriptorKind::Tcgen05 };
        let fixed = MatrixDescriptor { start: 0, leading, stride, pattern_offset: 0, swizzle: self.swizzle() };
        let swizzle =
            if self.swizzle() == 0 { "no swizzle".into() } else { format!("{}-byte swizzle", self.swizzle()) };
        let name = if self.tile.is_a { "A" } else { "B" };
        b.comment(&format!("{name}'s descriptor: {swizzle}, leading {leading} bytes, stride {stride} bytes"));
        let address = if place.constant() == 0 { place.register() } else { b.add(place.register(), place.constant()) };
        let start = b.ptx("bfe.u32", (address, CHUNK_BYTES.ilog2(), MatrixDescriptor::START.width()));
        let start = b.convert(PtxType::U64, start);
        b.or(start, fixed.bits(kind))
    }

    /// A descriptor moved on by `start` along M or N and by `k` along K.
    pub fn advanced(self, b: &mut BodyBuilder, descriptor: Register, start: u32, k: u32) -> Register {
        match self.offset(start.min(self.tile.span), k.min(self.tile.depth)) / CHUNK_BYTES {
            0 => descriptor,
            chunks => b.add(descriptor, chunks),
        }
    }
}
