//! The text of the `report` command.

use super::timeline::ACTIVITIES;
use crate::analysis::schedule::KernelEstimate;
use std::fmt::{self, Write};

use super::Report;
use super::words::{
    bank_advice, bank_headline, below_peak, block_title, carried_words, cycle_words, duration_with_range, group_names,
    lines_of, loop_title, occupancy_basis, pressure_words, register_headline, roofline_headline, roofline_shares,
    spill_warning, stall_cause,
};
use crate::analysis::bank_conflict::{BankConflict, BankConflictReport};
use crate::analysis::schedule::{BlockSchedule, ScheduledInstruction};
use crate::names::demangled;
use crate::text::{counted, printable};

/// Entries in each list that is cut short. The JSON has them all.
const LISTED: usize = 5;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let product = self.chip.product_on(self.card).map_or_else(String::new, |name| format!(" ({name})"));
        writeln!(f, "{} on {}{product}, .target {}", printable(&self.entry), self.chip, self.target)?;
        demangled(&self.entry).iter().try_for_each(|name| writeln!(f, "  in the source: {}", printable(name)))?;
        self.launch
            .iter()
            .flat_map(|guide| guide.lines().into_iter().skip(1))
            .try_for_each(|line| writeln!(f, "  {line}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "  note: {note}"))?;
        writeln!(f, "\nVerdict: {}", self.verdict.limit)?;
        self.verdict.advice.iter().take(LISTED).try_for_each(|advice| writeln!(f, "  - {advice}"))?;
        self.write_source(f)?;
        let more = if self.has_unsized_shared { ", and as much more as a launch asks for" } else { "" };
        writeln!(f, "\nShared memory: {} bytes{more}", self.shared_bytes)?;
        self.write_registers(f)?;
        self.write_occupancy(f)?;
        self.write_banks(f)?;
        self.write_schedule(f)?;
        self.write_run(f)?;
        self.write_estimate(f)
    }
}

/// The reports of a module's kernels, one after the other.
pub(crate) fn text_of_all(reports: &[Report]) -> String {
    let heading = |number| match reports.len() {
        1 => String::new(),
        count => format!("{}=== Kernel {number} of {count} ===\n", if number > 1 { "\n" } else { "" }),
    };
    reports.iter().zip(1..).map(|(report, number)| format!("{}{report}", heading(number))).collect()
}

#[cfg(feature = "app")]
pub(crate) fn banks_text(banks: &BankConflictReport) -> String {
    banks
        .advice
        .iter()
        .fold(accesses_text(banks), |text, advice| text + "  advice: " + &super::words::layout_advice(advice) + "\n")
}

