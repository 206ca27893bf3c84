//! NVIDIA's own tools, where they are installed. Nothing here is needed for anything else to work.

mod decoding;
pub(crate) mod nvcc;
pub(crate) mod process;
mod sass;
mod usage;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;

pub(crate) use decoding::machine_instructions;
use process::execute;
pub use sass::SassLine;
pub(crate) use sass::disassemble;
pub(crate) use usage::{Note, Usage};

use crate::arch::Target;
use crate::files::scratch;

pub(crate) fn find_ptxas() -> Option<PathBuf> {
    find("ptxas", None)
}

/// It may also lie beside ptxas.
pub(crate) fn find_nvdisasm(ptxas: &Path) -> Option<PathBuf> {
    find("nvdisasm", beside(Some(ptxas)))
}

fn beside(tool: Option<&Path>) -> Option<PathBuf> {
    Some(tool?.canonicalize().ok()?.parent()?.to_owned())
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

/// Where a tool is, when it was last changed, and what it says of itself.
pub(crate) fn version(tool: &Path, cancel: &AtomicBool) -> Option<String> {
    let folder = scratch::Folder::new().ok()?;
    let said = execute(Command::new(tool).env("TMPDIR", folder.path()).arg("--version"), cancel).ok()?;
    Some(format!("{} {:?} {said}", tool.display(), tool.metadata().and_then(|file| file.modified()).ok()))
}

/// Assembles one kernel of a module. The error is one line for the user.
pub(crate) fn measure(
    ptxas: &Path,
    ptx: &str,
    entry: &str,
    arch: Target,
    cancel: &AtomicBool,
) -> Result<Usage, String> {
    Usage::from_log(&assemble(ptxas, ptx, entry, arch, &["-v"], cancel)?.0, entry)
}

/// A file that lasts as long as this does.
struct Cubin {
    path: PathBuf,
    _folder: scratch::Folder,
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
        let folder = scratch::Folder::new()?;
        let [source, path] = ["kernel.ptx", "kernel.cubin"].map(|name| folder.path().join(name));
        std::fs::write(&source, ptx)?;
        let mut command = Command::new(ptxas);
        command
            .env("TMPDIR", folder.path())
            .args(flags)
            .args([format!("-arch={arch}"), format!("--entry={entry}")])
            .arg(&source)
            .arg("-o")
            .arg(&path);
        Ok((execute(&mut command, cancel)?, Cubin { path, _folder: folder }))
    };
    attempt().map_err(|error| format!("ptxas: {error}"))
}
