//! What the kernel is compared with: itself before the last edit, a pinned one, or the same spec on another chip.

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
pub(in crate::tui_explorer) enum Choice {
    #[default]
    LastEdit,
    Pinned,
    Target(SmVersion),
}

#[derive(Default)]
pub(in crate::tui_explorer) struct Baseline {
    pub(in crate::tui_explorer) choice: Choice,
    pub(in crate::tui_explorer) code: Option<Arc<Code>>,
    figures: Option<Figures>,
    /// Why the spec gives no kernel for the second target.
    pub(in crate::tui_explorer) problem: Option<String>,
    /// With the fingerprints of its two sides.
    diff: Option<([u64; 2], Diff)>,
    /// The fingerprint of the text in which the cursor was last moved, and its line there.
    pub(super) cursor_was: Option<(u64, u32)>,
}

impl Inspect {
    fn sides(&self) -> Option<[u64; 2]> {
        Some([self.baseline.code.as_ref()?.fingerprint, self.code()?.fingerprint])
    }

    /// From the baseline to the kernel, once the worker has made it.
    pub(in crate::tui_explorer) fn diff(&self) -> Option<&Diff> {
        self.baseline.diff.as_ref().filter(|(sides, _)| Some(*sides) == self.sides()).map(|(_, diff)| diff)
    }

    pub(in crate::tui_explorer) fn comparisons(&self) -> Vec<Comparison> {
        let both = self.own_digest().zip(self.baseline.figures.as_ref());
        both.map_or_else(Vec::new, |(digest, old)| digest.figures.against(old))
    }
}

impl Choice {
    pub(in crate::tui_explorer) fn name(self) -> String {
        match self {
            Self::LastEdit => "before the edit".to_owned(),
            Self::Pinned => "pinned".to_owned(),
            Self::Target(chip) => chip.to_string(),
        }
    }
}

impl App {
    fn set_baseline(&mut self, choice: Choice, code: Option<Arc<Code>>, figures: Option<Figures>) {
        let cursor_was = self.inspect.baseline.cursor_was;
        let new = Baseline { choice, code, figures, cursor_was, ..Baseline::default() };
        let old = std::mem::replace(&mut self.inspect.baseline, new);
        self.dispose_of(old);
    }

    /// The output is about to be replaced. A kernel that was gone before its report came does not count as an edit.
    pub(super) fn remember_kernel(&mut self, next: &Code) {
        let Some(code) = self.inspect.code().filter(|code| code.fingerprint != next.fingerprint).cloned() else {
            return;
        };
        self.inspect.baseline.cursor_was = self.inspect.line.map(|line| (code.fingerprint, line));
        if let (Choice::LastEdit, Some(digest)) = (self.inspect.baseline.choice, self.inspect.own_digest()) {
            self.set_baseline(Choice::LastEdit, Some(code), Some(digest.figures.clone()));
        }
    }

    /// A kernel can be pinned before its run or ptxas has ended.
    pub(super) fn complete_pinned(&mut self) {
        let is_same =
            self.inspect.baseline.code.as_ref().zip(self.inspect.code()).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        if is_same {
            self.inspect.baseline.figures = self.inspect.own_digest().map(|digest| digest.figures.clone());
        }
    }

    pub(super) fn toggle_pin(&mut self) {
        let is_pinned = self.inspect.baseline.choice == Choice::Pinned;
        let is_here = self.inspect.sides().is_some_and(|[old, new]| old == new);
        self.compare_with(if is_pinned && is_here { Choice::LastEdit } else { Choice::Pinned });
    }

    pub(super) fn compare_with(&mut self, choice: Choice) {
        match choice {
            Choice::LastEdit if self.inspect.baseline.choice == choice => {}
            Choice::LastEdit => {
                self.set_baseline(choice, None, None);
                self.say(Tone::Plain, "each edit is compared with the one before again");
            }
            Choice::Pinned => {
                let Some(code) = self.inspect.code().cloned() else {
                    return self.say(Tone::Warning, "there is no kernel to pin yet");
                };
                self.set_baseline(choice, Some(code), None);
                self.complete_pinned();
                let key = self.keymap.key_of("compare");
                self.say(Tone::Good, format!("pinned: edits are now compared with this kernel; {key} shows both"));
            }
            Choice::Target(_) => {
                self.set_baseline(choice, None, None);
                self.request_target();
            }
        }
        self.request_diff();
    }

    /// Until it comes there is no baseline, since that of an earlier text would pass for the chip's doing.
    pub(super) fn request_target(&mut self) {
        let choice @ Choice::Target(chip) = self.inspect.baseline.choice else { return };
        self.set_baseline(choice, None, None);
        let options = Options { sm: Some(chip), ..self.options.clone() };
        self.jobs.push(Job::Target(self.revision, self.build(options)));
    }

    pub(super) fn take_target(&mut self, chip: SmVersion, progress: Progress) {
        let baseline = &mut self.inspect.baseline;
        match progress {
            _ if baseline.choice != Choice::Target(chip) => {}
            Progress::Loaded(code) => {
                baseline.code = Some(code);
                self.request_diff();
            }
            Progress::Reported(digest) => {
                baseline.figures = Some(digest.figures.clone());
                self.dispose_of(digest);
            }
            Progress::Refused(problems) => baseline.problem = problems.first().map(|it| it.diagnostic.summary()),
            _ => {}
        }
    }

    pub(super) fn request_diff(&mut self) {
        if let (Some(old), Some(new), None) = (&self.inspect.baseline.code, self.inspect.code(), self.inspect.diff()) {
            self.jobs.push(Job::Compare { revision: self.revision, old: Arc::clone(old), new: Arc::clone(new) });
        }
    }

    /// The cursor stays with its instruction when an edit moves that.
    pub(super) fn take_diff(&mut self, sides: [u64; 2], diff: Diff) {
        if Some(sides) != self.inspect.sides() {
            return;
        }
        if let Some((_, line)) = self.inspect.baseline.cursor_was.take().filter(|&(text, _)| text == sides[0]) {
            self.inspect.line = Some(diff.new_line(line));
            self.request_values();
        }
        self.inspect.baseline.diff = Some((sides, diff));
    }

    pub(super) fn next_change(&mut self, forwards: bool) {
        let Some(diff) = self.inspect.diff() else { return self.say(Tone::Warning, "nothing has been edited yet") };
        let Some(line) = neighbour(&diff.hunk_lines, self.ptx_line(), forwards) else {
            return self.say(Tone::Plain, "no line differs, apart from the names of registers and labels");
        };
        let (number, count) = (diff.hunk_lines.partition_point(|&it| it <= line), diff.hunk_lines.len());
        self.go_to(line);
        self.say(Tone::Plain, format!("change {number} of {count}"));
    }

    pub(super) fn open_comparison(&mut self) {
        match self.inspect.baseline.choice == Choice::LastEdit && self.inspect.baseline.code.is_none() {
            true => self.open_list(super::List::Baselines),
            false => {
                self.inspect.overlay_top.take();
                self.show(InspectOverlay::Compare { row: None });
            }
        }
    }

    /// The chosen row of the comparison: at first that of the cursor's line, or else of the first change.
    pub(in crate::tui_explorer) fn compared_row(&self, row: Option<usize>) -> Option<usize> {
        let diff = self.inspect.diff()?;
        let first_change = || diff.hunks.first().map_or(0, |&row| row as usize);
        let row = row.or(self.inspect.line.map(|line| diff.row_of(line))).unwrap_or_else(first_change);
        Some(row.min(diff.rows.len().checked_sub(1)?))
    }
}
