//! What a trial launch may add to a report: nothing that would blame the kernel, clear it, or time it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::run::measure_banks;
use super::{Report, RunReport};
use crate::analysis::bank_conflict::{BankConflict, BankConflictReport, Basis};
use crate::error::Diagnostic;
use crate::sim::{self, Outcome, Run, RunOptions};
use crate::spec::{Program, Trial};

impl Trial {
    pub(crate) fn run(&self, program: &Program, options: &RunOptions) -> Result<Run, Diagnostic> {
        let mut options = options.clone();
        options.chip.get_or_insert(program.chip);
        // A guessed size may make a loop endless.
        options.budget = RunOptions::sample(0, &Arc::default()).budget;
        self.obstacle.clone().map_or_else(|| sim::run(&program.module, Some(&self.entry), &self.launch, &options), Err)
    }
}

impl RunReport {
    pub(crate) fn of_trial(program: &Program, trial: &Trial, run: &Run) -> Self {
        let mut report = Self::new(program, &trial.launch, run);
        let doubt = report.fault.take();
        let found = match (&doubt, run.outcome) {
            (Some(fault), _) => format!("possible {} at line {}", fault.kind.words(), fault.line),
            (_, Outcome::Unfinished | Outcome::Cancelled) => "it did not finish".to_owned(),
            _ => "no fault; nothing was compared".to_owned(),
        };
        let warnings =
            doubt.iter().map(ToString::to_string).chain(trial.remarks.iter().cloned()).chain(report.warnings);
        Self {
            passed: false,
            outcome: if matches!(run.outcome, Outcome::Passed | Outcome::Failed) {
                Outcome::Partial
            } else {
                run.outcome
            },
            summary: format!("assumed launch: {found}"),
            warnings: warnings.map(|warning| format!("in the assumed launch, {warning}")).collect(),
            assumed: Some(trial.assumed.clone()),
            doubt,
            ..report
        }
    }
}

/// Fills in only the conflicts that do not follow from the code.
pub(crate) fn assume_banks(banks: &mut BankConflictReport, program: &Program, run: &Run) {
    let mut measured = banks.clone();
    measure_banks(&mut measured, program, run, true);
    for access in banks.accesses.iter_mut().filter(|access| access.basis == Basis::Unknown) {
        let place =
            measured.accesses.binary_search_by_key(&(access.line, access.statement), |it| (it.line, it.statement));
        if let Some(found) = place.ok().map(|place| &measured.accesses[place]).filter(|it| it.basis == Basis::Run) {
            *access = BankConflict { basis: Basis::Assumed, ..found.clone() };
        }
    }
}

impl Report {
    pub(crate) fn is_trial(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.assumed.is_some())
    }

    pub(super) fn run_trial(&mut self, program: &Program, cancel: &Arc<AtomicBool>) -> Option<Run> {
        let outcome = program.trial(cancel).and_then(|trial| {
            let run = trial.run(program, &RunOptions::sample(u64::MAX, cancel))?;
            assume_banks(&mut self.banks, program, &run);
            self.run = Some(RunReport::of_trial(program, &trial, &run));
            self.conclude();
            Ok(run)
        });
        outcome.map_err(|problem| self.not_run = Some(problem.to_string())).ok()
    }
}
