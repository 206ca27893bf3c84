//! Global memory, which the host's threads share.
//!
//! Its words are relaxed atomics. They cost no more than plain loads and stores, and a kernel that races on them is
//! no undefined behaviour for us.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

use rustc_hash::FxHashMap;

use super::{FIRST_GLOBAL_WINDOW, WINDOW_STEP};
use crate::error::Diagnostic;
use crate::ir::Variable;
use crate::launch::Buffer;
use crate::text::quoted;
use crate::types::PtxType;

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
    fn new(name: &str, bytes: &[u8]) -> Self {
        let (whole, rest) = bytes.as_chunks();
        let last = (!rest.is_empty()).then(|| rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
        let mut storage: Vec<AtomicU32> = Vec::with_capacity(whole.len() + 1 + LINE_WORDS);
        let (first, capacity) = (storage.as_ptr().align_offset(4 * LINE_WORDS).min(LINE_WORDS), storage.capacity());
        storage.resize_with(first, AtomicU32::default);
        storage.extend(whole.iter().map(|&word| AtomicU32::new(u32::from_le_bytes(word))));
        storage.extend(last.map(AtomicU32::new));
        // Filling the capacity keeps the box from moving it.
        storage.resize_with(capacity, AtomicU32::default);

        Self { name: name.to_owned(), size: bytes.len() as u32, storage: storage.into(), first, marks: None }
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

/// What an allocation is for, by which a later launch finds it again.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Key {
    Buffer(String),
    TensorMap(String),
    /// By its [`identity`](super::identity).
    Variable(usize),
}

/// Every allocation, in the order in which they were made.
#[derive(Default)]
pub(in crate::sim) struct Global {
    allocations: Vec<Allocation>,
    indices: FxHashMap<Key, usize>,
    /// The types of the buffers, by index.
    types: FxHashMap<usize, PtxType>,
    /// Holding these keeps their identities from going to others.
    pub(super) variables: Vec<Arc<Variable>>,
}

impl Global {
    pub(in crate::sim) fn address_of(index: usize) -> u64 {
        (u64::from(FIRST_GLOBAL_WINDOW) + index as u64 * u64::from(WINDOW_STEP)) << 32
    }

    #[inline(always)]
    pub(in crate::sim) fn in_window(&self, window: u32) -> Option<&Allocation> {
        let distance = window.checked_sub(FIRST_GLOBAL_WINDOW).filter(|distance| distance % WINDOW_STEP == 0)?;
        self.allocations.get((distance / WINDOW_STEP) as usize)
    }

    /// The allocation that an address has strayed from, and how far from its start it lies.
    pub(in crate::sim) fn nearest(&self, address: u64) -> Option<(&Allocation, i64)> {
        let window = ((address >> 32) as u32).checked_add(WINDOW_STEP / 2)? / WINDOW_STEP * WINDOW_STEP;
        Some((self.in_window(window)?, address.wrapping_sub(u64::from(window) << 32) as i64))
    }

    pub(in crate::sim) fn allocation(&self, index: usize) -> &Allocation {
        &self.allocations[index]
    }

    pub(in crate::sim) fn into_allocations(self) -> impl Iterator<Item = Allocation> {
        self.allocations.into_iter()
    }

    pub(super) fn find(&self, key: &Key) -> Option<usize> {
        self.indices.get(key).copied()
    }

    /// Makes or replaces an allocation, and gives its index.
    pub(super) fn put(&mut self, key: Key, name: &str, bytes: &[u8]) -> usize {
        let (index, allocation) =
            (*self.indices.entry(key).or_insert(self.allocations.len()), Allocation::new(name, bytes));
        match self.allocations.get_mut(index) {
            Some(old) => *old = allocation,
            None => self.allocations.push(allocation),
        }
        index
    }

    pub(in crate::sim) fn write(&mut self, buffer: &Buffer) -> usize {
        let index = self.put(Key::Buffer(buffer.name.clone()), &buffer.name, &buffer.bytes);
        self.types.insert(index, buffer.ty);
        index
    }

    pub(in crate::sim) fn buffer(&self, name: &str) -> Option<Buffer> {
        let index = self.find(&Key::Buffer(name.to_owned()))?;
        Some(Buffer::from_bytes(name, self.types[&index], self.allocations[index].to_bytes()))
    }

    /// The index of a launch's buffer, which is written here only if it is new.
    pub(in crate::sim) fn admit(&mut self, buffer: &Buffer, is_sampled: bool) -> Result<usize, Diagnostic> {
        let index = self.find(&Key::Buffer(buffer.name.clone())).unwrap_or_else(|| self.write(buffer));
        let (allocation, ty) = (&mut self.allocations[index], self.types[&index]);
        if (ty, allocation.size as usize) != (buffer.ty, buffer.bytes.len()) {
            let (name, count) = (quoted(&buffer.name), allocation.size as usize / ty.size_bytes());
            let problem = Diagnostic::error(format!("the context holds {name} with {count} elements of {}", ty.name()));
            return Err(problem.help("write the new buffer to the context first".to_owned()));
        }
        allocation.marks = is_sampled.then(|| allocation.storage.iter().map(|_| AtomicU8::new(0)).collect());
        Ok(index)
    }
}
