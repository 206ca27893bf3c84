//! The arguments and the grid of a GEMM or a convolution.

use super::plan::Plan;
use super::{Factors, MatrixLayout, Product, Scaling};
use crate::ir::PtxType;
use crate::launch::contract::{Array, Role, SMS};
use crate::launch::formula::{Formula, size};
use crate::templates::{DType, LaunchGuide, TargetChoice, TensorMapGuide};
use crate::tile::Window;

/// The box and the swizzle of a tensor map.
pub(super) type MapShape = ([u32; 2], u32);

impl Product {
    fn formula(&self) -> String {
        let (result, product) = match self.convolution {
            Some(_) => ("out", "conv2d(x, w)"),
            None if self.scales == Scaling::None => ("C", "A * B"),
            None => ("C", "(scale_a A) * (scale_b B)"),
        };
        let mut sum = match self.factors {
            Factors::Arguments => format!("alpha * {product} + beta * C"),
            Factors::Constant if self.alpha == 1.0 => product.to_owned(),
            Factors::Constant => format!("{:?} * {product}", self.alpha),
        };
        if self.beta != 0.0 && self.factors == Factors::Constant {
            sum += &format!(" + {:?} * C", self.beta);
        }
        if self.epilogue.has_bias() {
            sum += " + bias";
        }
        match self.epilogue.name().trim_start_matches("bias").trim_start_matches('_') {
            "" | "none" => format!("{result} = {sum}"),
            activation => format!("{result} = {activation}({sum})"),
        }
    }

    /// The names of m and n.
    fn extents(&self) -> [&'static str; 2] {
        if self.convolution.is_some() { ["windows", "filters"] } else { ["m", "n"] }
    }

    /// The tiles of C, or with a cluster their pairs.
    fn tile_count(&self) -> Formula {
        let ([m, n], rows) = (self.extents().map(size), self.tile_m * self.cluster);
        let down = if self.groups > 1 { m / rows + "groups" } else { m.ceil_div(rows) };
        let in_one = down * n.ceil_div(self.tile_n);
        if self.batch > 1 { in_one * "batch" } else { in_one }
    }

