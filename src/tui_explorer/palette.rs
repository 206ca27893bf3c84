//! The command palette: every action, found by its words.

use crossterm::event::KeyCode;

use super::App;
use super::app::{Overlay, Tone};
use super::field::Field;
use super::key::Key;
use super::keymap::{Binding, Command, Keymap};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Palette {
    pub(super) query: Field,
    pub(super) selected: usize,
}

impl Palette {
    /// The actions that have every word of the query, those with the words in their name first.
    pub(super) fn matches<'a>(&self, keymap: &'a Keymap) -> Vec<(&'static Binding, &'a [Key])> {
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

    pub(super) fn paste(&mut self, text: &str) {
        self.query.insert(text);
        self.selected = 0;
    }
}

impl App {
    pub(super) fn key_in_palette(&mut self, mut palette: Palette, key: Key, command: Option<Command>) {
        let matches = palette.matches(&self.keymap);
        let last = matches.len().saturating_sub(1) as i64;
        let edits =
            key.typed().is_some() || matches!(key.code, KeyCode::Left | KeyCode::Right | KeyCode::Home | KeyCode::End);
        match (key.code, command.and_then(Command::motion).filter(|_| !edits)) {
            _ if key.code == KeyCode::Esc || command == Some(Command::Palette) => return,
            (KeyCode::Enter, _) if !matches.is_empty() => return self.run_action(matches[palette.selected].0),
            (_, Some(motion)) => palette.selected = (palette.selected as i64 + motion.rows()).clamp(0, last) as usize,
            (_, None) => {
                palette.query.key(key);
                palette.selected = 0;
            }
        }
        self.overlay = Some(Overlay::Palette(palette));
    }

    /// An action of another pane takes the focus there first.
    pub(super) fn run_action(&mut self, binding: &Binding) {
        if !binding.works_in(self.focus) {
            let Some(&pane) = binding.panes.iter().find(|pane| self.panes().contains(pane)) else {
                return self.say(Tone::Warning, "this kernel has no pane for that");
            };
            self.focus_on(pane);
        }
        self.execute(binding.command);
    }
}
