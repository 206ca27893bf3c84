//! What the report panes draw outside themselves: their figures in the top bar, and their overlays.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Span;

use super::overlays::{popup, scrolled};
use super::wrapped;
use crate::tui_explorer::App;
use crate::tui_explorer::inspect::InspectOverlay;

/// The parts of the top bar that follow the file and the chip, while the spec has no mistake.
pub(super) fn headline(app: &App) -> Vec<Span<'static>> {
    let (chip, mut parts) = (app.chip(), Vec::new());
    let Some(report) = app.report() else { return parts };
    if let Some(run) = &report.run {
        parts.push(format!("run: {}", super::run::verdict(run)).fg(app.colour(super::run::tone(run))));
    }
    if app.program().is_some_and(|program| !program.module.target.runs_on(program.chip)) {
        parts.push("does not run on this chip".fg(app.theme.error));
    }
    let more = if report.has_unsized_shared { " + dynamic" } else { "" };
    parts.push(format!("shared {:.1} KB{more}", report.shared_bytes as f64 / 1024.0).into());
    parts.extend(
        (report.target != chip.to_string()).then(|| format!("written for {}", report.target).fg(app.theme.warning)),
    );
    parts.extend(report.launch.iter().map(|guide| format!("{} threads", guide.block[0]).into()));
    parts
}

pub(super) fn overlay(frame: &mut Frame, app: &App, body: Rect, overlay: &InspectOverlay) {
    match overlay {
        InspectOverlay::Text { title, text, scroll } => {
            let width = body.width.min(120);
            let lines = text.lines().flat_map(|line| wrapped(line, width.saturating_sub(4), app.theme.text));
            scrolled(frame, app, body, title, width, lines.collect(), *scroll);
        }
        InspectOverlay::Passes(panel) => {
            let inner = popup(frame, app, body, "Passes", " 1-5 or ←→ Space: switch · a: all or none ");
            super::tuning::passes(frame, app, inner, *panel);
        }
        InspectOverlay::Sass { selected } => {
            let inner = popup(frame, app, body, &format!("SASS for {}", app.chip()), " Enter: go to the PTX ");
            super::sass::draw(frame, app, inner, *selected);
        }
        InspectOverlay::Sweep => {
            let title =
                format!("Sweep on {}: {} of {}", app.chip(), app.inspect.sweep.rows.len(), app.inspect.sweep.total);
            let inner = popup(frame, app, body, &title, " ←→ Space: what to vary · Enter: apply the row ");
            super::tuning::sweep(frame, app, inner);
        }
    }
}
