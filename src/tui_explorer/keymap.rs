//! Actions, and the keys that give them. The hint line, the help and the config file are all made from these tables.

use super::app::Pane;
use super::editor::Edit;
use super::inspect::{self, InspectCommand};
use super::key::Key;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Command {
    Help,
    Quit,
    Save,
    Reload,
    Gallery,
    Shapes,
    Zoom,
    Theme,
    /// In each of these, true is forwards or up.
    Chip(bool),
    Pane(bool),
    Step(bool),
    Edit(Edit),
    Inspect(InspectCommand),
}

impl Command {
    pub(super) fn motion(self) -> Option<Motion> {
        if let Self::Inspect(InspectCommand::Move(motion)) = self { Some(motion) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Motion {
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
    pub(super) fn rows(self) -> i64 {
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
    pub(super) fn columns(self) -> i64 {
        i64::from(self == Self::Right) - i64::from(self == Self::Left)
    }
}

#[derive(Debug)]
pub(super) struct Binding {
    /// Users' config files hold this name, so it never changes.
    pub(super) action: &'static str,
    pub(super) command: Command,
    /// As the config file writes them.
    keys: &'static [&'static str],
    pub(super) help: &'static str,
    /// The panes in which it works; none means everywhere.
    pub(super) panes: &'static [Pane],
    /// Its word in the hint line. Neighbours with the same word share it.
    hint: &'static str,
    hinted_in: &'static [Pane],
}

pub(super) const fn bind(
    action: &'static str,
    command: Command,
    keys: &'static [&'static str],
    help: &'static str,
) -> Binding {
    Binding { action, command, keys, help, panes: &[], hint: "", hinted_in: &[] }
}

impl Binding {
    pub(super) const fn only_in(self, panes: &'static [Pane]) -> Self {
        Self { panes, hinted_in: panes, ..self }
    }

    pub(super) const fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    /// A hint for only some of the panes in which it works.
    pub(super) const fn hint_in(self, hinted_in: &'static [Pane], hint: &'static str) -> Self {
        Self { hint, hinted_in, ..self }
    }

    pub(super) fn works_in(&self, pane: Pane) -> bool {
        self.panes.is_empty() || self.panes.contains(&pane)
    }
}

/// So many hints at the top of the table come before those of the focused pane.
const LEADING_HINTS: usize = 4;
const SPEC: &[Pane] = &[Pane::Spec];

#[rustfmt::skip]
const BINDINGS: &[Binding] = &[
    bind("help", Command::Help, &["f1", "?"], "Show the keys").hint("help"),
    bind("quit", Command::Quit, &["ctrl+q", "ctrl+c"], "Quit; unsaved edits go to a recovery file").hint("quit"),
    bind("next_chip", Command::Chip(true), &["f2"], "Try the next chip").hint("chip"),
    bind("next_pane", Command::Pane(true), &["tab"], "Go to the next pane").hint("pane"),
    bind("previous_chip", Command::Chip(false), &["shift+f2"], "Try the chip before"),
    bind("previous_pane", Command::Pane(false), &["shift+tab"], "Go to the pane before"),
    bind("step_up", Command::Step(true), &["alt+up", "ctrl+up", "f6"], "Step up the value on the spec's line").hint_in(SPEC, "step"),
    bind("step_down", Command::Step(false), &["alt+down", "ctrl+down", "f5"], "Step that value down").hint_in(SPEC, "step"),
    bind("save", Command::Save, &["ctrl+s"], "Save the spec").hint("save"),
    bind("zoom", Command::Zoom, &["f3"], "Zoom this pane to the whole window, or back").hint("zoom"),
    bind("shapes", Command::Shapes, &["f7"], "Tensor-core layouts; on a tensor instruction, its own").hint("shapes"),
    bind("gallery", Command::Gallery, &["ctrl+o"], "Open the gallery of samples and lessons").hint("samples"),
    bind("next_theme", Command::Theme, &["f4"], "Switch to the next theme"),
    bind("reload", Command::Reload, &["ctrl+r"], "Reload the file on disk instead of your edits"),
    bind("undo", Command::Edit(Edit::Undo), &["ctrl+z"], "Undo").only_in(SPEC),
    bind("redo", Command::Edit(Edit::Redo), &["ctrl+y"], "Redo").only_in(SPEC),
];

/// The keys of every action: the defaults, as the user has changed them.
#[derive(Debug, Clone)]
pub(super) struct Keymap(Vec<(&'static Binding, Vec<Key>)>);

impl Default for Keymap {
    fn default() -> Self {
        let keys =
            |binding: &Binding| binding.keys.iter().map(|key| key.parse().expect("the tables are tested")).collect();
        Self(BINDINGS.iter().chain(inspect::BINDINGS).map(|binding| (binding, keys(binding))).collect())
    }
}

impl Keymap {
    pub(super) fn bindings(&self) -> impl Iterator<Item = (&'static Binding, &[Key])> {
        self.0.iter().map(|(binding, keys)| (*binding, &keys[..]))
    }

    fn bound_to(&self, key: Key) -> impl Iterator<Item = &'static Binding> {
        self.bindings().filter(move |(_, keys)| keys.contains(&key)).map(|(binding, _)| binding)
    }

    /// The editor keeps the keys that type, and a pane's own binding comes before one that works everywhere.
    pub(super) fn command(&self, key: Key, pane: Pane) -> Option<Command> {
        let bound = self.bound_to(key).filter(|binding| binding.works_in(pane));
        let first = bound.min_by_key(|binding| binding.panes.is_empty());
        first.filter(|_| pane != Pane::Spec || key.typed().is_none()).map(|binding| binding.command)
    }

    /// An overlay gets the motions and, unless the key types, what works everywhere.
    pub(super) fn command_in_overlay(&self, key: Key) -> Option<Command> {
        let fits = |binding: &&Binding| {
            binding.command.motion().is_some() || (binding.panes.is_empty() && key.typed().is_none())
        };
        self.bound_to(key).find(fits).map(|binding| binding.command)
    }

    /// How to give an action, for a message: "Ctrl+S".
    pub(super) fn key_of(&self, action: &str) -> String {
        let found = self.bindings().find(|(binding, _)| binding.action == action);
        debug_assert!(found.is_some(), "there is no action {action}");
        found.and_then(|(_, keys)| keys.first()).map_or_else(|| format!("`{action}`"), Key::to_string)
    }

    /// Keys and what they do, the most useful first.
    pub(super) fn hints(&self, pane: Pane) -> Vec<(String, &'static str)> {
        let is_offered = |binding: &Binding| {
            !binding.hint.is_empty() && (binding.hinted_in.is_empty() || binding.hinted_in.contains(&pane))
        };
        let mut offered: Vec<_> = (self.bindings().enumerate())
            .filter(|(_, (binding, _))| is_offered(binding))
            .filter_map(|(position, (binding, keys))| {
                let key = keys.iter().find(|key| pane != Pane::Spec || key.typed().is_none())?;
                Some((position >= LEADING_HINTS, binding.hinted_in.is_empty(), binding.hint, *key))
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
