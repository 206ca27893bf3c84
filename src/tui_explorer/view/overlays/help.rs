//! The help: every action that has a key, with the user's own keys.

use crate::tui_explorer::panes::Pane;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::tui_explorer::App;
use crate::tui_explorer::keymap::Binding;

/// The width of one column of keys and their help.
const COLUMN: u16 = 76;
const FIRST_KEYS: [(&str, &str); 5] = [
    ("gallery", "Open a lesson or a sample"),
    ("step_up", "Step the value on the spec's line; everything follows at once"),
    ("next_pane", "Go from pane to pane; Esc goes back to the spec"),
    ("debug", "See the values of a run, and trace what is wrong"),
    ("quit", "Quit"),
];
const NOTES: [&str; 6] = [
    "Esc goes back to the spec. There, Shift and the arrows select.",
    "^ means Ctrl. Plain letters work outside the spec.",
    "With the mouse on, Shift and a drag select text in most terminals.",
    "\"measured\" comes from a run on the CPU, and \"derived\" from the code.",
    "An \"estimate\" can be far off, since ptxas reorders the PTX.",
    "\"stale\" panes show the last spec that worked.",
];

fn heading(binding: &Binding) -> &'static str {
    match binding.panes {
        [] => "Everywhere",
        [Pane::Spec] => "In the spec",
        [_, _, _, ..] => "In the reports",
        _ => "In some reports",
    }
}

fn one_column(app: &App) -> Vec<Line<'static>> {
    let palette = format!("{} lists every action, also those that have no key.", app.keymap.key_of("palette"));
    let first = FIRST_KEYS.map(|(action, help)| {
        Line::from_iter([format!(" {:<13} ", app.keymap.key_of(action)).bold().fg(app.theme.accent), help.into()])
    });
    let mut lines = vec![Line::from("Five keys to start with".bold())];
    lines.extend(first.into_iter().chain([Line::default(), palette.into()]));
    for group in ["Everywhere", "In the spec", "In the reports", "In some reports"] {
        lines.extend([Line::default(), group.bold().into()]);
        for (binding, keys) in
            app.keymap.bindings().filter(|(binding, keys)| heading(binding) == group && !keys.is_empty())
        {
            let keys: Vec<_> = keys.iter().map(|key| key.short()).collect();
            let mut line =
                Line::from_iter([format!(" {:<13} ", keys.join(" ")).bold().fg(app.theme.accent), binding.help.into()]);
            if group == "In some reports" {
                let panes: Vec<_> = binding.panes.iter().map(|pane| format!("{pane:?}").to_lowercase()).collect();
                line.push_span(app.faint(format!(" ({})", panes.join(", "))));
            }
            lines.push(line);
        }
    }
    lines.extend([""].into_iter().chain(NOTES).map(|text| app.faint(text).into()));
    lines
}

/// The popup's width, and its lines: in two columns where there is room.
pub(super) fn lines(app: &App, body: Rect) -> (u16, Vec<Line<'static>>) {
    let mut lines = one_column(app);
    if body.width < 2 * COLUMN + 4 || lines.len() + 2 <= body.height.into() {
        return (COLUMN + 4, lines);
    }
    let right = lines.split_off(lines.len().div_ceil(2));
    for (line, beside) in lines.iter_mut().zip(right) {
        line.push_span(" ".repeat(usize::from(COLUMN).saturating_sub(line.width()).max(1)));
        line.extend(beside.spans);
    }
    (2 * COLUMN + 4, lines)
}
