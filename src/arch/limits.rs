//! What each chip can hold.

use super::{DEFAULT_SHARED_BYTES, MAX_CLUSTER_BLOCKS, SmVersion, TMEM_COLUMNS, Variant};

/// The resources of one streaming multiprocessor (SM).
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct ChipLimits {
    /// Resident warps.
    pub warps_per_sm: u32,
    /// Resident blocks.
    pub blocks_per_sm: u32,
    /// Bytes of shared memory.
    pub shared_per_sm: u32,
    /// Bytes of shared memory that one block can opt in to.
    pub shared_per_block: u32,
    /// A block's shared memory is rounded up to a multiple of this many bytes.
    pub shared_unit: u32,
    /// Named barriers of all resident blocks, on the chips where they can run out.
    pub barriers_per_sm: Option<u32>,
    /// Columns of tensor memory (TMEM); 0 on a chip without it.
    pub tmem_columns: u32,
    /// Blocks in a cluster, if the host allows a size that is not portable; 1 on a chip without clusters.
    pub cluster_blocks: u32,
}

impl ChipLimits {
    /// The bytes of shared memory that the driver takes for each block, on top of the kernel's own.
    pub const fn shared_reserved(self) -> u32 {
        self.shared_per_sm - self.shared_per_block
    }

    /// The blocks with so many bytes of shared memory that an SM has room for, unless they take none.
    pub(crate) fn blocks_by_shared(self, bytes: u64) -> Option<u32> {
        if bytes > self.shared_per_block.into() {
            return Some(0);
        }
        self.shared_per_sm.checked_div((bytes as u32 + self.shared_reserved()).next_multiple_of(self.shared_unit))
    }
}

impl SmVersion {
    /// The chip's resources.
    pub const fn limits(self) -> ChipLimits {
        let chip = self.figures();
        ChipLimits {
            warps_per_sm: chip.warps,
            blocks_per_sm: chip.blocks,
            shared_per_sm: chip.shared_kib * 1024,
            shared_per_block: chip.shared_kib * 1024 - chip.generation.shared_reserved,
            shared_unit: chip.generation.shared_unit,
            barriers_per_sm: chip.barriers,
            tmem_columns: if chip.has_tmem { TMEM_COLUMNS } else { 0 },
            cluster_blocks: if chip.has_clusters { MAX_CLUSTER_BLOCKS } else { 1 },
        }
    }

    /// The bytes of statically declared shared memory that ptxas allows a kernel.
    pub const fn static_shared_limit(self) -> u32 {
        match self.target().variant {
            Variant::Specific => self.limits().shared_per_block,
            Variant::Plain | Variant::Family => DEFAULT_SHARED_BYTES,
        }
    }
}
