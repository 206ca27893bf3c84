//! The actions of the report panes, and their keys.

use super::Pane::{self, Banks, Ptx, Registers, Run, Schedule, Source};
use super::{InspectOverlay, List};
use crate::tui_explorer::App;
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
    Instruction(bool),
    Finding(bool),
    Match(bool),
    Change(bool),
    Register(bool),
    Use(bool),
    Definition,
    Follow,
    Back,
    Search,
    GoTo,
    Fold,
    FoldAll,
    List(List),
    Pin,
    Compare,
    Source,
    SourceFile,
    Passes,
    Sweep,
    Sass,
    FixBanks,
    Overview,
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
    use InspectCommand::{
        Back, Change, Compare, Definition, Finding, FixBanks, Fold, FoldAll, Follow, GoTo, Iteration, Match, Move, Open,
        Instruction, Overview, Passes, Pin, Register, Sass, Search, SourceFile, Use, Warp,
    };
    const REPORTS: &[Pane] = Pane::REPORTS;
    &[
        bind("up", Move(Motion::Up), &["up", "k"], "Move up").only_in(REPORTS),
        bind("down", Move(Motion::Down), &["down", "j"], "Move down").only_in(REPORTS),
        bind("left", Move(Motion::Left), &["left"], "Scroll left; in a report, the block or row before").only_in(REPORTS).hint_in(&[Schedule], "block"),
        bind("right", Move(Motion::Right), &["right"], "Scroll right; in a report, the next block or row").only_in(REPORTS).hint_in(&[Schedule], "block"),
        bind("page_up", Move(Motion::PageUp), &["pageup"], "Move a page up").only_in(REPORTS),
        bind("page_down", Move(Motion::PageDown), &["pagedown"], "Move a page down").only_in(REPORTS),
        bind("first", Move(Motion::First), &["home"], "Go to the first line").only_in(REPORTS),
        bind("last", Move(Motion::Last), &["end"], "Go to the last line").only_in(REPORTS),
        bind("findings", InspectCommand::List(List::Findings), &["ctrl+l", "l"], "List the findings, and go to one").hint_in(&Pane::ALL, "findings"),
        bind("next_finding", Finding(true), &["ctrl+n", "e"], "Go to the next finding"),
        bind("previous_finding", Finding(false), &["E"], "Go to the finding before"),
        bind("search", Search, &["/", "ctrl+f"], "Search the PTX or the source").hint_in(&[Ptx, Source], "find"),
        bind("next_match", Match(true), &["n"], "Go to the next match").only_in(REPORTS),
        bind("previous_match", Match(false), &["N"], "Go to the match before").only_in(REPORTS),
        bind("go_to_line", GoTo, &["g"], "Go to a line by its number").only_in(REPORTS),
        bind("next_use", Use(true), &["u"], "Go to the register's next write or read").only_in(&[Ptx]).hint("uses"),
        bind("previous_use", Use(false), &["U"], "Go to the register's write or read before").only_in(&[Ptx]),
        bind("definition", Definition, &["d"], "Go to where the operand is written").only_in(&[Ptx]).hint("def"),
        bind("next_register", Register(true), &["r"], "Light up the line's next register").only_in(&[Ptx]).hint("register"),
        bind("previous_register", Register(false), &["R"], "Light up the line's register before").only_in(&[Ptx]),
        bind("follow", Follow, &["f"], "Follow the branch or call; on a label, its origin").only_in(&[Ptx]).hint("follow"),
        bind("back", Back, &["b", "backspace"], "Go back to where the last jump began").only_in(REPORTS).hint_in(&[Ptx], "back"),
        bind("fold", Fold, &["z"], "Fold or open this phase of the PTX").only_in(&[Ptx]).hint("fold"),
        bind("fold_all", FoldAll, &["Z"], "Fold or open all phases of the PTX").only_in(&[Ptx]).hint("fold"),
        bind("kernels", InspectCommand::List(List::Kernels), &["K"], "Choose among the module's kernels"),
        bind("source", InspectCommand::Source, &["v"], "Go between the source and the PTX").hint_in(&[Source], "PTX"),
        bind("source_ptx", InspectCommand::Source, &["enter"], "Go to the PTX of this line of source").only_in(&[Source]),
        bind("source_file", SourceFile, &["o"], "Go to the kernel's next source file").only_in(&[Source]),
        bind("previous_instruction", Instruction(false), &[","], "Go to the line's instruction before").only_in(&[Source]).hint("instruction"),
        bind("next_instruction", Instruction(true), &["."], "Go to the line's next instruction").only_in(&[Source]).hint("instruction"),
        bind("next_change", Change(true), &["c"], "Go to the next changed line of PTX").only_in(REPORTS),
        bind("previous_change", Change(false), &["C"], "Go to the changed line of PTX before").only_in(REPORTS),
        bind("compare", Compare, &["ctrl+d", "="], "Compare with the baseline, side by side").hint("compare"),
        bind("pin", Pin, &["ctrl+b", "p"], "Pin this kernel as the baseline, or unpin it").hint("pin"),
        bind("baseline", InspectCommand::List(List::Baselines), &["t"], "Compare with a second target or another baseline"),
        bind("explain", Open, &["enter"], "Show the forms of the instruction").only_in(&[Ptx]).hint("explain"),
        bind("register_peak", Open, &["enter"], "Go to the peak of live registers").only_in(&[Registers]).hint("peak"),
        bind("worst_access", Open, &["enter"], "Go to the worst shared access").only_in(&[Banks]).hint("worst"),
        bind("busiest_block", Open, &["enter"], "Go to the busiest block").only_in(&[Schedule]).hint("busiest"),
        bind("fault", Open, &["enter"], "Go to the fault, or to the least coalesced access").only_in(&[Run]).hint("worst"),
        bind("run_overview", Overview, &["o"], "Show the whole run, or the lanes' values again").only_in(&[Run]).hint("overview"),
        bind("previous_warp", Warp(false), &["["], "Show the values of the warp before").only_in(&[Ptx, Run]).hint("warp"),
        bind("next_warp", Warp(true), &["]"], "Show the values of the next warp").only_in(&[Ptx, Run]).hint("warp"),
        bind("previous_iteration", Iteration(false), &[","], "Show the line's execution before").only_in(&[Ptx, Run]).hint("loop"),
        bind("next_iteration", Iteration(true), &["."], "Show the line's next execution").only_in(&[Ptx, Run]).hint("loop"),
        bind("fix_banks", FixBanks, &["ctrl+g", "a"], "Apply the advice against bank conflicts").hint_in(&[Banks], "apply"),
        bind("passes", Passes, &["f8"], "Switch the passes, and see what they change").hint("passes"),
        bind("sass", Sass, &["f12", "s"], "Show the machine code, from ptxas and nvdisasm").hint("sass"),
    ]
};

