//! One value with everything that a pane or a command shows of a kernel.
//!
//! It serialises to the JSON of `oxiptx-explore report --json`, and displays as that command's text.

mod admission;
mod advice;
mod bank_fix;
#[cfg(feature = "app")]
pub(crate) mod baseline;
mod budget;
mod driver;
mod explorer;
mod findings;
#[cfg(feature = "app")]
pub(crate) mod goal;
pub(crate) mod json;
mod run;
mod sass;
mod text;
pub(crate) mod timeline;
mod timing;
mod trial;
#[cfg(feature = "app")]
mod values;
mod verdict;
pub(crate) mod words;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) use advice::WORTHWHILE;
pub use advice::{ChangeKind, TriedChange};
pub use bank_fix::BankFix;
pub use budget::Budget;
pub(crate) use driver::{Depth, Driver};
pub use explorer::{ExplorerConfig, PtxExplorer};
pub use findings::{Finding, FindingKind};
pub use run::{GlobalAccess, RunReport};
use sass::Assembly;
pub use sass::Sass;

#[cfg(feature = "app")]
pub(crate) use run::measure_banks;
#[cfg(feature = "app")]
pub(crate) use text::banks_text;
#[cfg(feature = "app")]
pub(crate) use text::text_of_all;
#[cfg(feature = "app")]
pub(crate) use trial::assume_banks;
#[cfg(feature = "app")]
pub(crate) use values::LineValues;
pub use verdict::Verdict;

use crate::analysis::bank_conflict::{BankConflictReport, analyze_for_block};
use crate::analysis::occupancy::{BlockResources, Occupancy, analyze_occupancy, tmem};
use crate::analysis::register_pressure::{RegisterPressureReport, SpillRisk, analyze_registers, bounded_threads};
use crate::analysis::schedule::{KernelEstimate, Roofline, ScheduleReport, schedule_after};
use crate::arch::{Card, PORTABLE_CLUSTER_BLOCKS, SmVersion, TMEM_COLUMNS};
use crate::ir::{Operand, PtxFunction, StatementKind, reachable};
use crate::isa::op;
use crate::spec::{Problem, Program, SourceMap};
use crate::templates::LaunchGuide;
pub use crate::toolchain::SassLine;
use crate::toolchain::{self, Usage};

/// What is known of one kernel on one chip.
#[derive(Debug, Clone)]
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
    /// What limits the kernel, and what to change.
    pub verdict: Verdict,
    /// The lines that are worth a look, the gravest first.
    pub findings: Vec<Finding>,
    /// Register pressure.
    pub registers: Registers,
    /// The bytes of shared memory in a block, static and dynamic.
    pub shared_bytes: u64,
    /// Whether dynamic shared memory comes on top of that, in a size that no launch gives.
    pub has_unsized_shared: bool,
    /// Whether only a run can tell how much tensor memory a block takes. The occupancy then assumes all of it.
    pub has_unsized_tmem: bool,
    /// With ptxas's registers if it was asked, and otherwise the estimate. `None` if the block's size is unknown.
    pub occupancy: Option<Occupancy>,
    /// Bank conflicts.
    pub banks: BankConflictReport,
    /// The setting of a template that mends them, after [`Report::find_bank_fix`].
    pub bank_fix: Option<BankFix>,
    /// The schedule.
    pub schedule: ScheduleReport,
    /// What a run showed, after [`Report::run_sample`].
    pub run: Option<RunReport>,
    /// How busy the launch keeps each part of the card, if there is an estimate.
    pub roofline: Option<Roofline>,
    /// How long the launch would take, after [`Report::run_sample`], if its blocks fit on an SM and show no fault.
    pub estimate: Option<KernelEstimate>,
    /// The changes that were tried on the model of time, the most useful first.
    pub tried: Vec<TriedChange>,
    /// Why a launch that may well be right has no estimate.
    pub not_timed: Option<String>,
    /// Why the kernel could not be run.
    pub not_run: Option<String>,
    /// What the figures leave out.
    pub notes: Vec<String>,
    /// What is wrong or doubtful in a PTX or CUDA file.
    pub diagnostics: Vec<Problem>,
    pub(crate) source_map: Arc<SourceMap>,
    /// Why the block is what it is taken to be, if it was read off the source.
    pub(crate) assumed_block: Option<String>,
    timing: Option<timing::Timing>,
    card: Card,
    /// With their lines.
    ptxas_notes: Vec<(u32, String)>,
}

