//! A warp's local memory. As on the hardware its lanes are interleaved word by word, so a spill is a copy of a row.

use crate::lanes::Row;

#[derive(Default)]
pub(in crate::sim) struct Local {
    pub(in crate::sim) words: Vec<Row>,
    /// The bytes that each lane has, up to its stack pointer.
    pub(in crate::sim) tops: Row,
}

impl Local {
    pub(in crate::sim) fn reset(&mut self, bytes: usize) {
        self.words.clear();
        self.words.resize(bytes.div_ceil(4), [0; 32]);
        self.tops = [bytes as u32; 32];
    }

    /// Moves a lane's stack pointer up, over zeros.
    pub(in crate::sim) fn grow(&mut self, lane: usize, top: usize) {
        let old = std::mem::replace(&mut self.tops[lane], top as u32) as usize;
        self.words.resize(self.words.len().max(top.div_ceil(4)), [0; 32]);
        self.write(lane, old, &[0; 3][..old.next_multiple_of(4) - old]);
        self.words[old.div_ceil(4)..top.div_ceil(4)].iter_mut().for_each(|row| row[lane] = 0);
    }

    pub(in crate::sim) fn read(&self, lane: usize, offset: usize, bytes: &mut [u8]) {
        (offset..).zip(bytes).for_each(|(at, byte)| *byte = bytemuck::bytes_of(&self.words[at / 4][lane])[at % 4]);
    }

    pub(in crate::sim) fn write(&mut self, lane: usize, offset: usize, bytes: &[u8]) {
        (offset..)
            .zip(bytes)
            .for_each(|(at, byte)| bytemuck::bytes_of_mut(&mut self.words[at / 4][lane])[at % 4] = *byte);
    }
}
