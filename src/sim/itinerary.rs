//! Where the warps of a few clusters went, and what they touched and waited for: all that a model of time needs.
//!
//! Such a run has no checks. The values of products on tensor cores are left out, since they seldom steer a warp and
//! take most of a run's time.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::RunOptions;
use super::cluster::{Cluster, Round};
use super::machine::Machine;
use super::memory::Global;
use super::neighbours::{self, FirstReads};
use super::observers::Surveyor;
use super::tally::Tally;
use crate::arch::{Card, SmVersion};
use crate::launch::Launch;
use crate::validate::Valid;

/// The [effort](super::Run::effort) that one cluster may take, and that up to which more of them are followed.
const MOST_EFFORT: u64 = 40_000_000;
const SAMPLING_EFFORT: u64 = 600_000;
/// The effort for all neighbours on one side, and that of starting one.
const NEIGHBOURS_EFFORT: u64 = 400_000;
const START_EFFORT: u64 = 200;
/// Rounds of polling global memory after which a cluster is taken to wait for another.
const PATIENCE: u32 = 64;
/// Places in the grid, in the order in which they are followed. The last four only if the first three differ.
const SAMPLED: [f64; 7] = [0.5, 0.93, 0.07, 0.36, 0.64, 0.21, 0.79];

/// What a warp did at an instruction, which is given by its place in [`Survey::sites`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mark {
    pub(crate) site: u32,
    pub(crate) deed: Deed,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Deed {
    /// It began the straight run of instructions that starts here.
    Enter,
    Shared(SharedCost),
    /// The lines of a [`Pattern`], counted from `line` of one of [`Survey::buffers`].
    Global {
        buffer: u16,
        pattern: u32,
        line: u32,
    },
    /// Its lanes read so many different constants.
    Constant(u8),
    /// It counted towards a phase of a barrier.
    Arrive(u32),
    /// It went on once that was complete.
    Pass(u32),
    /// Its bulk copy brought so many bytes to a block of the cluster, and counted towards a phase.
    Deliver {
        phase: u32,
        rank: u8,
        bytes: u32,
    },
    /// So many bytes of shared memory were moved as a tile.
    Tile(u32),
    /// The rows and columns that a `tcgen05.mma` makes in each of so many blocks.
    Product {
        rows: u16,
        columns: u16,
        blocks: u8,
    },
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct SharedCost {
    pub(crate) wavefronts: u16,
    pub(crate) ideal: u16,
    /// Those of the aligned 8 and 16 bytes around it, or 0 if its lanes lie differently within those.
    pub(crate) widened: [u8; 2],
    /// The first lane's address within 16 bytes.
    pub(crate) alignment: u8,
    /// The most lanes in one bank, even if they have the same address.
    pub(crate) turns: u8,
    pub(crate) is_remote: bool,
}

/// The part of 128 bytes that an access uses.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Line {
    pub(crate) distance: u32,
    /// A bit for each sector of 32 bytes, and for each that it uses only in part.
    pub(crate) sectors: u8,
    pub(crate) partial: u8,
    /// The most lanes on one of its addresses.
    pub(crate) repeats: u8,
}

/// An access to global memory, wherever it lies. A bulk copy has a line for each of its requests.
#[derive(Debug, Clone, Default)]
pub(crate) struct Pattern {
    pub(crate) lines: Box<[Line]>,
    /// The cycles that L1's banks and tags take over it.
    pub(crate) passes: u32,
    /// The fewest sectors that could hold its bytes.
    pub(crate) ideal_sectors: u32,
    pub(crate) is_read: bool,
}

/// What one cluster did.
#[derive(Debug, Default)]
pub(crate) struct Itinerary {
    pub(crate) cluster: u64,
    pub(crate) warps: Vec<Vec<Mark>>,
    /// For each phase, the marks that count towards it.
    pub(crate) arrivals: Vec<u32>,
    pub(crate) first_reads: FirstReads,
    pub(crate) effort: u64,
}

/// A cluster of which only the first reads are known.
#[derive(Debug)]
pub(crate) struct Neighbour {
    pub(crate) cluster: u64,
    pub(crate) first_reads: FirstReads,
}

/// An instruction, by its place among [`Survey::functions`] and in that function.
#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) function: usize,
    pub(crate) statement: usize,
    /// Whether a straight run starts with it.
    pub(crate) is_entry: bool,
}

