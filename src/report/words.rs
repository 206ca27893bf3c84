//! The phrases that the report's text and the app's panes share.

use super::{Registers, Report};
use crate::analysis::bank_conflict::{BankAdvice, BankConflict, BankConflictReport, Basis, Relayout};
use crate::analysis::register_pressure::{LiveGroup, SpillRisk};
use crate::analysis::schedule::{
    BlockSchedule, Bound, KernelEstimate, Limit, Load, LoopSchedule, Roofline, ScheduledInstruction,
};
use crate::names::variable_name;
use crate::text::{counted, printable};

pub(super) fn register_headline(registers: &Registers) -> String {
    let Registers { pressure, ptxas, ptxas_spill_bytes, .. } = registers;
    match (ptxas, ptxas_spill_bytes, pressure.spills) {
        (Some(used), Some(0) | None, _) => format!("ptxas uses {used}"),
        (Some(used), Some(bytes), _) => format!("ptxas uses {used} and spills {bytes} B"),
        (None, ..) if pressure.is_partial => "unknown: too many values".to_owned(),
        (None, _, SpillRisk::Unlikely) => format!("estimate {}", pressure.estimate),
        (None, _, SpillRisk::Possible) => format!("estimate {}, may spill", pressure.estimate),
        (None, _, SpillRisk::Likely) => format!("estimate {}, likely spills", pressure.estimate),
    }
}

/// Why fewer registers are counted than the PTX has live, if that is so and spills are not the reason.
pub(crate) fn below_peak(registers: &Registers) -> Option<&'static str> {
    let fewest = registers.pressure.estimate.min(registers.ptxas.unwrap_or(u32::MAX));
    (fewest < registers.pressure.peak && !registers.pressure.is_partial && spill_warning(registers).is_none())
        .then_some("count below the PTX's peak: ptxas folds and reorders")
}

/// Once ptxas has answered, only its word counts.
pub(crate) fn spill_warning(registers: &Registers) -> Option<String> {
    let pressure = &registers.pressure;
    let spills = match (registers.ptxas_spill_bytes, pressure.spills) {
        (Some(0), _) | (None, SpillRisk::Unlikely) => return None,
        (Some(bytes), _) => format!("ptxas spills {bytes} bytes"),
        (None, _) if pressure.is_partial => return None,
        (None, SpillRisk::Possible) => "it may spill".to_owned(),
        (None, SpillRisk::Likely) => "it is likely to spill".to_owned(),
    };
    let (needed, limit, line) = (pressure.needed, pressure.limit, pressure.peak_line);
    let (allows, cure) = match &pressure.limit_set_by {
        Some(bounds) => (format!("`{bounds}` allows"), "loosen that, or keep"),
        None => ("a thread can have".to_owned(), "keep"),
    };
    Some(format!(
        "{spills}: it needs about {needed} registers and {allows} {limit}; {cure} fewer values live at line {line}"
    ))
}

/// "%f0 %f1 %f2 and 61 more".
pub(crate) fn group_names(group: &LiveGroup) -> String {
    some_of(&group.names, " ")
}

fn some_of<T: ToString>(items: &[T], between: &str) -> String {
    const SHOWN: usize = 4;
    let shown: Vec<String> = items.iter().take(SHOWN).map(T::to_string).collect();
    let more = if items.len() > SHOWN { format!(" and {} more", items.len() - SHOWN) } else { String::new() };
    format!("{}{more}", printable(&shown.join(between)))
}

pub(crate) fn lines_of(lines: &[u32]) -> String {
    format!("line{} {}", if lines.len() == 1 { "" } else { "s" }, some_of(lines, ", "))
}

/// What the occupancy rests on.
pub(crate) fn occupancy_basis(report: &Report) -> String {
    let Some(block) = report.occupancy.as_ref().map(|occupancy| occupancy.block) else {
        return "unknown without a block size, from --block, a launch, .reqntid or .maxntid".to_owned();
    };
    let registers = if report.registers.ptxas.is_some() { "ptxas's" } else { "an estimated" };
    let shared = if report.has_unsized_shared { ", before dynamic shared memory" } else { "" };
    let tmem = if report.has_unsized_tmem { ", and assuming all tensor memory" } else { "" };
    let assumed = if report.assumed_block.is_some() { "an assumed " } else { "" };
    format!("for {assumed}{} threads and {registers} {} registers{shared}{tmem}", block.threads, block.registers)
}

