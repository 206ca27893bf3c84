//! A buffer or a `.global` variable, which the host's threads share.
//!
//! Its words are relaxed atomics. They cost no more than plain loads and stores, and a kernel that races on them is
//! no undefined behaviour for us. Its methods take addresses, or offsets from its start.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::WINDOW_STEP;
use super::heap::Heap;
use super::pages::{ByteMarks, Pages};
use crate::launch::{Buffer, Fill, MAX_LAUNCH_BYTES, PAGE_BYTES};
use crate::types::PtxType;

const LINE_WORDS: usize = 16;

enum Storage {
    /// The words start at `first`, on a cache line of the host, as a kernel's tiles expect.
    Whole { words: Box<[AtomicU32]>, first: usize },
    /// `touched` counts the bytes of all such allocations.
    OnDemand { pages: Pages, fill: Fill, touched: Arc<AtomicU64> },
    /// Memory that a host program has too.
    #[cfg(feature = "app")]
    Lent(Box<dyn AsRef<[AtomicU32]> + Send + Sync>),
}

pub(in crate::sim) struct Allocation {
    pub(in crate::sim) name: String,
    pub(in crate::sim) size: u64,
    pub(in crate::sim) ty: PtxType,
    storage: Storage,
    /// In a sampled run, the bytes that were written.
    pub(super) written: Option<ByteMarks>,
    starts_undefined: bool,
    /// The bytes that have become defined, if it starts undefined, and else those that have become undefined.
    changed: ByteMarks,
    may_be_undefined: AtomicBool,
    /// If `malloc` gives out its bytes, only those that are in use exist.
    pub(super) heap: Option<Mutex<Heap>>,
    /// If it stands for memory that a kernel cannot use: the end of a sentence that says why.
    pub(in crate::sim) absence: Option<Arc<str>>,
}

#[inline(always)]
pub(super) fn offset_of(address: u64) -> usize {
    (address % (u64::from(WINDOW_STEP) << 32)) as usize
}

impl Allocation {
    fn zeros(name: &str, size: u64) -> Self {
        let words: Box<[AtomicU32]> = bytemuck::zeroed_slice_box(size.div_ceil(4) as usize + LINE_WORDS);
        let first = words.as_ptr().align_offset(4 * LINE_WORDS).min(LINE_WORDS);
        Self {
            name: name.to_owned(),
            size,
            ty: PtxType::U8,
            storage: Storage::Whole { words, first },
            written: None,
            starts_undefined: false,
            changed: ByteMarks::new(size),
            may_be_undefined: AtomicBool::new(false),
            heap: None,
            absence: None,
        }
    }

    #[cfg(feature = "app")]
    pub(in crate::sim) fn unwritten(name: &str, size: u64) -> Self {
        Self { starts_undefined: true, may_be_undefined: true.into(), ..Self::zeros(name, size) }
    }

    pub(in crate::sim) fn new(name: &str, bytes: &[u8]) -> Self {
        let allocation = Self::zeros(name, bytes.len() as u64);
        // Zeros that nothing writes take none of the host's memory.
        let pages = (0..).step_by(PAGE_BYTES).zip(bytes.chunks(PAGE_BYTES));
        pages.filter(|(_, page)| !is_zero(page)).for_each(|(offset, page)| allocation.write(offset, page));
        allocation
    }

    pub(in crate::sim) fn of(buffer: &Buffer, touched: &Arc<AtomicU64>) -> Self {
        let (size, whole) = (buffer.size_bytes(), Self::new(&buffer.name, &buffer.bytes));
        let storage = buffer.on_demand.map_or(whole.storage, |(_, fill)| Storage::OnDemand {
            pages: Pages::new(size.div_ceil(4) as usize),
            fill,
            touched: Arc::clone(touched),
        });
        let (starts_undefined, changed) = (buffer.is_unwritten, ByteMarks::new(size));
        let allocation = Self {
            size,
            ty: buffer.ty,
            storage,
            starts_undefined,
            changed,
            may_be_undefined: starts_undefined.into(),
            ..whole
        };
        buffer.unwritten.iter().for_each(|bytes| allocation.mark(bytes.clone(), |_, _| u32::MAX));
        allocation
    }

