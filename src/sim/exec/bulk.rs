//! Bulk copies, and the tensor memory accelerator (TMA).
//!
//! What a copy brings into shared memory lands when a thread tests its mbarrier. What it takes out is read at once,
//! but counts as being read until `cp.async.bulk.wait_group`.

use super::mbarrier::Deferred;
use super::place::Request;
use super::undefined::Marks;
use super::{EncodedTensorMap, Executor, Update};
use crate::isa::{Access, MemoryOrder, Modifier, Opcode, Queue};
use crate::lanes::{self, Slot};
use crate::launch::TensorMap;
use crate::layout::swizzle::{CHUNK_BYTES, Swizzle};
use crate::sim::event::{QueueId, Route, Stored, Touch};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::program::{Pointer, WideSlot};
use crate::types::MemorySpace;

const BOX_ALIGNMENT: u32 = 128;

/// The side of a copy that is not the block's own tile.
#[derive(Debug)]
pub(in crate::sim) enum Remote {
    Range { pointer: Pointer, size: Slot },
    Box { map: WideSlot, coordinates: Vec<Slot> },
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
    /// The offset at which the memory of the tile's block starts.
    origin: u32,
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
                    origin: start - start % self.machine.shared_stride,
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
                let chunks = (start..start + size)
                    .step_by(CHUNK_BYTES as usize)
                    .map(|at| Swizzle::of_width(map.swizzle).apply(at));
                let chunks: Vec<u32> = chunks.collect();
                let corner =
                    std::array::from_fn(|axis| coordinates.get(axis).map_or(0, |&it| self.registers[it][lane] as i32));
                self.require_corner(&map, corner, far, lane)?;
                let request = |(address, size, place)| {
                    (Request { space: MemorySpace::Global, address, size, alignment: 1, access: far, lane }, place)
                };
                Ok(Plan {
                    chunks,
                    origin: start - start % self.machine.shared_stride,
                    runs: map.runs(corner).map(request).collect(),
                    element: map.ty,
                })
            }
        }
    }

    fn require_corner(&self, map: &EncodedTensorMap, corner: [i32; 5], access: Access, lane: usize) -> Step {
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
        if Swizzle::of_width(width).flips(start) != 0 {
            let message = format!(
                "the tile is not aligned to the {} bytes in which its {width}-byte swizzle repeats, so its rows are \
                 permuted differently than those of an aligned tile",
                8 * width
            );
            self.tally.warn(self.machine.program.line(self.pc), &message);
        }
    }

    fn tensor_map(&mut self, address: WideSlot, rank: usize, lane: usize) -> Step<EncodedTensorMap> {
        let pointer = Pointer { base: address, offset: 0, space: MemorySpace::Generic };
        let request = Request { alignment: 64, ..self.request(pointer, lane, TensorMap::BYTES as u32, Access::Load) };
        let (place, mut bytes) = (self.locate(request)?, [0; TensorMap::BYTES]);
        self.read(place, &mut bytes);
        match EncodedTensorMap::from_bytes(&bytes) {
            Some(map) if map.rank == rank => Ok(map),
            Some(map) => {
                Err(self.fault(FaultKind::Trap, lane, format!("a {rank}d copy uses a {}d tensor map", map.rank)))
            }
            None => {
                Err(self.access_fault(FaultKind::Trap, request, |_| "which are no tensor map of the launch".into()))
            }
        }
    }

    /// An access that a queue makes for this lane.
    pub(super) fn queued(&self, access: Access, queue: QueueId, lane: usize) -> Touch<'static> {
        Touch::new(
            access,
            Route::Queued { queue, lane },
            MemoryOrder { proxy: self.order().proxy, ..MemoryOrder::default() },
        )
    }

    /// Tells the observers of an access to these chunks: as one range, if they fill one.
    fn touch_chunks(&mut self, chunks: &[u32], touch: Touch) -> Step {
        let (lowest, highest) = extremes(chunks);
        match (highest + CHUNK_BYTES)
            .checked_sub(lowest)
            .filter(|&size| size as usize == chunks.len() * CHUNK_BYTES as usize)
        {
            Some(size) => self.touch_all(&[lowest], size, touch),
            None => self.touch_all(chunks, CHUNK_BYTES, touch),
        }
    }

    /// The words of these chunks, which exist.
    pub(super) fn read_chunks(&self, chunks: &[u32]) -> Vec<u32> {
        let quads = self.state.memory.as_chunks::<4>().0;
        chunks.iter().map(|&chunk| quads[(chunk / CHUNK_BYTES) as usize]).collect::<Vec<_>>().into_flattened()
    }

    /// Requires that a swizzle has not moved a chunk out of its variable. Their addresses count from `origin`.
    pub(super) fn require_chunks(&mut self, chunks: &[u32], origin: u32, access: Access, lane: usize) -> Step {
        let (lowest, highest) = extremes(chunks);
        if !self.machine.shared.hold(lowest.wrapping_sub(origin), highest.wrapping_sub(origin), CHUNK_BYTES) {
            for chunk in chunks {
                let (space, size, address) = (MemorySpace::Shared, CHUNK_BYTES, chunk.wrapping_sub(origin).into());
                self.locate(Request { space, address, size, alignment: size, access, lane })?;
            }
        }
        Ok(())
    }

    fn copy_in(&mut self, copy: &BulkCopy, plan: &Plan, mbarrier: Pointer, lane: usize) -> Step {
        let stride = self.machine.shared_stride;
        self.require_chunks(&plan.chunks, plan.origin, Access::Store, lane)?;
        let signal = self.request(mbarrier, lane, 8, Access::Atomic);
        let ranks = copy.multicast.map(|slot| self.registers[slot][lane] & 0xffff);
        for rank in lanes::each(ranks.unwrap_or(1)) {
            // In a pair, the mbarrier's address says whether the even or the odd block is told.
            let told =
                if copy.opcode.uses(Modifier::CtaGroup2) { rank & !1 | self.split_shared(signal).0 & 1 } else { rank };
            let offset = self.find_mbarrier(if ranks.is_some() { signal.in_block(told) } else { signal })?;
            if ranks.is_some() && told != rank {
                self.find_block(rank, lane)?;
            }
            let queue = QueueId::new(Queue::Mbarrier, offset as usize);
            let (mut data, mut undefined) = (vec![0; plan.chunks.len() * CHUNK_BYTES as usize], None);
            for &(request, at) in &plan.runs {
                let place = self.locate(request)?;
                if let Some(marks) = self.undefined_at(place, request.size as usize) {
                    let all =
                        undefined.get_or_insert_with(|| Marks { bits: vec![0; data.len()], source: marks.source });
                    all.bits[at..][..marks.bits.len()].copy_from_slice(&marks.bits);
                }
                self.touch(place, request.size, Touch { used_words: 0, ..self.queued(Access::Load, queue, lane) })?;
                self.read(place, &mut data[at..][..request.size as usize]);
            }
            let origin = if ranks.is_some() { rank as u32 * stride } else { plan.origin };
            let chunks: Vec<u32> = plan.chunks.iter().map(|chunk| chunk - plan.origin + origin).collect();
            self.touch_chunks(&chunks, self.queued(Access::Store, queue, lane))?;
            self.mark_chunks(&chunks, undefined.as_ref());
            let groups = self.commit(queue)?;
            self.defer(offset, Deferred::Chunks { chunks, data, groups })?;
        }
        Ok(())
    }

    fn copy_out(&mut self, copy: &BulkCopy, plan: &Plan, lane: usize) -> Step {
        self.require_chunks(&plan.chunks, plan.origin, Access::Load, lane)?;
        let queue = QueueId { kind: Queue::BulkGroups, owner: self.index, lane };
        // The part of a box that is outside its tensor need not have been written.
        let is_whole =
            plan.runs.iter().map(|(request, _)| request.size).sum::<u32>() == plan.chunks.len() as u32 * CHUNK_BYTES;
        let used_words = if is_whole { u8::MAX } else { 0 };
        self.touch_all(&plan.chunks, CHUNK_BYTES, Touch { used_words, ..self.queued(Access::Load, queue, lane) })?;
        let (words, undefined) = (self.read_chunks(&plan.chunks), self.undefined_chunks(&plan.chunks));
        let Some(update) = Update::of(copy.opcode, plan.element) else { return Ok(()) };
        let (writes, reduces) = (QueueId { kind: Queue::BulkWrites, ..queue }, update.combines());
        let touch = self.queued(if reduces { Access::Atomic } else { Access::Store }, writes, lane);
        let touch = if reduces { Touch { order: touch.order.made_strong(), ..touch } } else { touch };
        for &(request, at) in &plan.runs {
            let (place, mut bytes) = (self.locate(request)?, vec![0; request.size as usize]);
            let source = &bytemuck::cast_slice(&words)[at..][..request.size as usize];
            self.touch(place, request.size, touch.storing(Stored::Bytes(source, 0)))?;
            if self.is_following {
                self.follow_write(
                    place,
                    source.len(),
                    undefined.as_ref().and_then(|marks| marks.part(at, source.len())),
                    reduces,
                    lane,
                );
            }
            self.read(place, &mut bytes);
            update.apply(&mut bytes, source, true);
            self.write(place, &bytes);
        }
        Ok(())
    }

    pub(super) fn commit_bulk_group(&mut self, lanes: u32) -> Step {
        self.bulk_queues(lanes, false).try_for_each(|queue| self.commit(queue).map(drop))
    }

    pub(super) fn wait_for_bulk_groups(&mut self, lanes: u32, pending: u64, is_for_reads: bool) -> Step {
        self.bulk_queues(lanes, is_for_reads).try_for_each(|queue| {
            self.wait(queue, self.groups(queue).saturating_sub(pending as usize), 1 << queue.lane)
        })
    }

    fn bulk_queues(&self, lanes: u32, is_for_reads: bool) -> impl Iterator<Item = QueueId> + use<> {
        let (owner, kinds) = (self.index, &[Queue::BulkGroups, Queue::BulkWrites][..2 - usize::from(is_for_reads)]);
        lanes::each(lanes).flat_map(move |lane| kinds.iter().map(move |&kind| QueueId { kind, owner, lane }))
    }
}

fn extremes(offsets: &[u32]) -> (u32, u32) {
    offsets.iter().fold((u32::MAX, 0), |(low, high), &at| (low.min(at), high.max(at)))
}
