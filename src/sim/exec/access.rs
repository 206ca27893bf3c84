//! `ld` and `st`.
//!
//! Nearly always, all lanes of a warp address one buffer or one shared variable. Then a few vector operations check
//! them together. Anything else, faults included, goes lane by lane.

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHasher;

use super::Executor;
use super::place::Place;
use super::state::Polled;
use crate::isa::Access;
use crate::lanes::simd::{Simd, prefetch};
use crate::lanes::{self, ALL, Row, Slot};
use crate::sim::fault::Step;
use crate::sim::memory::{Allocation, SHARED_WINDOW};
use crate::sim::program::{Pointer, Transfer};
use crate::sim::race::{Footprint, Role};
use crate::types::MemorySpace;

/// Where the whole of a warp's access lies.
#[derive(Clone, Copy)]
pub(super) enum Area<'a> {
    Shared,
    Global(&'a Allocation),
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
    let mut rows = [&registers[0]; WORDS];
    for (row, &slot) in rows.iter_mut().zip(&transfer.rows) {
        *row = &registers[slot];
    }
    for lane in lanes::each(lanes) {
        let mut words = [0; WORDS];
        for (word, row) in words.iter_mut().zip(rows) {
            *word = row[lane];
        }
        put(offsets[lane] as usize / 4, words);
    }
}

/// A lane's words of these rows.
pub(super) fn words_of(registers: &[Row], rows: &[Slot], lane: usize) -> [u32; 8] {
    std::array::from_fn(|word| rows.get(word).map_or(0, |&slot| registers[slot][lane]))
}

impl<'a> Executor<'a> {
    /// The accesses of all lanes, if they are aligned and lie in one buffer or one variable of this block.
    #[inline(always)]
    pub(super) fn resolve(&self, pointer: Pointer, lanes: u32, size: u32) -> Option<(Area<'a>, Footprint)> {
        let (machine, base, first) = (self.machine, &self.registers[pointer.base.slot], lanes::first(lanes));
        let mut offsets = lanes::row(|lane| base[lane].wrapping_add(pointer.offset as u32));
        let window = match pointer.space {
            _ if !machine.options.fast_paths => return None,
            MemorySpace::Shared | MemorySpace::SharedCluster => SHARED_WINDOW,
            MemorySpace::Global | MemorySpace::Generic if pointer.base.is_wide => {
                let (high, added) = (&self.registers[pointer.base.slot + 1], (pointer.offset >> 32) as u32);
                let windows =
                    lanes::row(|lane| high[lane].wrapping_add(added).wrapping_add((offsets[lane] < base[lane]).into()));
                let window = windows[first];
                (lanes::mask(|lane| windows[lane] != window) & lanes == 0).then_some(window)?
            }
            _ => return None,
        };
        if lanes != ALL {
            let repeated = [offsets[first]; 32];
            lanes::assign(&mut offsets, !lanes, repeated);
        }
        let (lowest, highest) = machine.simd.extremes(&offsets);
        let bits = offsets.iter().fold(0, |bits, offset| bits | offset);
        let (area, start) = match window {
            _ if bits & (size - 1) != 0 => return None,
            SHARED_WINDOW if pointer.space != MemorySpace::Global && machine.shared.hold(lowest, highest, size) => {
                (Area::Shared, self.rank as u32 * machine.shared_stride)
            }
            _ => (Area::Global(machine.global.in_window(window).filter(|it| it.holds(highest, size))?), 0),
        };
        let offsets = lanes::row(|lane| offsets[lane] + start);
        Some((area, Footprint { offsets, lanes, size, lowest: lowest + start, end: highest + start + size }))
    }

    #[inline(always)]
    fn count(&mut self, area: Area, footprint: &Footprint, access: Access) {
        match area {
            Area::Shared => self.count_shared(footprint, access, false),
            Area::Global(_) => self.count_global(&mut footprint.offsets.map(u64::from), footprint.size, access),
        }
    }

    /// Whether an access may be a flag, which the race detector must follow lane by lane.
    fn may_synchronise(&self, transfer: &Transfer) -> bool {
        transfer.order.is_strong && self.state.detector.is_some()
    }

