//! `wgmma`, and the reading of matrices through descriptors.
//!
//! Each warp computes its 16 rows as it issues the instruction. Until `wgmma.wait_group`, the tiles still count as
//! being read and the accumulators as being written.

use super::fragments::{unpad, unpadded_words};
use super::mma::{Arithmetic, transpose};
use super::number::{AccumulatorTile, Number};
use super::{Accumulator, Executor, Fragment, Metadata};
use crate::isa::{Access, Queue};
use crate::lanes::{ALL, Slot};
use crate::layout::descriptor::MatrixDescriptor;
use crate::layout::swizzle::CHUNK_BYTES;
use crate::semantics::Packing;
use crate::sim::event::{Event, Note, QueueId, Touch};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::program::WideSlot;
use crate::sim::recording::{InMemory, Piece};
use crate::types::PtxType;

const WARPS: usize = 4;
const ROWS_PER_WARP: usize = 16;

/// A or B in shared memory.
#[derive(Debug, Clone, Copy)]
pub(in crate::sim) struct SharedOperand<D> {
    pub(in crate::sim) descriptor: D,
    pub(in crate::sim) ty: PtxType,
    /// Whether its chunks run along M or N, and not along K.
    pub(in crate::sim) is_transposed: bool,
    /// Whether each chunk has 16 elements of fewer than 8 bits, and then padding.
    pub(in crate::sim) is_padded: bool,
}

#[derive(Debug)]
pub(in crate::sim) enum WgmmaA {
    Registers(Fragment),
    Shared(SharedOperand<WideSlot>),
}

#[derive(Debug)]
pub(in crate::sim) struct Wgmma {
    pub(in crate::sim) shape: [usize; 3],
    pub(in crate::sim) arithmetic: Arithmetic,
    pub(in crate::sim) a: WgmmaA,
    pub(in crate::sim) b: SharedOperand<WideSlot>,
    pub(in crate::sim) d: Accumulator,
    pub(in crate::sim) metadata: Option<Metadata>,
    pub(in crate::sim) accumulates: Slot,
    pub(in crate::sim) negates: bool,
}

