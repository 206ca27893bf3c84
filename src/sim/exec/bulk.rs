//! Bulk copies, and the tensor memory accelerator (TMA).
//!
//! What a copy brings into shared memory lands when a thread tests its mbarrier. What it takes out is read at once,
//! but counts as being read until `cp.async.bulk.wait_group`.

use super::mbarrier::Deferred;
use super::place::{Place, Request};
use super::{ClusterState, Descriptor, Executor, Update};
use crate::isa::{Access, Opcode};
use crate::lanes::{self, ALL, Slot};
use crate::launch::TensorMap;
use crate::layout::swizzle::{CHUNK_BYTES, row_in_pattern, swizzled};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::grid::Machine;
use crate::sim::memory::RANK_SHIFT;
use crate::sim::program::{Pointer, Value};
use crate::sim::race::{Accessor, Agent, Footprint, Role};
use crate::sim::tally::Tally;
use crate::types::MemorySpace;

const BOX_ALIGNMENT: u32 = 128;

/// The side of a copy that is not the block's own tile.
#[derive(Debug)]
pub(in crate::sim) enum Remote {
    Range { pointer: Pointer, size: Slot },
    Box { map: Value, coordinates: Vec<Slot> },
}

#[derive(Debug)]
pub(in crate::sim) struct BulkCopy {
    pub(in crate::sim) opcode: Opcode,
    pub(in crate::sim) tile: Pointer,
    pub(in crate::sim) remote: Remote,
    /// A copy with an mbarrier goes into the tile, and one without goes out of it.
    pub(in crate::sim) mbarrier: Option<Pointer>,
    /// A bit for each block that gets the data.
    pub(in crate::sim) multicast: Option<Slot>,
}

/// One lane's copy, with its addresses worked out.
struct Plan {
    /// The offset of each chunk of the tile.
    chunks: Vec<u32>,
    /// Runs of remote bytes, each with its place among the tile's. Those outside the tensor are missing.
    runs: Vec<(Request, usize)>,
    element: crate::types::PtxType,
}

