//! From the accumulators to C: band by band they go into shared memory, and the whole team finishes and stores them in order.

use super::{DType, Matrix, MatrixLayout, Staging, Team, div_rem, math};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{PtxType, Register};

choices! {
    /// What is done to each element of C before it is stored. A bias is one value for each column.
    EpilogueKind {
        /// Nothing.
        None = "none",
        /// ReLU.
        Relu = "relu",
        /// GELU in its tanh form.
        Gelu = "gelu",
        /// SiLU.
        Silu = "silu",
        /// Add the bias.
        Bias = "bias",
        /// Add the bias, then ReLU.
        BiasRelu = "bias_relu",
        /// Add the bias, then GELU in its tanh form.
        BiasGelu = "bias_gelu",
        /// Add the bias, then SiLU.
        BiasSilu = "bias_silu",
    }
}

impl EpilogueKind {
    /// Whether the kernel takes a bias.
    pub const fn has_bias(self) -> bool {
        matches!(self, Self::Bias | Self::BiasRelu | Self::BiasGelu | Self::BiasSilu)
    }

    /// Whether it gives whole numbers for whole numbers.
    pub(in crate::templates) const fn keeps_integers(self) -> bool {
        matches!(self, Self::None | Self::Relu | Self::Bias | Self::BiasRelu)
    }

    fn activate(self, b: &mut BodyBuilder, value: Register) -> Register {
        match self {
            Self::None | Self::Bias => value,
            Self::Relu | Self::BiasRelu => math::relu(b, value),
            Self::Gelu | Self::BiasGelu => math::gelu(b, value),
            Self::Silu | Self::BiasSilu => math::silu(b, value),
        }
    }
}

/// `C = kind(alpha * accumulators + beta * C + bias)`, with coalesced stores, for any size and alignment.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Epilogue {
    /// Of `f16`, `bf16`, `f32`, `f64` or `s32`.
    pub c: Matrix,
    /// The factor of the accumulators.
    pub alpha: f64,
    /// The factor of the old C, which is not read when this is 0.
    pub beta: f64,
    /// What is done last.
    pub kind: EpilogueKind,
    /// One value of C's type for each column, if the kind has a bias.
    pub bias: Option<Pointer>,
}

/// Whether an `s32` can hold the number.
pub(in crate::templates) fn is_whole(number: f64) -> bool {
    f64::from(number as i32) == number
}

/// A loop over `extent` in steps, or where one step covers it, no loop.
fn in_steps(b: &mut BodyBuilder, name: &str, [extent, step]: [u32; 2], body: impl FnOnce(&mut BodyBuilder, Register)) {
    if extent > step {
        b.for_range(name, 0, extent, step, body);
    } else {
        let start = b.mov(PtxType::U32, 0);
        body(b, start);
    }
}

impl Epilogue {
    /// One that only stores the accumulators.
    pub const fn new(c: Matrix) -> Self {
        Self { c, alpha: 1.0, beta: 0.0, kind: EpilogueKind::None, bias: None }
    }

    fn flaw(&self, team: &Team, staging: &Staging) -> Option<&'static str> {
        let is_integral = self.kind.keeps_integers() && is_whole(self.alpha) && is_whole(self.beta);
        Some(match self.c.dtype {
            _ if self.c.layout != staging.layout => "the staging must have the layout of C",
            _ if (0..2).any(|side| staging.band[side] > team.tile[side]) => "the band is larger than the tile",
            _ if self.kind.has_bias() != self.bias.is_some() => {
                "a bias goes with the kinds that add one, and no others"
            }
            DType::S32 if !is_integral => "a C of s32 takes only whole factors, a bias and ReLU",
            DType::F16 | DType::Bf16 | DType::F32 | DType::F64 | DType::S32 => return None,
            _ => "C must be of f16, bf16, f32, f64 or s32",
        })
    }

    /// Writes the team's tile. For each band, `put` gets its first row and column in the tile, and has the warps that
    /// hold it [put](Staging::put) their accumulators in. The team's shared memory must be free.
    #[track_caller]
    pub fn write(
        &self,
        b: &mut BodyBuilder,
        team: &Team,
        staging: &Staging,
        put: impl FnOnce(&mut BodyBuilder, [Register; 2]),
    ) {
        if let Some(flaw) = self.flaw(team, staging) {
            b.fail(Diagnostic::error(flaw));
            return;
        }
        b.phase("Epilogue: one band of the accumulators goes into shared memory");
        let width = staging.per_chunk();
        let aligned = self.c.is_aligned(b, width * self.c.dtype.bytes());
        in_steps(b, "band", [team.tile[0], staging.band[0]], |b, top| {
            in_steps(b, "columns", [team.tile[1], staging.band[1]], |b, left| {
                put(b, [top, left]);
                team.sync(b);
                b.phase("Epilogue: all threads finish the band and store it");
                let origin = self.c.layout.oriented([b.add(team.origin[0], top), b.add(team.origin[1], left)]);
                let one_by_one = |b: &mut BodyBuilder| {
                    b.comment("C is not aligned: one element at a time");
                    self.copy_out(b, team, staging, origin, 1);
                };
                b.if_else(aligned, |b| self.copy_out(b, team, staging, origin, width), |b| one_by_one(b));
                team.sync(b);
            });
        });
    }

    fn copy_out(&self, b: &mut BodyBuilder, team: &Team, staging: &Staging, origin: (Register, Register), width: u32) {
        let (output, (lines, line)) = (self.c.dtype, staging.layout.oriented(staging.band));
        let first = if width == 1 { team.thread } else { b.mul(team.thread, width) };
        b.for_range("store", first, lines * line, team.threads * width, |b, index| {
            let in_band = div_rem(b, index, line);
            let in_c = (b.add(origin.0, in_band.0), b.add(origin.1, in_band.1));
            let (destination, exists) = self.c.element(b, in_c);
            b.if_then(exists, |b| {
                let staged = staging.place(b, team, staging.layout.oriented(in_band.into()).into());
                let mut values = staging.sum_type.load(b, staged, width);
                values.iter_mut().for_each(|value| *value = b.convert(output.computed().stored(), *value));
                if self.alpha != 1.0 {
                    values.iter_mut().for_each(|value| *value = math::times(b, *value, self.alpha));
                }
                if self.beta != 0.0 {
                    for (value, old) in values.iter_mut().zip(output.load(b, destination, width)) {
                        *value = b.mul_add(old, math::constant(old.ty(), self.beta), *value);
                    }
                }
                self.add_bias(b, &mut values, in_c);
                let results: Vec<Register> = values.into_iter().map(|value| self.kind.activate(b, value)).collect();
                output.store(b, destination, &results);
            });
        });
    }

    /// Loads the bias one element at a time, so that it needs no alignment.
    fn add_bias(&self, b: &mut BodyBuilder, values: &mut [Register], (outer, inner): (Register, Register)) {
        let Some(bias) = self.bias else { return };
        let (output, is_row_major) = (self.c.dtype, self.c.layout == MatrixLayout::Row);
        let first = b.index(bias, if is_row_major { inner } else { outer }, output.bytes());
        let columns = if is_row_major { values.len() as u32 } else { 1 };
        let biases: Vec<Register> =
            (0..columns).flat_map(|column| output.load(b, first.offset(column * output.bytes()), 1)).collect();
        values.iter_mut().zip(biases.iter().cycle()).for_each(|(value, &bias)| *value = b.add(*value, bias));
    }
}
