//! Changes that are tried on the model of time before they are advised.

use serde::Serialize;

use super::{Driver, Report};
use crate::analysis::occupancy::analyze_occupancy;
use crate::analysis::replay::Ideal;
use crate::analysis::schedule::Bound;
use crate::spec::settings::Parameters;
use crate::spec::{Input, Options, Program};
use crate::templates::params::ParamValue;
use crate::templates::tuning::TUNING;

/// A smaller speed-up is within the noise of the model.
pub(crate) const WORTHWHILE: f64 = 1.05;
/// The settings that are advised. Each costs a run of ptxas.
const ADVISED: usize = 2;

/// What a change is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// A parameter of a template. The kernel was generated again with it.
    Setting,
    /// The bank conflicts are gone.
    NoConflicts,
    /// Each access to global memory touches only the sectors that it needs.
    Coalesced,
    /// An SM holds as many blocks as [`Occupancy::next`](crate::analysis::occupancy::Occupancy::next) allows.
    MoreBlocks,
}

/// A change, and what the model of time makes of it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TriedChange {
    /// What it is about.
    pub kind: ChangeKind,
    /// For a setting: its key and its value, as `--set` takes them.
    pub setting: Option<(String, String)>,
    /// The estimated time before, over that after.
    pub speedup: f64,
}

/// Each tuning parameter one step up and down, or at each other choice.
fn neighbours(parameters: &Parameters) -> Vec<(String, String)> {
    let of = |name: &'static str| {
        let (param, value) = parameters.get(name)?;
        let steps = param.steps();
        let own = steps.iter().position(|step| step == value)?;
        let is_near = |(place, step): &(usize, &ParamValue)| match step {
            ParamValue::Text(_) => *place != own,
            _ => place.abs_diff(own) == 1,
        };
        Some(
            steps
                .iter()
                .enumerate()
                .filter(is_near)
                .map(|(_, step)| (name.to_owned(), step.bare()))
                .collect::<Vec<_>>(),
        )
    };
    TUNING.into_iter().filter_map(of).flatten().collect()
}

fn time(report: &Report) -> Option<f64> {
    report.estimate.as_ref().map(|estimate| estimate.microseconds)
}

impl Report {
    pub(super) fn speedup(&self, kind: ChangeKind) -> Option<f64> {
        self.tried.iter().find(|change| change.kind == kind).map(|change| change.speedup)
    }
}

impl Driver {
    /// Replays the kernel without each of its flaws.
    pub(super) fn try_ideals(&self, report: &mut Report, program: &Program) -> Option<()> {
        let (now, occupancy, estimate) = (time(report)?, report.occupancy.as_ref()?, report.estimate.as_ref()?);
        let has_conflicts = report.banks.worst_ways() > Some(1);
        let is_scattered = report.run.as_ref().is_some_and(|run| run.is_scattered());
        // A template's occupancy changes with its settings, which are tried themselves.
        let wants_warps = estimate.bound == Bound::Latency && estimate.waves > 1 && report.launch.is_none();
        let roomier =
            occupancy.next.as_ref().filter(|_| wants_warps).map(|next| analyze_occupancy(report.chip, next.block));
        let trials = [
            has_conflicts.then_some((ChangeKind::NoConflicts, occupancy, Some(Ideal::NoConflicts))),
            is_scattered.then_some((ChangeKind::Coalesced, occupancy, Some(Ideal::Coalesced))),
            roomier.as_ref().map(|roomier| (ChangeKind::MoreBlocks, roomier, None)),
        ];
        let tried = trials.into_iter().flatten().filter_map(|(kind, occupancy, ideal)| {
            let (then, _) = report.replay(program, occupancy)?.estimate(ideal, &self.cancel).ok()?;
            Some(TriedChange { kind, setting: None, speedup: now / then.microseconds })
        });
        report.tried = tried.collect();
        report.conclude();
        report.tried.first().map(drop)
    }

    /// A template with one setting changed, unless that is refused or changes nothing.
    fn variant(
        &self,
        own: &Program,
        (input, options): (&Input, &Options),
        setting: &(String, String),
    ) -> Option<(Program, Report)> {
        let program = input
            .load(&options.with(std::slice::from_ref(setting)))
            .ok()
            .filter(|it| it.ptx != own.ptx && !self.is_cancelled())?;
        let mut report = Report::new(&program);
        report.add_timing(&program, &self.cancel);
        Some((program, report))
    }

    /// Like is compared with like: `before` has the kernel's time by our own count of registers, and by ptxas's.
    pub(super) fn try_settings(
        &self,
        report: &mut Report,
        program: &Program,
        origin: (&Input, &Options),
        before: [Option<f64>; 2],
    ) -> Option<()> {
        let parameters =
            origin.0.parameters(origin.1).ok().filter(|it| it.language.is_none() && report.estimate.is_some())?;
        let mut settings = neighbours(&parameters);
        settings.extend(report.bank_fix.as_ref().map(|fix| (fix.key.to_owned(), fix.value.to_owned())));
        let screened = crate::parallel::map(&settings, 0, |setting| {
            let (variant, tried) = self.variant(program, origin, setting)?;
            let speedup = before[0]? / time(&tried)?;
            // Only what may be advised is worth keeping.
            Some((setting.clone(), speedup, (speedup >= WORTHWHILE).then_some((variant, tried))))
        });
        let mut screened: Vec<_> = screened.into_iter().flatten().collect();
        screened.sort_by(|one, other| other.1.total_cmp(&one.1));
        let (hopeful, slower): (Vec<_>, Vec<_>) = screened.into_iter().partition(|(.., kept)| kept.is_some());
        let confirmed = crate::parallel::map(&hopeful[..hopeful.len().min(ADVISED)], 0, |(setting, speedup, kept)| {
            let (variant, mut tried) = kept.as_ref().map(|(variant, tried)| (variant, tried.clone()))?;
            let speedup = match self.ask_ptxas(variant).map(|answer| tried.set_ptxas(variant, answer, &self.cancel)) {
                Some(()) => before[1]? / time(&tried).filter(|_| tried.registers.ptxas.is_some())?,
                None => *speedup,
            };
            Some((setting.clone(), speedup))
        });
        let all =
            confirmed.into_iter().flatten().chain(slower.into_iter().map(|(setting, speedup, _)| (setting, speedup)));
        report.tried.extend(all.map(|(setting, speedup)| TriedChange {
            kind: ChangeKind::Setting,
            setting: Some(setting),
            speedup,
        }));
        report.tried.sort_by(|one, other| other.speedup.total_cmp(&one.speedup));
        report.conclude();
        Some(())
    }
}
