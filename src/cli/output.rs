//! Printing, and the exit status.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use serde::Serialize;

use crate::error::Diagnostic;
use crate::spec::Problem;
use crate::text::{json_line, printable};

pub(super) type Outcome = Result<(), Failure>;

/// Why a command ends early.
pub(super) enum Failure {
    /// The spec or the kernel is wrong, and that has been said.
    Wrong,
    /// Bad usage, or a file that cannot be read or written.
    Usage(String),
    /// That of a program which `exec` ran.
    Status(u8),
}

impl Failure {
    pub(super) fn unusable(verb: &str, path: &Path, error: &std::io::Error) -> Self {
        Self::Usage(format!("cannot {verb} {}: {error}", path.display()))
    }

    pub(super) fn report(self) -> ExitCode {
        match self {
            Self::Wrong => ExitCode::from(1),
            Self::Status(status) => ExitCode::from(status),
            Self::Usage(message) => {
                warn(&format!("error: {}\n", printable(&message)));
                ExitCode::from(2)
            }
        }
    }
}

impl From<Diagnostic> for Failure {
    fn from(problem: Diagnostic) -> Self {
        Self::Usage(problem.summary())
    }
}

/// A reader that has seen enough, as `head` does, is no failure.
pub(super) fn print(text: &str) -> Outcome {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::unusable("write", Path::new("the output"), &error))
        }
        _ => Ok(()),
    }
}

pub(super) fn print_json(value: &impl Serialize) -> Outcome {
    print(&json_line(value).map_err(|error| Failure::Usage(error.to_string()))?)
}

pub(super) fn warn(text: &str) {
    // With no standard error there is nowhere left to complain.
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub(super) fn show_problems(problems: &[Problem]) {
    warn(&problems.iter().map(|problem| format!("{problem}\n")).collect::<String>());
}

/// Ends a command whose input is wrong. Its JSON keeps the `keys` that it has otherwise, as null.
pub(super) fn refuse(problems: &[Problem], json: bool, keys: &[&str]) -> Failure {
    if !json {
        show_problems(problems);
        return Failure::Wrong;
    }
    let mut answer = serde_json::json!({ "diagnostics": problems });
    keys.iter().for_each(|key| answer[key] = serde_json::Value::Null);
    if keys.contains(&"fault") {
        answer["passed"] = false.into();
    }
    print_json(&answer).err().unwrap_or(Failure::Wrong)
}
