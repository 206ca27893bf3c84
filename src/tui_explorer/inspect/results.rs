//! Asking the worker for a kernel, and taking what it sends.

use std::sync::Arc;

use super::{Code, InspectOverlay, Output};
use crate::error::Diagnostic;
use crate::spec::Problem;
use crate::tui_explorer::App;
use crate::tui_explorer::worker::{Job, Progress};

impl App {
    /// Asks for the kernel of the text and the options as they are now.
    pub(in crate::tui_explorer) fn rebuild(&mut self) {
        self.revision += 1;
        if let Some(files) = self.input().named_files(&self.options) {
            self.named_files = files;
        }
        self.inspect.is_building = true;
        self.jobs.retain(|job| matches!(job, Job::Dispose(_)));
        self.request_target();
        self.jobs.push(Job::Build(self.revision, self.build(self.options.clone())));
        if self.inspect_overlay() == Some(&InspectOverlay::Sweep) {
            self.restart_sweep();
        }
    }

    /// Freeing a large kernel takes longer than a frame, so the worker does it.
    pub(super) fn dispose_of(&mut self, garbage: impl Send + 'static) {
        self.jobs.insert(0, Job::Dispose(Box::new(garbage)));
    }

    pub(in crate::tui_explorer) fn take(&mut self, progress: Progress) {
        match (progress, &mut self.inspect.output) {
            (Progress::Loaded(code), _) => self.take_code(code),
            (Progress::Refused(problems), _) => self.end_build(problems),
            (Progress::Failed(message), _) => {
                let problem = Diagnostic::error(format!("this is a fault in oxiptx, not in your file: {message}"));
                (self.problems, self.inspect.is_building) =
                    (Problem::all(&self.document.path, "", vec![problem]), false);
            }
            (Progress::Reported(digest), Some(output)) => {
                output.has_own_digest = true;
                let before = output.digest.replace(digest);
                self.dispose_of(before);
                self.leave_missing_pane();
                self.complete_pinned();
                self.request_values();
                self.request_matches();
            }
            (Progress::Values(values), Some(output)) => output.values = Some(values),
            (Progress::Diff(lines), Some(output)) => output.diff = Some(lines),
            (Progress::Sass(sass), Some(output)) => {
                output.sass = Some(sass);
                if matches!(self.inspect_overlay(), Some(InspectOverlay::Sass { .. })) {
                    self.show_sass_at_cursor();
                }
            }
            (Progress::Swept(number, row), _) => self.inspect.sweep.add(number, *row),
            (Progress::Target(chip, progress), _) => self.take_target(chip, *progress),
            (Progress::Compared(sides, diff), _) => self.take_diff(sides, *diff),
            (Progress::Found(number, lines), _) => self.take_matches(number, lines),
            (_, None) => {}
        }
    }

    fn take_code(&mut self, code: Arc<Code>) {
        // The latest wish counts: editing `sm` in the spec ends what F2 or --sm chose.
        let sm_was_edited = self.program().is_some_and(|before| before.spec_sm != code.program.spec_sm);
        let follows_spec = sm_was_edited && code.program.spec_sm.is_some() && self.options.sm.take().is_some();
        self.remember_kernel(&code);
        let inspect = &mut self.inspect;
        if inspect.code().is_none_or(|before| before.fingerprint != code.fingerprint) {
            (inspect.variable, inspect.history) = (None, Vec::new());
            inspect.line = inspect.line.map(|line| line.min(code.last_line()));
        }
        inspect.search.forget_matches();
        let digest = inspect.digest().cloned();
        let output = Output { code, digest, has_own_digest: false, values: None, diff: None, sass: None };
        let before = inspect.output.replace(output);
        self.dispose_of(before);
        self.end_build(Vec::new());
        if follows_spec {
            self.rebuild();
        } else if matches!(self.inspect_overlay(), Some(InspectOverlay::Sass { .. })) {
            self.open_sass();
        }
    }

    /// What was asked for before the edit has been dropped, so it is asked for again even if the old kernel stays.
    fn end_build(&mut self, problems: Vec<Problem>) {
        (self.problems, self.inspect.is_building) = (problems, false);
        self.request_diff();
        self.request_matches();
    }
}
