//! Batch normalisation of a matrix whose columns are channels, as those of NHWC images are.
//!
//! A block owns some rows of a strip of columns. In training there are two blocks for each: those that start first sum
//! their rows, and the others wait for their strip's statistics and normalise. A ticket gives that order, so whoever
//! waits, waits for a block that is running.

use super::catalogue::Generator;
use super::params::{MAX_EXTENT, require_epsilon};
use super::parts::MATRIX_EXTENTS;
use super::tuning::{Keep, Tune};
use super::{DType, Kernel, LaunchGuide, TargetChoice};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::error::PtxGenError;
use crate::ir::{CmpOp, PtxType, Register, ShuffleMode, SpecialReg};
use crate::launch::contract::Role;
use crate::launch::formula::size;
use crate::layout::swizzle::CHUNK_BYTES;
use crate::tile::{Cta, SharedAllocator, Team, ceil_div, div_rem, divide, is_aligned, math};

const WARPS: u32 = 8;
/// The threads that lie side by side in a strip, each with 16 bytes of a row.
const ACROSS: u32 = 8;
const DOWN: u32 = WARPS * WARP_SIZE / ACROSS;

choices! {
    /// Where a column's mean and variance come from.
    BatchNormMode {
        /// From the rows, and the kernel gives them out.
        Training = "training",
        /// The caller brings them.
        Inference = "inference",
    }
}

template! {
    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, with one of each for every column.
    BatchNormTemplate {
        /// The kernel's name.
        name: String = "batch_norm".into(), Name;
        /// training finds each column's mean and biased variance, and gives them out; inference takes them.
        mode: BatchNormMode = BatchNormMode::Training, Choice(BatchNormMode::NAMES);
        /// What is added under the root.
        epsilon: f64 = 1e-5, Number(&[1e-12, 1e-6, 1e-5, 1e-3]);
        /// The type of the input and the output. All else is f32.
        dtype: DType = DType::F32, Choice(&["f16", "bf16", "f32"]);
        /// Rows that one block has of its strip of columns.
        block_rows: u32 = 256, Listed(&[32, 64, 128, 256, 512, 1024]);
        /// Rows in the test launch: images times height times width.
        rows: u32 = 512, Size(MAX_EXTENT, MATRIX_EXTENTS);
        /// Channels in the test launch.
        cols: u32 = 64, Size(MAX_EXTENT, MATRIX_EXTENTS);
    }
}

impl Tune for BatchNormTemplate {
    /// As many rows as still give each SM eight blocks.
    fn proposal(&self, target: TargetChoice, keep: Keep<Self>) -> Self {
        let rows = u64::from(self.rows) * u64::from(self.cols.div_ceil(self.strip())) / u64::from(8 * target.sms());
        keep(Self { block_rows: 1 << rows.clamp(32, 512).ilog2(), ..self.clone() })
    }
}

impl Generator for BatchNormTemplate {
    fn defies_sampling(&self) -> Option<&'static str> {
        (self.mode == BatchNormMode::Training)
            .then_some("its later blocks do other work than the first, and wait for those")
    }

    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let (&Self { dtype, epsilon, block_rows, .. }, is_training) = (self, self.mode == BatchNormMode::Training);
        require_epsilon(epsilon, dtype)?;
        let (strips, slices) = (size("cols").ceil_div(self.strip()), size("rows").ceil_div(block_rows));
        let mut guide = LaunchGuide::new(
            &self.name,
            format!("output[:, c] = (input[:, c] - mean[c]) / sqrt(variance[c] + {epsilon:?}) * weight[c] + bias[c]"),
            format!(
                "Each block {} {block_rows} rows of {} columns.",
                if is_training { "sums or normalises" } else { "normalises" },
                self.strip()
            ),
            WARPS * WARP_SIZE,
            strips.clone() * slices.clone() * (1 + u32::from(is_training)),
        );
        guide.buffer(("input", Role::Input), dtype, ["rows", "cols"], ", row-major");
        guide.buffer(("output", Role::Output), dtype, ["rows", "cols"], "; may be the input");
        let statistics = if is_training { Role::Output } else { Role::Input };
        for array in [("weight", Role::Input), ("bias", Role::Input), ("mean", statistics), ("variance", statistics)] {
            guide.buffer(
                array,
                DType::F32,
                ["cols"],
                if array.1 == Role::Output { ", which the kernel writes" } else { "" },
            );
        }
        let mut shared = SharedAllocator::default();
        shared.alloc(1, if is_training { self.warp_statistics_bytes() + 4 } else { 0 }, CHUNK_BYTES);
        if is_training {
            let shape = [size("strips"), slices, (2 * self.strip()).into()];
            guide.derive("strips", strips).buffer(("partials", Role::Scratch), DType::F32, shape, ", scratch");
            guide.buffer(
                ("states", Role::Cleared),
                DType::U32,
                [size("strips") * 2 + 1],
                "; clear it before every launch",
            );
            guide.note("The sums have a fixed order, so results repeat.");
        }
        guide.rows_and_cols();
        guide.note("Rows that are not 16-byte aligned are moved element by element.").note_tuning(self, target);
        guide.dynamic_shared = shared.bytes();
        let template = self.clone();
        guide.build(target.sm(), |kernel| shared.declare(kernel), move |b| template.body(b))
    }
}

