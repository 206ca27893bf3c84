//! What barriers, fences and waits let threads know.

use super::Races;
use super::clock::{Clock, Layer};
use crate::isa::{Proxy, Queue, Scope};
use crate::lanes::{self, ALL};
use crate::sim::event::{Barrier, Event, Fence, QueueId};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::observers::Scene;
use crate::sim::program::Probe;
use crate::types::MemorySpace;

/// What the threads know that have arrived at a barrier: so far, and when its last phase was complete.
#[derive(Default)]
pub(super) struct Phases {
    arriving: Clock,
    completed: Clock,
}

impl Races {
    pub(super) fn synchronise(&mut self, event: &Event, scene: &mut Scene) -> Step {
        let (warp, ordering) = (scene.origin.warp, &mut self.shadow.ordering);
        match *event {
            Event::Fence { lanes, fence } => self.fence(warp, lanes, fence),
            Event::WarpBarrier { lanes } => ordering.synchronise(warp, lanes),
            Event::Reset(barrier) => _ = self.barriers.remove(&barrier),
            Event::Arrive { barrier, lanes, is_relaxed, scope } => {
                self.arrive(barrier, lanes, Some(scope).filter(|_| !is_relaxed), scene);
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
                ordering.see(warp, lanes, Scope::Cta, &self.barriers.entry(barrier).or_default().completed);
                self.relaxed_waits.insert(warp, scene.origin.pc);
            }
            Event::Pass { barrier, lanes, .. } => {
                ordering.acquire(warp, lanes, &self.barriers.entry(barrier).or_default().completed)
            }
            Event::Release { barrier, warps, is_for_all } => self.release(barrier, warps, is_for_all, scene),
            Event::Commit(queue) => self.commits.entry(queue).or_default().push(ordering.tick()),
            Event::Wait { queue, groups, lanes } => {
                let work = ordering.work(queue, self.commits[&queue][groups - 1]);
                ordering.acquire(warp, lanes, &work);
            }
            // The hardware waits for a load before its value is used.
            Event::Probe(Probe::UsesLoaded, lanes) => {
                let now = ordering.tick();
                let loads = ordering.work(QueueId::new(Queue::TmemMoves, warp), now);
                ordering.acquire(warp, lanes, &loads.into_layer(Layer::InPractice));
            }
            Event::Signal { queue, groups, barrier } => self.barriers.entry(barrier).or_default().arriving.own.advance(
                ordering.agent(queue),
                ALL,
                self.commits[&queue][groups - 1],
            ),
            _ => {}
        }
        Ok(())
    }

    /// It `releases` at a scope, unless it is relaxed.
    fn arrive(&mut self, barrier: Barrier, lanes: u32, releases: Option<Scope>, scene: &Scene) {
        let (machine, warp, ordering) = (scene.machine, scene.origin.warp, &mut self.shadow.ordering);
        let is_remote = match barrier {
            Barrier::Named { .. } => false,
            Barrier::Cluster => machine.geometry.blocks_per_cluster > 1,
            Barrier::Mbarrier(offset) => {
                (offset / machine.shared_stride) as usize != warp / machine.geometry.warps_per_block
            }
        };
        // The pipelines of shipped kernels pass tiles between blocks at the scope `.cta`.
        let has_pipeline = machine.program.queues.iter().any(|&queue| queue != Queue::Copies);
        let needed = if is_remote && !has_pipeline { Scope::Cluster } else { Scope::Cta };
        let arriving = &mut self.barriers.entry(barrier).or_default().arriving;
        if releases >= Some(needed) {
            return ordering.release(warp, lanes, arriving);
        }
        ordering.release_fenced(warp, lanes, needed, arriving);
        if needed == Scope::Cluster {
            let mut narrow = Clock::default();
            match releases {
                Some(_) => ordering.release(warp, lanes, &mut narrow),
                None => _ = ordering.release_fenced(warp, lanes, Scope::Cta, &mut narrow),
            }
            arriving.join(&narrow.into_layer(Layer::InPractice));
        }
        if releases.is_none() {
            self.relaxed_arrivals.insert(warp, (ordering.tick(), scene.origin.pc));
            self.visits.excuse(warp, lanes);
        }
    }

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
        lanes::each(waiting).for_each(|warp| clock.own.advance(first + warp, ALL, now));
        lanes::each(waiting).for_each(|warp| ordering.acquire(first + warp, ALL, &clock));
        if geometry.blocks_per_cluster == 1 && waiting.count_ones() == running && is_for_all {
            self.shadow.forget_settled();
        }
    }

    fn fence(&mut self, warp: usize, lanes: u32, fence: Fence) {
        let ordering = &mut self.shadow.ordering;
        let (acquires, releases, scope) = match fence {
            Fence::Memory(order, space) => match (order.proxy, space) {
                (Proxy::Generic, _) => (order.acquires, order.releases, order.scope.unwrap_or(Scope::Gpu)),
                (Proxy::TensorMap, _) if order.acquires => {
                    return ordering.fence_proxy(warp, lanes, &[Layer::TensorMapProxy]);
                }
                (Proxy::Async, MemorySpace::Global) => return ordering.fence_proxy(warp, lanes, &[Layer::GlobalProxy]),
                (Proxy::Async, _) if space.is_shared() => {
                    return ordering.fence_proxy(warp, lanes, &[Layer::SharedProxy]);
                }
                (Proxy::Async, _) => {
                    return ordering.fence_proxy(warp, lanes, &[Layer::SharedProxy, Layer::GlobalProxy]);
                }
                _ => return,
            },
            Fence::AfterThreadSync => (true, false, Scope::Cluster),
            Fence::BeforeThreadSync => (false, true, Scope::Cluster),
            Fence::Wgmma => return,
        };
        if acquires {
            ordering.acquire_observed(warp, lanes, scope);
        }
        if releases {
            ordering.prepare_release(warp, lanes, scope);
        }
    }
}
