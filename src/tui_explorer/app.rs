//! Everything that the app knows.

use super::program::{self, Journal};
use super::sheets::Sheet;
use super::triton::Listing;
use crate::tui_explorer::files;
use crate::tui_explorer::panes::{Pane, Panes};
use std::cell::RefCell;
use std::path::{Path, PathBuf};

use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::layout::Rect;

use super::colours::Depth;
use super::editor::Editor;
use super::external::Editable;

use super::inspect::{Inspect, InspectOverlay};
use super::keymap::Keymap;
use super::mouse::Target;
use super::palette::Palette;
use super::prompt::Prompt;
use super::recovery::Recovery;
use super::shapes::ShapeBrowser;
use super::worker::{Build, Job, Progress};
use super::{Config, Document, Start, Theme, debugger, gallery};
use crate::arch::SmVersion;
use crate::cache::PtxCache;
use crate::report::Report;
use crate::spec::samples::SAMPLES;
use crate::spec::{Input, Language, Options, Problem, Program};

pub(crate) enum Event {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    Redraw,
    FilesChanged,
    /// Changes to the files will go unnoticed, for this reason.
    NotWatching(String),
    /// A result for the text with this revision.
    Progress(u64, Progress),
    /// Of the whole program's run with this number.
    Ran(u64, Box<Journal>),
    Triton(Listing),
    /// A signal, or the terminal is gone.
    Terminate,
}

/// What only the event loop can do, since it has the terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Request {
    Copy { what: String, text: String },
    Edit(Editable),
}

/// Something that lies over the panes and takes the keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Overlay {
    Help {
        scroll: usize,
    },
    /// About the pane that has the focus.
    Terms {
        scroll: usize,
    },
    Palette(Palette),
    Prompt(Prompt),
    /// What is wrong with the config, over whatever was open.
    Notice {
        text: String,
        scroll: usize,
        behind: Option<Box<Overlay>>,
    },
    /// `is_start` when there is no document behind it to go back to.
    Gallery {
        selected: usize,
        is_start: bool,
    },
    Recover(PathBuf),
    Shapes(ShapeBrowser),
    /// Its state is in [`App::debugger`].
    Debugger,
    Inspect(InspectOverlay),
}

/// How the file on disk stands to what the editor was filled from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Disk {
    Same,
    /// It changed while there were unsaved edits. `warned` once saving has asked whether to overwrite it.
    Changed {
        warned: bool,
    },
    Unreadable(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Good,
    Warning,
    Error,
}

pub(crate) struct App {
    pub(crate) document: Document,
    pub(crate) disk: Disk,
    pub(crate) editor: Editor,
    /// The spec while the source is edited, and the other way round.
    pub(crate) parked: Option<Sheet>,
    pub(crate) program_run: program::State,
    pub(crate) triton: Option<Listing>,
    pub(crate) debugger: debugger::State,
    pub(crate) gallery: Vec<gallery::Item>,
    pub(crate) start: Start,
    pub(crate) panes: Panes,
    pub(crate) copied: Option<String>,
    pub(crate) options: Options,
    pub(crate) uses_ptxas: bool,
    pub(crate) cache: Option<PtxCache>,

    pub(crate) config_folder: Option<PathBuf>,
    pub(crate) theme: Theme,
    pub(crate) theme_name: String,
    pub(crate) depth: Depth,
    pub(crate) uses_mouse: bool,
    pub(crate) keymap: Keymap,

    /// Counts the changes to the text and the options. Results for an earlier revision are dropped.
    pub(crate) revision: u64,
    /// The revisions that the PTX and the report are of.
    pub(crate) loaded: u64,
    pub(crate) reported: u64,
    pub(crate) jobs: Vec<Job>,
    pub(crate) requests: Vec<Request>,
    pub(crate) inspect: Inspect,
    /// What is wrong with the spec. While there is something, the output is stale.
    pub(crate) problems: Vec<Problem>,
    /// The kernel's file and the arrays, as of the last text that could be read.
    pub(crate) named_files: Vec<PathBuf>,

    pub(crate) focus: Pane,
    pub(crate) zoomed: bool,
    pub(crate) overlay: Option<Overlay>,
    /// Where the last frame was drawn.
    pub(crate) screen: Rect,
    /// What a click can meet in the overlay of that frame, the uppermost last.
    pub(crate) targets: RefCell<Vec<(Rect, Target)>>,
    /// Shown until the next key.
    pub(crate) message: Option<(Tone, String)>,

    pub(crate) recovery: Recovery,
    /// The recovery file that the editor was filled from.
    pub(crate) recovered: Option<PathBuf>,
    pub(crate) has_quit: bool,
}

impl App {
    /// Without a document, it starts in the gallery.
    pub(crate) fn new(document: Option<Document>, options: Options, config: Config, uses_ptxas: bool) -> Self {
        let mut app = Self::with_recovery(document, options, config.theme.clone(), uses_ptxas, Recovery::of_user());
        app.cache = PtxCache::of_user();
        app.configure(config);
        app
    }

    pub(crate) fn start_at(&mut self, start: Start) {
        self.start = start;
        super::start::apply(self);
    }

