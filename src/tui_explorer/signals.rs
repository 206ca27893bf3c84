//! The signals that end, suspend and continue the app.

#[cfg(not(unix))]
pub(crate) use elsewhere::forward;
#[cfg(not(unix))]
pub(crate) use elsewhere::regain_foreground;
#[cfg(unix)]
pub(crate) use unix::forward;
#[cfg(unix)]
pub(crate) use unix::regain_foreground;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(unix), expect(dead_code))]
pub(crate) enum Signal {
    End,
    Suspend,
    /// Perhaps after a SIGSTOP, which gives no time to hand the terminal back.
    Continue,
}

#[cfg(unix)]
mod unix {
    use std::io;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Arc, LazyLock};

    use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGXFSZ};
    use signal_hook::low_level::raise;

    use super::Signal;

    /// Set in the handler itself, so that it is known as soon as a stopped process goes on.
    static IS_ENDING: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

    /// While the terminal `is_lent` to the user's editor, the signals that come from its keys are the editor's.
    pub(crate) fn forward(is_lent: &'static AtomicBool, send: impl Fn(Signal) + Send + 'static) -> io::Result<()> {
        for signal in [SIGHUP, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&IS_ENDING))?;
        }
        let mut signals =
            signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGXFSZ])?;
        std::thread::spawn(move || {
            for signal in signals.forever() {
                match (signal, is_lent.load(Ordering::SeqCst)) {
                    // Beyond a limit on the size of files a write fails, and is reported like any other.
                    (SIGXFSZ, _) | (SIGINT | SIGQUIT | SIGCONT, true) => {}
                    (SIGTSTP, true) => _ = raise(SIGSTOP),
                    (SIGTSTP, false) => send(Signal::Suspend),
                    (SIGCONT, false) => send(Signal::Continue),
                    _ => send(Signal::End),
                }
            }
        });
        Ok(())
    }

    /// Stops the process for a `Suspend`, and for as long as it is in the background. False if it is to end instead.
    pub(crate) fn regain_foreground(signal: Signal) -> bool {
        // SAFETY: both calls only read the process's state.
        let is_behind = || ![-1, unsafe { libc::getpgrp() }].contains(&unsafe { libc::tcgetpgrp(libc::STDOUT_FILENO) });
        let mut must_stop = signal == Signal::Suspend;
        while !IS_ENDING.load(Ordering::SeqCst) && (std::mem::take(&mut must_stop) || is_behind()) {
            let _ = raise(SIGSTOP);
        }
        !IS_ENDING.load(Ordering::SeqCst)
    }
}

#[cfg(not(unix))]
mod elsewhere {
    use super::Signal;

    pub(crate) fn forward(_: &std::sync::atomic::AtomicBool, _: impl Fn(Signal)) -> std::io::Result<()> {
        Ok(())
    }

    pub(crate) fn regain_foreground(_: Signal) -> bool {
        true
    }
}
