//! What the rest of the app asks of the report panes.

use std::path::PathBuf;

use ratatui::layout::{Position, Rect};

use super::Pane;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::keymap::Motion;
use crate::tui_explorer::view::window;

impl App {
    /// The focus has moved to another pane.
    pub(in crate::tui_explorer) fn inspect_focused(&mut self) {
        self.request_values();
    }

    /// A click in a report pane, which has the focus by now. `area` is where it was drawn, with its border.
    pub(in crate::tui_explorer) fn inspect_click(&mut self, pane: Pane, area: Rect, at: Position) {
        let Some(output) = self.inspect.output.as_ref().filter(|_| pane == Pane::Ptx && at.y > area.y) else { return };
        let mut visible =
            window(output.listing.len() as usize, self.ptx_line() as usize - 1, area.height.saturating_sub(2));
        if let Some(index) = visible.nth(usize::from(at.y - area.y - 1)) {
            self.inspect.line = Some(index as u32 + 1);
            self.request_values();
        }
    }

    /// One notch of the wheel over a report pane, which need not have the focus.
    pub(in crate::tui_explorer) fn inspect_wheel(&mut self, pane: Pane, motion: Motion) {
        let focus = std::mem::replace(&mut self.focus, pane);
        (0..if pane == Pane::Ptx { 3 } else { 1 }).for_each(|_| self.navigate(motion));
        self.focus = focus;
    }

    /// What copying takes from the focused report pane: its name for the message, and its text.
    pub(in crate::tui_explorer) fn inspect_copy(&self) -> Option<(String, String)> {
        let number = self.ptx_line();
        let line = self.program()?.ptx.lines().nth(number as usize - 1)?;
        Some((format!("line {number} of the PTX"), line.trim().to_owned()))
    }

    /// The status line while a report pane has the focus, unless there is a message or the spec has a mistake.
    pub(in crate::tui_explorer) fn inspect_status(&self) -> Option<(Tone, String)> {
        let problems = self.program()?.problems.iter().map(|problem| &problem.diagnostic);
        if let Some(problem) = problems.into_iter().find(|problem| problem.span.line == self.ptx_line()) {
            return Some((if problem.is_error() { Tone::Error } else { Tone::Warning }, problem.to_string()));
        }
        let opcode = self.operation()?.opcode();
        Some((Tone::Plain, format!("{} On {}. {}", opcode.help(), opcode.targets(), opcode.signature())))
    }

    /// The files that the kernel is made from, besides the spec.
    pub(in crate::tui_explorer) fn inspect_files(&self) -> Vec<PathBuf> {
        self.named_file.iter().cloned().collect()
    }

    /// Esc in a report pane. Unless this takes it, the focus goes back to the spec.
    pub(in crate::tui_explorer) fn inspect_escape(&mut self) -> bool {
        std::mem::take(&mut self.inspect.sideways) > 0
    }
}
