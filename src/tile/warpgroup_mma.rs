//! `wgmma` on whole tiles.

use super::warp_mma::{STEP, STEP_BYTES};
use super::{Accumulator, Cta, DType, OperandFragment, Spread, Tile, TmaTile, WARPS_IN_GROUP, div_rem};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{Operand, Register, ShuffleMode, WgmmaShape};
use crate::tensor_core::wgmma::WgmmaConfig;

/// The MMAs by which a warpgroup multiplies 64 rows of A by some columns of B, over the whole depth of their tiles.
///
/// A run of them starts with [`fence`](Self::fence) and ends with [`commit`](Self::commit). Their accumulators may be
/// read after a [`wait`](Self::wait).
#[derive(Debug, Clone, Copy)]
pub struct WarpgroupMma {
    config: WgmmaConfig,
    tiles: [TmaTile; 2],
}

impl WarpgroupMma {
    /// The rows of A and of the result.
    pub const ROWS: u32 = 64;

    /// For these tiles of A and B, and so many `columns` at a time.
    ///
    /// # Errors
    /// If `wgmma` lacks the type or the shape, or cannot read the tiles as they lie.
    pub fn new([a, b]: [Tile; 2], columns: u32) -> Result<Self, Diagnostic> {
        let config = Self::config(a.dtype, columns).transposed(!a.k_is_inner, !b.k_is_inner);
        config.opcode()?;
        Ok(Self { config, tiles: [TmaTile::new(a, Self::ROWS)?, TmaTile::new(b, columns)?] })
    }

    pub(crate) fn config(dtype: DType, columns: u32) -> WgmmaConfig {
        let shape = WgmmaShape::new(columns, STEP_BYTES / dtype.bytes());
        WgmmaConfig::new(shape, dtype.multiplied(), dtype.multiplied(), dtype.computed().stored())
    }

    /// How TMA must bring the tiles.
    pub const fn tiles(&self) -> [TmaTile; 2] {
        self.tiles
    }

    /// The shape of one instruction.
    pub const fn shape(&self) -> WgmmaShape {
        self.config.shape
    }

    /// How a warp's 16 rows of the result lie.
    pub fn spreads(&self) -> [Spread; 2] {
        Spread::of_fragment([STEP, self.config.shape.n()])
    }

    /// This warp's group, and its first row among the group's.
    pub fn place(b: &mut BodyBuilder, cta: &Cta) -> (Register, Register) {
        let (group, in_group) = div_rem(b, cta.warp, WARPS_IN_GROUP);
        b.comment("a shuffle tells ptxas that the descriptors are the same in all lanes");
        (b.shuffle(ShuffleMode::Index, group, 0), b.mul(in_group, STEP))
    }

    /// An accumulator of zeros.
    pub fn zeros(&self, b: &mut BodyBuilder) -> Accumulator {
        Accumulator::zeros(b, self.tiles[0].tile.dtype, self.spreads())
    }

    /// Orders what threads have done to accumulators and fragments before the MMAs that follow.
    pub fn fence(b: &mut BodyBuilder) {
        b.emit("wgmma.fence.sync.aligned", ());
    }

    /// Closes a run of MMAs.
    pub fn commit(b: &mut BodyBuilder) {
        b.emit("wgmma.commit_group.sync.aligned", ());
    }

    /// Waits until at most so many runs are unfinished.
    pub fn wait(b: &mut BodyBuilder, pending: u32) {
        b.emit("wgmma.wait_group.sync.aligned", [pending]);
    }

    /// Starts to multiply the [parts](TmaTile::part) at these places. Each accumulator takes 64 more rows of A.
    /// Unless it `accumulates`, it is overwritten.
    #[track_caller]
    pub fn start(&self, b: &mut BodyBuilder, accumulators: &[Accumulator], places: [Pointer; 2], accumulates: bool) {
        let [of_a, of_b] = [0, 1].map(|side| self.tiles[side].descriptor(b, places[side]));
        for k in self.steps() {
            let right = self.tiles[1].advanced(b, of_b, 0, k);
            for (first_row, accumulator) in (0..).step_by(Self::ROWS as usize).zip(accumulators) {
                let left = self.tiles[0].advanced(b, of_a, first_row, k);
                self.config.mma(b, &accumulator.in_instruction_order(), left, right, accumulates || k > 0);
            }
        }
    }

    /// Starts to add the product of an A in registers, with a fragment for each step along K, and the B at `place`.
    #[track_caller]
    pub fn start_from(&self, b: &mut BodyBuilder, accumulator: &Accumulator, of_a: &[OperandFragment], place: Pointer) {
        if of_a.len() != self.steps().count() {
            return b.fail(Diagnostic::error("the fragments of A are not as deep as the tile of B"));
        }
        let of_b = self.tiles[1].descriptor(b, place);
        for (k, &left) in self.steps().zip(of_a) {
            let right = self.tiles[1].advanced(b, of_b, 0, k);
            self.config.mma(b, &accumulator.in_instruction_order(), Operand::from(left), right, true);
        }
    }

    fn steps(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.tiles[1].tile.depth).step_by(self.config.shape.k() as usize)
    }
}
