//! The barriers of a block and of a cluster, and what the end of a thread means for them.

use super::{ClusterState, Executor, Flow};
use crate::isa::Scope;
use crate::lanes::{self, ALL, Slot};
use crate::sim::event::{self, Event, Origin};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::machine::Machine;
use crate::sim::program::Detail;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum Vote {
    Count,
    All,
    Any,
}

#[derive(Debug)]
pub(in crate::sim) struct Barrier {
    pub(in crate::sim) number: Slot,
    pub(in crate::sim) threads: Option<Slot>,
    /// Whether it promises that all threads execute the same instruction.
    pub(in crate::sim) is_aligned: bool,
    pub(in crate::sim) waits: bool,
    /// For `bar.red`, with its result and its predicate.
    pub(in crate::sim) vote: Option<(Vote, Slot, Slot)>,
}

/// One of a block's sixteen barriers. It counts whole warps.
#[derive(Debug, Default)]
pub(super) struct NamedBarrier {
    arrived_threads: u32,
    /// `None` for all threads that have not ended.
    expected_threads: Option<u32>,
    /// A bit for each warp of the block.
    waiting_warps: u32,
    votes: [u32; 2],
}

impl NamedBarrier {
    pub(super) fn is_in_use(&self) -> bool {
        self.arrived_threads > 0
    }
}

#[derive(Debug, Default)]
pub(super) struct ClusterBarrier {
    /// For each warp, the lanes that have arrived in the current phase. It is empty until some have.
    arrived: Vec<u32>,
    /// For each warp, the lanes whose arrival's phase is complete.
    passed: Vec<u32>,
}

