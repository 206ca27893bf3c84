//! Moves matrix fragments between memory and registers: `ldmatrix`, `stmatrix`, `wmma.load` and `wmma.store`.
//!
//! The ISA leaves the fragments of `wmma` opaque. Here those of A and B hold the tile in the order of its memory,
//! and accumulators are laid out as for `mma.sync`.

use super::Executor;
use super::place::{Place, Request};
use crate::isa::{Access, MemoryOrder};
use crate::lanes::{self, ALL, Row, Slot};
use crate::layout::{Fragment, Matrix};
use crate::sim::event::{Event, Footprint, GlobalFootprint, Route, Stored, Touch};
use crate::sim::fault::Step;
use crate::sim::program::Pointer;

const ROW_BYTES: u32 = 16;
/// The words of the largest tile.
const TILE_WORDS: usize = 256;

#[derive(Debug)]
pub(in crate::sim) struct MatrixMove {
    pub(in crate::sim) pointer: Pointer,
    /// One for each 8 lines of 16 bytes.
    pub(in crate::sim) rows: Vec<Slot>,
    pub(in crate::sim) shape: MatrixShape,
    /// If each line holds 16 elements of so many bits and then padding, and they are to become bytes.
    pub(in crate::sim) packed_bits: Option<u32>,
    pub(in crate::sim) stores: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) enum MatrixShape {
    Plain,
    Transposed,
    /// These two are transposed too.
    Bytes16x16,
    Bytes16x8,
}

impl MatrixShape {
    /// Turns rows whose lanes hold lines of memory into fragments, or for a store the other way round.
    #[inline(always)]
    fn orient(self, matrices: &mut [Row; 4]) {
        let moved = |from: fn(usize, usize, usize) -> usize| {
            let bytes: &[u8; 512] = bytemuck::cast_ref(matrices);
            bytemuck::cast(std::array::from_fn::<u8, 512, _>(|at| bytes[from(at / 128, at / 4 % 32, at % 4)]))
        };
        *matrices = match self {
            Self::Plain => return,
            Self::Transposed => matrices.map(|matrix| transposed(&matrix)),
            Self::Bytes16x16 => {
                moved(|row, lane, byte| row / 2 * 256 + (lane % 4 * 4 + byte) * 16 + lane / 4 + row % 2 * 8)
            }
            Self::Bytes16x8 => moved(|row, word, byte| {
                let (line, column) = (word / 4, word % 4 * 4 + byte);
                row * 128 + (column % 8 * 4 + line / 2) * 4 + column / 8 * 2 + line % 2
            }),
        };
    }
}

impl MatrixShape {
    /// For each byte after [`Self::orient`], where it was before.
    pub(in crate::sim) fn origins(self) -> [usize; 512] {
        let [low, high]: [[u8; 512]; 2] = [0, 8].map(|shift| {
            let mut tags = bytemuck::cast(std::array::from_fn::<u8, 512, _>(|at| (at >> shift) as u8));
            self.orient(&mut tags);
            bytemuck::cast(tags)
        });
        std::array::from_fn(|at| usize::from(high[at]) << 8 | usize::from(low[at]))
    }
}

/// Makes a byte of each of the 16 elements in each chunk, with the element `shift` bits up.
pub(super) fn unpad(words: &mut [u32], bits: u32, shift: u32) {
    for chunk in words.as_chunks_mut::<4>().0 {
        let packed: u128 = bytemuck::cast(*chunk);
        *chunk = bytemuck::cast(std::array::from_fn::<u8, 16, _>(|at| {
            ((packed >> (at as u32 * bits)) as u8 & !(u8::MAX << bits)) << shift
        }));
    }
}

/// A bit for each word of a chunk that is not padding.
pub(super) fn unpadded_words(packed_bits: Option<u32>) -> u8 {
    packed_bits.map_or(u8::MAX, |bits| !(u8::MAX << (bits / 2)))
}

#[derive(Debug)]
pub(in crate::sim) struct Tile {
    pub(in crate::sim) pointer: Pointer,
    /// The elements from one line to the next.
    pub(in crate::sim) stride: Slot,
    /// The rows or columns that are contiguous in memory.
    pub(in crate::sim) lines: u32,
    pub(in crate::sim) line_bytes: u32,
    pub(in crate::sim) bits: u32,
    pub(in crate::sim) rows: Vec<Slot>,
    /// For accumulators: where in the rows each 16 bits of the tile lie.
    pub(in crate::sim) order: Option<Vec<u16>>,
    pub(in crate::sim) stores: bool,
}

