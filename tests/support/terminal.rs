//! The real app in a pseudo-terminal of 200 by 50, for the tests and the benchmark.

#![allow(dead_code, reason = "each of them uses a part")]

use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

pub const DOWN: &str = "\x1b[B";
/// Only a failure waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Session {
    pub child: Box<dyn Child + Send + Sync>,
    pub master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    /// With the time of arrival, so that reading the screen does not count.
    output: Receiver<(Instant, Vec<u8>)>,
    pub screen: vt100::Parser,
    pub received: Vec<u8>,
    /// Before the first key, the start.
    pub last_key: Instant,
    pub last_output: Instant,
}

impl Session {
    pub fn start(folder: &Path, arguments: &[&str]) -> Self {
        Self::start_with(folder, arguments, &[])
    }

    pub fn start_with(folder: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        Self::start_as(&[], folder, arguments, variables)
    }

    /// Nothing of the user's environment reaches it, so it finds no config, editor or clipboard of theirs.
    pub fn start_as(wrapper: &[&str], folder: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let (rows, cols, program) = (50, 200, env!("CARGO_BIN_EXE_oxiptx-explore"));
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::from_argv(wrapper.iter().chain([&program]).map(Into::into).collect());
        command.args(arguments.iter().chain(&["--no-ptxas"]));
        command.cwd(folder);
        command.env_clear();
        for (name, place) in
            [("XDG_STATE_HOME", "state"), ("XDG_CONFIG_HOME", "config"), ("HOME", "home"), ("PATH", "bin")]
        {
            command.env(name, folder.join(place));
        }
        variables.iter().for_each(|(name, value)| command.env(name, value));
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send((Instant::now(), bytes[..count].to_vec()));
            }
        });
        let start = Instant::now();
        Self {
            child: pair.slave.spawn_command(command).unwrap(),
            keys: pair.master.take_writer().unwrap(),
            master: pair.master,
            output,
            screen: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            received: Vec::new(),
            last_key: start,
            last_output: start,
        }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.last_key = Instant::now();
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Takes the next piece of output. Returns whether one came in time.
    pub fn receive(&mut self, patience: Duration) -> bool {
        let Ok((time, bytes)) = self.output.recv_timeout(patience) else { return false };
        self.screen.process(&bytes);
        self.received.extend(bytes);
        self.last_output = time;
        true
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        while !self.screen.screen().contents().contains(text) {
            assert!(self.receive(PATIENCE), "the screen lacks {text:?}:\n{}", self.screen.screen().contents());
        }
        self
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
