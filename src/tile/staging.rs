//! A band of a tile of C in shared memory.
//!
//! A lane's accumulators lie scattered over its warp's tile, so storing them directly would waste most of each transaction.

use super::{Accumulator, DType, MatrixLayout, Spread, Team};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::Register;
use crate::isa::Access;
use crate::layout::banks::{LINE_BYTES, wavefronts};
use crate::layout::swizzle::CHUNK_BYTES;

/// A band of accumulators in shared memory, lying as C does, with the padding that has the fewest bank conflicts.
#[derive(Debug, Clone, Copy)]
pub struct Staging {
    pub(super) layout: MatrixLayout,
    pub(super) sum_type: DType,
    /// Its rows and columns.
    pub(super) band: [u32; 2],
    spreads: [Spread; 2],
    pitch: u32,
}

impl Staging {
    /// For MMAs of `dtype` and a C with this layout. The `band` has so many rows and columns, which are rounded up
    /// to powers of two from 8 to 256.
    pub fn new(dtype: DType, layout: MatrixLayout, band: [u32; 2], spreads: [Spread; 2]) -> Self {
        let (sum_type, band) = (dtype.computed(), band.map(|extent| extent.clamp(8, 256).next_power_of_two()));
        let line_bytes = layout.oriented(band).1 * sum_type.bytes();
        let padded = |padding| Self { layout, sum_type, band, spreads, pitch: line_bytes + padding };
        let candidates = (0..LINE_BYTES).step_by(CHUNK_BYTES as usize).map(padded);
        candidates.min_by_key(|staging| staging.worst_ways()).unwrap_or_else(|| padded(0))
    }

    /// The shared memory that it needs.
    pub fn bytes(&self) -> u32 {
        self.layout.oriented(self.band).0 * self.pitch
    }

    /// The elements from one row, or one column, to the next.
    pub(crate) fn stride(&self) -> u32 {
        self.pitch / self.sum_type.bytes()
    }

    /// The accumulators that fit one shared access.
    pub(super) fn per_chunk(&self) -> u32 {
        CHUNK_BYTES / self.sum_type.bytes()
    }

    /// The neighbours that a lane stores at once.
    fn run(&self) -> u32 {
        self.layout.oriented(self.spreads).1.run.min(self.per_chunk())
    }

    pub(crate) fn constant_offset(&self, place: [u32; 2]) -> u32 {
        let (outer, inner) = self.layout.oriented(place);
        outer * self.pitch + inner * self.sum_type.bytes()
    }

    /// The address of the element at this row and column of the band.
    pub(crate) fn place(&self, b: &mut BodyBuilder, team: &Team, element: [Register; 2]) -> Pointer {
        let (outer, inner) = self.layout.oriented(element);
        let line = b.index(team.shared, outer, self.pitch);
        b.index(line, inner, self.sum_type.bytes())
    }

    /// The bank conflicts of putting the accumulators in and of taking them out.
    fn worst_ways(&self) -> u32 {
        let ways = |access, count: u32, offset: &dyn Fn(u32) -> u32| {
            let addresses: [u64; WARP_SIZE as usize] = std::array::from_fn(|lane| offset(lane as u32).into());
            wavefronts(&addresses, u32::MAX, count * self.sum_type.bytes(), access, false).ways
        };
        let ([down, across], line) = (self.spreads, self.layout.oriented(self.band).1);
        let put = |lane| self.constant_offset([lane / across.lanes * down.run, lane % across.lanes * across.run]);
        let take = |lane| {
            let element = lane * self.per_chunk();
            element / line * self.pitch + element % line * self.sum_type.bytes()
        };
        ways(Access::Store, self.run(), &put).max(ways(Access::Load, self.per_chunk(), &take))
    }

    /// Stores a warp's accumulators, whose tile begins at this row and column of the band.
    #[track_caller]
    pub fn put(&self, b: &mut BodyBuilder, team: &Team, warp_start: [Register; 2], accumulator: &Accumulator) {
        if accumulator.spreads != self.spreads {
            b.fail(Diagnostic::error("these accumulators are not spread as the staging expects"));
            return;
        }
        let ([down, across], run) = (self.spreads, self.run());
        let lane_start = Spread::lane_start(b, self.spreads, team.lane);
        let start = [0, 1].map(|side| b.add(warp_start[side], lane_start[side]));
        let (first, (outer, inner)) =
            (self.place(b, team, start), self.layout.oriented([down.count(), across.count()]));
        for (line, start) in
            (0..outer).flat_map(|line| (0..inner).step_by(run as usize).map(move |start| (line, start)))
        {
            // Orienting twice gives the order (M, N) back.
            let element = |step| self.layout.oriented([line, start + step]);
            let values: Vec<_> = (0..run).map(element).map(|(i, j)| accumulator.rows[i as usize][j as usize]).collect();
            let (i, j) = element(0);
            b.store_vector(first.offset(self.constant_offset([down.offset(i), across.offset(j)])), &values);
        }
    }
}