    pub(crate) fn configure(&mut self, config: Config) {
        (self.theme, self.theme_name, self.keymap) = (config.theme, config.theme_name, config.keymap);
        (self.config_folder, self.uses_mouse) = (config.folder, config.uses_mouse);
        self.depth = config.depth.unwrap_or_else(|| Depth::detect(|name| std::env::var_os(name)));
        if !config.problems.is_empty() {
            let text = config.problems.iter().map(|problem| format!("{problem}\n\n")).collect::<String>();
            let text = text + "The defaults stand in for what is wrong.";
            self.overlay = Some(Overlay::Notice { text, scroll: 0, behind: self.overlay.take().map(Box::new) });
        }
    }

    /// The mistakes or, if there are none, the warnings about the text in the editor.
    pub(crate) fn spec_problems<'a>(&'a self) -> &'a [Problem] {
        let warnings = |program: &'a Program| match self.document.language {
            None => &program.spec_warnings[..],
            Some(Language::Cuda) => &program.source_warnings,
            Some(Language::Ptx) => &program.problems,
        };
        self.program().filter(|_| self.problems.is_empty()).map_or(&self.problems, warnings)
    }

    /// Whether a problem is in the text that the editor shows.
    pub(crate) fn is_in_editor(&self, problem: &Problem) -> bool {
        problem.file == self.document.path.display().to_string()
    }

    /// "line 3: " in the spec, and "kernel.cu:12: " in another file.
    pub(crate) fn place_of(&self, problem: &Problem) -> String {
        let file = Path::new(&problem.file);
        let file = file.strip_prefix(self.document.path.parent().unwrap_or(file)).unwrap_or(file).display();
        match (self.is_in_editor(problem), problem.diagnostic.span.line) {
            (true, 0) => String::new(),
            (true, line) => format!("line {line}: "),
            (false, 0) => format!("{file}: "),
            (false, line) => format!("{file}:{line}: "),
        }
    }

    pub(crate) fn with_recovery(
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
            parked: None,
            program_run: program::State::default(),
            triton: None,
            debugger: debugger::State::default(),
            gallery: gallery::built_in(),
            start: Start::default(),
            panes: Panes::default(),
            copied: None,
            options,
            uses_ptxas,
            config_folder: None,
            theme,
            theme_name: "dark".to_owned(),
            depth: Depth::Rgb,
            uses_mouse: true,
            cache: None,
            keymap: Keymap::default(),
            revision: 0,
            loaded: 0,
            reported: 0,
            jobs: Vec::new(),
            requests: Vec::new(),
            inspect: Inspect::default(),
            problems: Vec::new(),
            named_files: Vec::new(),
            focus: Pane::Spec,
            zoomed: false,
            overlay: None,
            screen: Rect::default(),
            targets: RefCell::default(),
            message: None,
            recovery,
            recovered: None,
            has_quit: false,
        };
        files::open(&mut app, first);
        if document.is_none() {
            app.overlay = Some(Overlay::Gallery { selected: 0, is_start: true });
        }
        app.update(Event::Redraw);
        app
    }

    pub(crate) fn input(&self) -> Input {
        let ((document, editor), source) = (self.spec(), self.source());
        Input {
            edited: source.map(|(file, editor)| (file.path.clone(), editor.text())),
            ..Input::from_spec_text(&document.path, &editor.text())
        }
    }

    pub(crate) fn build(&self, options: Options) -> Build {
        let (options, is_typing_cuda) = (
            Options { cache: self.cache.clone(), ..options },
            self.document.language == Some(Language::Cuda) && self.is_modified(),
        );
        Build { input: self.input(), options, uses_ptxas: self.uses_ptxas, cache: self.cache.clone(), is_typing_cuda }
    }

    pub(crate) fn is_modified(&self) -> bool {
        self.editor.text() != self.document.saved
    }

    pub(crate) fn watched_files(&self) -> Vec<PathBuf> {
        let spec = Some(self.spec().0).filter(|spec| !spec.is_draft).map(|spec| spec.path.clone());
        let cache = self.triton.iter().flat_map(|listing| listing.folders.clone());
        spec.into_iter().chain(self.kernel_files()).chain(cache).collect()
    }

    /// The files that the kernel is made from, besides the spec.
    pub(crate) fn kernel_files(&self) -> Vec<PathBuf> {
        let headers = self.program().into_iter().flat_map(|program| &program.headers);
        let mut files: Vec<_> = self.named_files.iter().chain(headers).cloned().collect();
        // A header with a mistake has not been compiled, so only its error tells of it.
        for file in self.problems.iter().map(|it| PathBuf::from(&it.file)).filter(|file| *file != self.spec().0.path) {
            if !files.contains(&file) {
                files.push(file);
            }
        }
        files
    }

    pub(crate) fn inspect_overlay(&self) -> Option<&InspectOverlay> {
        if let Some(Overlay::Inspect(overlay)) = &self.overlay { Some(overlay) } else { None }
    }

    /// Those that there are, in the order of Tab.
    pub(crate) fn present_panes(&self) -> Vec<Pane> {
        Pane::ALL.into_iter().filter(|pane| (pane.component().is_present)(self)).collect()
    }

    pub(crate) fn program(&self) -> Option<&Program> {
        self.inspect.program()
    }

    pub(crate) fn report(&self) -> Option<&Report> {
        self.inspect.report()
    }

    /// The chip that was asked for last, even if its kernel is not there yet.
    pub(crate) fn chip(&self) -> SmVersion {
        self.options.sm.or(self.program().map(|program| program.chip)).unwrap_or(crate::spec::DEFAULT_CHIP).plain()
    }
}
