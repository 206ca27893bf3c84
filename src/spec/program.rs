//! From an input to the kernel that it stands for.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::document::{Spec, Subject};
use super::input::{Input, Problem, read_file};
use super::launch::Source;
use super::rewritten::Rewritten;
use crate::analysis::passes::Passes;
use crate::arch::SmVersion;
use crate::emit::{CheckedPtx, read_ptx};
use crate::error::{Diagnostic, PtxGenError};
use crate::ir::{PtxFunction, PtxModule};
use crate::limits::MAX_PTX_BYTES;
use crate::templates::catalogue::Entry;
use crate::templates::{Kernel, LaunchGuide, TargetChoice};
use crate::text::{decode, did_you_mean, one_of, quoted};

pub(crate) const DEFAULT_CHIP: SmVersion = SmVersion::Sm80;

/// What the command line can say over a spec's head.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The chip, instead of the spec's `sm`.
    pub sm: Option<SmVersion>,
    /// Keep a template to the chip's plain target.
    pub portable: bool,
    /// Assignments such as `tile_m=64`.
    pub set: Vec<String>,
    /// Check a PTX file as if `sm` were its `.target`, and give it that target.
    pub retarget: bool,
    /// The passes to run, instead of the spec's `passes`.
    pub passes: Option<Passes>,
}

/// A kernel that is ready to be analysed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Program {
    /// The IR. Its statements know their lines in `ptx`.
    pub module: PtxModule,
    /// The text: as a template generated it, as the file has it, or as the passes left it.
    pub ptx: String,
    /// The chip that reports are for.
    pub chip: SmVersion,
    /// The kernel that was named, if one was.
    pub entry: Option<String>,
    /// How to launch a template's kernel.
    pub guide: Option<LaunchGuide>,
    /// What is wrong or doubtful in a PTX file. The rest of the file can be analysed all the same.
    pub problems: Vec<Problem>,
    /// The PTX file, if there is one.
    pub ptx_path: Option<PathBuf>,
    /// What the passes did, if any ran.
    pub rewritten: Option<Rewritten>,
    /// The chip that the spec itself asks for.
    #[cfg_attr(not(feature = "app"), allow(dead_code))]
    pub(crate) spec_sm: Option<SmVersion>,
    pub(super) source: Source,
}

impl Program {
    /// The kernel that was named, or else the first one, or else the first function.
    pub fn function(&self) -> Option<&PtxFunction> {
        let named = self.module.kernels().find(|kernel| self.entry.as_ref().is_none_or(|name| kernel.name == *name));
        named.or_else(|| self.module.functions().find(|function| function.is_defined))
    }

    /// Whether ptxas would reject it.
    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.diagnostic.is_error())
    }

    fn from_ptx(path: &Path, bytes: &[u8], sm: Option<SmVersion>, retarget: bool) -> Self {
        let CheckedPtx { text, module, mut diagnostics, .. } = read_ptx(bytes, sm.filter(|_| retarget));
        let chip = sm.or(module.target.sm()).unwrap_or(SmVersion::Sm75);
        if !module.target.runs_on(chip) {
            let message = format!("code for {} does not run on {}", module.target, chip.plain());
            diagnostics.insert(0, Diagnostic::warning(message).at(module.target_span));
        }
        let (problems, ptx_path) = (Problem::all(path, &text, diagnostics), Some(path.to_owned()));
        Self {
            module,
            ptx: text,
            chip,
            entry: None,
            guide: None,
            problems,
            ptx_path,
            rewritten: None,
            spec_sm: None,
            source: Source::None,
        }
    }

    fn choose_entry(&mut self, entry: Option<String>) -> Result<(), Diagnostic> {
        let names = || self.module.kernels().map(|kernel| kernel.name.as_str());
        if let Some(name) = entry.as_deref().filter(|&name| !names().any(|kernel| kernel == name)) {
            let help = did_you_mean(name, names())
                .or_else(|| names().next().map(|_| format!("use {}", one_of(names().take(20)))));
            return Err(Diagnostic::error(format!("the module has no kernel {}", quoted(name))).help(help));
        }
        self.entry = entry;
        Ok(())
    }
}

