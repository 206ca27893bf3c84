//! A page's grids, each cell in the colour of the lane that holds it or of the banks that it lies in.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{put, window, wrapped};
use crate::shapes::{Cursor, HUES, Mark, Page, Picture};
use crate::tui_explorer::App;
use crate::tui_explorer::mouse::Target;

/// A grid that is wider scrolls, to leave room for the others.
const MOST_SHARED_WIDTH: u16 = 104;
const LEAST_GRID_WIDTH: u16 = 26;
/// Four grids stand in two rows from this height on.
const TWO_ROWS: u16 = 24;
const GAP: u16 = 2;

/// With its notes above, and below it the words for the cursor's cell and then `more`.
pub(super) fn draw(
    frame: &mut Frame,
    app: &App,
    mut area: Rect,
    page: &Page,
    cursor: Cursor,
    more: Vec<Line<'static>>,
) {
    let (width, cursor) = (area.width, page.moved(cursor, [0; 2]));
    put(frame, &mut area, page.notes.iter().flat_map(|note| wrapped(note, width, app.theme.text)));
    let described =
        page.picture(cursor.grid).map(|picture| wrapped(&picture.describe(cursor.cell), width, app.theme.text));
    let mut details: Vec<_> =
        described.into_iter().flatten().take((area.height / 3).max(2).into()).map(Stylize::bold).collect();
    details.extend(more);
    let [grids, mut below] = Layout::vertical([Fill(1), Length(details.len() as u16)]).areas(area);
    put(frame, &mut below, details);
    for (index, place, is_alone) in arrange(grids, page, cursor) {
        let (grid, mut place) = (&page.grids[index], place);
        let colour = if index == cursor.grid { app.theme.accent } else { app.theme.text };
        match page.picture(index) {
            Some(picture) => {
                let others = is_alone.then(|| app.faint(format!("  ({} of {})", index + 1, page.grids.len())));
                put(
                    frame,
                    &mut place,
                    [Line::from_iter([grid.title.clone().bold().fg(colour)].into_iter().chain(others))],
                );
                draw_picture(frame, app, place, (page, cursor), index, picture);
            }
            None => {
                let lines = wrapped(&grid.title, place.width, colour);
                put(frame, &mut place, lines);
            }
        }
    }
}

/// All grids if each can have a fair share of what it wants, and otherwise only the chosen one.
fn arrange(area: Rect, page: &Page, cursor: Cursor) -> Vec<(usize, Rect, bool)> {
    let wanted = |index: &usize| {
        let width = page.picture(*index).map_or(0, |picture| {
            let [cell, left] = picture.widths();
            left + cell * picture.size()[1] as usize
        });
        width.clamp(LEAST_GRID_WIDTH.into(), MOST_SHARED_WIDTH.into()) as u16
    };
    let all: Vec<usize> = (0..page.grids.len()).collect();
    let in_row = if all.len() == 4 && area.height >= TWO_ROWS { 2 } else { all.len().max(1) };
    let needed =
        all.chunks(in_row).map(|row| row.iter().map(|index| wanted(index) + GAP).sum::<u16>()).max().unwrap_or(0);
    if area.width + GAP < if page.is_mma { needed.min((in_row as u16 + 1) * (LEAST_GRID_WIDTH - 1)) } else { needed } {
        return all.iter().filter(|&&index| index == cursor.grid).map(|&index| (index, area, all.len() > 1)).collect();
    }
    let bands = Layout::vertical(all.chunks(in_row).map(|_| Fill(1))).split(area);
    let placed = all.chunks(in_row).zip(bands.iter()).flat_map(|(row, &band)| {
        let places = Layout::horizontal(row.iter().map(|index| Fill(wanted(index)))).spacing(GAP).split(band);
        row.iter().zip(places.to_vec()).map(|(&index, place)| (index, place, false))
    });
    placed.collect()
}

fn draw_picture(
    frame: &mut Frame,
    app: &App,
    mut area: Rect,
    (page, cursor): (&Page, Cursor),
    index: usize,
    picture: &dyn Picture,
) {
    let theme = &app.theme;
    let colours: [_; HUES as usize] =
        [theme.error, theme.warning, theme.label, theme.good, theme.r#type, theme.accent, theme.directive, theme.text];
    let (size, [width, left], linked) = (picture.size(), picture.widths(), page.linked(cursor, index));
    let centre =
        if index == cursor.grid { cursor.cell } else { linked.unwrap_or_default().map(|line| line.unwrap_or(0)) };
    let fitting = area.width.saturating_sub(left as u16) / width as u16;
    let columns = window(size[1] as usize, centre[1] as usize, fitting);
    let (columns, is_cut) = (columns.start as u32..columns.end as u32, columns.end < size[1] as usize);
    let mut headings = String::new();
    for (end, column) in (left + width..).step_by(width).zip(columns.clone()) {
        let heading = picture.heading(1, column);
        if end > headings.len() + heading.len() && (heading.len() < width || column % 4 == 0) {
            headings += &format!("{heading:>0$}", end - headings.len());
        }
    }
    put(frame, &mut area, [Line::from(app.faint(headings + if is_cut { "…" } else { "" }))]);

    let chosen = page.group(cursor).filter(|_| linked.is_none());
    let cell = |at: [u32; 2]| -> Span<'static> {
        let (cell, mark) = (picture.cell(at), picture.mark(at));
        let label = cell.as_ref().map_or("·", |cell| &cell.label);
        let is_cursor = cursor == Cursor { grid: index, cell: at };
        let text = format!("{:>width$}", if is_cursor { format!("▸{label}") } else { label.to_owned() });
        let span = match (mark, &cell) {
            (Mark::Bad, _) => text.fg(theme.error).bold(),
            (Mark::Idle, _) | (_, None) => text.fg(theme.dim),
            (Mark::Touched, Some(cell)) => text.fg(colours[cell.hue as usize]).bg(theme.selection).bold().underlined(),
            (Mark::Plain, Some(cell)) => text.fg(colours[cell.hue as usize]),
        };
        match cell {
            _ if page.is_linked(cursor, index, at) => span.bg(theme.selection).underlined(),
            Some(cell) if Some(cell.group) == chosen => span.reversed(),
            _ => span,
        }
    };
    let rows = window(size[0] as usize, centre[0] as usize, area.height);
    for (row, place) in rows.clone().zip(area.rows()) {
        for (column, x) in columns.clone().zip((place.x.saturating_add(left as u16)..place.right()).step_by(width)) {
            app.target(Rect { x, width: width as u16, ..place }, Target::Cell(index, [row as u32, column]));
        }
    }
    let last = rows.end.checked_sub(1).filter(|_| rows.end < size[0] as usize);
    let rows = rows.map(|row| {
        let more = if Some(row) == last { '↓' } else { ' ' };
        let heading = app.faint(format!("{:1$}{more}", picture.heading(0, row as u32), left - 1));
        Line::from_iter([heading].into_iter().chain(columns.clone().map(|column| cell([row as u32, column]))))
    });
    put(frame, &mut area, rows);
}
