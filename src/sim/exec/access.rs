//! `ld` and `st`.
//!
//! Nearly always, all lanes of a warp address one buffer, one variable or their own stacks. Then a few vector
//! operations check them together.  Anything else, faults included, goes lane by lane.

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHasher;

use super::Executor;
use super::place::Place;
use super::state::Polled;
use crate::isa::Access;
use crate::lanes::simd::{Simd, prefetch};
use crate::lanes::{self, ALL, Row, Slot};
use crate::sim::event::{Cue, Event, Footprint, GlobalFootprint, Route, Stored, Touch};
use crate::sim::fault::Step;
use crate::sim::memory::{
    Allocation, CONSTANT_WINDOW, FIRST_GLOBAL_WINDOW, LOCAL_START, LOCAL_WINDOW, PARAMETER_START, PARAMETER_WINDOW,
    ReadOnly, SHARED_WINDOW, window_of,
};
use crate::sim::program::{Pointer, Transfer};
use crate::types::MemorySpace;

/// Where the whole of a warp's access lies.
#[derive(Clone, Copy)]
pub(super) enum Area<'a> {
    Shared,
    /// With the address from which the offsets count.
    Global(&'a Allocation, u64),
    Local,
    ReadOnly(&'a ReadOnly),
}

/// Calls a function that is generic over the words that each lane moves.
macro_rules! by_words {
    ($size:expr, $words:ident => $body:expr) => {
        match $size {
            32 => by_words!(@ 8, $words => $body),
            16 => by_words!(@ 4, $words => $body),
            8 => by_words!(@ 2, $words => $body),
            _ => by_words!(@ 1, $words => $body),
        }
    };
    (@ $count:literal, $words:ident => $body:expr) => {{
        const $words: usize = $count;
        $body
    }};
}

#[inline(always)]
fn gather<const WORDS: usize>(
    registers: &mut [Row],
    transfer: &Transfer,
    footprint: &Footprint,
    simd: Simd,
    fetch: impl Fn(usize) -> [u32; WORDS],
) {
    let [first, second, third, fourth, ..] = transfer.rows;
    if WORDS == 4
        && footprint.lanes == ALL
        && simd.gather_quads(
            &footprint.offsets,
            registers,
            [first, second, third, fourth],
            #[inline(always)]
            |at| fetch(at)[..].try_into().unwrap_or_default(),
        )
    {
        return;
    }
    if transfer.size == 4 && footprint.lanes == ALL {
        for (word, &offset) in registers[first].iter_mut().zip(&footprint.offsets) {
            *word = fetch(offset as usize / 4)[0];
        }
        return;
    }
    let kept = u32::MAX >> (32 - 8 * transfer.size.min(4));
    for lane in lanes::each(footprint.lanes) {
        let offset = footprint.offsets[lane];
        for (&slot, word) in transfer.rows.iter().zip(fetch(offset as usize / 4)) {
            registers[slot][lane] = if WORDS == 1 { word >> (offset % 4 * 8) & kept } else { word };
        }
    }
}

#[inline(always)]
fn scatter<const WORDS: usize>(
    registers: &[Row],
    transfer: &Transfer,
    offsets: &Row,
    lanes: u32,
    mut put: impl FnMut(usize, [u32; WORDS]),
) {
    let rows: [&Row; WORDS] = std::array::from_fn(|word| &registers[transfer.rows[word]]);
    if lanes == ALL {
        for lane in 0..32 {
            put(offsets[lane] as usize / 4, std::array::from_fn(|word| rows[word][lane]));
        }
    } else {
        lanes::each(lanes)
            .for_each(|lane| put(offsets[lane] as usize / 4, std::array::from_fn(|word| rows[word][lane])));
    }
}

#[inline(always)]
fn load_local(registers: &mut [Row], transfer: &Transfer, footprint: &Footprint, memory: &[Row]) {
    let (offsets, kept) = (&footprint.offsets, u32::MAX >> (32 - 8 * transfer.size.min(4)));
    for (word, &slot) in transfer.used_rows().iter().enumerate() {
        let words = match footprint.is_one_place() {
            true => memory[footprint.lowest as usize / 4 + word],
            false => lanes::row(|lane| memory[offsets[lane] as usize / 4 + word][lane]),
        };
        lanes::assign(
            &mut registers[slot],
            footprint.lanes,
            lanes::row(|lane| words[lane] >> (offsets[lane] % 4 * 8) & kept),
        );
    }
}

#[inline(never)]
fn load_on_demand(
    registers: &mut [Row],
    transfer: &Transfer,
    footprint: &Footprint,
    allocation: &Allocation,
    base: u64,
) {
    for lane in lanes::each(footprint.lanes) {
        let mut words = [0u32; 8];
        allocation.read(
            base | u64::from(footprint.offsets[lane]),
            &mut bytemuck::bytes_of_mut(&mut words)[..transfer.size as usize],
        );
        transfer.used_rows().iter().zip(words).for_each(|(&slot, word)| registers[slot][lane] = word);
    }
}

/// Out of line, or the compiler takes the row apart for whole warps too.
#[inline(never)]
fn fill_idle(offsets: &mut Row, lanes: u32, value: u32) {
    lanes::assign(offsets, !lanes, [value; 32]);
}

impl Transfer {
    #[inline(always)]
    fn may_be_near(&self, lanes: u32) -> bool {
        self.pointer.space == MemorySpace::Shared && self.size >= 4 && !self.order.is_strong && lanes == ALL
    }

    #[inline(always)]
    fn touch(&self, access: Access) -> Touch<'_> {
        Touch {
            access,
            route: Route::Lanes,
            order: self.order,
            used_words: self.used_words,
            stored: Stored::Rows(&self.rows),
        }
    }
}

