//! Compiles a program, and links it against the stand-in for the runtime.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::{Object, ObjectSymbol};

use super::{News, Settings, calls};
use crate::arch::SmVersion;
use crate::error::{Diagnostic, Span};
use crate::spec::{Problem, WholeProgram, problems};
use crate::toolchain::nvcc::{self, Compiled, Output, Source};

const RUNTIME: &str = include_str!("runtime.cpp");
/// A call of one of these is reported when it is made, so a program that never makes it still runs.
const LIBRARIES: [&str; 10] =
    ["__cuda", "cuda", "cublas", "curand", "cufft", "cusparse", "cusolver", "cudnn", "nvrtc", "nccl"];
const MOST_LINK_ERRORS: usize = 10;

pub(super) struct Built {
    pub(super) executable: PathBuf,
    /// The program's own files, and then its libraries' headers.
    pub(super) files: [Vec<PathBuf>; 2],
    /// The main file, which may differ from what is on the disk.
    pub(super) main: (PathBuf, String),
}

fn is_nvidias(symbol: &str) -> bool {
    let follows = |rest: &str| {
        rest.starts_with(|c: char| c.is_ascii_uppercase())
            && rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    LIBRARIES.iter().chain(&["cu"]).any(|library| symbol.strip_prefix(library).is_some_and(follows))
}

/// With a forwarder for each call that we have or the objects make.
fn runtime_for(objects: &[Arc<Compiled>]) -> String {
    let mut names: BTreeSet<_> = calls::names().filter(|name| is_nvidias(name)).map(str::to_owned).collect();
    let mut defined = Vec::new();
    for file in objects.iter().filter_map(|object| object::File::parse(&*object.bytes).ok()) {
        for (name, symbol) in
            file.symbols().filter_map(|it| Some((it.name().ok().filter(|name| is_nvidias(name))?.to_owned(), it)))
        {
            if symbol.is_undefined() {
                _ = names.insert(name)
            } else if symbol.is_global() {
                defined.push(name)
            }
        }
    }
    names.retain(|name| !defined.contains(name));
    // Before CUDA 13, the header gives this one's definition a suffix.
    let is_written = |name: &str| {
        [format!(" {name}("), format!("({name})")].iter().any(|it| RUNTIME.contains(it))
            || name == "cudaGetDeviceProperties_v2"
    };
    names
        .iter()
        .filter(|name| !is_written(name))
        .fold(RUNTIME.to_owned(), |text, name| text + &format!("FORWARD({name})\n"))
}

/// Reads `file:12: undefined reference to ...`.
fn link_problems(main: &Source, log: &str) -> Vec<Problem> {
    let problem = |line: &str| {
        let at = ["undefined reference", "multiple definition"].iter().find_map(|words| line.find(words))?;
        let mut place = line[..at].trim_end_matches([':', ' ']).rsplit(": ").next().unwrap_or_default().split(':');
        let (file, number) =
            (place.next().map(PathBuf::from), place.next().and_then(|number| number.trim().parse().ok()));
        let help = match line.ends_with("`main'") {
            true => "`exec` runs a whole program; `run` tries a kernel alone",
            false => "give every source file of the program, as in `exec main.cu other.cu`",
        };
        let error = Diagnostic::error(format!("it cannot be linked: {}", &line[at..])).help(help.to_owned());
        Some(match file.zip(number) {
            Some((file, line)) if file.file_name() == main.path.file_name() => {
                (main.path.clone(), error.at(Span { line, column: 1, length: 0 }))
            }
            Some((file, line)) => (main.folder().join(file), error.at(Span { line, column: 1, length: 0 })),
            None => (main.path.clone(), error),
        })
    };
    let mut found: Vec<_> = log.lines().filter_map(problem).take(MOST_LINK_ERRORS).collect();
    if found.is_empty() {
        found.push((
            main.path.clone(),
            Diagnostic::error(format!("it cannot be linked: {}", log.lines().next().unwrap_or_default())),
        ));
    }
    problems(main, &found)
}

pub(super) fn build(
    program: &WholeProgram,
    folder: &Path,
    settings: &Settings,
    listen: &mut dyn FnMut(News),
) -> Result<Built, Vec<Problem>> {
    let (main, mut objects) = (&program.sources[0], Vec::new());
    let compile = |source: &Source| {
        nvcc::compile(source, settings.cache.as_ref(), &settings.cancel).map_err(|it| problems(source, &it))
    };
    for source in &program.sources {
        listen(News::Compiling(format!("compiling {}", source.path.display())));
        let compiled = compile(source)?;
        listen(News::Warnings(problems(source, &compiled.warnings)));
        objects.push(compiled);
    }
    listen(News::Compiling("linking".to_owned()));
    let (defines, params, include, flags) = Default::default();
    let (path, text) = (folder.join("runtime.cpp"), runtime_for(&objects));
    objects.push(compile(&Source {
        path,
        text,
        target: SmVersion::Sm80,
        defines,
        params,
        include,
        flags,
        output: Output::HostObject,
    })?);
    let names: Vec<_> = (0..objects.len()).map(|number| format!("{number}.o")).collect();
    let written =
        names.iter().zip(&objects).try_for_each(|(name, object)| std::fs::write(folder.join(name), &object.bytes));
    let linked = written
        .map_err(|error| error.to_string())
        .and_then(|()| nvcc::link(folder, &names, "program", &settings.cancel));
    linked.map_err(|log| link_problems(main, &log))?;

    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let (headers, home) =
        (objects.iter().flat_map(|object| &object.headers).map(|(path, _)| real(path)), real(main.folder()));
    let (mut own, others): (Vec<_>, Vec<_>) = headers.partition(|path| path.starts_with(&home));
    own.extend(program.sources.iter().map(|source| real(&source.path)));
    Ok(Built { executable: folder.join("program"), files: [own, others], main: (real(&main.path), main.text.clone()) })
}
