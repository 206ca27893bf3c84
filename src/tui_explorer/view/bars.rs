//! The line above the panes, and the two below them.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::tui_explorer::App;
use crate::tui_explorer::app::{Disk, Overlay, Pane, Tone};

pub(super) fn draw(frame: &mut Frame, app: &App, [top, mut status, hints]: [Rect; 3]) {
    frame.render_widget(headline(app).bg(app.theme.selection), top);
    let (tone, text) = status_text(app);
    super::put(frame, &mut status, [Line::from(format!(" {text}").fg(app.colour(tone)))]);
    frame.render_widget(key_hints(app, hints.width), hints);
}

fn headline(app: &App) -> Line<'static> {
    let chip = app.chip();
    let state = if app.is_modified() { " [edited]" } else { "" };
    let product = chip.product().map_or_else(String::new, |name| format!(" {name}"));
    let mut parts =
        vec![format!("{}{state}", app.document.name()).bold(), format!("{chip}{product}").bold().fg(app.theme.accent)];
    if !app.problems.is_empty() {
        parts.push("the spec has a mistake".fg(app.theme.error));
    } else {
        parts.extend(super::inspect::headline(app));
    }
    parts.extend(app.options.set.iter().map(|assignment| format!("--set {assignment}").fg(app.theme.warning)));
    let separators = [Span::from(" ")].into_iter().chain(std::iter::repeat(app.faint(" │ ")));
    Line::from_iter(separators.zip(parts).flat_map(<[Span; 2]>::from))
}

/// The most urgent thing that there is to say.
fn status_text(app: &App) -> (Tone, String) {
    let name = app.document.name();
    if let Some(message) = &app.message {
        return message.clone();
    }
    match &app.disk {
        Disk::Changed { .. } => {
            return (Tone::Warning, format!("{name} changed on disk: Ctrl+R takes it, Ctrl+S keeps your edits"));
        }
        Disk::Unreadable(why) => {
            return (Tone::Warning, format!("cannot read {name}, which Ctrl+S would write again: {why}"));
        }
        Disk::Same => {}
    }
    if let Some(problem) = app.problems.first() {
        return (
            if problem.diagnostic.is_error() { Tone::Error } else { Tone::Warning },
            problem.diagnostic.to_string(),
        );
    }
    let about = match app.focus {
        Pane::Spec => app.knob.as_ref().map(|knob| (Tone::Plain, format!("{}: {}", knob.param.name, knob.param.help))),
        _ => app.inspect_status(),
    };
    let otherwise = || {
        app.report().and_then(|report| {
            report.notes.first().cloned().or(report.launch.as_ref().map(|guide| guide.method.clone()))
        })
    };
    about.unwrap_or_else(|| (Tone::Plain, otherwise().unwrap_or_default()))
}

fn key_hints(app: &App, width: u16) -> Line<'static> {
    let fixed = |hints: &[(&str, &'static str)]| hints.iter().map(|&(key, what)| (key.to_owned(), what)).collect();
    let hints: Vec<(String, &str)> = match &app.overlay {
        Some(Overlay::Gallery { is_start, .. }) => {
            fixed(&[("↑↓", "choose"), ("Enter", "open"), ("Esc", if *is_start { "quit" } else { "back" })])
        }
        Some(Overlay::Recover(_)) => fixed(&[("Enter", "restore"), ("Del", "discard"), ("Esc", "later")]),
        Some(Overlay::Shapes(_)) => fixed(&[
            ("Esc", "close"),
            ("↑↓←→", "cell"),
            ("Tab", "grid"),
            ("[ ]", "lane"),
            ("PgUp PgDn", "form"),
            ("Enter", "code"),
            (&app.keymap.key_of("next_chip"), "chip"),
        ]),
        Some(Overlay::Help { .. }) => fixed(&[("↑↓", "scroll"), ("Esc", "close")]),
        Some(Overlay::Inspect(overlay)) => app.inspect_overlay_hints(overlay),
        None => app.keymap.hints(app.focus),
    };
    let mut line = Line::default();
    for (key, what) in hints {
        let hint = [format!(" {key}").bold().fg(app.theme.accent), app.faint(format!(" {what} "))];
        if line.width() + hint.iter().map(Span::width).sum::<usize>() > width.into() {
            break;
        }
        line.extend(hint);
    }
    line
}
