//! The overlays that take a line of text: the command palette, and the question for a file's name.

use ratatui::Frame;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::popup;
use crate::tui_explorer::App;
use crate::tui_explorer::field::Field;
use crate::tui_explorer::palette::Palette;
use crate::tui_explorer::prompt::{Prompt, Purpose};
use crate::tui_explorer::view::{put, put_rows, window, wrapped};

/// The text with its cursor, cut at the left if it is too long.
pub(in crate::tui_explorer::view) fn field(app: &App, field: &Field, width: u16) -> Line<'static> {
    let mut before = field.before.as_str();
    before = &before[before.ceil_char_boundary(before.len().saturating_sub(4 * usize::from(width)))..];
    while Span::raw(before).width() + 4 > width.into() && !before.is_empty() {
        before = &before[before.ceil_char_boundary(1)..];
    }
    let (under, after) = field.after.split_at(field.after.ceil_char_boundary(1));
    let mark = if before.len() < field.before.len() { "… " } else { "> " }.fg(app.theme.accent);
    Line::from_iter([mark, before.to_owned().into(), format!("{under:1}").reversed(), after.to_owned().into()])
}

pub(super) fn palette(frame: &mut Frame, app: &App, body: Rect, palette: &Palette) {
    let (place, matches) = (body.centered(Length(104), Length(24)), palette.matches(&app.keymap));
    let note = matches.get(palette.selected).map_or(" no action has these words ".to_owned(), |(binding, _)| {
        format!(" {} · {} of {} ", binding.action, palette.selected + 1, matches.len())
    });
    let mut inner = popup(frame, app, place, "Commands", &note);
    let width = inner.width;
    let row = |index: usize| {
        let (binding, keys) = matches[index];
        let key = keys.iter().min_by_key(|key| key.typed().is_some()).map(ToString::to_string).unwrap_or_default();
        let name = if width >= 100 { binding.action } else { "" };
        let spans = [
            format!(" {key:<11}").bold().fg(app.theme.accent),
            format!("{:<62}", binding.help).into(),
            app.faint(name),
        ];
        app.row(index == palette.selected, spans.into_iter().filter(|span| !span.content.is_empty()))
    };
    put(frame, &mut inner, [field(app, &palette.query, width)]);
    let visible = window(matches.len(), palette.selected, inner.height);
    put_rows(frame, app, &mut inner, visible, row);
}

pub(super) fn prompt(frame: &mut Frame, app: &App, body: Rect, prompt: &Prompt) {
    let title = match prompt.purpose {
        Purpose::Export(export) => format!("Export {} to", export.name()),
        Purpose::SaveAs => "Save the spec as".to_owned(),
        Purpose::Open => "Open a spec, a PTX file or a CUDA file".to_owned(),
    };
    let width = body.width.min(80).saturating_sub(4);
    let mut lines = vec![field(app, &prompt.name, width)];
    lines.extend(prompt.objection.iter().flat_map(|text| wrapped(&format!("! {text}"), width, app.theme.warning)));
    let mut inner = popup(frame, app, body.centered(Length(80), Length(lines.len() as u16 + 2)), &title, "");
    put(frame, &mut inner, lines);
}
