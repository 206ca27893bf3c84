//! The panel of machine code, which is tied to the cursor in the PTX.

use super::App;
use super::app::{Pane, Tone};
use super::inspect::InspectOverlay;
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
        self.show_sass_at_cursor();
    }

    /// None until they have come.
    pub(super) fn sass_lines(&self) -> &[SassLine] {
        let sass = self.inspect.output.as_ref().and_then(|output| output.sass.as_ref()?.as_ref().ok());
        sass.map_or(&[], |sass| &sass.lines)
    }

    /// Chooses the first row that stems from the line of PTX. Many lines leave no instruction of their own, and then
    /// the next that does stands in.
    pub(super) fn show_sass_at_cursor(&mut self) {
        self.inspect.overlay_top.take();
        let lines = self.sass_lines();
        let distance = |row: &usize| {
            lines[*row].ptx_line.and_then(|line| line.checked_sub(self.inspect.line?)).unwrap_or(u32::MAX)
        };
        self.show(InspectOverlay::Sass { selected: (0..lines.len()).min_by_key(distance).unwrap_or(0) });
    }

    pub(super) fn leave_sass(&mut self, selected: usize) {
        if let Some(line) = self.sass_lines().get(selected).and_then(|row| row.ptx_line) {
            self.focus = Pane::Ptx;
            self.jump_to(line);
        }
    }
}
