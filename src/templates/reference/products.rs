//! The references of the GEMM and of the convolution.

use super::{Cost, Maker, TestCase, gelu, overflowed, relu, sigmoid, tolerance};
use crate::launch::{Buffer, Launch};
use crate::templates::DType;
use crate::templates::conv2d::Conv2dTemplate;
use crate::templates::gemm::{EpilogueKind, GemmTemplate, MatrixLayout, Scaling};

const FP4_MAGNITUDES: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];

fn activated(kind: EpilogueKind, x: f64) -> f64 {
    match kind {
        EpilogueKind::None | EpilogueKind::Bias => x,
        EpilogueKind::Relu | EpilogueKind::BiasRelu => relu(x),
        EpilogueKind::Gelu | EpilogueKind::BiasGelu => gelu(x),
        EpilogueKind::Silu | EpilogueKind::BiasSilu => x * sigmoid(x),
    }
}

/// Each of the matrices from row-major order to `layout` or, with the extents swapped, back.
fn reordered(values: Vec<f64>, rows: usize, columns: usize, layout: MatrixLayout) -> Vec<f64> {
    let turned = |matrix: &[f64]| {
        (0..matrix.len()).map(|index| matrix[index % rows * columns + index / rows]).collect::<Vec<_>>()
    };
    if layout == MatrixLayout::Row { values } else { values.chunks(rows * columns).flat_map(turned).collect() }
}

impl GemmTemplate {
    /// How many A, B and C there are.
    fn matrices(&self) -> [u64; 3] {
        [self.batch, self.batch.max(self.groups), self.batch].map(u64::from)
    }

    /// Unequal groups, of which some may be empty.
    fn offsets(&self) -> Vec<u32> {
        let (m, groups) = (u64::from(self.m), u64::from(self.groups));
        (0..=groups).map(|group| (m * group * group / (groups * groups)) as u32).collect()
    }

    /// How many scales one A or B has.
    fn scale_count(&self, lines: u64, side: usize) -> u64 {
        let k = u64::from(self.k);
        match self.scales {
            Scaling::None => 0,
            Scaling::Tensor => 1,
            Scaling::Row => lines,
            Scaling::Block => k.div_ceil(128) * if side == 0 { lines } else { lines.div_ceil(128) },
            Scaling::Mx => lines.div_ceil(128) * k.div_ceil(128) * 512,
            Scaling::Nvfp4 => lines.div_ceil(128) * k.div_ceil(64) * 512,
        }
    }

    /// That of a row of A (`side` 0) or a column of B, at `k`, among the scales of its matrix.
    fn scale(&self, scales: &[f64], side: usize, line: usize, k: usize) -> f64 {
        let [n, all_k] = [self.n, self.k].map(|it| it as usize);
        let in_atom = |block: usize| {
            let atom = line / 128 * all_k.div_ceil(4 * block) + k / (4 * block);
            scales[atom * 512 + line % 32 * 16 + line % 128 / 32 * 4 + k / block % 4]
        };
        match self.scales {
            Scaling::None => 1.0,
            Scaling::Tensor => scales[0],
            Scaling::Row => scales[line],
            Scaling::Block if side == 0 => scales[line * all_k.div_ceil(128) + k / 128],
            Scaling::Block => scales[k / 128 * n.div_ceil(128) + line / 128],
            Scaling::Mx => (in_atom(32) - 127.0).exp2(),
            Scaling::Nvfp4 => (1.0 + in_atom(16) % 8.0 / 8.0) * ((in_atom(16) / 8.0).floor() - 7.0).exp2(),
        }
    }

