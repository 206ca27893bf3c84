//! A thread's place in its CTA, and the CTA's in its cluster.

use super::allocator::SHARED;
use super::div_rem;
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, Register, SpecialReg};

/// A one-dimensional block, as one of its threads sees it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Cta {
    /// `%tid.x`.
    pub thread: Register,
    /// The thread's warp.
    pub warp: Register,
    /// The thread's lane in that warp.
    pub lane: Register,
    /// Where the regions of the [`SharedAllocator`](super::SharedAllocator) count from.
    pub shared: Pointer,
    /// 0 or 1, if the cluster is a pair.
    pub rank: Option<Register>,
}

impl Cta {
    /// One without a cluster, whose shared memory has been [declared](super::SharedAllocator::declare).
    #[track_caller]
    pub fn new(b: &mut BodyBuilder) -> Self {
        let shared = b.address_of(SHARED);
        Self::with_memory(b, shared)
    }

    /// The same for a kernel that is launched in clusters of two.
    #[track_caller]
    pub fn in_pair(b: &mut BodyBuilder) -> Self {
        Self { rank: Some(b.special(SpecialReg::ClusterCtaRank)), ..Self::new(b) }
    }

    pub(crate) fn with_memory(b: &mut BodyBuilder, shared: Pointer) -> Self {
        let thread = b.thread_id_x();
        let (warp, lane) = div_rem(b, thread, WARP_SIZE);
        Self { thread, warp, lane, shared, rank: None }
    }

    /// The CTAs of its cluster.
    pub const fn cluster(&self) -> u32 {
        if self.rank.is_some() { 2 } else { 1 }
    }

    /// Waits for every thread of the cluster.
    pub fn sync(&self, b: &mut BodyBuilder) {
        if self.rank.is_none() {
            return b.bar_sync(0);
        }
        b.emit("barrier.cluster.arrive", ());
        b.emit("barrier.cluster.wait", ());
    }

    /// Has one thread `initialise` the mbarriers. A [`sync`](Self::sync) must follow.
    pub fn set_up(&self, b: &mut BodyBuilder, initialise: impl FnOnce(&mut BodyBuilder)) {
        let is_first = b.compare(CmpOp::Eq, self.thread, 0);
        b.if_then(is_first, |b| {
            initialise(b);
            b.comment("TMA is another proxy, and must see them too");
            b.emit("fence.proxy.async.shared::cta", ());
            if self.rank.is_some() {
                b.emit("fence.mbarrier_init.release.cluster", ());
            }
        });
    }
}
