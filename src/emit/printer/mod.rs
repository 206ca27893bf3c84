//! The only place where PTX text is written. Its output is pure ASCII.

mod operands;

use std::fmt::Write;

use super::validator::validate_module;
use crate::arch::SmVersion;
use crate::error::{PtxGenError, Span};
use crate::ir::{
    ImmValue, Initializer, Instruction, Item, Linkage, MemorySpace, Operand, Parameter, PtxFunction, PtxModule,
    PtxType, Signature, SourceLocation, Statement, StatementKind, Variable,
};

const INDENT: &str = "    ";
const USUAL_HEADER_BYTES: usize = 256;
const USUAL_LINE_BYTES: usize = 40;

/// The text of a module, whether it is legal or not.
pub fn emit_module(module: &PtxModule) -> String {
    let mut printer = Printer::default();
    printer.module(module);
    printer.out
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
    printer.out
}

/// A module that holds just this function, at the lowest `.version` that it needs.
///
/// # Errors
/// As [`try_emit_module`].
pub fn emit_function_standalone(function: &PtxFunction, target: SmVersion) -> Result<String, PtxGenError> {
    let mut module = PtxModule::new(target);
    module.add_function(function.clone());
    module.version = super::validator::lowest_version(&module);
    try_emit_module(&module)
}

/// The text of a module, after which each of its statements has the line on which it was printed.
pub(crate) fn emit_and_number(module: &mut PtxModule) -> String {
    let mut printer = Printer { lines: Some(Vec::new()), ..Printer::default() };
    printer.module(module);
    let Printer { out, lines, .. } = printer;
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
    printer.out
}

/// A top-level item.
pub(crate) fn item_text(item: &Item) -> String {
    let mut printer = Printer::default();
    printer.item(item);
    printer.out
}

/// What stands before the body of a function.
pub(crate) fn header_text(function: &PtxFunction) -> String {
    let mut printer = Printer::default();
    printer.header(function);
    printer.out
}

impl Instruction {
    /// Its text, such as `mov.u32 %r0, %tid.x;`.
    pub fn emit(&self) -> String {
        let (guard, spelling, operands) = self.expand();
        let mut printer = Printer::default();
        printer.instruction(guard, spelling, &operands);
        printer.out
    }
}

#[derive(Default)]
struct Printer<'a> {
    out: String,
    function: Option<&'a PtxFunction>,
    lines_ended: u32,
    /// For the operands still to be printed, from the lowest bit: whether an offset of zero is written out.
    zero_offsets: u16,
    /// If they are wanted: the line of each function, each followed by those of its statements.
    lines: Option<Vec<u32>>,
}

impl<'a> Printer<'a> {
    #[inline(always)]
    fn put(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    /// For a few ASCII characters, where a call to copy them would cost more than the copy.
    #[inline(always)]
    fn put_short(&mut self, text: &[u8]) -> &mut Self {
        text.iter().for_each(|byte| self.out.push(char::from(byte & 0x7f)));
        self
    }

    fn show(&mut self, value: impl std::fmt::Display) -> &mut Self {
        // Writing to a String cannot fail.
        let _ = write!(self.out, "{value}");
        self
    }

    fn number(&mut self, value: impl itoa::Integer) -> &mut Self {
        self.put_short(itoa::Buffer::new().format(value).as_bytes())
    }

    /// Users' text, which must not end the line or leave ASCII.
    fn text(&mut self, text: &str) -> &mut Self {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return self.put(text);
        }
        for c in text.chars() {
            match c {
                ' '..='~' => self.out.push(c),
                _ => self.out.extend(c.escape_default()),
            }
        }
        self
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.put("\"").text(&text.replace('"', "'")).put("\"")
    }

    fn end_line(&mut self) -> &mut Self {
        self.lines_ended += 1;
        self.put("\n")
    }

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

    fn space(&mut self, space: MemorySpace) -> &mut Self {
        match space.modifier() {
            Some(word) => self.put(".").put(word),
            None => self.show(space),
        }
    }

    fn ty(&mut self, ty: PtxType) -> &mut Self {
        self.put(" .").put_short(ty.name().as_bytes())
    }

