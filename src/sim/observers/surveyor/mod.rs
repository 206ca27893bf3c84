//! Writes down the [`Itinerary`] of one cluster.

mod patterns;

use rustc_hash::FxHashMap;

use self::patterns::Patterns;
use super::{Observer, Scene};
use crate::lanes;
use crate::layout::banks::LINE_BYTES;
use crate::sim::event::{Barrier, Cue, Event, Route};
use crate::sim::exec::MbarrierAction;
use crate::sim::fault::{FaultKind, Step};
use crate::sim::itinerary::{Deed, Itinerary, Mark, SharedCost};
use crate::sim::machine::Machine;
use crate::sim::memory::Global;
use crate::sim::program::{Detail, Probe, Program};

/// These take about 200 MiB.
const MOST_MARKS: usize = 8 << 20;
const MOST_LINES: usize = 8 << 20;
/// A buffer with less of a cluster's reads is not worth a look at the neighbours.
const NOTABLE_SHARE: f64 = 0.1;

/// The phases of one barrier.
#[derive(Clone, Copy, Default)]
struct Phases {
    open: Option<u32>,
    complete: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct WarpState {
    /// The place of its last [`Deed::Enter`].
    entered: usize,
    /// A test of an mbarrier that failed, and the same place then.
    failed_test: Option<(u32, usize)>,
}

#[derive(Default)]
pub(in crate::sim) struct Surveyor {
    itinerary: Itinerary,
    /// If there are such, the run ends once each of these buffers has been read.
    wanted: Option<Vec<usize>>,
    warps: Vec<WarpState>,
    barriers: FxHashMap<Barrier, Phases>,
    /// For each site, the one that starts its run.
    entries: Vec<u32>,
    /// The buffers by their allocations, and their sizes.
    buffers: FxHashMap<usize, u16>,
    pub(in crate::sim) sizes: Vec<u64>,
    pub(in crate::sim) patterns: Patterns,
    pub(in crate::sim) has_polled: bool,
    marks: usize,
    has_ended: bool,
}

struct Relay;

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    machine.options.surveys.then(|| Box::new(Relay) as _)
}

impl Observer for Relay {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        let (machine, origin) = (scene.machine, scene.origin);
        let surveyor = scene.tally.surveyor.get_or_insert_default();
        if scene.cluster != surveyor.itinerary.cluster {
            return Ok(());
        }
        surveyor.observe(event, machine, origin.warp, origin.pc);
        let has_read = |&buffer: &usize| surveyor.itinerary.first_reads.get(buffer).is_some_and(Option::is_some);
        match surveyor.wanted.as_ref().is_some_and(|wanted| wanted.iter().all(has_read)) {
            true => Err(scene.fault(FaultKind::Trap, 0, String::new())),
            false => Ok(()),
        }
    }
}

fn is_test(program: &Program, pc: u32) -> bool {
    matches!(program.any_detail(pc), Some(Detail::Mbarrier(it)) if matches!(it.action, MbarrierAction::Test { .. }))
}

impl Surveyor {
    pub(in crate::sim) fn aim(&mut self, cluster: u64, wanted: Option<Vec<usize>>) {
        (self.itinerary, self.wanted, self.marks) = (Itinerary { cluster, ..Itinerary::default() }, wanted, 0);
    }

    pub(in crate::sim) fn take(&mut self) -> Itinerary {
        std::mem::take(&mut self.itinerary)
    }

    pub(in crate::sim) fn is_full(&self) -> bool {
        self.marks > MOST_MARKS || self.patterns.lines > MOST_LINES
    }

    pub(in crate::sim) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Those that a grid of such clusters reads much of, and more than once.
    pub(in crate::sim) fn reused_buffers(&self, sample: &Itinerary, clusters: u64) -> Vec<usize> {
        let mut bytes = vec![0.0; self.sizes.len()];
        for mark in sample.warps.iter().flatten() {
            if let Deed::Global { buffer, pattern, .. } = mark.deed {
                let pattern = &self.patterns.all[pattern as usize];
                bytes[usize::from(buffer)] += f64::from(32 * pattern.ideal_sectors * u32::from(pattern.is_read));
            }
        }
        let least = NOTABLE_SHARE * bytes.iter().sum::<f64>();
        (0..bytes.len())
            .filter(|&at| bytes[at] > least && bytes[at] * clusters as f64 > 1.05 * self.sizes[at] as f64)
            .collect()
    }

