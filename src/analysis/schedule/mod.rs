//! What limits each block and loop, when its instructions would issue, and how long a whole launch would take.
//!
//! Every figure here is an estimate from published latencies and rates.

mod kernel;
mod load;
mod loops;
mod roofline;
mod trace;

use rustc_hash::FxHashMap;
use serde::Serialize;

pub use self::kernel::KernelEstimate;
pub use self::load::{Limit, Load, UnitLoad};
pub use self::roofline::{Bound, MemoryLimit, Roofline};
use self::trace::Trace;
use super::bank_conflict::BankConflictReport;
pub use super::replay::{LineStall, Stall, StallShare};
use crate::analysis::cost::{self, Step};
use crate::arch::timing::SCHEDULERS;
use crate::arch::{Card, SmVersion};
use crate::ir::{ControlFlow, PtxFunction};
use crate::isa::Unit;

/// The schedule of every block and loop, for one warp on one scheduler.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ScheduleReport {
    /// The blocks that have instructions, in the order of the text.
    pub blocks: Vec<BlockSchedule>,
    /// Which of them keeps its limiting unit busy longest. After a run that counts every execution; before one, blocks
    /// in loops are preferred.
    pub hottest_block: Option<usize>,
    /// The loops, by their first lines. Of a nest that is more than eight deep, the outer ones may be missing.
    pub loops: Vec<LoopSchedule>,
    /// The lines whose time is unknown and left out: `tcgen05.mma` with a descriptor that is no constant.
    pub unknown_lines: Vec<u32>,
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
    /// How many of [`ScheduleReport::loops`] it lies in.
    pub loop_depth: u32,
    /// The innermost of them, as a place in [`ScheduleReport::loops`].
    pub in_loop: Option<usize>,
    /// How often a warp entered it, if there was a run.
    pub executions: Option<u64>,
    /// What limits it.
    #[serde(flatten)]
    pub load: Load,
    /// The cycles in which nothing issued, in the order of the text.
    pub stall_cycles: u64,
    /// The longest chain of dependent instructions, which no reordering can shorten.
    pub critical_path_cycles: u64,
    /// The lines of that chain.
    pub critical_path: Vec<u32>,
    /// Its instructions.
    pub instructions: Vec<ScheduledInstruction>,
}

/// One iteration of a loop in its steady state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LoopSchedule {
    /// Its lowest line.
    pub first_line: u32,
    /// Its highest.
    pub last_line: u32,
    /// The basic blocks in it.
    pub block_count: usize,
    /// Whether only the blocks count that a run took in half of the iterations or more. If not, each counts once.
    pub follows_run: bool,
    /// Whether it holds another loop, of which the figures count one iteration.
    pub has_inner_loop: bool,
    /// What limits an iteration.
    #[serde(flatten)]
    pub load: Load,
    /// The cycles that each iteration adds to the slowest chain that runs through all of them.
    pub carried_path_cycles: u64,
    /// The lines of that chain.
    pub carried_path: Vec<u32>,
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
    /// The cycles for which it occupies its unit.
    pub busy: u32,
    /// The cycles for which it waited.
    pub stall: u64,
    /// The line whose result it waited for. `None` with a stall means that its unit was busy.
    pub waited_for: Option<u32>,
    /// The lines in this block whose results it needs.
    pub depends_on: Vec<u32>,
    /// Whether it is on the critical path.
    pub critical: bool,
}

/// Schedules each block and loop for a chip. Shared accesses take as long as their conflicts in `banks` make them.
pub fn analyze_schedule(function: &PtxFunction, chip: SmVersion, banks: &BankConflictReport) -> ScheduleReport {
    schedule_after(function, (chip, chip.card()), banks, None)
}

