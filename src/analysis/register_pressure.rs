//! How many registers are live at each line.

use std::collections::BTreeSet;

use serde::Serialize;

use super::liveness::{Liveness, Step};
use crate::arch::{MAX_REGISTERS_PER_THREAD, REGISTERS_PER_SM, WARP_SIZE};
use crate::ir::{DirectiveKind, MemorySpace, Operand, PtxFunction, PtxType, Register};
use crate::isa::{Direction, Effect};

/// What ptxas needs beyond the live values: the stack pointer, and temporaries within instructions that it expands.
const OVERHEAD_REGISTERS: u32 = 6;

/// The registers of one function. Counts are of 32-bit registers, so a 64-bit value counts twice.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RegisterPressureReport {
    /// A rough guess at what ptxas will use. It reorders and rewrites the code, so this is no bound either way.
    pub estimate: u32,
    /// The most that a thread may have, given the kernel's launch bounds.
    pub limit: u32,
    /// The most that are live at once in the PTX as it is written.
    pub peak: u32,
    /// The first line with that many.
    pub peak_line: u32,
    /// The names of the registers that are live there.
    pub live_at_peak: Vec<String>,
    /// The most predicates that are live at once. They have a register file of their own.
    pub peak_predicates: u32,
    /// One entry for each instruction, in the order of the text.
    pub lines: Vec<LinePressure>,
    /// The peak within each phase, if the kernel names its phases.
    pub phases: Vec<PhasePressure>,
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

/// Register pressure, from liveness over the control-flow graph.
pub fn analyze_register_pressure(function: &PtxFunction) -> RegisterPressureReport {
    let (liveness, constant) = (Liveness::new(function), constants(function));
    let weights = |register: Register| {
        let words = register.machine_registers();
        [words, u32::from(register.ty() == PtxType::Pred), if constant[register.index()] { 0 } else { words }]
    };
    let (mut totals, mut counts) = ([0; 3], Vec::new());
    liveness.walk(|step| match step {
        Step::Enters(register) => totals.iter_mut().zip(weights(register)).for_each(|(total, weight)| *total += weight),
        Step::Leaves(register) => totals.iter_mut().zip(weights(register)).for_each(|(total, weight)| *total -= weight),
        Step::After(index) => counts.push((index, totals)),
    });
    counts.sort_unstable_by_key(|&(index, _)| index);

    let most = |column: usize| counts.iter().map(|(_, totals)| totals[column]).max().unwrap_or(0);
    let peak = most(0);
    let peak_index = counts.iter().find(|(_, totals)| totals[0] == peak).map(|&(index, _)| index);
    let mut report = RegisterPressureReport {
        estimate: most(2) + OVERHEAD_REGISTERS,
        limit: register_limit(function),
        peak,
        peak_line: peak_index.map_or(0, |index| function.body[index].span.line),
        live_at_peak: peak_index.map_or_else(Vec::new, |index| live_after(function, &liveness, index)),
        peak_predicates: most(1),
        ..Default::default()
    };
    let phases = super::phases(function);
    for (index, [live, predicates, _]) in counts {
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

fn live_after(function: &PtxFunction, liveness: &Liveness, statement: usize) -> Vec<String> {
    let (mut live, mut names) = (BTreeSet::new(), Vec::new());
    liveness.walk(|step| match step {
        Step::Enters(register) => _ = live.insert(register),
        Step::Leaves(register) => _ = live.remove(&register),
        Step::After(index) if index == statement => {
            let values = live.iter().filter(|register| register.ty() != PtxType::Pred);
            names = values.map(|&register| function.registers.name(register)).collect();
        }
        Step::After(_) => {}
    });
    names
}

/// The registers that only ever hold one constant or kernel argument. Machine instructions take those as operands.
fn constants(function: &PtxFunction) -> Vec<bool> {
    let mut writes = vec![0u32; function.registers.len()];
    for statement in &function.body {
        statement.for_each_register(|register, direction| {
            writes[register.index()] += u32::from(direction != Direction::Read)
        });
    }
    let mut constant = vec![false; writes.len()];
    for operation in function.operations() {
        let (opcode, [Operand::Register(result), source]) = (operation.opcode(), operation.operands()) else {
            continue;
        };
        let is_constant = match source {
            Operand::Address(_) => {
                function.is_kernel && opcode.space() == MemorySpace::Param && source.leaf_variable().is_some()
            }
            Operand::Register(source) => constant[source.index()] && matches!(opcode.family(), "mov" | "cvta"),
            Operand::Immediate(_) | Operand::Variable(..) => opcode.effect() == Effect::Pure,
            _ => false,
        };
        constant[result.index()] = is_constant && writes[result.index()] == 1;
    }
    constant
}

/// The most registers with which the kernel's launch bounds can be met.
fn register_limit(function: &PtxFunction) -> u32 {
    const PARTITIONS: u32 = 4;
    const GRANULE: u32 = 8;
    let bounds = function.extents(DirectiveKind::RequiredThreads).or(function.extents(DirectiveKind::MaxThreads));
    let by_threads = bounds.map_or(u32::MAX, |extents| {
        let warps = extents.into_iter().fold(1, u32::saturating_mul).div_ceil(WARP_SIZE);
        let blocks = function.extents(DirectiveKind::MinBlocksPerSm).map_or(1, |extents| extents[0]);
        let warps_in_partition = warps.saturating_mul(blocks).div_ceil(PARTITIONS).max(1);
        REGISTERS_PER_SM / PARTITIONS / WARP_SIZE / warps_in_partition / GRANULE * GRANULE
    });
    let by_directive = function.extents(DirectiveKind::MaxRegisters).map_or(u32::MAX, |extents| extents[0]);
    by_threads.min(by_directive).min(MAX_REGISTERS_PER_THREAD)
}
