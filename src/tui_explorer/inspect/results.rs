//! Asking the worker for a kernel, and taking what it sends.

use crate::tui_explorer::inspect::{baseline, search};
use crate::tui_explorer::panes::News;
use crate::tui_explorer::{debugger, sass};
use std::sync::Arc;

use super::{Code, InspectOverlay, Output};
use crate::error::Diagnostic;
use crate::spec::Problem;
use crate::tui_explorer::App;
use crate::tui_explorer::worker::{Job, Progress};

/// Freeing a large kernel takes longer than a frame, so the worker does it.
pub(crate) fn dispose_of(app: &mut App, garbage: impl Send + 'static) {
    app.jobs.insert(0, Job::Dispose(Box::new(garbage)));
}

pub(crate) fn take(app: &mut App, progress: Progress) {
    match (progress, &mut app.inspect.output) {
        (Progress::Loaded(code), _) => take_code(app, code),
        (Progress::Refused(problems), _) => end_build(app, problems),
        (Progress::Failed(message), _) => {
            let problem = Diagnostic::error(format!("this is a fault in oxiptx, not in your file: {message}"));
            (app.problems, app.inspect.is_building) = (Problem::all(&app.document.path, "", vec![problem]), false);
        }
        (Progress::Reported(digest), Some(output)) => {
            output.has_own_digest = true;
            let before = output.digest.replace(digest);
            dispose_of(app, before);
            app.leave_missing_pane();
            baseline::complete_pinned(app);
            app.tell_panes(News::Refreshed);
            search::request_matches(app);
        }
        (Progress::Values(values), Some(output)) => output.values = Some(values),
        (Progress::Diff(lines), Some(output)) => output.diff = Some(lines),
        (Progress::Sass(sass), Some(output)) => {
            output.sass = Some(sass);
            if matches!(app.inspect_overlay(), Some(InspectOverlay::Sass { .. })) {
                sass::show_at_cursor(app);
            }
        }
        (Progress::Recorded(to, session), _) => debugger::take(app, &to, session),
        (Progress::Swept(number, row), _) => app.inspect.sweep.add(number, *row),
        (Progress::Target(chip, progress), _) => baseline::take_target(app, chip, *progress),
        (Progress::Compared(sides, diff), _) => baseline::take_diff(app, sides, *diff),
        (Progress::Found(number, lines), _) => search::take_matches(app, number, lines),
        (_, None) => {}
    }
}

fn take_code(app: &mut App, code: Arc<Code>) {
    // The latest wish counts: editing `sm` in the spec ends what F2 or --sm chose.
    let sm_was_edited = app.program().is_some_and(|before| before.spec_sm != code.program.spec_sm);
    let follows_spec = sm_was_edited && code.program.spec_sm.is_some() && app.options.sm.take().is_some();
    baseline::remember_kernel(app, &code);
    if app.inspect.code().is_none_or(|before| before.fingerprint != code.fingerprint) {
        app.inspect.history.clear();
        app.inspect.line = app.inspect.line.map(|line| line.min(code.last_line()));
        app.tell_panes(News::KernelChanged);
    }
    let inspect = &mut app.inspect;
    inspect.search.forget_matches();
    let digest = inspect.digest().cloned();
    let output = Output { code, digest, has_own_digest: false, values: None, diff: None, sass: None };
    let before = inspect.output.replace(output);
    dispose_of(app, before);
    end_build(app, Vec::new());
    if follows_spec {
        app.rebuild();
    } else if matches!(app.inspect_overlay(), Some(InspectOverlay::Sass { .. })) {
        sass::open(app);
    }
}

/// What was asked for before the edit has been dropped, so it is asked for again even if the old kernel stays.
fn end_build(app: &mut App, problems: Vec<Problem>) {
    (app.problems, app.inspect.is_building) = (problems, false);
    baseline::request_diff(app);
    search::request_matches(app);
}
