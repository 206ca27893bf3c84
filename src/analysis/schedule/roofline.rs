//! How busy a launch keeps each part of the card.

use serde::Serialize;

use super::load::Limit;

/// What a kernel can be bound by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Bound {
    /// Issuing instructions, or an arithmetic unit.
    Compute,
    /// The tensor cores.
    Tensor,
    /// The wavefronts of shared memory, and the load-store path if they are most of its work.
    Shared,
    /// Global memory, in one of the ways of [`MemoryLimit`].
    Memory,
    /// None of those: too few warps hide the waits. Only a [`KernelEstimate`](super::KernelEstimate) says this.
    Latency,
}

impl Bound {
    /// A launch is bound by latency if its busiest part works for less than this share of the time.
    pub(crate) const BUSY: f64 = 0.6;

    /// Its name in JSON.
    pub const fn name(self) -> &'static str {
        ["compute", "tensor", "shared", "memory", "latency"][self as usize]
    }
}

/// A part of the way to global memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MemoryLimit {
    /// The load-store path and L1.
    L1,
    /// The requests of bulk copies.
    Tma,
    /// L2, and the ports between it and an SM.
    L2,
    /// The line in L2 that atomics contend for most.
    Atomics,
    /// DRAM.
    Dram,
}

impl MemoryLimit {
    /// Its name in a sentence.
    pub const fn name(self) -> &'static str {
        ["L1", "TMA", "L2", "atomics", "DRAM"][self as usize]
    }
}

/// The cycles for which a launch keeps each part of its busiest SM at work, and that SM's share of L2 and DRAM.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Roofline {
    /// The part with the most.
    pub bound: Bound,
    /// The busiest of the scheduler and the arithmetic units.
    pub compute_limit: Limit,
    /// Its cycles.
    pub compute_cycles: f64,
    /// Those of the tensor cores.
    pub tensor_cycles: f64,
    /// Those of shared memory.
    pub shared_cycles: f64,
    /// The share of them that bank conflicts cause, from 0 to 1.
    pub conflict_share: f64,
    /// The busiest part of the way to global memory.
    pub memory_limit: MemoryLimit,
    /// Its cycles.
    pub memory_cycles: f64,
    /// The bytes in the sectors that the kernel asks for.
    pub requested_bytes: u64,
    /// Those that come from DRAM or go there.
    pub dram_bytes: u64,
}

impl Roofline {
    pub(crate) fn parts(&self) -> [(Bound, f64); 4] {
        [
            (Bound::Compute, self.compute_cycles),
            (Bound::Tensor, self.tensor_cycles),
            (Bound::Shared, self.shared_cycles),
            (Bound::Memory, self.memory_cycles),
        ]
    }
}
