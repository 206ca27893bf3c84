//! What a report has to say of single lines, in one list, and where those lines come from.

use crate::analysis::bank_conflict::Basis;
use std::fmt;

use serde::Serialize;

use super::Report;
use crate::spec::SourceLine;
use crate::text::printable;

/// Below this, the sectors beyond the ideal are only the ragged ends of rows.
const NOTABLE_WASTE: f64 = 1.25;
/// Source lines in the text. The JSON has them all.
const LISTED: usize = 12;

/// The sort of a [`Finding`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// A run's fault, or the other access of its race.
    Fault,
    /// A bank conflict.
    Conflict,
    /// An access to global memory that does not coalesce.
    Uncoalesced,
    /// Where the most registers are live.
    Peak,
    /// A warning or a performance note of ptxas, such as that it serialised `wgmma`.
    Ptxas,
    /// What went wrong in a trial launch, which may be that launch's own fault.
    Assumed,
}

/// Something worth a look at one line of PTX.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its sort.
    pub kind: FindingKind,
    /// The line of PTX.
    pub line: u32,
    /// A few words.
    pub message: String,
    /// The line of CUDA or Python behind it, if the PTX has `.loc`.
    pub source: Option<SourceLine>,
}

impl Report {
    pub(super) fn find(&self) -> Vec<Finding> {
        let mut found = Vec::new();
        let mut add =
            |kind, line, message| found.push(Finding { kind, line, message, source: self.source_map.at(line) });
        if let Some(fault) = self.run.as_ref().and_then(|run| run.fault.as_ref()) {
            add(FindingKind::Fault, fault.line, self.source_map.reworded(&fault.message));
            let other = fault.other_line.filter(|&line| line != fault.line);
            other.into_iter().for_each(|line| add(FindingKind::Fault, line, "the other side of that fault".to_owned()));
        }
        self.ptxas_notes.iter().for_each(|(line, message)| add(FindingKind::Ptxas, *line, message.clone()));
        if let Some(doubt) = self.run.as_ref().and_then(|run| run.doubt.as_ref()) {
            add(
                FindingKind::Assumed,
                doubt.line,
                format!("in the assumed launch: {}", self.source_map.reworded(&doubt.message)),
            );
        }
        for access in &self.banks.accesses {
            if let Some(ways) = access.ways.filter(|&ways| ways > 1) {
                let assumed = if access.basis == Basis::Assumed { "assumed: " } else { "" };
                add(
                    FindingKind::Conflict,
                    access.line,
                    format!("{assumed}{ways}-way bank conflict in {}", access.opcode),
                );
            }
        }
        let assumed = if self.is_trial() { "assumed: " } else { "" };
        for access in self.run.iter().flat_map(|run| &run.global_accesses) {
            let waste = access.sectors as f64 / access.ideal_sectors.max(1) as f64;
            if waste >= NOTABLE_WASTE {
                add(
                    FindingKind::Uncoalesced,
                    access.line,
                    format!("{assumed}{waste:.2}x the ideal sectors in {}", access.opcode),
                );
            }
        }
        let pressure = &self.registers.pressure;
        if pressure.peak > 0 {
            add(FindingKind::Peak, pressure.peak_line, format!("the peak of {} live registers", pressure.peak));
        }
        found
    }

    /// The findings by source line. Unrolled code repeats each many times, so it is told once.
    pub(super) fn write_source(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut groups: Vec<(&SourceLine, Vec<&Finding>)> = Vec::new();
        for (source, finding) in self.findings.iter().filter_map(|finding| Some((finding.source.as_ref()?, finding))) {
            let has_room = groups.len() < LISTED;
            match groups.iter_mut().find(|(known, _)| *known == source) {
                Some((_, told)) if told.iter().any(|it| it.message == finding.message) => {}
                Some((_, told)) => told.push(finding),
                None if has_room => groups.push((source, vec![finding])),
                None => {}
            }
        }
        if !groups.is_empty() {
            writeln!(f, "\nIn the source:")?;
        }
        for (source, findings) in groups {
            writeln!(f, "  {source}")?;
            findings.iter().try_for_each(|it| writeln!(f, "    {} (PTX line {})", printable(&it.message), it.line))?;
        }
        Ok(())
    }
}
