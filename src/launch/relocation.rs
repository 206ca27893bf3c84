//! Pointers within buffers, moved from the addresses at which the buffers are known to those that they have in a run.

use super::Launch;

/// Each buffer's old address, its size and its new address, by the first.
pub(crate) struct Relocation(Vec<[u64; 3]>);

impl Launch {
    /// `address` gives that of a buffer by its place.
    pub(crate) fn relocation(&self, address: impl Fn(usize) -> u64) -> Relocation {
        let known = self.buffers.iter().enumerate();
        Relocation::new(known.filter_map(|(index, it)| Some([it.address?, it.size_bytes(), address(index)])).collect())
    }
}

impl Relocation {
    fn new(mut moves: Vec<[u64; 3]>) -> Self {
        moves.sort_unstable();
        Self(moves)
    }

    pub(crate) fn reversed(self) -> Self {
        Self::new(self.0.into_iter().map(|[from, size, to]| [to, size, from]).collect())
    }

    pub(crate) fn applied(&self, bytes: &[u8]) -> Vec<u8> {
        let mut moved = bytes.to_vec();
        for word in moved.as_chunks_mut().0 {
            let value = u64::from_le_bytes(*word);
            let before = self.0[..self.0.partition_point(|&[from, ..]| from <= value)].last();
            if let Some([from, _, to]) = before.filter(|&&[from, size, _]| value - from <= size) {
                *word = to.wrapping_add(value - from).to_le_bytes();
            }
        }
        moved
    }
}
