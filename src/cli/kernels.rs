//! The commands that take a kernel: `emit`, `transpile` and `check`.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use serde_json::json;

use super::output::{Failure, Outcome, print, print_json, refuse, show_problems, warn};
use super::{KernelArgs, TargetArgs, read};
use crate::emit_module;
use crate::spec::{Problem, Program};
use crate::text::counted;

impl KernelArgs {
    /// `keys` are those of the command's JSON.
    pub(super) fn load(&self, retarget: bool, keys: &[&str]) -> Result<Program, Failure> {
        read(&self.file)?.load(&self.target.options(retarget)).map_err(|problems| refuse(&problems, self.json, keys))
    }

    /// As `load`, for a command that needs legal PTX.
    pub(super) fn load_legal(&self, retarget: bool, keys: &[&str]) -> Result<Program, Failure> {
        let program = self.load(retarget, keys)?;
        if program.has_errors() {
            return Err(refuse(&program.problems, self.json, keys));
        }
        if !self.json {
            show_problems(&program.source_warnings);
            show_problems(&program.problems);
        }
        Ok(program)
    }

    /// Sends generated text to a file or to standard output.
    fn deliver(&self, program: &Program, key: &str, text: &str, output: Option<&Path>) -> Outcome {
        if let Some(path) = output {
            std::fs::write(path, text).map_err(|error| Failure::unusable("write", path, &error))?;
        }
        match (self.json, output) {
            (true, _) => print_json(&json!({ key: text, "diagnostics": program.problems })),
            (false, None) => print(text),
            (false, Some(_)) => Ok(()),
        }
    }
}

pub(super) fn emit(kernel: &KernelArgs, output: Option<&Path>) -> Outcome {
    let program = kernel.load_legal(true, &["ptx"])?;
    kernel.deliver(&program, "ptx", &emit_module(&program.module), output)
}

pub(super) fn diff(kernel: &KernelArgs, output: Option<&Path>) -> Outcome {
    let program = kernel.load_legal(true, &["diff"])?;
    let (Some(rewritten), Some(diff)) = (&program.rewritten, program.diff()) else {
        return Err(Failure::Usage("no pass is on, so there is no diff; add `--passes all`".into()));
    };
    if !kernel.json {
        warn(&format!("{}\n", rewritten.report));
    }
    kernel.deliver(&program, "diff", &diff, output)
}

pub(super) fn sass(kernel: &KernelArgs, output: Option<&Path>) -> Outcome {
    let program = kernel.load_legal(false, &["sass"])?;
    let sass = program.sass(&AtomicBool::new(false)).map_err(Failure::Usage)?;
    kernel.deliver(&program, "sass", &sass.to_string(), output)
}

pub(super) fn transpile(kernel: &KernelArgs, output: Option<&Path>) -> Outcome {
    let program = kernel.load_legal(true, &["rust"])?;
    let rust = crate::transpile::transpile(&program.module).map_err(|problem| {
        let file = program.ptx_path.as_deref().unwrap_or(&kernel.file);
        refuse(&Problem::all(file, &program.ptx, vec![problem]), kernel.json, &["rust"])
    })?;
    kernel.deliver(&program, "rust", &rust, output)
}

/// An unreadable file does not keep the others from being checked.
pub(super) fn check(files: &[PathBuf], target: &TargetArgs, json: bool) -> Outcome {
    let (mut problems, mut unreadable) = (Vec::new(), None);
    for file in files {
        match read(file).map(|input| input.load(&target.options(true))) {
            Ok(Ok(program)) => problems.extend(program.source_warnings.into_iter().chain(program.problems)),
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
