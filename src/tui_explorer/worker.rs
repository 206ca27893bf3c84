//! Work off the thread that draws. Each kind of job has one thread, on which the newest job replaces the others.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::app::Event;
use crate::report::{LineValues, Report, Sass};
use crate::spec::{Input, Options, Problem, Program};
use crate::sweep::{Row, Sweep, SweepOptions};

/// While someone types, starting ptxas for every key would only take the processor from the next one.
const PTXAS_DELAY: Duration = Duration::from_millis(250);
const TIME_TO_CLEAN_UP: Duration = Duration::from_millis(100);

pub(super) enum Job {
    Build { revision: u64, input: Input, options: Options, uses_ptxas: bool },
    Trace { revision: u64, program: Arc<Program>, line: u32, warp: u32 },
    Sweep { revision: u64, number: u64, sweep: Sweep, options: SweepOptions },
    Sass { revision: u64, program: Arc<Program> },
    ClosePanel,
}

pub(super) enum Progress {
    Loaded(Arc<Program>),
    Refused(Vec<Problem>),
    /// Sent again each time that more is known.
    Reported(Arc<Report>),
    Values(LineValues),
    Diff(Vec<String>),
    Sass(Result<Sass, String>),
    /// A row of the sweep with this number.
    Swept(u64, Box<Row>),
    /// The job panicked.
    Failed(String),
}

impl Job {
    /// Does the cheapest work first, and reports after each step.
    pub(super) fn run(self, cancel: &Arc<AtomicBool>, send: &mut dyn FnMut(Event)) {
        let (Self::Build { revision, .. }
        | Self::Trace { revision, .. }
        | Self::Sweep { revision, .. }
        | Self::Sass { revision, .. }) = self
        else {
            return;
        };
        let mut send = |progress| {
            let goes_on = !cancel.load(Ordering::Relaxed);
            goes_on.then(|| send(Event::Progress(revision, progress)))
        };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| match self {
            Self::Build { input, options, uses_ptxas, .. } => build(&input, &options, uses_ptxas, cancel, &mut send),
            Self::Trace { program, line, warp, .. } => {
                send(Progress::Values(LineValues::record(&program, line, warp, cancel)?))
            }
            Self::Sweep { number, sweep, options, .. } => {
                let options = SweepOptions { cancel: Arc::clone(cancel), ..options };
                stream(&sweep, &options, &mut |row| send(Progress::Swept(number, Box::new(row))))
            }
            Self::Sass { program, .. } => send(Progress::Sass(program.sass(cancel))),
            Self::ClosePanel => None,
        }));
        if let Err(panic) = outcome {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            send(Progress::Failed(message.unwrap_or("a panic").to_owned()));
        }
    }
}

/// `send` gives `None` once the job has been replaced.
fn build(
    input: &Input,
    options: &Options,
    uses_ptxas: bool,
    cancel: &Arc<AtomicBool>,
    send: &mut dyn FnMut(Progress) -> Option<()>,
) -> Option<()> {
    let start = Instant::now();
    let program = match input.load(options) {
        Ok(mut program) => {
            if program.rewritten.is_some() {
                // These are only warnings, and they would mark lines that the passes have moved.
                program.problems.clear();
            }
            Arc::new(program)
        }
        Err(problems) => return send(Progress::Refused(problems)),
    };
    send(Progress::Loaded(Arc::clone(&program)))?;
    if let Some(diff) = program.diff() {
        // Its first two lines name the sides.
        send(Progress::Diff(diff.lines().skip(2).map(str::to_owned).collect()))?;
    }
    let mut report = Report::new(&program);
    send(Progress::Reported(Arc::new(report.clone())))?;
    if program.has_launch() {
        report.run_sample(&program, cancel);
        send(Progress::Reported(Arc::new(report.clone())))?;
    }
    report.find_bank_fix(input, options);
    if report.bank_fix.is_some() {
        send(Progress::Reported(Arc::new(report.clone())))?;
    }
    while uses_ptxas && start.elapsed() < PTXAS_DELAY && !cancel.load(Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(2));
    }
    let asked = uses_ptxas && !cancel.load(Ordering::Relaxed) && report.ask_ptxas(&program, cancel);
    asked.then(|| send(Progress::Reported(Arc::new(report))))?
}

/// The rows come from many threads, and are sent from this one.
fn stream(sweep: &Sweep, options: &SweepOptions, send: &mut dyn FnMut(Row) -> Option<()>) -> Option<()> {
    let (done, rows) = channel();
    std::thread::scope(|scope| {
        scope.spawn(move || sweep.run(options, |row| _ = done.send(row.clone())));
        rows.iter().try_for_each(send)
    })
}

struct Lane {
    jobs: Sender<(Job, Arc<AtomicBool>)>,
    cancel: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

/// Cancels its jobs when it is dropped, so that no ptxas outlives the app.
pub(super) struct Worker {
    builds: Lane,
    traces: Lane,
    /// For whichever panel is open.
    panels: Lane,
}

impl Lane {
    fn new(events: Sender<Event>) -> Self {
        let (jobs, waiting) = channel::<(Job, Arc<AtomicBool>)>();
        let thread = std::thread::spawn(move || {
            for (job, cancel) in waiting.iter().filter(|(_, cancel)| !cancel.load(Ordering::Relaxed)) {
                job.run(&cancel, &mut |event| _ = events.send(event));
            }
        });
        Self { jobs, cancel: Arc::default(), thread }
    }

    fn stop(&mut self) {
        std::mem::take(&mut self.cancel).store(true, Ordering::Relaxed);
    }
}

impl Worker {
    pub(super) fn new(events: Sender<Event>) -> Self {
        let [builds, traces, panels] = [(); 3].map(|()| Lane::new(events.clone()));
        Self { builds, traces, panels }
    }

    pub(super) fn start(&mut self, job: Job) {
        let lane = match job {
            Job::Build { .. } => {
                [&mut self.traces, &mut self.panels].into_iter().for_each(Lane::stop);
                &mut self.builds
            }
            Job::Trace { .. } => &mut self.traces,
            Job::Sweep { .. } | Job::Sass { .. } | Job::ClosePanel => &mut self.panels,
        };
        lane.stop();
        // The thread ends only when this sender is dropped.
        let _ = lane.jobs.send((job, Arc::clone(&lane.cancel)));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let mut lanes = [&mut self.builds, &mut self.traces, &mut self.panels];
        for lane in &mut lanes {
            lane.stop();
            // Closing its channel ends the thread, once it has killed ptxas and removed its files.
            lane.jobs = channel().0;
        }
        let start = Instant::now();
        while !lanes.iter().all(|lane| lane.thread.is_finished()) && start.elapsed() < TIME_TO_CLEAN_UP {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
