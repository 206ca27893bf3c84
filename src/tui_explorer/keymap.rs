//! Keys and the commands that they give. The hint line and the help are both made from this table.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::Pane;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Command {
    Help,
    Quit,
    Save,
    Reload,
    Gallery,
    Shapes,
    Passes,
    Sweep,
    Sass,
    FixBanks,
    Zoom,
    Theme,
    /// In each of these, true is forwards or up.
    Chip(bool),
    Pane(bool),
    Step(bool),
    Move(Motion),
    /// What the focused pane does for Enter.
    Open,
    Warp(bool),
    Iteration(bool),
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

type Key = (KeyModifiers, KeyCode);

pub(super) struct Binding {
    /// The panes in which it works; none means everywhere.
    pub(super) panes: &'static [Pane],
    keys: &'static [(Key, Command)],
    pub(super) label: &'static str,
    /// For the hint line, where an empty one is left out.
    pub(super) hint: &'static str,
    pub(super) help: &'static str,
}

const fn bind(
    panes: &'static [Pane],
    label: &'static str,
    hint: &'static str,
    help: &'static str,
    keys: &'static [(Key, Command)],
) -> Binding {
    Binding { panes, keys, label, hint, help }
}

pub(super) const BINDINGS: &[Binding] = {
    use Command::{Chip, Gallery, Help, Iteration, Move, Open, Quit, Reload, Save, Shapes, Step, Theme, Warp, Zoom};
    use KeyCode::*;
    const NONE: KeyModifiers = KeyModifiers::NONE;
    const CTRL: KeyModifiers = KeyModifiers::CONTROL;
    const ALT: KeyModifiers = KeyModifiers::ALT;
    const REPORTS: &[Pane] = &[Pane::Ptx, Pane::Registers, Pane::Banks, Pane::Schedule, Pane::Run];
    &[
        bind(&[], "F1", "help", "Show this help", &[((NONE, F(1)), Help)]),
        bind(
            &[],
            "^Q",
            "quit",
            "Quit; unsaved edits go to a recovery file",
            &[((CTRL, Char('q')), Quit), ((CTRL, Char('c')), Quit)],
        ),
        bind(
            &[],
            "F2",
            "chip",
            "Next chip; with Shift, the one before",
            &[((NONE, F(2)), Chip(true)), ((KeyModifiers::SHIFT, F(2)), Chip(false)), ((NONE, F(14)), Chip(false))],
        ),
        bind(
            &[],
            "Tab",
            "pane",
            "Next pane; with Shift, the one before",
            &[
                ((NONE, Tab), Command::Pane(true)),
                ((KeyModifiers::SHIFT, BackTab), Command::Pane(false)),
                ((NONE, BackTab), Command::Pane(false)),
            ],
        ),
        bind(
            &[Pane::Spec],
            "Alt+↑↓",
            "step",
            "Step the value on the cursor's line; also Ctrl+↑↓",
            &[
                ((ALT, Up), Step(true)),
                ((ALT, Down), Step(false)),
                ((CTRL, Up), Step(true)),
                ((CTRL, Down), Step(false)),
            ],
        ),
        bind(
            &[],
            "F5 F6",
            "",
            "Step that value down or up, from any pane",
            &[((NONE, F(5)), Step(false)), ((NONE, F(6)), Step(true))],
        ),
        bind(
            REPORTS,
            "↑↓",
            "move",
            "Move; also PgUp, PgDn, Home, End, j and k",
            &[
                ((NONE, Up), Move(Motion::Up)),
                ((NONE, Down), Move(Motion::Down)),
                ((NONE, Char('k')), Move(Motion::Up)),
                ((NONE, Char('j')), Move(Motion::Down)),
                ((NONE, PageUp), Move(Motion::PageUp)),
                ((NONE, PageDown), Move(Motion::PageDown)),
                ((NONE, Home), Move(Motion::First)),
                ((NONE, End), Move(Motion::Last)),
                ((NONE, Left), Move(Motion::Left)),
                ((NONE, Right), Move(Motion::Right)),
            ],
        ),
        bind(&[Pane::Ptx], "←→", "", "Scroll sideways", &[]),
        bind(&[Pane::Ptx], "Enter", "explain", "Show the forms of the instruction", &[((NONE, Enter), Open)]),
        bind(&[Pane::Registers], "Enter", "peak", "Go to the peak", &[((NONE, Enter), Open)]),
        bind(&[Pane::Banks], "Enter", "worst", "Go to the worst access", &[((NONE, Enter), Open)]),
        bind(&[Pane::Banks], "a", "apply", "Apply the advice to the spec", &[((NONE, Char('a')), Command::FixBanks)]),
        bind(&[Pane::Ptx], "s", "sass", "This line's machine code", &[((NONE, Char('s')), Command::Sass)]),
        bind(&[Pane::Schedule], "←→", "block", "The block before or after", &[]),
        bind(&[Pane::Schedule], "Enter", "busiest", "Go to the busiest block", &[((NONE, Enter), Open)]),
        bind(
            &[Pane::Run],
            "Enter",
            "fault",
            "Go to the fault, or to the least coalesced access",
            &[((NONE, Enter), Open)],
        ),
        bind(
            &[Pane::Ptx, Pane::Run],
            "[ ]",
            "warp",
            "The warp whose values are shown",
            &[((NONE, Char('[')), Warp(false)), ((NONE, Char(']')), Warp(true))],
        ),
        bind(
            &[Pane::Ptx, Pane::Run],
            ", .",
            "loop",
            "Which execution of the line is shown",
            &[((NONE, Char(',')), Iteration(false)), ((NONE, Char('.')), Iteration(true))],
        ),
        bind(&[], "^S", "save", "Save the spec", &[((CTRL, Char('s')), Save)]),
        bind(&[], "F3", "zoom", "Give the whole window to this pane, or take it back", &[((NONE, F(3)), Zoom)]),
        bind(
            &[],
            "F9",
            "sweep",
            "Rank the values of parameters; Enter applies a row",
            &[((NONE, F(9)), Command::Sweep)],
        ),
        bind(&[], "F8", "passes", "Switch the passes, and see what they change", &[((NONE, F(8)), Command::Passes)]),
        bind(&[], "F7", "shapes", "Tensor-core layouts; on a tensor instruction, its own", &[((NONE, F(7)), Shapes)]),
        bind(&[], "F12", "sass", "The machine code, from ptxas and nvdisasm", &[((NONE, F(12)), Command::Sass)]),
        bind(&[], "^G", "", "Apply the advice against bank conflicts", &[((CTRL, Char('g')), Command::FixBanks)]),
        bind(&[], "^O", "samples", "Open the gallery of samples", &[((CTRL, Char('o')), Gallery)]),
        bind(&[], "F4", "theme", "Switch between the dark and the light theme", &[((NONE, F(4)), Theme)]),
        bind(&[], "^R", "", "Take the file on disk instead of your edits", &[((CTRL, Char('r')), Reload)]),
        bind(&[Pane::Spec], "^Z ^Y", "", "Undo and redo", &[]),
        bind(&[Pane::Spec], "^X ^C ^V", "", "Cut, copy and paste; Shift+arrows select", &[]),
    ]
};

impl Binding {
    pub(super) fn works_in(&self, pane: Pane) -> bool {
        self.panes.is_empty() || self.panes.contains(&pane)
    }
}

pub(super) fn command(key: KeyEvent, pane: Pane) -> Option<Command> {
    let mut keys = BINDINGS.iter().filter(|binding| binding.works_in(pane)).flat_map(|binding| binding.keys);
    keys.find(|(bound, _)| *bound == (key.modifiers, key.code)).map(|&(_, command)| command)
}
