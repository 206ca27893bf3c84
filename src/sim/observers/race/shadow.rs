//! What the race check remembers of each cell of a cluster's shared and tensor memory.
//!
//! Each cell remembers its last plain write, and has a list of the other accesses since. Reads far outnumber writes,
//! and a barrier usually makes them irrelevant before the next write. So a warp's read only goes into a log, and is
//! entered in its cells if a write comes near.

use std::ops::Range;

use super::access::{Accessor, Cell, Checked, Flaw, Hazard, Record, Role, Use};
use super::clock::Layer;
use super::order::Ordering;
use crate::lanes;
use crate::sim::event::Footprint;
use crate::sim::machine::Machine;

/// Values of [`Shadow::written_at`] above every time. The first is added to a place in [`Shadow::queued_writes`].
const ASYNCHRONOUS: u32 = 1 << 31;
const IN_FLIGHT: u32 = u32::MAX - 1;
const UNWRITTEN: u32 = u32::MAX;

const LOG_CAPACITY: usize = 4096;
const MOST_QUEUED_WRITES: usize = 1 << 24;

pub(super) struct Shadow {
    pub(super) ordering: Ordering,
    /// A cell has `1 << shift` bytes.
    shift: u32,
    /// For each cell, when it was last written in any way.
    written_at: Vec<u32>,
    /// For each cell, its last plain write, unless a queue made that.
    cells: Vec<Record>,
    /// A queue writes whole tiles, so its records stand here once.
    queued_writes: Vec<Record>,
    /// For each cell, one more than the place of the first record in its list.
    heads: Vec<u32>,
    /// Each with one more than the place of the next.
    records: Vec<(Record, u32)>,
    listed_cells: Vec<usize>,
    log: Vec<(Record, Footprint)>,
    /// A range that holds all of the log.
    logged: Range<u32>,
    has_listed_agents: bool,
    /// The first read of bytes that nothing had written, with its lane and offset, and each lane's such words. It is no
    /// fault yet: a write that races with it may still come, and then the missing barrier is the thing to report.
    pub(super) blank_read: Option<(usize, u32, [u8; 32])>,
    /// The first hazard that is no fault.
    pub(super) doubt: Option<Hazard>,
}

impl Shadow {
    pub(super) fn new(machine: &Machine) -> Self {
        let (bytes, granule) = (machine.cluster_memory_bytes(), machine.program.granule);
        let (shift, count) = (granule.ilog2(), bytes / granule as usize);
        let (written_at, cells) = (vec![UNWRITTEN; count], vec![Record::default(); count]);
        let (queued_writes, records, listed_cells, log, logged, has_listed_agents, blank_read) = Default::default();
        let (ordering, heads) = (Ordering::new(&machine.geometry), vec![0; count]);
        Self {
            ordering,
            shift,
            written_at,
            cells,
            queued_writes,
            heads,
            records,
            listed_cells,
            log,
            logged,
            has_listed_agents,
            blank_read,
            doubt: None,
        }
    }

    pub(super) fn reset(&mut self) {
        self.ordering.reset();
        self.written_at.fill(UNWRITTEN);
        (self.has_listed_agents, self.blank_read) = (false, None);
        self.log.clear();
        self.queued_writes.clear();
        self.forget_settled();
    }

    /// Whether times have run out, after two thousand million synchronisations, or the room for what queues wrote.
    pub(super) fn is_exhausted(&self) -> bool {
        self.ordering.now >= ASYNCHRONOUS || self.queued_writes.len() >= MOST_QUEUED_WRITES
    }

    /// Every thread now knows of every other's accesses. Only those of agents still matter.
    pub(super) fn forget_settled(&mut self) {
        let warps = self.ordering.floors.len();
        self.log.retain(|(record, _)| record.owner as usize >= warps);
        if !self.has_listed_agents {
            self.records.clear();
            self.listed_cells.drain(..).for_each(|cell| self.heads[cell] = 0);
        }
    }

    #[inline(always)]
    fn span(&self, offset: u32, end: u32) -> Range<usize> {
        (offset >> self.shift) as usize..((end - 1) >> self.shift) as usize + 1
    }

    fn record(&self, who: &Accessor, lane: usize, used: Use) -> Record {
        who.record(lane, used, self.ordering.now)
    }

    fn unordered(&self, record: &Record, who: &Accessor, lane: usize) -> u32 {
        self.ordering.unordered(record, None, who, lane)
    }

    fn hazard(&self, flaw: Flaw, other: Record, lane: usize, cell: usize) -> Hazard {
        Hazard { flaw, other, cluster: None, lane, cell: Cell::Shared((cell << self.shift) as u32) }
    }

