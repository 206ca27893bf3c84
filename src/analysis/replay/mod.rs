//! How long a launch takes: the itineraries of a few blocks, replayed on a model of an SM and scaled to the grid.
//!
//! `docs/timing.md` gives the model, its constants and its error against real cards.

mod actions;
mod alignment;
mod atomics;
mod code;
mod engine;
mod fitted;
mod l1;
mod listing;
mod machine_code;
mod memory;
mod order;
mod parts;
mod reuse;
mod stalls;
mod stretch;
mod summary;
mod timeline;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use self::code::Code;
use self::engine::Engine;
use self::listing::Listing;
use self::machine_code::MachineCode;
pub(crate) use self::machine_code::MachineInstruction;
use self::memory::Memory;
use self::reuse::Reuse;
pub use self::stalls::{LineStall, Stall, StallShare};
pub(crate) use self::timeline::{Activity, Timeline};
use super::occupancy::Occupancy;
use super::schedule::{KernelEstimate, Roofline};
use crate::arch::{Card, SmVersion};
use crate::ir::PtxModule;
use crate::layout::banks::LINE_BYTES;
use crate::sim::itinerary::Survey;

/// The turns for which more waves are replayed, and those at which the replay stops and the rest is extrapolated.
const USUAL_WORK: usize = 300_000;
const MOST_WORK: usize = 1_500_000;
const MOST_WAVES: usize = 8;
/// L1 keeps at least this much, however much shared memory the blocks take.
const SMALLEST_L1_BYTES: u64 = 28 << 10;

/// A flaw that a replay can leave out, to show what mending it would gain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ideal {
    NoConflicts,
    Coalesced,
}

/// How the clusters of a launch lie on the card. A place is as many SMs as a cluster has blocks.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Placement {
    chip: SmVersion,
    card: Card,
    places: u64,
    busy_places: u64,
    /// The clusters that a place holds at once, and those that the busiest one gets in all.
    resident: usize,
    in_all: u64,
    l1_lines: usize,
}

impl Placement {
    pub(crate) fn new(chip: SmVersion, card: Card, occupancy: &Occupancy, blocks: u64) -> Self {
        let (size, resident) =
            (u64::from(occupancy.block.cluster_blocks.max(1)), u64::from(occupancy.blocks_per_sm.max(1)));
        let usable = f64::from(card.sms) * occupancy.clusters.as_ref().map_or(1.0, |clusters| clusters.share);
        let (places, clusters) = ((usable.round() as u64 / size).max(1), blocks.div_ceil(size).max(1));
        let shared = resident * (occupancy.block.shared_bytes + u64::from(chip.limits().shared_reserved()));
        let most = u64::from(chip.figures().memory.unified_kib) << 10;
        // The driver carves shared memory out in a few sizes, of which the smallest is 32 KiB on Turing and 8 later.
        let carved = shared
            .next_multiple_of(if shared > 16 << 10 { 32 << 10 } else { 8 << 10 })
            .max(if chip.number() < 80 { 32 << 10 } else { 0 });
        let l1_lines = (most.saturating_sub(carved).max(SMALLEST_L1_BYTES) / u64::from(LINE_BYTES)) as usize;
        let (busy_places, in_all) = (places.min(clusters), clusters.div_ceil(places));
        Self { chip, card, places, busy_places, resident: resident as usize, in_all, l1_lines }
    }

    /// The clusters that the card holds at once.
    pub(crate) fn wave(&self) -> u64 {
        self.places * self.resident as u64
    }
}

/// A launch that is ready to be replayed.
pub(crate) struct Replay<'a> {
    survey: &'a Survey,
    placement: Placement,
    code: Code,
    reuse: Reuse,
    /// The nanoseconds for which atomics hold the most wanted line, and how many one cluster has.
    contention: (f64, f64),
    spilled: u32,
}

/// What became of a replay.
struct Played<'a> {
    engine: Engine<'a>,
    cycles: f64,
    /// The work of the busiest place, over that which was replayed.
    scale: f64,
}

impl<'a> Replay<'a> {
    /// Each thread keeps `spilled` registers in local memory. `sass` is empty without the toolkit.
    pub(crate) fn new(
        module: &PtxModule,
        survey: &'a Survey,
        mut placement: Placement,
        sass: &[MachineInstruction],
        spilled: u32,
    ) -> Self {
        let Placement { chip, card, .. } = placement;
        if survey.draws_work {
            placement.in_all = placement.in_all.min(placement.resident as u64);
        }
        let listing = Listing::new(module, survey, chip, card);
        let code = Code::new(&listing, survey, (!sass.is_empty()).then(|| MachineCode::new(sass)), chip, spilled);
        let (reuse, contention) = (Reuse::new(survey, card, placement.wave()), atomics::contention(survey, &listing));
        Self { survey, placement, code, reuse, contention, spilled }
    }

