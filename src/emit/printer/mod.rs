//! The only place where PTX text is written. Its output is pure ASCII.

mod declarations;
mod operands;
mod output;

use crate::arch::SmVersion;
use crate::error::{PtxGenError, Span};
use crate::ir::{
    ImmValue, Instruction, Item, Operand, PtxFunction, PtxModule, SourceLocation, Statement, StatementKind,
};
use crate::validate::validate_module;

const INDENT: &str = "    ";
const USUAL_HEADER_BYTES: usize = 256;
const USUAL_LINE_BYTES: usize = 40;

/// The text of a module, whether it is legal or not.
pub fn emit_module(module: &PtxModule) -> String {
    let mut printer = Printer::default();
    printer.module(module);
    printer.finish()
}

/// The text of a module that ptxas would accept.
///
/// # Errors
/// [`PtxGenError::InvalidModule`], with all that the validator found.
pub fn try_emit_module(module: &PtxModule) -> Result<String, PtxGenError> {
    validate_module(module).into_result()?;
    Ok(emit_module(module))
}

/// The text of one function, without a module's directives.
pub fn emit_function(function: &PtxFunction) -> String {
    let mut printer = Printer::default();
    printer.function(function);
    printer.finish()
}

/// A module that holds just this function, at the lowest `.version` that it needs.
///
/// # Errors
/// As [`try_emit_module`].
pub fn emit_function_standalone(function: &PtxFunction, target: SmVersion) -> Result<String, PtxGenError> {
    let mut module = PtxModule::new(target);
    module.add_function(function.clone());
    module.version = crate::validate::lowest_version(&module);
    try_emit_module(&module)
}

/// The text of a module, after which each of its statements has the line on which it was printed.
pub(crate) fn emit_and_number(module: &mut PtxModule) -> String {
    let mut printer = Printer { lines: Some(Vec::new()), ..Printer::default() };
    printer.module(module);
    let (lines, out) = (printer.lines.take(), printer.finish());
    let mut lines = lines.into_iter().flatten().map(|line| Span { line, column: 1, length: 0 });
    for item in &mut module.items {
        if let Item::Function(function) = item {
            function.span = lines.next().unwrap_or_default();
            function.body.iter_mut().zip(&mut lines).for_each(|(statement, span)| statement.span = span);
        }
    }
    out
}

/// One statement on one line, with the names that its function gives.
pub(crate) fn statement_text(function: &PtxFunction, statement: &Statement) -> String {
    let mut printer = Printer { function: Some(function), ..Printer::default() };
    printer.statement(&statement.kind);
    printer.finish()
}

/// A top-level item.
pub(crate) fn item_text(item: &Item) -> String {
    let mut printer = Printer::default();
    printer.item(item);
    printer.finish()
}

/// What stands before the body of a function.
pub(crate) fn header_text(function: &PtxFunction) -> String {
    let mut printer = Printer::default();
    printer.header(function);
    printer.finish()
}

impl Instruction {
    /// Its text, such as `mov.u32 %r0, %tid.x;`.
    pub fn emit(&self) -> String {
        let (guard, spelling, operands) = self.expand();
        let mut printer = Printer::default();
        printer.instruction(guard, spelling, &operands);
        printer.finish()
    }
}

#[derive(Default)]
struct Printer<'a> {
    out: Vec<u8>,
    function: Option<&'a PtxFunction>,
    lines_ended: u32,
    has_printed_float: bool,
    /// For the operands still to be printed, from the lowest bit: whether an offset of zero is written out.
    zero_offsets: u16,
    /// If they are wanted: the line of each function, each followed by those of its statements.
    lines: Option<Vec<u32>>,
}

impl<'a> Printer<'a> {
    fn note_line(&mut self) {
        self.lines.iter_mut().for_each(|lines| lines.push(self.lines_ended + 1));
    }

    fn joined<T>(&mut self, items: &[T], mut each: impl FnMut(&mut Self, &T)) -> &mut Self {
        for (position, item) in items.iter().enumerate() {
            if position > 0 {
                self.put(", ");
            }
            each(self, item);
        }
        self
    }

    fn module(&mut self, module: &'a PtxModule) {
        let statements: usize = module.functions().map(|function| function.body.len()).sum();
        self.out.reserve(USUAL_HEADER_BYTES + statements * USUAL_LINE_BYTES);
        for line in &module.header {
            self.put(if line.is_empty() { "//" } else { "// " }).text(line).end_line();
        }
        self.put(".version ").number(module.version.major).put(".").number(module.version.minor).end_line();
        self.put(".target sm_").number(module.target.number).put(module.target.suffix());
        module.target_options.iter().for_each(|option| _ = self.put(", ").text(option));
        self.end_line();
        if let Some(bits) = module.address_size {
            self.put(".address_size ").number(bits).end_line();
        }
        let mut previous = None;
        for item in &module.items {
            let kind = Some(std::mem::discriminant(item));
            if std::mem::replace(&mut previous, kind) != kind || matches!(item, Item::Function(_)) {
                self.end_line();
            }
            self.item(item);
        }
    }

