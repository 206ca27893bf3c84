//! What the report panes lay over the screen, and its keys.

use crate::tui_explorer::inspect::{baseline, lists, search};
use crate::tui_explorer::panes::{News, Pane};
use crate::tui_explorer::{program, sass, tuning};
use crossterm::event::{KeyCode, KeyEvent};

use super::List;
use super::references::neighbour;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::key::Key;
use crate::tui_explorer::keymap::{Command, Motion};
use crate::tui_explorer::mouse::Target;
use crate::tui_explorer::tuning::{PassPanel, moved};
use crate::tui_explorer::worker::Job;

const MOST_DIGITS: usize = 9;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum InspectOverlay {
    Text {
        title: String,
        text: String,
        scroll: u16,
    },
    Passes(PassPanel),
    Sweep,
    Sass {
        selected: usize,
    },
    Launches {
        selected: usize,
    },
    /// Esc goes back to `origin`.
    List {
        list: List,
        selected: usize,
        origin: Option<u32>,
    },
    Search {
        origin: u32,
    },
    GoTo(String),
    /// Until the user moves, the row follows the line of PTX.
    Compare {
        row: Option<usize>,
    },
}

/// The text of a prompt after a key, if that changes it.
fn edited(text: &str, key: Key) -> Option<String> {
    let mut text = text.to_owned();
    match key.typed() {
        Some(typed) => text.push(typed),
        None if key.code == KeyCode::Backspace => _ = text.pop(),
        None => return None,
    }
    Some(text)
}

fn digits_of(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).take(MOST_DIGITS).collect()
}

/// The overlay has been taken off the app, and stays open only if it is put back.
pub(crate) fn key(app: &mut App, mut overlay: InspectOverlay, key: KeyEvent, command: Option<Command>) {
    let (code, motion) = (key.code, command.and_then(Command::motion));
    let by = motion.map_or(0, Motion::rows);
    let closes = matches!(code, KeyCode::Esc | KeyCode::Char('q'));
    let closes_or_is = |own| closes || command == Some(own);
    match (&mut overlay, command) {
        (InspectOverlay::Text { .. }, _) if closes || code == KeyCode::Enter => return,
        (InspectOverlay::Text { scroll, text, .. }, _) => {
            *scroll = (i64::from(*scroll) + by).clamp(0, text.lines().count() as i64) as u16
        }
        (InspectOverlay::Search { origin }, _) => match (code, edited(&app.inspect.search.query, key.into())) {
            (KeyCode::Esc, _) => return search::cancel(app, *origin),
            (KeyCode::Enter, _) => return search::accept(app, *origin),
            (_, Some(query)) => search::search_for(app, &query, *origin),
            _ if by != 0 => search::next_match(app, by > 0),
            _ => {}
        },
        (InspectOverlay::GoTo(_), _) if closes => return,
        (InspectOverlay::GoTo(digits), _) if code == KeyCode::Enter => return search::go_to_number(app, digits),
        (InspectOverlay::GoTo(digits), _) => *digits = digits_of(&edited(digits, key.into()).unwrap_or(digits.clone())),
        (_, Some(own @ Command::Chip(_))) | (InspectOverlay::Compare { .. }, Some(own @ Command::Step(_))) => {
            app.show(overlay);
            return app.execute(own);
        }
        (InspectOverlay::Passes(_), _) if closes_or_is(Command::Passes) => return,
        (InspectOverlay::Passes(panel), _) => tuning::key_in_passes(app, panel, code, motion),
        (InspectOverlay::Sweep, _) => {
            if closes_or_is(Command::Sweep) || !tuning::key_in_sweep(app, code, motion) {
                return app.jobs.push(Job::ClosePanel);
            }
        }
        (InspectOverlay::Launches { selected }, _) => {
            if !program::key(app, selected, code, by, closes) {
                return;
            }
        }
        (InspectOverlay::Sass { .. }, _) if closes_or_is(Command::Sass) => {
            return app.jobs.push(Job::ClosePanel);
        }
        (InspectOverlay::Sass { selected }, _) if code == KeyCode::Enter => return sass::leave(app, *selected),
        (InspectOverlay::Sass { selected }, _) => *selected = moved(*selected, by, sass::lines(app).len()),
        (InspectOverlay::List { list, origin, .. }, _) if closes_or_is(Command::List(*list)) => {
            app.inspect.line = *origin;
            return app.tell_panes(News::CursorMoved);
        }
        (InspectOverlay::List { list, selected, .. }, _) => {
            *selected = moved(*selected, by, lists::length(app, *list));
            if code == KeyCode::Enter {
                return lists::choose(app, *list, *selected);
            }
            lists::preview(app, *list, *selected);
        }
        (InspectOverlay::Compare { .. }, _) if closes_or_is(Command::Compare) => return,
        (InspectOverlay::Compare { row }, _) => {
            // Plain keys mean here what they mean in the PTX pane.
            let command = app.keymap.command(key.into(), Pane::Ptx);
            if !key_in_comparison(app, row, command) {
                return;
            }
        }
    }
    app.show(overlay);
}

