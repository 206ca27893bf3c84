//! The parts of the card that work queues up for.

use std::collections::VecDeque;

use super::fitted;
use super::l1::L1;
use crate::arch::timing::SCHEDULERS;
use crate::isa::Unit;

/// The accesses of one scheduler that can wait for the load-store path.
const QUEUED_ACCESSES: usize = 8;
pub(super) const ARITHMETIC: [Unit; 6] = [Unit::Alu, Unit::IntMultiply, Unit::F32, Unit::F16, Unit::F64, Unit::Sfu];

/// It does one piece of work after another.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Server {
    pub(super) free: f64,
    /// The cycles of all its work so far.
    pub(super) busy: f64,
}

impl Server {
    /// Says when the work is done.
    #[inline]
    pub(super) fn serve(&mut self, now: f64, cycles: f64) -> f64 {
        (self.free, self.busy) = (self.free.max(now) + cycles, self.busy + cycles);
        self.free
    }

    /// How much of its slack a shared one has used up, from 0 to 1.
    pub(super) fn crowding(&self, now: f64) -> f64 {
        ((self.free - now) / fitted::SLACK_CYCLES + 1.0).clamp(0.0, 1.0)
    }

    /// The same for an SM's share of what the whole card uses. The wait grows before the share is used up.
    pub(super) fn serve_shared(&mut self, now: f64, cycles: f64) -> f64 {
        let slack = fitted::SLACK_CYCLES;
        let behind = self.serve(now - slack, cycles) - now;
        now + if behind < slack { (behind + slack).powi(2) / (4.0 * slack) } else { behind }
    }
}

#[derive(Clone, Default)]
pub(super) struct Scheduler {
    pub(super) issue: Server,
    pub(super) units: [Server; Unit::COUNT],
    /// When its latest accesses left the queue, and the place of the oldest.
    queued: [f64; QUEUED_ACCESSES],
    oldest: usize,
}

pub(super) struct Sm {
    pub(super) schedulers: [Scheduler; SCHEDULERS as usize],
    pub(super) load_store: Server,
    /// The banks of shared memory, which TMA and the tensor cores use too.
    pub(super) banks: Server,
    pub(super) constants: Server,
    pub(super) tma: Server,
    /// The way in from L2, and the way out.
    pub(super) ports: [Server; 2],
    pub(super) l1: L1,
    /// The misses on their way: when each arrives, and its lines.
    misses: VecDeque<(f64, usize)>,
    missing_lines: usize,
    most_missing_lines: usize,
}

impl Sm {
    pub(super) fn new(l1_lines: usize) -> Self {
        let (schedulers, load_store, banks, constants, tma, ports, misses) = Default::default();
        let l1 = L1::new(l1_lines);
        Self {
            schedulers,
            load_store,
            banks,
            constants,
            tma,
            ports,
            l1,
            misses,
            missing_lines: 0,
            most_missing_lines: l1_lines,
        }
    }

    /// Sends an access down the load-store path. Says when its queue has room for it, and when it is through.
    #[inline]
    pub(super) fn access(&mut self, scheduler: usize, now: f64, cycles: f64) -> [f64; 2] {
        let (through, Scheduler { queued, oldest, .. }) =
            (self.load_store.serve(now, cycles), &mut self.schedulers[scheduler]);
        let room = std::mem::replace(&mut queued[*oldest], through - cycles);
        *oldest = (*oldest + 1) % QUEUED_ACCESSES;
        [room.max(now), through]
    }

    /// A miss holds a line of L1 until it arrives. Says when there is room for another.
    pub(super) fn room_for_misses(&mut self, mut now: f64) -> f64 {
        while let Some(&(arrival, lines)) = self.misses.front()
            && (arrival <= now || self.missing_lines >= self.most_missing_lines)
        {
            (now, self.missing_lines) = (now.max(arrival), self.missing_lines - lines);
            self.misses.pop_front();
        }
        now
    }

    pub(super) fn miss(&mut self, arrival: f64, lines: usize) {
        self.misses.push_back((arrival, lines));
        self.missing_lines += lines;
    }
}
