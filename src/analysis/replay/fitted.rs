//! The constants that were chosen to fit measured times. `docs/timing.md` lists them. Cycles are those of an SM.

/// From the start of a launch to its first block, and from its last block to its end.
pub(super) const LAUNCH_MICROSECONDS: f64 = 3.0;
/// From the end of a block to the first instruction of the next in its place.
pub(super) const TURNAROUND_CYCLES: f64 = 200.0;
/// What the whole card takes to hand out a block.
pub(super) const DISPATCH_CYCLES: f64 = 1.5;
/// What a branch adds to a warp's time.
pub(super) const BRANCH_CYCLES: f64 = 10.0;
/// What an instruction takes of its scheduler, with conflicts among the banks of registers.
pub(super) const ISSUE_CYCLES: f64 = 1.1;
/// The share of DRAM's peak that a stream of reads reaches, and what a written byte costs beside a read one.
pub(super) const DRAM_SHARE: f64 = 0.93;
pub(super) const DRAM_WRITE_COST: f64 = 1.1;
/// SMs do not all ask at once, so one may be ahead of its share of L2 or DRAM by so many cycles.
pub(super) const SLACK_CYCLES: f64 = 400.0;
/// What writing a part of a sector costs L2, beside a whole one.
pub(super) const PARTIAL_SECTOR_COST: f64 = 4.0;
/// What an atomic holds its line in L2 for: for each sector, and for each further lane on one address.
pub(super) const ATOMIC_SECTOR_NANOSECONDS: f64 = 2.5;
pub(super) const INTEGER_ATOMIC_NANOSECONDS: f64 = 0.48;
/// The power of the tensor cores' load by which the clock falls, once the power limit is reached.
pub(super) const THROTTLE_EXPONENT: f64 = 0.3;
/// From the last `wgmma` or `tcgen05.mma` leaving its tensor core to a wait for it going on.
pub(super) const ASYNC_MMA_LATENCY: f64 = 80.0;
/// The latencies of L2 and DRAM in a running kernel, over those of a lone load.
pub(super) const LATENCY_FACTOR: f64 = 1.1;
/// How many times as long the way to the far half of L2 is when L2 is fully used.
pub(super) const CROWDED_CROSSING: f64 = 5.0;
