//! What watches a run: the checks, the counters, the trace, the recorder and the surveyor. Each sees every [`Event`] of one cluster at a time.

mod accumulators;
mod divergence;
mod race;
mod reach;
mod recorder;
mod surveyor;
mod trace;
mod traffic;
mod unfinished_copies;
mod writers;

pub(super) use race::GridShadow;
pub(crate) use reach::Reach;
pub(super) use surveyor::Surveyor;
pub(super) use traffic::Traffic;

use super::event::{Event, Origin};
use super::fault::{Fault, FaultKind, Step};
use super::machine::Machine;
use super::tally::Tally;
use crate::lanes::Row;

pub(super) trait Observer {
    /// A fault ends the run.
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step;
}

/// Gives an observer, unless this run has no use for it.
type Attach = fn(&Machine) -> Option<Box<dyn Observer>>;

const ALL: &[Attach] = &[
    traffic::attach,
    divergence::attach,
    race::attach,
    accumulators::attach,
    unfinished_copies::attach,
    reach::attach,
    trace::attach,
    writers::attach,
    recorder::attach,
    surveyor::attach,
];

pub(super) fn attach(machine: &Machine) -> Vec<Box<dyn Observer>> {
    ALL.iter().filter_map(|attach| attach(machine)).collect()
}

/// Where an event takes place, and where an observer puts what it finds.
pub(super) struct Scene<'a> {
    pub(super) machine: &'a Machine<'a>,
    pub(super) cluster: u64,
    pub(super) origin: Origin,
    /// For each warp, the lanes that have not ended.
    pub(super) live: &'a [u32],
    /// The cluster's shared and tensor memory.
    pub(super) memory: &'a [u32],
    /// Those of the running warp.
    pub(super) registers: &'a [Row],
    pub(super) tally: &'a mut Tally,
    /// The fault of the run unless a race is found first, which would be its cause.
    pub(super) suspicion: &'a mut Option<Box<Fault>>,
    pub(super) blank_load: &'a mut Option<BlankLoad>,
}

/// A plain load of shared memory that nothing has written. It is a fault only once its value decides something.
pub(super) struct BlankLoad {
    pub(super) fault: Box<Fault>,
    /// For each lane, a bit for each such word.
    pub(super) words: [u8; 32],
}

impl Scene<'_> {
    fn fault(&self, kind: FaultKind, lane: usize, message: String) -> Box<Fault> {
        self.machine.fault(self.cluster, self.origin, lane, kind, message)
    }

    /// A line gets only its first warning, so there is no need to word another.
    fn has_warned(&self) -> bool {
        self.tally.warnings.contains_key(&self.machine.program.line(self.origin.pc))
    }

    fn warn(&mut self, message: &str) {
        self.tally.warn(self.machine.program.line(self.origin.pc), message);
    }

    /// A thread of the cluster, with its block if that is not the origin's.
    fn thread(&self, warp: usize, lane: usize) -> String {
        let geometry = &self.machine.geometry;
        let (thread, rank) = (geometry.thread_index(warp, lane), warp / geometry.warps_per_block);
        match rank == self.origin.warp / geometry.warps_per_block {
            true => format!("thread {thread:?}"),
            false => format!("thread {thread:?} of block {:?}", geometry.block_index(self.cluster, rank)),
        }
    }

    /// The origin's block, and its warp within that.
    fn place(&self) -> ([u32; 3], u32) {
        let (geometry, warp) = (&self.machine.geometry, self.origin.warp);
        (geometry.block_index(self.cluster, warp / geometry.warps_per_block), (warp % geometry.warps_per_block) as u32)
    }

    fn site(&self) -> usize {
        self.machine.program.site_of[self.origin.pc as usize] as usize
    }
}
