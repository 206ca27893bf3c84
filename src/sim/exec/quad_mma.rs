//! `mma.m8n8k4` on `f16`: four MMAs, each by four lanes of the lower half-warp and the same four of the upper.

use super::number::Number;
use super::{Accumulator, Arithmetic};
use crate::lanes::simd::Simd;
use crate::lanes::{Row, Slot};
use crate::types::PtxType;

#[derive(Debug)]
pub(in crate::sim) struct QuadMma {
    pub(in crate::sim) arithmetic: Arithmetic,
    /// For A and for B: whether a lane's four elements do.
    pub(in crate::sim) runs_along_k: [bool; 2],
    pub(in crate::sim) inputs: [Vec<Slot>; 2],
    pub(in crate::sim) c: Accumulator,
    pub(in crate::sim) d: Accumulator,
}

/// The row of an element among its lane's, and its first bit.
fn place(ty: PtxType, element: usize) -> (usize, usize) {
    if ty == PtxType::F16 { (element / 2, element % 2 * 16) } else { (element, 0) }
}

/// The row and the column of an accumulator's element. `thread` counts through the eight of one MMA.
fn cell(ty: PtxType, thread: usize, element: usize) -> (usize, usize) {
    if ty == PtxType::F16 { (thread, element) } else { (thread & 5 | element & 2, element & 5 | thread & 2) }
}

impl QuadMma {
    pub(super) fn execute(&self, registers: &mut [Row], simd: Simd) {
        for group in 0..4 {
            let lane = |thread: usize| thread / 4 * 16 + group * 4 + thread % 4;
            let value = |ty: PtxType, rows: &[Slot], thread: usize, element: usize| {
                let ((row, shift), kept) = (place(ty, element), u32::MAX >> (32 - ty.bits()));
                f32::from_cell(ty, registers[rows[row]][lane(thread)] >> shift & kept)
            };
            let input = |operand: usize, line: usize, k: usize| {
                let (thread, element) =
                    if self.runs_along_k[operand] { (line, k) } else { (line / 4 * 4 + k, line % 4) };
                value(PtxType::F16, &self.inputs[operand], thread, element)
            };
            let [a, b]: [[f32; 32]; 2] = [
                std::array::from_fn(|at| input(0, at / 4, at % 4)),
                std::array::from_fn(|at| input(1, at % 8, at / 8)),
            ];
            let (mut tile, elements) = ([[[0.0; 8]; 8]], (0..64).map(|at| (at / 8, at % 8)));
            for (thread, element) in elements.clone() {
                let (row, column) = cell(self.c.ty, thread, element);
                tile[0][row][column] = value(self.c.ty, &self.c.rows, thread, element);
            }
            self.arithmetic.add_mma(&mut tile, &a, &b, 4, simd);
            for (thread, element) in elements {
                let ((row, column), (at, shift)) = (cell(self.d.ty, thread, element), place(self.d.ty, element));
                let word = &mut registers[self.d.rows[at]][lane(thread)];
                *word = *word & !(u32::MAX << shift) | tile[0][row][column].to_cell(self.d.ty) << shift;
            }
        }
    }
}
