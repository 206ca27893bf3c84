//! Runs a launch on a real card, through the CUDA driver.

#[cfg(feature = "gpu")]
mod driver;

use std::borrow::Cow;
use std::time::Duration;

use serde::Serialize;

use crate::error::Diagnostic;
use crate::ir::PtxModule;
use crate::launch::{Buffer, Comparison, Launch, Mismatch};
use crate::validate::Valid;

/// The result of [`run_on_gpu`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct GpuRun {
    /// The card's name.
    pub device: String,
    /// How long the kernel took with nothing of its data in the caches: its one run, or the median of those that
    /// followed it.
    pub time: Duration,
    /// The first elements that are not as expected.
    pub mismatches: Vec<Mismatch>,
    /// How many such elements there are.
    pub mismatch_count: u64,
    /// The launch's buffers as the kernel left them, without their expectations.
    #[serde(skip)]
    pub buffers: Vec<Buffer>,
}

impl GpuRun {
    /// Whether every buffer is as expected.
    pub fn passed(&self) -> bool {
        self.mismatch_count == 0
    }

    /// As [`run_on_gpu`], and then `repeats` more times for the clock, each time on fresh copies of the buffers.
    pub(crate) fn timed(
        ptx: &str,
        module: &PtxModule,
        entry: Option<&str>,
        launch: &Launch,
        repeats: usize,
    ) -> Result<Self, Diagnostic> {
        let fit = launch.fit(Valid::new(module)?, entry, None)?;
        let mut launch = Cow::Borrowed(launch);
        if launch.buffers.iter().any(|buffer| buffer.on_demand.is_some()) {
            launch.to_mut().store()?;
        }
        let (device, time, contents) = driver::execute(ptx, module, &fit, &launch, repeats)?;
        let (mut buffers, mut comparison) = (Vec::new(), Comparison::default());
        for (buffer, bytes) in launch.buffers.iter().zip(contents) {
            comparison.add(buffer, &bytes, |_| true, |_| false);
            buffers.push(Buffer::from_bytes(&buffer.name, buffer.ty, bytes));
        }
        Ok(Self { device, time, mismatches: comparison.listed, mismatch_count: comparison.count, buffers })
    }

    /// The name of the card that a run would use, or why there is none.
    pub(crate) fn find_device() -> Result<String, Diagnostic> {
        driver::device_name()
    }
}

/// Runs a kernel on the first GPU. `ptx` is the text of `module`.
///
/// If the driver is older than the module's `.version`, it gets the lowest version that the module needs. The card's
/// primary context stays open for the next run, unless the kernel faults. `printf` writes to standard output.
///
/// # Errors
/// As for [`run`](crate::sim::run); and if there is no driver or no card, the feature `gpu` is off, or the driver reports
/// an error.
pub fn run_on_gpu(ptx: &str, module: &PtxModule, entry: Option<&str>, launch: &Launch) -> Result<GpuRun, Diagnostic> {
    GpuRun::timed(ptx, module, entry, launch, 0)
}

/// The card's name, the kernel's time, and the bytes of each buffer.
type Executed = Result<(String, Duration, Vec<Vec<u8>>), Diagnostic>;

#[cfg(not(feature = "gpu"))]
mod driver {
    use super::{Diagnostic, Executed, Launch, PtxModule};

    pub(super) fn execute(_: &str, _: &PtxModule, _: &crate::launch::Fit, _: &Launch, _: usize) -> Executed {
        device_name().map(|_| Default::default())
    }

    pub(super) fn device_name() -> Result<String, Diagnostic> {
        Err(Diagnostic::error("this build cannot use a GPU").help("enable the feature `gpu` of oxiptx".to_owned()))
    }
}
