//! One value with everything that a pane or a command shows of a kernel.
//!
//! It serialises to the JSON of `oxiptx-explore report --json`, and displays as that command's text.

mod text;

use std::sync::atomic::AtomicBool;

use serde::Serialize;
#[cfg(feature = "app")]
pub(crate) use text::{bank_headline, block_headline, block_title, register_headline, stall_cause};

use crate::analysis::bank_conflict::{BankConflictReport, analyze_for_block};
use crate::analysis::register_pressure::{RegisterPressureReport, analyze_register_pressure};
use crate::analysis::schedule::{ScheduleReport, analyze_schedule};
use crate::arch::{SmVersion, Variant};
use crate::ir::{DirectiveKind, PtxFunction, StatementKind};
use crate::spec::{Problem, Program};
use crate::templates::LaunchGuide;
use crate::toolchain;

/// What is known of one kernel on one chip.
#[derive(Debug, Clone, PartialEq, Serialize)]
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
    /// Bank conflicts.
    pub banks: BankConflictReport,
    /// The schedule.
    pub schedule: ScheduleReport,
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
        let banks = analyze_for_block(function, function.extents(DirectiveKind::RequiredThreads));
        let dynamic_shared = program.guide.as_ref().map_or(0, |guide| guide.dynamic_shared);
        Self {
            target: program.module.target.to_string(),
            chip: program.chip.plain(),
            entry: function.name.clone(),
            launch: program.guide.clone(),
            registers: Registers { pressure: analyze_register_pressure(function), ..Registers::default() },
            shared_bytes: program.module.static_shared_bytes(function).saturating_add(dynamic_shared.into()),
            schedule: analyze_schedule(function, program.chip, &banks),
            banks,
            notes: notes(program, function),
            diagnostics: program.problems.clone(),
        }
    }

    /// Adds the registers and spills that ptxas reports. Returns false, and adds nothing, if ptxas is not installed.
    pub fn ask_ptxas(&mut self, program: &Program, cancel: &AtomicBool) -> bool {
        let has_kernel = program.function().is_some_and(|function| function.is_kernel);
        let Some(ptxas) = toolchain::find_ptxas().filter(|_| has_kernel && !program.has_errors()) else { return false };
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

fn notes(program: &Program, function: &PtxFunction) -> Vec<String> {
    let unrecognised =
        function.body.iter().filter(|statement| matches!(statement.kind, StatementKind::Unrecognised(_)));
    let calls = function.operations().any(|operation| operation.opcode().family() == "call");
    let kernels = program.module.kernels().count();
    let unsized_shared =
        program.guide.is_none() && program.module.variables().any(|variable| variable.is_dynamic_shared());
    let notes = [
        (unrecognised.count() > 0)
            .then(|| "instructions that are not understood are missing from the banks and the schedule".to_owned()),
        calls.then(|| "the registers and the schedule leave out the functions that the kernel calls".to_owned()),
        (kernels > 1 && program.entry.is_none())
            .then(|| format!("this is the first of {kernels} kernels; `entry` names another")),
        unsized_shared.then(|| "dynamic shared memory is sized at launch, and not counted".to_owned()),
    ];
    notes.into_iter().flatten().collect()
}
