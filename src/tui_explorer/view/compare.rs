//! The baseline and the kernel side by side: their figures, and then their PTX.

use crate::tui_explorer::inspect::baseline;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::listing::{Text, change_mark, steady_window};
use super::overlays::popup;
use super::{placeholder, put, waiting};
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::inspect::{Change, Choice, Code};
use crate::tui_explorer::mouse::Target;

const FIGURE_WIDTH: usize = 38;

pub(super) fn draw(frame: &mut Frame, app: &App, body: Rect, row: Option<usize>) {
    let (baseline, diff) = (&app.inspect.baseline, app.inspect.diff());
    let side = |name: &str, code: Option<&Code>| match code {
        Some(code) => format!("{name}, {}", code.program.chip.plain()),
        None => name.to_owned(),
    };
    let names = [
        side(
            &baseline.choice.name(),
            baseline.code.as_deref().filter(|_| !matches!(baseline.choice, Choice::Target(_))),
        ),
        side(if app.problems.is_empty() { "now" } else { "stale" }, app.inspect.code().map(|code| &**code)),
    ];
    let note = diff.map(|diff| format!(" {}, apart from the names of registers and labels ", diff.summary()));
    let mut inner =
        popup(frame, app, body, &format!("Compare: {} → {}", names[0], names[1]), &note.unwrap_or_default());
    if let Some(problem) = &baseline.problem {
        return placeholder(frame, app, inner, &format!("The spec gives no kernel for {}: {problem}", names[0]));
    } else if baseline.choice == Choice::LastEdit && baseline.code.is_none() {
        return placeholder(frame, app, inner, "Nothing has been edited yet.");
    }
    let (figures, room) = (figures(app, inner.width), inner.height / 2);
    put(frame, &mut inner, figures.into_iter().take(room.into()));
    let (Some(old), Some(new), Some(diff)) = (&baseline.code, app.inspect.code(), diff) else {
        return waiting(frame, app, inner);
    };
    let [left, rule, right] = Layout::horizontal([Fill(1), Length(1), Fill(1)]).areas(inner);
    let bars = (0..rule.height).map(|row| Line::from(app.faint(if row == 0 { "┬" } else { "│" })));
    put(frame, &mut { rule }, bars);
    for (mut area, name) in [left, right].into_iter().zip(names) {
        let heading = format!("{:─<1$}", format!("─ {name} "), usize::from(area.width));
        put(frame, &mut area, [app.faint(heading).into()]);
    }
    let Some(chosen) = baseline::compared_row(app, row) else { return };
    let visible = steady_window(app, diff.rows.len(), chosen, inner.height.saturating_sub(1));
    app.panes.ptx.sideways.begin_frame();
    for (area, index) in inner.rows().skip(1).zip(visible) {
        app.target(area, Target::Row(index));
        let row = diff.rows[index];
        for (half, code, line) in [(left, old, row.old), (right, new, row.new)] {
            draw_half(frame, app, area.intersection(half), code, line.map(|line| (line, row.change)), index == chosen);
        }
        if index == chosen {
            app.mark_chosen(frame, area);
        }
    }
}

fn draw_half(frame: &mut Frame, app: &App, area: Rect, code: &Code, line: Option<(u32, Change)>, is_chosen: bool) {
    let digits = code.last_line().ilog10() as usize + 1;
    let [mut gutter, rest] = Layout::horizontal([Length(digits as u16 + 3), Fill(1)]).areas(area);
    let mut margin = vec![if is_chosen { "▸" } else { " " }.fg(app.theme.accent)];
    if let Some((line, change)) = line {
        margin.extend([change_mark(app, Some(change)), app.faint(format!("{line:>digits$}"))]);
        let mut text = Text::new(code.listing.spans(&code.program.ptx, line, &app.theme));
        text.shrink_indent();
        if change == Change::Same {
            text = Text::new(vec![app.faint(text.plain)]);
        }
        text.draw(frame, rest, &app.panes.ptx.sideways);
    }
    put(frame, &mut gutter, [Line::from(margin)]);
}

/// In as many columns as fit.
fn figures(app: &App, width: u16) -> Vec<Line<'static>> {
    let all = app.inspect.comparisons();
    let rows = all.len().div_ceil((usize::from(width) / FIGURE_WIDTH).max(1));
    let line = |row: usize| {
        Line::from_iter(all.iter().skip(row).step_by(rows).flat_map(|figure| {
            let verdict = match figure.tone {
                Tone::Good => " better",
                Tone::Plain => "",
                _ => " worse",
            };
            let name = app.faint(format!("{:<15}", figure.name));
            let values = match figure.old == figure.new {
                true => figure.new.clone(),
                false => format!("{} → {}{verdict}", figure.old, figure.new),
            };
            [name, format!("{values:<0$} ", FIGURE_WIDTH - 16).fg(app.colour(figure.tone))]
        }))
    };
    (0..rows).map(line).collect()
}
