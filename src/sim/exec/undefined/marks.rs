//! Where the marks of undefined bits are kept. Each place has a bit for each of its own, and one source for many.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::lanes::{self, Row, Slot};
use crate::layout::swizzle::CHUNK_BYTES;
use crate::sim::exec::Executor;
use crate::sim::exec::place::Place;
use crate::sim::memory::Plane;
use crate::sim::program::Function;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// By its place among the program's names.
    Register(u32),
    Local,
    /// By its window.
    Global(u32),
    /// By the warp that loaded it.
    Shared(u16),
    AbsentLane,
    IgnoredByte,
}

/// Where an undefined value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::sim::exec) struct Source {
    pub(super) cause: Cause,
    /// The operation that first read it.
    pub(super) pc: Option<u32>,
    /// Whether it has been through arithmetic, and is not just a copy.
    pub(super) is_computed: bool,
    /// Whether no other source has been mixed with it.
    pub(super) is_certain: bool,
}

impl Source {
    pub(super) fn new(cause: Cause, pc: Option<u32>) -> Self {
        Self { cause, pc, is_computed: false, is_certain: true }
    }

    pub(super) fn computed(self) -> Self {
        Self { is_computed: true, ..self }
    }

    /// One for a place that still holds bits from `other` too.
    fn beside(self, other: Option<Self>) -> Self {
        let Some(other) = other.filter(|other| other.pc.is_some()) else { return self };
        let is_certain = self.is_certain && other.is_certain && self.cause == other.cause;
        Self { is_certain, is_computed: self.is_computed && other.is_computed, ..self }
    }
}

/// The undefined bits of some bytes, of which there is at least one.
pub(in crate::sim::exec) struct Marks {
    pub(in crate::sim::exec) bits: Vec<u8>,
    pub(in crate::sim::exec) source: Source,
}

impl Marks {
    pub(super) fn new(bits: &[u8], source: impl FnOnce(usize) -> Option<Source>) -> Option<Self> {
        Some(Self { source: source(bits.iter().position(|&byte| byte != 0)?)?, bits: bits.to_vec() })
    }

    pub(in crate::sim::exec) fn part(&self, start: usize, size: usize) -> Option<Self> {
        Self::new(&self.bits[start..][..size], |_| Some(self.source))
    }
}

pub(in crate::sim::exec) fn word_of(bytes: &[u8]) -> u32 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte))
}

#[derive(Default)]
pub(in crate::sim::exec) struct WarpMarks {
    /// For each row that has a mark.
    sources: Vec<Option<Source>>,
    marked_rows: usize,
    /// Only those of rows with a source count.
    rows: Vec<Row>,
    pub(super) local: Plane,
    /// For each word of that. One without has not been written.
    local_sources: Vec<Option<Source>>,
}

impl WarpMarks {
    pub(in crate::sim::exec) fn clear(&mut self, rows: usize) {
        if std::mem::take(&mut self.marked_rows) > 0 {
            self.sources.clear();
        }
        self.sources.resize(rows, None);
        self.local.0.clear();
        self.local_sources.clear();
    }

    /// A function starts.
    pub(in crate::sim::exec) fn unset(&mut self, function: &Function, lanes: u32) {
        for &(slot, bits, name) in &function.unset {
            self.set(slot, lanes, [bits; 32], Some(Source::new(Cause::Register(name), None)));
        }
    }

    /// The stack grows over these bytes, among which are these variables.
    pub(in crate::sim::exec) fn grow(
        &mut self,
        lanes: u32,
        bytes: Range<u32>,
        variables: impl Iterator<Item = Range<u32>>,
    ) {
        let words = bytes.start.div_ceil(4) as usize..bytes.end.div_ceil(4) as usize;
        self.local.fill(lanes, bytes, false);
        variables.for_each(|bytes| self.local.fill(lanes, bytes, true));
        self.local_sources.resize(self.local.0.len(), None);
        self.local_sources[words].fill(None);
    }

    #[inline(always)]
    pub(super) fn has_rows(&self) -> bool {
        self.marked_rows > 0
    }

    #[inline(always)]
    pub(super) fn has(&self, slot: Slot) -> bool {
        self.sources[slot].is_some()
    }

