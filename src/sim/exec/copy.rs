//! `cp.async`. The data lands only when a wait asks for it.

use std::collections::VecDeque;

use super::Executor;
use super::access::Area;
use super::place::{Place, Request};
use crate::isa::{Access, MemoryOrder};
use crate::lanes::{self, Row, Slot};
use crate::sim::event::{Event, Footprint, GlobalFootprint, Origin, Route, Stored, Touch};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::program::Pointer;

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
        let (mut data, touch) = ([[0; 16]; 32], |access| Touch::new(access, Route::CopyIssue, MemoryOrder::default()));
        self.fetch_copied(copy, lanes, &mut data, touch(Access::Load))?;
        let footprint = self.shared_footprint(copy.to, lanes, copy.size, Access::Store)?;
        self.emit(Event::Shared(&footprint, &touch(Access::Store)))?;
        let queue = self.state.copies.entry(self.index).or_default();
        queue.copies.push_back(Copy { serial: queue.issued, pc: self.pc, footprint, data, groups: queue.committed });
        queue.issued += 1;
        let (issued, is_full) = (queue.issued, queue.copies.len() > MAX_IN_FLIGHT);
        let is_old = |copy: &Copy| copy.serial + MAX_IN_FLIGHT as u64 / 2 < issued;
        if is_full { self.land_copies(self.index, |copy, _| if is_old(copy) { lanes::ALL } else { 0 }) } else { Ok(()) }
    }

    fn fetch_copied(&mut self, copy: &CopyAsync, lanes: u32, data: &mut [[u8; 16]; 32], touch: Touch) -> Step {
        let sizes = self.registers[copy.valid_bytes];
        let mut footprint =
            GlobalFootprint { addresses: [0; 32], lanes: lanes & lanes::mask(|lane| sizes[lane] > 0), size: copy.size };
        if footprint.lanes == 0 {
            return Ok(());
        }
        let resolved = self.machine.simd.run(
            #[inline(always)]
            || self.resolve(copy.from, footprint.lanes, copy.size),
        );
        if let Some((area @ Area::Global(allocation, base), found)) =
            resolved.filter(|_| lanes::mask(|lane| sizes[lane] > copy.size) & lanes == 0)
        {
            let holds_factors = self.is_surveyed() && self.machine.program.multiplies && !allocation.ty.is_integer();
            lanes::each(if holds_factors { 0 } else { found.lanes }).for_each(|lane| {
                allocation.read(base | u64::from(found.offsets[lane]), &mut data[lane][..sizes[lane] as usize])
            });
            return self.touch_area(area, &found, &touch);
        }
        for lane in lanes::each(footprint.lanes) {
            let size = sizes[lane];
            if size > copy.size {
                let message = format!("a copy of {} bytes cannot take {size} from its source", copy.size);
                return Err(self.fault(FaultKind::Trap, lane, message));
            }
            let request = Request { size, ..self.request(copy.from, lane, copy.size, Access::Load) };
            let place = self.locate(request)?;
            self.read(place, &mut data[lane][..size as usize]);
            footprint.addresses[lane] = request.address;
        }
        self.emit(Event::Global(&footprint, &touch))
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
            if lanes == 0 {
                continue;
            }
            copy.footprint.lanes &= !lanes;
            let (footprint, stored) =
                (Footprint { lanes, ..copy.footprint }, Stored::Bytes(copy.data.as_flattened(), 16));
            let touch = Touch::new(Access::Store, Route::CopyLanding, MemoryOrder::default()).storing(stored);
            self.emit_for(Origin { warp, pc: copy.pc }, Event::Shared(&footprint, &touch))?;
            for lane in lanes::each(lanes) {
                self.write(Place::Shared(footprint.offsets[lane]), &copy.data[lane][..footprint.size as usize]);
            }
            self.state.activity.progressed = true;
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
        if let Some((Area::Shared, footprint)) = resolved {
            return Ok(footprint);
        }
        let mut offsets = [0; 32];
        for lane in lanes::each(lanes) {
            offsets[lane] = self.locate_shared(self.request(pointer, lane, size, access))?;
        }
        Ok(Footprint::new(&offsets, lanes, size))
    }
}
