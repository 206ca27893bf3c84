//! `out = softmax(Q K^T / sqrt(d)) V`, fused, so that the scores never leave the registers.
//!
//! A warp owns 16 queries and walks over the keys tile by tile. It keeps each query's largest score so far, and
//! scales down what it has summed whenever that grows.

use std::f64::consts::LOG2_E;

use super::catalogue::Generator;
use super::params::{MAX_EXTENT, refuse};
use super::parts::loader::Loader;
use super::parts::warp_mma::STEP;
use super::parts::{
    Accumulator, FragmentReader, Matrix, MatrixLayout, OperandFragment, Spread, Tile, WarpMma, ceil_div, div_rem, math,
};
use super::{DType, Kernel, LaunchGuide, SharedLayout, TargetChoice};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::error::{Diagnostic, PtxGenError};
use crate::ir::{CmpOp, PtxType, Register, ShuffleMode};
use crate::layout::banks::LINE_BYTES;

/// Of the scores and the output, a lane holds two rows that lie this far apart, and two of every so many columns.
const FRAGMENT_SIDE: u32 = 8;

choices! {
    /// Which keys a query sees.
    AttentionMask {
        /// All of them.
        None = "none",
        /// Those up to its own position.
        Causal = "causal",
    }
}

template! {
    /// The forward pass of attention, on `mma.sync`.
    AttentionTemplate {
        /// The kernel's name.
        name: String = "attention".into(), Name;
        /// The type of Q, K, V and the output. The accumulators are f32.
        dtype: DType = DType::F16, Choice(&["f16", "bf16"]);
        /// With causal, a query sees only the keys up to its own position, and later tiles are skipped.
        mask: AttentionMask = AttentionMask::None, Choice(AttentionMask::NAMES);
        /// The length of a query, a key and a value.
        head_dim: u32 = 64, Listed(&[16, 32, 64, 128]);
        /// Warps in a block. Each takes 16 queries.
        warps: u32 = 4, Listed(&[1, 2, 4, 8]);
        /// Keys in one step of the main loop.
        tile_keys: u32 = 64, Listed(&[16, 32, 64, 128]);
        /// How the tiles lie in shared memory.
        shared_layout: SharedLayout = SharedLayout::Swizzled, Choice(SharedLayout::NAMES);
        /// Sequences in the test launch: the batch size times the heads.
        heads: u32 = 2, Size(MAX_EXTENT, &[1, 2, 3, 8]);
        /// The length of each in the test launch.
        sequence: u32 = 200, Size(MAX_EXTENT, &[1, 7, 64, 200, 333, 512]);
    }
}

impl Generator for AttentionTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let Self { dtype, head_dim, tile_keys, .. } = *self;
        let sm = target.sm();
        let Some(mma) = WarpMma::find(dtype, sm) else {
            return Err(refuse("dtype", format!("{sm} has no tensor cores for {dtype}: try dtype = \"f16\"")));
        };
        let tiles = self.tiles().map_err(|problem| refuse("tile_keys", problem.summary()))?;
        let (needed, limit) = (tiles.iter().map(|tile| tile.bytes()).sum::<u32>(), sm.limits().shared_per_block);
        if needed > limit {
            let advice = if tile_keys > 64 { "tile_keys = 64" } else { "warps = 4" };
            let reason = format!(
                "this needs {} KB of shared memory, and {sm} has {} KB: try {advice}",
                needed.div_ceil(1024),
                limit / 1024
            );
            return Err(refuse("tile_keys", reason));
        }
        let mut guide = LaunchGuide::new(
            &self.name,
            format!(
                "out = {}softmax(Q K^T / sqrt({head_dim})) V",
                if self.mask == AttentionMask::Causal { "causal " } else { "" }
            ),
            format!("{} queries against {tile_keys} keys at a time, mma.sync, online softmax.", self.queries()),
            self.warps * WARP_SIZE,
            format!("heads * ceil(sequence / {})", self.queries()),
        );
        guide.dynamic_shared = needed;
        guide.buffer("q", format!("heads x sequence x {head_dim} x {dtype}"));
        ["k", "v", "out"].into_iter().for_each(|name| _ = guide.buffer(name, "the same".into()));
        guide.argument("sequence", PtxType::U32, "below 2^31");
        guide.note("out must be 8-byte aligned. Inputs that are not 16-byte aligned load much more slowly.");
        let template = self.clone();
        guide.build(sm, |kernel| kernel.dynamic_shared_mem("tiles", LINE_BYTES), move |b| template.body(b, tiles, mma))
    }
}

/// What a lane knows of one of its two queries.
#[derive(Clone, Copy)]
struct Query {
    position: Register,
    /// The largest score so far, already scaled.
    maximum: Register,
    /// This lane's share of the sum of `2^(score - maximum)`.
    weight: Register,
}

fn zeros(b: &mut BodyBuilder, columns: u32) -> Accumulator {
    Accumulator::zeros(b, DType::F32, Spread::of_fragment([STEP, columns]))
}

