//! A kernel in CUDA, which nvcc compiles.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use super::input::read_file;
use super::{Problem, Program};
use crate::limits::MAX_SOURCE_BYTES;
use crate::text::decode;
use crate::toolchain::nvcc::{self, Complaint, Source};

/// nvcc goes on for a hundred errors, of which the first few are the ones to mend.
const MOST_COMPLAINTS: usize = 20;

fn problems(source: &Source, complaints: &[Complaint]) -> Vec<Problem> {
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
    pub(super) fn from_cuda(source: &Source, cancel: &AtomicBool) -> Result<Self, Vec<Problem>> {
        let compiled = nvcc::compile(source, cancel).map_err(|complaints| problems(source, &complaints))?;
        let name = PathBuf::from(format!("{} (as PTX)", source.path.display()));
        let mut program = Self::from_ptx(&name, &compiled.ptx, Some(source.target), false);
        program.source_warnings = problems(source, &compiled.warnings);
        program.headers = compiled.headers.iter().map(|(path, _)| path.clone()).collect();
        Ok(program)
    }
}

/// Whether `mangled` is what C++ makes of a function called `name`, in whatever namespace and with any parameters.
pub(super) fn is_mangling_of(mangled: &str, name: &str) -> bool {
    let Some(mut rest) = mangled.strip_prefix("_Z").map(|rest| rest.trim_start_matches(['N', 'L'])) else {
        return false;
    };
    let (is_nested, mut last) = (mangled.starts_with("_ZN"), None);
    // Each part of a name follows its length.
    while let Ok(length) = rest[..rest.bytes().take_while(u8::is_ascii_digit).count()].parse::<usize>()
        && let Some((part, after)) = rest.trim_start_matches(|c: char| c.is_ascii_digit()).split_at_checked(length)
    {
        (last, rest) = (Some(part), if is_nested { after } else { "" });
    }
    last == Some(name)
}

#[cfg(test)]
mod tests {
    use super::is_mangling_of;

    #[test]
    fn a_kernel_is_found_by_its_name_in_the_source() {
        assert!(
            ["_Z4turnPfi", "_ZN2ns4turnEPf", "_Z4turnILi32EEvPf", "_Z4turn3Foo"]
                .iter()
                .all(|it| is_mangling_of(it, "turn"))
        );
        assert!(
            !["turn", "_Z5turnsPf", "_ZN4turn3addEv", "_Z3add4turn", "_Z99t"]
                .iter()
                .any(|it| is_mangling_of(it, "turn"))
        );
    }
}
