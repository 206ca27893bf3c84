//! What an access costs, worked out once for each way in which its lanes can lie.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::isa::Access;
use crate::lanes;
use crate::layout::banks::{LINE_BYTES, wavefronts};
use crate::sim::event::{Footprint, GlobalFootprint, Route, Touch};
use crate::sim::itinerary::{Line, Pattern, SharedCost};

const LINE: u64 = LINE_BYTES as u64;
/// In a cycle L1 looks up four tags, all from one group of eight lines.
const TAGS_PER_CYCLE: usize = 4;
const LINES_PER_GROUP: u32 = 8;
/// Scattered accesses would fill the tables with patterns that never come again.
const MOST_REMEMBERED: usize = 1 << 16;

#[derive(Default)]
pub(in crate::sim) struct Patterns {
    pub(in crate::sim) all: Vec<Pattern>,
    pub(super) lines: usize,
    /// By a digest of the lanes' distances.
    global: FxHashMap<u64, u32>,
    shared: FxHashMap<u64, SharedCost>,
}

fn digest(distances: &[u64], shape: [u32; 3]) -> u64 {
    FxBuildHasher.hash_one((bytemuck::cast_slice::<u64, u8>(distances), shape))
}

/// `bytes` has a bit for each that is used.
fn line(distance: u64, bytes: u128, repeats: u8) -> Line {
    let sectors_with =
        |holds: fn(u32) -> bool| (0..4).map(|at| u8::from(holds((bytes >> (32 * at)) as u32)) << at).sum();
    let (sectors, partial) = (sectors_with(|used| used != 0), sectors_with(|used| used != 0 && used != u32::MAX));
    Line { distance: distance as u32, sectors, partial, repeats }
}

/// The lines that a range lies in, each with a bit for each of its bytes.
fn pieces(start: u64, size: u32) -> impl Iterator<Item = (u64, u128)> {
    // A distance may be negative.
    let (first, within) = ((start as i64).div_euclid(LINE as i64) as u64, start % LINE);
    (0..(within + u64::from(size)).div_ceil(LINE)).map(move |index| {
        let below = |end: u64| !u128::MAX.unbounded_shl(end.saturating_sub(index * LINE).min(LINE) as u32);
        (first.wrapping_add(index), below(within + u64::from(size)) & !below(within))
    })
}

/// The wavefronts of a tile whose lines are `size` bytes long. It is taken to move eight lines of 16 bytes at a time.
fn tile_wavefronts(addresses: &[u64; 32], lanes: u32, size: u32) -> [u32; 2] {
    let cost = wavefronts(addresses, lanes, 16, Access::Load, true);
    [cost.count, cost.ideal].map(|each| each * size.div_ceil(16))
}

impl Patterns {
    fn intern(&mut self, key: u64, make: impl FnOnce() -> Pattern) -> u32 {
        if let Some(&known) = self.global.get(&key) {
            return known;
        }
        let (number, pattern) = (self.all.len() as u32, make());
        self.lines += pattern.lines.len();
        self.all.push(pattern);
        self.global.extend((self.global.len() < MOST_REMEMBERED).then_some((key, number)));
        number
    }

    /// `origin` is the start of the first lane's line.
    pub(super) fn of_lanes(&mut self, footprint: &GlobalFootprint, origin: u64, touch: &Touch) -> u32 {
        let &GlobalFootprint { ref addresses, lanes, size } = footprint;
        let distances: [u64; 32] =
            std::array::from_fn(
                |lane| if lanes::contains(lanes, lane) { addresses[lane].wrapping_sub(origin) } else { 0 },
            );
        self.intern(digest(&distances, [lanes, size, touch.access as u32]), || {
            let mut used = BTreeMap::<u64, (u128, u8)>::new();
            for lane in lanes::each(lanes) {
                let repeats = (lanes & lanes::mask(|other| distances[other] == distances[lane])).count_ones() as u8;
                for (number, bytes) in pieces(distances[lane], size) {
                    let known = used.entry(number).or_default();
                    *known = (known.0 | bytes, known.1.max(repeats));
                }
            }
            let lines: Box<[Line]> =
                used.iter().map(|(&number, &(bytes, repeats))| line(number, bytes, repeats)).collect();
            let groups = lines.chunk_by(|a, b| a.distance / LINES_PER_GROUP == b.distance / LINES_PER_GROUP).count();
            let banks = match touch.route {
                Route::Warp => tile_wavefronts(&distances, lanes, size)[0],
                _ => wavefronts(&distances, lanes, size, touch.access, false).count,
            };
            Pattern {
                passes: banks.max(groups.max(lines.len().div_ceil(TAGS_PER_CYCLE)) as u32),
                ideal_sectors: used.values().map(|(bytes, _)| bytes.count_ones()).sum::<u32>().div_ceil(32),
                is_read: touch.access == Access::Load,
                lines,
            }
        })
    }

    /// The runs of a bulk copy. Each is asked for by itself, a line at a time.
    pub(super) fn of_runs(&mut self, runs: &[(u64, u32)], origin: u64, is_read: bool) -> u32 {
        let distances: Vec<u64> =
            runs.iter().flat_map(|&(start, size)| [start.wrapping_sub(origin), size.into()]).collect();
        self.intern(digest(&distances, [0, 0, is_read.into()]), || {
            let all = runs.iter().flat_map(|&(start, size)| pieces(start.wrapping_sub(origin), size));
            let lines: Box<[Line]> = all.map(|(number, bytes)| line(number, bytes, 1)).collect();
            let ideal_sectors = runs.iter().map(|(_, size)| size).sum::<u32>().div_ceil(32);
            Pattern { passes: lines.len() as u32, ideal_sectors, is_read, lines }
        })
    }

    pub(super) fn of_shared(&mut self, footprint: &Footprint, touch: &Touch) -> SharedCost {
        let &Footprint { ref offsets, lanes, size, .. } = footprint;
        let first = offsets[lanes::first(lanes)];
        let distances =
            lanes::row(|lane| if lanes::contains(lanes, lane) { offsets[lane].wrapping_sub(first & !15) } else { 0 });
        let kind = touch.access as u32 * 4
            + u32::from(touch.route == Route::Matrix)
            + 2 * u32::from(touch.route == Route::Warp);
        let key = FxBuildHasher.hash_one((bytemuck::bytes_of(&distances), [lanes, size, kind]));
        if let Some(&known) = self.shared.get(&key) {
            return known;
        }
        let addresses = offsets.map(u64::from);
        let cost = |addresses: &[u64; 32], size| {
            wavefronts(addresses, lanes, size, touch.access, touch.route == Route::Matrix)
        };
        let [all, ideal] = match touch.route {
            Route::Warp => tile_wavefronts(&addresses, lanes, size),
            _ => {
                let own = cost(&addresses, size);
                [own.count, own.ideal]
            }
        };
        let widened = [8, 16].map(|width| {
            let lie_alike = size < width && lanes::each(lanes).all(|lane| offsets[lane] % width == first % width);
            if lie_alike { cost(&addresses.map(|at| at & !u64::from(width - 1)), width).count as u8 } else { 0 }
        });
        let mut in_bank = [0u8; 32];
        lanes::each(lanes).for_each(|lane| in_bank[offsets[lane] as usize / 4 % 32] += 1);
        let (alignment, turns) = (first as u8 % 16, in_bank.into_iter().max().unwrap_or(0));
        let cost =
            SharedCost { wavefronts: all as u16, ideal: ideal as u16, widened, alignment, turns, is_remote: false };
        self.shared.extend((self.shared.len() < MOST_REMEMBERED).then_some((key, cost)));
        cost
    }
}
