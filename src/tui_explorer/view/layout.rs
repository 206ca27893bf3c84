//! Which panes are shown in a window of some size, and where.

use crate::tui_explorer::panes::Pane::{self, *};
use crate::tui_explorer::panes::{lesson, source};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use crate::tui_explorer::App;

/// The lessons' lines of 39 characters and the cursor behind them, with their numbers and the border.
const SPEC_WIDTH: u16 = 46;
/// What the PTX needs for its gutter and most instructions.
const PTX_WIDTH: u16 = 56;
/// The spec that only names a source file, with its border.
const SHORT_SPEC_HEIGHT: u16 = 6;

/// A lesson's step stands above the other panes.
pub(super) fn split_off_lesson(app: &App, body: Rect) -> [Rect; 2] {
    Layout::vertical([Length(lesson::height(app, body.width).min(body.height * 2 / 5)), Fill(1)]).areas(body)
}

/// Where each visible pane stands, with its border.
pub(crate) fn arrange(app: &App, body: Rect) -> Vec<(Pane, Rect)> {
    let ([lesson, rest], is_small) = (split_off_lesson(app, body), body.width < 60 || body.height < 14);
    let others = match app.zoomed || is_small {
        true if app.focus == Lesson => return vec![(Lesson, body)],
        true => vec![(app.focus, rest)],
        false => arrange_reports(app, rest),
    };
    Some((Lesson, lesson)).filter(|_| lesson.height > 0).into_iter().chain(others).collect()
}

fn arrange_reports(app: &App, body: Rect) -> Vec<(Pane, Rect)> {
    if body.width >= 150 && body.height >= 30 {
        let reports = if body.width >= 190 { 70 } else { 48 };
        let left = if source::is_present(app) || app.edits_source() { (body.width - reports) / 2 } else { SPEC_WIDTH };
        let [left, ptx, right] = Layout::horizontal([Length(left), Fill(1), Length(reports)]).areas(body);
        let shares = if source::is_present(app) && app.focus != Run { [Fill(5), Fill(2)] } else { [Fill(3), Fill(2)] };
        let [inputs, run] = Layout::vertical(shares).areas(left);
        let [registers, banks, schedule] = Layout::vertical([Fill(3), Fill(4), Fill(4)]).areas(right);
        let reports =
            with_focus(app, &[Registers, Banks, Schedule, Run]).into_iter().zip([registers, banks, schedule, run]);
        return spec_and_source(app, inputs).into_iter().chain([(Ptx, ptx)]).chain(reports).collect();
    }
    let is_template = app.named_files.is_empty();
    let needs_width = match app.focus {
        Spec | Source | Lesson => false,
        Ptx => is_template,
        _ => true,
    };
    // A template's spec stays whole, since its values are stepped  from any pane.
    if needs_width && body.width < SPEC_WIDTH + PTX_WIDTH {
        let [upper, lower] = Layout::vertical([Length(body.height.div_ceil(2)), Fill(1)]).areas(body);
        let left = if is_template { SPEC_WIDTH } else { body.width / 2 };
        let [inputs, beside] = Layout::horizontal([Length(left), Fill(1)]).areas(upper);
        let others = [(if app.focus == Ptx { Registers } else { Ptx }, beside), (app.focus, lower)];
        return spec_and_source(app, inputs).into_iter().chain(others).collect();
    }
    let [upper, lower] = Layout::vertical([Fill(3), Fill(2)]).areas(body);
    let left = match app.focus {
        Spec if app.edits_source() => body.width * 2 / 3,
        Spec => SPEC_WIDTH.max(if source::is_present(app) { body.width / 2 } else { 0 }),
        Source => body.width * 3 / 5,
        _ if source::is_present(app) => (body.width / 2).min(body.width - PTX_WIDTH).max(body.width * 3 / 10),
        _ => SPEC_WIDTH.min(body.width - PTX_WIDTH).max(body.width * 3 / 10),
    };
    let [inputs, ptx] = Layout::horizontal([Length(left), Fill(1)]).areas(upper);
    let reports = with_focus(app, &[Registers, Banks, Schedule, Run][..if body.width >= 120 { 4 } else { 3 }]);
    let places =
        Layout::horizontal(reports.iter().map(|&pane| Fill(if pane == app.focus { 5 } else { 3 }))).split(lower);
    let reports = reports.iter().copied().zip(places.iter().copied());
    spec_and_source(app, inputs).into_iter().chain([(Ptx, ptx)]).chain(reports).collect()
}

/// The source takes most of the spec's place, unless a long spec is being written or there is a mistake to show.
fn spec_and_source(app: &App, area: Rect) -> Vec<(Pane, Rect)> {
    if !source::is_present(app) || (app.edits_source() && app.focus != Source) {
        return vec![(Spec, area)];
    } else if app.edits_source() {
        return vec![(Source, area)];
    }
    let (lines, half, is_tall) = (app.editor.lines(), area.height.div_ceil(2), area.height >= 20);
    let wanted = lines.len() - usize::from(lines.len() > 1 && lines[lines.len() - 1].is_empty()) + 2;
    let wanted = u16::try_from(wanted).unwrap_or(u16::MAX);
    let spec = match (app.focus, app.problems.is_empty()) {
        (Spec, true) if wanted <= half => wanted,
        (Spec, _) | (_, false) if is_tall => half,
        (_, true) if is_tall => wanted.min(SHORT_SPEC_HEIGHT),
        (Source, false) => half,
        (Spec, _) | (_, false) => return vec![(Spec, area)],
        (_, true) => return vec![(Source, area)],
    };
    [Spec, Source].into_iter().zip(Layout::vertical([Length(spec), Fill(1)]).areas::<2>(area)).collect()
}

/// A report with no place of its own takes that of the last one while it has the focus.
fn with_focus(app: &App, reports: &[Pane]) -> Vec<Pane> {
    let mut reports = reports.to_vec();
    if !matches!(app.focus, Spec | Source | Ptx | Lesson) && !reports.contains(&app.focus) {
        reports.pop();
        reports.push(app.focus);
    }
    reports
}
