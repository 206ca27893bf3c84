//! From an input to the kernel that it stands for.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use super::document::{NamedFile, Spec, Subject};
use super::input::{Input, read_source};
use super::kind::Language;
use super::launch::Source;
use super::migration::open_stored;
use super::rewritten::Rewritten;
use super::shape::Known;
use super::trial::Trials;
use super::triton::Metadata;
use crate::arch::{Card, SmVersion};
use crate::cache::PtxCache;
use crate::error::{Diagnostic, Problem, PtxGenError};
use crate::ir::{PtxFunction, PtxModule};
use crate::launch::{Launch, Numbers};
use crate::names;
use crate::passes::Passes;
use crate::templates::catalogue::Entry;
use crate::templates::params::{Param, ParamValue};
use crate::templates::tuning::TUNING;
use crate::templates::{Kernel, LaunchGuide, TargetChoice};
use crate::text::{backslash_help, quoted};

use crate::validate::{CheckedPtx, read_ptx};

pub(crate) const DEFAULT_CHIP: SmVersion = SmVersion::Sm80;

/// What the command line can say over a spec's head.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The chip, instead of the spec's `sm`.
    pub sm: Option<SmVersion>,
    /// The card that was named with it.
    pub(crate) card: Option<Card>,
    /// Keep a template to the chip's plain target.
    pub portable: bool,
    /// Assignments such as `tile_m=64`.
    pub set: Vec<String>,
    /// Check a PTX file as if `sm` were its `.target`, and give it that target.
    pub retarget: bool,
    /// The passes to run, instead of the spec's `passes`.
    pub passes: Option<Passes>,
    /// More folders in which nvcc looks for headers.
    pub include: Vec<PathBuf>,
    /// More macros for nvcc, each as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// More options of nvcc, as a spec's `nvcc` has them.
    pub nvcc: Vec<String>,
    /// The threads of a block for a PTX or CUDA file, instead of what its launch or its source says.
    pub block: Option<[u32; 3]>,
    /// Where to keep what nvcc makes for the next time.
    pub cache: Option<PtxCache>,
    /// The spec of a captured launch, whose kernel and launch take the place of the spec's own.
    pub(crate) replay: Option<PathBuf>,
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
    /// The card that times are for.
    pub(crate) card: Card,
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
    #[cfg_attr(not(feature = "app"), allow(dead_code))]
    pub(crate) template: Option<&'static str>,
    pub(super) source: Source,
    pub(super) known: Known,
    pub(super) trials: Trials,
}

impl Program {
    /// The kernel that was named, or else the first one, or else the first function.
    pub fn function(&self) -> Option<&PtxFunction> {
        let named = self.module.kernels().find(|kernel| self.entry.as_ref().is_none_or(|name| kernel.name == *name));
        named.or_else(|| self.module.functions().find(|function| function.is_defined))
    }

