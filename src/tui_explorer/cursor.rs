//! The one cursor that the panes share: a line of PTX. Each pane moves it among the lines that it lists.

use crate::report::words::stall_cause;
use crate::tui_explorer::inspect::NOTABLE_STALL;
use crate::tui_explorer::inspect::references::neighbour;
use crate::tui_explorer::panes::News;

use super::App;
use super::app::Tone;
use super::keymap::Motion;
use super::tuning::moved;
use crate::ir::Operation;

const LONGEST_HISTORY: usize = 100;

/// The line of the item to which a motion leads from `line`. Several items can share a line, and count as one.
pub(crate) fn among<T>(items: &[T], line: u32, motion: Motion, line_of: impl Fn(&T) -> u32) -> Option<u32> {
    let by = motion.rows() + motion.columns();
    let from = match by > 0 {
        true => items.partition_point(|item| line_of(item) <= line) as i64 - 1,
        false => items.partition_point(|item| line_of(item) < line) as i64,
    };
    items.get(moved(0, from + by, items.len())).map(line_of)
}

impl App {
    /// The line that the PTX pane marks: the chosen one, or else the first error, or else the kernel's name.
    pub(crate) fn ptx_line(&self) -> u32 {
        self.inspect.code().map_or(1, |code| self.inspect.line.unwrap_or(code.start).clamp(1, code.last_line()))
    }

    pub(crate) fn operation(&self) -> Option<&Operation> {
        self.inspect.code()?.operation(self.ptx_line())
    }

    /// Puts the one cursor on a line of PTX.
    pub(crate) fn go_to(&mut self, line: u32) {
        let Some(code) = self.inspect.code() else { return };
        self.inspect.line = Some(line.clamp(1, code.last_line()));
        (self.inspect.came_back_from, self.inspect.baseline.cursor_was) = (None, None);
        self.tell_panes(News::CursorMoved);
    }

    pub(crate) fn move_among_instructions(&mut self, from: Option<u32>, motion: Motion) {
        let (Some(report), Some(from)) = (self.report(), from) else { return };
        if let Some(line) = among(&report.registers.pressure.lines, from, motion, |entry| entry.line) {
            self.go_to(line);
        }
    }

    pub(crate) fn remember(&mut self, line: u32) {
        let history = &mut self.inspect.history;
        if history.last() != Some(&line) {
            history.drain(..history.len().saturating_sub(LONGEST_HISTORY));
            history.push(line);
        }
    }

    /// As `go_to`, but there is a way back.
    pub(crate) fn jump_to(&mut self, line: u32) {
        if line != self.ptx_line() {
            self.remember(self.ptx_line());
        }
        self.go_to(line);
    }

    pub(crate) fn go_back(&mut self) {
        let Some(line) = self.inspect.history.pop() else { return self.say(Tone::Warning, "no jump has led here") };
        let from = self.ptx_line();
        self.go_to(line);
        self.inspect.came_back_from = Some(from);
    }

    /// Goes by the order of the text, but at first to the gravest.
    pub(crate) fn next_finding(&mut self, forwards: bool) {
        let Some(digest) = self.inspect.own_digest() else { return self.say(Tone::Warning, "there is no report yet") };
        let line = match self.inspect.line {
            Some(line) => neighbour(&digest.finding_lines, line, forwards),
            None => digest.findings.iter().find_map(|finding| finding.line),
        };
        let Some((line, finding)) = line.and_then(|line| Some((line, digest.finding(line)?))) else {
            return self.say(Tone::Plain, "nothing was found");
        };
        let (number, count) = (digest.finding_lines.partition_point(|&it| it <= line), digest.finding_lines.len());
        self.say(finding.sort.tone(), format!("{number} of {count}: {}", finding.message));
        self.jump_to(line);
    }

    /// What there is to say of the cursor's line.
    pub(crate) fn line_status(&self) -> Option<(Tone, String)> {
        let (line, digest) = (self.ptx_line(), self.inspect.own_digest());

        if let Some(problem) = self.inspect.code()?.problem(line).map(|problem| &problem.diagnostic) {
            return Some((if problem.is_error() { Tone::Error } else { Tone::Warning }, problem.to_string()));
        }
        let code = self.inspect.code()?;
        let kernel = code.kernels.partition_point(|kernel| kernel.line <= line).checked_sub(1);
        if kernel != code.kernel && code.function_at(line).is_some_and(|(_, function)| function.is_kernel) {
            let key = self.keymap.key_of("kernels");
            return Some((Tone::Warning, format!("the reports are of another kernel; {key} chooses among them")));
        }
        if let Some(kernel) =
            kernel.map(|index| &code.kernels[index]).filter(|it| it.line == line && it.name != it.symbol)
        {
            return Some((Tone::Plain, kernel.name.clone()));
        }
        let place = digest.and_then(|digest| Some(format!("{}: ", digest.place_name(digest.place(line)?))));
        let place = place.unwrap_or_default();
        if let Some(finding) = digest.and_then(|digest| digest.finding(line)) {
            return Some((finding.sort.tone(), format!("{place}{}", finding.message)));
        }
        let stall = digest.and_then(|digest| digest.scheduled(line)).filter(|it| it.stall >= NOTABLE_STALL);
        let stall = stall.map(|it| format!("Waits an estimated {} cycles ({}). ", it.stall, stall_cause(it)));
        let replayed = digest.and_then(|digest| digest.report.estimate.as_ref()?.stall_words_at(line));
        let stall = replayed.map(|shares| format!("Of all warps' time, an estimated: {shares}. ")).or(stall);
        let opcode = self.operation()?.opcode();
        let (stall, help) = (stall.unwrap_or_default(), opcode.help());
        Some((Tone::Plain, format!("{place}{stall}{help} On {}. {}", opcode.targets(), opcode.signature())))
    }
}