    /// That of a row which the operation at `pc` reads.
    pub(super) fn source(&self, slot: Slot, pc: u32) -> Option<Source> {
        self.sources[slot].map(|source| Source { pc: source.pc.or(Some(pc)), ..source })
    }

    /// That of the first of these rows that has a mark in these lanes.
    pub(super) fn first_source(&self, rows: impl IntoIterator<Item = Slot>, lanes: u32, pc: u32) -> Option<Source> {
        let is_marked = |&slot: &Slot| self.has(slot) && lanes::mask(|lane| self.rows[slot][lane] != 0) & lanes != 0;
        self.source(rows.into_iter().find(is_marked)?, pc)
    }

    pub(super) fn row(&self, slot: Slot) -> Row {
        if self.has(slot) { self.rows[slot] } else { [0; 32] }
    }

    /// With no source, these lanes become defined.
    pub(super) fn set(&mut self, slot: Slot, lanes: u32, bits: Row, source: Option<Source>) {
        let (old, mut row) = (self.sources[slot], self.row(slot));
        lanes::assign(&mut row, lanes, if source.is_some() { bits } else { [0; 32] });
        let marked = lanes::mask(|lane| row[lane] != 0);
        let kept = old.filter(|_| marked & !lanes != 0);
        self.sources[slot] = source.filter(|_| marked & lanes != 0).map(|source| source.beside(kept)).or(kept);
        self.marked_rows = self.marked_rows + usize::from(marked != 0) - usize::from(old.is_some());
        if marked != 0 {
            self.rows.resize(self.sources.len(), [0; 32]);
            self.rows[slot] = row;
        }
    }

    pub(in crate::sim::exec) fn define(&mut self, rows: &[Slot], lanes: u32) {
        for &slot in rows {
            if self.has(slot) {
                self.set(slot, lanes, [0; 32], None);
            }
        }
    }
}

/// Those of a cluster's shared and tensor memory.
pub(in crate::sim) struct SharedMarks {
    pub(super) words: Vec<u32>,
    pub(super) source: Source,
}

/// Where a lane keeps an argument or a result.
#[derive(Clone, Copy)]
pub(in crate::sim::exec) enum Holder {
    Rows(Slot),
    Local(usize),
}

