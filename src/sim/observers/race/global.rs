//! What the race check remembers of global memory, for the whole grid.
//!
//! An entry stands for what one instruction did to one 32-byte sector, so a coalesced access costs less memory than its
//! data. An access takes the place of those before it that can race with nothing that it cannot.

use super::watched::Watched;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::access::{Accessor, Cell, Checked, Flaw, Hazard, Record, Role, Strength, Use};
use super::clock::Layer;
use super::flags::GridFlags;
use super::order::Ordering;
use super::pieces::{Piece, SECTOR_BYTES, cut};
use super::stored_by;
use crate::isa::{Access, Proxy};
use crate::lanes::{self, ALL};
use crate::sim::event::{GlobalFootprint, Stored, Touch};
use crate::sim::memory::{ByteMarks, Global, Symbols};
use crate::sim::observers::Scene;

const LINE_BYTES: u64 = 128;
const PAGE_LINES: usize = 8;
/// A prime, since the rows of a matrix are often a power of two apart.
const SHARDS: u64 = 251;
/// Accesses that do not race with each other may be countless. Two of them show any race that is ordered by nothing but
/// whole barriers. For other cases more are kept: so many for a byte, and so many in all.
const MOST_PEERS: usize = 32;
const MOST_SPARE_PEERS: usize = 1 << 18;

type Page = [Vec<Entry>; PAGE_LINES];

pub(in crate::sim) struct GridShadow {
    pages: Vec<Mutex<FxHashMap<u64, Page>>>,
    /// For each allocation, the bytes that two clusters have read and no flag can order. Any write to them is a race, so
    /// further reads need no entry.
    crowded: Vec<OnceLock<ByteMarks>>,
    spare_peers: AtomicUsize,
    has_lost_echo: AtomicBool,
    pub(super) flags: GridFlags,
    pub(super) watched: Watched,
    /// Whether two clusters have raced, so that what each did depends on the host's threads.
    pub(in crate::sim) has_raced: AtomicBool,
}

impl GridShadow {
    pub(in crate::sim) fn new(global: &Global, symbols: &Symbols, checks: bool) -> Self {
        let crowded = (0..global.count()).map(|_| OnceLock::new()).collect();
        let (spare_peers, has_lost_echo, flags, has_raced) = Default::default();
        Self {
            pages: (0..SHARDS).map(|_| Mutex::default()).collect(),
            crowded,
            spare_peers,
            has_lost_echo,
            flags,
            watched: Watched::new(symbols, checks),
            has_raced,
        }
    }
}

/// A [`Record`] for some bytes of a sector.
#[derive(Clone, Copy)]
struct Entry {
    cluster: u32,
    pc: u32,
    time: u32,
    bytes: u32,
    /// With `shift`, as in a [`Piece`].
    lanes: u32,
    owner: u16,
    shift: u8,
    /// Within its line.
    sector: u8,
    manner: Manner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Manner {
    used: Use,
    strength: Strength,
    is_whole: bool,
}

impl Entry {
    fn lanes_at(&self, byte: usize) -> u32 {
        self.lanes.rotate_left(byte as u32 >> self.shift)
    }

    fn record_at(&self, byte: usize) -> Record {
        let (Self { pc, time, .. }, Manner { used, strength, is_whole }) = (*self, self.manner);
        Record { owner: self.owner.into(), lanes: self.lanes_at(byte), pc, time, used, strength, is_whole }
    }

    fn has_owner_of(&self, other: &Self) -> bool {
        (self.cluster, self.owner) == (other.cluster, other.owner)
    }
}

pub(super) struct Check<'a> {
    pub(super) ordering: &'a Ordering,
    pub(super) who: &'a Accessor,
    pub(super) touch: &'a Touch<'a>,
    pub(super) scene: &'a Scene<'a>,
    /// The first hazard that is no fault.
    pub(super) doubt: &'a mut Option<Hazard>,
    /// Whether an echo of this cluster was not kept.
    pub(super) has_lost_echo: &'a mut bool,
    pub(super) has_read_flag: bool,
}

