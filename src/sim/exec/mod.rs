//! Executes one warp.

mod access;
mod alu;
mod atomic;
mod barrier;
mod bulk;
mod call;
mod collective;
mod copy;
mod explain;
mod fragments;
mod heap;
mod launch_control;
mod mbarrier;
mod mma;
mod number;
mod place;
mod printf;
mod quad_mma;
mod sparse;
mod state;
mod summation;
mod tcgen05_form;
mod tcgen05_mma;
mod tensor_box;
mod tensor_map;
mod tmem;
mod undefined;
mod wgmma;

pub(super) use atomic::{Atomic, Update};
pub(super) use barrier::{Barrier, Vote};
pub(super) use bulk::{BulkCopy, Remote};
pub(super) use call::{Call, Callee};
pub(super) use collective::{Collective, Exchange};
pub(super) use copy::CopyAsync;
pub(super) use fragments::{MatrixMove, MatrixShape, Tile};
pub(super) use launch_control::{CANCELLABLE, TryCancel};
pub(super) use mbarrier::{Mbarrier, MbarrierAction};
pub(super) use mma::{Accumulator, Arithmetic, Arrangement, Fragment, Mma, Scales};
pub(super) use quad_mma::QuadMma;
pub(super) use sparse::Metadata;
pub(super) use state::{ClusterState, Warp};
pub(super) use tcgen05_mma::{Tcgen05A, Tcgen05Mma};
pub(super) use tensor_box::BoxMode;
#[cfg(feature = "app")]
pub(crate) use tensor_map::decode_tensor_map;
pub(crate) use tensor_map::encode_tensor_map;
pub(super) use tensor_map::{MapChange, MapField};
pub(super) use tmem::{Tcgen05, TmemCopy, TmemMove};
pub(super) use wgmma::{SharedOperand, Wgmma, WgmmaA};

use super::Position;
use super::event::{Cue, Event, Note, Origin, QueueId};
use super::fault::{FaultKind, Step};
use super::machine::Machine;
use super::program::{Detail, Kind, WideSlot, ZERO};
use super::tally::Tally;
use crate::isa::MemoryOrder;
use crate::lanes::simd::Simd;
use crate::lanes::{self, ALL, Row};

/// Turns of loops before lanes let others run, in case they wait for them in a way that we do not recognise.
const TIME_SLICE: u32 = 4096;
/// The effort after which lanes let others run, so that a run's budget is looked at.
const BUDGET_SLICE: u64 = 1 << 17;
/// The effort of a warp's turn, and of an operation that is neither arithmetic nor a plain access.
const SLOW_PATH_EFFORT: u64 = 8;
/// How far `%clock` and `%globaltimer` advance with each instruction of the warp.
const TICKS_PER_STEP: u64 = 4;

/// Where the lanes that executed an operation go next.
enum Flow {
    Next,
    /// They stay until [`Executor::wake`] finds that they may go on.
    Wait,
    /// The operation has moved them.
    Moved,
    /// They go on when the run takes its next step.
    Pause,
}

#[inline(always)]
fn earliest(pcs: &Row, among: u32, simd: Simd) -> u32 {
    let mut candidates = [u32::MAX; 32];
    lanes::assign(&mut candidates, among, *pcs);
    simd.extremes(&candidates).0
}

pub(super) struct Executor<'a> {
    machine: &'a Machine<'a>,
    state: &'a mut ClusterState,
    tally: &'a mut Tally,
    /// The warp's number in its cluster.
    index: usize,
    /// Its block's number in its cluster.
    rank: usize,
    warp: &'a mut Warp,
    registers: &'a mut [Row],
    /// The operation being executed. Those that cannot fault do not set it.
    pc: u32,
    turn: Turn,
    /// Whether an operation may meet an undefined value.
    is_following: bool,
}

