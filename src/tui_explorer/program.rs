//! Running the whole CUDA program, which happens only on its key, and showing the reports of one of its launches.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crossterm::event::KeyCode;

use super::App;
use super::app::Tone;
use super::inspect::InspectOverlay;
use super::panes::{Pane, source};
use super::tuning::moved;
use super::worker::{Build, Job};
use crate::exec::{self, Captured, DEFAULT_HOST_SECONDS, Launched, News, Remark, Settings};
use crate::files::scratch;
use crate::sim::RunOptions;
use crate::spec::{Options, Problem};

const REFRESH: Duration = Duration::from_millis(50);
const MOST_KINDS: usize = 500;
const SHOWN_OUTPUT_BYTES: u64 = 16 << 10;
/// A program that prints more is stopped.
const MOST_OUTPUT_BYTES: u64 = 64 << 20;

/// All that is known of a run so far.
#[derive(Clone, Default)]
pub(crate) struct Journal {
    /// What it is doing, or how it ended.
    pub(crate) state: String,
    /// `None` while it runs.
    pub(crate) tone: Option<Tone>,
    /// The first launch of each kernel and shape, with how many there were; and the one with a fault.
    pub(crate) kinds: Vec<(Launched, u64)>,
    pub(crate) remarks: Vec<Remark>,
    /// The end of what it has printed.
    pub(crate) output: String,
    /// The blocks of the present launch, and those that have finished.
    progress: Option<(u64, Arc<AtomicU64>)>,
    /// It has the captured launches.
    folder: Option<Arc<scratch::Folder>>,
}

/// The spec, the source and the options.
type Subject = (Vec<u8>, Option<String>, Options);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) journal: Journal,
    /// Counts the runs, so that news of an earlier one is dropped.
    number: u64,
    /// What was run, unless a file has changed since.
    subject: Option<Subject>,
    /// The launch that the reports are of, with what was run to capture it.
    shown: Option<(u64, Option<Subject>, Arc<scratch::Folder>)>,
}

impl State {
    pub(crate) fn files_changed(&mut self) {
        self.subject = None;
    }

    /// Of the launch that the reports are of.
    pub(crate) fn shown_number(&self) -> Option<u64> {
        self.shown.as_ref().map(|(number, ..)| *number)
    }
}

fn subject(app: &App) -> Subject {
    let input = app.input();
    let source =
        app.source().filter(|(document, editor)| editor.text() != document.saved).map(|(_, editor)| editor.text());
    (input.bytes, source, Options { replay: None, ..app.options.clone() })
}

/// Whether the program has changed since the shown launch was captured, so that it might launch otherwise now.
pub(crate) fn is_outdated(app: &App) -> bool {
    let state = &app.program_run;
    state.shown.as_ref().is_some_and(|(_, then, _)| state.subject.is_none() || then.as_ref() != Some(&subject(app)))
}

/// Shows the last run, unless the program has changed since.
pub(crate) fn open(app: &mut App) {
    if let Err(problems) = app.input().whole_program(&app.options, &[]) {
        return app.say(Tone::Warning, problems.first().map(|it| it.diagnostic.summary()).unwrap_or_default());
    } else if app.program_run.subject != Some(subject(app)) {
        start(app);
    }
    app.show(InspectOverlay::Launches { selected: likeliest(&app.program_run.journal) });
}

fn start(app: &mut App) {
    let (subject, build) = (subject(app), app.build(app.options.clone()));
    let state = &mut app.program_run;
    (state.number, state.subject, state.journal) =
        (state.number + 1, Some(subject), Journal { state: "starting".to_owned(), ..Journal::default() });
    app.jobs.push(Job::Program(Some((state.number, build))));
}

fn likeliest(journal: &Journal) -> usize {
    journal.kinds.iter().position(|(launch, _)| launch.fault.is_some()).unwrap_or(0)
}

pub(crate) fn take(app: &mut App, number: u64, journal: Journal) {
    if number == app.program_run.number {
        if journal.tone == Some(Tone::Error) && matches!(app.inspect_overlay(), Some(InspectOverlay::Launches { .. })) {
            app.show(InspectOverlay::Launches { selected: likeliest(&journal) });
        }
        app.program_run.journal = journal;
    }
}

/// Returns whether the list stays open.
pub(crate) fn key(app: &mut App, selected: &mut usize, code: KeyCode, by: i64, closes: bool) -> bool {
    let (subject, state) = (app.program_run.subject.clone(), &mut app.program_run);
    *selected = moved(*selected, by, state.journal.kinds.len());
    let chosen = state
        .journal
        .kinds
        .get(*selected)
        .map(|(launch, _)| (launch.number, launch.spec.clone()))
        .zip(state.journal.folder.clone());
    match (code, chosen) {
        _ if closes && state.journal.tone.is_none() => {
            (state.number, state.subject) = (state.number + 1, None);
            app.jobs.push(Job::Program(None));
            app.say(Tone::Plain, "the program was stopped");
            return false;
        }
        _ if closes => return false,
        (KeyCode::Char('r'), _) => start(app),
        (KeyCode::Char('o'), _) => {
            leave_launch(app);
            app.rebuild();
            return false;
        }
        (KeyCode::Enter, Some(((number, Some(spec)), folder))) => {
            (state.shown, app.options.replay) = (Some((number, subject, folder)), Some(spec));
            (app.inspect.line, app.panes.source.place) = (None, None);
            app.focus = if source::is_present(app) { Pane::Source } else { Pane::Run };
            app.rebuild();
            return false;
        }
        (KeyCode::Enter, Some(_)) => app.say(Tone::Warning, "this launch could not be captured"),
        _ => {}
    }
    true
}

