//! The program's process: its calls, its memory, and what it can be told to do. `runtime.cpp` is the other end.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Settings;

const POLL: Duration = Duration::from_millis(50);
const NAME_WORDS: usize = 8;
const FRAMES: usize = 24;

pub(super) type Arguments = [u64; 16];

#[derive(Debug, Clone, Default)]
pub(super) struct Call {
    pub(super) name: String,
    pub(super) arguments: Arguments,
    /// Return addresses within the executable, the innermost first.
    pub(super) frames: [u64; FRAMES],
    pub(super) thread: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Return,
    Allocate,
    Map,
    Unmap,
    Print,
    Call,
    Exit,
}

/// Why nothing more comes from the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Silence {
    Ended,
    Cancelled,
    TimedOut,
}

pub(super) struct Host {
    child: Child,
    channel: File,
    /// What both processes map.
    pub(super) shared: File,
    memory: Option<File>,
    /// Since the last launch ended, and before that.
    resumed: Instant,
    spent: Duration,
    limit: Duration,
    cancel: Arc<AtomicBool>,
}

/// Starts the process, and gives our end of its channel and the shared file.
#[cfg(target_os = "linux")]
fn spawn(mut command: Command, name: &Path, is_detached: bool) -> io::Result<(Child, File, File)> {
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
    use std::os::unix::process::CommandExt;

    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_read_timeout(Some(POLL))?;
    // SAFETY: the name is a C string, and a descriptor that is not negative is new and ours.
    let shared = match unsafe { libc::memfd_create(c"oxiptx".as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => return Err(io::Error::last_os_error()),
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    let inherited = [theirs.as_raw_fd(), shared.as_raw_fd()];
    command.arg0(name).env("OXIPTX_DEVICE", format!("{} {}", inherited[0], inherited[1]));
    // SAFETY: these calls only set flags of the new process, and may be made between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            inherited.iter().for_each(|&descriptor| _ = libc::fcntl(descriptor, libc::F_SETFD, 0));
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            if is_detached {
                libc::setsid();
            }
            Ok(())
        });
    }
    Ok((command.spawn()?, OwnedFd::from(ours).into(), shared))
}

#[cfg(not(target_os = "linux"))]
fn spawn(_: Command, _: &Path, _: bool) -> io::Result<(Child, File, File)> {
    Err(io::Error::new(ErrorKind::Unsupported, "that needs Linux, or WSL on Windows"))
}

impl Host {
    pub(super) fn start(executable: &Path, name: &Path, args: &[String], settings: &Settings) -> io::Result<Self> {
        let mut command = Command::new(executable);
        command.args(args);
        if let Some(output) = &settings.output {
            command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        }
        let (child, channel, shared) = spawn(command, name, settings.output.is_some())?;
        let (limit, cancel) = (settings.host_limit, Arc::clone(&settings.cancel));
        Ok(Self { child, channel, shared, memory: None, resumed: Instant::now(), spent: Duration::ZERO, limit, cancel })
    }

    /// The time until now was ours, and not the program's.
    pub(super) fn resume_clock(&mut self) {
        self.resumed = Instant::now();
    }

    fn receive(&mut self, mut bytes: &mut [u8]) -> Result<(), Silence> {
        while !bytes.is_empty() {
            let outcome = self.channel.read(bytes);
            // A longer gap means that we were suspended.
            self.spent += std::mem::replace(&mut self.resumed, Instant::now()).elapsed().min(20 * POLL);
            match outcome {
                _ if self.cancel.load(Ordering::Relaxed) => return Err(Silence::Cancelled),
                Ok(count @ 1..) if self.spent <= self.limit => bytes = &mut bytes[count..],
                _ if self.child.try_wait().is_ok_and(|status| status.is_some()) => return Err(Silence::Ended),
                _ if self.spent > self.limit => return Err(Silence::TimedOut),
                Err(error) if [ErrorKind::WouldBlock, ErrorKind::Interrupted].contains(&error.kind()) => {}
                // It has closed the channel, but has not ended yet.
                _ => std::thread::sleep(POLL / 25),
            }
        }
        Ok(())
    }

    pub(super) fn next_call(&mut self) -> Result<Call, Silence> {
        let (mut words, mut call) = ([0u64; NAME_WORDS + size_of::<Arguments>() / 8 + FRAMES + 1], Call::default());
        self.receive(bytemuck::cast_slice_mut(&mut words))?;
        let (name, rest) = words.split_at(NAME_WORDS);
        let (arguments, rest) = rest.split_at(call.arguments.len());
        call.name = String::from_utf8_lossy(bytemuck::cast_slice(name)).trim_end_matches('\0').to_owned();
        call.arguments.copy_from_slice(arguments);
        call.frames.copy_from_slice(&rest[..FRAMES]);
        call.thread = rest[FRAMES];
        Ok(call)
    }

    /// If the process is gone, the next read says so.
    pub(super) fn tell(&mut self, action: Action, operands: &[u64]) {
        let mut order = [action as u64, 0, 0, 0, 0];
        order[1..][..operands.len()].copy_from_slice(operands);
        let _ = self.channel.write_all(bytemuck::cast_slice(&order));
    }

    pub(super) fn ask(&mut self, action: Action, operands: &[u64]) -> Result<u64, Silence> {
        let mut result = [0; 8];
        self.tell(action, operands);
        self.receive(&mut result).map(|()| u64::from_ne_bytes(result))
    }

    fn memory_at(&mut self, address: u64) -> io::Result<&mut File> {
        let memory = match &mut self.memory {
            Some(memory) => memory,
            unopened => {
                unopened.insert(File::options().read(true).write(true).open(format!("/proc/{}/mem", self.child.id()))?)
            }
        };
        memory.seek(SeekFrom::Start(address))?;
        Ok(memory)
    }

    pub(super) fn read(&mut self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.memory_at(address)?.read_exact(bytes)
    }

    pub(super) fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory_at(address)?.write_all(bytes)
    }

    /// The bytes up to a NUL.
    pub(super) fn read_text(&mut self, mut address: u64, limit: u64) -> io::Result<Vec<u8>> {
        const PAGE: u64 = 4096;
        let mut text = Vec::new();
        while text.len() as u64 <= limit {
            let part = &mut [0; PAGE as usize][..(PAGE - address % PAGE) as usize];
            self.read(address, part)?;
            let end = part.iter().position(|&byte| byte == 0);
            text.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Ok(text);
            }
            address += part.len() as u64;
        }
        Err(ErrorKind::FileTooLarge.into())
    }

    /// Ends the process, if it has not ended.
    pub(super) fn end(&mut self) -> Option<ExitStatus> {
        let _ = self.child.kill();
        self.child.wait().ok()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.end();
    }
}
