//! A warp's MMA with block scales, which sm_120 and its relatives have in `mma.sync`.

use super::in_warps::{self, WarpMainloop};
use super::operands::Operands;
use super::plan::Plan;
use super::scales::NAMES;
use super::{GemmPath, MatrixLayout, Product};
use crate::arch::SmVersion;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{Operand, Register};
use crate::layout::tmem::LANES;
use crate::templates::DType;
use crate::templates::advice::Obstacle;
use crate::tensor_core::tcgen05::BlockScale;
use crate::tile::warp_mma::{STEP, STEP_BYTES};
use crate::tile::{Accumulator, FragmentReader, Staging, Team, TmemMma, WarpMma, Work, ceil_div, div_rem, moved};

pub(super) fn spelling(dtype: DType, scale: BlockScale) -> String {
    let (depth, kind, scales, ty) = match (dtype, scale) {
        (_, BlockScale::Nvfp4) => (64, "mxf4nvf4", 4, "ue4m3"),
        (DType::E2m1, _) => (64, "mxf4", 2, "ue8m0"),
        _ => (32, "mxf8f6f4", 1, "ue8m0"),
    };
    format!(
        "mma.sync.aligned.m16n8k{depth}.row.col.kind::{kind}.block_scale.scale_vec::{scales}X.f32.{dtype}.{dtype}.f32.{ty}"
    )
}

pub(super) fn plan(gemm: &Product, sm: SmVersion, scale: BlockScale) -> Result<Plan, Obstacle> {
    let (dtype, depth, per_atom) = (gemm.dtype, gemm.depth(), scale.atom_depth() / gemm.dtype.packed());
    let layouts = [("layout_a", gemm.layout_a, MatrixLayout::Row), ("layout_b", gemm.layout_b, MatrixLayout::Col)];
    if let Some((name, _, wanted)) = layouts.into_iter().find(|(_, given, wanted)| given != wanted) {
        return Err((name, format!("the mma path takes block scales only with {name} = \"{wanted}\"")));
    } else if depth < per_atom {
        return Err(("tile_k", format!("these scales need {} or more along K", scale.atom_depth())));
    }
    // The fragments lie as those of any 8-bit type do.
    let mma = WarpMma::find(DType::E4m3, sm).ok_or_else(|| ("path", format!("{sm} has no mma.sync for {dtype}")))?;
    let tiles = gemm.tiles(gemm.shared_layout, gemm.tile_n)?;
    let spreads = WarpMma::spreads(tiles, gemm.warp_tile(GemmPath::Mma, STEP)?);
    let instructions = (GemmPath::Mma, "ldmatrix + mma.sync with block scales");
    in_warps::plan(gemm, sm, instructions, tiles, spreads, move |b, (operands, work), warp_start| {
        let readers = [0, 1].map(|side| FragmentReader::new(b, tiles[side], warp_start[side], operands.cta.lane));
        let atoms = ceil_div(b, operands.problem.sizes()[2], per_atom);
        let lines =
            [0, 1].map(|side| first_words(b, (operands, work), side, (warp_start[side], spreads[side].extent), atoms));
        let (last_atom, accumulator) = (b.sub(atoms, 1), Accumulator::zeros(b, dtype, spreads));
        Mainloop { mma, spelling: spelling(dtype, scale), readers, depth, per_atom, lines, last_atom, accumulator }
    })
}

/// For each fragment of A (`side` 0), or each eight columns of B, the first word of the line whose scales this lane
/// brings. Beyond an edge that is the last line, since those sums are not stored.
fn first_words(
    b: &mut BodyBuilder,
    (operands, work): (&Operands, &Work),
    side: usize,
    (start, extent): (Register, u32),
    atoms: Register,
) -> Vec<Pointer> {
    b.comment(
        "of four neighbouring lanes, the first brings a row's scales, and the second those of the row eight below",
    );
    let (lines, lane) = (operands.problem.sizes()[side], operands.cta.lane);
    let (mut own, in_quad) = div_rem(b, lane, 4);
    if side == 0 {
        let is_lower = b.and(in_quad, 1);
        own = b.mul_add(is_lower, STEP / 2, own);
    }
    let (in_tile, last, groups) = (b.add(start, own), b.sub(lines, 1), ceil_div(b, lines, LANES));
    let (first, all) = (b.add(work.origin[side], in_tile), b.global_param(NAMES[side]));
    let word = |offset| {
        let line = moved(b, first, offset);
        let line = b.min(line, last);
        let ((mut group, in_group), in_quarter) = (div_rem(b, line, LANES), b.and(line, 31));
        group = work.batch.map_or(group, |matrix| b.mul_add(matrix, groups, group));
        let (before, quarter) = (b.mul(group, atoms), b.shr(in_group, 5));
        let (atom, word) = (b.index(all, before, TmemMma::ATOM_BYTES), b.mul_add(in_quarter, 4, quarter));
        b.index(atom, word, 4)
    };
    (0..extent).step_by(STEP as usize >> side).map(word).collect()
}

struct Mainloop {
    mma: WarpMma,
    spelling: String,
    readers: [FragmentReader; 2],
    /// The bytes along K of a step, and of an atom.
    depth: u32,
    per_atom: u32,
    lines: [Vec<Pointer>; 2],
    last_atom: Register,
    accumulator: Accumulator,
}

impl WarpMainloop for Mainloop {
    fn multiply(&self, b: &mut BodyBuilder, places: [Pointer; 2], first_k: Register) {
        let (mut tiles, first_atom) =
            ([0, 1].map(|side| self.readers[side].open(b, places[side])), b.shr(first_k, self.per_atom.ilog2()));
        for number in 0..self.depth / self.per_atom {
            let atom = moved(b, first_atom, number);
            let atom = b.min(atom, self.last_atom);
            let mut load = |&first: &Pointer| {
                let place = b.index(first, atom, TmemMma::ATOM_BYTES);
                b.ptx("ld.global.nc.b32", [place])
            };
            let words = self.lines.each_ref().map(|lines| lines.iter().map(&mut load).collect::<Vec<_>>());
            for in_atom in (0..self.per_atom).step_by(STEP_BYTES as usize) {
                let k = number * self.per_atom + in_atom;
                let [of_a, of_b] = [0, 1].map(|side| tiles[side].load(b, self.accumulator.spreads[side].extent, k));
                let selector = Operand::vector([4 * in_atom / self.per_atom, 0]);
                self.mma.for_each_mma(b, [&of_a, &of_b], &self.accumulator, |b, [c, left, right], [i, j]| {
                    b.emit(
                        &*self.spelling,
                        (c, left, right, c, words[0][i], selector.clone(), words[1][j], selector.clone()),
                    );
                });
            }
        }
    }

    fn put(&self, b: &mut BodyBuilder, team: &Team, staging: &Staging, start: [Register; 2]) {
        staging.put(b, team, start, &self.accumulator);
    }
}
