//! The few figures by which kernels are compared. An estimate is only ever set against another estimate.

use std::cmp::Ordering;

use crate::analysis::occupancy::{BlockResources, analyze_occupancy};
use crate::report::Report;
use crate::report::words::duration;
use crate::tui_explorer::app::Tone;

/// A value, as it is shown and as a cost: the lower, the better.
#[derive(Debug, Clone, PartialEq)]
struct Reading {
    text: String,
    cost: Option<f64>,
}

/// The names of one figure for each way of knowing it, the best way first, and its value by each.
#[derive(Debug, Clone)]
struct Figure {
    is_headline: bool,
    ways: Vec<(&'static str, Option<Reading>)>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Figures(Vec<Figure>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Comparison {
    pub(crate) name: &'static str,
    pub(crate) old: String,
    pub(crate) new: String,
    /// `Good` if it got better, and `Warning` if it got worse.
    pub(crate) tone: Tone,
    /// Whether it is known for both, differs, and is important enough for the top line.
    pub(crate) is_news: bool,
}

fn cost(number: impl Into<f64>) -> Reading {
    let number = number.into();
    Reading { text: number.to_string(), cost: Some(number) }
}

fn plain(text: impl ToString) -> Reading {
    Reading { text: text.to_string(), cost: None }
}

impl Figures {
    pub(crate) fn new(report: &Report) -> Self {
        let (registers, banks) = (&report.registers, &report.banks);
        let blocks = |registers: u32| {
            let block = BlockResources { registers, ..report.occupancy.as_ref()?.block };
            let blocks = analyze_occupancy(report.chip, block).blocks_per_sm;
            Some(Reading { text: blocks.to_string(), cost: Some(-f64::from(blocks)) })
        };
        let ways = banks.worst_ways().map(|ways| match banks.unknown() {
            0 => cost(ways),
            _ => plain(format!("{ways} or more")),
        });
        let shared = Reading {
            text: format!(
                "{:.1}{}",
                report.shared_bytes as f64 / 1024.0,
                if report.has_unsized_shared { "+" } else { "" }
            ),
            cost: (!report.has_unsized_shared).then_some(report.shared_bytes as f64),
        };
        let time = report.estimate.as_ref().map(|it| Reading { text: duration(it), cost: Some(it.microseconds) });
        let sectors = report.run.as_ref().and_then(|run| run.sector_ratio());
        let sectors = sectors.map(|ratio| Reading { text: format!("{ratio:.2}x"), cost: Some(ratio) });
        let estimate = registers.pressure.estimate;
        // The time rests on the registers, and so on who counted them.
        let by_ptxas = time.clone().filter(|_| registers.ptxas.is_some());
        let headlines = [
            vec![("registers", registers.ptxas.map(cost)), ("est. registers", Some(cost(estimate)))],
            vec![("blocks", registers.ptxas.and_then(blocks)), ("est. blocks", blocks(estimate))],
            vec![("spilled bytes", registers.ptxas_spill_bytes.map(cost))],
            vec![("conflict ways", ways)],
            vec![("shared KB", Some(shared))],
            vec![("sectors", sectors)],
            vec![("est. time", by_ptxas), ("est. time", time.filter(|_| registers.ptxas.is_none()))],
        ];
        let others = [
            vec![("most live", Some(cost(registers.pressure.peak)))],
            vec![("instructions", Some(plain(registers.pressure.lines.len())))],
        ];
        let headlines = headlines.into_iter().map(|ways| Figure { is_headline: true, ways });
        Self(headlines.chain(others.into_iter().map(|ways| Figure { is_headline: false, ways })).collect())
    }

    /// Each figure that is known for at least one of the two.
    pub(crate) fn against(&self, old: &Self) -> Vec<Comparison> {
        let compare = |(old, new): (&Figure, &Figure)| {
            let ways =
                || old.ways.iter().zip(&new.ways).map(|((name, old), (_, new))| (*name, old.as_ref(), new.as_ref()));
            let is_headline = new.is_headline;
            let (name, old, new) = ways()
                .find(|(_, old, new)| old.and(*new).is_some())
                .or(ways().find(|(_, old, new)| old.or(*new).is_some()))?;
            let both = old.zip(new).filter(|(old, new)| old.text != new.text);
            let tone = match both.and_then(|(old, new)| new.cost?.partial_cmp(&old.cost?)) {
                Some(Ordering::Less) => Tone::Good,
                Some(Ordering::Greater) => Tone::Warning,
                _ => Tone::Plain,
            };
            let [old, new] = [old, new].map(|value| value.map_or("?", |value| &value.text).to_owned());
            Some(Comparison { name, old, new, tone, is_news: is_headline && both.is_some() })
        };
        old.0.iter().zip(&self.0).filter_map(compare).collect()
    }
}
