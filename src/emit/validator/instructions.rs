//! Checks of instructions in their context: target, version, labels, addresses and calls.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Validator, not_on_target};
use crate::arch::Target;
use crate::error::{Diagnostic, Span};
use crate::ir::{
    AddressBase, Label, Operand, Operation, Parameter, PtxFunction, Signature, StatementKind, register_fits,
};
use crate::isa::{Access, Direction, Effect, OperandKind};
use crate::text::{counted, quoted};
use crate::types::{MemorySpace, PtxType};

/// Why the target cannot execute this instruction.
pub(crate) fn target_problem(operation: &Operation, target: Target) -> Option<Diagnostic> {
    let opcode = operation.opcode();
    if !opcode.runs_on(target) {
        return Some(not_on_target(&format!("`{opcode}`"), target, |sm| opcode.runs_on(sm)));
    }
    operation.operands().iter().find_map(|operand| match operand {
        Operand::Special(special) if special.version_on(target).is_none() => {
            Some(not_on_target(&format!("`{special}`"), target, |sm| special.version_on(sm).is_some()))
        }
        _ => None,
    })
}

/// Why an address in this instruction is too narrow for a 64-bit module.
pub(crate) fn address_problem(operation: &Operation) -> Option<Diagnostic> {
    let opcode = operation.opcode();
    let needs_64_bits = |space| matches!(space, MemorySpace::Generic | MemorySpace::Global);
    let too_narrow = operation.described().any(|(spec, operand)| match operand {
        Operand::Address(address) => {
            needs_64_bits(spec.space()) && matches!(address.base, AddressBase::Register(base) if base.ty().bits() < 64)
        }
        Operand::Variable(variable, _) => {
            spec.kind() == OperandKind::Value && variable.space == MemorySpace::Global && spec.ty().bits() < 64
        }
        _ => false,
    });
    let converts = opcode.ty() == PtxType::U32 && opcode.family() == "cvta";
    (too_narrow || converts).then(|| {
        Diagnostic::error(format!("`{opcode}` uses a 32-bit address where global and generic addresses have 64 bits"))
    })
}

/// What the body knows of its labels, and what the whole of it has to agree on.
struct Body<'f> {
    function: &'f PtxFunction,
    definitions: FxHashMap<Label, &'f StatementKind>,
    inputs: FxHashSet<*const crate::ir::Variable>,
    cta_group: Option<&'static str>,
}