    pub(super) fn load(&mut self, transfer: &Transfer, lanes: u32) -> Step {
        let simd = self.machine.simd;
        simd.run(
            #[inline(always)]
            move || {
                let resolved = self.resolve(transfer.pointer, lanes, transfer.size);
                let (Some((area, footprint)), false) = (&resolved, self.may_synchronise(transfer)) else {
                    return self.load_by_lanes(transfer, lanes);
                };
                if self.machine.options.checks {
                    self.count(*area, footprint, Access::Load);
                    if let Area::Shared = area {
                        self.check_read(&self.accessor(Role::Lanes, false), footprint, transfer.used_words)?;
                    }
                }
                let memory = &self.state.memory[..];
                by_words!(transfer.size, WORDS => match area {
                    Area::Shared => gather::<WORDS>(self.registers, transfer, footprint, simd, #[inline(always)] |at| {
                        let mut words = [0; WORDS];
                        words.copy_from_slice(&memory[at..at + WORDS]); words
                    }),
                    Area::Global(allocation) => {
                        let memory = allocation.words();
                        // The next warp's access is usually as far from this one as this was from the last.
                        let (last, first) = (&mut self.state.last_loads[self.pc as usize], footprint.offsets[0]);
                        let step = first.wrapping_sub(std::mem::replace(last, first));
                        for offset in footprint.offsets.iter().step_by(8 / WORDS.min(2)) {
                            memory.get(offset.wrapping_add(step) as usize / 4).into_iter().for_each(prefetch);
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
                if transfer.order.is_strong {
                    let mut poll =
                        Poll { saw_any: true, saw_global: matches!(area, Area::Global(_)), ..Poll::default() };
                    (footprint.offsets, lanes).hash(&mut poll.digest);
                    let rows = &transfer.rows[..transfer.size.div_ceil(4) as usize];
                    rows.iter().for_each(|&slot| self.registers[slot].hash(&mut poll.digest));
                    self.finish_poll(poll);
                }
                Ok(())
            },
        )
    }

    pub(super) fn store(&mut self, transfer: &Transfer, lanes: u32) -> Step {
        self.machine.simd.run(
            #[inline(always)]
            move || {
                let resolved = self.resolve(transfer.pointer, lanes, transfer.size);
                let (Some((area, footprint)), false) = (&resolved, self.may_synchronise(transfer)) else {
                    return self.store_by_lanes(transfer, lanes);
                };
                self.state.activity.progressed = true;
                if self.machine.options.checks {
                    self.count(*area, footprint, Access::Store);
                }
                let (who, offsets) = (self.accessor(Role::Lanes, false), &footprint.offsets);
                let done = match area {
                    Area::Shared if transfer.size >= 4 => {
                        let plain = self.state.detector.as_mut().map_or(lanes, |it| it.write_settled(&who, footprint));
                        let memory = &mut self.state.memory[..];
                        by_words!(transfer.size, WORDS => {
                            scatter::<WORDS>(self.registers, transfer, offsets, plain, #[inline(always)] |at, words| {
                                memory[at..at + WORDS].copy_from_slice(&words);
                            });
                        });
                        plain
                    }
                    Area::Global(allocation) if transfer.size >= 4 && allocation.is_unmarked() => {
                        let memory = allocation.words();
                        by_words!(transfer.size, WORDS => {
                            scatter::<WORDS>(self.registers, transfer, offsets, lanes, #[inline(always)] |at, words| {
                                for (target, word) in memory[at..at + WORDS].iter().zip(words) {
                                    target.store(word, Relaxed);
                                }
                            });
                        });
                        lanes
                    }
                    _ => 0,
                };
                if done == lanes { Ok(()) } else { self.store_with_care(transfer, *area, footprint, lanes & !done) }
            },
        )
    }

    /// For stores that are observed, or that fill only part of a word.
    #[inline(never)]
    fn store_with_care(&mut self, transfer: &Transfer, area: Area, footprint: &Footprint, lanes: u32) -> Step {
        let (who, rows) = (self.accessor(Role::Lanes, false), &transfer.rows[..transfer.size.div_ceil(4) as usize]);
        if let Area::Shared = area {
            self.prepare_write(footprint.lowest, footprint.end);
        }
        for lane in lanes::each(lanes) {
            let (words, offset) = (words_of(self.registers, rows, lane), footprint.offsets[lane]);
            let place =
                if let Area::Global(it) = area { Place::Global(it, offset.into()) } else { Place::Shared(offset) };
            self.write(&who, lane, place, &bytemuck::bytes_of(&words)[..transfer.size as usize])?;
        }
        Ok(())
    }

    #[inline(never)]
    fn load_by_lanes(&mut self, transfer: &Transfer, lanes: u32) -> Step {
        let (size, order, index) = (transfer.size, transfer.order, self.index);
        let (places, in_shared) = self.locate_all(transfer.pointer, lanes, size, Access::Load)?;
        if let Some(footprint) = &in_shared {
            self.check_read(&self.accessor(Role::Lanes, order.is_strong), footprint, transfer.used_words)?;
        }
        let mut poll = Poll::default();
        for lane in lanes::each(lanes) {
            let mut words = [0u32; 8];
            self.read(places[lane], &mut bytemuck::bytes_of_mut(&mut words)[..size as usize]);
            for (&slot, word) in transfer.rows[..size.div_ceil(4) as usize].iter().zip(words) {
                self.registers[slot][lane] = word;
            }
            if let Some(flag) = places[lane].flag().filter(|_| order.is_strong) {
                poll.add(places[lane], &words[..size.div_ceil(4) as usize]);
                self.ordering().into_iter().for_each(|ordering| ordering.observe(index, lane, flag, order));
            }
        }
        self.finish_poll(poll);
        Ok(())
    }

    #[inline(never)]
    fn store_by_lanes(&mut self, transfer: &Transfer, lanes: u32) -> Step {
        let (size, order, index) = (transfer.size as usize, transfer.order, self.index);
        let (places, in_shared) = self.locate_all(transfer.pointer, lanes, transfer.size, Access::Store)?;
        in_shared.iter().for_each(|footprint| self.prepare_write(footprint.lowest, footprint.end));
        let who = self.accessor(Role::Lanes, order.is_strong);
        for lane in lanes::each(lanes) {
            let words = words_of(self.registers, &transfer.rows[..size.div_ceil(4)], lane);
            self.write(&who, lane, places[lane], &bytemuck::bytes_of(&words)[..size])?;
            // Even a store to its own stack may be what brings a thread out of its loop.
            self.state.activity.progressed = true;
            if let Some(flag) = places[lane].flag().filter(|_| order.is_strong) {
                self.ordering().into_iter().for_each(|ordering| ordering.publish(index, lane, flag, order));
            }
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
            self.is_spinning = true;
            self.warp.last_poll = (self.pc, Polled::Memory);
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
