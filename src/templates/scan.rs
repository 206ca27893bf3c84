//! Running totals along each row, in one pass over the data.
//!
//! Each block scans one tile of a row, publishes the tile's total, and looks back over the totals of the tiles before
//! it. Blocks take their tiles from a counter, so every tile that one waits for belongs to a block that is running.

use super::catalogue::Generator;
use super::params::MAX_EXTENT;
use super::parts::{BLOCK_SIZES, Combine, Reducer, VECTOR_WIDTHS};
use super::tuning::{Keep, Tune, widest_vector};
use super::{DType, Kernel, LaunchGuide, TargetChoice};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, KernelBuilder, Pointer};
use crate::error::PtxGenError;
use crate::ir::{CmpOp, PtxType, Register, ShuffleMode};
use crate::launch::contract::{Array, Role};
use crate::launch::formula::size;
use crate::tile::{NUMBER_TYPES, ceil_div, div_rem, is_aligned};

/// The states of a tile after 0: its own total is published, or also that of its row up to and including it.
const HAS_OWN_TOTAL: u32 = 1;
const HAS_RUNNING_TOTAL: u32 = 2;

choices! {
    /// How the elements are combined. Integers wrap, and in `max` and `min` a NaN loses.
    ScanOp {
        /// Their sum.
        Sum = "sum",
        /// The largest.
        Max = "max",
        /// The smallest.
        Min = "min",
    }
}

choices! {
    /// Whether an element counts towards its own result.
    ScanMode {
        /// It does.
        Inclusive = "inclusive",
        /// It does not, so a row starts with the value that changes nothing.
        Exclusive = "exclusive",
    }
}

template! {
    /// A prefix scan across the whole grid.
    ScanTemplate {
        /// The kernel's name.
        name: String = "scan".into(), Name;
        /// How the elements are combined.
        op: ScanOp = ScanOp::Sum, Choice(ScanOp::NAMES);
        /// Whether an element counts towards its own result.
        mode: ScanMode = ScanMode::Inclusive, Choice(ScanMode::NAMES);
        /// The type of the elements. f16 and bf16 are summed in f32.
        dtype: DType = DType::S32, Choice(NUMBER_TYPES);
        /// Neighbours that one thread scans.
        vector_width: u32 = 4, Listed(VECTOR_WIDTHS);
        /// Such vectors that each thread scans, a warp's width apart.
        rounds: u32 = 1, Listed(&[1, 2, 4, 8]);
        /// Threads in a block.
        block_size: u32 = 256, Listed(BLOCK_SIZES);
        /// Rows in the test launch; 1 scans a whole array.
        rows: u32 = 1, Size(MAX_EXTENT, &[1, 3, 16]);
        /// Columns in the test launch.
        cols: u32 = 10_000, Size(MAX_EXTENT, &[1, 31, 1024, 10_000, 100_003]);
    }
}

impl Tune for ScanTemplate {
    /// Large tiles have few others to look back at.
    fn proposal(&self, _: TargetChoice, keep: Keep<Self>) -> Self {
        let vector_width = widest_vector(self.dtype, if self.rows == 1 { 0 } else { self.cols });
        let rounds = (32 / vector_width * 4 / self.dtype.computed().bytes())
            .min(self.cols.div_ceil(256 * vector_width))
            .min(8)
            .next_power_of_two();
        let block_size = self.cols.div_ceil(vector_width * rounds).clamp(32, 256).next_power_of_two();
        keep(Self { vector_width, rounds, block_size, ..self.clone() })
    }
}

