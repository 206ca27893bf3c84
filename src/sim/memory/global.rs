//! Global memory, which the host's threads share.
//!
//! Its words are relaxed atomics. They cost no more than plain loads and stores, and a kernel that races on them is
//! no undefined behaviour for us.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use super::{FIRST_GLOBAL_WINDOW, WINDOW_STEP};

const LINE_WORDS: usize = 16;

/// A buffer or a `.global` variable.
pub(in crate::sim) struct Allocation {
    pub(in crate::sim) name: String,
    pub(in crate::sim) size: u32,
    /// The words start at `first`, on a cache line of the host, as a kernel's tiles expect.
    storage: Box<[AtomicU32]>,
    first: usize,
    /// In a sampled run: for each word, a bit for each of its bytes that was written.
    marks: Option<Box<[AtomicU8]>>,
}

impl Allocation {
    pub(super) fn new(name: &str, bytes: &[u8], is_sampled: bool) -> Self {
        let (whole, rest) = bytes.as_chunks();
        let last = (!rest.is_empty()).then(|| rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
        let mut storage: Vec<AtomicU32> = Vec::with_capacity(whole.len() + 1 + LINE_WORDS);
        let (first, capacity) = (storage.as_ptr().align_offset(4 * LINE_WORDS).min(LINE_WORDS), storage.capacity());
        storage.resize_with(first, AtomicU32::default);
        storage.extend(whole.iter().map(|&word| AtomicU32::new(u32::from_le_bytes(word))));
        storage.extend(last.map(AtomicU32::new));
        // Filling the capacity keeps the box from moving it.
        storage.resize_with(capacity, AtomicU32::default);
        let marks = is_sampled.then(|| storage.iter().map(|_| AtomicU8::new(0)).collect());
        Self { name: name.to_owned(), size: bytes.len() as u32, storage: storage.into(), first, marks }
    }

    #[inline(always)]
    pub(in crate::sim) fn words(&self) -> &[AtomicU32] {
        &self.storage[self.first..]
    }

    #[inline(always)]
    pub(in crate::sim) fn holds(&self, offset: u32, size: u32) -> bool {
        u64::from(offset) + u64::from(size) <= self.size.into()
    }

    /// Whether [`Self::words`] may be stored to directly.
    pub(in crate::sim) fn is_unmarked(&self) -> bool {
        self.marks.is_none()
    }

    pub(in crate::sim) fn read(&self, offset: u32, mut bytes: &mut [u8]) {
        let mut offset = offset as usize;
        if offset.is_multiple_of(4) {
            let (whole, rest) = bytes.as_chunks_mut();
            whole
                .iter_mut()
                .zip(&self.words()[offset / 4..])
                .for_each(|(to, from)| *to = from.load(Relaxed).to_le_bytes());
            (offset, bytes) = (offset + 4 * whole.len(), rest);
        }
        while !bytes.is_empty() {
            let word = self.words()[offset / 4].load(Relaxed).to_le_bytes();
            let (piece, rest) = bytes.split_at_mut((4 - offset % 4).min(bytes.len()));
            piece.iter_mut().zip(&word[offset % 4..]).for_each(|(byte, value)| *byte = *value);
            (offset, bytes) = (offset + piece.len(), rest);
        }
    }

    pub(in crate::sim) fn write(&self, offset: u32, mut bytes: &[u8]) {
        let mut offset = offset as usize;
        if offset.is_multiple_of(4) && self.is_unmarked() {
            let (whole, rest) = bytes.as_chunks();
            whole
                .iter()
                .zip(&self.words()[offset / 4..])
                .for_each(|(from, to)| to.store(u32::from_le_bytes(*from), Relaxed));
            (offset, bytes) = (offset + 4 * whole.len(), rest);
        }
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at((4 - offset % 4).min(bytes.len()));
            let (word, shift) = (&self.words()[offset / 4], offset % 4 * 8);
            let value = piece.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
            if piece.len() == 4 {
                word.store(value, Relaxed);
            } else {
                // Another block may be writing the word's other bytes.
                let changed = (word.load(Relaxed) >> shift ^ value) & !(u32::MAX << (8 * piece.len()));
                word.fetch_xor(changed << shift, Relaxed);
            }
            if let Some(marks) = &self.marks {
                marks[offset / 4].fetch_or(((1 << piece.len()) - 1) << (offset % 4), Relaxed);
            }
            (offset, bytes) = (offset + piece.len(), rest);
        }
    }

    /// Whether a sampled run wrote these bytes.
    pub(in crate::sim) fn was_written(&self, offset: usize, size: usize) -> bool {
        let marks = |byte: usize| self.marks.as_ref().map_or(0, |marks| marks[byte / 4].load(Relaxed));
        (offset..offset + size).all(|byte| marks(byte) & 1 << (byte % 4) != 0)
    }

    pub(in crate::sim) fn to_bytes(&self) -> Vec<u8> {
        let words: Vec<[u8; 4]> = self.words().iter().map(|word| word.load(Relaxed).to_le_bytes()).collect();
        let mut bytes = words.into_flattened();
        bytes.truncate(self.size as usize);
        bytes
    }
}

/// Every allocation, the launch's buffers first.
#[derive(Default)]
pub(in crate::sim) struct Global(pub(super) Vec<Allocation>);

impl Global {
    pub(in crate::sim) fn address_of(index: usize) -> u64 {
        (u64::from(FIRST_GLOBAL_WINDOW) + index as u64 * u64::from(WINDOW_STEP)) << 32
    }

    #[inline(always)]
    pub(in crate::sim) fn in_window(&self, window: u32) -> Option<&Allocation> {
        let distance = window.checked_sub(FIRST_GLOBAL_WINDOW).filter(|distance| distance % WINDOW_STEP == 0)?;
        self.0.get((distance / WINDOW_STEP) as usize)
    }

    /// The allocation that an address has strayed from, and how far from its start it lies.
    pub(in crate::sim) fn nearest(&self, address: u64) -> Option<(&Allocation, i64)> {
        let window = ((address >> 32) as u32).checked_add(WINDOW_STEP / 2)? / WINDOW_STEP * WINDOW_STEP;
        Some((self.in_window(window)?, address.wrapping_sub(u64::from(window) << 32) as i64))
    }

    pub(in crate::sim) fn into_allocations(self) -> Vec<Allocation> {
        self.0
    }
}
