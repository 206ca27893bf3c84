//! A tensor instruction's matrices, each cell coloured by the lane that holds it.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{placeholder, put, window, wrapped};
use crate::layout::Fragment;
use crate::shapes::Shape;
use crate::tui_explorer::App;
use crate::tui_explorer::shapes::ShapeBrowser;

const C: usize = 2;
const LEAST_GRID_WIDTH: u16 = 26;

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect, browser: &ShapeBrowser) {
    let list_height = if area.height > 36 { 7 } else { 1 };
    let [mut top, mut list, rest] = Layout::vertical([Length(1), Length(list_height), Fill(1)]).areas(area);
    let listed = browser.listed();
    let filter = if browser.filter.is_empty() {
        app.faint("type to filter")
    } else {
        browser.filter.clone().fg(app.theme.warning)
    };
    put(frame, &mut top, [Line::from_iter([format!("{} forms on {}  ", listed.len(), browser.chip).into(), filter])]);
    let Some(shape) = browser.shape else { return placeholder(frame, app, rest, "No form matches.") };
    let rows = match listed.iter().position(|other| other.name() == shape.name()) {
        Some(chosen) => listed[window(listed.len(), chosen, list.height)].to_vec(),
        None => vec![shape],
    };
    put(frame, &mut list, rows.into_iter().map(|row| app.row(row.name() == shape.name(), [row.name().into()])));

    let details = details(app, browser, shape, area.width, area.height > 30);
    let [grids, mut below] = Layout::vertical([Fill(1), Length(details.len() as u16)]).areas(rest);
    put(frame, &mut below, details);
    let shown: Vec<usize> = if grids.width >= 3 * LEAST_GRID_WIDTH + 20 { vec![0, 1, C] } else { vec![browser.matrix] };
    let wanted =
        |&matrix: &usize| shape.grids()[matrix].fragment.map_or(8, |fragment| fragment.size()[1].clamp(8, 24) as u16);
    let places = Layout::horizontal(shown.iter().map(|matrix| Fill(wanted(matrix)))).spacing(2).split(grids);
    for (&matrix, mut place) in shown.iter().zip(places.iter().copied()) {
        let (grid, width) = (shape.grids()[matrix], place.width);
        let colour = if matrix == browser.matrix { app.theme.accent } else { app.theme.text };
        match grid.fragment {
            Ok(fragment) => {
                put(frame, &mut place, [Line::from(grid.title().bold().fg(colour))]);
                draw_grid(frame, app, place, browser, matrix, fragment);
            }
            Err(_) => put(frame, &mut place, wrapped(&grid.title(), width, colour)),
        }
    }
}

fn details(app: &App, browser: &ShapeBrowser, shape: Shape, width: u16, has_room: bool) -> Vec<Line<'static>> {
    let (grid, [row, column]) = (shape.grids()[browser.matrix], browser.cell);
    let sources =
        if browser.matrix == C { format!("; from row {row} of A and column {column} of B") } else { String::new() };
    let mut lines =
        Vec::from_iter(grid.describe_cell(browser.cell).map(|text| Line::from(format!("{text}{sources}").bold())));
    lines
        .extend(grid.formula().map(|formula| {
            Line::from(if has_room { formula } else { formula.replace("element i of thread t: ", "") })
        }));
    if has_room {
        lines.extend(
            [shape.ptx(), shape.rust()].iter().flat_map(|text| wrapped(text, width, app.theme.dim).into_iter().take(2)),
        );
    }
    lines
}

fn draw_grid(frame: &mut Frame, app: &App, mut area: Rect, browser: &ShapeBrowser, matrix: usize, fragment: Fragment) {
    let theme = &app.theme;
    let colours =
        [theme.error, theme.warning, theme.label, theme.good, theme.r#type, theme.accent, theme.directive, theme.text];
    let (size, width) = (fragment.size(), if fragment.threads() > 100 { 4 } else { 3 });
    // The row of A and the column of B that feed the chosen cell of C.
    let feeds = |cell: [u32; 2]| browser.matrix == C && matrix != C && cell[matrix] == browser.cell[matrix];
    let centre = |axis: usize| {
        if matrix == browser.matrix || (browser.matrix == C && axis == matrix) { browser.cell[axis] } else { 0 }
    };
    let rows = window(size[0] as usize, centre(0) as usize, area.height);
    let columns = window(size[1] as usize, centre(1) as usize, area.width / width as u16);
    let chosen_thread = browser.thread();
    let cell = |cell: [u32; 2]| -> Span<'static> {
        let thread = fragment.owner(cell[0], cell[1]).0;
        let is_cursor = matrix == browser.matrix && cell == browser.cell;
        let text = if is_cursor { format!("▸{thread:>0$}", width - 1) } else { format!("{thread:>width$}") };
        let span = text.fg(colours[thread as usize % 32 / 4]);
        match (Some(thread) == chosen_thread && (browser.matrix != C || matrix == C), feeds(cell)) {
            (true, _) => span.reversed(),
            (_, true) => span.bg(theme.selection).underlined(),
            _ => span,
        }
    };
    // One column more than fits, so that `put` marks the cut.
    let columns = columns.start..(columns.end + 1).min(size[1] as usize);
    put(
        frame,
        &mut area,
        rows.map(|row| Line::from_iter(columns.clone().map(|column| cell([row as u32, column as u32])))),
    );
}
