//! Moving by what the code means: along a register's definitions and uses, along branches, and over folds.

use super::references::{Variable, neighbour};
use super::{Pane, Visible};
use crate::isa::Direction;
use crate::text::counted;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;

const LONGEST_HISTORY: usize = 100;

/// The register whose definitions and uses light up.
pub(in crate::tui_explorer) struct Lit<'a> {
    pub(in crate::tui_explorer) name: String,
    pub(in crate::tui_explorer) writes: &'a [u32],
    pub(in crate::tui_explorer) reads: &'a [u32],
}

impl Lit<'_> {
    pub(in crate::tui_explorer) fn summary(&self) -> String {
        format!("{}: {}, {}", self.name, counted(self.writes.len(), "write"), counted(self.reads.len(), "read"))
    }
}

impl App {
    /// The registers on the cursor's line, each once: its results first, and its guard last.
    fn variables(&self) -> Vec<(Variable, Direction)> {
        let (line, mut all) = (self.ptx_line(), Vec::<(Variable, Direction)>::new());
        let Some(code) = self.inspect.code() else { return all };
        let Some((function, _)) = code.function_at(line) else { return all };
        for statement in code.statements(line) {
            statement.for_each_register(|register, direction| {
                if !all.iter().any(|(known, _)| known.register == register) {
                    all.push((Variable { function, register }, direction));
                }
            });
        }
        if code.operation(line).is_some_and(|operation| operation.guard().is_some()) && !all.is_empty() {
            all.rotate_left(1);
        }
        all
    }

    /// The register that was chosen, as long as the cursor is on a line that has it.
    fn chosen_variable(&self) -> Option<Variable> {
        self.inspect.variable.filter(|&chosen| self.variables().iter().any(|&(variable, _)| variable == chosen))
    }

    fn variable(&self) -> Option<Variable> {
        self.chosen_variable().or_else(|| Some(self.variables().first()?.0))
    }

