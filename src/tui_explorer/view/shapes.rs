//! A shape's page: its grids, each cell in the colour of the lane that holds it or of the banks that it lies in.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{placeholder, put, put_rows, window, wrapped};
use crate::shapes::{HUES, Page, Picture, Shape};
use crate::text::counted;
use crate::tui_explorer::App;
use crate::tui_explorer::mouse::Target;
use crate::tui_explorer::shapes::ShapeBrowser;

const C: usize = 2;
/// A grid that is wider scrolls, to leave room for the others.
const MOST_SHARED_WIDTH: u16 = 76;
const LEAST_GRID_WIDTH: u16 = 26;
const GAP: u16 = 2;

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect, browser: &ShapeBrowser) {
    let list_height = if area.height > 36 { 7 } else { 1 };
    let [mut top, mut list, mut rest] = Layout::vertical([Length(1), Length(list_height), Fill(1)]).areas(area);
    let listed = browser.listed();
    let filter = if browser.filter.is_empty() {
        app.faint("type to filter: bf16, ldmatrix, swizzle, descriptor, 0x…")
    } else {
        browser.filter.clone().fg(app.theme.warning)
    };
    put(
        frame,
        &mut top,
        [Line::from_iter([format!("{} on {}  ", counted(listed.len(), "form"), browser.chip).into(), filter])],
    );
    let Some(shape) = browser.shape else { return placeholder(frame, app, rest, "No form matches.") };
    let row = |form: Shape| app.row(form.name() == shape.name(), [form.name().into()]);
    match browser.position(&listed).map(|chosen| window(listed.len(), chosen, list.height)) {
        Some(rows) => put_rows(frame, app, &mut list, rows, |index| row(listed[index])),
        None => put(frame, &mut list, [row(shape)]),
    }

    let page = shape.page();
    if let Some(code) = shape.code().filter(|_| browser.shows_code) {
        let texts = [format!("On {}. Enter goes back to the grids.", shape.targets())].into_iter().chain(code);
        let lines =
            texts.flat_map(|text| wrapped(&text, area.width, app.theme.text).into_iter().chain([Line::default()]));
        return put(frame, &mut rest, lines);
    }
    put(frame, &mut rest, page.notes.iter().flat_map(|note| wrapped(note, area.width, app.theme.text)));
    let details = details(app, browser, shape, &page, area);
    let [grids, mut below] = Layout::vertical([Fill(1), Length(details.len() as u16)]).areas(rest);
    put(frame, &mut below, details);
    draw_grids(frame, app, grids, browser, &page);
}

/// All side by side if each can have a fair share of what it wants, and otherwise only the chosen one.
fn draw_grids(frame: &mut Frame, app: &App, area: Rect, browser: &ShapeBrowser, page: &Page) {
    let wanted = |index: &usize| {
        let width = page.grids[*index].picture.as_ref().map_or(0, |picture| {
            let [cell, left] = picture.widths();
            left + cell * picture.size()[1] as usize
        });
        (width as u16).clamp(LEAST_GRID_WIDTH, MOST_SHARED_WIDTH)
    };
    let mut shown: Vec<usize> = (0..page.grids.len()).collect();
    let needed: u16 = shown.iter().map(|index| wanted(index) + GAP).sum();
    if area.width + GAP < if page.is_mma { needed.min(4 * LEAST_GRID_WIDTH - 4) } else { needed } {
        shown.retain(|&index| index == browser.grid);
    }
    let places = Layout::horizontal(shown.iter().map(|index| Fill(wanted(index)))).spacing(GAP).split(area);
    for (&index, mut place) in shown.iter().zip(places.iter().copied()) {
        let (grid, width) = (&page.grids[index], place.width);
        let colour = if index == browser.grid { app.theme.accent } else { app.theme.text };
        match &grid.picture {
            Some(picture) => {
                let others = (shown.len() < page.grids.len())
                    .then(|| app.faint(format!("  ({} of {})", index + 1, page.grids.len())));
                put(
                    frame,
                    &mut place,
                    [Line::from_iter([grid.title.clone().bold().fg(colour)].into_iter().chain(others))],
                );
                draw_picture(frame, app, place, (browser, page), index, picture.as_ref());
            }
            None => put(frame, &mut place, wrapped(&grid.title, width, colour)),
        }
    }
}

