//! The event loop, and leaving the terminal as it was found, whatever happens.

use crate::tui_explorer::{external, files};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, KeyEventKind, MouseEventKind,
    {self as input},
};
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use super::app::{Event, Request, Tone};
use super::colours::{Depth, with_basic_codes};
use super::external::{Editable, users_editor};
use super::signals::{self, Signal};
use super::watcher::Watch;
use super::worker::Worker;
use super::{App, clipboard, view};

/// While the user's editor has the terminal, Ctrl+C there is meant for the editor.
static IS_LENT: AtomicBool = AtomicBool::new(false);
static HAS_TERMINAL: AtomicBool = AtomicBool::new(false);
static HAS_SIXTEEN_COLOURS: AtomicBool = AtomicBool::new(false);
/// A signal that ended the editor reaches our own handler within this time.
const SIGNAL_DELAY: Duration = Duration::from_millis(100);
/// Given no time at all, crossterm does not look for input.
const GLANCE: Duration = Duration::from_micros(200);
/// After so many events a frame is drawn even if more are waiting.
const MOST_EVENTS_FOR_A_FRAME: usize = 4096;

/// What wakes the loop.
enum Wake {
    /// Nothing more is read from the terminal until the loop asks, so that an editor that it starts gets every key.
    Input(Vec<Event>),
    Event(Event),
    Signal(Signal),
    /// The clipboard's tool has taken `text`, or none has.
    Copied {
        what: String,
        text: String,
        outcome: Result<&'static str, Option<String>>,
    },
}

/// Sends each frame in one piece.
#[derive(Default)]
struct Output(Vec<u8>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut frame = std::mem::take(&mut self.0);
        if HAS_SIXTEEN_COLOURS.load(Ordering::Relaxed) {
            frame = with_basic_codes(&String::from_utf8_lossy(&frame)).into_bytes();
        }
        io::stdout().write_all(&frame).and_then(|()| io::stdout().flush())
    }
}

const FIRST_FRAME_PATIENCE: std::time::Duration = std::time::Duration::from_millis(200);

/// Runs the app until it quits. Unsaved edits are kept even after an error or a panic.
pub(crate) fn run(mut app: App) -> io::Result<()> {
    let (sender, wakes) = channel();
    let signals = sender.clone();
    signals::forward(&IS_LENT, move |signal| _ = signals.send(Wake::Signal(signal)))?;
    let (print_panic, ours) = (panic::take_hook(), std::thread::current().id());
    // Other threads catch their panics and show them in the app.
    panic::set_hook(Box::new(move |info| {
        if std::thread::current().id() == ours {
            restore();
            print_panic(info);
        }
    }));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        let outcome = event_loop(&mut app, &sender, &wakes);
        restore();
        outcome
    }));
    if let Some(farewell) = files::farewell(&mut app) {
        let _ = writeln!(io::stderr(), "{farewell}");
    }
    crate::files::scratch::remove_all_for_good();
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

fn take_over() -> io::Result<()> {
    HAS_TERMINAL.store(true, Ordering::SeqCst);
    enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)
}

fn restore() {
    if !HAS_TERMINAL.swap(false, Ordering::SeqCst) {
        return;
    }
    // The terminal may be gone already, and then there is nothing to restore.
    let _ = execute!(io::stdout(), DisableMouseCapture);
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
}

fn event_loop(app: &mut App, sender: &Sender<Wake>, wakes: &Receiver<Wake>) -> io::Result<()> {
    let events = forward_events(sender.clone());
    let mut worker = Worker::new(events.clone());
    // NO_COLOR is honoured in the frame, where the config can overrule it.
    crossterm::style::force_color_output(true);
    take_over()?;
    // Dropping it would print to a terminal that may be gone, which panics.
    let mut terminal = std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(Output::default()))?);
    let (read_on, copies) = (forward_input(sender.clone()), copy_in_turn(sender.clone()));
    let (mut watch, mut has_mouse) = (None::<Watch>, false);
    let folder = std::env::current_dir().unwrap_or_default();
    let mut patience = Some(FIRST_FRAME_PATIENCE);
    while !app.has_quit {
        if watch.as_ref().is_none_or(|watch| watch.files != app.watched_files()) {
            watch = Some(Watch::new(app.watched_files(), &folder, &events));
        }
        app.jobs.drain(..).for_each(|job| worker.start(job));
        match (std::mem::replace(&mut has_mouse, app.uses_mouse), app.uses_mouse) {
            (false, true) => execute!(io::stdout(), EnableMouseCapture)?,
            (true, false) => execute!(io::stdout(), DisableMouseCapture)?,
            _ => {}
        }
        HAS_SIXTEEN_COLOURS.store(app.depth == Depth::Sixteen, Ordering::Relaxed);
        // A kernel that comes quickly is in the first frame, which spares a flash of empty panes.
        let early = patience.take().and_then(|patience| wakes.recv_timeout(patience).ok());
        if early.is_none() {
            app.screen = terminal.draw(|frame| view::screen::draw(frame, app))?.area;
        }
        // Everything that is waiting is handled before the next frame, so that typing never lags behind.
        let (mut has_read, mut is_blank) = (false, false);
        for wake in early.or_else(|| wakes.recv().ok()).into_iter().chain(wakes.try_iter()) {
            match wake {
                Wake::Input(events) => {
                    has_read = true;
                    events.into_iter().for_each(|event| app.update(event));
                }
                Wake::Event(Event::FilesChanged) => {
                    // The folder that the app was started in may have been removed and made again.
                    let _ = std::env::set_current_dir(&folder);
                    app.update(Event::FilesChanged);
                }
                Wake::Event(event) => app.update(event),
                Wake::Signal(Signal::End) => app.update(Event::Terminate),
                Wake::Signal(_) if app.has_quit => {}
                Wake::Signal(signal) => {
                    restore();
                    match signals::regain_foreground(signal) {
                        true => take_over()?,
                        false => app.update(Event::Terminate),
                    }
                    is_blank = true;
                }
                Wake::Copied { what, text, outcome } => finish_copy(app, &what, &text, outcome)?,
            }
        }
        for request in std::mem::take(&mut app.requests) {
            match request {
                Request::Copy { what, text } => _ = copies.send((what, clipboard::harmless(&text))),
                Request::Edit(_) if app.has_quit => {}
                Request::Edit(what) => is_blank |= edit_outside(app, what)?,
            }
        }
        if is_blank {
            // What the next frame is compared with has to be blank too.
            terminal.swap_buffers();
            has_mouse = false;
        }
        if has_read && !app.has_quit {
            let _ = read_on.send(());
        }
    }
    Ok(())
}

