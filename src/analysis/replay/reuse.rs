//! How much of what a cluster touches must come from DRAM or go there, given what the rest of the grid touches.
//!
//! The clusters of a wave are taken to keep step, and a neighbour to read what the sample reads, moved by the distance
//! between their first reads. L2 has a piece if little else was brought in since its last use.

use rustc_hash::FxHashMap;

use crate::arch::Card;
use crate::layout::banks::LINE_BYTES;
use crate::sim::itinerary::{Deed, Itinerary, Neighbour, Survey};

/// L2 fetches two sectors at a time.
pub(super) const PIECE_BYTES: f64 = 64.0;
/// A cluster's life is cut into so many ages.
const AGES: usize = 32;
/// The touches of each buffer that are looked up among the neighbours, and the most distances that are tried.
const PROBES: usize = 128;
const MOST_DISTANCES: usize = 1024;

/// By line, and for each of its two pieces: a bit for each age in which it is touched.
type Touches = FxHashMap<u32, [u32; 2]>;

pub(super) struct Reuse {
    /// By sample, warp and mark: the pieces that it is the first of its age to touch.
    pub(super) fresh: Vec<Vec<Vec<u16>>>,
    /// By buffer: the share of such pieces that DRAM must take if they are written, and give if they are read.
    pub(super) dram_shares: Vec<[f64; 2]>,
    /// By buffer: whether a cluster reads so much of it that those on one SM share it in L1.
    pub(super) is_common: Vec<bool>,
}

/// The touches are by buffer: of writes, and of reads.
fn touches(survey: &Survey, sample: &Itinerary) -> (Vec<[Touches; 2]>, Vec<Vec<u16>>) {
    let mut touches: Vec<[Touches; 2]> = vec![Default::default(); survey.buffers.len()];
    let mut fresh: Vec<Vec<u16>> = sample.warps.iter().map(|marks| vec![0; marks.len()]).collect();
    // A short block's few accesses are all of one age.
    let ages = (sample.warps.iter().map(Vec::len).max().unwrap_or(0) / AGES).clamp(1, AGES);
    for (marks, fresh) in sample.warps.iter().zip(&mut fresh) {
        for (at, (mark, fresh)) in marks.iter().zip(fresh).enumerate() {
            let Deed::Global { buffer, pattern, line: first } = mark.deed else { continue };
            let (pattern, age) = (&survey.patterns[pattern as usize], 1 << (at * ages / marks.len() * AGES / ages));
            let touches = &mut touches[usize::from(buffer)][usize::from(pattern.is_read)];
            for line in &pattern.lines {
                let pieces = touches.entry(first.wrapping_add(line.distance)).or_default();
                for (ages, _) in
                    pieces.iter_mut().zip([0b0011, 0b1100]).filter(|(_, sectors)| line.sectors & sectors != 0)
                {
                    *fresh = fresh.saturating_add((*ages & age == 0).into());
                    *ages |= age;
                }
            }
        }
    }
    (touches, fresh)
}

/// One touch among those of the grid.
struct Probe {
    /// The clusters that make it in the same age.
    sharers: f64,
    /// The waves since the piece was last used, if that is known.
    gap: Option<f64>,
}

/// The reads or the writes of one buffer.
struct Stream {
    /// Those of one cluster, counting a piece once in each age, and once in all.
    bytes: f64,
    distinct_bytes: f64,
    probes: Vec<Probe>,
}

impl Stream {
    /// `others` has, for each distance in bytes, the clusters at it in the sample's wave and in the one before.
    fn new(touches: &Touches, others: &[(i64, [f64; 2])]) -> Self {
        let pieces = || {
            touches
                .iter()
                .flat_map(|(&line, ages)| [0, 1].map(|half| (i64::from(line) * 2 + half, ages[half as usize])))
        };
        let mut all: Vec<(i64, u32)> =
            pieces().flat_map(|(piece, ages)| crate::lanes::each(ages).map(move |age| (piece, age as u32))).collect();
        let bytes = all.len() as f64 * PIECE_BYTES;
        fastrand::Rng::with_seed(1).shuffle(&mut all);
        let probe = |&(piece, age): &(i64, u32)| {
            let (mut sharers, mut gap) = (0.0, None::<u32>);
            for &(distance, [now, before]) in others {
                let address = piece * PIECE_BYTES as i64 + PIECE_BYTES as i64 / 2 - distance;
                let line =
                    u32::try_from(address.div_euclid(LINE_BYTES.into())).ok().and_then(|line| touches.get(&line));
                let ages = line.map_or(0, |ages| ages[((address / PIECE_BYTES as i64) & 1) as usize]);
                sharers += now * f64::from(ages >> age & 1);
                let earlier = (ages & !(u32::MAX << age)).checked_ilog2().filter(|_| now > 0.0).map(|last| age - last);
                let in_last_wave = ages.checked_ilog2().filter(|_| before > 0.0).map(|last| AGES as u32 + age - last);
                gap = [gap, earlier, in_last_wave].into_iter().flatten().min();
            }
            Probe { sharers: f64::max(sharers, 1.0), gap: gap.map(|ages| f64::from(ages) / AGES as f64) }
        };
        let distinct_bytes = pieces().filter(|&(_, ages)| ages != 0).count() as f64 * PIECE_BYTES;
        Self { bytes, distinct_bytes, probes: all.iter().take(PROBES).map(probe).collect() }
    }

