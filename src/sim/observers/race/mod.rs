//! Finds races and uninitialised reads in a cluster's shared and tensor memory.
//!
//! Two accesses race if they share a byte, one writes, they are not both strong, and neither happens before the
//! other. That is decided by clocks, so the order in which the warps happened to run does not matter.

mod access;
mod clock;
mod explain;
mod order;
mod shadow;
mod visits;

use rustc_hash::FxHashMap;

use self::access::{Accessor, Checked, Hazard, Role};
use self::clock::Clock;
use self::explain::Relaxed;
use self::shadow::Shadow;
use self::visits::Visits;
use super::{Observer, Scene};
use crate::isa::{Access, Proxy, Queue};
use crate::lanes::{self, ALL};
use crate::sim::event::{Barrier, Event, Fence, Footprint, QueueId, Route, Stored, Touch};
use crate::sim::fault::{FaultKind, Step, verb};
use crate::sim::machine::Machine;
use crate::sim::program::Detail;
use crate::types::MemorySpace;

/// What the threads know that have arrived at a barrier: so far, and when its last phase was complete.
#[derive(Default)]
struct Phases {
    arriving: Clock,
    completed: Clock,
}

struct Races {
    shadow: Shadow,
    barriers: FxHashMap<Barrier, Phases>,
    /// When each group of a queue was closed.
    commits: FxHashMap<QueueId, Vec<u32>>,
    visits: Visits,
    /// For each warp, the time and the operation of its last relaxed arrival, and the operation of its last relaxed wait.
    relaxed_arrivals: FxHashMap<usize, (u32, u32)>,
    relaxed_waits: FxHashMap<usize, u32>,
}

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    let bytes = Some(machine.cluster_memory_bytes()).filter(|&bytes| machine.options.checks && bytes > 0)?;
    let shadow = Shadow::new(bytes, machine.program.granule, machine.geometry.warps_per_cluster());
    let (barriers, commits, visits, relaxed_arrivals, relaxed_waits) = Default::default();
    Some(Box::new(Races { shadow, barriers, commits, visits, relaxed_arrivals, relaxed_waits }))
}

impl Observer for Races {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        if let Event::Shared(footprint, touch) = event {
            return scene.machine.simd.run(
                #[inline(always)]
                || self.access(footprint, touch, scene),
            );
        }
        let (warp, ordering) = (scene.origin.warp, &mut self.shadow.ordering);
        match *event {
            Event::Start => {
                self.shadow.reset();
                self.barriers.clear();
                self.commits.clear();
                (self.visits, self.relaxed_arrivals, self.relaxed_waits) = Default::default();
            }
            Event::End => return self.visits.require_known(ordering, scene),
            Event::Global(footprint, touch) if touch.order.is_strong => lanes::each(footprint.lanes)
                .for_each(|lane| self.use_flag(warp, lane, footprint.addresses[lane], &touch)),
            Event::Fence { lanes, fence } => self.fence(warp, lanes, fence),
            Event::WarpBarrier { lanes } => ordering.synchronise(warp, lanes),
            Event::Reset(barrier) => _ = self.barriers.remove(&barrier),
            Event::Arrive { barrier, lanes, is_relaxed: true } => {
                ordering.release_fenced(warp, lanes, &mut self.barriers.entry(barrier).or_default().arriving);
                self.relaxed_arrivals.insert(warp, (ordering.tick(), scene.origin.pc));
                self.visits.excuse(warp, lanes);
            }
            Event::Arrive { barrier, lanes, .. } => {
                ordering.release(warp, lanes, &mut self.barriers.entry(barrier).or_default().arriving);
                if self.shadow.is_exhausted() {
                    let message = "the simulator cannot execute so many barriers with checks on".to_owned();
                    return Err(scene.fault(FaultKind::Unsupported, lanes::first(lanes), message));
                }
            }
            Event::Complete(barrier) => {
                let phases = self.barriers.entry(barrier).or_default();
                // Threads that have ended count as having arrived at the cluster's barrier.
                for (warp, lanes) in
                    scene.live.iter().enumerate().filter(|&(_, &lanes)| barrier == Barrier::Cluster && lanes != ALL)
                {
                    ordering.release(warp, !lanes, &mut phases.arriving);
                }
                phases.completed.clone_from(&phases.arriving);
            }
            Event::Pass { barrier, lanes, is_relaxed: true } => {
                ordering.see(warp, lanes, &self.barriers.entry(barrier).or_default().completed);
                self.relaxed_waits.insert(warp, scene.origin.pc);
            }
            Event::Pass { barrier, lanes, .. } => {
                ordering.acquire(warp, lanes, &self.barriers.entry(barrier).or_default().completed)
            }
            Event::Release { barrier, warps, is_for_all } => self.release(barrier, warps, is_for_all, scene),
            Event::Commit(queue) => self.commits.entry(queue).or_default().push(ordering.tick()),
            Event::Wait { queue, groups, lanes } => {
                ordering.acquire_work(warp, lanes, queue, self.commits[&queue][groups - 1])
            }
            Event::Signal { queue, groups, barrier } => self.barriers.entry(barrier).or_default().arriving.advance(
                ordering.agent(queue),
                ALL,
                self.commits[&queue][groups - 1],
            ),
            _ => {}
        }
        Ok(())
    }
}

