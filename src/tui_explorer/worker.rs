//! Work off the thread that draws. Each kind of job has one thread, on which the newest job replaces the others.

use super::program::{self, Journal};
use super::triton::Listing;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::app::Event;
use super::inspect::{Code, Diff, Digest, Haystack};
use crate::arch::SmVersion;
use crate::cache::PtxCache;
use crate::debugger::{Destination, Session};
use crate::report::{Driver, LineValues, Sass};
use crate::spec::{Effort, Input, Options, Problem};
use crate::sweep::{Row, Sweep, SweepOptions};

/// While someone types, starting ptxas or nvcc for every key would only take the processor from the next one.
const PTXAS_DELAY: Duration = Duration::from_millis(250);
const TIME_TO_CLEAN_UP: Duration = Duration::from_millis(250);

/// What a kernel and its report are made from.
pub(crate) struct Build {
    pub(crate) input: Input,
    pub(crate) options: Options,
    pub(crate) uses_ptxas: bool,
    pub(crate) cache: Option<PtxCache>,
    /// nvcc then waits for a pause.
    pub(crate) is_typing_cuda: bool,
}

/// Most have the revision that they are for.
pub(crate) enum Job {
    Build(u64, Build),
    /// The same for the second target, which `options` names.
    Target(u64, Build),
    Compare {
        revision: u64,
        old: Arc<Code>,
        new: Arc<Code>,
    },
    Search {
        revision: u64,
        number: u64,
        haystack: Haystack,
        query: String,
    },
    Trace {
        revision: u64,
        code: Arc<Code>,
        line: u32,
        warp: u32,
    },
    /// Records a block for the debugger.
    Record {
        revision: u64,
        code: Arc<Code>,
        to: Destination,
    },
    Sweep {
        revision: u64,
        number: u64,
        sweep: Sweep,
        options: SweepOptions,
    },
    Sass {
        revision: u64,
        code: Arc<Code>,
    },
    /// Runs the whole program under a number, or stops it.
    Program(Option<(u64, Build)>),
    Triton(std::path::PathBuf),
    ClosePanel,
    Dispose(Box<dyn Send>),
}

pub(crate) enum Progress {
    Loaded(Arc<Code>),
    Refused(Vec<Problem>),
    /// Sent again each time that more is known.
    Reported(Arc<Digest>),
    /// Any of those, for the second target.
    Target(SmVersion, Box<Progress>),
    /// With the fingerprints of its sides.
    Compared([u64; 2], Box<Diff>),
    /// The lines that the search with this number has found.
    Found(u64, Vec<u32>),
    Values(LineValues),
    Recorded(Destination, Result<Arc<Session>, String>),
    Diff(Vec<String>),
    Sass(Result<Sass, String>),
    /// A row of the sweep with this number.
    Swept(u64, Box<Row>),
    /// The job panicked.
    Failed(String),
}

