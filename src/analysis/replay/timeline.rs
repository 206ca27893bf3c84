//! What the warps of a block and the parts of its SM do over time.

use std::ops::Range;

use super::code::{Code, Leg, NO_MARK};
use super::listing::Action;
use super::stalls::Stall;
use crate::isa::Unit;
use crate::sim::itinerary::{Deed, Mark};

/// A track's time is kept in so many bins, which grow to hold it.
const BINS: usize = 8192;
const MOST_ROLES: usize = 4;

/// What a warp does, or that a part works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    Works,
    WaitsForMemory,
    /// At a barrier or an mbarrier.
    WaitsForOthers,
    WaitsForUnit,
}

impl Activity {
    const ALL: [Self; 4] = [Self::Works, Self::WaitsForMemory, Self::WaitsForOthers, Self::WaitsForUnit];

    pub(super) fn of(stall: Stall) -> Self {
        match stall {
            Stall::Selected | Stall::NotSelected | Stall::Wait | Stall::MathPipeThrottle => Self::Works,
            Stall::LongScoreboard | Stall::LgThrottle | Stall::Membar => Self::WaitsForMemory,
            Stall::Barrier => Self::WaitsForOthers,
            Stall::ShortScoreboard | Stall::MioThrottle | Stall::Gmma => Self::WaitsForUnit,
        }
    }
}

/// The parts that have a track, after those of the warps.
#[derive(Debug, Clone, Copy)]
pub(super) enum Part {
    Issue,
    Tensor,
    LoadStore,
    InFlight,
    Dram,
}

const PART_NAMES: [&str; 5] = ["issue", "tensor", "L1, shared", "in flight", "DRAM"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Track {
    pub(crate) name: String,
    pub(crate) is_warp: bool,
    /// What counts as fully busy, for each cycle.
    full: f32,
    bins: Vec<[f32; 4]>,
}

/// One SM from its start, for the life of a block or two.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Timeline {
    pub(crate) tracks: Vec<Track>,
    pub(crate) cycles: f64,
    /// When the first block ends.
    pub(crate) first_life: f64,
    /// The cycles of one pass through the busiest loop, or 0.
    pub(crate) iteration: f64,
    bin_cycles: f64,
}

/// What a warp is for, by what it does.
fn role(code: &Code, way: &[Leg], marks: &[Mark], longest: usize) -> &'static str {
    let has = |holds: &dyn Fn(Option<Action>, Option<Deed>) -> bool| {
        way.iter().any(|&[turn, mark]| {
            holds(code.turns[turn as usize].action, (mark != NO_MARK).then(|| marks[mark as usize].deed))
        })
    };
    let fetches = marks.iter().any(|mark| matches!(mark.deed, Deed::Deliver { .. }));
    let multiplies =
        has(&|action, deed| matches!(action, Some(Action::Wgmma { .. } | Action::Tcgen05)) && deed.is_some())
            || way.iter().any(|leg| code.turns[leg[0] as usize].units.iter().any(|it| it.unit == Unit::Tensor));
    match (fetches, multiplies) {
        (true, false) => "producer",
        (true, true) => "loads, MMA",
        (false, true) => "MMA",
        _ if has(&|action, _| matches!(action, Some(Action::TmemMove { .. }))) => "epilogue",
        _ if way.len() * 50 < longest => "idle",
        _ => "",
    }
}

