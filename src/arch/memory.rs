//! The way from an SM to DRAM. `docs/timing.md` names the sources.

pub(crate) struct MemorySystem {
    /// L1 and shared memory together.
    pub(crate) unified_kib: u32,
    /// The cycles that any access takes of the load-store path, which has 32 lanes or 16.
    pub(crate) access_cycles: u32,
    /// From issue to result. That of L2 is the latency of `Unit::Global`.
    pub(crate) l1_latency: u32,
    pub(crate) dram_latency: u32,
    /// What the other half of L2 adds, where it has two.
    pub(crate) far_latency: u32,
    /// The bytes that an SM can take from L2 in a cycle, and those that it gets when all ask at once.
    pub(crate) port_bytes: u32,
    pub(crate) l2_bytes: u32,
}

macro_rules! memory_systems {
    ($($name:ident { $($figures:tt)+ })+) => {
        impl MemorySystem { $(pub(super) const $name: Self = Self { $($figures)+ };)+ }
    };
}

memory_systems! {
    TURING { unified_kib: 96, access_cycles: 2, l1_latency: 32, dram_latency: 434, far_latency: 0, port_bytes: 64, l2_bytes: 24 }
    A100 { unified_kib: 192, access_cycles: 1, l1_latency: 33, dram_latency: 566, far_latency: 149, port_bytes: 64, l2_bytes: 32 }
    AMPERE { unified_kib: 128, access_cycles: 2, l1_latency: 35, dram_latency: 470, far_latency: 0, port_bytes: 64, l2_bytes: 20 }
    ADA { unified_kib: 128, access_cycles: 2, l1_latency: 43, dram_latency: 600, far_latency: 0, port_bytes: 64, l2_bytes: 18 }
    HOPPER { unified_kib: 256, access_cycles: 1, l1_latency: 41, dram_latency: 659, far_latency: 156, port_bytes: 64, l2_bytes: 40 }
    BLACKWELL { unified_kib: 256, access_cycles: 1, l1_latency: 38, dram_latency: 789, far_latency: 156, port_bytes: 128, l2_bytes: 64 }
    BLACKWELL_GEFORCE { unified_kib: 128, access_cycles: 1, l1_latency: 35, dram_latency: 877, far_latency: 0, port_bytes: 64, l2_bytes: 21 }
}
