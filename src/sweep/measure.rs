//! The figures of one kernel.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::SweepOptions;
use crate::analysis::occupancy::{Limiter, Occupancy, limiter_names};
use crate::cache::{PtxCache, PtxCacheKey};
use crate::gpu::GpuRun;
use crate::report::{Depth, Driver};
use crate::sim::Outcome;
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
    /// The blocks in the grid.
    pub blocks: Option<u64>,
    /// Resident blocks.
    pub blocks_per_sm: Option<u32>,
    /// Resident warps as a share of the card's slots.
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
    /// The card that it assumes. For a chip without published figures that is a relative.
    pub card: Option<String>,
    /// The share of the card's SMs that get a block.
    pub sms_used: Option<f64>,
    /// Why a launch could not be simulated, and so has no estimate.
    pub not_run: Option<String>,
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
    driver: Driver,
    /// Two kernels on the card at once would spoil each other's time.
    card: Mutex<()>,
}

impl<'a> Meter<'a> {
    pub(crate) fn new(options: &'a SweepOptions) -> Self {
        let (cache, cancel) = (options.cache.clone(), options.cancel.clone());
        let driver =
            Driver { runs: true, depth: Depth::Brief, asks_ptxas: options.ptxas, cache, cancel, ..Driver::default() };
        Self { options, driver, card: Mutex::new(()) }
    }

    /// The error says why the kernel is of no use. A template's `parameters` settle its launch.
    pub(crate) fn figures(&self, program: &Program, parameters: Option<&Parameters>) -> Result<Figures, String> {
        // A PTX file's launch comes from further files, so only what ptxas says of it is kept.
        let cache = self.options.cache.as_ref().filter(|_| parameters.is_some_and(|it| it.language.is_none()));
        let values: Option<Vec<_>> = parameters.map(|all| all.values.iter().map(|(_, value)| value).collect());
        let key = PtxCacheKey::new(
            "figures",
            &(&program.ptx, values, self.driver.ptxas_version(), format!("{:?}", program.card)),
            program.chip,
        );
        let mut figures = PtxCache::remember(cache, &key, || self.analyse(program))?;
        if self.options.gpu {
            figures.measured_microseconds = Some(self.time_on_card(program)?);
        }
        Ok(figures)
    }

    fn analyse(&self, program: &Program) -> Result<Figures, String> {
        if !program.module.target.runs_on(program.chip) {
            return Err(format!("code for {} does not run on {}", program.module.target, program.chip.plain()));
        }
        let (report, _) = self.driver.report(program, None, |_| {});
        report.registers.ptxas_error.clone().map_or(Ok(()), Err)?;
        let is_certain = |it: &&Occupancy| report.registers.ptxas.is_some() || it.limiter != [Limiter::Registers];
        if let Some(occupancy) = report.occupancy.as_ref().filter(|it| it.blocks_per_sm == 0).filter(is_certain) {
            return Err(occupancy.to_string());
        }

        if let Some(run) = report.run.as_ref().filter(|run| run.outcome == Outcome::Failed) {
            return Err(format!("its run {}", run.summary));
        } else if self.driver.is_cancelled() {
            // Figures that lack their run must not get into the cache.
            return Err("cancelled".into());
        }
        let (occupancy, estimate, banks) = (report.occupancy.as_ref(), report.estimate.as_ref(), &report.banks);

        let worst = banks.worst_ways().unwrap_or(1);
        Ok(Figures {
            target: report.target.clone(),
            registers: report.registers.ptxas.unwrap_or(report.registers.pressure.estimate),
            spill_bytes: report.registers.ptxas_spill_bytes,
            shared_bytes: report.shared_bytes,
            blocks: report.run.as_ref().map(|run| run.blocks_total).or(report.timed_blocks()),
            blocks_per_sm: occupancy.map(|it| it.blocks_per_sm),
            occupancy: occupancy.map(Occupancy::card_fraction),
            limiter: occupancy.map(|it| limiter_names(&it.limiter)),
            conflict_ways: (worst > 1 || banks.unknown() == 0).then_some(worst),
            cycles: estimate.map(|it| it.cycles),
            estimated_microseconds: estimate.map(|it| it.microseconds),
            bound: estimate.map(|it| it.bound.name().to_owned()),
            card: estimate.map(|it| it.card_title()),
            sms_used: estimate.map(|it| f64::from(it.busy_sms) / f64::from(it.sms)),
            not_run: report.not_timed.clone().or(report.not_run.clone()).filter(|_| estimate.is_none()),
            measured_microseconds: None,
        })
    }

    fn time_on_card(&self, program: &Program) -> Result<f64, String> {
        let launch =
            program.launch(Effort::Live).or_else(|_| program.launch(Effort::Full)).map_err(|it| it.summary())?;
        let (ptx, _alone) =
            (crate::emit::emit_module(&program.module), self.card.lock().unwrap_or_else(PoisonError::into_inner));
        let run = GpuRun::timed(&ptx, &program.module, program.entry.as_deref(), &launch, TIMED_RUNS);
        match run.map_err(|problem| problem.summary())? {
            run if run.passed() => Ok(run.time.as_secs_f64() * 1e6),
            run => Err(format!("on the card, {} values came out wrong", run.mismatch_count)),
        }
    }
}