impl Job {
    /// Does the cheapest work first, and reports after each step.
    pub(crate) fn run(self, cancel: &Arc<AtomicBool>, send: &mut dyn FnMut(Event)) {
        let revision = match self {
            Self::Build(revision, _)
            | Self::Target(revision, _)
            | Self::Compare { revision, .. }
            | Self::Search { revision, .. }
            | Self::Trace { revision, .. }
            | Self::Record { revision, .. }
            | Self::Sweep { revision, .. }
            | Self::Sass { revision, .. } => revision,
            Self::Dispose(garbage) => return drop(garbage),
            Self::ClosePanel | Self::Program(None) => return,
            Self::Triton(cache) => return send(Event::Triton(Listing::read(&cache))),
            Self::Program(Some((number, build))) => {
                let mut send = |journal| send(Event::Ran(number, Box::new(journal)));
                return match panic::catch_unwind(AssertUnwindSafe(|| program::run(build, cancel, &mut send))) {
                    Ok(outcome) => outcome.unwrap_or_else(|error| send(Journal::failed(error.to_string()))),
                    Err(_) => send(Journal::failed("this is a fault in oxiptx, not in your program".to_owned())),
                };
            }
        };
        let mut send = |progress| {
            let goes_on = !cancel.load(Ordering::Relaxed);
            goes_on.then(|| send(Event::Progress(revision, progress)))
        };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| match self {
            Self::Build(_, build) => build.run(cancel, &mut send),
            Self::Target(_, build) => {
                let chip = build.options.sm?;
                build.run(cancel, &mut |it| send(Progress::Target(chip, Box::new(it))))
            }
            Self::Compare { old, new, .. } => {
                send(Progress::Compared([old.fingerprint, new.fingerprint], Box::new(Diff::new(&old, &new))))
            }
            Self::Search { number, haystack, query, .. } => send(Progress::Found(number, haystack.find(&query))),
            Self::Trace { code, line, warp, .. } => {
                send(Progress::Values(LineValues::record(&code.program, line, warp, cancel)?))
            }
            Self::Record { code, to, .. } => {
                let session = Session::open(&code.program, Effort::Live, &to, cancel);
                send(Progress::Recorded(to, session.map(Arc::new).map_err(|problem| problem.summary())))
            }
            Self::Sweep { number, sweep, options, .. } => {
                let options = SweepOptions { cancel: Arc::clone(cancel), ..options };
                stream(&sweep, &options, &mut |row| send(Progress::Swept(number, Box::new(row))))
            }
            Self::Sass { code, .. } => send(Progress::Sass(code.program.sass(cancel))),
            Self::ClosePanel | Self::Dispose(_) | Self::Program(_) | Self::Triton(_) => None,
        }));
        if let Err(panic) = outcome {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            send(Progress::Failed(message.unwrap_or("a panic").to_owned()));
        }
    }
}

impl Build {
    /// `send` gives `None` once the job has been replaced.
    fn run(self, cancel: &Arc<AtomicBool>, send: &mut dyn FnMut(Progress) -> Option<()>) -> Option<()> {
        let Self { input, options, uses_ptxas: asks_ptxas, cache, is_typing_cuda } = self;
        let asked = Instant::now();
        while is_typing_cuda && asked.elapsed() < PTXAS_DELAY {
            (!cancel.load(Ordering::Relaxed)).then(|| std::thread::sleep(Duration::from_millis(2)))?;
        }
        let ptxas_not_before = Some(Instant::now() + PTXAS_DELAY);
        let driver = Driver {
            runs: true,
            tries: true,
            asks_ptxas,
            ptxas_not_before,
            cache,
            cancel: Arc::clone(cancel),
            ..Driver::default()
        };
        let mut program = match input.load_until(&options, cancel) {
            Ok(program) => (!driver.is_cancelled()).then_some(program)?,
            Err(problems) => return send(Progress::Refused(problems)),
        };
        if program.rewritten.is_some() {
            // These are only warnings, and they would mark lines that the passes have moved.
            program.problems.clear();
        }
        let code = Arc::new(Code::new(program, &input.spec_text()));
        send(Progress::Loaded(Arc::clone(&code)))?;
        let mut has_sent_diff = false;
        driver.report(&code.program, Some((&input, &options)), |report| {
            send(Progress::Reported(Arc::new(Digest::new(&code, report.clone()))));
            if let Some(diff) = (!std::mem::replace(&mut has_sent_diff, true)).then(|| code.program.diff()).flatten() {
                // Its first two lines name the sides.
                send(Progress::Diff(diff.lines().skip(2).map(str::to_owned).collect()));
            }
        });
        Some(())
    }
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
    is_busy: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

/// The jobs that replace each other.
#[derive(Clone, Copy)]
enum Kind {
    Build,
    /// Takes over from a build that is in a step which cannot be cancelled, such as making a launch.
    SpareBuild,
    Target,
    Compare,
    Search,
    Trace,
    Record,
    /// For whichever panel is open.
    Panel,
    Program,
    Triton,
    Dispose,
}

/// Cancels its jobs when it is dropped, so that no ptxas or nvcc outlives the app.
pub(crate) struct Worker([Lane; Kind::Dispose as usize + 1]);

impl Lane {
    fn new(events: Sender<Event>) -> Self {
        let (jobs, waiting) = channel::<(Job, Arc<AtomicBool>)>();
        let is_busy = Arc::<AtomicBool>::default();
        let busy = Arc::clone(&is_busy);
        let thread = std::thread::spawn(move || {
            for (job, cancel) in waiting.iter().filter(|(_, cancel)| !cancel.load(Ordering::Relaxed)) {
                busy.store(true, Ordering::Relaxed);
                job.run(&cancel, &mut |event| _ = events.send(event));
                busy.store(false, Ordering::Relaxed);
            }
        });
        Self { jobs, cancel: Arc::default(), is_busy, thread }
    }

