//! `run`: a kernel on the CPU or on a card.

use super::inputs::Inputs;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use clap::Args;
use serde::Serialize;

use super::KernelArgs;
use super::capture::capture;
use super::kernels::{Loaded, Retarget};
use super::output::{Failure, Outcome, print, print_json, refuse, warn};
use crate::analysis::bank_conflict::BankConflictReport;
use crate::cache::PtxCache;
use crate::error::Diagnostic;
use crate::gpu::run_on_gpu;
use crate::launch::{Buffer, Launch};
use crate::report::json::Json;
use crate::report::{Driver, RunReport, assume_banks, banks, banks_text, measure_banks};
use crate::sim::{InstructionCounters, Run, RunOptions};
use crate::spec::{Effort, Problem, Program, Trial};
use crate::text::printable;

const KEYS: &[&str] = &["fault", "thread_instructions", "banks"];
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    kernel: KernelArgs,
    /// Write every buffer to DIR/NAME.npy after the run
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Skip the checks for races and uninitialised reads, and the memory counters
    #[arg(long)]
    no_checks: bool,
    /// Threads of this machine to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Instructions that one warp may execute [default: 20000000, and no limit for a template]
    #[arg(long, value_name = "N")]
    step_limit: Option<u64>,
    /// Do not ask ptxas whether a large block has enough registers
    #[arg(long)]
    no_ptxas: bool,
    /// Run on a real card, through the CUDA driver
    #[arg(long, conflicts_with_all = ["no_checks", "threads", "step_limit"])]
    gpu: bool,
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    run: &'a RunReport,
    banks: Json<'a, BankConflictReport>,
    instructions: Json<'a, Vec<InstructionCounters>>,
    diagnostics: Vec<Problem>,
}

pub(super) fn run(args: &RunArgs) -> Outcome {
    let Loaded { program, inputs } = args.kernel.load_legal(Retarget::IfNeeded, KEYS)?;
    if !program.has_launch() && !args.gpu {
        return args.trial(&program, &inputs);
    }
    let launch = with_progress(|| "making the inputs and the reference".to_owned(), || program.launch(Effort::Full));
    let mut launch = launch.map_err(|problem| args.refuse(&program, problem))?;
    if args.save.is_some() {
        Arc::make_mut(&mut launch).store().map_err(|problem| args.refuse(&program, problem))?;
    }
    launch.buffers.iter().filter_map(|buffer| args.file_for(buffer)).try_for_each(|it| inputs.allow_writing(&it))?;
    if args.gpu {
        return args.on_gpu(&program, &launch);
    }
    let driver = Driver { asks_ptxas: !args.no_ptxas, cache: PtxCache::of_user(), ..Driver::default() };
    let doubt = match driver.register_objection(&program, launch.threads_per_block() as u32) {
        Some(problem) if problem.is_error() => return Err(args.refuse(&program, problem)),
        doubt => doubt,
    };
    let run = args.on_cpu(&program, &launch).map_err(|problem| args.refuse(&program, problem))?;
    args.save(&run.buffers)?;
    let (mut report, mut banks) = (RunReport::new(&program, &launch, &run), banks(&program));
    report.warnings.extend(doubt.iter().map(Diagnostic::to_string));
    if !args.no_checks {
        measure_banks(&mut banks, &program, &run, false);
    }
    args.show(&program, &run, &report, &banks)?;
    if report.passed { Ok(()) } else { Err(Failure::Wrong) }
}

fn printable_lines(text: &str) -> String {
    text.lines().map(|line| format!("{}\n", printable(line))).collect()
}

/// Does `work`, with a line of `progress` on the terminal if it takes long.
pub(super) fn with_progress<T>(progress: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    let (running, ended) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut has_shown = false;
            while std::io::stderr().is_terminal()
                && ended.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout)
            {
                warn(&format!("\r{}; Ctrl+C stops", progress()));
                has_shown = true;
            }
            warn(if has_shown { "\r\x1b[K" } else { "" });
        });
        let result = work();
        drop(running);
        result
    })
}

impl RunArgs {
    /// Whatever it finds, its status is 0, since its launch is a guess.
    fn trial(&self, program: &Program, inputs: &Inputs) -> Outcome {
        let trial = program
            .require_one_kernel()
            .and_then(|()| program.trial(&Arc::default()))
            .map_err(|problem| self.refuse(program, problem))?;
        let mut launch = trial.launch.clone();
        if self.save.is_some() {
            launch.store().map_err(|problem| self.refuse(program, problem))?;
        }
        launch
            .buffers
            .iter()
            .filter_map(|buffer| self.file_for(buffer))
            .try_for_each(|it| inputs.allow_writing(&it))?;
        let trial = Trial { launch, ..Trial::clone(&trial) };
        let run = trial.run(program, &self.options(program)).map_err(|problem| self.refuse(program, problem))?;
        self.save(&run.buffers)?;
        let mut banks = banks(program);
        assume_banks(&mut banks, program, &run);
        self.show(program, &run, &RunReport::of_trial(program, &trial, &run), &banks)
    }