impl Executor<'_> {
    /// The words of the chunks at these addresses of the block's shared memory, which a queue reads for a lane.
    /// Elements of `packed_bits` bits come as bytes, as tensor cores take them.
    pub(super) fn read_tile(
        &mut self,
        mut chunks: Vec<u32>,
        packed_bits: Option<u32>,
        (queue, lane): (QueueId, usize),
    ) -> Step<Vec<u32>> {
        self.require_chunks(&chunks, 0, Access::Load, lane)?;
        chunks.iter_mut().for_each(|chunk| *chunk += self.rank as u32 * self.machine.shared_stride);
        self.touch_all(
            &chunks,
            CHUNK_BYTES,
            Touch { used_words: unpadded_words(packed_bits), ..self.queued(Access::Load, queue, lane) },
        )?;
        let mut words = self.read_chunks(&chunks);
        packed_bits.into_iter().for_each(|bits| unpad(&mut words, bits, if bits == 4 { 2 } else { 0 }));
        Ok(words)
    }

    /// Reads `lines` rows of A or columns of B, from `first` on. They become the rows of the result, or with
    /// `as_columns` its columns.
    pub(super) fn read_matrix<T: Number>(
        &mut self,
        (queue, lane): (QueueId, usize),
        SharedOperand { descriptor, ty, is_transposed, is_padded }: SharedOperand<MatrixDescriptor>,
        [first, lines, k]: [usize; 3],
        as_columns: bool,
    ) -> Step<Vec<T>> {
        let (bits, packed_bits) = if is_padded { (8, Some(ty.bits())) } else { (ty.bits(), None) };
        let chunks_of = |elements: usize| elements as u32 * bits / (8 * CHUNK_BYTES);
        let (mut addresses, own) = (Vec::new(), first as u32..(first + lines) as u32);
        if is_transposed {
            let chunks = chunks_of(first)..chunks_of(first + lines);
            (0..k as u32).for_each(|k| addresses.extend(chunks.clone().map(|chunk| descriptor.mn_major(k, chunk))));
        } else {
            own.for_each(|line| addresses.extend((0..chunks_of(k)).map(|chunk| descriptor.k_major(line, chunk))));
        }
        if addresses.len() != chunks_of(lines * k) as usize {
            return Err(self.fault(
                FaultKind::Trap,
                lane,
                format!("a transposed matrix of {} cannot be {lines} wide", ty.name()),
            ));
        }
        if self.is_recorded() {
            let (origin, size) = (self.rank as u32 * self.machine.shared_stride, [lines as u32, k as u32]);
            self.state.matrices.push(InMemory {
                size: if as_columns { [size[1], size[0]] } else { size },
                packing: Packing { ty, count: 1, pitch: packed_bits.unwrap_or(bits) },
                starts: addresses.iter().map(|address| address.wrapping_add(origin)).collect(),
                runs_down: is_transposed != as_columns,
            });
        }
        self.warn_of_swizzle(descriptor.start.wrapping_sub(descriptor.pattern_offset), descriptor.swizzle);
        let (words, simd) = (self.read_tile(addresses, packed_bits, (queue, lane))?, self.machine.simd);
        let mut values = vec![T::zeroed(); lines * k];
        simd.run(
            #[inline(always)]
            || T::decode(ty, bits, &words, &mut values, simd),
        );
        if is_transposed != as_columns {
            transpose(&values.clone(), &mut values, if is_transposed { k } else { lines });
        }
        Ok(values)
    }

    /// `first` is the row and the column of the whole D at which this piece of an MMA starts.
    pub(super) fn note_product(&mut self, first: [usize; 2], accumulates: bool, is_plain: bool) -> Step {
        self.note(|this| {
            let (in_memory, first) = (std::mem::take(&mut this.state.matrices), first.map(|at| at as u32));
            Note::Product(Piece { in_memory, first, accumulates, is_plain })
        })
    }

    pub(super) fn wgmma(&mut self, mma: &Wgmma) -> Step {
        let geometry = &self.machine.geometry;
        if (self.index % geometry.warps_per_block / WARPS + 1) * WARPS * 32 > geometry.threads_per_block {
            return Err(self.fault(
                FaultKind::Deadlock,
                0,
                "`wgmma` needs a warpgroup of 128 threads, which the block lacks",
            ));
        }
        match mma.arithmetic {
            Arithmetic::Float(_) => self.wgmma_in::<f32>(mma)?,
            _ => self.wgmma_in::<i32>(mma)?,
        }
        self.emit(Event::Accumulate(&mma.d.rows))
    }

    fn wgmma_in<T: Number>(&mut self, mma: &Wgmma) -> Step {
        let ([_, n, k], simd, queue) = (mma.shape, self.machine.simd, QueueId::new(Queue::Wgmma, self.index));
        let decoded =
            |this: &Self, SharedOperand { descriptor, ty, is_transposed, is_padded }: SharedOperand<WideSlot>| {
                SharedOperand {
                    is_padded,
                    descriptor: MatrixDescriptor::of_wgmma(descriptor.get(this.registers, 0)),
                    ty,
                    is_transposed,
                }
            };
        let (stored, bits) = (k >> usize::from(mma.metadata.is_some()), mma.b.ty.bits());
        let (mut a, quarter) =
            (vec![T::zeroed(); ROWS_PER_WARP * stored], self.index % self.machine.geometry.warps_per_block % WARPS);
        // The four warps share one reading of B.
        let lines = if matches!(mma.a, WgmmaA::Shared(_)) { ROWS_PER_WARP * stored } else { 0 } + n * k / WARPS;
        self.emit(Event::Tile { bytes: lines as u32 * bits / 8 })?;
        if self.is_surveyed() {
            return Ok(());
        }
        match &mma.a {
            WgmmaA::Registers(factor) => factor.unpack(
                self.registers,
                ROWS_PER_WARP,
                &mut a,
                &mut vec![T::zeroed(); ROWS_PER_WARP * stored],
                simd,
            ),
            WgmmaA::Shared(matrix) => {
                a = self.read_matrix(
                    (queue, 0),
                    decoded(self, *matrix),
                    [quarter * ROWS_PER_WARP, ROWS_PER_WARP, stored],
                    false,
                )?;
            }
        }
        if mma.negates {
            a.iter_mut().for_each(|value| *value = value.scaled(-1.0));
        }
        let b = self.read_matrix((queue, 0), decoded(self, mma.b), [0, n, k], true)?;
        let (d, accumulates) = (&mma.d, self.registers[mma.accumulates][0] != 0);
        self.note_product([quarter * ROWS_PER_WARP, 0], accumulates, !mma.negates && mma.metadata.is_none())?;
        let mut tiles: Vec<AccumulatorTile<T>> = vec![[[T::zeroed(); 8]; 8]; n / 4];
        let metadata = mma.metadata.map(|it| it.of_rows(self.registers, bits, stored));
        let rows = d.rows.chunks_exact(d.rows.len() / tiles.len());
        simd.run(
            #[inline(always)]
            || {
                for (accumulators, rows) in tiles.iter_mut().zip(rows.clone()).filter(|_| accumulates) {
                    *accumulators = T::load(d.ty, rows, self.registers, simd);
                }
                mma.arithmetic.add_product(&mut tiles, [&a, &b], k, metadata.as_deref().map(|rows| (rows, bits)), simd);
                for (accumulators, rows) in tiles.iter().zip(rows) {
                    T::store(d.ty, rows, self.registers, accumulators, simd);
                }
            },
        );
        Ok(())
    }

    pub(super) fn commit_wgmma(&mut self) -> Step {
        self.state.activity.progressed = true;
        self.commit(QueueId::new(Queue::Wgmma, self.index)).map(drop)
    }

    /// Whether all but `pending` groups are complete, which they are once each warp of the warpgroup has issued them.
    pub(super) fn try_finish_wgmma(&mut self, pending: u64) -> Step<bool> {
        let (queue, warps) = (|warp| QueueId::new(Queue::Wgmma, warp), self.machine.geometry.warps_per_block);
        let (due, first) =
            (self.groups(queue(self.index)).saturating_sub(pending as usize), self.index - self.index % warps % WARPS);
        let group = first..(first + WARPS).min((self.rank + 1) * warps);
        if group.clone().any(|warp| self.state.live[warp] != 0 && self.groups(queue(warp)) < due) {
            return Ok(false);
        }
        for warp in group {
            if self.groups(queue(warp)) >= due {
                self.wait(queue(warp), due, ALL)?;
            }
        }
        Ok(true)
    }
}
