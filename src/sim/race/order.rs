//! Happens-before: what each thread knows to be over, through barriers, fences and flags.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Clock;
use crate::lanes::{self, ALL};
use crate::sim::program::Order;

/// A queue of asynchronous work that is waited for as one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::sim) enum Agent {
    /// The copies that signal the mbarrier at this offset.
    Mbarrier(u32),
    /// A warp's bulk copies out of shared memory.
    BulkGroups(usize),
    /// A warp's `wgmma` or `tcgen05` work.
    TensorCore(usize),
    /// A warp's `tcgen05.ld` and `tcgen05.st`.
    TensorMoves(usize),
}

#[derive(Clone, Default)]
struct Thread {
    /// Lanes that have synchronised together share one clock.
    known: Rc<Clock>,
    /// What it knew at its last fence, and when that was. A later strong write publishes it.
    fenced: Option<(Rc<Clock>, u32)>,
    /// What its strong reads have seen. The next fence makes it known.
    observed: Option<Box<Clock>>,
}

pub(in crate::sim) struct Ordering {
    /// Goes up whenever a thread lets others know of its accesses.
    pub(super) now: u32,
    threads: Vec<[Thread; 32]>,
    /// For each warp, the time before which each of its lanes knows every thread's accesses.
    pub(super) floors: Vec<u32>,
    /// What has been published at each address.
    flags: FxHashMap<u64, Clock>,
    agents: FxHashMap<Agent, usize>,
}

impl Ordering {
    pub(super) fn new(warps: usize) -> Self {
        let thread = Thread::default();
        let threads = vec![std::array::from_fn(|_| thread.clone()); warps];
        Self { now: 0, threads, floors: vec![0; warps], flags: FxHashMap::default(), agents: FxHashMap::default() }
    }

    pub(super) fn known(&self, warp: usize, lane: usize) -> &Clock {
        &self.threads[warp][lane].known
    }

    /// Ends the current time, and gives the next.
    pub(in crate::sim) fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// The number by which clocks know an agent.
    pub(in crate::sim) fn agent(&mut self, agent: Agent) -> usize {
        let next = self.threads.len() + self.agents.len();
        *self.agents.entry(agent).or_insert(next)
    }

    /// Adds to `clock` what these lanes have done, and what they know.
    pub(in crate::sim) fn release(&mut self, warp: usize, lanes: u32, clock: &mut Clock) {
        let mut last = std::ptr::null();
        for thread in lanes::each(lanes).map(|lane| &self.threads[warp][lane]) {
            if std::mem::replace(&mut last, Rc::as_ptr(&thread.known)) != last {
                clock.join(&thread.known);
            }
        }
        clock.advance(warp, lanes, self.tick());
    }

    /// Lets these lanes know what `clock` does.
    pub(in crate::sim) fn acquire(&mut self, warp: usize, lanes: u32, clock: &Clock) {
        let (warps, threads) = (self.floors.len(), &mut self.threads[warp]);
        let mut last: Option<[Rc<Clock>; 2]> = None;
        let mut floor = if lanes == ALL { u32::MAX } else { self.floors[warp] };
        for lane in lanes::each(lanes) {
            let known = &mut threads[lane].known;
            let [_, after] = match &last {
                Some(pair) if Rc::ptr_eq(&pair[0], known) => pair,
                _ => {
                    let mut joined = Clock::clone(known);
                    joined.join(clock);
                    floor = floor.min(joined.floor(warps));
                    last.insert([Rc::clone(known), Rc::new(joined)])
                }
            };
            *known = Rc::clone(after);
        }
        self.floors[warp] = floor;
    }

    /// Lets these lanes know of an agent's work before `time`.
    pub(in crate::sim) fn acquire_work(&mut self, warp: usize, lanes: u32, agent: Agent, time: u32) {
        let mut clock = Clock::default();
        clock.advance(self.agent(agent), ALL, time);
        self.acquire(warp, lanes, &clock);
    }

    /// A barrier among lanes of one warp.
    pub(in crate::sim) fn synchronise(&mut self, warp: usize, lanes: u32) {
        let mut clock = Clock::default();
        self.release(warp, lanes, &mut clock);
        self.acquire(warp, lanes, &clock);
    }

    pub(in crate::sim) fn fence(&mut self, warp: usize, lanes: u32) {
        let time = self.tick();
        for lane in lanes::each(lanes) {
            if let Some(observed) = self.threads[warp][lane].observed.take() {
                self.acquire(warp, 1 << lane, &observed);
            }
            let thread = &mut self.threads[warp][lane];
            thread.fenced = Some((Rc::clone(&thread.known), time));
        }
    }

    /// A strong read of the flag at `address`.
    pub(in crate::sim) fn observe(&mut self, warp: usize, lane: usize, address: u64, order: Order) {
        match self.flags.get(&address) {
            Some(clock) if order.acquires => self.acquire(warp, 1 << lane, &clock.clone()),
            Some(clock) => self.threads[warp][lane].observed.get_or_insert_default().join(clock),
            None => {}
        }
    }

    /// A strong write to the flag at `address`.
    pub(in crate::sim) fn publish(&mut self, warp: usize, lane: usize, address: u64, order: Order) {
        let thread = &self.threads[warp][lane];
        let published =
            if order.releases { Some((Rc::clone(&thread.known), self.tick())) } else { thread.fenced.clone() };
        if let Some((known, time)) = published {
            let clock = self.flags.entry(address).or_default();
            clock.join(&known);
            clock.advance(warp, 1 << lane, time);
        }
    }
}
