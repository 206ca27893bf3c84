//! The references of the templates that work on tiles.

use super::{Cost, Maker, TestCase, epsilon, gelu, overflowed, relu, sigmoid, tolerance};
use crate::launch::{Buffer, Launch, TensorMap};
use crate::templates::attention::{AttentionMask, AttentionTemplate};
use crate::templates::gemm::{EpilogueKind, GemmTemplate, MatrixLayout};
use crate::templates::transpose::TransposeTemplate;
use crate::templates::{DType, TensorMapGuide};

impl TestCase for TransposeTemplate {
    fn cost(&self) -> Cost {
        Cost::of_matrix(self.rows, self.cols, 2)
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let (count, rows, cols) = (self.cost().operations, self.rows as usize, self.cols as usize);
        let (input, values) = maker.input("input", self.dtype, count, |unit| unit);
        let reference = || (0..rows * cols).map(|index| values[index % rows * cols + index / rows]).collect();
        let output = maker.expect(maker.output("output", self.dtype, count), [0.0, 0.0], reference);
        let blocks = u64::from(self.rows.div_ceil(self.tile)) * u64::from(self.cols.div_ceil(self.tile));
        maker
            .grid(blocks)
            .buffer_arg(input.with_columns(cols))
            .buffer_arg(output.with_columns(rows))
            .arg(self.rows)
            .arg(self.cols)
    }
}

/// From row-major order to `layout` or, with the extents swapped, back.
fn reordered(values: Vec<f64>, rows: usize, columns: usize, layout: MatrixLayout) -> Vec<f64> {
    match layout {
        MatrixLayout::Row => values,
        MatrixLayout::Col => (0..values.len()).map(|index| values[index % rows * columns + index / rows]).collect(),
    }
}

impl GemmTemplate {
    /// All in row-major order. `c` comes in as the old C.
    fn reference(&self, a: &[f64], b: &[f64], mut c: Vec<f64>, bias: &[f64]) -> Vec<f64> {
        let (n, k) = (self.n as usize, self.k as usize);
        for (row_of_c, row_of_a) in c.chunks_mut(n).zip(a.chunks(k)) {
            let mut sums = vec![0.0; n];
            for (x, row_of_b) in row_of_a.iter().zip(b.chunks(n)) {
                sums.iter_mut().zip(row_of_b).for_each(|(sum, y)| *sum += x * y);
            }
            for ((element, sum), bias) in row_of_c.iter_mut().zip(sums).zip(bias) {
                let step = |x| overflowed(self.output_dtype(), x);
                let x = step(step(self.alpha * sum) + self.beta * *element);
                let x = step(x + if self.epilogue.has_bias() { *bias } else { 0.0 });
                *element = match self.epilogue {
                    EpilogueKind::None | EpilogueKind::Bias => x,
                    EpilogueKind::Relu | EpilogueKind::BiasRelu => relu(x),
                    EpilogueKind::Gelu | EpilogueKind::BiasGelu => gelu(x),
                    EpilogueKind::Silu | EpilogueKind::BiasSilu => x * sigmoid(x),
                };
            }
        }
        c
    }
}

impl TestCase for GemmTemplate {
    fn cost(&self) -> Cost {
        let [m, n, k] = [self.m, self.n, self.k].map(u64::from);
        Cost { elements: m * k + k * n + m * n, operations: (m * n).saturating_mul(k) }
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let ([m, n, k], output) = ([self.m, self.n, self.k].map(|extent| extent as usize), self.output_dtype());
        // Integers are as large as their sums allow; those of a 16-bit C must stay in its range.
        let largest = match (self.dtype, output.bytes()) {
            (DType::S8, 2) => (2e4 / (k as f64 * self.alpha.abs().max(1.0))).sqrt().clamp(1.0, 127.0),
            (DType::S8, _) => (1e9 / (k as f64 * self.alpha.abs().max(1.0))).sqrt().clamp(1.0, 127.0),
            _ => 1.0,
        };
        let mut input = |name, dtype, count: usize| maker.input(name, dtype, count as u64, |unit| largest * unit);
        let [(a, of_a), (b, of_b), (c, of_c), (bias, of_bias)] = [
            input("a", self.dtype, m * k),
            input("b", self.dtype, k * n),
            input("c", output, m * n),
            input("bias", output, n),
        ];
        let reference = || {
            let (a, b) = (reordered(of_a, k, m, self.layout_a), reordered(of_b, n, k, self.layout_b));
            reordered(self.reference(&a, &b, reordered(of_c, n, m, self.layout_c), &of_bias), m, n, self.layout_c)
        };
        // Tensor cores cut their sums off instead of rounding them, so the error can grow with every step.
        let (steps, size) = (8.0 + 2.0 * k as f64, self.alpha.abs().max(self.beta.abs()).max(1.0));
        let atol = match self.dtype {
            DType::S8 => tolerance(output, 8.0 * size * largest)[1],
            // Ada and Hopper keep only 13 fraction bits while they sum 8-bit floats.
            DType::E4m3 | DType::E5m2 => size * steps * 2f64.powi(-13),
            _ => tolerance(output, steps * size)[1],
        };
        let c = if self.beta == 0.0 { maker.output("c", output, (m * n) as u64) } else { c };
        let c = maker.expect(c, [tolerance(output, 16.0)[0], atol], reference);
        let blocks = u64::from(self.m.div_ceil(self.tile_m)) * u64::from(self.n.div_ceil(self.tile_n));
        // The length of a line, and the number of lines.
        let dims = |layout, rows, columns| if layout == MatrixLayout::Row { [columns, rows] } else { [rows, columns] };
        let (mut launch, mut pitches) = (maker.grid(blocks), Vec::new());
        let inputs = [(a, dims(self.layout_a, self.m, self.k)), (b, dims(self.layout_b, self.k, self.n))];
        for (index, (buffer, dims)) in inputs.into_iter().enumerate() {
            launch = match maker.guide.tensor_maps.get(index) {
                Some(guide) => behind_map(launch, buffer, dims, guide),
                None => {
                    pitches.push(dims[0]);
                    launch.buffer_arg(buffer.with_columns(dims[0] as usize))
                }
            };
        }
        let [pitch, _] = dims(self.layout_c, self.m, self.n);
        pitches.push(pitch);
        let launch = launch.buffer_arg(c.with_columns(pitch as usize));
        let launch = if self.epilogue.has_bias() { launch.buffer_arg(bias) } else { launch };
        [self.m, self.n, self.k].into_iter().chain(pitches).fold(launch, Launch::arg)
    }
}

