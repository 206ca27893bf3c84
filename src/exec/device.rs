//! The state behind the calls, and the loop that answers them.

use std::io::Write;

use bytemuck::Pod;
use rustc_hash::{FxHashMap, FxHashSet};

use super::allocations::Allocations;
use super::calls::{self, Streams};
use super::capture::Capture;
use super::host::{Action, Call, Host, Silence};
use super::launching::Configuration;
use super::modules::Modules;
use super::sites::{Site, Sites, places};
use super::status::{Status, words};
use super::{Ending, News, Remark, Settings};
use crate::arch::{Card, SmVersion};
use crate::limits::MAX_NAME_BYTES;
use crate::sim::Context;
use crate::spec::SourceLine;
use crate::text::counted;
use crate::toolchain::nvcc::Source;

const MOST_REMARKS: usize = 100;

/// Why a call does not succeed.
pub(super) enum Failure {
    /// It gives this code, as it would on a GPU, for this reason.
    Refused(Status, String),
    /// The same, and it is a fault in the program whether or not that looks at the code.
    Misuse(Status, String, Vec<(String, SourceLine)>),
    /// The program cannot go on, and why has been said.
    Stopped,
    Silent(Silence),
}

pub(super) type Answer<T = ()> = Result<T, Failure>;

impl From<Silence> for Failure {
    fn from(silence: Silence) -> Self {
        Self::Silent(silence)
    }
}

pub(super) fn refuse<T>(status: Status, why: impl Into<String>) -> Answer<T> {
    Err(Failure::Refused(status, why.into()))
}

/// What each thread of the program has for itself.
#[derive(Default)]
pub(super) struct Thread {
    pub(super) last_error: u32,
    /// From `<<<>>>`, until its kernel is launched.
    pub(super) configurations: Vec<Configuration>,
    pub(super) launch_site: Site,
}

pub(super) struct Device<'a> {
    pub(super) host: Host,
    pub(super) context: Context,
    pub(super) chip: SmVersion,
    pub(super) card: Card,
    pub(super) main: &'a Source,
    pub(super) settings: &'a Settings,
    pub(super) listen: &'a mut dyn FnMut(News),
    pub(super) allocations: Allocations,
    pub(super) modules: Modules,
    pub(super) streams: Streams,
    pub(super) capture: Option<Capture>,
    /// The call that is being answered, and what it returns if it succeeds.
    pub(super) call: Call,
    pub(super) result: u64,
    pub(super) launches: u64,
    /// What kernels have printed since the program last waited for them.
    pub(super) printed: String,
    sites: Sites,
    threads: FxHashMap<u64, Thread>,
    /// The program's copies of texts that calls return.
    texts: FxHashMap<&'static str, u64>,
    remarks: FxHashSet<(String, u32)>,
    errors: usize,
    refusals: usize,
    handles: u64,
}