impl Generator for ScanTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let (dtype, total, tile) = (self.dtype, self.dtype.computed(), self.tile());
        let grid = size("rows") * size("cols").ceil_div(tile);
        let mut guide = LaunchGuide::new(
            &self.name,
            format!(
                "output[r, c] = {}(input[r, ..{}c])",
                self.op,
                if self.mode == ScanMode::Inclusive { "=" } else { "" }
            ),
            format!("Each block scans {tile} elements by shuffles, and looks back at the blocks before it."),
            self.block_size,
            grid.clone(),
        );
        guide.buffer(("input", Role::Input), dtype, ["rows", "cols"], ", row-major");
        guide.buffer(("output", Role::Output), dtype, ["rows", "cols"], "; may be the input");
        let totals = Array::new("totals", total.stored(), Role::Scratch, [grid.clone() * 2]);
        guide.array("totals", totals, &format!("2 x grid x {total}, scratch"));
        let states = Array::new("states", PtxType::U32, Role::Cleared, [grid + 1]);
        guide.array("states", states, "(grid + 1) x u32; clear it before every launch");
        guide.size("cols", PtxType::U32, "below 2^31").note_tuning(self, target);
        if self.op == ScanOp::Sum && total.stored().is_float() {
            guide.note("The order of the sums depends on timing, so the last bits can differ between launches.");
        }
        let (template, warps) = (self.clone(), (self.block_size / WARP_SIZE) as usize);
        let declare = |kernel: KernelBuilder| {
            kernel.shared_mem("ticket", PtxType::U32, 1).shared_mem("warp_totals", total.stored(), warps).shared_mem(
                "carry",
                total.stored(),
                1,
            )
        };
        guide.build(target.sm(), declare, move |b| template.body(b))
    }
}

impl ScanTemplate {
    fn tile(&self) -> u32 {
        self.block_size * self.vector_width * self.rounds
    }

    fn combiner(&self) -> Reducer {
        let combine = match self.op {
            ScanOp::Sum => Combine::Add,
            ScanOp::Max => Combine::Max,
            ScanOp::Min => Combine::Min,
        };
        Reducer { combine, ty: self.dtype.computed().stored(), threads: self.block_size }
    }