impl Tile {
    pub(in crate::sim) fn accumulator_order(shape: [u32; 3], bits: u32, by_columns: bool) -> Vec<u16> {
        let (fragment, [m, n, _], halves) = (Fragment::new(Matrix::Accumulator, shape, bits, 1), shape, bits / 16);
        let place = |index: u32| {
            let (at, half) = (index / halves, index % halves);
            let (lane, element) =
                if by_columns { fragment.owner(at % m, at / m) } else { fragment.owner(at / n, at % n) };
            let within_lane = element * halves + half;
            (within_lane / 2 * 64 + lane * 2 + within_lane % 2) as u16
        };
        (0..m * n * halves).map(place).collect()
    }

    /// Lays out the rows of an accumulator as they lie in memory.
    #[inline(always)]
    pub(super) fn collect(&self, row: impl Fn(Slot) -> Row, in_memory: &mut [u32]) {
        let held: Vec<Row> = self.rows.iter().map(|&slot| row(slot)).collect();
        let (held, halves): (&[u16], &mut [u16]) = (bytemuck::cast_slice(&held), bytemuck::cast_slice_mut(in_memory));
        halves.iter_mut().zip(self.order.iter().flatten()).for_each(|(half, &at)| *half = held[usize::from(at)]);
    }

    /// Gives each row its part of a tile.
    #[inline(always)]
    pub(super) fn spread(&self, in_memory: &mut [u32], mut put: impl FnMut(Slot, &Row)) {
        if let Some(order) = &self.order {
            let (halves, held): (Vec<u16>, &mut [u16]) =
                (bytemuck::cast_slice(in_memory).to_vec(), bytemuck::cast_slice_mut(in_memory));
            halves.into_iter().zip(order).for_each(|(half, &at)| held[usize::from(at)] = half);
        }
        // A fragment of `f16` has more registers than it needs, and holds its elements several times.
        self.rows.iter().zip(in_memory.as_chunks::<32>().0.iter().cycle()).for_each(|(&slot, row)| put(slot, row));
    }
}

/// An 8 by 8 matrix of 16-bit elements with its rows and columns exchanged.
#[inline(always)]
pub(super) fn transposed(matrix: &Row) -> Row {
    let elements: &[u16; 64] = bytemuck::cast_ref(matrix);
    let at = |row: usize, column: usize| u32::from(elements[row * 8 + column]);
    lanes::row(|lane| at(lane % 4 * 2, lane / 4) | at(lane % 4 * 2 + 1, lane / 4) << 16)
}

impl<'a> Executor<'a> {
    pub(super) fn move_matrices(&mut self, matrices: &MatrixMove) -> Step {
        let access = if matrices.stores { Access::Store } else { Access::Load };
        let footprint =
            self.shared_footprint(matrices.pointer, ALL >> (32 - 8 * matrices.rows.len()), ROW_BYTES, access)?;
        let touch = Touch {
            used_words: unpadded_words(matrices.packed_bits),
            ..Touch::new(access, Route::Matrix, MemoryOrder::default())
        };
        self.machine.simd.run(
            #[inline(always)]
            || {
                let mut oriented = [[0; 32]; 4];
                if matrices.stores {
                    self.state.activity.progressed = true;
                    oriented.iter_mut().zip(&matrices.rows).for_each(|(matrix, &slot)| *matrix = self.registers[slot]);
                    matrices.shape.orient(&mut oriented);
                    self.emit(Event::Shared(
                        &footprint,
                        &touch.storing(Stored::Bytes(bytemuck::bytes_of(&oriented), ROW_BYTES as usize)),
                    ))?;
                    for (lane, words) in lanes::each(footprint.lanes).zip(oriented.as_flattened().as_chunks::<4>().0) {
                        self.state.memory[footprint.offsets[lane] as usize / 4..][..4].copy_from_slice(words);
                    }
                    return Ok(());
                }
                self.emit(Event::Shared(&footprint, &touch))?;
                let lines = oriented.as_flattened_mut().as_chunks_mut::<4>().0;
                for (words, &offset) in lines.iter_mut().zip(&footprint.offsets[..8 * matrices.rows.len()]) {
                    words.copy_from_slice(&self.state.memory[offset as usize / 4..][..4]);
                }
                matrices.packed_bits.into_iter().for_each(|bits| unpad(oriented.as_flattened_mut(), bits, 0));
                matrices.shape.orient(&mut oriented);
                matrices.rows.iter().zip(&oriented).for_each(|(&slot, matrix)| self.registers[slot] = *matrix);
                Ok(())
            },
        )
    }

