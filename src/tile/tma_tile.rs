//! A tile as TMA writes it and as `wgmma` and `tcgen05.mma` read it.

use super::{Region, SharedAllocator, SharedLayout, Tile, TmaCopy, Windows, moved};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{PtxType, Register};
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
    pub(crate) tile: Tile,
    panel_width: u32,
    is_multicast: bool,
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
        Ok(Self { tile, panel_width: inner_bytes.min(widest), is_multicast: false })
    }

    /// The same where both CTAs of a pair need the tile: each loads half of its rows, and sends them to both.
    ///
    /// # Errors
    /// If it has fewer than 16 rows.
    pub fn multicast(self) -> Result<Self, Diagnostic> {
        let problem = || Diagnostic::error("a tile that two CTAs load together needs 16 rows or more");
        (self.tile.extents().0 >= 2 * ROWS_IN_GROUP).then_some(Self { is_multicast: true, ..self }).ok_or_else(problem)
    }

    /// Allocates so many copies of it.
    pub fn alloc(self, shared: &mut SharedAllocator, copies: u32) -> Region {
        shared.alloc(copies, self.copied_bytes(), Self::ALIGNMENT)
    }

    /// The box of its tensor map, in elements, innermost first.
    pub fn box_dims(self) -> [u32; 2] {
        [self.panel_width / self.tile.dtype.bytes(), self.tile.extents().0 >> u32::from(self.is_multicast)]
    }

    /// The swizzle of its tensor map: 0, 32, 64 or 128 bytes.
    pub const fn swizzle(self) -> u32 {
        if self.panel_width == CHUNK_BYTES { 0 } else { self.panel_width }
    }

    fn panel_bytes(self) -> u32 {
        self.tile.extents().0 * self.panel_width
    }

    /// What its copies count on their mbarrier, with the zeros beyond the matrix's edges.
    pub fn copied_bytes(self) -> u32 {
        self.tile.extents().0 * self.tile.row_bytes()
    }

    /// Starts to load the tile that begins `start` along M or N and `k` along K. A map of three dimensions also needs
    /// the number of the `matrix`.
    #[track_caller]
    pub fn load(
        self,
        b: &mut BodyBuilder,
        copy: &TmaCopy,
        mut to: Pointer,
        map: Register,
        [start, k]: [Register; 2],
        matrix: Option<Register>,
    ) {
        let ((mut outer, first), [columns, rows]) = (self.tile.oriented(start, k), self.box_dims());
        match copy.rank.filter(|_| self.is_multicast) {
            Some(rank) => (outer, to) = (b.mul_add(rank, rows, outer), b.index(to, rank, rows * self.panel_width)),
            None if self.is_multicast => return b.fail(Diagnostic::error("a multicast needs a pair of CTAs")),
            None => {}
        }
        let (multicast, both) = if self.is_multicast { ("multicast::cluster", Some(0b11.into())) } else { ("", None) };
        for panel in 0..self.tile.row_bytes() / self.panel_width {
            let at: Vec<_> = [moved(b, first, panel * columns), outer].into_iter().chain(matrix).collect();
            copy.start(b, ["tile", multicast], (to.offset(panel * self.panel_bytes()), map, &at), both.clone());
        }
    }

    /// The same for A in a convolution, by an im2col map: from the window at `position` on, one tap, and the channels
    /// from `channel` on.
    #[track_caller]
    pub fn load_windows(
        self,
        b: &mut BodyBuilder,
        copy: &TmaCopy,
        (to, map): (Pointer, Register),
        (windows, [image, top, left]): (&Windows, [Register; 3]),
        [tap, channel]: [Register; 2],
    ) {
        let [down, across] = windows.in_window(b, tap).map(|offset| b.convert(PtxType::U16, offset));
        for panel in 0..self.tile.row_bytes() / self.panel_width {
            let at = [moved(b, channel, panel * self.box_dims()[0]), left, top, image];
            copy.start(
                b,
                ["im2col", ""],
                (to.offset(panel * self.panel_bytes()), map, &at),
                Some([across, down].into()),
            );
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
        describe(b, place, fixed.bits(kind))
    }

    /// A descriptor moved on by `start` along M or N and by `k` along K.
    pub fn advanced(self, b: &mut BodyBuilder, descriptor: Register, start: u32, k: u32) -> Register {
        match self.offset(start.min(self.tile.span), k.min(self.tile.depth)) / CHUNK_BYTES {
            0 => descriptor,
            chunks => b.add(descriptor, chunks),
        }
    }
}

/// A descriptor with these bits that starts at `place`.
pub(super) fn describe(b: &mut BodyBuilder, place: Pointer, bits: u64) -> Register {
    let address = if place.constant() == 0 { place.register() } else { b.add(place.register(), place.constant()) };
    let start = b.ptx("bfe.u32", (address, CHUNK_BYTES.ilog2(), MatrixDescriptor::START.width()));
    let start = b.convert(PtxType::U64, start);
    b.or(start, bits)
}
