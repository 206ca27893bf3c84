//! Runs a whole CUDA program: its host code as a process, and each of its launches in the simulator.
//!
//! The program is linked against `runtime.cpp`, which sends each CUDA call here. All work is done in the order of the
//! calls, before the call returns.

mod allocations;
mod build;
mod calls;
mod capture;
mod device;
mod host;
mod launching;
mod modules;
mod sites;
mod status;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

pub(crate) use capture::Captured;
use serde::Serialize;

use crate::cache::PtxCache;
use crate::error::Diagnostic;
use crate::files::scratch;
use crate::sim::Fault;
use crate::spec::{Problem, SourceLine, WholeProgram};

pub(crate) const DEFAULT_HOST_SECONDS: u64 = 120;

pub(crate) struct Settings {
    /// How long the program may take outside its launches.
    pub(crate) host_limit: Duration,
    pub(crate) checks: bool,
    pub(crate) step_limit: u64,
    pub(crate) capture: Option<(PathBuf, Captured)>,
    /// Where the program's output goes. With it, the program has no input and no terminal; without it, it has ours.
    pub(crate) output: Option<File>,
    pub(crate) cache: Option<PtxCache>,
    pub(crate) cancel: Arc<AtomicBool>,
}

/// A launch that ran.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Launched {
    /// Counted from 1.
    pub(crate) number: u64,
    /// As the source spells it.
    pub(crate) kernel: String,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) cluster: Option<[u32; 3]>,
    pub(crate) dynamic_shared: u32,
    pub(crate) launched_at: Option<SourceLine>,
    pub(crate) fault: Option<Fault>,
    /// The source of the fault's line.
    pub(crate) fault_at: Option<SourceLine>,
    pub(crate) warp_instructions: u64,
    /// Its captured spec.
    pub(crate) spec: Option<PathBuf>,
}

/// Something that is wrong or doubtful.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Remark {
    pub(crate) is_error: bool,
    pub(crate) message: String,
    /// Lines of the source, each after the words that say what happened there.
    pub(crate) places: Vec<(String, SourceLine)>,
}

pub(crate) enum News {
    /// What is being waited for.
    Compiling(String),
    Started,
    /// With its blocks, and those of them that have finished.
    Launching {
        number: u64,
        kernel: String,
        blocks: u64,
        finished: Arc<AtomicU64>,
    },
    Launched(Box<Launched>),
    Remark(Remark),
    /// What nvcc finds doubtful.
    Warnings(Vec<Problem>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Ending {
    /// The program's own, if it came to its end.
    pub(crate) status: Option<i32>,
    /// Whether there was a fault or an error, or the program was stopped.
    pub(crate) has_failed: bool,
    pub(crate) summary: String,
}

impl std::fmt::Display for Remark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}: {}", if self.is_error { "error" } else { "warning" }, crate::text::printable(&self.message))?;
        let width = self.places.iter().map(|(what, _)| what.chars().count()).max().unwrap_or(0);
        self.places.iter().try_for_each(|(what, line)| writeln!(f, "  {what:>width$} {line}"))
    }
}

/// The error is why it could not be built or started.
pub(crate) fn run(
    program: &WholeProgram,
    settings: Settings,
    listen: &mut dyn FnMut(News),
) -> Result<Ending, Vec<Problem>> {
    let main = &program.sources[0];
    let failed = |error: std::io::Error| {
        Problem::all(&main.path, "", vec![Diagnostic::error(format!("the program cannot be run: {error}"))])
    };
    let folder = scratch::Folder::new().map_err(failed)?;
    let built = build::build(program, folder.path(), &settings, listen)?;
    listen(News::Started);
    let host = host::Host::start(&built.executable, &main.path.with_extension(""), &program.args, &settings)
        .map_err(failed)?;
    Ok(device::Device::new(host, sites::Sites::new(&built), (main, program.card), &settings, listen).serve())
}
