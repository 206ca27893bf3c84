//! A report, with all that the panes would otherwise have to gather from it for every frame.

use crate::tui_explorer::panes::banks;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::code::Code;
use super::figures::Figures;
use super::findings::{self, Finding, Place};
use crate::analysis::bank_conflict::BankConflict;
use crate::analysis::schedule::ScheduledInstruction;
use crate::report::words::bank_advice;
use crate::report::{GlobalAccess, Report};

/// No chart is wider.
const CHART_COLUMNS: usize = 2048;
const WASTEFUL_SHOWN: usize = 6;

pub(crate) struct Digest {
    pub(crate) report: Report,
    pub(crate) figures: Figures,
    /// The gravest first.
    pub(crate) findings: Vec<Finding>,
    /// The lines of PTX that have findings, in order, and the gravest finding of each.
    pub(crate) finding_lines: Vec<u32>,
    gravest: Vec<usize>,
    /// The gravest finding of each section, by its heading.
    gravest_in_section: FxHashMap<u32, usize>,
    source: BTreeMap<Place, SourceRow>,
    /// The live registers in at most `CHART_COLUMNS` steps, each the most of its instructions.
    pub(crate) chart: Vec<u32>,
    pub(crate) banks: BankSummary,
    pub(crate) coalescing: String,
    pub(crate) wasteful: Vec<GlobalAccess>,
}

pub(crate) struct BankSummary {
    pub(crate) sentence: String,
    pub(crate) advice: Vec<String>,
    pub(crate) worst_ways: Option<u32>,
    pub(crate) worst_access: Option<usize>,
}

/// What became of one line of the source.
#[derive(Debug, Default)]
pub(crate) struct SourceRow {
    pub(crate) instructions: Vec<u32>,
    /// Places among the findings, the gravest first. Unrolled code repeats each many times, so there is one of a sort.
    pub(crate) findings: Vec<usize>,
}

/// The position of the first of the sorted items that is at or after `line`, or else of the last.
pub(crate) fn nearest<T>(items: &[T], line: u32, line_of: impl Fn(&T) -> u32) -> Option<usize> {
    Some(items.partition_point(|item| line_of(item) < line).min(items.len().checked_sub(1)?))
}

fn exactly<T>(items: &[T], line: u32, line_of: impl Fn(&T) -> u32) -> Option<&T> {
    Some(&items[nearest(items, line, &line_of)?]).filter(|item| line_of(item) == line)
}

impl Digest {
    pub(crate) fn new(code: &Code, report: Report) -> Self {
        let findings = findings::gather(code, &report);
        let (mut source, mut by_line) = (BTreeMap::<Place, SourceRow>::new(), BTreeMap::new());
        for &(ptx_line, file, line) in &report.source_map.places {
            source.entry(Place { file, line }).or_default().instructions.push(ptx_line);
        }
        let mut gravest_in_section = FxHashMap::default();
        for (index, finding) in findings.iter().enumerate() {
            if let Some(line) = finding.line {
                by_line.entry(line).or_insert(index);
                gravest_in_section.entry(code.outline.at(line).map_or(0, |section| section.heading)).or_insert(index);
            }
            if let Some(row) = finding.place.map(|place| source.entry(place).or_default())
                && !row.findings.iter().any(|&other| findings[other].sort == finding.sort)
            {
                row.findings.push(index);
            }
        }
        let (finding_lines, gravest) = by_line.into_iter().unzip();

        let (live, accesses) = (&report.registers.pressure.lines, &report.banks.accesses);
        let columns = live.len().min(CHART_COLUMNS);
        let share = |column: usize| &live[column * live.len() / columns..(column + 1) * live.len() / columns];
        let severity = |it: &BankConflict| (it.ways.filter(|&ways| ways > 1), it.wavefronts, it.is_matrix);
        let wasteful = report.run.iter().flat_map(|run| run.wasteful_accesses());
        Self {
            figures: Figures::new(&report),
            chart: (0..columns).map(|column| share(column).iter().map(|it| it.live).max().unwrap_or(0)).collect(),
            banks: BankSummary {
                sentence: banks::sentence(&report.banks),
                advice: bank_advice(&report),
                worst_ways: report.banks.worst_ways(),
                worst_access: (0..accesses.len()).rev().max_by_key(|&index| severity(&accesses[index])),
            },
            coalescing: report.run.as_ref().map(|run| run.coalescing()).unwrap_or_default(),
            wasteful: wasteful.take(WASTEFUL_SHOWN).cloned().collect(),
            findings,
            finding_lines,
            gravest,
            gravest_in_section,
            source,
            report,
        }
    }

    pub(crate) fn finding(&self, line: u32) -> Option<&Finding> {
        Some(&self.findings[self.gravest[self.finding_lines.binary_search(&line).ok()?]])
    }

    /// The gravest of one line, or of the whole section from `first` to `last`.
    pub(crate) fn finding_within(&self, first: u32, last: u32) -> Option<&Finding> {
        if first == last { self.finding(first) } else { Some(&self.findings[*self.gravest_in_section.get(&first)?]) }
    }

    pub(crate) fn live(&self, line: u32) -> Option<u32> {
        exactly(&self.report.registers.pressure.lines, line, |entry| entry.line).map(|entry| entry.live)
    }

    pub(crate) fn scheduled(&self, line: u32) -> Option<&ScheduledInstruction> {
        let blocks = &self.report.schedule.blocks;
        exactly(&blocks[nearest(blocks, line, |block| block.last_line)?].instructions, line, |it| it.line)
    }

    /// The source of this line of PTX.
    pub(crate) fn place(&self, line: u32) -> Option<Place> {
        Place::of(&self.report, line)
    }

    pub(crate) fn source_row(&self, place: Place) -> Option<&SourceRow> {
        self.source.get(&place)
    }

    /// None if the file could not be read.
    pub(crate) fn source_lines(&self, file: usize) -> &[String] {
        self.report.source_map.files.get(file).map_or(&[], |file| &file.lines)
    }

    /// The first line with code in the next file, or after the last file in the first.
    pub(crate) fn first_place_after(&self, file: usize) -> Option<Place> {
        self.source.range(Place { file: file + 1, line: 0 }..).chain(&self.source).next().map(|(&place, _)| place)
    }

    /// Whether a source file could be read.
    pub(crate) fn has_source(&self) -> bool {
        self.report.source_map.files.iter().any(|file| !file.lines.is_empty())
    }

    /// Such as "kernel.cu:12".
    pub(crate) fn place_name(&self, place: Place) -> String {
        format!("{}:{}", self.report.source_map.files[place.file].name, place.line)
    }
}
