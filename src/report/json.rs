//! The keys of `report --json` and `run --json`, which users' scripts read.
//!
//! Each object lists its keys here, so a new field of an analysis stays out of the JSON, and one that goes or changes
//! its name fails to compile until its key has a value again.

use super::{ChangeKind, TriedChange};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{BankFix, Finding, GlobalAccess, Registers, Report, RunReport, Verdict};
use crate::analysis::bank_conflict::{BankAdvice, BankConflict, BankConflictReport, Basis, Relayout};
use crate::analysis::occupancy::{BlockResources, ClusterOccupancy, Occupancy, Threshold, limiter_names};
use crate::analysis::register_pressure::{LinePressure, LiveGroup, PhasePressure, RegisterPressureReport, SpillRisk};
use crate::analysis::schedule::{
    BlockSchedule, Bound, KernelEstimate, Limit, LineStall, Load, LoopSchedule, MemoryLimit, Roofline, ScheduleReport,
    ScheduledInstruction, Stall, StallShare, UnitLoad,
};
use crate::arch::SmVersion;
use crate::isa::{Access, Unit};
use crate::launch::{Mismatch, Writer};
use crate::sim::{Fault, FaultKind, GlobalTraffic, InstructionCounters, Outcome, SharedTraffic, WorstAccess};
use crate::spec::Problem;
use crate::templates::LaunchGuide;

/// Serialises a value with the keys that stand here.
pub(crate) struct Json<'a, T: ?Sized>(pub(crate) &'a T);

pub(crate) trait ToJson {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
}

trait Object {
    fn write_keys<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;
}

impl<T: ToJson + ?Sized> Serialize for Json<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.write(serializer)
    }
}

impl<T: ToJson> ToJson for Option<T> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Json).serialize(serializer)
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Json))
    }
}

/// Types that are written as they serialise: plain values, and those that are made for the report.
macro_rules! as_serialised {
    ($($ty:ty),+) => {$(
        impl ToJson for $ty {
            fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.serialize(serializer)
            }
        }
    )+};
}

as_serialised!(bool, u32, u64, usize, f64, &str, String, [u32; 2], [u32; 3], [u64; 2], [u64; 32]);
as_serialised!(
    Access,
    Basis,
    [f64; 2],
    (String, String),
    ChangeKind,
    MemoryLimit,
    Stall,
    Bound,
    FaultKind,
    Limit,
    Outcome,
    Relayout,
    SmVersion,
    SpillRisk,
    Unit
);
as_serialised!(BankFix, Finding, GlobalAccess, LaunchGuide, Problem, Verdict);

/// A key is the field of its name, or `key = function`. `[field]` stands for all the keys of that field.
macro_rules! objects {
    ($($ty:ty { $($entry:tt $(= $value:expr)?),+ })+) => {$(
        impl Object for $ty {
            fn write_keys<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
                $(objects!(@ self, map, $entry $(= $value)?)?;)+
                Ok(())
            }
        }

        impl ToJson for $ty {
            fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let mut map = serializer.serialize_map(None)?;
                self.write_keys(&mut map)?;
                map.end()
            }
        }
    )+};
    (@ $it:ident, $map:ident, [$field:ident]) => { $it.$field.write_keys($map) };
    (@ $it:ident, $map:ident, $key:ident) => { $map.serialize_entry(stringify!($key), &Json(&$it.$key)) };
    (@ $it:ident, $map:ident, $key:ident = $value:expr) => { $map.serialize_entry(stringify!($key), &Json(&$value($it))) };
}

objects! {
    Report {
        target, chip, entry, launch, verdict, findings, registers, shared_bytes, has_unsized_shared, has_unsized_tmem,
        occupancy, banks, bank_fix, schedule, run, roofline, estimate, tried, not_timed, not_run, notes, diagnostics
    }

    Registers { [pressure], ptxas, ptxas_spill_bytes, ptxas_error }
    RegisterPressureReport {
        estimate, needed, limit, limit_set_by, spills, is_partial, peak, peak_line, live_at_peak, groups_at_peak,
        peak_predicates, lines, phases
    }
    LiveGroup { opcode, line, registers, names }
    LinePressure { line, live, predicates }
    PhasePressure { title, line, peak }

    Occupancy {
        blocks_per_sm, limiter = |it: &Self| limiter_names(&it.limiter), warps_per_sm, fraction, block, next, headroom,
        clusters
    }
    BlockResources { threads, registers, shared_bytes, barriers, tmem_columns, cluster_blocks }
    Threshold { blocks_per_sm, [block] }
    ClusterOccupancy { card, resident, range, share }

    BankConflictReport { accesses, assumptions, advice }
    BankConflict { line, kind, ways, basis, opcode, phase, bytes_per_lane, wavefronts, ideal_wavefronts, addresses }
    BankAdvice { array, part, lines, ways, ways_after, layouts, unchecked_lines }

    ScheduleReport { blocks, hottest_block, loops, unknown_lines }
    BlockSchedule {
        label, phase, first_line, last_line, loop_depth, in_loop, executions, [load], stall_cycles,
        critical_path_cycles, critical_path, instructions
    }
    LoopSchedule {
        first_line, last_line, block_count, follows_run, has_inner_loop, [load], carried_path_cycles, carried_path
    }
    ScheduledInstruction { line, opcode, unit, issue, latency, busy, stall, waited_for, depends_on, critical }
    Load { limit, limit_cycles, issue_cycles, units, cycles, reordered_cycles, warps_to_hide_latency }
    UnitLoad { unit, cycles }
    Roofline {
        bound, compute_limit, compute_cycles, tensor_cycles, shared_cycles, conflict_share, memory_limit, memory_cycles,
        requested_bytes, dram_bytes
    }
    KernelEstimate {
        cycles, microseconds, range, megahertz, bound, card, is_card_changed, is_l2_warm, sms, busy_sms, waves, sass_share, stalls,
        line_stalls, caveats
    }
    StallShare { reason, share }
    TriedChange { kind, setting, speedup }
    LineStall { line, reason, share }

    RunReport {
        passed, outcome, summary, fault, mismatches, expected_elements, warnings, printed, blocks_run, blocks_total,
        warps_per_block, thread_instructions, warp_instructions, global_accesses, assumed
    }
    Fault { kind, line, other_line, block, thread, address, buffer, message }
    Mismatch { buffer, index, got, wanted, writer }
    Writer { line, block, thread }
    InstructionCounters { line, function, statement, executions, active_lanes, shared, global, shared_tile_bytes }
    SharedTraffic { access, bytes_per_lane, is_matrix, wavefronts, ideal, worst }
    WorstAccess { ways, addresses, active, block, warp }
    GlobalTraffic { access, sectors, ideal }
}

macro_rules! serialise_as_json {
    ($($ty:ty),+) => {$(
        impl Serialize for $ty {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.write(serializer)
            }
        }
    )+};
}

serialise_as_json!(Report, Registers, RunReport);
