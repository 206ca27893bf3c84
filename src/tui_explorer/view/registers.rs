//! Register pressure, as a chart from the first instruction to the last.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Sparkline, SparklineBar};

use super::{border, placeholder, put, waiting, wrapped};
use crate::analysis::register_pressure::RegisterPressureReport;
use crate::report::register_headline;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Pane;
use crate::tui_explorer::navigation::nearest;

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let mut inner = border(frame, app, Pane::Registers, area, "Registers", "chart: live in PTX");
    let Some(report) = app.report() else { return waiting(frame, app, inner) };
    let (registers, pressure) = (&report.registers, &report.registers.pressure);
    let Some(here) = app.register_line().and_then(|line| nearest(&pressure.lines, line, |entry| entry.line)) else {
        return placeholder(frame, app, inner, "no instructions");
    };
    let spills = registers.ptxas_spill_bytes.map_or(pressure.estimate > pressure.limit, |bytes| bytes > 0);
    let mut headline =
        Line::from(register_headline(registers).bold().fg(if spills { app.theme.warning } else { app.theme.text }));
    headline.extend(
        registers
            .ptxas
            .map(|_| app.faint(format!(", our estimate {}", pressure.estimate)))
            .filter(|_| inner.width > 44),
    );
    let width = inner.width;
    put(frame, &mut inner, [headline]);
    put(
        frame,
        &mut inner,
        registers.ptxas_error.iter().flat_map(|error| wrapped(error, width, app.theme.warning)).take(2),
    );

    let [chart, mut legend] = Layout::vertical([Fill(1), Length(if inner.height > 6 { 3 } else { 1 })]).areas(inner);
    let entry = pressure.lines[here];
    let what = if entry.line == pressure.peak_line { "peak" } else { "live" };
    let phase = pressure.phases.iter().rfind(|phase| phase.line <= entry.line).map_or("", |phase| &phase.title);
    let marker = draw_chart(frame, app, chart, pressure, here);
    let lines = [
        Line::from(format!("{:>marker$}", "▲").fg(app.theme.warning)),
        Line::from(format!("{what} {} at line {}", entry.live, entry.line)),
        Line::from(app.faint(phase)),
    ];
    let skipped = usize::from(legend.height < 3);
    put(frame, &mut legend, lines.into_iter().skip(skipped));
}

/// Returns the column, counted from 1, that holds instruction number `here`.
fn draw_chart(frame: &mut Frame, app: &App, area: Rect, pressure: &RegisterPressureReport, here: usize) -> usize {
    let top = pressure.peak.to_string();
    let [mut axis, bars] = Layout::horizontal([Length(top.len() as u16 + 1), Fill(1)]).areas(area);
    let label = |row: u16| match row {
        0 => top.clone(),
        _ if row + 1 == area.height => "0".to_owned(),
        _ => String::new(),
    };
    put(frame, &mut axis, (0..area.height).map(|row| Line::from(app.faint(format!("{:>1$}│", label(row), top.len())))));
    let (count, width) = (pressure.lines.len(), usize::from(bars.width));
    // A column shows the most of the instructions that share it, so that no peak is lost.
    let share = |column: usize| column * count / width..((column + 1) * count / width).max(column * count / width + 1);
    let marked = (0..width).find(|&column| share(column).contains(&here)).unwrap_or(0);
    let bar = |column: usize| {
        let live = pressure.lines[share(column)].iter().map(|entry| entry.live).max().unwrap_or(0);
        let colour = if column == marked { app.theme.warning } else { app.theme.accent };
        SparklineBar::from(u64::from(live)).style(Style::new().fg(colour))
    };
    frame.render_widget(Sparkline::default().data((0..width).map(bar)).max(pressure.peak.max(1).into()), bars);
    top.len() + 2 + marked
}
