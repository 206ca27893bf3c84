//! Blackwell's tensor memory: allocation, and moving data in and out.
//!
//! It lies after the block's shared memory, so that observers see both alike. Work is done as it is issued, but
//! counts as unfinished until its wait or its commit's mbarrier.

use std::ops::Range;

use super::place::Place;
use super::{ClusterState, Executor};
use crate::isa::{Access, Queue};
use crate::lanes::{self, Slot};
use crate::layout::descriptor::MatrixDescriptor;
use crate::layout::swizzle::CHUNK_BYTES;
use crate::layout::tmem::{ALLOCATION_UNIT, Pattern};
use crate::sim::event::{Event, QueueId, Route, Stored, Touch};
use crate::sim::fault::{Fault, FaultKind, Step};
use crate::sim::machine::Machine;
use crate::sim::memory::{TMEM_COLUMNS, TMEM_LANES};
use crate::sim::program::{Pointer, WideSlot};

#[derive(Debug)]
pub(in crate::sim) struct TmemMove {
    pub(in crate::sim) address: Pointer,
    pub(in crate::sim) rows: Vec<Slot>,
    pub(in crate::sim) pattern: Pattern,
    /// Columns added for the upper 16 lanes.
    pub(in crate::sim) split: u32,
    /// Whether a register holds the low halves of two columns.
    pub(in crate::sim) packs: bool,
    pub(in crate::sim) stores: bool,
}

#[derive(Debug)]
pub(in crate::sim) struct TmemCopy {
    pub(in crate::sim) address: Pointer,
    pub(in crate::sim) descriptor: WideSlot,
    /// The line of the source that a lane gets, and the chunks that each has.
    pub(in crate::sim) line_of: fn(u32) -> u32,
    pub(in crate::sim) chunks: u32,
    pub(in crate::sim) packed_bits: Option<u32>,
    pub(in crate::sim) is_paired: bool,
}

#[derive(Debug)]
pub(in crate::sim) enum Tcgen05 {
    Allocate { result: Pointer, columns: Slot },
    Free { address: Slot, columns: Slot },
    Relinquish,
    Move(TmemMove),
    WaitForMoves,
    Copy(TmemCopy),
    Mma(Box<super::Tcgen05Mma>),
    Commit { mbarrier: Pointer, multicast: Option<Slot> },
}

/// A block's right to allocate.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Permit {
    /// The operation that gave it up.
    relinquished_at: Option<u32>,
    last_count: Option<u32>,
}

/// A bit for each unit of allocation in these columns.
fn units(columns: Range<u32>) -> u32 {
    u32::MAX.unbounded_shl(columns.start / ALLOCATION_UNIT)
        & !u32::MAX.unbounded_shl(columns.end.div_ceil(ALLOCATION_UNIT))
}

