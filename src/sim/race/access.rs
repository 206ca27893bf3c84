//! Accesses as the race detector is told of them and remembers them.

use crate::lanes::{self, Row};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::sim) enum Use {
    Read,
    StrongRead,
    #[default]
    Write,
    StrongWrite,
    /// A write of the value that an unordered write had already put there, which is harmless.
    Echo,
}

/// On whose behalf an instruction accesses memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum Role {
    /// Each lane for itself.
    Lanes,
    /// The warp as one, as in `ldmatrix`. This is ordered with all else that the warp does.
    Warp,
    /// Work that one lane starts and an agent finishes, perhaps in the order in which it was given.
    Agent { lane: usize, agent: usize, in_order: bool },
}

#[derive(Debug, Clone, Copy)]
pub(in crate::sim) struct Accessor {
    pub(in crate::sim) warp: usize,
    pub(in crate::sim) pc: u32,
    pub(in crate::sim) role: Role,
    pub(in crate::sim) is_strong: bool,
}

/// Some lanes' accesses to a cell.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::sim) struct Record {
    /// A warp or an agent.
    pub(in crate::sim) owner: u32,
    pub(in crate::sim) lanes: u32,
    pub(in crate::sim) pc: u32,
    pub(in crate::sim) used: Use,
    pub(super) is_whole: bool,
    pub(super) time: u32,
    /// One more than the place of the cell's next record.
    pub(super) next: u32,
}

/// The accesses of `size` bytes that a warp makes with one instruction. Lanes that are left out repeat an offset.
#[derive(Debug, Clone, Copy)]
pub(in crate::sim) struct Footprint {
    pub(in crate::sim) offsets: Row,
    pub(in crate::sim) lanes: u32,
    pub(in crate::sim) size: u32,
    pub(in crate::sim) lowest: u32,
    pub(in crate::sim) end: u32,
}

impl Footprint {
    pub(in crate::sim) fn new(offsets: &Row, lanes: u32, size: u32) -> Self {
        let offsets = lanes::row(|lane| offsets[if lanes::contains(lanes, lane) { lane } else { lanes::first(lanes) }]);
        let (lowest, highest) = offsets.iter().fold((u32::MAX, 0), |(low, high), &at| (low.min(at), high.max(at)));
        Self { offsets, lanes, size, lowest, end: highest + size }
    }
}

#[derive(Debug)]
pub(in crate::sim) enum Hazard {
    Uninitialised,
    Unordered(Record),
    /// The other access is asynchronous, and has not been waited for.
    Unfinished(Record),
}

/// A hazard, and the lane and offset that met it.
pub(in crate::sim) type Checked = Result<(), (Hazard, usize, u32)>;
