//! From an input to the kernel that it stands for.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use super::cuda::is_mangling_of;
use super::document::{NamedFile, Spec, Subject};
use super::input::{Input, read_source};
use super::kind::Language;
use super::launch::Source;
use super::migration::open_stored;
use super::rewritten::Rewritten;
use crate::arch::SmVersion;
use crate::error::{Diagnostic, Problem, PtxGenError};
use crate::ir::{PtxFunction, PtxModule};
use crate::passes::Passes;
use crate::templates::catalogue::Entry;
use crate::templates::{Kernel, LaunchGuide, TargetChoice};
use crate::text::{backslash_help, decode, did_you_mean, one_of, quoted};
use crate::toolchain::nvcc;
use crate::validate::{CheckedPtx, read_ptx};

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
    /// What nvcc finds doubtful in a CUDA file. These lines are the source's, not the PTX's.
    pub source_warnings: Vec<Problem>,
    /// What the spec says to no effect, such as a buffer that no argument names.
    pub spec_warnings: Vec<Problem>,
    /// The headers of the user's own that a CUDA file includes.
    pub headers: Vec<PathBuf>,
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

    /// What is wrong or doubtful in the spec, the CUDA and the PTX.
    pub fn diagnostics(&self) -> Vec<Problem> {
        [&self.spec_warnings[..], &self.source_warnings, &self.problems].concat()
    }

    fn new(module: PtxModule, ptx: String, chip: SmVersion) -> Self {
        Self {
            module,
            ptx,
            chip,
            entry: None,
            guide: None,
            problems: Vec::new(),
            ptx_path: None,
            source_warnings: Vec::new(),
            spec_warnings: Vec::new(),
            headers: Vec::new(),
            rewritten: None,
            spec_sm: None,
            source: Source::None,
        }
    }

    pub(super) fn from_ptx(path: &Path, bytes: &[u8], sm: Option<SmVersion>, retarget: bool) -> Self {
        let CheckedPtx { text, module, mut diagnostics, .. } = read_ptx(bytes, sm.filter(|_| retarget));
        let chip = sm.or(module.target.sm()).unwrap_or(SmVersion::Sm75);
        if !module.target.runs_on(chip) {
            let message = format!("code for {} does not run on {}", module.target, chip.plain());
            diagnostics.insert(0, Diagnostic::warning(message).at(module.target_span));
        }
        let (problems, ptx_path) = (Problem::all(path, &text, diagnostics), Some(path.to_owned()));
        Self { problems, ptx_path, ..Self::new(module, text, chip) }
    }

    fn choose_entry(&mut self, entry: Option<String>) -> Result<(), Diagnostic> {
        let names = || self.module.kernels().map(|kernel| kernel.name.as_str());
        // A kernel in C++ can also go by its name in the source, if no other has that.
        let mangled: Vec<_> =
            names().filter(|kernel| entry.as_ref().is_some_and(|name| is_mangling_of(kernel, name))).collect();
        let is_exact = names().any(|kernel| Some(kernel) == entry.as_deref());
        let entry = if mangled.len() == 1 && !is_exact { Some(mangled[0].to_owned()) } else { entry };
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
    /// Generates a spec's kernel, or reads the PTX or compiles the CUDA that this is or names.
    ///
    /// # Errors
    /// Every mistake in the spec, the options or the CUDA. Mistakes in PTX are no error here: see [`Program::problems`].
    pub fn load(&self, options: &Options) -> Result<Program, Vec<Problem>> {
        self.load_until(options, &AtomicBool::new(false))
    }

    /// The same, but nvcc is stopped when the flag is set.
    pub(crate) fn load_until(&self, options: &Options, cancel: &AtomicBool) -> Result<Program, Vec<Problem>> {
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
            Some(Subject::File(file)) => {
                let program = match (self.named_bytes(&mut spec, &file), file.language) {
                    (None, _) => None,
                    (Some((path, bytes)), Language::Ptx) => {
                        Some(Program::from_ptx(&path, &bytes, sm, options.retarget))
                    }
                    (Some((path, bytes)), Language::Cuda) => {
                        // Folders count from the spec, and nvcc runs beside the source.
                        let include = file.include.iter().map(|folder| self.folder().join(folder));
                        let include = include.map(|folder| std::path::absolute(&folder).unwrap_or(folder)).collect();
                        let (text, target) = (decode(&bytes).0, sm.unwrap_or(DEFAULT_CHIP));
                        Some(Program::from_cuda(
                            &nvcc::Source { path, text, target, defines: file.defines, include },
                            cancel,
                        )?)
                    }
                };
                program.and_then(|program| self.complete(&mut spec, program, file.entry))
            }
            None => None,
        };
        spec.problems.sort_by_key(|problem| problem.span);
        let program = program.ok_or_else(|| failed(spec.problems))?;
        Ok(Program { spec_sm, spec_warnings: failed(spec.warnings), ..program }.after(passes))
    }

    /// A PTX or CUDA file stands for a spec that names it.
    pub(crate) fn spec_text(&self) -> String {
        self.language.map_or_else(|| open_stored(&self.bytes).0, |language| format!("{} = \"\"", language.key()))
    }

    /// Adds the spec's choice of kernel and its launch.
    fn complete(&self, spec: &mut Spec, mut program: Program, entry: Option<String>) -> Option<Program> {
        program.choose_entry(entry).unwrap_or_else(|problem| spec.blame("entry", false, problem));
        match crate::launch::from_spec(&spec.launch_text, self.folder(), &program.module) {
            Ok((launch, warnings)) => {
                program.source = launch.map_or(Source::None, |launch| Source::Given(Arc::new(launch)));
                spec.warnings.extend(warnings);
            }
            Err(problems) => spec.problems.extend(problems),
        }
        spec.problems.is_empty().then_some(program)
    }

    fn named_bytes(&self, spec: &mut Spec, file: &NamedFile) -> Option<(PathBuf, Cow<'_, [u8]>)> {
        if self.language.is_some() {
            return Some((self.path.clone(), Cow::Borrowed(&self.bytes)));
        }
        let path = self.folder().join(&file.path);
        let (name, key) = (quoted(&file.path), file.language.key());
        let bytes =
            match Language::by_name(&path).filter(|&language| language != file.language) {
                Some(other) => Err(Diagnostic::error(format!("{name} is no file for `{key}`"))
                    .help(format!("write `{} =`", other.key()))),
                None => read_source(&path, file.language.limit()).map_err(|error| {
                    Diagnostic::error(format!("cannot read {name}: {error}")).help(backslash_help(&file.path))
                }),
            };
        Some((path, bytes.map_err(|problem| spec.blame(key, false, problem)).ok()?.into()))
    }

    /// The PTX or CUDA file that a spec names and then its arrays, even if they cannot be read just now.
    #[cfg(feature = "app")]
    pub(crate) fn named_files(&self, options: &Options) -> Option<Vec<PathBuf>> {
        let text = self.spec_text();
        let mut spec = Spec::parse(&text).ok()?;
        options.set.iter().for_each(|assignment| spec.set(assignment));
        let kernel = match spec.subject()? {
            Subject::File(_) if self.language.is_some() => self.path.clone(),
            Subject::File(file) => self.folder().join(file.path),
            Subject::Template(..) => return Some(Vec::new()),
        };
        let arrays = crate::launch::array_files(&spec.launch_text).into_iter().map(|name| self.folder().join(name));
        Some([kernel].into_iter().chain(arrays).collect())
    }
}

fn generate(spec: &mut Spec, entry: &Entry, values: toml::Table, chip: SmVersion, portable: bool) -> Option<Program> {
    let target = if portable { TargetChoice::exactly(chip.plain()) } else { TargetChoice::chip(chip) };
    let template =
        (entry.load)(values).map_err(|error| spec.blame("template", false, Diagnostic::error(error.message()))).ok()?;
    let (parameter, problem) = match template.kernel(target) {
        Ok(Kernel { module, ptx, launch }) => {
            let (entry, guide) = (Some(launch.entry.clone()), Some(launch));
            let source = Source::Template(template, OnceLock::new());
            return Some(Program { entry, guide, source, ..Program::new(module, ptx, chip) });
        }
        Err(PtxGenError::Refused { parameter, reason }) => (parameter, reason),
        // The name is the only free text that reaches the builder; it can clash with one that the kernel uses.
        Err(error) => ("name", error.to_string()),
    };
    spec.blame(parameter, true, Diagnostic::error(problem));
    None
}
