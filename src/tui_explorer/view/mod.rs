//! Draws the app. Nothing here changes it, but for noting where things were drawn.

pub(crate) mod bars;
mod compare;
mod debugger;
mod gallery;
mod grids;
mod inspect;
mod launches;
mod layout;
pub(crate) mod listing;
mod lists;
pub(crate) mod overlays;
mod sass;
pub(crate) mod screen;
mod shapes;
pub(crate) mod top_bar;
mod tuning;

use crate::tui_explorer::panes::Pane;
use std::ops::Range;

pub(crate) use layout::arrange;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph, Wrap};

use super::App;
use super::app::Tone;
use super::inspect::Spot;
use super::mouse::Target;

fn draw_panes(frame: &mut Frame, app: &App, body: Rect) {
    app.inspect.spots.borrow_mut().clear();
    app.targets.borrow_mut().clear();
    for (pane, area) in arrange(app, body) {
        (pane.component().draw)(frame, app, area);
    }
}

impl App {
    pub(crate) fn colour(&self, tone: Tone) -> Color {
        match tone {
            Tone::Plain => self.theme.text,
            Tone::Good => self.theme.good,
            Tone::Warning => self.theme.warning,
            Tone::Error => self.theme.error,
        }
    }

    pub(crate) fn faint(&self, text: impl Into<String>) -> Span<'static> {
        text.into().fg(self.theme.dim)
    }

    pub(crate) fn spot(&self, area: Rect, spot: Spot) {
        self.inspect.spots.borrow_mut().push((area, spot));
    }

    pub(crate) fn target(&self, area: Rect, target: Target) {
        self.targets.borrow_mut().push((area, target));
    }

    pub(crate) fn mark_chosen(&self, frame: &mut Frame, row: Rect) {
        frame.buffer_mut().set_style(row, Style::new().bg(self.theme.selection));
    }

    /// A row of a list. The chosen one has a mark as well as a colour.
    pub(crate) fn row(&self, is_chosen: bool, spans: impl IntoIterator<Item = Span<'static>>) -> Line<'static> {
        let mark = if is_chosen { "▸" } else { " " }.fg(self.theme.accent);
        let line = Line::from_iter([mark].into_iter().chain(spans));
        if is_chosen { line.bg(self.theme.selection) } else { line }
    }
}

/// Draws a pane's border, and returns the room within it. `note` says how its figures are known.
pub(crate) fn border(frame: &mut Frame, app: &App, pane: Pane, area: Rect, title: &str, note: &str) -> Rect {
    let (has_focus, is_stale) =
        (app.focus == pane, pane != Pane::Spec && !app.problems.is_empty() && app.inspect.output.is_some());
    let colour = if has_focus { app.theme.accent } else { app.theme.border };
    let is_updating = !matches!(pane, Pane::Spec | Pane::Ptx) && app.inspect.awaits_long_report();
    let state = [(is_stale, "(stale) "), (is_updating, "(updating) ")].into_iter().find(|&(holds, _)| holds);
    let state = state.map_or("", |(_, word)| word);
    // The title gives way to the state, and to the corners and a space on each side.
    let room = usize::from(area.width).saturating_sub(state.len() + 4).max(1);
    let title = if title.chars().count() > room { format!(" {title:.0$}… ", room - 1) } else { format!(" {title} ") };
    let heading =
        vec![title.bold().fg(if has_focus { app.theme.accent } else { app.theme.text }), state.fg(app.theme.warning)];
    let mut block = Block::bordered()
        .border_type(if has_focus { BorderType::Thick } else { BorderType::Rounded })
        .border_style(Style::new().fg(colour));
    if !note.is_empty() && note.chars().count() + 4 <= area.width.into() {
        block = block.title_bottom(Line::from(app.faint(format!(" {note} "))).right_aligned());
    }
    let inner = block.inner(area);
    frame.render_widget(block.title(Line::from(heading)), area);
    inner
}

/// Draws lines at the top of `area`, and takes their room off it.
pub(crate) fn put(frame: &mut Frame, area: &mut Rect, lines: impl IntoIterator<Item = Line<'static>>) {
    for line in lines.into_iter().take(area.height.into()) {
        let is_cut = line.width() > area.width.into() && area.width > 0;
        frame.render_widget(line, Rect { height: 1, ..*area });
        if is_cut {
            frame.buffer_mut()[(area.right() - 1, area.y)].set_symbol("…");
        }
        (area.y, area.height) = (area.y + 1, area.height - 1);
    }
}

/// As `put`, for rows that lead to a line of PTX when they are clicked.
pub(crate) fn put_linked(
    frame: &mut Frame,
    app: &App,
    area: &mut Rect,
    rows: impl IntoIterator<Item = (u32, Line<'static>)>,
) {
    for (line, row) in rows.into_iter().take(area.height.into()) {
        app.spot(Rect { height: 1, ..*area }, Spot::Line(line));
        put(frame, area, [row]);
    }
}

/// As `put`, for the rows of an overlay's list, which a click chooses.
pub(crate) fn put_rows(
    frame: &mut Frame,
    app: &App,
    area: &mut Rect,
    rows: Range<usize>,
    row: impl Fn(usize) -> Line<'static>,
) {
    for index in rows.take(area.height.into()) {
        app.target(Rect { height: 1, ..*area }, Target::Row(index));
        put(frame, area, [row(index)]);
    }
}

/// As many of the last parts as fit in the border of a pane so wide.
pub(crate) fn notes(parts: impl IntoIterator<Item = Option<String>>, width: u16) -> String {
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    let mut notes = (0..parts.len()).map(|first| parts[first..].join(" · "));
    notes.find(|note| note.chars().count() + 4 <= width.into()).unwrap_or_default()
}

/// Breaks text at spaces, and within words that are longer than a line.
pub(crate) fn wrapped(text: &str, width: u16, colour: Color) -> Vec<Line<'static>> {
    textwrap::wrap(text, usize::from(width.max(1)))
        .into_iter()
        .map(|line| Line::from(line.into_owned().fg(colour)))
        .collect()
}

/// The sentence with which a pane begins.
pub(crate) fn opening(sentence: &str, width: u16, colour: Color) -> Vec<Line<'static>> {
    wrapped(sentence, width, colour).into_iter().map(Stylize::bold).collect()
}

pub(crate) fn placeholder(frame: &mut Frame, app: &App, area: Rect, text: &str) {
    frame.render_widget(Paragraph::new(app.faint(text)).wrap(Wrap { trim: true }), area);
}

/// What a pane says while it has nothing to show.
pub(crate) fn waiting(frame: &mut Frame, app: &App, area: Rect) {
    placeholder(
        frame,
        app,
        area,
        if app.problems.is_empty() { "working..." } else { "nothing yet: there is a mistake to mend" },
    );
}

/// The rows of a list that fit, with the chosen one in the middle where that is possible.
pub(crate) fn window(length: usize, chosen: usize, height: u16) -> Range<usize> {
    let start = chosen.saturating_sub(usize::from(height) / 2).min(length.saturating_sub(height.into()));
    start..length.min(start + usize::from(height))
}