impl Check<'_> {
    fn is_plain_store(&self) -> bool {
        self.touch.access == Access::Store && !self.who.strength.is_strong()
    }

    /// Checks and remembers an access.
    #[inline(always)]
    pub(super) fn run(&mut self, footprint: &GlobalFootprint) -> Checked {
        let (scene, stored) = (self.scene, self.touch.stored);
        let values = self.is_plain_store().then_some(
            #[inline(always)]
            |lane: usize, start: usize, part: &mut [u8]| match (stored, part) {
                (Stored::Rows(rows), word @ [_, _, _, _]) => {
                    word.copy_from_slice(&scene.registers[rows[start / 4]][lane].to_le_bytes())
                }
                (_, part) => part.copy_from_slice(
                    &stored_by(lane, footprint.size, stored, scene, &mut [0; 8])[start..][..part.len()],
                ),
            },
        );
        let (shadow, mut held) = (&scene.machine.grid_shadow, None);
        cut(
            footprint,
            self.who.role == Role::Lanes,
            values,
            #[inline(always)]
            |piece| {
                let (index, offset) = Global::split(piece.address);
                let crowded =
                    shadow.crowded.get(index).and_then(OnceLock::get).filter(|_| self.touch.access == Access::Load);
                if crowded.is_some_and(|marks| piece.bytes & !marks.of_sector(offset) == 0) {
                    return Ok(());
                }
                let (line, page) = (piece.address / LINE_BYTES, piece.address / LINE_BYTES / PAGE_LINES as u64);
                // One lock at a time, so that no two host threads wait for each other.
                held.take_if(|(number, _)| *number != page);
                let (_, pages) = held.get_or_insert_with(|| {
                    (page, shadow.pages[(page % SHARDS) as usize].lock().unwrap_or_else(PoisonError::into_inner))
                });
                self.enter(&mut pages.entry(page).or_default()[line as usize % PAGE_LINES], piece)
            },
        )
    }

    #[inline(never)]
    fn enter(&mut self, line: &mut Vec<Entry>, piece: &Piece) -> Checked {
        let (machine, (index, offset)) = (self.scene.machine, Global::split(piece.address));
        let allocation = machine.global.allocation(index);
        let used = if self.touch.access == Access::Load { Use::Read } else { Use::Write };
        let Record { owner, pc, time, strength, is_whole, .. } = self.who.record(0, used, self.ordering.now);
        let new = Entry {
            cluster: self.scene.cluster as u32,
            pc,
            time,
            bytes: piece.bytes,
            lanes: piece.lanes,
            owner: owner as u16,
            shift: piece.shift,
            sector: (piece.address % LINE_BYTES / SECTOR_BYTES) as u8,
            manner: Manner { used, strength, is_whole },
        };
        if !self.is_plain_store() {
            self.check(line, &new, piece.address)?;
            if self.remember(line, new)
                && !machine.program.has_flags
                && overlapping(line, &new).all(|old| old.manner.used == Use::Read && !old.manner.strength.is_strong())
            {
                let crowded = machine.grid_shadow.crowded[index]
                    .get_or_init(|| ByteMarks::new(allocation.size.next_multiple_of(SECTOR_BYTES)));
                crowded.set(offset, 32, crowded.of_sector(offset) | new.bytes);
            }
            return Ok(());
        }
        let mut echoed = 0;
        for old in
            overlapping(line, &new).filter(|old| old.manner.used != Use::Read && !old.manner.strength.is_strong())
        {
            if old.manner.used == Use::Echo || self.unordered(old, &new).is_some() {
                echoed |= old.bytes & new.bytes;
            }
        }
        for (first, count) in runs(echoed) {
            let old = &mut [0; SECTOR_BYTES as usize][..count];
            allocation.read(piece.address + first as u64, old);
            echoed = if *old == piece.values[first..][..count] { echoed } else { 0 };
        }
        let fresh = Entry { bytes: new.bytes & !echoed, ..new };
        self.check(line, &fresh, piece.address)?;
        self.remember(line, fresh);
        self.remember(line, Entry { bytes: echoed, manner: Manner { used: Use::Echo, ..new.manner }, ..new });
        // The next store compares its value with this one's, perhaps before this host thread gets to write it.
        runs(new.bytes)
            .for_each(|(first, count)| allocation.write(piece.address + first as u64, &piece.values[first..][..count]));
        Ok(())
    }

    fn foreign(&self, entry: &Entry) -> Option<u32> {
        Some(entry.cluster).filter(|&cluster| cluster != self.scene.cluster as u32)
    }

    /// A byte at which `old` does not happen before `new`, with a lane of `new` and those of `old`.
    fn unordered(&self, old: &Entry, new: &Entry) -> Option<(usize, usize, u32)> {
        let cluster = self.foreign(old);
        if cluster.is_none() && !self.ordering.is_agent(old.owner.into()) {
            let is_own =
                (old.owner, old.lanes, old.shift) == (new.owner, new.lanes, new.shift) && old.lanes.is_power_of_two();
            if is_own || old.time < self.ordering.floors[self.who.warp] {
                return None;
            }
        }
        let (mut left, step) = (old.bytes & new.bytes, 1 << old.shift.min(new.shift));
        while left != 0 {
            let byte = lanes::first(left);
            for lane in lanes::each(new.lanes_at(byte)) {
                match self.ordering.unordered(&old.record_at(byte), cluster, self.who, lane) {
                    0 => {}
                    lanes => return Some((byte, lane, lanes)),
                }
            }
            left &= ALL.unbounded_shl((byte as u32 + 1).next_multiple_of(step));
        }
        None
    }

    fn matches(&self, old: &Entry, new: &Entry) -> bool {
        let common = || self.ordering.common_scope(self.who.warp, old.owner.into(), self.foreign(old));
        new.manner.strength.is_strong() && old.manner.strength.matches(new.manner.strength, common())
    }

    #[inline(always)]
    fn check(&mut self, line: &[Entry], new: &Entry, address: u64) -> Checked {
        let reads = new.manner.used == Use::Read;
        for old in overlapping(line, new).filter(|old| !reads || old.manner.used == Use::Write) {
            let (cluster, is_agent) = (self.foreign(old), self.ordering.is_agent(old.owner.into()));
            let hazard = |flaw, (byte, lane, lanes): (usize, usize, u32)| {
                let other = Record { lanes, ..old.record_at(byte) };
                Hazard { flaw, other, cluster, lane, cell: Cell::Global(address + byte as u64) }
            };
            if self.matches(old, new) {
                let is_suspect = old.manner.strength.is_volatile
                    && new.manner.strength.is_volatile
                    && old.manner.used != new.manner.used;
                if is_suspect && self.doubt.is_none() {
                    *self.doubt = self.unordered(old, new).map(|found| hazard(Flaw::Volatile, found));
                }
            } else if let Some(found) = self.unordered(old, new) {
                if self.has_read_flag && cluster.is_some() && !is_agent && old.manner.used == Use::Read {
                    self.doubt.get_or_insert(hazard(Flaw::Overwritten, found));
                } else if !(reads && self.knows_echo(line, new, found.0, found.1)) {
                    return Err(hazard(if is_agent { Flaw::Unfinished } else { Flaw::Unordered }, found));
                }
            } else if reads && self.touch.order.proxy != Proxy::Generic {
                let byte = lanes::first(old.bytes & new.bytes);
                let (record, lane) = (old.record_at(byte), lanes::first(new.lanes_at(byte)));
                let (layer, flaw) = match self.touch.order.proxy {
                    Proxy::TensorMap => (Layer::TensorMapProxy, Flaw::StaleMap),
                    _ => (Layer::GlobalProxy, Flaw::Unproxied),
                };
                let proxied = self.ordering.known(self.who.warp, self.who.lane(lane)).layer(layer);
                if self.touch.order.proxy == Proxy::ReadOnly {
                    self.doubt.get_or_insert(hazard(Flaw::NotCoherent, (byte, lane, record.lanes)));
                } else if !is_agent && proxied.is_none_or(|clock| record.unknown_to(clock, cluster) != 0) {
                    return Err(hazard(flaw, (byte, lane, record.lanes)));
                }
            }
        }
        Ok(())
    }

    /// Whether a lane may know of another store of the same value.
    fn knows_echo(&self, line: &[Entry], new: &Entry, byte: usize, lane: usize) -> bool {
        let has_heard = !self.ordering.known(self.who.warp, self.who.lane(lane)).remote.is_empty();
        let may_be_lost =
            *self.has_lost_echo || (has_heard && self.scene.machine.grid_shadow.has_lost_echo.load(Relaxed));
        overlapping(line, &Entry { bytes: 1 << byte, ..*new }).filter(|echo| echo.manner.used == Use::Echo).any(
            |echo| {
                let record = echo.record_at(byte);
                may_be_lost || self.ordering.unordered(&record, self.foreign(echo), self.who, lane) != record.lanes
            },
        )
    }

    /// Whether all that could race with `old` from now on would also race with `new`, which has been checked.
    fn supersedes(&self, new: &Entry, old: &Entry, reads_flag: bool) -> bool {
        if new.manner.used == Use::Write && !new.manner.strength.is_strong() {
            return true;
        } else if reads_flag && old.manner.used == Use::Write && self.matches(old, new) {
            // A strong write comes before whatever follows a read that has observed it.
            return new.manner.used == Use::Write || !old.has_owner_of(new);
        }
        let is_repeated = old.has_owner_of(new) && old.shift == new.shift && old.lanes & !new.lanes == 0;
        old.manner == new.manner && (is_repeated || self.unordered(old, new).is_none())
    }

    /// Says whether it was dropped, since two clusters have done the same.
    #[inline(always)]
    fn remember(&mut self, line: &mut Vec<Entry>, new: Entry) -> bool {
        if new.bytes == 0 {
            return false;
        }
        if line.iter().all(|old| old.sector != new.sector) {
            line.push(new);
            return false;
        }
        let program = &self.scene.machine.program;
        let reads_flag = new.manner.strength.is_strong() && program.site(new.pc).reads_flag;
        // Of the accesses like it that stay: how many cover it, and whether they differ in their cluster or their warp.
        let (mut peers, mut first_peer, mut clusters_differ, mut owners_differ) = (0, None::<Entry>, false, false);
        let mut has_emptied = false;
        for old in line.iter_mut().filter(|old| old.sector == new.sector && old.bytes & new.bytes != 0) {
            if self.supersedes(&new, old, reads_flag) {
                old.bytes &= !new.bytes;
                has_emptied |= old.bytes == 0;
            } else if old.manner == new.manner && new.bytes & !old.bytes == 0 {
                let first = first_peer.get_or_insert(*old);
                (clusters_differ, owners_differ) =
                    (clusters_differ || first.cluster != old.cluster, owners_differ || first.owner != old.owner);
                peers += 1;
            }
        }
        if has_emptied {
            line.retain(|old| old.bytes != 0);
        }
        let is_alike = |old: &&mut Entry| {
            let is_same = old.has_owner_of(&new)
                && (old.pc, old.time, old.sector, old.shift, old.manner)
                    == (new.pc, new.time, new.sector, new.shift, new.manner);
            is_same && (old.bytes == new.bytes || old.lanes == new.lanes)
        };
        if let Some(old) = line.iter_mut().find(is_alike) {
            (old.lanes, old.bytes) = (old.lanes | new.lanes, old.bytes | new.bytes);
            return false;
        }
        let is_own = first_peer.is_some_and(|peer| peer.cluster == new.cluster);
        if clusters_differ || (is_own && owners_differ) {
            // Between clusters that no flag can order, any write races with one of two.
            let (spare, is_useful) =
                (&self.scene.machine.grid_shadow.spare_peers, program.has_flags || !clusters_differ);
            if is_useful && peers < MOST_PEERS && spare.load(Relaxed) < MOST_SPARE_PEERS {
                spare.fetch_add(1, Relaxed);
            } else {
                if new.manner.used == Use::Echo && !std::mem::replace(self.has_lost_echo, true) {
                    self.scene.machine.grid_shadow.has_lost_echo.store(true, Relaxed);
                }
                return clusters_differ;
            }
        }
        line.push(new);
        false
    }
}

fn overlapping<'a>(line: &'a [Entry], new: &Entry) -> impl Iterator<Item = &'a Entry> + use<'a> {
    let (sector, bytes) = (new.sector, new.bytes);
    line.iter().filter(move |old| old.sector == sector && old.bytes & bytes != 0)
}

/// The first bit and the length of each run of ones.
fn runs(mut bits: u32) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let first = (bits != 0).then(|| bits.trailing_zeros())?;
        let count = (bits >> first).trailing_ones();
        bits &= ALL.unbounded_shl(first + count);
        Some((first as usize, count as usize))
    })
}
