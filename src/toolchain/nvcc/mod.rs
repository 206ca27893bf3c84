//! CUDA source to PTX, or to a program.
//!
//! nvcc hands its arguments to a shell. So the source goes to it as a copy under a plain name, the definitions go
//! into that copy, and only folders with plain names are passed on.

mod flags;
mod kept;

use crate::cache::{PtxCache, PtxCacheKey};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use self::kept::Answer;
use super::find;
use super::process::execute_unjudged;
use crate::arch::SmVersion;
use crate::error::{Diagnostic, Span};
use crate::files::scratch;
use crate::text::{decode, quoted};

/// A kernel of CUTLASS takes minutes on a busy machine.
const TIME_LIMIT: Duration = Duration::from_secs(900);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "app"), expect(dead_code))]
pub(crate) enum Output {
    Ptx,
    /// Host code with tables of its lines, which carries the PTX as plain text.
    Object,
    /// The same of plain C++.
    HostObject,
}

/// All that decides what nvcc makes, apart from the headers' contents.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    pub(crate) target: SmVersion,
    /// Each is `NAME` or `NAME=VALUE`.
    pub(crate) defines: Vec<String>,
    /// The same, and the file's own `#define` of such a name gives way.
    pub(crate) params: Vec<String>,
    /// Relative to the source's folder.
    pub(crate) include: Vec<PathBuf>,
    /// Options of nvcc, as the user gave them.
    pub(crate) flags: Vec<String>,
    pub(crate) output: Output,
}

/// What nvcc says of a line of some file.
pub(crate) type Complaint = (PathBuf, Diagnostic);

#[derive(Debug)]
pub(crate) struct Compiled {
    pub(crate) bytes: Vec<u8>,
    pub(crate) warnings: Vec<Complaint>,
    /// The user's own headers, each with the time at which it had last changed.
    pub(crate) headers: Vec<(PathBuf, Option<SystemTime>)>,
}

/// Editing a launch beside the source must not compile it again for each key.
static LATEST: Mutex<Option<(Source, Arc<Compiled>)>> = Mutex::new(None);

