//! Hopper's path: a producer warp has TMA fill the stages, and groups of four consumer warps multiply them by `wgmma`.

use super::outline::{self, GROUP_ROWS, WARPS_IN_GROUP};
use super::plan::{Obstacle, Plan, blame};
use super::{GemmPath, GemmTemplate};
use crate::arch::{SmVersion, WARP_SIZE};
use crate::builder::{BodyBuilder, Pointer, SINK};
use crate::ir::{CmpOp, MemorySpace, PtxType, Register, ShuffleMode, WgmmaShape};
use crate::templates::DType;
use crate::templates::parts::warp_mma::STEP_BYTES;
use crate::templates::parts::{Accumulator, Spread, Staging, Team, TmaPipeline, TmaTile, div_rem};
use crate::tensor_core::wgmma::WgmmaConfig;
use crate::text::counted;

const LEAST_COLUMNS: u32 = 8;
const WARP_ROWS: u32 = GROUP_ROWS / WARPS_IN_GROUP;

pub(super) fn config(dtype: DType, columns: u32) -> WgmmaConfig {
    let shape = WgmmaShape::new(columns, STEP_BYTES / dtype.bytes());
    WgmmaConfig::new(shape, dtype.multiplied(), dtype.multiplied(), dtype.computed().stored())
}

struct Kernel {
    gemm: GemmTemplate,
    config: WgmmaConfig,
    tiles: [TmaTile; 2],
    pipeline: TmaPipeline,
    staging: Staging,
    /// The rows and columns of each warpgroup.
    group_tile: [u32; 2],
}

pub(super) fn plan(gemm: &GemmTemplate, sm: SmVersion) -> Result<Plan, Obstacle> {
    let (groups, _) = (outline::warpgroups(gemm, GemmPath::Wgmma)?, gemm.k_step(GemmPath::Wgmma)?);
    // Groups go down first: the wider an instruction, the less often it reads A.
    let down = groups.min(gemm.tile_m / GROUP_ROWS);
    let group_tile @ [rows, columns] = [gemm.tile_m / down, gemm.tile_n / (groups / down)];
    if columns < LEAST_COLUMNS {
        return Err((
            "warps_n",
            format!("each warpgroup would get {columns} columns, and wgmma needs {LEAST_COLUMNS}"),
        ));
    }
    let (tiles, transposed) =
        outline::tma_tiles(gemm, GemmPath::Wgmma, [GROUP_ROWS, columns], gemm.dtype.bytes() == 2)?;
    let config = config(gemm.dtype, columns).transposed(transposed[0], transposed[1]);
    let accumulator_registers = rows / GROUP_ROWS * config.accumulator_registers().map_err(blame("tile_n"))?;
    let staging =
        Staging::new(gemm.dtype, gemm.layout_c, [GROUP_ROWS, gemm.tile_n], Spread::of_fragment([WARP_ROWS, columns]));
    let pipeline = TmaPipeline::new(tiles, gemm.stages, staging.bytes()).map_err(blame("stages"))?;
    let kernel = Kernel { gemm: gemm.clone(), config, tiles, pipeline, staging, group_tile };
    Ok(Plan {
        path: GemmPath::Wgmma,
        sm,
        threads: (gemm.warps() + 1) * WARP_SIZE,
        shared_bytes: pipeline.bytes(),
        accumulator_registers,
        tma_tiles: Some(tiles),
        method: format!("wgmma {}, {} of TMA", config.shape, counted(gemm.stages as usize, "stage")),
        notes: vec![format!(
            "{} of {rows} x {columns}, and one warp that starts the copies.",
            counted(groups as usize, "warpgroup")
        )],
        body: Box::new(move |b| kernel.body(b)),
    })
}

