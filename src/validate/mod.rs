//! Whether ptxas would accept a module.
//!
//! An [`Operation`](crate::ir::Operation) fits its opcode by construction, and the parser reports names that are not
//! declared. What is left to check here needs the whole module:
//!
//! - the version against the target, and both against every instruction, special register and directive;
//! - names, alignment and initialisers of variables;
//! - labels, calls, and the width of addresses;
//! - the limits on shared memory, constants, parameters and threads.

mod declarations;
mod instructions;
mod linkage;
mod pragmas;
mod read;
mod registers;
mod variables;

use std::cell::OnceCell;

pub(crate) use declarations::name_problem;
pub(crate) use instructions::{address_problem, target_problem};
pub use read::{CheckedPtx, read_ptx};
use rustc_hash::FxHashMap;

use crate::arch::{PtxVersion, SmVersion, Target};
use crate::error::{Diagnostic, PtxGenError, Span};
use crate::ir::{Item, Opcode, PtxFunction, PtxModule};
use crate::isa::gate::{Gate, TargetList};
use crate::limits::MAX_DIAGNOSTICS;

/// One thing that is wrong.
pub type ValidationError = Diagnostic;

/// All that was found, in the order of the text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ValidationResult {
    /// What ptxas would reject.
    pub errors: Vec<ValidationError>,
    /// What it would accept, but should not be relied on.
    pub warnings: Vec<Diagnostic>,
}

impl ValidationResult {
    pub(crate) fn new(mut found: Vec<Diagnostic>) -> Self {
        found.sort_by_key(|diagnostic| diagnostic.span);
        let (errors, warnings) = found.into_iter().partition(Diagnostic::is_error);
        Self { errors, warnings }
    }

    /// Whether there are no errors.
    pub fn is_ok(&self) -> bool {
        self.errors.is_empty()
    }

    /// Errors and warnings together, in the order of the text.
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        let mut all = [self.errors, self.warnings].concat();
        all.sort_by_key(|diagnostic| diagnostic.span);
        all
    }

    pub(crate) fn into_result(self) -> Result<(), PtxGenError> {
        if self.is_ok() { Ok(()) } else { Err(PtxGenError::InvalidModule(self.errors)) }
    }
}

/// A module that ptxas would accept. What runs a kernel asks for one, so it need not check again.
#[derive(Debug, Clone, Copy)]
pub struct Valid<'a>(&'a PtxModule);

impl<'a> Valid<'a> {
    /// Checks the module.
    ///
    /// # Errors
    /// The first of those that [`validate_module`] finds.
    pub fn new(module: &'a PtxModule) -> Result<Self, Diagnostic> {
        validate_module(module).errors.into_iter().next().map_or(Ok(Self(module)), Err)
    }

    /// For a module that [`read_ptx`] has found no error in.
    #[cfg(feature = "app")]
    pub(crate) fn as_read(module: &'a PtxModule) -> Self {
        Self(module)
    }

    /// The module.
    pub fn module(self) -> &'a PtxModule {
        self.0
    }
}

/// Checks a module against its own `.target` and `.version`.
pub fn validate_module(module: &PtxModule) -> ValidationResult {
    ValidationResult::new(Validator::run(module).finish(module.version))
}

/// Parses and checks PTX text against its own `.target`.
pub fn validate_ptx(ptx: &str) -> ValidationResult {
    ValidationResult::new(parse_and_validate(ptx, None).1)
}

/// Parses and checks PTX text as if its `.target` were `target`.
pub fn validate_ptx_for_target(ptx: &str, target: SmVersion) -> ValidationResult {
    ValidationResult::new(parse_and_validate(ptx, Some(target)).1)
}

pub(crate) fn parse_and_validate(ptx: &str, target: Option<SmVersion>) -> (PtxModule, Vec<Diagnostic>) {
    let crate::parse::Parsed { mut module, mut diagnostics } = crate::parse::parse_ptx(ptx);
    if let Some(target) = target {
        module.target = target.into();
        module.version = module.version.max(target.first_version());
    }
    diagnostics.extend(Validator::run(&module).finish(module.version));
    diagnostics.sort_by_key(|diagnostic| diagnostic.span);
    (module, diagnostics)
}

