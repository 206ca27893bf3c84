//! The SMs of one cluster, with all the warps that they hold, from turn to turn.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::code::{Code, Turn};
use super::fitted;
use super::memory::Memory;
use super::parts::Sm;
use super::reuse::Reuse;
use super::stalls::{Stall, Waited};
use super::timeline::{Activity, Part, Timeline};
use super::{Ideal, Placement};
use crate::arch::SmVersion;
use crate::arch::timing::SCHEDULERS;
use crate::isa::{Queue, Unit};
use crate::sim::itinerary::Survey;

const QUEUES: usize = Queue::TmemMoves as usize + 1;
/// The warps of a block start so many cycles apart.
const WARP_LAUNCH_CYCLES: f64 = 2.0;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Waits,
    Action,
    Arithmetic,
}

/// When the asynchronous work of one kind ends: all of it so far, and that of each group not yet waited for.
#[derive(Clone, Default)]
pub(super) struct Pending {
    pub(super) end: f64,
    pub(super) groups: VecDeque<f64>,
}

#[derive(Clone, Default)]
pub(super) struct Warp {
    pub(super) now: f64,
    /// Its cluster's place among the resident ones, and its number in that.
    pub(super) seat: usize,
    pub(super) number: usize,
    pub(super) sm: usize,
    pub(super) scheduler: usize,
    leg: usize,
    stage: Stage,
    pub(super) turn: usize,
    /// The next mark of its action.
    pub(super) mark: u32,
    /// By slot: when the result comes, and whether from far.
    pub(super) results: Vec<(f64, bool)>,
    pub(super) queues: [Pending; QUEUES],
    /// When L2 has all of its stores.
    pub(super) stored: f64,
    track: Option<usize>,
}

/// A cluster that is resident.
#[derive(Clone, Default)]
pub(super) struct Seat {
    pub(super) sample: usize,
    /// How many clusters started before it.
    pub(super) serial: usize,
    running: usize,
    /// For each phase, the arrivals that it lacks, and the time of the latest.
    pub(super) phases: Vec<(u32, f64)>,
    /// Warps, with the phases that they wait for.
    pub(super) parked: Vec<(usize, u32)>,
}

pub(super) struct Engine<'a> {
    pub(super) survey: &'a Survey,
    pub(super) code: &'a Code,
    pub(super) reuse: &'a Reuse,
    pub(super) chip: SmVersion,
    pub(super) ideal: Option<Ideal>,
    pub(super) sms: Vec<Sm>,
    pub(super) memory: Memory,
    pub(super) warps: Vec<Warp>,
    pub(super) seats: Vec<Seat>,
    ready: BinaryHeap<Reverse<(u64, usize)>>,
    /// The samples of the clusters that are yet to start.
    queued: VecDeque<usize>,
    /// When each cluster started, and when the last warp ended.
    pub(super) starts: Vec<f64>,
    pub(super) end: f64,
    dispatch_cycles: f64,
    pub(super) legs_done: usize,
    /// The legs, and the lines that they looked up.
    pub(super) work: usize,
    /// By turn.
    pub(super) waited: Vec<Waited>,
    /// Those of the load-store path that bank conflicts cause, and those that go to global memory.
    pub(super) conflict_cycles: f64,
    pub(super) global_cycles: f64,
    pub(super) timeline: Timeline,
    /// The clusters whose life it is yet to show.
    lives_to_show: usize,
    pub(super) shown_until: f64,
    /// When the first cluster ended.
    pub(super) first_life: f64,
}