impl Races {
    fn release(&mut self, barrier: Barrier, waiting: u32, is_for_all: bool, scene: &Scene) {
        let (geometry, ordering) = (&scene.machine.geometry, &mut self.shadow.ordering);
        let first = scene.origin.warp - scene.origin.warp % geometry.warps_per_block;
        let (mut clock, mut running) = (self.barriers.remove(&barrier).unwrap_or_default().arriving, 0);
        for warp in first..first + geometry.warps_per_block {
            running += u32::from(scene.live[warp] != 0);
            if scene.live[warp] == 0 && is_for_all {
                ordering.release(warp, ALL, &mut clock);
            }
        }
        // Those who wait have done nothing since they arrived, so one time can stand for all of them.
        let now = ordering.tick();
        lanes::each(waiting).for_each(|warp| clock.advance(first + warp, ALL, now));
        lanes::each(waiting).for_each(|warp| ordering.acquire(first + warp, ALL, &clock));
        if geometry.blocks_per_cluster == 1 && waiting.count_ones() == running && is_for_all {
            self.shadow.forget_settled();
        }
    }

    fn fence(&mut self, warp: usize, lanes: u32, fence: Fence) {
        let ordering = &mut self.shadow.ordering;
        let [acquires, releases] = match fence {
            Fence::Memory(order, space) => match order.proxy {
                Proxy::Generic => [order.acquires, order.releases],
                Proxy::Async if space != MemorySpace::Global => return ordering.fence_proxy(warp, lanes),
                _ => return,
            },
            Fence::AfterThreadSync => [true, false],
            Fence::BeforeThreadSync => [false, true],
            Fence::Wgmma => return,
        };
        if acquires {
            ordering.acquire_observed(warp, lanes);
        }
        if releases {
            ordering.prepare_release(warp, lanes);
        }
    }

    /// A strong access may be to a flag, by which one thread tells another what it has done.
    fn use_flag(&mut self, warp: usize, lane: usize, address: u64, touch: &Touch) {
        if touch.access == Access::Load || touch.route == Route::Exchange {
            self.shadow.ordering.observe(warp, lane, address, touch.order);
        }
        if touch.access != Access::Load {
            self.shadow.ordering.publish(warp, lane, address, touch.order);
        }
    }

    #[inline(always)]
    fn access(&mut self, footprint: &Footprint, touch: &Touch, scene: &mut Scene) -> Step {
        let role = match touch.route {
            Route::Matrix | Route::Warp | Route::Dealloc => Role::Warp,
            Route::Queued { queue, lane } => {
                Role::Agent { lane, agent: self.shadow.ordering.agent(queue), in_order: queue.kind != Queue::Mbarrier }
            }
            _ => Role::Lanes,
        };
        let who = Accessor { warp: scene.origin.warp, pc: scene.origin.pc, role, is_strong: touch.order.is_strong };
        let (now, checked) = (self.shadow.ordering.now, self.check(&who, footprint, touch, scene));
        if let Some((lane, offset)) = self.shadow.blank_read.take().filter(|_| scene.suspicion.is_none()) {
            *scene.suspicion = Some(explain::at_cell(
                scene,
                FaultKind::Uninitialized,
                (&who, lane, offset),
                "reads",
                "which nothing has written",
            ));
        }
        if let Err(found) = checked {
            return self.report(&who, footprint, touch, found, scene);
        }
        let machine = scene.machine;
        let is_by_lanes = role == Role::Lanes && touch.route != Route::Mbarrier;
        // A flag is written while its reader waits for it, though the flag need not tell it so.
        if machine.geometry.blocks_per_cluster > 1 && is_by_lanes && !(who.is_strong && touch.access == Access::Store) {
            self.visits.add(machine, &who, footprint, verb(touch.access), now);
        }
        if touch.order.proxy == Proxy::Async
            && touch.access == Access::Load
            && let Some(found) = self.shadow.unproxied_write(&who, footprint)
        {
            let fault = explain::missing_proxy_fence(scene, &who, found);
            // Shipped kernels feed `wgmma` by `cp.async` with no fence.
            let Some(Detail::CopyAsync(_)) = machine.program.any_detail(found.0.pc) else { return Err(fault) };
            scene.warn(&fault.message);
        }
        Ok(())
    }

