//! `malloc` and `free`.

use super::Executor;
use crate::sim::fault::{FaultKind, Step};

impl Executor<'_> {
    /// 0 if the heap is full.
    pub(super) fn malloc(&self, size: u64) -> u64 {
        let heap = self.machine.global.heap();
        heap.and_then(|(allocation, base)| Some(base + allocation.heap()?.allocate(size, allocation.size)?))
            .unwrap_or(0)
    }

    pub(super) fn free(&self, address: u64, lane: usize) -> Step {
        let heap = self.machine.global.heap().and_then(|(allocation, base)| Some((allocation.heap()?, base)));
        if address == 0 || heap.is_some_and(|(mut heap, base)| heap.free(address.wrapping_sub(base))) {
            return Ok(());
        }
        let message = format!("frees the address {address:#x}, which `malloc` did not give or which is free already");
        Err(self.fault(FaultKind::OutOfBounds, lane, message))
    }
}
