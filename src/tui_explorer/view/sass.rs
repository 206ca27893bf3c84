//! The machine code, with the line of PTX that the chosen instruction stems from.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::listing::steady_window;
use super::{put, put_rows, waiting, wrapped};
use crate::tui_explorer::App;

pub(super) fn draw(frame: &mut Frame, app: &App, mut area: Rect, chosen: usize) {
    let Some((output, sass)) = app.inspect.output.as_ref().and_then(|output| Some((output, output.sass.as_ref()?)))
    else {
        return waiting(frame, app, area);
    };
    let lines = match sass {
        Ok(sass) => &sass.lines,
        Err(why) => {
            let text = wrapped(why, area.width, app.theme.warning);
            return put(frame, &mut area, text);
        }
    };
    let [mut list, mut below] = Layout::vertical([Fill(1), Length(2)]).areas(area);
    let source = lines.get(chosen).and_then(|line| line.ptx_line);
    let row = |index: usize| {
        let line = &lines[index];
        let number = line.ptx_line.map(|number| number.to_string()).unwrap_or_default();
        let address = line.address.map(|address| format!("{address:04x}")).unwrap_or_default();
        let colour = match line.address {
            None => app.theme.label,
            Some(_) if source.is_some() && line.ptx_line == source => app.theme.accent,
            Some(_) => app.theme.text,
        };
        app.row(index == chosen, [app.faint(format!("{number:>5} {address:>5}  ")), line.text.clone().fg(colour)])
    };
    put(frame, &mut list, [Line::from(app.faint("   PTX  addr"))]);
    let visible = steady_window(app, lines.len(), chosen, list.height);
    put_rows(frame, app, &mut list, visible, row);
    let ptx = source.map(|number| {
        let spans = output.code.listing.spans(&output.code.program.ptx, number, &app.theme);
        Line::from_iter([app.faint(format!("{number:>6}"))].into_iter().chain(spans))
    });
    put(frame, &mut below, [app.faint("─".repeat(area.width.into())).into()].into_iter().chain(ptx));
}
