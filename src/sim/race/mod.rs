//! Finds races and uninitialised reads in a cluster's shared memory.
//!
//! Two accesses race if they share a byte, one writes, they are not both strong, and neither happens before the
//! other. That is decided by clocks, so the order in which the warps happened to run does not matter.
//!
//! Each cell remembers its last plain write, and has a list of the other accesses since. Reads far outnumber writes,
//! and a barrier usually makes them irrelevant before the next write. So a warp's read only goes into a log, and is
//! entered in its cells if a write comes near.

mod access;
mod clock;
mod order;

use std::ops::Range;

pub(super) use access::{Accessor, Checked, Footprint, Hazard, Record, Role, Use};
pub(super) use clock::Clock;
pub(super) use order::{Agent, Ordering};

use crate::lanes;

/// Values of [`Detector::written_at`] above every time.
const ASYNCHRONOUS: u32 = 1 << 31;
const IN_FLIGHT: u32 = u32::MAX - 1;
const UNWRITTEN: u32 = u32::MAX;

const LOG_CAPACITY: usize = 1024;

pub(super) struct Detector {
    pub(super) ordering: Ordering,
    /// A cell has `1 << shift` bytes.
    shift: u32,
    /// For each cell, when it was last written in any way.
    written_at: Vec<u32>,
    /// For each cell, its last plain write, which also heads its list.
    cells: Vec<Record>,
    records: Vec<Record>,
    listed_cells: Vec<usize>,
    log: Vec<(Record, Footprint)>,
    has_listed_agents: bool,
    /// The first read of bytes that nothing had written, with its lane and offset. It is no fault yet: a write that
    /// races with it may still come, and then the missing barrier is the thing to report.
    pub(super) blank_read: Option<(Accessor, usize, u32)>,
}

impl Detector {
    pub(super) fn new(bytes: usize, granule: u32, warps: usize) -> Self {
        let (shift, count) = (granule.ilog2(), bytes / granule as usize);
        let (written_at, cells) = (vec![UNWRITTEN; count], vec![Record::default(); count]);
        let (ordering, records, listed_cells, log) = (Ordering::new(warps), Vec::new(), Vec::new(), Vec::new());
        Self {
            ordering,
            shift,
            written_at,
            cells,
            records,
            listed_cells,
            log,
            has_listed_agents: false,
            blank_read: None,
        }
    }

    pub(super) fn reset(&mut self) {
        self.ordering = Ordering::new(self.ordering.floors.len());
        self.written_at.fill(UNWRITTEN);
        (self.has_listed_agents, self.blank_read) = (false, None);
        self.log.clear();
        self.forget_settled();
    }

    /// Whether times have run out, after two thousand million synchronisations.
    pub(super) fn is_exhausted(&self) -> bool {
        self.ordering.now >= ASYNCHRONOUS
    }

    /// Every thread now knows of every other's accesses. Only those of agents still matter.
    pub(super) fn forget_settled(&mut self) {
        let warps = self.ordering.floors.len();
        self.log.retain(|(record, _)| record.owner as usize >= warps);
        if !self.has_listed_agents {
            self.records.clear();
            self.listed_cells.drain(..).for_each(|cell| self.cells[cell].next = 0);
        }
    }

    #[inline(always)]
    fn span(&self, offset: u32, end: u32) -> Range<usize> {
        (offset >> self.shift) as usize..((end - 1) >> self.shift) as usize + 1
    }

    fn record(&self, who: &Accessor, lane: usize, used: Use) -> Record {
        let (owner, lanes) = match who.role {
            Role::Lanes => (who.warp, 1 << lane),
            Role::Warp => (who.warp, 1),
            Role::Agent { agent, .. } => (agent, 1),
        };
        let (is_whole, time) = (who.role != Role::Lanes, self.ordering.now);
        Record { owner: owner as u32, lanes, pc: who.pc, used, is_whole, time, next: 0 }
    }

    /// The lanes of `record` whose access does not happen before this lane's.
    fn unordered(&self, record: &Record, who: &Accessor, lane: usize) -> u32 {
        let lane = match who.role {
            Role::Agent { agent, in_order: true, .. } if agent == record.owner as usize => return 0,
            Role::Agent { lane, .. } => lane,
            _ => lane,
        };
        let mut known = self.ordering.known(who.warp, lane).known_lanes(record.owner as usize, record.time);
        if record.owner as usize == who.warp {
            known |= if who.role == Role::Warp { u32::MAX } else { 1 << lane };
        }
        if record.is_whole && known != 0 { 0 } else { record.lanes & !known }
    }

    fn require_order(&self, record: &Record, who: &Accessor, lane: usize) -> Result<(), Hazard> {
        match self.unordered(record, who, lane) {
            0 => Ok(()),
            _ if record.owner as usize >= self.ordering.floors.len() => Err(Hazard::Unfinished(*record)),
            lanes => Err(Hazard::Unordered(Record { lanes, ..*record })),
        }
    }

    fn listed(&self, cell: usize) -> impl Iterator<Item = &Record> {
        let at = |next: u32| self.records.get((next as usize).wrapping_sub(1));
        std::iter::successors(at(self.cells[cell].next), move |record| at(record.next))
    }