fn details(app: &App, browser: &ShapeBrowser, shape: Shape, page: &Page, area: Rect) -> Vec<Line<'static>> {
    let (has_room, [row, column], mut lines) = (area.height > 30, browser.cell, Vec::new());
    let Some(grid) = page.grids.get(browser.grid) else { return lines };
    if let Some(picture) = &grid.picture {
        let is_sum = page.is_mma && browser.grid == C;
        let sources = if is_sum { format!("; from row {row} of A and column {column} of B") } else { String::new() };
        let text = picture.describe(browser.cell) + &sources;
        lines.extend(wrapped(&text, area.width, app.theme.text).into_iter().map(Stylize::bold));
    }
    let formula =
        |formula: &String| if has_room { formula.clone() } else { formula.replace("element i of thread t: ", "") };
    lines.extend(grid.formula.as_ref().map(formula).map(Line::from));
    let code = shape.code().filter(|_| has_room).into_iter().flatten();
    lines.extend(code.flat_map(|text| wrapped(&text, area.width, app.theme.dim).into_iter().take(2)));
    lines
}

fn draw_picture(
    frame: &mut Frame,
    app: &App,
    mut area: Rect,
    (browser, page): (&ShapeBrowser, &Page),
    index: usize,
    picture: &dyn Picture,
) {
    let theme = &app.theme;
    let colours: [_; HUES as usize] =
        [theme.error, theme.warning, theme.label, theme.good, theme.r#type, theme.accent, theme.directive, theme.text];
    let (size, [width, left]) = (picture.size(), picture.widths());
    // While a cell of C is chosen, A and B show the row and the column that feed it.
    let is_source = page.is_mma && browser.grid == C && index != C;
    let centre =
        |axis: usize| if index == browser.grid || (is_source && axis == index) { browser.cell[axis] } else { 0 };
    let columns = window(size[1] as usize, centre(1) as usize, area.width.saturating_sub(left as u16) / width as u16);
    // One column more than fits, so that `put` marks the cut.
    let columns = columns.start as u32..(columns.end as u32 + 1).min(size[1]);
    let headings = columns.clone().map(|column| Some(format!("{:>width$}", picture.heading(1, column)?)));
    put(
        frame,
        &mut area,
        headings.collect::<Option<String>>().map(|text| app.faint(format!("{:left$}{text}", "")).into()),
    );

    let chosen = browser.group(page);
    let cell = |at: [u32; 2]| -> Span<'static> {
        let cell = picture.cell(at);
        let label = cell.as_ref().map_or("·", |cell| &cell.label);
        let is_cursor = index == browser.grid && at == browser.cell;
        let text = format!("{:>width$}", if is_cursor { format!("▸{label}") } else { label.to_owned() });
        let span = text.fg(cell.as_ref().map_or(theme.dim, |cell| colours[cell.hue as usize]));
        match cell {
            _ if is_source && at[index] == browser.cell[index] => span.bg(theme.selection).underlined(),
            Some(cell) if !is_source && Some(cell.group) == chosen => span.reversed(),
            _ => span,
        }
    };
    let rows = window(size[0] as usize, centre(0) as usize, area.height);
    for (row, place) in rows.clone().zip(area.rows()) {
        for (column, x) in columns.clone().zip((place.x.saturating_add(left as u16)..place.right()).step_by(width)) {
            app.target(Rect { x, width: width as u16, ..place }, Target::Cell(index, [row as u32, column]));
        }
    }
    let rows = rows.map(|row| {
        let heading = app.faint(format!("{:left$}", picture.heading(0, row as u32).unwrap_or_default()));
        Line::from_iter([heading].into_iter().chain(columns.clone().map(|column| cell([row as u32, column]))))
    });
    put(frame, &mut area, rows);
}
