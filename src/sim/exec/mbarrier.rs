//! mbarriers. Their state is kept beside shared memory, since its bits are the hardware's secret.
//!
//! Asynchronous work that signals an mbarrier is held back until some thread tests that mbarrier.

use super::place::{Place, Request};
use super::state::Polled;
use super::{ClusterState, Executor};
use crate::isa::{Access, MemoryOrder, Queue, Scope};
use crate::lanes::{self, Slot};
use crate::layout::swizzle::CHUNK_BYTES;
use crate::names::variable_name;
use crate::sim::event::{Barrier, Cue, Event, Footprint, Note, Origin, QueueId, Route, Stored, Touch};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::machine::Machine;
use crate::sim::program::{Pointer, WideSlot};
use crate::sim::recording::MbarrierPhase;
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
        state: WideSlot,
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
    /// A bulk copy lands at these offsets, and its bytes are counted. It is the last of so many groups of its queue.
    Chunks { chunks: Vec<u32>, data: Vec<u8>, groups: usize },
}

#[derive(Debug, Default)]
pub(super) struct MbarrierState {
    expected: u32,
    pending: i64,
    pending_bytes: i64,
    phase: u32,

    deferred: Vec<Deferred>,
}

impl Executor<'_> {
    /// The offset of a lane's mbarrier, which has been initialised.
    pub(super) fn find_mbarrier(&mut self, request: Request) -> Step<u32> {
        let (offset, lane) = (self.locate_shared(request)?, request.lane);
        if !self.state.mbarriers.contains_key(&offset) {
            let why = |_| "where no mbarrier is initialised; a barrier must follow `mbarrier.init`".to_owned();
            return Err(self.access_fault(FaultKind::Uninitialized, request, why));
        }
        let touch = Touch::new(Access::Atomic, Route::Mbarrier, MemoryOrder::default().made_strong());
        self.emit(Event::Shared(&Footprint::of_lane(lane, offset, 8), &touch)).map(|()| offset)
    }

    pub(super) fn mbarrier_at(&mut self, offset: u32) -> &mut MbarrierState {
        self.state.mbarriers.entry(offset).or_default()
    }

    fn update_mbarrier(&mut self, offset: u32, arrivals: i64, bytes: i64) -> Step {
        let state = self.mbarrier_at(offset);
        (state.pending, state.pending_bytes) = (state.pending - arrivals, state.pending_bytes + bytes);
        if (state.pending, state.pending_bytes) != (0, 0) {
            return self.note_mbarrier(offset);
        }
        (state.phase, state.pending) = (state.phase.wrapping_add(1), state.expected.into());
        self.note_mbarrier(offset)?;
        self.emit(Event::Complete(Barrier::Mbarrier(offset)))
    }

    fn note_mbarrier(&mut self, offset: u32) -> Step {
        self.note(|this| {
            let &mut MbarrierState { expected, pending, pending_bytes, phase, .. } = this.mbarrier_at(offset);
            Note::Mbarrier(MbarrierPhase { offset, phase, expected, pending, pending_bytes })
        })
    }

    /// For asynchronous work, whose arrival always releases.
    fn announce_arrival(&mut self, offset: u32, warp: usize, lane: usize) -> Step {
        self.emit_for(
            Origin { warp, pc: self.pc },
            Event::Arrive {
                barrier: Barrier::Mbarrier(offset),
                lanes: 1 << lane,
                is_relaxed: false,
                scope: Scope::Cluster,
            },
        )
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
        let (bytes, touch) =
            (u64::from(count).to_le_bytes(), Touch::new(Access::Store, Route::Mbarrier, MemoryOrder::default()));
        self.emit(Event::Shared(&Footprint::of_lane(lane, offset, 8), &touch.storing(Stored::Bytes(&bytes, 0))))?;
        self.emit(Event::Reset(Barrier::Mbarrier(offset)))?;
        self.write(Place::Shared(offset), &bytes);
        self.state
            .mbarriers
            .insert(offset, MbarrierState { expected: count, pending: count.into(), ..Default::default() });
        self.state.activity.progressed = true;
        self.note_mbarrier(offset)
    }

    fn change_mbarrier(&mut self, offset: u32, lane: usize, action: MbarrierAction) -> Step {
        let registers = &self.registers;
        let value = |slot: Slot| i64::from(registers[slot][lane]);
        match action {
            MbarrierAction::Expect { bytes } | MbarrierAction::Complete { bytes } => {
                let bytes = if matches!(action, MbarrierAction::Expect { .. }) { value(bytes) } else { -value(bytes) };
                self.update_mbarrier(offset, 0, bytes)?;
            }
            MbarrierAction::Arrive { state, count, bytes, leaves } => {
                let (count, bytes) = (value(count), value(bytes));
                // An arrival that is meant for the next phase shows that this one's work must be over.
                if self.mbarrier_at(offset).pending < count {
                    self.finish_deferred(offset)?;
                }
                self.emit(Event::Arrive {
                    barrier: Barrier::Mbarrier(offset),
                    lanes: 1 << lane,
                    is_relaxed: self.is_relaxed(),
                    scope: self.order().scope.unwrap_or(Scope::Cta),
                })?;
                let mbarrier = self.mbarrier_at(offset);
                let (phase, pending) = (mbarrier.phase, mbarrier.pending);
                if pending < count {
                    let message = format!("{count} more arrive at an mbarrier whose phase lacks only {pending}");
                    return Err(self.fault(FaultKind::Trap, lane, message));
                } else if leaves {
                    mbarrier.expected = mbarrier.expected.saturating_sub(count as u32);
                }
                self.update_mbarrier(offset, count, bytes)?;
                state.set(self.registers, lane, (pending as u64) << 32 | u64::from(phase));
            }
            MbarrierAction::ArriveAfterCopies { is_extra } => {
                self.mbarrier_at(offset).pending += i64::from(is_extra);
                let issued = self.state.copies.get(&self.index).map_or(0, |queue| queue.issued);
                self.cue(Cue::Promise(offset))?;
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
            (self.turn.is_spinning, self.warp.last_poll) = (true, (self.pc, Polled::Mbarrier(offset)));
            self.cue(Cue::FailedTest)?;
        } else {
            self.emit(Event::Pass { barrier: Barrier::Mbarrier(offset), lanes, is_relaxed: self.is_relaxed() })?;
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
                    self.announce_arrival(offset, warp, lane)?;
                    self.update_mbarrier(offset, 1, 0)?;
                }
                Deferred::Chunks { chunks, data, groups } => {
                    let memory = bytemuck::cast_slice_mut::<u32, u8>(&mut self.state.memory)
                        .as_chunks_mut::<{ CHUNK_BYTES as usize }>()
                        .0;
                    chunks
                        .iter()
                        .zip(data.as_chunks().0)
                        .for_each(|(chunk, bytes)| memory[(chunk / CHUNK_BYTES) as usize] = *bytes);
                    self.note(|_| Note::Landed(&chunks))?;
                    let queue = QueueId::new(Queue::Mbarrier, offset as usize);
                    self.emit(Event::Signal { queue, groups, barrier: Barrier::Mbarrier(offset) })?;
                    self.update_mbarrier(offset, 0, -(data.len() as i64))?;
                }
            }
        }
        self.mbarrier_at(offset).deferred = deferred.collect();
        Ok(())
    }

    /// Arrives on behalf of all that a queue has been given so far.
    pub(super) fn arrive_after(&mut self, request: Request, queue: QueueId) -> Step {
        let offset = self.find_mbarrier(request)?;
        self.announce_arrival(offset, self.index, request.lane)?;
        let groups = self.commit(queue)?;
        self.emit(Event::Signal { queue, groups, barrier: Barrier::Mbarrier(offset) })?;
        self.update_mbarrier(offset, 1, 0)
    }

    /// Counts bytes that a lane has just stored.
    pub(super) fn signal_bytes(&mut self, pointer: Pointer, lane: usize, bytes: u32) -> Step {
        let offset = self.find_mbarrier(self.request(pointer, lane, 8, Access::Atomic))?;
        self.state.activity.progressed = true;
        self.announce_arrival(offset, self.index, lane)?;
        self.update_mbarrier(offset, 0, -i64::from(bytes))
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
        let (name, phase) = (quoted(&variable_name(&region.name)), state.phase);
        format!("for the mbarrier at byte {place} of {name}, whose phase {phase} lacks {arrivals}{bytes}")
    }
}