    /// Refuses a module of several kernels of which none was named.
    #[cfg(feature = "app")]
    pub(crate) fn require_one_kernel(&self) -> Result<(), Diagnostic> {
        const LISTED: usize = 8;
        let kernels: Vec<_> = self.module.kernels().map(|kernel| kernel.name.as_str()).collect();
        if self.entry.is_some() || kernels.len() < 2 {
            return Ok(());
        }
        let choices =
            crate::text::one_of(kernels.iter().take(LISTED).map(|symbol| quoted(&names::spelling(symbol, &kernels))));
        Err(Diagnostic::error("the module has several kernels")
            .help(format!("choose {choices} with `--set entry=NAME`")))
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
            card: chip.card(),
            entry: None,
            guide: None,
            problems: Vec::new(),
            ptx_path: None,
            source_warnings: Vec::new(),
            spec_warnings: Vec::new(),
            headers: Vec::new(),
            rewritten: None,
            spec_sm: None,
            template: None,
            source: Source::None,
            known: Known::default(),
            trials: Trials::default(),
        }
    }

    pub(crate) fn from_ptx(path: &Path, bytes: &[u8], sm: Option<SmVersion>, retarget: bool) -> Self {
        let CheckedPtx { text, module, mut diagnostics, .. } = read_ptx(bytes, sm.filter(|_| retarget));
        let chip = sm.or(module.target.sm()).unwrap_or(SmVersion::Sm75);
        if !module.target.runs_on(chip) {
            let message = format!("code for {} does not run on {}", module.target, chip.plain());
            diagnostics.insert(0, Diagnostic::warning(message).at(module.target_span));
        }
        let (problems, ptx_path) = (Problem::all(path, &text, diagnostics), Some(path.to_owned()));
        Self { problems, ptx_path, ..Self::new(module, text, chip) }
    }

    pub(super) fn choose_entry(&mut self, entry: Option<&str>) -> Result<(), Diagnostic> {
        let kernels: Vec<_> = self.module.kernels().map(|kernel| kernel.name.as_str()).collect();
        self.entry = entry.map(|name| names::choose("kernel", name, &kernels).map(str::to_owned)).transpose()?;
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
        options.apply(&mut spec);
        let (subject, hardware, _) = (spec.subject(), spec.sm(), spec.portable());
        let (spec_sm, card_changes) = (hardware.map(|it| it.chip), spec.card_changes());
        let (sm, passes) = (options.sm.or(spec_sm), options.passes.unwrap_or(spec.passes()));
        let program = match subject.filter(|_| spec.problems.is_empty()) {
            Some(Subject::Template(..))
                if options.block.is_some()
                    || !(options.defines.is_empty() && options.include.is_empty() && options.nvcc.is_empty()) =>
            {
                return Err(failed(vec![Diagnostic::error(
                    "-I, -D, --nvcc and --block are for a PTX or CUDA file; a template takes --set",
                )]));
            }
            Some(Subject::Template(entry, values)) => {
                let target = spec.target(options);
                generate(&mut spec, entry, values, sm.unwrap_or(DEFAULT_CHIP), target)
            }
            Some(Subject::File(file)) => {
                let program = match (self.named_bytes(&mut spec, &file), file.language) {
                    (None, _) => None,
                    (Some(_), Language::Ptx) if !options.defines.is_empty() => {
                        return Err(failed(vec![Diagnostic::error(
                            "-D is for CUDA source, and this kernel is PTX already",
                        )]));
                    }
                    (Some((path, bytes)), Language::Ptx) => {
                        let mut program = Program::from_ptx(&path, &bytes, sm, options.retarget);
                        program.known.triton = Metadata::beside(&path, &mut program.spec_warnings);
                        Some(program)
                    }
                    (Some((path, bytes)), Language::Cuda) => {
                        let source =
                            self.cuda_source(&mut spec, &file, (path, &bytes), options, sm.unwrap_or(DEFAULT_CHIP));
                        source.map(|source| Program::from_cuda(&source, options.cache.as_ref(), cancel)).transpose()?
                    }
                };
                match &options.replay {
                    Some(captured) => program.map(|program| program.replaying(captured, options)).transpose()?,
                    None => program.and_then(|program| self.complete(&mut spec, program, &file, options)),
                }
            }
            None => None,
        };
        spec.problems.sort_by_key(|problem| problem.span);
        let program = program.ok_or_else(|| failed(spec.problems))?;
        let spec_warnings = [failed(spec.warnings), program.spec_warnings].concat();
        let card = card_changes.applied(program.chip, [options.card, hardware.and_then(|it| it.card)]);
        Ok(Program { spec_sm, card, spec_warnings, ..program }.after(passes))
    }

    /// A PTX or CUDA file stands for a spec that names it.
    pub(crate) fn spec_text(&self) -> String {
        self.language.map_or_else(|| open_stored(&self.bytes).0, |language| format!("{} = \"\"", language.key()))
    }

    /// Adds the spec's choice of kernel and its launch.
    fn complete(&self, spec: &mut Spec, mut program: Program, file: &NamedFile, options: &Options) -> Option<Program> {
        program.choose_entry(file.entry.as_deref()).unwrap_or_else(|problem| spec.blame("entry", false, problem));
        program.known.block = options.block;
        let number = |value: &ParamValue| match *value {
            ParamValue::Integer(integer) => Some(integer as f64),
            ParamValue::Number(number) => Some(number),
            ParamValue::Flag(flag) => Some(f64::from(u8::from(flag))),
            ParamValue::Text(ref text) => text.parse().ok(),
        };
        let defined = options.defines.iter().rev().chain(&file.defines).filter_map(|define| define.split_once('='));
        let defined = defined.filter_map(|(name, value)| Some((name.trim().to_owned(), value.trim().parse().ok()?)));
        let numbers: Numbers = defined
            .chain(file.settings.iter().filter_map(|it| Some((it.name.clone(), number(it.value.as_ref()?)?))))
            .collect();
        let launched = crate::launch::from_spec(&spec.launch_text, self.folder(), &program.module, &numbers);
        program.known.numbers = numbers;
        match launched {
            Ok((launch, warnings)) => {
                let given = |launch: Launch| {
                    Source::Given(Arc::new(Launch { block: options.block.unwrap_or(launch.block), ..launch }))
                };
                program.source = launch.map_or(Source::None, given);
                spec.warnings.extend(warnings);
            }
            Err(problems) => spec.problems.extend(problems),
        }
        spec.problems.is_empty().then_some(program)
    }

    pub(super) fn named_bytes(&self, spec: &mut Spec, file: &NamedFile) -> Option<(PathBuf, Cow<'_, [u8]>)> {
        if self.language.is_some() {
            return Some((self.path.clone(), Cow::Borrowed(&self.bytes)));
        }
        if let Some(code) = &file.code {
            return Some((self.path.clone(), code.clone().into_bytes().into()));
        }
        let path = self.folder().join(&file.path);
        if let Some((_, text)) = self.edited.as_ref().filter(|(edited, _)| *edited == path) {
            return Some((path, text.as_bytes().into()));
        }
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
        options.apply(&mut spec);
        let kernel = match spec.subject()? {
            Subject::File(_) if self.language.is_some() => Some(self.path.clone()),
            Subject::File(file) => file.code.is_none().then(|| self.folder().join(file.path)),
            Subject::Template(..) => return Some(Vec::new()),
        };
        let arrays = crate::launch::array_files(&spec.launch_text).into_iter().map(|name| self.folder().join(name));
        Some(kernel.into_iter().chain(arrays).collect())
    }
}

