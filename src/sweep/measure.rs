//! The figures of one kernel.

use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::SweepOptions;
use crate::analysis::occupancy::{BlockResources, analyze_occupancy, limiter_names};
use crate::cache::{PtxCache, PtxCacheKey};
use crate::report::Report;
use crate::sim::{GpuRun, Outcome};
use crate::spec::settings::Parameters;
use crate::spec::{Effort, Program};

/// Runs on the card after the first, whose median counts.
const TIMED_RUNS: usize = 9;

/// What a sweep finds out about one kernel. `None` means unknown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Figures {
    /// The module's `.target`.
    pub target: String,
    /// The registers of each thread: those of ptxas if `spill_bytes` is known, and otherwise an estimate.
    pub registers: u32,
    /// The spill stores that ptxas reports.
    pub spill_bytes: Option<u32>,
    /// The shared memory of a block.
    pub shared_bytes: u64,
    /// Resident blocks.
    pub blocks_per_sm: Option<u32>,
    /// Resident warps as a share of the SM's slots.
    pub occupancy: Option<f64>,
    /// What keeps more blocks out.
    pub limiter: Option<String>,
    /// The worst bank conflict; 1 is none.
    pub conflict_ways: Option<u32>,
    /// An estimate of the cycles that the whole launch takes.
    pub cycles: Option<u64>,
    /// The same as time, which can be compared between chips.
    pub estimated_microseconds: Option<f64>,
    /// What that estimate is bound by.
    pub bound: Option<String>,
    /// The time on a card.
    pub measured_microseconds: Option<f64>,
}

impl Figures {
    /// Lower is better, and each figure counts only among rows that agree in those before it.
    pub(super) fn order(&self) -> [f64; 5] {
        let unknown = f64::MAX;
        [
            self.measured_microseconds.unwrap_or(unknown),
            self.estimated_microseconds.unwrap_or(unknown),
            self.conflict_ways.map_or(unknown, f64::from),
            -self.occupancy.unwrap_or(0.0),
            self.registers.into(),
        ]
    }
}

pub(crate) struct Meter<'a> {
    options: &'a SweepOptions,
    /// What ptxas says of itself, if it is to be asked.
    ptxas: Option<String>,
    /// Two kernels on the card at once would spoil each other's time.
    card: Mutex<()>,
}

impl<'a> Meter<'a> {
    pub(crate) fn new(options: &'a SweepOptions) -> Self {
        let ptxas = crate::toolchain::find_ptxas().filter(|_| options.ptxas).and_then(|path| {
            let answer = Command::new(&path).arg("--version").stdin(Stdio::null()).output().ok()?;
            Some(format!("{} {}", path.display(), String::from_utf8_lossy(&answer.stdout)))
        });
        Self { options, ptxas, card: Mutex::new(()) }
    }

    /// The error says why the kernel is of no use. `parameters` are those of a template, which settle its launch.
    pub(crate) fn figures(&self, program: &Program, parameters: Option<&Parameters>) -> Result<Figures, String> {
        // A PTX file's launch comes from further files, so only what ptxas says of it is kept.
        let cache = self.options.cache.as_ref().filter(|_| parameters.is_some());
        let values: Option<Vec<_>> = parameters.map(|all| all.values.iter().map(|(_, value)| value).collect());
        let key = PtxCacheKey::new("figures", &(&program.ptx, values, &self.ptxas), program.chip);
        let mut figures = PtxCache::remember(cache, &key, || self.analyse(program))?;
        if self.options.gpu {
            figures.measured_microseconds = Some(self.time_on_card(program)?);
        }
        Ok(figures)
    }

    fn ask_ptxas(&self, version: &str, program: &Program, report: &mut Report) -> Result<(), String> {
        let key = PtxCacheKey::with_generator(version, &report.entry, &program.ptx, program.chip);
        let (registers, spill_bytes) = PtxCache::remember(self.options.cache.as_ref(), &key, || {
            report.ask_ptxas(program, &self.options.cancel);
            let answer = &report.registers;
            answer.ptxas_error.clone().map_or(Ok((answer.ptxas, answer.ptxas_spill_bytes)), Err)
        })?;
        (report.registers.ptxas, report.registers.ptxas_spill_bytes) = (registers, spill_bytes);
        Ok(())
    }

    fn analyse(&self, program: &Program) -> Result<Figures, String> {
        if !program.module.target.runs_on(program.chip) {
            return Err(format!("code for {} does not run on {}", program.module.target, program.chip.plain()));
        }
        let mut report = Report::new(program);
        if let Some(version) = &self.ptxas {
            self.ask_ptxas(version, program, &mut report)?;
        }
        if program.has_launch() {
            report.run_sample(program, &self.options.cancel);
        }
        if let Some(run) = report.run.as_ref().filter(|run| run.outcome == Outcome::Failed) {
            return Err(format!("its run {}", run.summary));
        }
        let registers = report.registers.ptxas.unwrap_or(report.registers.pressure.estimate);
        let threads = report.run.as_ref().map(|run| 32 * run.warps_per_block);
        let occupancy =
            threads.map(|it| analyze_occupancy(program.chip, BlockResources::new(it, registers, report.shared_bytes)));
        if self.options.cancel.load(Ordering::Relaxed) {
            return Err("cancelled".into());
        }
        Ok(Figures {
            registers,
            spill_bytes: report.registers.ptxas_spill_bytes,
            shared_bytes: report.shared_bytes,
            blocks_per_sm: occupancy.as_ref().map(|it| it.blocks_per_sm),
            occupancy: occupancy.as_ref().map(|it| it.fraction),
            limiter: occupancy.as_ref().map(|it| limiter_names(&it.limiter)),
            conflict_ways: report.banks.worst_ways(),
            cycles: None,
            estimated_microseconds: None,
            bound: None,
            measured_microseconds: None,
            target: report.target,
        })
    }

    fn time_on_card(&self, program: &Program) -> Result<f64, String> {
        let launch =
            program.launch(Effort::Live).or_else(|_| program.launch(Effort::Full)).map_err(|it| it.summary())?;
        let (ptx, _alone) =
            (crate::emit_module(&program.module), self.card.lock().unwrap_or_else(PoisonError::into_inner));
        let run = GpuRun::timed(&ptx, &program.module, program.entry.as_deref(), &launch, TIMED_RUNS);
        match run.map_err(|problem| problem.summary())? {
            run if run.passed() => Ok(run.time.as_secs_f64() * 1e6),
            run => Err(format!("on the card, {} values came out wrong", run.mismatch_count)),
        }
    }
}