    /// A (`side` 0) or B with its scales, and the numbers that they stand for in row-major order. All are at most `largest`.
    fn factor(&self, maker: &mut Maker, side: usize, largest: f64) -> ([Buffer; 2], Vec<f64>) {
        let ([m, n, k], count) = ([self.m, self.n, self.k].map(|it| it as usize), self.matrices()[side]);
        let ([rows, columns], layout, lines) =
            ([[m, k], [k, n]][side], [self.layout_a, self.layout_b][side], [m, n][side]);
        let (name, elements, is_fp4) = (["a", "b"][side], count * (rows * columns) as u64, self.dtype == DType::E2m1);
        let (buffer, mut values) = match is_fp4 {
            true => maker.input(name, self.dtype, elements / 2, |unit| (127.9 * (unit + 1.0)).floor()),
            false => maker.input(name, self.dtype, elements, |unit| largest * unit),
        };
        if is_fp4 {
            let decode = |code: usize| FP4_MAGNITUDES[code % 8] * if code < 8 { 1.0 } else { -1.0 };
            values = values.into_iter().flat_map(|byte| [byte as usize % 16, byte as usize / 16].map(decode)).collect();
        }
        let (name, of_one) = (["scale_a", "scale_b"][side], self.scale_count(lines as u64, side));
        // The scales in the tensor cores are bytes, which is how `e2m1` is stored too.
        let (scales, factors) = match self.scales {
            Scaling::Mx => maker.input(name, DType::E2m1, count * of_one, |unit| {
                (if is_fp4 { 123.0 } else { 126.0 } + 1.4 * unit).round()
            }),
            Scaling::Nvfp4 => maker.input(name, DType::E2m1, count * of_one, |unit| (26.0 + 8.0 * unit).round()),
            _ => maker.input(name, DType::F32, count * of_one, |unit| 0.625 + 0.375 * unit),
        };
        let mut values = reordered(values, columns, rows, layout);
        for (matrix, scales) in values.chunks_mut(rows * columns).zip(factors.chunks(of_one.max(1) as usize)) {
            for (at, value) in matrix.iter_mut().enumerate() {
                let place = [at / columns, at % columns];
                *value *= self.scale(scales, side, place[side], place[1 - side]);
            }
        }
        ([buffer, scales], values)
    }

    /// All in row-major order. `c` comes in as the old C.
    fn reference(&self, a: &[f64], b: &[f64], mut c: Vec<f64>, biases: &[f64]) -> Vec<f64> {
        let ([m, n, k], offsets) = ([self.m, self.n, self.k].map(|it| it as usize), self.offsets());
        for (row, (row_of_c, row_of_a)) in c.chunks_mut(n).zip(a.chunks(k)).enumerate() {
            let group = offsets.partition_point(|&first| first as usize <= row % m) - 1;
            let mut sums = vec![0.0; n];
            for (x, row_of_b) in row_of_a.iter().zip(b[(row / m + group) * k * n..].chunks(n)) {
                sums.iter_mut().zip(row_of_b).for_each(|(sum, y)| *sum += x * y);
            }
            for ((element, sum), bias) in row_of_c.iter_mut().zip(sums).zip(&biases[group * n..]) {
                let step = |x| overflowed(self.output_dtype(), x);
                let x = step(step(self.alpha * sum) + self.beta * *element);
                *element = activated(self.epilogue, step(x + if self.epilogue.has_bias() { *bias } else { 0.0 }));
            }
        }
        c
    }
}

impl TestCase for GemmTemplate {
    fn cost(&self) -> Cost {
        let ([m, n, k], counts) = ([self.m, self.n, self.k].map(u64::from), self.matrices());
        let elements = [m * k, k * n, m * n].into_iter().zip(counts).map(|(one, count)| one.saturating_mul(count));
        Cost {
            elements: elements.fold(0, u64::saturating_add),
            operations: (m * n).saturating_mul(k).saturating_mul(counts[0]),
        }
    }

    fn small(&self) -> Box<dyn TestCase> {
        let (m, n, k) = (self.m.min(296), self.n.min(272), self.k.min(320));
        Box::new(Self { m, n, k, batch: self.batch.min(2), groups: self.groups.min(3), ..self.clone() })
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let ([m, n, k], output) = ([self.m, self.n, self.k].map(|extent| extent as usize), self.output_dtype());
        // Integers are as large as their sums allow; those of a 16-bit C must stay in its range.
        let largest = match (self.dtype, output.bytes()) {
            (DType::S8, 2) => (2e4 / (k as f64 * self.alpha.abs().max(1.0))).sqrt().clamp(1.0, 127.0),
            (DType::S8, _) => (1e9 / (k as f64 * self.alpha.abs().max(1.0))).sqrt().clamp(1.0, 127.0),
            _ => 1.0,
        };
        let [([a, scale_a], of_a), ([b, scale_b], of_b)] = [0, 1].map(|side| self.factor(maker, side, largest));
        let count = self.matrices()[2] * (m * n) as u64;
        let [(c, of_c), (bias, of_bias)] = [("c", count), ("bias", u64::from(self.groups) * n as u64)]
            .map(|(name, count)| maker.input(name, output, count, |unit| largest * unit));
        let reference = || {
            reordered(self.reference(&of_a, &of_b, reordered(of_c, n, m, self.layout_c), &of_bias), m, n, self.layout_c)
        };
        // Tensor cores cut their sums off instead of rounding them, so the error can grow with every step.
        let (steps, size) = (8.0 + 2.0 * k as f64, self.alpha.abs().max(self.beta.abs()).max(1.0));
        let atol = match self.dtype {
            DType::S8 => tolerance(output, 8.0 * size * largest)[1],
            // Ada and Hopper keep only 13 fraction bits while they sum 8-bit floats. Promotion starts afresh at each step.
            DType::E4m3 | DType::E5m2 if self.promote => {
                size * steps.min(8.0 + 32.0 * (k as f64).sqrt()) * 2f64.powi(-13)
            }
            DType::E4m3 | DType::E5m2 => size * steps * 2f64.powi(-13),
            _ => tolerance(output, steps * size)[1],
        };
        let c = if self.beta == 0.0 { maker.output("c", output, count) } else { c };
        let c = maker.expect(c, [tolerance(output, 16.0)[0], atol], reference);
        let sizes = [("m", self.m), ("n", self.n), ("k", self.k), ("batch", self.batch), ("groups", self.groups)];
        let numbers =
            [&sizes.map(|(name, size)| (name, size.into()))[..], &[("alpha", self.alpha), ("beta", self.beta)]]
                .concat();
        maker.launch(&numbers, [a, b, c, bias, scale_a, scale_b, Buffer::from_slice("offsets", &self.offsets())])
    }
}

