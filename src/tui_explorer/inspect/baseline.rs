//! What the kernel is compared with: itself before the last edit, a pinned one, or the same spec on another chip.

use crate::tui_explorer::inspect::{lists, results};
use crate::tui_explorer::panes::News;
use std::sync::Arc;

use super::figures::{Comparison, Figures};
use super::references::neighbour;
use super::{Code, Diff, Inspect, InspectOverlay};
use crate::arch::SmVersion;
use crate::spec::Options;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::worker::{Job, Progress};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Choice {
    #[default]
    LastEdit,
    Pinned,
    Target(SmVersion),
}

#[derive(Default)]
pub(crate) struct Baseline {
    pub(crate) choice: Choice,
    pub(crate) code: Option<Arc<Code>>,
    figures: Option<Figures>,
    /// Why the spec gives no kernel for the second target.
    pub(crate) problem: Option<String>,
    /// With the fingerprints of its two sides.
    diff: Option<([u64; 2], Diff)>,
    /// The fingerprint of the text in which the cursor was last moved, and its line there.
    pub(crate) cursor_was: Option<(u64, u32)>,
}

impl Inspect {
    fn sides(&self) -> Option<[u64; 2]> {
        Some([self.baseline.code.as_ref()?.fingerprint, self.code()?.fingerprint])
    }

    /// From the baseline to the kernel, once the worker has made it.
    pub(crate) fn diff(&self) -> Option<&Diff> {
        self.baseline.diff.as_ref().filter(|(sides, _)| Some(*sides) == self.sides()).map(|(_, diff)| diff)
    }

    pub(crate) fn comparisons(&self) -> Vec<Comparison> {
        let both = self.own_digest().zip(self.baseline.figures.as_ref());
        both.map_or_else(Vec::new, |(digest, old)| digest.figures.against(old))
    }
}

impl Choice {
    pub(crate) fn name(self) -> String {
        match self {
            Self::LastEdit => "before the edit".to_owned(),
            Self::Pinned => "pinned".to_owned(),
            Self::Target(chip) => chip.to_string(),
        }
    }
}

fn set(app: &mut App, choice: Choice, code: Option<Arc<Code>>, figures: Option<Figures>) {
    let cursor_was = app.inspect.baseline.cursor_was;
    let new = Baseline { choice, code, figures, cursor_was, ..Baseline::default() };
    let old = std::mem::replace(&mut app.inspect.baseline, new);
    results::dispose_of(app, old);
}

/// The output is about to be replaced. A kernel that was gone before its report came does not count as an edit.
pub(crate) fn remember_kernel(app: &mut App, next: &Code) {
    let Some(code) = app.inspect.code().filter(|code| code.fingerprint != next.fingerprint).cloned() else {
        return;
    };
    app.inspect.baseline.cursor_was = app.inspect.line.map(|line| (code.fingerprint, line));
    if let (Choice::LastEdit, Some(digest)) = (app.inspect.baseline.choice, app.inspect.own_digest()) {
        set(app, Choice::LastEdit, Some(code), Some(digest.figures.clone()));
    }
}

/// A kernel can be pinned before its run or ptxas has ended.
pub(crate) fn complete_pinned(app: &mut App) {
    let is_same = app.inspect.baseline.code.as_ref().zip(app.inspect.code()).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
    if is_same {
        app.inspect.baseline.figures = app.inspect.own_digest().map(|digest| digest.figures.clone());
    }
}

pub(crate) fn toggle_pin(app: &mut App) {
    let is_pinned = app.inspect.baseline.choice == Choice::Pinned;
    let is_here = app.inspect.sides().is_some_and(|[old, new]| old == new);
    compare_with(app, if is_pinned && is_here { Choice::LastEdit } else { Choice::Pinned });
}