    /// The error is the end of a sentence for the user.
    pub(crate) fn estimate(
        &self,
        ideal: Option<Ideal>,
        cancel: &AtomicBool,
    ) -> Result<(KernelEstimate, Roofline), String> {
        self.play(ideal, cancel).map(|played| summary::of(self, played))
    }

    fn legs(&self, sample: usize) -> usize {
        self.code.ways[sample].iter().map(Vec::len).sum()
    }

    /// The clusters that work side by side on what the one sample did alone.
    fn helpers(&self) -> f64 {
        if self.survey.draws_work { self.survey.clusters.min(self.placement.wave()) as f64 } else { 1.0 }
    }

    /// Those of the grid that get any work.
    fn working_clusters(&self) -> f64 {
        self.survey.size_in_samples() * self.helpers()
    }

    /// The samples of the clusters to replay: some whole waves and the launch's last one, in the order of the grid.
    fn queue(&self) -> VecDeque<usize> {
        let (Placement { resident, in_all, .. }, samples) = (self.placement, &self.survey.samples);
        let mut in_order: Vec<usize> = (0..samples.len()).collect();
        in_order.sort_by_key(|&sample| samples[sample].cluster);
        let longest = (0..samples.len()).max_by_key(|&sample| self.legs(sample)).unwrap_or(0);
        let waves = (USUAL_WORK / (self.legs(longest) * resident).max(1)).clamp(2, MOST_WAVES);
        let count = in_all.min((waves * resident) as u64 + in_all % resident as u64) as usize;
        let mut queue: VecDeque<usize> =
            (0..count).map(|at| in_order[(2 * at + 1) * samples.len() / (2 * count)]).collect();
        // The launch lasts as long as its longest block.
        if count as u64 == in_all && !queue.contains(&longest) {
            queue[count / 2] = longest;
        }
        queue
    }

    fn play(&self, ideal: Option<Ideal>, cancel: &AtomicBool) -> Result<Played<'_>, String> {
        const SLICES: usize = 16;
        let (Placement { chip, card, resident, in_all, .. }, queue) = (self.placement, self.queue());
        let (count, queued_legs) = (queue.len(), queue.iter().map(|&sample| self.legs(sample)).sum::<usize>() as f64);
        let mean_legs =
            (0..self.code.ways.len()).map(|sample| self.legs(sample) as f64).sum::<f64>() / self.code.ways.len() as f64;
        let all_legs = if count as u64 == in_all { queued_legs } else { mean_legs * in_all as f64 };
        // The busiest place gets its part of the launch's traffic, and so its part of the bandwidth.
        let share = in_all as f64 / self.working_clusters();
        let atomic_cycles = self.contention.0 * f64::from(card.megahertz) / 1000.0 * self.helpers()
            / (self.contention.1 * in_all as f64).max(1.0);
        let memory = Memory::new(chip, card, share, atomic_cycles);
        let mut engine = Engine::new((self.survey, &self.code, &self.reuse), &self.placement, memory, queue);
        engine.ideal = ideal;
        let mut progress = Vec::new();
        while let Some(now) = engine.run_until((progress.len() + 1) * MOST_WORK / SLICES) {
            progress.push((now, engine.legs_done as f64));
            if cancel.load(Ordering::Relaxed) {
                return Err("it was cancelled".to_owned());
            } else if progress.len() == SLICES {
                break;
            }
        }
        let cycles = match (&progress[..], (engine.starts.len() / resident).checked_sub(1)) {
            _ if engine.is_stuck() => {
                return Err("its warps wait for each other in a way that cannot be replayed".to_owned());
            }
            // The start is not like the rest, so it has no say in the pace.
            ([(early, early_legs), .., (now, legs)], _) if progress.len() == SLICES => {
                now + (all_legs - legs) * (now - early) / (legs - early_legs).max(1.0)
            }
            (_, Some(waves)) if (count as u64) < in_all => {
                let (first, start_of) = (usize::from(waves > 2 && self.survey.samples.len() < 4), |wave: usize| {
                    engine.starts[wave * resident..][..resident].iter().sum::<f64>() / resident as f64
                });
                let pace = (start_of(waves) - start_of(first)) / ((waves - first) * resident) as f64;
                engine.end + (in_all - count as u64) as f64 * pace
            }
            _ => engine.end,
        };
        if engine.shown_until == 0.0 {
            engine.shown_until = progress.last().map_or(engine.end, |(now, _)| *now);
            engine.first_life = cycles / in_all.div_ceil(resident as u64) as f64;
        }
        let scale = all_legs / (engine.legs_done as f64).max(1.0) / self.helpers();
        Ok(Played { engine, cycles: cycles / self.helpers(), scale })
    }
}
