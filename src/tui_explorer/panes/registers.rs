//! Registers and occupancy, the live values as a chart from the first instruction to the last, and those at its peak.

use crate::analysis::register_pressure::SpillRisk;
use crate::report::Registers;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::keymap::{act, bind};
use crate::tui_explorer::panes::{Component, Pane, REPORT_PANE, report_part};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Sparkline, SparklineBar};

use crate::analysis::occupancy::{Occupancy, limiter_names};
use crate::report::Report;
use crate::report::words::{below_peak, group_names, occupancy_basis, spill_warning};
use crate::text::counted;
use crate::tui_explorer::App;
use crate::tui_explorer::inspect::{Digest, Spot, nearest};
use crate::tui_explorer::view::{border, opening, placeholder, put, put_linked, waiting, wrapped};

/// Rows that the chart keeps, with its legend, however much there is to say.
const CHART_ROWS: u16 = 3;
const WIDE: u16 = 60;

#[rustfmt::skip]
pub(super) const PANE: Component = Component {
    name: "Registers",
    about: "How many registers each thread takes, and so how many warps fit on an SM at once.",
    terms: &[
        ("ptxas, estimate", "ptxas's count is exact. Without ptxas the count is estimated from the PTX, and can be far off."),
        ("spill", "A value that finds no register, and is kept in slow local memory."),
        ("warps/SM, %", "The occupancy: the warps that one multiprocessor holds, and their share of the most it could. More warps hide more latency."),
        ("limit", "What keeps out another block (CTA): registers, shared memory, tensor memory (TMEM), warps or blocks."),
        ("chart, PTX peak", "The values that are live at each instruction, from first to last, and their most. ptxas folds and reorders, so its count may be lower."),
    ],
    bindings: &[
        bind("register_peak", act(go_to_peak), &["enter"], "Go to the peak of live registers").only_in(&[Pane::Registers]).hint("peak"),
    ],
    draw,
    navigate: |app, motion| app.move_among_instructions(line(app), motion),
    status,
    copy: |app| report_part(app, Report::write_registers),
    ..REPORT_PANE
};

fn line(app: &App) -> Option<u32> {
    app.inspect.line.or(app.report().map(|report| report.registers.pressure.peak_line))
}

fn go_to_peak(app: &mut App) {
    if let Some(report) = app.report() {
        app.jump_to(report.registers.pressure.peak_line);
    }
}

fn status(app: &App) -> Option<(Tone, String)> {
    let why = app.report().filter(|_| app.inspect.line.is_none()).and_then(|report| below_peak(&report.registers));
    why.map(|why| (Tone::Plain, why.to_owned())).or_else(|| app.line_status())
}

fn sentence(registers: &Registers) -> String {
    let Registers { pressure, ptxas, ptxas_spill_bytes, .. } = registers;
    let estimate = format!("A thread needs an estimated {}", counted(pressure.estimate as usize, "register"));
    match (ptxas.map(|used| counted(used as usize, "register")), ptxas_spill_bytes, pressure.spills) {
        (Some(used), Some(0) | None, _) => format!("A thread uses {used}, says ptxas."),
        (Some(used), Some(bytes), _) => format!("A thread uses {used} and spills {bytes} bytes, says ptxas."),
        (None, ..) if pressure.is_partial => "The registers are unknown: there are too many values.".to_owned(),
        (None, _, SpillRisk::Unlikely) => format!("{estimate}."),
        (None, _, SpillRisk::Possible) => format!("{estimate} and may spill."),
        (None, _, SpillRisk::Likely) => format!("{estimate} and likely spills."),
    }
}

fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let mut inner = border(frame, app, Pane::Registers, area, "Registers", "chart: live in PTX");
    let Some(digest) = app.inspect.digest() else { return waiting(frame, app, inner) };
    let (report, pressure) = (&digest.report, &digest.report.registers.pressure);
    let Some(here) = line(app).and_then(|line| nearest(&pressure.lines, line, |entry| entry.line)) else {
        return placeholder(frame, app, inner, "no instructions");
    };
    let (width, room) =
        (inner.width, inner.height.saturating_sub(if inner.height > 6 { CHART_ROWS } else { 2 }).max(1));
    put(frame, &mut inner, summary(app, report, width, room));

    let for_groups = (inner.height.saturating_sub(6) * 2 / 3).min(pressure.groups_at_peak.len() as u16 + 1);
    let [chart, mut legend, mut groups] = Layout::vertical([
        Fill(1),
        Length(if inner.height > 6 { 3 } else { 1 }),
        Length(if for_groups > 1 { for_groups } else { 0 }),
    ])
    .areas(inner);
    let entry = pressure.lines[here];
    let what = if entry.line == pressure.peak_line { "PTX peak" } else { "live" };
    let begun = &pressure.phases[..pressure.phases.partition_point(|phase| phase.line <= entry.line)];
    let phase = begun.last().map_or("", |phase| &phase.title);
    let marker = draw_chart(frame, app, chart, digest, here);
    let lines = [
        Line::from(format!("{:>marker$}", "▲").fg(app.theme.warning)),
        Line::from(format!("{what} {} at line {}", entry.live, entry.line)),
        Line::from(app.faint(phase)),
    ];
    let skipped = usize::from(legend.height < 3);
    put(frame, &mut legend, lines.into_iter().skip(skipped));

    put(frame, &mut groups, [Line::from(format!("live at the peak, line {}:", pressure.peak_line))]);
    let rows = pressure.groups_at_peak.iter().map(|group| {
        let opcode = group.opcode.replace(".sync.aligned", "").fg(app.theme.instruction);
        let names = (width >= WIDE).then(|| app.faint(format!(" {}", group_names(group))));
        (group.line, Line::from_iter([format!("{:>4} ", group.registers).into(), opcode].into_iter().chain(names)))
    });
    put_linked(frame, app, &mut groups, rows);
}