/// A thread's columns, in its block's rows.
struct Columns {
    dtype: DType,
    /// The input and the output, at its first column.
    arrays: [Pointer; 2],
    first: Register,
    /// Whether the matrix has each.
    exist: Vec<Register>,
    cols: Register,
    /// Its first row, and the end of the block's.
    rows: [Register; 2],
    aligned: Register,
}

impl Columns {
    /// One value of `dtype` for each, from `first` on.
    fn load(&self, b: &mut BodyBuilder, dtype: DType, first: Pointer) -> Vec<Register> {
        (0u32..)
            .zip(&self.exist)
            .flat_map(|(at, &exists)| dtype.load_if(b, exists, first.offset(at * dtype.bytes()), 1))
            .collect()
    }

    fn store(&self, b: &mut BodyBuilder, dtype: DType, first: Pointer, values: &[Register]) {
        for ((at, &exists), &value) in (0u32..).zip(&self.exist).zip(values) {
            b.when(exists, |b| dtype.store(b, first.offset(at * dtype.bytes()), &[value]));
        }
    }

    /// Its place in the parameter with this name, which has an `f32` for each column.
    fn in_vector(&self, b: &mut BodyBuilder, name: &str) -> Pointer {
        let vector = b.global_param(name);
        b.index(vector, self.first, 4)
    }

    /// `visit` gets its values in each row, and may give what the output gets there.
    fn for_each_row(
        &self,
        b: &mut BodyBuilder,
        visit: impl Fn(&mut BodyBuilder, &[Register]) -> Option<Vec<Register>>,
    ) {
        let walk = |b: &mut BodyBuilder, is_aligned: bool| {
            b.for_range("rows", self.rows[0], self.rows[1], DOWN, |b, row| {
                let before = b.ptx("mul.wide.u32", [row, self.cols]);
                let from = b.index(self.arrays[0], before, self.dtype.bytes());
                let values = if is_aligned {
                    self.dtype.load(b, from, self.exist.len() as u32)
                } else {
                    self.load(b, self.dtype, from)
                };
                let Some(results) = visit(b, &values) else { return };
                let to = b.index(self.arrays[1], before, self.dtype.bytes());
                if is_aligned { self.dtype.store(b, to, &results) } else { self.store(b, self.dtype, to, &results) }
            });
        };
        b.if_then(self.exist[0], |b| b.if_else(self.aligned, |b| walk(b, true), |b| walk(b, false)));
    }
}

impl BatchNormTemplate {
    /// The columns of a thread.
    const fn width(&self) -> u32 {
        CHUNK_BYTES / self.dtype.bytes()
    }

    const fn strip(&self) -> u32 {
        ACROSS * self.width()
    }

    /// In shared memory, each warp has two `f32` for each column of the strip. The ticket follows them.
    fn warp_statistics_bytes(&self) -> u32 {
        WARPS * 2 * self.strip() * 4
    }