/// The lowest `.version` that has the module's target and everything in it.
pub(crate) fn lowest_version(module: &PtxModule) -> PtxVersion {
    Validator::run(module).needed
}

/// Gives a module its lowest `.version`, and checks it.
pub(crate) fn settle_version(module: &mut PtxModule) -> ValidationResult {
    module.version = PtxVersion::LATEST;
    let validator = Validator::run(module);
    let needed = validator.needed;
    let found = validator.finish(needed);
    module.version = needed;
    ValidationResult::new(found)
}

struct Validator<'a> {
    module: &'a PtxModule,
    /// Made at the first call, which most kernels lack.
    functions: OnceCell<FxHashMap<&'a str, &'a PtxFunction>>,
    found: Vec<Diagnostic>,
    needed: PtxVersion,
    /// Instructions that later versions lack.
    withdrawn: Vec<(Span, Opcode)>,
    /// An upper bound, with room for alignment.
    all_shared_bytes: u64,
    /// Whether a module without `.address_size` has used a 32-bit pointer.
    is_32_bit: bool,
}

impl<'a> Validator<'a> {
    fn run(module: &'a PtxModule) -> Self {
        let mut validator = Self {
            module,
            functions: OnceCell::new(),
            found: Vec::new(),
            needed: PtxVersion::FIRST,
            withdrawn: Vec::new(),
            all_shared_bytes: 0,
            is_32_bit: false,
        };
        validator.require(
            module.target_span,
            || format!("`.target {}`", module.target),
            |_| module.target.first_version(),
        );
        validator.top_level_names();
        validator.module_declarations();
        for item in &module.items {
            if let Item::Function(function) = item {
                validator.signature(function);
                validator.function_declarations(function);
                validator.body(function);
            }
        }
        module.kernels().for_each(|kernel| validator.resources(kernel));
        validator
    }

    fn functions(&self) -> &FxHashMap<&'a str, &'a PtxFunction> {
        self.functions.get_or_init(|| self.module.functions_by_name())
    }

    /// All that was found, for a module that will say `version`.
    fn finish(mut self, version: PtxVersion) -> Vec<Diagnostic> {
        for (span, opcode) in std::mem::take(&mut self.withdrawn) {
            let problem = instructions::withdrawn(opcode, self.module.target, version);
            problem.into_iter().for_each(|problem| self.report(span, problem));
        }
        self.found
    }

    fn report(&mut self, span: Span, diagnostic: Diagnostic) {
        if self.found.len() < MAX_DIAGNOSTICS
            || (diagnostic.is_error() && !self.found.last().is_some_and(Diagnostic::is_error))
        {
            self.found.push(diagnostic.at(span));
        }
    }

    fn error(&mut self, span: Span, message: String) {
        self.report(span, Diagnostic::error(message));
    }

    /// Checks that the module's target and version have a feature.
    #[inline]
    fn require(&mut self, span: Span, name: impl Fn() -> String, version_on: impl Fn(Target) -> Option<PtxVersion>) {
        match version_on(self.module.target) {
            Some(version) => {
                self.needed = self.needed.max(version);
                if version > self.module.version {
                    let message = format!("{} needs PTX {version}, and this file is {}", name(), self.module.version);
                    let toolkit = version.toolkit().map(|cuda| format!(", which needs CUDA {cuda} or later"));
                    let help = format!("write `.version {version}`{}", toolkit.unwrap_or_default());
                    self.report(span, Diagnostic::error(message).help(help));
                }
            }
            None => self.report(span, not_on_target(&name(), self.module.target, |sm| version_on(sm.into()).is_some())),
        }
    }

    fn require_gate(&mut self, span: Span, name: &str, gate: &str) {
        let gate = Gate::parse(gate);
        self.require(span, || format!("`{name}`"), |target| gate.version_on(target));
    }
}

fn not_on_target(name: &str, target: Target, has: impl Fn(SmVersion) -> bool) -> Diagnostic {
    let same_chip = SmVersion::ALL.iter().rfind(|sm| sm.number() == target.number && has(**sm));
    let help = same_chip.map(|sm| format!("this chip has it as {sm} (`Sm{}` in Rust)", &sm.to_string()[3..]));
    Diagnostic::error(format!("{name} needs {}, not {target}", TargetList::those(has))).help(help)
}
