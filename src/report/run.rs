//! What a run showed, in the shape in which it is printed.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Depth, Report};
use crate::analysis::bank_conflict::{BankConflict, BankConflictReport, Basis};
use crate::analysis::schedule::schedule_after;
use crate::arch::WARP_SIZE;
use crate::error::Diagnostic;
use crate::isa::Access;
use crate::launch::{Launch, Mismatch, WrongMap};
use crate::layout::banks::wavefronts;
use crate::sim::{self, Fault, FaultKind, InstructionCounters, Outcome, Run, RunOptions};
use crate::spec::{Effort, Program};
use crate::text::{counted, printable};

/// The [effort](Run::effort) for which a sample is sized: a fraction of a second.
const LIVE_EFFORT: u64 = 3_000_000;
/// The effort at which a sample is given up: a second or so.
const MOST_EFFORT: u64 = 24_000_000;
/// The same where there are many kernels to look at.
const BRIEF_EFFORT: u64 = 500_000;
/// The share of wasted sectors from which on they are worth mending.
const NOTABLE_WASTE: f64 = 0.25;
const FIRST_SAMPLE: u64 = 4;

/// The result of a run on the CPU.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunReport {
    /// Whether every block finished without a fault, and every buffer is as expected.
    pub passed: bool,
    /// How it ended.
    pub outcome: Outcome,
    /// The same in a sentence.
    pub summary: String,
    /// What ended it early.
    pub fault: Option<Fault>,
    /// The first elements that are not as expected.
    pub mismatches: Vec<Mismatch>,
    /// The elements that had an expected value.
    pub expected_elements: u64,
    /// What is legal but probably not meant.
    pub warnings: Vec<String>,
    /// What `printf` wrote.
    pub printed: String,
    /// The blocks that finished.
    pub blocks_run: u64,
    /// The blocks in the grid.
    pub blocks_total: u64,
    /// The warps in a block.
    pub warps_per_block: u32,
    /// Instructions executed, counting each active lane.
    pub thread_instructions: u64,
    /// Instructions executed, counting each warp once.
    pub warp_instructions: u64,
    /// Each instruction that accessed global memory.
    pub global_accesses: Vec<GlobalAccess>,
    /// The bytes of shared memory that `wmma`, bulk copies, `wgmma` and `tcgen05` moved.
    pub shared_tile_bytes: u64,
    /// If the launch was a trial, what it assumed. Such a run never passes or fails: what it finds is in `warnings`.
    pub assumed: Option<String>,
    /// The fault of a trial.
    pub(crate) doubt: Option<Fault>,
    pub(crate) wrong_map: Option<Arc<WrongMap>>,
}

/// How well one instruction's accesses to global memory coalesced.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GlobalAccess {
    /// Its line.
    pub line: u32,
    /// Its name with its modifiers.
    pub opcode: &'static str,
    /// What it does there.
    pub kind: Access,
    /// The 32-byte sectors that it touched.
    pub sectors: u64,
    /// The fewest that could hold the same bytes.
    pub ideal_sectors: u64,
}

impl Program {
    /// Runs its kernel, within the limits of its chip.
    ///
    /// # Errors
    /// As [`sim::run`].
    pub fn run(&self, launch: &Launch, options: &RunOptions) -> Result<Run, Diagnostic> {
        let mut options = options.clone();
        if options.chip.is_none() {
            (options.chip, options.card) = (Some(self.chip), Some(self.card));
        }
        sim::run(&self.module, self.entry.as_deref(), launch, &options)
    }

    /// Pairs each of a run's counters with its instruction.
    fn counted<'a>(
        &'a self,
        run: &'a Run,
    ) -> impl Iterator<Item = (&'a InstructionCounters, &'a crate::ir::Statement)> {
        let functions = self.module.functions_by_name();
        run.instructions.iter().filter_map(move |counters| {
            Some((counters, functions.get(counters.function.as_str())?.body.get(counters.statement)?))
        })
    }
}

