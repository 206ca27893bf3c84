//! Happens-before: what each thread knows to be over, through barriers, fences and flags.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::access::Record;
use super::clock::Clock;
use crate::isa::MemoryOrder;
use crate::lanes::{self, ALL};
use crate::sim::event::QueueId;

#[derive(Clone, Default)]
struct Thread {
    /// Lanes that have synchronised together share one clock.
    known: Rc<Clock>,
    /// What it knew at its last fence, and when that was. A later strong write publishes it.
    fenced: Option<(Rc<Clock>, u32)>,
    /// What its strong reads have seen. The next fence makes it known.
    observed: Option<Box<Clock>>,
}

impl Thread {
    fn see(&mut self, clock: &Clock) {
        self.observed.get_or_insert_default().join(clock);
    }
}

pub(super) struct Ordering {
    /// Goes up whenever a thread lets others know of its accesses.
    pub(super) now: u32,
    threads: Vec<[Thread; 32]>,
    /// For each warp, the time before which each of its lanes knows every thread's accesses.
    pub(super) floors: Vec<u32>,
    /// What has been published at each address.
    flags: FxHashMap<u64, Clock>,
    agents: FxHashMap<QueueId, usize>,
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

    /// Whether these lanes are certain to know the same.
    pub(super) fn agree(&self, warp: usize, lanes: u32) -> bool {
        let threads = &self.threads[warp];
        lanes::each(lanes).all(|lane| Rc::ptr_eq(&threads[lane].known, &threads[lanes::first(lanes)].known))
    }

    /// Ends the current time, and gives the next.
    pub(super) fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// The number by which clocks know a queue. The lanes of a warp share one.
    pub(super) fn agent(&mut self, queue: QueueId) -> usize {
        let next = self.threads.len() + self.agents.len();
        *self.agents.entry(QueueId { lane: 0, ..queue }).or_insert(next)
    }

    /// Adds to `clock` what these lanes have done, and what they know.
    pub(super) fn release(&mut self, warp: usize, lanes: u32, clock: &mut Clock) {
        let mut last = std::ptr::null();
        for thread in lanes::each(lanes).map(|lane| &self.threads[warp][lane]) {
            if std::mem::replace(&mut last, Rc::as_ptr(&thread.known)) != last {
                clock.join(&thread.known);
            }
        }
        clock.advance(warp, lanes, self.tick());
    }

    /// Lets these lanes know what `clock` does.
    pub(super) fn acquire(&mut self, warp: usize, lanes: u32, clock: &Clock) {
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
    pub(super) fn acquire_work(&mut self, warp: usize, lanes: u32, queue: QueueId, time: u32) {
        let mut clock = Clock::default();
        clock.advance(self.agent(queue), ALL, time);
        self.acquire(warp, lanes, &clock);
    }

    /// A barrier among lanes of one warp.
    pub(super) fn synchronise(&mut self, warp: usize, lanes: u32) {
        let mut clock = Clock::default();
        self.release(warp, lanes, &mut clock);
        self.acquire(warp, lanes, &clock);
    }

    /// The half of a fence that makes known what these lanes' relaxed reads and waits have seen.
    pub(super) fn acquire_observed(&mut self, warp: usize, lanes: u32) {
        for lane in lanes::each(lanes) {
            if let Some(observed) = self.threads[warp][lane].observed.take() {
                self.acquire(warp, 1 << lane, &observed);
            }
        }
    }

    /// The half that lets their later relaxed writes and arrivals publish what they know now.
    pub(super) fn prepare_release(&mut self, warp: usize, lanes: u32) {
        let time = self.tick();
        for lane in lanes::each(lanes) {
            let thread = &mut self.threads[warp][lane];
            thread.fenced = Some((Rc::clone(&thread.known), time));
        }
    }

    /// `fence.proxy.async`. It covers what the lanes have done and what they know, so it may stand on either side of a barrier.
    pub(super) fn fence_proxy(&mut self, warp: usize, lanes: u32) {
        let mut accesses = Clock::default();
        self.release(warp, lanes, &mut accesses);
        self.acquire(warp, lanes, &Clock::of_proxied(accesses));
    }

    /// Adds to `clock` what these lanes had done and knew at their last fence.
    pub(super) fn release_fenced(&self, warp: usize, lanes: u32, clock: &mut Clock) {
        for lane in lanes::each(lanes) {
            if let Some((known, time)) = &self.threads[warp][lane].fenced {
                clock.join(known);
                clock.advance(warp, 1 << lane, *time);
            }
        }
    }

    /// Lets these lanes know what `clock` does, once they pass a fence.
    pub(super) fn see(&mut self, warp: usize, lanes: u32, clock: &Clock) {
        lanes::each(lanes).for_each(|lane| self.threads[warp][lane].see(clock));
    }

    /// Whether a fence would make an access known to this lane.
    pub(super) fn has_seen(&self, warp: usize, lane: usize, access: &Record) -> bool {
        self.threads[warp][lane].observed.as_ref().is_some_and(|clock| access.unknown_to(clock) == 0)
    }

    /// A strong read of the flag at `address`.
    pub(super) fn observe(&mut self, warp: usize, lane: usize, address: u64, order: MemoryOrder) {
        match self.flags.get(&address) {
            Some(clock) if order.acquires => self.acquire(warp, 1 << lane, &clock.clone()),
            Some(clock) => self.threads[warp][lane].see(clock),
            None => {}
        }
    }

    /// A strong write to the flag at `address`.
    pub(super) fn publish(&mut self, warp: usize, lane: usize, address: u64, order: MemoryOrder) {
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
