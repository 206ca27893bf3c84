//! The commands that take a kernel: `emit`, `transpile` and `check`.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use serde_json::json;

use super::inputs::Inputs;
use super::output::{Failure, Outcome, print, print_json, refuse, show_problems, warn};
use super::{KernelArgs, TargetArgs, read};
use crate::emit::emit_module;
use crate::error::Diagnostic;
use crate::host::{Language, launcher};
use crate::spec::{Problem, Program};
use crate::text::counted;

/// A kernel with legal PTX, and the files that it was made from.
pub(super) struct Loaded {
    pub(super) program: Program,
    pub(super) inputs: Inputs,
}

/// Whether a PTX file gets the chip as its `.target`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retarget {
    Always,
    /// Unless it is legal as it is, and runs on that chip.
    IfNeeded,
    Never,
}

impl KernelArgs {
    /// `keys` are those of the command's JSON.
    pub(super) fn load_legal(&self, retarget: Retarget, keys: &[&str]) -> Result<Loaded, Failure> {
        let (input, options) = (read(&self.file)?, self.target.options(retarget == Retarget::Always));
        let load = |options| input.load(options).map_err(|problems| refuse(&problems, self.json, keys));
        let (mut program, retargeted) = (load(&options)?, self.target.options(true));
        if retarget == Retarget::IfNeeded && (program.has_errors() || !program.module.target.runs_on(program.chip)) {
            let written = std::mem::replace(&mut program, load(&retargeted)?).module.target;
            if written != program.module.target {
                let note =
                    Diagnostic::warning(format!("the file is for {written}; it is taken as if for {}", program.chip));
                program.spec_warnings.extend(Problem::all(&self.file, "", vec![note]));
            }
        }
        if program.has_errors() {
            return Err(refuse(&program.problems, self.json, keys));
        }
        if !self.json {
            show_problems(&program.diagnostics());
        }
        Ok(Loaded { inputs: Inputs::of(&self.file, &input, &options, &program), program })
    }

    /// Sends generated text to a file or to standard output.
    fn deliver(&self, loaded: &Loaded, key: &str, text: &str, output: Option<&Path>) -> Outcome {
        output.into_iter().try_for_each(|path| loaded.inputs.write(path, text.as_bytes()))?;
        match (self.json, output) {
            (true, _) => print_json(&json!({ key: text, "diagnostics": loaded.program.diagnostics() })),
            (false, None) => print(text),
            (false, Some(_)) => Ok(()),
        }
    }
}

pub(super) fn emit(kernel: &KernelArgs, output: Option<&Path>) -> Outcome {
    let loaded = kernel.load_legal(Retarget::Always, &["ptx"])?;
    kernel.deliver(&loaded, "ptx", &emit_module(&loaded.program.module), output)
}

pub(super) fn diff(kernel: &KernelArgs, output: Option<&Path>) -> Outcome {
    let loaded = kernel.load_legal(Retarget::Always, &["diff"])?;
    let (Some(rewritten), Some(diff)) = (&loaded.program.rewritten, loaded.program.diff()) else {
        return Err(Failure::Usage("no pass is on, so there is no diff; add `--passes all`".into()));
    };
    if !kernel.json {
        warn(&format!("{}\n", rewritten.report));
    }
    kernel.deliver(&loaded, "diff", &diff, output)
}

pub(super) fn sass(kernel: &KernelArgs, output: Option<&Path>) -> Outcome {
    let loaded = kernel.load_legal(Retarget::Never, &["sass"])?;
    let sass = loaded.program.sass(&AtomicBool::new(false)).map_err(Failure::Usage)?;
    kernel.deliver(&loaded, "sass", &sass.to_string(), output)
}

pub(super) fn host(kernel: &KernelArgs, language: Language, output: Option<&Path>) -> Outcome {
    let loaded = kernel.load_legal(Retarget::Always, &["source"])?;
    let source = loaded.program.require_one_kernel().and_then(|()| launcher(&loaded.program, language));
    let source =
        source.map_err(|problem| refuse(&Problem::all(&kernel.file, "", vec![problem]), kernel.json, &["source"]))?;
    kernel.deliver(&loaded, "source", &source, output)
}

pub(super) fn transpile(kernel: &KernelArgs, output: Option<&Path>) -> Outcome {
    let loaded = kernel.load_legal(Retarget::Always, &["rust"])?;
    let program = &loaded.program;
    let rust = crate::transpile::transpile(&program.module).map_err(|problem| {
        let file = program.ptx_path.as_deref().unwrap_or(&kernel.file);
        refuse(&Problem::all(file, &program.ptx, vec![problem]), kernel.json, &["rust"])
    })?;
    kernel.deliver(&loaded, "rust", &rust, output)
}

/// An unreadable file does not keep the others from being checked.
pub(super) fn check(files: &[PathBuf], target: &TargetArgs, json: bool) -> Outcome {
    let (mut problems, mut unreadable) = (Vec::new(), None);
    for file in files {
        match read(file).map(|input| input.load(&target.options(true))) {
            Ok(Ok(program)) => problems.extend(program.diagnostics()),
            Ok(Err(found)) => problems.extend(found),
            Err(failure) => _ = unreadable.replace(failure).map(Failure::report),
        }
    }
    let errors = problems.iter().filter(|problem| problem.diagnostic.is_error()).count();
    if json {
        print_json(&json!({ "diagnostics": problems }))?;
    } else {
        show_problems(&problems);
        if unreadable.is_none() {
            let warnings = counted(problems.len() - errors, "warning");
            warn(&format!("{}: {}, {warnings}\n", counted(files.len(), "file"), counted(errors, "error")));
        }
    }
    unreadable.or((errors > 0).then_some(Failure::Wrong)).map_or(Ok(()), Err)
}
