//! Paddings and swizzles, and the search for one that frees a set of accesses of conflicts.

use std::fmt;

use serde::Serialize;

use super::value::Known;
use crate::ir::Operation;
use crate::isa::Access;
use crate::layout::banks::{BANK_BYTES, LINE_BYTES, wavefronts};
use crate::layout::swizzle::Swizzle;

/// Rows longer than this are not tried.
const LONGEST_ROW: u32 = 4096;
const MOST_ROW_LENGTHS: usize = 4;

/// A new place for each byte of an array.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Relayout {
    /// A gap after each row.
    Pad {
        /// The length of a row.
        row_bytes: u32,
        /// The length of the gap.
        pad_bytes: u32,
    },
    /// `offset ^ (offset >> shift & mask)`, which takes no more memory.
    Swizzle {
        /// How far above the flipped bits those lie that flip them.
        shift: u32,
        /// The bits that flip.
        mask: u32,
    },
}

impl Relayout {
    /// Where the byte at this offset in the array goes.
    pub fn apply(self, offset: u64) -> u64 {
        match self {
            Self::Pad { row_bytes, pad_bytes } => {
                offset.wrapping_add(offset.checked_div(row_bytes.into()).unwrap_or(0).wrapping_mul(pad_bytes.into()))
            }
            Self::Swizzle { shift, mask } => offset ^ u64::from(Swizzle { shift, mask }.flips(offset)),
        }
    }

    /// Moving all lanes by this much changes no conflict.
    fn period(self) -> u64 {
        match self {
            Self::Pad { row_bytes, .. } => row_bytes.into(),
            Self::Swizzle { shift, mask } => u64::from(mask + 1).next_power_of_two() << shift,
        }
    }
}

impl fmt::Display for Relayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pad { row_bytes, pad_bytes } => write!(f, "pad each {row_bytes} bytes with {pad_bytes} more"),
            Self::Swizzle { shift, mask } => write!(f, "XOR each byte offset with (offset >> {shift}) & {mask:#x}"),
        }
    }
}

/// One execution of an access, by its offsets in the array.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Pattern {
    /// 0 for an idle lane.
    offsets: [i32; 32],
    active: u32,
    /// If the offsets are known only up to a multiple of a power of two: its exponent.
    open_from: Option<u32>,
    bytes: u32,
    is_load: bool,
    is_matrix: bool,
}

impl Pattern {
    pub(super) fn new(address: &Known, active: u32, operation: &Operation, kind: Access) -> Self {
        let open_from = address.shift.map(|shift| shift.zeros.min(31));
        // Those that differ only by what is open anyway become equal.
        let origin = open_from.map_or(0, |bits| address.lanes[active.trailing_zeros() as usize] >> bits << bits);
        let offset =
            |lane: usize| if active >> lane & 1 == 1 { address.lanes[lane].wrapping_sub(origin) as i32 } else { 0 };
        Self {
            offsets: std::array::from_fn(offset),
            active,
            open_from,
            bytes: operation.bytes_per_lane().max(1),
            is_load: kind == Access::Load,
            is_matrix: operation.operand("row").is_some(),
        }
    }

    fn used(&self) -> impl Iterator<Item = i64> {
        (0..32).filter(|lane| self.active >> lane & 1 == 1).map(|lane| self.offsets[lane].into())
    }

    /// The first byte that it touches and the one after the last, if those are certain.
    pub(super) fn extent(&self) -> Option<[i64; 2]> {
        self.open_from.is_none().then_some([self.used().min()?, self.used().max()? + i64::from(self.bytes)])
    }

    fn ways(&self, place: impl Fn(i64) -> u64) -> u32 {
        let kind = if self.is_load { Access::Load } else { Access::Store };
        wavefronts(&self.offsets.map(|offset| place(offset.into())), self.active, self.bytes, kind, self.is_matrix).ways
    }

    pub(super) fn has_conflict(&self) -> bool {
        self.ways(|offset| (offset + (1 << 32)) as u64) > 1
    }
}

