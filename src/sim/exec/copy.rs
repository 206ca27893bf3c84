//! `cp.async`. The data lands only when a wait asks for it.

use std::collections::VecDeque;

use super::Executor;
use super::place::Request;
use crate::isa::Access;
use crate::lanes::{self, Row, Slot};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::program::Pointer;
use crate::sim::race::{Accessor, Footprint, Role};

/// Older copies land unasked, so that a loop without waits cannot fill the host's memory.
const MAX_IN_FLIGHT: usize = 4096;

#[derive(Debug)]
pub(in crate::sim) struct CopyAsync {
    pub(in crate::sim) to: Pointer,
    pub(in crate::sim) from: Pointer,
    pub(in crate::sim) size: u32,
    /// The bytes after these are zeros.
    pub(in crate::sim) valid_bytes: Slot,
}

#[derive(Debug)]
pub(super) struct Copy {
    /// How many copies the warp had issued before.
    pub(super) serial: u64,
    pc: u32,
    /// Its lanes are those still in flight.
    footprint: Footprint,
    data: [[u8; 16]; 32],
    /// How many groups each lane had committed before.
    groups: Row,
}

/// A warp's copies in flight, oldest first.
#[derive(Debug, Default)]
pub(super) struct CopyQueue {
    copies: VecDeque<Copy>,
    pub(super) issued: u64,
    committed: Row,
}

impl Executor<'_> {
    pub(super) fn start_copy(&mut self, copy: &CopyAsync, lanes: u32) -> Step {
        let (mut data, mut addresses, mut count) = ([[0; 16]; 32], [0; 32], 0);
        for lane in lanes::each(lanes) {
            let size = self.registers[copy.valid_bytes][lane];
            if size > copy.size {
                let message = format!("a copy of {} bytes cannot take {size} from its source", copy.size);
                return Err(self.fault(FaultKind::Trap, lane, message));
            } else if size > 0 {
                let request = Request { size, ..self.request(copy.from, lane, copy.size, Access::Load) };
                let place = self.locate(request)?;
                self.read(place, &mut data[lane][..size as usize]);
                (addresses[count], count) = (request.address, count + 1);
            }
        }
        self.count_global(&mut addresses[..count], copy.size, Access::Load);
        let footprint = self.shared_footprint(copy.to, lanes, copy.size, Access::Store)?;
        self.count_shared(&footprint, Access::Store, false);
        self.prepare_write(footprint.lowest, footprint.end);
        let who = self.accessor(Role::Lanes, false);
        if let Some(detector) = &mut self.state.detector {
            let start = |lane: usize| detector.start_copy(&who, lane, footprint.offsets[lane], copy.size);
            lanes::each(lanes).try_for_each(start).map_err(|found| self.hazard(&who, Access::Store, found))?;
        }
        let queue = self.state.copies.entry(self.index).or_default();
        queue.copies.push_back(Copy { serial: queue.issued, pc: self.pc, footprint, data, groups: queue.committed });
        queue.issued += 1;
        let (issued, is_full) = (queue.issued, queue.copies.len() > MAX_IN_FLIGHT);
        let is_old = |copy: &Copy| copy.serial + MAX_IN_FLIGHT as u64 / 2 < issued;
        if is_full { self.land_copies(self.index, |copy, _| if is_old(copy) { lanes::ALL } else { 0 }) } else { Ok(()) }
    }

    pub(super) fn commit_copies(&mut self, lanes: u32) {
        let committed = &mut self.state.copies.entry(self.index).or_default().committed;
        *committed = lanes::row(|lane| committed[lane].wrapping_add(lanes::contains(lanes, lane).into()));
    }

    pub(super) fn wait_for_copies(&mut self, lanes: u32, pending: u64) -> Step {
        self.land_copies(self.index, |copy, committed| {
            lanes & lanes::mask(|lane| u64::from(committed[lane].wrapping_sub(copy.groups[lane])) > pending)
        })
    }

    /// Lands the lanes of a warp's copies that `due` chooses, given how many groups each lane has committed.
    pub(super) fn land_copies(&mut self, warp: usize, due: impl Fn(&Copy, &Row) -> u32) -> Step {
        let Some(mut queue) = self.state.copies.remove(&warp) else { return Ok(()) };
        for copy in &mut queue.copies {
            let lanes = due(copy, &queue.committed) & copy.footprint.lanes;
            let who = Accessor { warp, pc: copy.pc, role: Role::Lanes, is_strong: false };
            copy.footprint.lanes &= !lanes;
            for lane in lanes::each(lanes) {
                let (offset, new) = (copy.footprint.offsets[lane], &copy.data[lane][..copy.footprint.size as usize]);
                let old = &mut bytemuck::cast_slice_mut(&mut self.state.memory)[offset as usize..][..new.len()];
                let checked =
                    self.state.detector.as_mut().map_or(Ok(()), |it| it.land_copy(&who, lane, offset, old, new));
                old.copy_from_slice(new);
                checked.map_err(|found| self.hazard(&who, Access::Store, found))?;
                self.state.activity.progressed = true;
            }
        }
        queue.copies.retain(|copy| copy.footprint.lanes != 0);
        self.state.copies.insert(warp, queue);
        Ok(())
    }

    /// The accesses of all lanes, which must be in shared memory.
    pub(super) fn shared_footprint(
        &mut self,
        pointer: Pointer,
        lanes: u32,
        size: u32,
        access: Access,
    ) -> Step<Footprint> {
        let resolved = self.machine.simd.run(
            #[inline(always)]
            || self.resolve(pointer, lanes, size),
        );
        if let Some((super::access::Area::Shared, footprint)) = resolved {
            return Ok(footprint);
        }
        let mut offsets = [0; 32];
        for lane in lanes::each(lanes) {
            offsets[lane] = self.locate_shared(self.request(pointer, lane, size, access))?;
        }
        Ok(Footprint::new(&offsets, lanes, size))
    }
}