impl RunReport {
    pub(crate) fn new(program: &Program, launch: &Launch, run: &Run) -> Self {
        let expected = launch.buffers.iter().filter(|buffer| buffer.expectation.is_some());
        let expected_elements = expected.map(|buffer| buffer.len() as u64).sum();
        let blocks = format!("{} of {}", run.blocks_run, counted(run.blocks_total as usize, "block"));
        let summary = match (run.outcome, &run.fault, expected_elements) {
            (_, Some(fault), _) => format!("failed: {} at line {}", fault.kind.words(), fault.line),
            (Outcome::Failed, ..) => {
                format!("failed: {} of {expected_elements} wrong", counted(run.mismatch_count as usize, "value"))
            }
            (Outcome::Cancelled, ..) => format!("stopped after {blocks}"),
            (Outcome::Unfinished, ..) => {
                "unfinished: it takes too long for a sample; the command `run` goes on".to_owned()
            }
            (Outcome::Partial, _, 0) => format!("a sample of {blocks} had no fault; nothing was compared"),
            (Outcome::Partial, ..) => format!("a sample of {blocks} had no fault, and what it wrote is right"),
            (_, _, 0) => "no fault; there was nothing to compare".to_owned(),
            _ => format!("passed: {} as expected", counted(expected_elements as usize, "value")),
        };
        let global_accesses = program.counted(run).filter_map(|(counters, statement)| {
            let (traffic, opcode) = (counters.global.as_ref()?, statement.operation()?.opcode().name());
            Some(GlobalAccess {
                line: counters.line,
                opcode,
                kind: traffic.access,
                sectors: traffic.sectors,
                ideal_sectors: traffic.ideal,
            })
        });
        Self {
            passed: run.passed(),
            outcome: run.outcome,
            summary,
            fault: run.fault.clone(),
            mismatches: run.mismatches.clone(),
            expected_elements,
            warnings: run.warnings.iter().map(|(line, text)| format!("line {line}: {text}")).collect(),
            printed: run.printed.clone(),
            blocks_run: run.blocks_run,
            blocks_total: run.blocks_total,
            warps_per_block: launch.threads_per_block().div_ceil(WARP_SIZE.into()) as u32,
            thread_instructions: run.thread_instructions,
            warp_instructions: run.warp_instructions,
            global_accesses: global_accesses.collect(),
            assumed: None,
            doubt: None,
            wrong_map: run.wrong_map.clone(),
            shared_tile_bytes: run.instructions.iter().map(|counters| counters.shared_tile_bytes).sum(),
        }
    }

    /// The fault, the mismatches and the warnings, each as a sentence.
    pub(crate) fn findings(&self) -> Vec<String> {
        let (fault, mismatches) =
            (self.fault.iter().map(Fault::to_string), self.mismatches.iter().map(Mismatch::to_string));
        fault.chain(mismatches).chain(self.warnings.iter().map(|warning| format!("warning: {warning}"))).collect()
    }

    /// The sectors that its global accesses touched, over the fewest possible.
    pub(crate) fn sector_ratio(&self) -> Option<f64> {
        let total = |of: fn(&GlobalAccess) -> u64| self.global_accesses.iter().map(of).sum::<u64>() as f64;
        Some(total(|access| access.sectors) / total(|access| access.ideal_sectors)).filter(|ratio| ratio.is_finite())
    }

    pub(super) fn is_scattered(&self) -> bool {
        self.sector_ratio() >= Some(1.0 + NOTABLE_WASTE)
    }

    /// Such as "73728 global sectors: loads ideal, stores 8.0x the ideal".
    pub(crate) fn coalescing(&self) -> String {
        let total = |kind| {
            let accesses = self.global_accesses.iter().filter(|access| access.kind == kind);
            (kind, accesses.fold([0; 2], |[sectors, ideal], it| [sectors + it.sectors, ideal + it.ideal_sectors]))
        };
        let kinds = [Access::Load, Access::Store, Access::Atomic].map(total);
        let words = kinds.iter().filter(|(_, [_, ideal])| *ideal > 0).map(|&(kind, [sectors, ideal])| {
            let ratio = sectors as f64 / ideal as f64;
            let waste = format!("{ratio:.*}x the ", 1 + usize::from(ratio < 2.0));
            format!("{}s {}ideal", kind.name(), if sectors > ideal { &waste } else { "" })
        });
        match kinds.iter().map(|(_, [sectors, _])| *sectors as usize).sum() {
            0 => "no global sectors counted".to_owned(),
            sectors if kinds.iter().all(|(_, [sectors, ideal])| sectors <= ideal) => {
                format!("{}: all ideal", counted(sectors, "global sector"))
            }
            sectors => format!("{}: {}", counted(sectors, "global sector"), words.collect::<Vec<_>>().join(", ")),
        }
    }

    /// The accesses that touch more sectors than they must, those that waste the most first.
    pub(crate) fn wasteful_accesses(&self) -> Vec<&GlobalAccess> {
        let mut wasteful: Vec<_> =
            self.global_accesses.iter().filter(|access| access.sectors > access.ideal_sectors).collect();
        wasteful.sort_by_key(|access| std::cmp::Reverse(access.sectors - access.ideal_sectors));
        wasteful
    }
}

impl fmt::Display for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Run on the CPU: {}", self.summary)?;
        self.assumed.iter().try_for_each(|assumed| writeln!(f, "  assumed: {}", printable(assumed)))?;
        self.findings().iter().try_for_each(|finding| writeln!(f, "  {}", printable(finding)))?;
        // The list has all of a few.
        self.wrong_map.iter().filter(|_| self.mismatches.len() > 8).try_for_each(|map| write!(f, "{map}"))?;
        writeln!(
            f,
            "  {} warp instructions, {} thread instructions",
            self.warp_instructions, self.thread_instructions
        )?;
        if self.shared_tile_bytes > 0 {
            writeln!(f, "  {} bytes of shared memory moved as tiles", self.shared_tile_bytes)?;
        }
        writeln!(f, "  {}", self.coalescing())?;
        self.wasteful_accesses().into_iter().take(5).try_for_each(|access| {
            writeln!(
                f,
                "  line {:<5} {} sectors for {}  {}",
                access.line, access.sectors, access.ideal_sectors, access.opcode
            )
        })
    }
}