/// A lane's words of these rows.
pub(super) fn words_of(registers: &[Row], rows: &[Slot], lane: usize) -> [u32; 8] {
    std::array::from_fn(|word| rows.get(word).map_or(0, |&slot| registers[slot][lane]))
}

impl<'a> Executor<'a> {
    /// The accesses of all lanes, if they are aligned and lie in one buffer, in one variable or in their stacks.
    #[inline(always)]
    pub(super) fn resolve(&self, pointer: Pointer, lanes: u32, size: u32) -> Option<(Area<'a>, Footprint)> {
        let (machine, base, first) = (self.machine, &self.registers[pointer.base.slot], lanes::first(lanes));
        let mut offsets = lanes::row(|lane| base[lane].wrapping_add(pointer.offset as u32));
        let leading = base[first].wrapping_add(pointer.offset as u32);
        let window = match pointer.space {
            _ if !machine.options.fast_paths => return None,
            MemorySpace::Param if leading < PARAMETER_START => LOCAL_WINDOW,
            MemorySpace::Global | MemorySpace::Generic if pointer.base.is_wide => {
                let (high, added) = (&self.registers[pointer.base.slot + 1], (pointer.offset >> 32) as u32);
                let windows =
                    lanes::row(|lane| high[lane].wrapping_add(added).wrapping_add((offsets[lane] < base[lane]).into()));
                let window = high[first].wrapping_add(added).wrapping_add((leading < base[first]).into());
                (lanes::mask(|lane| windows[lane] != window) & lanes == 0).then_some(window)?
            }
            space => window_of(space)?,
        };
        if lanes != ALL {
            fill_idle(&mut offsets, lanes, leading);
        }
        let (lowest, highest) = machine.simd.extremes(&offsets);
        let (area, start) = match window {
            _ if machine.simd.has_any(&offsets, size - 1) => return None,
            FIRST_GLOBAL_WINDOW.. => {
                let (allocation, base) = (machine.global.in_window(window)?, u64::from(window) << 32);
                (highest < u32::MAX - size && allocation.holds_all_to(base | u64::from(highest), size))
                    .then_some((Area::Global(allocation, base), 0))?
            }
            _ if pointer.space == MemorySpace::Global => return None,
            SHARED_WINDOW
                if lowest >= self.own_tag()
                    && machine.shared.hold(lowest - self.own_tag(), highest - self.own_tag(), size) =>
            {
                (Area::Shared, (self.rank as u32 * machine.shared_stride).wrapping_sub(self.own_tag()))
            }
            LOCAL_WINDOW if lowest >= LOCAL_START && highest < PARAMETER_START => self
                .warp
                .local
                .hold(lanes, &lanes::row(|lane| offsets[lane] - LOCAL_START), size)
                .then_some((Area::Local, LOCAL_START.wrapping_neg()))?,
            CONSTANT_WINDOW if machine.constants.regions.hold(lowest, highest, size) => {
                (Area::ReadOnly(&machine.constants), 0)
            }
            PARAMETER_WINDOW if machine.parameters.regions.hold(lowest, highest, size) => {
                (Area::ReadOnly(&machine.parameters), 0)
            }
            _ => return None,
        };
        let (offsets, lowest) = (lanes::row(|lane| offsets[lane].wrapping_add(start)), lowest.wrapping_add(start));
        Some((area, Footprint { offsets, lanes, size, lowest, end: highest.wrapping_add(start) + size }))
    }