/// Our figures for the registers, and those of ptxas if it was asked.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Registers {
    /// From the PTX.
    pub pressure: RegisterPressureReport,
    /// The registers that ptxas uses.
    pub ptxas: Option<u32>,
    /// The bytes of spill stores that ptxas reports.
    pub ptxas_spill_bytes: Option<u32>,
    /// Why ptxas gave no figure, if it was found and asked.
    pub ptxas_error: Option<String>,
}

impl Registers {
    /// The registers' worth of values that go to local memory: by ptxas's word, or else if that is likely.
    fn spilled(&self) -> u32 {
        let excess = self.pressure.needed.saturating_sub(self.pressure.limit);
        let estimate = if self.pressure.spills == SpillRisk::Likely { excess } else { 0 };
        self.ptxas_spill_bytes.map_or(estimate, |bytes| bytes.div_ceil(4))
    }
}

impl Report {
    /// The figures that follow from the code alone.
    pub fn new(program: &Program) -> Self {
        let nothing = PtxFunction::default();
        let function = program.function().unwrap_or(&nothing);
        let (shape, banks) = (program.shape(), banks(program));
        let shared_bytes = program.shared_bytes();
        let cluster_blocks = shape.cluster.into_iter().flatten().fold(1, u32::saturating_mul);
        let pressure = analyze_registers(&program.module, function, program.chip);
        let threads =
            shape.block.map(|extents| extents.into_iter().fold(1, u32::saturating_mul)).or(bounded_threads(function));
        let functions = reachable(&program.module.functions_by_name(), function);
        let tmem_columns = tmem::columns(&functions);
        let block = threads.map(|threads| {
            let own = BlockResources::new(threads, pressure.estimate, shared_bytes);
            BlockResources {
                barriers: functions.iter().map(|function| own.with_barriers_of(function).barriers).max().unwrap_or(0),
                tmem_columns: tmem_columns.unwrap_or(TMEM_COLUMNS),
                cluster_blocks,
                ..own
            }
        });
        let mut report = Self {
            target: program.module.target.to_string(),
            chip: program.chip.plain(),
            entry: function.name.clone(),
            launch: program.guide.clone(),
            verdict: Verdict::default(),
            notes: shape
                .assumption
                .iter()
                .cloned()
                .chain(notes(program, function, &pressure, cluster_blocks))
                .collect(),
            assumed_block: shape.assumption,
            registers: Registers { pressure, ..Registers::default() },
            shared_bytes,
            has_unsized_shared: shape.dynamic_shared.is_none() && functions.iter().copied().any(uses_dynamic_shared),
            has_unsized_tmem: tmem_columns.is_none(),
            occupancy: block.map(|block| analyze_occupancy(program.chip, block).on(program.card)),
            schedule: schedule_after(function, (program.chip, program.card), &banks, None),
            banks,
            bank_fix: None,
            run: None,
            roofline: None,
            estimate: None,
            not_run: None,
            diagnostics: program.diagnostics(),
            findings: Vec::new(),
            source_map: Arc::new(program.source_map()),
            timing: None,
            tried: Vec::new(),
            card: program.card,
            not_timed: None,
            ptxas_notes: Vec::new(),
        };
        report.conclude();
        report
    }

    /// Adds the registers and spills that ptxas reports. Returns false, and adds nothing, if ptxas is not installed.
    pub fn ask_ptxas(&mut self, program: &Program, cancel: &AtomicBool) -> bool {
        let Ok(Assembly { ptxas, ptx, entry, arch }) = program.assembly() else { return false };
        self.set_ptxas(program, toolchain::measure(&ptxas, &ptx, entry, arch, cancel), cancel);
        true
    }