    fn stop(&mut self) {
        std::mem::take(&mut self.cancel).store(true, Ordering::Relaxed);
    }
}

impl Worker {
    pub(crate) fn new(events: Sender<Event>) -> Self {
        std::thread::spawn(super::highlight::prepare);
        Self(std::array::from_fn(|_| Lane::new(events.clone())))
    }

    pub(crate) fn start(&mut self, job: Job) {
        let kind = match job {
            Job::Build(..) => {
                [Kind::Build, Kind::Trace, Kind::Record, Kind::Panel]
                    .into_iter()
                    .for_each(|kind| self.0[kind as usize].stop());
                if !self.0[Kind::SpareBuild as usize].is_busy.load(Ordering::Relaxed) {
                    self.0.swap(Kind::Build as usize, Kind::SpareBuild as usize);
                }
                Kind::Build
            }
            Job::Target(..) => Kind::Target,
            Job::Compare { .. } => Kind::Compare,
            Job::Search { .. } => Kind::Search,
            Job::Trace { .. } => Kind::Trace,
            Job::Record { .. } => Kind::Record,
            Job::Sweep { .. } | Job::Sass { .. } | Job::ClosePanel => Kind::Panel,
            Job::Program(_) => Kind::Program,
            Job::Triton(_) => Kind::Triton,
            Job::Dispose(_) => Kind::Dispose,
        };
        let lane = &mut self.0[kind as usize];
        lane.stop();
        // The thread ends only when this sender is dropped.
        let _ = lane.jobs.send((job, Arc::clone(&lane.cancel)));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        for lane in &mut self.0 {
            lane.stop();
            // Closing its channel ends the thread, once it has killed ptxas and removed its files.
            lane.jobs = channel().0;
        }
        let start = Instant::now();
        while !self.0.iter().all(|lane| lane.thread.is_finished()) && start.elapsed() < TIME_TO_CLEAN_UP {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    /// Only a test that fails waits this long.
    const PATIENCE: Duration = Duration::from_secs(30);

    /// Stands for a step that cannot be cancelled. It meets the test once at its start and once at its end.
    struct Stuck(Arc<Barrier>);

    impl Drop for Stuck {
        fn drop(&mut self) {
            self.0.wait();
            self.0.wait();
        }
    }

    #[test]
    fn a_build_that_cannot_be_cancelled_holds_up_no_later_one() {
        let ((events, results), meeting) = (channel(), Arc::new(Barrier::new(2)));
        let mut worker = Worker::new(events);
        let lane = &worker.0[Kind::Build as usize];
        lane.jobs.send((Job::Dispose(Box::new(Stuck(Arc::clone(&meeting)))), Arc::clone(&lane.cancel))).unwrap();
        meeting.wait();
        for revision in 1..=3 {
            let input = Input::from_text("k.ptx", ".version 7.0\n.target sm_80\n.entry k() { ret; }");
            worker.start(Job::Build(
                revision,
                Build { input, options: Options::default(), uses_ptxas: false, cache: None, is_typing_cuda: false },
            ));
            let mut results = std::iter::from_fn(|| results.recv_timeout(PATIENCE).ok());
            assert!(results.any(|event| matches!(event, Event::Progress(of, Progress::Loaded(_)) if of == revision)));
        }
        meeting.wait();
    }
}
