//! The overlays of the report panes.

use crate::tui_explorer::inspect::search;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::overlays::{popup, scrolled};
use super::wrapped;
use crate::tui_explorer::App;
use crate::tui_explorer::inspect::InspectOverlay;

pub(super) fn overlay(frame: &mut Frame, app: &App, body: Rect, overlay: &InspectOverlay) {
    match overlay {
        InspectOverlay::List { list, selected, .. } => super::lists::list(frame, app, body, *list, *selected),
        InspectOverlay::Compare { row } => super::compare::draw(frame, app, body, *row),
        InspectOverlay::Search { .. } => {
            let search = &app.inspect.search;
            let title = if search.file.is_some() { "Search the source" } else { "Search the PTX" };
            let tally = if search.query.is_empty() { String::new() } else { search::tally(app) };
            super::lists::prompt(frame, app, body, title, &search.query, &tally);
        }
        InspectOverlay::GoTo(digits) => {
            super::lists::prompt(
                frame,
                app,
                body,
                "Go to line",
                digits,
                &format!("1 to {}", search::numbered_lines(app)),
            );
        }
        InspectOverlay::Text { title, text, scroll } => {
            let width = body.width.min(120);
            let lines = text.lines().flat_map(|line| wrapped(line, width.saturating_sub(4), app.theme.text));
            scrolled(frame, app, body, title, width, lines.collect(), *scroll);
        }
        InspectOverlay::Passes(panel) => {
            let inner = popup(frame, app, body, "Passes", "");
            super::tuning::passes(frame, app, inner, *panel);
        }
        InspectOverlay::Sass { selected } => {
            let inner = popup(frame, app, body, &format!("SASS for {}", app.chip()), "");
            super::sass::draw(frame, app, inner, *selected);
        }
        InspectOverlay::Launches { selected } => {
            let inner = popup(frame, app, body, "The whole program", "");
            super::launches::draw(frame, app, inner, *selected);
        }
        InspectOverlay::Sweep => {
            let sweep = &app.inspect.sweep;
            let state = if sweep.is_finished() { "" } else { " so far; working..." };
            let title = format!("Sweep on {}: {} of {}{state}", app.chip(), sweep.rows.len(), sweep.total);
            let inner = popup(frame, app, body, &title, " • the spec as it stands ");
            super::tuning::sweep(frame, app, inner);
        }
    }
}
