//! How TMA and the tensor cores arrange tiles in shared memory. The unit of it all is a chunk of 16 bytes.

pub(crate) const CHUNK_BYTES: u32 = 16;

/// Where a swizzle of `width` bytes puts the chunk at `address`. A width of 0 leaves it in place.
///
/// It acts on the absolute address, so the pattern repeats every `8 * width` bytes from address 0.
pub(crate) fn swizzled(address: u32, width: u32) -> u32 {
    address ^ (row_in_pattern(address, width) * CHUNK_BYTES)
}

/// Which 128 bytes of the swizzle's pattern an address is in.
pub(crate) fn row_in_pattern(address: u32, width: u32) -> u32 {
    address >> 7 & (width / CHUNK_BYTES).saturating_sub(1)
}

/// The instructions that read a descriptor. They agree on all fields but one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DescriptorKind {
    Wgmma,
    Tcgen05,
}

/// The swizzle's width in bytes, by its code in a descriptor's two highest bits.
const SWIZZLE_CODES: [u32; 4] = [0, 128, 64, 32];

/// The 64 bits by which `wgmma` and `tcgen05` find a matrix in shared memory. Its fields are in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct MatrixDescriptor {
    pub(crate) start: u32,
    pub(crate) leading: u32,
    pub(crate) stride: u32,
    /// How far the swizzle's pattern starts from a multiple of its period.
    pub(crate) pattern_offset: u32,
    pub(crate) swizzle: u32,
}

impl MatrixDescriptor {
    /// The width of the address and of each offset, which count chunks.
    pub(crate) const FIELD_BITS: u32 = 14;

    pub(crate) fn bits(self, kind: DescriptorKind) -> u64 {
        let field = |bytes: u32, shift: u32| u64::from(bytes / CHUNK_BYTES) << shift;
        let code = SWIZZLE_CODES.iter().position(|&width| width == self.swizzle).unwrap_or(0) as u64;
        let offsets = field(self.start, 0) | field(self.leading, 16) | field(self.stride, 32);
        offsets
            | u64::from(kind == DescriptorKind::Tcgen05) << 46
            | u64::from(self.pattern_offset / 128) << 49
            | code << 62
    }

    pub(crate) fn of_wgmma(bits: u64) -> Self {
        let field = |shift: u32| (bits >> shift & 0x3fff) as u32 * CHUNK_BYTES;
        let (pattern_offset, swizzle) = ((bits >> 49 & 7) as u32 * 128, SWIZZLE_CODES[(bits >> 62) as usize]);
        Self { start: field(0), leading: field(16), stride: field(32), pattern_offset, swizzle }
    }

    /// `None` for the swizzle of 32-byte units and for an absolute leading address, which `wgmma` does not have.
    pub(crate) fn of_tcgen05(bits: u64) -> Option<Self> {
        (bits & (1 << 61 | 1 << 52) == 0).then(|| Self::of_wgmma(bits))
    }

    /// In a matrix whose chunks run along K: the address of a chunk of a row of A, or of a column of B.
    pub(crate) fn k_major(self, line: u32, chunk: u32) -> u32 {
        let (pitch, step) = if self.swizzle == 0 { (CHUNK_BYTES, self.leading) } else { (self.swizzle, CHUNK_BYTES) };
        self.place(line / 8 * self.stride + line % 8 * pitch + chunk * step)
    }

    /// In a matrix whose chunks run along M or N: the address of a chunk at `k`.
    pub(crate) fn mn_major(self, k: u32, chunk: u32) -> u32 {
        self.place(match self.swizzle / CHUNK_BYTES {
            0 => k / 8 * self.leading + k % 8 * CHUNK_BYTES + chunk * self.stride,
            run => k / 8 * self.stride + k % 8 * self.swizzle + chunk / run * self.leading + chunk % run * CHUNK_BYTES,
        })
    }

    fn place(self, offset: u32) -> u32 {
        swizzled((self.start + offset).wrapping_sub(self.pattern_offset), self.swizzle)
            .wrapping_add(self.pattern_offset)
    }
}
