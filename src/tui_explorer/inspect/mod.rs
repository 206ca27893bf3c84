//! The report panes: what they show, where their cursor is, and what their keys do.

mod commands;
mod hooks;
mod overlay;
mod results;

use std::sync::Arc;

pub(super) use commands::{BINDINGS, InspectCommand};
pub(super) use overlay::InspectOverlay;

use super::highlight::Listing;
use super::tuning::SweepPanel;
use crate::report::{LineValues, Report, Sass};
use crate::spec::Program;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pane {
    Spec,
    Ptx,
    Registers,
    Banks,
    Schedule,
    Run,
}

impl Pane {
    /// In the order of Tab.
    pub(super) const ALL: [Self; 6] = [Self::Spec, Self::Ptx, Self::Registers, Self::Banks, Self::Schedule, Self::Run];
    pub(super) const REPORTS: &[Self] = Self::ALL.split_at(1).1;
}

/// The last kernel that could be made, and what has been found out about it so far.
pub(super) struct Output {
    pub(super) program: Arc<Program>,
    pub(super) listing: Listing,
    /// Until the new one arrives, that of the kernel before, so that the panes do not flicker.
    pub(super) report: Option<Arc<Report>>,
    pub(super) values: Option<LineValues>,
    /// The lines of what the passes changed.
    pub(super) diff: Option<Vec<String>>,
    /// Made only when it is asked for.
    pub(super) sass: Option<Result<Sass, String>>,
}

#[derive(Default)]
pub(super) struct Inspect {
    pub(super) output: Option<Output>,
    /// The line of PTX that all panes follow. Until the user chooses one, each pane shows what matters most.
    pub(super) line: Option<u32>,
    pub(super) sideways: u16,
    pub(super) warp: u32,
    pub(super) iteration: usize,
    /// It outlives its overlay, so that the same keys are varied the next time.
    pub(super) sweep: SweepPanel,
}

impl Inspect {
    /// Another document has been opened.
    pub(super) fn reset(&mut self) {
        *self = Self::default();
    }

    pub(super) fn program(&self) -> Option<&Program> {
        self.output.as_ref().map(|output| &*output.program)
    }

    pub(super) fn report(&self) -> Option<&Report> {
        self.output.as_ref()?.report.as_deref()
    }
}
