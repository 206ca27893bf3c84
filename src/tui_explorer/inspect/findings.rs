//! All that is worth a look at single lines, from the checker, the compiler and the report, in one list.

use std::cmp::Reverse;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::code::Code;
use crate::report::words::stall_cause;
use crate::report::{FindingKind, Report};
use crate::spec::Problem;
use crate::tui_explorer::app::Tone;

/// A shorter wait is only the latency of plain arithmetic.
pub(crate) const NOTABLE_STALL: u64 = 8;

/// A line in one of the source map's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) file: usize,
    pub(crate) line: u32,
}

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sort {
    Error,
    Fault,
    /// The fault of a trial launch.
    Doubt,
    Conflict,
    Uncoalesced,
    Warning,
    Stall,
    Peak,
}

#[derive(Debug, Clone)]
pub(crate) struct Finding {
    pub(crate) sort: Sort,
    /// What stands for it in a gutter, in at most four columns.
    pub(crate) sign: String,
    pub(crate) message: String,
    /// Its line of PTX. A compiler's warning has none.
    pub(crate) line: Option<u32>,
    pub(crate) place: Option<Place>,
    /// Orders those of one sort.
    weight: u64,
}

impl Place {
    pub(crate) fn of(report: &Report, ptx_line: u32) -> Option<Self> {
        let places = &report.source_map.places;
        let (_, file, line) = places[places.binary_search_by_key(&ptx_line, |place| place.0).ok()?];
        Some(Self { file, line })
    }
}

impl Sort {
    pub(crate) fn of_problem(problem: &Problem) -> (Self, &'static str) {
        let sort = if problem.diagnostic.is_error() { Self::Error } else { Self::Warning };
        (sort, sort.short_sign())
    }

    /// For a gutter that has one column.
    pub(crate) fn short_sign(self) -> &'static str {
        match self {
            Self::Error | Self::Fault => "✗",
            Self::Doubt => "?",
            Self::Conflict => "w",
            Self::Uncoalesced => "x",
            Self::Warning => "!",
            Self::Stall => "·",
            Self::Peak => "▲",
        }
    }

    pub(crate) fn tone(self) -> Tone {
        match self {
            Self::Error | Self::Fault | Self::Conflict => Tone::Error,
            Self::Doubt | Self::Uncoalesced | Self::Warning => Tone::Warning,
            Self::Stall | Self::Peak => Tone::Plain,
        }
    }
}

pub(crate) fn stall_sign(cycles: u64) -> String {
    if cycles < 1000 { format!("+{cycles}") } else { format!("+{}k", (cycles / 1000).min(99)) }
}

pub(crate) fn gather(code: &Code, report: &Report) -> Vec<Finding> {
    let at = |line, sort, sign: String, message: String, weight| Finding {
        sort,
        sign,
        message,
        line: Some(line),
        place: Place::of(report, line),
        weight,
    };
    let of_problem = |problem: &Problem| {
        let ((sort, sign), diagnostic) = (Sort::of_problem(problem), &problem.diagnostic);
        at(diagnostic.span.line.clamp(1, code.last_line()), sort, sign.into(), diagnostic.summary(), 0)
    };
    let mut all: Vec<Finding> = code.program.problems.iter().map(of_problem).collect();
    all.extend(code.program.source_warnings.iter().map(|problem| {
        let (name, line) = (Path::new(&problem.file).file_name().unwrap_or_default(), problem.diagnostic.span.line);
        let file = report.source_map.files.iter().position(|file| name == file.name.as_str());
        let place = file.filter(|_| line > 0).map(|file| Place { file, line });
        let elsewhere = if place.is_none() { format!(" in {}:{line}", name.display()) } else { String::new() };
        let message = format!("nvcc{elsewhere}: {}", problem.diagnostic.summary());
        Finding { line: None, place, message, ..of_problem(problem) }
    }));

    let (mut ways, mut waste) = (FxHashMap::default(), FxHashMap::default());
    for access in &report.banks.accesses {
        let worst = ways.entry(access.line).or_insert((None, ""));
        *worst = (access.ways, access.source()).max(*worst);
    }
    for access in report.run.iter().flat_map(|run| &run.global_accesses) {
        let worst = waste.entry(access.line).or_insert(0.0);
        *worst = f64::max(*worst, access.sectors as f64 / access.ideal_sectors.max(1) as f64);
    }
    all.extend(report.findings.iter().map(|finding| {
        let (line, message) = (finding.line, finding.message.clone());
        match finding.kind {
            FindingKind::Fault => at(line, Sort::Fault, "✗".into(), message, 0),
            FindingKind::Conflict => {
                let (ways, basis) = ways.get(&line).map_or((0, ""), |&(ways, basis)| (ways.unwrap_or(0), basis));
                at(line, Sort::Conflict, format!("{ways}w"), format!("{message} ({basis})"), ways.into())
            }
            FindingKind::Uncoalesced => {
                let ratio = waste.get(&line).copied().unwrap_or(1.0);
                let sign = format!("{ratio:.*}x", usize::from(ratio < 9.95));
                at(line, Sort::Uncoalesced, sign, message, (ratio * 10.0) as u64)
            }
            FindingKind::Ptxas => at(line, Sort::Warning, Sort::Warning.short_sign().into(), message, 1),
            FindingKind::Assumed => at(line, Sort::Doubt, Sort::Doubt.short_sign().into(), message, 0),
            FindingKind::Peak => at(line, Sort::Peak, "▲".into(), message, 0),
        }
    }));

    all.extend(report.run.iter().flat_map(|run| &run.warnings).filter_map(|warning| {
        let (assumed, rest) =
            warning.split_once("line ").filter(|(before, _)| before.is_empty() || before.ends_with("launch, "))?;
        let (line, message) = rest.split_once(": ")?;
        Some(at(line.parse().ok()?, Sort::Warning, Sort::Warning.short_sign().into(), format!("{assumed}{message}"), 0))
    }));

    let busiest = report.schedule.hottest_block.map_or(&[][..], |block| &report.schedule.blocks[block].instructions);
    all.extend(busiest.iter().rev().max_by_key(|it| it.stall).filter(|it| it.stall >= NOTABLE_STALL).map(|it| {
        let message =
            format!("the busiest block's longest wait: an estimated {} cycles ({})", it.stall, stall_cause(it));
        at(it.line, Sort::Stall, stall_sign(it.stall), message, 0)
    }));
    all.sort_by_key(|finding| (finding.sort, Reverse(finding.weight)));
    all
}
