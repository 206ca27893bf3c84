//! `mma.sync` on fragments, which are 16 elements along M or N by 32 bytes along K.

use super::DType;
use super::accumulator::{Accumulator, Spread};
use super::shared_tile::{Cursor, Tile};
use crate::arch::SmVersion;
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{MmaShape, PtxType, Register};
use crate::tensor_core::mma::MmaConfig;

/// The side of a fragment along M or N.
pub(crate) const STEP: u32 = 16;
/// What one instruction of every generation takes of each row, along K.
pub(crate) const STEP_BYTES: u32 = 32;
const MATRIX_SIDE: u32 = 8;

/// A lane's part of 16 elements along M or N by 32 bytes along K.
pub type OperandFragment = [Register; 4];

/// The largest `mma.sync` that a chip has for a type.
#[derive(Debug, Clone, Copy)]
pub struct WarpMma {
    config: MmaConfig,
    /// Whether an instruction takes only half of a fragment's rows, and only half of its K, as on Turing.
    halves: [bool; 2],
}

impl WarpMma {
    /// `None` if the chip's tensor cores lack the type. The accumulators have the type in which it is
    /// [computed](DType::computed).
    pub fn find(dtype: DType, sm: SmVersion) -> Option<Self> {
        let candidates: &[_] = match dtype {
            DType::F16 | DType::Bf16 => &[(MmaShape::M16N8K16, [false; 2]), (MmaShape::M16N8K8, [false, true])],
            DType::Tf32 => &[(MmaShape::M16N8K8, [false; 2])],
            DType::S8 | DType::E4m3 | DType::E5m2 => {
                &[(MmaShape::M16N8K32, [false; 2]), (MmaShape::M8N8K16, [true; 2])]
            }
            _ => &[],
        };
        let (input, total) = (dtype.multiplied(), dtype.computed().stored());
        let mut found = candidates
            .iter()
            .map(|&(shape, halves)| Self { config: MmaConfig::new(shape, input, input, total), halves });
        found.find(|mma| mma.config.runs_on(sm))
    }

    /// Where the accumulators lie in a warp's tile of so many rows and columns, which are multiples of 16.
    pub fn spreads(tiles: [Tile; 2], warp_tile: [u32; 2]) -> [Spread; 2] {
        let mut spreads = Spread::of_fragment(warp_tile);
        (0..2).filter(|&side| interleaves(tiles[side])).for_each(|side| spreads[side].run *= 2);
        spreads
    }

    /// Adds the product of a column of A's fragments and a row of B's to the accumulators.
    #[track_caller]
    pub fn multiply(
        self,
        b: &mut BodyBuilder,
        of_a: &[OperandFragment],
        of_b: &[OperandFragment],
        accumulator: &Accumulator,
    ) {
        self.for_each_mma(b, [of_a, of_b], accumulator, |b, [c, left, right], _| self.config.mma(b, c, left, right));
    }

    /// `mma` gets the registers of C, A and B for each instruction, with the number of its fragment of A and that of its
    /// eight columns.
    #[track_caller]
    pub(crate) fn for_each_mma(
        self,
        b: &mut BodyBuilder,
        [of_a, of_b]: [&[OperandFragment]; 2],
        accumulator: &Accumulator,
        mma: impl Fn(&mut BodyBuilder, [&[Register]; 3], [usize; 2]),
    ) {
        let ([down, across], rows) = (accumulator.spreads, &accumulator.rows);
        if [down.extent, across.extent].map(|extent| extent as usize) != [of_a, of_b].map(|it| it.len() * STEP as usize)
            || [down.lanes, across.lanes] != [8, 4]
        {
            b.fail(Diagnostic::error("the fragments do not cover these accumulators"));
            return;
        }
        let [rows_at_once, depth] = self.halves.map(|is_half| if is_half { 1 } else { 2 });
        // The first column of an MMA's pair among the lane's, and the distance to its second.
        let columns =
            |j: usize| if across.run == 2 { [2 * j, 2 * j + 1] } else { [j / 2 * 4 + j % 2, j / 2 * 4 + j % 2 + 2] };
        for (k, top) in
            (0..2).step_by(depth).flat_map(|k| (0..rows.len()).step_by(rows_at_once).map(move |top| (k, top)))
        {
            let own = top..top + rows_at_once;
            let a: Vec<_> =
                (k..k + depth).flat_map(|k| own.clone().map(move |row| of_a[row / 2][2 * k + row % 2])).collect();
            for (j, halves) in of_b.iter().flat_map(|fragment| fragment.chunks(2)).enumerate() {
                let c: Vec<_> = own.clone().flat_map(|row| columns(j).map(|column| rows[row][column])).collect();
                mma(b, [&c, &a, &halves[k..k + depth]], [top / 2, j]);
            }
        }
    }
}

/// `ldmatrix` transposes only 16-bit elements. Of other types, a lane takes two neighbours along M or N at once, so
/// that one MMA gets the even ones and another the odd ones.
fn interleaves(tile: Tile) -> bool {
    !tile.k_is_inner && tile.dtype.bytes() != 2
}