    fn observe(&mut self, event: &Event, machine: &Machine, warp: usize, pc: u32) {
        let (program, rank) = (&machine.program, warp / machine.geometry.warps_per_block);
        let site = program.site_of[pc as usize];
        let by_lanes =
            |route| matches!(route, Route::Lanes | Route::Exchange | Route::Matrix | Route::CopyIssue | Route::Warp);
        let deed = match *event {
            Event::Start => return self.start(machine),
            Event::End => return self.has_ended = true,
            _ if self.is_full() => return,
            Event::Probe(Probe::Enter, _) => return self.enter(warp, site),
            Event::Shared(footprint, touch) if by_lanes(touch.route) => {
                let is_remote =
                    (footprint.offsets[lanes::first(footprint.lanes)] / machine.shared_stride) as usize != rank;
                Deed::Shared(SharedCost { is_remote, ..self.patterns.of_shared(footprint, touch) })
            }
            Event::Global(footprint, touch) if by_lanes(touch.route) => {
                let first = footprint.addresses[lanes::first(footprint.lanes)];
                let pattern = self.patterns.of_lanes(footprint, first & !u64::from(LINE_BYTES - 1), touch);
                self.global(machine, first, pattern)
            }
            Event::Cue(&Cue::Runs { runs: runs @ &[(first, _), ..], is_read }) => {
                let pattern = self.patterns.of_runs(runs, first & !u64::from(LINE_BYTES - 1), is_read);
                self.global(machine, first, pattern)
            }
            Event::Tile { bytes } if !matches!(program.any_detail(pc), Some(Detail::Tile(_))) => Deed::Tile(bytes),
            Event::Cue(&Cue::Constants(count)) => Deed::Constant(count),
            Event::Cue(&Cue::Product { rows, columns, blocks }) => Deed::Product { rows, columns, blocks },
            Event::Cue(&Cue::Delivery { mbarrier, rank, bytes }) => {
                Deed::Deliver { phase: self.count_towards(Barrier::Mbarrier(mbarrier)), rank, bytes }
            }
            Event::Cue(&Cue::Promise(mbarrier)) => return self.arrive(warp, site, Barrier::Mbarrier(mbarrier)),
            // What a test finds deferred was counted when it was promised.
            Event::Arrive { barrier, .. } if !is_test(program, pc) => return self.arrive(warp, site, barrier),
            Event::Complete(barrier) => return self.release(barrier, 0, 0),
            Event::Reset(barrier) => return self.barriers.retain(|known, _| *known != barrier),
            Event::Release { barrier, warps, .. } => {
                return self.release(barrier, rank * machine.geometry.warps_per_block, warps);
            }
            Event::Cue(Cue::FailedTest) => {
                self.forget_spinning(warp, site);
                return self.warps[warp].failed_test = Some((site, self.warps[warp].entered));
            }
            Event::Pass { barrier, .. } => {
                self.forget_spinning(warp, site);
                let Some(phase) = self.barriers.get(&barrier).and_then(|phases| phases.complete) else { return };
                Deed::Pass(phase)
            }
            _ => return,
        };
        self.push(warp, site, deed);
    }

    fn start(&mut self, machine: &Machine) {
        let count = machine.geometry.warps_per_cluster();
        (self.itinerary.warps, self.warps) = (vec![Vec::new(); count], vec![WarpState::default(); count]);
        self.barriers.clear();
        for (site, about) in machine.program.sites.iter().enumerate().skip(self.entries.len()) {
            self.entries.push(self.entries.last().copied().filter(|_| !about.is_entry).unwrap_or(site as u32));
        }
    }

    fn enter(&mut self, warp: usize, site: u32) {
        let marks = &mut self.itinerary.warps[warp];
        (self.warps[warp].entered, self.marks) = (marks.len(), self.marks + 1);
        marks.push(Mark { site, deed: Deed::Enter });
    }

    /// Lanes that go on after others of their warp have had a turn enter their run again, so sites only rise within one.
    fn push(&mut self, warp: usize, site: u32, deed: Deed) {
        let entry = self.entries[site as usize];
        if self.itinerary.warps[warp].last().is_none_or(|last| !(entry..=site).contains(&last.site)) {
            self.enter(warp, entry);
        }
        self.itinerary.warps[warp].push(Mark { site, deed });
        self.marks += 1;
    }

    fn global(&mut self, machine: &Machine, address: u64, pattern: u32) -> Deed {
        let ((allocation, offset), known) = (Global::split(address), self.sizes.len());
        let buffer = *self.buffers.entry(allocation).or_insert(known.min(u16::MAX.into()) as u16);
        if usize::from(buffer) == known {
            self.sizes.push(machine.global.nearest(address).map_or(0, |(it, _)| it.size));
        }
        if self.patterns.all[pattern as usize].is_read {
            self.itinerary.first_reads.resize(self.sizes.len(), None);
            self.itinerary.first_reads[usize::from(buffer)].get_or_insert(offset as u64);
        }
        Deed::Global { buffer, pattern, line: (offset / LINE_BYTES as usize) as u32 }
    }

    fn count_towards(&mut self, barrier: Barrier) -> u32 {
        let arrivals = &mut self.itinerary.arrivals;
        let phase = *self.barriers.entry(barrier).or_default().open.get_or_insert_with(|| {
            arrivals.push(0);
            arrivals.len() as u32 - 1
        });
        arrivals[phase as usize] += 1;
        phase
    }

    /// The lanes of one instruction count once.
    fn arrive(&mut self, warp: usize, site: u32, barrier: Barrier) {
        let (open, last) = (self.barriers.get(&barrier).and_then(|it| it.open), self.itinerary.warps[warp].last());
        if !matches!(last, Some(&Mark { site: same, deed: Deed::Arrive(phase) }) if same == site && Some(phase) == open)
        {
            let phase = self.count_towards(barrier);
            self.push(warp, site, Deed::Arrive(phase));
        }
    }

    /// Completes a phase, and lets go of these warps. Each has done nothing since it arrived.
    fn release(&mut self, barrier: Barrier, first_warp: usize, warps: u32) {
        let phases = self.barriers.entry(barrier).or_default();
        phases.complete = phases.open.take();
        let Some(phase) = phases.complete else { return };
        for warp in lanes::each(warps).map(|warp| first_warp + warp) {
            if let Some(&Mark { site, .. }) = self.itinerary.warps[warp].last() {
                self.push(warp, site, Deed::Pass(phase));
            }
        }
    }

    /// How often a test failed tells only of the order in which the simulator takes the warps.
    fn forget_spinning(&mut self, warp: usize, site: u32) {
        let (WarpState { entered, failed_test }, marks) = (&mut self.warps[warp], &mut self.itinerary.warps[warp]);
        if let Some((_, since)) = failed_test.take().filter(|&(tested, _)| tested == site)
            && marks[since..*entered].iter().all(|mark| matches!(mark.deed, Deed::Enter))
        {
            self.marks -= marks.drain(since..*entered).len();
            *entered = since;
        }
    }
}