pub(super) fn bank_headline(banks: &BankConflictReport) -> String {
    let conflicts = banks.accesses.iter().filter(|access| access.ways > Some(1)).count();
    let known = match (banks.worst_ways(), conflicts) {
        (None, _) if banks.accesses.is_empty() => "no shared accesses".to_owned(),
        (None, _) if banks.unknown() == 0 => "no shared access is executed".to_owned(),
        (None, _) => return "unknown".to_owned(),
        (Some(_), 0) if banks.unknown() > 0 => "no conflicts found".to_owned(),
        (Some(_), 0) => "no conflicts".to_owned(),
        (Some(ways), _) => format!("up to {ways} ways, in {conflicts} of {}", banks.accesses.len()),
    };
    let assumed = banks.accesses.iter().filter(|access| access.basis == Basis::Assumed).count();
    let known = if assumed > 0 { format!("{known}; {assumed} assumed") } else { known };
    if banks.unknown() > 0 { format!("{known}; {} unknown", banks.unknown()) } else { known }
}

fn outcome(ways: u32, ways_after: u32) -> String {
    if ways_after == 1 {
        format!("removes the {ways}-way conflict")
    } else {
        format!("cuts {ways} ways to {ways_after}")
    }
}

/// A template's setting if there is one, and otherwise a sentence for each array.
pub(crate) fn bank_advice(report: &Report) -> Vec<String> {
    let Some(ways) = report.banks.worst_ways().filter(|&ways| ways > 1) else { return Vec::new() };
    if let Some(fix) = &report.bank_fix {
        let more = fix.shared_bytes_after.saturating_sub(report.shared_bytes);
        let cost = if more > 0 { format!(", for {more} bytes more") } else { String::new() };
        return vec![format!("{} = \"{}\" {}{cost}", fix.key, fix.value, outcome(ways, fix.ways_after))];
    }
    let mut advice: Vec<&BankAdvice> = report.banks.advice.iter().collect();
    advice.sort_by_key(|advice| std::cmp::Reverse(advice.ways));
    let worst = report.banks.accesses.iter().find(|access| access.ways == Some(ways));
    let unexplained = worst.filter(|_| advice.first().is_none_or(|first| first.ways < ways)).map(|access| {
        format!(
            "line {} has a {ways}-way conflict; no layout was searched, since its offsets do not follow from the code",
            access.line
        )
    });
    unexplained.into_iter().chain(advice.into_iter().map(layout_advice)).collect()
}

pub(super) fn layout_advice(advice: &BankAdvice) -> String {
    let part = advice.part.map_or_else(String::new, |[start, end]| format!("bytes {start} to {end} of "));
    let array = format!("{part}`{}`", printable(&variable_name(&advice.array)));
    if advice.layouts.is_empty() {
        return format!("no padding or swizzle that was tried helps the {}-way conflict in {array}", advice.ways);
    }
    let layouts: Vec<String> = advice.layouts.iter().map(Relayout::to_string).collect();
    let unchecked = match advice.unchecked_lines.as_slice() {
        [] => String::new(),
        lines => format!("; {} could not be checked", lines_of(lines)),
    };
    let (result, lines) = (outcome(advice.ways, advice.ways_after), lines_of(&advice.lines));
    format!("in {array}, {}: that {result} (recomputed for {lines}{unchecked})", layouts.join(", or "))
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
            Basis::Assumed => "assumed",
            Basis::Unknown | Basis::NotExecuted => "",
        }
    }
}

pub(crate) fn limit_words(limit: Limit) -> String {
    if limit == Limit::Issue { "instruction issue".to_owned() } else { format!("the {} unit", limit.name()) }
}

pub(crate) fn block_title(block: &BlockSchedule) -> String {
    format!("{}-bound block at lines {}-{}", block.load.limit.name(), block.first_line, block.last_line)
}