/// Takes a warp's fragments out of a tile, however the tile lies.
#[derive(Debug, Clone, Copy)]
pub struct FragmentReader {
    tile: Tile,
    first_offset: Register,
    /// For bytes that lie along M or N: what `prmt` needs to gather the even ones and the odd ones.
    selectors: Option<[Register; 2]>,
}

impl FragmentReader {
    /// For a warp whose part of the tile begins `warp_start` along M or N, which is a multiple of the part's extent.
    pub fn new(b: &mut BodyBuilder, tile: Tile, warp_start: Register, lane: Register) -> Self {
        let mut selectors = None;
        let (outer, inner) = match (interleaves(tile), tile.dtype.bytes()) {
            (false, bytes) => {
                // Lanes 8j to 8j + 7 name the rows of matrix j. A's go along M first, and B's along K first.
                let [first, second] = [3, 4].map(|bit| b.ptx("bfe.u32", (lane, bit, 1)));
                let (along_span, along_k) = if tile.is_a { (first, second) } else { (second, first) };
                let (span, k) =
                    (b.mul_add(along_span, MATRIX_SIDE, warp_start), b.mul(along_k, STEP_BYTES / 2 / bytes));
                let ((outer, inner), row) = (tile.oriented(span, k), b.and(lane, MATRIX_SIDE - 1));
                (b.add(outer, row), inner)
            }
            (true, 1) => {
                b.comment(
                    "two matrices give a lane four k in a row; the upper lanes get them swapped, to spare the banks",
                );
                let [low, high] = [2, 3].map(|bit| b.shr(lane, bit));
                let (swapped, quad, kept) = (b.xor(low, high), b.and(lane, 0b110), b.and(lane, 0b1_0001));
                let (swapped, k) = (b.and(swapped, 1), b.mul_add(quad, 2, kept));
                let is_upper = b.and(lane, 2);
                let flip = b.mul(is_upper, 0x2222);
                selectors = Some([0x6420, 0x7531].map(|selector| b.xor(flip, selector)));
                (b.mul_add(swapped, 2, k), warp_start)
            }
            (true, _) => {
                let (pair, k) = super::div_rem(b, lane, 4);
                (k, b.mul_add(pair, 2, warp_start))
            }
        };
        Self { tile, first_offset: tile.offset(b, outer, inner), selectors }
    }

    /// Begins to read the tile at `place`, which is a multiple of 128 bytes.
    pub fn open(self, b: &mut BodyBuilder, place: Pointer) -> Fragments {
        Fragments { cursor: Cursor::new(b, self.tile, place, self.first_offset), selectors: self.selectors }
    }
}

/// A tile that a [`FragmentReader`] has opened.
#[derive(Debug)]
pub struct Fragments {
    cursor: Cursor,
    selectors: Option<[Register; 2]>,
}

impl Fragments {
    /// The fragments that cover `extent` elements along M or N, from element `k` along K, which begins a step of 32 bytes.
    #[track_caller]
    pub fn load(&mut self, b: &mut BodyBuilder, extent: u32, k: u32) -> Vec<OperandFragment> {
        let tile = self.cursor.tile;
        let step = STEP_BYTES / tile.dtype.bytes();
        if extent > tile.span
            || !extent.is_multiple_of(STEP)
            || !k.is_multiple_of(step)
            || k >= tile.depth / step * step
        {
            b.fail(Diagnostic::error(format!("the tile has no fragments for {extent} elements at k = {k}")));
            return Vec::new();
        }
        (0..extent).step_by(STEP as usize).map(|start| self.fragment(b, start, k)).collect()
    }

    fn fragment(&mut self, b: &mut BodyBuilder, start: u32, k: u32) -> OperandFragment {
        let tile = self.cursor.tile;
        let [low, high]: [[Register; 2]; 2] = if interleaves(tile) && self.selectors.is_none() {
            [k, k + 4].map(|k| {
                let (place, pair) = (self.cursor.at(b, (k, start)), [(); 2].map(|()| b.alloc_reg(PtxType::B32)));
                b.load_into(&pair, place);
                pair
            })
        } else {
            // A register's elements lie along K, so a tile that lies the other way is transposed as it is loaded.
            let load = ["ldmatrix.sync.aligned.m8n8.x4", if tile.k_is_inner { "" } else { "trans" }, "shared.b16"];
            let rows = self.cursor.at(b, tile.oriented(start, k));
            let loaded: OperandFragment = b.ptx_array(load, [rows]);
            let Some(selectors) = self.selectors else { return loaded };
            [0, 2].map(|at| selectors.map(|selector| b.ptx("prmt.b32", [loaded[at], loaded[at + 1], selector])))
        };
        if tile.is_a { [low[0], low[1], high[0], high[1]] } else { [low[0], high[0], low[1], high[1]] }
    }
}