/// The same for one of its cards, with how often a run reached each statement, if there was one.
pub(crate) fn schedule_after(
    function: &PtxFunction,
    (chip, card): (SmVersion, Card),
    banks: &BankConflictReport,
    counts: Option<&FxHashMap<usize, u64>>,
) -> ScheduleReport {
    let (flow, steps) = (ControlFlow::new(function), cost::steps_on(function, chip, card, banks));
    let executions = |step: &Step| counts.map(|counts| counts.get(&step.statement).copied().unwrap_or(0));
    let scheduled = |shape: loops::Loop| (of_loop(&shape, shape.steps(&flow, &steps), executions), shape.blocks);
    let mut loops: Vec<_> = loops::loops(&flow).into_iter().map(scheduled).collect();
    loops.sort_by_key(|(schedule, blocks)| (schedule.first_line, std::cmp::Reverse(blocks.len())));
    let (mut innermost, mut depths) = (vec![None::<usize>; flow.blocks.len()], vec![0; flow.blocks.len()]);
    for (number, (_, blocks)) in loops.iter().enumerate() {
        for &block in blocks {
            depths[block] += 1;
            innermost[block] = innermost[block].filter(|&other| loops[other].1.len() < blocks.len()).or(Some(number));
        }
    }

    let phases = super::phases(function);
    let blocks = flow.blocks.iter().zip(depths).zip(innermost).filter_map(|((block, loop_depth), in_loop)| {
        let steps: Vec<&Step> = cost::among(&steps, &block.statements).iter().collect();
        let phase = phases[steps.first()?.statement].map(str::to_owned);
        let label = block.label.and_then(|label| function.label_name(label)).map(str::to_owned);
        Some(BlockSchedule { label, phase, loop_depth, in_loop, executions: executions(steps[0]), ..of_block(&steps) })
    });
    let blocks: Vec<BlockSchedule> = blocks.collect();
    // The work that one lane starts for the whole SM keeps all four tensor cores busy.
    let starts: Vec<u32> = steps.iter().filter(|step| step.uses_whole_sm()).map(|step| step.line).collect();
    let cycles = |block: &BlockSchedule| {
        let is_whole_sm = block.instructions.iter().any(|it| starts.binary_search(&it.line).is_ok());
        block.load.limit_cycles * if is_whole_sm { u64::from(SCHEDULERS) } else { 1 }
    };
    let heat = |&index: &usize| match &blocks[index] {
        block @ BlockSchedule { executions: Some(count), .. } => (true, cycles(block).saturating_mul(*count)),
        block => (block.loop_depth > 0, cycles(block)),
    };
    ScheduleReport {
        hottest_block: (0..blocks.len()).rev().max_by_key(heat),
        blocks,
        loops: loops.into_iter().map(|(schedule, _)| schedule).collect(),
        unknown_lines: steps.iter().filter(|step| step.is_unknown).map(|step| step.line).collect(),
    }
}

fn of_block(steps: &[&Step]) -> BlockSchedule {
    let trace = Trace::new(steps, 1);
    let (slots, chains) = (trace.in_order(), trace.chains());
    let scheduled = steps.iter().zip(&slots).enumerate().map(|(place, (step, slot))| ScheduledInstruction {
        line: step.line,
        opcode: step.operation.opcode().name(),
        unit: step.unit,
        issue: slot.issue,
        latency: step.latency,
        busy: step.busy,
        stall: slot.stall,
        waited_for: slot.held_by.map(|earlier| steps[earlier].line),
        depends_on: trace.needs(place).iter().map(|&(earlier, _)| steps[earlier].line).collect(),
        critical: false,
    });
    let mut instructions: Vec<ScheduledInstruction> = scheduled.collect();
    let finish = |place: usize| chains[place].0 + u64::from(steps[place].latency);
    let end = (0..steps.len()).max_by_key(|&place| finish(place));
    std::iter::successors(end, |&place| Some(chains[place].1?.0)).for_each(|place| instructions[place].critical = true);
    BlockSchedule {
        label: None,
        phase: None,
        first_line: steps.first().map_or(0, |first| first.line),
        last_line: steps.last().map_or(0, |last| last.line),
        loop_depth: 0,
        in_loop: None,
        executions: None,
        load: Load::new(&trace, &slots),
        stall_cycles: slots.iter().map(|slot| slot.stall).sum(),
        critical_path_cycles: end.map_or(0, finish),
        critical_path: instructions.iter().filter(|it| it.critical).map(|it| it.line).collect(),
        instructions,
    }
}

fn of_loop(shape: &loops::Loop, mut steps: Vec<&Step>, executions: impl Fn(&Step) -> Option<u64>) -> LoopSchedule {
    let lines = || steps.iter().map(|step| step.line);
    let (first_line, last_line) = (lines().min().unwrap_or(0), lines().max().unwrap_or(0));
    let iterations = steps.first().and_then(|header| executions(header)).filter(|&count| count > 0);
    steps.retain(|step| iterations.is_none_or(|iterations| executions(step) >= Some(iterations.div_ceil(2))));
    let trace = Trace::of_loop(&steps);
    let (carried_path_cycles, path) = loops::recurrence(&trace);
    LoopSchedule {
        first_line,
        last_line,
        follows_run: iterations.is_some(),
        block_count: shape.blocks.len(),
        has_inner_loop: shape.has_inner_loop,
        load: Load::new(&trace, &trace.in_order()),
        carried_path_cycles,
        carried_path: path.into_iter().map(|step| steps[step].line).collect(),
    }
}
