//! The whole screen: the bars, the panes between them, and what lies over those.

use crate::tui_explorer::panes::spec;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::widgets::Block;

use super::{bars, overlays, put, top_bar};
use crate::text::is_unprintable;
use crate::tui_explorer::App;

/// The top bar, the room for the panes, the status line and the hint line.
pub(crate) fn rows(screen: Rect) -> [Rect; 4] {
    Layout::vertical([Length(1), Fill(1), Length(1), Length(1)]).areas(screen)
}

pub(crate) fn draw(frame: &mut Frame, app: &App) {
    frame.render_widget(Block::new().fg(app.theme.text).bg(app.theme.background), frame.area());
    let [mut top, body, status, hints] = rows(frame.area());
    super::draw_panes(frame, app, body);
    overlays::draw(frame, app, body);
    let headline = top_bar::line(app, top.width).bg(app.theme.selection);
    put(frame, &mut top, [headline]);
    bars::draw(frame, app, [status, hints]);
    spec::view::menu(frame, app, body);
    app.depth.fit(frame.buffer_mut(), &app.theme);
    // Whatever a file holds, the terminal gets only text.
    for cell in frame.buffer_mut().content.iter_mut().filter(|cell| cell.symbol().contains(is_unprintable)) {
        cell.set_symbol("\u{fffd}");
    }
}