/// Combines a value across the four lanes that share a row.
fn across_row(b: &mut BodyBuilder, spelling: &str, value: Register) -> Register {
    [1, 2].into_iter().fold(value, |value, distance| {
        let other = b.shuffle(ShuffleMode::Butterfly, value, distance);
        b.ptx(spelling, [value, other])
    })
}

impl AttentionTemplate {
    fn queries(&self) -> u32 {
        self.warps * STEP
    }

    /// Q and K are multiplied along the head, and V along the keys.
    fn tiles(&self) -> Result<[Tile; 3], Diagnostic> {
        let pair = |[n, k]: [u32; 2], layout| {
            Tile::pair(self.dtype, [self.queries(), n, k], [MatrixLayout::Row, layout], self.shared_layout)
        };
        let [q, k] = pair([self.tile_keys, self.head_dim], MatrixLayout::Col)?;
        Ok([q, k, pair([self.head_dim, self.tile_keys], MatrixLayout::Row)?[1]])
    }

    fn body(&self, b: &mut BodyBuilder, tiles: [Tile; 3], mma: WarpMma) {
        let (sm, head_dim) = (b.target_sm(), self.head_dim);
        b.phase("Arguments, this block's head, and its queries");
        let (sequence, block, thread) = (b.load_param_u32("sequence"), b.block_id_x(), b.thread_id_x());
        let blocks_in_head = ceil_div(b, sequence, self.queries());
        let (head, part) = (b.div(block, blocks_in_head), b.rem(block, blocks_in_head));
        let (first_query, rows_before) = (b.mul(part, self.queries()), b.ptx("mul.wide.u32", [head, sequence]));
        let (width, zero) = (b.mov(PtxType::U32, head_dim), b.mov(PtxType::U32, 0));
        let [q, k, v, out] = ["q", "k", "v", "out"].map(|name| {
            let all = b.global_param(name);
            Matrix::new(
                b.index(all, rows_before, 2 * head_dim),
                self.dtype,
                MatrixLayout::Row,
                [sequence, width],
                width,
            )
        });
        let (warp, lane) = div_rem(b, thread, WARP_SIZE);
        let (warp_start, (lane_row, lane_pair)) = (b.mul(warp, STEP), div_rem(b, lane, 4));
        let (lane_column, in_block) = (b.mul(lane_pair, 2), b.add(warp_start, lane_row));
        let position = b.add(first_query, in_block);

        b.phase("Where this thread writes the tiles, and where it reads them");
        let shared = b.address_of("tiles");
        let places = [0, tiles[0].bytes(), tiles[0].bytes() + tiles[1].bytes()].map(|offset| shared.offset(offset));
        let loaders = [("Q", q, 0), ("K", k, 1), ("V", v, 2)]
            .map(|(name, matrix, n)| Loader::new(b, name, tiles[n], matrix, thread, self.warps * WARP_SIZE));
        let load =
            |b: &mut BodyBuilder, which: usize, first_row| loaders[which].load(b, (first_row, zero), places[which]);
        let readers = [0, 1, 2].map(|n| FragmentReader::new(b, tiles[n], if n == 0 { warp_start } else { zero }, lane));
        let open = |b: &mut BodyBuilder, which: usize| readers[which].open(b, places[which]);
        let wait_for_all = |b: &mut BodyBuilder| {
            if sm.capabilities().has_cp_async {
                b.emit("cp.async.wait_all", ());
            }
            b.bar_sync(0);
        };

        b.phase("Load Q and the first keys; Q then stays in registers");
        load(b, 0, first_query);
        load(b, 1, zero);
        wait_for_all(b);
        let mut of_q = open(b, 0);
        let along_head = || (0..head_dim).step_by(STEP as usize);
        let q: Vec<Vec<OperandFragment>> = along_head().map(|start| of_q.load(b, STEP, start)).collect();
        let output = zeros(b, head_dim);
        let queries = [position, b.add(position, FRAGMENT_SIDE)].map(|position| Query {
            position,
            maximum: b.mov(PtxType::F32, f32::NEG_INFINITY),
            weight: b.mov(PtxType::F32, 0.0f32),
        });
        let mut keys = sequence;
        if self.mask == AttentionMask::Causal {
            let end = b.add(first_query, self.queries());
            keys = b.min(end, sequence);
        }

        b.phase("Main loop: scores = Q K^T, while V is on its way");
        b.for_range("keys", 0, keys, self.tile_keys, |b, first_key| {
            load(b, 2, first_key);
            let (scores, mut of_k) = (zeros(b, self.tile_keys), open(b, 1));
            for (start, q) in along_head().zip(&q) {
                let k = of_k.load(b, self.tile_keys, start);
                mma.multiply(b, q, &k, &scores);
            }
            b.phase("Main loop: online softmax");
            self.hide_keys(b, &scores, queries, [first_key, lane_column], [first_query, sequence]);
            let weights = [0, 1].map(|row| self.weigh(b, queries[row], &scores.rows[row], &output.rows[row]));

            b.phase("Main loop: output += weights V, while the next keys are on their way");
            wait_for_all(b);
            let next = b.add(first_key, self.tile_keys);
            b.if_lt_u32(next, keys, |b| load(b, 1, next));
            let mut of_v = open(b, 2);
            for (step, start) in (0..self.tile_keys).step_by(STEP as usize).enumerate() {
                // The layout of two 16 x 8 results is that of one 16 x 16 A, so no lane has to move anything.
                let a: OperandFragment = std::array::from_fn(|part| weights[part % 2][2 * step + part / 2]);
                let v = of_v.load(b, head_dim, start);
                mma.multiply(b, &[a], &v, &output);
            }
            wait_for_all(b);
        });

        b.phase("Divide by the sum of the weights, and store");
        b.comment("neighbouring lanes swap halves, so that each store fills whole sectors");
        let (four, odd) = div_rem(b, lane_pair, 2);
        let (is_odd, in_eight) = (b.pred(odd), b.mul(four, 4));
        let column = b.mul_add(odd, FRAGMENT_SIDE, in_eight);
        for (query, sums) in queries.into_iter().zip(&output.rows) {
            let (place, exists) = out.element(b, (query.position, column));
            self.store_row(b, query, sums, place, [exists, is_odd]);
        }
        b.ret();
    }

