//! What lies over the panes: help, the gallery, an instruction's forms, and the offer to recover edits.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Padding};

use super::{put, window, wrapped};
use crate::spec::samples::SAMPLES;
use crate::tui_explorer::App;
use crate::tui_explorer::app::{Overlay, Pane};

const FIGURES: [&str; 5] = [
    "",
    "\"measured\" comes from a run on the CPU, and \"derived\" from the code.",
    "An \"estimate\" can be far off, since ptxas reorders the PTX.",
    "\"stale\" panes show the last spec that worked.",
    "Esc goes back to the spec. ^ means Ctrl.",
];

pub(super) fn draw(frame: &mut Frame, app: &App, body: Rect) {
    match &app.overlay {
        None => {}
        Some(Overlay::Help { scroll }) => scrolled(frame, app, body, "Keys", 80, help(app), *scroll),
        Some(Overlay::Recover(file)) => {
            let text = format!(
                "Edits to {} were not saved last time. They are in\n{}\n\nEnter restores them, Del discards them, and Esc leaves them for later.",
                app.document.name(),
                file.display()
            );
            scrolled(
                frame,
                app,
                body,
                "Unsaved edits",
                78,
                wrapped(&text, body.width.min(78).saturating_sub(4), app.theme.text),
                0,
            );
        }
        Some(Overlay::Shapes(browser)) => {
            let inner = popup(frame, app, body, "Shapes", "");
            super::shapes::draw(frame, app, inner, browser);
        }
        Some(Overlay::Inspect(overlay)) => super::inspect::overlay(frame, app, body, overlay),
        Some(Overlay::Gallery { selected, .. }) => gallery(frame, app, body, *selected),
    }
}

pub(super) fn popup(frame: &mut Frame, app: &App, area: Rect, title: &str, note: &str) -> Rect {
    let block = Block::bordered()
        .border_type(BorderType::Thick)
        .border_style(Style::new().fg(app.theme.accent))
        .padding(Padding::horizontal(1));
    let block = block.title(format!(" {title} ").bold()).title_bottom(Line::from(note.to_owned()).right_aligned());
    let inner = block.inner(area);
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

pub(in crate::tui_explorer) fn help(app: &App) -> Vec<Line<'static>> {
    let place = |panes: &[Pane]| match panes {
        [] => String::new(),
        [_, _, _, ..] => "reports".to_owned(),
        _ => panes.iter().map(|pane| format!("{pane:?}").to_lowercase()).collect::<Vec<_>>().join(", "),
    };
    let mut bindings: Vec<_> = app.keymap.bindings().collect();
    bindings.sort_by_key(|(binding, _)| binding.panes.first().map(|&pane| pane as usize));
    let keys = bindings.into_iter().map(|(binding, keys)| {
        let keys: Vec<_> = keys.iter().map(|key| key.short()).collect();
        let label = format!("{:<13}", keys.join(" ")).bold().fg(app.theme.accent);
        Line::from_iter([app.faint(format!("{:<10}", place(binding.panes))), label, binding.help.into()])
    });
    keys.chain(FIGURES.map(|text| app.faint(text).into())).collect()
}

fn gallery(frame: &mut Frame, app: &App, body: Rect, selected: usize) {
    let inner = popup(frame, app, body, &format!("Samples: {} of {}", selected + 1, SAMPLES.len()), "");
    let height = (SAMPLES.len() as u16).min(inner.height.div_ceil(2));
    let [mut list, mut preview] = Layout::vertical([Length(height), Fill(1)]).spacing(1).areas(inner);
    let width = SAMPLES.iter().map(|sample| sample.file.len()).max().unwrap_or(0);
    let rows = window(SAMPLES.len(), selected, list.height).map(|index| {
        app.row(
            index == selected,
            [format!(" {:<width$}  ", SAMPLES[index].file).bold(), SAMPLES[index].title().into()],
        )
    });
    put(frame, &mut list, rows);
    let colour = |line: &str| if line.starts_with('#') { app.theme.comment } else { app.theme.text };
    put(
        frame,
        &mut preview,
        SAMPLES[selected].text.lines().skip(1).map(|line| Line::from(format!("  {line}").fg(colour(line)))),
    );
}