    fn show(&self, program: &Program, run: &Run, report: &RunReport, banks: &BankConflictReport) -> Outcome {
        if self.kernel.json {
            return print_json(&Answer {
                run: report,
                banks: Json(banks),
                instructions: Json(&run.instructions),
                diagnostics: program.diagnostics(),
            });
        }
        let (printed, map) = (printable_lines(&run.printed), program.source_map());
        let lines = run.fault.iter().flat_map(|fault| [Some(fault.line), fault.other_line]).flatten();
        let sources: String = lines.filter_map(|line| Some(format!("  line {line} is {}\n", map.at(line)?))).collect();
        let next = if report.assumed.is_some() {
            "  `exec` runs a program's true launches, and `new --from` writes this one to correct\n".to_owned()
        } else if let Some(first) = run.mismatches.first().filter(|it| it.writer.is_some()) {
            format!("  `trace --value '{}[{}]'` shows how that value was made\n", printable(&first.buffer), first.index)
        } else {
            String::new()
        };
        print(&format!("{printed}{report}{sources}{next}{}", banks_text(banks)))
    }

    fn options(&self, program: &Program) -> RunOptions {
        let mut options = RunOptions::default();
        (options.checks, options.threads) = (!self.no_checks, self.threads.unwrap_or(0).into());
        options.step_limit =
            self.step_limit.unwrap_or(if program.always_ends() { u64::MAX } else { options.step_limit });
        options
    }

    /// A problem with a line is in the PTX, and one without is in the launch.
    fn refuse(&self, program: &Program, problem: Diagnostic) -> Failure {
        let file = program.ptx_path.as_deref().filter(|_| problem.span.line > 0).unwrap_or(&self.kernel.file);
        refuse(&Problem::all(file, &program.ptx, vec![problem]), self.kernel.json, KEYS)
    }

    fn on_cpu(&self, program: &Program, launch: &Launch) -> Result<Run, Diagnostic> {
        let (cancel, finished) = (super::signals::stop_flag(), Arc::new(AtomicU64::new(0)));
        let mut options = self.options(program);
        (options.cancel, options.progress) = (Some(cancel), Some(Arc::clone(&finished)));
        let progress = || format!("{} of {} blocks", finished.load(Ordering::Relaxed), launch.blocks());
        with_progress(progress, || program.run(launch, &options))
    }

    fn on_gpu(&self, program: &Program, launch: &Launch) -> Outcome {
        let ptx = crate::emit::emit_module(&program.module);
        let (run, printed) = capture(|| run_on_gpu(&ptx, &program.module, program.entry.as_deref(), launch))?;
        let run = run.map_err(|problem| self.refuse(program, problem))?;
        self.save(&run.buffers)?;
        if self.kernel.json {
            let mut answer = serde_json::json!(run);
            (answer["passed"], answer["printed"]) = (run.passed().into(), printed.into());
            KEYS.iter().for_each(|key| answer[key] = serde_json::Value::Null);
            print_json(&answer)?;
        } else {
            let verdict = match run.mismatch_count {
                0 if launch.buffers.iter().all(|it| it.expectation.is_none()) => {
                    "there was nothing to compare".to_owned()
                }
                0 => "passed".to_owned(),
                wrong => format!("failed: {wrong} wrong"),
            };
            let mismatches: String =
                run.mismatches.iter().map(|mismatch| format!("  {}\n", printable(&mismatch.to_string()))).collect();
            print(&format!(
                "{}Run on {} in {:.1?}, with cold caches: {verdict}\n{mismatches}",
                printable_lines(&printed),
                printable(&run.device),
                run.time
            ))?;
        }
        if run.passed() { Ok(()) } else { Err(Failure::Wrong) }
    }

    fn file_for(&self, buffer: &Buffer) -> Option<PathBuf> {
        let name = if buffer.is_symbol { crate::files::plain_name(&buffer.name) } else { buffer.name.clone() };
        Some(self.save.as_ref()?.join(format!("{name}.npy")))
    }

    fn save(&self, buffers: &[Buffer]) -> Outcome {
        let Some(folder) = &self.save else { return Ok(()) };
        std::fs::create_dir_all(folder).map_err(|error| Failure::unusable("create", folder, &error))?;
        let mut files = buffers.iter().filter_map(|buffer| Some((buffer, self.file_for(buffer)?)));
        files.try_for_each(|(buffer, path)| buffer.save_npy(&path).map_err(|it| Failure::unusable("write", &path, &it)))
    }
}
