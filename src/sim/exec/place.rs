//! One lane's way to memory: any state space, any address, and every check.

use super::Executor;
use crate::isa::Access;
use crate::lanes::{self, ALL};
use crate::sim::event::{Event, Footprint, GlobalFootprint, Route, Touch};
use crate::sim::fault::Step;
use crate::sim::memory::{
    Allocation, CONSTANT_WINDOW, LOCAL_START, LOCAL_WINDOW, PARAMETER_START, PARAMETER_WINDOW, RANK_SHIFT,
    SHARED_WINDOW, generic,
};
use crate::sim::program::Pointer;
use crate::types::MemorySpace;

/// Bytes that are known to exist.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// With its address.
    Global(&'a Allocation, u64),
    Shared(u32),
    /// A lane, and an offset in its stack.
    Local(usize, usize),
    ReadOnly(&'a [u8]),
}

impl Place<'_> {
    /// The place so many bytes further on, which exists too.
    #[inline(always)]
    pub(super) fn after(self, bytes: u32) -> Self {
        match self {
            Self::Global(allocation, address) => Self::Global(allocation, address + u64::from(bytes)),
            Self::Shared(offset) => Self::Shared(offset + bytes),
            Self::Local(lane, offset) => Self::Local(lane, offset + bytes as usize),
            Self::ReadOnly(source) => Self::ReadOnly(&source[bytes as usize..]),
        }
    }

    /// What identifies a flag that other threads can see.
    pub(super) fn flag(self) -> Option<u64> {
        match self {
            Self::Global(_, address) => Some(address),
            Self::Shared(offset) => Some(offset.into()),
            Self::Local(..) | Self::ReadOnly(_) => None,
        }
    }
}

/// An access that a lane asks for.
#[derive(Debug, Clone, Copy)]
pub(super) struct Request {
    pub(super) space: MemorySpace,
    pub(super) address: u64,
    pub(super) size: u32,
    pub(super) alignment: u32,
    pub(super) access: Access,
    pub(super) lane: usize,
}

impl Request {
    /// The same access to the shared memory of another block.
    pub(super) fn in_block(self, rank: usize) -> Self {
        let space = if self.space == MemorySpace::Shared { MemorySpace::SharedCluster } else { self.space };
        Self { space, address: self.address & !(0xff << RANK_SHIFT) | (rank as u64) << RANK_SHIFT, ..self }
    }

    /// The address as a generic one.
    pub(super) fn generic(&self) -> u64 {
        match self.space {
            MemorySpace::Param if (self.address as u32) < PARAMETER_START => generic(MemorySpace::Local, self.address),
            space => generic(space, self.address),
        }
    }
}

impl<'a> Executor<'a> {
    /// A lane's access of `size` bytes, aligned to their number.
    pub(super) fn request(&self, pointer: Pointer, lane: usize, size: u32, access: Access) -> Request {
        let address = pointer.base.get(self.registers, lane).wrapping_add(pointer.offset);
        let is_short = !pointer.base.is_wide || !matches!(pointer.space, MemorySpace::Global | MemorySpace::Generic);
        let address = if is_short { (address as u32).into() } else { address };
        Request { space: pointer.space, address, size, alignment: size, access, lane }
    }

