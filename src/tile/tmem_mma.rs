//! `tcgen05.mma` on whole tiles.

use super::warp_mma::STEP_BYTES;
use super::{DType, Tile, TmaTile, TmemTile};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{Operand, Register};
use crate::layout::descriptor::{DescriptorKind, MatrixDescriptor};
use crate::layout::swizzle::CHUNK_BYTES;
use crate::layout::tmem::LANES;
use crate::tensor_core::tcgen05::{BlockScale, Tcgen05Config, cta_group};

/// The columns of tensor memory that a step of A takes, and that an atom of scales does.
const STEP_COLUMNS: u32 = STEP_BYTES / 4;
const ATOM_COLUMNS: u32 = 4;

/// The MMAs by which one thread multiplies a tile of A by one of B into tensor memory.
///
/// An A of 256 rows gives two results of 128, side by side.
#[derive(Debug, Clone, Copy)]
pub struct TmemMma {
    config: Tcgen05Config,
    tiles: [TmaTile; 2],
}

impl TmemMma {
    /// An *atom* holds four scales along K for each of 128 lines: those of line `i` start at byte `i % 32 * 16 + i / 32 * 4`.
    pub const ATOM_BYTES: u32 = 512;

    /// For the tiles of one CTA.
    ///
    /// # Errors
    /// If `tcgen05.mma` lacks the type or the shape, or cannot read the tiles as they lie.
    pub fn new(tiles: [Tile; 2]) -> Result<Self, Diagnostic> {
        Self::of(tiles, false, None)
    }

    /// For a pair: each CTA has its own rows of A and of the result, and half of the columns of B.
    ///
    /// # Errors
    /// As [`new`](Self::new), or if A has fewer than 128 rows.
    pub fn of_pair(tiles: [Tile; 2]) -> Result<Self, Diagnostic> {
        Self::of(tiles, true, None)
    }

    /// Either of those, for 8- and 4-bit floats with a scale for each block along K.
    ///
    /// # Errors
    /// As those, or unless the tiles lie along K and have whole atoms of scales, with 128 rows of A.
    pub fn scaled(tiles: [Tile; 2], is_pair: bool, scale: BlockScale) -> Result<Self, Diagnostic> {
        Self::of(tiles, is_pair, Some(scale))
    }

    fn of([a, b]: [Tile; 2], is_pair: bool, scale: Option<BlockScale>) -> Result<Self, Diagnostic> {
        let (rows, ctas) = (a.span.min(LANES), 1 + u32::from(is_pair));
        let mut config = Self::config(a.dtype, [rows * ctas, b.span * ctas]).transposed(!a.k_is_inner, !b.k_is_inner);
        (config.is_paired, config.block_scale) = (is_pair, scale);
        config.instruction_descriptor()?;
        let has_atoms = |scale: BlockScale| {
            a.span == LANES
                && config.n.is_multiple_of(LANES)
                && (a.depth * a.dtype.packed()).is_multiple_of(scale.atom_depth())
        };
        if let Some(scale) = scale.filter(|&scale| !has_atoms(scale)) {
            let depth = scale.atom_depth();
            return Err(Diagnostic::error(format!(
                "block scales need a tile of 128 rows, 128 or 256 columns and {depth} or more along K"
            )));
        }
        Ok(Self { config, tiles: [TmaTile::new(a, rows)?, TmaTile::new(b, b.span)?] })
    }

    pub(crate) fn config(dtype: DType, [m, n]: [u32; 2]) -> Tcgen05Config {
        Tcgen05Config::new(m, n, dtype.multiplied(), dtype.multiplied(), dtype.computed().stored())
    }

    /// How TMA must bring the tiles.
    pub const fn tiles(&self) -> [TmaTile; 2] {
        self.tiles
    }

    /// M, N and K of one instruction.
    pub fn shape(&self) -> [u32; 3] {
        [self.config.m, self.config.n, self.step() * self.tiles[0].tile.dtype.packed()]
    }

    /// The rows of one instruction in each CTA.
    pub fn rows(&self) -> u32 {
        self.tiles[0].tile.span.min(LANES)
    }

    /// The columns of tensor memory that the result takes.
    pub fn columns(&self) -> u32 {
        self.tiles[0].tile.span / self.rows() * self.config.n
    }

    fn step(&self) -> u32 {
        STEP_BYTES / self.tiles[0].tile.dtype.bytes()
    }

    fn steps(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        (0..).zip((0..self.tiles[1].tile.depth).step_by(self.step() as usize))
    }