/// What lasts for one turn of a warp.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// Lanes that step aside until the warp's next turn.
    yielded: u32,
    /// Whether the running lanes have found, since their last turn of a loop, that they must still wait.
    is_spinning: bool,
    loops_left: u32,
    /// The count of steps beyond which they do so at once.
    last_step: u64,
    /// After a pause: the arguments with which [`Executor::run_together`] goes on.
    resume: Option<[u32; 3]>,
}

impl<'a> Executor<'a> {
    pub(super) fn new(
        machine: &'a Machine<'a>,
        state: &'a mut ClusterState,
        tally: &'a mut Tally,
        index: usize,
        warp: &'a mut Warp,
        registers: &'a mut [Row],
        paused: Option<Turn>,
    ) -> Self {
        let rank = index / machine.geometry.warps_per_block;

        let last_step =
            machine.options.step_limit.min(machine.options.budget.map_or(u64::MAX, |_| warp.steps + BUDGET_SLICE));
        let turn =
            paused.unwrap_or(Turn { yielded: 0, is_spinning: false, loops_left: TIME_SLICE, last_step, resume: None });
        let mut executor =
            Self { machine, state, tally, index, rank, warp, registers, pc: 0, turn, is_following: false };
        executor.refresh_following();
        executor
    }

    /// Runs until every lane has ended, waits or has yielded. If it pauses before that, it gives what a later call needs.
    pub(super) fn run(&mut self) -> Step<Option<(Turn, Position)>> {
        let before = self.warp.steps;
        let outcome = self.run_lanes();
        self.tally.effort += self.warp.steps - before + if self.turn.resume.is_some() { 0 } else { SLOW_PATH_EFFORT };
        outcome.map_err(|fault| self.state.suspicion.take_if(|_| fault.kind != FaultKind::Race).unwrap_or(fault))?;
        Ok(self.turn.resume.map(|[_, lanes, _]| {
            let (geometry, line) = (&self.machine.geometry, self.machine.program.line(self.pc));
            let (block, warp) =
                (geometry.block_index(self.state.number, self.rank), self.index % geometry.warps_per_block);
            (self.turn, Position { block, warp: warp as u32, lanes, line })
        }))
    }

    fn run_lanes(&mut self) -> Step {
        self.machine.simd.run(
            #[inline(always)]
            || {
                let mut resume = self.turn.resume.take();
                while let Some([pc, together, next_group]) =
                    if resume.is_some() { resume.take() } else { self.next_lanes()? }
                {
                    self.run_together(pc, together, next_group)?;
                    if self.turn.resume.is_some() {
                        break;
                    }
                }
                Ok(())
            },
        )
    }

    /// The lanes that are furthest behind, with their operation and that of the next group.
    #[inline(always)]
    fn next_lanes(&mut self) -> Step<Option<[u32; 3]>> {
        if self.warp.waiting != 0 {
            self.wake()?;
        }
        let ready = self.live() & !self.warp.waiting & !self.turn.yielded;
        if ready == 0 {
            return Ok(None);
        }
        let pcs = &self.warp.pcs;
        let pc = earliest(pcs, ready, self.machine.simd);
        let together = ready & lanes::mask(|lane| pcs[lane] == pc);
        let next_group = if together == ready { u32::MAX } else { earliest(pcs, ready & !together, self.machine.simd) };
        Ok(Some([pc, together, next_group]))
    }