    fn item(&mut self, item: &'a Item) {
        match item {
            Item::Function(function) => return self.function(function),
            Item::Variable(variable) => self.variable(variable).put(";"),
            Item::File(index, name, details) => {
                self.put(".file ").number(*index).put(" ").string(name);
                details.iter().fold(self, |printer, detail| printer.put(", ").number(*detail))
            }
            Item::Section(name, lines) => {
                self.put(".section ").text(name).end_line().put("{").end_line();
                lines.iter().for_each(|line| _ = self.put(INDENT).text(line).end_line());
                self.put("}")
            }
            Item::IntermediateSource(lines) => {
                self.put(".nv_intermediate_source_section {");
                lines.iter().for_each(|line| _ = self.end_line().text(&line.replace('\t', " ")));
                self.end_line().put("}")
            }
            Item::Pragma(strings) => self.pragma(strings),
            Item::Alias(name, function) => self.put(".alias ").text(name).put(", ").text(function).put(";"),
        }
        .end_line();
    }

    fn function(&mut self, function: &'a PtxFunction) {
        self.header(function);
        if !function.is_defined {
            self.put(";").end_line();
            return;
        }
        self.end_line().put("{").end_line();
        for (name, ty, count) in function.registers.declarations() {
            self.put(INDENT).registers(name, ty, 1, Some(count)).end_line();
        }
        let mut depth = 1;
        for statement in &function.body {
            match statement.kind {
                StatementKind::Phase(_) => _ = self.end_line(),
                StatementKind::CloseScope => depth = (depth - 1).max(1),
                _ => {}
            }
            self.note_line();
            if !matches!(statement.kind, StatementKind::Label(_)) {
                self.put(INDENT);
                (1..depth).for_each(|_| _ = self.put(INDENT));
            }
            match statement.operation() {
                Some(operation) => {
                    if std::mem::take(&mut self.operation(operation).has_printed_float) {
                        self.explain_floats(operation.operands());
                    }
                }
                None => self.statement(&statement.kind),
            }
            self.end_line();
            depth += usize::from(matches!(statement.kind, StatementKind::OpenScope));
        }
        self.put("}").end_line();
    }

    /// Few can read `0f3FB8AA3B`, so its decimal value follows in a comment.
    fn explain_floats(&mut self, operands: &[Operand]) {
        let mut separator = " // ";
        for operand in operands {
            let value = match operand {
                Operand::Immediate(ImmValue::F32(value)) if *value != 0.0 => value as &dyn std::fmt::Debug,
                Operand::Immediate(ImmValue::F64(value)) if *value != 0.0 => value,
                _ => continue,
            };
            self.put(std::mem::replace(&mut separator, ", ")).show(format_args!("{value:?}"));
        }
    }

    fn statement(&mut self, statement: &StatementKind) {
        match statement {
            StatementKind::Operation(operation) => self.operation(operation),
            StatementKind::Unrecognised(other) => self.instruction(other.guard, &other.spelling, &other.operands),
            StatementKind::Label(label) => self.label(*label).put(":"),
            StatementKind::Comment(text) => self.put("// ").text(text),
            StatementKind::Phase(text) => self.put("// == ").text(text),
            StatementKind::Pragma(strings) => self.pragma(strings),
            StatementKind::Location(location) => self.location(location),
            StatementKind::OpenScope => self.put("{"),
            StatementKind::CloseScope => self.put("}"),
            StatementKind::Registers(it) => self.registers(&it.name, it.ty, it.lanes, it.count),
            StatementKind::Variable(variable) => self.variable(variable).put(";"),
            StatementKind::BranchTargets(name, labels) => self
                .label(*name)
                .put(": .branchtargets ")
                .joined(labels, |printer, label| _ = printer.label(*label))
                .put(";"),
            StatementKind::CallTargets(name, functions) => self
                .label(*name)
                .put(": .calltargets ")
                .joined(functions, |printer, name| _ = printer.text(name))
                .put(";"),
            StatementKind::CallPrototype(name, signature) => {
                self.label(*name).put(": .callprototype ").results(signature);
                self.put("_ (").joined(&signature.parameters, Self::parameter).put(")");
                for directive in &signature.directives {
                    self.put(" ").put(directive.kind.name());
                    directive.values.iter().for_each(|value| _ = self.put(" ").number(*value));
                }
                self.put(";")
            }
        };
    }

    fn location(&mut self, location: &SourceLocation) -> &mut Self {
        let SourceLocation { file, line, column, inlined, intermediate } = location;
        self.put(".loc ").number(*file).put(" ").number(*line).put(" ").number(*column);
        if let Some((name, [file, line, column])) = inlined.as_deref() {
            self.put(", function_name ").text(name).show(format_args!(", inlined_at {file} {line} {column}"));
        }
        if let Some([file, line, column]) = intermediate.as_deref() {
            self.show(format_args!(" .loc_intermediate {file} {line} {column}"));
        }
        self
    }
}