    /// Starts to multiply the tiles at these places. Unless it `accumulates`, the result is overwritten.
    #[track_caller]
    pub fn start(&self, b: &mut BodyBuilder, result: TmemTile, places: [Pointer; 2], accumulates: impl Into<Operand>) {
        let ([of_a, of_b], mut accumulates) = (self.descriptors(b, places), accumulates.into());
        for (_, k) in self.steps() {
            let (right, accumulates) =
                (self.tiles[1].advanced(b, of_b, 0, k), std::mem::replace(&mut accumulates, true.into()));
            for slab in 0..self.columns() / self.config.n {
                let left = self.tiles[0].advanced(b, of_a, slab * LANES, k);
                self.config.mma(
                    b,
                    Operand::from(result.offset(slab * self.config.n)),
                    left,
                    right,
                    accumulates.clone(),
                );
            }
        }
    }

    /// The same for an A of 128 rows in tensor memory.
    #[track_caller]
    pub fn start_from(
        &self,
        b: &mut BodyBuilder,
        result: TmemTile,
        (a, place): (TmemTile, Pointer),
        accumulates: impl Into<Operand>,
    ) {
        let (of_b, mut accumulates) = (self.tiles[1].descriptor(b, place), accumulates.into());
        for (step, k) in self.steps() {
            let (right, accumulates) =
                (self.tiles[1].advanced(b, of_b, 0, k), std::mem::replace(&mut accumulates, true.into()));
            self.config.mma(b, Operand::from(result), a.offset(step * STEP_COLUMNS), right, accumulates);
        }
    }

    fn descriptors(&self, b: &mut BodyBuilder, places: [Pointer; 2]) -> [Register; 2] {
        [0, 1].map(|side| self.tiles[side].descriptor(b, places[side]))
    }

    /// With block scales, the atoms of a step for A and for B: how many lie along K, and how many along M or N.
    pub fn atoms(&self) -> Option<[[u32; 2]; 2]> {
        let tile = self.tiles[0].tile;
        let along_k = tile.depth * tile.dtype.packed() / self.config.block_scale?.atom_depth();
        Some([[along_k, 1], [along_k, self.config.n / LANES]])
    }

    /// The columns of tensor memory that those take.
    pub fn scale_columns(&self) -> u32 {
        self.atoms().into_iter().flatten().map(|[along_k, lines]| along_k * lines * ATOM_COLUMNS).sum()
    }

    /// As [`start`](Self::start), after moving the atoms from their places in shared memory to `room`.
    #[track_caller]
    pub fn start_scaled(
        &self,
        b: &mut BodyBuilder,
        [result, room]: [TmemTile; 2],
        [places, scales]: [[Pointer; 2]; 2],
        accumulates: impl Into<Operand>,
    ) {
        let Some((atoms, scale)) = self.atoms().zip(self.config.block_scale) else {
            return b.fail(Diagnostic::error("these MMAs have no block scales"));
        };
        let cell =
            |side: usize, atom: u32| room.offset((side as u32 * atoms[0][0] + atom * atoms[side][1]) * ATOM_COLUMNS);
        b.comment("every quarter of the lanes gets a copy of each atom");
        let fixed = MatrixDescriptor { start: 0, leading: 0, stride: 8 * CHUNK_BYTES, pattern_offset: 0, swizzle: 0 };
        for (side, [along_k, lines]) in atoms.into_iter().enumerate() {
            let first = super::tma_tile::describe(b, scales[side], fixed.bits(DescriptorKind::Tcgen05));
            for number in 0..along_k * lines {
                let from = super::moved(b, first, number * Self::ATOM_BYTES / CHUNK_BYTES);
                let to = cell(side, number % along_k).offset(number / along_k * ATOM_COLUMNS);
                b.emit(["tcgen05.cp", cta_group(self.config.is_paired), "32x128b.warpx4"], (to, from));
            }
        }
        let ([of_a, of_b], mut accumulates) = (self.descriptors(b, places), accumulates.into());
        for (step, k) in self.steps() {
            let (left, right) = (self.tiles[0].advanced(b, of_a, 0, k), self.tiles[1].advanced(b, of_b, 0, k));
            let first = step * self.shape()[2] / scale.block();
            let (cells, accumulates) =
                ([0, 1].map(|side| cell(side, first / 4).into()), std::mem::replace(&mut accumulates, true.into()));
            self.config.scaled_mma(b, Operand::from(result), [left, right], (cells, first % 4), accumulates);
        }
    }
}
