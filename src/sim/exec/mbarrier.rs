//! mbarriers. Their state is kept beside shared memory, since its bits are the hardware's secret.
//!
//! Asynchronous work that signals an mbarrier is held back until some thread tests that mbarrier.

use super::place::{Place, Request};
use super::state::Polled;
use super::{ClusterState, Executor};
use crate::isa::Access;
use crate::lanes::{self, Slot};
use crate::layout::swizzle::CHUNK_BYTES;
use crate::sim::fault::{FaultKind, Step};
use crate::sim::grid::Machine;
use crate::sim::program::{Pointer, Value};
use crate::sim::race::{Agent, Clock, Role};
use crate::text::{counted, quoted};

const MAX_COUNT: u32 = (1 << 20) - 1;
/// Work beyond this is not held back, so that a loop without waits cannot fill the host's memory.
const MAX_DEFERRED: usize = 1024;

#[derive(Debug, Clone, Copy)]
pub(in crate::sim) enum MbarrierAction {
    Initialise {
        count: Slot,
    },
    Invalidate,
    Expect {
        bytes: Slot,
    },
    Complete {
        bytes: Slot,
    },
    Arrive {
        state: Value,
        count: Slot,
        bytes: Slot,
        leaves: bool,
    },
    /// `is_extra` if the mbarrier's count does not include this arrival.
    ArriveAfterCopies {
        is_extra: bool,
    },
    Test {
        done: Slot,
        parity: Slot,
    },
}

#[derive(Debug)]
pub(in crate::sim) struct Mbarrier {
    pub(in crate::sim) pointer: Pointer,
    pub(in crate::sim) action: MbarrierAction,
}

/// What happens when asynchronous work completes.
#[derive(Debug)]
pub(super) enum Deferred {
    /// A lane's first so many `cp.async` land, and it arrives.
    Copies { warp: usize, lane: usize, issued: u64 },
    /// A bulk copy that was issued before `time` lands at these offsets, and its bytes are counted.
    Chunks { chunks: Vec<u32>, data: Vec<u8>, time: u32 },
}

#[derive(Debug, Default)]
pub(super) struct MbarrierState {
    expected: u32,
    pending: i64,
    pending_bytes: i64,
    phase: u32,
    /// What the threads that have arrived so far know.
    pub(super) arriving: Clock,
    completed: Clock,
    deferred: Vec<Deferred>,
}

impl MbarrierState {
    fn update(&mut self, arrivals: i64, bytes: i64) {
        (self.pending, self.pending_bytes) = (self.pending - arrivals, self.pending_bytes + bytes);
        if (self.pending, self.pending_bytes) == (0, 0) {
            (self.phase, self.pending) = (self.phase.wrapping_add(1), self.expected.into());
            self.completed.clone_from(&self.arriving);
        }
    }
}

