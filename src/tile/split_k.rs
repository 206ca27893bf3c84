//! A tile whose sum several CTAs share.

use super::{Epilogue, Matrix, Staging, Team, Work, remaining};
use crate::builder::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{PtxType, Register};

/// Each CTA leaves its part of a sum in global memory, and the last to finish adds all in a fixed order. So nobody waits,
/// and every launch gives the same bits.
#[derive(Debug, Clone, Copy)]
pub struct SplitK {
    splits: u32,
    partials: Pointer,
    counters: Pointer,
}

impl SplitK {
    /// `partials` has room for a tile of sums for each part of each tile. `counters` has a `u32` for each tile, which is 0
    /// before the launch and after it.
    pub fn new(splits: u32, partials: Pointer, counters: Pointer) -> Self {
        Self { splits: splits.clamp(1, 256), partials, counters }
    }

    /// As [`Epilogue::write`], for one part.
    #[track_caller]
    pub fn write(
        &self,
        b: &mut BodyBuilder,
        (team, work): (&Team, &Work),
        (epilogue, staging): (&Epilogue, &Staging),
        put: impl FnOnce(&mut BodyBuilder, [Register; 2]),
    ) {
        let Some([tile, part]) = work.split else {
            return b.fail(Diagnostic::error("the scheduler has not split K"));
        };
        let (sum_type, layout) = (staging.sum_type, staging.layout);
        let (lines, line) = layout.oriented(team.tile);
        let bytes = lines * line * sum_type.bytes();
        let (first, zero) = (b.index(self.partials, tile, self.splits * bytes), b.mov(PtxType::U32, 0));
        b.comment("only the lines that C has are kept");
        let (own, pitch) = (b.index(first, part, bytes), b.mov(PtxType::U32, line));
        let kept = remaining(b, layout.oriented(team.origin).0, epilogue.c.extents.0);
        let partial = Matrix::new(own, sum_type, layout, layout.oriented([kept, pitch]).into(), pitch);
        let mut within = *team;
        within.origin = [zero; 2];
        Epilogue::new(partial).write(b, &within, staging, put);

        b.phase("Split K: the last CTA of a tile adds all parts, in order");
        let counter = b.index(self.counters, tile, 4);
        let is_last = team.arrives_last(b, counter, self.splits);
        b.if_then(is_last, |b| {
            let aligned = epilogue.is_aligned(b, sum_type);
            epilogue.copy_out(b, team, (team.origin, team.tile), (sum_type, aligned), &|b, (outer, inner), width| {
                let index = b.mul_add(outer, line, inner);
                let place = b.index(first, index, sum_type.bytes());
                let parts: Vec<_> =
                    (0..self.splits).map(|part| sum_type.load(b, place.offset(part * bytes), width)).collect();
                let add = |sums: Vec<Register>, terms: Vec<Register>| {
                    sums.into_iter().zip(terms).map(|(x, y)| b.add(x, y)).collect()
                };
                parts.into_iter().reduce(add).unwrap_or_default()
            });
        });
    }
}