    fn require_order(&self, record: &Record, who: &Accessor, lane: usize, cell: usize) -> Checked {
        let flaw = if self.ordering.is_agent(record.owner) { Flaw::Unfinished } else { Flaw::Unordered };
        match self.unordered(record, who, lane) {
            0 => Ok(()),
            lanes => Err(self.hazard(flaw, Record { lanes, ..*record }, lane, cell)),
        }
    }

    /// Checks an access against those in a cell's list.
    fn check_listed(&mut self, cell: usize, who: &Accessor, lane: usize, used: Use) -> Checked {
        let mut doubt = self.doubt;
        for record in self.listed(cell).filter(|record| used == Use::Write || record.used == Use::Write) {
            let common = || self.ordering.common_scope(who.warp, record.owner, None);
            if !(who.strength.is_strong() && who.strength.matches(record.strength, common())) {
                self.require_order(record, who, lane, cell)?;
            } else if who.strength.is_volatile && record.strength.is_volatile && record.used != used && doubt.is_none()
            {
                doubt =
                    self.require_order(record, who, lane, cell).err().map(|it| Hazard { flaw: Flaw::Volatile, ..it });
            }
        }
        self.doubt = doubt;
        Ok(())
    }

    fn last_write(&self, cell: usize) -> &Record {
        self.queued_writes.get(self.written_at[cell].wrapping_sub(ASYNCHRONOUS) as usize).unwrap_or(&self.cells[cell])
    }

    /// The earliest and the latest of the writes in these cells, and whether any has a list.
    #[inline(always)]
    fn survey(&self, span: Range<usize>) -> (u32, u32, bool) {
        let (earliest, latest) =
            self.written_at[span.clone()].iter().fold((u32::MAX, 0), |(low, high), &at| (low.min(at), high.max(at)));
        (earliest, latest, latest >= ASYNCHRONOUS && self.heads[span].iter().fold(0, |all, head| all | head) != 0)
    }

    fn listed(&self, cell: usize) -> impl Iterator<Item = &Record> {
        let at = |next: u32| self.records.get((next as usize).wrapping_sub(1));
        std::iter::successors(at(self.heads[cell]), move |(_, next)| at(*next)).map(|(record, _)| record)
    }

    fn has_echo(&self, cell: usize) -> bool {
        self.listed(cell).any(|record| record.used == Use::Echo && record.lanes != 0)
    }

    /// Lists an access, in place of the same lanes' earlier ones of its kind.
    fn list(&mut self, cell: usize, new: Record) {
        let (mut next, mut vacant, mut is_merged) = (self.heads[cell] as usize, None, false);
        self.has_listed_agents |= new.owner as usize >= self.ordering.floors.len();
        while next != 0 {
            let (old, after) = &mut self.records[next - 1];
            if (old.owner, old.used, old.strength, old.is_whole) == (new.owner, new.used, new.strength, new.is_whole) {
                let merges = !is_merged && (old.time, old.pc) == (new.time, new.pc);
                old.lanes = if merges { old.lanes | new.lanes } else { old.lanes & !new.lanes };
                is_merged |= merges;
            }
            vacant = vacant.or((old.lanes == 0).then_some(next - 1));
            next = *after as usize;
        }
        match vacant {
            _ if is_merged => {}
            Some(at) => self.records[at].0 = new,
            None => {
                let next = self.heads[cell];
                self.listed_cells.extend((next == 0).then_some(cell));
                self.records.push((new, next));
                self.heads[cell] = self.records.len() as u32;
            }
        }
    }

    /// Checks and logs a read. Words that are not among `used_words` may be uninitialised.
    #[inline(always)]
    pub(super) fn read(&mut self, who: &Accessor, footprint: &Footprint, used_words: u8) -> Checked {
        const WORTH_SCANNING: usize = 1024;
        let (whole, floor) = (self.span(footprint.lowest, footprint.end), self.ordering.floors[who.warp]);
        let latest = (whole.len() <= WORTH_SCANNING)
            .then(|| self.written_at[whole.clone()].iter().fold(0, |latest, &time| latest.max(time)));
        if latest.is_none_or(|latest| latest >= floor) {
            // Cells that one write of a queue has filled need one check, for lanes that know the same.
            let agree = matches!(who.role, Role::Agent { .. }) || self.ordering.agree(who.warp, footprint.lanes);
            let is_one_write = |(earliest, latest, has_list): (u32, u32, bool)| {
                agree && earliest == latest && (ASYNCHRONOUS..IN_FLIGHT).contains(&latest) && !has_list
            };
            let first = footprint.lanes & footprint.lanes.wrapping_neg();
            let mut cleared = None;
            for lane in
                lanes::each(if latest.is_some() && is_one_write(self.survey(whole)) { first } else { footprint.lanes })
            {
                let offset = footprint.offsets[lane];
                let found = self.survey(self.span(offset, offset + footprint.size));
                if !is_one_write(found) {
                    self.check_read(who, lane, offset, footprint.size, used_words)?;
                } else if cleared.replace(found.1) != Some(found.1) {
                    self.check_read(who, lane, offset, 1, used_words)?;
                }
            }
        }
        if self.log.len() == LOG_CAPACITY {
            self.enter_reads(0..u32::MAX);
        }
        self.logged = if self.log.is_empty() {
            footprint.lowest..footprint.end
        } else {
            self.logged.start.min(footprint.lowest)..self.logged.end.max(footprint.end)
        };
        self.log.push((self.record(who, 0, Use::Read), *footprint));
        Ok(())
    }

