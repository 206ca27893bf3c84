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
        let vector_width =
            if self.rows == 1 || self.cols.is_multiple_of(8) { 8 } else { widest_vector(self.dtype, self.cols) };
        let block_size = self.cols.div_ceil(vector_width).clamp(32, 512).next_power_of_two();
        keep(Self { vector_width, block_size, ..self.clone() })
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
        self.block_size * self.vector_width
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
        let rank = b.mul_add(tile_in_row, self.block_size, thread);
        let column = b.mul(rank, width);
        let wide_column = b.convert(PtxType::U64, column);
        let index = b.ptx("mad.wide.u32", [row, cols, wide_column]);
        let [from, to] = [input, output].map(|matrix| b.index(matrix, index, dtype.bytes()));

        b.phase("Load, as a vector where the row allows it");
        let (end, aligned) =
            (b.add(column, width), is_aligned(b, &[from.register(), to.register()], dtype.alignment(width)));
        let is_whole = b.ptx("setp.le.and.u32", [end, cols, aligned]);
        // Calls `access` with the first element and the count: once for the vector, or else once for each element.
        let in_pieces = |b: &mut BodyBuilder, access: &dyn Fn(&mut BodyBuilder, u32, u32)| {
            let one_by_one = |b: &mut BodyBuilder| {
                for element in 0..width {
                    let place = b.add(column, element);
                    b.if_lt_u32(place, cols, |b| access(b, element, 1));
                }
            };
            b.if_else(is_whole, |b| access(b, 0, width), |b| one_by_one(b));
        };
        let values: Vec<Register> = (0..width).map(|_| b.mov(combiner.ty, combiner.identity())).collect();
        in_pieces(b, &|b, first, count| {
            let loaded = dtype.load(b, from.offset(first * dtype.bytes()), count);
            values[first as usize..].iter().zip(loaded).for_each(|(&value, loaded)| b.assign(value, loaded));
        });

        b.phase("Scan within the thread, the warp and the block");
        values.windows(2).for_each(|pair| combiner.accumulate(b, pair[1], pair[0]));
        let (before, of_tile) = self.scan_block(b, thread, values[values.len() - 1]);

        b.phase("One thread looks back at the tiles before");
        let carry = b.address_of("carry");
        b.if_then(is_first, |b| {
            let earlier = self.look_back(b, [totals, states.offset(4)], tile, tile_in_row, of_tile);
            b.store(carry, earlier);
        });
        b.bar_sync(0);

        b.phase("Add what came before, and store");
        let earlier = b.load(combiner.ty, carry);
        combiner.accumulate(b, before, earlier);
        let results = match self.mode {
            ScanMode::Inclusive => values,
            ScanMode::Exclusive => [&[before], &values[..values.len() - 1]].concat(),
        };
        results.iter().filter(|&&result| result != before).for_each(|&result| combiner.accumulate(b, result, before));
        in_pieces(b, &|b, first, count| {
            dtype.store(b, to.offset(first * dtype.bytes()), &results[first as usize..][..count as usize])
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

    /// The total of the threads before this one, and that of the whole block.
    fn scan_block(&self, b: &mut BodyBuilder, thread: Register, of_thread: Register) -> (Register, Register) {
        let (combiner, warps, bytes) = (self.combiner(), self.block_size / WARP_SIZE, self.dtype.computed().bytes());
        let ((warp, lane), running) = (div_rem(b, thread, WARP_SIZE), b.mov(combiner.ty, of_thread));
        self.scan_lanes(b, lane, running, WARP_SIZE);
        let warp_totals = b.address_of("warp_totals");
        let (own, is_last) = (b.index(warp_totals, warp, bytes), b.compare(CmpOp::Eq, lane, WARP_SIZE - 1));
        b.when(is_last, |b| b.store(own, running));
        b.bar_sync(0);
        b.comment("every warp scans the warps' totals for itself");
        let source = b.and(lane, warps - 1);
        let theirs = b.index(warp_totals, source, bytes);
        let of_warps = b.load(combiner.ty, theirs);
        self.scan_lanes(b, lane, of_warps, warps);
        let [before, earlier_warps] = [(running, lane), (of_warps, warp)].map(|(totals, place)| {
            let (previous, is_first) = (b.sub(place, 1), b.compare(CmpOp::Eq, place, 0));
            let total = b.shuffle(ShuffleMode::Index, totals, previous);
            b.select(combiner.ty, is_first, combiner.identity(), total)
        });
        combiner.accumulate(b, before, earlier_warps);
        (before, b.shuffle(ShuffleMode::Index, of_warps, warps - 1))
    }

    /// The total of the row's earlier tiles. A tile has a place for each of its two totals, so neither is overwritten.
    fn look_back(
        &self,
        b: &mut BodyBuilder,
        [totals, states]: [Pointer; 2],
        tile: Register,
        tile_in_row: Register,
        of_tile: Register,
    ) -> Register {
        let (combiner, bytes) = (self.combiner(), self.dtype.computed().bytes());
        let (own_totals, own_state) = (b.index(totals, tile, 2 * bytes), b.index(states, tile, 4));
        let publish = |b: &mut BodyBuilder, state: u32, total| {
            b.store(own_totals.offset((state - 1) * bytes), total);
            b.emit("st.release.gpu.global.u32", (own_state, state));
        };
        let (earlier, has_earlier) = (b.mov(combiner.ty, combiner.identity()), b.pred(tile_in_row));
        b.if_then(has_earlier, |b| {
            publish(b, HAS_OWN_TOTAL, of_tile);
            let (other, state) = (b.mov(PtxType::U32, tile), b.alloc_reg(PtxType::U32));
            b.do_while(|b| {
                b.emit("sub.u32", (other, other, 1));
                let their_state = b.index(states, other, 4);
                b.do_while(|b| {
                    b.emit("ld.acquire.gpu.global.u32", (state, their_state));
                    b.compare(CmpOp::Eq, state, 0)
                });
                let their_totals = b.index(totals, other, 2 * bytes);
                let theirs = b.index(their_totals, state, bytes).offset(-i64::from(bytes));
                let total = b.ptx(["ld.relaxed.gpu.global", combiner.ty.name()], [theirs]);
                combiner.accumulate(b, earlier, total);
                b.compare(CmpOp::Ne, state, HAS_RUNNING_TOTAL)
            });
        });
        let running = b.mov(combiner.ty, of_tile);
        combiner.accumulate(b, running, earlier);
        publish(b, HAS_RUNNING_TOTAL, running);
        earlier
    }
}
