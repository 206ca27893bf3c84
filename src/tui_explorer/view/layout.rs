//! Which panes are shown in a window of some size, and where.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use crate::tui_explorer::App;
use crate::tui_explorer::app::Pane::{self, Banks, Ptx, Registers, Run, Schedule, Source, Spec};

/// The lessons' lines of 39 characters and the cursor behind them, with their numbers and the border.
const SPEC_WIDTH: u16 = 46;
/// What the PTX needs for its gutter and most instructions.
const PTX_WIDTH: u16 = 56;
/// The spec that only names a source file.
const SHORT_SPEC_HEIGHT: u16 = 4;

/// Where each visible pane stands, with its border.
pub(in crate::tui_explorer) fn arrange(app: &App, body: Rect) -> Vec<(Pane, Rect)> {
    if app.zoomed || body.width < 60 || body.height < 14 {
        return vec![(app.focus, body)];
    }
    if body.width >= 150 && body.height >= 30 {
        let reports = if body.width >= 190 { 70 } else { 48 };
        let left = if app.has_source() { (body.width - reports) / 2 } else { SPEC_WIDTH };
        let [left, ptx, right] = Layout::horizontal([Length(left), Fill(1), Length(reports)]).areas(body);
        let shares = if app.has_source() && app.focus != Run { [Fill(5), Fill(2)] } else { [Fill(3), Fill(2)] };
        let [inputs, run] = Layout::vertical(shares).areas(left);
        let [registers, banks, schedule] = Layout::vertical([Fill(3), Fill(4), Fill(4)]).areas(right);
        let others = [(Ptx, ptx), (Registers, registers), (Banks, banks), (Schedule, schedule), (Run, run)];
        return spec_and_source(app, inputs).into_iter().chain(others).collect();
    }
    let [upper, lower] = Layout::vertical([Fill(3), Fill(2)]).areas(body);
    let left = match app.focus {
        Spec => SPEC_WIDTH.max(if app.has_source() { body.width / 2 } else { 0 }),
        Source => body.width * 3 / 5,
        _ if app.has_source() => (body.width / 2).min(body.width - PTX_WIDTH).max(body.width * 3 / 10),
        _ => SPEC_WIDTH.min(body.width - PTX_WIDTH).max(body.width * 3 / 10),
    };
    let [inputs, ptx] = Layout::horizontal([Length(left), Fill(1)]).areas(upper);
    // Where there is no room for all, the run takes the schedule's place while it has the focus.
    let reports: &[Pane] = match (body.width >= 120, app.focus) {
        (true, _) => &[Registers, Banks, Schedule, Run],
        (false, Run) => &[Registers, Banks, Run],
        (false, _) => &[Registers, Banks, Schedule],
    };
    let places =
        Layout::horizontal(reports.iter().map(|&pane| Fill(if pane == app.focus { 5 } else { 3 }))).split(lower);
    let reports = reports.iter().copied().zip(places.iter().copied());
    spec_and_source(app, inputs).into_iter().chain([(Ptx, ptx)]).chain(reports).collect()
}

/// The source takes most of the spec's place, unless the spec is being written or has a mistake to show.
fn spec_and_source(app: &App, area: Rect) -> Vec<(Pane, Rect)> {
    if !app.has_source() {
        return vec![(Spec, area)];
    }
    let is_written = app.focus == Spec && (!app.document.is_draft || app.is_modified());
    let spec = match (is_written || !app.problems.is_empty(), area.height >= 20) {
        (true, false) if app.focus != Source => return vec![(Spec, area)],
        (true, true) => area.height / 2,
        (_, false) if app.focus != Spec => return vec![(Source, area)],
        _ => SHORT_SPEC_HEIGHT,
    };
    [Spec, Source].into_iter().zip(Layout::vertical([Length(spec), Fill(1)]).areas::<2>(area)).collect()
}
