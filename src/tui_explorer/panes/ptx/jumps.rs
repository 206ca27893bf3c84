//! Moving by what the code means: along a register's definitions and uses, and along branches.

use crate::isa::Direction;
use crate::text::counted;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::inspect::references::{Variable, neighbour};

/// The register whose definitions and uses light up.
pub(crate) struct Lit<'a> {
    pub(crate) name: String,
    pub(crate) writes: &'a [u32],
    pub(crate) reads: &'a [u32],
}

impl Lit<'_> {
    pub(crate) fn summary(&self) -> String {
        format!("{}: {}, {}", self.name, counted(self.writes.len(), "write"), counted(self.reads.len(), "read"))
    }
}

/// The registers on the cursor's line, each once: its results first, and its guard last.
fn variables(app: &App) -> Vec<(Variable, Direction)> {
    let (line, mut all) = (app.ptx_line(), Vec::<(Variable, Direction)>::new());
    let Some(code) = app.inspect.code() else { return all };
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
pub(super) fn chosen_variable(app: &App) -> Option<Variable> {
    app.panes.ptx.variable.filter(|&chosen| variables(app).iter().any(|&(variable, _)| variable == chosen))
}

fn current_variable(app: &App) -> Option<Variable> {
    chosen_variable(app).or_else(|| Some(variables(app).first()?.0))
}

fn light(app: &App, variable: Variable) -> Option<Lit<'_>> {
    let code = app.inspect.code()?;
    let name = code.function_at(app.ptx_line())?.1.registers.name(variable.register);
    Some(Lit { name, writes: code.references.writes(variable), reads: code.references.reads(variable) })
}

pub(crate) fn lit(app: &App) -> Option<Lit<'_>> {
    light(app, current_variable(app).filter(|_| app.inspect.line.is_some())?)
}

pub(super) fn choose_register_named(app: &mut App, name: &str) {
    let mut all = variables(app).into_iter().map(|(variable, _)| variable);
    app.panes.ptx.variable = all.find(|&variable| light(app, variable).is_some_and(|lit| lit.name == name));
}

fn lacks_register(app: &mut App) {
    app.say(Tone::Warning, "there is no register on this line");
}

pub(super) fn next_register(app: &mut App, forwards: bool) {
    let (all, current) = (variables(app), current_variable(app));
    let Some(at) = all.iter().position(|&(variable, _)| Some(variable) == current) else {
        return lacks_register(app);
    };
    app.go_to(app.ptx_line());
    app.panes.ptx.variable = Some(all[(at + if forwards { 1 } else { all.len() - 1 }) % all.len()].0);
    app.message = lit(app).map(|lit| (Tone::Plain, lit.summary()));
}

pub(super) fn next_use(app: &mut App, forwards: bool) {
    let Some((variable, lit)) = current_variable(app).and_then(|it| Some((it, light(app, it)?))) else {
        return lacks_register(app);
    };
    let from = app.ptx_line();
    let both = [lit.writes, lit.reads].map(|lines| neighbour(lines, from, forwards));
    let mut both: Vec<u32> = both.into_iter().flatten().collect();
    both.sort_unstable();
    let line = neighbour(&both, from, forwards).unwrap_or(from);
    let what = match [lit.writes, lit.reads].map(|lines| lines.binary_search(&line).is_ok()) {
        [true, true] => "read and written",
        [true, false] => "written",
        _ => "read",
    };
    app.say(Tone::Plain, format!("{}; it is {what} here", lit.summary()));
    app.go_to(line);
    app.panes.ptx.variable = Some(variable);
}

/// Goes to the write above, in the order of the text. Unless a register was chosen, that of the first operand read.
pub(super) fn go_to_definition(app: &mut App) {
    let read = variables(app).into_iter().find(|&(_, direction)| direction == Direction::Read);
    // On a write of the chosen register, the question is what that is made from.
    let is_only_write = |it: &Variable| light(app, *it).is_some_and(|lit| lit.writes == [app.ptx_line()]);
    let variable = chosen_variable(app).filter(|it| !is_only_write(it)).or(read.map(|(variable, _)| variable));
    let Some((variable, lit)) = variable.or(current_variable(app)).and_then(|it| Some((it, light(app, it)?))) else {
        return lacks_register(app);
    };
    let Some(line) = neighbour(lit.writes, app.ptx_line(), false) else {
        return app.say(Tone::Warning, format!("no instruction writes {}", lit.name));
    };
    let (number, count) = (lit.writes.partition_point(|&it| it <= line), lit.writes.len());
    app.say(Tone::Plain, format!("{}: write {number} of {count}", lit.name));
    app.jump_to(line);
    app.panes.ptx.variable = Some(variable);
}

/// From a branch or a call to its target; from a label or a function to what leads there. Where there are several,
/// coming back and following again takes the next.
pub(super) fn follow(app: &mut App) {
    let (Some(code), from) = (app.inspect.code(), app.ptx_line()) else { return };
    let (lines, what) = match code.references.targets(from) {
        [] => (code.references.origins(from), "origin"),
        targets => (targets, "target"),
    };
    let Some(line) = neighbour(lines, app.inspect.came_back_from.unwrap_or(0), true) else {
        return app.say(Tone::Warning, "there is no branch, call or target of one on this line");
    };
    let (number, count) = (lines.partition_point(|&it| it <= line), lines.len());
    let back = app.keymap.key_of("back");
    app.say(Tone::Plain, format!("{what} {number} of {count} of line {from}; {back} goes back"));
    app.jump_to(line);
}