    /// Runs lanes from `pc` until they part, or reach `next_group`, where other lanes are ready.
    #[inline(always)]
    fn run_together(&mut self, mut pc: u32, together: u32, next_group: u32) -> Step {
        let (program, simd) = (&self.machine.program, self.machine.simd);
        let (ops, mut start) = (&program.ops[..program.ops.len().min(next_group as usize)], pc);
        let mut staying = together;
        while let Some(op) = ops.get(pc as usize) {
            let (mut lanes, mut end) = (together, ops.len());
            if self.is_following {
                end = self.follow(ops, pc, together);
            }
            if op.guard as usize != ZERO {
                let guard = &self.registers[op.guard as usize];
                lanes &= lanes::mask(|lane| guard[lane] != 0) ^ op.negation;
                self.tally.count_idle(pc, together & !lanes);
            }
            if lanes == 0 {
                pc += 1;
                continue;
            } else if op.kind < Kind::Branch {
                let run = if lanes == together { &ops[pc as usize..end] } else { std::slice::from_ref(op) };
                pc += alu::run(program, self.registers, run, lanes, simd) as u32;
                continue;
            }
            (self.pc, pc) = (pc, pc + 1);
            // Loads and stores are too frequent to be counted one by one, so only their fault ends the run.
            if matches!(op.kind, Kind::Load | Kind::Store) {
                let transfer = &program.transfers[op.a as usize];
                let moved =
                    if op.kind == Kind::Load { self.load(transfer, lanes) } else { self.store(transfer, lanes) };
                moved.inspect_err(|_| self.count_run(start, pc, together))?;
                continue;
            }
            self.count_run(std::mem::replace(&mut start, pc), pc, together);
            let flow = match op.kind {
                Kind::Branch => {
                    if op.a < pc {
                        self.go_round(lanes)?;
                    }
                    if lanes == together && self.turn.yielded & lanes == 0 {
                        (pc, start) = (op.a, op.a);
                        continue;
                    }
                    self.warp.jump(lanes, op.a);
                    Flow::Moved
                }
                _ => self.other(&program.details[op.a as usize], lanes)?,
            };
            match flow {
                Flow::Next => continue,
                Flow::Moved => {}
                Flow::Pause => {
                    self.turn.resume = Some([pc, together, next_group]);
                    return Ok(());
                }
                Flow::Wait => {
                    self.warp.jump(lanes, self.pc);
                    self.warp.waiting |= lanes;
                }
            }
            staying &= !lanes;
            break;
        }
        self.count_run(start, pc, together);
        self.warp.jump(staying, pc);
        Ok(())
    }

    #[inline(always)]
    fn count_run(&mut self, start: u32, end: u32, lanes: u32) {
        self.warp.steps += u64::from(end - start);
        self.tally.count_run(start, end, lanes);
    }

    /// Lanes go round a loop, or into a function. Only so can they run for ever, so here they are made to yield.
    #[inline(always)]
    fn go_round(&mut self, lanes: u32) -> Step {
        self.turn.loops_left -= 1;
        if self.warp.steps > self.turn.last_step || self.turn.loops_left == 0 || self.turn.is_spinning {
            return self.step_aside(lanes);
        }
        Ok(())
    }

    #[cold]
    fn step_aside(&mut self, lanes: u32) -> Step {
        let limit = self.machine.options.step_limit;
        if self.warp.steps > limit {
            let message = format!("the warp has taken {limit} steps; if this loop does end, raise the step limit");
            return Err(self.fault(FaultKind::StepLimit, lanes::first(lanes), message));
        }
        self.state.activity.spun |= self.turn.is_spinning;
        self.state.activity.progressed |= !self.turn.is_spinning;
        (self.turn.is_spinning, self.turn.loops_left) = (false, TIME_SLICE);
        self.turn.yielded |= lanes;
        Ok(())
    }

