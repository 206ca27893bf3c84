//! Accesses as the race detector is told of them and remembers them.

use super::clock::Clock;
use crate::isa::Scope;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    #[default]
    Write,
    /// A plain write of the value that an unordered one had already put there, which is harmless.
    Echo,
}

/// How an access takes part in the memory model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Strength {
    /// `None` if it is plain.
    pub(super) scope: Option<Scope>,
    /// Whether it is a volatile store, or a volatile load of something other than a flag.
    pub(super) is_volatile: bool,
}

impl Strength {
    #[inline(always)]
    pub(super) fn is_strong(self) -> bool {
        self.scope.is_some()
    }

    /// Whether the two cannot race, if `common` is the narrowest scope that has both threads.
    pub(super) fn matches(self, other: Self, common: Scope) -> bool {
        self.scope.min(other.scope) >= Some(common)
    }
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
    pub(super) strength: Strength,
}

/// Some lanes' accesses to a cell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Record {
    /// A warp or an agent.
    pub(super) owner: u32,
    pub(super) lanes: u32,
    pub(super) pc: u32,
    pub(super) time: u32,
    pub(super) used: Use,
    pub(super) strength: Strength,
    pub(super) is_whole: bool,
}

impl Record {
    /// The lanes whose access a clock does not know. `cluster` is theirs, unless that is the clock's own.
    pub(super) fn unknown_to(&self, clock: &Clock, cluster: Option<u32>) -> u32 {
        let times = cluster.map_or(Some(&clock.own), |cluster| clock.remote.get(cluster));
        self.beyond(times.map_or(0, |times| times.known_lanes(self.owner as usize, self.time)))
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

    pub(super) fn record(&self, lane: usize, used: Use, time: u32) -> Record {
        let (owner, lanes) = match self.role {
            Role::Lanes => (self.warp, 1 << lane),
            Role::Warp => (self.warp, 1),
            Role::Agent { agent, .. } => (agent, 1),
        };
        let is_whole = self.role != Role::Lanes;
        Record { owner: owner as u32, lanes, pc: self.pc, time, used, strength: self.strength, is_whole }
    }
}

/// What is wrong between an access and an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    Unordered,
    /// The earlier is asynchronous, and has not been waited for.
    Unfinished,
    /// Both are volatile, so they do not race, but the value read depends on timing.
    Volatile,
    /// They are ordered, but the later reads through the async proxy, with no fence for that.
    Unproxied,
    /// The same for a tensor map.
    StaleMap,
    /// They are ordered, but the later reads through a cache that does not see writes.
    NotCoherent,
    /// The later overwrites what another block has read, after waiting for a flag without the fences.
    Overwritten,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Cell {
    /// An offset in the cluster's shared and tensor memory.
    Shared(u32),
    Global(u64),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Hazard {
    pub(super) flaw: Flaw,
    /// The earlier access.
    pub(super) other: Record,
    /// Its cluster, if that is another.
    pub(super) cluster: Option<u32>,
    /// The lane that met it.
    pub(super) lane: usize,
    pub(super) cell: Cell,
}

pub(super) type Checked = Result<(), Hazard>;
