//! Atomics on one line of global memory take turns in L2, whichever SMs they come from.

use rustc_hash::FxHashMap;

use super::fitted;
use super::listing::{Action, Listing};
use crate::sim::itinerary::{Deed, Itinerary, Survey};

/// For each line, by its buffer and its number, the nanoseconds for which one cluster holds it. Then the cluster's atomics.
fn held(survey: &Survey, sample: &Itinerary, listing: &Listing) -> (FxHashMap<(u16, u32), f64>, f64) {
    let (mut held, mut count) = (FxHashMap::default(), 0.0);
    for mark in sample.warps.iter().flatten() {
        let action = listing.instructions[mark.site as usize].as_ref().and_then(|it| it.action);
        let (Deed::Global { buffer, pattern, line: first }, Some(Action::Atomic(atomic))) = (mark.deed, action) else {
            continue;
        };
        // A sum of floats takes longer, so the next lane's must wait as if it came from another warp.
        let each = if atomic.is_float { fitted::ATOMIC_SECTOR_NANOSECONDS } else { fitted::INTEGER_ATOMIC_NANOSECONDS };
        for line in &survey.patterns[pattern as usize].lines {
            let repeats = if atomic.merges[0] { 0.0 } else { f64::from(line.repeats - 1) };
            *held.entry((buffer, first.wrapping_add(line.distance))).or_default() +=
                f64::from(line.sectors.count_ones()) * fitted::ATOMIC_SECTOR_NANOSECONDS + repeats * each;
        }
        count += 1.0;
    }
    (held, count)
}

/// The nanoseconds for which the whole grid holds the most wanted line, and the atomics of one cluster.
pub(super) fn contention(survey: &Survey, listing: &Listing) -> (f64, f64) {
    let all: Vec<_> = survey.samples.iter().map(|sample| held(survey, sample, listing)).collect();
    let ((own, count), clusters) = (&all[0], survey.size_in_samples());
    let mut lines = vec![0.0; survey.buffers.len()];
    own.keys().for_each(|&(buffer, _)| lines[usize::from(buffer)] += 1.0);
    // A line that all samples use is taken to be everyone's, and the others to be spread evenly over their buffer.
    let users = |key: &(u16, u32)| match all.len() > 1 && all.iter().all(|(other, _)| other.contains_key(key)) {
        true => clusters,
        false => {
            let (used, size) = (lines[usize::from(key.0)], survey.buffers[usize::from(key.0)].div_ceil(128).max(1));
            (clusters * used / size as f64).clamp(1.0, clusters)
        }
    };
    (own.iter().map(|(key, time)| time * users(key)).fold(0.0, f64::max), *count)
}
