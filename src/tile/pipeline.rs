//! A ring of stages between a producer and its consumers.

use super::{Cta, Region, SharedAllocator, TmemTile};
use crate::builder::{BodyBuilder, Pointer, SINK};
use crate::ir::{CmpOp, PtxType, Register};

const MBARRIER_BYTES: u32 = 8;

/// Two mbarriers for each stage: one completes when the stage is *full*, and one when it is *empty* again.
///
/// It holds neither the data, which is any [`Region`] with a copy for each stage, nor a position. That is a
/// [`PipelineState`], which the caller keeps from one tile to the next.
#[derive(Debug, Clone, Copy)]
pub struct Pipeline {
    barriers: Region,
    stages: u32,
    is_refilled: bool,
}

/// The stage at which one side of a [`Pipeline`] stands.
#[derive(Debug, Clone, Copy)]
pub struct PipelineState {
    pipeline: Pipeline,
    cta: Cta,
    is_producer: bool,
    stays: bool,
    index: Register,
    parity: Register,
}

impl Pipeline {
    /// Allocates the mbarriers of so many stages, which are kept within 1 to 32.
    pub fn new(shared: &mut SharedAllocator, stages: u32) -> Self {
        let stages = stages.clamp(1, 32);
        Self { barriers: shared.alloc(2 * stages, MBARRIER_BYTES, MBARRIER_BYTES), stages, is_refilled: true }
    }

    /// One stage that is filled only once. It has no empty mbarrier: the producer does not wait, and nobody gives it back.
    pub fn once(shared: &mut SharedAllocator) -> Self {
        Self { barriers: shared.alloc(1, MBARRIER_BYTES, MBARRIER_BYTES), stages: 1, is_refilled: false }
    }

    /// Its stages.
    pub const fn stages(&self) -> u32 {
        self.stages
    }

    /// For [`Cta::set_up`]: a stage is full after the first number of arrivals, and empty after the second.
    pub fn initialise(&self, b: &mut BodyBuilder, cta: &Cta, arrivals: [u32; 2]) {
        for index in 0..self.stages << u32::from(self.is_refilled) {
            b.emit(
                "mbarrier.init.shared.b64",
                (self.barriers.nth(index).at(cta), arrivals[(index / self.stages) as usize]),
            );
        }
    }

    /// Where the side starts that fills the stages.
    pub fn producer(&self, b: &mut BodyBuilder, cta: &Cta) -> PipelineState {
        if self.is_refilled {
            b.comment("a new mbarrier counts parity 1 as over, so the first round does not wait");
        }
        self.start(b, cta, true)
    }

    /// Where a side starts that empties them.
    pub fn consumer(&self, b: &mut BodyBuilder, cta: &Cta) -> PipelineState {
        self.start(b, cta, false)
    }

    /// Where a consumer starts that keeps to one stage, which is its own.
    pub fn consumer_of(&self, b: &mut BodyBuilder, cta: &Cta, stage: Register) -> PipelineState {
        let parity = b.mov(PtxType::U32, 0);
        PipelineState { pipeline: *self, cta: *cta, is_producer: false, stays: true, index: stage, parity }
    }

    fn start(&self, b: &mut BodyBuilder, cta: &Cta, is_producer: bool) -> PipelineState {
        let (index, parity) = (b.mov(PtxType::U32, 0), b.mov(PtxType::U32, u32::from(is_producer)));
        PipelineState { pipeline: *self, cta: *cta, is_producer, stays: self.stages == 1, index, parity }
    }
}

impl PipelineState {
    /// This stage's copy of a region.
    pub fn place(&self, b: &mut BodyBuilder, region: Region) -> Pointer {
        region.index(b, &self.cta, self.index)
    }

    /// This stage's copy of so many columns of tensor memory.
    pub fn tile(&self, b: &mut BodyBuilder, first: TmemTile, columns: u32) -> TmemTile {
        if self.pipeline.stages == 1 { first } else { first.index(b, self.index, columns) }
    }

    fn barrier(&self, b: &mut BodyBuilder, is_empty: bool) -> Pointer {
        self.place(b, self.pipeline.barriers.nth(if is_empty { self.pipeline.stages } else { 0 }))
    }

    /// The mbarrier at which this side arrives when it has done with the stage: the producer's is the full one.
    pub fn signal(&self, b: &mut BodyBuilder) -> Pointer {
        self.barrier(b, !self.is_producer)
    }

    /// Waits until the stage is this side's: empty for the producer, and full for a consumer.
    pub fn wait(&self, b: &mut BodyBuilder) {
        if self.is_producer && !self.pipeline.is_refilled {
            return;
        }
        let barrier = self.barrier(b, self.is_producer);
        b.wait_for_phase(barrier, self.parity);
    }

    /// The producer's arrival, after which the stage is full as soon as TMA has brought so many bytes.
    pub fn expect(&self, b: &mut BodyBuilder, bytes: u32) {
        let full = self.signal(b);
        b.emit("mbarrier.arrive.expect_tx.shared.b64", (SINK, full, bytes));
    }

    /// One arrival for the whole warp, in each of the first so many `ctas` of the cluster.
    pub fn arrive(&self, b: &mut BodyBuilder, ctas: u32) {
        if !self.is_producer && !self.pipeline.is_refilled {
            return;
        }
        let (signals, own) = (b.compare(CmpOp::Lt, self.cta.lane, ctas), self.signal(b));
        b.when(signals, |b| match self.cta.rank {
            None => b.emit("mbarrier.arrive.shared.b64", (SINK, own)),
            Some(_) => {
                let theirs = b.in_block(own, self.cta.lane);
                b.emit("mbarrier.arrive.shared::cluster.b64", (SINK, theirs));
            }
        });
    }

    /// Has the tensor core arrive for this side, in both CTAs of a pair, when this thread's `tcgen05` MMAs so far are over.
    pub fn commit(&self, b: &mut BodyBuilder) {
        let (barrier, arrival) = (self.signal(b), "mbarrier::arrive::one.shared::cluster");
        if self.cta.rank.is_none() {
            return b.emit(["tcgen05.commit.cta_group::1", arrival, "b64"], [barrier]);
        }
        let both = b.mov(PtxType::B16, 0b11);
        b.emit(["tcgen05.commit.cta_group::2", arrival, "multicast::cluster.b64"], (barrier, both));
    }

    /// Goes on to the next stage.
    pub fn advance(&self, b: &mut BodyBuilder) {
        if !self.pipeline.is_refilled {
            return;
        } else if self.stays {
            return b.emit("xor.b32", (self.parity, self.parity, 1));
        }
        b.comment("the next stage; each round of the ring has the other parity");
        let next = b.add(self.index, 1);
        let wraps = b.compare(CmpOp::Eq, next, self.pipeline.stages);
        b.emit("selp.u32", (self.index, 0, next, wraps));
        b.when(wraps, |b| b.emit("xor.b32", (self.parity, self.parity, 1)));
    }

    /// The stage before this one, to arrive at when MMAs that were left running are over.
    #[must_use]
    pub fn previous(&self, b: &mut BodyBuilder) -> Self {
        let (wraps, before) = (b.compare(CmpOp::Eq, self.index, 0), b.sub(self.index, 1));
        Self { index: b.select(PtxType::U32, wraps, self.pipeline.stages - 1, before), ..*self }
    }
}
