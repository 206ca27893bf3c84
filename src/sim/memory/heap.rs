//! What `malloc` has given out. No address is used twice, so a use after `free` is seen.

use std::collections::BTreeMap;

/// CUDA's.
const DEFAULT_BYTES: u64 = 8 << 20;
/// Between blocks, so that an overrun is seen.
const GAP: u64 = 256;
const ALIGNMENT: u64 = 16;

#[derive(Default)]
pub(in crate::sim) struct Heap {
    /// The sizes of those in use, by their offsets.
    blocks: BTreeMap<u64, u64>,
    used: u64,
    end: u64,
    /// Its size, if that is not the default.
    pub(in crate::sim) bytes: Option<u64>,
}

impl Heap {
    /// The offset of a new block, which lies below `limit`.
    pub(in crate::sim) fn allocate(&mut self, size: u64, limit: u64) -> Option<u64> {
        let start = (self.end + GAP).next_multiple_of(ALIGNMENT);
        (size <= self.bytes.unwrap_or(DEFAULT_BYTES).saturating_sub(self.used) && start.saturating_add(size) <= limit)
            .then(|| {
                (self.used, self.end) = (self.used + size, start + size);
                self.blocks.insert(start, size);
                start
            })
    }

    /// Says whether there was such a block.
    pub(in crate::sim) fn free(&mut self, offset: u64) -> bool {
        self.blocks.remove(&offset).inspect(|size| self.used -= size).is_some()
    }

    /// The offset and the size of the block in use that an offset lies in, or in the gap after.
    pub(in crate::sim) fn block_at(&self, offset: u64) -> Option<(u64, u64)> {
        let (&start, &size) = self.blocks.range(..=offset).next_back()?;
        (offset < start + size + GAP).then_some((start, size))
    }
}
