//! Undefined bits on their way to and from memory. An address that is wrong is left for the access itself to report.

use super::marks::{Cause, Marks, Source};
use crate::isa::Access;
use crate::lanes::{self, Slot};
use crate::sim::exec::access::Area;
use crate::sim::exec::place::{Place, Request};
use crate::sim::exec::{Atomic, CopyAsync, Executor, Tile};
use crate::sim::observers::BlankLoad;
use crate::sim::program::{Pointer, Transfer};
use crate::text::quoted;
use crate::types::MemorySpace;

impl<'a> Executor<'a> {
    /// Whether the bytes that these lanes address are all defined. A store may have them made so.
    fn is_plain(&mut self, pointer: Pointer, lanes: u32, size: u32, defines: bool) -> bool {
        if pointer.space == MemorySpace::Constant || (pointer.space.is_shared() && self.state.undefined.is_none()) {
            return true;
        }
        self.machine.simd.run(
            #[inline(always)]
            || {
                let Some((area, footprint)) = self.resolve(pointer, lanes, size) else { return false };
                let mut offsets = lanes::each(lanes).map(|lane| (lane, footprint.offsets[lane] as usize));
                match area {
                    Area::ReadOnly(_) => true,
                    Area::Global(allocation, _) if !allocation.may_be_undefined() => true,
                    Area::Global(allocation, base) if defines => {
                        offsets.for_each(|(_, at)| allocation.set_undefined(base | at as u64, size as usize, 0));
                        true
                    }
                    Area::Global(allocation, base) => {
                        offsets.all(|(_, at)| allocation.undefined(base | at as u64, size as usize) == 0)
                    }
                    Area::Shared => self.state.undefined.as_ref().is_none_or(|marks| {
                        offsets.all(|(_, at)| {
                            marks.words[at / 4..][..size.div_ceil(4) as usize].iter().all(|&word| word == 0)
                        })
                    }),
                    Area::Local => (0..size.div_ceil(4) as usize).all(|word| {
                        let (rows, kept) =
                            (&mut self.warp.undefined.local.0[word..], u32::MAX >> (32 - 8 * size.min(4)));
                        offsets.clone().all(|(lane, at)| {
                            let (marks, own) = (&mut rows[at / 4][lane], kept << (at % 4 * 8));
                            *marks &= if defines { !own } else { u32::MAX };
                            *marks & own == 0
                        })
                    }),
                }
            },
        )
    }

