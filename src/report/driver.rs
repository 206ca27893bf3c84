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

/// Which stages to take. By default there is only the static one.
#[derive(Default)]
pub(crate) struct Driver {
    /// Whether to run a sample of the launch.
    pub(crate) runs: bool,
    /// Whether to run a trial launch, if there is no other.
    pub(crate) tries: bool,
    pub(crate) asks_ptxas: bool,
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
    /// `origin`, from which the program was loaded, other layouts are tried against its bank conflicts.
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
            let is_kernel = program.function().is_some_and(|function| function.is_kernel);
            let runs = !program.has_errors() && if program.has_launch() { self.runs } else { self.tries && is_kernel };
            let how = if program.has_launch() { Report::run_sample } else { Report::run_trial };
            run = runs.then(|| how(report, program, &self.cancel)).flatten();
            runs
        });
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
        let run = run.filter(|_| report.run.is_some());
        (report, run)
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    fn add_ptxas(&self, report: &mut Report, program: &Program) -> bool {
        self.ask_ptxas(program).map(|answer| report.set_ptxas(program, answer)).is_some()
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
