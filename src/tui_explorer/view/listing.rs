//! What the listings of PTX and source share: marking parts of a line, and scrolling.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use crate::tui_explorer::App;
use crate::tui_explorer::inspect::{Change, Sideways, occurrences};

/// The rows that stay in sight above and below the cursor.
const MARGIN: i64 = 3;

/// One line in colours.
pub(crate) struct Text {
    pub(crate) spans: Vec<Span<'static>>,
    pub(crate) plain: String,
}

impl Text {
    pub(crate) fn new(spans: Vec<Span<'static>>) -> Self {
        Self { plain: spans.iter().map(|span| &*span.content).collect(), spans }
    }

    /// Splits the spans so that one starts at this byte, and returns its place.
    fn split(&mut self, mut byte: usize) -> usize {
        for (index, span) in self.spans.iter_mut().enumerate() {
            if byte == 0 {
                return index;
            } else if byte < span.content.len() {
                let rest = Span::styled(span.content.to_mut().split_off(byte), span.style);
                self.spans.insert(index + 1, rest);
                return index + 1;
            }
            byte -= span.content.len();
        }
        self.spans.len()
    }

    pub(crate) fn restyle(&mut self, bytes: Range<usize>, style: Style) {
        let range = self.split(bytes.start)..self.split(bytes.end);
        self.spans[range].iter_mut().for_each(|span| span.style = span.style.patch(style));
    }

    pub(crate) fn mark_matches(&mut self, app: &App) {
        for bytes in occurrences(&self.plain, &app.inspect.search.query) {
            self.restyle(bytes, Style::new().fg(app.theme.warning).reversed());
        }
    }

    /// Leaves one space of each four, and returns how many went.
    pub(crate) fn shrink_indent(&mut self) -> usize {
        let indent = self.plain.len() - self.plain.trim_start_matches(' ').len();
        let cut = indent - indent.div_ceil(4);
        let first = self.split(cut);
        self.spans.drain(..first);
        self.plain.drain(..cut);
        cut
    }

    pub(crate) fn draw(self, frame: &mut Frame, row: Rect, sideways: &Sideways) {
        if row.is_empty() {
            return;
        }
        let (line, columns) = (Line::from(self.spans), sideways.columns);
        let is_cut = sideways.note(line.width(), row.width);
        frame.render_widget(Paragraph::new(line).scroll((0, columns)), row);
        if self.plain.chars().take(columns.into()).any(|c| c != ' ') {
            frame.buffer_mut()[(row.x, row.y)].set_symbol("…");
        }
        if is_cut {
            frame.buffer_mut()[(row.right() - 1, row.y)].set_symbol("…");
        }
    }
}

pub(crate) fn change_mark(app: &App, change: Option<Change>) -> Span<'static> {
    match change {
        None | Some(Change::Same) => " ".into(),
        Some(Change::Added) => "+".fg(app.theme.good).bold(),
        Some(Change::Changed) => "~".fg(app.theme.warning).bold(),
        Some(Change::Removed) => "-".fg(app.theme.error).bold(),
    }
}

/// The first line to show. The text stays where it was for as long as it can, and after a jump the cursor is in the
/// middle. `moved` gives the line so many rows from another.
pub(crate) fn scroll(was: Option<u32>, cursor: u32, last: u32, height: u16, moved: impl Fn(u32, i64) -> u32) -> u32 {
    let rows = i64::from(height.max(1));
    let margin = MARGIN.min((rows - 1) / 2);
    let top = match was.filter(|top| (moved(cursor, 1 - rows - margin)..=moved(cursor, margin)).contains(top)) {
        Some(top) => top.clamp(moved(cursor, margin + 1 - rows), moved(cursor, -margin)),
        None => moved(cursor, -rows / 2),
    };
    top.min(moved(last, 1 - rows))
}

/// The rows of an overlay's long list that fit. They stay for as long as the chosen one is among them, so that a second
/// click meets the same row.
pub(crate) fn steady_window(app: &App, length: usize, chosen: usize, height: u16) -> Range<usize> {
    let rows = usize::from(height);
    let is_near = |was: &usize| (was.saturating_sub(1)..=was + rows).contains(&chosen) && rows > 0;
    let top = match app.inspect.overlay_top.get().filter(is_near) {
        Some(was) => was.clamp((chosen + 1).saturating_sub(rows), chosen).min(length.saturating_sub(rows)),
        None => super::window(length, chosen, height).start,
    };
    app.inspect.overlay_top.set(Some(top));
    top..length.min(top + rows)
}
