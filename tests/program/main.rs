//! The real `oxiptx-explore` binary.

#![cfg(feature = "app")]

#[path = "../support/ptxas.rs"]
mod ptxas;

mod baselines;
mod commands;
#[cfg(all(target_os = "linux", feature = "gpu"))]
mod driver;
#[cfg(target_os = "linux")]
mod exec;
mod files;
mod gates;
#[cfg(target_os = "linux")]
mod launchers;
mod pipelines;
mod samples;
mod sources;
#[cfg(unix)]
mod terminal;
mod timing;
mod tracing;
mod trials;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const PROGRAM: &str = env!("CARGO_BIN_EXE_oxiptx-explore");

struct Answer {
    status: i32,
    out: String,
    err: String,
}

impl Answer {
    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.err))
    }
}

/// Runs it in `folder` as a user without a CUDA toolkit would, unless `variables` say otherwise.
fn call_with(folder: &Path, arguments: &str, input: &str, variables: &[(&str, &Path)]) -> Answer {
    let mut command = Command::new(PROGRAM);
    command.args(arguments.split_whitespace()).current_dir(folder).env_clear().envs(variables.iter().copied());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that takes no input may have ended already.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Answer { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

fn call(arguments: &str, input: &str) -> Answer {
    call_with(Path::new(env!("CARGO_MANIFEST_DIR")), arguments, input, &[])
}

/// Runs the program where it finds nvcc, and nvcc its host compiler.
fn with_nvcc(what: &str) -> Option<impl Fn(&Path, &str) -> Answer> {
    let (nvcc, path) = (ptxas::find_nvcc(what)?, PathBuf::from(std::env::var_os("PATH")?));
    Some(move |folder: &Path, arguments: &str| call_with(folder, arguments, "", &[("NVCC", &nvcc), ("PATH", &path)]))
}

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}
