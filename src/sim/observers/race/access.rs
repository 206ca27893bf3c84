//! Accesses as the race detector is told of them and remembers them.

use super::clock::Clock;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Use {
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
pub(super) enum Role {
    /// Each lane for itself.
    Lanes,
    /// The warp as one, as in `ldmatrix`. This is ordered with all else that the warp does.
    Warp,
    /// Work that one lane starts and an agent finishes, perhaps in the order in which it was given.
    Agent { lane: usize, agent: usize, in_order: bool },
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Accessor {
    pub(super) warp: usize,
    pub(super) pc: u32,
    pub(super) role: Role,
    pub(super) is_strong: bool,
}

/// Some lanes' accesses to a cell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Record {
    /// A warp or an agent.
    pub(super) owner: u32,
    pub(super) lanes: u32,
    pub(super) pc: u32,
    pub(super) used: Use,
    pub(super) is_whole: bool,
    pub(super) time: u32,
}

impl Record {
    /// The lanes whose access a clock does not know.
    pub(super) fn unknown_to(&self, clock: &Clock) -> u32 {
        self.beyond(clock.known_lanes(self.owner as usize, self.time))
    }

    /// The lanes that are left if these are known. One stands for all in an access by the whole warp.
    pub(super) fn beyond(&self, known: u32) -> u32 {
        if self.is_whole && known != 0 { 0 } else { self.lanes & !known }
    }
}

impl Accessor {
    /// The lane whose knowledge counts for an access by this one.
    pub(super) fn lane(&self, lane: usize) -> usize {
        if let Role::Agent { lane, .. } = self.role { lane } else { lane }
    }
}

#[derive(Debug)]
pub(super) enum Hazard {
    Unordered(Record),
    /// The other access is asynchronous, and has not been waited for.
    Unfinished(Record),
}

/// A hazard, and the lane and offset that met it.
pub(super) type Checked = Result<(), (Hazard, usize, u32)>;
