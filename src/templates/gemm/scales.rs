//! The scales of a quantised A and B: their arrays, and where the kernel finds them.

use super::operands::Operands;
use super::plan::Plan;
use super::{Product, Scaling};
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{PtxType, Register};
use crate::launch::contract::{Array, Role};
use crate::launch::formula::{Formula, size};
use crate::layout::tmem::LANES;
use crate::templates::{DType, LaunchGuide, TensorMapGuide};
use crate::tensor_core::tcgen05::BlockScale;
use crate::tile::{Accumulator, Scales, TmemMma, Work, ceil_div, moved};

/// The side of a block with [`Scaling::Block`].
pub(super) const BLOCK: u32 = 128;
pub(super) const NAMES: [&str; 2] = ["scale_a", "scale_b"];
pub(super) const MAP_NAMES: [&str; 2] = ["scale_a_map", "scale_b_map"];

impl Product {
    /// The scales that the tensor cores apply themselves.
    pub(super) fn block_scale(&self) -> Option<BlockScale> {
        match self.scales {
            Scaling::Mx => Some(BlockScale::Mx),
            Scaling::Nvfp4 => Some(BlockScale::Nvfp4),
            _ => None,
        }
    }

    /// Whether each step has a sum of its own, which is then added to the total.
    pub(super) fn promotes(&self) -> bool {
        self.promote || self.scales == Scaling::Block
    }

    pub(super) fn describe_scales(&self, guide: &mut LaunchGuide, plan: &Plan) {
        if let Some(scale) = self.block_scale() {
            return self.describe_atoms(guide, scale, plan.atoms);
        }
        let shapes: [&[_]; 2] = match self.scales {
            Scaling::Tensor => [&[]; 2],
            Scaling::Row => [&["m"], &["n"]],
            Scaling::Block => [&["m", "k_blocks"], &["k_blocks", "n_blocks"]],
            _ => return,
        };
        if self.scales == Scaling::Block {
            guide.derive("k_blocks", size("k").ceil_div(BLOCK)).derive("n_blocks", size("n").ceil_div(BLOCK));
        }
        for (side, shape) in shapes.into_iter().enumerate() {
            let shape: Vec<Formula> = self.count(side).iter().chain(shape).copied().map(size).collect();
            guide.buffer(
                (NAMES[side], Role::Input),
                DType::F32,
                if shape.is_empty() { vec![1.into()] } else { shape },
                "",
            );
        }
    }

    /// TMA brings so many `atoms` at a time, or else the threads load them.
    fn describe_atoms(&self, guide: &mut LaunchGuide, scale: BlockScale, atoms: Option<[[u32; 2]; 2]>) {
        let (words, ty) = (TmemMma::ATOM_BYTES / 4, if scale == BlockScale::Mx { "ue8m0" } else { "ue4m3" });
        guide.derive("k_atoms", size("k").ceil_div(scale.atom_depth()));
        if atoms.is_some() {
            guide.derive("atom_words", words);
        }
        for (side, (lines, extent)) in [("m_atoms", "m"), ("n_atoms", "n")].into_iter().enumerate() {
            guide.derive(lines, size(extent).ceil_div(LANES));
            let outer: Vec<_> = self.count(side).into_iter().chain([lines, "k_atoms"]).collect();
            let shape = outer.iter().copied().map(size).chain([TmemMma::ATOM_BYTES.into()]);
            let array = Array::new(NAMES[side], PtxType::U8, Role::Input, shape);
            let meaning = format!("{} x {} x {ty}", outer.join(" x "), TmemMma::ATOM_BYTES);
            let Some(atoms) = atoms else {
                guide.array(NAMES[side], Array { alignment: 4, ..array }, &meaning);
                continue;
            };
            let dims: Vec<_> = ["atom_words"].into_iter().chain(outer.iter().rev().copied()).collect();
            let box_dims = [words, atoms[side][0], atoms[side][1], 1][..dims.len()].into();
            let strides = (0..outer.len()).rev().map(|axis| array.stride(axis)).collect();
            let map = TensorMapGuide { name: MAP_NAMES[side], ty: PtxType::U32, dims, box_dims, swizzle: 0 };
            guide.tensor_map(map, array, strides, &format!("{meaning}, as u32"));
        }
        guide
            .note(format!("An atom has four scales, each of {} elements along K, for 128 rows of A or", scale.block()));
        guide.note("columns of B: those of line i start at byte i % 32 * 16 + i / 32 * 4.");
    }
}