    /// A plain write to these bytes that no proxy fence has made visible to the agent that reads them.
    #[inline(always)]
    pub(super) fn unproxied_write(&self, who: &Accessor, footprint: &Footprint) -> Option<Hazard> {
        let (proxied, mut cleared) = (self.ordering.known(who.warp, who.lane(0)).layer(Layer::SharedProxy), None);
        let floor = proxied.map_or(0, |clock| clock.own.floor(self.ordering.floors.len()));
        for offset in lanes::each(footprint.lanes).map(|lane| footprint.offsets[lane]) {
            for cell in self.span(offset, offset + footprint.size) {
                let write = &self.cells[cell];
                if (floor..ASYNCHRONOUS).contains(&self.written_at[cell])
                    && cleared.replace(write) != Some(write)
                    && proxied.map_or(write.lanes, |clock| write.unknown_to(clock, None)) != 0
                    && !self.has_echo(cell)
                {
                    return Some(self.hazard(Flaw::Unproxied, *write, 0, cell));
                }
            }
        }
        None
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
        for cell in self.span(offset, offset + size) {
            let at = (cell << self.shift) as u32;
            match self.written_at[cell] {
                time if time < floor => {}
                UNWRITTEN => {
                    // A word that is written in part holds a small field and its padding.
                    let word = self.span((at & !3).max(offset), ((at & !3) + 4).min(offset + size));
                    let is_used = used_words >> (at.saturating_sub(offset) / 4).min(7) & 1 == 1;
                    let is_blank = self.written_at[word].iter().all(|&time| time == UNWRITTEN);
                    if is_used && is_blank {
                        let (.., words) = self.blank_read.get_or_insert((lane, at, [0; 32]));
                        words[lane] |= 1 << (at.saturating_sub(offset) / 4).min(7);
                    }
                }
                IN_FLIGHT => return Err(self.hazard(Flaw::Unfinished, self.cells[cell], lane, cell)),
                _ => self.check_against_writes(cell, who, lane)?,
            }
        }
        Ok(())
    }

    fn check_against_writes(&mut self, cell: usize, who: &Accessor, lane: usize) -> Checked {
        let is_known_echo =
            |record: &Record| record.used == Use::Echo && self.unordered(record, who, lane) != record.lanes;
        if let Err(hazard) = self.require_order(self.last_write(cell), who, lane, cell)
            && !self.listed(cell).any(is_known_echo)
        {
            return Err(hazard);
        }
        self.check_listed(cell, who, lane, Use::Read)
    }