    fn body(&self, b: &mut BodyBuilder) {
        b.phase("Arguments, and this block's rows and columns");
        let (cta, [rows, cols]) = (Cta::new(b), ["rows", "cols"].map(|name| b.load_param_u32(name)));
        let (is_first, mut number) = (b.compare(CmpOp::Eq, cta.thread, 0), b.block_id_x());
        let training = (self.mode == BatchNormMode::Training).then(|| {
            let (states, ticket) = (b.global_param("states"), cta.shared.offset(self.warp_statistics_bytes()));
            b.when(is_first, |b| {
                let next = b.ptx("atom.global.add.u32", (states, 1));
                b.store(ticket, next);
            });
            cta.sync(b);
            let (ticket, blocks) = (b.load(PtxType::U32, ticket), b.special(SpecialReg::NctaidX));
            let half = b.shr(blocks, 1);
            number = b.rem(ticket, half);
            (states.offset(4), b.compare(CmpOp::Lt, ticket, half))
        });
        let strips = ceil_div(b, cols, self.strip());
        let ((slice, strip), (down, across)) = (divide(b, number, strips), div_rem(b, cta.thread, ACROSS));
        let (rank, top) = (b.mul_add(strip, ACROSS, across), b.mul(slice, self.block_rows));
        let (first, end) = (b.mul(rank, self.width()), b.add(top, self.block_rows));
        let (room, bytes) = (b.ptx("sub.s32", [cols, first]), b.mul(cols, self.dtype.bytes()));
        let arrays = ["input", "output"].map(|name| b.global_param(name));
        let columns = Columns {
            dtype: self.dtype,
            aligned: is_aligned(b, &[arrays[0].register(), arrays[1].register(), bytes], CHUNK_BYTES),
            arrays: arrays.map(|array| b.index(array, first, self.dtype.bytes())),
            first,
            exist: (0..self.width()).map(|at| b.compare(CmpOp::Gt, room, at)).collect(),
            cols,
            rows: [b.add(top, down), b.min(end, rows)],
        };
        if let Some((states, sums)) = training {
            let counter = b.index(states, strip, 8);
            let is_ready = counter.offset(4);
            b.if_then(sums, |b| {
                self.find_statistics(b, (&cta, &columns), [strip, slice, rows], counter);
                b.when(is_first, |b| b.emit("st.release.gpu.global.u32", (is_ready, 1)));
                b.ret();
            });
            b.phase("Wait for the strip's statistics");
            b.if_then(is_first, |b| {
                b.do_while(|b| {
                    let state = b.ptx("ld.acquire.gpu.global.u32", [is_ready]);
                    b.compare(CmpOp::Eq, state, 0)
                });
            });
            cta.sync(b);
        }
        self.normalise(b, &columns);
        b.ret();
    }

