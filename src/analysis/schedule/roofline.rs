//! The work that a run counted, and the part of the chip that takes longest over it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::load::Limit;
use super::loops::loops;
use super::trace::Trace;
use crate::analysis::bank_conflict::BankConflictReport;
use crate::analysis::cost::{self, Step};
use crate::arch::timing::SCHEDULERS;
use crate::arch::{SmVersion, WARP_SIZE};
use crate::ir::{ControlFlow, PtxFunction};
use crate::isa::{Cost, Unit, op};
use crate::launch::Launch;
use crate::layout::banks::LINE_BYTES;

const SECTOR_BYTES: f64 = 32.0;
/// What passes between an SM and L2 in a cycle. It is the width of the port, not a measurement.
const PORT_BYTES: f64 = 64.0;

/// What a kernel can be bound by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Bound {
    /// Issuing instructions, or an arithmetic unit.
    Compute,
    /// The tensor cores.
    Tensor,
    /// The wavefronts of shared memory.
    Shared,
    /// Global memory: DRAM, or the way from L2 to the SMs.
    Memory,
    /// None of those: too few warps hide the waits. Only a [`KernelEstimate`](super::KernelEstimate) says this.
    Latency,
}

impl Bound {
    /// Its name in JSON.
    pub const fn name(self) -> &'static str {
        ["compute", "tensor", "shared", "memory", "latency"][self as usize]
    }
}

/// The cycles that a launch would keep each part of the card busy, if its work were spread over all SMs.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Roofline {
    /// The part with the most.
    pub bound: Bound,
    /// The busiest of the scheduler and the arithmetic units.
    pub compute_limit: Limit,
    /// Its cycles.
    pub compute_cycles: f64,
    /// Those of the tensor cores.
    pub tensor_cycles: f64,
    /// Those of shared memory.
    pub shared_cycles: f64,
    /// The share of them that bank conflicts cause, from 0 to 1.
    pub conflict_share: f64,
    /// Those of global memory: to move `dram_bytes` from DRAM or `requested_bytes` from L2, whichever is longer.
    pub memory_cycles: f64,
    /// The bytes in the sectors that the kernel asks for.
    pub requested_bytes: u64,
    /// The same if the cache is perfect: no more than the buffers hold, or twice that if a single one is updated.
    pub dram_bytes: u64,
}

/// What a run counted of one instruction.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counted {
    pub(crate) executions: u64,
    pub(crate) active_lanes: u64,
    /// In shared memory: as they were, and without conflicts.
    pub(crate) wavefronts: Option<[u64; 2]>,
    pub(crate) sectors: Option<u64>,
    /// Those of shared memory that it moved as whole tiles.
    pub(crate) tile_bytes: u64,
}

/// Those of one function, by statement.
pub(crate) type Counts = FxHashMap<usize, Counted>;

/// The work of an average block. Cycles are those of an SM.
#[derive(Debug, Clone)]
pub(crate) struct Workload {
    pub(super) chip: SmVersion,
    pub(super) blocks: u64,
    pub(super) warps: u32,
    issue: f64,
    units: BTreeMap<Unit, f64>,
    conflict_cycles: f64,
    requested_bytes: f64,
    /// Of the whole launch.
    buffer_bytes: f64,
    updates_in_place: bool,
    /// The cycles of an average warp alone.
    pub(super) latency: f64,
    pub(super) has_barrier: bool,
    /// The cycles of its busiest instruction, and how often its warps together execute that.
    heaviest: f64,
    iterations: f64,
    pub(super) gaps: BTreeSet<&'static str>,
}

impl Workload {
    pub(crate) fn new(chip: SmVersion, launch: &Launch) -> Self {
        Self {
            chip,
            blocks: launch.blocks(),
            warps: launch.threads_per_block().div_ceil(WARP_SIZE.into()).max(1) as u32,
            issue: 0.0,
            units: BTreeMap::new(),
            conflict_cycles: 0.0,
            requested_bytes: 0.0,
            buffer_bytes: launch.buffers.iter().map(|buffer| (buffer.len() * buffer.ty.size_bytes()) as f64).sum(),
            updates_in_place: launch.buffers.len() == 1,
            latency: 0.0,
            has_barrier: false,
            heaviest: 0.0,
            iterations: 0.0,
            gaps: BTreeSet::new(),
        }
    }

