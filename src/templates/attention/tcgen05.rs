//! Attention on Blackwell: a warpgroup owns 128 queries, one for each thread, and does only their softmax. The scores,
//! the weights and the output stay in tensor memory. With two warpgroups, one's MMAs run during the other's softmax.

use super::queries::Queries;
use super::tma::Feed;
use super::{AttentionPath, AttentionTemplate, Plan};
use crate::arch::{SmVersion, WARP_SIZE};
use crate::builder::BodyBuilder;
use crate::ir::CmpOp;
use crate::layout::tmem::LANES;
use crate::templates::advice::{Obstacle, blame};
use crate::tile::{
    Accumulator, Cta, DType, Helper, OnlineSoftmax, Pipeline, Roles, SharedAllocator, Spread, TensorMemory, TmemMma,
    TmemTile, WARPS_IN_GROUP,
};

/// The output is rescaled only when a maximum has grown by more than so many bits.
const SLACK_BITS: u8 = 8;
/// The columns of the output that a thread holds at a time.
const PANEL: u32 = 64;

struct Kernel {
    attention: AttentionTemplate,
    /// `Q K^T` and `P V`.
    mmas: [TmemMma; 2],
    feed: Feed,
    roles: Roles,
    memory: TensorMemory,
    /// It has a stage for each warpgroup, which is full of scores, and empty when weights have taken their place.
    turns: Pipeline,
}

pub(super) fn plan(attention: &AttentionTemplate, sm: SmVersion) -> Result<Plan, Obstacle> {
    attention.require_tma(AttentionPath::Tcgen05)?;
    let ([for_scores, for_output], mut shared) = (attention.tiles(LANES)?, SharedAllocator::default());
    let mmas =
        [TmemMma::new(for_scores).map_err(blame("tile_keys"))?, TmemMma::new(for_output).map_err(blame("tile_keys"))?];
    let ([q, k], [_, v]) = (mmas[0].tiles(), mmas[1].tiles());
    let (feed, even) =
        (Feed::new(attention, &mut shared, [q, k, v], Spread::of_rows(PANEL))?, Roles::new(attention.warps, 2));
    let (turns, roles) = (Pipeline::new(&mut shared, feed.groups), even.with_setmaxnreg().unwrap_or(even));
    let memory = TensorMemory::new(&mut shared, feed.groups * (attention.tile_keys + attention.head_dim))
        .map_err(blame("warps"))?;
    let (queries, maps) = (feed.groups * LANES, Some(feed.maps()));
    let kernel = Kernel { attention: attention.clone(), mmas, feed, roles, memory, turns };
    Ok(Plan {
        sm,
        instructions: "tcgen05.mma fed by TMA",
        queries,
        roles: Some(roles),
        shared,
        maps,
        body: Box::new(move |b| kernel.body(b)),
    })
}

impl Kernel {
    /// Those of one warpgroup: its output, and then its scores.
    const fn columns(&self) -> u32 {
        self.attention.head_dim + self.attention.tile_keys
    }

    fn body(&self, b: &mut BodyBuilder) {
        let (queries, cta) = (&Queries::new(b, &self.attention, self.feed.groups * LANES, true), &Cta::new(b));
        b.phase("Set up the mbarriers, and allocate tensor memory");
        cta.set_up(b, |b| {
            self.feed.initialise(b, cta, 1);
            self.turns.initialise(b, cta, [1, WARPS_IN_GROUP]);
        });
        let memory = self.memory.allocate(b, cta);
        let helpers: [Helper; 2] =
            [&|b| self.feed.produce(b, cta, queries), &|b| self.multiply(b, cta, queries, memory)];
        self.roles.run(b, cta, &helpers, |b| self.weigh(b, cta, queries, memory));
        b.emit("bar.sync", [1, self.attention.warps * WARP_SIZE]);
        self.memory.free(b, cta, memory);
        b.ret();
    }

