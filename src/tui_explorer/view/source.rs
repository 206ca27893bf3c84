//! The CUDA or Python that the PTX comes from, with each finding under its line.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::listing::{Text, scroll};
use super::{border, notes, placeholder, put, waiting, wrapped};
use crate::tui_explorer::App;
use crate::tui_explorer::app::Pane;
use crate::tui_explorer::highlight::source_spans;
use crate::tui_explorer::inspect::{Digest, Place, Sort, Spot};

const ROOM_FOR_INDENTS: u16 = 84;
/// The most rows that one finding takes.
const FINDING_ROWS: usize = 2;

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let (Some(digest), Some(cursor)) = (app.inspect.digest(), app.source_place()) else {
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
    let kept = app.inspect.line.map(|_| app.inspect.source_top.get());
    let top = scroll(kept, cursor.line, last, inner.height, moved);
    // Remarks take rows too, and must not push the cursor's line or its own out of sight.
    let mut room = usize::from(inner.height);
    let fits = |&line: &u32| room.checked_sub(1 + remarks(line).len()).map(|left| room = left).is_some();
    let top = (top..=cursor.line).rev().take_while(fits).last().unwrap_or(cursor.line);
    app.inspect.source_top.set(top);

    let mut rows = inner.rows();
    app.inspect.source_sideways.begin_frame();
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
        text.draw(frame, row.intersection(text_area), &app.inspect.source_sideways);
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