impl App {
    pub(in crate::tui_explorer) fn execute_inspect(&mut self, command: InspectCommand) {
        self.leave_missing_pane();
        match command {
            InspectCommand::Move(motion) => self.navigate(motion),
            InspectCommand::Open => self.activate(),
            InspectCommand::Warp(forwards) => self.change_warp(forwards),
            InspectCommand::Iteration(forwards) => self.change_iteration(forwards),
            InspectCommand::Instruction(forwards) => self.next_instruction(forwards),
            InspectCommand::Finding(forwards) => self.next_finding(forwards),
            InspectCommand::Match(forwards) => self.next_match(forwards),
            InspectCommand::Change(forwards) => self.next_change(forwards),
            InspectCommand::Register(forwards) => self.next_register(forwards),
            InspectCommand::Use(forwards) => self.next_use(forwards),
            InspectCommand::Definition => self.go_to_definition(),
            InspectCommand::Follow => self.follow(),
            InspectCommand::Back => self.go_back(),
            InspectCommand::Search => self.open_search(),
            InspectCommand::GoTo => self.show(InspectOverlay::GoTo(String::new())),
            InspectCommand::Fold => self.toggle_fold(),
            InspectCommand::FoldAll => self.toggle_all_folds(),
            InspectCommand::List(list) => self.open_list(list),
            InspectCommand::Pin => self.toggle_pin(),
            InspectCommand::Compare => self.open_comparison(),
            InspectCommand::Source => self.switch_to_source(),
            InspectCommand::SourceFile => self.next_source_file(),
            InspectCommand::Passes => self.show(InspectOverlay::Passes(PassPanel::default())),
            InspectCommand::Sweep => self.open_sweep(),
            InspectCommand::Sass => self.open_sass(),
            InspectCommand::Overview => self.inspect.prefers_overview ^= true,
            InspectCommand::FixBanks => self.fix_banks(),
        }
    }
}