impl<'a> Engine<'a> {
    /// `queued` has the sample of each cluster.
    pub(super) fn new(
        (survey, code, reuse): (&'a Survey, &'a Code, &'a Reuse),
        placement: &Placement,
        memory: Memory,
        queued: VecDeque<usize>,
    ) -> Self {
        let (sample, blocks) = (queued.front().copied().unwrap_or(0), survey.blocks_per_cluster);
        let (count, seats) = (code.ways[0].len(), placement.resident.min(queued.len()));
        let (timeline, tracks) =
            Timeline::new(code, &code.ways[sample][..count / blocks], &survey.samples[sample].warps);
        let warp = |index: usize| {
            let (seat, number, in_block) = (index / count, index % count, count / blocks);
            let (sm, scheduler) = (number / in_block, (seat * in_block + number % in_block) % SCHEDULERS as usize);
            let track = tracks.get(index).copied().flatten();
            Warp { seat, number, sm, scheduler, track, results: vec![(0.0, false); code.slots], ..Warp::default() }
        };
        let mut engine = Self {
            survey,
            code,
            reuse,
            chip: placement.chip,
            ideal: None,
            sms: (0..blocks).map(|_| Sm::new(placement.l1_lines)).collect(),
            memory,
            warps: (0..seats * count).map(warp).collect(),
            seats: vec![Seat::default(); seats],
            ready: BinaryHeap::new(),
            queued,
            starts: Vec::new(),
            end: 0.0,
            dispatch_cycles: fitted::DISPATCH_CYCLES * (placement.busy_places * blocks as u64) as f64,
            legs_done: 0,
            work: 0,
            waited: vec![Waited::default(); code.turns.len()],
            conflict_cycles: 0.0,
            global_cycles: 0.0,
            first_life: 0.0,
            timeline,
            lives_to_show: 2,
            shown_until: 0.0,
        };
        (0..seats).for_each(|seat| engine.start(seat, 0.0));
        engine
    }

    fn start(&mut self, seat: usize, earliest: f64) {
        let Some(sample) = self.queued.pop_front() else { return };
        let now = self.starts.last().map_or(0.0, |last| last + self.dispatch_cycles).max(earliest);
        let (count, phases) =
            (self.code.ways[sample].len(), self.survey.samples[sample].arrivals.iter().map(|&it| (it, 0.0)));
        self.seats[seat] =
            Seat { sample, serial: self.starts.len(), running: count, phases: phases.collect(), parked: Vec::new() };
        self.starts.push(now);
        for index in seat * count..(seat + 1) * count {
            let (warp, in_block) = (&mut self.warps[index], count / self.sms.len());
            warp.now = now + fitted::TURNAROUND_CYCLES + WARP_LAUNCH_CYCLES * (warp.number % in_block) as f64;
            (warp.leg, warp.stage) = (0, Stage::Waits);
            warp.queues.iter_mut().for_each(|queue| queue.groups.clear());
            self.wake(index);
        }
    }

    pub(super) fn wake(&mut self, index: usize) {
        // The bits of a time that is not negative have its order.
        self.ready.push(Reverse((self.warps[index].now.to_bits(), index)));
    }

    /// Goes on until so much work is done, and says what time it is then. `None` if all clusters have ended.
    pub(super) fn run_until(&mut self, work: usize) -> Option<f64> {
        let mut index = self.ready.pop()?.0.1;
        while self.work < work {
            if !self.advance(index) {
                index = self.ready.pop()?.0.1;
            } else if let Some(mut first) =
                self.ready.peek_mut().filter(|first| first.0.0 < self.warps[index].now.to_bits())
            {
                index = std::mem::replace(&mut *first, Reverse((self.warps[index].now.to_bits(), index))).0.1;
            }
        }
        self.wake(index);
        Some(self.warps[index].now)
    }

    /// Takes a warp on until its time has moved. `false` if it has ended, or waits for other warps.
    #[inline]
    fn advance(&mut self, index: usize) -> bool {
        let (code, warp) = (self.code, &mut self.warps[index]);
        let before = warp.now;
        if warp.stage == Stage::Waits {
            let Some(&[turn, mark]) = code.ways[self.seats[warp.seat].sample][warp.number].get(warp.leg) else {
                self.finish(index);
                return false;
            };
            (warp.turn, warp.mark, warp.stage) = (turn as usize, mark, Stage::Action);
            let results = code.turns[warp.turn].waits.iter().map(|&slot| warp.results[slot as usize]);
            let (time, is_far) =
                results.fold((before, false), |latest, other| if other.0 > latest.0 { other } else { latest });
            if time > before {
                self.stall(index, time, if is_far { Stall::LongScoreboard } else { Stall::ShortScoreboard });
                return true;
            }
        }
        let turn = &code.turns[self.warps[index].turn];
        if let Some(action) = turn.action.filter(|_| self.warps[index].stage == Stage::Action) {
            let Some(is_done) = self.act(index, turn, action) else { return false };
            self.warps[index].stage = if is_done { Stage::Arithmetic } else { Stage::Action };
            if !is_done || self.warps[index].now > before {
                return true;
            }
        }
        self.compute(index, turn);
        let warp = &mut self.warps[index];
        (warp.leg, warp.stage) = (warp.leg + 1, Stage::Waits);
        (self.legs_done, self.work) = (self.legs_done + 1, self.work + 1);
        true
    }

    fn compute(&mut self, index: usize, turn: &Turn) {
        let Warp { now, sm, scheduler: number, .. } = self.warps[index];
        let (scheduler, slots) = (&mut self.sms[sm].schedulers[number], turn.slots * fitted::ISSUE_CYCLES);
        let (issued, mut through, mut tensor) = (scheduler.issue.serve(now, slots), now, None);
        for used in &turn.units {
            let done = scheduler.units[used.unit as usize].serve(now, used.cycles.into());
            through = through.max(done - f64::from(used.last));
            tensor = tensor.or((used.unit == Unit::Tensor).then_some(done - f64::from(used.cycles)..done));
        }
        if number == 0 {
            self.show(sm, Part::Issue, issued - slots..issued, 1.0);
            tensor.into_iter().for_each(|during| self.show(sm, Part::Tensor, during, 1.0));
        }
        let own_pace = turn.units.iter().map(|used| f64::from(used.cycles - used.last)).fold(0.0, f64::max);
        self.stall(index, now + turn.slots, Stall::Selected);
        self.stall(index, now + own_pace, Stall::MathPipeThrottle);
        self.stall(index, now + turn.cycles, Stall::Wait);
        self.stall(index, through, Stall::MathPipeThrottle);
        self.stall(index, issued, Stall::NotSelected);
    }

    #[inline]
    pub(super) fn stall(&mut self, index: usize, until: f64, reason: Stall) {
        self.stall_as(index, until, reason, Activity::of(reason));
    }

    #[inline]
    pub(super) fn stall_as(&mut self, index: usize, until: f64, reason: Stall, activity: Activity) {
        let warp = &mut self.warps[index];
        if until > warp.now {
            self.waited[warp.turn][reason as usize] += until - warp.now;
            if let Some(track) = warp.track.filter(|_| self.lives_to_show > 0) {
                self.timeline.add(track, warp.now..until, activity, 1.0);
            }
            warp.now = until;
        }
    }

    #[inline]
    pub(super) fn show(&mut self, sm: usize, part: Part, during: std::ops::Range<f64>, amount: f64) {
        if sm == 0 && self.lives_to_show > 0 {
            self.timeline.add_part(part, during, amount);
        }
    }

    fn finish(&mut self, index: usize) {
        let Warp { now, seat, stored, .. } = self.warps[index];
        self.end = self.end.max(now).max(stored);
        self.seats[seat].running -= 1;
        if self.seats[seat].running == 0 {
            if seat == 0 && self.lives_to_show > 0 {
                (self.lives_to_show, self.shown_until) = (self.lives_to_show - 1, now);
                self.first_life = if self.first_life > 0.0 { self.first_life } else { now };
            }
            self.start(seat, now);
        }
    }

    /// Whether warps wait for what no other will do.
    pub(super) fn is_stuck(&self) -> bool {
        self.ready.is_empty() && self.seats.iter().any(|seat| seat.running > 0)
    }
}
