//! The one cursor that the panes share: a line of PTX. Each pane moves it among the lines that it lists.

use super::App;
use super::app::{Overlay, Pane, Tone};
use super::inspect::InspectOverlay;
use super::keymap::Motion;
use super::worker::Job;
use crate::analysis::bank_conflict::BankConflict;
use crate::analysis::schedule::BlockSchedule;
use crate::ir::Operation;

const SIDEWAYS_STEP: u16 = 8;

/// The position of the first item at or after `line`, or else of the last.
pub(super) fn nearest<T>(items: &[T], line: u32, line_of: impl Fn(&T) -> u32) -> Option<usize> {
    items.iter().position(|item| line_of(item) >= line).or(items.len().checked_sub(1))
}

impl App {
    /// The line that the PTX pane marks: the chosen one, or else the first error, or else the kernel's name.
    pub(super) fn ptx_line(&self) -> u32 {
        let at_start = self.program().and_then(|program| {
            let error = program.problems.iter().find(|problem| problem.diagnostic.is_error());
            error.map(|problem| problem.diagnostic.span).or(program.function().map(|function| function.span))
        });
        self.inspect.line.or(at_start.map(|span| span.line)).unwrap_or(1).max(1)
    }

    pub(super) fn operation(&self) -> Option<&Operation> {
        let line = self.ptx_line();
        let function = self.program()?.module.functions().take_while(|function| function.span.line <= line).last()?;
        let start = function.body.partition_point(|statement| statement.span.line < line);
        function.body[start..]
            .iter()
            .take_while(|statement| statement.span.line == line)
            .find_map(|statement| statement.operation())
    }

    fn worst_access(&self) -> Option<usize> {
        let accesses = &self.report()?.banks.accesses;
        let severity =
            |access: &BankConflict| (access.ways.filter(|&ways| ways > 1), access.wavefronts, access.is_matrix);
        (0..accesses.len()).rev().max_by_key(|&index| severity(&accesses[index]))
    }

    pub(super) fn selected_access(&self) -> Option<usize> {
        match self.inspect.line {
            Some(line) => nearest(&self.report()?.banks.accesses, line, |access| access.line),
            None => self.worst_access(),
        }
    }

    pub(super) fn selected_block(&self) -> Option<(usize, &BlockSchedule)> {
        let schedule = &self.report()?.schedule;
        let index = self
            .inspect
            .line
            .map_or(schedule.hottest_block, |line| nearest(&schedule.blocks, line, |block| block.last_line))?;
        Some((index, &schedule.blocks[index]))
    }

    pub(super) fn register_line(&self) -> Option<u32> {
        self.inspect.line.or(self.report().map(|report| report.registers.pressure.peak_line))
    }

    /// The lines that the focused pane lists, and the one of them that it marks.
    fn stops(&self) -> Option<(Vec<u32>, u32)> {
        let report = self.report()?;
        let instructions = || report.registers.pressure.lines.iter().map(|entry| entry.line).collect();
        Some(match self.focus {
            Pane::Banks => {
                let accesses = &report.banks.accesses;
                (accesses.iter().map(|access| access.line).collect(), accesses[self.selected_access()?].line)
            }
            Pane::Schedule => (instructions(), self.inspect.line.unwrap_or(self.selected_block()?.1.first_line)),
            Pane::Registers => (instructions(), self.register_line()?),
            _ => (instructions(), self.ptx_line()),
        })
    }

    pub(super) fn navigate(&mut self, motion: Motion) {
        let sideways = motion.columns();
        let among =
            |lines: &[u32], from: usize, by: i64| lines[(from as i64 + by).clamp(0, lines.len() as i64 - 1) as usize];
        let target = match self.focus {
            Pane::Ptx if sideways != 0 => {
                self.inspect.sideways =
                    self.inspect.sideways.saturating_add_signed(sideways as i16 * SIDEWAYS_STEP as i16).min(2000);
                return;
            }
            Pane::Ptx => {
                let last = self.inspect.output.as_ref().map_or(1, |output| output.listing.len().max(1));
                Some((i64::from(self.ptx_line()) + motion.rows()).clamp(1, last.into()) as u32)
            }
            Pane::Schedule if sideways != 0 => self.selected_block().zip(self.report()).map(|((index, _), report)| {
                among(&report.schedule.blocks.iter().map(|block| block.first_line).collect::<Vec<_>>(), index, sideways)
            }),
            _ => self.stops().and_then(|(mut lines, current)| {
                lines.dedup();
                Some(among(&lines, nearest(&lines, current, |&line| line)?, motion.rows() + sideways))
            }),
        };
        self.go_to(target);
    }

    fn go_to(&mut self, line: Option<u32>) {
        self.inspect.line = line.or(self.inspect.line);
        self.request_values();
    }

    /// Enter.
    pub(super) fn activate(&mut self) {
        let Some(report) = self.report() else { return };
        let target = match self.focus {
            Pane::Spec => None,
            Pane::Ptx => return self.explain(),
            Pane::Registers => Some(report.registers.pressure.peak_line),
            Pane::Banks => self.worst_access().map(|index| report.banks.accesses[index].line),
            Pane::Schedule => report.schedule.hottest_block.map(|index| report.schedule.blocks[index].first_line),
            Pane::Run => report.run.as_ref().and_then(|run| {
                run.fault.as_ref().map(|fault| fault.line).or(run.wasteful_accesses().first().map(|access| access.line))
            }),
        };
        self.go_to(target);
    }

    fn explain(&mut self) {
        let Some(opcode) = self.operation().map(Operation::opcode) else {
            return self.say(Tone::Warning, "there is no instruction on this line");
        };
        let described = [opcode.name(), opcode.family()]
            .map(|name| crate::isa::describe(name).unwrap_or_else(|problem| problem.summary()));
        let text = if described[0] == described[1] { described[0].clone() } else { described.join("\n") };
        self.overlay =
            Some(Overlay::Inspect(InspectOverlay::Text { title: opcode.name().to_owned(), text, scroll: 0 }));
    }

    /// Asks for a run that records the cursor's line, unless its values are there already.
    pub(super) fn request_values(&mut self) {
        let (Some(output), Some(line), Some(_)) = (&self.inspect.output, self.inspect.line, self.operation()) else {
            return;
        };
        let has_them =
            output.values.as_ref().is_some_and(|values| (values.line, values.warp) == (line, self.inspect.warp));
        if !has_them && self.problems.is_empty() && output.report.as_ref().is_some_and(|report| report.run.is_some()) {
            let job =
                Job::Trace { revision: self.revision, program: output.program.clone(), line, warp: self.inspect.warp };
            self.jobs.push(job);
        }
    }

    pub(super) fn change_warp(&mut self, forwards: bool) {
        let warps = self.report().and_then(|report| report.run.as_ref()).map_or(1, |run| run.warps_per_block.max(1));
        self.inspect.warp = (self.inspect.warp + if forwards { 1 } else { warps - 1 }) % warps;
        self.request_values();
    }

    pub(super) fn change_iteration(&mut self, forwards: bool) {
        let count = self
            .inspect
            .output
            .as_ref()
            .and_then(|output| output.values.as_ref())
            .map_or(1, |values| values.executions.len().max(1));
        self.inspect.iteration = (self.inspect.iteration.min(count - 1) + if forwards { 1 } else { count - 1 }) % count;
    }
}
