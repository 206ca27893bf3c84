//! From the accumulators to C: what is done to each element, and the two ways out.

use super::{Accumulator, DType, Matrix, MatrixLayout, Spread, Staging, StoreState, Team, div_rem, math, moved};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{CmpOp, PtxType, Register};
use crate::layout::swizzle::CHUNK_BYTES;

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
    pub(crate) const fn keeps_integers(self) -> bool {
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
    /// Registers that take the place of `alpha` and `beta`, of the type in which C is computed.
    pub factors: Option<[Register; 2]>,
    /// What the accumulators are multiplied by first.
    pub scales: Option<Scales>,
}

/// The `f32` scales of a quantised A and B.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Scales {
    /// One for A and one for B.
    Tensor([Pointer; 2]),
    /// One for each row of A, and one for each column of B.
    Lines([Pointer; 2]),
}

/// Whether an `s32` can hold the number.
pub(crate) fn is_whole(number: f64) -> bool {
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
        Self { c, alpha: 1.0, beta: 0.0, kind: EpilogueKind::None, bias: None, factors: None, scales: None }
    }

    fn flaw(&self, team: &Team, staging: &Staging) -> Option<&'static str> {
        let is_integral =
            self.kind.keeps_integers() && is_whole(self.alpha) && is_whole(self.beta) && self.scales.is_none();
        Some(match self.c.dtype {
            _ if self.c.windows.is_some() => "C cannot be a matrix of windows",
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
        let aligned = self.is_aligned(b, staging.sum_type);
        in_steps(b, "band", [team.tile[0], staging.band[0]], |b, top| {
            in_steps(b, "columns", [team.tile[1], staging.band[1]], |b, left| {
                put(b, [top, left]);
                team.sync(b);
                b.phase("Epilogue: all threads finish the band and store it");
                let corner = [b.add(team.origin[0], top), b.add(team.origin[1], left)];
                self.copy_out(b, team, (corner, staging.band), (staging.sum_type, aligned), &|b, in_band, width| {
                    let staged = staging.place(b, team, staging.layout.oriented(in_band.into()).into());
                    staging.sum_type.load(b, staged, width)
                });
                team.sync(b);
            });
        });
    }

    /// Finishes a warp's tile in its registers, and starts to store it at this row and column. C lies in rows, whose
    /// pitch is a multiple of 16 bytes. It may end above the end of the map's tensor if it `is_part_of_map`.
    #[track_caller]
    pub fn store(
        &self,
        b: &mut BodyBuilder,
        state: &StoreState,
        (tile, [top, left]): (&Accumulator, [Register; 2]),
        matrix: Option<Register>,
        is_part_of_map: bool,
    ) {
        if self.c.layout != MatrixLayout::Row || tile.extents()[1] < state.columns() {
            return b
                .fail(Diagnostic::error("a TMA store takes a C that lies in rows, and 128 bytes of each at least"));
        }
        for (first_column, panel) in tile.panels(state.columns()) {
            let corner = [top, moved(b, left, first_column)];
            let finished = self.finish(b, &panel, |b| panel.first_of_lane(b, state.lane, corner), None);
            state.store_within(b, &finished, corner, matrix, is_part_of_map.then_some(self.c));
        }
    }

    /// Whether C can be stored in the pieces that one load of sums brings.
    pub(super) fn is_aligned(&self, b: &mut BodyBuilder, sum_type: DType) -> Register {
        self.c.is_aligned(b, CHUNK_BYTES / sum_type.bytes() * self.c.dtype.bytes())
    }

    /// The team finishes and stores so many rows and columns, in C's own order.
    pub(super) fn copy_out(
        &self,
        b: &mut BodyBuilder,
        team: &Team,
        (corner, extents): ([Register; 2], [u32; 2]),
        (sum_type, aligned): (DType, Register),
        sums: Sums,
    ) {
        let (layout, origin) = (self.c.layout, self.c.layout.oriented(corner));
        let in_pieces = |b: &mut BodyBuilder, width: u32| {
            let ((lines, line), first) =
                (layout.oriented(extents), if width == 1 { team.thread } else { b.mul(team.thread, width) });
            b.for_range("store", first, lines * line, team.threads * width, |b, index| {
                let in_band = div_rem(b, index, line);
                let in_c = (b.add(origin.0, in_band.0), b.add(origin.1, in_band.1));
                let (destination, exists) = self.c.element(b, in_c);
                b.if_then(exists, |b| {
                    let (spreads, sums) =
                        (layout.oriented([1, width].map(Spread::of_run)).into(), sums(b, in_band, width));
                    let piece = Accumulator::of_registers(b, spreads, &sums);
                    let results = self.finish(b, &piece, |_| layout.oriented(in_c.into()).into(), Some(destination));
                    self.c.dtype.store(b, destination, &results.registers().collect::<Vec<_>>());
                });
            });
        };
        let one_by_one = |b: &mut BodyBuilder| {
            b.comment("C is not aligned: one element at a time");
            in_pieces(b, 1);
        };
        b.if_else(aligned, |b| in_pieces(b, CHUNK_BYTES / sum_type.bytes()), |b| one_by_one(b));
    }

    /// `first` finds the row and the column of the lane's first element. With its `place` in C, the tile is one piece that
    /// is known to exist.
    fn finish(
        &self,
        b: &mut BodyBuilder,
        tile: &Accumulator,
        first: impl FnOnce(&mut BodyBuilder) -> [Register; 2],
        place: Option<Pointer>,
    ) -> Accumulator {
        let (output, reads_c) = (self.c.dtype, self.factors.is_some() || self.beta != 0.0);
        let first = (reads_c || self.bias.is_some() || matches!(self.scales, Some(Scales::Lines(_)))).then(|| first(b));
        let size: [Register; 2] = self.c.layout.oriented(self.c.extents.into()).into();
        // One element at a time, so that such a vector needs no alignment.
        let along = |b: &mut BodyBuilder, side: usize, vector: Pointer, dtype: DType| -> Vec<Register> {
            let (spread, Some(first)) = (tile.spreads[side], first) else { return Vec::new() };
            let start = b.index(vector, first[side], dtype.bytes());
            let room = place.is_none().then(|| b.ptx("sub.s32", [size[side], first[side]]));
            let load = |index| {
                let from = start.offset(spread.offset(index) * dtype.bytes());
                match room.map(|room| b.compare(CmpOp::Gt, room, spread.offset(index))) {
                    Some(exists) => dtype.load_if(b, exists, from, 1),
                    None => dtype.load(b, from, 1),
                }
            };
            (0..spread.count()).flat_map(load).collect()
        };
        let mut tile = tile.map(b, |b, value, _| b.convert(output.computed().stored(), value));
        match self.scales {
            Some(Scales::Tensor(scales)) => {
                let [of_a, of_b] = scales.map(|scale| b.load(PtxType::F32, scale));
                let both = b.mul(of_a, of_b);
                tile = tile.map(b, |b, value, _| b.mul(value, both));
            }
            Some(Scales::Lines(scales)) => {
                let [of_rows, of_columns] = [0, 1].map(|side| along(b, side, scales[side], DType::F32));
                tile = tile.map(b, |b, value, [row, _]| b.mul(value, of_rows[row]));
                tile = tile.map(b, |b, value, [_, column]| b.mul(value, of_columns[column]));
            }
            None => {}
        }
        if let Some([alpha, _]) = self.factors {
            tile = tile.map(b, |b, value, _| b.mul(value, alpha));
        } else if self.alpha != 1.0 {
            tile = tile.map(b, |b, value, _| math::times(b, value, self.alpha));
        }
        if let Some(first) = first.filter(|_| reads_c) {
            self.add_old(b, &tile, first, place);
        }
        if let Some(biases) = self.bias.map(|bias| along(b, 1, bias, output)) {
            tile = tile.map(b, |b, value, [_, column]| b.add(value, biases[column]));
        }
        tile.map(b, |b, value, _| self.kind.activate(b, value))
    }

    /// Adds `beta * C` in place.
    fn add_old(&self, b: &mut BodyBuilder, tile: &Accumulator, [top, left]: [Register; 2], place: Option<Pointer>) {
        let (output, across) = (self.c.dtype, tile.spreads[1]);
        let ty = output.computed().stored();
        let beta = self.factors.map_or(math::constant(ty, self.beta), |[_, beta]| beta.into());
        let add = |b: &mut BodyBuilder| {
            let mut old = place.map_or_else(Vec::new, |place| output.load(b, place, tile.registers().count() as u32));
            let run = across.run.min(CHUNK_BYTES / output.bytes());
            for down in tile.row_offsets().filter(|_| place.is_none()) {
                for index in (0..across.count()).step_by(run as usize) {
                    let element = (moved(b, top, down), moved(b, left, across.offset(index)));
                    let (from, exists) = self.c.element(b, element);
                    old.extend(output.load_if(b, exists, from, run));
                }
            }
            for (value, old) in tile.registers().zip(old) {
                b.emit(
                    [if ty.is_integer() { "mad.lo" } else { "fma.rn" }, ty.name()],
                    (value, old, beta.clone(), value),
                );
            }
        };
        match self.factors.map(|[_, beta]| b.pred(beta)) {
            Some(is_read) => b.if_then(is_read, |b| add(b)),
            None => add(b),
        }
    }
}

/// Gives so many neighbouring sums, from this line and place in it on.
pub(super) type Sums<'a> = &'a dyn Fn(&mut BodyBuilder, (Register, Register), u32) -> Vec<Register>;
