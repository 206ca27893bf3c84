//! What lies over the panes: help, the palette, the gallery, and questions about files.

mod help;
mod prompts;
mod terms;

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Constraint::Length;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Padding};

use super::{put, wrapped};
pub(super) use prompts::field;

use crate::tui_explorer::App;
use crate::tui_explorer::app::Overlay;
use crate::tui_explorer::mouse::Target;

const NOTICE_WIDTH: u16 = 80;

pub(super) fn draw(frame: &mut Frame, app: &App, body: Rect) {
    match &app.overlay {
        None => {}
        Some(Overlay::Help { scroll }) => {
            let (width, lines) = help::lines(app, body);
            scrolled(frame, app, body, "Keys", width, lines, *scroll as u16);
        }
        Some(Overlay::Terms { scroll }) => {
            let title = format!("About the {} pane", app.focus.component().name);
            scrolled(frame, app, body, &title, terms::WIDTH, terms::lines(app, body), *scroll as u16);
        }
        Some(Overlay::Palette(palette)) => prompts::palette(frame, app, body, palette),
        Some(Overlay::Prompt(prompt)) => prompts::prompt(frame, app, body, prompt),
        Some(Overlay::Notice { text, scroll, .. }) => scrolled(
            frame,
            app,
            body,
            "The config has a mistake",
            NOTICE_WIDTH,
            notice(app, body, text),
            *scroll as u16,
        ),
        Some(Overlay::Recover(file)) => {
            let text = format!(
                "Edits to {} were not saved last time. They are in\n{}\nEnter restores them, Del discards them, and any other key leaves them for later.",
                app.document.name(),
                file.display()
            );
            let lines = wrapped(&text, body.width.saturating_sub(4), app.theme.text);
            let place = super::lists::foot(body, lines.len() as u16 + 2);
            let mut inner = popup(frame, app, place, "Unsaved edits", "");
            put(frame, &mut inner, lines);
        }
        Some(Overlay::Shapes(browser)) => {
            let inner = popup(frame, app, below_lesson(app, body), "Shapes", "");
            super::shapes::draw(frame, app, inner, browser);
        }
        Some(Overlay::Debugger) => super::debugger::draw(frame, app, below_lesson(app, body)),
        Some(Overlay::Inspect(overlay)) => super::inspect::overlay(frame, app, body, overlay),
        Some(Overlay::Gallery { selected, .. }) => super::gallery::draw(frame, app, body, *selected),
    }
}

/// A lesson's step stays in sight where the picture has room enough without its rows.
fn below_lesson(app: &App, body: Rect) -> Rect {
    const ROOM: u16 = 24;
    Some(super::layout::split_off_lesson(app, body)[1]).filter(|rest| rest.height >= ROOM).unwrap_or(body)
}

pub(super) fn popup(frame: &mut Frame, app: &App, area: Rect, title: &str, note: &str) -> Rect {
    let block = Block::bordered()
        .border_type(BorderType::Thick)
        .border_style(Style::new().fg(app.theme.accent))
        .padding(Padding::horizontal(1));
    let block = block.title(format!(" {title} ").bold()).title_bottom(Line::from(note.to_owned()).right_aligned());
    let inner = block.inner(area);
    app.target(area, Target::Background);
    frame.render_widget(Clear, area);
    frame.render_widget(block.fg(app.theme.text).bg(app.theme.background), area);
    inner
}

pub(super) fn scrolled(
    frame: &mut Frame,
    app: &App,
    body: Rect,
    title: &str,
    width: u16,
    lines: Vec<Line<'static>>,
    scroll: u16,
) {
    let area = body.centered(Length(width), Length(u16::try_from(lines.len() + 2).unwrap_or(u16::MAX)));
    let hidden = lines.len().saturating_sub(area.height.saturating_sub(2).into());
    let mut inner = popup(frame, app, area, title, if usize::from(scroll) < hidden { " ↓ more " } else { "" });
    put(frame, &mut inner, lines.into_iter().skip(hidden.min(scroll.into())));
}

fn notice(app: &App, body: Rect, text: &str) -> Vec<Line<'static>> {
    wrapped(text, body.width.min(NOTICE_WIDTH).saturating_sub(4), app.theme.text)
}

/// How far a popup with these lines can scroll.
fn hidden(app: &App, lines: impl Fn(Rect) -> Vec<Line<'static>>) -> usize {
    let body = super::screen::rows(app.screen)[1];
    lines(body).len().saturating_sub(body.height.saturating_sub(2).into())
}

pub(crate) fn hidden_help(app: &App) -> usize {
    hidden(app, |body| help::lines(app, body).1)
}

pub(crate) fn hidden_terms(app: &App) -> usize {
    hidden(app, |body| terms::lines(app, body))
}

pub(crate) fn hidden_notice(app: &App, text: &str) -> usize {
    hidden(app, |body| notice(app, body, text))
}

/// The item that stands at a place in a list of which `visible` are shown.
pub(crate) fn row_at(list: Rect, mut visible: Range<usize>, at: Position) -> Option<usize> {
    list.contains(at).then(|| visible.nth(usize::from(at.y - list.y)))?
}
