//! The one cursor that the panes share: a line of PTX. Each pane moves it among the lines that it lists.

use std::sync::Arc;

use super::App;
use super::app::{Pane, Tone};
use super::inspect::{InspectOverlay, nearest};
use super::keymap::Motion;
use super::tuning::moved;
use super::worker::Job;
use crate::analysis::schedule::BlockSchedule;
use crate::ir::Operation;

/// The line of the item that lies `by` places from `line`. Several items can share a line, and count as one.
fn among<T>(items: &[T], line: u32, by: i64, line_of: impl Fn(&T) -> u32) -> Option<u32> {
    let from = match by > 0 {
        true => items.partition_point(|item| line_of(item) <= line) as i64 - 1,
        false => items.partition_point(|item| line_of(item) < line) as i64,
    };
    items.get(moved(0, from + by, items.len())).map(line_of)
}

impl App {
    /// The line that the PTX pane marks: the chosen one, or else the first error, or else the kernel's name.
    pub(super) fn ptx_line(&self) -> u32 {
        self.inspect.code().map_or(1, |code| self.inspect.line.unwrap_or(code.start).clamp(1, code.last_line()))
    }

    pub(super) fn operation(&self) -> Option<&Operation> {
        self.inspect.code()?.operation(self.ptx_line())
    }

    pub(super) fn selected_access(&self) -> Option<usize> {
        let digest = self.inspect.digest()?;
        match self.inspect.line {
            Some(line) => nearest(&digest.report.banks.accesses, line, |access| access.line),
            None => digest.banks.worst_access,
        }
    }

    pub(super) fn selected_block(&self) -> Option<(usize, &BlockSchedule)> {
        let schedule = &self.report()?.schedule;
        let at_line = |line| nearest(&schedule.blocks, line, |block| block.last_line);
        let index = self.inspect.line.map_or(schedule.hottest_block, at_line)?;
        Some((index, &schedule.blocks[index]))
    }

    pub(super) fn register_line(&self) -> Option<u32> {
        self.inspect.line.or(self.report().map(|report| report.registers.pressure.peak_line))
    }

    pub(super) fn navigate(&mut self, motion: Motion) {
        let target = match self.focus {
            Pane::Source if motion.columns() != 0 => return self.inspect.source_sideways.scroll(motion),
            Pane::Source => return self.move_in_source(motion),
            Pane::Ptx if motion.columns() != 0 => return self.inspect.sideways.scroll(motion),
            Pane::Ptx => self.visible().map(|visible| visible.moved(self.ptx_line(), motion.rows())),
            _ => self.line_in_report(motion),
        };
        if let Some(line) = target {
            self.go_to(line);
        }
    }

    fn line_in_report(&self, motion: Motion) -> Option<u32> {
        let (report, by) = (self.report()?, motion.rows() + motion.columns());
        let (accesses, blocks) = (&report.banks.accesses, &report.schedule.blocks);
        let from = match self.focus {
            Pane::Banks => return among(accesses, accesses[self.selected_access()?].line, by, |access| access.line),
            Pane::Schedule if motion.columns() != 0 => {
                return Some(blocks[moved(self.selected_block()?.0, by, blocks.len())].first_line);
            }
            Pane::Schedule => self.inspect.line.unwrap_or(self.selected_block()?.1.first_line),
            Pane::Registers => self.register_line()?,
            _ => self.ptx_line(),
        };
        among(&report.registers.pressure.lines, from, by, |entry| entry.line)
    }

    /// Enter.
    pub(super) fn activate(&mut self) {
        if self.focus == Pane::Ptx {
            return self.explain();
        }
        let Some(digest) = self.inspect.digest() else { return };
        let report = &digest.report;
        let target = match self.focus {
            Pane::Spec | Pane::Source | Pane::Ptx => None,
            Pane::Registers => Some(report.registers.pressure.peak_line),
            Pane::Banks => digest.banks.worst_access.map(|index| report.banks.accesses[index].line),
            Pane::Schedule => report.schedule.hottest_block.map(|index| report.schedule.blocks[index].first_line),
            Pane::Run => {
                let fault = report.run.as_ref().and_then(|run| run.fault.as_ref());
                fault.map(|fault| fault.line).or(digest.wasteful.first().map(|access| access.line))
            }
        };
        if let Some(line) = target {
            self.jump_to(line);
        }
    }

    fn explain(&mut self) {
        if self.visible().is_some_and(|visible| visible.fold(self.ptx_line()).is_some()) {
            return self.toggle_fold();
        }
        let Some(opcode) = self.operation().map(Operation::opcode) else {
            return self.say(Tone::Warning, "there is no instruction on this line");
        };
        let described = [opcode.name(), opcode.family()]
            .map(|name| crate::isa::describe(name).unwrap_or_else(|problem| problem.summary()));
        let text = if described[0] == described[1] { described[0].clone() } else { described.join("\n") };
        self.show(InspectOverlay::Text { title: opcode.name().to_owned(), text, scroll: 0 });
    }

    /// Asks for a run that records the cursor's line, unless its values are there already.
    pub(super) fn request_values(&mut self) {
        let (inspect, warp) = (&self.inspect, self.inspect.warp);
        let (Some(output), Some(line), Some(_)) = (&inspect.output, inspect.line, self.operation()) else { return };
        let has_them = output.values.as_ref().is_some_and(|values| (values.line, values.warp) == (line, warp));
        if !has_them && self.problems.is_empty() && inspect.own_digest().is_some_and(|it| it.report.run.is_some()) {
            self.jobs.push(Job::Trace { revision: self.revision, code: Arc::clone(&output.code), line, warp });
        }
    }

    pub(super) fn change_warp(&mut self, forwards: bool) {
        let warps = self.report().and_then(|report| report.run.as_ref()).map_or(1, |run| run.warps_per_block.max(1));
        self.inspect.warp = (self.inspect.warp + if forwards { 1 } else { warps - 1 }) % warps;
        self.request_values();
    }

    pub(super) fn change_iteration(&mut self, forwards: bool) {
        let values = self.inspect.output.as_ref().and_then(|output| output.values.as_ref());
        let count = values.map_or(1, |values| values.executions.len().max(1));
        self.inspect.iteration = (self.inspect.iteration.min(count - 1) + if forwards { 1 } else { count - 1 }) % count;
    }
}
