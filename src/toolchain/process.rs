//! Running a tool that may fail, hang or become unwanted.

use std::io::{self, Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const TIME_LIMIT_VARIABLE: &str = "OXIPTX_TOOL_SECONDS";
const POLL: Duration = Duration::from_millis(5);
const MOST_OUTPUT_BYTES: u64 = 256 << 20;

fn time_limit() -> Duration {
    let seconds = std::env::var(TIME_LIMIT_VARIABLE).ok().and_then(|text| text.trim().parse().ok());
    seconds.map_or(TIME_LIMIT, Duration::from_secs)
}

/// Gives how the tool ended, and all that it printed.
pub(super) fn execute_unjudged(command: &mut Command, cancel: &AtomicBool) -> io::Result<(ExitStatus, String)> {
    // A file, since a full pipe would block the tool while this waits for it.
    let mut log = tempfile::tempfile()?;
    let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let (start, limit) = (Instant::now(), time_limit());
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if cancel.load(Ordering::Relaxed) || start.elapsed() > limit {
            child.kill()?;
            child.wait()?;
            let seconds = start.elapsed().as_secs();
            return Err(io::Error::other(format!("no answer in {seconds} s; {TIME_LIMIT_VARIABLE} sets the limit")));
        }
        std::thread::sleep(POLL);
    };
    let mut bytes = Vec::new();
    log.rewind()?;
    log.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok((status, crate::text::decode(&bytes).0))
}

/// Gives all that the tool printed. If it fails, the error is its first complaint.
pub(super) fn execute(command: &mut Command, cancel: &AtomicBool) -> io::Result<String> {
    let (status, text) = execute_unjudged(command, cancel)?;
    let complaint = text.lines().find(|line| line.contains("error") || line.contains("fatal"));
    match (status.success(), complaint.and_then(|line| line.split_once(" : "))) {
        (true, _) => Ok(text),
        (false, Some((_, message))) => Err(io::Error::other(message.trim().to_owned())),
        (false, None) => Err(io::Error::other(status.to_string())),
    }
}