    #[inline(never)]
    fn other(&mut self, detail: &'a Detail, lanes: u32) -> Step<Flow> {
        let effort = match detail {
            Detail::Pause => {
                self.warp.steps -= 1;
                return Ok(Flow::Pause);
            }
            Detail::BulkCopy(_) if self.is_surveyed() => 200,
            _ if self.is_surveyed() => SLOW_PATH_EFFORT / 4,
            Detail::Tcgen05(Tcgen05::Mma(_)) => 7000,
            Detail::Wgmma(_) | Detail::BulkCopy(_) | Detail::Tcgen05(Tcgen05::Move(_) | Tcgen05::Copy(_)) => 600,
            _ => SLOW_PATH_EFFORT,
        };
        self.tally.effort += effort;
        if self.machine.options.budget.is_some() {
            self.turn.last_step = self.turn.last_step.saturating_sub(effort);
        }
        match detail {
            Detail::Clock(slot) => {
                let (clock, ticks) = (WideSlot { slot: *slot, is_wide: true }, self.warp.steps * TICKS_PER_STEP);
                lanes::each(lanes).for_each(|lane| clock.set(self.registers, lane, ticks));
            }
            Detail::ActiveMask(slot) => lanes::assign(&mut self.registers[*slot], lanes, [lanes; 32]),
            Detail::Converge if lanes == ALL => {}
            Detail::Collective(collective) if self.is_complete(collective, lanes) => {
                self.exchange(&[(collective, lanes)])?
            }
            Detail::Converge | Detail::Collective(_) | Detail::Barrier(_) | Detail::ClusterWait => {
                return Ok(Flow::Wait);
            }
            Detail::ClusterArrive => self.arrive_at_cluster_barrier(lanes)?,
            Detail::Fence(fence) => self.emit(Event::Fence { lanes, fence: *fence })?,
            Detail::Mbarrier(mbarrier) => self.mbarrier(mbarrier, lanes)?,
            Detail::Atomic(atomic) => self.atomic(atomic, lanes)?,
            Detail::CopyAsync(copy) => self.start_copy(copy, lanes)?,
            Detail::CommitCopies => self.commit_copies(lanes),
            Detail::WaitCopies(pending) => self.wait_for_copies(lanes, *pending)?,
            Detail::BulkCopy(copy) => self.bulk_copy(copy, lanes)?,
            Detail::MapChange(change) => self.change_map(change, lanes)?,
            Detail::Clear(pointer, size) => self.clear_range(*pointer, *size, lanes)?,
            Detail::TryCancel(request) => self.try_cancel(request, lanes)?,
            Detail::Assumes(what) => self.tally.warn(self.machine.program.line(self.pc), what),
            Detail::QuadMma(_) | Detail::Mma(_) if self.is_surveyed() => {}
            Detail::QuadMma(mma) => mma.execute(self.registers, self.machine.simd),
            Detail::CommitBulkGroup => self.commit_bulk_group(lanes)?,
            Detail::WaitBulkGroups { pending, is_for_reads } => {
                self.wait_for_bulk_groups(lanes, *pending, *is_for_reads)?
            }
            Detail::Wgmma(mma) => self.wgmma(mma)?,
            Detail::CommitWgmma => self.commit_wgmma()?,
            Detail::WaitWgmma(_) => return Ok(Flow::Wait),

            Detail::Tcgen05(op) => self.tcgen05(op, lanes)?,
            Detail::MatrixMove(matrices) => self.move_matrices(matrices)?,
            Detail::Tile(tile) => self.machine.simd.run(
                #[inline(always)]
                || self.move_tile(tile),
            )?,
            Detail::Mma(mma) => mma.execute(self.registers, &mut self.state.scratch, self.machine.simd),
            Detail::IndexedBranch { index, targets } => return self.branch_by_index(*index, targets, lanes),
            Detail::Call(call) => return self.call(call, lanes),
            Detail::Return => return Ok(self.return_from_call(lanes)),
            Detail::Exit => return self.exit(lanes),
            Detail::Allocate(result, size, alignment) => self.allocate(*result, *size, *alignment, lanes)?,
            Detail::SaveStack(result) => self.save_stack(*result, lanes),
            Detail::RestoreStack(pointer) => self.restore_stack(*pointer, lanes)?,
            Detail::Trap(message) if self.machine.lacks_grid_workspace => {
                let hint = "`grid.sync()` traps like this unless it is launched by cudaLaunchCooperativeKernel";
                return Err(self.fault(FaultKind::Trap, lanes::first(lanes), format!("{message}; {hint}")));
            }
            Detail::Trap(message) => return Err(self.fault(FaultKind::Trap, lanes::first(lanes), *message)),
            Detail::Unsupported(what) => return Err(self.unsupported(lanes::first(lanes), what)),
            Detail::Probe(probe) => {
                self.emit(Event::Probe(probe, lanes))?;
                self.note_undefined(probe, lanes)?;
            }
            Detail::Pause => {}
        }
        Ok(Flow::Next)
    }

