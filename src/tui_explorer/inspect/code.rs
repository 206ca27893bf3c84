//! A kernel's text with the indexes that the panes need. The worker makes them, so that no key or frame has to search.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::main_loop;
use super::outline::Outline;
use super::references::References;
use crate::ir::{Item, Operation, PtxFunction, Statement};
use crate::names::source_name;
use crate::shapes::Shape;
use crate::spec::{Problem, Program};
use crate::tui_explorer::highlight::Listing;

pub(crate) struct Kernel {
    pub(crate) symbol: String,
    /// As the source has it.
    pub(crate) name: String,
    pub(crate) line: u32,
}

impl Kernel {
    fn new(function: &PtxFunction) -> Self {
        let symbol = function.name.clone();
        Self { name: source_name(&symbol), symbol, line: function.span.line }
    }
}

pub(crate) struct Code {
    pub(crate) program: Program,
    pub(crate) listing: Listing,
    pub(crate) outline: Outline,
    pub(crate) references: References,
    pub(crate) kernels: Vec<Kernel>,
    /// Which of them the reports are of.
    pub(crate) kernel: Option<usize>,
    /// Where the cursor is until it is moved: at the first error, or else in the main loop, or at the kernel's name.
    pub(crate) start: u32,
    /// The line of the kernel's first MMA on the tensor cores.
    pub(crate) mma: Option<u32>,
    /// The same for the same text, chip, kernel and settings.
    pub(crate) fingerprint: u64,
    /// The line of each function that has a body, and its place among the module's items.
    functions: Vec<(u32, usize)>,
}

impl Code {
    pub(crate) fn new(program: Program, spec: &str) -> Self {
        // Sizes change the figures but not the PTX, and comments change nothing.
        let settings = spec.parse::<toml::Table>().map(|table| table.to_string()).ok();
        let listing = Listing::new(&program.ptx);
        let functions = program.module.items.iter().enumerate().filter_map(|(place, item)| match item {
            Item::Function(function) if function.is_defined => Some((function.span.line, place)),
            _ => None,
        });
        let error = program.problems.iter().find(|problem| problem.diagnostic.is_error());
        let mma = program.function().and_then(main_loop::mma_line);
        let work = mma.or_else(|| program.function().map(|it| main_loop::loop_line(it).unwrap_or(it.span.line)));
        let start = error.map(|problem| problem.diagnostic.span.line).or(work);
        let references = References::new(&program.module);
        let reported = program.function().map(|function| &function.name);
        let kernel = program.module.kernels().position(|kernel| Some(&kernel.name) == reported);
        Self {
            kernel,
            outline: Outline::new(&program, &listing, &references),
            kernels: program.module.kernels().map(Kernel::new).collect(),
            mma,
            start: start.unwrap_or(1).clamp(1, listing.len().max(1)),
            fingerprint: FxBuildHasher.hash_one((&program.ptx, program.chip.to_string(), &program.entry, settings)),
            functions: functions.collect(),
            references,
            listing,
            program,
        }
    }

    pub(crate) fn last_line(&self) -> u32 {
        self.listing.len().max(1)
    }

    pub(crate) fn text(&self, line: u32) -> &str {
        self.listing.line(&self.program.ptx, line)
    }

    /// The last function that starts on or before `line`, with its place among the module's items.
    pub(crate) fn function_at(&self, line: u32) -> Option<(usize, &PtxFunction)> {
        let (_, place) = self.functions[self.functions.partition_point(|&(start, _)| start <= line).checked_sub(1)?];
        match &self.program.module.items[place] {
            Item::Function(function) => Some((place, function)),
            _ => None,
        }
    }

    pub(crate) fn statements(&self, line: u32) -> impl Iterator<Item = &Statement> {
        let body = self.function_at(line).map_or(&[][..], |(_, function)| &function.body);
        let start = body.partition_point(|statement| statement.span.line < line);
        body[start..].iter().take_while(move |statement| statement.span.line == line)
    }

    pub(crate) fn operation(&self, line: u32) -> Option<&Operation> {
        self.statements(line).find_map(Statement::operation)
    }

    /// The page that explains this line, or else the kernel's MMA.
    pub(crate) fn shape(&self, line: u32) -> Option<Shape> {
        let at = |line| Shape::at(self.function_at(line)?.1, self.operation(line)?);
        at(line).or_else(|| at(self.mma?))
    }

    /// An error if the line has one, or else a warning. Their number is limited.
    pub(crate) fn problem(&self, line: u32) -> Option<&Problem> {
        let here = self.program.problems.iter().filter(|problem| problem.diagnostic.span.line == line);
        here.min_by_key(|problem| !problem.diagnostic.is_error())
    }
}

#[cfg(test)]
impl Code {
    /// A kernel whose body starts on line 5.
    pub(crate) fn of_body(body: &str) -> Self {
        let declarations = ".reg .b32 %r<99>; .reg .pred %p<9>;";
        let text = format!(".version 7.0\n.target sm_80\n.entry k() {{\n{declarations}\n{body}\n}}\n");
        Self::new(crate::spec::Input::from_text("k.ptx", &text).load(&Default::default()).unwrap(), "")
    }
}