    /// Only the last block of a strip returns from this.
    fn find_statistics(
        &self,
        b: &mut BodyBuilder,
        (cta, columns): (&Cta, &Columns),
        [strip, slice, rows]: [Register; 3],
        counter: Pointer,
    ) {
        b.phase("Sum each column's distances from its first row, so that a large mean does not cancel its variance");
        let (width, pivots) = (self.width() as usize, columns.load(b, self.dtype, columns.arrays[0]));
        let sums: Vec<_> = (0..2 * width).map(|_| b.mov(PtxType::F32, 0.0f32)).collect();
        columns.for_each_row(b, |b, values| {
            for (at, (&value, &pivot)) in values.iter().zip(&pivots).enumerate() {
                let distance = b.sub(value, pivot);
                b.emit("add.f32", [sums[at], sums[at], distance]);
                b.emit("fma.rn.f32", [sums[width + at], distance, distance, sums[width + at]]);
            }
            None
        });
        let ((down, across), slices) = (div_rem(b, cta.thread, ACROSS), ceil_div(b, rows, self.block_rows));
        let (partials, before, bytes) = (b.global_param("partials"), b.mul(strip, slices), 2 * self.strip() * 4);
        let of_strip = b.index(partials, before, bytes);
        let (first, is_top) = (b.index(of_strip, across, 2 * self.width() * 4), b.compare(CmpOp::Eq, down, 0));
        self.add_down(b, cta, &sums, |b, totals| {
            let own = b.index(first, slice, bytes);
            b.when(is_top, |b| DType::F32.store(b, own, totals));
        });
        let is_last = Team::at(b, cta, WARPS, [1, 1], [slice, strip]).arrives_last(b, counter, slices);
        b.when(!is_last, BodyBuilder::ret);

        b.phase("The strip's last block adds the sums of all, in order");
        sums.iter().for_each(|&sum| b.assign(sum, 0.0f32));
        b.for_range("slices", down, slices, DOWN, |b, slice| {
            let theirs = b.index(first, slice, bytes);
            let terms = DType::F32.load(b, theirs, 2 * self.width());
            sums.iter().zip(terms).for_each(|(&sum, term)| b.emit("add.f32", [sum, sum, term]));
        });
        self.add_down(b, cta, &sums, |b, totals| {
            let count = b.convert(PtxType::F32, rows);
            let statistics = |(at, &pivot): (usize, &Register)| {
                let [shift, square] = [at, width + at].map(|at| b.div(totals[at], count));
                let negated = math::unary(b, "neg", shift);
                let variance = b.mul_add(shift, negated, square);
                (b.add(pivot, shift), math::relu(b, variance))
            };
            let (means, variances): (Vec<_>, Vec<_>) = pivots.iter().enumerate().map(statistics).unzip();
            b.if_then(is_top, |b| {
                for (name, values) in [("mean", means), ("variance", variances)] {
                    let first = columns.in_vector(b, name);
                    columns.store(b, DType::F32, first, &values);
                }
            });
        });
    }

    /// Adds up the threads that have the same columns. The first warp gets the totals, and then the block waits for it.
    fn add_down(
        &self,
        b: &mut BodyBuilder,
        cta: &Cta,
        sums: &[Register],
        take: impl FnOnce(&mut BodyBuilder, &[Register]),
    ) {
        let (across, pitch) = (b.and(cta.lane, ACROSS - 1), sums.len() as u32 * ACROSS * 4);
        let (first, leads) = (b.index(cta.shared, across, 4), b.compare(CmpOp::Lt, cta.lane, ACROSS));
        let own = b.index(first, cta.warp, pitch);
        for (at, &sum) in (0..).zip(sums) {
            let of_warp = [ACROSS, 2 * ACROSS].into_iter().fold(sum, |sum, distance| {
                let other = b.shuffle(ShuffleMode::Butterfly, sum, distance);
                b.add(sum, other)
            });
            b.when(leads, |b| b.store(own.offset(at * ACROSS * 4), of_warp));
        }
        cta.sync(b);
        let is_first = b.compare(CmpOp::Eq, cta.warp, 0);
        b.if_then(is_first, |b| {
            let total = |at: u32| {
                let start = b.load(PtxType::F32, first.offset(at * ACROSS * 4));
                (1..WARPS).fold(start, |total, warp| {
                    let term = b.load(PtxType::F32, first.offset(warp * pitch + at * ACROSS * 4));
                    b.add(total, term)
                })
            };
            let totals: Vec<_> = (0..sums.len() as u32).map(total).collect();
            take(b, &totals);
        });
        cta.sync(b);
    }

    fn normalise(&self, b: &mut BodyBuilder, columns: &Columns) {
        b.phase("Normalise the rows");
        let [weights, biases, means, variances] = ["weight", "bias", "mean", "variance"].map(|name| {
            let first = columns.in_vector(b, name);
            columns.load(b, DType::F32, first)
        });
        let factor = |(&weight, &variance): (&Register, &Register)| {
            let padded = b.add(variance, self.epsilon as f32);
            let scale = math::unary(b, "rsqrt.approx", padded);
            b.mul(scale, weight)
        };
        let factors: Vec<_> = weights.iter().zip(&variances).map(factor).collect();
        columns.for_each_row(b, |b, values| {
            let result = |(at, &value): (usize, &Register)| {
                let distance = b.sub(value, means[at]);
                b.mul_add(distance, factors[at], biases[at])
            };
            Some(values.iter().enumerate().map(result).collect())
        });
    }
}