/// Returns whether the comparison stays open.
fn key_in_comparison(app: &mut App, row: &mut Option<usize>, command: Option<Command>) -> bool {
    let Some(command) = command else { return true };
    match (command, app.inspect.diff().zip(baseline::compared_row(app, *row))) {
        (Command::Compare, _) => return false,
        (Command::List(List::Baselines), _) => {
            lists::open(app, List::Baselines);
            return false;
        }
        (Command::Pin, _) => baseline::toggle_pin(app),
        (Command::Move(motion), _) if motion.columns() != 0 => app.panes.ptx.sideways.scroll(motion),
        (Command::Move(motion), Some((diff, at))) => *row = Some(moved(at, motion.rows(), diff.rows.len())),
        (Command::Change(forwards), Some((diff, at))) => {
            *row = Some(neighbour(&diff.hunks, at as u32, forwards).map_or(at, |row| row as usize));
        }
        (Command::Explain, Some((diff, at))) => {
            app.jump_to(diff.line_of(at));
            app.focus = Pane::Ptx;
            return false;
        }
        _ => {}
    }
    true
}

/// A click chooses a row or a switch, and mostly does what a key would then do. `None` lies outside the overlay.
pub(crate) fn click(app: &mut App, mut overlay: InspectOverlay, target: Option<Target>) {
    let sweep = &mut app.inspect.sweep;
    let key = match (&mut overlay, target) {
        (InspectOverlay::Search { .. }, None) => KeyCode::Enter,
        (InspectOverlay::Text { .. }, _) | (_, None) => KeyCode::Esc,
        (InspectOverlay::List { selected, .. } | InspectOverlay::Launches { selected }, Some(Target::Row(row))) => {
            *selected = row;
            KeyCode::Enter
        }
        (InspectOverlay::Sweep, Some(Target::Row(row))) => {
            sweep.selected = row;
            KeyCode::Enter
        }
        (InspectOverlay::Sweep, Some(Target::Switch(cursor))) => {
            sweep.cursor = cursor;
            KeyCode::Char(' ')
        }
        (InspectOverlay::Passes(panel), Some(Target::Switch(cursor))) => {
            panel.cursor = cursor;
            KeyCode::Char(' ')
        }
        // These two are for reading, so only a click on the chosen row leaves them.
        (InspectOverlay::Sass { selected }, Some(Target::Row(row))) => {
            if std::mem::replace(selected, row) == row {
                KeyCode::Enter
            } else {
                KeyCode::Null
            }
        }
        (InspectOverlay::Compare { row: chosen }, Some(Target::Row(row))) => {
            if chosen.replace(row) == Some(row) {
                KeyCode::Enter
            } else {
                KeyCode::Null
            }
        }
        _ => return app.show(overlay),
    };
    self::key(app, overlay, key.into(), None);
}

pub(crate) fn paste(app: &mut App, text: &str) {
    let text = text.trim().lines().next().unwrap_or_default();
    match app.inspect_overlay() {
        Some(&InspectOverlay::Search { origin }) => {
            search::search_for(app, &format!("{}{text}", app.inspect.search.query), origin);
        }
        Some(InspectOverlay::GoTo(digits)) => app.show(InspectOverlay::GoTo(digits_of(&format!("{digits}{text}")))),
        _ => app.say(Tone::Warning, "nothing here takes text"),
    }
}

/// The hint line: keys, and what they do.
pub(crate) fn hints(app: &App, overlay: &InspectOverlay) -> Vec<(String, &'static str)> {
    let key = |action| app.keymap.key_of(action);
    let fixed = |hints: &[(&str, &'static str)]| hints.iter().map(|&(key, what)| (key.to_owned(), what)).collect();
    match overlay {
        InspectOverlay::Text { .. } => fixed(&[("↑↓", "scroll"), ("Esc", "close")]),
        InspectOverlay::Search { .. } => fixed(&[("Enter", "stay here"), ("↑↓", "other matches"), ("Esc", "back")]),
        InspectOverlay::Launches { .. } => fixed(&[
            ("Esc", if app.program_run.journal.tone.is_some() { "close" } else { "stop" }),
            ("↑↓", "launch"),
            ("Enter", "show its reports"),
            ("r", "run again"),
            ("o", "the spec's own"),
        ]),
        InspectOverlay::GoTo(_) => fixed(&[("Enter", "go"), ("Esc", "back")]),
        InspectOverlay::List { .. } => fixed(&[("↑↓", "move"), ("Enter", "choose"), ("Esc", "back")]),
        InspectOverlay::Compare { .. } => fixed(&[
            ("Esc", "close"),
            (&format!("{} {}", key("next_change"), key("previous_change")), "change"),
            ("Enter", "go there"),
            (&key("baseline"), "with what"),
            (&key("next_chip"), "chip"),
            (&key("pin"), "pin"),
            ("↑↓←→", "scroll"),
        ]),
        InspectOverlay::Sweep => fixed(&[
            ("Esc", "close"),
            ("←→", "key"),
            ("Space", "vary it"),
            ("↑↓", "row"),
            ("Enter", "apply it"),
            (&key("next_chip"), "chip"),
        ]),
        InspectOverlay::Passes(_) => fixed(&[
            ("Esc", "close"),
            ("←→", "pass"),
            ("Space", "switch it"),
            ("a", "all or none"),
            ("↑↓", "scroll"),
            (&key("next_chip"), "chip"),
        ]),
        InspectOverlay::Sass { .. } => {
            fixed(&[("Esc", "close"), ("↑↓", "move"), ("Enter", "go to the PTX"), (&key("next_chip"), "chip")])
        }
    }
}
