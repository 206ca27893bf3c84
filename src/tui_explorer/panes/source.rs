//! The CUDA or Python that the PTX comes from, with each finding under its line.

use crate::text::counted;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::inspect::references::neighbour;
use crate::tui_explorer::inspect::{Sideways, nearest};
use crate::tui_explorer::keymap::{Motion, act, bind};
use crate::tui_explorer::panes::{Click, Component, News, Pane, ROWS_PER_NOTCH};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use std::cell::Cell;

use crate::tui_explorer::App;
use crate::tui_explorer::highlight::source_spans;
use crate::tui_explorer::inspect::{Digest, Place, Sort, Spot};
use crate::tui_explorer::view::listing::{Text, scroll};
use crate::tui_explorer::view::{border, notes, placeholder, put, waiting, wrapped};

const ROOM_FOR_INDENTS: u16 = 84;
/// The most rows that one finding takes.
const FINDING_ROWS: usize = 2;

#[derive(Default)]
pub(crate) struct State {
    /// The line of source, if that is what was chosen last. It need not have any code.
    pub(crate) place: Option<Place>,
    pub(crate) sideways: Sideways,
    /// The first line that was drawn.
    top: Cell<u32>,
}

#[rustfmt::skip]
pub(super) const PANE: Component = Component {
    name: "Source",
    about: "The source of the kernel, with what became of each line.",
    terms: &[
        ("gutter", "Beside each line: how many PTX instructions it made, and its gravest finding."),
        ("finding", "Something worth a look, such as a bank conflict, a fault or a wasteful access."),
    ],
    bindings: &[
        bind("source", act(switch), &["v"], "Go between the source and the PTX").hint_in(&[Pane::Source], "PTX"),
        bind("source_ptx", act(switch), &["enter"], "Go to the PTX of this line of source").only_in(&[Pane::Source]),
        bind("source_file", act(next_file), &["o"], "Go to the kernel's next source file").only_in(&[Pane::Source]),
        bind("previous_instruction", act(|app| next_instruction(app, false)), &[","], "Go to the line's instruction before").only_in(&[Pane::Source]).hint("instruction"),
        bind("next_instruction", act(|app| next_instruction(app, true)), &["."], "Go to the line's next instruction").only_in(&[Pane::Source]).hint("instruction"),
    ],
    draw,
    is_present,
    notice,
    navigate,
    wheel,
    click,
    escape: |app| app.panes.source.sideways.reset(),
    status,
    copy,
    
};

pub(crate) fn is_present(app: &App) -> bool {
    app.inspect.digest().is_some_and(|digest| digest.has_source())
}

fn notice(app: &mut App, news: News) {
    match news {
        News::CursorMoved => app.panes.source.place = None,
        News::FocusMoved if app.focus == Pane::Source && app.inspect.line.is_none() => {
            cursor(app).into_iter().for_each(|place| go_to(app, place))
        }
        _ => {}
    }
}

fn wheel(app: &mut App, motion: Motion) {
    let top = &app.panes.source.top;
    top.set(top.get().saturating_add_signed((motion.rows() * ROWS_PER_NOTCH) as i32));
    (0..if motion.rows() == 0 { 1 } else { ROWS_PER_NOTCH }).for_each(|_| navigate(app, motion));
}

fn click(app: &mut App, click: Click) {
    if let Some((_, Spot::Source(place))) = click.spot {
        go_to(app, place);
    }
}

fn copy(app: &App) -> Option<(String, String)> {
    let (place, digest) = (cursor(app)?, app.inspect.digest()?);
    let text = digest.source_lines(place.file).get(place.line as usize - 1)?;
    Some((digest.place_name(place), text.trim().to_owned()))
}