    fn find(&mut self, pointer: Pointer, lane: usize, size: u32) -> Option<Place<'a>> {
        self.locate(self.request(pointer, lane, size, Access::Load)).ok()
    }

    pub(super) fn follow_transfer(&mut self, transfer: &Transfer, stores: bool, lanes: u32) {
        let (Transfer { pointer, size, .. }, rows) = (*transfer, transfer.used_rows());
        let base: [Slot; 2] = [pointer.base.slot, pointer.base.slot + usize::from(pointer.base.is_wide)];
        self.require_defined(&base, lanes, "its address depends on");
        let stores_marks = stores && self.warp.undefined.first_source(rows.iter().copied(), lanes, self.pc).is_some();
        if !stores_marks && self.is_plain(pointer, lanes, size, stores) {
            return self.warp.undefined.define(if stores { &[] } else { rows }, lanes);
        }
        for lane in lanes::each(lanes) {
            let Some(place) = self.find(pointer, lane, size) else { return };
            if !stores {
                self.mark_rows(rows, lane, self.undefined_at(place, size as usize).as_ref());
                continue;
            }
            match self.undefined_rows(rows, lane, size as usize) {
                Some(marks)
                    if transfer.is_bytes
                        && !marks.source.is_computed
                        && !matches!(marks.source.cause, Cause::Shared(_)) =>
                {
                    self.mark_at(place, size as usize, Some(&marks))
                }
                marks => self.follow_write(place, size as usize, marks, false, lane),
            }
        }
    }

    #[cold]
    pub(in crate::sim::exec) fn follow_blank_load(&mut self, transfer: &Transfer) {
        let Some(BlankLoad { fault, words }) = self.state.blank_load.take() else { return };
        let (source, bits) =
            (Source::new(Cause::Shared(self.index as u16), Some(self.pc)), u32::MAX >> (32 - 8 * transfer.size.min(4)));
        for (word, &slot) in transfer.used_rows().iter().enumerate() {
            self.warp.undefined.set(slot, lanes::mask(|lane| words[lane] >> word & 1 == 1), [bits; 32], Some(source));
        }
        self.state.blank_faults.insert((self.index, self.pc), fault);
        self.refresh_following();
    }

    /// What reaches global memory is a result, unless it looks like padding: a mere copy that comes from there, or that
    /// travels with defined bits. If the write `combines` with what is there, that counts too.
    pub(in crate::sim::exec) fn follow_write(
        &mut self,
        place: Place,
        size: usize,
        marks: Option<Marks>,
        combines: bool,
        lane: usize,
    ) {
        let is_whole = |marks: &Marks| marks.bits.iter().all(|&bits| bits == u8::MAX);
        if let (Place::Global(allocation, _), Some(marks)) = (place, &marks) {
            let is_padding = matches!(marks.source.cause, Cause::Global(_) | Cause::IgnoredByte)
                || (size == 1 && !matches!(marks.source.cause, Cause::Shared(_)))
                || !is_whole(marks);
            if marks.source.is_computed || combines || !is_padding {
                self.suspect(lane, &format!("what it writes to {} is", quoted(&allocation.name)), marks.source);
            }
        }
        if !combines {
            self.mark_at(place, size, marks.as_ref());
        } else if let Some(old) = self.undefined_at(place, size).filter(is_whole) {
            self.suspect(lane, "it updates", old.source);
        }
    }

    pub(super) fn follow_atomic(&mut self, atomic: &Atomic, lanes: u32) {
        let combines = atomic.update.combines();
        self.require_defined(if combines { &atomic.operand } else { &[] }, lanes, "its operand is");
        let has_marks = atomic.operand.iter().any(|&slot| self.warp.undefined.has(slot));
        if has_marks || !self.is_plain(atomic.pointer, lanes, atomic.size, false) {
            for (lane, size) in lanes::each(lanes).map(|lane| (lane, atomic.size as usize)) {
                let Some(place) = self.find(atomic.pointer, lane, atomic.size) else { return };
                let (old, new) = (self.undefined_at(place, size), self.undefined_rows(&atomic.operand, lane, size));
                self.follow_write(place, size, new, combines, lane);
                self.mark_rows(&atomic.old, lane, old.as_ref().filter(|_| !combines));
            }
        } else {
            self.warp.undefined.define(&atomic.old, lanes);
        }
    }

    /// The marks land at once, since it is a race to look sooner than the data does.
    pub(super) fn follow_copy(&mut self, copy: &CopyAsync, lanes: u32) {
        let sizes = self.registers[copy.valid_bytes].map(|size| size.min(copy.size));
        let reading = lanes & lanes::mask(|lane| sizes[lane] > 0);
        if (reading == 0 || self.is_plain(copy.from, reading, copy.size, false))
            && self.is_plain(copy.to, lanes, copy.size, true)
        {
            return;
        }
        for lane in lanes::each(lanes) {
            let request = Request { size: sizes[lane], ..self.request(copy.from, lane, copy.size, Access::Load) };
            let from = if request.size > 0 { self.locate(request).ok() } else { None };
            let Some(to) = self.find(copy.to, lane, copy.size) else { return };
            self.mark_at(
                to,
                copy.size as usize,
                from.and_then(|from| self.undefined_at(from, request.size as usize)).as_ref(),
            );
        }
    }

    pub(super) fn follow_tile(&mut self, tile: &Tile) {
        let Ok((start, stride)) = self.locate_tile(tile) else { return };
        let (size, mut source) = (tile.line_bytes as usize, None);
        let mut words = vec![0u32; tile.lines as usize * size / 4];
        if tile.stores {
            source = self.warp.undefined.first_source(tile.rows.iter().copied(), lanes::ALL, self.pc);
            tile.collect(|slot| self.warp.undefined.row(slot), &mut words);
        }
        for (line, bits) in (0..).zip(bytemuck::cast_slice_mut::<_, u8>(&mut words).chunks_mut(size)) {
            if tile.stores {
                self.follow_write(start.after(line * stride), size, Marks::new(bits, |_| source), false, 0);
            } else if let Some(marks) = self.undefined_at(start.after(line * stride), size) {
                bits.copy_from_slice(&marks.bits);
                source = Some(marks.source);
            }
        }
        match source {
            _ if tile.stores => {}
            None => self.warp.undefined.define(&tile.rows, lanes::ALL),
            _ => tile.spread(&mut words, |slot, bits| self.warp.undefined.set(slot, lanes::ALL, *bits, source)),
        }
    }
}