    pub(super) fn locate(&mut self, request: Request) -> Step<Place<'a>> {
        let (machine, address, size) = (self.machine, request.generic(), request.size);
        let (window, low) = ((address >> 32) as u32, address as u32);
        if low & (request.alignment - 1) != 0 {
            return Err(self.misaligned(request));
        }
        let place = match window {
            PARAMETER_WINDOW | CONSTANT_WINDOW if request.access != Access::Load => None,
            PARAMETER_WINDOW => machine.parameters.get(low, size).map(Place::ReadOnly),
            SHARED_WINDOW | LOCAL_WINDOW | CONSTANT_WINDOW if request.space == MemorySpace::Global => None,
            CONSTANT_WINDOW => machine.constants.get(low, size).map(Place::ReadOnly),
            SHARED_WINDOW => self.shared_offset(request).map(Place::Shared),
            LOCAL_WINDOW => {
                let offset =
                    low.checked_sub(LOCAL_START).filter(|&offset| self.warp.local.holds(request.lane, offset, size));
                offset.map(|offset| Place::Local(request.lane, offset as usize))
            }
            _ => match machine.global.in_window(window).filter(|it| it.holds(address, size)) {
                Some(allocation) if allocation.is_past_limit() => return Err(self.past_limit(request)),
                allocation => allocation.map(|it| Place::Global(it, address)),
            },
        };
        place.ok_or_else(|| self.out_of_bounds(request))
    }

    /// The rank of the block that a shared address belongs to, and the address within that block.
    pub(super) fn split_shared(&self, request: Request) -> (usize, u32) {
        let (address, rank) = (request.address as u32, request.address as u32 >> RANK_SHIFT);
        let is_own = rank == 0 && request.space == MemorySpace::Shared;
        (if is_own { self.rank } else { rank as usize }, address & ((1 << RANK_SHIFT) - 1))
    }

    /// The top byte of the addresses of the block's own shared memory.
    #[inline(always)]
    pub(super) fn own_tag(&self) -> u32 {
        (self.rank as u32) << RANK_SHIFT
    }

    pub(super) fn is_block_running(&self, rank: usize) -> bool {
        let mut blocks = self.state.live.chunks(self.machine.geometry.warps_per_block);
        rank == self.rank || blocks.nth(rank).is_some_and(|warps| warps.iter().any(|&lanes| lanes != 0))
    }

    fn shared_offset(&self, request: Request) -> Option<u32> {
        let (rank, within) = self.split_shared(request);
        let exists = self.machine.shared.hold(within, within, request.size) && self.is_block_running(rank);
        exists.then(|| rank as u32 * self.machine.shared_stride + within)
    }

    /// The offset of bytes that must be in shared memory.
    pub(super) fn locate_shared(&mut self, request: Request) -> Step<u32> {
        match self.locate(request)? {
            Place::Shared(offset) => Ok(offset),
            _ => Err(self.wrong_space(request, "shared")),
        }
    }

    /// Locates every lane's access, and tells the observers of them.
    pub(super) fn locate_all(
        &mut self,
        pointer: Pointer,
        lanes: u32,
        size: u32,
        touch: Touch,
    ) -> Step<[Place<'a>; 32]> {
        let (mut places, mut offsets, mut in_shared) = ([Place::ReadOnly(&[]); 32], [0; 32], 0);
        let mut global = GlobalFootprint { addresses: [0; 32], lanes: 0, size };
        for lane in lanes::each(lanes) {
            places[lane] = self.locate(self.request(pointer, lane, size, touch.access))?;
            match places[lane] {
                Place::Shared(offset) => (offsets[lane], in_shared) = (offset, in_shared | 1 << lane),
                Place::Global(_, address) => {
                    (global.addresses[lane], global.lanes) = (address, global.lanes | 1 << lane)
                }
                _ => {}
            }
        }
        if in_shared != 0 {
            self.emit(Event::Shared(&Footprint::new(&offsets, in_shared, size), &touch))?;
        }
        if global.lanes != 0 {
            self.emit(Event::Global(&global, &touch))?;
        }
        Ok(places)
    }

    /// Tells the observers of an access to `size` bytes at each of these offsets.
    pub(super) fn touch_all(&mut self, offsets: &[u32], size: u32, touch: Touch) -> Step {
        for batch in offsets.chunks(32).filter(|_| size > 0).take(if self.is_observed() { usize::MAX } else { 0 }) {
            let footprint = self.machine.simd.run(
                #[inline(always)]
                || {
                    let mut offsets = [0; 32];
                    offsets[..batch.len()].copy_from_slice(batch);
                    Footprint::new(&offsets, ALL >> (32 - batch.len()), size)
                },
            );
            self.emit(Event::Shared(&footprint, &touch))?;
        }
        Ok(())
    }

    /// The same for one range, wherever it is.
    pub(super) fn touch(&mut self, place: Place, size: u32, touch: Touch) -> Step {
        let lane = if let Route::Range { lane } = touch.route { lane } else { 0 };
        match place {
            _ if size == 0 || !self.is_observed() => Ok(()),
            Place::Shared(offset) => self.emit(Event::Shared(&Footprint::of_lane(lane, offset, size), &touch)),
            Place::Global(_, address) => {
                self.emit(Event::Global(&GlobalFootprint { addresses: [address; 32], lanes: 1 << lane, size }, &touch))
            }
            _ => Ok(()),
        }
    }

    /// Copies bytes out.
    pub(super) fn read(&self, place: Place, bytes: &mut [u8]) {
        match place {
            Place::Global(allocation, address) => allocation.read(address, bytes),
            Place::Shared(offset) => bytes.copy_from_slice(self.state.bytes(offset, bytes.len())),
            Place::Local(lane, offset) => self.warp.local.words.read(lane, offset, bytes),
            Place::ReadOnly(source) => bytes.copy_from_slice(&source[..bytes.len()]),
        }
    }

    /// Copies bytes in. The observers have been told.
    pub(super) fn write(&mut self, place: Place, bytes: &[u8]) {
        match place {
            Place::Global(allocation, address) => allocation.write(address, bytes),
            Place::Shared(offset) => self.state.bytes_mut(offset, bytes.len()).copy_from_slice(bytes),
            Place::Local(lane, offset) => self.warp.local.words.write(lane, offset, bytes),
            Place::ReadOnly(_) => {}
        }
    }
}
