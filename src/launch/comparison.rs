//! Whether a run left its buffers as expected.

use super::{Buffer, Mismatch};

/// Mismatches that a run describes; it counts them all.
const LISTED_MISMATCHES: usize = 20;

/// Buffers held against their expectations.
#[derive(Default)]
pub(crate) struct Comparison {
    pub(crate) listed: Vec<Mismatch>,
    pub(crate) count: u64,
}

impl Comparison {
    pub(crate) fn add(&mut self, buffer: &Buffer, got: &[u8], counts: impl Fn(usize) -> bool) {
        for index in buffer.wrong_indices(got).filter(|&index| counts(index)) {
            self.count += 1;
            if self.listed.len() < LISTED_MISMATCHES {
                self.listed.push(buffer.mismatch(got, index));
            }
        }
    }
}