impl Conv2dTemplate {
    /// The elements of the images, the filters and the output.
    fn counts(&self) -> [u64; 3] {
        let [height, width] = self.output_size();
        [
            [self.batch, self.height, self.width, self.channels],
            [self.filters, self.window, self.window, self.channels],
            [self.batch, height, width, self.filters],
        ]
        .map(|shape| shape.into_iter().map(u64::from).fold(1, u64::saturating_mul))
    }

    /// The sum for one element of the output.
    fn reference(&self, x: &[f64], w: &[f64], at: usize) -> f64 {
        let [height, width, channels, filters, window, stride, padding] =
            [self.height, self.width, self.channels, self.filters, self.window, self.stride, self.padding]
                .map(|it| it as usize);
        let ([rows, columns], pixel) = (self.output_size().map(|it| it as usize), at / filters);
        let of_tap = |tap: usize| {
            let y = (pixel / columns % rows * stride + tap / window).checked_sub(padding).filter(|&y| y < height)?;
            let across =
                (pixel % columns * stride + tap % window).checked_sub(padding).filter(|&across| across < width)?;
            let inputs = &x[((pixel / (rows * columns) * height + y) * width + across) * channels..][..channels];
            Some(
                inputs
                    .iter()
                    .zip(&w[(at % filters * window * window + tap) * channels..])
                    .map(|(x, w)| x * w)
                    .sum::<f64>(),
            )
        };
        (0..window * window).filter_map(of_tap).sum()
    }
}

impl TestCase for Conv2dTemplate {
    fn cost(&self) -> Cost {
        let (counts, terms) = (self.counts(), u64::from(self.channels) * u64::from(self.window * self.window));
        Cost { elements: counts.into_iter().fold(0, u64::saturating_add), operations: counts[2].saturating_mul(terms) }
    }

    fn small(&self) -> Box<dyn TestCase> {
        let (height, width, channels, filters) =
            (self.height.min(14), self.width.min(13), self.channels.min(64), self.filters.min(72));
        Box::new(Self { batch: self.batch.min(2), height, width, channels, filters, ..self.clone() })
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let (counts, output) = (self.counts(), if self.dtype == DType::Tf32 { DType::F32 } else { self.dtype });
        let [(x, of_x), (w, of_w), (bias, biases)] =
            [("x", self.dtype, counts[0]), ("w", self.dtype, counts[1]), ("bias", output, self.filters.into())]
                .map(|(name, dtype, count)| maker.input(name, dtype, count, |unit| unit));
        let result = |at: usize| {
            let bias = if self.epilogue.has_bias() { biases[at % biases.len()] } else { 0.0 };
            activated(self.epilogue, self.reference(&of_x, &of_w, at) + bias)
        };
        let steps = 8.0 + 2.0 * f64::from(self.channels) * f64::from(self.window * self.window);
        let allowed = [tolerance(output, 16.0)[0], tolerance(output, steps)[1]];
        let out = maker
            .expect(maker.output("out", output, counts[2]), allowed, || (0..counts[2] as usize).map(result).collect());
        let sizes = [
            ("batch", self.batch),
            ("height", self.height),
            ("width", self.width),
            ("channels", self.channels),
            ("filters", self.filters),
        ];
        maker.launch(&sizes.map(|(name, size)| (name, size.into())), [x, w, out, bias])
    }
}