impl Validator<'_> {
    pub(super) fn body(&mut self, function: &PtxFunction) {
        let definitions = function.body.iter().filter_map(|statement| match &statement.kind {
            StatementKind::Label(label)
            | StatementKind::BranchTargets(label, _)
            | StatementKind::CallTargets(label, _)
            | StatementKind::CallPrototype(label, _) => Some((*label, &statement.kind)),
            _ => None,
        });
        let inputs = function.signature.parameters.iter().filter_map(|parameter| match parameter {
            Parameter::Variable(variable) => Some(Arc::as_ptr(variable)),
            Parameter::Register(_) => None,
        });
        let mut body = Body { function, definitions: definitions.collect(), inputs: inputs.collect(), cta_group: None };
        for statement in &function.body {
            match &statement.kind {
                StatementKind::Operation(operation) => self.operation(&mut body, statement.span, operation),
                StatementKind::BranchTargets(_, labels) => {
                    labels.iter().for_each(|&label| self.label(&body, statement.span, label, "bra"));
                }
                StatementKind::Pragma(strings) => strings.iter().for_each(|text| self.pragma(statement.span, text)),
                _ => {}
            }
        }
    }

    fn pragma(&mut self, span: Span, text: &str) {
        const KNOWN: [&str; 6] =
            ["nounroll", "used_bytes_mask", "enable_smem_spilling", "frequency", "mma_throughput", "blocksareclusters"];
        if !text.split_whitespace().next().is_some_and(|word| KNOWN.contains(&word)) {
            self.report(span, Diagnostic::warning(format!("ptxas ignores the pragma {}", quoted(text))));
        }
    }

    fn operation(&mut self, body: &mut Body, span: Span, operation: &Operation) {
        let opcode = operation.opcode();
        self.require(span, || format!("`{opcode}`"), |target| opcode.version_on(target));
        if let Some(last) = opcode.last_version().filter(|&last| self.module.version > last) {
            self.withdrawn.push((span, opcode, last));
        }
        if let Some(note) = opcode.undocumented() {
            self.report(span, Diagnostic::warning(format!("ptxas accepts `{opcode}`, but {note}")));
        }
        if operation.guard().is_some_and(|guard| guard.predicate.ty() != PtxType::Pred) {
            self.error(span, "the guard after `@` must be a .pred register".into());
        }
        let mut foreign = false;
        operation.for_each_register(|register, _| foreign |= !body.function.registers.contains(register));
        if foreign {
            self.error(span, format!("`{opcode}` uses a register of another function"));
        }
        let mut has_address = false;
        for (spec, operand) in operation.described() {
            match operand {
                Operand::Special(special) => {
                    self.require(span, || format!("`{special}`"), |target| special.version_on(target))
                }
                Operand::Label(label) => self.label(body, span, *label, opcode.family()),
                Operand::Unified(_) => self.require_gate(span, ".unified", "90 8.0"),
                Operand::Sum(..) => {
                    let message =
                        "ptxas accepts `register+constant` as a value, but the manual has it only in addresses";
                    self.report(span, Diagnostic::warning(message));
                }
                Operand::Function(name) if !self.functions.contains_key(&**name) => {
                    self.error(span, format!("the function {} is not declared", quoted(name)));
                }
                Operand::Address(_) | Operand::Variable(..) => has_address = true,
                _ => {}
            }
            if let (Operand::Address(address), Some(access)) = (operand, spec.access())
                && let AddressBase::Variable(variable) = &address.base
            {
                let (name, bytes) = (&variable.name, i64::from(operation.bytes_per_lane()));
                if access == Access::Store && body.inputs.contains(&Arc::as_ptr(variable)) {
                    self.error(span, format!("{} is an input parameter, so it cannot be written", quoted(name)));
                } else if address.offset % bytes != 0 && variable.alignment() >= bytes as u64 {
                    let message = format!(
                        "this {bytes}-byte access to {} is misaligned, which is a fault on a GPU",
                        quoted(name)
                    );
                    self.report(span, Diagnostic::warning(message));
                }
            }
        }
        if (has_address || opcode.family() == "cvta") && self.module.address_size == Some(64) {
            address_problem(operation).into_iter().for_each(|problem| self.report(span, problem));
        }
        if opcode.effect() == Effect::Call {
            self.call(body, span, operation);
        } else if opcode.effect() == Effect::Ordered
            && opcode.family().starts_with("tcgen05")
            && let Some(group) = opcode.which(&["cta_group::1", "cta_group::2"])
            && *body.cta_group.get_or_insert(group) != group
        {
            self.error(
                span,
                format!("all tcgen05 instructions of a function must have the same `.cta_group`, not `.{group}`"),
            );
        }
    }

    fn label(&mut self, body: &Body, span: Span, label: Label, user: &str) {
        let name = || quoted(body.function.label_name(label).unwrap_or_default());
        match (body.definitions.get(&label), user) {
            (Some(StatementKind::Label(_)), "bra")
            | (Some(StatementKind::BranchTargets(..)), "brx.idx")
            | (Some(StatementKind::CallTargets(..) | StatementKind::CallPrototype(..)), "call") => {}
            (Some(_), "bra") => self.error(span, format!("{} is not a place to branch to", name())),
            (Some(_), "brx.idx") => self.error(span, format!("{} must name a `.branchtargets` list", name())),
            (Some(_), _) => self.error(span, format!("{} must name a `.callprototype` or `.calltargets`", name())),
            (None, _) => {
                let defined = body.definitions.keys().filter_map(|&label| body.function.label_name(label));
                let searchable = self.found.len() < 20;
                let help = body
                    .function
                    .label_name(label)
                    .filter(|_| searchable)
                    .and_then(|name| crate::text::did_you_mean(name, defined));
                self.report(span, Diagnostic::error(format!("the label {} is not defined", name())).help(help));
            }
        }
    }

    fn call(&mut self, body: &Body, span: Span, call: &Operation) {
        let named = |name: &str| self.functions.get(name).copied();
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
            (_, Some(Operand::Label(label))) => match body.definitions.get(label) {
                Some(StatementKind::CallPrototype(_, signature)) => Some(&**signature),
                Some(StatementKind::CallTargets(_, names)) => {
                    names.first().and_then(|name| named(name)).map(|callee| &callee.signature)
                }
                _ => None,
            },
            _ => None,
        };
        if let Some(problem) = signature.and_then(|signature| argument_problem(call, signature)) {
            self.error(span, problem);
        }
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
            return Some(format!(
                "the function has {}, and this call has {}",
                counted(formals.len(), noun),
                given.len()
            ));
        }
        for (position, (operand, formal)) in given.iter().zip(formals).enumerate() {
            let fits = match operand {
                Operand::Register(register) => {
                    register_fits(formal.ty(), *register, false)
                        && Parameter::Register(*register).size_bytes() == formal.size_bytes()
                }
                Operand::Variable(variable, _) => {
                    variable.size_bytes() == formal.size_bytes() || formal.size_bytes() == 0
                }
                Operand::Immediate(value) if value.integer().is_some() => !formal.ty().is_float(),
                _ => !formal.ty().is_integer(),
            };
            if !fits {
                return Some(format!(
                    "{noun} {} must be {} of {} bytes",
                    position + 1,
                    formal.ty(),
                    formal.size_bytes()
                ));
            }
        }
    }
    None
}