impl<'a> Executor<'a> {
    fn barrier_at(&self, pc: u32) -> Option<&'a Barrier> {
        if let Detail::Barrier(barrier) = self.machine.program.detail(pc) { Some(barrier) } else { None }
    }

    /// Every lane waits. If all are at the same barrier, by whichever instructions, the warp arrives there.
    pub(super) fn try_arrive(&mut self, barrier: &Barrier, lanes: u32) -> Step {
        let (lane, mut votes, mut waits) = (lanes::first(lanes), [0, self.live().count_ones()], false);
        let number = self.registers[barrier.number][lane];
        for (pc, lanes) in self.warp.groups(self.live()) {
            let Some(other) = self.barrier_at(pc) else { return Ok(()) };
            let numbers = &self.registers[other.number];
            if lanes::mask(|lane| numbers[lane] != number) & lanes != 0 {
                return Ok(());
            }
            waits |= other.waits;
            if let Some((_, _, predicate)) = other.vote {
                votes[0] += (lanes::mask(|lane| self.registers[predicate][lane] != 0) & lanes).count_ones();
            }
        }
        let warps = self.machine.geometry.warps_per_block;
        let threads = barrier.threads.map(|slot| self.registers[slot][lane]);
        if number > 15 || threads.is_some_and(|threads| threads % 32 != 0) {
            let message = "a barrier's number must be 0 to 15, and its count of threads a multiple of 32";
            return Err(self.fault(FaultKind::Trap, lane, message));
        }
        let state = &mut self.state.barriers[self.rank][number as usize];
        state.arrived_threads += 32;
        state.expected_threads = threads.filter(|&threads| threads != 0 && threads as usize != 32 * warps);
        state.waiting_warps |= u32::from(waits) << (self.index % warps);
        state.votes = [state.votes[0] + votes[0], state.votes[1] + votes[1]];
        let barrier = event::Barrier::Named { rank: self.rank, number: number as usize };
        if self.is_observed() {
            for (pc, lanes) in self.warp.groups(self.live()) {
                self.emit_for(Origin { warp: self.index, pc }, Event::Reach { barrier, lanes })?;
            }
        }
        self.emit(Event::Arrive { barrier, lanes: ALL, is_relaxed: false, scope: Scope::Cta })?;
        self.state.activity.progressed = true;
        self.warp.has_arrived = true;
        if !waits {
            self.state.released[self.index] = Some(votes);
        }
        self.try_complete(number as usize)?;
        self.leave_barrier();
        Ok(())
    }

    fn try_complete(&mut self, number: usize) -> Step {
        let geometry = &self.machine.geometry;
        let warps = self.rank * geometry.warps_per_block..(self.rank + 1) * geometry.warps_per_block;
        let running = self.state.live[warps.clone()].iter().filter(|&&lanes| lanes != 0).count() as u32;
        let barrier = &mut self.state.barriers[self.rank][number];
        if !barrier.is_in_use() || barrier.arrived_threads < barrier.expected_threads.unwrap_or(32 * running) {
            return Ok(());
        }
        let NamedBarrier { waiting_warps, votes, expected_threads, .. } = std::mem::take(barrier);
        lanes::each(waiting_warps).for_each(|warp| self.state.released[warps.start + warp] = Some(votes));
        let barrier = event::Barrier::Named { rank: self.rank, number };
        self.emit(Event::Release { barrier, warps: waiting_warps, is_for_all: expected_threads.is_none() })
    }

    /// Goes on if the barrier at which the warp has arrived is complete.
    pub(super) fn leave_barrier(&mut self) {
        let Some([yes, voters]) = self.state.released[self.index].take() else { return };
        for (pc, lanes) in self.warp.groups(self.warp.waiting) {
            if let Some((vote, result, _)) = self.barrier_at(pc).and_then(|barrier| barrier.vote) {
                let value = match vote {
                    Vote::Count => yes,
                    Vote::All => (yes == voters).into(),
                    Vote::Any => (yes > 0).into(),
                };
                lanes::assign(&mut self.registers[result], lanes, [value; 32]);
            }
        }
        self.warp.has_arrived = false;
        self.warp.resume(self.warp.waiting);
    }

    pub(super) fn arrive_at_cluster_barrier(&mut self, lanes: u32) -> Step {
        let barrier = &mut self.state.cluster_barrier;
        barrier.arrived.resize(self.state.live.len(), 0);
        barrier.arrived[self.index] |= lanes;
        barrier.passed.get_mut(self.index).into_iter().for_each(|passed| *passed &= !lanes);
        self.emit(Event::Arrive {
            barrier: event::Barrier::Cluster,
            lanes,
            is_relaxed: self.is_relaxed(),
            scope: Scope::Cluster,
        })?;
        self.state.activity.progressed = true;
        self.try_complete_cluster_barrier()
    }

    fn try_complete_cluster_barrier(&mut self) -> Step {
        let (barrier, live) = (&mut self.state.cluster_barrier, &self.state.live);
        if barrier.arrived.is_empty() || live.iter().zip(&barrier.arrived).any(|(live, arrived)| live & !arrived != 0) {
            return Ok(());
        }
        barrier.passed = std::mem::take(&mut barrier.arrived);
        self.emit(Event::Complete(event::Barrier::Cluster))
    }

    pub(super) fn leave_cluster_barrier(&mut self, lanes: u32) -> Step {
        let barrier = &self.state.cluster_barrier;
        let lanes = lanes & barrier.passed.get(self.index).copied().unwrap_or(0);
        self.warp.resume(lanes);
        if lanes == 0 {
            Ok(())
        } else {
            self.emit(Event::Pass { barrier: event::Barrier::Cluster, lanes, is_relaxed: false })
        }
    }

    pub(super) fn exit(&mut self, lanes: u32) -> Step<Flow> {
        self.state.live[self.index] &= !lanes;
        self.state.activity.progressed = true;
        for number in 0..16 {
            if self.live() == 0 && self.state.barriers[self.rank][number].is_in_use() {
                self.try_complete(number)?;
            }
        }
        self.try_complete_cluster_barrier().map(|()| Flow::Moved)
    }
}

impl ClusterState {
    /// What a warp that has arrived at a barrier still waits for.
    pub(super) fn describe_barrier(&self, machine: &Machine, warp: usize) -> String {
        let warps = machine.geometry.warps_per_block;
        let running = self.live[warp / warps * warps..][..warps].iter().filter(|&&lanes| lanes != 0).count() as u32;
        let mut barriers = self.barriers[warp / warps].iter().enumerate();
        let found = barriers.find(|(_, barrier)| lanes::contains(barrier.waiting_warps, warp % warps));
        found.map_or_else(String::new, |(number, barrier)| {
            let (arrived, expected) = (barrier.arrived_threads, barrier.expected_threads.unwrap_or(32 * running));
            format!("for barrier {number}, which has {arrived} of its {expected} threads")
        })
    }
}