/// Replaces what was derived by what `run` measured. What it did not reach keeps its derived figure only if asked to.
pub(crate) fn measure_banks(banks: &mut BankConflictReport, program: &Program, run: &Run, keep_derived: bool) {
    let place = |access: &BankConflict| (access.line, access.statement);
    let mut accesses: std::collections::BTreeMap<_, _> =
        banks.accesses.drain(..).map(|access| (place(&access), access)).collect();
    for (counters, statement) in program.counted(run) {
        let (key, Some(operation)) = ((counters.line, counters.statement), statement.operation()) else { continue };
        let fresh = |kind, basis| BankConflict::new(counters.statement, statement, operation, kind, basis);
        match (&counters.shared, accesses.get_mut(&key)) {
            (Some(traffic), _) => {
                let worst = &traffic.worst;
                let cost = wavefronts(
                    &worst.addresses,
                    worst.active,
                    traffic.bytes_per_lane,
                    traffic.access,
                    traffic.is_matrix,
                );
                let access = accesses.entry(key).or_insert_with(|| fresh(traffic.access, Basis::Run));
                access.set_worst(Basis::Run, cost, &worst.addresses, worst.active);
            }
            (None, Some(access)) if !keep_derived => {
                *access = BankConflict { phase: access.phase.take(), ..fresh(access.kind, Basis::NotExecuted) };
            }
            (None, _) => {}
        }
    }
    banks.accesses = accesses.into_values().collect();
    if banks.accesses.iter().all(|access| matches!(access.basis, Basis::Run | Basis::NotExecuted)) {
        banks.assumptions.clear();
    }
}

impl RunOptions {
    /// For a run that has to stay live.
    pub(crate) fn sample(blocks: u64, cancel: &Arc<AtomicBool>) -> Self {
        let mut options = Self::default();
        (options.sample, options.budget, options.cancel) = (Some(blocks), Some(MOST_EFFORT), Some(Arc::clone(cancel)));
        options
    }
}

impl Report {
    /// Runs the program's launch, or as many of its blocks as take a fraction of a second, and adds what that shows.
    /// Returns the run, if there was one.
    pub fn run_sample(&mut self, program: &Program, cancel: &Arc<AtomicBool>) -> Option<Run> {
        self.add_timing(program, cancel);
        self.check_sample(program, Depth::Full, cancel)
    }

    /// The same without the estimate.
    pub(super) fn check_sample(&mut self, program: &Program, depth: Depth, cancel: &Arc<AtomicBool>) -> Option<Run> {
        let outcome = program.launch(Effort::Live).and_then(|launch| {
            self.refusal(program).map_or(Ok(()), Err)?;
            let sample = |blocks| {
                let mut options = RunOptions::sample(blocks, cancel);
                options.budget = if depth == Depth::Full { options.budget } else { Some(BRIEF_EFFORT) };
                program.run(&launch, &options)
            };
            let mut run = sample(FIRST_SAMPLE)?;
            let affordable = LIVE_EFFORT * run.blocks_run / run.effort.max(1);
            let other_size = match run.outcome {
                _ if depth != Depth::Full => None,
                Outcome::Partial => Some(affordable).filter(|&it| it >= launch.blocks().min(2 * run.blocks_run)),
                Outcome::Unfinished => Some(1).filter(|_| launch.blocks() > 1),
                _ => None,
            };
            // The blocks that the first sample left out may be those with all the work.
            if let Some(other) = other_size.map(sample).transpose()?.filter(|it| it.outcome != Outcome::Unfinished) {
                run = other;
            }
            self.add_checked(program, &launch, &run);
            Ok(run)
        });
        outcome.map_err(|problem| self.not_run = Some(problem.to_string())).ok()
    }

    /// Adds what a run of `program` showed. It must have had its checks on, or it counted no memory traffic.
    pub fn add_run(&mut self, program: &Program, launch: &Launch, run: &Run) {
        self.survey(program, launch, &Arc::default());
        self.add_checked(program, launch, run);
    }

    fn add_checked(&mut self, program: &Program, launch: &Launch, run: &Run) {
        measure_banks(&mut self.banks, program, run, true);
        self.run = Some(RunReport::new(program, launch, run));
        // The counters of a run that broke off include blocks that did only part of their work.
        let is_whole = run.fault.is_none()
            && !matches!(run.outcome, Outcome::Cancelled | Outcome::Unfinished)
            && run.blocks_run > 0;
        self.settle_tmem(if is_whole { run.tmem_columns } else { 0 });
        if let Some(kernel) = program.function() {
            let own = run.instructions.iter().filter(|counters| counters.function == kernel.name);
            let counts: FxHashMap<_, _> = own.map(|counters| (counters.statement, counters.executions)).collect();
            self.schedule =
                schedule_after(kernel, (program.chip, program.card), &self.banks, is_whole.then_some(&counts));
        }
        // A card runs a kernel with a race to its end.
        if run.fault.as_ref().is_some_and(|fault| fault.kind != FaultKind::Race) {
            self.drop_timing();
        }
        self.conclude();
    }
}
