//! Spreads a grid's clusters over the host's threads.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use super::Position;
use super::cluster::{Activity, Cluster, Round};
use super::fault::{Fault, FaultKind, Step};
use super::machine::{MAX_RESIDENT_BYTES, Machine};
use super::tally::Tally;

/// No GPU holds more blocks at once.
const MAX_RESIDENT_BLOCKS: usize = 8192;
const MAX_HOST_THREADS: usize = 1024;
/// Rounds of spinning on global memory, while other work goes on, before one more cluster is started.
const PATIENCE: u32 = 256;
/// Rounds in which threads only fail to pass mbarriers, before that counts as a deadlock. Their loops may count
/// attempts or read the clock, so their state need never repeat.
const MAX_IDLE_ROUNDS: u32 = 10_000;

pub(super) struct Finished {
    pub(super) tally: Tally,
    pub(super) fault: Option<Fault>,
    pub(super) blocks_run: u64,
    pub(super) cancelled: bool,
    /// Whether the budget ran out in the middle of a block.
    pub(super) is_unfinished: bool,
}

impl Machine<'_> {
    pub(super) fn host_threads(&self) -> u64 {
        let threads = match self.options.threads {
            _ if self.program.communicates => 1,
            0 => crate::parallel::cores(),
            threads => threads.min(MAX_HOST_THREADS),
        };
        self.chosen.min(threads as u64)
    }

    pub(super) fn run_grid(&self) -> Finished {
        let mut workers = std::thread::scope(|scope| {
            // If the host refuses a thread, the others do its share.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || Worker::new(self).finish(self)).ok();
            let others: Vec<_> = (1..self.host_threads()).filter_map(spawn).collect();
            let mut workers = vec![Worker::new(self).finish(self)];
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
}

/// Runs one cluster at a time. Only while all of those begun wait on global memory is another begun beside them.
pub(super) struct Worker {
    finished: Finished,
    residents: Vec<Cluster>,
    spare: Option<Cluster>,
    /// What finished clusters could have cancelled, and did not.
    uncancelled: Vec<VecDeque<u64>>,
    watch: Watch,
    /// The effort that the budget has been told of.
    booked: u64,
    /// In the current round of all residents.
    activity: Activity,
    /// The resident that has paused.
    paused: Option<usize>,
    has_ended: bool,
    /// Whether it may hold more clusters than the card does.
    is_past_card: bool,
}

impl Worker {
    pub(super) fn new(machine: &Machine) -> Self {
        let finished = Finished {
            tally: Tally::new(&machine.program),
            fault: None,
            blocks_run: 0,
            cancelled: false,
            is_unfinished: false,
        };
        let (residents, spare, watch, booked, activity, paused, has_ended) = Default::default();
        Self {
            finished,
            residents,
            spare,
            watch,
            booked,
            activity,
            paused,
            has_ended,
            is_past_card: false,
            uncancelled: Vec::new(),
        }
    }

    /// Runs up to the next pause. `None` once there is no more work.
    pub(super) fn advance(&mut self, machine: &Machine) -> Option<Position> {
        let outcome = if self.has_ended { Ok(None) } else { self.run_clusters(machine) };
        let position = outcome.unwrap_or_else(|fault| {
            machine.first_faulty.fetch_min(machine.geometry.cluster_of(fault.block).unwrap_or(0), Relaxed);
            self.finished.fault = Some(*fault);
            None
        });
        self.has_ended = position.is_none();
        position
    }

    pub(super) fn finish(mut self, machine: &Machine) -> Finished {
        while self.advance(machine).is_some() {}
        self.finished
    }

    fn admit(&mut self, machine: &Machine) -> Step {
        let room = (MAX_RESIDENT_BYTES / machine.cluster_bytes())
            .min(MAX_RESIDENT_BLOCKS / machine.geometry.blocks_per_cluster);
        if (self.residents.is_empty() || self.watch.wants_company())
            && self.residents.len() < room
            && !self.waits_for_room(machine)
            && let mut numbers = self.uncancelled.pop().unwrap_or_else(|| machine.next_clusters())
            && let Some(number) = numbers.pop_front()
        {
            let mut cluster = self.spare.take().unwrap_or_else(|| Cluster::new(machine));
            cluster.state.cancellable = numbers;
            cluster.start(machine, number, &mut self.finished.tally)?;
            self.residents.push(cluster);
            self.watch = Watch::default();
        }
        Ok(())
    }

    /// Says why, if the card could start no further block beside these.
    fn card_is_full(&self, machine: &Machine) -> Option<String> {
        let (geometry, card) = (&machine.geometry, machine.options.card.unwrap_or(machine.chip.card()));
        let per_sm = geometry.blocks_per_sm(machine.chip.limits());
        let (most, blocks) = (card.sms * per_sm, geometry.clusters() * geometry.blocks_per_cluster as u64);
        let is_full = (self.residents.len() + 1) * geometry.blocks_per_cluster > most as usize;
        (is_full && machine.has_unstarted()).then(|| format!(
"the {} holds at most {most} of these {blocks} blocks at once ({per_sm} on each of {} SMs, or fewer if registers \
 run out), and the rest start only when those end: launch no more than fit", card.name, card.sms))
    }

    /// Blocks that wait for more than the card holds come to a deadlock. If that cannot be shown, or no chip was
    /// named, it is a warning, and they get their company.
    fn waits_for_room(&mut self, machine: &Machine) -> bool {
        let Some(why) = (!self.is_past_card).then(|| self.card_is_full(machine)).flatten() else { return false };
        self.is_past_card = machine.options.chip.is_none() || self.watch.polling >= 2 * PATIENCE;
        if self.is_past_card {
            let message = format!("this seems to wait for blocks that have not started; {why}");
            self.finished.tally.warn(self.residents[0].busy_line(machine), &message);
        }
        !self.is_past_card
    }

    /// Whether the caller or the budget ends the run before this resident's turn.
    fn must_stop(&mut self, machine: &Machine, resident: usize) -> bool {
        let finished = &mut self.finished;
        finished.cancelled = machine.options.is_cancelled();
        if let Some(budget) = machine.options.budget.filter(|_| !finished.cancelled) {
            let new = finished.tally.effort - std::mem::replace(&mut self.booked, finished.tally.effort);
            finished.is_unfinished = machine.spent.fetch_add(new, Relaxed) + new > budget;
        }
        if finished.is_unfinished {
            let message = "the run's budget ended while a warp was here; is this loop endless?";
            finished.tally.warnings.insert(self.residents[resident].busy_line(machine), message.to_owned());
        }
        finished.cancelled || finished.is_unfinished
    }

    fn run_clusters(&mut self, machine: &Machine) -> Step<Option<Position>> {
        let (blocks, is_sampled) =
            (machine.geometry.blocks_per_cluster as u64, machine.chosen < machine.geometry.clusters());
        loop {
            if self.paused.is_none() {
                self.admit(machine)?;
                self.activity = Activity::default();
            }
            if self.residents.first().is_none_or(|cluster| cluster.state.number > machine.first_faulty.load(Relaxed)) {
                return Ok(None);
            }
            for resident in self.paused.take().unwrap_or(0)..self.residents.len() {
                if self.must_stop(machine, resident) {
                    return Ok(None);
                }
                match self.residents[resident].round(machine, &mut self.finished.tally) {
                    // It may be waiting for a block that is not in the sample.
                    Err(fault) if fault.kind == FaultKind::StepLimit && is_sampled && self.watch.polling > 0 => {
                        return Ok(None);
                    }
                    Err(fault) => return Err(fault),
                    Ok(Round::Over(activity)) => self.activity.add(activity),
                    Ok(Round::Paused(position)) => {
                        self.paused = Some(resident);
                        return Ok(Some(position));
                    }
                }
            }
            for mut cluster in self.residents.extract_if(.., |cluster| cluster.is_finished()) {
                let (blocks, left) =
                    (blocks * (1 + cluster.state.cancelled), std::mem::take(&mut cluster.state.cancellable));
                self.uncancelled.extend(Some(left).filter(|left| !left.is_empty()));
                self.finished.blocks_run += blocks;
                machine.options.progress.iter().for_each(|progress| _ = progress.fetch_add(blocks, Relaxed));
                (self.spare, self.watch) = (Some(cluster), Watch::default());
            }
            if self.watch.sees_deadlock(self.activity, &self.residents) {
                let (mut fault, full) = (self.residents[0].deadlock(machine), self.card_is_full(machine));
                match full.filter(|_| self.activity.polled_global && !self.is_past_card) {
                    Some(why) => fault.message += &format!("; {why}"),
                    None if is_sampled && self.activity.polled_global => return Ok(None),
                    None => {}
                }
                return Err(fault);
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