    /// Lists an access, in place of the same lanes' earlier ones of its kind.
    fn list(&mut self, cell: usize, new: Record) {
        let (mut next, mut vacant, mut is_merged) = (self.cells[cell].next as usize, None, false);
        self.has_listed_agents |= new.owner as usize >= self.ordering.floors.len();
        while next != 0 {
            let old = &mut self.records[next - 1];
            if (old.owner, old.used, old.is_whole) == (new.owner, new.used, new.is_whole) {
                let merges = !is_merged && (old.time, old.pc) == (new.time, new.pc);
                old.lanes = if merges { old.lanes | new.lanes } else { old.lanes & !new.lanes };
                is_merged |= merges;
            }
            vacant = vacant.or((old.lanes == 0).then_some(next - 1));
            next = old.next as usize;
        }
        match vacant {
            _ if is_merged => {}
            Some(at) => self.records[at] = Record { next: self.records[at].next, ..new },
            None => {
                let next = self.cells[cell].next;
                self.listed_cells.extend((next == 0).then_some(cell));
                self.records.push(Record { next, ..new });
                self.cells[cell].next = self.records.len() as u32;
            }
        }
    }

    /// Checks and logs a read. Words that are not among `used_words` may be uninitialised.
    #[inline(always)]
    pub(super) fn read(&mut self, who: &Accessor, footprint: &Footprint, used_words: u8) -> Checked {
        const WORTH_SCANNING: usize = 1024;
        let whole = &self.written_at[self.span(footprint.lowest, footprint.end)];
        let floor = self.ordering.floors[who.warp];
        if whole.len() > WORTH_SCANNING || whole.iter().fold(0, |latest, &time| latest.max(time)) >= floor {
            for lane in lanes::each(footprint.lanes) {
                self.check_read(who, lane, footprint.offsets[lane], footprint.size, used_words)?;
            }
        }
        if self.log.len() == LOG_CAPACITY {
            self.enter_reads(0..u32::MAX);
        }
        self.log.push((self.record(who, 0, if who.is_strong { Use::StrongRead } else { Use::Read }), *footprint));
        Ok(())
    }

    /// Checks one lane's read, without remembering it.
    pub(super) fn check_read(
        &mut self,
        who: &Accessor,
        lane: usize,
        offset: u32,
        size: u32,
        used_words: u8,
    ) -> Checked {
        let floor = self.ordering.floors[who.warp];
        for cell in self.span(offset, offset + size).filter(|&cell| self.written_at[cell] >= floor) {
            let at = (cell << self.shift) as u32;
            let checked = match self.written_at[cell] {
                UNWRITTEN => {
                    // A word that is written in part holds a small field and its padding.
                    let word = self.span((at & !3).max(offset), ((at & !3) + 4).min(offset + size));
                    let is_used = used_words >> (at.saturating_sub(offset) / 4).min(7) & 1 == 1;
                    let is_blank = self.written_at[word].iter().all(|&time| time == UNWRITTEN);
                    if is_used && is_blank {
                        self.blank_read.get_or_insert((*who, lane, at));
                    }
                    Ok(())
                }
                IN_FLIGHT => Err(Hazard::Unfinished(self.cells[cell])),
                _ => self.check_against_writes(cell, who, lane),
            };
            checked.map_err(|hazard| (hazard, lane, at))?;
        }
        Ok(())
    }

    fn check_against_writes(&self, cell: usize, who: &Accessor, lane: usize) -> Result<(), Hazard> {
        let is_known_echo =
            |record: &Record| record.used == Use::Echo && self.unordered(record, who, lane) != record.lanes;
        if let Err(hazard) = self.require_order(&self.cells[cell], who, lane)
            && !self.listed(cell).any(is_known_echo)
        {
            return Err(hazard);
        }
        let mut strong = self.listed(cell).filter(|record| record.used == Use::StrongWrite);
        if who.is_strong { Ok(()) } else { strong.try_for_each(|record| self.require_order(record, who, lane)) }
    }

    /// Moves the logged reads that overlap `range` into their cells. It must precede writes to that range.
    pub(super) fn enter_reads(&mut self, range: Range<u32>) {
        let mut log = std::mem::take(&mut self.log);
        log.retain(|(record, footprint)| {
            let overlaps = footprint.lowest < range.end && range.start < footprint.end;
            for lane in lanes::each(if overlaps { footprint.lanes } else { 0 }) {
                let record = Record { lanes: if record.is_whole { 1 } else { 1 << lane }, ..*record };
                let offset = footprint.offsets[lane];
                self.span(offset, offset + footprint.size).for_each(|cell| self.list(cell, record));
            }
            !overlaps
        });
        self.log = log;
    }