impl Executor<'_> {
    pub(super) fn tcgen05(&mut self, op: &Tcgen05, lanes: u32) -> Step {
        self.state.activity.progressed = true;
        match op {
            Tcgen05::Allocate { result, columns } => self.allocate_columns(*result, self.registers[*columns][0]),
            Tcgen05::Free { address, columns } => {
                self.free_columns(self.registers[*address][0] & 0xffff, self.registers[*columns][0])
            }
            Tcgen05::Relinquish => {
                self.state.permits[self.rank].relinquished_at.get_or_insert(self.pc);
                Ok(())
            }
            // A kernel may keep other things than products there, but only if it stores them.
            Tcgen05::Move(_) if self.is_surveyed() && !self.machine.program.stores_to_tmem => Ok(()),
            Tcgen05::Move(transfer) => self.move_tmem(transfer),
            Tcgen05::WaitForMoves => {
                let queue = QueueId::new(Queue::TmemMoves, self.index);
                self.commit(queue).and_then(|groups| self.wait(queue, groups, lanes))
            }
            Tcgen05::Copy(copy) => lanes::each(lanes).try_for_each(|lane| {
                self.cta_group(copy.is_paired, lane)?
                    .try_for_each(|rank| self.in_block(rank, |this| this.copy_to_tmem(copy, lane)))
            }),
            Tcgen05::Mma(mma) => lanes::each(lanes).try_for_each(|lane| self.tcgen05_mma(mma, lane)),
            Tcgen05::Commit { mbarrier, multicast } => lanes::each(lanes).try_for_each(|lane| {
                let own = self.request(*mbarrier, lane, 8, Access::Atomic);
                let Some(slot) = multicast else {
                    return self.arrive_after(own, QueueId::new(Queue::Tcgen05, self.index));
                };
                lanes::each(self.registers[*slot][lane] & 0xffff).try_for_each(|rank| {
                    self.arrive_after(own.in_block(rank), QueueId::new(Queue::Tcgen05, self.index))
                })
            }),
        }
    }

    /// Requires that the block of this rank exists and has not ended.
    pub(super) fn find_block(&self, rank: usize, lane: usize) -> Step {
        let why = match rank < self.machine.geometry.blocks_per_cluster {
            true if self.is_block_running(rank) => return Ok(()),
            true => "which has ended; a cluster barrier would keep it there",
            false => "which the cluster does not have",
        };
        Err(self.fault(FaultKind::OutOfBounds, lane, format!("`.cta_group::2` needs the block of rank {rank}, {why}")))
    }

    /// The ranks of the blocks that an instruction works on.
    pub(super) fn cta_group(&self, is_paired: bool, lane: usize) -> Step<Range<usize>> {
        match is_paired {
            true => self.find_block(self.rank ^ 1, lane).map(|()| self.rank & !1..(self.rank & !1) + 2),
            false => Ok(self.rank..self.rank + 1),
        }
    }

    /// Does work of this warp on the shared and tensor memory of a block of its pair.
    pub(super) fn in_block<R>(&mut self, rank: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        let own = std::mem::replace(&mut self.rank, rank);
        let result = work(self);
        self.rank = own;
        result
    }

    fn allocate_columns(&mut self, result: Pointer, count: u32) -> Step {
        if !count.is_power_of_two() || !(ALLOCATION_UNIT..=TMEM_COLUMNS).contains(&count) {
            let message = format!("tensor memory is allocated in a power of two from 32 to 512 columns, not {count}");
            return Err(self.fault(FaultKind::Trap, 0, message));
        }
        let Permit { relinquished_at, last_count } = self.state.permits[self.rank];
        if let Some(other) = relinquished_at.map(|pc| self.machine.program.line(pc)) {
            let message = format!(
                "allocates tensor memory after its block gave up the right to at line {other}: move \
                 `tcgen05.relinquish_alloc_permit` behind the last `tcgen05.alloc`"
            );
            return Err(Box::new(Fault { other_line: Some(other), ..*self.fault(FaultKind::Trap, 0, message) }));
        } else if let Some(before) = last_count.filter(|&before| before < count) {
            let message = format!(
                "allocates {count} columns after {before}, and the ISA says that a block's allocations should not grow: \
                 make the largest first"
            );
            self.tally.warn(self.machine.program.line(self.pc), &message);
        }
        let taken = self.state.tmem_units[self.rank];
        let Some(first) = (0..TMEM_COLUMNS).step_by(count as usize).find(|&at| units(at..at + count) & taken == 0)
        else {
            let message = format!("waits for {count} columns of tensor memory, which its own block holds");
            return Err(self.fault(FaultKind::Deadlock, 0, message));
        };
        self.state.tmem_units[self.rank] |= units(first..first + count);
        self.state.permits[self.rank].last_count = Some(count);
        self.tally.tmem_columns = self.tally.tmem_columns.max(taken.count_ones() * ALLOCATION_UNIT + count);
        self.state.allocations.insert((self.rank, first), (self.index, self.pc));
        let offset = self.locate_shared(self.request(result, 0, 4, Access::Store))?;
        let (bytes, touch) = (first.to_le_bytes(), Touch::new(Access::Store, Route::Warp, self.order()));
        self.touch_all(&[offset], 4, touch.storing(Stored::Bytes(&bytes, 0)))?;
        self.write(Place::Shared(offset), &bytes);
        self.mark_at(Place::Shared(offset), bytes.len(), None);
        Ok(())
    }

    fn free_columns(&mut self, first: u32, count: u32) -> Step {
        let start = self.tmem_cells(0, [0, first], count, 0)?;
        let rows: Vec<u32> = (0..TMEM_LANES).map(|row| start + 4 * row * TMEM_COLUMNS).collect();
        self.touch_all(&rows, 4 * count, Touch::new(Access::Store, Route::Dealloc, self.order()))?;
        self.state.tmem_units[self.rank] &= !units(first..first + count);
        Ok(())
    }

    /// The lane and the column of an address in tensor memory.
    pub(super) fn tmem_address(&self, pointer: Pointer, lane: usize) -> [u32; 2] {
        let address = self.registers[pointer.base.slot][lane].wrapping_add(pointer.offset as u32);
        [address >> 16, address & 0xffff]
    }

    /// The offset of `count` cells, `down` lanes below an address, which must have been allocated.
    pub(super) fn tmem_cells(&self, lane: usize, [row, column]: [u32; 2], count: u32, down: u32) -> Step<u32> {
        let (row, end) = (row + down, column.saturating_add(count));
        if row >= TMEM_LANES || end > TMEM_COLUMNS || units(column..end) & !self.state.tmem_units[self.rank] != 0 {
            let message = format!(
                "uses lane {row}, columns {column} to {} of tensor memory, which are not allocated",
                end.saturating_sub(1)
            );
            return Err(self.fault(FaultKind::OutOfBounds, lane, message));
        }
        Ok(self.rank as u32 * self.machine.shared_stride + self.machine.tmem_start + 4 * (row * TMEM_COLUMNS + column))
    }

    /// Reads `count` cells at each of these offsets.
    pub(super) fn read_cells(&mut self, touch: Touch, offsets: &[u32], count: u32) -> Step<Vec<u32>> {
        self.touch_all(offsets, 4 * count, touch)?;
        Ok(offsets
            .iter()
            .flat_map(|&offset| &self.state.memory[offset as usize / 4..][..count as usize])
            .copied()
            .collect())
    }

    /// Writes an equal share of `words` at each of these offsets.
    fn write_cells(&mut self, touch: Touch, offsets: &[u32], words: &[u32]) -> Step {
        let count = words.len() / offsets.len();
        self.touch_all(offsets, 4 * count as u32, touch)?;
        offsets
            .iter()
            .zip(words.chunks(count))
            .for_each(|(&offset, words)| self.state.memory[offset as usize / 4..][..count].copy_from_slice(words));
        Ok(())
    }

    fn move_tmem(&mut self, transfer: &TmemMove) -> Step {
        let access = if transfer.stores { Access::Store } else { Access::Load };
        let (touch, [top, left]) = (
            self.queued(access, QueueId::new(Queue::TmemMoves, self.index), 0),
            self.tmem_address(transfer.address, 0),
        );
        let (width, quarter) =
            (1 + u32::from(transfer.packs), (self.index % self.machine.geometry.warps_per_block % 4) as u32);
        for (register, &slot) in transfer.rows.iter().enumerate() {
            let mut offsets = [0; 32];
            for (lane, offset) in offsets.iter_mut().enumerate() {
                let [down, across] = (transfer.pattern)(lane as u32, register as u32);
                if (top + down) / 32 != quarter {
                    let (row, own) = (top + down, 32 * quarter);
                    let message =
                        format!("uses lane {row} of tensor memory, but this warp reaches only {own} to {}", own + 31);
                    return Err(self.fault(FaultKind::OutOfBounds, lane, message));
                }
                let column = (left + across * width).saturating_add(lane as u32 / 16 * transfer.split);
                *offset = self.tmem_cells(lane, [top, column], width, down)?;
            }
            let row = self.registers[slot];
            match (transfer.stores, transfer.packs) {
                (true, false) => self.write_cells(touch, &offsets, &row)?,
                (true, true) => {
                    self.write_cells(touch, &offsets, row.map(|word| [word & 0xffff, word >> 16]).as_flattened())?
                }
                (false, packs) => {
                    let cells = self.read_cells(touch, &offsets, width)?;
                    self.registers[slot] =
                        lanes::row(
                            |at| if packs { cells[2 * at] & 0xffff | cells[2 * at + 1] << 16 } else { cells[at] },
                        );
                }
            }
        }
        Ok(())
    }

    pub(super) fn matrix_descriptor(&self, descriptor: WideSlot, lane: usize) -> Step<MatrixDescriptor> {
        let bits = descriptor.get(self.registers, lane);
        let what = "a matrix descriptor with 32-byte swizzle units or an absolute leading address";
        MatrixDescriptor::of_tcgen05(bits).ok_or_else(|| self.unsupported(lane, what))
    }

    fn copy_to_tmem(
        &mut self,
        &TmemCopy { address, descriptor, line_of, chunks, packed_bits, .. }: &TmemCopy,
        lane: usize,
    ) -> Step {
        let (queue, matrix) = (QueueId::new(Queue::Tcgen05, self.index), self.matrix_descriptor(descriptor, lane)?);
        self.emit(Event::Tile { bytes: (line_of(TMEM_LANES - 1) + 1) * chunks * CHUNK_BYTES })?;
        let sources =
            (0..TMEM_LANES).flat_map(|down| (0..chunks).map(move |chunk| matrix.k_major(line_of(down), chunk)));
        let words = self.read_tile(sources.collect(), packed_bits, (queue, lane))?;
        let corner = self.tmem_address(address, lane);
        let offsets = (0..TMEM_LANES).map(|down| self.tmem_cells(lane, corner, 4 * chunks, down));
        self.write_cells(self.queued(Access::Store, queue, lane), &offsets.collect::<Step<Vec<_>>>()?, &words)
    }
}

impl ClusterState {
    /// Faults if a block has ended without freeing its tensor memory.
    pub(in crate::sim) fn require_freed(&self, machine: &Machine) -> Step {
        let holds = |&(&(rank, first), _): &(&(usize, u32), _)| self.tmem_units[rank] & units(first..first + 1) != 0;
        let Some(rank) = self.tmem_units.iter().position(|&units| units != 0) else { return Ok(()) };
        let (warp, pc) = self.allocations.iter().filter(holds).map(|(_, &origin)| origin).min().unwrap_or_default();
        let columns = self.tmem_units[rank].count_ones() * ALLOCATION_UNIT;
        Err(Box::new(Fault {
            kind: FaultKind::Trap,
            line: machine.program.line(pc),
            other_line: None,
            block: machine.geometry.block_index(self.number, rank),
            thread: machine.geometry.thread_index(warp, 0),
            address: None,
            buffer: None,
            message: format!(
                "the block ends with {columns} columns of tensor memory: `tcgen05.dealloc` must free them"
            ),
        }))
    }
}
