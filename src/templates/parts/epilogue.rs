//! From the sums in registers to C.
//!
//! A lane's sums lie scattered over its warp's tile, so storing them directly would waste most of each transaction.
//! One row of warps at a time puts them into shared memory, and the whole block copies that band out in order.

use super::pipeline::Place;
use super::plan::{Plan, Spread};
use super::{EpilogueKind, MatrixLayout};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, Register};
use crate::isa::Access;
use crate::layout::banks::wavefronts;
use crate::templates::DType;
use crate::templates::parts::loader::Matrix;
use crate::templates::parts::tile::{CHUNK_BYTES, LINE_BYTES};
use crate::templates::parts::warp_mma::Sums;
use crate::templates::parts::{div_rem, math};

/// One band of the block's tile in shared memory, lying as C does.
pub(super) struct Staging {
    is_row_major: bool,
    sum_type: DType,
    rows: u32,
    columns: u32,
    pitch: u32,
}

impl Staging {
    pub(super) fn new(plan: &Plan) -> Self {
        let (is_row_major, sum_type) = (plan.gemm.layout_c == MatrixLayout::Row, plan.gemm.dtype.computed());
        let (rows, columns) = oriented(is_row_major, [plan.spreads[0].extent, plan.gemm.tile_n]);
        let padded =
            |padding| Self { is_row_major, sum_type, rows, columns, pitch: columns * sum_type.bytes() + padding };
        let candidates = (0..LINE_BYTES).step_by(CHUNK_BYTES as usize).map(padded);
        candidates.min_by_key(|staging| staging.worst_ways(&plan.spreads)).unwrap_or_else(|| padded(0))
    }

    pub(super) fn bytes(&self) -> u32 {
        self.rows * self.pitch
    }

    /// The sums that fit one shared access.
    fn per_chunk(&self) -> u32 {
        CHUNK_BYTES / self.sum_type.bytes()
    }

    /// The neighbours that a lane stores at once.
    fn run(&self, spreads: &[Spread; 2]) -> u32 {
        oriented(self.is_row_major, spreads.each_ref()).1.run.min(self.per_chunk())
    }

    fn constant_offset(&self, place: [u32; 2]) -> u32 {
        let (row, column) = oriented(self.is_row_major, place);
        row * self.pitch + column * self.sum_type.bytes()
    }

    fn place(&self, b: &mut BodyBuilder, shared: Pointer, (row, column): (Register, Register)) -> Pointer {
        let row_start = b.index(shared, row, self.pitch);
        b.index(row_start, column, self.sum_type.bytes())
    }

    /// The bank conflicts of putting the sums in and of taking them out, by which the padding is chosen.
    fn worst_ways(&self, spreads: &[Spread; 2]) -> u32 {
        let ways = |access, count: u32, offset: &dyn Fn(u32) -> u32| {
            let addresses: [u64; WARP_SIZE as usize] = std::array::from_fn(|lane| offset(lane as u32).into());
            wavefronts(&addresses, u32::MAX, count * self.sum_type.bytes(), access, false).ways
        };
        let [down, across] = spreads;
        let put = |lane| self.constant_offset([lane / across.lanes * down.run, lane % across.lanes * across.run]);
        let take = |lane| {
            let element = lane * self.per_chunk();
            element / self.columns * self.pitch + element % self.columns * self.sum_type.bytes()
        };
        ways(Access::Store, self.run(spreads), &put).max(ways(Access::Load, self.per_chunk(), &take))
    }
}

/// Puts things along (M, N) into the order (outer, inner).
fn oriented<T>(is_row_major: bool, [m, n]: [T; 2]) -> (T, T) {
    if is_row_major { (m, n) } else { (n, m) }
}

struct Writer<'a> {
    plan: &'a Plan,
    staging: Staging,
    shared: Pointer,
    c: Matrix,
    bias: Option<Pointer>,
    thread: Register,
}

