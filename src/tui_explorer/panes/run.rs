//! What a run showed: its verdict, its fault, what bounds it, how its global accesses coalesce, and each lane's values at a line.

use crate::tui_explorer::keymap::{act, bind};
use crate::tui_explorer::panes::{Component, News, Pane, REPORT_PANE, report_part};
use crate::tui_explorer::worker::Job;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use std::sync::Arc;

use crate::report::words::{roofline_headline, roofline_shares};
use crate::report::{LineValues, Report, RunReport};
use crate::sim::Outcome;
use crate::text::counted;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::view::{border, notes, opening, placeholder, put, put_linked, waiting, wrapped};
use crate::tui_explorer::{App, debugger};

/// Below this, the heading of the values leaves out their block, which is always the first.
const ROOM_FOR_BLOCK: u16 = 40;

/// For the top line.
pub(crate) fn verdict(run: &RunReport) -> &'static str {
    match (run.outcome, run.expected_elements) {
        _ if run.doubt.is_some() => "assumed launch, in doubt",
        _ if run.assumed.is_some() => "assumed launch",
        (Outcome::Failed, _) => "FAILED",
        (Outcome::Passed, 0) => "no fault",
        (Outcome::Passed, _) => "passed",
        (Outcome::Unfinished, _) => "unfinished",
        _ => "a sample only",
    }
}

pub(crate) fn tone(run: &RunReport) -> Tone {
    match run.outcome {
        Outcome::Passed => Tone::Good,
        Outcome::Failed => Tone::Error,
        _ => Tone::Warning,
    }
}

