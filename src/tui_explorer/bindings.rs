//! The actions that belong to no one pane, with their default keys.

use super::external::Editable;
use super::inspect::List;
use super::keymap::{Binding, Command, bind};
use super::prompt::{Export, Purpose};
use super::{debugger, program, sheets};
use crate::host::Language;
use crate::tui_explorer::inspect::{InspectOverlay, search};
use crate::tui_explorer::keymap::{Motion, act};
use crate::tui_explorer::panes::{Pane, lesson};

/// So many hints at the top of the table come before those of the focused pane.
pub(crate) const LEADING_HINTS: usize = 5;
/// No config can take this key away, so there is always a way out.
pub(crate) const QUIT: &str = "ctrl+q";
pub(crate) const SPEC: &[Pane] = &[Pane::Spec];

#[rustfmt::skip]
pub(crate) const GENERAL: &[Binding] = &[
    bind("help", Command::Help, &["f1", "?"], "Show the keys").hint("help"),
    bind("palette", Command::Palette, &["ctrl+p", ":"], "Find any action in the command palette").hint("menu"),
    bind("quit", Command::Quit, &[QUIT, "ctrl+c"], "Quit; unsaved edits go to a recovery file").hint("quit"),
    bind("next_chip", Command::Chip(true), &["f2"], "Try the next chip").hint("chip"),
    bind("next_pane", Command::Pane(true), &["tab"], "Go to the next pane").hint("pane"),
    bind("previous_chip", Command::Chip(false), &["shift+f2"], "Try the chip before"),
    bind("choose_chip", Command::List(List::Chips), &["alt+c"], "Choose a chip from a list").hint("chips"),
    bind("previous_pane", Command::Pane(false), &["shift+tab"], "Go to the pane before"),
    bind("step_up", Command::Step(true), &["alt+up", "ctrl+up", "f6"], "Step up the value at the spec's cursor").hint_in(SPEC, "step"),
    bind("step_down", Command::Step(false), &["alt+down", "ctrl+down", "f5"], "Step down the value at the spec's cursor").hint_in(SPEC, "step"),
    bind("run_program", act(program::open), &["f10", "alt+x"], "Run the whole CUDA program, and list its launches"),
    bind("edit_source", act(sheets::switch), &["alt+e"], "Edit the CUDA or PTX file here, or go back to the spec").hint_in(&[Pane::Source], "edit"),
    bind("debug", act(debugger::open), &["alt+d", "D"], "Debug: step through the run, or trace what is wrong").hint_first_in(&[Pane::Ptx, Pane::Source, Pane::Run], "debug"),
    bind("shapes", Command::Shapes, &["f7"], "Show the layouts of this line, or of the kernel's MMA").hint_first_in(SPEC, "shapes"),
    bind("save", Command::Save, &["ctrl+s"], "Save the spec, or the source if it is being edited").hint_in(SPEC, "save"),
    bind("terms", Command::Terms, &["h", "alt+h"], "Explain this pane and its terms").hint_first_in(&Pane::ALL, "terms"),
    bind("sweep", Command::Sweep, &["f9"], "Sweep: rank the values of parameters").hint_first_in(SPEC, "sweep"),
    bind("zoom", Command::Zoom, &["f3"], "Zoom this pane to the whole window, or back").hint_first_in(Pane::REPORTS, "zoom"),
    bind("next_step", act(|app| lesson::turn(app, true)), &["alt+n"], "Go to the lesson's next step, or the next lesson"),
    bind("previous_step", act(|app| lesson::turn(app, false)), &["alt+b"], "Go back to the lesson's step before"),
    bind("gallery", Command::Gallery, &["ctrl+o"], "Open the gallery of samples and lessons").hint("samples"),
    bind("open", Command::File(Purpose::Open), &["alt+o"], "Open a file"),
    bind("save_as", Command::File(Purpose::SaveAs), &["alt+s"], "Save the spec under another name"),
    bind("reload", Command::Reload, &["ctrl+r"], "Reload the file on disk instead of your edits"),
    bind("edit", Command::EditOutside(Editable::Kernel), &["ctrl+e"], "Edit the PTX or CUDA file, or else the spec, in $EDITOR"),
    bind("edit_spec", Command::EditOutside(Editable::Spec), &[], "Edit the spec in $EDITOR"),
    bind("edit_config", Command::EditOutside(Editable::Config), &[], "Edit the settings for theme, mouse and keys in $EDITOR"),
    bind("copy", Command::Copy, &["y", "alt+y"], "Copy from this pane to the clipboard"),
    bind("copy_ptx", Command::CopyAll(Export::Ptx), &[], "Copy all of the PTX"),
    bind("copy_report", Command::CopyAll(Export::Report), &[], "Copy all reports as text"),
    bind("export_ptx", Command::File(Purpose::Export(Export::Ptx)), &["alt+p"], "Export the PTX to a file"),
    bind("export_report", Command::File(Purpose::Export(Export::Report)), &["alt+r"], "Export the reports to a text file"),
    bind("export_json", Command::File(Purpose::Export(Export::Json)), &[], "Export the reports to a JSON file"),
    bind("export_cuda", Command::File(Purpose::Export(Export::Launcher(Language::Cuda))), &[], "Export a launcher in CUDA C++"),
    bind("export_python", Command::File(Purpose::Export(Export::Launcher(Language::Python))), &[], "Export a launcher in Python, for PyTorch or CuPy"),
    bind("export_rust", Command::File(Purpose::Export(Export::Launcher(Language::Rust))), &[], "Export a launcher in Rust, for cudarc"),
    bind("next_theme", Command::Theme, &["f4"], "Switch to the next theme of colours"),
    bind("toggle_mouse", Command::Mouse, &["alt+m"], "Switch the mouse off, to select text, or on"),
];

