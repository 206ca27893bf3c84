//! Checks of instructions in their context: target, version, labels, addresses and calls.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Validator, not_on_target};
use crate::arch::{PtxVersion, Target};
use crate::error::{Diagnostic, Span};
use crate::ir::{
    AddressBase, DirectiveKind, Label, Opcode, Operand, Operation, Parameter, PtxFunction, SpecialReg, StatementKind,
    Variable,
};
use crate::isa::{Access, Allow, OperandKind};
use crate::text::quoted;
use crate::types::{MemorySpace, PtxType};

/// For an instruction that the module's target or version is too new for.
pub(super) fn withdrawn(opcode: Opcode, target: Target, version: PtxVersion) -> Option<Diagnostic> {
    let (last, fix) = opcode.withdrawn_on(target).filter(|&(last, _)| version > last)?;
    Some(Diagnostic::error(format!("`{opcode}` ends with PTX {last} on {target}")).help(fix.to_owned()))
}

fn not_an_opcode_of(target: Target, opcode: Opcode) -> Diagnostic {
    let too_old = target.first_version().and_then(|version| withdrawn(opcode, target, version));
    too_old.unwrap_or_else(|| not_on_target(&format!("`{opcode}`"), target, |sm| opcode.runs_on(sm)))
}

/// Why the target cannot execute this instruction.
pub(crate) fn target_problem(operation: &Operation, target: Target) -> Option<Diagnostic> {
    let opcode = operation.opcode();
    if !opcode.runs_on(target) {
        return Some(not_an_opcode_of(target, opcode));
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
pub(super) struct Body<'f> {
    function: &'f PtxFunction,
    pub(super) definitions: FxHashMap<Label, &'f StatementKind>,
    /// The lists and prototypes so far. Unlike places to branch to, they must stand before their use.
    lists: FxHashSet<Label>,
    /// The function's own parameters, each with the access that it forbids.
    pub(super) parameters: FxHashMap<*const Variable, Access>,
    /// The variables that calls so far have returned their results in.
    pub(super) returned: FxHashSet<*const Variable>,
    counts_registers: bool,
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
        let inputs = function.signature.parameters.iter().map(|parameter| (parameter, Access::Store));
        let results = function.signature.results.iter().map(|parameter| (parameter, Access::Load));
        let parameters = inputs.chain(results).filter_map(|(parameter, forbidden)| match parameter {
            Parameter::Variable(variable) => Some((Arc::as_ptr(variable), forbidden)),
            Parameter::Register(_) => None,
        });
        let (definitions, parameters, lists) = (definitions.collect(), parameters.collect(), FxHashSet::default());
        let mut body = Body {
            function,
            definitions,
            lists,
            parameters,
            returned: FxHashSet::default(),
            counts_registers: false,
            cta_group: None,
        };
        for statement in &function.body {
            match &statement.kind {
                StatementKind::Operation(operation) => self.operation(&mut body, statement.span, operation),
                StatementKind::CallPrototype(list, _) => _ = body.lists.insert(*list),
                StatementKind::CallTargets(list, names) => {
                    body.lists.insert(*list);
                    for name in names {
                        if self.functions.get(name.as_str()).is_none_or(|function| function.is_kernel) {
                            self.error(statement.span, format!("{} is not a device function", quoted(name)));
                        }
                    }
                }
                StatementKind::BranchTargets(list, labels) => {
                    body.lists.insert(*list);
                    labels.iter().for_each(|&label| self.label(&body, statement.span, label, "bra"));
                }
                StatementKind::Pragma(strings) => {
                    strings.iter().for_each(|text| self.pragma(function, statement.span, text))
                }
                _ => {}
            }
        }
        if body.counts_registers {
            self.register_counts(function);
        }
    }

    fn pragma(&mut self, function: &PtxFunction, span: Span, text: &str) {
        const KNOWN: [&str; 6] =
            ["nounroll", "used_bytes_mask", "enable_smem_spilling", "frequency", "mma_throughput", "blocksareclusters"];
        if matches!(text.trim(), "used_bytes_mask" | "frequency") {
            self.error(span, format!("the pragma {} needs a number", quoted(text)));
        } else if text == "enable_smem_spilling" && !function.is_kernel {
            self.error(span, format!("the pragma `{text}` is only for kernels"));
        } else if !text.split_whitespace().next().is_some_and(|word| KNOWN.contains(&word)) {
            self.report(span, Diagnostic::warning(format!("ptxas ignores the pragma {}", quoted(text))));
        }
    }

    fn operation(&mut self, body: &mut Body, span: Span, operation: &Operation) {
        let opcode = operation.opcode();
        match opcode.version_on(self.module.target) {
            Some(version) => self.require(span, || format!("`{opcode}`"), |_| Some(version)),
            None => self.report(span, not_an_opcode_of(self.module.target, opcode)),
        }
        if !operation.is_routine(&body.function.registers) {
            self.in_context(body, span, operation);
        }
    }

    fn in_context(&mut self, body: &mut Body, span: Span, operation: &Operation) {
        let opcode = operation.opcode();
        if opcode.withdrawn_on(self.module.target).is_some() && opcode.runs_on(self.module.target) {
            self.withdrawn.push((span, opcode));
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
                Operand::Special(special) => self.special(body, span, *special),
                Operand::Vector(elements) => {
                    for element in elements {
                        if let Operand::Special(special) = element {
                            self.special(body, span, *special);
                        }
                    }
                }
                Operand::Immediate(constant) if spec.allow.has(Allow::UNCHECKED) => {
                    if let Some((values, value)) = spec.values.as_ref().zip(constant.integer())
                        && !values.contains(value)
                    {
                        let message =
                            format!("ptxas accepts {value} as the {}, but the manual has {values}", spec.name());
                        self.report(span, Diagnostic::warning(message));
                    }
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
                Operand::Variable(variable, _)
                    if variable.space == MemorySpace::Param
                        && !body.parameters.contains_key(&Arc::as_ptr(variable)) =>
                {
                    self.error(span, format!("{} belongs to a call, so it has no address", quoted(&variable.name)));
                }
                Operand::Address(_) | Operand::Variable(..) => has_address = true,
                _ => {}
            }
            if let (Operand::Address(address), Some(access)) = (operand, spec.access())
                && let AddressBase::Variable(variable) = &address.base
            {
                let (name, bytes) = (&variable.name, i64::from(operation.bytes_per_lane()));
                let forbidden = body.parameters.get(&Arc::as_ptr(variable));
                if forbidden == Some(&access) {
                    let problem = match access {
                        Access::Store => "an input parameter, so it cannot be written",
                        _ => "a result, so it cannot be read",
                    };
                    self.error(span, format!("{} is {problem}", quoted(name)));
                } else if variable.space == MemorySpace::Param && forbidden.is_none() && operation.guard().is_some() {
                    self.error(span, format!("{} belongs to a call, so an access cannot have a guard", quoted(name)));
                } else if (variable.space, forbidden, access) == (MemorySpace::Param, None, Access::Load)
                    && !body.returned.contains(&Arc::as_ptr(variable))
                {
                    self.error(span, format!("{} is read, but no call before this returns it", quoted(name)));
                } else if body.function.is_kernel && forbidden.is_some() && opcode.has("param::func") {
                    self.error(
                        span,
                        format!("{} is a kernel's parameter, which `.param::func` is not for", quoted(name)),
                    );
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
        body.counts_registers |= matches!(opcode.family(), "setmaxnreg" | "wgmma.mma_async");
        if opcode.family() == "call" {
            self.call(body, span, operation);
        } else if opcode.family().starts_with("tcgen05")
            && let Some(group) = opcode.which(&["cta_group::1", "cta_group::2"])
            && *body.cta_group.get_or_insert(group) != group
        {
            self.error(
                span,
                format!("all tcgen05 instructions of a function must have the same `.cta_group`, not `.{group}`"),
            );
        }
    }

    fn special(&mut self, body: &Body, span: Span, special: SpecialReg) {
        self.require(span, || format!("`{special}`"), |target| special.version_on(target));
        if matches!(special, SpecialReg::PerCtaMemoryOffset | SpecialReg::PerCtaMemorySize)
            && body.function.directive(DirectiveKind::MinBlockMemory).is_none()
        {
            self.error(span, format!("only a kernel with `.minperctamemory` can read `{special}`"));
        }
    }

    fn label(&mut self, body: &Body, span: Span, label: Label, user: &str) {
        let name = || quoted(body.function.label_name(label).unwrap_or_default());
        match (body.definitions.get(&label), user) {
            (Some(StatementKind::Label(_)), "bra") => {}
            (Some(StatementKind::BranchTargets(..)), "brx.idx")
            | (Some(StatementKind::CallTargets(..) | StatementKind::CallPrototype(..)), "call") => {
                if !body.lists.contains(&label) {
                    self.error(span, format!("{} must stand before the instruction that names it", name()));
                }
            }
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
}