impl<'a> Device<'a> {
    pub(super) fn new(
        host: Host,
        sites: Sites,
        (main, card): (&'a Source, Card),
        settings: &'a Settings,
        listen: &'a mut dyn FnMut(News),
    ) -> Self {
        let mut context = Context::new();
        let (streams, call, result, launches, printed, threads, texts, remarks, errors, refusals, handles) =
            Default::default();
        Self {
            allocations: Allocations::new(&mut context),
            modules: Modules::new(settings),
            capture: settings.capture.as_ref().map(|(folder, which)| Capture::new(folder, *which)),
            chip: main.target,
            card,
            host,
            context,
            main,
            settings,
            listen,
            streams,
            call,
            result,
            launches,
            printed,
            sites,
            threads,
            texts,
            remarks,
            errors,
            refusals,
            handles,
        }
    }

    pub(super) fn serve(mut self) -> Ending {
        let silence = loop {
            match self.host.next_call().map_err(Failure::from).and_then(|call| self.answer(call)) {
                Ok(result) => self.host.tell(Action::Return, &[result]),
                Err(Failure::Silent(silence)) => break Some(silence),
                Err(_) => {
                    // What it has printed so far is still in its buffers.
                    let _ = self.flush_printed().and_then(|()| Ok(self.host.ask(Action::Exit, &[])?));
                    break None;
                }
            }
        };
        self.conclude(silence)
    }

    fn answer(&mut self, call: Call) -> Answer<u64> {
        (self.call, self.result) = (call, 0);
        let Some(handler) = calls::find(&self.call.name) else {
            return self.stop(format!("the program calls `{}`, which `exec` does not have", self.call.name));
        };
        let (status, why, is_error, mut lines) = match handler(self, self.call.arguments) {
            Ok(()) => return Ok(self.result),
            Err(Failure::Refused(status, why)) => (status, why, false, Vec::new()),
            Err(Failure::Misuse(status, why, lines)) => (status, why, true, lines),
            Err(other) => return Err(other),
        };
        let of_driver = !self.call.name.trim_start_matches('_').starts_with("cuda");
        let (code, is_launch) = (status.code(of_driver), self.call.name == "__cudaLaunchKernel");
        if !of_driver {
            self.thread().last_error = code;
        }
        let (what, site) = if is_launch {
            ("the launch".to_owned(), self.thread().launch_site.clone())
        } else {
            (self.call.name.clone(), self.site())
        };
        lines.splice(..0, places("at", &site));
        self.refusals += usize::from(!is_error);
        self.remark(is_error, format!("{what} fails with {}: {why}", words(code, of_driver)[0]), lines);
        Ok(code.into())
    }

    fn conclude(mut self, silence: Option<Silence>) -> Ending {
        let status = self.host.end().filter(|_| silence == Some(Silence::Ended));
        if !self.printed.is_empty() {
            let _ = match &self.settings.output {
                Some(file) => (&*file).write_all(self.printed.as_bytes()),
                None => std::io::stdout().write_all(self.printed.as_bytes()),
            };
            self.remark(
                false,
                "the program ends without waiting for a kernel that prints, so a GPU may lose that text".to_owned(),
                Vec::new(),
            );
        }
        if silence == Some(Silence::TimedOut) {
            let (message, site) = (
                format!(
                    "the host code has run for {} s without ending; --timeout allows more",
                    self.settings.host_limit.as_secs()
                ),
                self.site(),
            );
            self.remark(true, message, places("its last CUDA call was at", &site));
        } else if let Some(status) = status.filter(|status| status.code().is_none() && self.errors == 0) {
            self.remark(true, format!("the program was ended by {status}"), Vec::new());
        }
        let (launches, status) =
            (counted(self.launches as usize, "launch").replace("launchs", "launches"), status.and_then(|it| it.code()));
        let has_failed = self.errors > 0 || status.is_none();
        let mut summary = match silence {
            Some(Silence::Cancelled) => format!("stopped after {launches}"),
            _ if has_failed => format!("failed after {launches}"),
            _ if self.settings.checks => format!("no fault in {launches}"),
            _ => format!("{launches}, unchecked,"),
        } + &format!(" for {}, on the CPU", self.chip);
        summary.extend((self.refusals > 0).then(|| format!("; {} failed", counted(self.refusals, "call"))));
        summary.extend(status.filter(|&code| code != 0).map(|code| format!("; the program's status is {code}")));
        if !has_failed && self.launches > 0 && (self.streams.are_several() || self.allocations.has_shared_any) {
            summary += "; all ran in the order of the calls, so a missing wait for a stream is not seen";
        }
        Ending { status, has_failed, summary }
    }

    pub(super) fn thread(&mut self) -> &mut Thread {
        self.threads.entry(self.call.thread).or_default()
    }

    pub(super) fn site(&mut self) -> Site {
        self.sites.of(&self.call.frames)
    }

    /// A line of the source gets only its first warning.
    pub(super) fn remark(&mut self, is_error: bool, message: String, places: Vec<(String, SourceLine)>) {
        self.errors += usize::from(is_error);
        let key = places.first().map_or((message.clone(), 0), |(_, place)| (place.file.clone(), place.line));
        let is_new = self.remarks.len() < MOST_REMARKS && self.remarks.insert(key);
        if is_new || (is_error && self.errors < MOST_REMARKS) {
            (self.listen)(News::Remark(Remark { is_error, message, places }));
        }
    }

    /// At the line of the present call.
    pub(super) fn warn(&mut self, message: String) {
        let site = self.site();
        self.remark(false, message, places("at", &site));
    }

    pub(super) fn stop<T>(&mut self, message: String) -> Answer<T> {
        let site = self.site();
        self.remark(true, message, places("at", &site));
        Err(Failure::Stopped)
    }

    /// For a stream, an event, a module and the like. It is no address, and never 0.
    pub(super) fn new_handle(&mut self) -> u64 {
        self.handles += 16;
        self.handles
    }

    pub(super) fn read_bytes(&mut self, address: u64, bytes: &mut [u8]) -> Answer {
        self.host.read(address, bytes).or_else(|_| bad_address(address))
    }

    pub(super) fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Answer {
        self.host.write(address, bytes).or_else(|_| bad_address(address))
    }

    pub(super) fn read<T: Pod>(&mut self, address: u64) -> Answer<T> {
        let mut value = T::zeroed();
        self.read_bytes(address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    pub(super) fn write<T: Pod>(&mut self, address: u64, value: T) -> Answer {
        self.write_bytes(address, bytemuck::bytes_of(&value))
    }

    /// For a result that the caller may not want.
    pub(super) fn offer<T: Pod>(&mut self, address: u64, value: T) -> Answer {
        if address == 0 { Ok(()) } else { self.write(address, value) }
    }

    pub(super) fn read_name(&mut self, address: u64) -> Answer<String> {
        // The names of CUTLASS's kernels fill pages.
        let bytes = self.host.read_text(address, 1024 * MAX_NAME_BYTES as u64).or_else(|_| bad_address(address))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn copy_to_host(&mut self, bytes: &[u8]) -> Answer<u64> {
        let address = self.host.ask(Action::Allocate, &[bytes.len() as u64])?;
        self.write_bytes(address, bytes).map(|()| address)
    }

    /// The address of a C string in the program.
    pub(super) fn text(&mut self, text: &'static str) -> Answer<u64> {
        if let Some(&address) = self.texts.get(text) {
            return Ok(address);
        }
        let address = self.copy_to_host(&[text.as_bytes(), b"\0"].concat())?;
        self.texts.insert(text, address);
        Ok(address)
    }

    /// As on a GPU, what kernels print appears when the program waits for them.
    pub(super) fn flush_printed(&mut self) -> Answer {
        let printed = std::mem::take(&mut self.printed);
        if !printed.is_empty() {
            let address = self.copy_to_host(printed.as_bytes())?;
            self.host.ask(Action::Print, &[address, printed.len() as u64])?;
        }
        Ok(())
    }
}

fn bad_address<T>(address: u64) -> Answer<T> {
    refuse(Status::InvalidValue, format!("the program has no memory at {address:#x}, or less than the call needs"))
}