/// A row, with the line of PTX that a click on it leads to.
type Row = (Option<u32>, Line<'static>);

#[derive(Default)]
pub(crate) struct State {
    /// The whole run is shown instead of the lanes' values, until the cursor moves.
    prefers_overview: bool,
    warp: u32,
    iteration: usize,
}

#[rustfmt::skip]
pub(super) const PANE: Component = Component {
    name: "Run",
    about: "The kernel runs on the CPU, lane by lane, and its results are compared with what is expected. Times are estimates for the chip, not measurements.",
    terms: &[
        ("a sample", "Only some blocks ran, to keep the app quick. The command `run` runs them all."),
        ("assumed launch", "With no [launch], one is guessed from the code. What goes wrong in it may be the guess's fault."),
        ("fault", "What a GPU would stop for or silently get wrong, such as a race or an access out of bounds."),
        ("sector", "32 bytes, the unit in which global memory moves. \"8.0x\" moves 8 times the sectors that it needs."),
        ("roofline", "The share of the estimated time for which each part of the busiest SM works."),
        ("values", "With a line of PTX chosen: each lane's operands at that line."),
    ],
    bindings: &[
        bind("fault", act(go_to_worst), &["enter"], "Go to the fault, the wrong values, or the worst access").only_in(&[Pane::Run]).hint("worst"),
        bind("run_overview", act(|app| app.panes.run.prefers_overview ^= true), &["o"], "Show the whole run, or the lanes' values again").only_in(&[Pane::Run]).hint("overview"),
        bind("previous_warp", act(|app| change_warp(app, false)), &["["], "Show the values of the warp before").only_in(&[Pane::Ptx, Pane::Run]).hint("warp"),
        bind("next_warp", act(|app| change_warp(app, true)), &["]"], "Show the values of the next warp").only_in(&[Pane::Ptx, Pane::Run]).hint("warp"),
        bind("previous_iteration", act(|app| change_iteration(app, false)), &[","], "Show the line's execution before").only_in(&[Pane::Ptx, Pane::Run]).hint("loop"),
        bind("next_iteration", act(|app| change_iteration(app, true)), &["."], "Show the line's next execution").only_in(&[Pane::Ptx, Pane::Run]).hint("loop"),
    ],
    draw,
    notice,
    copy: |app| report_part(app, Report::write_run),
    ..REPORT_PANE
};

fn notice(app: &mut App, news: News) {
    app.panes.run.prefers_overview &= news != News::CursorMoved;
    if matches!(news, News::CursorMoved | News::FocusMoved | News::Refreshed) {
        request_values(app);
    }
}

fn go_to_worst(app: &mut App) {
    let Some(digest) = app.inspect.digest() else { return };
    let fault = digest.report.run.as_ref().and_then(|run| run.fault.as_ref().or(run.doubt.as_ref()));
    if digest.report.run.as_ref().is_some_and(|run| !run.mismatches.is_empty()) {
        return debugger::open(app);
    }
    if let Some(line) = fault.map(|fault| fault.line).or(digest.wasteful.first().map(|access| access.line)) {
        app.jump_to(line);
    }
}

/// Asks for a run that records the cursor's line, unless its values are there already.
fn request_values(app: &mut App) {
    let (inspect, warp) = (&app.inspect, app.panes.run.warp);
    let (Some(output), Some(line), Some(_)) = (&inspect.output, inspect.line, app.operation()) else { return };
    let has_them = output.values.as_ref().is_some_and(|values| (values.line, values.warp) == (line, warp));
    if !has_them && app.problems.is_empty() && inspect.own_digest().is_some_and(|it| it.report.run.is_some()) {
        app.jobs.push(Job::Trace { revision: app.revision, code: Arc::clone(&output.code), line, warp });
    }
}

fn change_warp(app: &mut App, forwards: bool) {
    let warps = app.report().and_then(|report| report.run.as_ref()).map_or(1, |run| run.warps_per_block.max(1));
    app.panes.run.warp = (app.panes.run.warp + if forwards { 1 } else { warps - 1 }) % warps;
    request_values(app);
}

fn change_iteration(app: &mut App, forwards: bool) {
    let values = app.inspect.output.as_ref().and_then(|output| output.values.as_ref());
    let count = values.map_or(1, |values| values.executions.len().max(1));
    app.panes.run.iteration = (app.panes.run.iteration.min(count - 1) + if forwards { 1 } else { count - 1 }) % count;
}

fn sentence(app: &App, run: &RunReport) -> String {
    let subject = match run.outcome {
        _ if run.assumed.is_some() => "With an",
        Outcome::Partial => "On the CPU,",
        Outcome::Passed if run.expected_elements == 0 => "The run had",
        Outcome::Unfinished => "The run is",
        _ => "The run",
    };
    let trace = if run.outcome == Outcome::Failed {
        format!(" {} traces it.", app.keymap.key_of("debug"))
    } else {
        String::new()
    };
    format!("{subject} {}.{trace}", run.summary)
}

fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let (width, height) = (area.width.saturating_sub(2), usize::from(area.height.saturating_sub(2)));
    let plain = |lines: Vec<Line<'static>>| lines.into_iter().map(|line| (None, line));
    // While the spec is being edited, what counts is the whole run.
    let values = app.inspect.output.as_ref().and_then(|output| output.values.as_ref()).filter(|values| {
        let is_wanted = app.focus != Pane::Spec && !app.panes.run.prefers_overview;
        is_wanted && (Some(values.line), values.warp) == (app.inspect.line, app.panes.run.warp)
    });
    let mut rows: Vec<Row> = Vec::new();
    match app.report().map(|report| (report, &report.run)) {
        None => {}
        Some((report, None)) => rows.extend(plain(without_run(app, report, width))),
        Some((report, Some(run))) => {
            rows.extend(plain(opening(&sentence(app, run), width, app.colour(tone(run)))));
            let printed = run.printed.lines().take(8).map(|line| format!("printf: {line}"));
            let findings = run
                .findings()
                .into_iter()
                .take(5)
                .map(|text| app.report().map_or_else(|| text.clone(), |report| report.source_map.reworded(&text)))
                .chain(run.assumed.iter().map(|it| format!("assumed: {it}")))
                .chain(printed);
            let findings = findings.flat_map(|text| plain(wrapped(&text, width, app.theme.text)));
            rows.extend(findings.take(if values.is_some() { height / 3 } else { height }));
            rows.extend(values.is_none().then(|| overview(app, report, run, width)).into_iter().flatten());
        }
    }
    let key = |action, what| format!("{}: {what}", app.keymap.key_of(action));
    let more = match values {
        Some(_) => (app.focus == Pane::Run).then(|| key("run_overview", "overview")),
        None => (rows.len() > height && !app.zoomed).then(|| key("zoom", "more")),
    };
    let note = notes([Some("on the CPU".to_owned()), more], area.width);
    let mut inner = border(frame, app, Pane::Run, area, "Run", &note);
    if rows.is_empty() {
        return waiting(frame, app, inner);
    }
    for (line, row) in rows {
        match line {
            Some(line) => put_linked(frame, app, &mut inner, [(line, row)]),
            None => put(frame, &mut inner, [row]),
        }
    }
    match values {
        Some(values) => draw_values(frame, app, inner, values),
        None if app.inspect.line.is_none() && app.report().is_some_and(|report| report.run.is_some()) => {
            let hint = wrapped("Choose a line of PTX to see each lane's values.", width, app.theme.dim);
            let fits = hint.len() <= inner.height.into();
            put(frame, &mut inner, hint.into_iter().filter(|_| fits));
        }
        None => {}
    }
}

