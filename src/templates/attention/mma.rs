//! Attention on `mma.sync`: a warp owns 16 queries, and V is loaded while K is multiplied, and the other way round.

use super::queries::Queries;
use super::{AttentionTemplate, Plan, split};
use crate::arch::{SmVersion, WARP_SIZE};
use crate::builder::BodyBuilder;
use crate::ir::{PtxType, Register, ShuffleMode};
use crate::layout::banks::LINE_BYTES;
use crate::templates::advice::Obstacle;
use crate::tile::loader::Loader;
use crate::tile::warp_mma::STEP;
use crate::tile::{
    Accumulator, Cta, DType, FragmentReader, Matrix, MatrixLayout, OnlineSoftmax, Region, SharedAllocator, Spread,
    Tile, WarpMma, div_rem, moved,
};

/// A longer query would take too many registers, so it is read again for each tile of keys.
const LONGEST_HELD_QUERY: u32 = 128;

struct Kernel {
    attention: AttentionTemplate,
    mma: WarpMma,
    /// Of Q, K and V.
    tiles: [(Tile, Region); 3],
}

pub(super) fn plan(attention: &AttentionTemplate, sm: SmVersion) -> Result<Plan, Obstacle> {
    let (dtype, queries, mut shared) = (attention.dtype, attention.warps * STEP, SharedAllocator::default());
    let mma = WarpMma::find(dtype, sm).ok_or_else(|| ("dtype", format!("{sm} has no tensor cores for {dtype}")))?;
    let [[q, k], [_, v]] = attention.tiles(queries)?;
    let kernel = Kernel {
        attention: attention.clone(),
        mma,
        tiles: [q, k, v].map(|tile| (tile, shared.alloc(1, tile.bytes(), LINE_BYTES))),
    };
    Ok(Plan {
        sm,
        instructions: "mma.sync",
        queries,
        roles: None,
        shared,
        maps: None,
        body: Box::new(move |b| kernel.body(b)),
    })
}

fn zeros(b: &mut BodyBuilder, columns: u32) -> Accumulator {
    Accumulator::zeros(b, DType::F32, Spread::of_fragment([STEP, columns]))
}

impl Kernel {
    /// This CTA's head of Q, K, V and the output.
    fn matrices(&self, b: &mut BodyBuilder, queries: &Queries) -> [Matrix; 4] {
        let (&AttentionTemplate { dtype, head_dim, .. }, has_cache) = (&self.attention, self.attention.has_cache());
        let (width, rows_before) = (b.mov(PtxType::U32, head_dim), b.ptx("mul.wide.u32", [queries.head, queries.rows]));
        [("q", false), ("k", true), ("v", true), ("out", false)].map(|(name, is_keys)| {
            let all = b.global_param(name);
            let start = if is_keys && has_cache {
                let pitch = b.load_param_u32("ldkv");
                let before = b.ptx("mul.wide.u32", [queries.head, pitch]);
                b.index(all, before, dtype.bytes())
            } else {
                b.index(all, rows_before, head_dim * dtype.bytes())
            };
            Matrix::new(
                start,
                dtype,
                MatrixLayout::Row,
                [if is_keys { queries.keys } else { queries.rows }, width],
                width,
            )
        })
    }

