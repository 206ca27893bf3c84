//! The walk along K in which all threads copy the tiles, and all multiply them.

use super::loader::{Loader, Origin, Staged};
use super::{Matrix, Team, Tile, Work, remaining};
use crate::arch::SmVersion;
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{CmpOp, PtxType, Register};

/// Brings the tiles of A and B through a ring of stages in shared memory, with zeros beyond the matrices' edges.
///
/// It uses `cp.async` from sm_80 on, and before that goes through registers. Any alignment works.
#[derive(Debug, Clone, Copy)]
pub struct CopyPipeline {
    tiles: [Tile; 2],
    stages: u32,
    copies_async: bool,
}

impl CopyPipeline {
    /// For the tiles of A and B. Without `cp.async` more than two stages cannot help, so it then has two at most.
    ///
    /// # Errors
    /// Unless the tiles are equally deep and there are 1 to 16 stages.
    pub fn new(tiles: [Tile; 2], stages: u32, sm: SmVersion) -> Result<Self, Diagnostic> {
        super::shared_tile::require_ring(tiles, stages)?;
        let copies_async = sm.capabilities().has_cp_async;
        Ok(Self { tiles, stages: if copies_async { stages } else { stages.min(2) }, copies_async })
    }

    /// The stages that it has.
    pub const fn stages(&self) -> u32 {
        self.stages
    }

    /// The shared memory that it needs, aligned to 128 bytes.
    pub fn bytes(&self) -> u32 {
        self.stages * self.stage_bytes()
    }

    fn stage_bytes(&self) -> u32 {
        self.tiles[0].bytes() + self.tiles[1].bytes()
    }

    /// Emits the main loop over `k` elements. `multiply` gets the places of one step's tiles. Afterwards the shared
    /// memory is free.
    #[track_caller]
    pub fn run(
        &self,
        b: &mut BodyBuilder,
        team: &Team,
        inputs: [Matrix; 2],
        k: Register,
        multiply: impl FnOnce(&mut BodyBuilder, [Pointer; 2]),
    ) {
        self.walk(b, team, inputs, k, |b, places, _| multiply(b, places));
    }

    /// As [`run`](Self::run) for the part of K that the work has. `multiply` also gets how far along K it is.
    #[track_caller]
    pub fn run_on(
        &self,
        b: &mut BodyBuilder,
        (team, work): (&Team, &Work),
        inputs: [Matrix; 2],
        multiply: impl FnOnce(&mut BodyBuilder, [Pointer; 2], Register),
    ) {
        let Some(first) = work.first_k else { return self.walk(b, team, inputs, work.end_k, multiply) };
        let parts = [0, 1].map(|side| inputs[side].part(b, 1 - side, [first, work.end_k]));
        let length = remaining(b, first, work.end_k);
        self.walk(b, team, parts, length, |b, places, k| {
            let k = b.add(first, k);
            multiply(b, places, k);
        });
    }

    #[track_caller]
    fn walk(
        &self,
        b: &mut BodyBuilder,
        team: &Team,
        inputs: [Matrix; 2],
        k: Register,
        multiply: impl FnOnce(&mut BodyBuilder, [Pointer; 2], Register),
    ) {
        b.checked(self.tiles[0].require_lying_as(inputs[0]).and(self.tiles[1].require_lying_as(inputs[1])));
        b.phase("Where this thread writes the tiles");
        let mut loaders = [0, 1]
            .map(|side| Loader::new(b, ["A", "B"][side], self.tiles[side], inputs[side], team.thread, team.threads));
        loaders[0].keep_to(b, team.origin[0]);
        let walk = Walk { pipeline: *self, team: *team, loaders, k };
        let multiply = |b: &mut BodyBuilder, stage, k| {
            b.phase("Main loop: multiply");
            multiply(b, walk.places(stage), k);
        };
        match (self.stages, self.copies_async) {
            (1, _) => walk.single_stage(b, multiply),
            (_, true) => walk.async_stages(b, multiply),
            (_, false) => walk.double_buffer(b, multiply),
        }
    }
}

struct Walk {
    pipeline: CopyPipeline,
    team: Team,
    loaders: [Loader; 2],
    k: Register,
}

impl Walk {
    fn depth(&self) -> u32 {
        self.pipeline.tiles[0].depth
    }

    /// The tiles of A and B in the stage that starts at `stage`.
    fn places(&self, stage: Pointer) -> [Pointer; 2] {
        [stage, stage.offset(self.pipeline.tiles[0].bytes())]
    }

    fn origin(&self, side: usize, k: Register) -> Origin {
        self.pipeline.tiles[side].oriented(self.team.origin[side], k)
    }

