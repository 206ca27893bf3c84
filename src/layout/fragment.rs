//! Which thread holds which element of a tensor-core operand.
//!
//! Every layout is built from tiles of eight rows. Four neighbouring lanes share a row, and each holds a run of
//! consecutive elements. A thread's registers step through the tiles downwards first, then to the right.

use crate::isa::{Modifier, Opcode, op};
use crate::types::PtxType;

/// An operand of `D = A * B + C`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Matrix {
    /// M rows by K columns.
    A,
    /// K rows by N columns.
    B,
    /// C or D: M rows by N columns.
    Accumulator,
}

/// How a matrix is spread over the registers of a warp or a warpgroup.
///
/// ```
/// use oxiptx::{isa, layout::{Fragment, Matrix}};
///
/// let mma = isa::instruction_forms("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32")?[0];
/// let a = Fragment::of(mma, Matrix::A).unwrap();
/// assert_eq!((a.registers(), a.cell(5, 2), a.owner(9, 2)), (4, [9, 2], (5, 2)));
/// # Ok::<(), oxiptx::error::Diagnostic>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fragment {
    /// The matrix as the tiles see it, which for B is N by K.
    rows: u32,
    columns: u32,
    transposed: bool,
    warps: u32,
    /// Consecutive elements in a lane.
    run: u32,
    element_bits: u32,
}

/// The bits that an element of A or B takes in its register.
pub(crate) fn input_bits(opcode: Opcode, ty: PtxType) -> u32 {
    if opcode.uses_any(&[Modifier::KindF8f6f4, Modifier::KindMxf8f6f4]) { 8 } else { ty.bits() }
}

impl Fragment {
    /// The layout of an operand of a dense `mma.sync` or `wgmma.mma_async`.
    ///
    /// `None` for other instructions, for B of `wgmma`, which is in shared memory, and for `mma.m8n8k4` on `f16`,
    /// which is four MMAs at once. The ISA leaves the layouts of `wmma` unspecified.
    pub fn of(opcode: Opcode, matrix: Matrix) -> Option<Self> {
        let (shape, types) = (opcode.shape()?, opcode.types());
        let warps = match opcode.mnemonic() {
            _ if opcode.is_sparse() => return None,
            op::MMA if shape != [8, 8, 4] || types[1] == PtxType::F64 => 1,
            op::WGMMA_MMA_ASYNC if matrix != Matrix::B => 4,
            _ => return None,
        };
        let bits = match matrix {
            Matrix::A => input_bits(opcode, types[1]),
            Matrix::B => input_bits(opcode, types[2]),
            Matrix::Accumulator => types[0].bits(),
        };
        Some(Self::new(matrix, shape, bits, warps))
    }

    pub(crate) fn new(matrix: Matrix, [m, n, k]: [u32; 3], element_bits: u32, warps: u32) -> Self {
        let (rows, columns, run) = match matrix {
            Matrix::A => (m, k, (32 / element_bits).max(1)),
            Matrix::B => (n, k, (32 / element_bits).max(1)),
            Matrix::Accumulator => (m, n, 2),
        };
        Self { rows, columns, transposed: matrix == Matrix::B, warps, run, element_bits }
    }

    /// The rows and columns of the matrix.
    pub fn size(self) -> [u32; 2] {
        self.oriented(self.rows, self.columns)
    }

    /// The threads that share it: 32, or 128 for `wgmma`.
    pub fn threads(self) -> u32 {
        32 * self.warps
    }

    /// The elements that each thread holds.
    pub fn elements(self) -> u32 {
        self.rows * self.columns / self.threads()
    }

    /// The bits that an element takes. Elements fill a thread's registers in order, low bits first.
    pub fn element_bits(self) -> u32 {
        self.element_bits
    }

    /// The registers that each thread holds. They have 64 bits for `f64`, and otherwise 32.
    pub fn registers(self) -> u32 {
        self.elements() * self.element_bits / self.element_bits.max(32)
    }

    /// The row and column of a thread's element.
    pub fn cell(self, thread: u32, element: u32) -> [u32; 2] {
        let (tile, tiles_down) = (element / self.run, self.tiles_down());
        let row = (thread / 32 * tiles_down + tile % tiles_down) * 8 + thread % 32 / 4;
        self.oriented(row, (tile / tiles_down * 4 + thread % 4) * self.run + element % self.run)
    }

    /// The thread that holds a cell, and which of its elements that is.
    pub fn owner(self, row: u32, column: u32) -> (u32, u32) {
        let ([row, column], tiles_down) = (self.oriented(row, column), self.tiles_down());
        let thread = row / 8 / tiles_down * 32 + row % 8 * 4 + column / self.run % 4;
        let tile = column / self.run / 4 * tiles_down + row / 8 % tiles_down;
        (thread, tile * self.run + column % self.run)
    }

    fn tiles_down(self) -> u32 {
        self.rows / 8 / self.warps
    }

    fn oriented(self, row: u32, column: u32) -> [u32; 2] {
        if self.transposed { [column, row] } else { [row, column] }
    }
}