/// A search over the accesses to the part of an array that begins at `start`.
pub(super) struct Search<'a> {
    /// Those with a conflict first, since they refute a candidate soonest.
    pub(super) patterns: Vec<&'a Pattern>,
    pub(super) start: i64,
    /// The executions that may still be costed.
    pub(super) budget: &'a mut u64,
}

impl Search<'_> {
    /// The best padding and the best swizzle, each with the degree that it leaves, if that is below `ways`.
    pub(super) fn run(mut self, ways: u32) -> Vec<(Relayout, u32)> {
        // No access may be torn apart, or lose its alignment.
        let unit = self.patterns.iter().map(|pattern| pattern.bytes.next_power_of_two()).fold(BANK_BYTES, u32::max);
        let pads = || std::iter::successors(Some(unit), |pad| Some(pad * 2)).take_while(|&pad| pad < LINE_BYTES);
        let paddings = self.row_lengths(unit).into_iter().flat_map(|row_bytes| {
            pads().filter(move |&pad| pad < row_bytes).map(move |pad_bytes| Relayout::Pad { row_bytes, pad_bytes })
        });
        let swizzles = (1..=LINE_BYTES.ilog2()).flat_map(|bits| {
            let masks = pads().map(move |low| low * ((1 << bits) - 1)).filter(|&mask| mask < LINE_BYTES);
            masks.flat_map(move |mask| {
                (bits..=LONGEST_ROW.ilog2() - mask.trailing_zeros()).map(move |shift| Relayout::Swizzle { shift, mask })
            })
        });
        let mut found: Vec<_> = [self.best(paddings, ways), self.best(swizzles, ways)].into_iter().flatten().collect();
        let fewest = found.iter().map(|&(_, ways)| ways).min();
        found.retain(|&(_, ways)| Some(ways) == fewest);
        found
    }

    /// The distances at which conflicting lanes lie, which are likely the array's own rows, and then whole lines.
    fn row_lengths(&self, unit: u32) -> Vec<u32> {
        let mut rows = Vec::new();
        for pattern in self.patterns.iter().take_while(|pattern| pattern.has_conflict()) {
            let offsets: Vec<i64> = pattern.used().collect();
            for step in offsets.windows(2).filter_map(|pair| u32::try_from(pair[0].abs_diff(pair[1])).ok()) {
                let is_row = (LINE_BYTES / 2..=LONGEST_ROW).contains(&step) && step.is_multiple_of(unit);
                if is_row && rows.len() < MOST_ROW_LENGTHS && !rows.contains(&step) {
                    rows.push(step);
                }
            }
            // The first few show the rows as well as all do.
            if !rows.is_empty() {
                break;
            }
        }
        let lines: Vec<u32> = (0..4).map(|power| LINE_BYTES << power).filter(|row| !rows.contains(row)).collect();
        [rows, lines].concat()
    }

    fn best(&mut self, candidates: impl Iterator<Item = Relayout>, mut ways: u32) -> Option<(Relayout, u32)> {
        let mut best = None;
        for candidate in candidates {
            if let Some(fewer) = self.ways_below(candidate, ways) {
                (best, ways) = (Some((candidate, fewer)), fewer);
            }
            if ways == 1 {
                break;
            }
        }
        best
    }

    /// The worst degree under `layout`, for every value of what is open, unless it reaches `bound`.
    fn ways_below(&mut self, layout: Relayout, bound: u32) -> Option<u32> {
        let (period, mut worst) = (layout.period(), 1);
        for pattern in &self.patterns {
            let step = pattern.open_from.map_or(period, |bits| 1 << bits.min(period.trailing_zeros()));
            let first = i64::from(pattern.offsets[pattern.active.trailing_zeros() as usize]);
            let is_aligned = |shift: &u64| step == period || (first + *shift as i64) % i64::from(pattern.bytes) == 0;
            for shift in (0..period).step_by(step as usize).filter(is_aligned) {
                *self.budget = self.budget.checked_sub(1)?;
                // Whole periods lift distances that are negative.
                let lift = (period << 32) + shift;
                worst = worst.max(pattern.ways(|offset| layout.apply(lift.wrapping_add_signed(offset - self.start))));
                if worst >= bound {
                    return None;
                }
            }
        }
        Some(worst)
    }
}