    /// Adds what `blocks` blocks did in one function.
    pub(crate) fn add(&mut self, function: &PtxFunction, banks: &BankConflictReport, counts: &Counts, blocks: u64) {
        let mut steps = cost::steps(function, self.chip, banks);
        steps.retain(|step| counts.get(&step.statement).is_some_and(|counted| counted.executions > 0));
        let share = 1.0 / blocks as f64;
        let pace = pace(function, &steps);
        for step in &steps {
            let counted = counts[&step.statement];
            // A warp whose guard fails in every lane issues the instruction, and nothing more.
            let (issued, executed) =
                (counted.executions as f64 * share, counted.executions.min(counted.active_lanes) as f64 * share);
            let per_sm = if step.uses_whole_sm() { executed } else { executed / f64::from(SCHEDULERS) };
            self.issue += issued * f64::from(step.slots) / f64::from(SCHEDULERS);
            self.latency += issued * pace[step.statement] / f64::from(self.warps);
            for (unit, cycles) in step.loads().filter(|&(unit, _)| unit != Unit::Shared || counted.wavefronts.is_none())
            {
                *self.units.entry(unit).or_default() += per_sm * f64::from(cycles);
            }
            if let Some([all, ideal]) = counted.wavefronts {
                *self.units.entry(Unit::Shared).or_default() += all as f64 * share;
                self.conflict_cycles += all.saturating_sub(ideal) as f64 * share;
            }
            // The steps of the others have their share of shared memory already.
            if step.operation.opcode().cost() == Cost::BulkCopy {
                *self.units.entry(Unit::Shared).or_default() +=
                    counted.tile_bytes as f64 * share / f64::from(LINE_BYTES);
            }
            self.requested_bytes += counted.sectors.unwrap_or(0) as f64 * SECTOR_BYTES * share;
            self.has_barrier |= step.operation.opcode().is_any(&[op::BAR, op::BARRIER]);
            self.gaps.extend(gap(step));
            if per_sm * f64::from(step.busy) > self.heaviest {
                (self.heaviest, self.iterations) = (per_sm * f64::from(step.busy), issued);
            }
        }
    }

    /// With each warp storing and loading so many registers in each of its `iterations`. They stay in L1.
    pub(super) fn with_spills(&self, registers: u32) -> Self {
        let (mut with, accesses) = (self.clone(), 2.0 * f64::from(registers) * self.iterations);
        with.issue += accesses / f64::from(SCHEDULERS);
        *with.units.entry(Unit::Global).or_default() += accesses;
        with
    }

    fn cycles_of(&self, unit: Unit) -> f64 {
        self.units.get(&unit).copied().unwrap_or(0.0)
    }

    fn compute(&self) -> (Limit, f64) {
        let arithmetic =
            self.units.iter().filter(|(unit, _)| !matches!(unit, Unit::Tensor | Unit::Shared | Unit::Global));
        let loads = arithmetic.map(|(&unit, &cycles)| (Limit::Unit(unit), cycles));
        loads.fold((Limit::Issue, self.issue), |most, other| if other.1 > most.1 { other } else { most })
    }

    /// What one block asks of its SM.
    pub(super) fn block_cycles(&self) -> [(Bound, f64); 4] {
        [
            (Bound::Compute, self.compute().1),
            (Bound::Tensor, self.cycles_of(Unit::Tensor)),
            (Bound::Shared, self.cycles_of(Unit::Shared)),
            (Bound::Memory, self.cycles_of(Unit::Global).max(self.requested_bytes / PORT_BYTES)),
        ]
    }

    fn dram_bytes(&self) -> f64 {
        (self.requested_bytes * self.blocks as f64)
            .min(self.buffer_bytes * if self.updates_in_place { 2.0 } else { 1.0 })
    }

    pub(super) fn dram_cycles(&self) -> f64 {
        self.dram_bytes() / self.chip.card().dram_bytes_per_cycle()
    }

    pub(crate) fn roofline(&self) -> Roofline {
        let blocks_per_sm = self.blocks as f64 / f64::from(self.chip.card().sms);
        let mut cycles = self.block_cycles().map(|(bound, cycles)| (bound, cycles * blocks_per_sm));
        cycles[3].1 = cycles[3].1.max(self.dram_cycles());
        let [compute_cycles, tensor_cycles, shared_cycles, memory_cycles] = cycles.map(|(_, cycles)| cycles);
        Roofline {
            bound: longest(cycles).0,
            compute_limit: self.compute().0,
            compute_cycles,
            tensor_cycles,
            shared_cycles,
            conflict_share: self.conflict_cycles / self.cycles_of(Unit::Shared).max(f64::MIN_POSITIVE),
            memory_cycles,
            requested_bytes: (self.requested_bytes * self.blocks as f64).round() as u64,
            dram_bytes: self.dram_bytes().round() as u64,
        }
    }
}

pub(super) fn longest<const N: usize>(bounds: [(Bound, f64); N]) -> (Bound, f64) {
    bounds.into_iter().fold(bounds[0], |most, other| if other.1 > most.1 { other } else { most })
}

fn gap(step: &Step) -> Option<&'static str> {
    match step.operation.opcode().mnemonic() {
        _ if step.is_unknown => Some("tcgen05.mma with a descriptor that is no constant is left out"),
        op::MBARRIER_TRY_WAIT | op::MBARRIER_TEST_WAIT => {
            Some("waits on an mbarrier are taken to find their data ready")
        }
        op::ATOM | op::RED => Some("atomics are taken not to contend"),
        op::WMMA_LOAD_A | op::WMMA_LOAD_B if step.unit == Unit::Shared => {
            Some("wmma loads are taken to have no bank conflicts")
        }
        _ => None,
    }
}

/// By statement: the cycles that it adds to a warp's time, in the steady state of its innermost loop.
fn pace(function: &PtxFunction, steps: &[Step]) -> Vec<f64> {
    let (flow, mut pace) = (ControlFlow::new(function), vec![0.0; function.body.len()]);
    let mut note =
        |trace: Trace| trace.steps.iter().zip(trace.reordered()).for_each(|(step, added)| pace[step.statement] = added);
    note(Trace::new(&steps.iter().collect::<Vec<_>>(), 1));
    loops(&flow).iter().rev().for_each(|each| note(Trace::of_loop(&each.steps(&flow, steps))));
    pace
}
