//! `tcgen05.mma`, dense.
//!
//! In a pair, each block has half of the rows of A and of D, and half of the columns of B. So the MMA is four pieces.

use super::Executor;
use super::mma::Arithmetic;
use super::number::{Number, scale_factor};
use super::summation::Summation;
use super::wgmma::SharedOperand;
use crate::arch::Adders;
use crate::isa::{Access, Modifier, Opcode, Queue};
use crate::lanes::{self, Slot};
use crate::layout::descriptor::InstructionDescriptor;
use crate::layout::input_bits;
use crate::layout::tmem::{LANES, lane_of_row};
use crate::sim::event::QueueId;
use crate::sim::fault::{FaultKind, Step};
use crate::sim::program::{Pointer, WideSlot};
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
    /// A bit for each lane of D that keeps its value.
    pub(in crate::sim) disabled: Vec<Slot>,
    pub(in crate::sim) accumulates: Slot,
    /// D is divided by 2 to this power first.
    pub(in crate::sim) shift: i32,
}

/// The instruction descriptor, and one piece of its work.
struct Form {
    descriptor: InstructionDescriptor,
    /// Of the piece.
    shape: [usize; 3],
    is_paired: bool,
    /// Which half of M and of N the piece has.
    halves: [usize; 2],
    inputs: [PtxType; 2],
    accumulator: PtxType,
}

impl Form {
    fn decode(opcode: Opcode, descriptor: InstructionDescriptor) -> Result<Self, (FaultKind, &'static str)> {
        use Modifier::{KindF8f6f4, KindF16, KindI8, KindMxf4, KindMxf4nvf4, KindMxf8f6f4, KindTf32};
        use PtxType::{E2M1, F16, F32, S32};
        const INVALID: (FaultKind, &str) = (FaultKind::Trap, "names a type or a shape that this kind does not have");
        let kind = opcode
            .which(&[KindF16, KindTf32, KindI8, KindF8f6f4, KindMxf8f6f4, KindMxf4, KindMxf4nvf4])
            .ok_or(INVALID)?;
        let [a, b] = InstructionDescriptor::INPUTS.map(|field| {
            match InstructionDescriptor::input_types(kind).get(descriptor.get(field) as usize) {
                Some(&Some(ty)) if ty.bits() < input_bits(opcode, ty) => {
                    Err((FaultKind::Unsupported, "names padded 4- or 6-bit floats, which the simulator cannot read"))
                }
                ty => ty.copied().flatten().ok_or(INVALID),
            }
        });
        let is_scaled = opcode.uses(Modifier::BlockScale);
        let accumulator = match (
            kind,
            InstructionDescriptor::ACCUMULATORS.get(descriptor.get(InstructionDescriptor::ACCUMULATOR) as usize),
        ) {
            _ if is_scaled => F32,
            (KindI8, Some(&ty @ S32))
            | (KindF16 | KindF8f6f4, Some(&ty @ (F16 | F32)))
            | (KindTf32, Some(&ty @ F32)) => ty,
            _ => return Err(INVALID),
        };
        let (inputs, [m, n]) = ([a?, b?], descriptor.shape().map(|extent| extent as usize));
        if descriptor.get(InstructionDescriptor::SPARSE) == 1
            || (inputs[0] == E2M1 && descriptor.get(InstructionDescriptor::HAS_K_96) == 1)
        {
            return Err((FaultKind::Unsupported, "asks for sparsity or for K = 96, which the simulator cannot do"));
        }
        let is_paired = opcode.uses(Modifier::CtaGroup2);
        let (blocks, k) = (1 + usize::from(is_paired), 256 / inputs[0].bits() as usize);
        if is_paired && m == 128 && is_scaled {
            return Err((
                FaultKind::Unsupported,
                "asks for block scales with M = 128 in a pair, which the simulator cannot do",
            ));
        } else if !(m == 128 * blocks || (m == 64 * blocks && !is_scaled))
            || !(8..=256).contains(&n)
            || n % (8 * blocks) != 0
        {
            return Err(INVALID);
        }
        Ok(Self { descriptor, shape: [m / blocks, n / blocks, k], is_paired, halves: [0; 2], inputs, accumulator })
    }

    /// With 64 rows in each block of a pair, the second half of N lies below the first, and not beside it.
    fn is_stacked(&self) -> bool {
        self.is_paired && self.shape[0] == 64
    }

    fn lane_of(&self, row: usize) -> u32 {
        if self.is_stacked() {
            (64 * self.halves[1] + row) as u32
        } else {
            lane_of_row(self.shape[0] as u32, row as u32)
        }
    }

