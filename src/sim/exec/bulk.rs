//! Bulk copies, and the tensor memory accelerator (TMA).
//!
//! What a copy brings into shared memory lands when a thread tests its mbarrier. What it takes out is read at once,
//! but counts as being read until `cp.async.bulk.wait_group`.

use super::mbarrier::Deferred;
use super::place::{Place, Request};
use super::tensor_map::Tensor;
use super::undefined::Marks;
use super::{BoxMode, Executor, Update};
use crate::isa::{Access, MemoryOrder, Modifier, Opcode, Queue};
use crate::lanes::{self, Slot};

use crate::layout::swizzle::{CHUNK_BYTES, Swizzle};
use crate::sim::event::{Cue, Event, Note, QueueId, Route, Stored, Touch};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::program::{Pointer, WideSlot};
use crate::types::{MemorySpace, PtxType};

const BOX_ALIGNMENT: u32 = 128;
/// Each 16 bits of what fills a box with NaN. That they are these is assumed.
const OOB_NAN: u16 = 0x7ff7;

/// The side of a copy that is not the block's own tile.
#[derive(Debug)]
pub(in crate::sim) enum Remote {
    Range {
        pointer: Pointer,
        size: Slot,
        /// For `.ignore_oob`: the bytes at each end that are not read.
        ignored: Option<[Slot; 2]>,
        /// For `.cp_mask`: a bit for each byte of a chunk that is written.
        mask: Option<Slot>,
    },
    Box {
        map: Pointer,
        mode: BoxMode,
        coordinates: Vec<Slot>,
        offsets: Vec<Slot>,
    },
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
    element: PtxType,
    is_box: bool,
    /// What a load gives where there is no run.
    outside: Outside,
}

#[derive(Clone, Copy)]
enum Outside {
    Zero,
    Nan,
    Undefined,
}

