//! NVIDIA's own tools, where they are installed. Nothing here is needed for anything else to work.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::arch::Target;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);

/// What ptxas says that a kernel uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) registers: u32,
    pub(crate) spill_bytes: u32,
}

/// ptxas, from `$PTXAS`, the `PATH` or a CUDA folder.
pub(crate) fn find_ptxas() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let on_path = variable("PATH").into_iter().flat_map(|path| std::env::split_paths(&path).collect::<Vec<_>>());
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable).map(|root| Path::new(&root).join("bin"));
    let mut programs =
        on_path.chain(toolkits).map(|folder| folder.join(format!("ptxas{}", std::env::consts::EXE_SUFFIX)));
    variable("PTXAS").map(PathBuf::from).or_else(|| programs.find(|program| program.is_file()))
}

/// Assembles one kernel of a module. The error is one line for the user.
pub(crate) fn measure(
    ptxas: &Path,
    ptx: &str,
    entry: &str,
    arch: Target,
    cancel: &AtomicBool,
) -> Result<Usage, String> {
    let log = assemble(ptxas, ptx, entry, arch, cancel).map_err(|error| format!("ptxas: {error}"))?;
    let of_entry = log.split_once(&format!("Function properties for {entry}\n")).map_or("", |(_, rest)| rest);
    let number_before = |words: &str| of_entry.split_once(words)?.0.split_whitespace().next_back()?.parse().ok();
    let registers = number_before(" registers").ok_or("ptxas did not say how many registers it used")?;
    Ok(Usage { registers, spill_bytes: number_before(" bytes spill stores").unwrap_or(0) })
}

fn assemble(ptxas: &Path, ptx: &str, entry: &str, arch: Target, cancel: &AtomicBool) -> std::io::Result<String> {
    let folder = tempfile::tempdir()?;
    let [source, cubin] = ["kernel.ptx", "kernel.cubin"].map(|name| folder.path().join(name));
    std::fs::write(&source, ptx)?;
    // A file, since a full pipe would block ptxas while this waits for it.
    let mut log = tempfile::tempfile()?;
    let mut command = Command::new(ptxas);
    command
        .args(["-v".to_owned(), format!("-arch={arch}"), format!("--entry={entry}")])
        .arg(&source)
        .arg("-o")
        .arg(cubin);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?).spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if cancel.load(Ordering::Relaxed) || start.elapsed() > TIME_LIMIT {
            child.kill()?;
            child.wait()?;
            return Err(std::io::Error::other(format!("no answer in {} s", start.elapsed().as_secs())));
        }
        std::thread::sleep(POLL);
    };
    let mut bytes = Vec::new();
    log.rewind()?;
    log.take(1 << 20).read_to_end(&mut bytes)?;
    let text = crate::text::decode(&bytes).0;
    let complaint = text.lines().find(|line| line.contains("error") || line.contains("fatal"));
    match (status.success(), complaint.and_then(|line| line.split_once(" : "))) {
        (true, _) => Ok(text),
        (false, Some((_, message))) => Err(std::io::Error::other(message.trim().to_owned())),
        (false, None) => Err(std::io::Error::other(status.to_string())),
    }
}
