//! How many registers are live at each line, and how many ptxas is likely to use.

mod allocation;
mod claims;
mod demand;
mod estimate;
mod lowering;
mod order;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

pub use self::estimate::SpillRisk;
pub(crate) use self::estimate::bounded_threads;
use self::estimate::{Estimate, estimate};
use super::liveness::{Liveness, Step};
use crate::arch::SmVersion;
use crate::ir::{PtxFunction, PtxModule, PtxType, Register};
use crate::isa::{Direction, op};

/// The registers of one function. Counts are of 32-bit registers, so a 64-bit value counts twice.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RegisterPressureReport {
    /// What ptxas is likely to use, within `limit`. It is no bound either way; `docs/analysis.md` gives its error.
    pub estimate: u32,
    /// An estimate of the fewest with which nothing spills. ptxas takes more where that hides latency.
    pub needed: u32,
    /// The most that a thread may have, given the kernel's launch bounds.
    pub limit: u32,
    /// The directives that set the limit, if it is below the hardware's.
    pub limit_set_by: Option<String>,
    /// Whether the limit forces values out to local memory.
    pub spills: SpillRisk,
    /// Whether too many values cross too many blocks to [follow them all](crate::limits::MAX_LIVE_STEPS). The counts of
    /// live registers are then lower bounds, and the estimate is of no use.
    pub is_partial: bool,
    /// The most that are live at once in the PTX as it is written.
    pub peak: u32,
    /// The first line with that many.
    pub peak_line: u32,
    /// The names of the registers that are live there.
    pub live_at_peak: Vec<String>,
    /// The same by the instruction that makes them, the largest group first.
    pub groups_at_peak: Vec<LiveGroup>,
    /// The most predicates that are live at once. They have a register file of their own.
    pub peak_predicates: u32,
    /// One entry for each instruction, in the order of the text.
    pub lines: Vec<LinePressure>,
    /// The peak within each phase, if the kernel names its phases.
    pub phases: Vec<PhasePressure>,
}

/// The live values that one kind of instruction makes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LiveGroup {
    /// That instruction's name with its modifiers, or "argument".
    pub opcode: &'static str,
    /// The first line that writes one of them.
    pub line: u32,
    /// 32-bit registers.
    pub registers: u32,
    /// Their names.
    pub names: Vec<String>,
}

/// What is live just after one instruction, its own results included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LinePressure {
    /// Its line.
    pub line: u32,
    /// 32-bit registers.
    pub live: u32,
    /// Predicates.
    pub predicates: u32,
}

/// The peak within one phase.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PhasePressure {
    /// Its title.
    pub title: String,
    /// The line of its first instruction.
    pub line: u32,
    /// 32-bit registers.
    pub peak: u32,
}

/// Register pressure, with the estimate for sm_80 and without knowledge of the functions that this one calls.
pub fn analyze_register_pressure(function: &PtxFunction) -> RegisterPressureReport {
    analyze_registers(&PtxModule::new(SmVersion::Sm80), function, SmVersion::Sm80)
}

/// Register pressure in a function of `module`, with the estimate for `chip`.
pub fn analyze_registers(module: &PtxModule, function: &PtxFunction, chip: SmVersion) -> RegisterPressureReport {
    let liveness = Liveness::new(function);
    let weights = |register: Register| [register.machine_registers(), u32::from(register.ty() == PtxType::Pred)];
    let (mut totals, mut counts) = ([0; 2], Vec::new());
    liveness.walk(|step| match step {
        Step::Enters(register) => totals.iter_mut().zip(weights(register)).for_each(|(total, weight)| *total += weight),
        Step::Leaves(register) => totals.iter_mut().zip(weights(register)).for_each(|(total, weight)| *total -= weight),
        Step::After(index) => counts.push((index, totals)),
    });
    counts.sort_unstable_by_key(|&(index, _)| index);

    let [peak, peak_predicates] = [0, 1].map(|at| counts.iter().map(|(_, totals)| totals[at]).max().unwrap_or(0));
    let Estimate { registers, needed, limit, limit_set_by, spills } = estimate(module, function, chip);
    let mut report = RegisterPressureReport {
        estimate: registers,
        needed,
        limit,
        limit_set_by,
        spills,
        is_partial: !liveness.edges.are_complete,
        peak,
        peak_predicates,
        ..Default::default()
    };
    if let Some(&(index, _)) = counts.iter().find(|(_, totals)| totals[0] == peak) {
        let live = live_after(&liveness, index);
        report.peak_line = function.body[index].span.line;
        report.live_at_peak = live.iter().map(|&register| function.registers.name(register)).collect();
        report.groups_at_peak = groups(function, &live, index);
    }
    let phases = super::phases(function);
    for (index, [live, predicates]) in counts {
        let line = function.body[index].span.line;
        report.lines.push(LinePressure { line, live, predicates });
        match (phases[index], report.phases.last_mut()) {
            (Some(title), Some(phase)) if phase.title == title => phase.peak = phase.peak.max(live),
            (Some(title), _) => report.phases.push(PhasePressure { title: title.to_owned(), line, peak: live }),
            (None, _) => {}
        }
    }
    report
}

fn live_after(liveness: &Liveness, statement: usize) -> Vec<Register> {
    let (mut live, mut found) = (BTreeSet::new(), Vec::new());
    liveness.walk(|step| match step {
        Step::Enters(register) => _ = live.insert(register),
        Step::Leaves(register) => _ = live.remove(&register),
        Step::After(index) if index == statement => {
            found = live.iter().copied().filter(|register| register.ty() != PtxType::Pred).collect();
        }
        Step::After(_) => {}
    });
    found
}

/// A value counts under its last write up to `peak`. If that is a `mov`, as when an accumulator is cleared, a later
/// write says more.
fn groups(function: &PtxFunction, live: &[Register], peak: usize) -> Vec<LiveGroup> {
    let mut writers = vec![None; function.registers.len()];
    for (index, statement) in function.body.iter().enumerate() {
        let Some(opcode) = statement.operation().map(|operation| operation.opcode()) else { continue };
        statement.for_each_register(|register, direction| {
            let writer = &mut writers[register.index()];
            let is_better = writer.is_none_or(|(earlier, _): (crate::ir::Opcode, u32)| {
                !opcode.is(op::MOV) && (index <= peak || earlier.is(op::MOV))
            });
            if direction != Direction::Read && is_better {
                *writer = Some((opcode, statement.span.line));
            }
        });
    }
    let mut by_opcode = FxHashMap::default();
    for &register in live {
        let (opcode, line) =
            writers[register.index()].map_or(("argument", function.span.line), |(opcode, line)| (opcode.name(), line));
        let group = by_opcode.entry(opcode).or_insert(LiveGroup { opcode, line, registers: 0, names: Vec::new() });
        (group.line, group.registers) = (group.line.min(line), group.registers + register.machine_registers());
        group.names.push(function.registers.name(register));
    }
    let mut groups: Vec<LiveGroup> = by_opcode.into_values().collect();
    groups.sort_by_key(|group| (std::cmp::Reverse(group.registers), group.line, group.opcode));
    groups
}
