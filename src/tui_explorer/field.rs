//! One line of text with a cursor, for a prompt.

use crossterm::event::{KeyCode, KeyModifiers};

use super::key::Key;
use crate::text::is_unprintable;

/// The longest path that systems take.
const MOST_BYTES: usize = 4096;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Field {
    pub(crate) before: String,
    pub(crate) after: String,
}

impl Field {
    pub(crate) fn new(text: &str) -> Self {
        Self { before: text.to_owned(), after: String::new() }
    }

    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    /// Takes the first line of `text`.
    pub(crate) fn insert(&mut self, text: &str) {
        let line = text.split(['\r', '\n']).next().unwrap_or_default();
        let room = MOST_BYTES.saturating_sub(self.before.len() + self.after.len());
        self.before.extend(line[..line.floor_char_boundary(room)].chars().filter(|&c| !is_unprintable(c)));
    }

    pub(crate) fn key(&mut self, key: Key) {
        let control = key.modifiers == KeyModifiers::CONTROL;
        match (key.typed(), key.code) {
            (Some(typed), _) => self.insert(&typed.to_string()),
            (_, KeyCode::Backspace) => _ = self.before.pop(),
            (_, KeyCode::Char('h')) if control => _ = self.before.pop(),
            (_, KeyCode::Char('u')) if control => self.before.clear(),
            (_, KeyCode::Char('w')) if control => {
                let word_end = self.before.trim_end_matches(|c: char| !c.is_alphanumeric());
                self.before.truncate(word_end.trim_end_matches(char::is_alphanumeric).len());
            }
            (_, KeyCode::Delete) if !self.after.is_empty() => _ = self.after.remove(0),
            (_, KeyCode::Right) if !self.after.is_empty() => self.before.push(self.after.remove(0)),
            (_, KeyCode::Left) => self.before.pop().into_iter().for_each(|c| self.after.insert(0, c)),
            (_, KeyCode::Home) => *self = Self { before: String::new(), after: self.text() },
            (_, KeyCode::End) => *self = Self::new(&self.text()),
            _ => {}
        }
    }
}