    /// Takes ptxas's answer, and works out again what rests on it.
    pub(crate) fn set_ptxas(&mut self, program: &Program, answer: Result<Usage, String>, cancel: &AtomicBool) {
        let resident =
            |report: &Self| (report.occupancy.as_ref().map(|it| it.blocks_per_sm), report.registers.spilled());
        let before = resident(self);
        match answer {
            Ok(Usage { registers, spill_bytes, notes }) => {
                (self.registers.ptxas, self.registers.ptxas_spill_bytes) = (Some(registers), Some(spill_bytes));
                self.ptxas_notes = program.place_notes(notes);
                self.change_block(|block| block.registers = registers);
            }
            Err(message) => self.registers.ptxas_error = Some(message),
        }
        if let Some(refusal) = self.refusal(program).filter(|_| self.run.is_some()) {
            (self.run, self.not_run) = (None, Some(refusal.to_string()));
            self.drop_timing();
        }
        if resident(self) == before { self.conclude() } else { self.retime(program, cancel) }
    }

    /// Takes the columns of tensor memory that a run's blocks held.
    fn settle_tmem(&mut self, columns: u32) {
        if columns > 0 {
            self.has_unsized_tmem = false;
            self.change_block(|block| block.tmem_columns = columns);
        }
    }

    fn change_block(&mut self, change: impl FnOnce(&mut BlockResources)) {
        if let Some(occupancy) = &mut self.occupancy {
            change(&mut occupancy.block);
            *occupancy = analyze_occupancy(self.chip, occupancy.block).on(self.card);
        }
    }

    /// The figures that follow from the others.
    fn conclude(&mut self) {
        (self.verdict, self.findings) = (self.judge(), self.find());
    }
}

fn uses_dynamic_shared(function: &PtxFunction) -> bool {
    let operands = function.operations().flat_map(|operation| operation.operands());
    operands.filter_map(Operand::leaf_variable).any(|variable| variable.is_dynamic_shared())
}

/// The conflicts that follow from the code, in the kernel and in the functions that it calls.
pub(crate) fn banks(program: &Program) -> BankConflictReport {
    let Some(kernel) = program.function() else { return BankConflictReport::default() };
    let (shape, mut all) = (program.shape(), BankConflictReport::default());
    for function in reachable(&program.module.functions_by_name(), kernel) {
        let report = analyze_for_block(function, shape.block);
        all.accesses.extend(report.accesses);
        all.assumptions.extend(report.assumptions);
        all.advice.extend(report.advice);
    }
    all.accesses.sort_by_key(|access| access.line);
    all.assumptions.dedup();
    all.assumptions.extend(shape.assumption.filter(|_| !all.accesses.is_empty()));
    all
}

fn notes(
    program: &Program,
    function: &PtxFunction,
    pressure: &RegisterPressureReport,
    cluster_blocks: u32,
) -> Vec<String> {
    let unrecognised =
        function.body.iter().filter(|statement| matches!(statement.kind, StatementKind::Unrecognised(_)));
    let calls = function.operations().any(|operation| operation.opcode().is(op::CALL));
    let kernels = program.module.kernels().count();
    let notes = [
        pressure.is_partial.then(|| "too many values to follow: the live registers are lower bounds".to_owned()),
        (unrecognised.count() > 0)
            .then(|| "instructions that are not understood are missing from the banks and the schedule".to_owned()),
        calls.then(|| "the live registers and the schedule leave out the functions that the kernel calls".to_owned()),
        (cluster_blocks > PORTABLE_CLUSTER_BLOCKS).then(|| {
            "a cluster of over 8 blocks needs cudaFuncAttributeNonPortableClusterSizeAllowed, and not every card has room"
                .to_owned()
        }),
        (kernels > 1 && program.entry.is_none())
            .then(|| format!("this is the first of {kernels} kernels; `entry` names another")),
    ];
    notes.into_iter().flatten().collect()
}
