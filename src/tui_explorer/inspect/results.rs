//! Asking the worker for a kernel, and taking what it sends.

use super::{InspectOverlay, Output};
use crate::error::Diagnostic;
use crate::spec::Problem;
use crate::tui_explorer::App;
use crate::tui_explorer::highlight::Listing;
use crate::tui_explorer::worker::{Job, Progress};

impl App {
    /// Asks for the kernel of the text and the options as they are now.
    pub(in crate::tui_explorer) fn rebuild(&mut self) {
        self.revision += 1;
        let input = self.input();
        self.named_file = input.named_file().or(self.named_file.take());
        self.jobs = vec![Job::Build {
            revision: self.revision,
            input,
            options: self.options.clone(),
            uses_ptxas: self.uses_ptxas,
        }];
        if self.inspect_overlay() == Some(&InspectOverlay::Sweep) {
            self.restart_sweep();
        }
    }

    pub(in crate::tui_explorer) fn take(&mut self, progress: Progress) {
        match (progress, &mut self.inspect.output) {
            (Progress::Loaded(program), _) => {
                let before = self.inspect.output.take();
                // The latest wish counts: editing `sm` in the spec ends what F2 or --sm chose.
                let sm_was_edited = before.as_ref().is_some_and(|before| before.program.spec_sm != program.spec_sm);
                let (listing, report) = (Listing::new(&program.ptx), before.and_then(|before| before.report));
                self.inspect.line = self.inspect.line.map(|line| line.min(listing.len()).max(1));
                let follows_spec = sm_was_edited && program.spec_sm.is_some() && self.options.sm.take().is_some();
                self.inspect.output = Some(Output { program, listing, report, values: None, diff: None, sass: None });
                self.problems.clear();
                if follows_spec {
                    self.rebuild();
                } else if matches!(self.inspect_overlay(), Some(InspectOverlay::Sass { .. })) {
                    self.open_sass();
                }
            }
            (Progress::Refused(problems), _) => self.problems = problems,
            (Progress::Failed(message), _) => {
                let problem = Diagnostic::error(format!("this is a fault in oxiptx, not in your file: {message}"));
                self.problems = Problem::all(&self.document.path, "", vec![problem]);
            }
            (Progress::Reported(report), Some(output)) => {
                output.report = Some(report);
                self.request_values();
            }
            (Progress::Values(values), Some(output)) => output.values = Some(values),
            (Progress::Diff(lines), Some(output)) => output.diff = Some(lines),
            (Progress::Sass(sass), Some(output)) => output.sass = Some(sass),
            (Progress::Swept(number, row), _) => self.inspect.sweep.add(number, *row),
            (_, None) => {}
        }
    }
}
