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
const NAMES: [&str; 2] = ["scale_a", "scale_b"];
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
        if let Some((scale, atoms)) = self.block_scale().zip(plan.atoms) {
            return self.describe_atoms(guide, scale, atoms);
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

    fn describe_atoms(&self, guide: &mut LaunchGuide, scale: BlockScale, atoms: [[u32; 2]; 2]) {
        let (words, ty) = (TmemMma::ATOM_BYTES / 4, if scale == BlockScale::Mx { "ue8m0" } else { "ue4m3" });
        guide.derive("k_atoms", size("k").ceil_div(4 * scale.block())).derive("atom_words", words);
        for (side, (lines, extent)) in [("m_atoms", "m"), ("n_atoms", "n")].into_iter().enumerate() {
            guide.derive(lines, size(extent).ceil_div(LANES));
            let outer: Vec<_> = self.count(side).into_iter().chain([lines, "k_atoms"]).collect();
            let shape = outer.iter().copied().map(size).chain([TmemMma::ATOM_BYTES.into()]);
            let array = Array::new(NAMES[side], PtxType::U8, Role::Input, shape);
            let dims: Vec<_> = ["atom_words"].into_iter().chain(outer.iter().rev().copied()).collect();
            let box_dims = [words, atoms[side][0], atoms[side][1], 1][..dims.len()].into();
            let strides = (0..outer.len()).rev().map(|axis| array.stride(axis)).collect();
            let map = TensorMapGuide { name: MAP_NAMES[side], ty: PtxType::U32, dims, box_dims, swizzle: 0 };
            guide.tensor_map(map, array, strides, &format!("{} x 512 x {ty}, as u32", outer.join(" x ")));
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

    /// With block scales, the factor of each of a lane's rows at the step `k`, in a warp's tile at `corner` of the CTA's.
    /// Beyond an edge it is that of the last block, since those sums are zeros or are not stored.
    pub(super) fn block_factors(
        &self,
        b: &mut BodyBuilder,
        (work, k): (&Work, Register),
        (tile, corner): (&Accumulator, [Register; 2]),
    ) -> Option<Vec<Register>> {
        if self.product.scales != Scaling::Block {
            return None;
        }
        let ([m, n, all_k], first) = (self.problem.sizes(), tile.first_of_lane(b, self.cta.lane, corner));
        let ([across, deep], [top, left]) =
            ([n, all_k].map(|it| ceil_div(b, it, BLOCK)), [0, 1].map(|side| b.add(work.origin[side], first[side])));
        let counts = work.matrix.map(|_| [m, across].map(|lines| b.mul(lines, deep)));
        let [of_a, of_b] = self.scales_of(b, work, counts);
        let within = |b: &mut BodyBuilder, index: Register, count: Register| {
            let last = b.sub(count, 1);
            b.min(index, last)
        };
        let [column, step] = [(left, across), (k, deep)].map(|(element, blocks)| {
            let block = b.shr(element, BLOCK.ilog2());
            within(b, block, blocks)
        });
        let load = |b: &mut BodyBuilder, scales: Pointer, [outer, pitch, inner]: [Register; 3]| {
            let index = b.mul_add(outer, pitch, inner);
            let place = b.index(scales, index, 4);
            b.ptx("ld.global.nc.f32", [place])
        };
        let of_block = load(b, of_b, [step, across, column]);
        let of_row = |down| {
            let row = moved(b, top, down);
            let row = within(b, row, m);
            let of_row = load(b, of_a, [row, deep, step]);
            b.mul(of_row, of_block)
        };
        Some(tile.row_offsets().map(of_row).collect())
    }
}
