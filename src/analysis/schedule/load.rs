//! The unit that limits some code, and the warps that it takes to keep that unit busy.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::trace::{Slot, Trace};
use crate::arch::timing::SCHEDULERS;
use crate::isa::Unit;

/// What is busiest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The scheduler, which issues one instruction a cycle.
    Issue,
    /// A unit.
    Unit(Unit),
}

impl Limit {
    /// "issue", or the unit's name. It is the same in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Issue => "issue",
            Self::Unit(unit) => unit.name(),
        }
    }
}

impl Serialize for Limit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Issue => serializer.serialize_str(self.name()),
            Self::Unit(unit) => unit.serialize(serializer),
        }
    }
}

/// How long some code occupies one unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnitLoad {
    /// The unit.
    pub unit: Unit,
    /// The cycles.
    pub cycles: u64,
}

/// The cycles of one pass through a block or a loop.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Load {
    /// What limits it once other warps hide its latency.
    pub limit: Limit,
    /// The cycles that each warp then costs its scheduler.
    pub limit_cycles: u64,
    /// The machine instructions to issue.
    pub issue_cycles: u64,
    /// The cycles for which each unit is occupied, busiest first.
    pub units: Vec<UnitLoad>,
    /// For one warp alone, in the order of the text.
    pub cycles: u64,
    /// For one warp alone, if ptxas reorders perfectly between branches and barriers.
    pub reordered_cycles: u64,
    /// The warps in an SM that hide its latency: when reordered, and as written.
    pub warps_to_hide_latency: [u64; 2],
}

impl Load {
    /// `slots` is the trace in the order of the text.
    pub(super) fn new(trace: &Trace, slots: &[Slot]) -> Self {
        let mut by_unit = BTreeMap::new();
        for (unit, cycles) in trace.steps.iter().flat_map(|step| step.loads()) {
            *by_unit.entry(unit).or_insert(0) += u64::from(cycles);
        }
        let mut units: Vec<UnitLoad> = by_unit.into_iter().map(|(unit, cycles)| UnitLoad { unit, cycles }).collect();
        units.sort_by_key(|load| std::cmp::Reverse(load.cycles));
        let issue_cycles = trace.steps.iter().map(|step| u64::from(step.slots)).sum();
        let busiest = units.first().filter(|load| load.cycles >= issue_cycles);
        let (limit, limit_cycles) =
            busiest.map_or((Limit::Issue, issue_cycles), |it| (Limit::Unit(it.unit), it.cycles));

        let (steady, end) =
            (trace.steady_iterations(), |places: usize| slots[..places].last().map_or(0, |slot| slot.end));
        let cycles = (end(trace.len()) - end(trace.len() - steady * trace.steps.len())).div_ceil(steady as u64);
        // The last instruction may leave its unit busy.
        let cycles = cycles.max(limit_cycles);
        let reordered_cycles = (trace.reordered().iter().sum::<f64>().round() as u64).clamp(limit_cycles, cycles);
        let warps = |alone: u64| u64::from(SCHEDULERS) * alone.div_ceil(limit_cycles.max(1)).max(1);
        let warps_to_hide_latency = [reordered_cycles, cycles].map(warps);
        Self { limit, limit_cycles, issue_cycles, units, cycles, reordered_cycles, warps_to_hide_latency }
    }
}
