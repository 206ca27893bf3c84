//! `exec`: a whole CUDA program on the CPU. Its output is ours, and what we say goes to standard error.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;

use super::inputs::Inputs;
use super::output::{Failure, Outcome, refuse, show_problems, warn};
use super::{CompilerArgs, read};
use crate::arch::Hardware;
use crate::exec::{self, Captured, DEFAULT_HOST_SECONDS, News, Settings};
use crate::sim::RunOptions;
use crate::spec::Options;
use crate::text::{json_line, printable};

const QUIET_START: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub(super) struct ExecArgs {
    /// The CUDA file, or a spec that names it, and then the program's other source files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The chip or the card: 80, 90a, sm_100, h100, "RTX A6000" and so on
    #[arg(long, value_name = "TARGET")]
    sm: Option<Hardware>,
    /// Change a key of the spec, or a macro of the source, such as TILE=16
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    compiler: CompilerArgs,
    /// Write the launches, their faults and the warnings to this file, as JSON
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Write a spec for each launch into this folder, with its inputs, and its outputs as `expect`
    #[arg(long, value_name = "DIR")]
    capture: Option<PathBuf>,
    /// Skip the checks for races and uninitialised reads
    #[arg(long)]
    no_checks: bool,
    /// Instructions that one warp may execute
    #[arg(long, value_name = "N", default_value_t = RunOptions::DEFAULT_STEP_LIMIT)]
    step_limit: u64,
    /// Seconds that the program may take outside its launches; 0 is no limit
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_HOST_SECONDS)]
    timeout: u64,
    /// The program's own arguments
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<String>,
}

/// A line on the terminal that is there only while the program cannot print. The cursor stays before it.
struct Progress {
    started: Instant,
    text: Option<Box<dyn Fn() -> String + Send>>,
    is_shown: bool,
}

impl Progress {
    fn draw(&mut self) {
        if let Some(text) =
            self.text.as_ref().filter(|_| self.started.elapsed() > QUIET_START && std::io::stderr().is_terminal())
        {
            warn(&format!("\x1b7\x1b[?7l{}; Ctrl+C stops\x1b[K\x1b[?7h\x1b8", printable(&text())));
            self.is_shown = true;
        }
    }

    fn set(&mut self, text: Option<Box<dyn Fn() -> String + Send>>) {
        warn(if std::mem::take(&mut self.is_shown) { "\x1b[K" } else { "" });
        self.text = text;
        self.draw();
    }
}

pub(super) fn exec(args: &ExecArgs) -> Outcome {
    let (input, options) = (
        read(&args.files[0])?,
        Options {
            sm: args.sm.map(|it| it.chip),
            card: args.sm.and_then(|it| it.card),
            set: args.set.clone(),
            ..args.compiler.options()
        },
    );
    args.files[1..].iter().try_for_each(|path| read(path).map(drop))?;
    let mut program =
        input.whole_program(&options, &args.files[1..]).map_err(|problems| refuse(&problems, false, &[]))?;
    if !args.args.is_empty() {
        program.args.clone_from(&args.args);
    }
    let inputs =
        Inputs(args.files.iter().cloned().chain(program.sources.iter().map(|source| source.path.clone())).collect());
    args.log.iter().try_for_each(|path| inputs.allow_writing(path))?;
    args.capture.iter().try_for_each(|folder| {
        std::fs::create_dir_all(folder).map_err(|error| Failure::unusable("create", folder, &error))
    })?;
    let settings = Settings {
        host_limit: if args.timeout == 0 { Duration::MAX } else { Duration::from_secs(args.timeout) },
        checks: !args.no_checks,
        step_limit: args.step_limit,
        capture: args.capture.clone().map(|folder| (folder, Captured::All)),
        output: None,
        cache: options.cache.clone(),
        cancel: super::signals::stop_flag(),
    };

    let progress = Mutex::new(Progress { started: Instant::now(), text: None, is_shown: false });
    let progress = || progress.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut launches, mut remarks, (running, ended)) = (Vec::new(), Vec::new(), channel::<()>());
    let mut listen = |news| {
        progress().set(None);
        match news {
            News::Compiling(what) => {
                let since = Instant::now();
                progress().set(Some(Box::new(move || format!("{what}: {} s", since.elapsed().as_secs()))));
            }
            News::Launching { number, kernel, blocks, finished } => {
                progress().set(Some(Box::new(move || {
                    format!("launch {number}, {kernel:.40}: {} of {blocks} blocks", finished.load(Ordering::Relaxed))
                })));
            }
            News::Launched(launch) => launches.extend(args.log.as_ref().map(|_| launch)),
            News::Remark(remark) => {
                warn(&remark.to_string());
                remarks.push(remark);
            }
            News::Warnings(problems) => show_problems(&problems),
            News::Started => {}
        }
    };
    let outcome = std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                progress().draw();
            }
        });
        let outcome = exec::run(&program, settings, &mut listen);
        drop(running);
        outcome
    });
    progress().set(None);
    if outcome.is_err() && super::signals::stop_flag().load(Ordering::Relaxed) {
        warn("exec: stopped before the program was built\n");
        return Err(Failure::Wrong);
    }
    let ending = outcome.map_err(|problems| refuse(&problems, false, &[]))?;
    warn(&format!("exec: {}\n", ending.summary));
    if let Some(path) = &args.log {
        let log =
            json!({ "launches": launches, "remarks": remarks, "status": ending.status, "summary": ending.summary });
        inputs.write(path, json_line(&log).map_err(|error| Failure::Usage(error.to_string()))?.as_bytes())?;
    }
    match ending.status {
        _ if ending.has_failed => Err(Failure::Wrong),
        Some(status @ 1..) => Err(Failure::Status(status as u8)),
        _ => Ok(()),
    }
}