/// A launch, by way of some of its clusters.
#[derive(Debug)]
pub(crate) struct Survey {
    pub(crate) functions: Vec<String>,
    pub(crate) sites: Vec<Site>,
    pub(crate) patterns: Vec<Pattern>,
    /// The bytes of each buffer that was used.
    pub(crate) buffers: Vec<u64>,
    /// The first is a typical one, if clusters can run alone.
    pub(crate) samples: Vec<Itinerary>,
    /// Clusters that start at about the same time as that one.
    pub(crate) neighbours: Vec<Neighbour>,
    pub(crate) clusters: u64,
    pub(crate) blocks_per_cluster: usize,
    pub(crate) tmem_columns: u32,
    pub(crate) is_l2_warm: bool,
    /// Whether blocks take their work from a counter, so that the one sample did that of all.
    pub(crate) draws_work: bool,
    /// Whether threads poll flags in memory, or cancel other clusters. Neither is in the marks.
    pub(crate) polls: bool,
    pub(crate) cancels: bool,
}

enum Failure {
    NeedsCompany,
    /// The end of a sentence for the user.
    Other(String),
}

struct Follower<'a> {
    machine: &'a Machine<'a>,
    cluster: Cluster,
    tally: Tally,
}

impl Follower<'_> {
    fn surveyor(&mut self) -> &mut Surveyor {
        self.tally.surveyor.get_or_insert_default()
    }

    fn run(&mut self, number: u64, budget: u64) -> Result<(), Failure> {
        let (machine, end, mut polling) = (self.machine, self.tally.effort + budget, 0);
        let faulted = |fault| Failure::Other(format!("a block fails: {fault}"));
        self.cluster.start(machine, number, &mut self.tally).map_err(faulted)?;
        while !self.cluster.is_finished() {
            let Round::Over(activity) = self.cluster.round(machine, &mut self.tally).map_err(faulted)? else {
                continue;
            };
            polling = if activity.polled_global || !activity.progressed { polling + 1 } else { 0 };
            if self.tally.effort > end || machine.options.is_cancelled() || self.surveyor().is_full() {
                return Err(Failure::Other("one block takes too long to follow".to_owned()));
            } else if polling > PATIENCE {
                return Err(Failure::NeedsCompany);
            }
        }
        Ok(())
    }

    fn follow(&mut self, number: u64) -> Result<Itinerary, Failure> {
        let before = self.tally.effort;
        self.surveyor().aim(number, None);
        self.run(number, MOST_EFFORT)?;
        Ok(Itinerary { effort: self.tally.effort - before, ..self.surveyor().take() })
    }

    fn samples(&mut self) -> Result<Vec<Itinerary>, Failure> {
        let (clusters, mut samples) = (self.machine.geometry.clusters(), Vec::<Itinerary>::new());
        for (place, number) in SAMPLED.map(|share| (share * clusters as f64) as u64).into_iter().enumerate() {
            let efforts = || samples.iter().map(|it| it.effort);
            let are_alike = efforts().max().unwrap_or(0) * 15 <= efforts().min().unwrap_or(0) * 16;
            // Two far apart show whether the blocks differ, even if they are long.
            let most = SAMPLING_EFFORT * if are_alike && place > 1 { 1 } else { 4 };
            if efforts().sum::<u64>() > most || (place > 2 && are_alike) {
                break;
            } else if samples.iter().all(|it| it.cluster != number) {
                samples.push(self.follow(number)?);
            }
        }
        Ok(samples)
    }

    /// Starts the clusters of a sample's wave and of the one before, and stops each once it has read from these buffers.
    fn neighbours(&mut self, sample: &Itinerary, wanted: &[usize], wave: u64) -> Vec<Neighbour> {
        let (own, clusters) = (sample.cluster, self.machine.geometry.clusters());
        let window = (own / wave).saturating_sub(1) * wave..((own / wave + 1) * wave).min(clusters);
        let mut found = Vec::new();
        for (step, count) in [(1, window.end - own - 1), (-1, own - window.start)] {
            let (number, mut end) = (
                |place: u64| own.wrapping_add_signed(step * (place as i64 + 1)),
                self.tally.effort + NEIGHBOURS_EFFORT,
            );
            let all = neighbours::along(count, |place| {
                if wanted.is_empty() || self.tally.effort > end || self.machine.options.is_cancelled() {
                    return None;
                }
                self.surveyor().aim(number(place), Some(wanted.to_vec()));
                // The surveyor ends the run with a fault.
                _ = self.run(number(place), NEIGHBOURS_EFFORT / 16);
                end = end.saturating_sub(START_EFFORT);
                let mut reads = self.surveyor().take().first_reads;
                reads.resize(sample.first_reads.len(), None);
                Some(reads)
            });
            found.extend((0..).zip(all).map(|(place, first_reads)| Neighbour { cluster: number(place), first_reads }));
        }
        found
    }
}