    /// Moves the logged reads that overlap `range` into their cells. It must precede writes to that range.
    pub(super) fn enter_reads(&mut self, range: Range<u32>) {
        if self.logged.end <= range.start || range.end <= self.logged.start {
            return;
        }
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
    #[inline(always)]
    pub(super) fn write_settled(&mut self, who: &Accessor, footprint: &Footprint) -> u32 {
        self.enter_reads(footprint.lowest..footprint.end);
        let (floor, record, mut settled) = (self.ordering.floors[who.warp], self.record(who, 0, Use::Write), 0);
        for lane in lanes::each(footprint.lanes) {
            let span = self.span(footprint.offsets[lane], footprint.offsets[lane] + footprint.size);
            let (times, cells) = (&mut self.written_at[span.clone()], &mut self.cells[span.clone()]);
            if times
                .iter()
                .zip(&self.heads[span])
                .all(|(&time, &head)| (time < floor || time == UNWRITTEN) && head == 0)
            {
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
        let record = self.record(who, lane, Use::Write);
        let stamp = record.time;
        for (index, cell) in self.span(offset, offset + new.len() as u32).enumerate() {
            let written_at = self.written_at[cell];
            if (written_at >= floor && written_at != UNWRITTEN) || self.heads[cell] != 0 {
                let bytes = index * granule..((index + 1) * granule).min(new.len());
                let is_same = written_at < ASYNCHRONOUS && old.get(bytes.clone()) == Some(&new[bytes]);
                if is_same
                    && !who.strength.is_strong()
                    && (self.unordered(&self.cells[cell], who, lane) != 0 || self.has_echo(cell))
                {
                    self.list(cell, Record { used: Use::Echo, ..record });
                    continue;
                }
                self.check_write(cell, who, lane)?;
            }
            if who.strength.is_strong() {
                if written_at == UNWRITTEN {
                    self.cells[cell].lanes = 0;
                }
                self.written_at[cell] =
                    if (ASYNCHRONOUS..IN_FLIGHT).contains(&written_at) { written_at } else { stamp };
                self.list(cell, record);
            } else {
                self.overwrite(cell, record, stamp);
            }
        }
        Ok(())
    }

    /// Checks and remembers a write of whole ranges, whose values are not known. With `frees`, they hold nothing after it.
    #[inline(always)]
    pub(super) fn write_ranges(&mut self, who: &Accessor, footprint: &Footprint, frees: bool) -> Checked {
        self.forget_overwritten_reads(who, footprint);
        self.enter_reads(footprint.lowest..footprint.end);
        let record = self.record(who, 0, Use::Write);
        if !frees && self.queued_writes.last() != Some(&record) {
            self.queued_writes.push(record);
        }
        let stamp = if frees { UNWRITTEN } else { ASYNCHRONOUS + self.queued_writes.len() as u32 - 1 };
        for lane in lanes::each(footprint.lanes) {
            let span = self.span(footprint.offsets[lane], footprint.offsets[lane] + footprint.size);
            let (earliest, latest, has_list) = self.survey(span.clone());
            let is_alike = earliest == latest && latest >= ASYNCHRONOUS && latest != IN_FLIGHT && !has_list;
            for cell in span.clone().take(if is_alike { 1 } else { usize::MAX }) {
                self.check_write(cell, who, 0)?;
                self.overwrite(cell, record, stamp);
            }
            self.written_at[span].fill(stamp);
        }
        Ok(())
    }

    /// A write stands for the reads of its bytes that happen before it, so those need never reach their cells.
    #[inline(always)]
    fn forget_overwritten_reads(&mut self, who: &Accessor, written: &Footprint) {
        let mut log = std::mem::take(&mut self.log);
        let mut has_emptied = false;
        for (record, read) in log
            .iter_mut()
            .filter(|(_, read)| read.lowest < written.end && written.lowest < read.end && read.size <= written.size)
        {
            let unordered =
                self.unordered(&Record { lanes: if record.is_whole { 1 } else { read.lanes }, ..*record }, who, 0);
            let mut left = read.lanes;
            for start in lanes::each(written.lanes).map(|lane| written.offsets[lane]) {
                left &= lanes::mask(|lane| read.offsets[lane].wrapping_sub(start) > written.size - read.size);
            }
            left |= if record.is_whole && unordered != 0 { read.lanes } else { unordered };
            *read = Footprint::new(&read.offsets, left, read.size);
            has_emptied |= left == 0;
        }
        if has_emptied {
            log.retain(|(_, read)| read.lanes != 0);
        }
        self.log = log;
    }

    fn check_write(&mut self, cell: usize, who: &Accessor, lane: usize) -> Checked {
        match self.written_at[cell] {
            IN_FLIGHT => return Err(self.hazard(Flaw::Unfinished, self.cells[cell], lane, cell)),
            UNWRITTEN => {}
            _ => self.require_order(self.last_write(cell), who, lane, cell)?,
        }
        self.check_listed(cell, who, lane, Use::Write)
    }

    /// The earlier accesses all happen before this write, so it stands for them. Their records stay for reuse.
    fn overwrite(&mut self, cell: usize, record: Record, stamp: u32) {
        let mut next = self.heads[cell] as usize;
        while next != 0 {
            self.records[next - 1].0.lanes = 0;
            next = self.records[next - 1].1 as usize;
        }
        (self.cells[cell], self.written_at[cell]) = (record, stamp);
    }

    /// Checks one lane's `cp.async`. Until it lands, any other access to these bytes is a hazard.
    pub(super) fn start_copy(&mut self, who: &Accessor, lane: usize, offset: u32, size: u32) -> Checked {
        let record = self.record(who, lane, Use::Write);
        for cell in self.span(offset, offset + size) {
            // Threads may copy to one place with one instruction. Their values are compared as they land.
            let last = self.last_write(cell);
            if self.written_at[cell] == UNWRITTEN || last.pc != who.pc || self.unordered(last, who, lane) == 0 {
                self.check_write(cell, who, lane)?;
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