pub(super) fn write(b: &mut BodyBuilder, plan: &Plan, place: &Place, sums: &Sums, shared: Pointer, c: Matrix) {
    b.phase("Epilogue: one band of warps puts its sums into shared memory");
    let (staging, bias) = (Staging::new(plan), plan.gemm.epilogue.has_bias().then(|| b.global_param("bias")));
    let (width, is_row_major) = (staging.per_chunk(), staging.is_row_major);
    let aligned = c.is_aligned(b, width * c.element_bytes);
    let column = b.add(place.warp_start[1], place.lane_start[1]);
    let first = staging.place(b, shared, oriented(is_row_major, [place.lane_start[0], column]));
    let writer = Writer { plan, staging, shared, c, bias, thread: place.thread };
    b.for_range("band", 0, plan.gemm.tile_m, plan.spreads[0].extent, |b, band| {
        let is_ours = b.compare(CmpOp::Eq, band, place.warp_start[0]);
        b.if_then(is_ours, |b| writer.stage(b, first, sums));
        b.bar_sync(0);
        b.phase("Epilogue: the whole block finishes the band and stores it");
        let origin = oriented(is_row_major, [b.add(place.block_start[0], band), place.block_start[1]]);
        let one_by_one = |b: &mut BodyBuilder| {
            b.comment("C is not aligned: one element at a time");
            writer.copy_out(b, origin, 1);
        };
        b.if_else(aligned, |b| writer.copy_out(b, origin, width), |b| one_by_one(b));
        b.bar_sync(0);
    });
}

impl Writer<'_> {
    fn stage(&self, b: &mut BodyBuilder, first: Pointer, sums: &Sums) {
        let ([down, across], run) = (&self.plan.spreads, self.staging.run(&self.plan.spreads));
        let (outer, inner) = oriented(self.staging.is_row_major, [down.count(), across.count()]);
        for (line, start) in
            (0..outer).flat_map(|line| (0..inner).step_by(run as usize).map(move |start| (line, start)))
        {
            // Orienting twice gives the order (M, N) back.
            let element = |step| oriented(self.staging.is_row_major, [line, start + step]);
            let values: Vec<Register> = (0..run).map(element).map(|(i, j)| sums[i as usize][j as usize]).collect();
            let (i, j) = element(0);
            b.store_vector(first.offset(self.staging.constant_offset([down.offset(i), across.offset(j)])), &values);
        }
    }

    fn copy_out(&self, b: &mut BodyBuilder, origin: (Register, Register), width: u32) {
        let (gemm, staging, output) = (&self.plan.gemm, &self.staging, self.plan.gemm.output_dtype());
        let first = if width == 1 { self.thread } else { b.mul(self.thread, width) };
        b.for_range("store", first, staging.rows * staging.columns, self.plan.threads * width, |b, index| {
            let in_band = div_rem(b, index, staging.columns);
            let in_c = (b.add(origin.0, in_band.0), b.add(origin.1, in_band.1));
            let (destination, exists) = self.c.element(b, in_c);
            b.if_then(exists, |b| {
                let staged = staging.place(b, self.shared, in_band);
                let mut values = staging.sum_type.load(b, staged, width);
                if gemm.alpha != 1.0 {
                    values.iter_mut().for_each(|value| *value = math::times(b, *value, gemm.alpha));
                }
                if gemm.beta != 0.0 {
                    for (value, old) in values.iter_mut().zip(output.load(b, destination, width)) {
                        *value = b.mul_add(old, math::constant(old.ty(), gemm.beta), *value);
                    }
                }
                self.add_bias(b, &mut values, in_c);
                let results: Vec<Register> =
                    values.into_iter().map(|value| activate(b, gemm.epilogue, value)).collect();
                output.store(b, destination, &results);
            });
        });
    }

    /// Loads the bias one element at a time, so that it needs no alignment.
    fn add_bias(&self, b: &mut BodyBuilder, values: &mut [Register], (outer, inner): (Register, Register)) {
        let Some(bias) = self.bias else { return };
        let (output, is_row_major) = (self.plan.gemm.output_dtype(), self.staging.is_row_major);
        let first = b.index(bias, if is_row_major { inner } else { outer }, output.bytes());
        let columns = if is_row_major { values.len() as u32 } else { 1 };
        let biases: Vec<Register> =
            (0..columns).flat_map(|column| output.load(b, first.offset(column * output.bytes()), 1)).collect();
        values.iter_mut().zip(biases.iter().cycle()).for_each(|(value, &bias)| *value = b.add(*value, bias));
    }
}

fn activate(b: &mut BodyBuilder, epilogue: EpilogueKind, value: Register) -> Register {
    match epilogue {
        EpilogueKind::None | EpilogueKind::Bias => value,
        EpilogueKind::Relu | EpilogueKind::BiasRelu => math::relu(b, value),
        EpilogueKind::Gelu | EpilogueKind::BiasGelu => math::gelu(b, value),
        EpilogueKind::Silu | EpilogueKind::BiasSilu => math::silu(b, value),
    }
}
