//! What a run showed: its verdict, its fault, what bounds it, how its global accesses coalesce, and each lane's values at a line.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::{border, placeholder, put, put_linked, waiting, wrapped};
use crate::report::words::roofline_shares;
use crate::report::{LineValues, Report, RunReport};
use crate::sim::Outcome;
use crate::tui_explorer::App;
use crate::tui_explorer::app::{Pane, Tone};

/// For the top line.
pub(super) fn verdict(run: &RunReport) -> &'static str {
    match (run.outcome, run.expected_elements) {
        (Outcome::Failed, _) => "FAILED",
        (Outcome::Passed, 0) => "no fault",
        (Outcome::Passed, _) => "passed",
        _ => "a sample only",
    }
}

pub(super) fn tone(run: &RunReport) -> Tone {
    match run.outcome {
        Outcome::Passed => Tone::Good,
        Outcome::Failed => Tone::Error,
        _ => Tone::Warning,
    }
}

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let mut inner = border(frame, app, Pane::Run, area, "Run", "on the CPU");
    let (Some(output), Some(report)) = (&app.inspect.output, app.report()) else { return waiting(frame, app, inner) };
    let Some(run) = &report.run else {
        let text = match &report.not_run {
            Some(reason) => reason,
            None if output.code.program.has_launch() => "running...",
            None => "There is nothing to run: the spec has no [launch].",
        };
        let width = inner.width;
        put(frame, &mut inner, wrapped(text, width, app.theme.dim));
        let is_final = report.not_run.is_some() || !output.code.program.has_launch();
        return put(frame, &mut inner, if is_final { bounds(app, report, width) } else { Vec::new() });
    };
    let values = output
        .values
        .as_ref()
        .filter(|values| (Some(values.line), values.warp) == (app.inspect.line, app.inspect.warp));
    let width = inner.width;
    put(frame, &mut inner, wrapped(&run.summary, width, app.colour(tone(run))).into_iter().map(Stylize::bold));
    let printed = run.printed.lines().take(8).map(|line| format!("printf: {line}"));
    let findings =
        run.findings().into_iter().take(5).chain(printed).flat_map(|text| wrapped(&text, width, app.theme.text));
    let room = if values.is_some() { inner.height / 3 } else { inner.height };
    put(frame, &mut inner, findings.take(room.into()));
    match values {
        Some(values) => draw_values(frame, app, inner, values),
        None => {
            put(frame, &mut inner, bounds(app, report, width));
            coalescing(frame, app, &mut inner);
            put(frame, &mut inner, wrapped("Choose a line of PTX to see each lane's values.", width, app.theme.dim));
        }
    }
}

/// The verdict with its first advice, the roofline as bars, and then the rest of the advice.
fn bounds(app: &App, report: &Report, width: u16) -> Vec<Line<'static>> {
    let mut advice = report.verdict.advice.iter().map(|advice| wrapped(advice, width, app.theme.accent));
    let mut lines = wrapped(&report.verdict.limit, width, app.theme.text);
    lines.extend(advice.next().into_iter().flatten());
    let Some(roofline) = &report.roofline else { return lines.into_iter().chain(advice.flatten()).collect() };
    lines.push(Line::from(app.faint(format!("roofline: {} bound", roofline.bound.name()))));
    let room = f64::from(width.saturating_sub(14).min(40));
    lines.extend(roofline_shares(roofline).map(|(name, share)| {
        let bar = "━".repeat((share * room).round() as usize).fg(app.theme.accent);
        Line::from_iter([format!("{name:<8}{:>3.0}% ", share * 100.0).into(), bar])
    }));
    lines.extend(advice.flatten());
    let caveats = report.estimate.iter().flat_map(|estimate| &estimate.caveats);
    lines.extend(caveats.flat_map(|caveat| wrapped(caveat, width, app.theme.dim)));
    lines
}

/// The accesses that waste the most come first.
fn coalescing(frame: &mut Frame, app: &App, area: &mut Rect) {
    let Some(digest) = app.inspect.digest() else { return };
    put(frame, area, [Line::from(app.faint(&digest.coalescing))]);
    let rows = digest.wasteful.iter().map(|access| {
        let ratio = format!(" {:>4.1}x ", access.sectors as f64 / access.ideal_sectors as f64).fg(app.theme.warning);
        (access.line, Line::from_iter([app.faint(format!("{:>5}", access.line)), ratio, access.opcode.into()]))
    });
    put_linked(frame, app, area, rows);
}

/// A table with one row for each lane, folded into as many groups of columns as fit.
fn draw_values(frame: &mut Frame, app: &App, mut area: Rect, values: &LineValues) {
    let (count, place) = (values.executions.len(), format!("line {}, block 0, warp {}", values.line, values.warp));
    let Some(execution) = values.executions.get(app.inspect.iteration.min(count.saturating_sub(1))) else {
        return placeholder(frame, app, area, &format!("{place}: not executed"));
    };
    let more = if values.is_cut_short { "+" } else { "" };
    put(
        frame,
        &mut area,
        [Line::from(
            format!("{place}: {} of {count}{more}", app.inspect.iteration.min(count - 1) + 1).fg(app.theme.accent),
        )],
    );
    let widths: Vec<usize> =
        execution.iter().map(|(name, lanes)| lanes.iter().chain([name]).map(String::len).max().unwrap_or(0)).collect();
    let group_width = 6 + widths.iter().map(|width| width + 1).sum::<usize>();
    let rows = usize::from(area.height.saturating_sub(1)).max(1);
    let groups = (usize::from(area.width) / group_width).clamp(1, 32usize.div_ceil(rows));
    let rows = 32usize.div_ceil(groups).min(rows);
    let cells = |lane: Option<usize>| {
        let texts = execution.iter().map(|(name, lanes)| lane.map_or(name, |lane| &lanes[lane]));
        let row: String = texts.zip(&widths).map(|(text, width)| format!(" {text:>width$}")).collect();
        match lane {
            Some(lane) => [app.faint(format!("{lane:>4}")), format!("{row}  ").into()],
            None => [app.faint("lane"), format!("{row}  ").bold()],
        }
    };
    put(frame, &mut area, [Line::from_iter((0..groups).flat_map(|_| cells(None)))]);
    let hidden = 32usize.saturating_sub(rows * groups);
    let lanes_of = |row: usize| (0..groups).map(move |group| group * rows + row).filter(|&lane| lane < 32);
    let row = |row: usize| match row + 1 == rows && hidden > 0 && rows > 1 {
        true => Line::from(app.faint(format!("     {} zooms to show more lanes", app.keymap.key_of("zoom")))),
        false => Line::from_iter(lanes_of(row).flat_map(|lane| cells(Some(lane)))),
    };
    put(frame, &mut area, (0..rows).map(row));
}
