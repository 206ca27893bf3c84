//! Whether a run left its buffers as expected.

use super::wrong_map::Verdict;
use super::{Buffer, Mismatch, WrongMap};

/// Mismatches that a run describes; it counts them all.
const LISTED_MISMATCHES: usize = 20;

/// Buffers held against their expectations.
#[derive(Default)]
pub(crate) struct Comparison {
    pub(crate) listed: Vec<Mismatch>,
    pub(crate) count: u64,
    pub(crate) map: Option<WrongMap>,
}

impl Comparison {
    /// An element that is undefined is wrong, whatever its bits happen to be.
    pub(crate) fn add(
        &mut self,
        buffer: &Buffer,
        got: &[u8],
        counts: impl Fn(usize) -> bool,
        is_undefined: impl Fn(usize) -> bool,
    ) {
        for index in buffer.wrong_indices(got, &is_undefined).filter(|&index| counts(index)) {
            self.count += 1;
            let map = self.map.get_or_insert_with(|| WrongMap::new(buffer, &counts));
            if map.buffer == buffer.name {
                map.verdicts[index] = Verdict::Wrong;
            }
            if self.listed.len() < LISTED_MISMATCHES {
                let mismatch = buffer.mismatch(got, index);
                let got = if is_undefined(index) { "uninitialised".to_owned() } else { mismatch.got };
                self.listed.push(Mismatch { got, ..mismatch });
            }
        }
    }
}
