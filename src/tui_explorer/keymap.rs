//! Actions, and the keys that give them. The hint line, the help, the palette and the config file are all made from the
//! tables in `bindings` and in each pane.

use crate::tui_explorer::App;
use crate::tui_explorer::bindings::{GENERAL, IN_REPORTS};
use crate::tui_explorer::inspect::List;
use crate::tui_explorer::panes::Pane;
use crossterm::event::{KeyCode, KeyModifiers};

use super::bindings::{LEADING_HINTS, QUIT, SPEC};
use super::external::Editable;
use super::key::Key;
use super::prompt::{Export, Purpose};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Command {
    Help,
    Terms,
    Quit,
    Save,
    Reload,
    Gallery,
    Shapes,
    Zoom,
    Theme,
    Mouse,
    Palette,
    Copy,
    CopySelection,
    CopyAll(Export),

    File(Purpose),
    EditOutside(Editable),
    /// In each of these, true is forwards or up.
    Chip(bool),
    Pane(bool),
    Step(bool),
    Change(bool),
    Move(Motion),
    List(List),
    Explain,
    Pin,
    Compare,
    Passes,
    Sweep,
    Sass,
    /// One that nothing needs to tell from others, as overlays do with those above.
    Act(Action),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Action(pub(crate) fn(&mut App));

impl PartialEq for Action {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

pub(crate) const fn act(action: fn(&mut App)) -> Command {
    Command::Act(Action(action))
}

impl Command {
    /// The shapes and the debugger have their own use for the arrows and Tab.
    pub(crate) fn works_over_pictures(self) -> bool {
        !matches!(self, Self::Move(_) | Self::Pane(_) | Self::Zoom)
    }

    pub(crate) fn motion(self) -> Option<Motion> {
        if let Self::Move(motion) = self { Some(motion) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
    Left,
    Right,
}

impl Motion {
    /// How many rows down it goes.
    pub(crate) fn rows(self) -> i64 {
        const PAGE: i64 = 20;
        match self {
            Self::Up => -1,
            Self::Down => 1,
            Self::PageUp => -PAGE,
            Self::PageDown => PAGE,
            Self::First => i32::MIN.into(),
            Self::Last => i32::MAX.into(),
            Self::Left | Self::Right => 0,
        }
    }

    /// How many columns to the right it goes.
    pub(crate) fn columns(self) -> i64 {
        i64::from(self == Self::Right) - i64::from(self == Self::Left)
    }
}

#[derive(Debug)]
pub(crate) struct Binding {
    /// Users' config files hold this name, so it never changes.
    pub(crate) action: &'static str,
    pub(crate) command: Command,
    /// As the config file writes them.
    pub(crate) keys: &'static [&'static str],
    pub(crate) help: &'static str,
    /// The panes in which it works; none means everywhere.
    pub(crate) panes: &'static [Pane],
    /// Its word in the hint line. Neighbours with the same word share it.
    hint: &'static str,
    hinted_in: &'static [Pane],
    /// Whether the other panes have the hint too, after their own.
    is_hinted_elsewhere: bool,
}

pub(crate) const fn bind(
    action: &'static str,
    command: Command,
    keys: &'static [&'static str],
    help: &'static str,
) -> Binding {
    Binding { action, command, keys, help, panes: &[], hint: "", hinted_in: &[], is_hinted_elsewhere: true }
}

impl Binding {
    pub(crate) const fn only_in(self, panes: &'static [Pane]) -> Self {
        Self { panes, hinted_in: panes, is_hinted_elsewhere: false, ..self }
    }

    pub(crate) const fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    /// A hint for only some of the panes in which it works.
    pub(crate) const fn hint_in(self, hinted_in: &'static [Pane], hint: &'static str) -> Self {
        Self { hint, hinted_in, is_hinted_elsewhere: false, ..self }
    }

    /// A hint that comes early in some panes, and late in the others.
    pub(crate) const fn hint_first_in(self, hinted_in: &'static [Pane], hint: &'static str) -> Self {
        Self { hint, hinted_in, ..self }
    }

    fn objection_to(&self, key: Key, quit: Key) -> Option<&'static str> {
        use KeyCode::*;
        let edits = matches!(key.code, Enter | Backspace | Delete | Up | Down | Left | Right | Home | End);
        match key.code {
            _ if key == quit => Some("it always quits"),
            Esc => Some("it always goes back"),
            Char('i' | 'm' | '[') if key.modifiers == KeyModifiers::CONTROL => {
                Some("terminals send it as Tab, Enter or Esc")
            }
            _ if self.panes == SPEC && key.typed().is_some() => Some("in the spec it types"),
            _ if self.works_in(Pane::Spec) && edits && key.modifiers.is_empty() => Some("the spec's editor needs it"),
            _ => None,
        }
    }

    pub(crate) fn works_in(&self, pane: Pane) -> bool {
        self.panes.is_empty() || self.panes.contains(&pane)
    }
}

/// The keys of every action: the defaults, as the user has changed them.
#[derive(Debug, Clone)]
pub(crate) struct Keymap(Vec<(&'static Binding, Vec<Key>)>);

impl Default for Keymap {
    fn default() -> Self {
        let keys =
            |binding: &Binding| binding.keys.iter().map(|key| key.parse().expect("the tables are tested")).collect();
        let own = |panes: &'static [Pane]| panes.iter().flat_map(|pane| pane.component().bindings);
        // This is the order of the hints, too.
        let all = GENERAL.iter().chain(own(SPEC)).chain(IN_REPORTS).chain(own(Pane::REPORTS));
        Self(all.map(|binding| (binding, keys(binding))).collect())
    }
}

impl Keymap {
    pub(crate) fn bindings(&self) -> impl Iterator<Item = (&'static Binding, &[Key])> {
        self.0.iter().map(|(binding, keys)| (*binding, &keys[..]))
    }

    pub(crate) fn bound_to(&self, key: Key) -> impl Iterator<Item = &'static Binding> {
        self.bindings().filter(move |(_, keys)| keys.contains(&key)).map(|(binding, _)| binding)
    }

    /// The editor keeps the keys that type, and a pane's own binding comes before one that works everywhere.
    pub(crate) fn command(&self, key: Key, pane: Pane) -> Option<Command> {
        let bound = self.bound_to(key).filter(|binding| binding.works_in(pane));
        let first = bound.min_by_key(|binding| binding.panes.is_empty());
        first.filter(|_| pane != Pane::Spec || key.typed().is_none()).map(|binding| binding.command)
    }

    /// An overlay gets the motions and, unless the key types, what works everywhere.
    pub(crate) fn command_in_overlay(&self, key: Key) -> Option<Command> {
        let fits = |binding: &&Binding| {
            binding.command.motion().is_some() || (binding.panes.is_empty() && key.typed().is_none())
        };
        self.bound_to(key).find(fits).map(|binding| binding.command)
    }

    /// How to give an action, for a message: "Ctrl+S".
    pub(crate) fn key_of(&self, action: &str) -> String {
        let found = self.bindings().find(|(binding, _)| binding.action == action);
        debug_assert!(found.is_some(), "there is no action {action}");
        let key = found.and_then(|(_, keys)| keys.iter().min_by_key(|key| key.typed().is_some()));
        key.map_or_else(|| format!("the action `{action}`"), Key::to_string)
    }

    /// Gives an action these keys, and takes them from the defaults that would be in their way.
    /// `chosen` are the actions that the user has given keys before.
    pub(crate) fn rebind(&mut self, action: &str, mut keys: Vec<Key>, chosen: &[&str]) -> Result<(), String> {
        let position =
            self.0.iter().position(|(binding, _)| binding.action == action).ok_or("there is no such action")?;
        let (binding, quit) = (self.0[position].0, QUIT.parse()?);
        let added: Vec<Key> = keys.iter().copied().filter(|key| !self.0[position].1.contains(key)).collect();
        if let Some((key, why)) = added.iter().find_map(|&key| Some((key, binding.objection_to(key, quit)?))) {
            return Err(format!("`{action}` cannot have {key}: {why}"));
        }
        let meets = |other: &Binding| Pane::ALL.into_iter().any(|pane| binding.works_in(pane) && other.works_in(pane));
        for &key in &keys {
            let is_rival = |other: &&Binding| {
                other.action != action && other.panes.is_empty() == binding.panes.is_empty() && meets(other)
            };
            if let Some(rival) = self.bound_to(key).filter(is_rival).find(|other| chosen.contains(&other.action)) {
                return Err(format!("{key} is given to `{}` already", rival.action));
            }
        }
        for (other, taken) in self.0.iter_mut().filter(|(other, _)| !chosen.contains(&other.action)) {
            // A pane's own binding wins there anyway, and the general one goes on working elsewhere.
            if meets(other) && (binding.panes.is_empty() || !other.panes.is_empty()) {
                taken.retain(|key| !added.contains(key));
            }
        }
        if binding.command == Command::Quit && !keys.contains(&quit) {
            keys.push(quit);
        }
        self.0[position].1 = keys;
        Ok(())
    }

    /// Keys and what they do, the most useful first.
    pub(crate) fn hints(&self, pane: Pane) -> Vec<(String, &'static str)> {
        let is_offered = |binding: &Binding| {
            !binding.hint.is_empty() && (binding.is_hinted_elsewhere || binding.hinted_in.contains(&pane))
        };
        let mut offered: Vec<_> = (self.bindings().enumerate())
            .filter(|(_, (binding, _))| is_offered(binding))
            .filter_map(|(position, (binding, keys))| {
                let key = keys.iter().find(|key| pane != Pane::Spec || key.typed().is_none())?;
                Some((position >= LEADING_HINTS, !binding.hinted_in.contains(&pane), binding.hint, *key))
            })
            .collect();
        offered.sort_by_key(|&(is_later, is_general, ..)| (is_later, is_later && is_general));
        let groups = offered.chunk_by(|a, b| a.2 == b.2);
        groups.map(|group| (together(group.iter().map(|&(.., key)| key)), group[0].2)).collect()
    }
}

/// "Alt+↑↓" for two arrows, and otherwise "[ ]".
fn together(keys: impl Iterator<Item = Key>) -> String {
    const ARROWS: [char; 4] = ['↑', '↓', '←', '→'];
    keys.map(Key::short).fold(String::new(), |all, key| {
        let modifiers = key.trim_end_matches(ARROWS);
        match all.as_str() {
            "" => key,
            _ if all.trim_end_matches(ARROWS) == modifiers => all + &key[modifiers.len()..],
            _ => format!("{all} {key}"),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_action_has_its_own_name_and_every_key_reaches_its_action() {
        let keymap = Keymap::default();
        for (binding, keys) in keymap.bindings() {
            assert_eq!(keymap.bindings().filter(|(other, _)| other.action == binding.action).count(), 1);
            for &key in keys {
                let mut panes = Pane::ALL.into_iter().filter(|&pane| binding.works_in(pane));
                let arrives = |pane| keymap.command(key, pane) == Some(binding.command);
                let reached = if binding.panes.is_empty() { panes.any(arrives) } else { panes.all(arrives) };
                assert!(reached, "{key} does not reach {}", binding.action);
            }
        }
    }
}
