//! A key with its modifiers, as the config file writes it and as the screen shows it.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::text::{did_you_mean, is_unprintable, quoted};

/// Each key's name in the config file, and on the screen.
const NAMED: [(&str, &str, KeyCode); 15] = [
    ("up", "↑", KeyCode::Up),
    ("down", "↓", KeyCode::Down),
    ("left", "←", KeyCode::Left),
    ("right", "→", KeyCode::Right),
    ("pageup", "PgUp", KeyCode::PageUp),
    ("pagedown", "PgDn", KeyCode::PageDown),
    ("home", "Home", KeyCode::Home),
    ("end", "End", KeyCode::End),
    ("enter", "Enter", KeyCode::Enter),
    ("tab", "Tab", KeyCode::Tab),
    ("esc", "Esc", KeyCode::Esc),
    ("space", "Space", KeyCode::Char(' ')),
    ("backspace", "Backspace", KeyCode::Backspace),
    ("delete", "Del", KeyCode::Delete),
    ("insert", "Ins", KeyCode::Insert),
];
const MODIFIERS: [(&str, KeyModifiers); 3] =
    [("Ctrl", KeyModifiers::CONTROL), ("Alt", KeyModifiers::ALT), ("Shift", KeyModifiers::SHIFT)];

/// Terminals report one key in several ways; this is the same for all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key {
    pub(crate) code: KeyCode,
    pub(crate) modifiers: KeyModifiers,
}

impl From<KeyEvent> for Key {
    fn from(KeyEvent { code, modifiers, .. }: KeyEvent) -> Self {
        let (shifted, unshifted) = (modifiers | KeyModifiers::SHIFT, modifiers - KeyModifiers::SHIFT);
        let (code, modifiers) = match code {
            KeyCode::BackTab => (KeyCode::Tab, shifted),
            KeyCode::F(number @ 13..=24) => (KeyCode::F(number - 12), shifted),
            // Windows reports what AltGr types in this way.
            KeyCode::Char(typed)
                if unshifted == KeyModifiers::CONTROL | KeyModifiers::ALT && !typed.is_ascii_alphabetic() =>
            {
                (code, KeyModifiers::NONE)
            }
            KeyCode::Char(letter) if modifiers.contains(KeyModifiers::CONTROL) => {
                (KeyCode::Char(letter.to_ascii_lowercase()), unshifted)
            }
            KeyCode::Char(letter) if modifiers == shifted => (KeyCode::Char(letter.to_ascii_uppercase()), unshifted),
            _ => (code, modifiers),
        };
        Self { code, modifiers }
    }
}

impl From<Key> for KeyEvent {
    fn from(key: Key) -> Self {
        Self::new(key.code, key.modifiers)
    }
}

impl Key {
    /// The character that it types.
    pub(crate) fn typed(self) -> Option<char> {
        self.code.as_char().filter(|&typed| self.modifiers.is_empty() && !is_unprintable(typed))
    }

    /// As `Display`, but `^S` for `Ctrl+S`.
    pub(crate) fn short(self) -> String {
        self.to_string().replacen("Ctrl+", "^", 1)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_capital = !self.modifiers.is_empty() && self.code.as_char().is_some_and(|c| c.is_ascii_uppercase());
        let modifiers = if is_capital { self.modifiers | KeyModifiers::SHIFT } else { self.modifiers };
        for (name, _) in MODIFIERS.iter().filter(|(_, modifier)| modifiers.contains(*modifier)) {
            write!(f, "{name}+")?;
        }
        match (NAMED.iter().find(|(.., code)| *code == self.code), self.code) {
            (Some((_, shown, _)), _) => f.write_str(shown),
            (None, KeyCode::Char(letter)) if !modifiers.is_empty() => write!(f, "{}", letter.to_ascii_uppercase()),
            (None, code) => write!(f, "{code}"),
        }
    }
}

/// Letter case counts only for a letter that stands alone.
impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut name, mut modifiers) = (text.trim(), KeyModifiers::NONE);
        while let Some((first, rest)) = name.split_once(['+', '-']).filter(|(first, _)| !first.is_empty()) {
            let found = MODIFIERS.iter().find(|(modifier, _)| modifier.eq_ignore_ascii_case(first.trim()));
            let unknown = || format!("{} is no modifier; use ctrl, alt or shift", quoted(first));
            (name, modifiers) = (rest.trim(), modifiers | found.ok_or_else(unknown)?.1);
        }
        let lower = name.to_lowercase();
        let named = NAMED.iter().find(|(written, shown, _)| *written == lower || shown.to_lowercase() == lower);
        let function = lower.strip_prefix('f').and_then(|number| number.parse().ok());
        let code = match (named, function, name.parse::<char>()) {
            (Some(&(.., code)), ..) => code,
            (_, Some(number @ 1..=12), _) => KeyCode::F(number),
            (.., Ok(letter)) if !is_unprintable(letter) => {
                KeyCode::Char(if modifiers.is_empty() { letter } else { letter.to_ascii_lowercase() })
            }
            _ => {
                let help = did_you_mean(&lower, NAMED.map(|(written, ..)| written));
                let help = help.unwrap_or_else(|| "write one as \"ctrl+s\", \"f5\" or \"alt+up\"".to_owned());
                return Err(format!("{} is no key; {help}", quoted(name)));
            }
        };
        Ok(KeyEvent::new(code, modifiers).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_however_it_is_written_and_as_it_is_shown() {
        for (written, shown) in [
            ("CTRL+S", "Ctrl+S"),
            ("ctrl - s", "Ctrl+S"),
            ("Alt+N", "Alt+N"),
            ("shift+alt+n", "Alt+Shift+N"),
            ("shift+n", "N"),
            ("n", "n"),
            ("+", "+"),
            ("alt+-", "Alt+-"),
            ("ctrl+space", "Ctrl+Space"),
            ("Shift+F2", "Shift+F2"),
            ("alt+UP", "Alt+↑"),
            ("pagedown", "PgDn"),
        ] {
            let key: Key = written.parse().unwrap();
            assert_eq!((key.to_string().as_str(), shown.parse()), (shown, Ok(key)));
        }
        for wrong in ["", "ctrl+", "f13", "hyper+s", "ab", "\u{1b}"] {
            assert!(wrong.parse::<Key>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn terminals_that_report_a_key_differently_give_the_same_one() {
        let key = |code, modifiers| Ok(Key::from(KeyEvent::new(code, modifiers)));
        assert_eq!(key(KeyCode::F(14), KeyModifiers::NONE), "shift+f2".parse());
        assert_eq!(key(KeyCode::BackTab, KeyModifiers::NONE), "shift+tab".parse());
        assert_eq!(key(KeyCode::Char('?'), KeyModifiers::SHIFT), "?".parse());
        assert_eq!(key(KeyCode::Char('['), KeyModifiers::CONTROL | KeyModifiers::ALT), "[".parse());
    }
}