impl Input {
    /// Generates a spec's kernel, or reads the PTX that this is or names.
    ///
    /// # Errors
    /// Every mistake in the spec or the options. Mistakes in PTX are no error here: see [`Program::problems`].
    pub fn load(&self, options: &Options) -> Result<Program, Vec<Problem>> {
        let text = self.spec_text();
        let failed = |problems| Problem::all(&self.path, &text, problems);
        let mut spec = Spec::parse(&text).map_err(|problem| failed(vec![problem]))?;
        options.set.iter().for_each(|assignment| spec.set(assignment));
        let (subject, spec_sm, portable) = (spec.subject(), spec.sm(), spec.portable() || options.portable);
        let (sm, passes) = (options.sm.or(spec_sm), options.passes.unwrap_or(spec.passes()));
        let program = match subject.filter(|_| spec.problems.is_empty()) {
            Some(Subject::Template(entry, values)) => {
                generate(&mut spec, entry, values, sm.unwrap_or(DEFAULT_CHIP), portable)
            }
            Some(Subject::File { path, entry }) => self
                .named_ptx(&mut spec, &path, sm, options.retarget)
                .and_then(|program| self.complete(&mut spec, program, entry)),
            None => None,
        };
        spec.problems.sort_by_key(|problem| problem.span);
        program.map(|program| Program { spec_sm, ..program }.after(passes)).ok_or_else(|| failed(spec.problems))
    }

    /// A PTX file stands for a spec that names it.
    pub(crate) fn spec_text(&self) -> String {
        if self.is_ptx { "ptx = \"\"".to_owned() } else { decode(&self.bytes).0 }
    }

    /// Adds the spec's choice of kernel and its launch.
    fn complete(&self, spec: &mut Spec, mut program: Program, entry: Option<String>) -> Option<Program> {
        program.choose_entry(entry).unwrap_or_else(|problem| spec.blame("entry", false, problem));
        match crate::launch::from_spec(&spec.launch_text, self.folder()) {
            Ok(launch) => program.source = launch.map_or(Source::None, |launch| Source::Given(Arc::new(launch))),
            Err(problems) => spec.problems.extend(problems),
        }
        spec.problems.is_empty().then_some(program)
    }

    fn named_ptx(&self, spec: &mut Spec, name: &str, sm: Option<SmVersion>, retarget: bool) -> Option<Program> {
        if self.is_ptx {
            return Some(Program::from_ptx(&self.path, &self.bytes, sm, retarget));
        }
        let path = self.folder().join(name);
        match read_file(&path, MAX_PTX_BYTES) {
            Ok(bytes) => Some(Program::from_ptx(&path, &bytes, sm, retarget)),
            Err(error) => {
                spec.blame("ptx", false, Diagnostic::error(format!("cannot read {}: {error}", quoted(name))));
                None
            }
        }
    }

    /// The PTX file that a spec names, even if it cannot be read just now.
    #[cfg(feature = "app")]
    pub(crate) fn named_file(&self) -> Option<PathBuf> {
        let text = decode(self.bytes.get(..).filter(|_| !self.is_ptx)?).0;
        match Spec::parse(&text).ok()?.subject()? {
            Subject::File { path, .. } => Some(self.folder().join(path)),
            Subject::Template(..) => None,
        }
    }
}

fn generate(spec: &mut Spec, entry: &Entry, values: toml::Table, chip: SmVersion, portable: bool) -> Option<Program> {
    let target = if portable { TargetChoice::exactly(chip.plain()) } else { TargetChoice::chip(chip) };
    let template =
        (entry.load)(values).map_err(|error| spec.blame("template", false, Diagnostic::error(error.message()))).ok()?;
    let (parameter, problem) = match template.kernel(target) {
        Ok(Kernel { module, ptx, launch }) => {
            let (entry, guide) = (Some(launch.entry.clone()), Some(launch));
            return Some(Program {
                module,
                ptx,
                chip,
                entry,
                guide,
                problems: Vec::new(),
                ptx_path: None,
                rewritten: None,
                spec_sm: None,
                source: Source::Template(template, OnceLock::new()),
            });
        }
        Err(PtxGenError::Refused { parameter, reason }) => (parameter, reason),
        // The name is the only free text that reaches the builder; it can clash with one that the kernel uses.
        Err(error) => ("name", error.to_string()),
    };
    spec.blame(parameter, true, Diagnostic::error(problem));
    None
}
