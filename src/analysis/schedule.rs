//! When each instruction of a block would issue if one warp ran it alone, in the order of the text.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::bank_conflict::BankConflictReport;
use crate::arch::SmVersion;
use crate::arch::timing::{CYCLES_PER_WAVEFRONT, Timing};
use crate::ir::{BasicBlock, ControlFlow, Operation, PtxFunction, PtxType, Register};
use crate::isa::{Direction, Unit};

/// An exact quotient or root becomes an approximation and then about this many dependent steps that refine it.
const REFINEMENT_STEPS: u32 = 8;

/// The schedule of every block. All cycle counts are estimates: ptxas reorders, and other warps fill the stalls.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ScheduleReport {
    /// The blocks that have instructions, in the order of the text.
    pub blocks: Vec<BlockSchedule>,
    /// Which of them gives the units the most work, preferring those in loops.
    pub hottest_block: Option<usize>,
}

/// One basic block. It starts at cycle 0 with every earlier result ready.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BlockSchedule {
    /// Its label, if a branch leads to it.
    pub label: Option<String>,
    /// The phase of its first instruction, if the kernel names its phases.
    pub phase: Option<String>,
    /// The line of its first instruction.
    pub first_line: u32,
    /// The line of its last.
    pub last_line: u32,
    /// How many loops it lies in.
    pub loop_depth: u32,
    /// Until its last instruction has issued.
    pub cycles: u64,
    /// Those of them in which nothing issued.
    pub stall_cycles: u64,
    /// The longest chain of dependent instructions, which no reordering can shorten.
    pub critical_path_cycles: u64,
    /// The lines of that chain.
    pub critical_path: Vec<u32>,
    /// The cycles for which each unit is occupied, busiest first.
    pub units: Vec<UnitLoad>,
    /// Its instructions.
    pub instructions: Vec<ScheduledInstruction>,
}

/// How long a block occupies one unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnitLoad {
    /// The unit.
    pub unit: Unit,
    /// The cycles.
    pub cycles: u64,
}

/// One instruction in time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ScheduledInstruction {
    /// Its line.
    pub line: u32,
    /// Its name with its modifiers.
    pub opcode: &'static str,
    /// What executes it.
    pub unit: Unit,
    /// The cycle in which it issues.
    pub issue: u64,
    /// The cycles from then until its result is ready.
    pub latency: u32,
    /// The cycles for which it waited.
    pub stall: u64,
    /// The line whose result it waited for. `None` with a stall means that its unit was busy.
    pub waited_for: Option<u32>,
    /// The lines in this block whose results it needs.
    pub depends_on: Vec<u32>,
    /// Whether it is on the critical path.
    pub critical: bool,
}

/// Schedules each block for a chip. Shared accesses take as long as their conflicts in `banks` make them.
pub fn analyze_schedule(function: &PtxFunction, chip: SmVersion, banks: &BankConflictReport) -> ScheduleReport {
    let flow = ControlFlow::new(function);
    let wavefronts = banks.accesses.iter().filter_map(|access| Some((access.line, access.wavefronts?))).collect();
    let (scheduler, phases) = (Scheduler { function, chip, wavefronts }, super::phases(function));
    let blocks = flow.blocks.iter().zip(flow.loop_depths()).filter_map(|(block, loop_depth)| {
        let first = block.statements.clone().find(|&index| function.body[index].operation().is_some())?;
        Some(BlockSchedule { loop_depth, phase: phases[first].map(str::to_owned), ..scheduler.block(block) })
    });
    let blocks: Vec<BlockSchedule> = blocks.collect();
    let heat = |&index: &usize| {
        (blocks[index].loop_depth > 0, blocks[index].units.iter().map(|load| load.cycles).sum::<u64>())
    };
    ScheduleReport { hottest_block: (0..blocks.len()).rev().max_by_key(heat), blocks }
}

struct Scheduler<'a> {
    function: &'a PtxFunction,
    chip: SmVersion,
    /// By line.
    wavefronts: FxHashMap<u32, u32>,
}

