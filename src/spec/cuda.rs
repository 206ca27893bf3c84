//! A kernel in CUDA, which nvcc compiles.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use super::document::{NamedFile, Spec};
use super::input::read_file;
use super::{Input, Options, Problem, Program};
use crate::arch::SmVersion;
use crate::cache::PtxCache;
use crate::error::Diagnostic;
use crate::launch::expression::is_in_name;
use crate::launch::from_spec;
use crate::limits::MAX_SOURCE_BYTES;
use crate::templates::params::ParamValue;
use crate::text::{decode, quoted};
use crate::toolchain::nvcc::{self, Complaint, Output, Source};

/// nvcc goes on for a hundred errors, of which the first few are the ones to mend.
const MOST_COMPLAINTS: usize = 20;

pub(crate) fn problems(source: &Source, complaints: &[Complaint]) -> Vec<Problem> {
    let text_of = |path: &Path| match path == source.path {
        true => source.text.clone(),
        false => read_file(path, MAX_SOURCE_BYTES).map(|bytes| decode(&bytes).0).unwrap_or_default(),
    };
    let mut kept: Vec<_> = complaints.iter().collect();
    kept.sort_by_key(|(_, problem)| !problem.is_error());
    let kept = kept.into_iter().take(MOST_COMPLAINTS);
    kept.flat_map(|(path, problem)| Problem::all(path, &text_of(path), vec![problem.clone()])).collect()
}

impl Program {
    pub(super) fn from_cuda(
        source: &Source,
        cache: Option<&PtxCache>,
        cancel: &AtomicBool,
    ) -> Result<Self, Vec<Problem>> {
        let compiled = nvcc::compile(source, cache, cancel).map_err(|complaints| problems(source, &complaints))?;
        let name = PathBuf::from(format!("{} (as PTX)", source.path.display()));
        let mut program = Self::from_ptx(&name, &compiled.bytes, Some(source.target), false);
        program.source_warnings = problems(source, &compiled.warnings);
        program.headers = compiled.headers.iter().map(|(path, _)| path.clone()).collect();
        program.set_source_text(source);
        Ok(program)
    }

    /// The text that was compiled may not be that of the file.
    pub(crate) fn set_source_text(&mut self, source: &Source) {
        self.known.cuda = Some((source.name_in_copy(), source.text.as_str().into()));
    }

    /// With the kernel and the launch of a captured spec. If it lacks that kernel, that spec's own PTX stands in.
    pub(super) fn replaying(mut self, captured: &Path, options: &Options) -> Result<Self, Vec<Problem>> {
        let input = Input::open(captured)
            .map_err(|error| Problem::all(captured, "", vec![Diagnostic::error(error.to_string())]))?;
        let text = input.spec_text();
        let entry = text.parse::<toml::Table>().ok().and_then(|spec| Some(spec.get("entry")?.as_str()?.to_owned()));
        let own = self
            .choose_entry(entry.as_deref())
            .ok()
            .and_then(|()| from_spec(&text, input.folder(), &self.module, &Vec::new()).ok()?.0);
        let Some(launch) = own else {
            return input.load(&Options { sm: options.sm, card: options.card, ..Options::default() });
        };
        Ok(Self { source: super::launch::Source::Given(launch.into()), ..self })
    }
}

/// The sources of a whole program, and its arguments.
#[cfg(feature = "app")]
pub(crate) struct WholeProgram {
    pub(crate) sources: Vec<Source>,
    pub(crate) card: crate::arch::Card,
    pub(crate) args: Vec<String>,
}

