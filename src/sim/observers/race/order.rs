//! Happens-before: what each thread knows to be over, through barriers, fences and flags.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::access::{Accessor, Record, Role};
use super::clock::{Clock, Layer};
use crate::isa::Scope;
use crate::lanes::{self, ALL};
use crate::sim::event::QueueId;
use crate::sim::geometry::Geometry;

/// One GPU is all that is simulated, so `.sys` is the same as the last.
pub(super) const SCOPES: [Scope; 3] = [Scope::Cta, Scope::Cluster, Scope::Gpu];

/// Those up to `widest`.
pub(super) fn scopes(widest: Scope) -> impl Iterator<Item = Scope> {
    SCOPES.into_iter().filter(move |&scope| scope <= widest)
}

/// The halves of release and acquire patterns, by scope.
#[derive(Clone, Default)]
struct Patterns {
    /// What a thread knew at its last fence, and when that was. A later strong write publishes it.
    fenced: [Option<(Rc<Clock>, u32)>; 3],
    /// What its strong reads have seen. The next fence makes it known.
    observed: [Option<Clock>; 3],
}

#[derive(Clone, Default)]
struct Thread {
    /// Lanes that have synchronised together share one clock.
    known: Rc<Clock>,
    patterns: Option<Box<Patterns>>,
}

pub(super) struct Ordering {
    /// Goes up whenever a thread lets others know of its accesses.
    pub(super) now: u32,
    threads: Vec<[Thread; 32]>,
    /// Whether they are all as new.
    is_pristine: bool,
    /// For each warp, the time before which each of its lanes knows the accesses of every thread of the cluster.
    pub(super) floors: Vec<u32>,
    warps_per_block: usize,
    agents: FxHashMap<QueueId, usize>,
}

impl Ordering {
    pub(super) fn new(geometry: &Geometry) -> Self {
        let (thread, warps) = (Thread::default(), geometry.warps_per_cluster());
        let threads = vec![std::array::from_fn(|_| thread.clone()); warps];
        let (floors, warps_per_block) = (vec![0; warps], geometry.warps_per_block);
        Self { now: 0, threads, is_pristine: true, floors, warps_per_block, agents: FxHashMap::default() }
    }

    pub(super) fn reset(&mut self) {
        if !std::mem::replace(&mut self.is_pristine, true) {
            self.threads.as_flattened_mut().fill(Thread::default());
            self.floors.fill(0);
        }
        self.now = 0;
        self.agents.clear();
    }

    pub(super) fn known(&self, warp: usize, lane: usize) -> &Clock {
        &self.threads[warp][lane].known
    }

    pub(super) fn is_agent(&self, owner: u32) -> bool {
        owner as usize >= self.floors.len()
    }

    /// The narrowest scope that has both a warp and the owner of an access, whose `cluster` may be another.
    pub(super) fn common_scope(&self, warp: usize, owner: u32, cluster: Option<u32>) -> Scope {
        match cluster {
            Some(_) => Scope::Gpu,
            None if warp / self.warps_per_block == owner as usize / self.warps_per_block => Scope::Cta,
            None => Scope::Cluster,
        }
    }

