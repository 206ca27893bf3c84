//! The actions of the report panes, and their keys.

use super::InspectOverlay;
use super::Pane::{self, Banks, Ptx, Registers, Run, Schedule};
use crate::tui_explorer::App;
use crate::tui_explorer::app::Overlay;
use crate::tui_explorer::keymap::{self, Binding, Command, Motion};
use crate::tui_explorer::tuning::PassPanel;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::tui_explorer) enum InspectCommand {
    Move(Motion),
    /// What the focused pane does for Enter.
    Open,
    /// In each of these, true is forwards.
    Warp(bool),
    Iteration(bool),
    Passes,
    Sweep,
    Sass,
    FixBanks,
}

const fn bind(
    action: &'static str,
    command: InspectCommand,
    keys: &'static [&'static str],
    help: &'static str,
) -> Binding {
    keymap::bind(action, Command::Inspect(command), keys, help)
}

#[rustfmt::skip]
pub(in crate::tui_explorer) const BINDINGS: &[Binding] = {
    use InspectCommand::{FixBanks, Iteration, Move, Open, Passes, Sass, Sweep, Warp};
    const REPORTS: &[Pane] = Pane::REPORTS;
    &[
        bind("up", Move(Motion::Up), &["up", "k"], "Move up").only_in(REPORTS).hint("move"),
        bind("down", Move(Motion::Down), &["down", "j"], "Move down").only_in(REPORTS).hint("move"),
        bind("left", Move(Motion::Left), &["left"], "Scroll left, or go to the block before").only_in(REPORTS).hint_in(&[Schedule], "block"),
        bind("right", Move(Motion::Right), &["right"], "Scroll right, or go to the next block").only_in(REPORTS).hint_in(&[Schedule], "block"),
        bind("page_up", Move(Motion::PageUp), &["pageup"], "Move a page up").only_in(REPORTS),
        bind("page_down", Move(Motion::PageDown), &["pagedown"], "Move a page down").only_in(REPORTS),
        bind("first", Move(Motion::First), &["home"], "Go to the first line").only_in(REPORTS),
        bind("last", Move(Motion::Last), &["end"], "Go to the last line").only_in(REPORTS),
        bind("explain", Open, &["enter"], "Show the forms of the instruction").only_in(&[Ptx]).hint("explain"),
        bind("register_peak", Open, &["enter"], "Go to the peak of live registers").only_in(&[Registers]).hint("peak"),
        bind("worst_access", Open, &["enter"], "Go to the worst shared access").only_in(&[Banks]).hint("worst"),
        bind("busiest_block", Open, &["enter"], "Go to the busiest block").only_in(&[Schedule]).hint("busiest"),
        bind("fault", Open, &["enter"], "Go to the fault, or to the least coalesced access").only_in(&[Run]).hint("fault"),
        bind("previous_warp", Warp(false), &["["], "Show the values of the warp before").only_in(&[Ptx, Run]).hint("warp"),
        bind("next_warp", Warp(true), &["]"], "Show the values of the next warp").only_in(&[Ptx, Run]).hint("warp"),
        bind("previous_iteration", Iteration(false), &[","], "Show the line's execution before").only_in(&[Ptx, Run]).hint("loop"),
        bind("next_iteration", Iteration(true), &["."], "Show the line's next execution").only_in(&[Ptx, Run]).hint("loop"),
        bind("fix_banks", FixBanks, &["ctrl+g", "a"], "Apply the advice against bank conflicts").hint_in(&[Banks], "apply"),
        bind("sweep", Sweep, &["f9"], "Sweep: rank the values of parameters").hint("sweep"),
        bind("passes", Passes, &["f8"], "Switch the passes, and see what they change").hint("passes"),
        bind("sass", Sass, &["f12", "s"], "Show the machine code, from ptxas and nvdisasm").hint("sass"),
    ]
};

impl App {
    pub(in crate::tui_explorer) fn execute_inspect(&mut self, command: InspectCommand) {
        match command {
            InspectCommand::Move(motion) => self.navigate(motion),
            InspectCommand::Open => self.activate(),
            InspectCommand::Warp(forwards) => self.change_warp(forwards),
            InspectCommand::Iteration(forwards) => self.change_iteration(forwards),
            InspectCommand::Passes => {
                self.overlay = Some(Overlay::Inspect(InspectOverlay::Passes(PassPanel::default())))
            }
            InspectCommand::Sweep => self.open_sweep(),
            InspectCommand::Sass => self.open_sass(),
            InspectCommand::FixBanks => self.fix_banks(),
        }
    }
}