    /// Lets waiting lanes go on, where what they wait for has happened.
    #[inline(never)]
    fn wake(&mut self) -> Step {
        if self.warp.has_arrived {
            self.leave_barrier();
            return Ok(());
        }
        for (pc, lanes) in self.warp.groups(self.warp.waiting) {
            self.pc = pc;
            match self.machine.program.detail(pc) {
                // An earlier group has taken these along.
                _ if self.warp.waiting & lanes == 0 => {}
                Detail::Converge if lanes == ALL => self.warp.resume(lanes),
                Detail::Collective(collective) => self.try_exchange(collective, lanes)?,
                Detail::WaitWgmma(pending) if self.try_finish_wgmma(*pending)? => self.warp.resume(lanes),
                Detail::ClusterWait => self.leave_cluster_barrier(lanes)?,
                Detail::Barrier(barrier) if self.warp.waiting == self.live() => return self.try_arrive(barrier, lanes),
                _ => {}
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn live(&self) -> u32 {
        self.state.live[self.index]
    }

    #[inline(always)]
    fn origin(&self) -> Origin {
        Origin { warp: self.index, pc: self.pc }
    }

    #[inline(always)]
    fn is_observed(&self) -> bool {
        !self.state.observers.is_empty()
    }

    #[inline(always)]
    fn emit(&mut self, event: Event) -> Step {
        self.emit_for(self.origin(), event)
    }

    fn is_recorded(&self) -> bool {
        self.machine.options.record.is_some()
    }

    /// The note is made only if the run is recorded.
    fn note<'n>(&mut self, note: impl FnOnce(&mut Self) -> Note<'n>) -> Step {
        if self.is_recorded() {
            let note = note(self);
            self.emit(Event::Note(&note))?;
        }
        Ok(())
    }

    /// Whether the values of products may be left out.
    #[inline(always)]
    fn is_surveyed(&self) -> bool {
        self.machine.options.surveys
    }

    fn cue(&mut self, cue: Cue) -> Step {
        if self.is_surveyed() { self.emit(Event::Cue(&cue)) } else { Ok(()) }
    }

    /// For work that another warp or an earlier operation began.
    #[inline(always)]
    fn emit_for(&mut self, origin: Origin, event: Event) -> Step {
        if self.is_observed() {
            self.state.notify(self.machine, self.tally, origin, self.registers, &event)
        } else {
            Ok(())
        }
    }

    /// That of the current instruction.
    fn order(&self) -> MemoryOrder {
        self.machine.program.site(self.pc).order
    }

    /// Whether the current instruction, which is one on a barrier, orders no memory.
    fn is_relaxed(&self) -> bool {
        matches!(self.order(), MemoryOrder { is_strong: true, acquires: false, releases: false, .. })
    }

    /// How many groups a queue has closed.
    fn groups(&self, queue: QueueId) -> usize {
        self.state.groups.get(&queue).copied().unwrap_or(0)
    }

    /// Closes a group, and gives how many that makes.
    fn commit(&mut self, queue: QueueId) -> Step<usize> {
        *self.state.groups.entry(queue).or_default() += 1;
        self.emit(Event::Commit(queue)).map(|()| self.groups(queue))
    }

    /// The work itself was done as it was issued, so only observers take note of a wait.
    fn wait(&mut self, queue: QueueId, groups: usize, lanes: u32) -> Step {
        if groups == 0 { Ok(()) } else { self.emit(Event::Wait { queue, groups, lanes }) }
    }
}