    /// The lanes of `record` whose access does not happen before this lane's.
    pub(super) fn unordered(&self, record: &Record, cluster: Option<u32>, who: &Accessor, lane: usize) -> u32 {
        let (lane, owner) = (who.lane(lane), cluster.is_none().then_some(record.owner as usize));
        let own = match who.role {
            Role::Agent { agent, in_order: true, .. } if owner == Some(agent) => return 0,
            _ if owner != Some(who.warp) => 0,
            Role::Warp => ALL,
            _ => 1 << lane,
        };
        record.beyond(own) & record.unknown_to(self.known(who.warp, lane), cluster)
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
        clock.own.advance(warp, lanes, self.tick());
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
                    floor = floor.min(joined.own.floor(warps));
                    last.insert([Rc::clone(known), Rc::new(joined)])
                }
            };
            *known = Rc::clone(after);
        }
        (self.floors[warp], self.is_pristine) = (floor, false);
    }

    /// A clock that knows an agent's work before `time`.
    pub(super) fn work(&mut self, queue: QueueId, time: u32) -> Clock {
        let mut clock = Clock::default();
        clock.own.advance(self.agent(queue), ALL, time);
        clock
    }

    /// A barrier among lanes of one warp.
    pub(super) fn synchronise(&mut self, warp: usize, lanes: u32) {
        let mut clock = Clock::default();
        self.release(warp, lanes, &mut clock);
        self.acquire(warp, lanes, &clock);
    }

    fn patterns(&mut self, warp: usize, lane: usize) -> &mut Patterns {
        self.is_pristine = false;
        self.threads[warp][lane].patterns.get_or_insert_default()
    }

    /// The half of a fence that makes known what these lanes' relaxed reads and waits have seen.
    pub(super) fn acquire_observed(&mut self, warp: usize, lanes: u32, widest: Scope) {
        for (lane, scope) in lanes::each(lanes).flat_map(|lane| scopes(widest).map(move |scope| (lane, scope))) {
            let patterns = self.threads[warp][lane].patterns.as_mut();
            if let Some(observed) = patterns.and_then(|patterns| patterns.observed[scope as usize].take()) {
                self.acquire(warp, 1 << lane, &observed);
            }
        }
    }

    /// The half that lets their later relaxed writes and arrivals publish what they know now.
    pub(super) fn prepare_release(&mut self, warp: usize, lanes: u32, widest: Scope) {
        let time = self.tick();
        for lane in lanes::each(lanes) {
            let (known, fenced) = (Rc::clone(&self.threads[warp][lane].known), &mut self.patterns(warp, lane).fenced);
            scopes(widest).for_each(|scope| fenced[scope as usize] = Some((Rc::clone(&known), time)));
        }
    }

    /// `fence.proxy.async`. It covers what the lanes have done and what they know, so it may stand on either side of a barrier.
    pub(super) fn fence_proxy(&mut self, warp: usize, lanes: u32, layers: &[Layer]) {
        let (mut accesses, mut fenced) = (Clock::default(), Clock::default());
        self.release(warp, lanes, &mut accesses);
        layers.iter().for_each(|&layer| fenced.join(&accesses.clone().into_layer(layer)));
        self.acquire(warp, lanes, &fenced);
    }

    /// Adds to `clock` what these lanes had done and knew at their last fence of this scope. Says whether any had one.
    pub(super) fn release_fenced(&self, warp: usize, lanes: u32, scope: Scope, clock: &mut Clock) -> bool {
        let fenced =
            |lane: usize| Some((lane, self.threads[warp][lane].patterns.as_ref()?.fenced[scope as usize].as_ref()?));
        let mut has_any = false;
        for (lane, (known, time)) in lanes::each(lanes).filter_map(fenced) {
            clock.join(known);
            clock.own.advance(warp, 1 << lane, *time);
            has_any = true;
        }
        has_any
    }

    /// Lets these lanes know what `clock` does, once they pass a fence of this scope.
    pub(super) fn see(&mut self, warp: usize, lanes: u32, scope: Scope, clock: &Clock) {
        for lane in lanes::each(lanes) {
            self.patterns(warp, lane).observed[scope as usize].get_or_insert_default().join(clock);
        }
    }

    /// Whether a fence would make an access known to this lane.
    pub(super) fn has_seen(&self, warp: usize, lane: usize, access: &Record, cluster: Option<u32>) -> bool {
        let mut observed = self.threads[warp][lane].patterns.iter().flat_map(|patterns| &patterns.observed).flatten();
        observed.any(|clock| access.unknown_to(clock, cluster) == 0)
    }

    /// The same for any thread of its block, which may be the one that waits for all.
    pub(super) fn block_has_seen(&self, warp: usize, access: &Record, cluster: Option<u32>) -> bool {
        let first = warp - warp % self.warps_per_block;
        (first..first + self.warps_per_block).any(|warp| (0..32).any(|lane| self.has_seen(warp, lane, access, cluster)))
    }

    /// What this lane knows in practice, if an access is among that.
    pub(super) fn in_practice(&self, warp: usize, lane: usize, access: &Record) -> Option<&Clock> {
        self.known(warp, lane).layer(Layer::InPractice).filter(|clock| access.unknown_to(clock, None) == 0)
    }
}