impl Executor<'_> {
    /// The offset of a lane's mbarrier, which has been initialised.
    pub(super) fn find_mbarrier(&mut self, request: Request) -> Step<u32> {
        let (offset, lane) = (self.locate_shared(request)?, request.lane);
        if !self.state.mbarriers.contains_key(&offset) {
            let why = |_| "where no mbarrier is initialised; a barrier must follow `mbarrier.init`".to_owned();
            return Err(self.access_fault(FaultKind::Uninitialized, request, why));
        }
        let who = self.accessor(Role::Lanes, true);
        let checked = self.state.detector.as_mut().map_or(Ok(()), |it| it.check_read(&who, lane, offset, 8, 0));
        checked.map(|()| offset).map_err(|found| self.hazard(&who, Access::Atomic, found))
    }

    pub(super) fn mbarrier_at(&mut self, offset: u32) -> &mut MbarrierState {
        self.state.mbarriers.entry(offset).or_default()
    }

    /// Lets those who pass the mbarrier's phase know what these lanes have done.
    fn release_to(&mut self, offset: u32, warp: usize, lanes: u32) {
        if let (Some(detector), Some(state)) = (&mut self.state.detector, self.state.mbarriers.get_mut(&offset)) {
            detector.ordering.release(warp, lanes, &mut state.arriving);
        }
    }

    pub(super) fn mbarrier(&mut self, &Mbarrier { pointer, action }: &Mbarrier, mut lanes: u32) -> Step {
        while lanes != 0 {
            let lane = lanes::first(lanes);
            let mut served = 1 << lane;
            if let MbarrierAction::Initialise { count } = action {
                self.initialise_mbarrier(pointer, lane, self.registers[count][lane])?;
            } else if let MbarrierAction::Test { done, parity } = action {
                let key = |lane: usize| (pointer.base.get(self.registers, lane), self.registers[parity][lane] & 1);
                served = lanes & lanes::mask(|other| key(other) == key(lane));
                let offset = self.find_mbarrier(self.request(pointer, lane, 8, Access::Atomic))?;
                let is_done = self.test_mbarrier(offset, served, self.registers[parity][lane])?;
                lanes::assign(&mut self.registers[done], served, [is_done.into(); 32]);
            } else {
                let offset = self.find_mbarrier(self.request(pointer, lane, 8, Access::Atomic))?;
                self.change_mbarrier(offset, lane, action)?;
                self.state.activity.progressed = true;
            }
            lanes &= !served;
        }
        Ok(())
    }

    fn initialise_mbarrier(&mut self, pointer: Pointer, lane: usize, count: u32) -> Step {
        let offset = self.locate_shared(self.request(pointer, lane, 8, Access::Store))?;
        if !(1..=MAX_COUNT).contains(&count) {
            return Err(self.fault(FaultKind::Trap, lane, format!("an mbarrier counts 1 to {MAX_COUNT}, not {count}")));
        }
        self.prepare_write(offset, offset + 8);
        self.write(&self.accessor(Role::Lanes, false), lane, Place::Shared(offset), &u64::from(count).to_le_bytes())?;
        self.state
            .mbarriers
            .insert(offset, MbarrierState { expected: count, pending: count.into(), ..Default::default() });
        self.state.activity.progressed = true;
        Ok(())
    }

    fn change_mbarrier(&mut self, offset: u32, lane: usize, action: MbarrierAction) -> Step {
        let registers = &self.registers;
        let value = |slot: Slot| i64::from(registers[slot][lane]);
        match action {
            MbarrierAction::Expect { bytes } | MbarrierAction::Complete { bytes } => {
                let bytes = if matches!(action, MbarrierAction::Expect { .. }) { value(bytes) } else { -value(bytes) };
                self.mbarrier_at(offset).update(0, bytes);
            }
            MbarrierAction::Arrive { state, count, bytes, leaves } => {
                let (count, bytes) = (value(count), value(bytes));
                // An arrival that is meant for the next phase shows that this one's work must be over.
                if self.mbarrier_at(offset).pending < count {
                    self.finish_deferred(offset)?;
                }
                self.release_to(offset, self.index, 1 << lane);
                let mbarrier = self.mbarrier_at(offset);
                let (phase, pending) = (mbarrier.phase, mbarrier.pending);
                if pending < count {
                    let message = format!("{count} more arrive at an mbarrier whose phase lacks only {pending}");
                    return Err(self.fault(FaultKind::Trap, lane, message));
                } else if leaves {
                    mbarrier.expected = mbarrier.expected.saturating_sub(count as u32);
                }
                mbarrier.update(count, bytes);
                state.set(self.registers, lane, (pending as u64) << 32 | u64::from(phase));
            }
            MbarrierAction::ArriveAfterCopies { is_extra } => {
                self.mbarrier_at(offset).pending += i64::from(is_extra);
                let issued = self.state.copies.get(&self.index).map_or(0, |queue| queue.issued);
                self.defer(offset, Deferred::Copies { warp: self.index, lane, issued })?;
            }
            _ => {
                self.finish_deferred(offset)?;
                self.state.mbarriers.remove(&offset);
            }
        }
        Ok(())
    }

    fn test_mbarrier(&mut self, offset: u32, lanes: u32, parity: u32) -> Step<bool> {
        let is_done = |this: &mut Self| (this.mbarrier_at(offset).phase ^ parity) & 1 == 1;
        if !is_done(self) {
            self.finish_deferred(offset)?;
        }
        let is_done = is_done(self);
        if !is_done {
            (self.is_spinning, self.warp.last_poll) = (true, (self.pc, Polled::Mbarrier(offset)));
        } else if let (Some(detector), Some(state)) = (&mut self.state.detector, self.state.mbarriers.get(&offset)) {
            detector.ordering.acquire(self.index, lanes, &state.completed);
        }
        Ok(is_done)
    }

    pub(super) fn defer(&mut self, offset: u32, work: Deferred) -> Step {
        self.state.activity.progressed = true;
        let deferred = &mut self.mbarrier_at(offset).deferred;
        deferred.push(work);
        if deferred.len() > MAX_DEFERRED { self.finish_deferred(offset) } else { Ok(()) }
    }

    /// Finishes the work that was held back, as far as the end of the current phase.
    fn finish_deferred(&mut self, offset: u32) -> Step {
        let phase = self.mbarrier_at(offset).phase;
        let mut deferred = std::mem::take(&mut self.mbarrier_at(offset).deferred).into_iter();
        while self.mbarrier_at(offset).phase == phase
            && let Some(work) = deferred.next()
        {
            self.state.activity.progressed = true;
            match work {
                Deferred::Copies { warp, lane, issued } => {
                    self.land_copies(warp, |copy, _| if copy.serial < issued { 1 << lane } else { 0 })?;
                    self.release_to(offset, warp, 1 << lane);
                    self.mbarrier_at(offset).update(1, 0);
                }
                Deferred::Chunks { chunks, data, time } => {
                    for (chunk, bytes) in chunks.into_iter().zip(data.chunks(CHUNK_BYTES as usize)) {
                        self.state.bytes_mut(chunk, bytes.len()).copy_from_slice(bytes);
                    }
                    self.announce_work(offset, Agent::Mbarrier(offset), time);
                    self.mbarrier_at(offset).update(0, -(data.len() as i64));
                }
            }
        }
        self.mbarrier_at(offset).deferred = deferred.collect();
        Ok(())
    }

    /// Lets those who pass the mbarrier's phase know of an agent's work before `time`.
    fn announce_work(&mut self, offset: u32, agent: Agent, time: u32) {
        if let Some(agent) = self.ordering().map(|ordering| ordering.agent(agent)) {
            self.mbarrier_at(offset).arriving.advance(agent, lanes::ALL, time);
        }
    }

    /// Arrives on behalf of all that an agent has been given so far.
    pub(super) fn arrive_after(&mut self, request: Request, agent: Agent) -> Step {
        let offset = self.find_mbarrier(request)?;
        self.release_to(offset, self.index, 1 << request.lane);
        let time = self.ordering().map_or(0, |ordering| ordering.tick());
        self.announce_work(offset, agent, time);
        self.mbarrier_at(offset).update(1, 0);
        Ok(())
    }

    /// Counts bytes that a lane has just stored.
    pub(super) fn signal_bytes(&mut self, pointer: Pointer, lane: usize, bytes: u32) -> Step {
        let offset = self.find_mbarrier(self.request(pointer, lane, 8, Access::Atomic))?;
        self.release_to(offset, self.index, 1 << lane);
        self.mbarrier_at(offset).update(0, -i64::from(bytes));
        self.state.activity.progressed = true;
        Ok(())
    }
}

impl ClusterState {
    pub(super) fn describe_mbarrier(&self, machine: &Machine, offset: u32) -> String {
        let address = offset % machine.shared_stride;
        let (Some(state), Some(region)) = (self.mbarriers.get(&offset), machine.shared.nearest(address)) else {
            return "for an mbarrier".to_owned();
        };
        let (place, arrivals) = (address - region.start, counted(state.pending.max(0) as usize, "arrival"));
        let bytes = match state.pending_bytes {
            0 => String::new(),
            1.. => format!(" and {} bytes", state.pending_bytes),
            _ => format!(" and has had {} bytes more than it expects", -state.pending_bytes),
        };
        let (name, phase) = (quoted(&region.name), state.phase);
        format!("for the mbarrier at byte {place} of {name}, whose phase {phase} lacks {arrivals}{bytes}")
    }
}
