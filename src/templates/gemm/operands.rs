//! The arguments as the kernel sees them: its problem, its matrices and its epilogue.

use super::{Factors, MatrixLayout, Product};
use crate::builder::BodyBuilder;
use crate::ir::Register;
use crate::tile::{Cta, Epilogue, Matrix, Problem, SplitK, Staging, Team, TileScheduler, Windows, Work, ceil_div};

/// What every role starts with.
pub(super) struct Operands<'a> {
    pub(super) product: &'a Product,
    pub(super) cta: Cta,
    pub(super) problem: Problem,
    /// Of a convolution, with the columns that each tap has.
    pub(super) windows: Option<(Windows, Register)>,
}

impl<'a> Operands<'a> {
    /// TMA goes through a convolution's channels in `whole_steps`, and fills the last of each tap with zeros.
    pub(super) fn load(b: &mut BodyBuilder, product: &'a Product, whole_steps: bool) -> Self {
        b.phase("Arguments, and this thread's place");
        let cta = if product.cluster > 1 { Cta::in_pair(b) } else { Cta::new(b) };
        let Some((window, _)) = product.convolution else {
            let [m, n, k] = ["m", "n", "k"].map(|name| b.load_param_u32(name));
            let mut problem = Problem::new([m, n, if product.dtype.packed() > 1 { b.shr(k, 1) } else { k }]);
            if product.groups > 1 {
                problem = problem.grouped(b.load_param_u32("groups"), b.global_param("offsets"));
            } else if product.batch > 1 {
                problem = problem.batched(b.load_param_u32("batch"));
            }
            return Self { product, cta, problem, windows: None };
        };
        let [images, height, width, mut per_tap, filters] =
            ["batch", "height", "width", "channels", "filters"].map(|name| b.load_param_u32(name));
        let windows = Windows::new(b, window, [height, width, per_tap]);
        if whole_steps {
            let steps = ceil_div(b, per_tap, product.tile_k);
            per_tap = b.mul(steps, product.tile_k);
        }
        let problem = Problem::new([windows.count(b, images), filters, b.mul(per_tap, window.taps())]);
        Self { product, cta, problem, windows: Some((windows, per_tap)) }
    }

    pub(super) fn for_each_tile(&self, b: &mut BodyBuilder, body: impl FnOnce(&mut BodyBuilder, &Work)) {
        let product = self.product;
        b.phase(if product.persistent { "Each tile of this CTA" } else { "This CTA's tile of C" });
        let tile = [product.tile_m, product.tile_n, product.depth()];
        let scheduler = TileScheduler::new(tile).raster(product.raster).split_k(product.split_k);
        if product.persistent { scheduler.persistent() } else { scheduler }.for_each(b, &self.cta, &self.problem, body);
    }

    pub(super) fn team(&self, b: &mut BodyBuilder, work: &Work) -> Team {
        Team::at(b, &self.cta, self.product.warps(), [self.product.tile_m, self.product.tile_n], work.origin)
    }

    /// The work's A (`side` 0), B or C.
    pub(super) fn matrix(&self, b: &mut BodyBuilder, side: usize, work: &Work) -> Matrix {
        let (product, [m, n, k]) = (self.product, self.problem.sizes());
        let (dtype, size) =
            (if side == 2 { product.output_dtype() } else { product.dtype }, [[m, k], [k, n], [m, n]][side]);
        if let Some((windows, _)) = self.windows {
            let start = b.global_param(["x", "w", "out"][side]);
            return match side {
                0 => Matrix::of_windows(start, dtype, windows, size),
                1 => Matrix::new(start, dtype, MatrixLayout::Col, size, k),
                _ => Matrix::new(start, dtype, MatrixLayout::Row, size, n),
            };
        }
        let (start, pitch) = (b.global_param(["a", "b", "c"][side]), b.load_param_u32(["lda", "ldb", "ldc"][side]));
        let first =
            Matrix::new(start, dtype, [product.layout_a, product.layout_b, product.layout_c][side], size, pitch);
        let matrix = if side == 1 { work.matrix } else { work.batch }.map_or(first, |number| first.nth(b, number));
        if side == 1 { matrix } else { matrix.above(work.end_row) }
    }

    pub(super) fn epilogue(&self, b: &mut BodyBuilder, work: &Work) -> Epilogue {
        b.phase("Epilogue: its arguments");
        let (product, output) = (self.product, self.product.output_dtype());
        let (c, mut bias) = (self.matrix(b, 2, work), product.epilogue.has_bias().then(|| b.global_param("bias")));
        if let Some((all, group)) = bias.zip(work.matrix.filter(|_| product.groups > 1)) {
            let before = b.ptx("mul.wide.u32", [group, self.problem.sizes()[1]]);
            bias = Some(b.index(all, before, output.bytes()));
        }
        let factors = (product.factors == Factors::Arguments)
            .then(|| ["alpha", "beta"].map(|name| b.load_param(output.computed().stored(), name)));
        let (alpha, beta, kind) = (product.alpha, product.beta, product.epilogue);
        Epilogue { c, alpha, beta, kind, bias, factors, scales: self.scales(b, work) }
    }

    /// The epilogue through shared memory, as [`Epilogue::write`].
    pub(super) fn write(
        &self,
        b: &mut BodyBuilder,
        (team, work): (&Team, &Work),
        staging: &Staging,
        put: impl FnOnce(&mut BodyBuilder, [Register; 2]),
    ) {
        let epilogue = self.epilogue(b, work);
        if self.product.split_k == 1 {
            return epilogue.write(b, team, staging, put);
        }
        let split = SplitK::new(self.product.split_k, b.global_param("partials"), b.global_param("counters"));
        split.write(b, (team, work), (&epilogue, staging), put);
    }
}