/// Adds a matrix and passes its tensor map. Its lines are filled up to 16 bytes with ones, which must not be read.
fn behind_map(launch: Launch, mut buffer: Buffer, dims: [u32; 2], guide: &TensorMapGuide) -> Launch {
    let line_bytes = dims[0] as usize * buffer.ty.size_bytes();
    let filling = vec![0xff; line_bytes.next_multiple_of(16) - line_bytes];
    if !filling.is_empty() {
        buffer.bytes = buffer.bytes.chunks(line_bytes).flat_map(|line| [line, &filling]).flatten().copied().collect();
    }
    let pitch = (line_bytes + filling.len()) as u64;
    let map = TensorMap::new(guide.name, &buffer.name, &dims.map(u64::from), &[pitch], &guide.box_dims);
    let columns = pitch as usize / buffer.ty.size_bytes();
    launch.buffer(buffer.with_columns(columns)).tensor_map(map.swizzle(guide.swizzle)).arg(guide.name)
}

impl AttentionTemplate {
    /// One query's row of the output, from the keys and values that it sees.
    fn reference(&self, query: &[f64], keys: &[f64], values: &[f64]) -> Vec<f64> {
        let (mut sums, mut total) = (vec![0.0; query.len()], 0.0);
        for (key, value) in keys.chunks(query.len()).zip(values.chunks(query.len())) {
            let score: f64 = query.iter().zip(key).map(|(q, k)| q * k).sum();
            let weight = (score / f64::from(self.head_dim).sqrt()).exp();
            sums.iter_mut().zip(value).for_each(|(sum, v)| *sum += weight * v);
            total += weight;
        }
        sums.into_iter().map(|sum| sum / total).collect()
    }
}

impl TestCase for AttentionTemplate {
    fn cost(&self) -> Cost {
        let count = (u64::from(self.heads) * u64::from(self.sequence)).saturating_mul(self.head_dim.into());
        Cost { elements: count.saturating_mul(4), operations: count.saturating_mul(2 * u64::from(self.sequence)) }
    }

    fn launch(&self, maker: &mut Maker) -> Launch {
        let (count, width) = (self.cost().elements / 4, self.head_dim as usize);
        // Scores this far apart let a few keys dominate, so that a wrong one shows.
        let [(q, of_q), (k, of_k), (v, of_v)] = [("q", 3.0), ("k", 3.0), ("v", 1.0)]
            .map(|(name, size)| maker.input(name, self.dtype, count, |unit| size * unit));
        let row = |(index, query): (usize, &[f64])| {
            let start = index - index % self.sequence as usize;
            let end = if self.mask == AttentionMask::Causal { index + 1 } else { start + self.sequence as usize };
            self.reference(query, &of_k[start * width..end * width], &of_v[start * width..end * width])
        };
        // The weights are rounded to the input type before they multiply V.
        let allowed = [epsilon(self.dtype); 2];
        let out = maker.expect(maker.output("out", self.dtype, count), allowed, || {
            of_q.chunks(width).enumerate().flat_map(row).collect()
        });
        let blocks = u64::from(self.heads) * u64::from(self.sequence.div_ceil(16 * self.warps));
        let add = |launch: Launch, buffer: Buffer| launch.buffer_arg(buffer.with_columns(width));
        [q, k, v, out].into_iter().fold(maker.grid(blocks), add).arg(self.sequence)
    }
}
