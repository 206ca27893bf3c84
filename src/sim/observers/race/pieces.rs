//! Cuts an access to global memory into sectors, with as many neighbouring lanes in each piece as follow a pattern.

use super::access::Checked;
use crate::lanes::{self, ALL, Row};
use crate::sim::event::GlobalFootprint;

pub(super) const SECTOR_BYTES: u64 = 32;
/// The shift by which all bytes have the same lanes.
const UNSPREAD: u8 = 5;

/// One instruction's accesses to one sector.
pub(super) struct Piece {
    pub(super) address: u64,
    pub(super) bytes: u32,
    /// Those of byte 0. They move up by one after each `1 << shift` bytes.
    pub(super) lanes: u32,
    pub(super) shift: u8,
    /// What a plain store puts there.
    pub(super) values: [u8; SECTOR_BYTES as usize],
}

/// Unless it `is_by_lanes`, all count as lane 0. `values` copies a lane's bytes from an offset on, if there are any.
#[inline(always)]
pub(super) fn cut(
    &GlobalFootprint { ref addresses, lanes, size }: &GlobalFootprint,
    is_by_lanes: bool,
    values: Option<impl Fn(usize, usize, &mut [u8])>,
    mut enter: impl FnMut(&Piece) -> Checked,
) -> Checked {
    let (spread, size) = (size.ilog2().min(UNSPREAD.into()), size as usize);
    let (low, high) = (addresses.map(|address| address as u32), addresses.map(|address| (address >> 32) as u32));
    let before = |row: &Row| {
        let mut moved = *row;
        moved[1..].copy_from_slice(&row[..31]);
        moved
    };
    let (low_before, high_before) = (before(&low), before(&high));
    let follows =
        |lane: usize| (low[lane] == low_before[lane].wrapping_add(size as u32)) & (high[lane] == high_before[lane]);
    let joined = lanes & lanes << 1 & lanes::mask(|lane| follows(lane) & (low[lane] % SECTOR_BYTES as u32 != 0));
    let joined = if is_by_lanes && SECTOR_BYTES.is_multiple_of(size as u64) { joined } else { 0 };
    let mut piece = Piece { address: 0, bytes: 0, lanes: 0, shift: UNSPREAD, values: [0; 32] };
    for lane in lanes::each(lanes & !joined) {
        let (run, own) =
            (1 + (joined >> lane >> 1).trailing_ones() as usize, if is_by_lanes { 1 << lane } else { 1u32 });
        let mut done = 0;
        while done < run * size {
            let at = addresses[lane] + done as u64;
            let (address, first) = (at - at % SECTOR_BYTES, (at % SECTOR_BYTES) as usize);
            let count = (SECTOR_BYTES as usize - first).min(run * size - done);
            let bytes = ALL >> (32 - count) << first;
            let (lanes, shift) =
                if run > 1 { (own.rotate_right(first as u32 >> spread), spread as u8) } else { (own, UNSPREAD) };
            // Two stores to one place must have their values compared.
            if (piece.address, piece.bytes, piece.shift) == (address, bytes, shift) && values.is_none() {
                piece.lanes |= lanes;
            } else {
                if piece.bytes != 0 {
                    enter(&piece)?;
                }
                (piece.address, piece.bytes, piece.lanes, piece.shift) = (address, bytes, lanes, shift);
            }
            if let Some(values) = &values {
                let step = if size.is_multiple_of(4) && count.is_multiple_of(4) && done.is_multiple_of(4) && size <= 32
                {
                    4
                } else {
                    size
                };
                for (index, part) in piece.values[first..][..count].chunks_mut(step).enumerate() {
                    let at = done + index * step;
                    if run > 1 { values(lane + (at >> spread), at & (size - 1), part) } else { values(lane, at, part) }
                }
            }
            done += count;
        }
    }
    enter(&piece)
}