fn without_run(app: &App, report: &Report, width: u16) -> Vec<Line<'static>> {
    let why = match &report.not_run {
        Some(reason) => reason,
        None if app.program().is_some_and(|it| !it.has_errors() && it.function().is_some_and(|it| it.is_kernel)) => {
            let limit = report.estimate.iter().flat_map(|_| wrapped(&report.verdict.limit, width, app.theme.text));
            return wrapped("running...", width, app.theme.dim).into_iter().chain(limit).collect();
        }
        None => "There is nothing to run: that needs a kernel without mistakes.",
    };
    let advice = report.verdict.advice.iter().map(|advice| (advice.as_str(), app.theme.accent));
    let texts = [(why, app.theme.dim), (&report.verdict.limit, app.theme.text)].into_iter().chain(advice);
    texts.flat_map(|(text, colour)| wrapped(text, width, colour)).collect()
}

/// What matters most comes first: the verdict, the counters and the first advice.
fn overview(app: &App, report: &Report, run: &RunReport, width: u16) -> Vec<Row> {
    let (theme, digest) = (&app.theme, app.inspect.digest());
    let text = |text: &str, colour| wrapped(text, width, colour).into_iter().map(|line| (None, line));
    let mut advice = report.verdict.advice.iter().map(|advice| text(advice, theme.accent));
    let part = if run.blocks_run < run.blocks_total { " in the blocks that ran" } else { "" };
    let mut rows: Vec<Row> = text(&report.verdict.limit, theme.text).collect();
    rows.extend(text(&format!("{}{part}", counted(run.warp_instructions as usize, "warp instruction")), theme.text));
    rows.extend(digest.into_iter().flat_map(|digest| text(&digest.coalescing, theme.text)));
    rows.extend(advice.next().into_iter().flatten());
    rows.extend(digest.into_iter().flat_map(|digest| &digest.wasteful).map(|access| {
        let ratio = format!(" {:>4.1}x ", access.sectors as f64 / access.ideal_sectors as f64).fg(theme.warning);
        (Some(access.line), Line::from_iter([app.faint(format!("{:>5}", access.line)), ratio, access.opcode.into()]))
    }));
    if let Some((roofline, estimate)) = report.roofline.as_ref().zip(report.estimate.as_ref()) {
        rows.extend(text(&format!("roofline: {}", roofline_headline(roofline, estimate)), theme.dim));
        let room = f64::from(width.saturating_sub(14).min(40));
        rows.extend(roofline_shares(roofline, estimate).map(|(name, share)| {
            let bar = "━".repeat((share * room).round() as usize).fg(theme.accent);
            (None, Line::from_iter([format!("{name:<8}{:>3.0}% ", share * 100.0).into(), bar]))
        }));
    }
    rows.extend(advice.flatten());
    rows.extend(report.estimate.iter().flat_map(|it| &it.caveats).flat_map(|caveat| text(caveat, theme.dim)));
    rows
}

/// A table with one row for each lane, folded into as many groups of columns as fit.
fn draw_values(frame: &mut Frame, app: &App, mut area: Rect, values: &LineValues) {
    let block = if area.width < ROOM_FOR_BLOCK { "" } else { " block 0," };
    let (count, place) = (values.executions.len(), format!("line {},{block} warp {}", values.line, values.warp));
    let Some(execution) = values.executions.get(app.panes.run.iteration.min(count.saturating_sub(1))) else {
        return placeholder(frame, app, area, &format!("{place}: not executed"));
    };
    let more = if values.is_cut_short { "+" } else { "" };
    put(
        frame,
        &mut area,
        [Line::from(
            format!("{place}: {} of {count}{more}", app.panes.run.iteration.min(count - 1) + 1).fg(app.theme.accent),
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
