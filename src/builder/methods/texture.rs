//! Textures and surfaces.

use std::sync::Arc;

use crate::builder::BodyBuilder;
use crate::builder::body::user_name_problem;
use crate::error::Diagnostic;
use crate::ir::{Item, Linkage, MemorySpace, Operand, PtxType, Register, SurfaceOp, TextureDim, Variable};

impl BodyBuilder<'_> {
    /// `[object, {coordinates}]`. An object that is named for the first time is declared in the module.
    #[track_caller]
    fn located(&mut self, kind: PtxType, name: &str, dim: TextureDim, mut coordinates: Vec<Operand>) -> Operand {
        let object = self.variable(name).unwrap_or_else(|| {
            let object = Variable { linkage: Linkage::Visible, ..Variable::new(name, MemorySpace::Global, kind) };
            let object = Arc::new(object);
            self.module.items.push(Item::Variable(Arc::clone(&object)));
            self.make_visible(&object);
            object
        });
        if let Some(problem) = user_name_problem(name) {
            self.fail(problem);
        } else if coordinates.len() != dim.count() {
            let (wanted, given) = (dim.count(), coordinates.len());
            self.fail(Diagnostic::error(format!("`.{}` takes {wanted} coordinates, not {given}", dim.modifier())));
        }
        // Vectors have 1, 2 or 4 elements. The fourth is ignored.
        if coordinates.len() == 3 {
            coordinates.push(coordinates[2].clone());
        }
        Operand::Coordinates(vec![Operand::Variable(object, 0), Operand::Vector(coordinates)])
    }

    /// The four channels of the texel at integer coordinates, as `f32`, `f16`, `u32` or `s32`.
    ///
    /// The first use of `tex_ref` declares it as a `.texref`, for the host to bind.
    #[track_caller]
    pub fn tex(&mut self, ty: PtxType, dim: TextureDim, tex_ref: &str, coordinates: &[Operand]) -> [Register; 4] {
        let texel = self.located(PtxType::TexRef, tex_ref, dim, coordinates.to_vec());
        self.ptx_array(["tex", dim.modifier(), "v4", ty.name(), "s32"], [texel])
    }

    /// [`tex`](Self::tex) in one dimension.
    #[track_caller]
    pub fn tex_1d(&mut self, ty: PtxType, tex_ref: &str, coord: impl Into<Operand>) -> [Register; 4] {
        self.tex(ty, TextureDim::Tex1d, tex_ref, &[coord.into()])
    }

    /// [`tex`](Self::tex) in two dimensions.
    #[track_caller]
    pub fn tex_2d(
        &mut self,
        ty: PtxType,
        tex_ref: &str,
        coord_x: impl Into<Operand>,
        coord_y: impl Into<Operand>,
    ) -> [Register; 4] {
        self.tex(ty, TextureDim::Tex2d, tex_ref, &[coord_x.into(), coord_y.into()])
    }

    /// [`tex`](Self::tex) in three dimensions.
    #[track_caller]
    pub fn tex_3d(
        &mut self,
        ty: PtxType,
        tex_ref: &str,
        coord_x: impl Into<Operand>,
        coord_y: impl Into<Operand>,
        coord_z: impl Into<Operand>,
    ) -> [Register; 4] {
        self.tex(ty, TextureDim::Tex3d, tex_ref, &[coord_x.into(), coord_y.into(), coord_z.into()])
    }

    /// Loads `value` from a surface, or stores it there, as plain bits. The first coordinate counts bytes, and one that
    /// is out of range is a fault.
    ///
    /// The first use of `surf_ref` declares it as a `.surfref`, for the host to bind.
    #[track_caller]
    pub fn surface(
        &mut self,
        op: SurfaceOp,
        dim: TextureDim,
        surf_ref: &str,
        coordinates: &[Operand],
        value: Register,
    ) {
        let place = self.located(PtxType::SurfRef, surf_ref, dim, coordinates.to_vec());
        let operands = match op {
            SurfaceOp::Load => [[value].into(), place],
            SurfaceOp::Store => [place, [value].into()],
        };
        self.emit([op.family(), "b", dim.modifier(), value.ty().untyped().name(), "trap"], operands);
    }

    /// Loads from a [`surface`](Self::surface) of one dimension, at a byte offset.
    #[track_caller]
    pub fn surf_load(&mut self, ty: PtxType, surf_ref: &str, coord: impl Into<Operand>) -> Register {
        let value = self.alloc_reg(ty);
        self.surface(SurfaceOp::Load, TextureDim::Tex1d, surf_ref, &[coord.into()], value);
        value
    }

    /// Stores to a [`surface`](Self::surface) of one dimension, at a byte offset. `src` must have the size of `ty`.
    #[track_caller]
    pub fn surf_store(&mut self, ty: PtxType, surf_ref: &str, coord: impl Into<Operand>, src: Register) {
        if ty.size_bytes() != src.ty().size_bytes() {
            self.fail(Diagnostic::error(format!("a {} register cannot be stored as {ty}", src.ty())));
        }
        self.surface(SurfaceOp::Store, TextureDim::Tex1d, surf_ref, &[coord.into()], src);
    }
}