    /// The share of its bytes that is this cluster's to fetch, with each touch weighed by its gap.
    fn share(&self, weight: impl Fn(Option<f64>) -> f64) -> f64 {
        self.probes.iter().map(|it| weight(it.gap) / it.sharers).sum::<f64>() / self.probes.len().max(1) as f64
    }
}

fn distances(survey: &Survey, buffer: usize, wave: u64) -> Vec<(i64, [f64; 2])> {
    let (sample, mut counts) = (&survey.samples[0], FxHashMap::from_iter([(0, [1.0, 0.0])]));
    let first = |reads: &[Option<u64>]| reads.get(buffer).copied().flatten();
    for Neighbour { cluster: number, first_reads: reads } in &survey.neighbours {
        let waves_ago = (sample.cluster / wave).checked_sub(number / wave).filter(|&ago| ago < 2);
        if let (Some(own), Some(other), Some(ago)) = (first(&sample.first_reads), first(reads), waves_ago)
            && counts.len() < MOST_DISTANCES
        {
            counts.entry(other as i64 - own as i64).or_default()[ago as usize] += 1.0;
        }
    }
    counts.into_iter().collect()
}

impl Reuse {
    /// The card holds `wave` clusters at once.
    pub(super) fn new(survey: &Survey, card: Card, wave: u64) -> Self {
        let (touches, fresh): (Vec<_>, _) = survey.samples.iter().map(|sample| touches(survey, sample)).unzip();
        let stream = |(buffer, [writes, reads]): (usize, &[Touches; 2])| {
            [Stream::new(writes, &[(0, [1.0, 0.0])]), Stream::new(reads, &distances(survey, buffer, wave))]
        };
        let streams: Vec<[Stream; 2]> = touches[0].iter().enumerate().map(stream).collect();
        let clusters = survey.size_in_samples();
        let (capacity, at_once) = (f64::from(card.l2_kib) * 1024.0, clusters.min(wave as f64));
        // Replacement is no true LRU, and the halves of a large L2 hold copies, so the hits thin out before it is full.
        let misses = |bytes_between: f64| (bytes_between / capacity * 2.0 - 1.0).clamp(0.0, 1.0);
        let sized = || {
            streams.iter().zip(&survey.buffers).flat_map(|(pair, &size)| pair.iter().map(move |it| (it, size as f64)))
        };
        // The bytes that L2 sees in so many waves, each counted once.
        let seen = |waves: f64| -> f64 {
            let of_stream = |(stream, size): (&Stream, f64)| {
                let is_new = |gap: Option<f64>| f64::from(gap.is_none_or(|gap| gap >= waves));
                (waves * at_once * stream.bytes * stream.share(is_new)).min(size)
            };
            sized().map(of_stream).sum()
        };
        let by_age: Vec<f64> = (0..=2 * AGES).map(|ages| misses(seen(ages as f64 / AGES as f64))).collect();
        let written: f64 = streams
            .iter()
            .zip(&survey.buffers)
            .map(|([it, _], &size)| (it.distinct_bytes * clusters).min(size as f64))
            .sum();
        let footprint = |([writes, reads], &size): (&[Stream; 2], &u64)| {
            ((writes.distinct_bytes + reads.distinct_bytes) * clusters).min(size as f64)
        };
        // The share of the data that the launch before has not left in L2.
        let absent =
            if survey.is_l2_warm { misses(streams.iter().zip(&survey.buffers).map(footprint).sum()) } else { 1.0 };
        let share = |stream: &Stream, size: f64| {
            let total = (stream.bytes * clusters).max(1.0);
            let first_uses = total * stream.share(|gap| f64::from(gap.is_none()));
            // More first uses than the buffer has bytes: the grid comes back to them, later than the neighbours show.
            let again = (first_uses - size).max(0.0) * misses(seen(clusters / at_once * size / first_uses.max(1.0)));
            let evicted = total * stream.share(|gap| gap.map_or(0.0, |gap| by_age[(gap * AGES as f64) as usize]));
            let of_first_wave = at_once * stream.distinct_bytes * stream.share(|_| 1.0);
            if stream.probes.is_empty() {
                1.0
            } else {
                (first_uses.max(of_first_wave).min(size) * absent + again + evicted) / total
            }
        };
        // What is still in L2 at the end goes to DRAM after the launch.
        let leaves = if survey.is_l2_warm { 1.0 } else { (1.0 - capacity / 2.0 / written.max(1.0)).max(0.0) };
        let shares = |([writes, reads], &size): (&[Stream; 2], &u64)| {
            [leaves * share(writes, size as f64), share(reads, size as f64)]
        };
        let is_common = streams
            .iter()
            .zip(&survey.buffers)
            .map(|([_, reads], &size)| 2.0 * reads.distinct_bytes >= size as f64)
            .collect();
        Self { fresh, is_common, dram_shares: streams.iter().zip(&survey.buffers).map(shares).collect() }
    }
}
