//! Blackwell's path: one thread has TMA fill the stages, another multiplies them into tensor memory, and the team only
//! waits to write the result.

use super::outline::{self, GROUP_ROWS, WARPS_IN_GROUP};
use super::plan::{Obstacle, Plan, blame};
use super::{GemmPath, GemmTemplate};
use crate::arch::{SmVersion, WARP_SIZE};
use crate::builder::{BodyBuilder, Pointer, addr};
use crate::ir::{CmpOp, Operand, PtxType, Register};
use crate::layout::tmem::{ALLOCATION_UNIT, COLUMNS, LANES};
use crate::templates::DType;
use crate::templates::parts::tma_pipeline::MBARRIER_BYTES;
use crate::templates::parts::{Accumulator, Spread, Staging, Team, TmaPipeline, TmaTile, div_rem};
use crate::tensor_core::tcgen05::Tcgen05Config;
use crate::text::counted;

/// The columns that a warp takes out of tensor memory at a time.
const LOADED_COLUMNS: std::ops::RangeInclusive<u32> = 8..=32;
const COMMIT: &str = "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64";

pub(super) fn config(dtype: DType, [m, n]: [u32; 2]) -> Tcgen05Config {
    Tcgen05Config::new(m, n, dtype.multiplied(), dtype.multiplied(), dtype.computed().stored())
}

struct Kernel {
    gemm: GemmTemplate,
    config: Tcgen05Config,
    step: u32,
    tiles: [TmaTile; 2],
    pipeline: TmaPipeline,
    staging: Staging,
    /// Of what a warp loads at a time.
    spreads: [Spread; 2],
    /// A tile of 256 rows is two of 128, side by side.
    allocation: u32,
}

pub(super) fn plan(gemm: &GemmTemplate, sm: SmVersion) -> Result<Plan, Obstacle> {
    let (groups, step) = (outline::warpgroups(gemm, GemmPath::Tcgen05)?, gemm.k_step(GemmPath::Tcgen05)?);
    let (shape @ [m, n], columns) =
        ([gemm.tile_m.min(LANES), gemm.tile_n], (gemm.tile_n / groups).min(*LOADED_COLUMNS.end()));
    if !LOADED_COLUMNS.contains(&columns) {
        return Err(("warps_n", format!("each warpgroup would get {columns} columns, and tcgen05 needs 8")));
    }
    // Transposed tf32 takes a swizzle of 32-byte units, which the simulator lacks.
    let (tiles, transposed) = outline::tma_tiles(gemm, GemmPath::Tcgen05, shape, gemm.dtype != DType::Tf32)?;
    let config = config(gemm.dtype, shape).transposed(transposed[0], transposed[1]);
    config.instruction_descriptor().map_err(blame("tile_n"))?;
    let spreads =
        if m == GROUP_ROWS { Spread::of_fragment([m / WARPS_IN_GROUP, columns]) } else { Spread::of_rows(columns) };
    let staging = Staging::new(gemm.dtype, gemm.layout_c, [m, groups * columns], spreads);
    let pipeline = TmaPipeline::new(tiles, gemm.stages, staging.bytes()).map_err(blame("stages"))?;
    let allocation = (gemm.tile_m / m * n).max(ALLOCATION_UNIT);
    let kernel = Kernel { gemm: gemm.clone(), config, step, tiles, pipeline, staging, spreads, allocation };
    Ok(Plan {
        path: GemmPath::Tcgen05,
        sm,
        threads: (gemm.warps() + 2) * WARP_SIZE,
        shared_bytes: pipeline.bytes() + 2 * MBARRIER_BYTES,
        accumulator_registers: spreads[0].count() * spreads[1].count(),
        tma_tiles: Some(tiles),
        method: format!("tcgen05.mma m{m}n{n}k{step}, {} of TMA", counted(gemm.stages as usize, "stage")),
        notes: vec![
            format!("One warp starts the copies, one the MMAs, and {} write C.", gemm.warps()),
            format!("A block takes {allocation} of the {COLUMNS} columns of its SM's tensor memory."),
        ],
        body: Box::new(move |b| kernel.body(b)),
    })
}

/// A barrier that also orders the threads' work on tensor memory.
fn sync_tensor_work(b: &mut BodyBuilder, team: &Team) {
    b.emit("tcgen05.fence::before_thread_sync", ());
    team.sync(b);
    b.emit("tcgen05.fence::after_thread_sync", ());
}

