//! The editor, and below it the spec's mistakes or the values that the cursor's parameter can take.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::{border, put, wrapped};
use crate::tui_explorer::App;
use crate::tui_explorer::app::Pane;

/// Below this the pane keeps all of its rows for the text, unless there is a mistake to show.
const ROOM_FOR_HELP: u16 = 16;

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let note = if app.document.is_draft { "not saved yet" } else { "" };
    let inner = border(frame, app, Pane::Spec, area, "Spec", note);
    let mut notes = notes(app, inner);
    notes.truncate(usize::from(inner.height / 2));
    if !notes.is_empty() {
        notes.insert(0, Line::from(app.faint("─".repeat(inner.width.into()))));
    }
    let [text, mut below] = Layout::vertical([Fill(1), Length(notes.len() as u16)]).areas(inner);
    if !text.is_empty() {
        frame.render_widget(&app.editor.area, text);
    }
    put(frame, &mut below, notes);
}

fn notes(app: &App, room: Rect) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for problem in app.problems.iter().map(|problem| &problem.diagnostic) {
        let place = if problem.span.line > 0 { format!("line {}: ", problem.span.line) } else { String::new() };
        lines.extend(wrapped(&format!("{place}{}", problem.message), room.width, app.theme.error));
        lines.extend(problem.help.iter().flat_map(|help| wrapped(help, room.width, app.theme.text)));
    }
    match &app.knob {
        Some(knob) if lines.is_empty() && room.height >= ROOM_FOR_HELP => {
            wrapped(&format!("{}: {}", knob.param.name, knob.param.allowed()), room.width, app.theme.dim)
        }
        _ => lines,
    }
}