    fn light(&self, variable: Variable) -> Option<Lit<'_>> {
        let code = self.inspect.code()?;
        let name = code.function_at(self.ptx_line())?.1.registers.name(variable.register);
        Some(Lit { name, writes: code.references.writes(variable), reads: code.references.reads(variable) })
    }

    pub(in crate::tui_explorer) fn lit(&self) -> Option<Lit<'_>> {
        self.light(self.variable().filter(|_| self.inspect.line.is_some())?)
    }

    pub(super) fn choose_register_named(&mut self, name: &str) {
        let mut all = self.variables().into_iter().map(|(variable, _)| variable);
        self.inspect.variable = all.find(|&variable| self.light(variable).is_some_and(|lit| lit.name == name));
    }

    fn lacks_register(&mut self) {
        self.say(Tone::Warning, "there is no register on this line");
    }

    pub(super) fn next_register(&mut self, forwards: bool) {
        let (all, current) = (self.variables(), self.variable());
        let Some(at) = all.iter().position(|&(variable, _)| Some(variable) == current) else {
            return self.lacks_register();
        };
        self.go_to(self.ptx_line());
        self.inspect.variable = Some(all[(at + if forwards { 1 } else { all.len() - 1 }) % all.len()].0);
        self.message = self.lit().map(|lit| (Tone::Plain, lit.summary()));
    }

    pub(super) fn next_use(&mut self, forwards: bool) {
        let Some((variable, lit)) = self.variable().and_then(|it| Some((it, self.light(it)?))) else {
            return self.lacks_register();
        };
        let from = self.ptx_line();
        let both = [lit.writes, lit.reads].map(|lines| neighbour(lines, from, forwards));
        let mut both: Vec<u32> = both.into_iter().flatten().collect();
        both.sort_unstable();
        let line = neighbour(&both, from, forwards).unwrap_or(from);
        let what = match [lit.writes, lit.reads].map(|lines| lines.binary_search(&line).is_ok()) {
            [true, true] => "read and written",
            [true, false] => "written",
            _ => "read",
        };
        self.say(Tone::Plain, format!("{}; it is {what} here", lit.summary()));
        self.go_to(line);
        self.inspect.variable = Some(variable);
    }

    /// Goes to the write above, in the order of the text. Unless a register was chosen, that of the first operand read.
    pub(super) fn go_to_definition(&mut self) {
        let read = self.variables().into_iter().find(|&(_, direction)| direction == Direction::Read);
        // On a write of the chosen register, the question is what that is made from.
        let is_only_write = |it: &Variable| self.light(*it).is_some_and(|lit| lit.writes == [self.ptx_line()]);
        let variable = self.chosen_variable().filter(|it| !is_only_write(it)).or(read.map(|(variable, _)| variable));
        let Some((variable, lit)) = variable.or(self.variable()).and_then(|it| Some((it, self.light(it)?))) else {
            return self.lacks_register();
        };
        let Some(line) = neighbour(lit.writes, self.ptx_line(), false) else {
            return self.say(Tone::Warning, format!("no instruction writes {}", lit.name));
        };
        let (number, count) = (lit.writes.partition_point(|&it| it <= line), lit.writes.len());
        self.say(Tone::Plain, format!("{}: write {number} of {count}", lit.name));
        self.jump_to(line);
        self.inspect.variable = Some(variable);
    }

    /// From a branch or a call to its target; from a label or a function to what leads there. Where there are several,
    /// coming back and following again takes the next.
    pub(super) fn follow(&mut self) {
        let (Some(code), from) = (self.inspect.code(), self.ptx_line()) else { return };
        let (lines, what) = match code.references.targets(from) {
            [] => (code.references.origins(from), "origin"),
            targets => (targets, "target"),
        };
        let Some(line) = neighbour(lines, self.inspect.came_back_from.unwrap_or(0), true) else {
            return self.say(Tone::Warning, "there is no branch, call or target of one on this line");
        };
        let (number, count) = (lines.partition_point(|&it| it <= line), lines.len());
        let back = self.keymap.key_of("back");
        self.say(Tone::Plain, format!("{what} {number} of {count} of line {from}; {back} goes back"));
        self.jump_to(line);
    }

    pub(super) fn remember(&mut self, line: u32) {
        let history = &mut self.inspect.history;
        if history.last() != Some(&line) {
            history.drain(..history.len().saturating_sub(LONGEST_HISTORY));
            history.push(line);
        }
    }

    /// As `go_to`, but there is a way back.
    pub(in crate::tui_explorer) fn jump_to(&mut self, line: u32) {
        if line != self.ptx_line() {
            self.remember(self.ptx_line());
        }
        self.go_to(line);
    }

    pub(super) fn go_back(&mut self) {
        let Some(line) = self.inspect.history.pop() else { return self.say(Tone::Warning, "no jump has led here") };
        let from = self.ptx_line();
        self.go_to(line);
        self.inspect.came_back_from = Some(from);
    }

    /// Puts the one cursor on a line of PTX.
    pub(in crate::tui_explorer) fn go_to(&mut self, line: u32) {
        let Some(code) = self.inspect.code() else { return };
        self.inspect.line = Some(line.clamp(1, code.last_line()));
        (self.inspect.variable, self.inspect.prefers_overview) = (self.chosen_variable(), false);
        (self.inspect.place, self.inspect.came_back_from, self.inspect.baseline.cursor_was) = (None, None, None);
        self.request_values();
    }

    pub(in crate::tui_explorer) fn visible(&self) -> Option<Visible<'_>> {
        let code = self.inspect.code()?;
        let (outline, folds) = (&code.outline, &self.inspect.folds);
        Some(Visible { outline, folds, cursor: self.ptx_line(), last_line: code.last_line() })
    }

    pub(in crate::tui_explorer) fn toggle_fold(&mut self) {
        let line = self.ptx_line();
        let Some((section, visible)) = self.visible().and_then(|it| Some((it.outline.at(line)?, it))) else {
            return self.say(Tone::Warning, "this line is in no phase, and so there is nothing to fold");
        };
        let is_open = visible.fold(line).is_none();
        self.inspect.folds.set(section, is_open);
        self.go_to(section.heading);
    }

    pub(super) fn toggle_all_folds(&mut self) {
        let Some(code) = self.inspect.code() else { return };
        let section = code.outline.at(self.ptx_line()).filter(|section| section.heading != self.ptx_line());
        // Until the cursor has been moved it is above the phases, which might then all be out of sight.
        let heading = section.or(code.outline.first_from(self.ptx_line()).filter(|_| self.inspect.line.is_none()));
        if let (true, Some(section)) = (self.inspect.folds.switch_all(), heading) {
            self.go_to(section.heading);
        }
        self.focus = Pane::Ptx;
    }

    /// Goes by the order of the text, but at first to the gravest.
    pub(super) fn next_finding(&mut self, forwards: bool) {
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
}