/// For another document.
pub(crate) fn forget(app: &mut App) {
    app.jobs.extend((app.program_run.number > 0).then_some(Job::Program(None)));
    app.program_run =
        State { number: app.program_run.number + u64::from(app.program_run.number > 0), ..State::default() };
}

/// Goes back to the spec's own kernel and launch.
pub(crate) fn leave_launch(app: &mut App) {
    (app.program_run.shown, app.options.replay) = (None, None);
}

impl Journal {
    fn note(&mut self, news: News) {
        match news {
            News::Compiling(what) => self.state = what,
            News::Started => self.state = "running".to_owned(),
            News::Launching { number, kernel, blocks, finished } => {
                (self.state, self.progress) = (format!("launch {number}, {kernel}"), Some((blocks, finished)))
            }
            News::Launched(launch) => {
                let is_alike = |known: &Launched| {
                    (&known.kernel, known.grid, known.block) == (&launch.kernel, launch.grid, launch.block)
                };
                match self.kinds.iter().position(|(known, _)| is_alike(known)).filter(|_| launch.fault.is_none()) {
                    Some(place) => self.kinds[place].1 += 1,
                    None if self.kinds.len() < MOST_KINDS || launch.fault.is_some() => self.kinds.push((*launch, 1)),
                    None => {}
                }
                (self.state, self.progress) = ("running".to_owned(), None);
            }
            News::Remark(remark) => self.remarks.push(remark),
            News::Warnings(_) => {}
        }
    }

    /// With the state of this moment, and with the output.
    fn now(&self, output: &Path) -> Self {
        let read = |mut file: File| {
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_OUTPUT_BYTES)))?;
            file.take(SHOWN_OUTPUT_BYTES).read_to_end(&mut bytes).map(|_| bytes)
        };
        let blocks = self
            .progress
            .iter()
            .map(|(all, finished)| format!(": {} of {all} blocks", finished.load(Ordering::Relaxed)));
        let output = String::from_utf8_lossy(&File::open(output).and_then(read).unwrap_or_default()).into_owned();
        Self { state: self.state.clone() + &blocks.collect::<String>(), output, ..self.clone() }
    }
}

/// The job. It sends the journal while the program runs, and once more at its end.
pub(crate) fn run(build: Build, cancel: &Arc<AtomicBool>, send: &mut dyn FnMut(Journal)) -> io::Result<()> {
    let folder = Arc::new(scratch::Folder::new()?);
    let (output, stop) = (folder.path().join("output"), Arc::<AtomicBool>::default());
    let settings = Settings {
        host_limit: Duration::from_secs(DEFAULT_HOST_SECONDS),
        checks: true,
        step_limit: RunOptions::DEFAULT_STEP_LIMIT,
        capture: Some((folder.path().to_owned(), Captured::Kinds)),
        output: Some(File::options().create_new(true).append(true).open(&output)?),
        cache: build.cache,
        cancel: Arc::clone(&stop),
    };
    let journal = Mutex::new(Journal { folder: Some(folder), ..Journal::default() });
    let (journal, (running, ended)) = (|| journal.lock().unwrap_or_else(PoisonError::into_inner), channel::<()>());
    let outcome = std::thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let _running = running;
            exec::run(&build.input.whole_program(&build.options, &[])?, settings, &mut |news| journal().note(news))
        });
        while ended.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
            let has_flooded = output.metadata().is_ok_and(|file| file.len() > MOST_OUTPUT_BYTES);
            stop.fetch_or(cancel.load(Ordering::Relaxed) || has_flooded, Ordering::Relaxed);
            send(journal().now(&output));
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    let first_error = |problems: Vec<Problem>| {
        let error = problems.into_iter().find(|problem| problem.diagnostic.is_error());
        error.map(|it| format!("{}: {}", it.file, it.diagnostic)).unwrap_or_default()
    };
    let (state, has_failed) = outcome.map_or_else(
        |problems| (first_error(problems), true),
        |ending| (ending.summary, ending.has_failed || ending.status != Some(0)),
    );
    send(Journal { state, tone: Some(if has_failed { Tone::Error } else { Tone::Good }), ..journal().now(&output) });
    Ok(())
}

impl Journal {
    pub(crate) fn failed(why: String) -> Self {
        Self { state: why, tone: Some(Tone::Error), ..Self::default() }
    }
}