    /// A race is a fault, unless all that it lacks is a fence between a relaxed wait and asynchronous work. The ISA
    /// requires one, but shipped kernels do without.
    #[cold]
    fn report(
        &mut self,
        who: &Accessor,
        footprint: &Footprint,
        touch: &Touch,
        found: (Hazard, usize, u32),
        scene: &mut Scene,
    ) -> Step {
        let (Hazard::Unfinished(other) | Hazard::Unordered(other)) = &found.0;
        let (ordering, lane) = (&mut self.shadow.ordering, who.lane(found.1));
        let wait = self.relaxed_waits.get(&who.warp).filter(|_| ordering.has_seen(who.warp, lane, other));
        let arrival = self.relaxed_arrivals.get(&(other.owner as usize)).filter(|(time, _)| *time > other.time);
        let relaxed = wait.map(|&pc| Relaxed::Wait(pc)).or(arrival.map(|&(_, pc)| Relaxed::Arrival(pc)));
        let is_excused = wait.is_some() && matches!(who.role, Role::Agent { .. });
        let fault = explain::race(
            scene,
            who,
            if touch.route == Route::Dealloc { "frees" } else { verb(touch.access) },
            found,
            relaxed,
        );
        if !is_excused {
            return Err(fault);
        }
        scene.warn(&fault.message);
        ordering.acquire_observed(who.warp, 1 << lane);
        self.observe(&Event::Shared(footprint, *touch), scene)
    }

    #[inline(always)]
    fn check(&mut self, who: &Accessor, footprint: &Footprint, touch: &Touch, scene: &Scene) -> Checked {
        let (shadow, size, mut left) = (&mut self.shadow, footprint.size, footprint.lanes);
        match (touch.access, touch.route) {
            (Access::Load, _) if !who.is_strong => return shadow.read(who, footprint, touch.used_words),
            (Access::Load, _) => shadow.read(who, footprint, touch.used_words)?,
            (Access::Atomic, Route::Mbarrier) => {
                return shadow.check_read(who, lanes::first(left), footprint.lowest, size, 0);
            }
            (_, Route::Queued { .. } | Route::Dealloc) => {
                return shadow.write_ranges(who, footprint, touch.route == Route::Dealloc);
            }
            (Access::Store, Route::Lanes) if !who.is_strong => left &= !shadow.write_settled(who, footprint),
            (_, Route::CopyLanding) => {}
            _ => shadow.enter_reads(footprint.lowest..footprint.end),
        }
        lanes::each(left).try_for_each(|lane| self.check_lane(who, footprint, lane, touch, scene))
    }

    #[inline(never)]
    fn check_lane(
        &mut self,
        who: &Accessor,
        footprint: &Footprint,
        lane: usize,
        touch: &Touch,
        scene: &Scene,
    ) -> Checked {
        let (offset, size, mut words) = (footprint.offsets[lane], footprint.size, [[0u32; 8]; 2]);
        let [of_new, of_old] = &mut words;
        let new = stored_by(lane, size, touch.stored, scene, of_new);
        // An earlier lane of this instruction may have written there.
        let before = footprint.lanes & !(ALL << lane) & lanes::mask(|other| footprint.offsets[other] == offset);
        let old = match (touch.stored, before.checked_ilog2()) {
            (Stored::Unknown, _) => &[],
            (_, Some(other)) => stored_by(other as usize, size, touch.stored, scene, of_old),
            (_, None) => &bytemuck::cast_slice(scene.memory)[offset as usize..][..size as usize],
        };
        match (touch.access, touch.route) {
            (Access::Load, _) => {}
            (_, Route::CopyIssue) => self.shadow.start_copy(who, lane, offset, size)?,
            (_, Route::CopyLanding) => self.shadow.land_copy(who, lane, offset, old, new)?,
            (Access::Atomic, _) => {
                self.shadow.check_read(who, lane, offset, size, touch.used_words)?;
                self.shadow.write(who, lane, offset, old, new)?;
            }
            (Access::Store, _) => self.shadow.write(who, lane, offset, old, new)?,
        }
        if who.is_strong {
            self.use_flag(who.warp, lane, offset.into(), touch);
        }
        Ok(())
    }
}

/// The bytes that a lane stores, which may be put into `room`.
fn stored_by<'a>(lane: usize, size: u32, stored: Stored<'a>, scene: &Scene, room: &'a mut [u32; 8]) -> &'a [u8] {
    match stored {
        Stored::Bytes(bytes, stride) => return &bytes[lane * stride..][..size as usize],
        Stored::Rows(rows) => room.iter_mut().zip(rows).for_each(|(word, &slot)| *word = scene.registers[slot][lane]),
        Stored::Unknown => {}
    }
    &bytemuck::bytes_of(room)[..size as usize]
}
