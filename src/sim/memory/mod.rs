//! The address map.
//!
//! The upper half of a generic address names a window: one for each of shared, local, parameter and constant
//! memory, and sixteen for each buffer. So one comparison tells whether a warp's addresses lie in one buffer, and a stray
//! index never lands in another.

mod allocation;
mod global;
mod heap;
mod local;
mod pages;
mod symbols;

pub(super) use allocation::Allocation;
pub(super) use global::Global;
pub(super) use local::{Local, Plane};
pub(super) use pages::ByteMarks;
pub(super) use symbols::{Symbols, identity};

pub(super) use crate::layout::tmem::{COLUMNS as TMEM_COLUMNS, LANES as TMEM_LANES};
use crate::types::MemorySpace;

pub(super) const SHARED_WINDOW: u32 = 0x10;
pub(super) const LOCAL_WINDOW: u32 = 0x20;
pub(super) const PARAMETER_WINDOW: u32 = 0x30;
pub(super) const CONSTANT_WINDOW: u32 = 0x40;
/// Function pointers.
pub(super) const CODE_WINDOW: u32 = 0x50;
pub(super) const FIRST_GLOBAL_WINDOW: u32 = 0x100;
pub(super) const WINDOW_STEP: u32 = 0x10;

/// As on the hardware, the first KiB of shared memory is not the kernel's.
pub(super) const SHARED_START: u32 = 1024;
/// The top byte of a shared address is its block's rank, as on the hardware. CUTLASS clears bit 24 to name the even
/// block of a pair.
pub(super) const RANK_SHIFT: u32 = 24;
pub(super) const LOCAL_START: u32 = 4096;
/// Bytes between local variables, and before a frame, so that an overrun is seen.
pub(super) const LOCAL_GAP: u32 = 256;
/// Bytes of local memory and call stack for each thread.
pub(super) const MAX_STACK_BYTES: usize = 512 << 10;
/// Parameter addresses below this are those of device functions, which lie in local memory.
pub(super) const PARAMETER_START: u32 = 0x4000_0000;
pub(super) const CONSTANT_START: u32 = 256;

/// The window of a state space other than global memory.
pub(super) fn window_of(space: MemorySpace) -> Option<u32> {
    match space {
        MemorySpace::Shared | MemorySpace::SharedCluster => Some(SHARED_WINDOW),
        MemorySpace::Local => Some(LOCAL_WINDOW),
        MemorySpace::Param => Some(PARAMETER_WINDOW),
        MemorySpace::Constant => Some(CONSTANT_WINDOW),
        _ => None,
    }
}

/// The generic form of an address in `space`.
pub(super) fn generic(space: MemorySpace, address: u64) -> u64 {
    window_of(space).map_or(address, |window| u64::from(window) << 32 | address & u64::from(u32::MAX))
}

/// The addresses of a variable.
#[derive(Debug, Clone)]
pub(super) struct Region {
    pub(super) name: String,
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Region {
    pub(super) fn distance(&self, address: u32) -> i64 {
        let address = i64::from(address as i32);
        (i64::from(self.start) - address).max(address + 1 - i64::from(self.end)).max(0)
    }
}

/// The variables of one state space, by address.
#[derive(Debug, Default)]
pub(super) struct Regions(Vec<Region>);

impl Regions {
    /// Whether one variable holds all the bytes from `first` to `last + size`.
    #[inline(always)]
    pub(super) fn hold(&self, first: u32, last: u32, size: u32) -> bool {
        let region = match &self.0[..] {
            few @ ([_] | [_, _] | [_, _, _]) => few.iter().find(|region| region.end > first),
            many => many.get(many.partition_point(|region| region.end <= first)),
        };
        region.is_some_and(|region| region.start <= first && u64::from(last) + u64::from(size) <= region.end.into())
    }

    pub(super) fn nearest(&self, address: u32) -> Option<&Region> {
        self.0.iter().min_by_key(|region| region.distance(address))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Region> {
        self.0.iter()
    }

    pub(super) fn end(&self) -> u32 {
        self.0.last().map_or(0, |region| region.end)
    }
}

/// Memory that a kernel only reads: its parameters, or its constants.
#[derive(Debug, Default)]
pub(super) struct ReadOnly {
    pub(super) regions: Regions,
    start: u32,
    bytes: Vec<u8>,
}

impl ReadOnly {
    pub(super) fn get(&self, address: u32, size: u32) -> Option<&[u8]> {
        let is_held = self.regions.hold(address, address, size);
        is_held.then(|| &self.bytes[(address - self.start) as usize..][..size as usize])
    }

    /// The word at an aligned address. Bytes past the last variable are zero.
    #[inline(always)]
    pub(super) fn word(&self, address: u32) -> u32 {
        let bytes = &self.bytes[(address - self.start) as usize..];
        bytes.first_chunk().map_or_else(
            || bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)),
            |&word| u32::from_le_bytes(word),
        )
    }

    /// Appends a variable of zeros, and gives its address.
    fn place(&mut self, name: &str, size: usize, alignment: usize) -> u32 {
        let start = (self.start as usize + self.bytes.len()).next_multiple_of(alignment);
        self.bytes.resize(start - self.start as usize + size, 0);
        self.regions.0.push(Region { name: name.to_owned(), start: start as u32, end: (start + size) as u32 });
        start as u32
    }

    fn fill(&mut self, address: u32, bytes: &[u8]) {
        self.bytes[(address - self.start) as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}
