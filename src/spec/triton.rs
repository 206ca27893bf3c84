//! Triton's cache: a folder for each kernel, with its PTX, its IR and a `.json` that says how to launch it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;

use super::Problem;
use super::input::read_file;
use super::kind::extension;
use crate::error::{Diagnostic, Span};
use crate::limits::MAX_METADATA_BYTES;
use crate::names::split_list;
use crate::text::{counted, decode};

/// Of a larger folder only so many entries are looked at.
const MOST_ENTRIES: usize = 20_000;
const LISTED: usize = 5;

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Metadata {
    num_warps: u8,
    pub(super) shared: u32,
    num_ctas: Option<u8>,
    #[serde(default)]
    pub(super) global_scratch_size: u64,
    #[serde(default)]
    pub(super) profile_scratch_size: u64,
    pub(super) tensordesc_meta: Option<Vec<Descriptor>>,
    /// From the IR: the type and the name of each argument. The scratch arguments come after these.
    #[serde(skip)]
    pub(super) arguments: Vec<(String, String)>,
}

/// The fields have the codes of `cuTensorMapEncodeTiled`.
#[derive(Debug, Clone, Deserialize)]
pub(super) struct Descriptor {
    pub(super) swizzle: u8,
    pub(super) elem_size: u8,
    pub(super) block_size: Vec<u32>,
}

/// A kernel in the cache.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct CachedKernel {
    pub(crate) ptx: PathBuf,
    pub(crate) written: SystemTime,
}

fn text_of(path: &Path) -> io::Result<String> {
    // Opening a pipe would block.
    if !path.is_file() {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(decode(&read_file(path, MAX_METADATA_BYTES)?).0)
}

impl Metadata {
    /// That of a PTX file, if Triton wrote one beside it. One that is damaged is left out, with a warning.
    pub(super) fn beside(ptx: &Path, warnings: &mut Vec<Problem>) -> Option<Self> {
        let path = ptx.with_extension("json");
        let (text, read) = match text_of(&path) {
            Ok(text) if text.contains("\"num_warps\"") => {
                let read = serde_json::from_str::<Self>(&text).map_err(|error| (error.line(), error.to_string()));
                (text, read)
            }
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => (String::new(), Err((0, error.to_string()))),
            _ => return None,
        };
        let warn = |(line, why): (usize, String)| {
            let problem = Diagnostic::warning(format!("Triton's block and shared memory are unknown: {why}"));
            let shown = if text.len() < 200 { text.as_str() } else { "" };
            warnings.extend(Problem::all(
                &path,
                shown,
                vec![problem.at(Span { line: line as u32, column: 1, length: 0 })],
            ));
        };
        let metadata = read.map_err(warn).ok()?;
        let arguments = text_of(&ptx.with_extension("ttir")).ok().and_then(|ir| arguments_in(&ir));
        Some(Self { arguments: arguments.unwrap_or_default(), ..metadata })
    }

    pub(super) fn block(&self) -> [u32; 3] {
        [32 * u32::from(self.num_warps), 1, 1]
    }

    pub(super) fn cluster(&self) -> Option<[u32; 3]> {
        self.num_ctas.filter(|&blocks| blocks > 1).map(|blocks| [blocks.into(), 1, 1])
    }
}

/// Reads `tt.func public @k(%x: !tt.ptr<f16> {...} loc(...), %n: i32) attributes`.
fn arguments_in(ir: &str) -> Option<Vec<(String, String)>> {
    let list = ir.split_once("tt.func public")?.1.lines().next()?.split_once('(')?.1;
    let argument = |text: &str| {
        let (name, rest) = text.strip_prefix('%')?.split_once(':')?;
        Some((rest.split_whitespace().next()?.trim_end_matches(')').to_owned(), name.to_owned()))
    };
    split_list(list.rsplit_once(") attributes").map_or(list, |(list, _)| list)).into_iter().map(argument).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_ENTRIES).map(|entry| entry.path())
}

fn kernels_in(folder: &Path) -> impl Iterator<Item = CachedKernel> + use<> {
    let is_kernel =
        |path: &PathBuf| extension(path) == "ptx" && path.is_file() && path.with_extension("json").is_file();
    entries(folder)
        .filter(is_kernel)
        .filter_map(|ptx| Some(CachedKernel { written: ptx.metadata().ok()?.modified().ok()?, ptx }))
}

/// Those of a whole cache, the newest first.
pub(crate) fn cached_kernels(cache: &Path) -> Vec<CachedKernel> {
    let mut kernels: Vec<_> = kernels_in(cache).chain(entries(cache).flat_map(|folder| kernels_in(&folder))).collect();
    kernels.sort_by(|a, b| b.written.cmp(&a.written).then_with(|| a.ptx.cmp(&b.ptx)));
    kernels
}

/// The few that changed last.
#[cfg(feature = "app")]
pub(crate) fn newest_folders(cache: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> = entries(cache)
        .filter_map(|path| Some((path.metadata().ok().filter(|it| it.is_dir())?.modified().ok()?, path)))
        .collect();
    folders.sort();
    folders.into_iter().rev().take(LISTED).map(|(_, path)| path).collect()
}

/// Whether a folder is a whole cache, and not that of one kernel.
#[cfg(feature = "app")]
pub(crate) fn is_cache(folder: &Path) -> bool {
    let is_usual = folder.canonicalize().is_ok_and(|path| path.ends_with(".triton/cache"));
    folder.is_dir()
        && kernels_in(folder).next().is_none()
        && (is_usual || entries(folder).any(|it| kernels_in(&it).next().is_some()))
}

#[cfg(feature = "app")]
impl CachedKernel {
    /// What tells it from other kernels of its name.
    pub(crate) fn settings(&self) -> String {
        let all: serde_json::Value = text_of(&self.ptx.with_extension("json"))
            .ok()
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        let parts = [
            ("/target/arch", "sm_", ""),
            ("/num_warps", "", " warps"),
            ("/num_stages", "", " stages"),
            ("/shared", "", " B shared"),
        ];
        let parts = parts
            .iter()
            .filter_map(|(key, before, after)| Some(format!("{before}{}{after}", all.pointer(key)?.as_u64()?)));
        parts.collect::<Vec<_>>().join(", ")
    }
}

/// The PTX that a folder or a `.json` stands for. Any other path stands for itself.
pub(super) fn kernel_file(path: &Path) -> io::Result<PathBuf> {
    if !path.is_dir() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let ptx = path.with_file_name(name.trim_start_matches("__grp__")).with_extension("ptx");
        return Ok(if extension(path) == "json" && path.is_file() && ptx.is_file() { ptx } else { path.to_owned() });
    }
    let why = match &cached_kernels(path)[..] {
        [kernel] => return Ok(kernel.ptx.clone()),
        [] => "it is a folder, and holds no kernel of Triton's".to_owned(),
        kernels => {
            let newest: Vec<_> = kernels.iter().take(LISTED).map(|kernel| kernel.ptx.display().to_string()).collect();
            format!(
                "it holds {} of Triton's, which the app lists; the newest are {}",
                counted(kernels.len(), "kernel"),
                newest.join(", ")
            )
        }
    };
    Err(io::Error::new(io::ErrorKind::IsADirectory, why))
}