impl Kernel {
    fn body(&self, b: &mut BodyBuilder) {
        let gemm = &self.gemm;
        let (team, sizes @ [.., k]) = outline::begin(b, gemm);
        b.phase("Set up the mbarriers, and allocate tensor memory");
        let done = b.address_of(outline::SHARED).offset(self.pipeline.bytes());
        let mailbox = done.offset(MBARRIER_BYTES);
        let (is_first, is_owner) = (b.compare(CmpOp::Eq, team.thread, 0), b.compare(CmpOp::Eq, team.warp, 0));
        b.if_then(is_owner, |b| {
            b.emit("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32", (mailbox, self.allocation));
            b.comment("no more will follow, so another block may allocate");
            b.emit("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned", ());
        });
        b.if_then(is_first, |b| {
            b.emit("mbarrier.init.shared.b64", (done, 1));
            self.pipeline.initialise(b, &team, 1);
        });
        sync_tensor_work(b, &team);
        let (team, accumulator) = (team.among_others(), b.load(PtxType::U32, mailbox));
        outline::producer(b, gemm, &team, &self.pipeline, k);

        b.phase("MMAs: one lane of another extra warp");
        outline::in_one_lane(b, &team, gemm.warps() + 1, |b| self.multiply(b, &team, k, accumulator, done));

        b.phase("Epilogue: wait for the last MMA");
        let first_phase = b.mov(PtxType::U32, 0);
        b.wait_for_phase(done, first_phase);
        b.emit("tcgen05.fence::after_thread_sync", ());
        outline::epilogue(b, gemm, sizes)
            .write(b, &team, &self.staging, |b, band| self.put(b, &team, accumulator, band));

        b.phase("Free the tensor memory");
        b.if_then(is_owner, |b| {
            b.emit("tcgen05.fence::after_thread_sync", ());
            b.emit("tcgen05.dealloc.cta_group::1.sync.aligned.b32", (accumulator, self.allocation));
        });
        b.ret();
    }

    fn multiply(&self, b: &mut BodyBuilder, team: &Team, k: Register, accumulator: Register, done: Pointer) {
        let Tcgen05Config { m, n, .. } = self.config;
        self.pipeline.consume(b, team, k, |b, stage| {
            b.emit("tcgen05.fence::after_thread_sync", ());
            let [of_a, of_b] = [0, 1].map(|side| self.tiles[side].descriptor(b, stage.tiles[side]));
            b.comment("the very first MMA overwrites the accumulators, so they need no clearing");
            let has_begun = b.compare(CmpOp::Ne, stage.k, 0);
            for k in (0..self.gemm.tile_k).step_by(self.step as usize) {
                let right = self.tiles[1].advanced(b, of_b, 0, k);
                for slab in 0..self.gemm.tile_m / m {
                    let left = self.tiles[0].advanced(b, of_a, slab * m, k);
                    let accumulates: Operand = if k == 0 { has_begun.into() } else { true.into() };
                    self.config.mma(b, addr(accumulator, (slab * n).into()), left, right, accumulates);
                }
            }
            b.comment("the tensor core itself arrives, when it has read the stage");
            b.emit(COMMIT, [stage.empty]);
        });
        b.emit(COMMIT, [done]);
    }

    fn put(&self, b: &mut BodyBuilder, team: &Team, accumulator: Register, [top, left]: [Register; 2]) {
        let ([down, across], Tcgen05Config { m, n, .. }) = (self.spreads, self.config);
        b.comment("a warp reaches only its quarter of the lanes, which are the upper half of an address");
        let (group, quarter) = div_rem(b, team.warp, WARPS_IN_GROUP);
        let warp_start = [b.mul(quarter, down.extent), b.mul(group, across.extent)];
        let (slab, column) = (b.shr(top, m.ilog2()), b.add(left, warp_start[1]));
        let (lanes, column) = (b.mul_add(quarter, WARP_SIZE << 16, accumulator), b.mul_add(slab, n, column));
        let address = b.add(lanes, column);
        let (pattern, repeats) =
            if m == GROUP_ROWS { ("16x256b", across.extent / 8) } else { ("32x32b", across.extent) };
        let ty = self.config.accumulator;
        let loaded: Vec<_> = (0..down.count() * across.count()).map(|_| b.alloc_reg(ty)).collect();
        b.emit(
            ["tcgen05.ld.sync.aligned", pattern, &format!("x{repeats}"), "b32"],
            (loaded.as_slice(), addr(address, 0)),
        );
        b.emit("tcgen05.wait::ld.sync.aligned", ());
        b.emit("tcgen05.fence::before_thread_sync", ());
        let loaded = Accumulator::of_registers(b, self.spreads, &loaded);
        self.staging.put(b, team, warp_start, &loaded);
    }
}
