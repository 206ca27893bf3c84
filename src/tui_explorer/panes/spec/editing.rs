//! What keys do in the spec: typing, completion, stepping a value, and cut and paste.

use crossterm::event::KeyCode;

use crate::limits::MAX_SPEC_BYTES;
use crate::spec::completion::{Completion, Cursor, Kind, tokens};
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::key::Key;

/// The list of completions at the cursor.
#[derive(Debug)]
pub(crate) struct Menu {
    pub(crate) completion: Completion,
    pub(crate) selected: usize,
    /// A menu that typing has opened leaves Enter alone, until the user moves in it.
    pub(crate) takes_enter: bool,
}

fn completion_at_cursor(app: &App, with_alternatives: bool) -> Completion {
    let (cursor, input) = (app.editor.cursor(), app.input());
    let kernels: Vec<&str> = app.program().iter().flat_map(|it| it.module.kernels()).map(|it| &*it.name).collect();
    let matching = cursor.complete(input.folder(), &kernels);
    let written = &cursor.lines[cursor.row][matching.replaces.clone()];
    let is_settled = matching.candidates.is_empty() || matching.candidates.iter().any(|it| it.label == written);
    match (is_settled, with_alternatives) {
        (true, true) => cursor.alternatives(input.folder(), &kernels).unwrap_or(matching),
        (true, false) if matching.candidates.iter().any(|it| it.text == written) => Completion::default(),
        _ => matching,
    }
}

fn open_menu(app: &mut App, completion: Completion, takes_enter: bool) {
    let cursor = app.editor.cursor();
    let written = &cursor.lines[cursor.row][completion.replaces.clone()];
    let selected = completion.candidates.iter().position(|candidate| candidate.label == written).unwrap_or(0);
    app.panes.spec.menu = (!completion.candidates.is_empty()).then_some(Menu { completion, selected, takes_enter });
}

/// On a key that is whole already, it is the value that is wanted.
pub(crate) fn complete(app: &mut App) {
    if app.edits_source() {
        return app.say(Tone::Warning, "only the spec's keys and values can be completed");
    }
    let Cursor { lines, row, byte } = app.editor.cursor();
    let rest: Vec<_> = tokens(&lines[row]).skip_while(|token| token.bytes.end < byte).take(3).collect();
    if let [key, _, value] = &rest[..]
        && key.kind == Kind::Key
        && value.kind != Kind::Comment
        && app.panes.spec.known_key.is_some()
    {
        app.editor.move_to(row, lines[row][..value.bytes.end].chars().count(), false);
    }
    open_menu(app, completion_at_cursor(app, true), true);
    if app.panes.spec.menu.is_none() {
        app.say(Tone::Warning, "there is nothing to choose from here");
    }
}

pub(crate) fn accept(app: &mut App, Menu { completion, selected, .. }: Menu) {
    let text = &completion.candidates[selected].text;
    app.editor.overwrite(app.editor.position().0, completion.replaces, text);
    app.rebuild();
    if text.ends_with("= ") {
        open_menu(app, completion_at_cursor(app, false), true);
    }
}

/// Returns whether the menu took the key.
pub(crate) fn key_in_menu(app: &mut App, mut menu: Menu, key: Key) -> bool {
    let count = menu.completion.candidates.len();
    match key.code {
        _ if !key.modifiers.is_empty() => return false,
        KeyCode::Tab => accept(app, menu),
        KeyCode::Enter if menu.takes_enter => accept(app, menu),
        KeyCode::Up | KeyCode::Down => {
            menu.selected = (menu.selected + if key.code == KeyCode::Down { 1 } else { count - 1 }) % count;
            app.panes.spec.menu = Some(Menu { takes_enter: true, ..menu });
        }
        KeyCode::Esc => {}
        _ => return false,
    }
    true
}

pub(crate) fn key(app: &mut App, key: Key, had_menu: bool) {
    let grows = key.typed().is_some() || key.code == KeyCode::Enter;
    if (grows && !has_room_for(app, 1)) || !app.editor.key(key) {
        return;
    }
    if app.edits_source() && key.code == KeyCode::Enter {
        let above = &app.editor.lines()[app.editor.position().0.saturating_sub(1)];
        let indent = above[..above.len() - above.trim_start().len()].to_owned();
        app.editor.insert(&indent);
    }
    app.rebuild(); // Not for digits: the arrows and Enter after a number are meant for the text.
    let starts_a_name = key.typed().is_some_and(|typed| typed.is_alphabetic() || "_\"[".contains(typed));
    if !app.edits_source() && (starts_a_name || (had_menu && key.code == KeyCode::Backspace)) {
        let (completion, cursor) = (completion_at_cursor(app, false), app.editor.cursor());
        let (line, word) = (&cursor.lines[cursor.row], completion.replaces.clone());
        let is_at_end = line.get(cursor.byte..word.end).is_some_and(|rest| ["", "\"", "]"].contains(&rest));
        if is_at_end && !word.is_empty() {
            open_menu(app, completion, false);
        }
    }
}

fn has_room_for(app: &mut App, bytes: usize) -> bool {
    let replaced = app.editor.selected_text().map_or(0, |text| text.len());
    let fits = (app.editor.text().len() - replaced + bytes) as u64 <= MAX_SPEC_BYTES;
    if !fits {
        app.say(Tone::Error, format!("not added: the editor holds {} MiB at most", MAX_SPEC_BYTES >> 20));
    }
    fits
}

pub(crate) fn paste(app: &mut App, text: &str) {
    if has_room_for(app, text.len()) && app.editor.insert(text) {
        app.rebuild();
    }
}

pub(crate) fn paste_copied(app: &mut App) {
    match app.copied.clone() {
        Some(text) => paste(app, &text),
        None => app.say(Tone::Warning, "nothing was copied here; your terminal's paste key brings text from outside"),
    }
}

pub(crate) fn cut(app: &mut App) {
    app.copy_from_pane();
    if app.editor.selection().is_none() {
        let (row, _) = app.editor.position();
        let is_last = row + 1 == app.editor.lines().len();
        app.editor.select((row, 0), (row + 1, if is_last { usize::MAX } else { 0 }));
    }
    paste(app, "");
}

pub(crate) fn step(app: &mut App, up: bool) {
    let found = app.editor.knob().and_then(|knob| Some((app.editor.bytes_of(knob.span)?, knob)));
    let Some(((row, bytes), knob)) = found else {
        return match app.editor.go_to_knob(true) {
            Some(name) => app.say(Tone::Plain, format!("the cursor is now on {name}; the same key steps it")),
            None => {
                app.say(Tone::Warning, "to step a value, put the cursor on a parameter's line in a spec that parses")
            }
        };
    };
    let (name, (_, column)) = (&knob.param.name, app.editor.position());
    let Some(next) = knob.step(up) else {
        return app.say(Tone::Warning, format!("{name} steps no further; it takes {}", knob.param.allowed()));
    };
    app.editor.overwrite(row, bytes, &next);
    app.editor.move_to(row, column, false);
    app.options.forget(name);
    app.rebuild();
}