fn accesses_text(banks: &BankConflictReport) -> String {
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
    pub(crate) fn write_registers(&self, f: &mut dyn Write) -> fmt::Result {
        let (registers, pressure) = (&self.registers, &self.registers.pressure);
        write!(f, "\nRegisters: {}", register_headline(registers))?;
        match (registers.ptxas, &registers.ptxas_error) {
            _ if pressure.is_partial => writeln!(f),
            (Some(_), _) => writeln!(f, " (our estimate: {})", pressure.estimate),
            (_, Some(error)) => writeln!(f, " ({})", printable(error)),
            _ => writeln!(f, " (from a model, which can be off by a third)"),
        }?;
        match (spill_warning(registers), &pressure.limit_set_by) {
            (Some(warning), _) => writeln!(f, "  warning: {warning}"),
            (None, Some(bounds)) => writeln!(f, "  `{bounds}` allows {}", pressure.limit),
            (None, None) => Ok(()),
        }?;
        let bound = if pressure.is_partial { "least" } else { "most" };
        writeln!(f, "  at {bound} {} are live in the PTX, at line {}", pressure.peak, pressure.peak_line)?;
        below_peak(registers).iter().try_for_each(|why| writeln!(f, "  {why}"))?;
        for group in pressure.groups_at_peak.iter().take(LISTED) {
            writeln!(
                f,
                "  {:>6} from {} (line {}): {}",
                group.registers,
                group.opcode,
                group.line,
                group_names(group)
            )?;
        }
        pressure
            .phases
            .iter()
            .try_for_each(|phase| writeln!(f, "  line {:<5} {:>4}  {}", phase.line, phase.peak, phase.title))
    }

    pub(crate) fn write_banks(&self, f: &mut dyn Write) -> fmt::Result {
        f.write_str(&accesses_text(&self.banks))?;
        bank_advice(self).iter().try_for_each(|advice| writeln!(f, "  advice: {advice}"))
    }

    pub(crate) fn write_run(&self, f: &mut dyn Write) -> fmt::Result {
        self.not_run.iter().try_for_each(|reason| writeln!(f, "\nNot run: {}", printable(reason)))?;
        self.run.iter().try_for_each(|run| write!(f, "\n{run}"))
    }

    fn write_occupancy(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let basis = occupancy_basis(self);
        let Some(occupancy) = &self.occupancy else { return writeln!(f, "\nOccupancy: {basis}") };
        writeln!(f, "\nOccupancy: {occupancy}\n  {basis}")?;
        occupancy.clusters.iter().try_for_each(|clusters| writeln!(f, "  {clusters}"))?;
        occupancy.advice().iter().try_for_each(|advice| writeln!(f, "  {advice}"))
    }

    pub(crate) fn write_schedule(&self, f: &mut dyn Write) -> fmt::Result {
        let schedule = &self.schedule;
        let Some(block) = schedule.hottest_block.map(|index| &schedule.blocks[index]) else { return Ok(()) };
        writeln!(
            f,
            "\nSchedule: estimated cycles for each warp with its latency hidden, and alone (reordered-as written)"
        )?;
        if !schedule.unknown_lines.is_empty() {
            writeln!(f, "  note: the time of {} is unknown, and left out", lines_of(&schedule.unknown_lines))?;
        }
        let mut loops: Vec<_> = schedule.loops.iter().enumerate().collect();
        loops.sort_by_key(|&(number, each)| (Some(number) != block.in_loop, std::cmp::Reverse(each.load.limit_cycles)));
        for (_, each) in loops.iter().take(LISTED) {
            let paths = match (each.block_count, each.follows_run) {
                (1, _) => String::new(),
                (_, true) => " on the run's usual path".to_owned(),
                (count, false) => format!(" with each of its {count} blocks once"),
            };
            let inner = if each.has_inner_loop { ", and one iteration of the loops inside" } else { "" };
            writeln!(f, "  {}, each iteration{paths}{inner}", loop_title(each))?;
            writeln!(
                f,
                "    busy: {}\n    {}\n    {}",
                pressure_words(&each.load),
                cycle_words(&each.load),
                carried_words(each)
            )?;
        }
        if loops.len() > LISTED {
            writeln!(f, "  and {}", counted(loops.len() - LISTED, "smaller loop"))?;
        }
        writeln!(f, "  {}, the busiest of {}", block_title(block), schedule.blocks.len())?;
        write_block(f, block)
    }

    pub(crate) fn write_estimate(&self, f: &mut dyn Write) -> fmt::Result {
        const COLUMNS: usize = 64;
        self.not_timed.iter().try_for_each(|why| writeln!(f, "\nEstimate: none, since {}", printable(why)))?;
        let Some((roofline, estimate)) = self.roofline.as_ref().zip(self.estimate.as_ref()) else { return Ok(()) };
        let headline = roofline_headline(roofline, estimate);
        writeln!(f, "\nRoofline: {headline}, by the share of the estimated time for which each part works")?;
        let shares = roofline_shares(roofline, estimate).map(|(name, share)| format!("{name} {:.0}%", share * 100.0));
        writeln!(f, "  busy: {}", shares.join(", "))?;
        if roofline.conflict_share > 0.005 {
            writeln!(f, "  conflicts cause {:.0}% of the time in shared memory", roofline.conflict_share * 100.0)?;
        }
        writeln!(f, "  {} bytes requested, {} to or from DRAM", roofline.requested_bytes, roofline.dram_bytes)?;
        let l2 = if estimate.is_l2_warm { "warm" } else { "cold" };
        writeln!(f, "\nEstimate: {} on the {}, with a {l2} L2", duration_with_range(estimate), estimate.card_title())?;
        let (waves, KernelEstimate { cycles, megahertz, busy_sms, sms, .. }) =
            (counted(estimate.waves as usize, "wave"), estimate);
        writeln!(
            f,
            "  {cycles} cycles at {megahertz} MHz, in {waves} on {busy_sms} of {sms} SMs, and the launch itself"
        )?;
        match estimate.sass_share {
            0.005.. => {
                writeln!(f, "  {:.0}% of the instructions are from ptxas's machine code", estimate.sass_share * 100.0)?
            }
            _ => writeln!(f, "  the machine code is modelled, and not taken from ptxas and nvdisasm")?,
        }
        estimate.caveats.iter().try_for_each(|caveat| writeln!(f, "  note: {caveat}"))?;
        writeln!(f, "  warps: {}", estimate.stall_words())?;
        for stall in estimate.line_stalls.iter().take(LISTED).filter(|stall| stall.share >= 0.02) {
            writeln!(f, "    line {:<5} {:>3.0}% {}", stall.line, stall.share * 100.0, stall.reason.name())?;
        }
        let timeline = &estimate.timeline;
        let during = timeline.window(timeline.close_span(COLUMNS), None);
        writeln!(f, "\nTimeline: one SM, cycles {:.0} to {:.0}", during.start, during.end)?;
        let width = timeline.tracks.iter().map(|track| track.name.len()).max().unwrap_or(0);
        timeline.rows(during, COLUMNS).try_for_each(|(name, glyphs)| writeln!(f, "  {name:<width$} |{glyphs}|"))?;
        writeln!(f, "  a warp: {}", ACTIVITIES.map(|(_, glyph, meaning)| format!("{glyph} {meaning}")).join("  "))
    }
}

fn write_block(f: &mut dyn Write, block: &BlockSchedule) -> fmt::Result {
    writeln!(f, "    busy: {}\n    {}", pressure_words(&block.load), cycle_words(&block.load))?;
    writeln!(f, "    critical path {}: {}", block.critical_path_cycles, lines_of(&block.critical_path))?;
    let mut stalled: Vec<_> = block.instructions.iter().filter(|instruction| instruction.stall > 0).collect();
    stalled.sort_by_key(|instruction| std::cmp::Reverse(instruction.stall));
    stalled.into_iter().take(LISTED).try_for_each(|instruction| {
        let ScheduledInstruction { line, stall, opcode, .. } = instruction;
        writeln!(f, "    line {line:<5} waits {stall:>3} ({})  {opcode}", stall_cause(instruction))
    })
}
