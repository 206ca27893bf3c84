//! An SM's L1 cache: lines of four sectors, of which the least recently used goes.

const WAYS: usize = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    used: u32,
    pub(super) sectors: u8,
    /// When the last of them arrives.
    pub(super) filled: f64,
}

pub(super) struct L1 {
    /// Never 0, which stands for an empty way.
    tags: Vec<[u64; WAYS]>,
    entries: Vec<[Entry; WAYS]>,
    uses: u32,
}

impl L1 {
    pub(super) fn new(lines: usize) -> Self {
        let sets = (lines / WAYS).max(1);
        Self { tags: vec![[0; WAYS]; sets], entries: vec![Default::default(); sets], uses: 0 }
    }

    /// Makes room for the line if it is missing.
    pub(super) fn find(&mut self, line: u64) -> &mut Entry {
        let hash = line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let set = ((hash * self.tags.len() as u64) >> 32) as usize;
        let (tags, entries, tag) = (&mut self.tags[set], &mut self.entries[set], line + 1);
        let way = tags.iter().position(|&known| known == tag).unwrap_or_else(|| {
            let oldest = (0..WAYS).min_by_key(|&way| entries[way].used).unwrap_or(0);
            (tags[oldest], entries[oldest]) = (tag, Entry::default());
            oldest
        });
        self.uses += 1;
        entries[way].used = self.uses;
        &mut entries[way]
    }
}
