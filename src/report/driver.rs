//! The stages of a report, in the one order in which the app, `report`, `sweep` and `profile` all take them.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::{Assembly, Report};
use crate::cache::{PtxCache, PtxCacheKey};
use crate::sim::Run;
use crate::spec::{Input, Options, Program};
use crate::toolchain::{self, Usage};

/// How much is done for a launch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Its time is estimated.
    Estimate,
    /// The start of one block is checked too.
    Brief,
    /// A sample is checked, ptxas's own machine code is timed, and changes are tried.
    #[default]
    Full,
}

/// Which stages to take. By default there is only the static one.
#[derive(Default)]
pub(crate) struct Driver {
    /// Whether to run a sample of the launch.
    pub(crate) runs: bool,
    /// Whether to run a trial launch, if there is no other.
    pub(crate) tries: bool,
    pub(crate) asks_ptxas: bool,
    pub(crate) depth: Depth,
    /// Before this, ptxas is asked only if the run depends on it.
    pub(crate) ptxas_not_before: Option<Instant>,
    /// It keeps ptxas's answers.
    pub(crate) cache: Option<PtxCache>,
    /// Setting it ends the current stage soon, and leaves out the others.
    pub(crate) cancel: Arc<AtomicBool>,
    pub(crate) ptxas_version: OnceLock<Option<String>>,
}

impl Driver {
    /// Gives the report, and the run behind it. `progress` sees the report whenever a stage has added to it. With
    /// `origin`, from which the program was loaded, other settings of a template are tried.
    pub(crate) fn report(
        &self,
        program: &Program,
        origin: Option<(&Input, &Options)>,
        mut progress: impl FnMut(&Report),
    ) -> (Report, Option<Run>) {
        let (mut report, mut run) = (Report::new(program), None);
        progress(&report);
        let mut stage = |report: &mut Report, adds: &mut dyn FnMut(&mut Report) -> bool| {
            if !self.is_cancelled() && adds(report) && !self.is_cancelled() {
                progress(report);
            }
        };
        // ptxas knows better than our estimate whether a block can be launched.
        let is_ptxas_urgent = report.objection(program).is_some();
        stage(&mut report, &mut |report| is_ptxas_urgent && self.add_ptxas(report, program));
        stage(&mut report, &mut |report| {
            let times = self.runs && program.has_launch() && !program.has_errors();
            times.then(|| report.add_timing(program, &self.cancel)).is_some()
        });
        stage(&mut report, &mut |report| {
            let is_kernel = program.function().is_some_and(|function| function.is_kernel);
            let runs = !program.has_errors() && if program.has_launch() { self.runs } else { self.tries && is_kernel };
            run = match self.depth {
                Depth::Estimate => return false,
                _ if !runs => return false,
                _ if program.has_launch() => report.check_sample(program, self.depth, &self.cancel),
                _ => report.run_trial(program, &self.cancel),
            };
            true
        });
        let by_our_registers = report.estimate.as_ref().map(|it| it.microseconds);
        stage(&mut report, &mut |report| {
            origin.into_iter().for_each(|(input, options)| report.find_bank_fix(input, options));
            report.bank_fix.is_some()
        });
        stage(&mut report, &mut |report| {
            while self.asks_ptxas && self.ptxas_not_before > Some(Instant::now()) && !self.is_cancelled() {
                std::thread::sleep(Duration::from_millis(2));
            }
            !is_ptxas_urgent && !self.is_cancelled() && self.add_ptxas(report, program)
        });
        if self.depth == Depth::Full {
            let before = [by_our_registers, report.estimate.as_ref().map(|it| it.microseconds)];
            stage(&mut report, &mut |report| self.add_sass(report, program));
            stage(&mut report, &mut |report| self.try_ideals(report, program).is_some());
            stage(&mut report, &mut |report| {
                origin.and_then(|it| self.try_settings(report, program, it, before)).is_some()
            });
        }
        let run = run.filter(|_| report.run.is_some());
        (report, run)
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    fn add_ptxas(&self, report: &mut Report, program: &Program) -> bool {
        self.ask_ptxas(program).map(|answer| report.set_ptxas(program, answer, &self.cancel)).is_some()
    }

    /// Without nvdisasm the estimate stays as it is, and says so.
    fn add_sass(&self, report: &mut Report, program: &Program) -> bool {
        let Some(version) =
            self.ptxas_version().filter(|_| report.estimate.is_some() && report.registers.ptxas.is_some())
        else {
            return false;
        };
        let key = PtxCacheKey::with_generator(
            version,
            &format!("machine code of {}", report.entry),
            &program.ptx,
            program.chip,
        );
        let sass = PtxCache::remember(self.cache.as_ref(), &key, || {
            program.sass(&self.cancel).map(|sass| toolchain::machine_instructions(&sass.lines))
        });
        sass.map(|sass| report.set_sass(program, sass, &self.cancel)).is_ok()
    }

    /// `None` if ptxas is not wanted, not installed, or cannot be asked about this module.
    pub(super) fn ask_ptxas(&self, program: &Program) -> Option<Result<Usage, String>> {
        let Assembly { ptxas, ptx, entry, arch } = self.asks_ptxas.then(|| program.assembly().ok())??;
        let version = self.cache.as_ref().and_then(|_| self.version_of(&ptxas));
        let key = PtxCacheKey::with_generator(version.unwrap_or_default(), entry, &ptx, program.chip);
        let ask = || toolchain::measure(&ptxas, &ptx, entry, arch, &self.cancel);
        Some(PtxCache::remember(version.and(self.cache.as_ref()), &key, ask))
    }

    /// What tells this ptxas from any other, if it is to be asked.
    pub(crate) fn ptxas_version(&self) -> Option<&str> {
        self.version_of(&toolchain::find_ptxas().filter(|_| self.asks_ptxas)?)
    }

    fn version_of(&self, ptxas: &Path) -> Option<&str> {
        self.ptxas_version.get_or_init(|| toolchain::version(ptxas, &self.cancel)).as_deref()
    }
}
