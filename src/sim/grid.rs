//! Spreads a grid's clusters over the host's threads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::RunOptions;
use super::cluster::{Activity, Cluster};
use super::decode::decode;
use super::fault::{Fault, FaultKind};
use super::geometry::Geometry;
use super::memory::{Global, ReadOnly, Regions, Symbols, TENSOR_COLUMNS, TENSOR_LANES};
use super::program::Program;
use super::tally::Tally;
use crate::error::Diagnostic;
use crate::ir::PtxModule;
use crate::lanes::Row;
use crate::lanes::simd::Simd;
use crate::launch::{Fit, Launch};

/// Host memory for the clusters that one host thread holds at once.
const MAX_RESIDENT_BYTES: usize = 2 << 30;
/// No GPU holds more blocks at once.
const MAX_RESIDENT_BLOCKS: usize = 8192;
const MAX_HOST_THREADS: usize = 1024;
/// Rounds of spinning on global memory, while other work goes on, before one more cluster is started.
const PATIENCE: u32 = 256;
/// Rounds in which threads only fail to pass mbarriers, before that counts as a deadlock. Their loops may count
/// attempts or read the clock, so their state need never repeat.
const MAX_IDLE_ROUNDS: u32 = 10_000;

/// All that the clusters of a run have in common.
pub(super) struct Machine<'a> {
    pub(super) program: Program,
    pub(super) geometry: Geometry,
    pub(super) global: Global,
    pub(super) shared: Regions,
    pub(super) parameters: ReadOnly,
    pub(super) constants: ReadOnly,
    /// The bytes between the shared memories of a cluster's blocks.
    pub(super) shared_stride: u32,
    /// Where tensor memory starts within those bytes.
    pub(super) tensor_start: u32,
    pub(super) options: &'a RunOptions,
    pub(super) simd: Simd,
    /// How many clusters run.
    chosen: u64,
    started: AtomicU64,
    first_faulty: AtomicU64,
    /// The effort of all host threads, if the run has a budget.
    spent: AtomicU64,
}