/// Those that act on the reports and their cursor.
#[rustfmt::skip]
pub(crate) const IN_REPORTS: &[Binding] = &[
    bind("up", Command::Move(Motion::Up), &["up", "k"], "Move up").only_in(Pane::REPORTS),
    bind("down", Command::Move(Motion::Down), &["down", "j"], "Move down").only_in(Pane::REPORTS),
    bind("left", Command::Move(Motion::Left), &["left"], "Scroll left; in a report, the block or row before").only_in(Pane::REPORTS).hint_in(&[Pane::Schedule], "block"),
    bind("right", Command::Move(Motion::Right), &["right"], "Scroll right; in a report, the next block or row").only_in(Pane::REPORTS).hint_in(&[Pane::Schedule], "block"),
    bind("page_up", Command::Move(Motion::PageUp), &["pageup"], "Move a page up").only_in(Pane::REPORTS),
    bind("page_down", Command::Move(Motion::PageDown), &["pagedown"], "Move a page down").only_in(Pane::REPORTS),
    bind("first", Command::Move(Motion::First), &["home"], "Go to the first line").only_in(Pane::REPORTS),
    bind("last", Command::Move(Motion::Last), &["end"], "Go to the last line").only_in(Pane::REPORTS),
    bind("findings", Command::List(List::Findings), &["ctrl+l", "l"], "List the findings, and go to one").hint_in(&Pane::ALL, "findings"),
    bind("next_finding", act(|app| app.next_finding(true)), &["ctrl+n", "e"], "Go to the next finding"),
    bind("previous_finding", act(|app| app.next_finding(false)), &["E"], "Go to the finding before"),
    bind("search", act(search::open), &["/", "ctrl+f"], "Search the PTX or the source").hint_in(&[Pane::Ptx, Pane::Source], "find"),
    bind("next_match", act(|app| search::next_match(app, true)), &["n"], "Go to the next match").only_in(Pane::REPORTS),
    bind("previous_match", act(|app| search::next_match(app, false)), &["N"], "Go to the match before").only_in(Pane::REPORTS),
    bind("go_to_line", act(|app| app.show(InspectOverlay::GoTo(String::new()))), &["g"], "Go to a line by its number").only_in(Pane::REPORTS),
    bind("kernels", Command::List(List::Kernels), &["K"], "Choose among the module's kernels"),
    bind("triton", Command::List(List::Triton), &["alt+t"], "List the kernels in Triton's cache, if it was opened"),
    bind("next_change", Command::Change(true), &["c"], "Go to the next changed line of PTX").only_in(Pane::REPORTS),
    bind("previous_change", Command::Change(false), &["C"], "Go to the changed line of PTX before").only_in(Pane::REPORTS),
    bind("compare", Command::Compare, &["ctrl+d", "="], "Compare with the baseline, side by side").hint("compare"),
    bind("pin", Command::Pin, &["ctrl+b", "p"], "Pin this kernel as the baseline, or unpin it").hint("pin"),
    bind("baseline", Command::List(List::Baselines), &["t"], "Compare with a second target or another baseline"),
    bind("passes", Command::Passes, &["f8"], "Switch the passes, and see what they change").hint("passes"),
    bind("sass", Command::Sass, &["f12", "s"], "Show the machine code, from ptxas and nvdisasm").hint("sass"),
];
