//! A CTA's tile of queries, and the keys that they see.

use super::{AttentionMask, AttentionTemplate};
use crate::builder::BodyBuilder;
use crate::ir::{Operand, PtxType, Register};
use crate::tile::{Accumulator, Spread, ceil_div, div_rem, divide, moved};

#[derive(Clone, Copy)]
pub(super) struct Queries {
    /// Its sequence of keys.
    pub(super) head: Register,
    /// Its first among the `rows` queries that share those keys.
    pub(super) first_row: Register,
    pub(super) rows: Register,
    pub(super) keys: Register,
    /// Where its part of the keys starts, unless it has all.
    pub(super) first_key: Option<Register>,
    pub(super) end_key: Register,
    /// With split keys: the number of its tile, and that of its part.
    pub(super) split: Option<[Register; 2]>,
    /// How many keys all of its queries see.
    seen_by_all: Register,
    causal: Option<Causal>,
    tile_keys: u32,
}

#[derive(Clone, Copy)]
struct Causal {
    /// The keys that the first query of a head sees, which is signed.
    seen_by_first: Register,
    /// The queries of a head, if the rows run on into the next.
    period: Option<Register>,
}

/// What a lane needs to hide keys from its queries.
pub(super) struct Mask {
    queries: Queries,
    /// Of the lane's first score in a tile.
    column: Register,
    seen: Vec<Register>,
}

impl Queries {
    /// Where `longest_first`, the tiles that see the most keys have the lowest numbers, so that none of them is left
    /// for the end.
    pub(super) fn new(b: &mut BodyBuilder, attention: &AttentionTemplate, tile: u32, longest_first: bool) -> Self {
        b.phase("Arguments, this block's head, and its queries");
        let (sequence, mut block) = (b.load_param_u32("sequence"), b.block_id_x());
        let (mut keys, mut rows, tile_keys) = (sequence, sequence, attention.tile_keys);
        if attention.has_cache() {
            let group = b.load_param_u32("group");
            (keys, rows) = (b.load_param_u32("kv_sequence"), b.mul(group, sequence));
        }
        let split = (attention.split_keys > 1).then(|| <[_; 2]>::from(div_rem(b, block, attention.split_keys)));
        block = split.map_or(block, |[tile, _]| tile);
        let (is_causal, tiles) = (attention.mask == AttentionMask::Causal, ceil_div(b, rows, tile));
        let (head, mut number) = divide(b, block, tiles);
        if is_causal && longest_first {
            let last = b.sub(tiles, 1);
            number = b.sub(last, number);
        }
        let first_row = b.mul(number, tile);
        let mut queries = Self {
            head,
            first_row,
            rows,
            keys,
            first_key: None,
            end_key: keys,
            split,
            seen_by_all: keys,
            causal: None,
            tile_keys,
        };
        if is_causal {
            queries.hide_future(b, sequence, tile, attention.has_cache());
        }
        if let Some([_, part]) = split {
            let steps = ceil_div(b, queries.end_key, tile_keys * attention.split_keys);
            let length = b.mul(steps, tile_keys);
            let first = b.mul(part, length);
            let end = b.add(first, length);
            (queries.first_key, queries.end_key) = (Some(first), b.min(end, queries.end_key));
        }
        queries
    }

    fn hide_future(&mut self, b: &mut BodyBuilder, sequence: Register, tile: u32, has_cache: bool) {
        let mut first = if has_cache { b.rem(self.first_row, sequence) } else { self.first_row };
        let end = b.add(first, tile);
        self.end_key = b.min(end, sequence);
        let mut seen_by_first = b.mov(PtxType::U32, 1);
        if has_cache {
            b.comment("a tile that runs on into the next head has that head's first query too");
            let (runs_on, earlier) = (b.ptx("setp.gt.u32", [end, sequence]), b.sub(self.keys, sequence));
            let last = b.add(self.end_key, earlier);
            (first, seen_by_first) = (b.select(PtxType::U32, runs_on, 0, first), b.add(seen_by_first, earlier));
            self.end_key = b.ptx("max.s32", (last, 1));
        }
        self.seen_by_all = b.add(first, seen_by_first);
        self.causal = Some(Causal { seen_by_first, period: has_cache.then_some(sequence) });
    }

    /// The loop over the tiles of keys, after the first so many.
    pub(super) fn for_each_tile(
        &self,
        b: &mut BodyBuilder,
        skipped: u32,
        body: impl FnOnce(&mut BodyBuilder, Register),
    ) {
        let start = self
            .first_key
            .map_or(Operand::from(skipped * self.tile_keys), |first| moved(b, first, skipped * self.tile_keys).into());
        b.for_range("keys", start, self.end_key, self.tile_keys, body);
    }

    /// For a lane of the warp whose first query is this `row`, where its scores lie as `spreads`.
    pub(super) fn mask(&self, b: &mut BodyBuilder, spreads: [Spread; 2], lane: Register, row: Register) -> Mask {
        let [down, column] = Spread::lane_start(b, spreads, lane);
        let first = self.causal.map_or(row, |_| b.add(row, down));
        let seen_by = |down| {
            let Some(Causal { seen_by_first, period }) = self.causal else { return self.keys };
            let row = moved(b, first, down);
            let position = period.map_or(row, |period| b.rem(row, period));
            b.add(position, seen_by_first)
        };
        Mask { queries: *self, column, seen: spreads[0].offsets().map(seen_by).collect() }
    }
}

impl Mask {
    /// Gives the keys that a query must not see a score of minus infinity. Most tiles have none.
    pub(super) fn apply(&self, b: &mut BodyBuilder, scores: &Accumulator, first_key: Register) {
        let end = b.add(first_key, self.queries.tile_keys);
        let has_hidden = b.ptx("setp.gt.s32", [end, self.queries.seen_by_all]);
        b.if_then(has_hidden, |b| {
            let first = b.add(first_key, self.column);
            scores.mask_rows(b, first, &self.seen);
        });
    }
}