/// The opening sentence, then as many whole remarks as fit in `room` rows, the most pressing first.
fn summary(app: &App, report: &Report, width: u16, room: u16) -> Vec<Line<'static>> {
    let (registers, theme) = (&report.registers, &app.theme);
    let warning = spill_warning(registers);
    let colour = if warning.is_some() { theme.warning } else { theme.text };
    let mut lines = opening(&sentence(registers), width, colour);
    let ours = registers.ptxas.filter(|_| !registers.pressure.is_partial && room > 5);
    let occupancy = report.occupancy.as_ref().map(|occupancy| {
        let text = if width >= WIDE || room > 8 { occupancy.to_string() } else { short_occupancy(occupancy, width) };
        (text, if occupancy.blocks_per_sm == 0 { theme.error } else { theme.text })
    });
    let remarks = [
        occupancy.or_else(|| Some(("occupancy unknown".to_owned(), theme.dim))),
        registers.ptxas_error.clone().map(|error| (error, theme.warning)),
        warning.map(|warning| (warning, theme.warning)),
        report.occupancy.as_ref().and_then(|occupancy| Some((occupancy.advice()?, theme.accent))),
        ours.map(|_| (format!("our estimate was {} registers", registers.pressure.estimate), theme.dim)),
        below_peak(registers).map(|why| (why.to_owned(), theme.dim)),
        (room > 8).then(|| (occupancy_basis(report), theme.dim)),
    ];
    for (text, colour) in remarks.into_iter().flatten() {
        let rows = wrapped(&text, width, colour);
        let left = usize::from(room).saturating_sub(lines.len());
        // An error is worth showing even in part.
        if rows.len() <= left || registers.ptxas_error.as_ref() == Some(&text) {
            lines.extend(rows.into_iter().take(left));
        }
    }
    lines
}

/// As much as fits in one row.
fn short_occupancy(occupancy: &Occupancy, width: u16) -> String {
    let warps = format!("{} warps/SM, {:.0}%", occupancy.warps_per_sm, occupancy.fraction * 100.0);
    let blocks = format!("{}, {warps}", counted(occupancy.blocks_per_sm as usize, "block"));
    let forms = [format!("{blocks}; limit: {}", limiter_names(&occupancy.limiter)), blocks];
    forms.into_iter().find(|text| text.len() <= width.into()).unwrap_or(warps)
}

/// Returns the column, counted from 1, that holds instruction number `here`.
fn draw_chart(frame: &mut Frame, app: &App, area: Rect, digest: &Digest, here: usize) -> usize {
    let pressure = &digest.report.registers.pressure;
    let top = pressure.peak.to_string();
    let [mut axis, bars] = Layout::horizontal([Length(top.len() as u16 + 1), Fill(1)]).areas(area);
    let label = |row: u16| match row {
        0 => top.clone(),
        _ if row + 1 == area.height => "0".to_owned(),
        _ => String::new(),
    };
    put(frame, &mut axis, (0..area.height).map(|row| Line::from(app.faint(format!("{:>1$}│", label(row), top.len())))));
    let (count, width) = (digest.chart.len(), usize::from(bars.width));
    let here = ((here + 1) * count - 1) / pressure.lines.len();
    // A column shows the most of the instructions that share it, so that no peak is lost.
    let share = |column: usize| column * count / width..((column + 1) * count / width).max(column * count / width + 1);
    let marked = (0..width).find(|&column| share(column).contains(&here)).unwrap_or(0);
    let bar = |column: usize| {
        let live = digest.chart[share(column)].iter().copied().max().unwrap_or(0);
        let colour = if column == marked { app.theme.warning } else { app.theme.accent };
        SparklineBar::from(u64::from(live)).style(Style::new().fg(colour))
    };
    frame.render_widget(Sparkline::default().data((0..width).map(bar)).max(pressure.peak.max(1).into()), bars);
    for (column, area) in bars.columns().enumerate() {
        app.spot(area, Spot::Line(pressure.lines[column * pressure.lines.len() / width].line));
    }
    top.len() + 2 + marked
}
