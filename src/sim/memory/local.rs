//! A warp's local memory. As on the hardware its lanes are interleaved word by word, so a spill is a copy of a row.

use std::ops::Range;

use crate::lanes::{self, ALL, Row};

/// Words for each lane.
#[derive(Default)]
pub(in crate::sim) struct Plane(pub(in crate::sim) Vec<Row>);

impl Plane {
    pub(in crate::sim) fn read(&self, lane: usize, offset: usize, bytes: &mut [u8]) {
        (offset..).zip(bytes).for_each(|(at, byte)| *byte = bytemuck::bytes_of(&self.0[at / 4][lane])[at % 4]);
    }

    pub(in crate::sim) fn write(&mut self, lane: usize, offset: usize, bytes: &[u8]) {
        (offset..).zip(bytes).for_each(|(at, byte)| bytemuck::bytes_of_mut(&mut self.0[at / 4][lane])[at % 4] = *byte);
    }

    /// Sets or clears all bits of these bytes, which it makes if it lacks them.
    pub(in crate::sim) fn fill(&mut self, lanes: u32, bytes: Range<u32>, is_set: bool) {
        self.0.resize(self.0.len().max(bytes.end.div_ceil(4) as usize), [0; 32]);
        for word in bytes.start / 4..bytes.end.div_ceil(4) {
            let from = |byte: u32| ALL.unbounded_shl(8 * byte.saturating_sub(4 * word).min(4));
            let (bits, row) = (from(bytes.start) & !from(bytes.end), &mut self.0[word as usize]);
            lanes::assign(row, lanes, row.map(|old| if is_set { old | bits } else { old & !bits }));
        }
    }
}

#[derive(Default)]
pub(in crate::sim) struct Local {
    pub(in crate::sim) words: Plane,
    /// The bytes that each lane has, up to its stack pointer.
    pub(in crate::sim) tops: Row,
    /// For each byte, the lanes in which it lies between variables. It ends after the last such byte.
    gaps: Vec<u32>,
}

impl Local {
    pub(in crate::sim) fn clear(&mut self) {
        self.words.0.clear();
        self.gaps.clear();
        self.tops = [0; 32];
    }

    /// Moves up the stack pointer of these lanes, in which it is the same, over zeros and these gaps.
    pub(in crate::sim) fn grow(&mut self, lanes: u32, top: u32, gaps: impl Iterator<Item = Range<u32>>) {
        let old = self.tops[lanes::first(lanes)];
        lanes::assign(&mut self.tops, lanes, [top; 32]);
        self.words.fill(lanes, old..top, false);
        self.gaps.iter_mut().take(top as usize).skip(old as usize).for_each(|gap| *gap &= !lanes);
        for gap in gaps {
            self.gaps.resize(self.gaps.len().max(gap.end as usize), 0);
            self.gaps[gap.start as usize..gap.end as usize].iter_mut().for_each(|gap| *gap |= lanes);
        }
    }

    /// Whether a lane has these bytes. No access is long enough to span a gap.
    #[inline(always)]
    pub(in crate::sim) fn holds(&self, lane: usize, offset: u32, size: u32) -> bool {
        let is_gap = |byte: u32| self.gaps.get(byte as usize).is_some_and(|&lanes| lanes::contains(lanes, lane));
        u64::from(offset) + u64::from(size) <= self.tops[lane].into()
            && !is_gap(offset)
            && !is_gap(offset + size.max(1) - 1)
    }

    /// The same for all of these lanes, whose offsets are far from overflowing.
    #[inline(always)]
    pub(in crate::sim) fn hold(&self, lanes: u32, offsets: &Row, size: u32) -> bool {
        match self.gaps.is_empty() {
            true => lanes::mask(|lane| offsets[lane] + size > self.tops[lane]) & lanes == 0,
            false => lanes::each(lanes).all(|lane| self.holds(lane, offsets[lane], size)),
        }
    }
}