pub(super) fn loop_title(each: &LoopSchedule) -> String {
    format!("{}-bound loop at lines {}-{}", each.load.limit.name(), each.first_line, each.last_line)
}

fn range([low, high]: [u64; 2]) -> String {
    if low == high { low.to_string() } else { format!("{low}-{high}") }
}

/// The cycles of one warp, and the warps that hide its latency. Ranges run from perfectly reordered to as written.
pub(crate) fn latency_words(load: &Load) -> [String; 2] {
    [
        format!("{} cycles for a warp alone", range([load.reordered_cycles, load.cycles])),
        format!("{} warps/SM hide latency", range(load.warps_to_hide_latency)),
    ]
}

pub(super) fn cycle_words(load: &Load) -> String {
    format!("{}; {}", counted(load.limit_cycles as usize, "cycle"), latency_words(load).join("; "))
}

pub(crate) fn carried_words(each: &LoopSchedule) -> String {
    match each.carried_path.as_slice() {
        [] => "no loop-carried path".to_owned(),
        lines => format!("loop-carried path of {} cycles: {}", each.carried_path_cycles, lines_of(lines)),
    }
}

/// The scheduler and each unit with its cycles, busiest first.
pub(crate) fn pressure_words(load: &Load) -> String {
    let mut all: Vec<_> = load.units.iter().map(|it| (it.unit.name(), it.cycles)).collect();
    all.insert(all.partition_point(|&(_, cycles)| cycles >= load.issue_cycles), ("issue", load.issue_cycles));
    all.iter().map(|(name, cycles)| format!("{name} {cycles}")).collect::<Vec<_>>().join(", ")
}

pub(crate) fn stall_cause(instruction: &ScheduledInstruction) -> String {
    match (instruction.stall, instruction.waited_for) {
        (0, _) => String::new(),
        (_, Some(line)) => format!("line {line}"),
        (_, None) => format!("{} busy", instruction.unit.name()),
    }
}

/// These times in the unit of the first, to two digits, which is more than an estimate deserves.
fn times<const N: usize>(microseconds: [f64; N]) -> ([String; N], &'static str) {
    let (scale, unit) = match microseconds[0] {
        1e6.. => (1e6, "s"),
        1e3.. => (1e3, "ms"),
        _ => (1.0, "µs"),
    };
    let rounded = |time: f64| if time < 99.5 { time } else { (time / 10.0).round() * 10.0 };
    (
        microseconds
            .map(|it| it / scale)
            .map(|it| format!("{:.*}", usize::from(it < 9.95) + usize::from(it < 0.995), rounded(it))),
        unit,
    )
}

#[cfg(feature = "app")]
pub(crate) fn duration(estimate: &KernelEstimate) -> String {
    let ([time], unit) = times([estimate.microseconds]);
    format!("{time} {unit}")
}

/// Such as "620 µs (480-810)".
pub(crate) fn duration_with_range(estimate: &KernelEstimate) -> String {
    let ([time, least, most], unit) = times([estimate.microseconds, estimate.range[0], estimate.range[1]]);
    format!("{time} {unit} ({least}-{most})")
}

/// Such as "18% faster".
pub(crate) fn speedup_words(speedup: f64) -> String {
    if speedup < 1.95 {
        format!("{:.0}% faster", (speedup - 1.0) * 100.0)
    } else {
        format!("{speedup:.1} times as fast")
    }
}

/// Such as "memory bound (DRAM)". It is the verdict's too.
pub(crate) fn roofline_headline(roofline: &Roofline, estimate: &KernelEstimate) -> String {
    let part =
        if estimate.bound == Bound::Memory { format!(" ({})", roofline.memory_limit.name()) } else { String::new() };
    format!("{} bound{part}", estimate.bound.name())
}

/// Each part's cycles as a share of the launch's, busiest first.
pub(crate) fn roofline_shares(roofline: &Roofline, estimate: &KernelEstimate) -> [(&'static str, f64); 4] {
    let mut parts = roofline.parts();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    parts.map(|(bound, cycles)| (bound.name(), cycles / estimate.cycles as f64))
}
