//! Checks of instructions in their context: target, version, labels, addresses and calls.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Validator, not_on_target};
use crate::arch::{PtxVersion, SmVersion, Target};
use crate::error::{Diagnostic, Span};
use crate::features::Feature;
use crate::ir::{
    Address, AddressBase, DirectiveKind, Label, Opcode, Operand, Operation, Parameter, PtxFunction, SpecialReg,
    StatementKind, Variable,
};
use crate::isa::{Access, Allow, Group, Mnemonic, Modifier, OperandKind, op};
use crate::text::quoted;
use crate::types::{MemorySpace, PtxType};

/// For an instruction that the module's target or version is too new for.
pub(super) fn withdrawn(opcode: Opcode, target: Target, version: PtxVersion) -> Option<Diagnostic> {
    let (last, fix) = opcode.withdrawn_on(target).filter(|&(last, _)| version > last)?;
    Some(Diagnostic::error(format!("`{opcode}` ends with PTX {last} on {target}")).help(fix.to_owned()))
}

fn not_an_opcode_of(target: Target, opcode: Opcode) -> Diagnostic {
    let too_old = target.first_version().and_then(|version| withdrawn(opcode, target, version));
    too_old.unwrap_or_else(|| {
        let mut problem = not_on_target(&format!("`{opcode}`"), target, |sm| opcode.runs_on(sm));
        let is_older = |sm: &SmVersion| sm.number() < target.number && opcode.runs_on(*sm);
        if problem.help.is_none() && SmVersion::ALL.iter().any(is_older) {
            let lack = format!("sm_{} is newer but lacks it, as such features do not carry over", target.number);
            problem.help = Some(successor(opcode, target).map_or(lack.clone(), |other| format!("{lack}; {other}")));
        }
        problem
    })
}

/// What a chip has in place of a feature of an older one.
fn successor(opcode: Opcode, target: Target) -> Option<String> {
    let (is_wgmma, is_tcgen05) = (opcode.is_in(Group::Wgmma), opcode.is_in(Group::Tcgen05));
    match target.sm().map(SmVersion::specific).filter(|&sm| Feature::Tcgen05.is_on(sm)) {
        Some(sm) if is_wgmma => Some(format!("use `tcgen05.mma` (with {sm}), or `mma.sync`")),
        Some(_) if is_tcgen05 && opcode.uses(Modifier::KindI8) => Some("use `mma.sync` for integers".to_owned()),
        None if is_wgmma || is_tcgen05 => Some("use `mma.sync`, with the accumulators in registers".to_owned()),
        _ => None,
    }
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
    let converts = opcode.ty() == PtxType::U32 && opcode.is(op::CVTA);
    (too_narrow || converts).then(|| {
        Diagnostic::error(format!("`{opcode}` uses a 32-bit address where global and generic addresses have 64 bits"))
    })
}

/// What the body knows of its labels, and what the whole of it has to agree on.
pub(super) struct Body<'f> {
    function: &'f PtxFunction,
    /// By the label's index.
    definitions: Vec<Option<&'f StatementKind>>,
    /// The lists and prototypes so far. Unlike places to branch to, they must stand before their use.
    lists: FxHashSet<Label>,
    /// The function's own parameters in the order of their addresses, each with the access that it forbids.
    parameters: Vec<(*const Variable, Access)>,
    /// The variables that calls so far have returned their results in.
    pub(super) returned: FxHashSet<*const Variable>,
    counts_registers: bool,
    cta_group: Option<Modifier>,
}

impl<'f> Body<'f> {
    fn new(function: &'f PtxFunction) -> Self {
        let mut definitions: Vec<_> = function.labels.iter().map(|_| None).collect();
        for statement in &function.body {
            if let StatementKind::Label(label)
            | StatementKind::BranchTargets(label, _)
            | StatementKind::CallTargets(label, _)
            | StatementKind::CallPrototype(label, _) = &statement.kind
                && let Some(definition) = definitions.get_mut(label.index())
            {
                *definition = Some(&statement.kind);
            }
        }
        let mut parameters = Vec::with_capacity(function.signature.parameters.len());
        for (list, forbidden) in
            [(&function.signature.parameters, Access::Store), (&function.signature.results, Access::Load)]
        {
            for parameter in list {
                if let Parameter::Variable(variable) = parameter {
                    parameters.push((Arc::as_ptr(variable), forbidden));
                }
            }
        }
        parameters.sort_unstable_by_key(|&(address, _)| address);
        let (lists, returned, counts_registers, cta_group) = Default::default();
        Self { function, definitions, lists, parameters, returned, counts_registers, cta_group }
    }

