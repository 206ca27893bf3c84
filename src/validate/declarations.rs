//! Checks of variables, parameters, directives and resource limits.

use rustc_hash::FxHashSet;

use super::Validator;
use crate::arch::{DEFAULT_SHARED_BYTES, MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, PtxVersion, SmVersion};
use crate::error::{Diagnostic, Span};
use crate::ir::{DirectiveKind, Linkage, Parameter, PtxFunction, SpecialReg, StatementKind, static_shared_bytes};
use crate::text::{Quoted, quoted};
use crate::types::{MemorySpace, PtxType};

const MAX_CONSTANT_BYTES: u64 = 64 * 1024;
const MAX_PARAMETER_BYTES: u64 = 32_764;
const MAX_PARAMETER_BYTES_BEFORE_8_1: u64 = 4352;

/// Why `name` cannot name a kernel, a variable, a register or a label.
#[inline]
pub(crate) fn name_problem(name: &str) -> Option<Diagnostic> {
    let follows = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    let well_formed = match name.as_bytes() {
        [first, rest @ ..] if first.is_ascii_alphabetic() => rest.iter().all(follows),
        [b'_' | b'$' | b'%', rest @ ..] => !rest.is_empty() && rest.iter().all(follows),
        _ => false,
    };
    let reserved = matches!(name, "WARP_SZ" | "function_name" | "inlined_at")
        || (name.starts_with('%') && SpecialReg::from_name(name).is_some());
    (reserved || !well_formed).then(|| bad_name(name, well_formed))
}

#[cold]
fn bad_name(name: &str, is_well_formed: bool) -> Diagnostic {
    if is_well_formed {
        return Diagnostic::error(format!("the name `{name}` is reserved by ptxas"));
    }
    let help = "use letters, digits and `_`, and start with a letter".to_owned();
    Diagnostic::error(format!("{} is not a name in PTX", quoted(name))).help(help)
}

/// The names in one scope. Most scopes have only a few, which need no table.
#[derive(Default)]
struct Names<'a> {
    first: [Option<&'a str>; 8],
    others: FxHashSet<&'a str>,
}

impl<'a> Names<'a> {
    /// Returns whether the name is new.
    fn insert(&mut self, name: &'a str) -> bool {
        match self.first.iter_mut().find(|place| place.is_none_or(|known| known.bytes().eq(name.bytes()))) {
            Some(place) => place.replace(name).is_none(),
            None => self.others.insert(name),
        }
    }
}

