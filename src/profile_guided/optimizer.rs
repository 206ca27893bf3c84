//! Choosing among the remedies by generating and checking each.

use crate::report::WORTHWHILE;
use serde::Serialize;

use super::remedies::{Remedy, remedies};
use super::{KernelProfile, ProfileData, ProfileOrigin};
use crate::arch::MAX_REGISTERS_PER_THREAD;
use crate::sweep::measure::Meter;
use crate::sweep::{Figures, SweepOptions, settings_as_object};

/// One thing to do about a profile.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CodeGenDecision {
    /// What to do.
    pub action: String,
    /// The figures that call for it.
    pub reason: String,
    /// The keys and values that do it, as `--set` takes them. With none, it is advice that no parameter can follow.
    #[serde(serialize_with = "settings_as_object")]
    pub settings: Vec<(String, String)>,
    /// For a simulated profile, the estimated microseconds before and after.
    pub estimated_microseconds: Option<[f64; 2]>,
}

/// Turns a profile into decisions.
#[derive(Debug, Clone)]
pub struct ProfileGuidedOptimizer<'a> {
    profile: &'a ProfileData,
    options: SweepOptions,
}

/// A kernel that has been generated and looked at.
struct Trial {
    kernel: KernelProfile,
    ptx: String,
    figures: Figures,
}

impl Trial {
    fn of(kernel: KernelProfile, meter: &Meter) -> Option<Self> {
        let program = kernel.generate().ok()?;
        let figures = meter.figures(&program, Some(&kernel.parameters()?)).ok()?;
        Some(Self { kernel, ptx: program.ptx, figures })
    }

    fn spills(&self) -> u32 {
        self.figures.spill_bytes.unwrap_or(u32::from(self.figures.registers >= MAX_REGISTERS_PER_THREAD))
    }
}

impl<'a> ProfileGuidedOptimizer<'a> {
    /// An optimizer that uses neither ptxas nor a cache.
    pub fn new(profile: &'a ProfileData) -> Self {
        Self { profile, options: SweepOptions::default() }
    }

    /// The same, looking at its candidates as a sweep with these options would.
    pub fn with_options(self, options: SweepOptions) -> Self {
        Self { options, ..self }
    }

    /// What the profile calls for, without a kernel to try it on.
    pub fn advise(&self) -> Vec<CodeGenDecision> {
        remedies(self.profile).iter().map(advice).collect()
    }

    /// The same, with settings wherever a parameter of `kernel` can do it. Each has been tried on top of those before
    /// it: the kernel is generated, differs, passes a sample of its run, and spills no more. For a simulated profile
    /// its estimated time is shorter, too. A measured one may be of other sizes, so there the estimate has no say.
    pub fn decide(&self, kernel: &KernelProfile) -> Vec<CodeGenDecision> {
        let meter = Meter::new(&self.options);
        let Some(mut current) = Trial::of(kernel.clone(), &meter) else { return self.advise() };
        let mut decisions = Vec::new();
        for remedy in remedies(self.profile) {
            let mut decision = advice(&remedy);
            if let Some((settings, better)) = self.best_move(&remedy, &current, &decisions, &meter) {
                let times = current.figures.estimated_microseconds.zip(better.figures.estimated_microseconds);
                decision.estimated_microseconds = times.filter(|_| self.is_simulated()).map(Into::into);
                (decision.settings, current) = (settings, better);
            }
            decisions.push(decision);
        }
        decisions
    }

    fn is_simulated(&self) -> bool {
        self.profile.origin == ProfileOrigin::Simulation
    }

    fn best_move(
        &self,
        remedy: &Remedy,
        current: &Trial,
        earlier: &[CodeGenDecision],
        meter: &Meter,
    ) -> Option<(Vec<(String, String)>, Trial)> {
        let parameters = current.kernel.parameters()?;
        let is_decided = |key: &String| earlier.iter().flat_map(|it| &it.settings).any(|(other, _)| other == key);
        let candidates = remedy.moves.iter().flat_map(|change| change.settings(&parameters));
        let mut sound =
            candidates.filter(|settings| !settings.iter().any(|(key, _)| is_decided(key))).filter_map(|settings| {
                let trial = Trial::of(current.kernel.with(&settings), meter)?;
                let is_sound = trial.ptx != current.ptx && trial.spills() <= current.spills();
                (is_sound && (remedy.helps)(&current.figures, &trial.figures)).then_some((settings, trial))
            });
        if !self.is_simulated() {
            return sound.next();
        }
        let time = |trial: &Trial| trial.figures.estimated_microseconds.unwrap_or(f64::INFINITY);
        let fastest = sound.min_by(|(_, one), (_, other)| time(one).total_cmp(&time(other)));
        fastest.filter(|(_, trial)| time(trial) * WORTHWHILE <= time(current))
    }
}

fn advice(remedy: &Remedy) -> CodeGenDecision {
    let (action, reason) = (remedy.action.to_owned(), remedy.reason.clone());
    CodeGenDecision { action, reason, settings: Vec::new(), estimated_microseconds: None }
}
