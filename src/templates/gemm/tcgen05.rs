//! Blackwell's path: one thread has TMA fill the stages, another multiplies them into tensor memory, and the other warps
//! only write the results. With two results there, they write one while the next is computed.

use super::operands::Operands;
use super::plan::Plan;
use super::tma::{self, Feed, Output};
use super::{GemmPath, Product, StorePath};
use crate::arch::{SmVersion, WARP_SIZE};
use crate::builder::BodyBuilder;
use crate::ir::{CmpOp, Operand, Register};
use crate::layout::banks::LINE_BYTES;
use crate::layout::tmem::{COLUMNS, LANES};
use crate::templates::DType;
use crate::templates::advice::{Obstacle, blame};
use crate::text::counted;
use crate::tile::{
    Accumulator, Pipeline, PipelineState, Roles, SharedAllocator, Sharing, Spread, StoreState, TensorMemory, TmemMma,
    TmemTile, WARPS_IN_GROUP, Work, div_rem, moved,
};

/// The columns that a warp takes out of tensor memory at a time, for its team to store.
const STAGED_COLUMNS: std::ops::RangeInclusive<u32> = 8..=32;

struct Kernel {
    gemm: Product,
    mma: TmemMma,
    feed: Feed,
    output: Output,
    roles: Roles,
    memory: TensorMemory,
    /// Its stages are the results in tensor memory.
    results: Pipeline,
    /// Of what a warp loads at a time.
    spreads: [Spread; 2],
    /// The columns that all warpgroups load at a time.
    band: u32,
}

pub(super) fn plan(gemm: &Product, sm: SmVersion) -> Result<Plan, Obstacle> {
    let (groups, is_pair) = (gemm.warpgroups(GemmPath::Tcgen05)?, gemm.cluster > 1);
    let most =
        if gemm.store == StorePath::Tma { LINE_BYTES / gemm.output_dtype().bytes() } else { *STAGED_COLUMNS.end() };
    let columns = (gemm.tile_n / groups).min(most);
    if columns < *STAGED_COLUMNS.start() {
        return Err(("warps_n", format!("each warpgroup would get {columns} columns, and tcgen05 needs 8")));
    } else if gemm.tile_m != LANES
        && (gemm.block_scale().is_some()
            || (is_pair && gemm.tile_m < LANES)
            || (gemm.promotes() && gemm.tile_m > LANES))
    {
        return Err((
            "tile_m",
            format!("with a pair, scales or promotion, tcgen05 cannot have tile_m = {}", gemm.tile_m),
        ));
    }
    // Transposed tf32 takes a swizzle of 32-byte units, which the simulator lacks.
    let can_transpose = ![DType::Tf32, DType::E2m1].contains(&gemm.dtype);
    let tiles = gemm.tma_tiles(GemmPath::Tcgen05, gemm.tile_n / gemm.cluster, can_transpose)?;
    let mma = match gemm.block_scale() {
        Some(scale) => TmemMma::scaled(tiles, is_pair, scale).map_err(blame("tile_k")),
        None if is_pair => TmemMma::of_pair(tiles).map_err(blame("tile_n")),
        None => TmemMma::new(tiles).map_err(blame("tile_n")),
    }?;
    let (spreads, band, mut shared) =
        (TmemTile::spreads(mma.rows(), columns), groups * columns, SharedAllocator::default());
    let (feed, output) = tma::allocate(
        gemm,
        &mut shared,
        (mma.tiles(), mma.atoms(), Sharing::FirstStage),
        (spreads, [mma.rows(), band]),
    )?;
    let has_room_for_two = 2 * mma.columns() + mma.scale_columns() <= COLUMNS;
    let results = if gemm.reuses_results() {
        Pipeline::new(&mut shared, 1 + u32::from(has_room_for_two))
    } else {
        Pipeline::once(&mut shared)
    };
    let roles = Roles::new(gemm.warps(), 2);
    let memory = TensorMemory::new(&mut shared, results.stages() * mma.columns() + mma.scale_columns())
        .map_err(blame("tile_n"))?;
    let (maps, [m, n, k]) = (feed.maps(output), mma.shape());
    let kernel = Kernel { gemm: gemm.clone(), mma, feed, output, roles, memory, results, spreads, band };
    let mut notes = vec![
        format!("One warp starts the copies, one the MMAs, and {} write C.", gemm.warps()),
        format!("A block takes {} of the {COLUMNS} columns of its SM's tensor memory.", memory.columns()),
    ];
    notes.extend(
        is_pair.then(|| "Each CTA of a pair holds half of B, and the first starts the MMAs of both.".to_owned()),
    );
    Ok(Plan {
        path: GemmPath::Tcgen05,
        sm,
        threads: roles.threads(),
        roles: Some(roles),
        shared,
        accumulator_registers: spreads[0].count()
            * spreads[1].count()
            * (1 + if gemm.promotes() { gemm.tile_n / band } else { 0 }),
        maps,
        atoms: mma.atoms(),
        method: format!("tcgen05.mma m{m}n{n}k{k}, {} of TMA", counted(gemm.stages as usize, "stage")),
        notes,
        body: Box::new(move |b| kernel.body(b)),
    })
}

