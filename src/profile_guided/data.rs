//! What a profile holds, whichever way it was taken. `None` and an empty list mean that it does not say.

use crate::analysis::schedule::Bound;
use serde::Serialize;

use crate::arch::SmVersion;

/// Below this share of its peak a part of the chip is not what holds a kernel back. Nsight Compute draws the same line.
const BUSY: f64 = Bound::BUSY;
/// From this share on, little can be gained without giving that part less to do.
pub(super) const SATURATED: f64 = 0.8;

/// How a profile was taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProfileOrigin {
    /// A run on the CPU. Its counts are exact for the blocks that ran, and its times and shares are estimates.
    Simulation,
    /// Measured on a card.
    NsightCompute,
}

/// The profile of one kernel.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ProfileData {
    /// The kernel's name.
    pub kernel: String,
    /// How it was taken.
    pub origin: ProfileOrigin,
    /// The chip.
    pub chip: Option<SmVersion>,
    /// How many launches there were. The figures are those of the longest.
    pub launches: u32,
    /// How busy the chip was.
    pub metrics: ProfileMetrics,
    /// How well the accesses suited the memory.
    pub memory: MemoryAccessProfile,
    /// Each reason's share of the stalls that the profile names, largest first.
    pub stalls: Vec<(StallReason, f64)>,
    /// The instructions that take most of each resource. Only a simulation ties them to lines of PTX.
    pub hot_spots: Vec<HotSpot>,
    /// The guarded branches that ran most often, likewise.
    pub branches: Vec<BranchProfile>,
}

/// How busy the chip was. Shares are of a peak, from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ProfileMetrics {
    /// The kernel's time.
    pub microseconds: Option<f64>,
    /// The busiest unit that issues or computes, the tensor cores included.
    pub compute: Option<f64>,
    /// The tensor cores.
    pub tensor: Option<f64>,
    /// Whether that is only an upper bound, since the profile counts it over an unknown share of the cycles.
    pub tensor_is_bound: bool,
    /// The busiest part of the memory system, shared memory included.
    pub memory: Option<f64>,
    /// Shared memory and the L1 cache, which are one piece of hardware.
    pub shared: Option<f64>,
    /// Whether that is only an upper bound.
    pub shared_is_bound: bool,
    /// DRAM.
    pub dram: Option<f64>,
    /// The warps that can be resident.
    pub occupancy: Option<f64>,
    /// Those that were, on average.
    pub achieved_occupancy: Option<f64>,
    /// The lanes of a warp that run together, on average, from 1 to 32.
    pub active_lanes: Option<f64>,
    /// How many times the grid fills the card.
    pub waves: Option<f64>,
}

/// How well the accesses suited the memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MemoryAccessProfile {
    /// Global sectors over the fewest that would do; 1 is fully coalesced.
    pub sector_ratio: Option<f64>,
    /// Shared wavefronts over the fewest that would do; 1 is free of bank conflicts.
    pub wavefront_ratio: Option<f64>,
    /// The share of requests that L2 served.
    pub l2_hit_rate: Option<f64>,
}

/// What a warp waited for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StallReason {
    /// Global or local memory.
    GlobalMemory,
    /// Shared memory, or the queue that it shares with the special functions.
    SharedMemory,
    /// A barrier or a fence.
    Barrier,
    /// An arithmetic unit that other warps kept busy.
    BusyUnit,
    /// The result of an arithmetic instruction.
    Dependency,
    /// A branch, or fetching instructions.
    Branch,
    /// Anything else.
    Other,
}

/// An instruction that takes much of one resource.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HotSpot {
    /// Its line in the PTX.
    pub line: u32,
    /// Its name with its modifiers.
    pub opcode: &'static str,
    /// `shared wavefronts`, `global sectors` or `warp instructions`.
    pub resource: &'static str,
    /// Its part of all of those, from 0 to 1.
    pub share: f64,
}

/// A branch under a guard.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BranchProfile {
    /// Its line in the PTX.
    pub line: u32,
    /// How often a warp reached it.
    pub executions: u64,
    /// The lanes that took it, as a share of 32 for each execution.
    pub taken: f64,
}

/// What holds a kernel back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Bottleneck {
    /// Issuing instructions, or an arithmetic unit.
    Compute,
    /// The tensor cores.
    Tensor,
    /// Shared memory, or L1.
    SharedMemory,
    /// DRAM or L2.
    GlobalMemory,
    /// Nothing is busy: the warps wait.
    Latency,
    /// Nothing is busy, and the grid does not fill the card once.
    SmallGrid,
    /// The profile lacks the figures to tell.
    Unknown,
}

impl ProfileData {
    /// A profile that says nothing yet, for figures from elsewhere.
    pub fn new(kernel: &str, origin: ProfileOrigin) -> Self {
        let (chip, metrics, memory, stalls, hot_spots, branches) = Default::default();
        Self { kernel: kernel.to_owned(), origin, chip, launches: 1, metrics, memory, stalls, hot_spots, branches }
    }

    /// The busiest part of the chip, or why none is busy.
    pub fn bottleneck(&self) -> Bottleneck {
        let ProfileMetrics { compute, tensor, memory, shared, dram, waves, .. } = self.metrics;
        let most = compute.unwrap_or(0.0).max(memory.unwrap_or(0.0));
        // A part's figure may have been scaled from active cycles to all, so it agrees with its whole only nearly.
        let accounts_for_it = |part: Option<f64>, nearly: f64| {
            part >= Some(most * if self.origin == ProfileOrigin::Simulation { 1.0 } else { nearly })
        };
        match () {
            () if (compute.is_none() || memory.is_none()) && most < SATURATED => Bottleneck::Unknown,
            () if most < BUSY && waves.is_some_and(|waves| waves < 1.0) => Bottleneck::SmallGrid,
            () if most < BUSY => Bottleneck::Latency,
            () if compute > memory && accounts_for_it(tensor, 0.9) => Bottleneck::Tensor,
            () if compute > memory => Bottleneck::Compute,
            () if accounts_for_it(shared, 0.98) && shared > dram => Bottleneck::SharedMemory,
            () => Bottleneck::GlobalMemory,
        }
    }
}
