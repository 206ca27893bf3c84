//! The Spec pane, which is an editor.

use crate::spec::completion::KnownKey;
use crate::spec::stepper::Knob;
use crate::text::counted;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::bindings::SPEC;
use crate::tui_explorer::editor::Edit;
use crate::tui_explorer::keymap::{Command, Motion, act, bind};
use crate::tui_explorer::panes::spec::editing::Menu;
use crate::tui_explorer::panes::{Click, Component, News, REPORT_PANE, ROWS_PER_NOTCH};
use ratatui::layout::Position;
pub(crate) mod editing;
mod overrides;
pub(crate) mod view;

#[derive(Default)]
pub(crate) struct State {
    /// What stands at the cursor: a value that can be stepped, and a key of the format.
    pub(crate) knob: Option<Knob>,
    known_key: Option<KnownKey>,
    pub(crate) menu: Option<Menu>,
    /// The mouse put the cursor where it is, so the text must not move under it.
    pub(crate) is_pointing: bool,
}

#[rustfmt::skip]
pub(super) const PANE: Component = Component {
    name: "Spec",
    about: "The spec says which kernel to show: a template and its parameters, or a PTX or CUDA file and how to launch it. It can also hold that file itself. The other panes follow each edit.",
    terms: &[
        ("sm", "The chip, by its compute capability or by a card's name."),
        ("step", "Gives the value on the cursor's line its next legal value."),
        ("≠ overruled", "The command line or the choice of a chip has set another value. The file is not changed."),
        ("✗", "A mistake. Until it is mended the other panes are stale: they show the last spec that worked."),
    ],
    bindings: &[
        bind("complete", act(editing::complete), &["ctrl+space", "ctrl+t"], "Complete the key or the value").only_in(SPEC).hint("complete"),
        bind("undo", act(|app| edit(app, Edit::Undo)), &["ctrl+z"], "Undo").only_in(SPEC),
        bind("redo", act(|app| edit(app, Edit::Redo)), &["ctrl+y"], "Redo").only_in(SPEC),
        bind("select_all", act(|app| edit(app, Edit::SelectAll)), &["ctrl+a"], "Select the whole spec").only_in(SPEC),
        bind("copy_selection", Command::CopySelection, &["ctrl+c"], "Copy the selection, if there is one").only_in(SPEC),
        bind("cut", act(editing::cut), &["ctrl+x"], "Cut the selection or the line").only_in(SPEC),
        bind("paste", act(editing::paste_copied), &["ctrl+v"], "Paste what was last copied or cut here").only_in(SPEC),
        bind("delete_word", act(|app| edit(app, Edit::DeleteWord)), &["ctrl+w"], "Delete the word before the cursor").only_in(SPEC),
        bind("delete_to_end", act(|app| edit(app, Edit::DeleteToEnd)), &["ctrl+k"], "Delete to the end of the line").only_in(SPEC),
    ],
    draw: view::draw,
    notice,
    wheel,
    click,
    status,
    copy,
    ..REPORT_PANE
};

fn notice(app: &mut App, news: News) {
    if news == News::SpecTouched {
        (app.panes.spec.knob, app.panes.spec.known_key) =
            (app.spec().1.knob(), app.editor.cursor().key().filter(|_| !app.edits_source()));
    }
}

fn edit(app: &mut App, edit: Edit) {
    if app.editor.edit(edit) {
        app.rebuild();
    }
}

/// The text moves, and the cursor with it.
fn wheel(app: &mut App, motion: Motion) {
    let (by, mut viewport) = ((motion.rows() * ROWS_PER_NOTCH) as isize, app.editor.viewport.get());
    if by != 0 {
        let (row, column) = app.editor.position();
        viewport.top = viewport.top.saturating_add_signed(by);
        app.editor.viewport.set(viewport);
        app.editor.move_to(row.saturating_add_signed(by), column, false);
    }
}

fn click(app: &mut App, click: Click) {
    let text = app.editor.viewport.get().area;
    if (text.top()..text.bottom()).contains(&click.at.y) {
        point_at(app, click.at, click.selects);
    }
}

pub(crate) fn point_at(app: &mut App, at: Position, selects: bool) {
    let (row, column) = view::position_at(app, at);
    app.editor.move_to(row, column, selects);
    app.panes.spec.is_pointing = true;
}

fn status(app: &App) -> Option<(Tone, String)> {
    let mut in_ptx = app.program().into_iter().flat_map(|it| &it.problems).map(|it| &it.diagnostic);
    let warning = app.spec_problems().first().map(|it| app.place_of(it) + &it.diagnostic.summary());
    let error = in_ptx.find(|it| it.is_error()).map(|error| (Tone::Error, format!("PTX {error}")));
    error.or(warning.map(|warning| (Tone::Warning, warning))).or_else(|| about_key(app))
}

/// The status line while the completions are open.
pub(crate) fn menu_status(app: &App) -> Option<(Tone, String)> {
    let menu = app.panes.spec.menu.as_ref()?;
    let candidate = &menu.completion.candidates[menu.selected];
    let is_value = candidate.text == candidate.label;
    about_key(app).filter(|_| is_value).or_else(|| Some((Tone::Plain, candidate.help.clone())))
}

fn about_key(app: &App) -> Option<(Tone, String)> {
    app.panes.spec.known_key.as_ref().map(|key| (Tone::Plain, format!("{}: {}", key.name, key.help)))
}

/// The selection, or the cursor's line.
fn copy(app: &App) -> Option<(String, String)> {
    let (row, _) = app.editor.position();
    Some(match app.editor.selected_text() {
        Some(text) => (counted(text.chars().count(), "character"), text),
        None => (format!("line {}", row + 1), format!("{}\n", app.editor.lines()[row])),
    })
}
