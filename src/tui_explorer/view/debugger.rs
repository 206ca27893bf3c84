//! The debugger: where the warp is in the code, and one view of its values.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::overlays::{field, popup};
use super::{grids, placeholder, put, put_rows, window, wrapped};
use crate::debugger::{Link, Position, Session};
use crate::lanes;
use crate::text::printable;
use crate::tui_explorer::App;
use crate::tui_explorer::debugger::{KEYS, View};
use crate::tui_explorer::highlight::source_spans;
use crate::tui_explorer::inspect::Code;
use crate::tui_explorer::mouse::Target;

/// From this width on, the code stands beside the view.
const WIDE: u16 = 150;
const CODE_WIDTH: u16 = 62;
/// At 200 columns, this leaves room for A and B side by side.
const CODE_WIDTH_BESIDE_MATRICES: u16 = 42;

pub(super) fn draw(frame: &mut Frame, app: &App, body: Rect) {
    let state = &app.debugger;
    let Some((session, code)) = &state.session else {
        let inner = popup(frame, app, body, "Debugger", "");
        return placeholder(frame, app, inner, state.obstacle.as_deref().unwrap_or("recording the run..."));
    };
    let (at, [(step, steps), (turn, turns)]) = (state.at, [session.progress(state.at), session.turn(state.at)]);
    let is_stale = app.inspect.code().is_none_or(|now| !std::sync::Arc::ptr_eq(now, code)) || !app.problems.is_empty();
    let flags = [
        (state.awaited.is_some(), " (recording...)"),
        (is_stale, " (stale)"),
        (session.is_assumed, " (assumed launch)"),
    ];
    let flag = flags.iter().find(|(holds, _)| *holds).map_or("", |(_, flag)| flag);
    let (line, [x, y, z]) = (session.recording.line(at.step), session.grid());
    let note = format!(" grid {x},{y},{z} · step {step} of {steps} · line {line}: #{turn} of {turns} ");
    let mut inner = popup(frame, app, body, &format!("Debugger{flag}: {}", session.place_name(at)), &note);
    if state.shows_keys {
        return put(
            frame,
            &mut inner,
            KEYS.map(|(keys, help)| Line::from_iter([format!("{keys:<11}").bold().fg(app.theme.accent), help.into()])),
        );
    }
    if let Some(typed) = &state.prompt {
        let hint = app.faint("Go to: 120 #3 · source 15 · block 1,2 warp 3 lane 5 · thread 37 · c[3][5]");
        let lines = [hint.into(), field(app, typed, inner.width)];
        put(frame, &mut inner, lines);
    }
    let trouble = trouble(app, session, at, inner.width);
    put(frame, &mut inner, trouble);
    let code_width = match app.debugger.view {
        View::Matrices => CODE_WIDTH_BESIDE_MATRICES,
        _ => CODE_WIDTH.max(inner.width * 3 / 10),
    };
    let [code_area, mut view] = match inner.width >= WIDE {
        true => Layout::horizontal([Length(code_width), Fill(1)]).spacing(2).areas(inner),
        false => Layout::vertical([Length((inner.height / 5).max(1) | 1), Fill(1)]).areas(inner),
    };
    draw_code(frame, app, code_area, (session, code), at);
    draw_tabs(frame, app, &mut view);
    match (state.view, state.page()) {
        (_, Some(page)) => grids::draw(frame, app, view, &page, state.cursor, Vec::new()),
        (View::Trail, _) => draw_trail(frame, app, view, session),
        (View::Waits, _) => {
            let sections = session.waits(at).into_iter().filter(|(_, lines)| !lines.is_empty());
            let lines = sections.flat_map(|(heading, lines)| {
                [Line::from(heading.bold().fg(app.theme.accent))]
                    .into_iter()
                    .chain(lines.into_iter().map(|it| format!(" {it}").into()))
            });
            put(frame, &mut view, lines.skip(state.chosen));
        }
        (View::Map, _) => placeholder(frame, app, view, "The run has no wrong values to map."),
        _ => placeholder(frame, app, view, "The kernel has no such memory."),
    }
}

/// The fault at its own line and at the recording's end, or that the recording is cut.
fn trouble(app: &App, session: &Session, at: Position, width: u16) -> Vec<Line<'static>> {
    let (recording, (step, steps)) = (&session.recording, session.progress(at));
    let reported =
        app.report().and_then(|report| report.run.as_ref()).and_then(|run| run.fault.as_ref().or(run.doubt.as_ref()));
    let is_here = |fault: &&crate::sim::Fault| {
        let warp = session.warp(at);
        fault.line == recording.line(at.step)
            && fault.block == recording.block_of(warp)
            && (0..32).any(|lane| recording.thread_of(warp, lane) == fault.thread)
    };
    let fault =
        recording.fault.as_ref().or(reported).filter(is_here).filter(|_| step == steps || !recording.has_stopped());
    let text = fault.map(|fault| format!("✗ {}: {}", fault.kind.words(), session.source_map.reworded(&fault.message)));
    let text = text.or_else(|| session.ending().filter(|_| recording.is_cut()));
    text.map(|text| wrapped(&printable(&text), width, app.theme.error).into_iter().take(3).collect())
        .unwrap_or_default()
}