    /// Where a tile's first line is, and the bytes from one to the next.
    pub(super) fn locate_tile(&mut self, tile: &Tile) -> Step<(Place<'a>, u32)> {
        let access = if tile.stores { Access::Store } else { Access::Load };
        let first =
            Request { alignment: tile.line_bytes.min(16), ..self.request(tile.pointer, 0, tile.line_bytes, access) };
        let stride = u64::from(self.registers[tile.stride][0]) * u64::from(tile.bits) / 8;
        let size = u32::try_from(stride * u64::from(tile.lines - 1) + u64::from(tile.line_bytes)).unwrap_or(u32::MAX);
        match self.locate(Request { size, ..first }) {
            Ok(place @ (Place::Shared(_) | Place::Global(..))) if stride & u64::from(first.alignment - 1) == 0 => {
                Ok((place, stride as u32))
            }
            whole => {
                for line in 0..u64::from(tile.lines) {
                    self.locate(Request { address: first.address.wrapping_add(line * stride), ..first })?;
                }
                Err(whole.err().unwrap_or_else(|| self.wrong_space(first, "global or shared")))
            }
        }
    }

    /// Tells the observers of a tile, with a lane for each of its lines.
    fn touch_tile(&mut self, tile: &Tile, start: Place, stride: u32, access: Access, stored: Stored) -> Step {
        let (touch, lanes, size) = (
            Touch::new(access, Route::Warp, MemoryOrder::default()).storing(stored),
            ALL >> (32 - tile.lines),
            tile.line_bytes,
        );
        match start {
            Place::Shared(offset) => {
                self.emit(Event::Tile { bytes: tile.lines * size })?;
                let offsets = lanes::row(|line| offset.wrapping_add((line as u32).wrapping_mul(stride)));
                self.emit(Event::Shared(&Footprint::new(&offsets, lanes, size), &touch))
            }
            Place::Global(_, address) => {
                let addresses = std::array::from_fn(|line| address + line as u64 * u64::from(stride));
                self.emit(Event::Global(&GlobalFootprint { addresses, lanes, size }, &touch))
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(super) fn move_tile(&mut self, tile: &Tile) -> Step {
        let (start, stride) = self.locate_tile(tile)?;
        let line = |index: usize| start.after(index as u32 * stride);
        if !tile.stores && self.is_observed() {
            self.touch_tile(tile, start, stride, Access::Load, Stored::Unknown)?;
        }
        // The usual tile of A or B, whose lines have a length that needs no call to copy.
        if let (Place::Shared(offset), 32, None, true) =
            (start, tile.line_bytes, &tile.order, self.machine.options.fast_paths)
        {
            let memory = &self.state.memory[offset as usize / 4..];
            for (index, &slot) in tile.rows.iter().enumerate() {
                for (line, words) in (4 * index..).zip(self.registers[slot].as_chunks_mut::<8>().0) {
                    words.copy_from_slice(&memory[(line & (tile.lines as usize - 1)) * (stride as usize / 4)..][..8]);
                }
            }
            return Ok(());
        }
        let (line_words, mut in_memory) = (tile.line_bytes as usize / 4, [0u32; TILE_WORDS]);
        let in_memory = &mut in_memory[..tile.lines as usize * line_words];
        if tile.stores {
            tile.collect(|slot| self.registers[slot], in_memory);
            self.state.activity.progressed = true;
            let stored = Stored::Bytes(bytemuck::cast_slice(in_memory), tile.line_bytes as usize);
            self.touch_tile(tile, start, stride, Access::Store, stored)?;
            in_memory
                .chunks(line_words)
                .enumerate()
                .for_each(|(index, words)| self.write(line(index), bytemuck::cast_slice(words)));
            return Ok(());
        }
        for (index, words) in in_memory.chunks_exact_mut(line_words).enumerate() {
            self.read(line(index), bytemuck::cast_slice_mut(words));
        }
        tile.spread(in_memory, |slot, row| self.registers[slot] = *row);
        Ok(())
    }
}
