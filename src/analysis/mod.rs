//! What can be known of a function without running it. `docs/analysis.md` gives each model and its limits, and
//! `docs/tuning.md` those of occupancy.
//!
//! ```
//! use oxiptx::prelude::*;
//!
//! let mut transpose = TransposeTemplate::default();
//! transpose.shared_layout = SharedLayout::Plain;
//! let kernel = transpose.generate(SmVersion::Sm80)?;
//! let function = kernel.module.kernels().next().unwrap();
//! assert_eq!(oxiptx::analyze_bank_conflicts(function).worst_ways(), Some(32));
//! # Ok::<(), PtxGenError>(())
//! ```

pub mod bank_conflict;

pub(crate) mod constants;
pub(crate) mod cost;
pub(crate) mod dependence;
mod folding;
pub(crate) mod footprint;
mod joining;
pub(crate) mod liveness;
pub mod occupancy;

pub mod register_pressure;
pub(crate) mod replay;
pub mod schedule;
mod uniformity;
mod unrolling;

use crate::ir::{PtxFunction, StatementKind};
// Released paths.
pub use crate::passes::{self, constant_folding, dead_code, instruction_scheduling, strength_reduction};

/// For each statement, the title of the phase that it lies in.
fn phases(function: &PtxFunction) -> Vec<Option<&str>> {
    let mut current = None;
    let titles = function.body.iter().map(|statement| {
        if let StatementKind::Phase(title) = &statement.kind {
            current = Some(title.as_str());
        }
        current
    });
    titles.collect()
}