    fn module(&mut self, module: &'a PtxModule) {
        let statements: usize = module.functions().map(|function| function.body.len()).sum();
        self.out.reserve(USUAL_HEADER_BYTES + statements * USUAL_LINE_BYTES);
        for line in &module.header {
            self.put(if line.is_empty() { "//" } else { "// " }).text(line).end_line();
        }
        self.put(".version ").number(module.version.major).put(".").number(module.version.minor).end_line();
        self.put(".target ").show(module.target);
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

    fn pragma(&mut self, strings: &[String]) -> &mut Self {
        self.put(".pragma ").joined(strings, |printer, text| _ = printer.string(text)).put(";")
    }

    fn linkage(&mut self, linkage: Linkage) -> &mut Self {
        match Linkage::DIRECTIVES.iter().find(|(kind, _)| *kind == linkage) {
            Some((_, directive)) => self.put(directive).put(" "),
            None => self,
        }
    }

    fn attribute(&mut self, attribute: Option<&String>) -> &mut Self {
        attribute.into_iter().fold(self, |printer, text| printer.put(" .attribute(").text(text).put(")"))
    }

    fn align(&mut self, bytes: Option<u32>) -> &mut Self {
        bytes.into_iter().fold(self, |printer, bytes| printer.put(" .align ").number(bytes))
    }

    fn lanes(&mut self, lanes: u32) -> &mut Self {
        if lanes > 1 { self.put(" .v").number(lanes) } else { self }
    }

    fn variable(&mut self, variable: &Variable) -> &mut Self {
        self.linkage(variable.linkage).space(variable.space).attribute(variable.attribute.as_ref());
        self.align(variable.align).lanes(variable.lanes.into()).ty(variable.ty);
        if let Some((space, align)) = variable.pointee {
            self.put(" .ptr");
            space.modifier().into_iter().for_each(|space| _ = self.put(" .").put(space));
            self.align(align);
        }
        self.put(" ").text(&variable.name);
        for &length in &variable.dimensions {
            _ = if length == 0 { self.put("[]") } else { self.put("[").number(length).put("]") };
        }
        if let Some(initializer) = &variable.initializer {
            self.put(" = ").initializer(initializer);
        }
        self
    }

    fn initializer(&mut self, initializer: &Initializer) {
        match initializer {
            Initializer::Value(value) => self.immediate(*value),
            Initializer::List(items) => self.put("{").joined(items, Self::initializer).put("}"),
            Initializer::Field(name, value) => self.text(name).put(" = ").text(value),
            Initializer::Address { name, generic, offset, mask } => {
                mask.iter().for_each(|mask| _ = self.show(format_args!("{mask:#X}(")));
                _ = if *generic { self.put("generic(").text(name).put(")") } else { self.text(name) };
                self.offset(*offset).put(if mask.is_some() { ")" } else { "" })
            }
        };
    }

    fn parameter(&mut self, parameter: &Parameter) {
        match parameter {
            Parameter::Variable(variable) => self.variable(variable),
            Parameter::Register(register) => {
                self.put(".reg").lanes(register.lanes()).ty(register.declared()).put(" ").register(*register)
            }
        };
    }

    fn results(&mut self, signature: &Signature) -> &mut Self {
        match signature.results.as_slice() {
            [] => self,
            results => self.put("(").joined(results, Self::parameter).put(") "),
        }
    }

    fn header(&mut self, function: &'a PtxFunction) {
        self.function = Some(function);
        self.note_line();
        self.linkage(function.linkage).put(if function.is_kernel { ".entry" } else { ".func" });
        self.attribute(function.attribute.as_ref()).put(" ").results(&function.signature).text(&function.name).put("(");
        for (position, parameter) in function.signature.parameters.iter().enumerate() {
            self.put(if position > 0 { "," } else { "" }).end_line().put(INDENT).parameter(parameter);
        }
        _ = if function.signature.parameters.is_empty() { self.put(")") } else { self.end_line().put(")") };
        for directive in &function.signature.directives {
            self.end_line().put(directive.kind.name()).put(if directive.values.is_empty() { "" } else { " " });
            self.joined(&directive.values, |printer, value| _ = printer.number(*value));
        }
        if !function.pragmas.is_empty() {
            self.end_line().pragma(&function.pragmas);
        }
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
                (0..depth).for_each(|_| _ = self.put(INDENT));
            }
            self.statement(&statement.kind);
            statement.operation().into_iter().for_each(|operation| self.explain_floats(operation.operands()));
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

    fn registers(&mut self, name: &str, ty: PtxType, lanes: u8, count: Option<u32>) -> &mut Self {
        self.put(".reg").lanes(lanes.into()).ty(ty).put(" ").text(name);
        count.into_iter().fold(self, |printer, count| printer.put("<").number(count).put(">")).put(";")
    }

    fn statement(&mut self, statement: &StatementKind) {
        match statement {
            StatementKind::Operation(operation) => {
                self.zero_offsets = operation.zero_offsets;
                self.instruction(operation.guard(), operation.opcode().name(), operation.operands())
            }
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
