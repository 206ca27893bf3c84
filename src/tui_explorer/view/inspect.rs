//! What the report panes draw outside themselves: their figures in the top bar, and their overlays.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Span;

use super::overlays::{popup, scrolled};
use super::wrapped;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::inspect::{Choice, InspectOverlay};

/// The parts of the top bar that follow the file and the chip, while the spec has no mistake.
pub(super) fn headline(app: &App) -> Vec<Span<'static>> {
    let (chip, mut parts) = (app.chip(), Vec::new());
    let Some(report) = app.report() else { return parts };
    parts.extend(changes(app));
    if let Some(run) = &report.run {
        // In a narrow window only the first part is seen.
        let tone = super::run::tone(run);
        let place = if tone == Tone::Error { 0 } else { parts.len() };
        parts.insert(place, format!("run: {}", super::run::verdict(run)).fg(app.colour(tone)));
    }
    if app.program().is_some_and(|program| !program.module.target.runs_on(program.chip)) {
        parts.insert(0, "does not run on this chip".fg(app.theme.error));
    }
    let more = if report.has_unsized_shared { " + dynamic" } else { "" };
    parts.push(format!("shared {:.1} KB{more}", report.shared_bytes as f64 / 1024.0).into());
    // The report may still be that of the chip before.
    let target = app.program().filter(|program| program.chip.plain() == chip).map(|it| it.module.target.to_string());
    let target = target.filter(|target| *target != chip.to_string());
    parts.extend(target.map(|target| format!("written for {target}").fg(app.theme.warning)));
    parts.extend(report.launch.iter().map(|guide| format!("{} threads", guide.block[0]).into()));
    parts
}

/// Such as "registers 96 → 128, blocks 3 → 2".
fn changes(app: &App) -> Option<Span<'static>> {
    let news = app.inspect.comparisons().into_iter().filter(|figure| figure.is_news);
    let news: Vec<String> = news.map(|figure| format!("{} {} → {}", figure.name, figure.old, figure.new)).collect();
    let text = match app.inspect.baseline.choice {
        Choice::LastEdit if news.is_empty() => return None,
        Choice::LastEdit => news.join(", "),
        choice if news.is_empty() => format!("baseline: {}", choice.name()),
        choice => format!("from {}: {}", choice.name(), news.join(", ")),
    };
    Some(text.bold())
}

pub(super) fn overlay(frame: &mut Frame, app: &App, body: Rect, overlay: &InspectOverlay) {
    match overlay {
        InspectOverlay::List { list, selected, .. } => super::lists::list(frame, app, body, *list, *selected),
        InspectOverlay::Compare { row } => super::compare::draw(frame, app, body, *row),
        InspectOverlay::Search { .. } => {
            let search = &app.inspect.search;
            let title = if search.file.is_some() { "Search the source" } else { "Search the PTX" };
            let tally = if search.query.is_empty() { String::new() } else { app.search_tally() };
            super::lists::prompt(frame, app, body, title, &search.query, &tally);
        }
        InspectOverlay::GoTo(digits) => {
            super::lists::prompt(frame, app, body, "Go to line", digits, &format!("1 to {}", app.numbered_lines()));
        }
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