    fn fetch(&self, b: &mut BodyBuilder, k: Register) -> [Staged; 2] {
        [0, 1].map(|side| self.loaders[side].fetch(b, self.origin(side, k)))
    }

    fn deliver(&self, b: &mut BodyBuilder, k: Register, stage: Pointer, staged: &[Staged; 2]) {
        (0..2).for_each(|side| {
            self.loaders[side].deliver(b, self.origin(side, k), self.places(stage)[side], &staged[side])
        });
    }

    fn load(&self, b: &mut BodyBuilder, k: Register, stage: Pointer) {
        let staged = self.fetch(b, k);
        self.deliver(b, k, stage, &staged);
    }

    /// The offsets of the stage to multiply and of the stage to fill, which is the one before it in the ring.
    fn ring(&self, b: &mut BodyBuilder) -> [Register; 2] {
        [0, self.pipeline.bytes() - self.pipeline.stage_bytes()].map(|offset| b.mov(PtxType::U32, offset))
    }

    fn turn_ring(&self, b: &mut BodyBuilder, [reading, filling]: [Register; 2]) {
        b.comment("the stage just read is the next to be filled");
        b.assign(filling, reading);
        let next = b.add(reading, self.pipeline.stage_bytes());
        let wraps = b.compare(CmpOp::Eq, next, self.pipeline.bytes());
        b.emit("selp.u32", (reading, 0, next, wraps));
    }

    fn single_stage(&self, b: &mut BodyBuilder, multiply: impl FnOnce(&mut BodyBuilder, Pointer, Register)) {
        b.phase("Main loop: load, and wait for it");
        b.for_range("k", 0, self.k, self.depth(), |b, k| {
            self.load(b, k, self.team.shared);
            if self.pipeline.copies_async {
                b.emit("cp.async.wait_all", ());
            }
            self.team.sync(b);
            multiply(b, self.team.shared, k);
            b.comment("every warp must have read the tiles before they are overwritten");
            self.team.sync(b);
        });
    }

    /// While one stage is multiplied, all the others are on their way.
    fn async_stages(&self, b: &mut BodyBuilder, multiply: impl FnOnce(&mut BodyBuilder, Pointer, Register)) {
        let (depth, ahead, shared) = (self.depth(), self.pipeline.stages - 1, self.team.shared);
        // A group is committed even when it is empty, so that counting groups stays right at the end of K.
        let load_if_needed = |b: &mut BodyBuilder, k, stage| {
            let needed = b.compare(CmpOp::Lt, k, self.k);
            b.if_then(needed, |b| self.load(b, k, stage));
            b.emit("cp.async.commit_group", ());
        };
        b.phase("Fill the pipeline");
        b.for_range("fill", 0, ahead, 1, |b, step| {
            let (k, stage) = (b.mul(step, depth), b.index(shared, step, self.pipeline.stage_bytes()));
            load_if_needed(b, k, stage);
        });
        let ring = self.ring(b);

        b.phase("Main loop: wait for the oldest stage, and refill the free one");
        b.for_range("k", 0, self.k, depth, |b, k| {
            b.emit("cp.async.wait_group", [ahead - 1]);
            b.comment("after this, all threads' copies are in, and nobody still reads the free stage");
            self.team.sync(b);
            let [reading, filling] = ring.map(|offset| b.index(shared, offset, 1));
            let k_ahead = b.add(k, ahead * depth);
            load_if_needed(b, k_ahead, filling);
            multiply(b, reading, k);
            self.turn_ring(b, ring);
        });
        b.comment("the epilogue reuses the tiles' memory");
        self.team.sync(b);
    }

    /// The next tiles travel to registers while these are multiplied.
    fn double_buffer(&self, b: &mut BodyBuilder, multiply: impl FnOnce(&mut BodyBuilder, Pointer, Register)) {
        b.phase("Fill the pipeline");
        let start = b.mov(PtxType::U32, 0);
        self.load(b, start, self.team.shared);
        self.team.sync(b);
        let ring = self.ring(b);

        b.phase("Main loop: start to load the next tiles");
        b.for_range("k", 0, self.k, self.depth(), |b, k| {
            let [reading, filling] = ring.map(|offset| b.index(self.team.shared, offset, 1));
            let next = b.add(k, self.depth());
            let staged = self.fetch(b, next);
            multiply(b, reading, k);
            b.phase("Main loop: store the next tiles");
            self.deliver(b, next, filling, &staged);
            self.team.sync(b);
            self.turn_ring(b, ring);
        });
    }
}