/// Returns whether the editor has had the terminal.
fn edit_outside(app: &mut App, what: Editable) -> io::Result<bool> {
    let editor = users_editor().ok_or_else(|| "set $VISUAL or $EDITOR to your editor's command".to_owned());
    let ready = editor.and_then(|editor| {
        Ok((editor, external::lend(app, what).map_err(|error| format!("cannot write a file for the editor: {error}"))?))
    });
    let (editor, loan) = match ready {
        Ok(ready) => ready,
        Err(why) => {
            app.say(Tone::Error, why);
            return Ok(false);
        }
    };
    IS_LENT.store(true, Ordering::SeqCst);
    restore();
    let outcome = loan.run(&editor);
    if outcome.is_err() {
        std::thread::sleep(SIGNAL_DELAY);
    }
    external::take_back(app, loan, outcome);
    app.update(Event::Redraw);
    take_over()?;
    IS_LENT.store(false, Ordering::SeqCst);
    Ok(true)
}

/// One at a time, so that the clipboard ends with the last.
fn copy_in_turn(wakes: Sender<Wake>) -> Sender<(String, String)> {
    let (sender, copies) = channel::<(String, String)>();
    std::thread::spawn(move || {
        for (what, text) in copies {
            let outcome = clipboard::copy_by_tool(&clipboard::tools(|name| std::env::var_os(name)), &text);
            let _ = wakes.send(Wake::Copied { what, text, outcome });
        }
    });
    sender
}

fn finish_copy(app: &mut App, what: &str, text: &str, outcome: Result<&str, Option<String>>) -> io::Result<()> {
    let failure = match outcome {
        Ok(tool) => {
            app.say(Tone::Good, format!("copied {what} with {tool}"));
            return Ok(());
        }
        Err(failure) => failure.map_or_else(String::new, |failure| format!("{failure}; ")),
    };
    if text.len() > clipboard::MOST_BYTES_FOR_TERMINAL {
        app.say(Tone::Error, format!("{failure}not copied: the terminal takes 73 KB at most, so export it instead"));
    } else {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?;
        // No terminal says whether it did.
        let tone = if failure.is_empty() { Tone::Good } else { Tone::Warning };
        app.say(tone, format!("{failure}asked the terminal to copy {what} (OSC 52)"));
    }
    Ok(())
}

fn forward_events(wakes: Sender<Wake>) -> Sender<Event> {
    let (sender, events) = channel();
    std::thread::spawn(move || events.iter().try_for_each(|event| wakes.send(Wake::Event(event)).map_err(drop)));
    sender
}

/// Waits for an event that matters, and adds those that have come with it.
fn read_input() -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    while events.is_empty() || (events.len() < MOST_EVENTS_FOR_A_FRAME && input::poll(GLANCE)?) {
        events.extend(match input::read()? {
            input::Event::Key(key) if key.kind != KeyEventKind::Release => Some(Event::Key(key)),
            input::Event::Mouse(event) if event.kind != MouseEventKind::Moved => Some(Event::Mouse(event)),
            input::Event::Paste(text) => Some(Event::Paste(text)),
            input::Event::Resize(..) => Some(Event::Redraw),
            _ => None,
        });
    }
    Ok(events)
}

/// Returns the sender that lets it read on.
fn forward_input(wakes: Sender<Wake>) -> Sender<()> {
    let (sender, read_on) = channel();
    std::thread::spawn(move || {
        let read = || Wake::Input(read_input().unwrap_or_else(|_| vec![Event::Terminate]));
        while wakes.send(read()).is_ok() && read_on.recv().is_ok() {}
    });
    sender
}
