//! `tcgen05.mma`, dense and within one block.

use super::Executor;
use super::number::{Number, Sums, scale_factor};
use super::product::Arithmetic;
use super::wgmma::Described;
use crate::isa::{Modifier, Opcode};
use crate::lanes::{self, Slot};
use crate::layout::tensor_memory::lane_of_row;
use crate::sim::fault::{FaultKind, Step};
use crate::sim::program::{Pointer, Value};
use crate::sim::race::{Accessor, Agent};
use crate::types::PtxType;

/// The cells that a row of A takes.
const ROW_CELLS: u32 = 8;

#[derive(Debug)]
pub(in crate::sim) enum TensorLeft {
    Shared(Value),
    Tensor(Pointer),
}

#[derive(Debug)]
pub(in crate::sim) struct TensorProduct {
    pub(in crate::sim) opcode: Opcode,
    pub(in crate::sim) d: Pointer,
    pub(in crate::sim) a: TensorLeft,
    pub(in crate::sim) b: Value,
    pub(in crate::sim) instruction: Slot,
    pub(in crate::sim) scales: Option<[Pointer; 2]>,
    /// A bit for each lane of D that keeps its value.
    pub(in crate::sim) disabled: Vec<Slot>,
    pub(in crate::sim) accumulates: Slot,
    /// D is divided by 2 to this power first.
    pub(in crate::sim) shift: i32,
}

/// The instruction descriptor.
struct Form {
    bits: u32,
    shape: [usize; 3],
    inputs: [PtxType; 2],
    total: PtxType,
}

impl Form {
    fn field(&self, shift: u32, width: u32) -> u32 {
        self.bits >> shift & ((1 << width) - 1)
    }

    fn decode(opcode: Opcode, bits: u32) -> Result<Self, (FaultKind, &'static str)> {
        use Modifier::{KindF8f6f4, KindF16, KindI8, KindMxf4, KindMxf4nvf4, KindMxf8f6f4, KindTf32};
        use PtxType::{BF16, E2M1, E4M3, E5M2, F16, F32, S8, S32, TF32, U8};
        const INVALID: (FaultKind, &str) = (FaultKind::Trap, "names a type or a shape that this kind does not have");
        let form = Self { bits, shape: [0; 3], inputs: [F32; 2], total: F32 };
        let kind = opcode
            .which(&[KindF16, KindTf32, KindI8, KindF8f6f4, KindMxf8f6f4, KindMxf4, KindMxf4nvf4])
            .ok_or(INVALID)?;
        let [a, b] = [7, 10].map(|shift| match (kind, form.field(shift, 3)) {
            (KindF16, code @ 0..2) => Ok([F16, BF16][code as usize]),
            (KindTf32, 2) => Ok(TF32),
            (KindI8, code @ 0..2) => Ok([U8, S8][code as usize]),
            (KindF8f6f4 | KindMxf8f6f4, code @ 0..=1) => Ok([E4M3, E5M2][code as usize]),
            (KindF8f6f4 | KindMxf8f6f4, 3..6) => {
                Err((FaultKind::Unsupported, "names padded 4- or 6-bit floats, which the simulator cannot read"))
            }
            (KindMxf4 | KindMxf4nvf4, 1) => Ok(E2M1),
            _ => Err(INVALID),
        });
        let total = match (kind, form.field(4, 2)) {
            _ if opcode.uses(Modifier::BlockScale) => F32,
            (KindI8, 2) => S32,
            (KindF16 | KindF8f6f4, 0) => F16,
            (KindF16 | KindF8f6f4 | KindTf32, 1) => F32,
            _ => return Err(INVALID),
        };
        let (inputs, m, n) = ([a?, b?], 16 * form.field(24, 5) as usize, 8 * form.field(17, 6) as usize);
        if form.field(2, 1) == 1 || (inputs[0] == E2M1 && form.field(31, 1) == 1) {
            return Err((FaultKind::Unsupported, "asks for sparsity or for K = 96, which the simulator cannot do"));
        } else if !(m == 128 || (m == 64 && !opcode.uses(Modifier::BlockScale))) || !(8..=256).contains(&n) {
            return Err(INVALID);
        }
        Ok(Self { shape: [m, n, 256 / inputs[0].bits() as usize], inputs, total, ..form })
    }

    fn lane_of(&self, row: usize) -> u32 {
        lane_of_row(self.shape[0] as u32, row as u32)
    }
}