impl Timeline {
    /// Also gives each warp of the block its track, if it is the first of its role.
    pub(super) fn new(code: &Code, ways: &[Vec<Leg>], marks: &[Vec<Mark>]) -> (Self, Vec<Option<usize>>) {
        let longest = ways.iter().map(Vec::len).max().unwrap_or(0);
        let roles: Vec<_> = ways.iter().zip(marks).map(|(way, marks)| role(code, way, marks, longest)).collect();
        let track = |name: String, is_warp| Track { name, is_warp, full: 1.0, bins: vec![[0.0; 4]; BINS] };
        let (mut tracks, mut of_warps, mut first) = (Vec::new(), vec![None; ways.len()], 0);
        for group in roles.chunk_by(|one, other| one == other) {
            let warps =
                if group.len() > 1 { format!("w{first}-{}", first + group.len() - 1) } else { format!("w{first}") };
            let role = if group[0] == "MMA" && roles.contains(&"producer") { "consumer" } else { group[0] };
            if role != "idle" && tracks.len() < MOST_ROLES {
                of_warps[first] = Some(tracks.len());
                tracks.push(track(format!("{warps} {role}").trim_end().to_owned(), true));
            }
            first += group.len();
        }
        tracks.extend(PART_NAMES.map(|name| track(name.to_owned(), false)));
        (Self { tracks, cycles: 0.0, first_life: 0.0, iteration: 0.0, bin_cycles: 1.0 }, of_warps)
    }

    pub(super) fn add_part(&mut self, part: Part, during: Range<f64>, amount: f64) {
        self.add(self.tracks.len() - PART_NAMES.len() + part as usize, during, Activity::Works, amount);
    }

    pub(super) fn add(&mut self, track: usize, Range { start, end }: Range<f64>, activity: Activity, amount: f64) {
        while end >= self.bin_cycles * BINS as f64 {
            self.bin_cycles *= 2.0;
            for Track { bins, .. } in &mut self.tracks {
                *bins = bins.chunks(2).map(|pair| std::array::from_fn(|at| pair[0][at] + pair[1][at])).collect();
                bins.resize(BINS, [0.0; 4]);
            }
        }
        let (width, bins) = (self.bin_cycles, &mut self.tracks[track].bins);
        for (number, bin) in bins.iter_mut().enumerate().take((end / width) as usize + 1).skip((start / width) as usize)
        {
            let overlap = end.min((number + 1) as f64 * width) - start.max(number as f64 * width);
            bin[activity as usize] += (overlap * amount) as f32;
        }
    }

    /// Bytes in flight are shown against their most, and a part that never works is left out.
    pub(super) fn close(&mut self, cycles: f64, first_life: f64, iteration: f64) {
        let (width, in_flight) =
            (self.bin_cycles as f32, self.tracks.len() - PART_NAMES.len() + Part::InFlight as usize);
        let track = &mut self.tracks[in_flight];
        track.full = track.bins.iter().map(|bin| bin[0] / width).fold(f32::MIN_POSITIVE, f32::max);
        self.tracks.retain(|track| track.bins.as_flattened().iter().any(|&cycles| cycles > 0.0));
        (self.cycles, self.first_life, self.iteration) = (cycles, first_life, iteration);
    }

    /// The shortest time that so many columns can show.
    pub(crate) fn shortest(&self, columns: usize) -> f64 {
        self.bin_cycles * columns as f64
    }

    /// For each column: what the track mostly does in it, and the share of the time in which it does anything.
    pub(crate) fn columns<'a>(
        &'a self,
        track: &'a Track,
        during: Range<f64>,
        count: usize,
    ) -> impl Iterator<Item = (Activity, f32)> + 'a {
        let edge = move |column: usize| {
            ((during.start + (during.end - during.start) * column as f64 / count as f64) / self.bin_cycles) as usize
        };
        (0..count).map(move |column| {
            let bins = &track.bins[edge(column).min(BINS - 1)..edge(column + 1).max(edge(column) + 1).min(BINS)];
            let sums =
                Activity::ALL.map(|activity| (activity, bins.iter().map(|bin| bin[activity as usize]).sum::<f32>()));
            let (most, _) = sums.into_iter().fold(sums[0], |most, other| if other.1 > most.1 { other } else { most });
            let total: f32 = sums.iter().map(|(_, cycles)| cycles).sum();
            (most, (total / (bins.len() as f32 * self.bin_cycles as f32 * track.full)).min(1.0))
        })
    }
}
