//! What the report panes lay over the screen, and its keys.

use crossterm::event::{KeyCode, KeyEvent};

use super::references::neighbour;
use super::{InspectCommand, List, Pane};
use crate::tui_explorer::App;
use crate::tui_explorer::app::{Overlay, Tone};
use crate::tui_explorer::key::Key;
use crate::tui_explorer::keymap::{Command, Motion};
use crate::tui_explorer::mouse::Target;
use crate::tui_explorer::tuning::{PassPanel, moved};
use crate::tui_explorer::worker::Job;

const MOST_DIGITS: usize = 9;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::tui_explorer) enum InspectOverlay {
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

impl App {
    pub(in crate::tui_explorer) fn inspect_overlay(&self) -> Option<&InspectOverlay> {
        if let Some(Overlay::Inspect(overlay)) = &self.overlay { Some(overlay) } else { None }
    }

    pub(in crate::tui_explorer) fn show(&mut self, overlay: InspectOverlay) {
        self.overlay = Some(Overlay::Inspect(overlay));
    }

    /// The overlay has been taken off the app, and stays open only if it is put back.
    pub(in crate::tui_explorer) fn key_in_inspect_overlay(
        &mut self,
        mut overlay: InspectOverlay,
        key: KeyEvent,
        command: Option<Command>,
    ) {
        let (code, motion) = (key.code, command.and_then(Command::motion));
        let by = motion.map_or(0, Motion::rows);
        let closes = matches!(code, KeyCode::Esc | KeyCode::Char('q'));
        let closes_or_is = |own| closes || command == Some(Command::Inspect(own));
        match (&mut overlay, command) {
            (InspectOverlay::Text { .. }, _) if closes || code == KeyCode::Enter => return,
            (InspectOverlay::Text { scroll, text, .. }, _) => {
                *scroll = (i64::from(*scroll) + by).clamp(0, text.lines().count() as i64) as u16
            }
            (InspectOverlay::Search { origin }, _) => match (code, edited(&self.inspect.search.query, key.into())) {
                (KeyCode::Esc, _) => return self.cancel_search(*origin),
                (KeyCode::Enter, _) => return self.accept_search(*origin),
                (_, Some(query)) => self.search_for(&query, *origin),
                _ if by != 0 => self.next_match(by > 0),
                _ => {}
            },
            (InspectOverlay::GoTo(_), _) if closes => return,
            (InspectOverlay::GoTo(digits), _) if code == KeyCode::Enter => return self.go_to_number(digits),
            (InspectOverlay::GoTo(digits), _) => {
                *digits = digits_of(&edited(digits, key.into()).unwrap_or(digits.clone()))
            }
            (_, Some(own @ Command::Chip(_))) | (InspectOverlay::Compare { .. }, Some(own @ Command::Step(_))) => {
                self.show(overlay);
                return self.execute(own);
            }
            (InspectOverlay::Passes(_), _) if closes_or_is(InspectCommand::Passes) => return,
            (InspectOverlay::Passes(panel), _) => self.key_in_passes(panel, code, motion),
            (InspectOverlay::Sweep, _) => {
                if closes_or_is(InspectCommand::Sweep) || !self.key_in_sweep(code, motion) {
                    return self.jobs.push(Job::ClosePanel);
                }
            }
            (InspectOverlay::Sass { .. }, _) if closes_or_is(InspectCommand::Sass) => {
                return self.jobs.push(Job::ClosePanel);
            }
            (InspectOverlay::Sass { selected }, _) if code == KeyCode::Enter => return self.leave_sass(*selected),
            (InspectOverlay::Sass { selected }, _) => *selected = moved(*selected, by, self.sass_lines().len()),
            (InspectOverlay::List { list, origin, .. }, _) if closes_or_is(InspectCommand::List(*list)) => {
                (self.inspect.line, self.inspect.place) = (*origin, None);
                return self.request_values();
            }
            (InspectOverlay::List { list, selected, .. }, _) => {
                *selected = moved(*selected, by, self.list_length(*list));
                if code == KeyCode::Enter {
                    return self.choose(*list, *selected);
                }
                self.preview(*list, *selected);
            }
            (InspectOverlay::Compare { .. }, _) if closes_or_is(InspectCommand::Compare) => return,
            (InspectOverlay::Compare { row }, _) => {
                // Plain keys mean here what they mean in the PTX pane.
                let command = self.keymap.command(key.into(), Pane::Ptx);
                if !self.key_in_comparison(row, command) {
                    return;
                }
            }
        }
        self.show(overlay);
    }

    /// Returns whether the comparison stays open.
    fn key_in_comparison(&mut self, row: &mut Option<usize>, command: Option<Command>) -> bool {
        let Some(Command::Inspect(command)) = command else { return true };
        match (command, self.inspect.diff().zip(self.compared_row(*row))) {
            (InspectCommand::Compare, _) => return false,
            (InspectCommand::List(List::Baselines), _) => {
                self.open_list(List::Baselines);
                return false;
            }
            (InspectCommand::Pin, _) => self.toggle_pin(),
            (InspectCommand::Move(motion), _) if motion.columns() != 0 => self.inspect.sideways.scroll(motion),
            (InspectCommand::Move(motion), Some((diff, at))) => *row = Some(moved(at, motion.rows(), diff.rows.len())),
            (InspectCommand::Change(forwards), Some((diff, at))) => {
                *row = Some(neighbour(&diff.hunks, at as u32, forwards).map_or(at, |row| row as usize));
            }
            (InspectCommand::Open, Some((diff, at))) => {
                self.jump_to(diff.line_of(at));
                self.focus = Pane::Ptx;
                return false;
            }
            _ => {}
        }
        true
    }

    /// A click chooses a row or a switch, and mostly does what a key would then do. `None` lies outside the overlay.
    pub(in crate::tui_explorer) fn click_in_inspect_overlay(
        &mut self,
        mut overlay: InspectOverlay,
        target: Option<Target>,
    ) {
        let sweep = &mut self.inspect.sweep;
        let key =
            match (&mut overlay, target) {
                (InspectOverlay::Search { .. }, None) => KeyCode::Enter,
                (InspectOverlay::Text { .. }, _) | (_, None) => KeyCode::Esc,
                (InspectOverlay::List { selected, .. }, Some(Target::Row(row))) => {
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
                    if std::mem::replace(selected, row) == row { KeyCode::Enter } else { KeyCode::Null }
                }
                (InspectOverlay::Compare { row: chosen }, Some(Target::Row(row))) => {
                    if chosen.replace(row) == Some(row) { KeyCode::Enter } else { KeyCode::Null }
                }
                _ => return self.show(overlay),
            };
        self.key_in_inspect_overlay(overlay, key.into(), None);
    }

    pub(in crate::tui_explorer) fn paste_in_inspect_overlay(&mut self, text: &str) {
        let text = text.trim().lines().next().unwrap_or_default();
        match self.inspect_overlay() {
            Some(&InspectOverlay::Search { origin }) => {
                self.search_for(&format!("{}{text}", self.inspect.search.query), origin);
            }
            Some(InspectOverlay::GoTo(digits)) => {
                self.show(InspectOverlay::GoTo(digits_of(&format!("{digits}{text}"))))
            }
            _ => self.say(Tone::Warning, "nothing here takes text"),
        }
    }

    /// The hint line: keys, and what they do.
    pub(in crate::tui_explorer) fn inspect_overlay_hints(
        &self,
        overlay: &InspectOverlay,
    ) -> Vec<(String, &'static str)> {
        let key = |action| self.keymap.key_of(action);
        let fixed = |hints: &[(&str, &'static str)]| hints.iter().map(|&(key, what)| (key.to_owned(), what)).collect();
        match overlay {
            InspectOverlay::Text { .. } => fixed(&[("↑↓", "scroll"), ("Esc", "close")]),
            InspectOverlay::Search { .. } => fixed(&[("Enter", "stay here"), ("↑↓", "other matches"), ("Esc", "back")]),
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
}
