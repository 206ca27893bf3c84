//! What the report panes lay over the screen, and its keys.

use crossterm::event::{KeyCode, KeyEvent};

use super::InspectCommand;
use crate::tui_explorer::App;
use crate::tui_explorer::app::{Overlay, Tone};
use crate::tui_explorer::keymap::{Command, Motion};
use crate::tui_explorer::tuning::PassPanel;
use crate::tui_explorer::worker::Job;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::tui_explorer) enum InspectOverlay {
    Text {
        title: String,
        text: String,
        scroll: u16,
    },
    Passes(PassPanel),
    Sweep,
    /// Until the user moves, the row follows the line of PTX.
    Sass {
        selected: Option<usize>,
    },
}

impl App {
    pub(in crate::tui_explorer) fn inspect_overlay(&self) -> Option<&InspectOverlay> {
        if let Some(Overlay::Inspect(overlay)) = &self.overlay { Some(overlay) } else { None }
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
            (_, Some(chip @ Command::Chip(_))) => {
                self.overlay = Some(Overlay::Inspect(overlay));
                return self.execute(chip);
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
            (InspectOverlay::Sass { selected }, _) => *selected = self.sass_row(*selected, by),
        }
        self.overlay = Some(Overlay::Inspect(overlay));
    }

    pub(in crate::tui_explorer) fn paste_in_inspect_overlay(&mut self, _text: &str) {
        self.say(Tone::Warning, "nothing here takes text");
    }

    /// The hint line: keys, and what they do.
    pub(in crate::tui_explorer) fn inspect_overlay_hints(
        &self,
        overlay: &InspectOverlay,
    ) -> Vec<(String, &'static str)> {
        let mut hints = vec![("↑↓".to_owned(), "scroll"), ("Esc".to_owned(), "close")];
        if !matches!(overlay, InspectOverlay::Text { .. }) {
            hints.push((self.keymap.key_of("next_chip"), "chip"));
        }
        hints
    }
}
