//! Hopper's path: a producer has TMA fill the stages, and groups of four consumer warps multiply them by `wgmma`.

use super::operands::Operands;
use super::plan::Plan;
use super::tma::{self, Feed, Output};
use super::{GemmPath, Product};
use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::ir::{CmpOp, Register};
use crate::templates::advice::{Obstacle, blame};
use crate::text::counted;
use crate::tile::{
    Accumulator, PipelineState, Roles, SharedAllocator, Sharing, WARPS_IN_GROUP, WarpgroupMma, Work, div_rem, moved,
};

const LEAST_COLUMNS: u32 = 8;
const ROWS: u32 = WarpgroupMma::ROWS;

struct Kernel {
    gemm: Product,
    mma: WarpgroupMma,
    feed: Feed,
    output: Output,
    roles: Roles,
    /// The rows and columns of each warpgroup.
    group_tile: [u32; 2],
}

pub(super) fn plan(gemm: &Product, sm: SmVersion) -> Result<Plan, Obstacle> {
    let groups = gemm.warpgroups(GemmPath::Wgmma)?;
    // Groups go down first: the wider an instruction, the less often it reads A.
    let down = groups.min(gemm.tile_m / ROWS);
    let group_tile @ [rows, columns] = [gemm.tile_m / down, gemm.tile_n / (groups / down)];
    if columns < LEAST_COLUMNS {
        return Err((
            "warps_n",
            format!("each warpgroup would get {columns} columns, and wgmma needs {LEAST_COLUMNS}"),
        ));
    }
    let tiles = gemm.tma_tiles(GemmPath::Wgmma, gemm.tile_n, gemm.dtype.bytes() == 2)?;
    let mma = WarpgroupMma::new(tiles, columns).map_err(blame("tile_n"))?;
    let ([a, mut b], mut roles, mut shared) = (mma.tiles(), Roles::new(gemm.warps(), 1), SharedAllocator::default());
    if gemm.cluster > 1 {
        b = b.multicast().map_err(blame("cluster"))?;
    }
    if gemm.setmaxnreg {
        roles = roles.with_setmaxnreg().map_err(blame("setmaxnreg"))?;
    }
    let (feed, output) =
        tma::allocate(gemm, &mut shared, ([a, b], None, Sharing::OwnStage), (mma.spreads(), [ROWS, gemm.tile_n]))?;
    let (maps, kernel) = (feed.maps(output), Kernel { gemm: gemm.clone(), mma, feed, output, roles, group_tile });
    let mut notes = vec![format!(
        "{} of {rows} x {columns}, and one warp that starts the copies.",
        counted(groups as usize, "warpgroup")
    )];
    notes.extend((gemm.cluster > 1).then(|| "Each CTA of a pair loads half of B, and sends it to both.".to_owned()));
    Ok(Plan {
        path: GemmPath::Wgmma,
        sm,
        threads: roles.threads(),
        roles: Some(roles),
        shared,
        accumulator_registers: gemm.accumulator_registers([rows / WARPS_IN_GROUP, columns])?,
        maps,
        atoms: None,
        method: format!("wgmma {}, {} of TMA", mma.shape(), counted(gemm.stages as usize, "stage")),
        notes,
        body: Box::new(move |b| kernel.body(b)),
    })
}

impl Kernel {
    fn body(&self, b: &mut BodyBuilder) {
        let operands = &Operands::load(b, &self.gemm, true);
        let cta = &operands.cta;
        b.phase("Set up the mbarriers: a stage is empty when every consumer warp has arrived");
        cta.set_up(b, |b| self.feed.pipeline.initialise(b, cta, [1, self.gemm.warps() * cta.cluster()]));
        cta.sync(b);
        self.roles.run(b, cta, &[&|b| self.feed.produce(b, operands)], |b| self.consume(b, operands));
        b.ret();
    }