    /// Tells the observers of an access that [`Self::resolve`] has found.
    #[inline(always)]
    pub(super) fn touch_area(&mut self, area: Area, footprint: &Footprint, touch: &Touch) -> Step {
        match area {
            _ if !self.is_observed() => Ok(()),
            Area::Shared => self.emit(Event::Shared(footprint, touch)),
            Area::Global(_, base) => {
                let mut global =
                    GlobalFootprint { addresses: [base; 32], lanes: footprint.lanes, size: footprint.size };
                global
                    .addresses
                    .iter_mut()
                    .zip(footprint.offsets)
                    .for_each(|(address, offset)| *address |= u64::from(offset));
                self.emit(Event::Global(&global, touch))
            }
            Area::ReadOnly(_) if self.is_surveyed() && !footprint.is_one_place() => {
                let is_first = |lane: usize| !footprint.offsets[..lane].contains(&footprint.offsets[lane]);
                self.cue(Cue::Constants(lanes::mask(is_first).count_ones() as u8))
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(super) fn load(&mut self, transfer: &Transfer, lanes: u32) -> Step {
        match transfer.may_be_near(lanes) && !self.is_observed() && self.load_near(transfer) {
            true => Ok(()),
            false => {
                self.load_resolved(transfer, lanes)?;
                if self.state.blank_load.is_some() {
                    self.follow_blank_load(transfer);
                }
                Ok(())
            }
        }
    }

    /// The commonest load of all: a whole warp's, from 256 bytes of one shared variable. `false` for any other.
    #[inline(always)]
    fn load_near(&mut self, transfer: &Transfer) -> bool {
        let (machine, size, Pointer { base, offset, .. }) = (self.machine, transfer.size, transfer.pointer);
        let offset = (offset as u32).wrapping_sub(self.own_tag());
        let memory = &self.state.memory[self.rank * machine.shared_stride as usize / 4..];
        machine.simd.gather_near(
            self.registers,
            base.slot,
            &transfer.rows[..size as usize / 4],
            #[inline(always)]
            move |[lowest, highest, bits]| {
                let [lowest, highest] = [lowest, highest].map(|address| address.wrapping_add(offset));
                let is_sound = (bits | offset) & (size - 1) == 0
                    && lowest <= highest
                    && machine.shared.hold(lowest, highest, size);
                is_sound.then(|| memory[lowest as usize / 4..].first_chunk())?
            },
        )
    }

    fn load_resolved(&mut self, transfer: &Transfer, lanes: u32) -> Step {
        let simd = self.machine.simd;
        simd.run(
            #[inline(always)]
            move || {
                let resolved = self.resolve(transfer.pointer, lanes, transfer.size);
                let Some((area, footprint)) = &resolved else { return self.load_by_lanes(transfer, lanes) };
                self.touch_area(*area, footprint, &transfer.touch(Access::Load))?;
 if transfer.may_be_near(lanes) && footprint.end - footprint.lowest <= 256 && self.load_near(transfer) { return Ok(()); }
 let memory = &self.state.memory[..];

                by_words!(transfer.size, WORDS => match area {
                    Area::Shared => gather::<WORDS>(self.registers, transfer, footprint, simd, #[inline(always)] |at| {
                        let mut words = [0; WORDS];
                        words.copy_from_slice(&memory[at..at + WORDS]); words
                    }),
                    Area::Local => load_local(self.registers, transfer, footprint, &self.warp.local.words.0),
                    Area::ReadOnly(memory) => gather::<WORDS>(self.registers, transfer, footprint, simd, |at| {
                        std::array::from_fn(|word| memory.word(4 * (at + word) as u32))
                    }),
                    Area::Global(allocation, base) if allocation.words().is_none() => {
                        load_on_demand(self.registers, transfer, footprint, allocation, *base);
                    }
                    Area::Global(allocation, _) => {
                        let memory = allocation.words().unwrap_or_default();
                        // The next warp's access is usually as far from this one as this was from the warp's before.
                        let ((last, step), first) = (&mut self.state.last_loads[self.pc as usize], footprint.offsets[0]);
                        *step = if self.index == 0 { *step } else { first.wrapping_sub(*last) };
                        *last = first;
                        for offset in footprint.offsets.iter().step_by(8 / WORDS.min(2)) {
                            memory.get(offset.wrapping_add(*step) as usize / 4).into_iter().for_each(prefetch);
                        }
                        gather::<WORDS>(self.registers, transfer, footprint, simd, #[inline(always)] |at| {
                            let mut words = [0; WORDS];
                            for (word, source) in words.iter_mut().zip(&memory[at..at + WORDS]) {
                                *word = source.load(Relaxed);
                            }
                            words
                        });
                    }
                });
                if transfer.order.is_strong && matches!(area, Area::Shared | Area::Global(..)) {
                    let mut poll =
                        Poll { saw_any: true, saw_global: matches!(area, Area::Global(..)), ..Poll::default() };
                    (footprint.offsets, lanes).hash(&mut poll.digest);
                    let rows = transfer.used_rows();
                    rows.iter().for_each(|&slot| self.registers[slot].hash(&mut poll.digest));
                    self.finish_poll(poll);
                }
                Ok(())
            },
        )
    }

    pub(super) fn store(&mut self, transfer: &Transfer, lanes: u32) -> Step {
        // Even a store to its own stack may be what brings a thread out of its loop.
        self.state.activity.progressed = true;
        self.machine.simd.run(
            #[inline(always)]
            move || {
                let resolved = self.resolve(transfer.pointer, lanes, transfer.size);
                let Some((area @ (Area::Shared | Area::Global(..) | Area::Local), footprint)) = &resolved else {
                    return self.store_by_lanes(transfer, lanes);
                };
                self.touch_area(*area, footprint, &transfer.touch(Access::Store))?;
                let offsets = &footprint.offsets;
                match area {
                    Area::Shared if transfer.size >= 4 => {
                        let memory = &mut self.state.memory[..];
                        by_words!(transfer.size, WORDS => {
                            scatter::<WORDS>(self.registers, transfer, offsets, lanes, #[inline(always)] |at, words| {
                                memory[at..at + WORDS].copy_from_slice(&words);
                            });
                        });
                    }
                    Area::Global(allocation, _) if transfer.size >= 4 && allocation.words_to_store().is_some() => {
                        let memory = allocation.words_to_store().unwrap_or_default();
                        by_words!(transfer.size, WORDS => {
                            scatter::<WORDS>(self.registers, transfer, offsets, lanes, #[inline(always)] |at, words| {
                                for (target, word) in memory[at..at + WORDS].iter().zip(words) {
                                    target.store(word, Relaxed);
                                }
                            });
                        });
                    }
                    Area::Local if transfer.size >= 4 => {
                        for (word, &slot) in transfer.rows[..transfer.size as usize / 4].iter().enumerate() {
                            let (memory, row) = (&mut self.warp.local.words.0[word..], &self.registers[slot]);
                            if footprint.is_one_place() {
                                lanes::assign(&mut memory[footprint.lowest as usize / 4], lanes, *row);
                            } else {
                                lanes::each(lanes)
                                    .for_each(|lane| memory[offsets[lane] as usize / 4][lane] = row[lane]);
                            }
                        }
                    }
                    _ => self.store_with_care(transfer, *area, footprint),
                }
                Ok(())
            },
        )
    }

    /// For the stores of a sampled run, and those that fill only part of a word.
    #[inline(never)]
    fn store_with_care(&mut self, transfer: &Transfer, area: Area, footprint: &Footprint) {
        let rows = transfer.used_rows();
        for lane in lanes::each(footprint.lanes) {
            let (words, offset) = (words_of(self.registers, rows, lane), footprint.offsets[lane]);
            let place = match area {
                Area::Global(allocation, base) => Place::Global(allocation, base | u64::from(offset)),
                Area::Local => Place::Local(lane, offset as usize),
                _ => Place::Shared(offset),
            };
            self.write(place, &bytemuck::bytes_of(&words)[..transfer.size as usize]);
        }
    }

    #[inline(never)]
    fn load_by_lanes(&mut self, transfer: &Transfer, lanes: u32) -> Step {
        let (size, mut poll) = (transfer.size, Poll::default());
        let places = self.locate_all(transfer.pointer, lanes, size, transfer.touch(Access::Load))?;
        for lane in lanes::each(lanes) {
            let mut words = [0u32; 8];
            self.read(places[lane], &mut bytemuck::bytes_of_mut(&mut words)[..size as usize]);
            for (&slot, word) in transfer.used_rows().iter().zip(words) {
                self.registers[slot][lane] = word;
            }
            if transfer.order.is_strong && places[lane].flag().is_some() {
                poll.add(places[lane], &words[..size.div_ceil(4) as usize]);
            }
        }
        self.finish_poll(poll);
        Ok(())
    }

    #[inline(never)]
    fn store_by_lanes(&mut self, transfer: &Transfer, lanes: u32) -> Step {
        let places = self.locate_all(transfer.pointer, lanes, transfer.size, transfer.touch(Access::Store))?;
        for lane in lanes::each(lanes) {
            let words = words_of(self.registers, &transfer.rows, lane);
            self.write(places[lane], &bytemuck::bytes_of(&words)[..transfer.size as usize]);
        }
        Ok(())
    }

    /// Lanes that find the same values at the same flags again are probably waiting for another thread.
    pub(super) fn finish_poll(&mut self, mut poll: Poll) {
        if !poll.saw_any {
            return;
        }
        self.pc.hash(&mut poll.digest);
        let digest = poll.digest.finish();
        if self.warp.polls.contains(&digest) {
            self.turn.is_spinning = true;
            self.warp.last_poll = (self.pc, Polled::Memory);
            self.tally.surveyor.iter_mut().for_each(|surveyor| surveyor.has_polled = true);
            self.state.activity.polled_memory = true;
            self.state.activity.polled_global |= poll.saw_global;
        } else {
            self.warp.polls.rotate_right(1);
            self.warp.polls[0] = digest;
        }
    }
}

/// What the lanes saw in one strong read.
#[derive(Default)]
pub(super) struct Poll {
    digest: FxHasher,
    saw_any: bool,
    saw_global: bool,
}

impl Poll {
    pub(super) fn add(&mut self, place: Place, words: &[u32]) {
        (place.flag(), words).hash(&mut self.digest);
        self.saw_any = true;
        self.saw_global |= matches!(place, Place::Global(..));
    }
}
