//! Copying to the system's clipboard: by its own tool, or else by asking the terminal (OSC 52).

use std::ffi::OsString;
use std::io;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::text::is_unprintable;
use crate::toolchain::process::run_within;

/// In base64 this makes a sequence of 100,000 bytes. Terminals drop or cut longer ones without a word.
pub(crate) const MOST_BYTES_FOR_TERMINAL: usize = 74_994;
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// A program and its arguments.
pub(crate) type Tool = &'static [&'static str];

/// The tools that may work in this environment, which `variable` reads.
pub(crate) fn tools(variable: impl Fn(&str) -> Option<OsString>) -> Vec<Tool> {
    let has = |name| variable(name).is_some_and(|value| !value.is_empty());
    // Over SSH this machine's clipboard is not the user's.
    let is_local = !has("SSH_CONNECTION") && !has("SSH_TTY");
    let all: [(bool, Tool); 5] = [
        (is_local && cfg!(target_os = "macos"), &["pbcopy"]),
        (is_local && has("WAYLAND_DISPLAY"), &["wl-copy"]),
        (is_local && has("DISPLAY"), &["xclip", "-selection", "clipboard"]),
        (is_local && has("DISPLAY"), &["xsel", "--input", "--clipboard"]),
        // By default tmux ignores OSC 52 from programs, and this passes the text on to the terminal.
        (has("TMUX"), &["tmux", "load-buffer", "-w", "-"]),
    ];
    all.into_iter().filter_map(|(fits, tool)| fits.then_some(tool)).collect()
}

/// What is copied may well be pasted into a terminal.
pub(crate) fn harmless(text: &str) -> String {
    text.replace(|c| is_unprintable(c) && c != '\n' && c != '\t', "\u{fffd}")
}

/// The name of the first tool that took the text. Otherwise what went wrong, unless there simply is no tool.
pub(crate) fn copy_by_tool(tools: &[Tool], text: &str) -> Result<&'static str, Option<String>> {
    let mut failure = None;
    for tool in tools {
        match feed(tool, text.to_owned()) {
            Ok(()) => return Ok(tool[0]),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => failure = failure.or(Some(format!("{} failed ({error})", tool[0]))),
        }
    }
    Err(failure)
}

fn feed(tool: Tool, text: String) -> io::Result<()> {
    let mut command = Command::new(tool[0]);
    command.args(&tool[1..]).stdout(Stdio::null()).stderr(Stdio::null());
    let status = run_within(TIME_LIMIT, &mut command, Some(text), &AtomicBool::new(false))?;
    if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn over_ssh_the_remote_desktop_is_left_alone() {
        let names = |set: &[&str]| -> Vec<_> {
            tools(|name| set.contains(&name).then(|| "1".into()))
                .iter()
                .map(|tool| tool[0])
                .filter(|&it| it != "pbcopy")
                .collect()
        };
        assert_eq!(names(&["DISPLAY", "TMUX"]), ["xclip", "xsel", "tmux"]);
        assert_eq!(names(&["DISPLAY", "TMUX", "SSH_TTY"]), ["tmux"]);
    }

    #[cfg(unix)]
    #[test]
    fn a_missing_or_failing_tool_gives_way_to_the_next() {
        let [missing, failing, checking]: [Tool; 3] = [&["no-such-clipboard"], &["false"], &["grep", "-qx", "a; b"]];
        assert_eq!(copy_by_tool(&[missing, failing, checking], "a; b"), Ok("grep"));
        assert_eq!(copy_by_tool(&[missing], "a"), Err(None));
        assert_eq!(copy_by_tool(&[failing, missing], "a"), Err(Some("false failed (exit status: 1)".into())));
    }
}
