//! Where each element of an MMA's matrices was.

use super::{AddressMap, InMemory, Piece, Place, Recording, Value};
use crate::lanes::Slot;
use crate::layout::{self, Fragment};
use crate::semantics::Packing;
use crate::sim::exec::{Accumulator, Arrangement, WgmmaA};
use crate::sim::program::Detail;

#[derive(Debug, Clone)]
enum Cells {
    /// By warp and rows. Without a fragment, they lie in the order of the rows or, with `runs_down`, of the columns.
    Registers {
        warp: u32,
        rows: Vec<Slot>,
        fragment: Option<Fragment>,
        runs_down: bool,
    },
    Memory(InMemory),
}

#[derive(Debug, Clone)]
pub(crate) struct Matrix {
    pub(crate) size: [u32; 2],
    packing: Packing,
    cells: Cells,
    time: u32,
}

/// `D = A x B + C`, or the piece of it that is computed at once.
#[derive(Debug, Clone)]
pub(crate) struct Product {
    pub(crate) a: Matrix,
    pub(crate) b: Matrix,
    /// `None` if nothing is added.
    pub(crate) c: Option<Matrix>,
    pub(crate) d: Matrix,
    /// The row and the column of the whole D at which it starts.
    pub(crate) first: [u32; 2],
    /// Whether it has no sparsity, scale, mask or negation, so that its terms are those of the formula.
    pub(crate) is_plain: bool,
}

impl Matrix {
    pub(crate) fn at(&self, [row, column]: [u32; 2]) -> Value {
        let (packing, time) = (self.packing, self.time);
        let index = |runs_down| if runs_down { column * self.size[0] + row } else { row * self.size[1] + column };
        match &self.cells {
            Cells::Memory(InMemory { starts, runs_down, .. }) => {
                let (index, run) = (index(*runs_down), self.size[0] * self.size[1] / starts.len() as u32);
                let start = AddressMap::of_offset(starts[(index / run) as usize]);
                Value::in_memory(start, packing, time).after(index % run * packing.pitch)
            }
            &Cells::Registers { warp, ref rows, fragment, runs_down } => {
                let (lane, bit) = match fragment.map(|fragment| fragment.owner(row, column)) {
                    Some((lane, element)) => (lane, element * packing.pitch),
                    None => {
                        let bit = index(runs_down) * packing.pitch;
                        (bit / 32 % 32, bit / 1024 * 32 + bit % 32)
                    }
                };
                Value {
                    place: Place::Register { warp, lane, slot: rows[bit as usize / 32] },
                    bit: bit % 32,
                    packing,
                    time,
                }
            }
        }
    }

    /// The cell that has the first bit of a value.
    pub(crate) fn cell_of(&self, value: Value) -> Option<[u32; 2]> {
        let mut cells = (0..self.size[0]).flat_map(|row| (0..self.size[1]).map(move |column| [row, column]));
        cells.find(|&cell| {
            let own = self.at(cell);
            own.place == value.place && (own.bit..own.bit + self.packing.pitch).contains(&value.bit)
        })
    }
}

impl Recording {
    /// There are none for `m8n8k4` on `f16` and for `wmma` on `f64`.
    pub(crate) fn products(&self, step: u32) -> Vec<Product> {
        let execution = self.step(step);
        let (warp, before, after) = (execution.warp, execution.done - 1, execution.done);
        let held = |which, shape: [usize; 3], (ty, pitch), arrangement, rows: &[Slot], time| {
            let fragment = Fragment::new(which, shape.map(|extent| extent as u32), pitch, 1);
            let (size, runs_down) = (fragment.size(), arrangement == Arrangement::Columns);
            let fragment = Some(fragment).filter(|_| arrangement == Arrangement::Tiles);
            let cells = Cells::Registers { warp, rows: rows.to_vec(), fragment, runs_down };
            Matrix { size, packing: Packing { ty, count: 1, pitch }, cells, time }
        };
        let sums = |shape, Accumulator { ty, rows }: &Accumulator, time| {
            held(layout::Matrix::Accumulator, shape, (*ty, ty.bits()), Arrangement::Tiles, rows, time)
        };
        let stored = |matrix: &InMemory, time| Matrix {
            size: matrix.size,
            packing: matrix.packing,
            cells: Cells::Memory(matrix.clone()),
            time,
        };
        let of_piece = |&Piece { ref in_memory, first, accumulates, is_plain }: &Piece| {
            let (a, b, d) = match (self.detail(step)?, &in_memory[..]) {
                (Detail::Wgmma(mma), [.., b]) => {
                    let [_, n, k] = mma.shape;
                    let a = match &mma.a {
                        WgmmaA::Shared(_) => stored(&in_memory[0], before),
                        WgmmaA::Registers(a) => {
                            let shape = [16, n, k >> usize::from(mma.metadata.is_some())];
                            held(layout::Matrix::A, shape, (a.ty, a.bits), a.arrangement, &a.rows, before)
                        }
                    };
                    (a, b, sums([16, n, k], &mma.d, after))
                }
                (_, [a, b, d]) => (stored(a, before), b, stored(d, after)),
                _ => return None,
            };
            let c = accumulates.then(|| Matrix { time: before, ..d.clone() });
            Some(Product { a, b: stored(b, before), c, d, first, is_plain })
        };
        match self.detail(step).filter(|_| execution.is_complete) {
            Some(Detail::Mma(mma)) if mma.a.bits < 64 || mma.a.arrangement == Arrangement::Tiles => {
                let ([m, n, k], a, b) = (mma.shape, &mma.a, &mma.b);
                let kept = [m, n, k >> usize::from(mma.metadata.is_some())];
                vec![Product {
                    a: held(layout::Matrix::A, kept, (a.ty, a.bits), a.arrangement, &a.rows, before),
                    b: held(layout::Matrix::B, mma.shape, (b.ty, b.bits), b.arrangement, &b.rows, before),
                    c: Some(sums(mma.shape, &mma.c, before)),
                    d: sums(mma.shape, &mma.d, after),
                    first: [0; 2],
                    is_plain: mma.metadata.is_none() && mma.scales.is_none() && a.bits > 1,
                }]
            }
            Some(_) => self.log.pieces.get(&step).into_iter().flatten().filter_map(of_piece).collect(),
            None => Vec::new(),
        }
    }
}
