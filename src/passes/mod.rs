//! Rewrites that keep a kernel's results, chosen by name and run together. `docs/tuning.md` says what each may do.
//!
//! ptxas does all of this again, so they show what a kernel boils down to more often than they make it faster.
//!
//! ```
//! use oxiptx::passes::Passes;
//!
//! let mut module = oxiptx::parse::parse_ptx(
//!     ".version 7.0 .target sm_80 .func (.reg .b32 y) f(.reg .b32 x) {
//!         .reg .b32 n; mov.u32 n, 4; shl.b32 n, n, 2; div.u32 y, x, n; ret;
//!     }",
//! )
//! .module;
//! let report = "fold,strength,dce".parse::<Passes>()?.run(&mut module, oxiptx::SmVersion::Sm80);
//! assert!(oxiptx::emit_module(&module).contains("shr.u32 y, x, 4;"));
//! assert_eq!(report.instructions, [4, 2]);
//! # Ok::<(), oxiptx::error::Diagnostic>(())
//! ```

pub mod constant_folding;
pub mod dead_code;
pub mod instruction_scheduling;
mod rewrite;
pub mod strength_reduction;

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use self::constant_folding::fold_constants;
use self::dead_code::eliminate_dead_code;
use self::instruction_scheduling::{SchedulingReport, SchedulingStrategy, schedule_instructions};
use self::strength_reduction::reduce_strength;
use crate::arch::SmVersion;
use crate::error::Diagnostic;
use crate::ir::{Item, PtxFunction, PtxModule};
use crate::text::{did_you_mean, one_of, quoted};

/// One pass uncovers work for another, as when a folded branch leaves a register with one value.
const MOST_ROUNDS: usize = 4;

/// One pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pass {
    /// [`fold_constants`]
    Fold,
    /// [`reduce_strength`]
    Strength,
    /// [`eliminate_dead_code`]
    DeadCode,
    /// [`schedule_instructions`] for latency.
    Schedule,
    /// [`schedule_instructions`] for register pressure.
    Pressure,
}

impl Pass {
    /// Every pass, in the order in which they run.
    pub const ALL: &[Self] = &[Self::Fold, Self::Strength, Self::DeadCode, Self::Schedule, Self::Pressure];

    /// Its name in a spec and on the command line.
    pub const fn name(self) -> &'static str {
        ["fold", "strength", "dce", "schedule", "pressure"][self as usize]
    }

    /// One line on what it does.
    pub const fn help(self) -> &'static str {
        match self {
            Self::Fold => "Compute what is constant, and settle constant guards",
            Self::Strength => "Shift or multiply instead of dividing; drop x+0 and x*1",
            Self::DeadCode => "Remove what is never used or never reached",
            Self::Schedule => "Reorder to hide latency",
            Self::Pressure => "Reorder to keep fewer values live",
        }
    }
}

/// A choice of passes. It is written `all`, `none`, or as names with commas between.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Passes(u8);

impl Passes {
    /// No pass.
    pub const NONE: Self = Self(0);
    /// Every pass, with the schedule for latency.
    pub const ALL: Self = Self::NONE.with(Pass::Fold).with(Pass::Strength).with(Pass::DeadCode).with(Pass::Schedule);

    /// Whether `pass` is among them.
    pub const fn has(self, pass: Pass) -> bool {
        self.0 >> pass as u8 & 1 == 1
    }

    /// These and `pass`. One way of scheduling replaces the other.
    pub const fn with(self, pass: Pass) -> Self {
        let others = match pass {
            Pass::Schedule | Pass::Pressure => self.without(Pass::Schedule).without(Pass::Pressure),
            _ => self,
        };
        Self(others.0 | 1 << pass as u8)
    }

    /// These without `pass`.
    pub const fn without(self, pass: Pass) -> Self {
        Self(self.0 & !(1 << pass as u8))
    }

    /// Runs them on every function. Statements keep their old lines until the module is printed and read again.
    pub fn run(self, module: &mut PtxModule, chip: SmVersion) -> PassReport {
        let mut report = PassReport::default();
        for item in &mut module.items {
            if let Item::Function(function) = item {
                self.run_on(function, chip, &mut report);
            }
        }
        report
    }

    fn run_on(self, function: &mut PtxFunction, chip: SmVersion, report: &mut PassReport) {
        let count = |function: &PtxFunction| function.body.iter().filter(|it| it.is_instruction()).count();
        report.instructions[0] += count(function);
        for _ in 0..MOST_ROUNDS {
            let mut run = |pass, rewrite: fn(&mut PtxFunction) -> usize, total: &mut usize| {
                let changes = if self.has(pass) { rewrite(function) } else { 0 };
                *total += changes;
                changes
            };
            let changes = run(Pass::Fold, fold_constants, &mut report.folded)
                + run(Pass::Strength, reduce_strength, &mut report.reduced)
                + run(Pass::DeadCode, eliminate_dead_code, &mut report.removed);
            if changes == 0 {
                break;
            }
        }
        report.instructions[1] += count(function);
        let strategies =
            [(Pass::Schedule, SchedulingStrategy::Latency), (Pass::Pressure, SchedulingStrategy::RegisterPressure)];
        if let Some((_, strategy)) = strategies.into_iter().find(|&(pass, _)| self.has(pass)) {
            report.scheduling.get_or_insert_default().add(schedule_instructions(function, chip, strategy));
        }
    }
}

impl FromStr for Passes {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let names = || Pass::ALL.iter().map(|pass| pass.name()).chain(["all", "none"]);
        let words: Vec<_> =
            text.split([',', ' ', '+']).filter(|word| !word.is_empty()).map(str::to_lowercase).collect();
        if [Pass::Schedule, Pass::Pressure].iter().all(|pass| words.iter().any(|word| word == pass.name())) {
            return Err(Diagnostic::error("`schedule` and `pressure` undo each other").help("choose one".to_owned()));
        }
        let start = if words.iter().any(|word| word == "all") { Self::ALL } else { Self::NONE };
        words.iter().filter(|word| *word != "all" && *word != "none").try_fold(start, |passes, word| {
            let pass = Pass::ALL.iter().find(|pass| pass.name() == word).ok_or_else(|| {
                let help = did_you_mean(word, names()).unwrap_or_else(|| format!("use {}", one_of(names())));
                Diagnostic::error(format!("there is no pass {}", quoted(word))).help(help)
            });
            pass.map(|&pass| passes.with(pass))
        })
    }
}

impl fmt::Display for Passes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Pass::ALL.iter().filter(|&&pass| self.has(pass)).map(|pass| pass.name());
        match *self {
            Self::NONE => f.write_str("none"),
            Self::ALL => f.write_str("all"),
            _ => f.write_str(&names.collect::<Vec<_>>().join(",")),
        }
    }
}

/// What [`Passes::run`] did to a module.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PassReport {
    /// The instructions before and after.
    pub instructions: [usize; 2],
    /// Changes by [`fold_constants`].
    pub folded: usize,
    /// Changes by [`reduce_strength`].
    pub reduced: usize,
    /// Instructions that [`eliminate_dead_code`] removed.
    pub removed: usize,
    /// What [`schedule_instructions`] did, if it ran.
    pub scheduling: Option<SchedulingReport>,
}

impl fmt::Display for PassReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { instructions: [before, after], folded, reduced, removed, scheduling } = self;
        write!(f, "{before} -> {after} instructions: {folded} folded, {reduced} reduced, {removed} removed")?;
        scheduling.iter().try_for_each(|scheduling| write!(f, ", {scheduling}"))
    }
}
