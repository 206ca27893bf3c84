//! A lesson's present step, and whether its goal holds.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::{Component, News, Pane, REPORT_PANE};
use crate::report::goal::Attempt;
use crate::spec::lesson::{Step, steps};
use crate::spec::samples::title;
use crate::text::plain_key;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::view::{border, put, wrapped};
use crate::tui_explorer::{App, gallery};

#[derive(Default)]
pub(crate) struct State {
    /// As of the last text in which they could be read, which has this revision or an earlier one.
    steps: Vec<Step>,
    revision: u64,
    current: usize,
    /// The revision in whose PTX the step's text has last been looked for, and whether it was found then.
    sought: Option<(u64, bool)>,
}

#[rustfmt::skip]
pub(super) const PANE: Component = Component {
    name: "Lesson",
    about: "One step of the lesson. It puts the cursor where you need it, and says when its goal holds.",
    terms: &[("goal", "What the spec, the PTX and the run should show. You may go on without it.")],
    draw,
    is_present: |app| step(app).is_some(),
    notice,
    navigate: |app, motion| {
        if motion.columns() != 0 {
            turn(app, motion.columns() > 0);
        }
    },
    status: |_| None,
    copy: |app| step(app).map(|step| ("the step's text".to_owned(), step.text.clone())),
    ..REPORT_PANE
};

fn step(app: &App) -> Option<&Step> {
    app.panes.lesson.steps.get(app.panes.lesson.current)
}

fn notice(app: &mut App, news: News) {
    if news == News::SpecTouched && std::mem::replace(&mut app.panes.lesson.revision, app.revision) != app.revision {
        let (read, state) = (steps(&app.spec().1.text()), &mut app.panes.lesson);
        let was_none = state.steps.is_empty();
        state.steps = read.unwrap_or_else(|_| std::mem::take(&mut state.steps));
        state.current = state.current.min(state.steps.len().saturating_sub(1));
        // While a teacher writes the first step, the cursor stays.
        if was_none && !app.is_modified() {
            begin(app);
        }
    } else if news == News::Refreshed {
        seek(app);
    }
}

/// Puts the cursors and the focus where the step needs them.
fn begin(app: &mut App) {
    let Some(step) = step(app).cloned() else { return };
    app.show_spec();
    let has_key = |line: &String| {
        line.split_once('=').is_some_and(|(key, _)| Some(plain_key(key)) == step.key.as_deref().map(plain_key))
    };
    if let Some(row) = app.editor.lines().iter().position(has_key) {
        app.editor.move_to(row, 0, false);
    }
    (app.inspect.line, app.panes.lesson.sought) = (None, None);
    step.pane.and_then(Pane::named).into_iter().for_each(|pane| app.focus_on(pane));
    seek(app);
}

/// The text may appear only with the change that the step asks for, so it is looked for until it does.
fn seek(app: &mut App) {
    let is_due = app.panes.lesson.sought.is_none_or(|(revision, was_found)| !was_found && revision != app.revision);
    let (Some(text), Some(program)) =
        (step(app).and_then(|step| step.find.as_ref()), app.program().filter(|_| is_due && app.loaded == app.revision))
    else {
        return;
    };
    let (row, is_in_spec) = (
        program.ptx.lines().position(|line| line.contains(text)),
        program.ptx_path.as_ref() == Some(&app.document.path),
    );
    app.panes.lesson.sought = Some((app.revision, row.is_some()));
    if let Some(row) = row {
        app.go_to(row as u32 + 1);
        if is_in_spec {
            app.editor.move_to(row, 0, false);
        }
    }
}

pub(crate) fn turn(app: &mut App, forwards: bool) {
    let state = &app.panes.lesson;
    match state.current.checked_add_signed(if forwards { 1 } else { -1 }) {
        _ if state.steps.is_empty() => {
            app.say(Tone::Plain, format!("this is no lesson; {} lists some", app.keymap.key_of("gallery")))
        }
        Some(next) if next < state.steps.len() => {
            app.panes.lesson.current = next;
            begin(app);
        }
        Some(_) => match app.next_lesson() {
            Some(next) => gallery::open(app, next, false),
            None => app
                .say(Tone::Plain, format!("that was the last step; {} has more to open", app.keymap.key_of("gallery"))),
        },
        None => {}
    }
}

/// Each condition with its sign, and whether all hold. That is unknown until the run is over.
fn progress(app: &App, step: &Step) -> (Line<'static>, Option<bool>) {
    let report = app.inspect.own_digest().map(|digest| &digest.report).filter(|_| app.reported == app.revision);
    let is_known = !app.inspect.is_building
        && (!app.problems.is_empty()
            || app.program().is_some_and(|it| it.has_errors())
            || report.is_some_and(|it| it.run.is_some() || it.not_run.is_some()));
    let parameters = app.input().parameters(&app.options).ok();
    let attempt = Attempt {
        parameters: parameters.as_ref(),
        kernel: app.program().zip(report).filter(|_| app.problems.is_empty()),
    };
    let is_met = is_known.then(|| step.goal.iter().all(|condition| condition.holds(attempt)));
    let conditions = step.goal.iter().map(|condition| match is_known && condition.holds(attempt) {
        true => format!("✓ {}  ", condition.words()).fg(app.theme.good),
        false => format!("{} {}  ", if is_known { '○' } else { '…' }, condition.words()).fg(app.theme.warning),
    });
    let lead = if is_met == Some(true) { "Done: ".bold().fg(app.theme.good) } else { "Goal: ".bold() };
    (Line::from_iter([lead].into_iter().chain(conditions)), is_met)
}

/// With its border, or 0 without a lesson.
pub(crate) fn height(app: &App, width: u16) -> u16 {
    let rows = |step: &Step| {
        textwrap::wrap(&step.text, usize::from(width.saturating_sub(2).max(1))).len()
            + usize::from(!step.goal.is_empty())
    };
    step(app).map_or(0, |step| rows(step).min(100) as u16 + 2)
}

fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let (Some(step), State { steps, current, .. }) = (step(app), &app.panes.lesson) else { return };
    let (goal, is_met) = Some(step).filter(|it| !it.goal.is_empty()).map(|step| progress(app, step)).unzip();
    let [next, back] = ["next_step", "previous_step"].map(|action| app.keymap.key_of(action));
    let onward = match (current + 1 < steps.len(), app.next_lesson()) {
        _ if is_met.is_some_and(|it| it != Some(true)) => format!("{next} skips"),
        (true, _) => format!("{next}: next step"),
        (false, Some(_)) => format!("{next}: next lesson"),
        (false, None) => "the end".to_owned(),
    };
    let note = if *current > 0 { format!("{back}: back · {onward}") } else { onward };
    let first_line = app.spec().1.lines().first().map_or("", |line| title(line));
    let mut inner = border(
        frame,
        app,
        Pane::Lesson,
        area,
        format!("Step {} of {}  {first_line}", current + 1, steps.len()).trim_end(),
        "",
    );
    let offer = if is_met.is_none_or(|it| it == Some(true)) {
        format!(" {note} ").bold().fg(app.theme.accent)
    } else {
        app.faint(format!(" {note} "))
    };
    let width = (offer.width() as u16).min(inner.width);
    frame.render_widget(
        offer,
        Rect { x: inner.right() - width, y: area.bottom().saturating_sub(1), width, height: area.height.min(1) },
    );
    let (text, room) =
        (wrapped(&step.text, inner.width, app.theme.text), usize::from(inner.height).saturating_sub(goal.iter().len()));
    put(frame, &mut inner, text.into_iter().take(room).chain(goal));
}
