//! NVIDIA's own tools, where they are installed. Nothing here is needed for anything else to work.

mod sass;

use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use sass::SassLine;
pub(crate) use sass::disassemble;
use serde::{Deserialize, Serialize};

use crate::arch::Target;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);
const MOST_OUTPUT_BYTES: u64 = 256 << 20;

/// What ptxas says that a kernel uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub(crate) registers: u32,
    pub(crate) spill_bytes: u32,
}

pub(crate) fn find_ptxas() -> Option<PathBuf> {
    find("ptxas", None)
}

/// It may also lie beside ptxas.
pub(crate) fn find_nvdisasm(ptxas: &Path) -> Option<PathBuf> {
    find("nvdisasm", ptxas.canonicalize().ok().and_then(|ptxas| Some(ptxas.parent()?.to_owned())))
}

/// From the variable with its name in capitals, the `PATH` or a CUDA folder.
fn find(tool: &str, other_folder: Option<PathBuf>) -> Option<PathBuf> {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    let on_path = variable("PATH").into_iter().flat_map(|path| std::env::split_paths(&path).collect::<Vec<_>>());
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable).map(|root| Path::new(&root).join("bin"));
    let folders = on_path.chain(toolkits).chain(other_folder);
    let mut programs = folders.map(|folder| folder.join(format!("{tool}{}", std::env::consts::EXE_SUFFIX)));
    variable(&tool.to_uppercase()).map(PathBuf::from).or_else(|| programs.find(|program| program.is_file()))
}

/// Assembles one kernel of a module. The error is one line for the user.
pub(crate) fn measure(
    ptxas: &Path,
    ptx: &str,
    entry: &str,
    arch: Target,
    cancel: &AtomicBool,
) -> Result<Usage, String> {
    let (log, _) = assemble(ptxas, ptx, entry, arch, &["-v"], cancel)?;
    let of_entry = log.split_once(&format!("Function properties for {entry}\n")).map_or("", |(_, rest)| rest);
    let number_before = |words: &str| of_entry.split_once(words)?.0.split_whitespace().next_back()?.parse().ok();
    let registers = number_before(" registers").ok_or("ptxas did not say how many registers it used")?;
    Ok(Usage { registers, spill_bytes: number_before(" bytes spill stores").unwrap_or(0) })
}

/// A file that lasts as long as this does.
struct Cubin {
    path: PathBuf,
    _folder: tempfile::TempDir,
}

/// Gives what ptxas printed, and what it made.
fn assemble(
    ptxas: &Path,
    ptx: &str,
    entry: &str,
    arch: Target,
    flags: &[&str],
    cancel: &AtomicBool,
) -> Result<(String, Cubin), String> {
    let attempt = || -> io::Result<_> {
        let folder = tempfile::tempdir()?;
        let [source, path] = ["kernel.ptx", "kernel.cubin"].map(|name| folder.path().join(name));
        std::fs::write(&source, ptx)?;
        let mut command = Command::new(ptxas);
        command
            .args(flags)
            .args([format!("-arch={arch}"), format!("--entry={entry}")])
            .arg(&source)
            .arg("-o")
            .arg(&path);
        Ok((execute(&mut command, cancel)?, Cubin { path, _folder: folder }))
    };
    attempt().map_err(|error| format!("ptxas: {error}"))
}

/// Gives all that the tool printed. If it fails, the error is its first complaint.
fn execute(command: &mut Command, cancel: &AtomicBool) -> io::Result<String> {
    // A file, since a full pipe would block the tool while this waits for it.
    let mut log = tempfile::tempfile()?;
    let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if cancel.load(Ordering::Relaxed) || start.elapsed() > TIME_LIMIT {
            child.kill()?;
            child.wait()?;
            return Err(io::Error::other(format!("no answer in {} s", start.elapsed().as_secs())));
        }
        std::thread::sleep(POLL);
    };
    let mut bytes = Vec::new();
    log.rewind()?;
    log.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    let text = crate::text::decode(&bytes).0;
    let complaint = text.lines().find(|line| line.contains("error") || line.contains("fatal"));
    match (status.success(), complaint.and_then(|line| line.split_once(" : "))) {
        (true, _) => Ok(text),
        (false, Some((_, message))) => Err(io::Error::other(message.trim().to_owned())),
        (false, None) => Err(io::Error::other(status.to_string())),
    }
}
