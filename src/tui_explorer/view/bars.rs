//! The two lines below the panes: the status, and the hints.

use crate::tui_explorer::inspect::overlay;
use crate::tui_explorer::panes::spec;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Padding};

use crate::text::printable;
use crate::tui_explorer::App;
use crate::tui_explorer::app::{Disk, Overlay, Tone};
use crate::tui_explorer::key::Key;

const MOST_MESSAGE_ROWS: usize = 3;

pub(super) fn draw(frame: &mut Frame, app: &App, [status, hints]: [Rect; 2]) {
    status_line(frame, app, status);
    frame.render_widget(Line::from_iter(key_hints(app, hints.width).into_iter().flatten()), hints);
}

/// A long message grows upwards over the panes, since its end often says what to do.
fn status_line(frame: &mut Frame, app: &App, area: Rect) {
    let (tone, text) = status_text(app);
    let sign = match tone {
        Tone::Error => "✗ ",
        Tone::Warning => "! ",
        Tone::Plain | Tone::Good => "",
    };
    let text = format!("{sign}{}", printable(&text[..text.floor_char_boundary(2000)]));
    let mut lines = match app.message.is_some() || app.disk != Disk::Same {
        true => super::wrapped(&text, area.width.saturating_sub(1), app.colour(tone)),
        false => vec![Line::from(text.fg(app.colour(tone)))],
    };
    lines.truncate(MOST_MESSAGE_ROWS.min(area.y.max(1).into()) * usize::from(area.height));
    let area = Rect { y: area.bottom() - lines.len() as u16, height: lines.len() as u16, ..area };
    frame.render_widget(Clear, area);
    frame.render_widget(Block::new().bg(app.theme.background), area);
    super::put(frame, &mut Block::new().padding(Padding::left(1)).inner(area), lines);
}

/// The most urgent thing that there is to say.
fn status_text(app: &App) -> (Tone, String) {
    let name = app.document.name();
    if let Some(message) = &app.message {
        return message.clone();
    }
    let key = |action| app.keymap.key_of(action);
    match &app.disk {
        Disk::Changed { .. } => {
            return (
                Tone::Warning,
                format!("{name} changed on disk: {} takes it, {} keeps your edits", key("reload"), key("save")),
            );
        }
        Disk::Unreadable(why) => {
            return (Tone::Warning, format!("cannot read {name}, which {} would write again: {why}", key("save")));
        }
        Disk::Same => {}
    }
    match app.overlay {
        Some(Overlay::Gallery { .. }) => return (Tone::Plain, format!("{} opens a file of your own.", key("open"))),
        Some(Overlay::Inspect(_)) | None => {}
        Some(_) => return (Tone::Plain, String::new()),
    }
    if let Some(status) = spec::menu_status(app) {
        return status;
    }
    if let Some(problem) = app.problems.first() {
        return (
            if problem.diagnostic.is_error() { Tone::Error } else { Tone::Warning },
            app.place_of(problem) + &problem.diagnostic.summary(),
        );
    }
    let about = (app.focus.component().status)(app);
    let otherwise = || {
        app.report().and_then(|report| {
            report.notes.first().cloned().or(report.launch.as_ref().map(|guide| guide.method.clone()))
        })
    };
    about.unwrap_or_else(|| (Tone::Plain, otherwise().unwrap_or_default()))
}

/// Those that fit, each as its key and its word.
fn key_hints(app: &App, width: u16) -> Vec<[Span<'static>; 2]> {
    let fixed =
        |hints: &[(&str, &'static str)]| Vec::from_iter(hints.iter().map(|&(key, what)| (key.to_owned(), what)));
    let hints: Vec<(String, &str)> = match &app.overlay {
        Some(Overlay::Gallery { is_start, .. }) => {
            fixed(&[("↑↓", "choose"), ("Enter", "open"), ("Esc", if *is_start { "quit" } else { "back" })])
        }
        Some(Overlay::Recover(_)) => {
            [fixed(&[("Enter", "restore"), ("Del", "discard"), ("Esc", "later")]), app.keymap.hints(app.focus)].concat()
        }
        Some(Overlay::Shapes(_)) => fixed(&[
            ("Esc", "close"),
            ("Tab", "grid"),
            ("[ ]", "lane"),
            ("=", "values"),
            ("PgUp PgDn", "form"),
            (">", "export"),
            ("Enter", "code"),
            (&app.keymap.key_of("next_chip"), "chip"),
        ]),
        Some(Overlay::Help { .. } | Overlay::Terms { .. }) => fixed(&[("↑↓", "scroll"), ("Esc", "close")]),
        Some(Overlay::Debugger) => fixed(&super::debugger::hints(app)),
        Some(Overlay::Inspect(overlay)) => overlay::hints(app, overlay),
        Some(Overlay::Notice { .. }) => fixed(&[("Enter", "go on")]),
        Some(Overlay::Palette(_)) => fixed(&[("↑↓", "choose"), ("Enter", "run"), ("Esc", "close")]),
        Some(Overlay::Prompt(prompt)) => fixed(&[
            ("Enter", if prompt.may_overwrite { "overwrite" } else { "ok" }),
            ("Esc", "cancel"),
            ("^U", "clear"),
        ]),
        None if app.panes.spec.menu.is_some() => fixed(&[("Tab", "take"), ("↑↓", "choose"), ("Esc", "close")]),
        None => app.keymap.hints(app.focus),
    };
    let mut room = usize::from(width);
    let fits = |hint: &[Span; 2]| room.checked_sub(hint[0].width() + hint[1].width()).map(|left| room = left).is_some();
    let spans = |(key, what)| [format!(" {key}").bold().fg(app.theme.accent), app.faint(format!(" {what} "))];
    hints.into_iter().map(spans).take_while(fits).collect()
}

/// The key whose hint stands at a column, if that hint has only one.
pub(crate) fn key_at(app: &App, width: u16, column: u16) -> Option<Key> {
    let mut end = 0;
    let [key, _] = key_hints(app, width).into_iter().find(|[key, what]| {
        end += key.width() + what.width();
        end > column.into()
    })?;
    key.content.replacen('^', "ctrl+", 1).parse().ok()
}
