//! How a kernel is run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::arch::{Card, SmVersion};

/// The settings of [`run`](super::run). The default runs every block on all cores, with all checks on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunOptions {
    /// Whether to look for races and uninitialised reads, and to count memory traffic. Bounds are always checked.
    pub checks: bool,
    /// Host threads to use; 0 means one for each core. The result does not depend on it.
    pub threads: usize,
    /// Instructions that one warp may execute.
    pub step_limit: u64,
    /// Runs at most so many blocks, but at least one cluster, and the block that is traced.
    pub sample: Option<u64>,
    /// Setting it ends the run soon, as [`Outcome::Cancelled`](super::Outcome::Cancelled).
    pub cancel: Option<Arc<AtomicBool>>,
    /// Counts the blocks that have finished.
    pub progress: Option<Arc<AtomicU64>>,
    /// A line whose operands to record.
    pub trace: Option<TraceRequest>,
    /// The chip whose limits the launch must keep, and whose tensor cores it gets. Without one, the limits of any that
    /// the module's target runs on will do, and the tensor cores are those of the target itself.
    pub chip: Option<SmVersion>,
    /// The [effort](super::Run::effort) after which the run ends as [`Unfinished`](super::Outcome::Unfinished).
    pub budget: Option<u64>,
    /// Off, every instruction takes the plain path, which the tests compare the fast ones with.
    pub(super) fast_paths: bool,
    /// Which of that chip's cards, if not its usual one.
    pub(crate) card: Option<Card>,
    pub(crate) measures_reach: bool,
    /// Off, `grid.sync()` finds no workspace, as after `<<<>>>`.
    pub(crate) is_cooperative: bool,
    /// A block, all of whose cluster's work is recorded.
    pub(super) record: Option<[u32; 3]>,
    /// Whether it is run for an [itinerary](super::itinerary), and not for its results.
    pub(super) surveys: bool,
    /// Bytes whose last writers are wanted: each by its buffer's place in the launch, and its offset.
    pub(super) sought: Vec<(usize, u64)>,
}

impl RunOptions {
    /// The default of [`Self::step_limit`].
    pub const DEFAULT_STEP_LIMIT: u64 = 20_000_000;

    /// The block that a sample must include.
    pub(super) fn focus(&self) -> Option<[u32; 3]> {
        self.record.or(self.trace.map(|request| request.block))
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            checks: true,
            threads: 0,
            step_limit: Self::DEFAULT_STEP_LIMIT,
            sample: None,
            cancel: None,
            progress: None,
            trace: None,
            chip: None,
            budget: None,
            fast_paths: true,
            card: None,
            measures_reach: false,
            is_cooperative: true,
            record: None,
            surveys: false,
            sought: Vec::new(),
        }
    }
}

/// Asks for the operands of each lane, each time that one warp executes one line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceRequest {
    /// The block's index along x, y and z.
    pub block: [u32; 3],
    /// The warp within the block.
    pub warp: u32,
    /// The line of PTX.
    pub line: u32,
    /// How many executions to record, from the first on.
    pub limit: usize,
}

impl TraceRequest {
    /// A request for the first 256 executions.
    pub fn new(block: [u32; 3], warp: u32, line: u32) -> Self {
        Self { block, warp, line, limit: 256 }
    }
}
