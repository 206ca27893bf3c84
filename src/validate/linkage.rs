//! Checks of names at the top level, of signatures, and of calls against them.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Validator;
use super::instructions::Body;
use crate::error::{Diagnostic, Span};
use crate::ir::{
    DirectiveKind, Item, Linkage, Operand, Operation, Parameter, PtxFunction, Signature, StatementKind, register_fits,
};
use crate::isa::Direction;
use crate::text::{Quoted, counted, quoted};
use crate::types::{MemorySpace, PtxType};

const MAX_ARGUMENT_ALIGNMENT: u64 = 128;

fn same_parameters(one: &[Parameter], other: &[Parameter]) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(one, other)| one.size_bytes() == other.size_bytes())
}

/// Why a later item cannot have the name of an earlier one.
fn conflict(earlier: &Item, later: &Item) -> Option<&'static str> {
    match (earlier, later) {
        (Item::Function(first), Item::Function(second)) if first.is_kernel == second.is_kernel => {
            let (one, other) = (&first.signature, &second.signature);
            if first.is_defined && second.is_defined {
                Some("is defined twice")
            } else if !same_parameters(&one.parameters, &other.parameters)
                || !same_parameters(&one.results, &other.results)
            {
                Some("was declared with other parameters")
            } else {
                (first.linkage == Linkage::Private && second.linkage == Linkage::Visible)
                    .then_some("was declared without `.visible`")
            }
        }
        (Item::Variable(first), Item::Variable(second))
            if [first.linkage, second.linkage].contains(&Linkage::Extern) =>
        {
            (first.element_bytes() != second.element_bytes() || first.space != second.space)
                .then_some("was declared with another type")
        }
        _ => Some("is defined twice"),
    }
}

impl Validator<'_> {
    pub(super) fn top_level_names(&mut self) {
        let module = self.module;
        let (mut earlier, mut files, mut aliases) = (FxHashMap::default(), FxHashSet::default(), FxHashSet::default());
        for item in &module.items {
            let (name, span, is_definition) = match item {
                Item::Variable(variable) => (&variable.name, variable.span, variable.linkage != Linkage::Extern),
                Item::Function(function) => (&function.name, function.span, function.is_defined),
                Item::File(number, ..) if !files.insert(number) => {
                    self.error(Span::default(), format!("there are two `.file {number}` directives"));
                    continue;
                }
                Item::Alias(name, function) => {
                    self.alias(name, function);
                    aliases.insert(name.as_str());
                    continue;
                }
                _ => continue,
            };
            // ptxas declares this one for itself, at the top level only.
            if name == "A7" {
                self.error(span, "the name `A7` is reserved by ptxas".into());
            }
            if let Some(problem) = earlier.get(name).and_then(|first: &&Item| conflict(first, item)) {
                self.error(span, format!("{} {problem}", quoted(name)));
            }
            if module.items.len() > 1 && (is_definition || !earlier.contains_key(name)) {
                earlier.insert(name, item);
            }
        }
        for function in
            module.functions().filter(|function| !function.is_defined && function.linkage != Linkage::Extern)
        {
            let name = function.name.as_str();
            if !self.functions()[name].is_defined && !aliases.contains(name) && function.linkage != Linkage::Weak {
                let problem = Diagnostic::error(format!("{} is declared but never defined", quoted(name)));
                self.report(function.span, problem.help("give it a body, or make it `.extern`".to_owned()));
            }
        }
    }

    fn alias(&mut self, name: &str, function: &str) {
        let [declared, meant] =
            [name, function].map(|name| self.functions().get(name).filter(|found| !found.is_kernel));
        let span = declared.map_or_else(Span::default, |declared| declared.span);
        if declared.is_none_or(|declared| declared.is_defined) || meant.is_none_or(|meant| !meant.is_defined) {
            let message =
                format!("the alias {} needs a `.func` declaration, and {} a body", quoted(name), quoted(function));
            self.error(span, message);
        }
    }

    pub(super) fn signature(&mut self, function: &PtxFunction) {
        let (Signature { results, parameters, .. }, name) = (&function.signature, Quoted(&function.name));
        let in_memory = |parameter: &Parameter| matches!(parameter, Parameter::Variable(_));
        let problem = match function.linkage {
            Linkage::Extern if function.is_defined => Some("is `.extern`, so it cannot have a body"),
            Linkage::Common => Some("cannot be `.common`, which is for global variables"),
            _ if results.is_empty() => None,
            _ if function.is_kernel => Some("is a kernel, so it cannot have results"),
            _ if function.directive(DirectiveKind::NoReturn).is_some() => Some("is `.noreturn`, but has a result"),
            _ => (results.len() > 1 && results.iter().any(in_memory)).then_some("can have only one `.param` result"),
        };
        problem.into_iter().for_each(|problem| self.error(function.span, format!("{name} {problem}")));
        for parameter in results.iter().chain(parameters) {
            let Parameter::Variable(variable) = parameter else { continue };
            let problem = match (function.is_kernel, variable.pointee) {
                _ if variable.lanes > 1 => "cannot be a vector: use an array of bytes",
                (true, _) if variable.size_bytes() == 0 => "needs a length",
                (true, Some((MemorySpace::Param, _))) => "cannot point to .param memory",
                (false, Some(_)) => "cannot be `.ptr`, which is for the parameters of kernels",
                (false, _) if variable.alignment() > MAX_ARGUMENT_ALIGNMENT => "can be aligned to 128 bytes at most",
                _ => continue,
            };
            self.error(variable.span, format!("the parameter {} {problem}", quoted(&variable.name)));
        }
    }

    pub(super) fn call(&mut self, body: &mut Body, span: Span, call: &Operation) {
        let results = call.operand("results").into_iter().flat_map(Operand::elements);
        body.returned.extend(results.filter_map(Operand::leaf_variable).map(Arc::as_ptr));
        let named = |name: &str| self.functions().get(name).copied();
        let signature = match (call.operand("function"), call.operand("candidates")) {
            (Some(Operand::Function(name)), None) => match named(name) {
                Some(callee) if callee.is_kernel => {
                    return self.error(span, format!("{} is a kernel, so it cannot be called", quoted(name)));
                }
                callee => callee.map(|callee| &callee.signature),
            },
            (Some(Operand::Function(_)), Some(_)) => {
                return self.error(span, "a direct call takes no list of candidates".into());
            }
            (_, None) => {
                return self
                    .error(span, "a call through a register needs a `.callprototype` or `.calltargets` last".into());
            }
            (_, Some(Operand::Label(label))) => match body.definition(*label) {
                Some(StatementKind::CallPrototype(_, signature)) => Some(&**signature),
                Some(StatementKind::CallTargets(_, names)) => {
                    names.first().and_then(|name| named(name)).map(|callee| &callee.signature)
                }
                _ => None,
            },
            _ => None,
        };
        let passed = call.operands().iter().flat_map(Operand::elements).filter_map(Operand::leaf_variable);
        for variable in passed.filter(|variable| body.forbidden(variable).is_some()) {
            let problem = Diagnostic::error(format!("the parameter {} cannot be passed on", quoted(&variable.name)));
            self.report(span, problem.help("copy it to a new `.param` variable or a register".to_owned()));
        }
        if let Some(problem) = signature.and_then(|signature| argument_problem(call, signature)) {
            self.error(span, problem);
        }
    }
}