impl Executor<'_> {
    pub(super) fn bulk_copy(&mut self, copy: &BulkCopy, lanes: u32) -> Step {
        self.state.activity.progressed = true;
        for lane in lanes::each(lanes) {
            let plan = self.plan(copy, lane)?;
            match copy.mbarrier {
                Some(mbarrier) => self.copy_in(copy, &plan, mbarrier, lane)?,
                None => self.copy_out(copy, &plan, lane)?,
            }
        }
        Ok(())
    }

    fn plan(&mut self, copy: &BulkCopy, lane: usize) -> Step<Plan> {
        let (near, far) =
            if copy.mbarrier.is_some() { (Access::Store, Access::Load) } else { (Access::Load, Access::Store) };
        let tile = self.request(copy.tile, lane, CHUNK_BYTES, near);
        match &copy.remote {
            Remote::Range { pointer, size } => {
                let size = self.registers[*size][lane];
                if !size.is_multiple_of(CHUNK_BYTES) {
                    return Err(self.fault(
                        FaultKind::Misaligned,
                        lane,
                        format!("a bulk copy of {size} bytes is no multiple of 16"),
                    ));
                }
                let start = self.locate_shared(Request { size, ..tile })?;
                let runs = vec![(Request { size, ..self.request(*pointer, lane, CHUNK_BYTES, far) }, 0)];
                Ok(Plan {
                    chunks: (start..start + size).step_by(CHUNK_BYTES as usize).collect(),
                    runs,
                    element: copy.opcode.ty(),
                })
            }
            Remote::Box { map, coordinates } => {
                let map = self.tensor_map(*map, coordinates.len(), lane)?;
                let row_bytes = map.box_dims[0] * map.ty.size_bytes() as u32;
                let size = map.box_dims[1..].iter().fold(row_bytes, |size, &extent| size.saturating_mul(extent));
                if map.swizzle != 0 && row_bytes != map.swizzle {
                    return Err(self.unsupported(lane, "a TMA copy whose rows are narrower than its swizzle"));
                }
                let start = self.locate_shared(Request { size, alignment: BOX_ALIGNMENT, ..tile })?;
                self.warn_of_swizzle(start, map.swizzle);
                let chunks = (start..start + size).step_by(CHUNK_BYTES as usize).map(|at| swizzled(at, map.swizzle));
                let chunks: Vec<u32> = chunks.collect();
                let corner =
                    std::array::from_fn(|axis| coordinates.get(axis).map_or(0, |&it| self.registers[it][lane] as i32));
                self.require_corner(&map, corner, far, lane)?;
                let request = |(address, size, place)| {
                    (Request { space: MemorySpace::Global, address, size, alignment: 1, access: far, lane }, place)
                };
                Ok(Plan { chunks, runs: map.runs(corner).map(request).collect(), element: map.ty })
            }
        }
    }

    fn require_corner(&self, map: &Descriptor, corner: [i32; 5], access: Access, lane: usize) -> Step {
        let (step, shown) = (CHUNK_BYTES as i32 / map.ty.size_bytes() as i32, &corner[..map.rank]);
        if corner[0] % step != 0 {
            let message = format!(
                "the box starts at {shown:?}, but must start on 16 bytes: make the first coordinate a multiple of {step}"
            );
            return Err(self.fault(FaultKind::Misaligned, lane, message));
        } else if access == Access::Store && shown.iter().any(|&coordinate| coordinate < 0) {
            let message = format!("the box starts at {shown:?}, but only a load may have a negative coordinate");
            return Err(self.fault(FaultKind::Trap, lane, message));
        }
        Ok(())
    }

    pub(super) fn warn_of_swizzle(&mut self, start: u32, width: u32) {
        if row_in_pattern(start, width) != 0 {
            let message = format!(
                "the tile is not aligned to the {} bytes in which its {width}-byte swizzle repeats, so its rows are \
                 permuted differently than those of an aligned tile",
                8 * width
            );
            self.tally.warnings.entry(self.machine.program.line(self.pc)).or_insert(message);
        }
    }

    fn tensor_map(&mut self, address: Value, rank: usize, lane: usize) -> Step<Descriptor> {
        let pointer = Pointer { base: address, offset: 0, space: MemorySpace::Generic };
        let request = Request { alignment: 64, ..self.request(pointer, lane, TensorMap::BYTES as u32, Access::Load) };
        let (place, mut bytes) = (self.locate(request)?, [0; TensorMap::BYTES]);
        self.read(place, &mut bytes);
        match Descriptor::from_bytes(&bytes) {
            Some(map) if map.rank == rank => Ok(map),
            Some(map) => {
                Err(self.fault(FaultKind::Trap, lane, format!("a {rank}d copy uses a {}d tensor map", map.rank)))
            }
            None => {
                Err(self.access_fault(FaultKind::Trap, request, |_| "which are no tensor map of the launch".into()))
            }
        }
    }

    /// An accessor for work that this lane hands to an agent.
    pub(super) fn delegate(&mut self, lane: usize, agent: Agent) -> Accessor {
        let in_order = !matches!(agent, Agent::Mbarrier(_));
        let agent = self.ordering().map_or(0, |ordering| ordering.agent(agent));
        self.accessor(Role::Agent { lane, agent, in_order }, false)
    }

    /// The words of these chunks, which exist.
    pub(super) fn read_chunks(&mut self, who: &Accessor, chunks: &[u32], used_words: u8) -> Step<Vec<u32>> {
        for batch in chunks.chunks(32).filter(|_| self.machine.options.checks) {
            let offsets = lanes::row(|at| batch.get(at).copied().unwrap_or(0));
            self.check_read(who, &Footprint::new(&offsets, ALL >> (32 - batch.len()), CHUNK_BYTES), used_words)?;
        }
        let quads = self.state.memory.as_chunks::<4>().0;
        Ok(chunks.iter().map(|&chunk| quads[(chunk / CHUNK_BYTES) as usize]).collect::<Vec<_>>().into_flattened())
    }

    /// Requires that a swizzle has not moved a chunk out of its variable.
    pub(super) fn require_chunks(&mut self, addresses: impl Iterator<Item = u32>, access: Access, lane: usize) -> Step {
        for address in addresses.filter(|&address| !self.machine.shared.hold(address, address, CHUNK_BYTES)) {
            let (space, size) = (MemorySpace::Shared, CHUNK_BYTES);
            self.locate(Request { space, address: address.into(), size, alignment: size, access, lane })?;
        }
        Ok(())
    }

    fn copy_in(&mut self, copy: &BulkCopy, plan: &Plan, mbarrier: Pointer, lane: usize) -> Step {
        let stride = self.machine.shared_stride;
        self.require_chunks(plan.chunks.iter().map(|chunk| chunk % stride), Access::Store, lane)?;
        let signal = self.request(mbarrier, lane, 8, Access::Atomic);
        let ranks = copy.multicast.map(|slot| self.registers[slot][lane] & 0xffff);
        for rank in lanes::each(ranks.unwrap_or(1)) {
            let in_rank = (rank as u64 + 1) << RANK_SHIFT | signal.address & ((1 << RANK_SHIFT) - 1);
            let offset =
                self.find_mbarrier(if ranks.is_some() { Request { address: in_rank, ..signal } } else { signal })?;
            let who = self.delegate(lane, Agent::Mbarrier(offset));
            let mut data = vec![0; plan.chunks.len() * CHUNK_BYTES as usize];
            for &(request, at) in &plan.runs {
                let place = self.locate(request)?;
                if let Place::Shared(start) = place {
                    self.read_chunks(
                        &who,
                        &(start..start + request.size).step_by(CHUNK_BYTES as usize).collect::<Vec<_>>(),
                        0,
                    )?;
                }
                self.read(place, &mut data[at..][..request.size as usize]);
            }
            let in_block = |chunk: &u32| if ranks.is_some() { rank as u32 * stride + chunk % stride } else { *chunk };
            let chunks: Vec<u32> = plan.chunks.iter().map(in_block).collect();
            if let (Some(&lowest), Some(&highest)) = (chunks.iter().min(), chunks.iter().max()) {
                self.prepare_write(lowest, highest + CHUNK_BYTES);
            }
            if let Some(detector) = &mut self.state.detector {
                let claim = |&chunk: &u32| detector.write(&who, lane, chunk, &[], &[0; CHUNK_BYTES as usize]);
                chunks.iter().try_for_each(claim).map_err(|found| self.hazard(&who, Access::Store, found))?;
            }
            let time = self.ordering().map_or(0, |ordering| ordering.tick());
            self.defer(offset, Deferred::Chunks { chunks, data, time })?;
        }
        Ok(())
    }

    fn copy_out(&mut self, copy: &BulkCopy, plan: &Plan, lane: usize) -> Step {
        let stride = self.machine.shared_stride;
        self.require_chunks(plan.chunks.iter().map(|chunk| chunk % stride), Access::Load, lane)?;
        let who = self.delegate(lane, Agent::BulkGroups(self.index));
        // The part of a box that is outside its tensor need not have been written.
        let is_whole =
            plan.runs.iter().map(|(request, _)| request.size).sum::<u32>() == plan.chunks.len() as u32 * CHUNK_BYTES;
        let words = self.read_chunks(&who, &plan.chunks, if is_whole { u8::MAX } else { 0 })?;
        if let Some(time) = self.ordering().map(|ordering| ordering.tick()) {
            self.state.bulk_reads.insert((self.index, lane), (time, self.pc));
        }
        let Some(update) = Update::of(copy.opcode, plan.element) else { return Ok(()) };
        for &(request, at) in &plan.runs {
            let (place, mut bytes) = (self.locate(request)?, vec![0; request.size as usize]);
            self.read(place, &mut bytes);
            update.apply(&mut bytes, &bytemuck::cast_slice(&words)[at..][..request.size as usize], true);
            self.write(&who, lane, place, &bytes)?;
        }
        Ok(())
    }

    pub(super) fn commit_bulk_group(&mut self, lanes: u32) {
        let Some(detector) = &mut self.state.detector else { return };
        let time = detector.ordering.tick();
        lanes::each(lanes)
            .for_each(|lane| self.state.bulk_groups.entry((self.index, lane)).or_default().push_back(time));
    }

    pub(super) fn wait_for_bulk_groups(&mut self, lanes: u32, pending: u64) {
        let Some(detector) = &mut self.state.detector else { return };
        for lane in lanes::each(lanes) {
            let Some(groups) = self.state.bulk_groups.get_mut(&(self.index, lane)) else { continue };
            if let Some(time) = groups.drain(..groups.len().saturating_sub(pending as usize)).next_back() {
                detector.ordering.acquire_work(self.index, 1 << lane, Agent::BulkGroups(self.index), time);
                self.state.bulk_reads.retain(|&thread, (began, _)| thread != (self.index, lane) || *began >= time);
            }
        }
    }
}

impl ClusterState {
    /// The ISA does not say that shared memory outlives its block for such a copy, nor that it does not.
    pub(in crate::sim) fn warn_of_unfinished_copies(&self, machine: &Machine, tally: &mut Tally) {
        let message = "the block ends while this copy may still be reading its shared memory: commit it and \
                       `cp.async.bulk.wait_group` first";
        for &(_, pc) in self.bulk_reads.values() {
            tally.warnings.entry(machine.program.line(pc)).or_insert_with(|| message.to_owned());
        }
    }
}
