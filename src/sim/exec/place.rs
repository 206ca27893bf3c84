//! One lane's way to memory: any state space, any address, and every check.

use super::Executor;
use crate::isa::Access;
use crate::lanes::{self, Row};
use crate::sim::fault::Step;
use crate::sim::memory::{
    Allocation, CONSTANT_WINDOW, LOCAL_START, LOCAL_WINDOW, PARAMETER_START, PARAMETER_WINDOW, RANK_SHIFT,
    SHARED_WINDOW, generic,
};
use crate::sim::program::Pointer;
use crate::sim::race::{Accessor, Footprint, Role};
use crate::sim::tally::SharedAccess;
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
            SHARED_WINDOW => self.shared_offset(low, size).map(Place::Shared),
            LOCAL_WINDOW => {
                let end = self.warp.stack(machine, request.lane).memory.len();
                let offset = low.checked_sub(LOCAL_START).map(|offset| offset as usize);
                offset.filter(|offset| offset + size as usize <= end).map(|offset| Place::Local(request.lane, offset))
            }
            _ => machine.global.in_window(window).filter(|it| it.holds(low, size)).map(|it| Place::Global(it, address)),
        };
        place.ok_or_else(|| self.out_of_bounds(request))
    }

    /// The rank of the block that a shared address belongs to, and the address within that block.
    pub(super) fn split_shared(&self, address: u32) -> (usize, u32) {
        let rank = (address >> RANK_SHIFT).checked_sub(1).map_or(self.rank, |rank| rank as usize);
        (rank, address & ((1 << RANK_SHIFT) - 1))
    }

    pub(super) fn is_block_running(&self, rank: usize) -> bool {
        let mut blocks = self.state.live.chunks(self.machine.geometry.warps_per_block);
        rank == self.rank || blocks.nth(rank).is_some_and(|warps| warps.iter().any(|&lanes| lanes != 0))
    }

    fn shared_offset(&self, address: u32, size: u32) -> Option<u32> {
        let (rank, within) = self.split_shared(address);
        let exists = self.machine.shared.hold(within, within, size) && self.is_block_running(rank);
        exists.then(|| rank as u32 * self.machine.shared_stride + within)
    }

    /// The offset of bytes that must be in shared memory.
    pub(super) fn locate_shared(&mut self, request: Request) -> Step<u32> {
        match self.locate(request)? {
            Place::Shared(offset) => Ok(offset),
            _ => Err(self.wrong_space(request, "shared")),
        }
    }

    /// Locates every lane's access and counts them. It also gives those that are in shared memory.
    pub(super) fn locate_all(
        &mut self,
        pointer: Pointer,
        lanes: u32,
        size: u32,
        access: Access,
    ) -> Step<([Place<'a>; 32], Option<Footprint>)> {
        let mut places = [Place::ReadOnly(&[]); 32];
        let (mut offsets, mut in_shared): (Row, u32) = ([0; 32], 0);
        let (mut addresses, mut in_global) = ([0; 32], 0);
        for lane in lanes::each(lanes) {
            places[lane] = self.locate(self.request(pointer, lane, size, access))?;
            match places[lane] {
                Place::Shared(offset) => (offsets[lane], in_shared) = (offset, in_shared | 1 << lane),
                Place::Global(_, address) => (addresses[in_global], in_global) = (address, in_global + 1),
                _ => {}
            }
        }
        let footprint = (in_shared != 0).then(|| Footprint::new(&offsets, in_shared, size));
        footprint.iter().for_each(|footprint| self.count_shared(footprint, access, false));
        self.count_global(&mut addresses[..in_global], size, access);
        Ok((places, footprint))
    }

    pub(super) fn site(&self) -> usize {
        self.machine.program.site_of[self.pc as usize] as usize
    }

    #[inline(always)]
    pub(super) fn count_shared(&mut self, footprint: &Footprint, access: Access, is_matrix: bool) {
        let (machine, site, cluster) = (self.machine, self.site(), self.state.number);
        let seen = SharedAccess {
            offsets: &footprint.offsets,
            lanes: footprint.lanes,
            size: footprint.size,
            access,
            is_matrix,
        };
        if machine.options.checks
            && let Some(worst) = self.tally.count_shared(site, cluster, &seen)
        {
            lanes::each(seen.lanes)
                .for_each(|lane| worst.addresses[lane] = (seen.offsets[lane] % machine.shared_stride).into());
            worst.block = machine.geometry.block_index(cluster, self.rank);
            worst.warp = (self.index % machine.geometry.warps_per_block) as u32;
        }
    }

    pub(super) fn count_global(&mut self, addresses: &mut [u64], size: u32, access: Access) {
        if self.machine.options.checks && !addresses.is_empty() {
            self.tally.count_global(self.site(), addresses, size, access);
        }
    }

    pub(super) fn accessor(&self, role: Role, is_strong: bool) -> Accessor {
        Accessor { warp: self.index, pc: self.pc, role, is_strong }
    }

    /// Tells the race detector of a read.
    #[inline(always)]
    pub(super) fn check_read(&mut self, who: &Accessor, footprint: &Footprint, used_words: u8) -> Step {
        let Some(detector) = &mut self.state.detector else { return Ok(()) };
        detector.read(who, footprint, used_words).map_err(|found| self.hazard(who, Access::Load, found))
    }

    /// Must precede [`Self::write`] to these bytes.
    pub(super) fn prepare_write(&mut self, lowest: u32, end: u32) {
        self.state.detector.iter_mut().for_each(|detector| detector.enter_reads(lowest..end));
    }

    /// Copies bytes out. The race detector has been told.
    pub(super) fn read(&self, place: Place, bytes: &mut [u8]) {
        match place {
            Place::Global(allocation, address) => allocation.read(address as u32, bytes),
            Place::Shared(offset) => bytes.copy_from_slice(self.state.bytes(offset, bytes.len())),
            Place::Local(lane, offset) => {
                bytes.copy_from_slice(&self.warp.stacks[lane].memory[offset..][..bytes.len()])
            }
            Place::ReadOnly(source) => bytes.copy_from_slice(&source[..bytes.len()]),
        }
    }

    pub(super) fn write(&mut self, who: &Accessor, lane: usize, place: Place, bytes: &[u8]) -> Step {
        match place {
            Place::Global(allocation, address) => allocation.write(address as u32, bytes),
            Place::Shared(offset) => {
                let old = &mut bytemuck::cast_slice_mut(&mut self.state.memory)[offset as usize..][..bytes.len()];
                let checked = self.state.detector.as_mut().map_or(Ok(()), |it| it.write(who, lane, offset, old, bytes));
                old.copy_from_slice(bytes);
                checked.map_err(|found| self.hazard(who, Access::Store, found))?;
            }
            Place::Local(lane, offset) => self.warp.stacks[lane].memory[offset..][..bytes.len()].copy_from_slice(bytes),
            Place::ReadOnly(_) => {}
        }
        Ok(())
    }
}
