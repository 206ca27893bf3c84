//! MMAs whose A is given as half of its elements, with metadata that says which those are.
//!
//! Each row of A has four bits of metadata for each group of its elements: two indices of two bits.

use super::Arithmetic;
use super::number::{AccumulatorTile, Number};
use crate::lanes::simd::Simd;
use crate::lanes::{Row, Slot};

/// Those of `mma.sp` and `wgmma.sp`.
#[derive(Debug, Clone, Copy)]
pub(in crate::sim) struct Metadata {
    pub(in crate::sim) row: Slot,
    /// Which lanes of each four hold it.
    pub(in crate::sim) selector: usize,
}

/// The stored elements for which there are four bits of metadata, by the bits of each.
pub(super) fn group_size(bits: u32) -> usize {
    match bits {
        32 => 1,
        4 => 4,
        _ => 2,
    }
}

impl Metadata {
    /// The bits of each of a warp's 16 rows, which have `stored` elements of `bits` bits.
    pub(super) fn of_rows(self, registers: &[Row], bits: u32, stored: usize) -> Vec<u64> {
        let count = stored / group_size(bits) / 4;
        let of_row = |row: usize| {
            let word = |at: usize| u64::from(registers[self.row][row % 8 * 4 + (self.selector * count + at) % 4]);
            match bits {
                // A lane has 16 bits of a row, and above them 16 of the row eight below.
                16.. => (0..count).map(|at| (word(at) >> (row / 8 * 16) & 0xffff) << (16 * at)).sum(),
                _ => (0..count / 2).map(|at| word(2 * at + row / 8) << (32 * at)).sum::<u64>(),
            }
        };
        (0..16).map(of_row).collect()
    }
}

/// The column of A that a row's stored element belongs in.
fn column(metadata: u64, bits: u32, element: usize) -> usize {
    let (group, within) = (element / group_size(bits), element % group_size(bits));
    let index = |which: usize| (metadata >> (4 * group + 2 * which) & 3) as usize;
    match bits {
        32 => 2 * group + index(0) / 2,
        4 => 8 * group + 2 * index(within / 2) + within % 2,
        _ => 4 * group + index(within),
    }
}

impl Arithmetic {
    /// As [`Self::add_mma`], with the metadata of each row of `a` if it is sparse. The rows of B that a row skips are
    /// not multiplied by zero, so they may hold anything.
    pub(super) fn add_product<T: Number>(
        self,
        tiles: &mut [AccumulatorTile<T>],
        [a, b]: [&[T]; 2],
        k: usize,
        sparsity: Option<(&[u64], u32)>,
        simd: Simd,
    ) {
        let Some((metadata, bits)) = sparsity else { return self.add_mma(tiles, a, b, k, simd) };
        let (stored, n, down) = (k / 2, b.len() / k, metadata.len() / 8);
        let (mut alone, mut picked) = (vec![T::zeroed(); 8 * stored], Vec::new());
        for (row, (&metadata, values)) in metadata.iter().zip(a.chunks_exact(stored)).enumerate() {
            alone[..stored].copy_from_slice(values);
            picked.clear();
            (0..stored).for_each(|element| picked.extend_from_slice(&b[column(metadata, bits, element) * n..][..n]));
            let mut sums: Vec<_> = tiles[row / 8..].iter().step_by(down).map(|tile| [tile[row % 8]; 8]).collect();
            self.add_mma(&mut sums, &alone, &picked, stored, simd);
            tiles[row / 8..].iter_mut().step_by(down).zip(sums).for_each(|(tile, sums)| tile[row % 8] = sums[0]);
        }
    }
}