/// What a warp of the epilogue keeps from tile to tile.
struct Reader {
    /// Its lanes of the first result, from its first column on.
    tile: TmemTile,
    /// Its first row and column in a band.
    start: [Register; 2],
    result: PipelineState,
}

impl Product {
    /// Whether a result's columns are used again, so that the MMAs must wait for the epilogue.
    fn reuses_results(&self) -> bool {
        self.persistent || self.promotes()
    }
}

impl Kernel {
    fn body(&self, b: &mut BodyBuilder) {
        let operands = &Operands::load(b, &self.gemm, true);
        let cta = &operands.cta;
        b.phase("Set up the mbarriers, and allocate tensor memory");
        cta.set_up(b, |b| {
            self.feed.pipeline.initialise(b, cta, [1, 1]);
            self.results.initialise(b, cta, [1, self.gemm.warps() * cta.cluster()]);
        });
        let memory = self.memory.allocate(b, cta);
        let multiply = |b: &mut BodyBuilder| match cta.rank.map(|rank| b.compare(CmpOp::Eq, rank, 0)) {
            Some(is_first) => b.if_then(is_first, |b| self.multiply(b, operands, memory)),
            None => self.multiply(b, operands, memory),
        };
        self.roles.run(b, cta, &[&|b| self.feed.produce(b, operands), &multiply], |b| self.write(b, operands, memory));
        self.memory.free(b, cta, memory);
        b.ret();
    }

    fn multiply(&self, b: &mut BodyBuilder, operands: &Operands, memory: TmemTile) {
        b.phase("MMAs: one lane of another extra warp");
        let (cta, promotes) = (&operands.cta, self.gemm.promotes());
        let (stage, result) = (self.feed.pipeline.consumer(b, cta), self.results.producer(b, cta));
        let claim = |b: &mut BodyBuilder| {
            result.wait(b);
            result.tile(b, memory, self.mma.columns())
        };
        let hand_over = |b: &mut BodyBuilder| {
            result.commit(b);
            result.advance(b);
        };
        operands.for_each_tile(b, |b, work| {
            let of_tile = (!promotes).then(|| claim(b));
            b.phase("Main loop: wait until the stage is full");
            work.for_each_step(b, "k", |b, k| {
                let sums = of_tile.unwrap_or_else(|| claim(b));
                stage.wait(b);
                b.phase("Main loop: multiply");
                TensorMemory::fence_after_sync(b);
                let places = self.feed.regions.map(|region| stage.place(b, region));
                b.comment("the very first MMA overwrites the accumulators, so they need no clearing");
                let accumulates: Operand = if promotes { false.into() } else { work.has_begun(b, k).into() };
                match self.feed.scales.map(|scales| scales.map(|(region, _)| stage.place(b, region))) {
                    Some(scales) => {
                        let room = memory.offset(self.results.stages() * self.mma.columns());
                        self.mma.start_scaled(b, [sums, room], [places, scales], accumulates);
                    }
                    None => self.mma.start(b, sums, places, accumulates),
                }
                b.comment("the tensor core itself arrives, when it has read the stage");
                stage.commit(b);
                stage.advance(b);
                if promotes {
                    hand_over(b);
                }
            });
            if !promotes {
                hand_over(b);
            }
        });
    }

    fn write(&self, b: &mut BodyBuilder, operands: &Operands, memory: TmemTile) {
        b.phase("Epilogue: this warp's part of a result");
        let (cta, [down, across]) = (&operands.cta, self.spreads);
        let ((lanes, quarter), group) = (memory.of_warp(b, cta), b.shr(cta.warp, WARPS_IN_GROUP.ilog2()));
        let start = [b.mul(quarter, down.extent), b.mul(group, across.extent)];
        let reader = Reader { tile: lanes.index(b, start[1], 1), start, result: self.results.consumer(b, cta) };
        let store = self.output.begin(b, operands);
        operands.for_each_tile(b, |b, work| match self.gemm.promotes() {
            true => self.promote_and_write(b, (operands, work), &reader, store.as_ref()),
            false => self.write_result(b, (operands, work), &reader, store.as_ref()),
        });
        if let Some(store) = store {
            store.finish(b);
        }
        // The last band's barrier does this for a team that stores, and the cluster's for a pair.
        if store.is_some() && cta.rank.is_none() {
            b.emit("bar.sync", [1, self.gemm.warps() * WARP_SIZE]);
        }
    }

