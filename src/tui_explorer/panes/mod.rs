//! The panes. Each is one [`Component`], which stands in its module with the pane's state, keys, view, help and copied text.

pub(crate) mod banks;
pub(crate) mod lesson;
pub(crate) mod ptx;
pub(crate) mod registers;
pub(crate) mod run;
pub(crate) mod schedule;
pub(crate) mod source;
pub(crate) mod spec;

use crate::report::Report;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::inspect::Spot;
use crate::tui_explorer::keymap::{Binding, Motion};
use crate::tui_explorer::view::waiting;
use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use std::fmt;

/// Makes [`Pane`] and [`Panes`] from one list.
macro_rules! panes {
    ($($pane:ident in $module:ident $(with $state:ident)?,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Pane {
            $($pane,)*
        }

        impl Pane {
            /// In the order of Tab.
            pub(crate) const ALL: [Self; [$(Self::$pane),*].len()] = [$(Self::$pane),*];

            pub(crate) fn component(self) -> &'static Component {
                match self {
                    $(Self::$pane => &$module::PANE,)*
                }
            }
        }

        /// What each pane remembers, until another document is opened.
        #[derive(Default)]
        pub(crate) struct Panes {
            $($(pub(crate) $module: $module::$state,)?)*
        }
    };
}

panes! {
    Spec in spec with State,
    Source in source with State,
    Ptx in ptx with State,
    Registers in registers,
    Banks in banks,
    Schedule in schedule with State,
    Run in run with State,
    Lesson in lesson with State,
}

impl Pane {
    /// All but the spec.
    pub(crate) const REPORTS: &[Self] = Self::ALL.split_at(1).1;

    /// As a lesson or the command line writes it.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|pane| format!("{pane:?}").eq_ignore_ascii_case(name))
    }
}

const ROWS_PER_NOTCH: i64 = 3;

pub(crate) struct Component {
    pub(crate) name: &'static str,
    /// What it shows, and what its words mean.
    pub(crate) about: &'static str,
    pub(crate) terms: &'static [(&'static str, &'static str)],
    pub(crate) bindings: &'static [Binding],
    pub(crate) draw: fn(&mut Frame, &App, Rect),
    pub(crate) is_present: fn(&App) -> bool,
    /// Every pane hears all news, whether or not it has the focus.
    pub(crate) notice: fn(&mut App, News),
    pub(crate) navigate: fn(&mut App, Motion),
    /// One notch, for which the pane is lent the focus.
    pub(crate) wheel: fn(&mut App, Motion),
    pub(crate) click: fn(&mut App, Click),
    /// Returns whether it took the key. Otherwise the focus goes back to the spec.
    pub(crate) escape: fn(&mut App) -> bool,
    /// The status line while it has the focus, unless there is a message or the spec has a mistake.
    pub(crate) status: fn(&App) -> Option<(Tone, String)>,
    /// What copying takes: its name for the message, and its text.
    pub(crate) copy: fn(&App) -> Option<(String, String)>,
}

/// What a pane does unless it says otherwise: it follows the shared cursor from instruction to instruction.
const REPORT_PANE: Component = Component {
    name: "",
    about: "",
    terms: &[],
    bindings: &[],
    draw: waiting,
    is_present: |_| true,
    notice: |_, _| {},
    navigate: |app, motion| app.move_among_instructions(Some(app.ptx_line()), motion),
    wheel: |app, motion| {
        if motion.rows() != 0 {
            (app.focus.component().navigate)(app, motion);
        }
    },
    click: go_to_spot,
    escape: |app| app.panes.ptx.sideways.reset(),
    status: App::line_status,
    copy: |_| None,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum News {
    /// The spec's text, its cursor or the options have changed.
    SpecTouched,
    /// Other PTX is about to be shown.
    KernelChanged,
    /// A report has come, or the cursor has followed its line through an edit.
    Refreshed,
    CursorMoved,
    FocusMoved,
}

#[derive(Clone, Copy)]
pub(crate) struct Click {
    pub(crate) at: Position,
    /// What was drawn there, and where.
    pub(crate) spot: Option<(Rect, Spot)>,
    /// Shift was held.
    pub(crate) selects: bool,
}

fn go_to_spot(app: &mut App, click: Click) {
    if let Some((_, Spot::Line(line))) = click.spot {
        app.go_to(line);
    }
}

/// For a pane that copies its part of the printed report.
fn report_part(app: &App, write: fn(&Report, &mut dyn fmt::Write) -> fmt::Result) -> Option<(String, String)> {
    let mut text = String::new();
    write(app.report()?, &mut text).ok()?;
    let what = format!("the report's part \"{}\"", app.focus.component().name);
    (!text.is_empty()).then(|| (what, text.trim_matches('\n').to_owned()))
}
