//! Everything that the app knows.

use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::KeyEvent;

use super::editor::Editor;
use super::highlight::Listing;
use super::recovery::Recovery;
use super::shapes::ShapeBrowser;
use super::tuning::{PassPanel, SweepPanel};
use super::worker::{Job, Progress};
use super::{Document, Theme};
use crate::arch::SmVersion;
use crate::cache::PtxCache;
use crate::report::{LineValues, Report, Sass};
use crate::spec::samples::SAMPLES;
use crate::spec::stepper::Knob;
use crate::spec::{Options, Problem, Program};

pub(super) enum Event {
    Key(KeyEvent),
    Paste(String),
    Redraw,
    FilesChanged,
    /// A result for the text with this revision.
    Progress(u64, Progress),
    /// A signal, or the terminal is gone.
    Terminate,
}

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
    pub(super) const ALL: [Self; 6] = [Self::Spec, Self::Ptx, Self::Registers, Self::Banks, Self::Schedule, Self::Run];
}

/// Something that lies over the panes and takes the keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Overlay {
    Help {
        scroll: u16,
    },
    Text {
        title: String,
        text: String,
        scroll: u16,
    },
    /// `is_start` when there is no document behind it to go back to.
    Gallery {
        selected: usize,
        is_start: bool,
    },
    Recover(PathBuf),
    Shapes(ShapeBrowser),
    Passes(PassPanel),
    Sweep,
    /// Until the user moves, the row follows the line of PTX.
    Sass {
        selected: Option<usize>,
    },
}

/// How the file on disk stands to what the editor was filled from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Disk {
    Same,
    /// It changed while there were unsaved edits. `warned` once Ctrl+S has asked whether to overwrite it.
    Changed {
        warned: bool,
    },
    Unreadable(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Tone {
    Plain,
    Good,
    Warning,
    Error,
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

pub(crate) struct App {
    pub(super) document: Document,
    pub(super) disk: Disk,
    pub(super) editor: Editor,
    pub(super) knob: Option<Knob>,
    pub(super) options: Options,
    pub(super) uses_ptxas: bool,
    pub(super) theme: Theme,
    pub(super) cache: Option<PtxCache>,
    /// It outlives its overlay, so that the same keys are varied the next time.
    pub(super) sweep: SweepPanel,

    /// Counts the changes to the text and the options. Results for an earlier revision are dropped.
    pub(super) revision: u64,
    pub(super) jobs: Vec<Job>,
    pub(super) output: Option<Output>,
    /// What is wrong with the spec. While there is something, the output is stale.
    pub(super) problems: Vec<Problem>,
    pub(super) named_file: Option<PathBuf>,

    pub(super) focus: Pane,
    pub(super) zoomed: bool,
    pub(super) overlay: Option<Overlay>,
    /// The line of PTX that all panes follow. Until the user chooses one, each pane shows what matters most.
    pub(super) line: Option<u32>,
    pub(super) sideways: u16,
    pub(super) warp: u32,
    pub(super) iteration: usize,
    /// Shown until the next key.
    pub(super) message: Option<(Tone, String)>,

    pub(super) recovery: Recovery,
    /// The recovery file that the editor was filled from.
    pub(super) recovered: Option<PathBuf>,
    pub(super) has_quit: bool,
}

impl App {
    /// Without a document, it starts in the gallery.
    pub(crate) fn new(document: Option<Document>, options: Options, theme: Theme, uses_ptxas: bool) -> Self {
        Self {
            cache: PtxCache::of_user(),
            ..Self::with_recovery(document, options, theme, uses_ptxas, Recovery::of_user())
        }
    }

    pub(super) fn with_recovery(
        document: Option<Document>,
        options: Options,
        theme: Theme,
        uses_ptxas: bool,
        recovery: Recovery,
    ) -> Self {
        let first = document.clone().unwrap_or_else(|| Document::from_sample(SAMPLES[0]));
        let mut app = Self {
            document: first.clone(),
            disk: Disk::Same,
            editor: Editor::new(""),
            knob: None,
            options,
            uses_ptxas,
            theme,
            cache: None,
            sweep: SweepPanel::default(),
            revision: 0,
            jobs: Vec::new(),
            output: None,
            problems: Vec::new(),
            named_file: None,
            focus: Pane::Spec,
            zoomed: false,
            overlay: None,
            line: None,
            sideways: 0,
            warp: 0,
            iteration: 0,
            message: None,
            recovery,
            recovered: None,
            has_quit: false,
        };
        app.open(first);
        if document.is_none() {
            app.overlay = Some(Overlay::Gallery { selected: 0, is_start: true });
        }
        app.update(Event::Redraw);
        app
    }

    pub(super) fn is_modified(&self) -> bool {
        self.editor.text() != self.document.saved
    }

    pub(super) fn watched_files(&self) -> Vec<PathBuf> {
        let spec = (!self.document.is_draft).then(|| self.document.path.clone());
        spec.into_iter().chain(self.named_file.clone()).collect()
    }

    pub(super) fn program(&self) -> Option<&Program> {
        self.output.as_ref().map(|output| &*output.program)
    }

    pub(super) fn report(&self) -> Option<&Report> {
        self.output.as_ref()?.report.as_deref()
    }

    /// The chip that was asked for last, even if its kernel is not there yet.
    pub(super) fn chip(&self) -> SmVersion {
        self.options.sm.or(self.program().map(|program| program.chip)).unwrap_or(crate::spec::DEFAULT_CHIP).plain()
    }
}
