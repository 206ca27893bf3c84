//! The list of forms, and the page of the chosen one.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::{grids, placeholder, put, put_rows, window, wrapped};
use crate::shapes::Shape;
use crate::text::counted;
use crate::tui_explorer::App;

use crate::tui_explorer::shapes::ShapeBrowser;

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

    let page = browser.page();
    if let Some(code) = shape.code().filter(|_| browser.shows_code) {
        let texts = [format!("On {}. Enter goes back to the grids.", shape.targets())].into_iter().chain(code);
        let lines =
            texts.flat_map(|text| wrapped(&text, area.width, app.theme.text).into_iter().chain([Line::default()]));
        return put(frame, &mut rest, lines);
    }
    let has_room = area.height > 30;
    let formula = page.grids.get(browser.cursor.grid).and_then(|grid| grid.formula.as_ref());
    let formula = formula.map(|it| if has_room { it.clone() } else { it.replace("element i of thread t: ", "") });
    let code = shape.code().filter(|_| has_room).into_iter().flatten();
    let code = code.flat_map(|text| wrapped(&text, area.width, app.theme.dim).into_iter().take(2));
    grids::draw(frame, app, rest, &page, browser.cursor, formula.map(Line::from).into_iter().chain(code).collect());
}