pub(crate) fn compare_with(app: &mut App, choice: Choice) {
    match choice {
        Choice::LastEdit if app.inspect.baseline.choice == choice => {}
        Choice::LastEdit => {
            set(app, choice, None, None);
            app.say(Tone::Plain, "each edit is compared with the one before again");
        }
        Choice::Pinned => {
            let Some(code) = app.inspect.code().cloned() else {
                return app.say(Tone::Warning, "there is no kernel to pin yet");
            };
            set(app, choice, Some(code), None);
            complete_pinned(app);
            let key = app.keymap.key_of("compare");
            app.say(Tone::Good, format!("pinned: edits are now compared with this kernel; {key} shows both"));
        }
        Choice::Target(_) => {
            set(app, choice, None, None);
            request_target(app);
        }
    }
    request_diff(app);
}

/// Until it comes there is no baseline, since that of an earlier text would pass for the chip's doing.
pub(crate) fn request_target(app: &mut App) {
    let choice @ Choice::Target(chip) = app.inspect.baseline.choice else { return };
    set(app, choice, None, None);
    let options = Options { sm: Some(chip), ..app.options.clone() };
    app.jobs.push(Job::Target(app.revision, app.build(options)));
}

pub(crate) fn take_target(app: &mut App, chip: SmVersion, progress: Progress) {
    let baseline = &mut app.inspect.baseline;
    match progress {
        _ if baseline.choice != Choice::Target(chip) => {}
        Progress::Loaded(code) => {
            baseline.code = Some(code);
            request_diff(app);
        }
        Progress::Reported(digest) => {
            baseline.figures = Some(digest.figures.clone());
            results::dispose_of(app, digest);
        }
        Progress::Refused(problems) => baseline.problem = problems.first().map(|it| it.diagnostic.summary()),
        _ => {}
    }
}

pub(crate) fn request_diff(app: &mut App) {
    if let (Some(old), Some(new), None) = (&app.inspect.baseline.code, app.inspect.code(), app.inspect.diff()) {
        app.jobs.push(Job::Compare { revision: app.revision, old: Arc::clone(old), new: Arc::clone(new) });
    }
}

/// The cursor stays with its instruction when an edit moves that.
pub(crate) fn take_diff(app: &mut App, sides: [u64; 2], diff: Diff) {
    if Some(sides) != app.inspect.sides() {
        return;
    }
    if let Some((_, line)) = app.inspect.baseline.cursor_was.take().filter(|&(text, _)| text == sides[0]) {
        app.inspect.line = Some(diff.new_line(line));
        app.tell_panes(News::Refreshed);
    }
    app.inspect.baseline.diff = Some((sides, diff));
}

pub(crate) fn next_change(app: &mut App, forwards: bool) {
    let Some(diff) = app.inspect.diff() else { return app.say(Tone::Warning, "nothing has been edited yet") };
    let Some(line) = neighbour(&diff.hunk_lines, app.ptx_line(), forwards) else {
        return app.say(Tone::Plain, "no line differs, apart from the names of registers and labels");
    };
    let (number, count) = (diff.hunk_lines.partition_point(|&it| it <= line), diff.hunk_lines.len());
    app.go_to(line);
    app.say(Tone::Plain, format!("change {number} of {count}"));
}

pub(crate) fn open_comparison(app: &mut App) {
    match app.inspect.baseline.choice == Choice::LastEdit && app.inspect.baseline.code.is_none() {
        true => lists::open(app, super::List::Baselines),
        false => {
            app.inspect.overlay_top.take();
            app.show(InspectOverlay::Compare { row: None });
        }
    }
}

/// The chosen row of the comparison: at first that of the cursor's line, or else of the first change.
pub(crate) fn compared_row(app: &App, row: Option<usize>) -> Option<usize> {
    let diff = app.inspect.diff()?;
    let first_change = || diff.hunks.first().map_or(0, |&row| row as usize);
    let row = row.or(app.inspect.line.map(|line| diff.row_of(line))).unwrap_or_else(first_change);
    Some(row.min(diff.rows.len().checked_sub(1)?))
}