impl Kernel {
    fn body(&self, b: &mut BodyBuilder) {
        let (gemm, [rows, columns]) = (&self.gemm, self.group_tile);
        let (team, sizes @ [.., k]) = outline::begin(b, gemm);
        b.phase("Set up the mbarriers: a stage is empty when every consumer warp has arrived");
        let is_first = b.compare(CmpOp::Eq, team.thread, 0);
        b.if_then(is_first, |b| self.pipeline.initialise(b, &team, gemm.warps()));
        team.sync(b);
        let team = team.among_others();
        outline::producer(b, gemm, &team, &self.pipeline, k);

        b.phase("Consumers: this warpgroup's part of the tile, and its accumulator");
        let (group, in_group) = div_rem(b, team.warp, WARPS_IN_GROUP);
        let (down, across) = div_rem(b, group, gemm.tile_n / columns);
        let group_start = [b.mul(down, rows), b.mul(across, columns)];
        let slabs: Vec<_> = (0..rows / GROUP_ROWS).map(|_| self.config.zeroed_accumulator(b)).collect();
        self.multiply(b, &team, k, group_start, &slabs);
        b.comment("the epilogue reuses the tiles' memory");
        team.sync(b);

        outline::epilogue(b, gemm, sizes).write(b, &team, &self.staging, |b, [top, _]| {
            let (warp_start, in_part) = ([b.mul(in_group, WARP_ROWS), group_start[1]], b.sub(top, group_start[0]));
            for (first_row, slab) in (0..).step_by(GROUP_ROWS as usize).zip(&slabs) {
                let accumulator = Accumulator::of_registers(b, Spread::of_fragment([WARP_ROWS, columns]), slab);
                let is_ours = b.compare(CmpOp::Eq, in_part, first_row);
                b.if_then(is_ours, |b| self.staging.put(b, &team, warp_start, &accumulator));
            }
        });
        b.ret();
    }

    /// With a second stage, one step's MMAs run on while the next step's are issued.
    fn multiply(&self, b: &mut BodyBuilder, team: &Team, k: Register, start: [Register; 2], slabs: &[Vec<Register>]) {
        b.comment("a shuffle tells ptxas that the descriptors are the same in all lanes");
        let start = start.map(|start| b.shuffle(ShuffleMode::Index, start, 0));
        let is_signaller = b.compare(CmpOp::Eq, team.lane, 0);
        let release = |b: &mut BodyBuilder, signals: Register, empty: Pointer| {
            b.when(signals, |b| b.emit("mbarrier.arrive.shared.b64", (SINK, empty)));
        };
        let previous = (self.gemm.stages > 1).then(|| b.mov(PtxType::U32, 0));
        self.pipeline.consume(b, team, k, |b, stage| {
            let [of_a, of_b] = [0, 1].map(|side| {
                let part = self.tiles[side].part(b, stage.tiles[side], start[side]);
                self.tiles[side].descriptor(b, part)
            });
            b.emit("wgmma.fence.sync.aligned", ());
            for k in (0..self.gemm.tile_k).step_by(self.config.shape.k() as usize) {
                let right = self.tiles[1].advanced(b, of_b, 0, k);
                for (first_row, slab) in (0..).step_by(GROUP_ROWS as usize).zip(slabs) {
                    let left = self.tiles[0].advanced(b, of_a, first_row, k);
                    self.config.mma(b, slab, left, right, true);
                }
            }
            let Some(previous) = previous else {
                b.wgmma_commit_and_wait(0);
                return release(b, is_signaller, stage.empty);
            };
            b.comment("leave these MMAs running; those of the step before are over, so their stage is empty");
            b.wgmma_commit_and_wait(1);
            let signals = b.ptx("setp.ne.and.u32", (stage.k, 0, is_signaller));
            let empty = b.pointer(MemorySpace::Shared, previous).offset(stage.empty.constant());
            release(b, signals, empty);
            b.assign(previous, stage.empty.register());
        });
        if previous.is_some() {
            b.emit("wgmma.wait_group.sync.aligned", [0]);
        }
    }
}