    /// Remembers the plain writes that need no check, because all that went before in their cells is known to be
    /// over. Gives their lanes.
    pub(super) fn write_settled(&mut self, who: &Accessor, footprint: &Footprint) -> u32 {
        self.enter_reads(footprint.lowest..footprint.end);
        let (floor, record, mut settled) = (self.ordering.floors[who.warp], self.record(who, 0, Use::Write), 0);
        for lane in lanes::each(footprint.lanes) {
            let span = self.span(footprint.offsets[lane], footprint.offsets[lane] + footprint.size);
            let (times, cells) = (&mut self.written_at[span.clone()], &mut self.cells[span]);
            if times.iter().zip(&*cells).all(|(&time, cell)| (time < floor || time == UNWRITTEN) && cell.next == 0) {
                for (time, cell) in times.iter_mut().zip(cells) {
                    (*time, *cell) = (record.time, Record { lanes: 1 << lane, ..record });
                }
                settled |= 1 << lane;
            }
        }
        settled
    }

    /// Checks and remembers one lane's write of `new` over `old`.
    pub(super) fn write(&mut self, who: &Accessor, lane: usize, offset: u32, old: &[u8], new: &[u8]) -> Checked {
        let (granule, floor) = (1 << self.shift, self.ordering.floors[who.warp]);
        let record = self.record(who, lane, if who.is_strong { Use::StrongWrite } else { Use::Write });
        let stamp = if matches!(who.role, Role::Agent { .. }) { ASYNCHRONOUS } else { record.time };
        for (index, cell) in self.span(offset, offset + new.len() as u32).enumerate() {
            let written_at = self.written_at[cell];
            if (written_at >= floor && written_at != UNWRITTEN) || self.cells[cell].next != 0 {
                let bytes = index * granule..((index + 1) * granule).min(new.len());
                let is_same = written_at < ASYNCHRONOUS && old.get(bytes.clone()) == Some(&new[bytes]);
                let follows_echo = || self.listed(cell).any(|record| record.used == Use::Echo && record.lanes != 0);
                if is_same && (self.unordered(&self.cells[cell], who, lane) != 0 || follows_echo()) {
                    self.list(cell, Record { used: Use::Echo, ..record });
                    continue;
                }
                self.check_write(cell, who, lane).map_err(|hazard| (hazard, lane, (cell << self.shift) as u32))?;
            }
            if who.is_strong {
                if written_at == UNWRITTEN {
                    self.cells[cell].lanes = 0;
                }
                self.written_at[cell] = if written_at == ASYNCHRONOUS { ASYNCHRONOUS } else { stamp };
                self.list(cell, record);
            } else {
                self.overwrite(cell, record, stamp);
            }
        }
        Ok(())
    }

    /// Checks that all accesses to these bytes are over, and forgets what they hold.
    pub(super) fn discard(&mut self, who: &Accessor, range: Range<u32>) -> Checked {
        for cell in self.span(range.start, range.end) {
            self.check_write(cell, who, 0).map_err(|hazard| (hazard, 0, (cell << self.shift) as u32))?;
            self.overwrite(cell, self.record(who, 0, Use::Write), UNWRITTEN);
        }
        Ok(())
    }

    fn check_write(&self, cell: usize, who: &Accessor, lane: usize) -> Result<(), Hazard> {
        match self.written_at[cell] {
            IN_FLIGHT => return Err(Hazard::Unfinished(self.cells[cell])),
            UNWRITTEN => {}
            _ => self.require_order(&self.cells[cell], who, lane)?,
        }
        let conflicts = |record: &&Record| !who.is_strong || matches!(record.used, Use::Read | Use::Echo);
        self.listed(cell).filter(conflicts).try_for_each(|record| self.require_order(record, who, lane))
    }

    /// The earlier accesses all happen before this write, so it stands for them. Their records stay for reuse.
    fn overwrite(&mut self, cell: usize, record: Record, stamp: u32) {
        let head = self.cells[cell].next;
        let mut next = head as usize;
        while next != 0 {
            self.records[next - 1].lanes = 0;
            next = self.records[next - 1].next as usize;
        }
        (self.cells[cell], self.written_at[cell]) = (Record { next: head, ..record }, stamp);
    }

    /// Checks one lane's `cp.async`. Until it lands, any other access to these bytes is a hazard.
    pub(super) fn start_copy(&mut self, who: &Accessor, lane: usize, offset: u32, size: u32) -> Checked {
        let record = self.record(who, lane, Use::Write);
        for cell in self.span(offset, offset + size) {
            // Threads may copy to one place with one instruction. Their values are compared as they land.
            let last = &self.cells[cell];
            if self.written_at[cell] == UNWRITTEN || last.pc != who.pc || self.unordered(last, who, lane) == 0 {
                self.check_write(cell, who, lane).map_err(|hazard| (hazard, lane, (cell << self.shift) as u32))?;
                self.overwrite(cell, record, IN_FLIGHT);
            }
        }
        Ok(())
    }

    pub(super) fn land_copy(&mut self, who: &Accessor, lane: usize, offset: u32, old: &[u8], new: &[u8]) -> Checked {
        let span = self.span(offset, offset + new.len() as u32);
        if self.written_at[span.start] != IN_FLIGHT {
            self.enter_reads(offset..offset + new.len() as u32);
            return self.write(who, lane, offset, old, new);
        }
        let record = self.record(who, lane, Use::Write);
        span.for_each(|cell| self.overwrite(cell, record, record.time));
        Ok(())
    }
}
