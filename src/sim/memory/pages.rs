//! Words that take host memory only where they are touched.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::launch::PAGE_BYTES;

const PAGE_WORDS: usize = PAGE_BYTES / 4;
const TABLE_PAGES: usize = 1024;

pub(super) type Page = [u32; PAGE_WORDS];
type Table = Box<[OnceLock<Box<[AtomicU32; PAGE_WORDS]>>]>;

pub(super) struct Pages(Box<[OnceLock<Table>]>);

impl Pages {
    pub(super) fn new(words: usize) -> Self {
        Self((0..words.div_ceil(PAGE_WORDS * TABLE_PAGES)).map(|_| OnceLock::new()).collect())
    }

    /// If its page is new, `fill` gets that page's number and its zeros.
    #[inline]
    pub(super) fn word(&self, index: usize, fill: impl FnOnce(usize, &mut Page)) -> &AtomicU32 {
        let number = index / PAGE_WORDS;
        let table = self.0[number / TABLE_PAGES].get_or_init(|| (0..TABLE_PAGES).map(|_| OnceLock::new()).collect());
        let page = table[number % TABLE_PAGES].get_or_init(|| {
            let mut page = [0; PAGE_WORDS];
            fill(number, &mut page);
            Box::new(page.map(AtomicU32::new))
        });
        &page[index % PAGE_WORDS]
    }

    /// A word, or 0 if its page has not been made.
    #[inline(always)]
    fn peek(&self, index: usize) -> u32 {
        let number = index / PAGE_WORDS;
        let page = self.0[number / TABLE_PAGES].get().and_then(|table| table[number % TABLE_PAGES].get());
        page.map_or(0, |page| page[index % PAGE_WORDS].load(Relaxed))
    }
}

/// A bit for each byte of an allocation. They are read and set for up to 32 bytes at a time.
pub(in crate::sim) struct ByteMarks(Pages);

impl ByteMarks {
    pub(in crate::sim) fn new(bytes: u64) -> Self {
        Self(Pages::new(bytes.div_ceil(32) as usize + 1))
    }

    /// Those of the 32 bytes from a multiple of that on.
    #[inline(always)]
    pub(in crate::sim) fn of_sector(&self, offset: usize) -> u32 {
        self.0.peek(offset / 32)
    }

    #[inline]
    pub(in crate::sim) fn get(&self, offset: usize, count: usize) -> u32 {
        let next = if offset % 32 + count > 32 { self.0.peek(offset / 32 + 1) } else { 0 };
        let both = u64::from(next) << 32 | u64::from(self.0.peek(offset / 32));
        (both >> (offset % 32) & ((1 << count) - 1)) as u32
    }

    #[inline]
    pub(in crate::sim) fn set(&self, offset: usize, count: usize, marks: u32) {
        let changes = u64::from((self.get(offset, count) ^ marks) & u32::MAX >> (32 - count)) << (offset % 32);
        for (index, changes) in (offset / 32..).zip([changes as u32, (changes >> 32) as u32]) {
            if changes != 0 {
                // Another block may be changing the word's other bits.
                self.0.word(index, |_, _| {}).fetch_xor(changes, Relaxed);
            }
        }
    }
}
