//! Executes one warp.

mod access;
mod alu;
mod atomic;
mod barrier;
mod bulk;
mod call;
mod collective;
mod copy;
mod descriptor;
mod explain;
mod fragments;
mod mbarrier;
mod number;
mod place;
mod printf;
mod product;
mod state;
mod tensor_memory;
mod tensor_product;
mod trace;
mod wgmma;

pub(super) use atomic::{Atomic, Update};
pub(super) use barrier::{Barrier, Vote};
pub(super) use bulk::{BulkCopy, Remote};
pub(super) use call::{Call, Callee};
pub(super) use collective::{Collective, Exchange};
pub(super) use copy::CopyAsync;
pub(super) use descriptor::Descriptor;
pub(super) use fragments::{MatrixMove, Tile};
pub(super) use mbarrier::{Mbarrier, MbarrierAction};
pub(super) use product::{Arithmetic, Arrangement, Factor, Product, Scales, Total};
pub(super) use state::{ClusterState, Warp};
pub(super) use tensor_memory::{TensorMove, TensorOp};
pub(super) use tensor_product::{TensorLeft, TensorProduct};
pub(super) use trace::Watched;
pub(super) use wgmma::{Described, GroupProduct, Left};

use super::fault::{FaultKind, Step};
use super::grid::Machine;
use super::memory::RANK_SHIFT;
use super::program::{Detail, Kind, Value, ZERO};
use super::race::{Hazard, Ordering};
use super::tally::Tally;
use crate::isa::Access;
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
    /// Lanes that step aside until the warp's next turn.
    yielded: u32,
    /// Whether the running lanes have found, since their last turn of a loop, that they must still wait.
    is_spinning: bool,
    turns_left: u32,
    /// The count of steps beyond which they do so at once.
    last_step: u64,
}

impl<'a> Executor<'a> {
    pub(super) fn new(
        machine: &'a Machine<'a>,
        state: &'a mut ClusterState,
        tally: &'a mut Tally,
        index: usize,
        warp: &'a mut Warp,
        registers: &'a mut [Row],
    ) -> Self {
        let rank = index / machine.geometry.warps_per_block;
        let (pc, yielded, is_spinning, turns_left) = (0, 0, false, TIME_SLICE);
        let last_step =
            machine.options.step_limit.min(machine.options.budget.map_or(u64::MAX, |_| warp.steps + BUDGET_SLICE));
        Self { machine, state, tally, index, rank, warp, registers, pc, yielded, is_spinning, turns_left, last_step }
    }

    /// Runs until every lane has ended, waits or has yielded.
    pub(super) fn run(&mut self) -> Step {
        let before = self.warp.steps;
        let outcome = self.run_lanes();
        self.tally.effort += self.warp.steps - before + SLOW_PATH_EFFORT;
        if self.state.suspicion.is_none()
            && let Some((who, lane, offset)) = self.state.detector.as_ref().and_then(|detector| detector.blank_read)
        {
            self.state.suspicion = Some(self.hazard(&who, Access::Load, (Hazard::Uninitialised, lane, offset)));
        }
        outcome.map_err(|fault| self.state.suspicion.take_if(|_| fault.kind != FaultKind::Race).unwrap_or(fault))
    }

    fn run_lanes(&mut self) -> Step {
        self.machine.simd.run(
            #[inline(always)]
            || loop {
                if self.warp.waiting != 0 {
                    self.wake()?;
                }
                let ready = self.live() & !self.warp.waiting & !self.yielded;
                if ready == 0 {
                    return Ok(());
                }
                let pcs = &self.warp.pcs;
                let pc = earliest(pcs, ready, self.machine.simd);
                let together = ready & lanes::mask(|lane| pcs[lane] == pc);
                let next_group =
                    if together == ready { u32::MAX } else { earliest(pcs, ready & !together, self.machine.simd) };
                self.run_together(pc, together, next_group)?;
            },
        )
    }

