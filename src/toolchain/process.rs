//! Running a tool that may fail, hang or become unwanted.

use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const TIME_LIMIT_VARIABLE: &str = "OXIPTX_TOOL_SECONDS";
const POLL: Duration = Duration::from_millis(5);
const MOST_OUTPUT_BYTES: u64 = 256 << 20;

fn time_limit(default: Duration) -> Duration {
    let seconds = std::env::var(TIME_LIMIT_VARIABLE).ok().and_then(|text| text.trim().parse().ok());
    seconds.map_or(default, Duration::from_secs)
}

/// A process group for a tool and all that it starts, such as nvcc's compilers.
///
/// Ctrl+C in the terminal does not reach another group. So its leader is a shell that kills the group once its input
/// closes, which also happens when this program ends, in whatever way.
struct Group {
    leader: Child,
}

impl Group {
    /// `None` where there are no groups or no shell.
    #[cfg(unix)]
    fn for_tool(tool: &mut Command) -> Option<Self> {
        use std::os::unix::process::CommandExt;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r _; kill -s KILL 0"]).env_clear().process_group(0);
        let leader = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
        tool.process_group(leader.id().cast_signed());
        Some(Self { leader })
    }

    #[cfg(not(unix))]
    fn for_tool(_: &mut Command) -> Option<Self> {
        None
    }

    /// Lets the others live: a clipboard's tool leaves a process behind that holds the text.
    fn release(mut self) {
        let _ = self.leader.kill();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.leader.wait();
    }
}

/// Runs a tool to its end, with `input` to read. After `limit`, or once `cancel` is set, it is killed with all that it
/// started, and the error's kind is `TimedOut`.
pub(crate) fn run_within(
    limit: Duration,
    command: &mut Command,
    input: Option<String>,
    cancel: &AtomicBool,
) -> io::Result<ExitStatus> {
    let (group, start) = (Group::for_tool(command), Instant::now());
    let mut child = command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() }).spawn()?;
    if let Some((mut pipe, text)) = child.stdin.take().zip(input) {
        // On a thread, since a tool that does not read would block this one for good.
        std::thread::spawn(move || pipe.write_all(text.as_bytes()));
    }
    // The tool is asked before the clock, since it went on working while this program was suspended.
    while !cancel.load(Ordering::Relaxed) {
        if let Some(status) = child.try_wait()? {
            group.into_iter().for_each(Group::release);
            return Ok(status);
        } else if start.elapsed() > limit {
            break;
        }
        std::thread::sleep(POLL);
    }
    drop(group);
    child.kill()?;
    child.wait()?;
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} s", start.elapsed().as_secs())))
}

/// Gives how the tool ended, and all that it printed.
pub(super) fn execute_unjudged(
    default_limit: Duration,
    command: &mut Command,
    cancel: &AtomicBool,
) -> io::Result<(ExitStatus, String)> {
    // A file, since a full pipe would block the tool while this waits for it.
    let mut log = tempfile::tempfile()?;
    command.stdout(log.try_clone()?).stderr(log.try_clone()?);
    let status = run_within(time_limit(default_limit), command, None, cancel).map_err(|error| match error.kind() {
        io::ErrorKind::TimedOut => io::Error::other(format!("{error}; {TIME_LIMIT_VARIABLE} sets the limit")),
        _ => error,
    })?;
    let mut bytes = Vec::new();
    log.rewind()?;
    log.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok((status, crate::text::decode(&bytes).0))
}

/// Gives all that the tool printed. If it fails, the error is its first complaint.
pub(super) fn execute(command: &mut Command, cancel: &AtomicBool) -> io::Result<String> {
    let (status, text) = execute_unjudged(TIME_LIMIT, command, cancel)?;
    let complaint = text.lines().find(|line| line.contains("error") || line.contains("fatal"));
    match (status.success(), complaint.and_then(|line| line.split_once(" : "))) {
        (true, _) => Ok(text),
        (false, Some((_, message))) => Err(io::Error::other(message.trim().to_owned())),
        (false, None) => Err(io::Error::other(status.to_string())),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    /// A shell, and its output, which ends only once all that the shell started have ended.
    fn shell(script: &str) -> (Command, impl BufRead + use<>) {
        let ((output, writer), mut command) = (io::pipe().unwrap(), Command::new("/bin/sh"));
        command.args(["-c", script]).stdout(writer);
        (command, BufReader::new(output))
    }

    #[test]
    fn cancelling_a_tool_ends_those_that_it_started() {
        let ((mut command, mut output), cancel) =
            (shell("(echo started; sleep 20; echo survived) & wait"), &AtomicBool::new(false));
        std::thread::scope(|scope| {
            let tool = scope.spawn(move || run_within(TIME_LIMIT, &mut command, None, cancel));
            output.read_line(&mut String::new()).unwrap();
            cancel.store(true, Ordering::Relaxed);
            assert_eq!(tool.join().unwrap().unwrap_err().kind(), io::ErrorKind::TimedOut);
        });
        assert_eq!(io::read_to_string(output).unwrap(), "");
    }

    #[test]
    fn what_a_finished_tool_leaves_behind_lives_on() {
        let (mut command, output) = shell("read -r text; (sleep 1; echo \"$text\") &");
        let status = run_within(TIME_LIMIT, &mut command, Some("held\n".into()), &AtomicBool::new(false));
        drop(command);
        assert!(status.unwrap().success());
        assert_eq!(io::read_to_string(output).unwrap(), "held\n");
    }
}
