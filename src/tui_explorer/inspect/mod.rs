//! What the report panes share: the kernel and its report, the cursor, the search and the baseline.

pub(crate) mod baseline;
mod code;
mod diff;
mod digest;
mod figures;
mod findings;
pub(crate) mod lists;
mod main_loop;
pub(crate) mod outline;
pub(crate) mod overlay;
pub(crate) mod references;
pub(crate) mod results;
pub(crate) mod search;
mod sideways;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

pub(crate) use baseline::Choice;
pub(crate) use code::Code;
pub(crate) use diff::{Change, Diff};
pub(crate) use digest::{Digest, nearest};
pub(crate) use findings::{Finding, NOTABLE_STALL, Place, Sort, stall_sign};
pub(crate) use lists::List;
pub(crate) use outline::Visible;
pub(crate) use overlay::InspectOverlay;
use ratatui::layout::Rect;
pub(crate) use search::{Haystack, occurrences};
pub(crate) use sideways::Sideways;

use self::baseline::Baseline;
use self::search::Search;
use super::tuning::SweepPanel;
use crate::report::{LineValues, Report, Sass};
use crate::spec::Program;

/// The last kernel that could be made, and what has been found out about it so far.
pub(crate) struct Output {
    pub(crate) code: Arc<Code>,
    /// Until the new one arrives, that of the kernel before, so that the panes do not flicker.
    digest: Option<Arc<Digest>>,
    has_own_digest: bool,
    pub(crate) values: Option<LineValues>,
    /// The lines of what the passes changed.
    pub(crate) diff: Option<Vec<String>>,
    /// Made only when it is asked for.
    pub(crate) sass: Option<Result<Sass, String>>,
}

/// What a click on a part of the screen chooses.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Spot {
    Line(u32),
    /// The text of a line of PTX, from this column on.
    Text(u32, usize),
    Source(Place),
}

#[derive(Default)]
pub(crate) struct Inspect {
    pub(crate) output: Option<Output>,
    /// Whether a newer kernel has been asked for.
    pub(crate) is_building: bool,
    /// The line of PTX that all panes follow. Until the user chooses one, each pane shows what matters most.
    pub(crate) line: Option<u32>,

    /// The lines that jumps have left.
    pub(crate) history: Vec<u32>,
    /// The line that going back has just left.
    pub(crate) came_back_from: Option<u32>,

    pub(crate) search: Search,
    pub(crate) baseline: Baseline,

    /// It outlives its overlay, so that the same keys are varied the next time.
    pub(crate) sweep: SweepPanel,

    /// Only drawing knows these: the first line in an overlay, and what can be clicked.
    pub(crate) overlay_top: Cell<Option<usize>>,
    pub(crate) spots: RefCell<Vec<(Rect, Spot)>>,
}

impl Inspect {
    pub(crate) fn code(&self) -> Option<&Arc<Code>> {
        self.output.as_ref().map(|output| &output.code)
    }

    pub(crate) fn program(&self) -> Option<&Program> {
        self.code().map(|code| &code.program)
    }

    pub(crate) fn digest(&self) -> Option<&Arc<Digest>> {
        self.output.as_ref()?.digest.as_ref()
    }

    /// The digest only if it is of this very text. What is said beside a line of PTX must come from here.
    pub(crate) fn own_digest(&self) -> Option<&Arc<Digest>> {
        self.output.as_ref().filter(|output| output.has_own_digest)?.digest.as_ref()
    }

    /// Whether the reports are still those of the kernel before, and will be for longer than a flicker.
    pub(crate) fn awaits_long_report(&self) -> bool {
        const LONG: u32 = 3000;
        self.digest().is_some() && self.own_digest().is_none() && self.code().is_some_and(|it| it.last_line() > LONG)
    }

    pub(crate) fn report(&self) -> Option<&Report> {
        self.digest().map(|digest| &digest.report)
    }
}
