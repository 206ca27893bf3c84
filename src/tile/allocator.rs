//! The places of tiles and mbarriers in a CTA's dynamic shared memory.

use super::Cta;
use crate::builder::{Bodies, BodyBuilder, KernelBuilder, Pointer};
use crate::ir::Register;

/// The name of the variable.
pub(super) const SHARED: &str = "tiles";

/// Hands out shared memory before the kernel is built, so that its size is known to the launch.
#[derive(Debug, Clone, Copy, Default)]
pub struct SharedAllocator {
    bytes: u32,
    alignment: u32,
}

/// One thing in shared memory, or a row of equal ones, such as a tile for each stage.
#[derive(Debug, Clone, Copy)]
pub struct Region {
    offset: u32,
    stride: u32,
}

impl SharedAllocator {
    /// Room for `copies` things of so many `bytes`, each at a multiple of `alignment`.
    pub fn alloc(&mut self, copies: u32, bytes: u32, alignment: u32) -> Region {
        let aligned = |bytes: u32| bytes.checked_next_multiple_of(alignment.max(1)).unwrap_or(u32::MAX);
        let region = Region { offset: aligned(self.bytes), stride: aligned(bytes) };
        self.bytes = region.offset.saturating_add(copies.saturating_mul(region.stride));
        self.alignment = self.alignment.max(alignment);
        region
    }

    /// The first so many `bytes` again, for when what has been allocated so far is no longer needed.
    pub fn reuse(&mut self, bytes: u32) -> Region {
        self.bytes = self.bytes.max(bytes);
        Region { offset: 0, stride: bytes }
    }

    /// The dynamic shared memory to launch with.
    pub const fn bytes(&self) -> u32 {
        self.bytes
    }

    /// Declares the memory, in which a [`Cta`] then finds the regions.
    pub fn declare<'a>(&self, kernel: KernelBuilder<Bodies<'a>>) -> KernelBuilder<Bodies<'a>> {
        kernel.dynamic_shared_mem(SHARED, self.alignment.max(1))
    }
}

impl Region {
    /// The address of its first copy.
    pub fn at(self, cta: &Cta) -> Pointer {
        cta.shared.offset(self.offset)
    }

    /// The address of the copy with this number.
    pub fn index(self, b: &mut BodyBuilder, cta: &Cta, copy: Register) -> Pointer {
        b.index(self.at(cta), copy, self.stride)
    }

    /// The same from this copy on.
    #[must_use]
    pub const fn nth(self, copy: u32) -> Self {
        Self { offset: self.offset.saturating_add(copy.saturating_mul(self.stride)), ..self }
    }
}