/// The line of source that was chosen, or that of the next instruction, or at first that of the gravest finding.
pub(crate) fn cursor(app: &App) -> Option<Place> {
    let digest = app.inspect.digest()?;
    let places = &digest.report.source_map.places;
    let chosen = app.panes.source.place.filter(|place| place.line as usize <= digest.source_lines(place.file).len());
    let gravest = || digest.findings.first().and_then(|it| it.place).filter(|_| app.inspect.line.is_none());
    let next = || digest.place(places[nearest(places, app.ptx_line(), |place| place.0)?].0);
    chosen.or_else(gravest).or_else(next)
}

/// The PTX follows to the line's gravest finding, or else to its first instruction.
pub(crate) fn go_to(app: &mut App, place: Place) {
    let target = app.inspect.own_digest().and_then(|digest| {
        let row = digest.source_row(place)?;
        row.findings.iter().find_map(|&index| digest.findings[index].line).or(row.instructions.first().copied())
    });
    if let Some(line) = target {
        app.go_to(line);
    }
    app.panes.source.place = Some(place);
}

fn navigate(app: &mut App, motion: Motion) {
    if motion.columns() != 0 {
        return app.panes.source.sideways.scroll(motion);
    }
    let (Some(place), Some(digest)) = (cursor(app), app.inspect.digest()) else { return };
    let last = digest.source_lines(place.file).len().max(1) as i64;
    let line = (i64::from(place.line) + motion.rows()).clamp(1, last) as u32;
    go_to(app, Place { line, ..place });
}

/// Among those that come from the cursor's line of source.
fn next_instruction(app: &mut App, forwards: bool) {
    let (Some(place), Some(digest)) = (cursor(app), app.inspect.digest()) else { return };
    let lines = digest.source_row(place).map_or(&[][..], |row| &row.instructions);
    match neighbour(lines, app.ptx_line(), forwards) {
        Some(line) => {
            let number = lines.partition_point(|&it| it <= line);
            app.say(Tone::Plain, format!("instruction {number} of {} from this line", lines.len()));
            app.go_to(line);
        }
        None => app.say(Tone::Plain, "no instruction of this kernel comes from this line"),
    }
}

/// From the source to the PTX, and from any other pane to the source.
fn switch(app: &mut App) {
    let missing = app.report().and_then(|report| report.source_map.files.first());
    match (app.focus, cursor(app).filter(|_| is_present(app)), missing) {
        (Pane::Source, ..) => app.focus = Pane::Ptx,
        (_, Some(_), _) => app.focus_on(Pane::Source),
        (_, None, Some(file)) => {
            app.say(Tone::Warning, format!("{} was not found; put it beside the PTX", file.name));
        }
        (_, None, None) => app.say(Tone::Warning, "this PTX names no source; nvcc does so with -lineinfo"),
    }
}

fn next_file(app: &mut App) {
    let (Some(place), Some(digest)) = (cursor(app), app.inspect.digest()) else { return };
    match digest.first_place_after(place.file) {
        Some(next) if next.file != place.file => go_to(app, next),
        _ => app.say(Tone::Plain, "all of this kernel comes from this file"),
    }
}

fn status(app: &App) -> Option<(Tone, String)> {
    let (place, digest) = (cursor(app)?, app.inspect.digest()?);
    let row = digest.source_row(place);
    let count = counted(row.map_or(0, |row| row.instructions.len()), "instruction");
    Some(match row.and_then(|row| row.findings.first()).map(|&index| &digest.findings[index]) {
        Some(finding) => (finding.sort.tone(), format!("{}; {count}", finding.message)),
        None => (Tone::Plain, format!("{}: {count}", digest.place_name(place))),
    })
}

fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let (Some(digest), Some(cursor)) = (app.inspect.digest(), cursor(app)) else {
        let inner = border(frame, app, Pane::Source, area, "Source", "");
        return waiting(frame, app, inner);
    };
    let (name, lines) = (&digest.report.source_map.files[cursor.file].name, digest.source_lines(cursor.file));
    let last = lines.len() as u32;
    let note = [Some("gutter: instructions".to_owned()), Some(format!("line {} of {last}", cursor.line))];
    let inner = border(frame, app, Pane::Source, area, &format!("Source: {name}"), &notes(note, area.width));
    if cursor.line > last {
        let why = if last == 0 { "was not found beside the PTX" } else { "has changed since it was compiled" };
        return placeholder(
            frame,
            app,
            inner,
            &format!("This code is from line {} of {name}, which {why}.", cursor.line),
        );
    }
    let digits = last.ilog10() as usize + 1;
    let [gutter, text_area] = Layout::horizontal([Length(digits as u16 + 6), Fill(1)]).areas(inner);
    let remarks = |line| remarks(app, digest, Place { line, ..cursor }, text_area.width);

    let moved = |line: u32, by: i64| (i64::from(line) + by).clamp(1, last.into()) as u32;
    let kept = app.inspect.line.map(|_| app.panes.source.top.get());
    let top = scroll(kept, cursor.line, last, inner.height, moved);
    // Remarks take rows too, and must not push the cursor's line or its own out of sight.
    let mut room = usize::from(inner.height);
    let fits = |&line: &u32| room.checked_sub(1 + remarks(line).len()).map(|left| room = left).is_some();
    let top = (top..=cursor.line).rev().take_while(fits).last().unwrap_or(cursor.line);
    app.panes.source.top.set(top);

    let mut rows = inner.rows();
    app.panes.source.sideways.begin_frame();
    for place in (top..=last).map(|line| Place { line, ..cursor }) {
        let Some(row) = rows.next() else { break };
        let count = match digest.source_row(place).map_or(0, |row| row.instructions.len()) {
            0 => String::new(),
            count @ ..1000 => count.to_string(),
            count => format!("{}k", (count / 1000).min(99)),
        };
        let margin = [
            if place == cursor { "▸" } else { " " }.fg(app.theme.accent),
            app.faint(format!("{:>digits$}", place.line)),
            format!(" {count:>3}").fg(app.theme.modifier),
        ];
        put(frame, &mut row.intersection(gutter), [Line::from_iter(margin)]);
        let mut text = Text::new(source_spans(&lines[place.line as usize - 1], &app.theme));
        if app.inspect.search.file == Some(place.file) {
            text.mark_matches(app);
        }
        if area.width < ROOM_FOR_INDENTS {
            text.shrink_indent();
        }
        text.draw(frame, row.intersection(text_area), &app.panes.source.sideways);
        app.spot(row, Spot::Source(place));
        if place == cursor {
            app.mark_chosen(frame, row);
        }
        for (remark, row) in remarks(place.line).into_iter().zip(&mut rows) {
            put(frame, &mut row.intersection(text_area), [remark]);
            app.spot(row, Spot::Source(place));
        }
    }
}

/// The findings of a line, as rows to put under it.
fn remarks(app: &App, digest: &Digest, place: Place, width: u16) -> Vec<Line<'static>> {
    let findings = digest.source_row(place).into_iter().flat_map(|row| &row.findings);
    let rows = findings.map(|&index| &digest.findings[index]).flat_map(|finding| {
        let is_grave = finding.sort < Sort::Stall;
        let colour = if is_grave { app.colour(finding.sort.tone()) } else { app.theme.dim };
        let text = format!("└ {}", finding.message);
        let mut rows = wrapped(&text, width.saturating_sub(2), colour);
        let rest: Vec<Line> = rows.split_off(rows.len().min(if is_grave { FINDING_ROWS } else { 1 }));
        // What has no row of its own runs off the end of the last, where it is cut with a mark.
        if let Some(last) = rows.last_mut() {
            last.extend(rest.into_iter().flat_map(|line| [" ".into()].into_iter().chain(line.spans)));
        }
        rows.iter_mut().skip(1).for_each(|row| row.spans.insert(0, "  ".into()));
        rows
    });
    rows.collect()
}
