//! What the executor tells its observers.

use super::program::Probe;
use super::recording::{MbarrierPhase, Piece};
use crate::isa::{Access, MemoryOrder, Queue, Scope};
use crate::lanes::{self, Row, Slot};
use crate::types::MemorySpace;

/// The warp, by its number in the cluster, and the operation that an event is of.
#[derive(Debug, Clone, Copy)]
pub(super) struct Origin {
    pub(super) warp: usize,
    pub(super) pc: u32,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Event<'a> {
    /// A cluster begins. What an observer kept of the one before no longer holds.
    Start,
    /// All of its threads have ended.
    End,
    /// It comes before the bytes change.
    Shared(&'a Footprint, &'a Touch<'a>),
    Global(&'a GlobalFootprint, &'a Touch<'a>),
    /// So many bytes of shared memory move for an instruction that has no address for each lane.
    Tile {
        bytes: u32,
    },
    Fence {
        lanes: u32,
        fence: Fence,
    },
    /// `bar.warp.sync`
    WarpBarrier {
        lanes: u32,
    },
    /// An mbarrier is initialised.
    Reset(Barrier),
    /// These lanes are at an instruction for a barrier of their block. It comes before their warp arrives.
    Reach {
        barrier: Barrier,
        lanes: u32,
    },
    Arrive {
        barrier: Barrier,
        lanes: u32,
        is_relaxed: bool,
        scope: Scope,
    },
    /// A phase of an mbarrier or of the cluster's barrier is complete.
    Complete(Barrier),
    /// These lanes have seen that.
    Pass {
        barrier: Barrier,
        lanes: u32,
        is_relaxed: bool,
    },
    /// A barrier of the block is complete, and lets go of the warps that have a bit. It may have waited for all that run.
    Release {
        barrier: Barrier,
        warps: u32,
        is_for_all: bool,
    },
    /// A `wgmma` begins to write these rows.
    Accumulate(&'a [Slot]),
    /// A queue's open group is closed.
    Commit(QueueId),
    /// These lanes have waited for a queue's first so many groups.
    Wait {
        queue: QueueId,
        groups: usize,
        lanes: u32,
    },
    /// The completion of its first so many groups counts on a barrier.
    Signal {
        queue: QueueId,
        groups: usize,
        barrier: Barrier,
    },
    /// These lanes have reached a place at which an observer asked to look.
    Probe(&'a Probe, u32),
    /// Only a run that is recorded has these.
    Note(&'a Note<'a>),
    /// Only a run that is surveyed has these.
    Cue(&'a Cue<'a>),
}

/// What only a model of time needs to know.
#[derive(Debug)]
pub(super) enum Cue<'a> {
    /// The ranges of global memory that a bulk copy reads or writes.
    Runs {
        runs: &'a [(u64, u32)],
        is_read: bool,
    },
    /// It brings so many bytes to a block, which count on the mbarrier at this offset.
    Delivery {
        mbarrier: u32,
        rank: u8,
        bytes: u32,
    },
    /// A lane will arrive at this mbarrier once its `cp.async` have landed.
    Promise(u32),
    FailedTest,
    /// The lanes read so many different constants.
    Constants(u8),
    /// What a `tcgen05.mma` makes in each of so many blocks.
    Product {
        rows: u16,
        columns: u16,
        blocks: u8,
    },
}

/// What only a recording needs to know.
#[derive(Debug)]
pub(super) enum Note<'a> {
    /// After a probe: the lanes in which a row of its operands is undefined.
    Undefined(Slot, u32),
    /// A bulk copy is about to move the chunks at these offsets. Each run has its far address, in the generic space, its
    /// size, and its place among their bytes.
    Copy {
        chunks: &'a [u32],
        runs: Vec<(u64, u32, usize)>,
        comes_in: bool,
        lane: usize,
    },
    /// The bytes of such a copy have arrived.
    Landed(&'a [u32]),
    Mbarrier(MbarrierPhase),
    Product(Piece),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Fence {
    /// Of any state space, unless it is a proxy fence that names one.
    Memory(MemoryOrder, MemorySpace),
    Wgmma,
    BeforeThreadSync,
    AfterThreadSync,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Barrier {
    Named {
        rank: usize,
        number: usize,
    },
    Cluster,
    /// By its offset.
    Mbarrier(u32),
}

/// One queue of asynchronous work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct QueueId {
    pub(super) kind: Queue,
    /// Its warp, or the offset of its mbarrier.
    pub(super) owner: usize,
    /// 0 unless each lane has a queue of its own.
    pub(super) lane: usize,
}

impl QueueId {
    pub(super) fn new(kind: Queue, owner: usize) -> Self {
        Self { kind, owner, lane: 0 }
    }
}

/// What an access does, and how.
#[derive(Debug, Clone, Copy)]
pub(super) struct Touch<'a> {
    pub(super) access: Access,
    pub(super) route: Route,
    pub(super) order: MemoryOrder,
    /// A bit for each of a lane's first words that is read and then used. Others may be padding.
    pub(super) used_words: u8,
    pub(super) stored: Stored<'a>,
}

impl<'a> Touch<'a> {
    #[inline(always)]
    pub(super) fn new(access: Access, route: Route, order: MemoryOrder) -> Self {
        Self { access, route, order, used_words: u8::MAX, stored: Stored::Unknown }
    }

    #[inline(always)]
    pub(super) fn storing(self, stored: Stored<'a>) -> Self {
        Self { stored, ..self }
    }
}

/// Who makes an access.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// Each lane for itself, as in `ld`, `st` and `red`.
    Lanes,
    /// The same for `atom`, whose lanes get the old value.
    Exchange,
    /// `ldmatrix` or `stmatrix`, where a lane names a row for the whole warp.
    Matrix,
    /// The warp as one, as for a `wmma` tile.
    Warp,
    /// `cp.async` is issued, and later lands.
    CopyIssue,
    CopyLanding,
    /// An operation on an mbarrier, whose bytes these are.
    Mbarrier,
    /// One lane for a whole range, such as a tensor map.
    Range {
        lane: usize,
    },
    /// A queue, on behalf of one lane.
    Queued {
        queue: QueueId,
        lane: usize,
    },
    /// `tcgen05.dealloc`. Another block may get the columns at once, so it counts as a write.
    Dealloc,
}

/// The values that a store writes.
#[derive(Debug, Clone, Copy)]
pub(super) enum Stored<'a> {
    Unknown,
    /// A row for each word.
    Rows(&'a [Slot]),
    /// With the distance from one lane's to the next's.
    Bytes(&'a [u8], usize),
}

/// Accesses of `size` bytes to the shared and tensor memory of a cluster. Lanes that are left out repeat an offset.
#[derive(Debug, Clone, Copy)]
pub(super) struct Footprint {
    pub(super) offsets: Row,
    pub(super) lanes: u32,
    pub(super) size: u32,
    pub(super) lowest: u32,
    pub(super) end: u32,
}

impl Footprint {
    #[inline(always)]
    pub(super) fn new(offsets: &Row, lanes: u32, size: u32) -> Self {
        let offsets = lanes::row(|lane| offsets[if lanes::contains(lanes, lane) { lane } else { lanes::first(lanes) }]);
        let (lowest, highest) = offsets.iter().fold((u32::MAX, 0), |(low, high), &at| (low.min(at), high.max(at)));
        Self { offsets, lanes, size, lowest, end: highest + size }
    }

    /// Whether all lanes have the same offset.
    #[inline(always)]
    pub(super) fn is_one_place(&self) -> bool {
        self.end - self.lowest == self.size
    }

    pub(super) fn of_lane(lane: usize, offset: u32, size: u32) -> Self {
        Self { offsets: [offset; 32], lanes: 1 << lane, size, lowest: offset, end: offset + size }
    }
}

/// Accesses of `size` bytes to global memory.
#[derive(Debug, Clone, Copy)]
pub(super) struct GlobalFootprint {
    pub(super) addresses: [u64; 32],
    pub(super) lanes: u32,
    pub(super) size: u32,
}
