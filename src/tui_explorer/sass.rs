//! The panel of machine code, which is tied to the cursor in the PTX.

use super::App;
use super::app::{Pane, Tone};
use super::inspect::InspectOverlay;
use super::tuning::moved;
use super::worker::Job;
use crate::report::SassLine;

impl App {
    pub(super) fn open_sass(&mut self) {
        let Some(output) = self.inspect.output.as_ref().filter(|_| self.problems.is_empty()) else {
            return self.say(Tone::Warning, "there is no kernel to assemble yet");
        };
        if !matches!(output.sass, Some(Ok(_))) {
            self.jobs.push(Job::Sass { revision: self.revision, code: output.code.clone() });
        }
        self.show(InspectOverlay::Sass { selected: None });
    }

    fn sass_lines(&self) -> Option<&[SassLine]> {
        Some(&self.inspect.output.as_ref()?.sass.as_ref()?.as_ref().ok()?.lines)
    }

    /// The row `by` below the chosen one or, with none chosen, below the first that stems from the line of PTX. Many
    /// lines leave no instruction of their own, and then the next that does stands in.
    pub(super) fn sass_row(&self, selected: Option<usize>, by: i64) -> Option<usize> {
        let lines = self.sass_lines()?;
        let distance = |row: &usize| {
            lines[*row].ptx_line.and_then(|line| line.checked_sub(self.inspect.line?)).unwrap_or(u32::MAX)
        };
        Some(moved(selected.or_else(|| (0..lines.len()).min_by_key(distance))?, by, lines.len()))
    }

    pub(super) fn leave_sass(&mut self, selected: Option<usize>) {
        if let Some(line) = self.sass_row(selected, 0).and_then(|row| self.sass_lines()?[row].ptx_line) {
            self.focus = Pane::Ptx;
            self.jump_to(line);
        }
    }
}
