//! Attention on Hopper: a warpgroup owns 64 queries. The softmax of one tile of keys runs while the tensor cores
//! multiply the weights of the tile before by their values.

use super::queries::Queries;
use super::tma::Feed;
use super::{AttentionPath, AttentionTemplate, Plan};
use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::ir::{PtxType, Register};
use crate::templates::advice::{Obstacle, blame};
use crate::tile::{Cta, OnlineSoftmax, Roles, SharedAllocator, WarpgroupMma};

/// Beside the output, the scores and the weights, a thread needs about this many registers.
const OTHER_REGISTERS: u32 = 32;

struct Kernel {
    attention: AttentionTemplate,
    /// `Q K^T` and `P V`.
    mmas: [WarpgroupMma; 2],
    feed: Feed,
    roles: Roles,
}

pub(super) fn plan(attention: &AttentionTemplate, sm: SmVersion) -> Result<Plan, Obstacle> {
    attention.require_tma(AttentionPath::Wgmma)?;
    let (&AttentionTemplate { head_dim, tile_keys, warps, .. }, mut shared) = (attention, SharedAllocator::default());
    let [for_scores, for_output] = attention.tiles(WarpgroupMma::ROWS)?;
    let scores = WarpgroupMma::new(for_scores, tile_keys).map_err(blame("tile_keys"))?;
    let output = WarpgroupMma::new(for_output, head_dim).map_err(blame("tile_keys"))?;
    let ([q, k], [_, v], even) = (scores.tiles(), output.tiles(), Roles::new(warps, 1));
    let (feed, roles) =
        (Feed::new(attention, &mut shared, [q, k, v], output.spreads())?, even.with_setmaxnreg().unwrap_or(even));
    let (needed, available) = (head_dim / 2 + tile_keys * 3 / 4, roles.registers()[0]);
    if needed + OTHER_REGISTERS > available {
        return Err((
            "tile_keys",
            format!("the tiles alone would take {needed} registers of the {available} that a thread can have"),
        ));
    }
    let (queries, maps) = (feed.groups * WarpgroupMma::ROWS, Some(feed.maps()));
    let kernel = Kernel { attention: attention.clone(), mmas: [scores, output], feed, roles };
    Ok(Plan {
        sm,
        instructions: "wgmma fed by TMA",
        queries,
        roles: Some(roles),
        shared,
        maps,
        body: Box::new(move |b| kernel.body(b)),
    })
}

impl Kernel {
    fn body(&self, b: &mut BodyBuilder) {
        let (queries, cta) =
            (&Queries::new(b, &self.attention, self.feed.groups * WarpgroupMma::ROWS, true), &Cta::new(b));
        b.phase("Set up the mbarriers: a stage is empty when every consumer warp has arrived");
        cta.set_up(b, |b| self.feed.initialise(b, cta, self.attention.warps));
        cta.sync(b);
        self.roles.run(b, cta, &[&|b| self.feed.produce(b, cta, queries)], |b| self.consume(b, cta, queries));
        b.ret();
    }

    fn consume(&self, b: &mut BodyBuilder, cta: &Cta, queries: &Queries) {
        b.phase("Consumers: this warpgroup's queries");
        let ([for_scores, for_output], feed, dtype) = (self.mmas, &self.feed, self.attention.dtype);
        let ((group, in_group), zero) = (WarpgroupMma::place(b, cta), b.mov(PtxType::U32, 0));
        let (q, in_tile) = (feed.q.region.index(b, cta, group), b.mul_add(group, WarpgroupMma::ROWS, in_group));
        let (row, scores, output) = (b.add(queries.first_row, in_tile), for_scores.zeros(b), for_output.zeros(b));
        let (softmax, mask) = (
            OnlineSoftmax::new(b, scores.spreads, self.attention.scale()),
            queries.mask(b, scores.spreads, cta.lane, row),
        );
        let [of_q, of_k, of_v] = [feed.q, feed.k, feed.v].map(|ring| ring.pipeline.consumer(b, cta));
        let start_scores = |b: &mut BodyBuilder| {
            of_k.wait(b);
            let k = of_k.place(b, feed.k.region);
            WarpgroupMma::fence(b);
            for_scores.start(b, std::slice::from_ref(&scores), [q, k], false);
            WarpgroupMma::commit(b);
        };
        let weigh = |b: &mut BodyBuilder, first_key: Register| {
            of_k.arrive(b, 1);
            of_k.advance(b);
            mask.apply(b, &scores, first_key);
            softmax.weigh(b, &scores)
        };

        b.phase("The weights of the first keys");
        of_q.wait(b);
        start_scores(b);
        WarpgroupMma::wait(b, 0);
        weigh(b, zero);
        let weights = scores.to_fragments(b, dtype);
        let start_output = |b: &mut BodyBuilder| {
            of_v.wait(b);
            let v = of_v.place(b, feed.v.region);
            WarpgroupMma::fence(b);
            for_output.start_from(b, &output, &weights, v);
            WarpgroupMma::commit(b);
        };

        b.phase("Main loop: start scores = Q K^T, and output += the earlier weights V");
        queries.for_each_tile(b, 1, |b, first_key| {
            start_scores(b);
            start_output(b);
            b.phase("Main loop: online softmax, while the second product runs");
            WarpgroupMma::wait(b, 1);
            let shrink = weigh(b, first_key);
            WarpgroupMma::wait(b, 0);
            of_v.arrive(b, 1);
            of_v.advance(b);
            output.scale_rows(b, &shrink);
            let next = scores.to_fragments(b, dtype);
            weights.as_flattened().iter().zip(next.as_flattened()).for_each(|(&weight, &next)| b.assign(weight, next));
        });

        b.phase("The last weights");
        start_output(b);
        let reciprocals = softmax.reciprocals(b);
        WarpgroupMma::wait(b, 0);
        let store = feed.begin_store(b, cta);
        output.scale_rows(b, &reciprocals);
        store.store(b, &output, [row, zero], Some(queries.head));
        store.finish(b);
    }
}
