//! Keys that several CTAs share. Each thread leaves its registers in global memory, and the same thread of the last CTA
//! to finish joins them in a fixed order.

use super::AttentionTemplate;
use super::queries::Queries;
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, Register};
use crate::layout::swizzle::CHUNK_BYTES;
use crate::tile::{Accumulator, Cta, DType, OnlineSoftmax, Team};

/// What one CTA leaves: for each thread its share of the output, and its two maxima and sums.
pub(super) fn part_bytes(attention: &AttentionTemplate) -> u32 {
    attention.warps * WARP_SIZE * (attention.head_dim * 2 + CHUNK_BYTES)
}

/// Only the last CTA of a tile returns from this, with the sums of all. `rows` are this lane's queries.
pub(super) fn join(
    b: &mut BodyBuilder,
    attention: &AttentionTemplate,
    (cta, queries): (&Cta, &Queries),
    rows: &[Register],
    (output, softmax): (&Accumulator, &OnlineSoftmax),
) {
    let Some([tile, part]) = queries.split else { return };
    b.phase("Leave this part's sums in global memory");
    let (bytes, splits, step) =
        (part_bytes(attention), attention.split_keys, attention.warps * WARP_SIZE * CHUNK_BYTES);
    let (partials, counters) = (b.global_param("partials"), b.global_param("counters"));
    let of_tile = b.index(partials, tile, splits * bytes);
    let first = b.index(of_tile, cta.thread, CHUNK_BYTES);
    let exist: Vec<_> = rows.iter().map(|&row| b.compare(CmpOp::Lt, row, queries.rows)).collect();
    let totals = [&softmax.maxima[..], &softmax.sums].concat();
    let of_rows =
        output.rows.iter().zip(&exist).flat_map(|(row, &exists)| row.chunks(4).map(move |chunk| (chunk, exists)));
    let chunks: Vec<_> = [(&totals[..], exist[0])].into_iter().chain(of_rows).collect();
    let places = |start: Pointer| (0u32..).map(move |number| start.offset(number * step)).zip(&chunks);
    for (place, &(chunk, exists)) in places(b.index(first, part, bytes)) {
        b.when(exists, |b| b.store_vector(place, chunk));
    }
    let (team, counter) =
        (Team::at(b, cta, attention.warps, [1, 1], [queries.first_row; 2]), b.index(counters, tile, 4));
    team.sync(b);
    let is_last = team.arrives_last(b, counter, splits);
    b.when(!is_last, BodyBuilder::ret);

    b.phase("The last CTA joins all parts, in order");
    softmax.maxima.iter().for_each(|&maximum| b.assign(maximum, f32::MIN));
    softmax.sums.iter().copied().chain(output.registers()).for_each(|sum| b.assign(sum, 0.0f32));
    b.for_range("parts", 0, splits, 1, |b, part| {
        let loaded: Vec<_> = places(b.index(first, part, bytes))
            .flat_map(|(place, &(_, exists))| DType::F32.load_if(b, exists, place, 4))
            .collect();
        let (totals, sums) = loaded.split_at(4);
        for (row, theirs) in sums.chunks(sums.len() / 2).enumerate() {
            let (maximum, new) = (softmax.maxima[row], b.max(softmax.maxima[row], totals[row]));
            let [shrink, factor] = [maximum, totals[row]].map(|old| OnlineSoftmax::factor(b, old, new));
            b.assign(maximum, new);
            for (&sum, &term) in output.rows[row].iter().zip(theirs).chain([(&softmax.sums[row], &totals[2 + row])]) {
                let kept = b.mul(sum, shrink);
                b.emit("fma.rn.f32", [sum, term, factor, kept]);
            }
        }
    });
}