/// The first sample tells what the grid reuses, so it must not be an unusually short or long one.
fn put_typical_first(samples: &mut [Itinerary]) {
    let mean = samples.iter().map(|it| it.effort).sum::<u64>() / samples.len().max(1) as u64;
    let typical = (0..samples.len()).min_by_key(|&at| samples[at].effort.abs_diff(mean).max(mean / 8));
    typical.into_iter().for_each(|at| samples.swap(0, at));
}

impl Survey {
    /// `wave` is the number of clusters that the card holds at once. The error is the end of a sentence for the user.
    pub(crate) fn new(
        kernel: (Valid, Option<&str>),
        launch: &Launch,
        (chip, card): (SmVersion, Card),
        wave: u64,
        cancel: &Arc<AtomicBool>,
    ) -> Result<Self, String> {
        let mut options =
            RunOptions { checks: false, threads: 1, surveys: true, card: Some(card), ..RunOptions::default() };
        (options.chip, options.cancel, options.budget) = (Some(chip), Some(Arc::clone(cancel)), Some(MOST_EFFORT));
        let mut global = Global::default();
        let machine = Machine::new(&mut global, kernel, launch, &options, false).map_err(|it| it.summary())?;
        let mut follower =
            Follower { machine: &machine, cluster: Cluster::new(&machine), tally: Tally::new(&machine.program) };
        match follower.samples() {
            Ok(mut samples) => {
                let is_idle = |other: &Itinerary| other.effort * 8 < samples[0].effort;
                let takes_all = machine.program.communicates && samples.len() > 1 && samples[1..].iter().all(is_idle);
                let draws_work = takes_all && follower.follow(samples[0].cluster).is_ok_and(|again| is_idle(&again));
                samples.truncate(if draws_work { 1 } else { usize::MAX });
                put_typical_first(&mut samples);
                let wanted = follower.surveyor().reused_buffers(&samples[0], machine.geometry.clusters());
                let neighbours = follower.neighbours(&samples[0], if draws_work { &[] } else { &wanted }, wave.max(1));
                Ok(Self { neighbours, draws_work, ..Self::of(&machine, launch, follower.tally, samples) })
            }
            Err(Failure::Other(why)) => Err(why),
            Err(Failure::NeedsCompany) => Self::among_all(kernel, launch, &options),
        }
    }

    /// The launch's work, as a multiple of one sample's.
    pub(crate) fn size_in_samples(&self) -> f64 {
        if self.draws_work { 1.0 } else { self.clusters as f64 }
    }

    /// Runs the whole grid, and follows its first cluster.
    fn among_all(kernel: (Valid, Option<&str>), launch: &Launch, options: &RunOptions) -> Result<Self, String> {
        let mut global = Global::default();
        let machine = Machine::new(&mut global, kernel, launch, options, false).map_err(|it| it.summary())?;
        let mut finished = machine.run_grid();
        if let Some(fault) = finished.fault {
            return Err(format!("a block fails: {fault}"));
        }
        let effort = finished.tally.effort / machine.geometry.clusters();
        let surveyor = finished.tally.surveyor.as_mut().filter(|it| it.has_ended() && !it.is_full());
        let sample = surveyor.ok_or("its blocks wait for each other, and take too long to follow")?.take();
        Ok(Self { polls: true, ..Self::of(&machine, launch, finished.tally, vec![Itinerary { effort, ..sample }]) })
    }

    fn of(machine: &Machine, launch: &Launch, tally: Tally, samples: Vec<Itinerary>) -> Self {
        let (program, surveyor) = (&machine.program, tally.surveyor.unwrap_or_default());
        let site =
            |it: &super::program::Site| Site { function: it.function, statement: it.statement, is_entry: it.is_entry };
        Self {
            functions: program.functions.iter().map(|function| function.name.clone()).collect(),
            sites: program.sites.iter().map(site).collect(),
            buffers: surveyor.sizes,
            patterns: surveyor.patterns.all,
            samples,
            neighbours: Vec::new(),
            clusters: machine.geometry.clusters(),
            blocks_per_cluster: machine.geometry.blocks_per_cluster,
            tmem_columns: tally.tmem_columns,
            draws_work: false,
            is_l2_warm: launch.is_l2_warm,
            polls: surveyor.has_polled,
            cancels: program.cancels,
        }
    }
}
