//! The kernel's outline: set up, fill the pipeline, walk along K, write out.

use super::plan::Plan;
use super::{MatrixLayout, epilogue, fma, mma};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, PtxType, Register};
use crate::templates::parts::loader::{Loader, Matrix, Origin, Staged};
use crate::templates::parts::tile::Cursor;
use crate::templates::parts::warp_mma::{self, Sums};
use crate::templates::parts::{div_rem, math, tile_origin};

pub(super) const SHARED: &str = "tiles";

/// Where a thread stands. Pairs are along M and N.
pub(super) struct Place {
    pub(super) thread: Register,
    /// The block's tile in C.
    pub(super) block_start: [Register; 2],
    /// The warp's tile in the block's.
    pub(super) warp_start: [Register; 2],
    /// The lane's first element in the warp's tile.
    pub(super) lane_start: [Register; 2],
}

struct Pipeline<'a> {
    plan: &'a Plan,
    shared: Pointer,
    loaders: [Loader; 2],
    block_start: [Register; 2],
    /// Where this thread starts to read each tile.
    read_offsets: [Register; 2],
    sums: Sums,
    k: Register,
}

pub(super) fn body(b: &mut BodyBuilder, plan: &Plan) {
    let gemm = &plan.gemm;
    b.phase("Arguments");
    let [m, n, k] = ["m", "n", "k"].map(|name| b.load_param_u32(name));
    let mut matrix = |name, pitch, layout, (rows, columns), element_bytes| {
        let extents = if layout == MatrixLayout::Row { (rows, columns) } else { (columns, rows) };
        Matrix { start: b.global_param(name), pitch: b.load_param_u32(pitch), extents, element_bytes }
    };
    let inputs = [
        matrix("a", "lda", gemm.layout_a, (m, k), gemm.dtype.bytes()),
        matrix("b", "ldb", gemm.layout_b, (k, n), gemm.dtype.bytes()),
    ];
    let c = matrix("c", "ldc", gemm.layout_c, (m, n), gemm.output_dtype().bytes());

    b.phase("This block's tile of C, this warp's part of it, and this lane's");
    let block_start = tile_origin(b, n, [gemm.tile_m, gemm.tile_n]);
    let thread = b.thread_id_x();
    let (warp, lane) = div_rem(b, thread, WARP_SIZE);
    let (warp_place, lane_place): ([_; 2], [_; 2]) =
        (div_rem(b, warp, gemm.warps_n).into(), div_rem(b, lane, plan.spreads[1].lanes).into());
    let warp_start = [0, 1].map(|side| b.mul(warp_place[side], plan.spreads[side].extent));
    let lane_start = [0, 1].map(|side| b.mul(lane_place[side], plan.spreads[side].run));

    b.phase("Where this thread writes the tiles, and where it reads them");
    let shared = b.address_of(SHARED);
    let loaders =
        [0, 1].map(|side| Loader::new(b, ["A", "B"][side], plan.tiles[side], inputs[side], thread, plan.threads));
    let read_offsets = [0, 1].map(|side| {
        b.comment(&format!("{}: this lane's first read", ["A", "B"][side]));
        if plan.uses_tensor_cores {
            return warp_mma::first_offset(b, plan.tiles[side], side == 0, warp_start[side], lane);
        }
        let start = b.add(warp_start[side], lane_start[side]);
        fma::first_offset(b, plan.tiles[side], start)
    });

    b.phase("Clear the sums");
    let (ty, [rows, columns]) = (gemm.dtype.computed().stored(), plan.spreads.each_ref().map(|spread| spread.count()));
    let sums = (0..rows).map(|_| (0..columns).map(|_| b.mov(ty, math::constant(ty, 0.0))).collect()).collect();
    let pipeline = Pipeline { plan, shared, loaders, block_start, read_offsets, sums, k };
    match (plan.stages, plan.copies_async) {
        (1, _) => pipeline.single_stage(b),
        (_, true) => pipeline.async_stages(b),
        (_, false) => pipeline.double_buffer(b),
    }
    epilogue::write(b, plan, &Place { thread, block_start, warp_start, lane_start }, &pipeline.sums, shared, c);
    b.ret();
}