impl Input {
    /// Gives `None` only together with a problem.
    pub(super) fn cuda_source(
        &self,
        spec: &mut Spec,
        file: &NamedFile,
        (path, bytes): (PathBuf, &[u8]),
        options: &Options,
        target: SmVersion,
    ) -> Option<Source> {
        let text = decode(bytes).0;
        let macros = || file.settings.iter().filter(|setting| !setting.is_size);
        for setting in macros()
            .filter(|it| it.place.is_none() && !spec.declares(&it.name) && !has_word(&text, &it.name))
            .collect::<Vec<_>>()
        {
            let problem = Diagnostic::error(format!("neither [params] nor the source has {}", quoted(&setting.name)));
            spec.wrong_key(setting, problem.help("-D defines a macro that only a header uses".to_owned()));
        }
        let value = |value: &ParamValue| {
            if let ParamValue::Flag(flag) = value { u8::from(*flag).to_string() } else { value.bare() }
        };
        let is_overruled = |name: &str| options.defines.iter().any(|define| define.split('=').next() == Some(name));
        let (params, overruled): (Vec<_>, Vec<_>) = macros().partition(|setting| !is_overruled(&setting.name));
        let params =
            params.iter().filter_map(|setting| Some(format!("{}={}", setting.name, value(setting.value.as_ref()?))));
        let (stronger, weaker): (Vec<_>, Vec<_>) = options
            .defines
            .iter()
            .cloned()
            .partition(|define| overruled.iter().any(|it| define.split('=').next() == Some(&it.name)));
        let own = file.defines.iter().filter(|define| !is_overruled(define.split('=').next().unwrap_or_default()));
        // Folders count from the spec or from the shell, and nvcc runs beside the source.
        let include =
            options.include.iter().cloned().chain(file.include.iter().map(|folder| self.folder().join(folder)));
        spec.problems.is_empty().then(|| Source {
            params: params.chain(stronger).collect(),
            defines: own.cloned().chain(weaker).collect(),
            include: include.map(|folder| std::path::absolute(&folder).unwrap_or(folder)).collect(),
            flags: [&file.nvcc[..], &options.nvcc].concat(),
            output: Output::Ptx,
            path,
            text,
            target,
        })
    }

    /// The CUDA file that this is or names, with those of its `exec_files` and `more`.
    #[cfg(feature = "app")]
    pub(crate) fn whole_program(&self, options: &Options, more: &[PathBuf]) -> Result<WholeProgram, Vec<Problem>> {
        let text = self.spec_text();
        let failed = |problems| Problem::all(&self.path, &text, problems);
        let mut spec = Spec::parse(&text).map_err(|problem| failed(vec![problem]))?;
        options.apply(&mut spec);
        let (subject, hardware) = (spec.subject(), spec.sm());
        let target = options.sm.or(hardware.map(|it| it.chip)).unwrap_or(super::DEFAULT_CHIP);
        let card = spec.card_changes().applied(target, [options.card, hardware.and_then(|it| it.card)]);
        let file = match subject {
            _ if !spec.problems.is_empty() => return Err(failed(spec.problems)),
            Some(super::document::Subject::File(file)) if file.language == super::kind::Language::Cuda => file,
            _ => {
                return Err(failed(vec![
                    Diagnostic::error("only CUDA source has host code to run")
                        .help("`run` runs a kernel alone".to_owned()),
                ]));
            }
        };
        let main = self
            .named_bytes(&mut spec, &file)
            .and_then(|(path, bytes)| self.cuda_source(&mut spec, &file, (path, &bytes), options, target));
        let mut sources = vec![Source { output: Output::Object, ..main.ok_or_else(|| failed(spec.problems))? }];
        for path in file.exec_files.iter().map(|name| self.folder().join(name)).chain(more.iter().cloned()) {
            let unreadable =
                |error| Problem::all(&path, "", vec![Diagnostic::error(format!("it cannot be read: {error}"))]);
            let text = decode(&super::input::read_source(&path, MAX_SOURCE_BYTES).map_err(unreadable)?).0;
            sources.push(Source { path, text, ..sources[0].clone() });
        }
        Ok(WholeProgram { sources, card, args: file.exec_args })
    }
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c| !is_in_name(c)).any(|it| it == word)
}