pub(super) struct Finished {
    pub(super) tally: Tally,
    pub(super) fault: Option<Fault>,
    pub(super) blocks_run: u64,
    pub(super) cancelled: bool,
    /// Whether the budget ran out in the middle of a block.
    pub(super) is_unfinished: bool,
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        module: &PtxModule,
        fit: &Fit,
        launch: &Launch,
        options: &'a RunOptions,
    ) -> Result<Self, Diagnostic> {
        let geometry = Geometry::new(launch, fit.cluster, module.static_shared_bytes(fit.kernel) as u32);
        let sampled = options.sample.map_or(u64::MAX, |blocks| blocks / geometry.blocks_per_cluster as u64);
        let chosen = sampled.clamp(1, geometry.clusters());
        let (symbols, global) = Symbols::new(module, fit, launch, chosen < geometry.clusters())?;
        let program = decode(&symbols, &geometry, options)?;
        let Symbols { shared, parameters, constants, .. } = symbols;
        let tensor_start = shared.end().next_multiple_of(1024);
        let tensor_bytes = if program.uses_tensor_memory { 4 * TENSOR_LANES * TENSOR_COLUMNS } else { 0 };
        let machine = Self {
            program,
            geometry,
            global,
            shared_stride: tensor_start + tensor_bytes,
            tensor_start,
            shared,
            parameters,
            constants,
            options,
            simd: if options.fast_paths { Simd::detect() } else { Simd::BASELINE },
            chosen,
            started: AtomicU64::new(0),
            first_faulty: AtomicU64::new(u64::MAX),
            spent: AtomicU64::new(0),
        };
        if machine.cluster_bytes() > MAX_RESIDENT_BYTES {
            let message = format!("a block's registers and stacks need over {} GiB", MAX_RESIDENT_BYTES >> 30);
            return Err(Diagnostic::error(message).at(fit.kernel.span));
        }
        Ok(machine)
    }

    /// Roughly what a cluster takes of the host's memory.
    fn cluster_bytes(&self) -> usize {
        const WARP_STATE: usize = 4096;
        let warp = self.program.rows.len() * size_of::<Row>() + 32 * self.program.functions[0].frame_size + WARP_STATE;
        let shadow = if self.options.checks { 28 / self.program.granule as usize } else { 0 };
        let shared = self.shared_stride as usize * (1 + shadow);
        warp * self.geometry.warps_per_cluster()
            + shared * self.geometry.blocks_per_cluster
            + 4 * self.program.ops.len()
    }

    pub(super) fn run_grid(&self) -> Finished {
        let threads = match self.options.threads {
            _ if self.program.communicates => 1,
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads.min(MAX_HOST_THREADS),
        };
        let mut workers = std::thread::scope(|scope| {
            // If the host refuses a thread, the others do its share.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || self.work()).ok();
            let others: Vec<_> = (1..self.chosen.min(threads as u64)).filter_map(spawn).collect();
            let mut workers = vec![self.work()];
            workers.extend(
                others.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            );
            workers
        });
        workers.sort_by_key(|worker| {
            worker.fault.as_ref().map_or(Some(u64::MAX), |it| self.geometry.cluster_of(it.block))
        });
        let mut total = workers.remove(0);
        for worker in workers {
            total.tally.merge(worker.tally);
            total.blocks_run += worker.blocks_run;
            total.cancelled |= worker.cancelled;
            total.is_unfinished |= worker.is_unfinished;
        }
        total
    }

    /// The next cluster to run. A sample is spread from the first to the last, unless blocks may need those before.
    fn next_cluster(&self) -> Option<u64> {
        let position = Some(self.started.fetch_add(1, Relaxed)).filter(|&position| position < self.chosen)?;
        let last = self.geometry.clusters() - 1;
        let at = |position: u64| match self.chosen - 1 {
            steps if steps == 0 || steps == last || self.program.communicates => position,
            steps => (u128::from(position) * u128::from(last) / u128::from(steps)) as u64,
        };
        let is_last = position + 1 == self.chosen;
        match self.options.trace.and_then(|request| self.geometry.cluster_of(request.block)) {
            Some(traced) if at(position) <= traced && (is_last || traced < at(position + 1)) => Some(traced),
            _ => Some(at(position)),
        }
    }

    fn work(&self) -> Finished {
        let tally = Tally::new(&self.program);
        let mut finished = Finished { tally, fault: None, blocks_run: 0, cancelled: false, is_unfinished: false };
        if let Err(fault) = self.run_clusters(&mut finished) {
            self.first_faulty.fetch_min(self.geometry.cluster_of(fault.block).unwrap_or(0), Relaxed);
            finished.fault = Some(*fault);
        }
        finished
    }

    /// Runs one cluster at a time. Only while all of those begun wait on global memory is another begun beside them.
    fn run_clusters(&self, finished: &mut Finished) -> Result<(), Box<Fault>> {
        let blocks = self.geometry.blocks_per_cluster;
        let room = (MAX_RESIDENT_BYTES / self.cluster_bytes()).min(MAX_RESIDENT_BLOCKS / blocks);
        let is_sampled = self.chosen < self.geometry.clusters();
        let (mut residents, mut spare): (Vec<Cluster>, Option<Cluster>) = (Vec::new(), None);
        let (mut watch, mut booked) = (Watch::default(), 0);
        loop {
            if (residents.is_empty() || watch.wants_company())
                && residents.len() < room
                && let Some(number) = self.next_cluster()
            {
                let mut cluster = spare.take().unwrap_or_else(|| Cluster::new(self));
                cluster.start(self, number);
                residents.push(cluster);
                watch = Watch::default();
            }
            if residents.first().is_none_or(|cluster| cluster.state.number > self.first_faulty.load(Relaxed)) {
                return Ok(());
            }
            let mut activity = Activity::default();
            for cluster in &mut residents {
                if self.options.is_cancelled() {
                    finished.cancelled = true;
                    return Ok(());
                } else if let Some(budget) = self.options.budget {
                    let new = finished.tally.effort - std::mem::replace(&mut booked, finished.tally.effort);
                    if self.spent.fetch_add(new, Relaxed) + new > budget {
                        let message = "the run's budget ended while a warp was here; is this loop endless?";
                        finished.tally.warnings.insert(cluster.busy_line(self), message.to_owned());
                        finished.is_unfinished = true;
                        return Ok(());
                    }
                }
                match cluster.round(self, &mut finished.tally) {
                    // It may be waiting for a block that is not in the sample.
                    Err(fault) if fault.kind == FaultKind::StepLimit && is_sampled && watch.polling > 0 => {
                        return Ok(());
                    }
                    outcome => activity.add(outcome?),
                }
            }
            for cluster in residents.extract_if(.., |cluster| cluster.is_finished()) {
                finished.blocks_run += blocks as u64;
                self.options.progress.iter().for_each(|progress| _ = progress.fetch_add(blocks as u64, Relaxed));
                (spare, watch) = (Some(cluster), Watch::default());
            }
            if watch.sees_deadlock(activity, &residents) {
                return if is_sampled && activity.polled_global { Ok(()) } else { Err(residents[0].deadlock(self)) };
            }
        }
    }
}

/// Tells spinning that will end from spinning that will not.
#[derive(Default)]
struct Watch {
    /// Rounds in a row in which nothing changed that another thread could see.
    idle: u32,
    /// Rounds in which a thread spun on global memory.
    polling: u32,
    fingerprint: u64,
}

impl Watch {
    fn wants_company(&self) -> bool {
        self.polling >= PATIENCE || (self.polling > 0 && self.idle >= 2)
    }

    fn sees_deadlock(&mut self, activity: Activity, residents: &[Cluster]) -> bool {
        const FIRST_LOOK: u32 = 16;
        const LONGEST_CYCLE: u32 = 4;
        self.polling = self.polling.saturating_add(activity.polled_global.into());
        self.idle = if activity.progressed { 0 } else { self.idle.saturating_add(1) };
        if self.idle < FIRST_LOOK || self.idle - (1 << self.idle.ilog2()) > LONGEST_CYCLE {
            return self.idle > MAX_IDLE_ROUNDS && !activity.polled_memory;
        }
        // With memory unchanged, threads whose registers repeat will repeat for ever.
        let fingerprint = residents.iter().fold(0u64, |sum, cluster| sum.wrapping_add(cluster.fingerprint()));
        if self.idle.is_power_of_two() {
            self.fingerprint = fingerprint;
            return false;
        }
        self.fingerprint == fingerprint
    }
}