impl Executor<'_> {
    pub(super) fn tensor_product(&mut self, product: &TensorProduct, lane: usize) -> Step {
        let bits = self.registers[product.instruction][lane];
        let form = Form::decode(product.opcode, bits)
            .map_err(|(kind, why)| self.fault(kind, lane, format!("the instruction descriptor {bits:#x} {why}")))?;
        match form.total {
            PtxType::S32 => {
                let arithmetic = Arithmetic::Integer { saturates: form.field(3, 1) == 1 };
                self.tensor_product_in::<i32>(product, &form, arithmetic, lane)
            }
            _ => self.tensor_product_in::<f32>(product, &form, Arithmetic::Single, lane),
        }
    }

    fn tensor_rows(&self, form: &Form, pointer: Pointer, cells: u32, lane: usize) -> Step<Vec<u32>> {
        let corner = self.tensor_address(pointer, lane);
        (0..form.shape[0]).map(|row| self.tensor_cells(lane, corner, cells, form.lane_of(row))).collect()
    }

    /// For each line of A (`operand` 0) or of B, its factors along K.
    fn block_scales(
        &mut self,
        (who, lane): (&Accessor, usize),
        product: &TensorProduct,
        form: &Form,
        operand: usize,
    ) -> Step<Vec<Vec<f32>>> {
        let Some(pointers) = product.scales else { return Ok(Vec::new()) };
        let corner = self.tensor_address(pointers[operand], lane);
        let cell = |line: u32| self.tensor_cells(lane, [corner[0], corner[1] + line / 32], 1, line % 32);
        let offsets = (0..form.shape[operand] as u32).map(cell).collect::<Step<Vec<_>>>()?;
        let count =
            if product.opcode.uses_any(&[Modifier::Block16, Modifier::ScaleVec4X]) { 4 } else { form.shape[2] / 32 };
        let (first, ty) =
            (form.field([29, 4][operand], 2) as usize, [PtxType::UE4M3, PtxType::UE8M0][form.field(23, 1) as usize]);
        let factors =
            |word: u32| (first..first + count).map(|byte| scale_factor(ty, word.to_le_bytes()[byte % 4])).collect();
        Ok(self.read_cells(who, &offsets, 1)?.into_iter().map(factors).collect())
    }

    fn tensor_product_in<T: Number>(
        &mut self,
        product: &TensorProduct,
        form: &Form,
        arithmetic: Arithmetic,
        lane: usize,
    ) -> Step {
        let ([m, n, k], simd, who) =
            (form.shape, self.machine.simd, self.delegate(lane, Agent::TensorCore(self.index)));
        let described = |this: &Self, descriptor: Value, operand: usize| -> Step<_> {
            let (ty, is_transposed) = (form.inputs[operand], form.field(15 + operand as u32, 1) == 1);
            Ok(Described { descriptor: this.matrix_descriptor(descriptor, lane)?, ty, is_transposed })
        };
        let mut a = vec![T::zeroed(); m * k];
        match product.a {
            TensorLeft::Shared(descriptor) => {
                a = self.read_matrix((&who, lane), described(self, descriptor, 0)?, [0, m, k], false)?
            }
            TensorLeft::Tensor(pointer) => {
                let words = self.read_cells(&who, &self.tensor_rows(form, pointer, ROW_CELLS, lane)?, ROW_CELLS)?;
                T::decode(form.inputs[0], form.inputs[0].bits(), &words, &mut a, simd);
            }
        }
        let mut b: Vec<T> = self.read_matrix((&who, lane), described(self, product.b, 1)?, [0, n, k], true)?;
        if form.field(13, 1) != form.field(14, 1) {
            a.iter_mut().for_each(|value| *value = value.scaled(-1.0));
        }
        for (operand, values, [line_step, k_step]) in [(0, &mut a, [k, 1]), (1, &mut b, [1, n])] {
            for (line, factors) in self.block_scales((&who, lane), product, form, operand)?.into_iter().enumerate() {
                for step in 0..k {
                    let value = &mut values[line * line_step + step * k_step];
                    *value = value.scaled(factors[step * factors.len() / k]);
                }
            }
        }

        let (offsets, mut tiles) =
            (self.tensor_rows(form, product.d, n as u32, lane)?, vec![[[T::zeroed(); 8]; 8]; m * n / 64]);
        let place = |index: usize| (index % n / 8 * (m / 8) + index / n / 8, index / n % 8, index % 8);
        if self.registers[product.accumulates][lane] != 0 {
            let factor = 0.5f32.powi(product.shift);
            for (index, cell) in self.read_cells(&who, &offsets, n as u32)?.into_iter().enumerate() {
                let (tile, row, column) = place(index);
                tiles[tile][row][column] = T::from_cell(form.total, cell).scaled(factor);
            }
        }
        arithmetic.add_product(&mut tiles, &a, &b, k, simd);
        let is_enabled = |row: &usize| {
            let at = form.lane_of(*row) as usize;
            product.disabled.get(at / 32).is_none_or(|&slot| !lanes::contains(self.registers[slot][lane], at % 32))
        };
        let cell = |tiles: &[Sums<T>], (tile, row, column): (usize, usize, usize)| {
            tiles[tile][row][column].to_cell(form.total)
        };
        let rows: Vec<usize> = (0..m).filter(is_enabled).collect();
        let words: Vec<u32> =
            rows.iter().flat_map(|row| row * n..(row + 1) * n).map(|index| cell(&tiles, place(index))).collect();
        let offsets: Vec<u32> = rows.into_iter().map(|row| offsets[row]).collect();
        if offsets.is_empty() { Ok(()) } else { self.write_cells(&who, &offsets, &words) }
    }
}
