//! A profile from a run on the CPU.

use super::{BranchProfile, HotSpot, MemoryAccessProfile, ProfileData, ProfileMetrics, ProfileOrigin, StallReason};
use crate::analysis::schedule::{KernelEstimate, Stall};
use crate::arch::WARP_SIZE;
use crate::error::Diagnostic;
use crate::ir::Operation;
use crate::isa::Effect;
use crate::report::{Driver, Report};
use crate::sim::{InstructionCounters, Outcome};
use crate::spec::Program;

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

fn metrics(report: &Report) -> Option<ProfileMetrics> {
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
        waves: Some(report.timed_blocks()? as f64 / f64::from(estimate.sms * occupancy.blocks_per_sm.max(1))),
        ..ProfileMetrics::default()
    })
}

fn stalls(estimate: &KernelEstimate) -> Vec<(StallReason, f64)> {
    let mut stalls = Vec::<(StallReason, f64)>::new();
    for stall in &estimate.stalls {
        let reason = match stall.reason {
            Stall::Selected | Stall::NotSelected => continue,
            Stall::LongScoreboard | Stall::LgThrottle => StallReason::GlobalMemory,
            Stall::ShortScoreboard | Stall::MioThrottle => StallReason::SharedMemory,
            Stall::Barrier | Stall::Membar => StallReason::Barrier,
            Stall::MathPipeThrottle | Stall::Gmma => StallReason::BusyUnit,
            Stall::Wait => StallReason::Dependency,
        };
        match stalls.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, share)) => *share += stall.share,
            None => stalls.push((reason, stall.share)),
        }
    }
    let total: f64 = stalls.iter().map(|(_, share)| share).sum();
    stalls.sort_by(|one, other| other.1.total_cmp(&one.1));
    stalls.into_iter().map(|(reason, share)| (reason, share / total)).collect()
}

impl ProfileData {
    /// Runs the program's launch, or a sample of its blocks if it is large.
    ///
    /// # Errors
    /// If it has no launch, or the run faults or gives a wrong result: such a kernel needs mending, not tuning.
    pub fn from_simulation(program: &Program) -> Result<Self, Diagnostic> {
        Self::simulated(program, Driver::default())
    }

    /// The same, with the tools that `driver` asks.
    pub(crate) fn simulated(program: &Program, driver: Driver) -> Result<Self, Diagnostic> {
        program.timed_launch()?;
        if let Some(error) = program.problems.iter().find(|problem| problem.diagnostic.is_error()) {
            return Err(error.diagnostic.clone());
        }
        let (report, run) = Driver { runs: true, ..driver }.report(program, None, |_| {});
        if let Some(run) = run.as_ref().filter(|run| run.outcome == Outcome::Failed) {
            return Err(Diagnostic::error(format!("its run {run}")).help("mend that before tuning".to_owned()));
        } else if let Some(why) =
            report.not_timed.as_ref().or(report.not_run.as_ref()).filter(|_| report.estimate.is_none())
        {
            return Err(Diagnostic::error(why.clone()));
        }
        let instructions = run.as_ref().map_or(&[][..], |run| &run.instructions);
        let functions = program.module.functions_by_name();
        let operation_of = |it: &InstructionCounters| functions.get(&*it.function)?.body.get(it.statement)?.operation();
        let counted: Vec<Counted> = instructions.iter().filter_map(|it| Some((it, operation_of(it)?))).collect();
        // A guard that fails idles a lane without parting it from its warp.
        let unguarded = counted.iter().filter(|(_, operation)| operation.guard().is_none());
        let active_lanes = ratio(unguarded, |it| it.active_lanes, EXECUTIONS);
        Ok(Self {
            chip: Some(report.chip),
            metrics: ProfileMetrics { active_lanes, ..metrics(&report).unwrap_or_default() },
            memory: MemoryAccessProfile {
                sector_ratio: ratio(counted.iter(), SECTORS, |it| it.global.as_ref().map_or(0, |it| it.ideal)),
                wavefront_ratio: ratio(counted.iter(), WAVEFRONTS, |it| it.shared.as_ref().map_or(0, |it| it.ideal)),
                l2_hit_rate: None,
            },
            stalls: report.estimate.as_ref().map(stalls).unwrap_or_default(),
            hot_spots: hot_spots(&counted),
            branches: branches(&counted),
            ..Self::new(&report.entry, ProfileOrigin::Simulation)
        })
    }
}
