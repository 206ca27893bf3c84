//! `tcgen05.mma`, piece by piece.

use super::Executor;
use super::mma::Arithmetic;
use super::number::{Number, scale_factor};
use super::summation::Summation;
use super::tcgen05_form::Form;
use super::wgmma::SharedOperand;
use crate::arch::Adders;
use crate::isa::{Access, Modifier, Opcode, Queue};
use crate::lanes::{self, Slot};
use crate::layout::descriptor::InstructionDescriptor;

use crate::layout::tmem::LANES;
use crate::semantics::Packing;
use crate::sim::event::{Cue, Event, QueueId};
use crate::sim::fault::Step;
use crate::sim::program::{Pointer, WideSlot};
use crate::sim::recording::InMemory;
use crate::types::PtxType;

/// The cells that a row of A takes.
const ROW_CELLS: u32 = 8;

#[derive(Debug)]
pub(in crate::sim) enum Tcgen05A {
    Shared(WideSlot),
    Tmem(Pointer),
}

#[derive(Debug)]
pub(in crate::sim) struct Tcgen05Mma {
    pub(in crate::sim) opcode: Opcode,
    pub(in crate::sim) adders: Adders,
    pub(in crate::sim) d: Pointer,
    pub(in crate::sim) a: Tcgen05A,
    pub(in crate::sim) b: WideSlot,
    pub(in crate::sim) instruction: Slot,
    pub(in crate::sim) scales: Option<[Pointer; 2]>,
    pub(in crate::sim) metadata: Option<Pointer>,
    pub(in crate::sim) zero_columns: Option<WideSlot>,
    /// A bit for each lane of D that keeps its value.
    pub(in crate::sim) disabled: Vec<Slot>,
    pub(in crate::sim) accumulates: Slot,
    /// D is divided by 2 to this power first.
    pub(in crate::sim) shift: i32,
}