impl Executor<'_> {
    pub(super) fn shared_marks(&mut self, source: Source) -> &mut Vec<u32> {
        let size = self.state.memory.len();
        let marks = self.state.undefined.get_or_insert_with(|| SharedMarks { words: vec![0; size], source });
        marks.source = source.beside(Some(marks.source));
        &mut marks.words
    }

    /// For a copy with `.ignore_oob`, before its other bytes are cleared.
    pub(in crate::sim::exec) fn ignored_bytes(&self, size: usize) -> Option<Marks> {
        self.machine
            .options
            .checks
            .then(|| Marks { bits: vec![u8::MAX; size], source: Source::new(Cause::IgnoredByte, Some(self.pc)) })
    }

    pub(in crate::sim::exec) fn undefined_at(&self, place: Place, size: usize) -> Option<Marks> {
        match place {
            Place::Global(allocation, address) if allocation.may_be_undefined() => {
                let masks =
                    (0..size).step_by(32).map(|at| allocation.undefined(address + at as u64, (size - at).min(32)));
                masks.clone().find(|&mask| mask != 0)?;
                let bytes = masks
                    .flat_map(|mask| (0..32).map(move |byte| if lanes::contains(mask, byte) { u8::MAX } else { 0 }));
                let source = Source::new(Cause::Global((address >> 32) as u32), Some(self.pc));
                Some(Marks { bits: bytes.take(size).collect(), source })
            }
            Place::Shared(offset) => {
                let marks = self.state.undefined.as_ref()?;
                Marks::new(&bytemuck::cast_slice(&marks.words)[offset as usize..][..size], |_| Some(marks.source))
            }
            Place::Local(lane, offset) if self.machine.options.checks => {
                let (marks, mut bits) = (&self.warp.undefined, vec![0; size]);
                marks.local.read(lane, offset, &mut bits);
                Marks::new(&bits, |at| {
                    marks.local_sources[(offset + at) / 4].or(Some(Source::new(Cause::Local, Some(self.pc))))
                })
            }
            _ => None,
        }
    }

    /// Bytes that have no marks become defined.
    pub(in crate::sim::exec) fn mark_at(&mut self, place: Place, size: usize, marks: Option<&Marks>) {
        let byte = |at: usize| marks.and_then(|marks| marks.bits.get(at).copied()).unwrap_or(0);
        match place {
            Place::Global(allocation, address) if marks.is_some() || allocation.may_be_undefined() => {
                for start in (0..size).step_by(32) {
                    // A byte that is defined in part is a bit field.
                    let undefined = if marks.is_some() { lanes::mask(|at| byte(start + at) == u8::MAX) } else { 0 };
                    allocation.set_undefined(address + start as u64, (size - start).min(32), undefined);
                }
                if marks.is_some() {
                    self.machine.has_undefined.store(true, Relaxed);
                }
            }
            Place::Shared(offset) => {
                if let Some(marks) = marks {
                    self.shared_marks(marks.source);
                    self.is_following = true;
                }
                if let Some(shared) = &mut self.state.undefined {
                    let bits = &mut bytemuck::cast_slice_mut(&mut shared.words)[offset as usize..][..size];
                    bits.iter_mut().enumerate().for_each(|(at, bits)| *bits = byte(at));
                }
            }
            Place::Local(lane, offset) if self.machine.options.checks => {
                let warp = &mut self.warp.undefined;
                for at in 0..size {
                    warp.local.write(lane, offset + at, &[byte(at)]);
                    if byte(at) != 0 {
                        warp.local_sources[(offset + at) / 4] = marks.map(|marks| marks.source);
                    }
                }
            }
            _ => {}
        }
    }

    pub(super) fn undefined_rows(&self, rows: &[Slot], lane: usize, size: usize) -> Option<Marks> {
        let (marks, mut words) = (&self.warp.undefined, Vec::new());
        words.extend(
            rows.iter().filter(|_| rows.iter().any(|&slot| marks.has(slot))).map(|&slot| marks.row(slot)[lane]),
        );
        Marks::new(bytemuck::cast_slice(&words).get(..size)?, |at| marks.source(rows[at / 4], self.pc))
    }

    pub(super) fn mark_rows(&mut self, rows: &[Slot], lane: usize, marks: Option<&Marks>) {
        self.warp.undefined.define(rows, 1 << lane);
        for (&slot, bits) in rows.iter().zip(marks.iter().flat_map(|marks| marks.bits.chunks(4))) {
            self.warp.undefined.set(slot, 1 << lane, [word_of(bits); 32], marks.map(|marks| marks.source));
        }
    }

    pub(in crate::sim::exec) fn undefined_in(&self, holder: Holder, lane: usize, size: usize) -> Option<Marks> {
        match holder {
            _ if !self.is_following => None,
            Holder::Rows(slot) => self.undefined_rows(&Vec::from_iter(slot..slot + size / 4), lane, size),
            Holder::Local(offset) => self.undefined_at(Place::Local(lane, offset), size),
        }
    }

    pub(in crate::sim::exec) fn mark_in(&mut self, holder: Holder, lane: usize, size: usize, marks: Option<&Marks>) {
        match holder {
            Holder::Rows(_) if marks.is_none() && !self.warp.undefined.has_rows() => {}
            Holder::Rows(slot) => self.mark_rows(&Vec::from_iter(slot..slot + size.div_ceil(4)), lane, marks),
            Holder::Local(offset) => self.mark_at(Place::Local(lane, offset), size, marks),
        }
    }

    pub(in crate::sim::exec) fn undefined_chunks(&self, chunks: &[u32]) -> Option<Marks> {
        let marks = self.state.undefined.as_ref()?;
        let words: Vec<[u32; 4]> =
            chunks.iter().map(|&chunk| marks.words.as_chunks().0[(chunk / CHUNK_BYTES) as usize]).collect();
        Marks::new(bytemuck::cast_slice(&words), |_| Some(marks.source))
    }

    pub(in crate::sim::exec) fn mark_chunks(&mut self, chunks: &[u32], marks: Option<&Marks>) {
        let (size, has_any) = (CHUNK_BYTES as usize, marks.is_some() || self.state.undefined.is_some());
        for (index, &chunk) in chunks.iter().enumerate().take_while(|_| has_any) {
            self.mark_at(Place::Shared(chunk), size, marks.and_then(|marks| marks.part(index * size, size)).as_ref());
        }
    }
}
