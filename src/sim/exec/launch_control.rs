//! Cluster launch control, by which a cluster takes over the work of one that has not started.
//!
//! Each may take over the few that follow it, so that a persistent loop is exercised, and the result does not depend on
//! the host's threads.

use super::Executor;
use crate::isa::Access;
use crate::lanes;
use crate::sim::fault::Step;
use crate::sim::program::Pointer;

/// How many others a cluster may cancel.
pub(in crate::sim) const CANCELLABLE: u64 = 3;

#[derive(Debug)]
pub(in crate::sim) struct TryCancel {
    /// It gets the index of the cancelled cluster's first block, and then whether there is one.
    pub(in crate::sim) response: Pointer,
    pub(in crate::sim) mbarrier: Pointer,
    pub(in crate::sim) tells_all: bool,
}

impl Executor<'_> {
    pub(super) fn try_cancel(&mut self, &TryCancel { response, mbarrier, tells_all }: &TryCancel, lanes: u32) -> Step {
        let geometry = &self.machine.geometry;
        for lane in lanes::each(lanes) {
            let cancelled = self.state.cancellable.pop_front().map(|cluster| geometry.block_index(cluster, 0));
            self.state.cancelled += u64::from(cancelled.is_some());
            let words = cancelled.map_or([0; 4], |[x, y, z]| [x, y, z, 1]);
            for rank in if tells_all { 0..geometry.blocks_per_cluster } else { self.rank..self.rank + 1 } {
                let chunk = self.locate_shared(self.request(response, lane, 16, Access::Store).in_block(rank))?;
                let offset = self.find_mbarrier(self.request(mbarrier, lane, 8, Access::Atomic).in_block(rank))?;
                self.deliver_chunks(vec![chunk], (bytemuck::bytes_of(&words).to_vec(), None), offset, lane)?;
            }
        }
        Ok(())
    }
}