    /// Runs lanes from `pc` until they part, or reach `next_group`, where other lanes are ready.
    #[inline(always)]
    fn run_together(&mut self, mut pc: u32, together: u32, next_group: u32) -> Step {
        let (program, simd) = (&self.machine.program, self.machine.simd);
        let (ops, mut start) = (&program.ops[..program.ops.len().min(next_group as usize)], pc);
        let mut staying = together;
        while let Some(op) = ops.get(pc as usize) {
            let mut lanes = together;
            if op.guard as usize != ZERO {
                let guard = &self.registers[op.guard as usize];
                lanes &= lanes::mask(|lane| guard[lane] != 0) ^ op.negation;
                self.tally.count_idle(pc, together & !lanes);
            }
            if lanes == 0 {
                pc += 1;
                continue;
            } else if op.kind < Kind::Branch {
                let run = if lanes == together { &ops[pc as usize..] } else { std::slice::from_ref(op) };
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
                        self.turn(lanes)?;
                    }
                    if lanes == together && self.yielded & lanes == 0 {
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
    fn turn(&mut self, lanes: u32) -> Step {
        self.turns_left -= 1;
        if self.warp.steps > self.last_step || self.turns_left == 0 || self.is_spinning {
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
        self.state.activity.spun |= self.is_spinning;
        self.state.activity.progressed |= !self.is_spinning;
        (self.is_spinning, self.turns_left) = (false, TIME_SLICE);
        self.yielded |= lanes;
        Ok(())
    }

    #[inline(never)]
    fn other(&mut self, detail: &'a Detail, lanes: u32) -> Step<Flow> {
        let index = self.index;
        let effort = match detail {
            Detail::Tensor(TensorOp::Product(_)) => 7000,
            Detail::GroupProduct(_)
            | Detail::BulkCopy(_)
            | Detail::Tensor(TensorOp::Move(_) | TensorOp::Copy { .. }) => 600,
            _ => SLOW_PATH_EFFORT,
        };
        self.tally.effort += effort;
        if self.machine.options.budget.is_some() {
            self.last_step = self.last_step.saturating_sub(effort);
        }
        match detail {
            Detail::Clock(slot) => {
                let (clock, ticks) = (Value { slot: *slot, is_wide: true }, self.warp.steps * TICKS_PER_STEP);
                lanes::each(lanes).for_each(|lane| clock.set(self.registers, lane, ticks));
            }
            Detail::ActiveMask(slot) => lanes::assign(&mut self.registers[*slot], lanes, [lanes; 32]),
            Detail::BlockRank(result, address) => {
                let own = self.rank as u32;
                let ranks =
                    self.registers[*address].map(|address| (address >> RANK_SHIFT).checked_sub(1).unwrap_or(own));
                lanes::assign(&mut self.registers[*result], lanes, ranks);
            }
            Detail::Converge if lanes == ALL => {}
            Detail::Collective(collective) if self.is_complete(collective, lanes) => {
                self.exchange(&[(collective, lanes)])?
            }
            Detail::Converge | Detail::Collective(_) | Detail::Barrier(_) | Detail::ClusterWait => {
                return Ok(Flow::Wait);
            }
            Detail::ClusterArrive => self.arrive_at_cluster_barrier(lanes),
            Detail::Fence => self.ordering().into_iter().for_each(|ordering| ordering.fence(index, lanes)),
            Detail::Mbarrier(mbarrier) => self.mbarrier(mbarrier, lanes)?,
            Detail::Atomic(atomic) => self.atomic(atomic, lanes)?,
            Detail::CopyAsync(copy) => self.start_copy(copy, lanes)?,
            Detail::CommitCopies => self.commit_copies(lanes),
            Detail::WaitCopies(pending) => self.wait_for_copies(lanes, *pending)?,
            Detail::BulkCopy(copy) => self.bulk_copy(copy, lanes)?,
            Detail::CommitBulkGroup => self.commit_bulk_group(lanes),
            Detail::WaitBulkGroups(pending) => self.wait_for_bulk_groups(lanes, *pending),
            Detail::GroupProduct(product) => self.group_product(product)?,
            Detail::CommitProducts => self.commit_products(),
            Detail::WaitProducts(_) => return Ok(Flow::Wait),
            Detail::RequireFinished(rows) => self.require_finished(rows, lanes)?,
            Detail::PassOnUnfinished { to, from } => self.pass_on_unfinished(*to, *from),
            Detail::Tensor(op) => self.tensor_op(op, lanes)?,
            Detail::MatrixMove(matrices) => self.move_matrices(matrices)?,
            Detail::Tile(tile) => self.machine.simd.run(
                #[inline(always)]
                || self.move_tile(tile),
            )?,
            Detail::Product(product) => product.execute(self.registers, &mut self.state.scratch, self.machine.simd),
            Detail::IndexedBranch { index, targets } => return self.branch_by_index(*index, targets, lanes),
            Detail::Call(call) => return self.call(call, lanes),
            Detail::Return => return Ok(self.return_from_call(lanes)),
            Detail::Exit => return Ok(self.exit(lanes)),
            Detail::Allocate(result, size, alignment) => self.allocate(*result, *size, *alignment, lanes)?,
            Detail::SaveStack(result) => self.save_stack(*result, lanes),
            Detail::RestoreStack(pointer) => self.restore_stack(*pointer, lanes)?,
            Detail::Trap(message) => return Err(self.fault(FaultKind::Trap, lanes::first(lanes), *message)),
            Detail::Unsupported(what) => return Err(self.unsupported(lanes::first(lanes), what)),
            Detail::TraceBefore { guard, operands } => self.trace_before(*guard, operands, lanes),
            Detail::TraceAfter(operands) => self.trace_after(operands, lanes),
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
                Detail::WaitProducts(pending) if self.try_finish_products(*pending) => self.warp.resume(lanes),
                Detail::ClusterWait => self.leave_cluster_barrier(lanes),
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

    fn ordering(&mut self) -> Option<&mut Ordering> {
        self.state.detector.as_mut().map(|detector| &mut detector.ordering)
    }
}
