//! The event loop, and leaving the terminal as it was found, whatever happens.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{Receiver, Sender, channel};

use crossterm::event::{self as input, DisableBracketedPaste, EnableBracketedPaste, KeyEventKind};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use super::app::Event;
use super::watcher::Watch;
use super::worker::Worker;
use super::{App, view};

/// Runs the app until it quits. Unsaved edits are kept even after an error or a panic.
pub(crate) fn run(mut app: App) -> io::Result<()> {
    let (sender, events) = channel();
    forward_signals(sender.clone())?;
    let (print_panic, ours) = (panic::take_hook(), std::thread::current().id());
    // Other threads catch their panics and show them in the app.
    panic::set_hook(Box::new(move |info| {
        if std::thread::current().id() == ours {
            restore();
            print_panic(info);
        }
    }));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        let outcome = event_loop(&mut app, &sender, &events);
        restore();
        outcome
    }));
    if let Some(farewell) = app.farewell() {
        let _ = writeln!(io::stderr(), "{farewell}");
    }
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

fn restore() {
    // The terminal may be gone already, and then there is nothing to restore.
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
}

fn event_loop(app: &mut App, sender: &Sender<Event>, events: &Receiver<Event>) -> io::Result<()> {
    let mut worker = Worker::new(sender.clone());
    enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
    // Dropping it would print to a terminal that may be gone, which panics.
    let mut terminal = std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(io::stdout()))?);
    forward_input(sender.clone());
    let mut watch: Option<Watch> = None;
    while !app.has_quit {
        if watch.as_ref().is_none_or(|watch| watch.files != app.watched_files()) {
            watch = Some(Watch::new(app.watched_files(), sender));
        }
        app.jobs.drain(..).for_each(|job| worker.start(job));
        app.screen = terminal.draw(|frame| view::screen::draw(frame, app))?.area;
        // Everything that is waiting is handled before the next frame, so that typing never lags behind.
        for event in events.recv().into_iter().chain(events.try_iter()) {
            app.update(event);
        }
    }
    Ok(())
}

fn forward_input(events: Sender<Event>) {
    std::thread::spawn(move || {
        loop {
            let event = match input::read() {
                Ok(input::Event::Key(key)) if key.kind != KeyEventKind::Release => Event::Key(key),
                Ok(input::Event::Mouse(event)) => Event::Mouse(event),
                Ok(input::Event::Paste(text)) => Event::Paste(text),
                Ok(input::Event::Resize(..)) => Event::Redraw,
                Ok(_) => continue,
                Err(_) => Event::Terminate,
            };
            let is_last = matches!(event, Event::Terminate);
            if events.send(event).is_err() || is_last {
                return;
            }
        }
    });
}

#[cfg(unix)]
fn forward_signals(events: Sender<Event>) -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || signals.forever().try_for_each(|_| events.send(Event::Terminate).map_err(drop)));
    Ok(())
}

#[cfg(not(unix))]
fn forward_signals(_: Sender<Event>) -> io::Result<()> {
    Ok(())
}
