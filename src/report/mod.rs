//! One value with everything that a pane or a command shows of a kernel.
//!
//! It serialises to the JSON of `oxiptx-explore report --json`, and displays as that command's text.

mod run;
mod text;
#[cfg(feature = "app")]
mod values;

use std::sync::atomic::AtomicBool;

pub use run::{GlobalAccess, RunReport};
use serde::Serialize;
#[cfg(feature = "app")]
pub(crate) use {
    run::measure_banks,
    text::{bank_headline, banks_text, block_headline, block_title, register_headline, stall_cause},
    values::LineValues,
};

use crate::analysis::bank_conflict::{BankConflictReport, analyze_for_block};
use crate::analysis::register_pressure::{RegisterPressureReport, analyze_registers};
use crate::analysis::schedule::{ScheduleReport, analyze_schedule};
use crate::arch::{SmVersion, Variant};
use crate::ir::{DirectiveKind, PtxFunction, StatementKind, reachable};
use crate::spec::{Problem, Program};
use crate::templates::LaunchGuide;
use crate::toolchain;

/// What is known of one kernel on one chip.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The module's `.target`.
    pub target: String,
    /// The chip that the figures are for.
    pub chip: SmVersion,
    /// The kernel's name. Empty if the module has no function.
    pub entry: String,
    /// How to launch a template's kernel.
    pub launch: Option<LaunchGuide>,
    /// Register pressure.
    pub registers: Registers,
    /// The bytes of shared memory in a block, static and dynamic.
    pub shared_bytes: u64,
    /// Whether dynamic shared memory comes on top of that, in a size that no launch gives.
    pub has_unsized_shared: bool,
    /// Bank conflicts.
    pub banks: BankConflictReport,
    /// The schedule.
    pub schedule: ScheduleReport,
    /// What a run showed, after [`Report::run_sample`].
    pub run: Option<RunReport>,
    /// Why that could not run the kernel.
    pub not_run: Option<String>,
    /// What the figures leave out.
    pub notes: Vec<String>,
    /// What is wrong or doubtful in a PTX file.
    pub diagnostics: Vec<Problem>,
}

/// Our figures for the registers, and those of ptxas if it was asked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Registers {
    /// From the PTX.
    #[serde(flatten)]
    pub pressure: RegisterPressureReport,
    /// The registers that ptxas uses.
    pub ptxas: Option<u32>,
    /// The bytes of spill stores that ptxas reports.
    pub ptxas_spill_bytes: Option<u32>,
    /// Why ptxas gave no figure, if it was found and asked.
    pub ptxas_error: Option<String>,
}

impl Report {
    /// The figures that follow from the code alone.
    pub fn new(program: &Program) -> Self {
        let nothing = PtxFunction::default();
        let function = program.function().unwrap_or(&nothing);
        let banks = banks(program);
        let dynamic_shared = program.given_launch().map(|launch| launch.dynamic_shared);
        let dynamic_shared = dynamic_shared.or(program.guide.as_ref().map(|guide| guide.dynamic_shared)).unwrap_or(0);
        Self {
            target: program.module.target.to_string(),
            chip: program.chip.plain(),
            entry: function.name.clone(),
            launch: program.guide.clone(),
            registers: Registers {
                pressure: analyze_registers(&program.module, function, program.chip),
                ..Registers::default()
            },
            shared_bytes: program.module.static_shared_bytes(function).saturating_add(dynamic_shared.into()),
            has_unsized_shared: !program.has_launch()
                && program.module.variables().any(|variable| variable.is_dynamic_shared()),
            schedule: schedule(program, &banks),
            banks,
            run: None,
            not_run: None,
            notes: notes(program, function),
            diagnostics: program.problems.clone(),
        }
    }

    /// Adds the registers and spills that ptxas reports. Returns false, and adds nothing, if ptxas is not installed.
    pub fn ask_ptxas(&mut self, program: &Program, cancel: &AtomicBool) -> bool {
        let runs_here = program.module.target.runs_on(program.chip);
        let has_kernel = program.function().is_some_and(|function| function.is_kernel);
        let Some(ptxas) = toolchain::find_ptxas().filter(|_| has_kernel && runs_here && !program.has_errors()) else {
            return false;
        };
        let target = program.module.target;
        let arch = if target.variant == Variant::Plain { program.chip.target() } else { target };
        match toolchain::measure(&ptxas, &crate::emit_module(&program.module), &self.entry, arch, cancel) {
            Ok(usage) => {
                (self.registers.ptxas, self.registers.ptxas_spill_bytes) =
                    (Some(usage.registers), Some(usage.spill_bytes))
            }
            Err(message) => self.registers.ptxas_error = Some(message),
        }
        true
    }
}

/// The conflicts that follow from the code, in the kernel and in the functions that it calls.
pub(crate) fn banks(program: &Program) -> BankConflictReport {
    let Some(kernel) = program.function() else { return BankConflictReport::default() };
    let block = program.given_launch().map(|launch| launch.block).or(kernel.extents(DirectiveKind::RequiredThreads));
    let mut all = BankConflictReport::default();
    for function in reachable(&program.module.functions_by_name(), kernel) {
        let report = analyze_for_block(function, block);
        all.accesses.extend(report.accesses);
        all.assumptions.extend(report.assumptions);
        all.advice.extend(report.advice);
    }
    all.accesses.sort_by_key(|access| access.line);
    all.assumptions.dedup();
    all
}

fn schedule(program: &Program, banks: &BankConflictReport) -> ScheduleReport {
    program.function().map_or_else(ScheduleReport::default, |function| analyze_schedule(function, program.chip, banks))
}

fn notes(program: &Program, function: &PtxFunction) -> Vec<String> {
    let unrecognised =
        function.body.iter().filter(|statement| matches!(statement.kind, StatementKind::Unrecognised(_)));
    let calls = function.operations().any(|operation| operation.opcode().family() == "call");
    let kernels = program.module.kernels().count();
    let notes = [
        (unrecognised.count() > 0)
            .then(|| "instructions that are not understood are missing from the banks and the schedule".to_owned()),
        calls.then(|| "the registers and the schedule leave out the functions that the kernel calls".to_owned()),
        (kernels > 1 && program.entry.is_none())
            .then(|| format!("this is the first of {kernels} kernels; `entry` names another")),
    ];
    notes.into_iter().flatten().collect()
}