    fn body(&self, b: &mut BodyBuilder) {
        let &AttentionTemplate { dtype, head_dim, tile_keys, warps, .. } = &self.attention;
        let (queries, cta) = (Queries::new(b, &self.attention, warps * STEP, false), Cta::new(b));
        let (matrices, warp_start, zero) = (self.matrices(b, &queries), b.mul(cta.warp, STEP), b.mov(PtxType::U32, 0));
        let warp_row = b.add(queries.first_row, warp_start);

        b.phase("Where this thread writes the tiles, and where it reads them");
        let loaders = [0, 1, 2]
            .map(|n| Loader::new(b, ["Q", "K", "V"][n], self.tiles[n].0, matrices[n], cta.thread, warps * WARP_SIZE));
        let readers = [0, 1, 2]
            .map(|n| FragmentReader::new(b, self.tiles[n].0, if n == 0 { warp_start } else { zero }, cta.lane));
        let load =
            |b: &mut BodyBuilder, n: usize, first_row| loaders[n].load(b, (first_row, zero), self.tiles[n].1.at(&cta));
        let open = |b: &mut BodyBuilder, n: usize| readers[n].open(b, self.tiles[n].1.at(&cta));
        let wait_for_all = |b: &mut BodyBuilder| {
            if b.target_sm().capabilities().has_cp_async {
                b.emit("cp.async.wait_all", ());
            }
            cta.sync(b);
        };

        b.phase("Load Q and the first keys");
        load(b, 0, queries.first_row);
        load(b, 1, queries.first_key.unwrap_or(zero));
        wait_for_all(b);
        let (mut of_q, along_head) = (open(b, 0), || (0..head_dim).step_by(STEP as usize));
        let held: Vec<_> =
            along_head().filter(|_| head_dim <= LONGEST_HELD_QUERY).map(|start| of_q.load(b, STEP, start)).collect();
        let output = zeros(b, head_dim);
        let (softmax, mask) = (
            OnlineSoftmax::new(b, output.spreads, self.attention.scale()),
            queries.mask(b, output.spreads, cta.lane, warp_row),
        );

        b.phase("Main loop: scores = Q K^T, while V is on its way");
        queries.for_each_tile(b, 0, |b, first_key| {
            load(b, 2, first_key);
            let (scores, mut of_k) = (zeros(b, tile_keys), open(b, 1));
            for (step, start) in along_head().enumerate() {
                let (q, k) = (
                    held.get(step).cloned().unwrap_or_else(|| of_q.load(b, STEP, start)),
                    of_k.load(b, tile_keys, start),
                );
                self.mma.multiply(b, &q, &k, &scores);
            }
            b.phase("Main loop: online softmax");
            mask.apply(b, &scores, first_key);
            let shrink = softmax.weigh(b, &scores);
            output.scale_rows(b, &shrink);
            let weights = scores.to_fragments(b, dtype);

            b.phase("Main loop: output += weights V, while the next keys are on their way");
            wait_for_all(b);
            let next = b.add(first_key, tile_keys);
            b.if_lt_u32(next, queries.end_key, |b| load(b, 1, next));
            let mut of_v = open(b, 2);
            for (weights, start) in weights.into_iter().zip((0..).step_by(STEP as usize)) {
                let v = of_v.load(b, head_dim, start);
                self.mma.multiply(b, &[weights], &v, &output);
            }
            wait_for_all(b);
        });

        let [row, _] = output.first_of_lane(b, cta.lane, [warp_row, zero]);
        let rows: Vec<_> = output.row_offsets().map(|down| moved(b, row, down)).collect();
        split::join(b, &self.attention, (&cta, &queries), &rows, (&output, &softmax));
        b.phase("Divide by the sum of the weights, and store");
        let reciprocals = softmax.reciprocals(b);
        output.scale_rows(b, &reciprocals);
        let words = output.to_words(b, dtype);
        store(b, matrices[3], cta.lane, &rows, &words);
        b.ret();
    }
}

fn store(b: &mut BodyBuilder, out: Matrix, lane: Register, rows: &[Register], words: &[Vec<Register>]) {
    b.comment("neighbouring lanes swap halves, so that each store fills whole sectors");
    let pair = b.and(lane, 3);
    let (four, odd) = div_rem(b, pair, 2);
    let (is_odd, in_eight) = (b.pred(odd), b.mul(four, 4));
    let column = b.mul_add(odd, STEP / 2, in_eight);
    for (&row, words) in rows.iter().zip(words) {
        let (place, exists) = out.element(b, (row, column));
        for (index, &[left, right]) in (0..).zip(words.as_chunks().0) {
            let given = b.select(PtxType::B32, is_odd, left, right);
            let taken = b.shuffle(ShuffleMode::Butterfly, given, 1);
            let words = [b.select(PtxType::B32, is_odd, taken, left), b.select(PtxType::B32, is_odd, right, taken)];
            b.when(exists, |b| b.store_vector(place.offset(2 * STEP * index), &words));
        }
    }
}
