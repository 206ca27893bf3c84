//! The files that a command reads, which it never writes over.

use crate::spec::samples::new_spec;
use crate::templates::catalogue::{Entry, registered};
use std::path::{Path, PathBuf};

use super::output::{Failure, Outcome};
use crate::files;
use crate::spec::{Input, Options, Program};

pub(super) fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The registered template that a name stands for, unless there is such a file.
pub(super) fn own_template(path: &Path) -> Option<&'static Entry> {
    registered().into_iter().find(|entry| path == Path::new(entry.name) && !path.is_file())
}

pub(super) fn read(path: &Path) -> Result<Input, Failure> {
    if let Some(template) = own_template(path) {
        return Ok(Input::from_text(path.with_extension("toml"), &new_spec(template)));
    }
    let input =
        if is_standard_input(path) { Input::read("<stdin>", std::io::stdin().lock()) } else { Input::open(path) };
    input.map_err(|error| Failure::unusable("read", path, &error))
}

pub(super) struct Inputs(pub(super) Vec<PathBuf>);

impl Inputs {
    /// All that `program` was made from, starting at the argument `file`.
    pub(super) fn of(file: &Path, input: &Input, options: &Options, program: &Program) -> Self {
        let own = if is_standard_input(file) { Path::new("/dev/stdin") } else { file };
        let named = input.named_files(options).unwrap_or_default();
        Self([own.to_owned()].into_iter().chain(named).chain(program.source_files()).collect())
    }

    pub(super) fn allow_writing(&self, output: &Path) -> Outcome {
        match self.0.iter().find(|input| files::is_same_file(input, output)) {
            None => Ok(()),
            Some(input) => {
                let alias = if input == output { String::new() } else { format!(", as {}", input.display()) };
                let output = output.display();
                Err(Failure::Usage(format!("{output} is an input of this command{alias}; write somewhere else")))
            }
        }
    }

    pub(super) fn write(&self, output: &Path, bytes: &[u8]) -> Outcome {
        self.allow_writing(output)?;
        files::write(output, bytes).map_err(|error| Failure::unusable("write", output, &error))
    }
}
