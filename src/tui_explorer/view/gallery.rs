//! The gallery: what the product is, and its lessons and samples by section.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::overlays::popup;
use super::{put, put_rows, window, wrapped};
use crate::spec::lesson::steps;
use crate::spec::samples::title;
use crate::text::counted;
use crate::tui_explorer::App;

const ABOUT: &str = "Edit a GPU kernel and see at once its PTX, registers, bank conflicts and results, for any NVIDIA \
                     chip. It runs on the CPU: you need no GPU.";
/// From this width on, the chosen one is shown beside the list.
const WIDE: u16 = 116;
const LIST_WIDTH: u16 = 74;

pub(super) fn draw(frame: &mut Frame, app: &App, body: Rect, selected: usize) {
    let items = &app.gallery;
    let mut inner = popup(frame, app, body, "oxiptx", &format!(" {} of {} ", selected + 1, items.len()));
    let about = wrapped(ABOUT, inner.width, app.theme.text);
    put(frame, &mut inner, about);
    // A section's heading has no item.
    let starts_section = |index: usize| index == 0 || items[index - 1].section != items[index].section;
    let rows: Vec<_> = (0..items.len())
        .flat_map(|index| [(index, true), (index, false)].into_iter().skip(usize::from(!starts_section(index))))
        .collect();
    let [mut list, mut preview] = match inner.width >= WIDE {
        true => Layout::horizontal([Length(LIST_WIDTH), Fill(1)]).spacing(2).areas(inner),
        false => {
            Layout::vertical([Length((rows.len() as u16).min(inner.height.saturating_sub(3))), Fill(1)]).areas(inner)
        }
    };
    let (width, chosen) = (
        items.iter().map(|item| stem(&item.document.name()).chars().count()).max().unwrap_or(0).min(30),
        rows.iter().position(|&row| row == (selected, false)),
    );
    for &(index, is_heading) in &rows[window(rows.len(), chosen.unwrap_or(0), list.height)] {
        let (item, name) = (&items[index], items[index].document.name());
        let start = (index == 0).then(|| "  ← start here".bold().fg(app.theme.good));
        let spans = [format!(" {:<width$}  ", stem(&name)).bold(), title(&item.document.saved).to_owned().into()];
        match is_heading {
            true => put(frame, &mut list, [Line::from(item.section.heading().bold().fg(app.theme.accent))]),
            false => put_rows(frame, app, &mut list, index..index + 1, |_| {
                app.row(index == selected, spans.clone().into_iter().chain(start.clone()))
            }),
        }
    }
    let text = &items[selected].document.saved;
    let colour = |line: &str| if line.starts_with('#') { app.theme.comment } else { app.theme.text };
    let lines = match &steps(text).unwrap_or_default()[..] {
        all @ [first, ..] => {
            wrapped(&format!("{}. {}", counted(all.len(), "step"), first.text), preview.width, app.theme.dim)
        }
        [] => text.lines().skip(1).map(|line| Line::from(line.to_owned().fg(colour(line)))).collect(),
    };
    put(frame, &mut preview, lines);
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
