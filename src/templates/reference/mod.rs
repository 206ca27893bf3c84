//! Each template's test launch: seeded inputs, and the result worked out in plain `f64` Rust.
//!
//! Nothing here is shared with the code that writes the kernels, so that one mistake cannot hide in both.

mod arrays;
mod attention;
mod fused;
mod maker;
mod products;
mod rows;

pub(crate) use maker::Maker;

use super::DType;
use crate::launch::Launch;

/// How much a test launch asks of the host.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cost {
    /// The elements of all its buffers.
    pub(crate) elements: u64,
    /// The operations of its reference.
    pub(crate) operations: u64,
}

impl Cost {
    /// For so many buffers of one shape, with one operation for each element.
    fn of_matrix(rows: u32, cols: u32, buffers: u64) -> Self {
        let count = u64::from(rows) * u64::from(cols);
        Self { elements: count.saturating_mul(buffers), operations: count }
    }
}

pub(crate) trait TestCase {
    fn cost(&self) -> Cost;
    fn launch(&self, maker: &mut Maker) -> Launch;
    /// The same with sizes that a launcher can test itself on, and that its kernel takes.
    fn small(&self) -> Box<dyn TestCase>;
}

/// The distance from 1 to the next number of the type.
fn epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::E2m1 => 0.5,
        DType::E5m2 => 2f64.powi(-2),
        DType::E4m3 => 2f64.powi(-3),
        DType::F16 | DType::Tf32 => 2f64.powi(-10),
        DType::Bf16 => 2f64.powi(-7),
        DType::F32 => f32::EPSILON.into(),
        DType::F64 => f64::EPSILON,
        DType::S8 | DType::S32 | DType::U32 => 0.0,
    }
}

/// Allows for the final rounding, and for `steps` roundings of values near 1 on the way there.
fn tolerance(dtype: DType, steps: f64) -> [f64; 2] {
    let on_the_way = steps * epsilon(dtype.computed());
    let smallest_f16 = if dtype == DType::F16 { 2f64.powi(-24) } else { 0.0 };
    [epsilon(dtype) + on_the_way, on_the_way + smallest_f16]
}

/// The steps for a sum of `count` positive terms that `threads` share. Small terms vanish beside a large total, so the
/// error of each thread's part grows with its length, and not only with the root.
fn positive_sum_steps(count: f64, threads: u32) -> f64 {
    count.sqrt() + count / f64::from(threads) / 16.0
}

/// What becomes of a number beyond the range of the type in which `dtype` is computed.
fn overflowed(dtype: DType, x: f64) -> f64 {
    match dtype.computed() {
        DType::S32 => f64::from(x as i64 as i32),
        DType::F32 if (x as f32).is_infinite() => f64::from(x as f32),
        _ => x,
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

fn relu(x: f64) -> f64 {
    if x < 0.0 { 0.0 } else { x }
}
