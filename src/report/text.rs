//! The report in words. The app's panes use the same headlines.

use std::fmt;

use super::{Registers, Report};
use crate::analysis::bank_conflict::{BankConflict, BankConflictReport, Basis};
use crate::analysis::schedule::{BlockSchedule, ScheduledInstruction};
use crate::text::{counted, printable};

const WORST_STALLS: usize = 5;

pub(crate) fn register_headline(registers: &Registers) -> String {
    let Registers { pressure, ptxas, ptxas_spill_bytes, .. } = registers;
    match (ptxas, ptxas_spill_bytes) {
        (Some(used), Some(0) | None) => format!("ptxas uses {used}"),
        (Some(used), Some(bytes)) => format!("ptxas uses {used} and spills {bytes} B"),
        (None, _) if pressure.estimate > pressure.limit => {
            format!("estimate {}, over the limit of {}", pressure.estimate, pressure.limit)
        }
        (None, _) => format!("estimate {}", pressure.estimate),
    }
}

pub(crate) fn bank_headline(banks: &BankConflictReport) -> String {
    let conflicts = banks.accesses.iter().filter(|access| access.ways > Some(1)).count();
    let known = match (banks.worst_ways(), conflicts) {
        (None, _) if banks.accesses.is_empty() => "no shared accesses".to_owned(),
        (None, _) if banks.unknown() == 0 => "no shared access is executed".to_owned(),
        (None, _) => return "unknown".to_owned(),
        (Some(_), 0) if banks.unknown() > 0 => "no conflicts found".to_owned(),
        (Some(_), 0) => "no conflicts".to_owned(),
        (Some(ways), _) => format!("up to {ways} ways, in {conflicts} of {}", banks.accesses.len()),
    };
    if banks.unknown() > 0 { format!("{known}; {} unknown", banks.unknown()) } else { known }
}

pub(crate) fn block_title(block: &BlockSchedule) -> String {
    let place = if block.loop_depth > 0 { ", in a loop" } else { "" };
    format!("lines {}-{}{place}", block.first_line, block.last_line)
}

pub(crate) fn block_headline(block: &BlockSchedule) -> String {
    format!("{} cycles, {} stalled, critical path {}", block.cycles, block.stall_cycles, block.critical_path_cycles)
}

pub(crate) fn stall_cause(instruction: &ScheduledInstruction) -> String {
    match (instruction.stall, instruction.waited_for) {
        (0, _) => String::new(),
        (_, Some(line)) => format!("line {line}"),
        (_, None) => format!("{} busy", instruction.unit.name()),
    }
}

impl BankConflict {
    /// "32 ways", "unknown".
    pub(crate) fn verdict(&self) -> String {
        match (self.ways, self.basis) {
            (Some(ways), _) => counted(ways as usize, "way"),
            (None, Basis::NotExecuted) => "not run".to_owned(),
            (None, _) => "unknown".to_owned(),
        }
    }

    /// How the verdict is known.
    pub(crate) fn source(&self) -> &'static str {
        match self.basis {
            Basis::Run => "measured",
            Basis::Static => "derived",
            Basis::Unknown | Basis::NotExecuted => "",
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let product = self.chip.product().map_or_else(String::new, |name| format!(" ({name})"));
        writeln!(f, "{} on {}{product}, .target {}", printable(&self.entry), self.chip, self.target)?;
        self.launch
            .iter()
            .flat_map(|guide| guide.lines().into_iter().skip(1))
            .try_for_each(|line| writeln!(f, "  {line}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "  note: {note}"))?;
        let more = if self.has_unsized_shared { ", and as much more as a launch asks for" } else { "" };
        writeln!(f, "\nShared memory: {} bytes{more}", self.shared_bytes)?;
        self.write_registers(f)?;
        f.write_str(&banks_text(&self.banks))?;
        self.write_schedule(f)?;
        self.not_run.iter().try_for_each(|reason| writeln!(f, "\nNot run: {}", printable(reason)))?;
        self.run.iter().try_for_each(|run| write!(f, "\n{run}"))
    }
}

pub(crate) fn banks_text(banks: &BankConflictReport) -> String {
    let mut lines = vec![format!("\nBanks: {}", bank_headline(banks))];
    lines.extend(banks.assumptions.iter().map(|assumption| format!("  note: {assumption}")));
    // Unrolled code repeats the same access many times over, so each kind is listed once, at its first line.
    let mut kinds: Vec<(&BankConflict, usize)> = Vec::new();
    for access in &banks.accesses {
        match kinds
            .iter_mut()
            .find(|(first, _)| (first.opcode, first.ways, first.basis) == (access.opcode, access.ways, access.basis))
        {
            Some((_, more)) => *more += 1,
            None => kinds.push((access, 0)),
        }
    }
    lines.extend(kinds.into_iter().map(|(first, more)| {
        let more = if more > 0 { format!(" and {more} more like it") } else { String::new() };
        format!("  line {:<5} {:>8}  {:<8}  {}{more}", first.line, first.verdict(), first.source(), first.opcode)
    }));
    lines.join("\n") + "\n"
}

impl Report {
    fn write_registers(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (registers, pressure) = (&self.registers, &self.registers.pressure);
        write!(f, "\nRegisters: {}", register_headline(registers))?;
        match (registers.ptxas, &registers.ptxas_error) {
            (Some(_), _) => writeln!(f, " (our estimate: {})", pressure.estimate),
            (_, Some(error)) => writeln!(f, " ({})", printable(error)),
            _ => writeln!(f),
        }?;
        writeln!(f, "  at most {} are live in the PTX, at line {}", pressure.peak, pressure.peak_line)?;
        pressure
            .phases
            .iter()
            .try_for_each(|phase| writeln!(f, "  line {:<5} {:>4}  {}", phase.line, phase.peak, phase.title))
    }

    fn write_schedule(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(block) = self.schedule.hottest_block.map(|index| &self.schedule.blocks[index]) else { return Ok(()) };
        writeln!(f, "\nSchedule: an estimate for one warp alone, in the order of the text")?;
        writeln!(f, "  the busiest of {} is {}", counted(self.schedule.blocks.len(), "block"), block_title(block))?;
        writeln!(f, "  {}", block_headline(block))?;
        let loads: Vec<String> =
            block.units.iter().map(|load| format!("{} {}", load.unit.name(), load.cycles)).collect();
        writeln!(f, "  cycles on each unit: {}", loads.join(", "))?;
        let mut stalled: Vec<_> = block.instructions.iter().filter(|instruction| instruction.stall > 0).collect();
        stalled.sort_by_key(|instruction| std::cmp::Reverse(instruction.stall));
        stalled.into_iter().take(WORST_STALLS).try_for_each(|instruction| {
            let ScheduledInstruction { line, stall, opcode, .. } = instruction;
            writeln!(f, "  line {line:<5} waits {stall:>3} ({})  {opcode}", stall_cause(instruction))
        })
    }
}
