//! The command palette: every action, found by its words.

use crate::tui_explorer::panes::Pane;
use crossterm::event::KeyCode;

use super::App;
use super::app::{Overlay, Tone};
use super::field::Field;
use super::key::Key;
use super::keymap::{Binding, Command, Keymap};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Palette {
    pub(crate) query: Field,
    pub(crate) selected: usize,
}

impl Palette {
    /// The actions that have every word of the query, those with the words in their name first.
    pub(crate) fn matches<'a>(&self, keymap: &'a Keymap) -> Vec<(&'static Binding, &'a [Key])> {
        let query = self.query.text().to_lowercase().replace('_', " ");
        let rank = |binding: &Binding| {
            let (name, help) =
                (format!(" {} ", binding.action.replace('_', " ")), format!(" {}", binding.help.to_lowercase()));
            let cost = |word: &str| {
                let start = format!(" {word}");
                [
                    name.starts_with(&start),
                    name.contains(&start),
                    help.contains(&start),
                    name.contains(word) || help.contains(word),
                ]
                .iter()
                .position(|&found| found)
            };
            let costs: Option<usize> = query.split_whitespace().map(cost).sum();
            costs.map(|costs| (name.trim() != query.trim(), costs))
        };
        let mut matches: Vec<_> = keymap.bindings().filter(|(binding, _)| rank(binding).is_some()).collect();
        matches.sort_by_cached_key(|(binding, _)| rank(binding));
        matches
    }

    pub(crate) fn paste(&mut self, text: &str) {
        self.query.insert(text);
        self.selected = 0;
    }
}

pub(crate) fn key(app: &mut App, mut palette: Palette, key: Key, command: Option<Command>) {
    let matches = palette.matches(&app.keymap);
    let last = matches.len().saturating_sub(1) as i64;
    let edits =
        key.typed().is_some() || matches!(key.code, KeyCode::Left | KeyCode::Right | KeyCode::Home | KeyCode::End);
    match (key.code, command.and_then(Command::motion).filter(|_| !edits)) {
        _ if key.code == KeyCode::Esc || command == Some(Command::Palette) => return,
        (KeyCode::Enter, _) if !matches.is_empty() => return run_action(app, matches[palette.selected].0),
        (_, Some(motion)) => palette.selected = (palette.selected as i64 + motion.rows()).clamp(0, last) as usize,
        (_, None) => {
            palette.query.key(key);
            palette.selected = 0;
        }
    }
    app.overlay = Some(Overlay::Palette(palette));
}

/// An action of another pane takes the focus there first.
pub(crate) fn run_action(app: &mut App, binding: &Binding) {
    if !binding.works_in(app.focus) {
        let mut panes = [Pane::Ptx].into_iter().chain(app.present_panes());
        let Some(pane) = panes.find(|&pane| binding.works_in(pane)) else {
            return app.say(Tone::Warning, "this kernel has no pane for that");
        };
        app.focus_on(pane);
    }
    app.execute(binding.command);
}