    fn multiply(&self, b: &mut BodyBuilder, cta: &Cta, queries: &Queries, memory: TmemTile) {
        b.phase("MMAs: one lane of another warp starts the first scores");
        let ([for_scores, for_output], feed) = (self.mmas, &self.feed);
        let [of_q, of_k, of_v] = [feed.q, feed.k, feed.v].map(|ring| ring.pipeline.consumer(b, cta));
        let (turn, output) = (self.turns.producer(b, cta), |group| memory.offset(group * self.columns()));
        let scores = |group| output(group).offset(self.attention.head_dim);
        let start_scores = |b: &mut BodyBuilder, group: u32| {
            if group == 0 {
                of_k.wait(b);
                TensorMemory::fence_after_sync(b);
            }
            let k = of_k.place(b, feed.k.region);
            for_scores.start(b, scores(group), [feed.q.region.nth(group).at(cta), k], false);
            if group + 1 == feed.groups {
                of_k.commit(b);
                of_k.advance(b);
            }
        };
        of_q.wait(b);
        for group in 0..feed.groups {
            start_scores(b, group);
            turn.commit(b);
            turn.advance(b);
        }

        b.phase("Main loop: output += weights V, and the next scores, for each warpgroup in turn");
        queries.for_each_tile(b, 0, |b, first_key| {
            let (has_begun, next) = (b.compare(CmpOp::Ne, first_key, 0), b.add(first_key, self.attention.tile_keys));
            of_v.wait(b);
            let v = of_v.place(b, feed.v.region);
            for group in 0..feed.groups {
                turn.wait(b);
                TensorMemory::fence_after_sync(b);
                for_output.start_from(b, output(group), (scores(group), v), has_begun);
                if group + 1 == feed.groups {
                    of_v.commit(b);
                    of_v.advance(b);
                }
                b.comment("MMAs run in order, so these overwrite the weights only when those have been read");
                b.if_lt_u32(next, queries.end_key, |b| start_scores(b, group));
                turn.commit(b);
                turn.advance(b);
            }
        });
    }

    fn weigh(&self, b: &mut BodyBuilder, cta: &Cta, queries: &Queries, memory: TmemTile) {
        b.phase("Softmax warps: this thread's query");
        let &AttentionTemplate { dtype, head_dim, tile_keys, .. } = &self.attention;
        let (group, (lanes, _)) = (b.shr(cta.warp, WARPS_IN_GROUP.ilog2()), memory.of_warp(b, cta));
        let (output, turn) = (lanes.index(b, group, self.columns()), self.turns.consumer_of(b, cta, group));
        let (row, spreads) = (b.mul_add(cta.warp, WARP_SIZE, queries.first_row), Spread::of_rows(tile_keys));
        let (softmax, mask) = (
            OnlineSoftmax::new(b, spreads, self.attention.scale()).lazy(SLACK_BITS),
            queries.mask(b, spreads, cta.lane, row),
        );
        let scaled_panel = |b: &mut BodyBuilder, tile: TmemTile, factors: &[_]| -> Accumulator {
            let panel = tile.load(b, DType::F32, Spread::of_rows(PANEL));
            panel.scale_rows(b, factors);
            panel
        };

        b.phase("Main loop: online softmax");
        queries.for_each_tile(b, 0, |b, first_key| {
            turn.wait(b);
            turn.advance(b);
            TensorMemory::fence_after_sync(b);
            let scores = output.offset(head_dim).load(b, DType::F32, spreads);
            mask.apply(b, &scores, first_key);
            let (shrink, weights) = (softmax.weigh(b, &scores), scores.to_words(b, dtype));
            output.offset(head_dim).store(b, &weights[0]);
            let has_begun = b.compare(CmpOp::Ne, first_key, 0);
            let shrinks = b.ptx("setp.ne.and.f32", (shrink[0], 1.0f32, has_begun));
            let any_shrinks = b.ptx("vote.sync.any.pred", (shrinks, u32::MAX));
            b.if_then(any_shrinks, |b| {
                b.for_range("rescale", 0, head_dim, PANEL, |b, column| {
                    let tile = output.index(b, column, 1);
                    let panel = scaled_panel(b, tile, &shrink);
                    tile.store(b, &panel.rows[0]);
                });
            });
            TmemTile::wait_for_stores(b);
            TensorMemory::fence_before_sync(b);
            b.emit("bar.warp.sync", [u32::MAX]);
            turn.arrive(b, 1);
        });

        let (store, reciprocals) = (self.feed.begin_store(b, cta), softmax.reciprocals(b));
        turn.wait(b);
        TensorMemory::fence_after_sync(b);
        b.for_range("panels", 0, head_dim, PANEL, |b, column| {
            let tile = output.index(b, column, 1);
            let panel = scaled_panel(b, tile, &reciprocals);
            store.store(b, &panel, [row, column], Some(queries.head));
        });
        TensorMemory::fence_before_sync(b);
        store.finish(b);
    }
}