impl Spec<'_> {
    /// What a template is made for.
    pub(super) fn target(&mut self, options: &Options) -> TargetChoice {
        let hardware = self.sm();
        let chip = options.sm.or(hardware.map(|it| it.chip)).unwrap_or(DEFAULT_CHIP);
        let card = self.card_changes().applied(chip, [options.card, hardware.and_then(|it| it.card)]);
        let is_portable = self.portable() || options.portable;
        if is_portable { TargetChoice::exactly(chip.plain()) } else { TargetChoice::chip(chip) }.with_sms(card.sms)
    }
}

fn generate(
    spec: &mut Spec,
    entry: &Entry,
    given: toml::Table,
    chip: SmVersion,
    target: TargetChoice,
) -> Option<Program> {
    let is_left_out = |param: &Param| TUNING.contains(&&*param.name) && !given.contains_key(&*param.name);
    if given.get("tuned") == Some(&true.into()) && !(entry.params)().iter().any(is_left_out) {
        let idle = Diagnostic::warning("`tuned` has nothing to choose, since the spec gives every parameter");
        spec.blame("tuned", true, idle.help("delete those that it should choose".to_owned()));
    }
    let values = (entry.tune)(given, target);
    let template =
        (entry.load)(values).map_err(|error| spec.blame("template", false, Diagnostic::error(error.message()))).ok()?;
    let (parameter, problem) = match template.kernel(target) {
        Ok(Kernel { module, ptx, launch }) => {
            let (source, template) = (Source::Template(template, OnceLock::new()), Some(entry.name));
            let (entry, guide) = (Some(launch.entry.clone()), Some(launch));
            return Some(Program { entry, guide, source, template, ..Program::new(module, ptx, chip) });
        }
        Err(PtxGenError::Refused { parameter, reason }) => (parameter, reason),
        // The name is the only free text that reaches the builder; it can clash with one that the kernel uses.
        Err(error) => ("name", error.to_string()),
    };
    spec.blame(parameter, true, Diagnostic::error(problem));
    None
}