fn draw_code(frame: &mut Frame, app: &App, mut area: Rect, (session, code): (&Session, &Code), at: Position) {
    let (step, line, map) = (session.recording.step(at.step), session.recording.line(at.step), &session.source_map);
    let numbered = |number: usize, is_current: bool, spans: Vec<Span<'static>>| {
        app.row(is_current, [app.faint(format!("{number:>5} "))].into_iter().chain(spans))
    };
    if let Some(&(_, file, own)) =
        map.places.binary_search_by_key(&line, |place| place.0).ok().map(|at| &map.places[at])
    {
        let (lines, height) =
            (&map.files[file].lines, if area.height > 12 { area.height / 3 } else { (area.height / 3).max(1) });
        let rows = window(lines.len(), own as usize - 1, height);
        let rule = (area.height > 12)
            .then(|| app.faint(format!("── {} {}", map.files[file].name, "─".repeat(area.width.into()))));
        let text = |row: usize| if height == 1 { lines[row].trim_start() } else { &lines[row] };
        put(
            frame,
            &mut area,
            rows.map(|row| numbered(row + 1, row + 1 == own as usize, source_spans(text(row), &app.theme))),
        );
        rule.into_iter().for_each(|rule| frame.render_widget(rule, Rect { height: 1, ..area }));
        area = if height > 3 { Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area } } else { area };
    }
    let rows = window(code.last_line() as usize, line as usize - 1, area.height);
    let row = |row: usize| {
        let (is_current, mut spans) =
            (row + 1 == line as usize, code.listing.spans(&code.program.ptx, row as u32 + 1, &app.theme));
        if is_current && !lanes::contains(step.active, at.lane as usize) {
            spans.insert(0, "(not this lane)".fg(app.theme.warning));
        }
        numbered(row + 1, is_current, spans)
    };
    put(frame, &mut area, rows.map(row));
}

fn draw_tabs(frame: &mut Frame, app: &App, area: &mut Rect) {
    let (mut spans, mut x) = (Vec::new(), area.x);
    for (index, view) in View::ALL.into_iter().enumerate() {
        let tab = format!(" {} {} ", index + 1, view.name());
        app.target(Rect { x, width: tab.len() as u16, height: 1, ..*area }.intersection(*area), Target::Switch(index));
        x += tab.len() as u16;
        spans.push(if view == app.debugger.view { tab.bold().fg(app.theme.accent).reversed() } else { app.faint(tab) });
    }
    spans.push("─".repeat(usize::from(area.right().saturating_sub(x))).fg(app.theme.border));
    put(frame, area, [Line::from(spans)]);
}

fn draw_trail(frame: &mut Frame, app: &App, mut area: Rect, session: &Session) {
    let (state, rows) = (&app.debugger, app.debugger.trail_rows());
    if rows.is_empty() {
        return placeholder(
            frame,
            app,
            area,
            "Enter on a value in another view follows it back; so does g, with c[3][5].",
        );
    }
    let (chosen, length) = (session.link(rows[state.chosen.min(rows.len() - 1)]), state.trail.len());
    let about = format!(
        "{}; {}{}",
        chosen.subject(),
        chosen.maker,
        chosen.remark.map(|it| format!(": {it}")).unwrap_or_default()
    );
    let about: Vec<_> = wrapped(&about, area.width, app.theme.text).into_iter().take(2).map(Stylize::bold).collect();
    let [list, mut below] = Layout::vertical([Fill(1), Length(about.len() as u16)]).areas(area);
    put(frame, &mut below, about);
    area = list;
    let visible = window(rows.len(), state.chosen + usize::from(area.height / 4), area.height);
    let links: Vec<Link> = rows[visible.clone()].iter().map(|&row| session.link(row)).collect();
    let width =
        links.iter().map(|link| link.subject().chars().count()).max().unwrap_or(0).min(usize::from(area.width) * 2 / 5);
    let row = |index: usize| {
        let link = &links[index - visible.start];
        let (lead, subject) = match index {
            0 => ("  ", link.subject().bold()),
            _ if index < length => ("↑ ", link.subject().into()),
            _ => ("  ├ ", link.subject().into()),
        };
        let padding = " ".repeat((width + 5).saturating_sub(subject.width() + lead.chars().count()).max(1));
        let origin = link
            .origin
            .as_ref()
            .filter(|_| index >= length)
            .map(|origin| format!("← {origin}  ").fg(app.theme.warning));
        let spans =
            [app.faint(lead), subject, padding.into()].into_iter().chain(origin).chain([app.faint(link.maker.clone())]);
        app.row(index == state.chosen, spans)
    };
    put_rows(frame, app, &mut area, visible.clone(), row);
}

pub(super) fn hints(app: &App) -> Vec<(&'static str, &'static str)> {
    let own: &[_] = match app.debugger.view {
        _ if app.debugger.prompt.is_some() => return vec![("Enter", "go"), ("Esc", "cancel")],
        _ if app.debugger.shows_keys => return vec![("Esc", "back")],
        View::Trail => &[("↑↓", "choose"), ("Enter", "follow"), ("←", "back"), ("3", "matrices")],
        View::Matrices => &[("Space", "grid"), ("o", "origins"), ("Enter", "trail"), ("m M", "next")],
        View::Shared | View::Tensor | View::Buffers => {
            &[("w", "watch"), ("t", "type"), ("+ -", "rows"), ("z", "swizzle"), ("b", "banks")]
        }
        View::Map => &[("↑↓←→", "cell"), ("Enter", "trail"), ("+ -", "rows")],
        View::Registers | View::Waits => &[("Enter", "trail"), (". ,", "loop"), ("[ ]", "warp")],
    };
    [
        &[("Esc", "close"), ("?", "keys"), ("n p", "step")],
        own,
        &[("g", "go to"), ("Tab", "view"), ("N P", "source"), ("x", "export")],
    ]
    .concat()
}
