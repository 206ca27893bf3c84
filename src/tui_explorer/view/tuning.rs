//! The panel of the passes, with their diff, and that of the sweep.

use crate::tui_explorer::tuning;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{placeholder, put, put_rows, waiting, window, wrapped};
use crate::passes::Pass;
use crate::sweep::legend;
use crate::tui_explorer::App;
use crate::tui_explorer::mouse::Target;
use crate::tui_explorer::tuning::PassPanel;

/// Boxes to tick, on as many lines as they need.
fn switches(frame: &mut Frame, app: &App, area: &mut Rect, all: impl Iterator<Item = (String, bool)>, cursor: usize) {
    let mut lines = vec![Line::default()];
    for (position, (label, is_on)) in all.enumerate() {
        let text = format!("{}[{}] {label}", if position == cursor { "▸" } else { " " }, if is_on { "x" } else { " " });
        let switch = if is_on { text.bold().fg(app.theme.accent) } else { app.faint(text) };
        let switch = if position == cursor { switch.bg(app.theme.selection) } else { switch };
        if lines[lines.len() - 1].width() + switch.width() >= area.width.into() {
            lines.push(Line::default());
        }
        let row = lines.len() - 1;
        let place = Rect::new(area.x + lines[row].width() as u16, area.y + row as u16, switch.width() as u16, 1);
        app.target(place.intersection(*area), Target::Switch(position));
        lines[row].extend([switch, " ".into()]);
    }
    put(frame, area, lines);
}

fn rule(app: &App, width: u16) -> Line<'static> {
    app.faint("─".repeat(width.into())).into()
}

pub(super) fn passes(frame: &mut Frame, app: &App, mut area: Rect, panel: PassPanel) {
    let (chosen, width) = (tuning::passes(app), area.width);
    let all = Pass::ALL.iter().zip(1..).map(|(&pass, key)| (format!("{key} {}", pass.name()), chosen.has(pass)));
    switches(frame, app, &mut area, all, panel.cursor);
    put(frame, &mut area, [app.faint(Pass::ALL[panel.cursor].help()).into(), rule(app, width)]);
    let Some(output) = app.inspect.output.as_ref().filter(|_| app.problems.is_empty()) else {
        return waiting(frame, app, area);
    };
    let Some(rewritten) = &output.code.program.rewritten else {
        let why = match output.code.program.has_errors() {
            true => "The PTX has errors, so no pass runs on it.",
            false => "No pass is on. Switch one on to see what it changes; the panes then show the result.",
        };
        return placeholder(frame, app, area, why);
    };
    put(frame, &mut area, wrapped(&rewritten.report.to_string(), width, app.theme.text));
    let Some(diff) = &output.diff else { return waiting(frame, app, area) };
    let line = |text: &String| {
        let colour = match text.chars().next() {
            Some('+') => app.theme.good,
            Some('-') => app.theme.error,
            Some('@') => app.theme.accent,
            _ => app.theme.dim,
        };
        Line::from(text.clone().fg(colour))
    };
    let first = panel.scroll.min(diff.len().saturating_sub(area.height.into()));
    put(frame, &mut area, diff[first..].iter().map(line));
}

pub(super) fn sweep(frame: &mut Frame, app: &App, mut area: Rect) {
    let (panel, width) = (&app.inspect.sweep, area.width);
    switches(frame, app, &mut area, panel.keys.iter().cloned(), panel.cursor);
    put(frame, &mut area, [rule(app, width)]);
    if let Some(problem) = &panel.problem {
        return put(frame, &mut area, wrapped(problem, width, app.theme.error));
    }
    if panel.rows.is_empty() {
        return waiting(frame, app, area);
    }
    let note = match &panel.rows[panel.selected].refused {
        Some(reason) => wrapped(reason, width, app.theme.warning),
        None => wrapped(&legend(&panel.rows), width, app.theme.dim),
    };
    let [mut table, mut below] = Layout::vertical([Fill(1), Length(note.len().min(3) as u16)]).areas(area);
    put(frame, &mut below, note);
    let lines = panel.lines();
    put(frame, &mut table, [Line::from(format!("  {}", lines[0]).bold())]);
    let row = |index: usize| {
        let (row, text) = (&panel.rows[index], lines[index + 1].clone());
        let mark = if panel.is_the_spec(row) { "•" } else { " " }.fg(app.theme.accent);
        app.row(index == panel.selected, [mark, if row.refused.is_some() { app.faint(text) } else { Span::from(text) }])
    };
    let visible = window(panel.rows.len(), panel.selected, table.height);
    put_rows(frame, app, &mut table, visible, row);
}