impl Pipeline<'_> {
    /// The tiles of A and B in the stage that starts at `stage`.
    fn tiles(&self, stage: Pointer) -> [Pointer; 2] {
        [stage, stage.offset(self.plan.tiles[0].bytes())]
    }

    fn origin(&self, side: usize, k: Register) -> Origin {
        self.plan.tiles[side].oriented(self.block_start[side], k)
    }

    fn fetch(&self, b: &mut BodyBuilder, k: Register) -> [Staged; 2] {
        [0, 1].map(|side| self.loaders[side].fetch(b, self.origin(side, k)))
    }

    fn deliver(&self, b: &mut BodyBuilder, k: Register, stage: Pointer, staged: &[Staged; 2]) {
        (0..2).for_each(|side| {
            self.loaders[side].deliver(b, self.origin(side, k), self.tiles(stage)[side], &staged[side])
        });
    }

    fn load(&self, b: &mut BodyBuilder, k: Register, stage: Pointer) {
        let staged = self.fetch(b, k);
        self.deliver(b, k, stage, &staged);
    }

    fn multiply(&self, b: &mut BodyBuilder, stage: Pointer) {
        b.phase("Main loop: multiply");
        let cursors =
            [0, 1].map(|side| Cursor::new(b, self.plan.tiles[side], self.tiles(stage)[side], self.read_offsets[side]));
        let multiply = if self.plan.uses_tensor_cores { mma::multiply } else { fma::multiply };
        multiply(b, self.plan, cursors, &self.sums);
    }

    /// The offsets of the stage to multiply and of the stage to fill, which is the one before it in the ring.
    fn ring(&self, b: &mut BodyBuilder) -> [Register; 2] {
        [0, (self.plan.stages - 1) * self.plan.stage_bytes()].map(|offset| b.mov(PtxType::U32, offset))
    }

    fn turn_ring(&self, b: &mut BodyBuilder, [reading, filling]: [Register; 2]) {
        b.comment("the stage just read is the next to be filled");
        b.assign(filling, reading);
        let next = b.add(reading, self.plan.stage_bytes());
        let wraps = b.compare(CmpOp::Eq, next, self.plan.stages * self.plan.stage_bytes());
        b.emit("selp.u32", (reading, 0, next, wraps));
    }

    fn single_stage(&self, b: &mut BodyBuilder) {
        b.phase("Main loop: load, and wait for it");
        b.for_range("k", 0, self.k, self.plan.gemm.tile_k, |b, k| {
            self.load(b, k, self.shared);
            if self.plan.copies_async {
                b.emit("cp.async.wait_all", ());
            }
            b.bar_sync(0);
            self.multiply(b, self.shared);
            b.comment("every warp must have read the tiles before they are overwritten");
            b.bar_sync(0);
        });
    }

    /// While one stage is multiplied, all the others are on their way.
    fn async_stages(&self, b: &mut BodyBuilder) {
        let (depth, ahead) = (self.plan.gemm.tile_k, self.plan.stages - 1);
        // A group is committed even when it is empty, so that counting groups stays right at the end of K.
        let load_if_needed = |b: &mut BodyBuilder, k, stage| {
            let needed = b.compare(CmpOp::Lt, k, self.k);
            b.if_then(needed, |b| self.load(b, k, stage));
            b.emit("cp.async.commit_group", ());
        };
        b.phase("Fill the pipeline");
        b.for_range("fill", 0, ahead, 1, |b, step| {
            let (k, stage) = (b.mul(step, depth), b.index(self.shared, step, self.plan.stage_bytes()));
            load_if_needed(b, k, stage);
        });
        let ring = self.ring(b);

        b.phase("Main loop: wait for the oldest stage, and refill the free one");
        b.for_range("k", 0, self.k, depth, |b, k| {
            b.emit("cp.async.wait_group", [ahead - 1]);
            b.comment("after this, all threads' copies are in, and nobody still reads the free stage");
            b.bar_sync(0);
            let [reading, filling] = ring.map(|offset| b.index(self.shared, offset, 1));
            let k_ahead = b.add(k, ahead * depth);
            load_if_needed(b, k_ahead, filling);
            self.multiply(b, reading);
            self.turn_ring(b, ring);
        });
        b.comment("the epilogue reuses the tiles' memory");
        b.bar_sync(0);
    }

    /// The next tiles travel to registers while these are multiplied.
    fn double_buffer(&self, b: &mut BodyBuilder) {
        b.phase("Fill the pipeline");
        let start = b.mov(PtxType::U32, 0);
        self.load(b, start, self.shared);
        b.bar_sync(0);
        let ring = self.ring(b);

        b.phase("Main loop: start to load the next tiles");
        b.for_range("k", 0, self.k, self.plan.gemm.tile_k, |b, k| {
            let [reading, filling] = ring.map(|offset| b.index(self.shared, offset, 1));
            let next = b.add(k, self.plan.gemm.tile_k);
            let staged = self.fetch(b, next);
            self.multiply(b, reading);
            b.phase("Main loop: store the next tiles");
            self.deliver(b, next, filling, &staged);
            b.bar_sync(0);
            self.turn_ring(b, ring);
        });
    }
}
