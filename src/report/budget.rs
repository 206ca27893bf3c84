//! Limits that a kernel must keep, for a project's CI.

use super::Report;
use crate::analysis::bank_conflict::Basis;
use crate::sim::Outcome;

/// Limits on a report's figures. One that is `None` is not checked.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Budget {
    /// The most registers for a thread: ptxas's count if it was asked, and otherwise our estimate.
    pub registers: Option<u32>,
    /// The most bytes of spill stores. Only ptxas can tell them.
    pub spill_bytes: Option<u32>,
    /// The worst bank conflict; 1 allows none.
    pub ways: Option<u32>,
    /// The least occupancy, in percent of an SM's warps.
    pub occupancy: Option<f64>,
}

impl Budget {
    /// A sentence for each limit that the report breaks. A figure that is unknown, or that rests on a
    /// trial launch, breaks its limit too. If there is any limit, so does a run that fails.
    pub fn breaches(&self, report: &Report) -> Vec<String> {
        let registers = &report.registers;
        let (count, whose) = registers.ptxas.map_or((registers.pressure.estimate, "our estimate"), |it| (it, "ptxas"));
        let too_many = self.registers.and_then(|most| match registers.ptxas {
            None if registers.pressure.is_partial => Some("the registers are unknown without ptxas".to_owned()),
            _ => (count > most).then(|| format!("{count} registers by {whose}, and the budget is {most}")),
        });
        let spills = self.spill_bytes.and_then(|most| match registers.ptxas_spill_bytes {
            Some(bytes) => (bytes > most).then(|| format!("{bytes} bytes of spill stores, and the budget is {most}")),
            None => Some("the spills are unknown without an answer from ptxas".to_owned()),
        });
        let conflict = self.ways.and_then(|most| {
            let accesses = || report.banks.accesses.iter();
            let worst = accesses()
                .rev()
                .filter(|it| it.basis != Basis::Assumed)
                .filter_map(|it| Some((it.ways?, it.line)))
                .max_by_key(|&(ways, _)| ways);
            match (
                worst.filter(|&(ways, _)| ways > most),
                accesses().find(|it| matches!(it.basis, Basis::Unknown | Basis::Assumed)),
            ) {
                (Some((ways, line)), _) => {
                    Some(format!("a {ways}-way conflict at line {line}, and the budget is {most}"))
                }
                (None, unknown) => unknown
                    .map(|it| format!("the conflicts at line {} are unknown; a launch would measure them", it.line)),
            }
        });
        let occupancy = self.occupancy.and_then(|least| match &report.occupancy {
            Some(_) if report.has_unsized_shared => {
                Some("the occupancy is unknown without the size of the dynamic shared memory, from a launch".to_owned())
            }
            Some(occupancy) => {
                let percent = 100.0 * occupancy.card_fraction();
                (percent < least).then(|| {
                    format!("{percent:.1}% occupancy with the registers by {whose}, and the budget is {least}%")
                })
            }
            None => Some("the occupancy is unknown without a block size".to_owned()),
        });
        let failure = report.failure().filter(|_| *self != Self::default());
        [too_many, spills, conflict, occupancy, failure].into_iter().flatten().collect()
    }

    /// What the figures that are held to a limit take for granted.
    pub fn assumptions(&self, report: &Report) -> Vec<String> {
        let is_estimate = report.registers.ptxas.is_none() && (self.registers.is_some() || self.occupancy.is_some());
        let registers = is_estimate.then(|| "the registers are our estimate, which can be off by a third".to_owned());
        let banks = report.banks.assumptions.iter().filter(|_| self.ways.is_some()).cloned();
        let clusters = self.occupancy.and(report.occupancy.as_ref()).and_then(|it| it.clusters.as_ref());
        let block = report
            .assumed_block
            .clone()
            .filter(|it| self.occupancy.is_some() && !banks.clone().any(|known| known == *it));
        registers.into_iter().chain(banks).chain(block).chain(clusters.map(ToString::to_string)).collect()
    }
}

impl Report {
    /// A sentence, if its run had a fault or a wrong result.
    pub(crate) fn failure(&self) -> Option<String> {
        self.run.as_ref().filter(|run| run.outcome == Outcome::Failed).map(|run| format!("its run {}", run.summary))
    }
}