    #[cfg(feature = "app")]
    pub(in crate::sim) fn lent(name: &str, size: u64, words: Box<dyn AsRef<[AtomicU32]> + Send + Sync>) -> Self {
        Self { size, storage: Storage::Lent(words), changed: ByteMarks::new(size), ..Self::new(name, &[]) }
    }

    /// Sets which of these bytes are undefined. `marks` gets the offset and the length of up to 32 of them.
    pub(in crate::sim) fn mark(&self, bytes: Range<u64>, marks: impl Fn(u64, usize) -> u32) {
        for at in bytes.clone().step_by(32) {
            let count = (bytes.end - at).min(32) as usize;
            self.set_undefined(at, count, marks(at, count));
        }
    }

    /// All of its words, unless they are made on demand.
    #[inline(always)]
    pub(in crate::sim) fn words(&self) -> Option<&[AtomicU32]> {
        match &self.storage {
            Storage::Whole { words, first } => Some(&words[*first..]),
            Storage::OnDemand { .. } => None,
            #[cfg(feature = "app")]
            Storage::Lent(words) => Some((**words).as_ref()),
        }
    }

    /// The same, if they may be stored to directly.
    #[inline(always)]
    pub(in crate::sim) fn words_to_store(&self) -> Option<&[AtomicU32]> {
        self.words().filter(|_| self.written.is_none())
    }

    #[inline]
    fn word(&self, index: usize) -> &AtomicU32 {
        match &self.storage {
            Storage::Whole { words, first } => &words[first + index],
            #[cfg(feature = "app")]
            Storage::Lent(words) => &(**words).as_ref()[index],
            Storage::OnDemand { pages, fill, touched } => pages.word(index, |number, page| {
                touched.fetch_add(PAGE_BYTES as u64, Relaxed);
                fill.write_page(&self.name, self.ty, number as u64, bytemuck::bytes_of_mut(page));
            }),
        }
    }

    #[inline(always)]
    pub(in crate::sim) fn holds(&self, address: u64, size: u32) -> bool {
        let offset = offset_of(address) as u64;
        match self.heap() {
            Some(heap) => {
                heap.block_at(offset).is_some_and(|(start, length)| offset + u64::from(size) <= start + length)
            }
            None => offset + u64::from(size) <= self.size,
        }
    }

