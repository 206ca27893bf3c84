//! What each pane shows, and what its words mean.

use crate::tui_explorer::panes::Component;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::tui_explorer::App;
use crate::tui_explorer::view::wrapped;

pub(super) const WIDTH: u16 = 80;
const TERM_WIDTH: u16 = 16;

pub(super) fn lines(app: &App, body: Rect) -> Vec<Line<'static>> {
    let (Component { about, terms, .. }, width) = (app.focus.component(), body.width.min(WIDTH).saturating_sub(4));
    let mut lines = wrapped(about, width, app.theme.text);
    lines.push(Line::default());
    for (term, meaning) in *terms {
        let rows = wrapped(meaning, width.saturating_sub(TERM_WIDTH), app.theme.text);
        for (term, mut row) in [*term].into_iter().chain(std::iter::repeat("")).zip(rows) {
            row.spans.insert(0, format!("{term:<0$}", TERM_WIDTH.into()).bold().fg(app.theme.accent));
            lines.push(row);
        }
    }
    lines
}