    /// The size that counts the matrices of A (`side` 0), B or C, if there are several.
    pub(super) fn count(&self, side: usize) -> Option<&'static str> {
        (self.batch > 1).then_some("batch").or((self.groups > 1 && side == 1).then_some("groups"))
    }

    pub(super) fn guide(&self, plan: &Plan, target: TargetChoice) -> LaunchGuide {
        let method = format!("{} x {} x {} tiles, {}.", self.tile_m, self.tile_n, self.tile_k, plan.method);
        let work = self.tile_count() * self.split_k;
        let clusters = if self.persistent { work.min(size(SMS).ceil_div(self.cluster)) } else { work };
        let mut guide = LaunchGuide::new(&self.name, self.formula(), method, plan.threads, clusters * self.cluster);
        (guide.dynamic_shared, guide.cluster, guide.contract.sms) = (plan.shared.bytes(), self.cluster, target.sms());
        match self.convolution {
            Some((window, _)) => self.describe_images(&mut guide, plan, window),
            None => self.describe_matrices(&mut guide, plan),
        }
        if self.epilogue.has_bias() {
            let shape = (self.groups > 1).then_some("groups").into_iter().chain([self.extents()[1]]);
            guide.buffer(("bias", Role::Input), self.output_dtype(), shape, "");
        }
        self.describe_scales(&mut guide, plan);
        if self.groups > 1 {
            guide.buffer(
                ("offsets", Role::Input),
                DType::U32,
                [size("groups") + 1],
                ": each group's first row, from 0 to m",
            );
        }
        if self.split_k > 1 {
            guide.derive("tiles", self.tile_count() * self.cluster);
            let shape = [size("tiles"), self.split_k.into(), (self.tile_m * self.tile_n).into()];
            guide.buffer(("partials", Role::Scratch), self.dtype.computed(), shape, ", scratch");
            guide.counters();
        }
        self.describe_sizes(&mut guide, plan);
        if self.persistent {
            guide.note("It is persistent: sms is the number of the card's SMs, and any other grid works too.");
        }
        if self.dtype == DType::Tf32 {
            guide.note("A and B hold f32, whose lowest 13 bits are ignored, not rounded.");
        }
        guide.notes.extend(plan.notes.iter().cloned());
        guide
    }

    fn describe_matrices(&self, guide: &mut LaunchGuide, plan: &Plan) {
        let k = if self.dtype.packed() > 1 { "k_bytes" } else { "k" };
        if self.dtype.packed() > 1 {
            guide
                .derive(k, size("k") / self.dtype.packed())
                .contract
                .multiples
                .push([size("k"), self.dtype.packed().into()]);
        }
        let matrices = [
            (["a", "a_map", "lda"], ["m", k], self.dtype, self.layout_a),
            (["b", "b_map", "ldb"], [k, "n"], self.dtype, self.layout_b),
            (["c", "c_map", "ldc"], ["m", "n"], self.output_dtype(), self.layout_c),
        ];
        for (side, ([name, map, pitch], extents, dtype, layout)) in matrices.into_iter().enumerate() {
            let (outer, inner) = layout.oriented(extents);
            let shape: Vec<_> = self.count(side).into_iter().chain([outer, inner]).collect();
            let logical: String = self.count(side).into_iter().chain(extents).map(|it| format!("{it} x ")).collect();
            let meaning = format!("{logical}{dtype}{}, {layout}-major", if dtype.packed() > 1 { " pairs" } else { "" });
            let array = Array {
                pitch: Some((shape.len() - 2, pitch)),
                is_transposed: layout == MatrixLayout::Col,
                ..Array::new(
                    name,
                    dtype.stored(),
                    if side == 2 { Role::Output } else { Role::Input },
                    shape.iter().copied(),
                )
            };
            if side == 2 || plan.maps[side].is_none() {
                guide.array(name, array.clone(), &meaning);
            }
            if let Some(([columns, rows], swizzle)) = plan.maps[side] {
                let (dims, box_dims) =
                    (shape.iter().rev().copied().collect(), [columns, rows, 1][..shape.len()].into());
                let strides = (0..shape.len() - 1).rev().map(|axis| array.stride(axis)).collect();
                guide.tensor_map(
                    TensorMapGuide { name: map, ty: dtype.stored(), dims, box_dims, swizzle },
                    array,
                    strides,
                    &meaning,
                );
            }
        }
    }

    fn describe_images(&self, guide: &mut LaunchGuide, plan: &Plan, window: Window) {
        let Window { side, stride, padding } = window;
        for (name, extent) in [("out_height", "height"), ("out_width", "width")] {
            guide.derive(name, (size(extent) + (2 * padding + stride) - side) / stride);
        }
        guide.derive("pixels", size("batch") * "height" * "width").derive("taps", window.taps());
        guide.derive("windows", size("batch") * "out_height" * "out_width").derive("terms", size("taps") * "channels");
        let arrays = [
            (["x", "x_map"], self.dtype, ["batch", "height", "width", "channels"].map(size)),
            (["w", "w_map"], self.dtype, [size("filters"), side.into(), side.into(), size("channels")]),
            (["out", "out_map"], self.output_dtype(), ["batch", "out_height", "out_width", "filters"].map(size)),
        ];
        for (number, ([name, map], dtype, shape)) in arrays.into_iter().enumerate() {
            let meaning = format!("{}{dtype}", shape.iter().map(|it| format!("{it} x ")).collect::<String>());
            let array = Array::new(name, dtype.stored(), if number == 2 { Role::Output } else { Role::Input }, shape);
            if number == 2 || plan.maps[number].is_none() {
                guide.array(name, array.clone(), &meaning);
            }
            let Some(([columns, rows], swizzle)) = plan.maps[number] else { continue };
            let (dims, box_dims, axes): (&[_], &[_], &[_]) = match number {
                0 => (&["channels", "width", "height", "batch"], &[columns, rows], &[2, 1, 0]),
                1 => (&["channels", "filters", "taps"], &[columns, rows, 1], &[0, 2]),
                _ => (&["filters", "windows"], &[columns, rows], &[2]),
            };
            let described =
                TensorMapGuide { name: map, ty: dtype.stored(), dims: dims.into(), box_dims: box_dims.into(), swizzle };
            let strides = axes.iter().map(|&axis| array.stride(axis)).collect();
            guide.tensor_map(described, array, strides, &meaning);
        }
        if let Some(map) = guide.contract.maps.first_mut() {
            let corners = [-(padding as i32), padding as i32 - (side as i32 - 1)];
            map.fixed =
                map.fixed.clone().im2col(&[corners[0]; 2], &[corners[1]; 2]).element_strides(&[1, stride, stride, 1]);
        }
    }

    fn describe_sizes(&self, guide: &mut LaunchGuide, plan: &Plan) {
        let is_mapped = plan.maps[0].is_some();
        let range = if is_mapped { "1 or more, below 2^31" } else { "below 2^31" };
        if self.convolution.is_some() {
            for name in ["batch", "height", "width", "channels", "filters"] {
                guide.size(name, PtxType::U32, range);
            }
            guide.note(match is_mapped {
                true => "TMA needs a pixel's channels to be a multiple of 16 bytes. path = \"mma\" takes any.",
                false => "Channels that are no multiple of 16 bytes are moved one by one, which is much slower.",
            });
            return;
        }
        for name in ["m", "n", "k"] {
            guide.size(name, PtxType::U32, range);
        }
        let matrices = [
            ("lda", ["m", "k"], self.layout_a),
            ("ldb", ["k", "n"], self.layout_b),
            ("ldc", ["m", "n"], self.layout_c),
        ];
        for (pitch, extents, layout) in matrices.into_iter().skip(if is_mapped { 2 } else { 0 }) {
            let (line, dense) = (layout.oriented(["row", "column"]).0, layout.oriented(extents).1);
            guide.size(pitch, PtxType::U32, format!("elements from {line} to {line}: {dense} or more"));
        }
        if let Some(count) = self.count(1) {
            guide.size(count, PtxType::U32, "1 or more");
        }
        if self.factors == Factors::Arguments {
            let ty = self.output_dtype().computed().stored();
            guide.factor("alpha", ty, "the factor of A * B").factor(
                "beta",
                ty,
                "that of C, which is not read if it is 0",
            );
        }
        if is_mapped {
            let mapped = if plan.maps[2].is_some() { "A, B and C" } else { "A and of B" };
            guide.note(format!("Any sizes work, but TMA needs the address and the pitch of {mapped}"));
            guide.note("to be multiples of 16 bytes. path = \"mma\" takes any.");
        } else {
            guide.note("Any sizes work. A matrix whose address, pitch or width is no multiple");
            guide.note("of 16 bytes may be moved element by element, which is much slower.");
        }
    }
}