    /// The piece's first column of D.
    fn first_column(&self) -> usize {
        if self.is_stacked() { 0 } else { self.halves[1] * self.shape[1] }
    }
}

impl Executor<'_> {
    pub(super) fn tcgen05_mma(&mut self, mma: &Tcgen05Mma, lane: usize) -> Step {
        let bits = self.registers[mma.instruction][lane];
        let mut form = Form::decode(mma.opcode, InstructionDescriptor(bits))
            .map_err(|(kind, why)| self.fault(kind, lane, format!("the instruction descriptor {bits:#x} {why}")))?;
        let ranks = self.cta_group(form.is_paired, lane)?;
        for (of_rows, of_columns) in ranks.clone().flat_map(|rank| ranks.clone().map(move |other| (rank, other))) {
            form.halves = [of_rows - ranks.start, of_columns - ranks.start];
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
                let summation = Summation::new(mma.opcode, mma.adders, form.inputs, accumulator, form.shape[2]);
                self.tcgen05_mma_in::<f32>(mma, form, Arithmetic::Float(summation), lane)
            }
        }
    }

    fn tmem_rows(&self, form: &Form, pointer: Pointer, cells: u32, lane: usize) -> Step<Vec<u32>> {
        let corner = self.tmem_address(pointer, lane);
        (0..form.shape[0]).map(|row| self.tmem_cells(lane, corner, cells, form.lane_of(row))).collect()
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
        let cell = |line: u32| self.tmem_cells(lane, [corner[0], corner[1] + line / 32], 1, line % 32);
        // Each block has the scales of its own rows, and of all columns.
        let first = [0, form.first_column()][operand] as u32;
        let offsets = (first..first + form.shape[operand] as u32).map(cell).collect::<Step<Vec<_>>>()?;
        let count =
            if mma.opcode.uses_any(&[Modifier::Block16, Modifier::ScaleVec4X]) { 4 } else { form.shape[2] / 32 };
        let (first, ty) = (
            form.descriptor.get(InstructionDescriptor::FIRST_SCALE[operand]) as usize,
            [PtxType::UE4M3, PtxType::UE8M0][form.descriptor.get(InstructionDescriptor::HAS_UE8M0_SCALES) as usize],
        );
        let factors =
            |word: u32| (first..first + count).map(|byte| scale_factor(ty, word.to_le_bytes()[byte % 4])).collect();
        Ok(self.read_cells(self.queued(Access::Load, queue, lane), &offsets, 1)?.into_iter().map(factors).collect())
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
            Ok(SharedOperand { descriptor: this.matrix_descriptor(descriptor, lane)?, ty, is_transposed })
        };
        let mut a = vec![T::zeroed(); m * k];
        match mma.a {
            Tcgen05A::Shared(descriptor) => {
                a = self.read_matrix((queue, lane), described(self, descriptor, 0)?, [0, m, k], false)?
            }
            Tcgen05A::Tmem(pointer) => {
                let words = self.read_cells(
                    self.queued(Access::Load, queue, lane),
                    &self.tmem_rows(form, pointer, ROW_CELLS, lane)?,
                    ROW_CELLS,
                )?;
                T::decode(form.inputs[0], form.inputs[0].bits(), &words, &mut a, simd);
            }
        }
        let (b, holder) = (described(self, mma.b, 1)?, self.rank + form.halves[1] - form.halves[0]);
        let mut b: Vec<T> = self.in_block(holder, |this| this.read_matrix((queue, lane), b, [0, n, k], true))?;
        if form.descriptor.get(InstructionDescriptor::NEGATE[0])
            != form.descriptor.get(InstructionDescriptor::NEGATE[1])
        {
            a.iter_mut().for_each(|value| *value = value.scaled(-1.0));
        }
        for (operand, values, [line_step, k_step]) in [(0, &mut a, [k, 1]), (1, &mut b, [1, n])] {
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
            let at = form.halves[0] * LANES as usize + form.lane_of(*row) as usize;
            mma.disabled.get(at / 32).is_none_or(|&slot| !lanes::contains(self.registers[slot][lane], at % 32))
        };
        let rows: Vec<usize> = (0..m).filter(is_enabled).collect();
        if accumulates {
            self.touch_all(&offsets, 4 * n as u32, self.queued(Access::Load, queue, lane))?;
        }
        let written: Vec<u32> = rows.iter().map(|&row| offsets[row]).collect();
        self.touch_all(&written, 4 * n as u32, self.queued(Access::Store, queue, lane))?;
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
                arithmetic.add_mma(&mut tiles, &a, &b, k, simd);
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
