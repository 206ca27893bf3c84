//! Variables, registers and the headers of functions.

use super::{INDENT, Printer};
use crate::ir::{Initializer, Linkage, MemorySpace, Parameter, PtxFunction, PtxType, Signature, Variable};

impl<'a> Printer<'a> {
    fn space(&mut self, space: MemorySpace) -> &mut Self {
        match space.modifier() {
            Some(word) => self.put(".").put(word),
            None => self.show(space),
        }
    }

    fn ty(&mut self, ty: PtxType) -> &mut Self {
        self.put(" .").put(ty.name())
    }

    pub(super) fn pragma(&mut self, strings: &[String]) -> &mut Self {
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

    pub(super) fn variable(&mut self, variable: &Variable) -> &mut Self {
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

    pub(super) fn parameter(&mut self, parameter: &Parameter) {
        match parameter {
            Parameter::Variable(variable) => self.variable(variable),
            Parameter::Register(register) => {
                self.put(".reg").lanes(register.lanes()).ty(register.declared()).put(" ").register(*register)
            }
        };
    }

    pub(super) fn results(&mut self, signature: &Signature) -> &mut Self {
        match signature.results.as_slice() {
            [] => self,
            results => self.put("(").joined(results, Self::parameter).put(") "),
        }
    }

    pub(super) fn header(&mut self, function: &'a PtxFunction) {
        self.function = Some(function);
        self.note_line();
        self.linkage(function.linkage).put(if function.is_kernel { ".entry" } else { ".func" });
        self.attribute(function.attribute.as_ref()).put(" ").results(&function.signature).text(&function.name).put("(");
        for (position, parameter) in function.signature.parameters.iter().enumerate() {
            if position > 0 { self.put(",") } else { &mut *self }.end_line().put(INDENT).parameter(parameter);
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

    pub(super) fn registers(&mut self, name: &str, ty: PtxType, lanes: u8, count: Option<u32>) -> &mut Self {
        self.put(".reg").lanes(lanes.into()).ty(ty).put(" ").text(name);
        count.into_iter().fold(self, |printer, count| printer.put("<").number(count).put(">")).put(";")
    }
}