    fn body(&self, b: &mut BodyBuilder) {
        let (combiner, dtype, width) = (self.combiner(), self.dtype, self.vector_width);
        b.phase("Take the next tile");
        let [input, output, totals, states] = ["input", "output", "totals", "states"].map(|name| b.global_param(name));
        let (cols, thread, ticket) = (b.load_param_u32("cols"), b.thread_id_x(), b.address_of("ticket"));
        let is_first = b.compare(CmpOp::Eq, thread, 0);
        b.when(is_first, |b| {
            let next = b.ptx("atom.global.add.u32", (states, 1));
            b.store(ticket, next);
        });
        b.bar_sync(0);
        let (tile, tiles_in_row) = (b.load(PtxType::U32, ticket), ceil_div(b, cols, self.tile()));
        let (row, tile_in_row) = (b.div(tile, tiles_in_row), b.rem(tile, tiles_in_row));
        let ((warp, lane), step) = (div_rem(b, thread, WARP_SIZE), WARP_SIZE * width);
        let warps_before = b.mul_add(tile_in_row, self.block_size / WARP_SIZE, warp);
        let rank = b.mul_add(warps_before, WARP_SIZE * self.rounds, lane);
        let column = b.mul(rank, width);
        let wide_column = b.convert(PtxType::U64, column);
        let index = b.ptx("mad.wide.u32", [row, cols, wide_column]);
        let [from, to] = [input, output].map(|matrix| b.index(matrix, index, dtype.bytes()));

        b.phase("Load, as a vector where the row allows it");
        let aligned = is_aligned(b, &[from.register(), to.register()], dtype.alignment(width));
        let (end, firsts) =
            (b.add(column, (self.rounds - 1) * step + width), || (0..self.rounds).map(|round| round * step));
        let is_whole = b.ptx("setp.le.and.u32", [end, cols, aligned]);
        // Calls `access` with an offset in the row, an index among the thread's elements, and a count: for each vector, or
        // else for each element.
        let in_pieces = |b: &mut BodyBuilder, access: &dyn Fn(&mut BodyBuilder, u32, usize, u32)| {
            let vectors = |b: &mut BodyBuilder| {
                firsts().zip((0..).step_by(width as usize)).for_each(|(first, index)| access(b, first, index, width))
            };
            let one_by_one = |b: &mut BodyBuilder| {
                for (index, element) in firsts().flat_map(|first| first..first + width).enumerate() {
                    let place = b.add(column, element);
                    b.if_lt_u32(place, cols, |b| access(b, element, index, 1));
                }
            };
            b.if_else(is_whole, |b| vectors(b), |b| one_by_one(b));
        };
        let values: Vec<Register> = (0..width * self.rounds).map(|_| b.mov(combiner.ty, combiner.identity())).collect();
        in_pieces(b, &|b, offset, index, count| {
            let loaded = dtype.load(b, from.offset(offset * dtype.bytes()), count);
            values[index..].iter().zip(loaded).for_each(|(&value, loaded)| b.assign(value, loaded));
        });

        b.phase("Scan within the thread, the warp and the block");
        let of_warp = b.mov(combiner.ty, combiner.identity());
        let scan_round = |vector: &[Register]| {
            vector.windows(2).for_each(|pair| combiner.accumulate(b, pair[1], pair[0]));
            let running = b.mov(combiner.ty, vector[vector.len() - 1]);
            self.scan_lanes(b, lane, running, WARP_SIZE);
            let (before, of_round) =
                (self.total_before(b, running, lane), b.shuffle(ShuffleMode::Index, running, WARP_SIZE - 1));
            combiner.accumulate(b, before, of_warp);
            combiner.accumulate(b, of_warp, of_round);
            before
        };
        let befores: Vec<_> = values.chunks(width as usize).map(scan_round).collect();
        let (earlier_warps, of_tile) = self.scan_warps(b, [warp, lane], of_warp);

        b.phase("One warp looks back at the tiles before");
        let (carry, looks_back) = (b.address_of("carry"), b.compare(CmpOp::Eq, warp, 0));
        b.if_then(looks_back, |b| {
            let earlier = self.look_back(b, [totals, states.offset(4)], [tile, tile_in_row, lane], of_tile);
            b.when(is_first, |b| b.store(carry, earlier));
        });
        b.bar_sync(0);

        b.phase("Add what came before, and store");
        let (earlier, mut results) = (b.load(combiner.ty, carry), Vec::new());
        combiner.accumulate(b, earlier, earlier_warps);
        for (vector, before) in values.chunks(width as usize).zip(befores) {
            combiner.accumulate(b, before, earlier);
            let own = if self.mode == ScanMode::Inclusive { vector } else { &vector[..vector.len() - 1] };
            own.iter().for_each(|&result| combiner.accumulate(b, result, before));
            results.extend((self.mode == ScanMode::Exclusive).then_some(before).iter().chain(own));
        }
        in_pieces(b, &|b, offset, index, count| {
            dtype.store(b, to.offset(offset * dtype.bytes()), &results[index..][..count as usize])
        });
        b.ret();
    }

    /// Turns `value` into the total of the lanes up to this one, in the first `lanes` of them.
    fn scan_lanes(&self, b: &mut BodyBuilder, lane: Register, value: Register, lanes: u32) {
        for distance in (0..lanes.ilog2()).map(|step| 1u32 << step) {
            let (other, exists) = (b.shuffle(ShuffleMode::Up, value, distance), b.compare(CmpOp::Ge, lane, distance));
            b.when(exists, |b| self.combiner().accumulate(b, value, other));
        }
    }

    /// Of running totals that the lanes hold, that before the one at `place`.
    fn total_before(&self, b: &mut BodyBuilder, totals: Register, place: Register) -> Register {
        let (previous, is_first) = (b.sub(place, 1), b.compare(CmpOp::Eq, place, 0));
        let total = b.shuffle(ShuffleMode::Index, totals, previous);
        b.select(totals.ty(), is_first, self.combiner().identity(), total)
    }