impl Executor<'_> {
    pub(super) fn bulk_copy(&mut self, copy: &BulkCopy, lanes: u32) -> Step {
        self.state.activity.progressed = true;
        for lane in lanes::each(lanes) {
            let plan = self.plan(copy, lane)?;

            self.emit(Event::Tile { bytes: plan.chunks.len() as u32 * CHUNK_BYTES })?;
            if self.is_surveyed() {
                let far = plan.runs.iter().map(|(request, _)| (request.generic(), request.size));
                let runs: Vec<_> = far.filter(|&(address, _)| self.machine.global.nearest(address).is_some()).collect();
                self.cue(Cue::Runs { runs: &runs, is_read: copy.mbarrier.is_some() })?;
            }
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
            Remote::Range { pointer, size, ignored, mask } => {
                let size = self.registers[*size][lane];
                if !size.is_multiple_of(CHUNK_BYTES) {
                    return Err(self.fault(
                        FaultKind::Misaligned,
                        lane,
                        format!("a bulk copy of {size} bytes is no multiple of 16"),
                    ));
                }
                let start = self.locate_shared(Request { size, ..tile })?;
                let (whole, [left, right]) = (
                    self.request(*pointer, lane, CHUNK_BYTES, far),
                    ignored.map_or([0; 2], |it| it.map(|slot| self.registers[slot][lane])),
                );
                if !whole.address.is_multiple_of(CHUNK_BYTES.into()) {
                    return Err(self.misaligned(whole));
                } else if left.max(right) >= CHUNK_BYTES {
                    return Err(self.fault(FaultKind::Trap, lane, "a copy may ignore at most 15 bytes at each end"));
                }
                let run = |at: u32, size| {
                    (
                        Request { address: whole.address.wrapping_add(at.into()), size, alignment: 1, ..whole },
                        at as usize,
                    )
                };
                let runs = match mask.map(|slot| self.registers[slot][lane]) {
                    Some(mask) => {
                        (0..size).filter(|at| mask >> (at % CHUNK_BYTES) & 1 == 1).map(|at| run(at, 1)).collect()
                    }
                    None => Vec::from_iter(
                        size.checked_sub(left + right).filter(|&size| size > 0).map(|size| run(left, size)),
                    ),
                };
                Ok(Plan {
                    chunks: (start..start + size).step_by(CHUNK_BYTES as usize).collect(),
                    origin: start - start % self.machine.shared_stride,
                    runs,
                    element: copy.opcode.ty(),
                    is_box: false,
                    outside: if left + right > 0 { Outside::Undefined } else { Outside::Zero },
                })
            }
            Remote::Box { map, mode, coordinates, offsets } => {
                let map = self.tensor(*map, if *mode == BoxMode::FourRows { 2 } else { coordinates.len() }, lane)?;
                let row_bytes = map.row_bytes();
                let size = u32::try_from(map.row_count(*mode) * u64::from(row_bytes)).unwrap_or(u32::MAX);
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
                self.require_corner(&map, &corner[..coordinates.len()], far, lane)?;
                let offsets = std::array::from_fn(|axis| {
                    offsets.get(axis).map_or(0, |&it| (self.registers[it][lane] as u16).into())
                });
                let rows = map
                    .rows(*mode, corner.map(i64::from), offsets)
                    .map_err(|why| self.fault(FaultKind::Trap, lane, why))?;
                let request = |(address, size, place)| {
                    (Request { space: MemorySpace::Global, address, size, alignment: 1, access: far, lane }, place)
                };
                Ok(Plan {
                    chunks,
                    origin: start - start % self.machine.shared_stride,
                    runs: map.runs(rows).map(request).collect(),
                    element: map.ty,
                    is_box: true,
                    outside: if map.fills_nan { Outside::Nan } else { Outside::Zero },
                })
            }
        }
    }

    fn require_corner(&self, map: &Tensor, shown: &[i32], access: Access, lane: usize) -> Step {
        let step = CHUNK_BYTES as i32 / map.ty.size_bytes() as i32;
        if shown[0] % step != 0 {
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
        // The source is read once. If the block itself gets the data, its own mbarrier tells when that is over.
        let (targets, mut fetched) = (ranks.unwrap_or(1), None);
        for rank in lanes::each(targets & 1 << self.rank).chain(lanes::each(targets & !(1 << self.rank))) {
            // In a pair, the mbarrier's address says whether the even or the odd block is told.
            let told =
                if copy.opcode.uses(Modifier::CtaGroup2) { rank & !1 | self.split_shared(signal).0 & 1 } else { rank };
            let offset = self.find_mbarrier(if ranks.is_some() { signal.in_block(told) } else { signal })?;
            if ranks.is_some() && told != rank {
                self.find_block(rank, lane)?;
            }
            let (data, undefined) = match &fetched {
                Some(fetched) => fetched,
                None => fetched.insert(self.fetch_runs(plan, QueueId::new(Queue::Mbarrier, offset as usize), lane)?),
            };
            let origin = if ranks.is_some() { rank as u32 * stride } else { plan.origin };
            let chunks: Vec<u32> = plan.chunks.iter().map(|chunk| chunk - plan.origin + origin).collect();
            self.note_copy(&chunks, plan, true, lane)?;
            self.cue(Cue::Delivery { mbarrier: offset, rank: (origin / stride) as u8, bytes: data.len() as u32 })?;
            self.deliver_chunks(chunks, (data.clone(), undefined.as_ref()), offset, lane)?;
        }
        Ok(())
    }

    fn note_copy(&mut self, chunks: &[u32], plan: &Plan, comes_in: bool, lane: usize) -> Step {
        self.note(|_| {
            let runs = plan.runs.iter().map(|(request, at)| (request.generic(), request.size, *at)).collect();
            Note::Copy { chunks, runs, comes_in, lane }
        })
    }

    /// The bytes of the tile, and those of them that are undefined.
    fn fetch_runs(&mut self, plan: &Plan, queue: QueueId, lane: usize) -> Step<(Vec<u8>, Option<Marks>)> {
        let size = plan.chunks.len() * CHUNK_BYTES as usize;
        let (mut data, mut undefined) = match plan.outside {
            Outside::Zero => (vec![0; size], None),
            Outside::Nan => (OOB_NAN.to_le_bytes().repeat(size / 2), None),
            Outside::Undefined => (vec![0; size], self.ignored_bytes(size)),
        };
        let holds_factors = self.is_surveyed() && self.machine.program.multiplies && plan.is_box;
        for &(request, at) in plan.runs.iter().filter(|_| !holds_factors) {
            let (place, range) = (self.locate(request)?, at..at + request.size as usize);
            self.touch(place, request.size, Touch { used_words: 0, ..self.queued(Access::Load, queue, lane) })?;
            self.read(place, &mut data[range.clone()]);
            undefined.iter_mut().for_each(|all: &mut Marks| all.bits[range.clone()].fill(0));
            if let Some(marks) = self.undefined_at(place, range.len()) {
                undefined.get_or_insert_with(|| Marks { bits: vec![0; size], source: marks.source }).bits[range]
                    .copy_from_slice(&marks.bits);
            }
        }
        Ok((data, undefined))
    }

    /// Has data land in these chunks, and count on the mbarrier at this offset.
    pub(super) fn deliver_chunks(
        &mut self,
        chunks: Vec<u32>,
        (data, undefined): (Vec<u8>, Option<&Marks>),
        mbarrier: u32,
        lane: usize,
    ) -> Step {
        let queue = QueueId::new(Queue::Mbarrier, mbarrier as usize);
        self.touch_chunks(&chunks, self.queued(Access::Store, queue, lane))?;
        self.mark_chunks(&chunks, undefined);
        let groups = self.commit(queue)?;
        self.defer(mbarrier, Deferred::Chunks { chunks, data, groups })
    }

    /// `st.bulk`
    pub(super) fn clear_range(&mut self, pointer: Pointer, size: WideSlot, lanes: u32) -> Step {
        self.state.activity.progressed = true;
        lanes::each(lanes).try_for_each(|lane| {
            let size = u32::try_from(size.get(self.registers, lane)).unwrap_or(u32::MAX);
            if !size.is_multiple_of(8) {
                return Err(self.fault(FaultKind::Misaligned, lane, format!("{size} bytes are no multiple of 8")));
            }
            let place =
                Place::Shared(self.locate_shared(Request { size, ..self.request(pointer, lane, 8, Access::Store) })?);
            let (zeros, touch) =
                (vec![0; size as usize], Touch::new(Access::Store, Route::Range { lane }, MemoryOrder::default()));
            self.touch(place, size, touch.storing(Stored::Bytes(&zeros, 0)))?;
            self.write(place, &zeros);
            self.mark_at(place, zeros.len(), None);
            Ok(())
        })
    }

    fn copy_out(&mut self, copy: &BulkCopy, plan: &Plan, lane: usize) -> Step {
        self.require_chunks(&plan.chunks, plan.origin, Access::Load, lane)?;
        self.note_copy(&plan.chunks, plan, false, lane)?;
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
