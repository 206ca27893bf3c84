//! A lane's share of an MMA's result, and where in its warp's tile that lies.

use super::{DType, div_rem, math};
use crate::arch::WARP_SIZE;
use crate::builder::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::Register;

/// The elements of a warp's tile that its lanes hold, along M or along N.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Spread {
    /// The lanes that lie side by side along this axis. Along N they are neighbours in the warp.
    pub(in crate::templates) lanes: u32,
    /// Each of them holds runs of this many neighbours, and starts one run after the lane before.
    pub(in crate::templates) run: u32,
    /// The extent of the warp's tile.
    pub(in crate::templates) extent: u32,
}

impl Spread {
    /// As `mma.sync` and `wgmma` leave so many rows and columns: of each 8 x 8, a lane holds row `lane / 4` and the two
    /// columns from `2 * (lane % 4)`. The extents are kept within 8 to 256.
    pub fn of_fragment(warp_tile: [u32; 2]) -> [Self; 2] {
        let [rows, columns] = warp_tile.map(|extent| extent.clamp(8, 256).next_multiple_of(8));
        [Self { lanes: 8, run: 1, extent: rows }, Self { lanes: 4, run: 2, extent: columns }]
    }

    /// As `tcgen05.ld.32x32b` leaves 32 rows: one in each lane. The columns are kept within 4 to 256.
    pub fn of_rows(columns: u32) -> [Self; 2] {
        let columns = columns.clamp(4, 256).next_multiple_of(4);
        [Self { lanes: WARP_SIZE, run: 1, extent: WARP_SIZE }, Self { lanes: 1, run: columns, extent: columns }]
    }

    /// The elements that one lane holds.
    pub(in crate::templates) fn count(self) -> u32 {
        self.extent / self.lanes
    }

    /// How far a lane's element number `index` lies from its first.
    pub(in crate::templates) fn offset(self, index: u32) -> u32 {
        index / self.run * self.run * self.lanes + index % self.run
    }

    /// A lane's first row and column in its warp's tile.
    pub(in crate::templates) fn lane_start(b: &mut BodyBuilder, spreads: [Self; 2], lane: Register) -> [Register; 2] {
        let (down, across) = div_rem(b, lane, spreads[1].lanes);
        [b.mul(down, spreads[0].run), b.mul(across, spreads[1].run)]
    }
}

/// A lane's elements of an MMA's result.
#[derive(Debug, Clone)]
pub struct Accumulator {
    pub(in crate::templates) spreads: [Spread; 2],
    /// By row, then by column.
    pub(in crate::templates) rows: Vec<Vec<Register>>,
}

impl Accumulator {
    /// Zeros of the type in which `dtype` is computed.
    pub fn zeros(b: &mut BodyBuilder, dtype: DType, spreads: [Spread; 2]) -> Self {
        let ty = dtype.computed().stored();
        let row = |_| (0..spreads[1].count()).map(|_| b.mov(ty, math::constant(ty, 0.0))).collect();
        Self { spreads, rows: (0..spreads[0].count()).map(row).collect() }
    }

    /// The registers of a `wgmma` or a `tcgen05.ld`, in the instruction's order: by runs, downwards first.
    #[track_caller]
    pub fn of_registers(b: &mut BodyBuilder, spreads: [Spread; 2], registers: &[Register]) -> Self {
        let ([rows, columns], run) = (spreads.map(|spread| spread.count() as usize), spreads[1].run as usize);
        if registers.len() != rows * columns {
            let problem = format!("these accumulators take {} registers, not {}", rows * columns, registers.len());
            b.fail(Diagnostic::error(problem));
            return Self::zeros(b, DType::F32, spreads);
        }
        let row = |row| registers.chunks(run).skip(row).step_by(rows).flatten().copied().collect();
        Self { spreads, rows: (0..rows).map(row).collect() }
    }

    /// All of them, for work on each element, such as a scale.
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.rows.iter().flatten().copied()
    }
}