fn argument_fits(operand: &Operand, formal: &Parameter) -> bool {
    match (operand, formal) {
        (Operand::Register(register), _) => {
            register_fits(formal.ty(), *register, false)
                && Parameter::Register(*register).size_bytes() == formal.size_bytes()
        }
        (Operand::Variable(given, _), Parameter::Variable(wanted)) if !wanted.dimensions.is_empty() => {
            given.alignment() == wanted.alignment() && [0, given.size_bytes()].contains(&wanted.size_bytes())
        }
        (Operand::Variable(given, _), _) => {
            let confused = [(given.ty, formal.ty()), (formal.ty(), given.ty)]
                .into_iter()
                .any(|(one, other)| one.is_float() && other.is_integer());
            given.size_bytes() == formal.size_bytes() && !confused
        }
        (Operand::Sink, _) => true,
        (Operand::Immediate(value), _) if value.integer().is_some() => !formal.ty().is_float(),
        _ => !formal.ty().is_integer(),
    }
}

fn argument_problem(call: &Operation, signature: &Signature) -> Option<String> {
    for (list, noun, formals, direction) in [
        ("results", "result", &signature.results, Direction::Write),
        ("arguments", "argument", &signature.parameters, Direction::Read),
    ] {
        let given = call.operand(list).map_or(&[][..], Operand::elements);
        // A last parameter without a length takes any number of bytes, or none.
        let variadic = direction == Direction::Read && formals.last().is_some_and(|last| last.size_bytes() == 0);
        if given.len() != formals.len() && !(variadic && given.len() + 1 == formals.len()) {
            let (wanted, given) = (counted(formals.len(), noun), given.len());
            return Some(format!("the function has {wanted}, and this call has {given}"));
        }
        for (position, (operand, formal)) in (1..).zip(given.iter().zip(formals)) {
            let (ty, bytes) = (formal.ty(), formal.size_bytes());
            // With several results, ptxas leaves the ABI and its rules aside.
            if signature.results.len() < 2 && bytes < 4 && (ty == PtxType::Pred || ty.is_integer()) {
                return Some(format!("{noun} {position} is {ty}, which functions cannot pass: use 32 bits"));
            }
            if !argument_fits(operand, formal) {
                let alignment = match formal {
                    Parameter::Variable(array) if array.align.is_some() => {
                        format!(", aligned to {}", array.alignment())
                    }
                    _ => String::new(),
                };
                return Some(format!("{noun} {position} must be {ty} of {bytes} bytes{alignment}"));
            }
        }
    }
    None
}