    /// The total of the warps before this one, and that of the whole block.
    fn scan_warps(&self, b: &mut BodyBuilder, [warp, lane]: [Register; 2], of_warp: Register) -> (Register, Register) {
        let (warps, bytes, warp_totals) =
            (self.block_size / WARP_SIZE, self.dtype.computed().bytes(), b.address_of("warp_totals"));
        let (own, is_first) = (b.index(warp_totals, warp, bytes), b.compare(CmpOp::Eq, lane, 0));
        b.when(is_first, |b| b.store(own, of_warp));
        b.bar_sync(0);
        b.comment("every warp scans the warps' totals for itself");
        let source = b.and(lane, warps - 1);
        let theirs = b.index(warp_totals, source, bytes);
        let of_warps = b.load(of_warp.ty(), theirs);
        self.scan_lanes(b, lane, of_warps, warps);
        (self.total_before(b, of_warps, warp), b.shuffle(ShuffleMode::Index, of_warps, warps - 1))
    }

    /// The total of the row's earlier tiles, of which each lane looks at one. A tile has a place for each of its two
    /// totals, so neither is overwritten.
    fn look_back(
        &self,
        b: &mut BodyBuilder,
        [totals, states]: [Pointer; 2],
        [tile, tile_in_row, lane]: [Register; 3],
        of_tile: Register,
    ) -> Register {
        let (combiner, bytes) = (Reducer { threads: WARP_SIZE, ..self.combiner() }, self.dtype.computed().bytes());
        let (own_totals, own_state, is_first) =
            (b.index(totals, tile, 2 * bytes), b.index(states, tile, 4), b.compare(CmpOp::Eq, lane, 0));
        let publish = |b: &mut BodyBuilder, state: u32, total| {
            b.when(is_first, |b| {
                b.store(own_totals.offset((state - 1) * bytes), total);
                b.emit("st.release.gpu.global.u32", (own_state, state));
            });
        };
        let (earlier, has_earlier) = (b.mov(combiner.ty, combiner.identity()), b.pred(tile_in_row));
        b.if_then(has_earlier, |b| {
            publish(b, HAS_OWN_TOTAL, of_tile);
            let distance = b.add(lane, 1);
            b.do_while(|b| {
                let (other, is_in_row) = (b.sub(tile, distance), b.compare(CmpOp::Le, distance, tile_in_row));
                let (their_state, state) = (b.index(states, other, 4), b.mov(PtxType::U32, HAS_RUNNING_TOTAL));
                b.do_while(|b| {
                    b.when(is_in_row, |b| b.emit("ld.acquire.gpu.global.u32", (state, their_state)));
                    let is_pending = b.compare(CmpOp::Eq, state, 0);
                    b.ptx("vote.sync.any.pred", (is_pending, u32::MAX))
                });
                b.comment("a running total ends the search, and the lanes beyond it do not count");
                let is_running = b.compare(CmpOp::Eq, state, HAS_RUNNING_TOTAL);
                let (running, nearer_lanes) =
                    (b.ptx("vote.sync.ballot.b32", (is_running, u32::MAX)), b.ptx("%lanemask_lt", ()));
                let nearer = b.and(running, nearer_lanes);
                let (counts, their_totals) =
                    (b.ptx("setp.eq.and.u32", (nearer, 0, is_in_row)), b.index(totals, other, 2 * bytes));
                let (theirs, total) = (
                    b.index(their_totals, state, bytes).offset(-i64::from(bytes)),
                    b.mov(combiner.ty, combiner.identity()),
                );
                b.when(counts, |b| b.emit(["ld.relaxed.gpu.global", combiner.ty.name()], (total, theirs)));
                let of_lanes = combiner.reduce(b, total);
                combiner.accumulate(b, earlier, of_lanes);
                b.emit("add.u32", (distance, distance, WARP_SIZE));
                b.compare(CmpOp::Eq, running, 0)
            });
        });
        let running = b.mov(combiner.ty, of_tile);
        combiner.accumulate(b, running, earlier);
        publish(b, HAS_RUNNING_TOTAL, running);
        earlier
    }
}