    #[inline(always)]
    pub(in crate::sim) fn heap(&self) -> Option<MutexGuard<'_, Heap>> {
        self.heap.as_ref().map(|heap| heap.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether it holds all bytes up to the last of these, and the host has room for them.
    #[inline(always)]
    pub(in crate::sim) fn holds_all_to(&self, address: u64, size: u32) -> bool {
        self.heap.is_none() && self.holds(address, size) && !self.is_past_limit()
    }

    /// Whether the host may have no more memory for it.
    #[inline(always)]
    pub(in crate::sim) fn is_past_limit(&self) -> bool {
        matches!(&self.storage, Storage::OnDemand { touched, .. } if touched.load(Relaxed) > MAX_LAUNCH_BYTES)
    }

    pub(in crate::sim) fn read(&self, address: u64, mut bytes: &mut [u8]) {
        let mut offset = offset_of(address);
        if let Some(words) = self.words().filter(|_| offset.is_multiple_of(4)) {
            let (whole, rest) = bytes.as_chunks_mut();
            whole.iter_mut().zip(&words[offset / 4..]).for_each(|(to, from)| *to = from.load(Relaxed).to_le_bytes());
            (offset, bytes) = (offset + 4 * whole.len(), rest);
        }
        while !bytes.is_empty() {
            let word = self.word(offset / 4).load(Relaxed).to_le_bytes();
            let (piece, rest) = bytes.split_at_mut((4 - offset % 4).min(bytes.len()));
            piece.iter_mut().zip(&word[offset % 4..]).for_each(|(byte, value)| *byte = *value);
            (offset, bytes) = (offset + piece.len(), rest);
        }
    }

    pub(in crate::sim) fn write(&self, address: u64, mut bytes: &[u8]) {
        let mut offset = offset_of(address);
        if let Some(written) = &self.written {
            (offset..).step_by(32).zip(bytes.chunks(32)).for_each(|(at, part)| written.set(at, part.len(), u32::MAX));
        }
        if let Some(words) = self.words().filter(|_| offset.is_multiple_of(4)) {
            let (whole, rest) = bytes.as_chunks();
            whole.iter().zip(&words[offset / 4..]).for_each(|(from, to)| to.store(u32::from_le_bytes(*from), Relaxed));
            (offset, bytes) = (offset + 4 * whole.len(), rest);
        }
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at((4 - offset % 4).min(bytes.len()));
            let (word, shift) = (self.word(offset / 4), offset % 4 * 8);
            let value = piece.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
            if piece.len() == 4 {
                word.store(value, Relaxed);
            } else {
                // Another block may be writing the word's other bytes.
                let changed = (word.load(Relaxed) >> shift ^ value) & !(u32::MAX << (8 * piece.len()));
                word.fetch_xor(changed << shift, Relaxed);
            }
            (offset, bytes) = (offset + piece.len(), rest);
        }
    }

    /// Whether a sampled run wrote these bytes, which are at most 32.
    pub(in crate::sim) fn was_written(&self, offset: usize, size: usize) -> bool {
        self.written.as_ref().is_some_and(|written| written.get(offset, size).count_ones() as usize == size)
    }

    #[inline(always)]
    pub(in crate::sim) fn may_be_undefined(&self) -> bool {
        self.may_be_undefined.load(Relaxed)
    }

    /// A bit for each of up to 32 bytes that is undefined.
    #[inline]
    pub(in crate::sim) fn undefined(&self, address: u64, size: usize) -> u32 {
        let at_start = if self.starts_undefined { u32::MAX >> (32 - size) } else { 0 };
        if self.may_be_undefined() { self.changed.get(offset_of(address), size) ^ at_start } else { 0 }
    }

    pub(in crate::sim) fn set_undefined(&self, address: u64, size: usize, undefined: u32) {
        if undefined != 0 && !self.may_be_undefined() {
            self.may_be_undefined.store(true, Relaxed);
        }
        self.changed.set(offset_of(address), size, if self.starts_undefined { !undefined } else { undefined });
    }

    /// For a run without checks, which does not note what it writes.
    pub(in crate::sim) fn count_as_defined(&mut self) {
        (self.starts_undefined, self.changed, self.may_be_undefined) = (false, ByteMarks::new(self.size), false.into());
    }

    /// A copy, which has no contents if they are made on demand.
    pub(in crate::sim) fn to_buffer(&self) -> Buffer {
        if let Storage::OnDemand { fill, .. } = self.storage {
            return Buffer::on_demand(&self.name, self.ty, self.size as usize / self.ty.size_bytes(), fill);
        }
        let (mut bytes, mut room) = (vec![0; self.size as usize], [0; PAGE_BYTES]);
        for (offset, page) in (0..).step_by(PAGE_BYTES).zip(bytes.chunks_mut(PAGE_BYTES)) {
            let room = &mut room[..page.len()];
            self.read(offset, room);
            if !is_zero(room) {
                page.copy_from_slice(room);
            }
        }
        Buffer::from_bytes(&self.name, self.ty, bytes)
    }
}

fn is_zero(page: &[u8]) -> bool {
    *page == [0; PAGE_BYTES][..page.len()]
}