impl Scheduler<'_> {
    fn timing(&self, operation: &Operation, line: u32) -> Timing {
        let opcode = operation.opcode();
        let Timing { latency, interval } = self.chip.timing(opcode.unit());
        match (opcode.unit(), opcode.shape(), self.wavefronts.get(&line)) {
            (Unit::Tensor, Some([m, n, k]), _) => {
                // A warp does a quarter of a wgmma. Narrower inputs go faster in proportion.
                let rows = if opcode.family().starts_with("wgmma") { m / 4 } else { m };
                let bits = opcode.types().get(1).filter(|_| opcode.types().len() > 2).map_or(16, |ty| ty.bits().max(4));
                let depth = if opcode.which(&["sp", "sp::ordered_metadata"]).is_some() { k / 2 } else { k };
                let interval = (rows * n * depth * bits / 16).div_ceil(self.chip.tensor_fma_per_cycle());
                Timing { latency: latency.max(interval), interval }
            }
            (Unit::Shared, _, Some(&count)) => {
                Timing { latency: latency + CYCLES_PER_WAVEFRONT * count.saturating_sub(1), interval: interval * count }
            }
            (Unit::Sfu, ..) if matches!(opcode.family(), "div" | "rem" | "rcp" | "sqrt") && !opcode.has("approx") => {
                let step = self.chip.timing(if opcode.ty() == PtxType::F64 { Unit::F64 } else { Unit::F32 });
                Timing {
                    latency: latency + REFINEMENT_STEPS * step.latency,
                    interval: interval + REFINEMENT_STEPS * step.interval,
                }
            }
            _ => Timing { latency, interval },
        }
    }

    fn block(&self, block: &BasicBlock) -> BlockSchedule {
        let mut done: Vec<ScheduledInstruction> = Vec::new();
        // For each instruction: when it would end if only dependencies counted, and the one before it on that chain.
        let mut chains: Vec<(u64, Option<usize>)> = Vec::new();
        let (mut writers, mut last_barrier) = (FxHashMap::<Register, usize>::default(), None);
        let (mut free_at, mut loads) = (BTreeMap::new(), BTreeMap::new());
        for statement in &self.function.body[block.statements.clone()] {
            let Some(operation) = statement.operation() else { continue };
            let (line, unit, position) = (statement.span.line, operation.opcode().unit(), done.len());
            let Timing { mut latency, interval } = self.timing(operation, line);
            let (mut needs, mut results) = (Vec::new(), Vec::new());
            operation.for_each_register(|register, direction| {
                needs.extend(writers.get(&register).filter(|_| direction != Direction::Write));
                results.extend((direction != Direction::Read).then_some(register));
            });
            needs.extend(last_barrier.filter(|_| matches!(unit, Unit::Shared | Unit::Global | Unit::Barrier)));
            needs.sort_unstable();
            needs.dedup();
            writers.extend(results.iter().map(|&register| (register, position)));
            if unit == Unit::Barrier {
                last_barrier = Some(position);
            } else if results.is_empty() {
                // Nothing waits for a store.
                latency = 1;
            }

            let ready = |&earlier: &usize| done[earlier].issue + u64::from(done[earlier].latency);
            let next_slot = done.last().map_or(0, |last| last.issue + 1);
            let unit_free = next_slot.max(free_at.get(&unit).copied().unwrap_or(0));
            let holder = needs.iter().copied().max_by_key(ready).filter(|earlier| ready(earlier) > unit_free);
            let issue = holder.as_ref().map_or(unit_free, ready);
            free_at.insert(unit, issue + u64::from(interval));
            *loads.entry(unit).or_insert(0) += u64::from(interval);
            let before = needs.iter().copied().max_by_key(|&earlier| chains[earlier].0);
            chains.push((before.map_or(0, |earlier| chains[earlier].0) + u64::from(latency), before));
            done.push(ScheduledInstruction {
                line,
                opcode: operation.opcode().name(),
                unit,
                issue,
                latency,
                stall: issue - next_slot,
                waited_for: holder.map(|earlier| done[earlier].line),
                depends_on: needs.iter().map(|&earlier| done[earlier].line).collect(),
                critical: false,
            });
        }

        let end = (0..chains.len()).max_by_key(|&index| chains[index].0);
        std::iter::successors(end, |&index| chains[index].1).for_each(|index| done[index].critical = true);
        let mut units: Vec<UnitLoad> = loads.into_iter().map(|(unit, cycles)| UnitLoad { unit, cycles }).collect();
        units.sort_by_key(|load| std::cmp::Reverse(load.cycles));
        BlockSchedule {
            label: block.label.and_then(|label| self.function.label_name(label)).map(str::to_owned),
            phase: None,
            first_line: done.first().map_or(0, |first| first.line),
            last_line: done.last().map_or(0, |last| last.line),
            loop_depth: 0,
            cycles: done.last().map_or(0, |last| last.issue + 1),
            stall_cycles: done.iter().map(|instruction| instruction.stall).sum(),
            critical_path_cycles: end.map_or(0, |index| chains[index].0),
            critical_path: done
                .iter()
                .filter(|instruction| instruction.critical)
                .map(|instruction| instruction.line)
                .collect(),
            units,
            instructions: done,
        }
    }
}
