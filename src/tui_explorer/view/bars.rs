//! The line above the panes, and the two below them.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::tui_explorer::App;
use crate::tui_explorer::app::{Disk, Overlay, Pane, Tone};
use crate::tui_explorer::keymap::BINDINGS;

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
    } else if let Some(report) = app.report() {
        if let Some(run) = &report.run {
            parts.push(format!("run: {}", super::run::verdict(run)).fg(app.colour(super::run::tone(run))));
        }
        if app.program().is_some_and(|program| !program.module.target.runs_on(program.chip)) {
            parts.push("does not run on this chip".fg(app.theme.error));
        }
        let more = if report.has_unsized_shared { " + dynamic" } else { "" };
        parts.push(format!("shared {:.1} KB{more}", report.shared_bytes as f64 / 1024.0).into());
        parts.extend(
            (report.target != chip.to_string()).then(|| format!("written for {}", report.target).fg(app.theme.warning)),
        );
        parts.extend(report.launch.iter().map(|guide| format!("{} threads", guide.block[0]).into()));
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
    let in_ptx = app.program().map_or(&[][..], |program| &program.problems);
    let here = in_ptx.iter().find(|problem| problem.diagnostic.span.line == app.ptx_line());
    if let Some(problem) = app.problems.first().or(here) {
        return (
            if problem.diagnostic.is_error() { Tone::Error } else { Tone::Warning },
            problem.diagnostic.to_string(),
        );
    }
    let about = match (app.focus, &app.knob, app.operation()) {
        (Pane::Spec, Some(knob), _) => Some(format!("{}: {}", knob.param.name, knob.param.help)),
        (Pane::Spec, None, _) | (_, _, None) => None,
        (_, _, Some(operation)) => {
            let opcode = operation.opcode();
            Some(format!("{} On {}. {}", opcode.help(), opcode.targets(), opcode.signature()))
        }
    };
    let otherwise = || {
        app.report().and_then(|report| {
            report.notes.first().cloned().or(report.launch.as_ref().map(|guide| guide.method.clone()))
        })
    };
    (Tone::Plain, about.or_else(otherwise).unwrap_or_default())
}

fn key_hints(app: &App, width: u16) -> Line<'static> {
    let hints: Vec<(&str, &str)> = match &app.overlay {
        Some(Overlay::Gallery { is_start, .. }) => {
            vec![("↑↓", "choose"), ("Enter", "open"), ("Esc", if *is_start { "quit" } else { "back" })]
        }
        Some(Overlay::Recover(_)) => vec![("Enter", "restore"), ("Del", "discard"), ("Esc", "later"), ("^Q", "quit")],
        Some(Overlay::Shapes(_)) => vec![
            ("Esc", "close"),
            ("↑↓←→", "cell"),
            ("Tab", "matrix"),
            ("[ ]", "lane"),
            ("PgUp PgDn", "form"),
            ("F2", "chip"),
        ],
        Some(_) => vec![("↑↓", "scroll"), ("Esc", "close"), ("^Q", "quit")],
        None => {
            let offered = BINDINGS.iter().filter(|binding| binding.works_in(app.focus) && !binding.hint.is_empty());
            offered.map(|binding| (binding.label, binding.hint)).collect()
        }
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