    fn consume(&self, b: &mut BodyBuilder, operands: &Operands) {
        b.phase("Consumers: this warpgroup's part of a tile");
        let ([rows, columns], (group, warp_row)) = (self.group_tile, WarpgroupMma::place(b, &operands.cta));
        let (down, across) = div_rem(b, group, self.gemm.tile_n / columns);
        let start = [b.mul(down, rows), b.mul(across, columns)];
        let (stage, store) = (self.feed.pipeline.consumer(b, &operands.cta), self.output.begin(b, operands));
        let corner = |b: &mut BodyBuilder, slab: usize| {
            let first = b.add(start[0], warp_row);
            [moved(b, first, slab as u32 * ROWS), start[1]]
        };
        operands.for_each_tile(b, |b, work| {
            let slabs: Vec<_> = (0..rows / ROWS).map(|_| self.mma.zeros(b)).collect();
            match self.gemm.promotes() {
                true => self.multiply_and_promote(b, (operands, work), &stage, (&slabs, start), &corner),
                false => self.multiply(b, (operands, work), &stage, (&slabs, start)),
            }
            if let Some(store) = &store {
                let epilogue = operands.epilogue(b, work);
                for (number, slab) in slabs.iter().enumerate() {
                    let corner = corner(b, number);
                    operands.store(b, (&epilogue, store), work, (slab, corner));
                }
            } else if let Output::Staged(staging, region) = &self.output {
                let team = operands.team(b, work).among_others().using(*region);
                if !self.gemm.persistent {
                    b.comment("the epilogue reuses the tiles' memory");
                    team.sync(b);
                }
                operands.write(b, (&team, work), staging, |b, [top, _]| {
                    let in_part = b.sub(top, start[0]);
                    for (first_row, slab) in (0..).step_by(ROWS as usize).zip(&slabs) {
                        let is_ours = b.compare(CmpOp::Eq, in_part, first_row);
                        b.if_then(is_ours, |b| staging.put(b, &team, [warp_row, start[1]], slab));
                    }
                });
            }
        });
        store.iter().for_each(|store| store.finish(b));
    }

    /// Waits for the stage, and starts its MMAs.
    fn start(
        &self,
        b: &mut BodyBuilder,
        stage: &PipelineState,
        (slabs, start): (&[Accumulator], [Register; 2]),
        accumulates: bool,
    ) {
        stage.wait(b);
        b.phase("Main loop: multiply");
        let places = [0, 1].map(|side| {
            let tile = stage.place(b, self.feed.regions[side]);
            self.feed.tiles[side].part(b, tile, start[side])
        });
        WarpgroupMma::fence(b);
        self.mma.start(b, slabs, places, accumulates);
        WarpgroupMma::commit(b);
    }

    /// With a second stage, one step's MMAs run on while the next step's are issued.
    fn multiply(
        &self,
        b: &mut BodyBuilder,
        (operands, work): (&Operands, &Work),
        stage: &PipelineState,
        part: (&[Accumulator], [Register; 2]),
    ) {
        let (ctas, overlaps) = (operands.cta.cluster(), self.gemm.stages > 1);
        b.phase("Main loop: wait until the stage is full");
        work.for_each_step(b, "k", |b, k| {
            self.start(b, stage, part, true);
            if overlaps {
                b.comment("leave these MMAs running; those of the step before are over, so their stage is empty");
                WarpgroupMma::wait(b, 1);
                let has_begun = work.has_begun(b, k);
                b.if_then(has_begun, |b| stage.previous(b).arrive(b, ctas));
            } else {
                WarpgroupMma::wait(b, 0);
                stage.arrive(b, ctas);
            }
            stage.advance(b);
        });
        if overlaps {
            WarpgroupMma::wait(b, 0);
            if self.gemm.persistent {
                stage.previous(b).arrive(b, ctas);
            }
        }
    }

    /// Each step has a sum of its own. While one warpgroup adds that to its total, the other's MMAs run.
    fn multiply_and_promote(
        &self,
        b: &mut BodyBuilder,
        (operands, work): (&Operands, &Work),
        stage: &PipelineState,
        (totals, start): (&[Accumulator], [Register; 2]),
        corner: &dyn Fn(&mut BodyBuilder, usize) -> [Register; 2],
    ) {
        let of_step: Vec<_> = totals.iter().map(|_| self.mma.zeros(b)).collect();
        let of_slab = |(number, total)| {
            let corner = corner(b, number);
            operands.block_scales(b, work, (total, corner))
        };
        let scales: Vec<_> = totals.iter().enumerate().map(of_slab).collect();
        b.phase("Main loop: wait until the stage is full");
        work.for_each_step(b, "k", |b, k| {
            self.start(b, stage, (&of_step, start), false);
            let factors: Vec<_> = scales.iter().map(|scales| scales.as_ref().map(|it| it.factors(b, k))).collect();
            WarpgroupMma::wait(b, 0);
            stage.arrive(b, operands.cta.cluster());
            stage.advance(b);
            b.phase("Main loop: promote the step's sum to f32");
            for ((total, of_step), factors) in totals.iter().zip(&of_step).zip(factors) {
                total.add(b, of_step, factors.as_deref());
            }
        });
    }
}