impl Executor<'_> {
    pub(super) fn tcgen05_mma(&mut self, mma: &Tcgen05Mma, lane: usize) -> Step {
        let bits = self.registers[mma.instruction][lane];
        let mut form = Form::decode(mma.opcode, InstructionDescriptor(bits))
            .map_err(|(kind, why)| self.fault(kind, lane, format!("the instruction descriptor {bits:#x} {why}")))?;
        let ranks = self.cta_group(form.is_paired, lane)?;
        let ([m, n, k], is_a_shared) = (form.shape, matches!(mma.a, Tcgen05A::Shared(_)));
        let elements = if is_a_shared { ranks.len() * m * form.stored_k() } else { 0 } + form.parts * n * k;
        self.emit(Event::Tile { bytes: elements as u32 * form.bits / 8 })?;
        if self.is_surveyed() {
            return self.cue(Cue::Product {
                rows: m as u16,
                columns: (form.parts * n) as u16,
                blocks: ranks.len() as u8,
            });
        }
        for (of_rows, part) in ranks.clone().flat_map(|rank| (0..form.parts).map(move |part| (rank, part))) {
            form.piece = [of_rows - ranks.start, part];
            self.in_block(of_rows, |this| this.tcgen05_piece(mma, &form, lane))?;
        }
        Ok(())
    }

    fn tcgen05_piece(&mut self, mma: &Tcgen05Mma, form: &Form, lane: usize) -> Step {
        match form.accumulator {
            PtxType::S32 => {
                let arithmetic =
                    Arithmetic::Integer { saturates: form.descriptor.get(InstructionDescriptor::SATURATE) == 1 };
                self.tcgen05_mma_in::<i32>(mma, form, arithmetic, lane)
            }
            accumulator => {
                let summation = Summation::new(mma.opcode, mma.adders, form.inputs, accumulator, form.stored_k());
                self.tcgen05_mma_in::<f32>(mma, form, Arithmetic::Float(summation), lane)
            }
        }
    }

    fn tmem_rows(&self, form: &Form, pointer: Pointer, cells: u32, lane: usize) -> Step<Vec<u32>> {
        let corner = self.tmem_address(pointer, lane);
        (0..form.shape[0]).map(|row| self.tmem_cells(lane, corner, cells, form.lane_of(row))).collect()
    }

    /// A matrix of the present MMA has a row of so many elements at each of these offsets.
    fn note_rows(&mut self, offsets: &[u32], columns: usize, ty: PtxType, pitch: u32) {
        if self.is_recorded() {
            let (size, packing) = ([offsets.len() as u32, columns as u32], Packing { ty, count: 1, pitch });
            self.state.matrices.push(InMemory { size, packing, starts: offsets.to_vec(), runs_down: false });
        }
    }

    /// For each line of A (`operand` 0) or of B, its factors along K.
    fn block_scales(
        &mut self,
        (queue, lane): (QueueId, usize),
        mma: &Tcgen05Mma,
        form: &Form,
        operand: usize,
    ) -> Step<Vec<Vec<f32>>> {
        let Some(pointers) = mma.scales else { return Ok(Vec::new()) };
        let corner = self.tmem_address(pointers[operand], lane);
        let cell = |[down, across]: [u32; 2]| self.tmem_cells(lane, [corner[0], corner[1] + across], 1, down);
        let offsets =
            (0..form.shape[operand]).map(|line| cell(form.scale_cell(operand, line))).collect::<Step<Vec<_>>>()?;
        let count =
            if mma.opcode.uses_any(&[Modifier::Block16, Modifier::ScaleVec4X]) { 4 } else { form.stored_k() / 32 };
        let (first, ty) = (
            form.descriptor.get(InstructionDescriptor::FIRST_SCALE[operand]) as usize,
            [PtxType::UE4M3, PtxType::UE8M0][form.descriptor.get(InstructionDescriptor::HAS_UE8M0_SCALES) as usize],
        );
        let factors =
            |word: u32| (first..first + count).map(|byte| scale_factor(ty, word.to_le_bytes()[byte % 4])).collect();
        Ok(self.read_cells(self.queued(Access::Load, queue, lane), &offsets, 1)?.into_iter().map(factors).collect())
    }

    /// The metadata of each row of A.
    fn tmem_metadata(&mut self, (queue, lane): (QueueId, usize), pointer: Pointer, form: &Form) -> Step<Vec<u64>> {
        let (touch, is_wide) = (self.queued(Access::Load, queue, lane), form.bits >= 16);
        let selector = if is_wide { form.descriptor.get(InstructionDescriptor::SELECTOR) } else { 0 };
        let (pointer, cells) =
            (Pointer { offset: pointer.offset.wrapping_add(selector.into()), ..pointer }, if is_wide { 1 } else { 2 });
        let words = self.read_cells(touch, &self.tmem_rows(form, pointer, cells, lane)?, cells)?;
        let of_row = |row: usize| match is_wide {
            // As in registers, a lane has 16 bits of a row and 16 of the row eight below. The rest are eight lanes down.
            true => [row & !8, row | 8]
                .map(|at| u64::from(words[at] >> (row / 8 % 2 * 16) & 0xffff))
                .into_iter()
                .rfold(0, |bits, half| bits << 16 | half),
            false => u64::from(words[2 * row + 1]) << 32 | u64::from(words[2 * row]),
        };
        Ok((0..form.shape[0]).map(of_row).collect())
    }

    fn tcgen05_mma_in<T: Number>(
        &mut self,
        mma: &Tcgen05Mma,
        form: &Form,
        arithmetic: Arithmetic,
        lane: usize,
    ) -> Step {
        let ([m, n, k], simd, queue) = (form.shape, self.machine.simd, QueueId::new(Queue::Tcgen05, self.index));
        let described = |this: &Self, descriptor: WideSlot, operand: usize| -> Step<_> {
            let (ty, is_transposed) =
                (form.inputs[operand], form.descriptor.get(InstructionDescriptor::TRANSPOSE[operand]) == 1);
            Ok(SharedOperand {
                descriptor: this.matrix_descriptor(descriptor, lane)?,
                ty,
                is_transposed,
                is_padded: ty.bits() < form.bits,
            })
        };
        let stored = form.stored_k();
        let mut a = vec![T::zeroed(); m * stored];
        match mma.a {
            Tcgen05A::Shared(descriptor) => {
                a = self.read_matrix((queue, lane), described(self, descriptor, 0)?, [0, m, stored], false)?
            }
            Tcgen05A::Tmem(pointer) => {
                let rows = self.tmem_rows(form, pointer, ROW_CELLS, lane)?;
                let words = self.read_cells(self.queued(Access::Load, queue, lane), &rows, ROW_CELLS)?;
                self.note_rows(&rows, stored, form.inputs[0], form.bits);
                T::decode(form.inputs[0], form.bits, &words, &mut a, simd);
            }
        }
        let (holder, first) = if form.is_paired {
            (self.rank + form.piece[1] - form.piece[0], 0)
        } else {
            (self.rank, form.piece[1] * n)
        };
        let (shift, zeroed) = form.zero_columns(mma.zero_columns.map_or(0, |it| it.get(self.registers, lane)));
        let b = described(self, mma.b, 1)?;
        if b.is_transposed && shift != 0 {
            return Err(self.unsupported(lane, "a shift of the columns of a transposed B"));
        }
        let mut b: Vec<T> =
            self.in_block(holder, |this| this.read_matrix((queue, lane), b, [first + shift, n, k], true))?;
        zeroed.for_each(|column| b[column..].iter_mut().step_by(n).for_each(|value| *value = T::zeroed()));
        let metadata = mma.metadata.map(|pointer| self.tmem_metadata((queue, lane), pointer, form)).transpose()?;
        let negates = form.descriptor.get(InstructionDescriptor::NEGATE[0])
            != form.descriptor.get(InstructionDescriptor::NEGATE[1]);
        if negates {
            a.iter_mut().for_each(|value| *value = value.scaled(-1.0));
        }
        for (operand, values, [line_step, k_step, k]) in [(0, &mut a, [stored, 1, stored]), (1, &mut b, [1, n, k])] {
            for (line, factors) in self.block_scales((queue, lane), mma, form, operand)?.into_iter().enumerate() {
                for step in 0..k {
                    let value = &mut values[line * line_step + step * k_step];
                    *value = value.scaled(factors[step * factors.len() / k]);
                }
            }
        }

        let d = Pointer { offset: mma.d.offset.wrapping_add(form.first_column() as u64), ..mma.d };
        let (offsets, accumulates) =
            (self.tmem_rows(form, d, n as u32, lane)?, self.registers[mma.accumulates][lane] != 0);
        let is_enabled = |row: &usize| {
            let at = form.piece[0] * LANES as usize + form.lane_of(*row) as usize;
            mma.disabled.get(at / 32).is_none_or(|&slot| !lanes::contains(self.registers[slot][lane], at % 32))
        };
        let rows: Vec<usize> = (0..m).filter(is_enabled).collect();
        if accumulates {
            self.touch_all(&offsets, 4 * n as u32, self.queued(Access::Load, queue, lane))?;
        }
        let written: Vec<u32> = rows.iter().map(|&row| offsets[row]).collect();
        self.touch_all(&written, 4 * n as u32, self.queued(Access::Store, queue, lane))?;
        let is_altered =
            negates || form.is_sparse || mma.scales.is_some() || mma.zero_columns.is_some() || mma.shift != 0;
        self.note_rows(&offsets, n, form.accumulator, 32);
        self.note_product([form.piece[0] * m, form.piece[1] * n], accumulates, !is_altered && rows.len() == m)?;
        let (mut tiles, factor, ty) =
            (vec![[[T::zeroed(); 8]; 8]; m * n / 64], 0.5f32.powi(mma.shift), form.accumulator);
        let memory = &mut self.state.memory;
        // Tiles run downwards first, so those of one row are a column of tiles apart.
        simd.run(
            #[inline(always)]
            || {
                for (row, &offset) in offsets.iter().enumerate().filter(|_| accumulates) {
                    for (tile, cells) in tiles[row / 8..]
                        .iter_mut()
                        .step_by(m / 8)
                        .zip(memory[offset as usize / 4..][..n].as_chunks::<8>().0)
                    {
                        tile[row % 8]
                            .iter_mut()
                            .zip(cells)
                            .for_each(|(sum, &cell)| *sum = T::from_cell(ty, cell).scaled(factor));
                    }
                }
                arithmetic.add_product(
                    &mut tiles,
                    [&a, &b],
                    k,
                    metadata.as_deref().map(|rows| (rows, form.bits)),
                    simd,
                );
                for &row in &rows {
                    for (tile, cells) in tiles[row / 8..]
                        .iter()
                        .step_by(m / 8)
                        .zip(memory[offsets[row] as usize / 4..][..n].as_chunks_mut::<8>().0)
                    {
                        cells.iter_mut().zip(tile[row % 8]).for_each(|(cell, sum)| *cell = sum.to_cell(ty));
                    }
                }
            },
        );
        Ok(())
    }
}
