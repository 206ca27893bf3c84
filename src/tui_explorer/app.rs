//! Everything that the app knows.

use std::path::PathBuf;

use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::layout::Rect;

use super::editor::Editor;
pub(super) use super::inspect::Pane;
use super::inspect::{Inspect, InspectOverlay};
use super::keymap::Keymap;
use super::recovery::Recovery;
use super::shapes::ShapeBrowser;
use super::worker::{Job, Progress};
use super::{Document, Theme};
use crate::arch::SmVersion;
use crate::cache::PtxCache;
use crate::report::Report;
use crate::spec::samples::SAMPLES;
use crate::spec::stepper::Knob;
use crate::spec::{Options, Problem, Program};

pub(super) enum Event {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    Redraw,
    FilesChanged,
    /// A result for the text with this revision.
    Progress(u64, Progress),
    /// A signal, or the terminal is gone.
    Terminate,
}

/// Something that lies over the panes and takes the keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Overlay {
    Help {
        scroll: u16,
    },
    /// `is_start` when there is no document behind it to go back to.
    Gallery {
        selected: usize,
        is_start: bool,
    },
    Recover(PathBuf),
    Shapes(ShapeBrowser),
    Inspect(InspectOverlay),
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

pub(crate) struct App {
    pub(super) document: Document,
    pub(super) disk: Disk,
    pub(super) editor: Editor,
    pub(super) knob: Option<Knob>,
    pub(super) options: Options,
    pub(super) uses_ptxas: bool,
    pub(super) theme: Theme,
    pub(super) cache: Option<PtxCache>,
    pub(super) keymap: Keymap,

    /// Counts the changes to the text and the options. Results for an earlier revision are dropped.
    pub(super) revision: u64,
    pub(super) jobs: Vec<Job>,
    pub(super) inspect: Inspect,
    /// What is wrong with the spec. While there is something, the output is stale.
    pub(super) problems: Vec<Problem>,
    pub(super) named_file: Option<PathBuf>,

    pub(super) focus: Pane,
    pub(super) zoomed: bool,
    pub(super) overlay: Option<Overlay>,
    /// Where the last frame was drawn.
    pub(super) screen: Rect,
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
            keymap: Keymap::default(),
            revision: 0,
            jobs: Vec::new(),
            inspect: Inspect::default(),
            problems: Vec::new(),
            named_file: None,
            focus: Pane::Spec,
            zoomed: false,
            overlay: None,
            screen: Rect::default(),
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
        spec.into_iter().chain(self.inspect_files()).collect()
    }

    pub(super) fn program(&self) -> Option<&Program> {
        self.inspect.program()
    }

    pub(super) fn report(&self) -> Option<&Report> {
        self.inspect.report()
    }

    /// The chip that was asked for last, even if its kernel is not there yet.
    pub(super) fn chip(&self) -> SmVersion {
        self.options.sm.or(self.program().map(|program| program.chip)).unwrap_or(crate::spec::DEFAULT_CHIP).plain()
    }
}