impl Validator<'_> {
    pub(super) fn name(&mut self, span: Span, name: &str) {
        if let Some(problem) = name_problem(name) {
            self.report(span, problem);
        }
    }

    pub(super) fn module_declarations(&mut self) {
        let module = self.module;
        match module.address_size {
            Some(64) | None => {}
            Some(_) => {
                let warning = Diagnostic::warning("ptxas 13 no longer assembles 32-bit PTX");
                self.report(module.target_span, warning.help("write `.address_size 64`".to_owned()));
            }
        }
        module.variables().for_each(|variable| self.variable(variable, true));
        let constants = module.variables().filter(|variable| variable.space == MemorySpace::Constant);
        let mut total = 0u64;
        for variable in constants.filter(|variable| variable.linkage != Linkage::Extern) {
            total = total.saturating_add(variable.size_bytes());
            if total > MAX_CONSTANT_BYTES {
                return self.error(
                    variable.span,
                    format!("the constants take {total} bytes, and {MAX_CONSTANT_BYTES} is the limit"),
                );
            }
        }
    }

    pub(super) fn function_declarations(&mut self, function: &PtxFunction) {
        self.name(function.span, &function.name);
        let signature = &function.signature;
        let mut scope = Names::default();
        let mut outer_scopes = Vec::new();
        for parameter in signature.results.iter().chain(&signature.parameters) {
            match parameter {
                Parameter::Variable(variable) => {
                    self.variable(variable, false);
                    self.declare(&mut scope, variable.span, &variable.name);
                }
                Parameter::Register(_) if function.is_kernel => {
                    self.error(function.span, "a kernel's parameters must be .param, not .reg".into());
                }
                Parameter::Register(_) => {}
            }
        }
        for statement in &function.body {
            match &statement.kind {
                StatementKind::OpenScope => outer_scopes.push(std::mem::take(&mut scope)),
                StatementKind::CloseScope => match outer_scopes.pop() {
                    Some(outer) => scope = outer,
                    None => self.error(statement.span, "this `}` closes no scope".into()),
                },
                StatementKind::Variable(variable) => {
                    self.variable(variable, false);
                    self.declare(&mut scope, statement.span, &variable.name);
                }
                StatementKind::Registers(registers) => {
                    if registers.count.is_none() {
                        self.name(statement.span, &registers.name);
                        self.declare(&mut scope, statement.span, &registers.name);
                    }
                    if registers.ty == PtxType::B128 {
                        self.require_gate(statement.span, ".b128", "70 8.3");
                    }
                }
                StatementKind::Label(label)
                | StatementKind::BranchTargets(label, _)
                | StatementKind::CallTargets(label, _)
                | StatementKind::CallPrototype(label, _) => {
                    let name = function.label_name(*label).unwrap_or_default();
                    self.name(statement.span, name);
                    self.declare(&mut scope, statement.span, name);
                }
                _ => {}
            }
        }
        if !outer_scopes.is_empty() {
            self.error(function.span, format!("a scope in {} is never closed", quoted(&function.name)));
        }
        if function.registers.declarations().any(|(_, ty, _)| ty == PtxType::B128) {
            self.require_gate(function.span, ".b128", "70 8.3");
        }
        self.directives(function);
    }

    fn declare<'n>(&mut self, scope: &mut Names<'n>, span: Span, name: &'n str) {
        if !scope.insert(name) {
            self.error(span, format!("{} is defined twice in this scope", quoted(name)));
        }
    }

    fn directives(&mut self, function: &PtxFunction) {
        use DirectiveKind::*;
        for directive in &function.signature.directives {
            let (span, kind, name) = (directive.span, directive.kind, directive.kind.name());
            self.require_gate(span, name, kind.gate());
            let for_functions = matches!(kind, NoReturn | AbiPreserve | AbiPreserveControl);
            let product = directive.values.iter().fold(1u64, |product, &value| product.saturating_mul(value.into()));
            if kind == Language {
                if directive.values.iter().any(|&code| code > 10) {
                    self.error(span, "the codes of `.language` end at 10".into());
                }
            } else if kind == MaxBlocksPerSm && self.module.version > PtxVersion::new(2, 0) {
                let problem = Diagnostic::error(format!("`{name}` ends with PTX 2.0"));
                self.report(span, problem.help("write `.minnctapersm`".to_owned()));
            } else if kind == BlocksAreClusters
                && function.directive(RequiredThreads).and(function.directive(RequiredCluster)).is_none()
            {
                self.error(span, format!("`{name}` needs `.reqntid` and `.reqnctapercluster`"));
            } else if for_functions == function.is_kernel {
                self.error(
                    span,
                    format!("`{name}` is only for {}", if for_functions { "device functions" } else { "kernels" }),
                );
            } else if !kind.arity().contains(&directive.values.len()) {
                self.error(span, format!("`{name}` cannot take {} numbers", directive.values.len()));
            } else if product == 0 && !for_functions && kind != MinBlockMemory {
                self.error(span, format!("`{name}` needs numbers above zero"));
            } else if matches!(kind, MaxThreads | RequiredThreads) && product > MAX_THREADS_PER_BLOCK.into() {
                let message = format!(
                    "`{name}` asks for {product} threads, and no block can have more than {MAX_THREADS_PER_BLOCK}"
                );
                self.report(span, Diagnostic::warning(message));
            } else if kind == MaxRegisters && product > MAX_REGISTERS_PER_THREAD.into() {
                self.report(
                    span,
                    Diagnostic::warning(format!("ptxas ignores `{name}` above {MAX_REGISTERS_PER_THREAD}")),
                );
            }
            for (one, other) in [(MaxThreads, RequiredThreads), (MaxClusterRank, RequiredCluster)] {
                if kind == one && function.directive(other).is_some() {
                    self.error(span, format!("`{name}` and `{}` exclude each other", other.name()));
                }
            }
        }
    }

    pub(super) fn resources(&mut self, kernel: &PtxFunction) {
        let (span, name, target) = (kernel.span, Quoted(&kernel.name), self.module.target);
        let limit = target.sm().map_or(DEFAULT_SHARED_BYTES, SmVersion::static_shared_limit);
        // Following the calls of each kernel is only worth it if all the shared variables together are too many.
        let shared =
            if self.all_shared_bytes > limit.into() { static_shared_bytes(self.functions(), kernel) } else { 0 };
        if shared > limit.into() {
            let message = format!("{name} declares {shared} bytes of shared memory, and {target} allows {limit}");
            let help = "more must be dynamic: `.extern .shared`, sized at launch".to_owned();
            self.report(span, Diagnostic::error(message).help(help));
        }
        let bytes = kernel.signature.parameters.iter().fold(0u64, |end, parameter| match parameter {
            Parameter::Variable(variable) => end
                .checked_next_multiple_of(variable.alignment())
                .unwrap_or(u64::MAX)
                .saturating_add(variable.size_bytes()),
            Parameter::Register(_) => end,
        });
        if bytes > MAX_PARAMETER_BYTES {
            self.error(
                span,
                format!("the parameters of {name} take {bytes} bytes, and {MAX_PARAMETER_BYTES} is the limit"),
            );
        } else if bytes > MAX_PARAMETER_BYTES_BEFORE_8_1 {
            self.require_gate(span, &format!("{bytes} bytes of parameters"), "70 8.1");
        }
    }
}