    fn take(&self, b: &mut BodyBuilder, reader: &Reader) -> TmemTile {
        b.phase("Epilogue: wait for the last MMA");
        reader.result.wait(b);
        TensorMemory::fence_after_sync(b);
        reader.result.tile(b, reader.tile, self.mma.columns())
    }

    fn load(&self, b: &mut BodyBuilder, tile: TmemTile) -> Accumulator {
        let loaded = tile.load(b, self.gemm.dtype, self.spreads);
        TensorMemory::fence_before_sync(b);
        loaded
    }

    fn give_back(&self, b: &mut BodyBuilder, reader: &Reader) {
        if self.gemm.reuses_results() {
            b.comment("the MMAs may overwrite this result");
            b.emit("bar.warp.sync", [u32::MAX]);
            reader.result.arrive(b, 1);
            reader.result.advance(b);
        }
    }

    fn write_result(
        &self,
        b: &mut BodyBuilder,
        (operands, work): (&Operands, &Work),
        reader: &Reader,
        store: Option<&StoreState>,
    ) {
        let (result, rows, tile_n) = (self.take(b, reader), self.mma.rows(), self.gemm.tile_n);
        if let Some(store) = store {
            let epilogue = operands.epilogue(b, work);
            b.for_range("panels", 0, self.mma.columns(), self.band, |b, column| {
                let tile = result.index(b, column, 1);
                let (panel, (slab, left)) = (self.load(b, tile), div_rem(b, column, tile_n));
                let corner = [b.mul_add(slab, rows, reader.start[0]), b.add(left, reader.start[1])];
                operands.store(b, (&epilogue, store), work, (&panel, corner));
            });
        } else if let Output::Staged(staging, region) = &self.output {
            let team = operands.team(b, work).among_others().using(*region);
            operands.write(b, (&team, work), staging, |b, [top, left]| {
                let slab = b.shr(top, rows.ilog2());
                let column = b.mul_add(slab, tile_n, left);
                let tile = result.index(b, column, 1);
                let panel = self.load(b, tile);
                staging.put(b, &team, reader.start, &panel);
            });
        }
        self.give_back(b, reader);
    }

    /// Each step has a result of its own, which the warps add to totals in their registers.
    fn promote_and_write(
        &self,
        b: &mut BodyBuilder,
        (operands, work): (&Operands, &Work),
        reader: &Reader,
        store: Option<&StoreState>,
    ) {
        let bands = (0..self.gemm.tile_n).step_by(self.band as usize);
        let totals: Vec<_> = bands.map(|left| (left, Accumulator::zeros(b, DType::F32, self.spreads))).collect();
        let corner = |b: &mut BodyBuilder, left| [reader.start[0], moved(b, reader.start[1], left)];
        let of_band = |(left, total): &(u32, Accumulator)| {
            let corner = corner(b, *left);
            operands.block_scales(b, work, (total, corner))
        };
        let scales: Vec<_> = totals.iter().map(of_band).collect();
        work.for_each_step(b, "promote", |b, k| {
            let factors: Vec<_> = scales.iter().map(|scales| scales.as_ref().map(|it| it.factors(b, k))).collect();
            let result = self.take(b, reader);
            b.phase("Promote the step's sum to f32");
            for ((left, total), factors) in totals.iter().zip(factors) {
                let of_step = self.load(b, result.offset(*left));
                total.add(b, &of_step, factors.as_deref());
            }
            self.give_back(b, reader);
        });
        if let Some(store) = store {
            let epilogue = operands.epilogue(b, work);
            for (left, total) in &totals {
                let corner = corner(b, *left);
                operands.store(b, (&epilogue, store), work, (total, corner));
            }
        } else if let Output::Staged(staging, region) = &self.output {
            let team = operands.team(b, work).among_others().using(*region);
            operands.write(b, (&team, work), staging, |b, [_, band]| {
                for (left, total) in &totals {
                    let is_this = b.compare(CmpOp::Eq, band, *left);
                    b.if_then(is_this, |b| staging.put(b, &team, reader.start, total));
                }
            });
        }
    }
}