    pub(super) fn definition(&self, label: Label) -> Option<&'f StatementKind> {
        *self.definitions.get(label.index())?
    }

    /// The access that a parameter of the function forbids. `None` for any other variable.
    pub(super) fn forbidden(&self, variable: &Arc<Variable>) -> Option<Access> {
        let place = self.parameters.binary_search_by_key(&Arc::as_ptr(variable), |&(address, _)| address).ok()?;
        Some(self.parameters[place].1)
    }

    /// A branch to a place that is defined, or a plain load of a whole input.
    fn is_sound(&self, opcode: Opcode, operand: &Operand) -> bool {
        match operand {
            Operand::Label(label) => {
                opcode.is(op::BRA) && matches!(self.definition(*label), Some(StatementKind::Label(_)))
            }
            Operand::Address(Address { base: AddressBase::Variable(variable), offset: 0 }) => {
                (opcode.mnemonic(), opcode.known_modifiers().first(), self.forbidden(variable))
                    == (op::LD, Some(&Modifier::Param), Some(Access::Store))
            }
            _ => false,
        }
    }
}

impl Validator<'_> {
    pub(super) fn body(&mut self, function: &PtxFunction) {
        let mut body = Body::new(function);
        function.pragmas.iter().for_each(|text| self.pragma(function, None, text));
        for statement in &function.body {
            match &statement.kind {
                StatementKind::Operation(operation) => self.operation(&mut body, statement.span, operation),
                StatementKind::Unrecognised(other) => {
                    other.nearest.into_iter().for_each(|opcode| self.require_opcode(statement.span, opcode));
                }
                StatementKind::CallPrototype(list, signature) => {
                    body.lists.insert(*list);
                    for directive in &signature.directives {
                        self.require_gate(directive.span, directive.kind.name(), directive.kind.gate());
                    }
                }
                StatementKind::CallTargets(list, names) => {
                    body.lists.insert(*list);
                    for name in names {
                        if self.functions().get(name.as_str()).is_none_or(|function| function.is_kernel) {
                            self.error(statement.span, format!("{} is not a device function", quoted(name)));
                        }
                    }
                }
                StatementKind::BranchTargets(list, labels) => {
                    body.lists.insert(*list);
                    labels.iter().for_each(|&label| self.label(&body, statement.span, label, op::BRA));
                }
                StatementKind::Pragma(strings) => {
                    strings.iter().for_each(|text| self.pragma(function, Some(statement.span), text))
                }
                _ => {}
            }
        }
        if body.counts_registers {
            self.register_counts(function);
        }
    }

    #[inline]
    fn require_opcode(&mut self, span: Span, opcode: Opcode) {
        match opcode.version_on(self.module.target) {
            Some(version) if version <= self.needed.min(self.module.version) => {}
            Some(version) => self.require(span, || format!("`{opcode}`"), |_| Some(version)),
            None => self.report(span, not_an_opcode_of(self.module.target, opcode)),
        }
    }

    fn operation(&mut self, body: &mut Body, span: Span, operation: &Operation) {
        let opcode = operation.opcode();
        self.require_opcode(span, opcode);
        if !operation.is_routine(&body.function.registers, |operand| body.is_sound(opcode, operand)) {
            self.in_context(body, span, operation);
        }
    }

    #[inline(never)]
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
                Operand::Label(label) => self.label(body, span, *label, opcode.mnemonic()),
                Operand::Unified(_) => self.require_gate(span, ".unified", "90 8.0"),
                Operand::Sum(..) => {
                    let message =
                        "ptxas accepts `register+constant` as a value, but the manual has it only in addresses";
                    self.report(span, Diagnostic::warning(message));
                }
                Operand::Function(name) if !self.functions().contains_key(&**name) => {
                    self.error(span, format!("the function {} is not declared", quoted(name)));
                }
                Operand::Variable(variable, _)
                    if variable.space == MemorySpace::Param && body.forbidden(variable).is_none() =>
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
                let forbidden = body.forbidden(variable);
                if forbidden == Some(access) {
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
                } else if body.function.is_kernel && forbidden.is_some() && opcode.uses(Modifier::ParamFunc) {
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
        if has_address || opcode.is(op::CVTA) {
            self.address_width(span, operation);
        }
        body.counts_registers |= opcode.is_any(&[op::SETMAXNREG, op::WGMMA_MMA_ASYNC]);
        if opcode.is(op::CALL) {
            self.call(body, span, operation);
        } else if opcode.is_in(Group::Tcgen05)
            && let Some(group) = opcode.which(&[Modifier::CtaGroup1, Modifier::CtaGroup2])
            && *body.cta_group.get_or_insert(group) != group
        {
            self.error(
                span,
                format!(
                    "all tcgen05 instructions of a function must have the same `.cta_group`, not `.{}`",
                    group.word()
                ),
            );
        }
    }

    fn address_width(&mut self, span: Span, operation: &Operation) {
        const UNCHECKED: &[Mnemonic] = &[
            op::ST_ASYNC,
            op::RED_ASYNC,
            op::MULTIMEM_ST_ASYNC,
            op::MULTIMEM_RED_ASYNC,
            op::CP_ASYNC,
            op::CP_ASYNC_BULK,
            op::CP_REDUCE_ASYNC_BULK,
            op::CP_ASYNC_BULK_PREFETCH,
            op::MULTIMEM_CP_ASYNC_BULK,
            op::MULTIMEM_CP_REDUCE_ASYNC_BULK,
            op::CP_REDUCE_ASYNC_BULK_TENSOR,
            op::TENSORMAP_REPLACE,
            op::TENSORMAP_CP_FENCEPROXY,
            op::CLUSTERLAUNCHCONTROL_TRY_CANCEL,
            op::FENCE_PROXY,
            op::LDMATRIX,
            op::STMATRIX,
        ];
        let Some(problem) = address_problem(operation).filter(|_| self.module.address_size != Some(32)) else { return };
        let opcode = operation.opcode();
        let mut bases =
            operation.operands().iter().filter_map(|operand| operand.as_address().and(operand.leaf_register()));
        let is_unchecked = opcode.is_any(UNCHECKED) || opcode.is_in(Group::Wmma) || opcode.is_in(Group::Tcgen05);
        if is_unchecked || bases.any(|base| base.ty().bits() == 16) {
            self.report(span, Diagnostic::warning(format!("ptxas accepts this, but {}", problem.message)));
        } else if self.module.address_size.is_some() {
            self.report(span, problem);
        } else if !std::mem::replace(&mut self.is_32_bit, true) {
            let message = "this address makes the module 32-bit PTX, which ptxas 13 no longer assembles";
            let help = "write `.address_size 64`, and keep pointers in 64-bit registers".to_owned();
            self.report(span, Diagnostic::warning(message).help(help));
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

    fn label(&mut self, body: &Body, span: Span, label: Label, user: Mnemonic) {
        let name = || quoted(body.function.label_name(label).unwrap_or_default());
        match (body.definition(label), user) {
            (Some(StatementKind::Label(_)), op::BRA) => {}
            (Some(StatementKind::BranchTargets(..)), op::BRX_IDX)
            | (Some(StatementKind::CallTargets(..) | StatementKind::CallPrototype(..)), op::CALL) => {
                if !body.lists.contains(&label) {
                    self.error(span, format!("{} must stand before the instruction that names it", name()));
                }
            }
            (Some(_), op::BRA) => self.error(span, format!("{} is not a place to branch to", name())),
            (Some(_), op::BRX_IDX) => self.error(span, format!("{} must name a `.branchtargets` list", name())),
            (Some(_), _) => self.error(span, format!("{} must name a `.callprototype` or `.calltargets`", name())),
            (None, _) => {
                let defined =
                    body.definitions.iter().zip(&body.function.labels).filter_map(|(kind, name)| kind.map(|_| &**name));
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