impl Operands<'_> {
    /// Those of the work's own A and B, where each matrix has so many.
    fn scales_of(&self, b: &mut BodyBuilder, work: &Work, counts: Option<[Register; 2]>) -> [Pointer; 2] {
        [0, 1].map(|side| {
            let all = b.global_param(NAMES[side]);
            let Some(number) = [work.batch, work.matrix][side] else { return all };
            let before = counts.map_or(number, |counts| b.ptx("mul.wide.u32", [number, counts[side]]));
            b.index(all, before, 4)
        })
    }

    /// Those that the epilogue applies.
    pub(super) fn scales(&self, b: &mut BodyBuilder, work: &Work) -> Option<Scales> {
        let [m, n, _] = self.problem.sizes();
        match self.product.scales {
            Scaling::Tensor => Some(Scales::Tensor(self.scales_of(b, work, None))),
            Scaling::Row => Some(Scales::Lines(self.scales_of(b, work, Some([m, n])))),
            _ => None,
        }
    }

    /// With block scales, those of a warp's tile at `corner` of the CTA's. Beyond an edge they are those of the last
    /// block, since the sums there are zeros or are not stored.
    pub(super) fn block_scales(
        &self,
        b: &mut BodyBuilder,
        work: &Work,
        (tile, corner): (&Accumulator, [Register; 2]),
    ) -> Option<BlockScales> {
        if self.product.scales != Scaling::Block {
            return None;
        }
        let ([m, n, k], first) = (self.problem.sizes(), tile.first_of_lane(b, self.cta.lane, corner));
        let ([across, deep], [top, left]) =
            ([n, k].map(|it| ceil_div(b, it, BLOCK)), [0, 1].map(|side| b.add(work.origin[side], first[side])));
        let counts = work.matrix.map(|_| [m, across].map(|lines| b.mul(lines, deep)));
        let ([of_a, of_b], [last_row, last_column, last_step]) =
            (self.scales_of(b, work, counts), [m, across, deep].map(|it| b.sub(it, 1)));
        let column = b.shr(left, BLOCK.ilog2());
        let column = b.min(column, last_column);
        let of_row = |down| {
            let row = moved(b, top, down);
            let row = b.min(row, last_row);
            let before = b.ptx("mul.wide.u32", [row, deep]);
            b.index(of_a, before, 4)
        };
        let rows: Vec<_> = tile.row_offsets().map(of_row).collect();
        let next = (0..=rows.len()).map(|_| b.alloc_reg(PtxType::F32)).collect();
        let scales =
            BlockScales { rows, column: b.index(of_b, column, 4), across, last_step, depth: self.product.tile_k, next };
        let first_k = work.first_k.unwrap_or_else(|| b.mov(PtxType::U32, 0));
        scales.fetch(b, first_k);
        Some(scales)
    }
}

/// A lane's scales along K. Each step loads those of the next, so that no MMA waits for them.
pub(super) struct BlockScales {
    /// The first scale of each of its rows of A, and that of its columns of B.
    rows: Vec<Pointer>,
    column: Pointer,
    across: Register,
    last_step: Register,
    depth: u32,
    /// B's, and then A's.
    next: Vec<Register>,
}

impl BlockScales {
    fn fetch(&self, b: &mut BodyBuilder, k: Register) {
        let block = b.shr(k, BLOCK.ilog2());
        let step = b.min(block, self.last_step);
        let before = b.mul(step, self.across);
        let places = [(self.column, before)].into_iter().chain(self.rows.iter().map(|&row| (row, step)));
        for ((first, index), &scale) in places.zip(&self.next) {
            let place = b.index(first, index, 4);
            b.emit("ld.global.nc.f32", (scale, place));
        }
    }

    /// The factor of each row in the step at `k`.
    pub(super) fn factors(&self, b: &mut BodyBuilder, k: Register) -> Vec<Register> {
        let (factors, ahead) =
            (self.next[1..].iter().map(|&of_row| b.mul(of_row, self.next[0])).collect(), b.add(k, self.depth));
        self.fetch(b, ahead);
        factors
    }
}
