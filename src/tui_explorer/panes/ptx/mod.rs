//! The PTX pane.

use crate::ir::Operation;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::highlight::{shown, words};
use crate::tui_explorer::inspect::outline::Folds;
use crate::tui_explorer::inspect::references::Variable;
use crate::tui_explorer::inspect::{InspectOverlay, Sideways, Spot, Visible};
use crate::tui_explorer::keymap::{Command, Motion, act, bind};
use crate::tui_explorer::panes::{Click, Component, News, Pane, REPORT_PANE, ROWS_PER_NOTCH, go_to_spot};
use std::cell::Cell;
pub(crate) mod jumps;
mod view;

#[derive(Default)]
pub(crate) struct State {
    /// The register that was chosen on the cursor's line.
    variable: Option<Variable>,
    folds: Folds,
    /// It serves the comparison too.
    pub(crate) sideways: Sideways,
    /// The first line that was drawn.
    pub(crate) top: Cell<u32>,
}

#[rustfmt::skip]
pub(super) const PANE: Component = Component {
    name: "PTX",
    about: "The kernel in PTX, NVIDIA's portable assembly language. It opens at the first MMA, or else at the longest loop. ptxas turns it into machine code, and reorders it on the way.",
    terms: &[
        ("live registers", "The first figure of the gutter: 32-bit values that a later instruction still needs."),
        ("wait", "The estimated cycles for which a warp stalls before this line, where they are many."),
        ("finding", "Something worth a look, such as a bank conflict or a fault. It takes the wait's place."),
        ("+ ~", "A line that was added or changed since the baseline, which is the last edit unless you pin one."),
    ],
    bindings: &[
        bind("next_use", act(|app| jumps::next_use(app, true)), &["u"], "Go to the register's next write or read").only_in(&[Pane::Ptx]).hint("uses"),
        bind("previous_use", act(|app| jumps::next_use(app, false)), &["U"], "Go to the register's write or read before").only_in(&[Pane::Ptx]),
        bind("definition", act(jumps::go_to_definition), &["d"], "Go to where the operand is written").only_in(&[Pane::Ptx]).hint("def"),
        bind("next_register", act(|app| jumps::next_register(app, true)), &["r"], "Light up the line's next register").only_in(&[Pane::Ptx]).hint("register"),
        bind("previous_register", act(|app| jumps::next_register(app, false)), &["R"], "Light up the line's register before").only_in(&[Pane::Ptx]),
        bind("follow", act(jumps::follow), &["f"], "Follow the branch or call; on a label, its origin").only_in(&[Pane::Ptx]).hint("follow"),
        bind("back", act(App::go_back), &["b", "backspace"], "Go back to where the last jump began").only_in(Pane::REPORTS).hint_in(&[Pane::Ptx], "back"),
        bind("fold", act(toggle_fold), &["z"], "Fold or open this phase of the PTX").only_in(&[Pane::Ptx]).hint("fold"),
        bind("fold_all", act(toggle_all_folds), &["Z"], "Fold or open all phases of the PTX").only_in(&[Pane::Ptx]).hint("fold"),
        bind("explain", Command::Explain, &["enter"], "Show the forms of the instruction").only_in(&[Pane::Ptx]).hint("explain"),
    ],
    draw: view::draw,
    notice,
    navigate,
    wheel,
    click,
    copy,
    ..REPORT_PANE
};

fn notice(app: &mut App, news: News) {
    match news {
        News::CursorMoved => app.panes.ptx.variable = jumps::chosen_variable(app),
        News::KernelChanged => app.panes.ptx.variable = None,
        _ => {}
    }
}

fn navigate(app: &mut App, motion: Motion) {
    if motion.columns() != 0 {
        app.panes.ptx.sideways.scroll(motion);
    } else if let Some(visible) = visible(app) {
        app.go_to(visible.moved(app.ptx_line(), motion.rows()));
    }
}

fn wheel(app: &mut App, motion: Motion) {
    if motion.rows() == 0 {
        return navigate(app, motion);
    }
    let (Some(visible), top) = (visible(app), &app.panes.ptx.top) else { return };
    top.set(visible.moved(top.get(), motion.rows() * ROWS_PER_NOTCH));
    (0..ROWS_PER_NOTCH).for_each(|_| navigate(app, motion));
}

fn click(app: &mut App, click: Click) {
    let Some((area, Spot::Text(line, first))) = click.spot else { return go_to_spot(app, click) };
    app.go_to(line);
    let text = app.inspect.code().map(|code| shown(code.text(line))).unwrap_or_default();
    let column = first + usize::from(click.at.x - area.x);
    if let Some(word) = words(&text).find(|word| word.contains(&column)) {
        jumps::choose_register_named(app, &text[word]);
    }
}

fn copy(app: &App) -> Option<(String, String)> {
    let (code, line) = (app.inspect.code()?, app.ptx_line());
    Some(match visible(app)?.fold(line) {
        Some(section) => {
            let text = code.listing.lines(&code.program.ptx, section.heading, section.last);
            (format!("lines {line} to {} of the PTX", section.last), text.to_owned())
        }
        None => (format!("line {line} of the PTX"), code.text(line).trim().to_owned()),
    })
}

pub(crate) fn visible(app: &App) -> Option<Visible<'_>> {
    let code = app.inspect.code()?;
    let (outline, folds) = (&code.outline, &app.panes.ptx.folds);
    Some(Visible { outline, folds, cursor: app.ptx_line(), last_line: code.last_line() })
}

fn toggle_fold(app: &mut App) {
    let line = app.ptx_line();
    let Some((section, visible)) = visible(app).and_then(|it| Some((it.outline.at(line)?, it))) else {
        return app.say(Tone::Warning, "this line is in no phase, and so there is nothing to fold");
    };
    let is_open = visible.fold(line).is_none();
    app.panes.ptx.folds.set(section, is_open);
    app.go_to(section.heading);
}

fn toggle_all_folds(app: &mut App) {
    let Some(code) = app.inspect.code() else { return };
    let section = code.outline.at(app.ptx_line()).filter(|section| section.heading != app.ptx_line());
    // Until the cursor has been moved it is above the phases, which might then all be out of sight.
    let heading = section.or(code.outline.first_from(app.ptx_line()).filter(|_| app.inspect.line.is_none()));
    if let (true, Some(section)) = (app.panes.ptx.folds.switch_all(), heading) {
        app.go_to(section.heading);
    }
    app.focus = Pane::Ptx;
}

pub(crate) fn explain(app: &mut App) {
    if visible(app).is_some_and(|visible| visible.fold(app.ptx_line()).is_some()) {
        return toggle_fold(app);
    }
    let Some(opcode) = app.operation().map(Operation::opcode) else {
        return app.say(Tone::Warning, "there is no instruction on this line");
    };
    let described = [opcode.name(), opcode.family()]
        .map(|name| crate::isa::describe(name).unwrap_or_else(|problem| problem.summary()));
    let text = if described[0] == described[1] { described[0].clone() } else { described.join("\n") };
    app.show(InspectOverlay::Text { title: opcode.name().to_owned(), text, scroll: 0 });
}