fn changed_at(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// The error has at least one complaint that is an error.
pub(crate) fn compile(
    source: &Source,
    cache: Option<&PtxCache>,
    cancel: &AtomicBool,
) -> Result<Arc<Compiled>, Vec<Complaint>> {
    let latest = || LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    let is_current = |compiled: &Compiled| compiled.headers.iter().all(|(path, time)| changed_at(path) == *time);
    if let Some((_, compiled)) = latest().as_ref().filter(|(known, compiled)| known == source && is_current(compiled)) {
        return Ok(Arc::clone(compiled));
    }
    let refuse = |problem| vec![(source.path.clone(), problem)];
    let (nvcc, copy, arguments) =
        (find_nvcc().map_err(refuse)?, source.copy().map_err(refuse)?, source.arguments().map_err(refuse)?);
    let folder = std::path::absolute(source.folder()).ok().filter(|_| source.output != Output::HostObject);
    let key = PtxCacheKey::with_generator(
        &format!("{nvcc:?} {:?}", changed_at(&nvcc)),
        &copy,
        &(&arguments, folder),
        source.target,
    );
    let answer = match cache.and_then(|cache| Answer::kept(cache, &key, source.folder())) {
        Some(answer) => answer,
        None => {
            let started = SystemTime::now();
            let failed = |error| refuse(Diagnostic::error(format!("nvcc: {error}")));
            let answer = source.run(&nvcc, &copy, &arguments, cancel).map_err(failed)??;
            cache.into_iter().for_each(|cache| answer.keep(cache, &key, source.folder(), started));
            answer
        }
    };
    let headers = answer.headers.iter().map(|name| source.folder().join(name));
    let headers = headers.map(|path| (path.clone(), changed_at(&path))).collect();
    let compiled = Arc::new(Compiled { warnings: source.complaints(&answer.log), bytes: answer.bytes, headers });
    if source.output == Output::Ptx {
        *latest() = Some((source.clone(), Arc::clone(&compiled)));
    }
    Ok(compiled)
}

fn find_nvcc() -> Result<PathBuf, Diagnostic> {
    let help = "put it on the PATH or name it in $NVCC (`pip install nvidia-cuda-nvcc nvidia-cuda-cccl` has it); or open the result of `nvcc -ptx -lineinfo`";
    let found =
        find("nvcc", super::beside(super::find_ptxas().as_deref())).and_then(|path| std::path::absolute(path).ok());
    found.ok_or_else(|| Diagnostic::error("CUDA source needs nvcc, which was not found").help(help.to_owned()))
}

/// Links objects in `folder` into a program there, without CUDA's own runtime. Gives what the linker said if that fails.
#[cfg(feature = "app")]
pub(crate) fn link(folder: &Path, objects: &[String], program: &str, cancel: &AtomicBool) -> Result<(), String> {
    let mut command = Command::new(find_nvcc().map_err(|problem| problem.summary())?);
    command.current_dir(folder).env("TMPDIR", folder).env("LC_ALL", "C").args([
        "--cudart=none",
        "--cudadevrt=none",
        "--no-device-link",
    ]);
    command.args(["-Xcompiler=-rdynamic,-pie,-pthread", "-Xlinker=--wrap=dlopen", "-ldl", "-o", program]).args(objects);
    let (status, log) = execute_unjudged(TIME_LIMIT, &mut command, cancel).map_err(|error| error.to_string())?;
    if status.success() { Ok(()) } else { Err(log) }
}

/// The name of the macro that a line defines, if that is all that it does and the macro takes no arguments.
pub(crate) fn defined_by(line: &str) -> Option<(&str, &str)> {
    let rest =
        line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("define")?.strip_prefix([' ', '\t'])?.trim();
    let (name, value) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
    let goes_on = value.ends_with('\\') || value.matches("/*").count() > value.matches("*/").count();
    (!name.contains('(') && !goes_on).then_some((name, value.trim()))
}

impl Source {
    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn arguments(&self) -> Result<Vec<String>, Diagnostic> {
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+@ ".contains(c) || (cfg!(windows) && "\\:".contains(c));
        if let Some(folder) =
            self.include.iter().find(|folder| !folder.to_str().is_some_and(|it| it.chars().all(is_plain)))
        {
            let name = quoted(&folder.to_string_lossy());
            return Err(Diagnostic::error(format!("the folder {name} has characters that nvcc's shell would act on")));
        }
        let virtual_target = self.target.to_string().replace("sm_", "compute_");
        let own = match self.output {
            Output::Ptx => format!("-ptx -arch={}", self.target),
            Output::Object => {
                format!("-c -gencode=arch={virtual_target},code={virtual_target} --no-compress -Xcompiler=-g1,-fPIE")
            }
            Output::HostObject => return Ok(["-c", "-x", "c++", "-O1", "-Xcompiler=-fPIE"].map(str::to_owned).into()),
        };
        let include = self.include.iter().map(|folder| format!("-I{}", folder.display()));
        Ok(own
            .split(' ')
            .chain(["-I."])
            .map(str::to_owned)
            .chain(flags::checked(&self.flags)?)
            .chain(include)
            .collect())
    }

    /// The text to compile, whose lines count as the file's own.
    fn copy(&self) -> Result<String, Diagnostic> {
        let mut copy = String::new();
        for define in self.defines.iter().chain(&self.params) {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            let is_name = !name.trim().is_empty() && name.trim().chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_name || value.contains(char::is_control) || value.ends_with('\\') {
                return Err(Diagnostic::error(format!("a definition is NAME or NAME=VALUE, not {}", quoted(define))));
            }
            copy += &format!("#define {name} {value}\n");
        }
        let is_param = |name| self.params.iter().any(|param| param.split('=').next() == Some(name));
        let lines = self
            .text
            .lines()
            .map(|line| if defined_by(line).is_some_and(|(name, _)| is_param(name)) { "" } else { line });
        Ok(format!("{copy}#line 1 \"{}\"\n{}\n", self.name_in_copy(), lines.collect::<Vec<_>>().join("\n")))
    }

    pub(crate) fn name_in_copy(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.replace(|c: char| !(c.is_ascii_graphic() || c == ' ') || "\"\\".contains(c), "_")
    }

    fn run(
        &self,
        nvcc: &Path,
        copy: &str,
        arguments: &[String],
        cancel: &AtomicBool,
    ) -> io::Result<Result<Answer, Vec<Complaint>>> {
        let scratch = scratch::Folder::new()?;
        // The names of a file's static functions derive from its name, so those of one program must differ.
        let input = match self.output {
            Output::Ptx => "kernel.cu".to_owned(),
            _ => format!("unit_{}.cu", &crate::cache::digest(&[copy])[..8]),
        };
        let [input, output, dependencies] = [&input, "kernel.out", "kernel.d"].map(|name| scratch.path().join(name));
        std::fs::write(&input, copy)?;
        let mut command = Command::new(nvcc);
        command
            .current_dir(self.folder())
            .env("TMPDIR", scratch.path())
            .args(arguments)
            .args(["-MMD", "-MF"])
            .arg(&dependencies);
        let (status, log) = execute_unjudged(TIME_LIMIT, command.arg(&input).arg("-o").arg(&output), cancel)?;
        if !status.success() {
            let mut complaints = self.complaints(&log);
            if !complaints.iter().any(|(_, problem)| problem.is_error()) {
                let last = log.lines().rfind(|line| !line.trim().is_empty()).map_or(status.to_string(), str::to_owned);
                complaints.push((self.path.clone(), Diagnostic::error(format!("nvcc failed: {}", last.trim()))));
            }
            return Ok(Err(complaints));
        }
        // A rule for `make`, with one file on each line after the first. nvcc reaches the toolkit's from its `bin`.
        let rule = decode(&std::fs::read(dependencies).unwrap_or_default()).0;
        let names = rule.lines().skip(1).map(|line| line.trim_end_matches('\\').trim().replace("\\ ", " "));
        let is_ours = |name: &String| Path::new(name).is_relative() || !name.replace('\\', "/").contains("/bin/../");
        let headers = names.filter(is_ours).filter(|name| self.folder().join(name).is_file()).collect();
        Ok(Ok(Answer { bytes: std::fs::read(output)?, log, headers }))
    }

    /// The host's and the device's compiler often say the same.
    fn complaints(&self, log: &str) -> Vec<Complaint> {
        let mut seen = rustc_hash::FxHashSet::default();
        log.lines().filter(|line| seen.insert(*line)).filter_map(|line| self.complaint(line)).collect()
    }

    /// Reads `file(3): error: text` of the compiler, or `file:3:10: fatal error: text` of the preprocessor.
    fn complaint(&self, line: &str) -> Option<Complaint> {
        let marks = [": error", ": fatal error", ": catastrophic error", ": warning"].into_iter();
        let (mark, (place, rest)) =
            marks.filter_map(|mark| Some((mark, line.split_once(mark)?))).min_by_key(|(_, (place, _))| place.len())?;
        let (file, number) = match place.strip_suffix(')') {
            Some(place) => place.rsplit_once('(')?,
            None => place.rsplit_once(':')?.0.rsplit_once(':')?,
        };
        // nvcc's own stubs repeat what the source is warned of.
        (mark != ": warning" || !file.contains("tmpxft_")).then_some(())?;
        let message = rest.split_once(": ")?.1.to_owned();
        // `cuda_fp16.h` and others need these headers, which pip's nvcc comes without.
        let help = (message.contains("nv/target")).then(|| "`pip install nvidia-cuda-cccl` adds it".to_owned());
        let problem = if mark == ": warning" { Diagnostic::warning(message) } else { Diagnostic::error(message) };
        let path = if file == self.name_in_copy() {
            self.path.clone()
        } else {
            self.folder().join(file.trim_start_matches("./"))
        };
        Some((path, problem.help(help).at(Span { line: number.parse().ok()?, column: 1, length: 0 })))
    }
}
