//! A profile from a run on the CPU.

use super::{BranchProfile, HotSpot, MemoryAccessProfile, ProfileData, ProfileMetrics, ProfileOrigin};
use crate::arch::WARP_SIZE;
use crate::error::Diagnostic;
use crate::ir::Operation;
use crate::isa::Effect;
use crate::report::{Driver, Report};
use crate::sim::{InstructionCounters, Outcome, Run};
use crate::spec::{Effort, Program};

/// Hot spots for each resource, and branches.
const LISTED: usize = 3;
/// An instruction with less of a resource than this is no hot spot.
const NOTABLE_SHARE: f64 = 0.05;

type Counted<'a> = (&'a InstructionCounters, &'a Operation);
type Count = fn(&InstructionCounters) -> u64;

const WAVEFRONTS: Count = |it| it.shared.as_ref().map_or(0, |traffic| traffic.wavefronts);
const SECTORS: Count = |it| it.global.as_ref().map_or(0, |traffic| traffic.sectors);
const EXECUTIONS: Count = |it| it.executions;

fn ratio<'a>(counted: impl Iterator<Item = &'a Counted<'a>>, part: Count, whole: Count) -> Option<f64> {
    let (part, whole) = counted.fold((0, 0), |sums, (it, _)| (sums.0 + part(it), sums.1 + whole(it)));
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn busiest<'a>(counted: &[Counted<'a>], count: Count, is_wanted: fn(&Operation) -> bool) -> Vec<Counted<'a>> {
    let mut all: Vec<_> =
        counted.iter().copied().filter(|(it, operation)| count(it) > 0 && is_wanted(operation)).collect();
    all.sort_by_key(|(counters, _)| std::cmp::Reverse(count(counters)));
    all.truncate(LISTED);
    all
}

fn hot_spots(counted: &[Counted]) -> Vec<HotSpot> {
    let resources = [("shared wavefronts", WAVEFRONTS), ("global sectors", SECTORS), ("warp instructions", EXECUTIONS)];
    let spots = resources.into_iter().flat_map(|(resource, count)| {
        let total: u64 = counted.iter().map(|(counters, _)| count(counters)).sum();
        busiest(counted, count, |_| true).into_iter().map(move |(counters, operation)| {
            let share = count(counters) as f64 / total as f64;
            HotSpot { line: counters.line, opcode: operation.opcode().name(), resource, share }
        })
    });
    spots.filter(|spot| spot.share >= NOTABLE_SHARE).collect()
}

fn branches(counted: &[Counted]) -> Vec<BranchProfile> {
    let is_choice = |it: &Operation| it.opcode().effect() == Effect::Branch && it.guard().is_some();
    let branch = |(&InstructionCounters { line, executions, active_lanes, .. }, _): Counted| BranchProfile {
        line,
        executions,
        taken: active_lanes as f64 / (executions * u64::from(WARP_SIZE)) as f64,
    };
    busiest(counted, EXECUTIONS, is_choice).into_iter().map(branch).collect()
}

fn metrics(report: &Report, run: &Run) -> Option<ProfileMetrics> {
    let (roofline, estimate, occupancy) =
        (report.roofline.as_ref()?, report.estimate.as_ref()?, report.occupancy.as_ref()?);
    let share = |cycles: f64| Some((cycles / estimate.cycles.max(1) as f64).min(1.0));
    Some(ProfileMetrics {
        microseconds: Some(estimate.microseconds),
        compute: share(roofline.compute_cycles.max(roofline.tensor_cycles)),
        tensor: share(roofline.tensor_cycles),
        memory: share(roofline.memory_cycles.max(roofline.shared_cycles)),
        shared: share(roofline.shared_cycles),
        occupancy: Some(occupancy.card_fraction()),
        waves: Some(run.blocks_total as f64 / f64::from(estimate.sms * occupancy.blocks_per_sm.max(1))),
        ..ProfileMetrics::default()
    })
}

impl ProfileData {
    /// Runs the program's launch, or a sample of its blocks if it is large.
    ///
    /// # Errors
    /// If it has no launch, or the run faults or gives a wrong result: such a kernel needs mending, not tuning.
    pub fn from_simulation(program: &Program) -> Result<Self, Diagnostic> {
        program.launch(Effort::Live)?;
        if let Some(error) = program.problems.iter().find(|problem| problem.diagnostic.is_error()) {
            return Err(error.diagnostic.clone());
        }
        let (report, run) = Driver { runs: true, ..Driver::default() }.report(program, None, |_| {});
        let run = run.ok_or_else(|| Diagnostic::error(report.not_run.clone().unwrap_or_default()))?;
        if matches!(run.outcome, Outcome::Failed | Outcome::Unfinished) {
            return Err(Diagnostic::error(format!("its run {run}")).help("mend that before tuning".to_owned()));
        }
        let functions = program.module.functions_by_name();
        let operation_of = |it: &InstructionCounters| functions.get(&*it.function)?.body.get(it.statement)?.operation();
        let counted: Vec<Counted> = run.instructions.iter().filter_map(|it| Some((it, operation_of(it)?))).collect();
        // A guard that fails idles a lane without parting it from its warp.
        let unguarded = counted.iter().filter(|(_, operation)| operation.guard().is_none());
        let active_lanes = ratio(unguarded, |it| it.active_lanes, EXECUTIONS);
        Ok(Self {
            chip: Some(report.chip),
            metrics: ProfileMetrics { active_lanes, ..metrics(&report, &run).unwrap_or_default() },
            memory: MemoryAccessProfile {
                sector_ratio: ratio(counted.iter(), SECTORS, |it| it.global.as_ref().map_or(0, |it| it.ideal)),
                wavefront_ratio: ratio(counted.iter(), WAVEFRONTS, |it| it.shared.as_ref().map_or(0, |it| it.ideal)),
                l2_hit_rate: None,
            },
            hot_spots: hot_spots(&counted),
            branches: branches(&counted),
            ..Self::new(&report.entry, ProfileOrigin::Simulation)
        })
    }
}