    /// Gives the keys that a query must not see a score of minus infinity. Most tiles have none.
    fn hide_keys(
        &self,
        b: &mut BodyBuilder,
        scores: &Accumulator,
        queries: [Query; 2],
        [first_key, lane_column]: [Register; 2],
        [first_query, sequence]: [Register; 2],
    ) {
        let is_causal = self.mask == AttentionMask::Causal;
        let end = b.add(first_key, self.tile_keys);
        let has_hidden = b.compare(CmpOp::Gt, end, if is_causal { first_query } else { sequence });
        b.if_then(has_hidden, |b| {
            let first = b.add(first_key, lane_column);
            for (query, row) in queries.into_iter().zip(&scores.rows) {
                let visible = if is_causal { b.add(query.position, 1) } else { sequence };
                let room = b.ptx("sub.s32", [visible, first]);
                for (index, &score) in (0..).zip(row) {
                    let is_hidden = b.compare(CmpOp::Le, room, index / 2 * FRAGMENT_SIDE + index % 2);
                    b.when(is_hidden, |b| b.assign(score, f32::NEG_INFINITY));
                }
            }
        });
    }

    /// Turns one query's scores into weights, packed in pairs, and rescales what was summed under the old maximum.
    fn weigh(&self, b: &mut BodyBuilder, query: Query, scores: &[Register], output: &[Register]) -> Vec<Register> {
        // Scores are kept as powers of two, which is what the hardware's exponential takes.
        let scale = LOG2_E / f64::from(self.head_dim).sqrt();
        let of_lane = scores[1..].iter().fold(scores[0], |largest, &score| b.max(largest, score));
        let of_tile = across_row(b, "max.f32", of_lane);
        let scaled = math::times(b, of_tile, scale);
        let maximum = b.max(scaled, query.maximum);
        let growth = b.sub(query.maximum, maximum);
        let (shrink, offset) = (b.ptx("ex2.approx.ftz.f32", [growth]), math::unary(b, "neg", maximum));
        b.assign(query.maximum, maximum);
        output.iter().chain([&query.weight]).for_each(|&sum| b.emit("mul.f32", [sum, sum, shrink]));
        let pair = |pair: &[Register]| {
            let [low, high] = [pair[0], pair[1]].map(|score| {
                let power = b.mul_add(score, scale as f32, offset);
                let weight = b.ptx("ex2.approx.ftz.f32", [power]);
                b.emit("add.f32", [query.weight, query.weight, weight]);
                weight
            });
            self.dtype.narrow_pair(b, low, high)
        };
        scores.chunks(2).map(pair).collect()
    }

    fn store_row(
        &self,
        b: &mut BodyBuilder,
        query: Query,
        sums: &[Register],
        place: Pointer,
        [exists, is_odd]: [Register; 2],
    ) {
        let total = across_row(b, "add.f32", query.weight);
        let scale = math::unary(b, "rcp.rn", total);
        for (index, four) in (0..).zip(sums.chunks(4)) {
            let [left, right] = [0, 2].map(|at| {
                let (low, high) = (b.mul(four[at], scale), b.mul(four[at + 1], scale));
                self.dtype.narrow_pair(b, low, high)
            });
            let given = b.select(PtxType::B32, is_odd, left, right);
            let taken = b.shuffle(ShuffleMode::Butterfly, given, 1);
            let words = [b.select(PtxType::B32, is_odd, taken, left), b.select(PtxType::B32, is_odd, right, taken)];
            b.when(exists, |b| b.store_vector(place.offset(2 * STEP * index), &words));
        }
    }
}
