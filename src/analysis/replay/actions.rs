//! What each kind of action asks of an SM, and what the warp waits for meanwhile.

use super::code::{NO_MARK, Turn};
use super::engine::{Engine, Warp};
use super::listing::{Action, Atomic};
use super::memory::{Request, SECTOR_BYTES};
use super::reuse::PIECE_BYTES;
use super::stalls::Stall;
use super::timeline::{Activity, Part};
use super::{Ideal, fitted};
use crate::analysis::cost::tcgen05_cycles;
use crate::isa::{Queue, Unit};
use crate::layout::banks::LINE_BYTES;
use crate::sim::itinerary::{Deed, Line, Mark, Pattern, SharedCost};

/// What these add to the latency of an ordinary load, and of one from the block's own shared memory.
const TMA_LATENCY: f64 = 170.0;
const REMOTE_LATENCY: f64 = 170.0;
/// A barrier takes one arrival after another.
const ARRIVAL_CYCLES: f64 = 2.0;
/// An atomic reads a bank and then writes it.
const ATOMIC_WAVEFRONTS: f64 = 2.0;
/// A warp's stores can be so many cycles ahead of L2.
const STORE_BUFFER_CYCLES: f64 = 1000.0;
/// The cycles for each register that a warp moves to or from tensor memory, and for each address of a constant load.
const TMEM_REGISTER_CYCLES: f64 = 2.0;
const CONSTANT_CYCLES: f64 = 2.0;

impl<'a> Engine<'a> {
    /// Says whether it is done, or must be taken up again at the warp's new time. `None` if the warp is parked.
    pub(super) fn act(&mut self, index: usize, turn: &Turn, action: Action) -> Option<bool> {
        let Warp { now, seat, number, sm, scheduler, mark: first, stored, .. } = self.warps[index];
        let near = f64::from(self.chip.timing(Unit::Shared).latency);
        match action {
            Action::Local { wavefronts } => {
                let through = self.pass_through(index, wavefronts.into(), Stall::MioThrottle);
                self.set_result(index, turn, through + near, false);
            }
            Action::Constant if first == NO_MARK => self.read_constants(index, turn, 1),
            Action::TmemMove { registers } => {
                let mover = &mut self.sms[sm].schedulers[scheduler].units[Unit::Shared as usize];
                let moved = mover.serve(now, f64::from(registers) * TMEM_REGISTER_CYCLES);
                self.extend(index, Queue::TmemMoves, moved + near);
            }
            Action::Commit(queue) => {
                let pending = &mut self.warps[index].queues[queue as usize];
                pending.groups.push_back(pending.end);
            }
            Action::Wait(queue, left) => {
                let pending = &mut self.warps[index].queues[queue as usize];
                let due = pending.groups.len().saturating_sub(left.map_or(0, usize::from));
                let end = pending.groups.drain(..due).fold(if left.is_none() { pending.end } else { now }, f64::max);
                let reason = match queue {
                    Queue::Wgmma => Stall::Gmma,
                    Queue::TmemMoves => Stall::ShortScoreboard,
                    _ => Stall::LongScoreboard,
                };
                self.stall(index, end, reason);
            }
            Action::Fence { is_global: true } => {
                self.stall(index, now.max(stored) + self.memory.latencies[1], Stall::Membar)
            }
            Action::Fence { .. } => self.stall(index, now + near, Stall::Membar),
            _ if first == NO_MARK => {}
            _ => {
                let marks: &'a [Mark] = &self.survey.samples[self.seats[seat].sample].warps[number][first as usize..];
                let is_own = |mark: &&Mark| mark.site == marks[0].site && !matches!(mark.deed, Deed::Enter);
                return self.follow_marks(index, turn, action, &marks[..marks.iter().take_while(is_own).count()]);
            }
        }
        Some(true)
    }

    fn follow_marks(&mut self, index: usize, turn: &Turn, action: Action, marks: &[Mark]) -> Option<bool> {
        let Warp { now, sm, .. } = self.warps[index];
        if let (Deed::Global { .. }, Action::Load { .. } | Action::CopyAsync { .. }) = (marks[0].deed, action)
            && let room = self.sms[sm].room_for_misses(now)
            && room > now
        {
            self.stall(index, room, Stall::LgThrottle);
            return Some(false);
        }
        // What an earlier mark hands to a later one: when the data of a bulk copy is at the port, and the bytes of a tile.
        let (mut fetched, mut tile_bytes) = (now + REMOTE_LATENCY, 0);
        for mark in marks {
            match (mark.deed, action) {
                (Deed::Shared(cost), _) => self.use_shared(index, turn, action, cost),
                (Deed::Global { .. }, Action::BulkCopy) => fetched = self.copy_in_bulk(index, mark),
                (Deed::Global { .. }, _) => self.use_global(index, turn, action, mark),
                (Deed::Constant(count), _) => self.read_constants(index, turn, count),
                (Deed::Tile(bytes), Action::Wgmma { cycles }) => self.multiply_as_group(index, cycles, bytes),
                (Deed::Tile(bytes), Action::Tcgen05) if marks.len() == 1 => self.multiply_for_sms(index, 1, 0, bytes),
                (Deed::Tile(bytes), _) => tile_bytes = bytes,
                (Deed::Product { rows, columns, blocks }, _) => {
                    self.multiply_for_sms(
                        index,
                        blocks.into(),
                        tcgen05_cycles(self.chip, rows.into(), columns.into()),
                        tile_bytes,
                    );
                }
                (Deed::Deliver { phase, rank, bytes }, _) => {
                    self.deliver(index, phase, rank.into(), bytes.into(), fetched)
                }
                (Deed::Arrive(phase), _) => {
                    let after = if let Action::Mbarrier(Some(queue)) = action {
                        self.warps[index].queues[queue as usize].end
                    } else {
                        now
                    };
                    self.arrive(index, phase, after.max(now) + f64::from(self.chip.timing(Unit::Barrier).latency));
                }
                (Deed::Pass(phase), _) => self.pass(index, phase, action)?,
                (Deed::Enter, _) => {}
            }
            self.warps[index].mark += 1;
        }
        Some(true)
    }

    fn set_result(&mut self, index: usize, turn: &Turn, time: f64, is_far: bool) {
        turn.slot.into_iter().for_each(|slot| self.warps[index].results[slot as usize] = (time, is_far));
    }

    fn extend(&mut self, index: usize, queue: Queue, until: f64) {
        let end = &mut self.warps[index].queues[queue as usize].end;
        *end = end.max(until);
    }

    /// Says when the access is through the load-store path.
    fn pass_through(&mut self, index: usize, wavefronts: f64, reason: Stall) -> f64 {
        let Warp { now, sm, scheduler, .. } = self.warps[index];
        let cycles = wavefronts.max(self.chip.figures().memory.access_cycles.into());
        let [room, through] = self.sms[sm].access(scheduler, now, cycles);
        self.sms[sm].banks.serve(now, wavefronts);
        self.global_cycles += if reason == Stall::LgThrottle { cycles } else { 0.0 };
        self.show(sm, Part::LoadStore, through - cycles..through, 1.0);
        self.stall(index, room, reason);
        through
    }

    fn read_constants(&mut self, index: usize, turn: &Turn, addresses: u8) {
        let Warp { now, sm, .. } = self.warps[index];
        let read = self.sms[sm].constants.serve(now, f64::from(addresses) * CONSTANT_CYCLES);
        self.set_result(index, turn, read + self.memory.latencies[0], false);
    }

    fn use_shared(&mut self, index: usize, turn: &Turn, action: Action, cost: SharedCost) {
        let [ideal, mut wavefronts] = match turn.widened {
            Some(width) => [
                1 << width,
                Some(cost.widened[width].into()).filter(|&it| it > 0).unwrap_or(cost.wavefronts << (width + 1)),
            ],
            None => [cost.ideal, cost.wavefronts],
        }
        .map(f64::from);
        // A merged load has conflicts only as far as its parts have.
        let conflicts = (wavefronts * (1.0 - f64::from(cost.ideal) / f64::from(cost.wavefronts.max(1))))
            .min(wavefronts - ideal)
            .max(0.0);
        if self.ideal == Some(Ideal::NoConflicts) {
            wavefronts -= conflicts;
        }
        self.conflict_cycles += conflicts;
        let (near, mut rounds) = (f64::from(self.chip.timing(Unit::Shared).latency), 1.0);
        match action {
            // There is no atomic sum of floats in shared memory, so lanes on one address compare and swap in turn.
            Action::Atomic(Atomic { is_float: true, .. }) => {
                rounds = f64::from(cost.turns) / wavefronts.max(1.0);
                wavefronts = (1.0 + ATOMIC_WAVEFRONTS) * f64::from(cost.turns);
            }
            Action::Atomic(Atomic { merges: [_, merges], .. }) => {
                wavefronts = ATOMIC_WAVEFRONTS * if merges { wavefronts } else { cost.turns.into() }
            }
            // Its way through the path was paid with its read.
            Action::CopyAsync { .. } => wavefronts = conflicts * f64::from(self.ideal != Some(Ideal::NoConflicts)),
            _ => {}
        }
        if wavefronts > 0.0 {
            let through = self.pass_through(index, wavefronts, Stall::MioThrottle);
            self.set_result(index, turn, through + near + if cost.is_remote { REMOTE_LATENCY } else { 0.0 }, false);
            if matches!(action, Action::Atomic(Atomic { is_float: true, .. })) {
                self.stall(index, through + 2.0 * near * rounds, Stall::ShortScoreboard);
            }
        }
    }

    /// That of the warp's present mark.
    fn request(&mut self, index: usize, mark: &Mark, action: Action) -> Option<Request<'a>> {
        let Deed::Global { buffer, pattern, line } = mark.deed else { return None };
        let (warp, pattern) = (&self.warps[index], &self.survey.patterns[pattern as usize]);
        let (seat, buffer) = (&self.seats[warp.seat], usize::from(buffer));
        let fresh = f64::from(self.reuse.fresh[seat.sample][warp.number][warp.mark as usize]);
        let owner = if self.reuse.is_common[buffer] { 0 } else { seat.serial as u64 % 0xffff + 1 };
        let uses_l1 = matches!(action, Action::Load { skips_l1: false } | Action::CopyAsync { skips_l1: false });
        self.memory.requested_bytes += f64::from(sectors(pattern)) * SECTOR_BYTES;
        self.work += pattern.lines.len() / if uses_l1 { 4 } else { 32 };
        Some(Request {
            pattern,
            tag: uses_l1.then_some(owner << 48 | (buffer as u64) << 32 | u64::from(line)),
            dram_bytes: fresh * PIECE_BYTES * self.reuse.dram_shares[buffer][usize::from(pattern.is_read)],
            is_atomic: matches!(action, Action::Atomic(_)),
        })
    }

    fn use_global(&mut self, index: usize, turn: &Turn, action: Action, mark: &Mark) {
        let Warp { now, sm, .. } = self.warps[index];
        let Some(mut request) = self.request(index, mark, action) else { return };
        let coalesced = (self.ideal == Some(Ideal::Coalesced)).then(|| coalesced(request.pattern)).flatten();
        request.pattern = coalesced.as_ref().unwrap_or(request.pattern);
        let (passes, dram) = (f64::from(request.pattern.passes), self.memory.dram.busy);
        if request.pattern.is_read {
            let (through, missed) = (self.pass_through(index, passes, Stall::LgThrottle), self.sms[sm].ports[0].busy);
            let arrival = self.memory.load(&mut self.sms[sm], &request, [now, through]);
            self.show(sm, Part::InFlight, now..arrival, self.sms[sm].ports[0].busy - missed);
            match action {
                Action::CopyAsync { .. } => self.extend(index, Queue::Copies, arrival),
                _ => self.set_result(index, turn, arrival, true),
            }
        } else {
            let sending = self.memory.sending_cycles(request.pattern);
            self.sms[sm].ports[1].serve(now, sending);
            let through = self.pass_through(index, passes.max(sending), Stall::LgThrottle);
            let stored = self.memory.store(now, &request).max(through);
            self.stall(index, stored - STORE_BUFFER_CYCLES, Stall::LgThrottle);
            self.set_result(index, turn, stored + self.memory.latencies[1], true);
            self.warps[index].stored = stored + self.memory.latencies[1];
        }
        self.show_dram(dram);
    }

    fn show_dram(&mut self, busy_before: f64) {
        // Its queue runs ahead of the clock by the slack.
        let (dram, end) = (self.memory.dram, self.memory.dram.free + fitted::SLACK_CYCLES);
        if dram.busy > busy_before {
            self.show(0, Part::Dram, end - (dram.busy - busy_before)..end, 1.0);
        }
    }

    /// TMA makes one request in a cycle. Says when what it reads is at the port.
    fn copy_in_bulk(&mut self, index: usize, mark: &Mark) -> f64 {
        let Warp { now, sm, .. } = self.warps[index];
        let (Some(request), dram) = (self.request(index, mark, Action::BulkCopy), self.memory.dram.busy) else {
            return now;
        };
        let (asked, sectors) = (self.sms[sm].tma.serve(now, request.pattern.passes.into()), sectors(request.pattern));
        let done = if request.pattern.is_read {
            self.memory.fetch(now, sectors, request.dram_bytes).max(asked + self.memory.latencies[1])
        } else {
            let sent = self.sms[sm].ports[1].serve(now, self.memory.sending_cycles(request.pattern)).max(asked);
            self.read_tiles(sm, now, f64::from(sectors) * SECTOR_BYTES);
            let stored = self.memory.store(now, &request).max(sent) + TMA_LATENCY;
            self.extend(index, Queue::BulkGroups, stored);
            self.warps[index].stored = stored + self.memory.latencies[1];
            stored
        };
        self.show_dram(dram);
        done + TMA_LATENCY
    }

    fn deliver(&mut self, index: usize, phase: u32, sm: usize, bytes: f64, fetched: f64) {
        let (now, before) = (self.warps[index].now, self.sms[sm].ports[0].busy);
        let landed =
            fetched.max(self.memory.receive(&mut self.sms[sm], now, bytes) + self.memory.latencies[1] + TMA_LATENCY);
        self.sms[sm].banks.busy += bytes / f64::from(LINE_BYTES);
        self.show(sm, Part::InFlight, now..landed, self.sms[sm].ports[0].busy - before);
        self.arrive(index, phase, landed);
    }

    /// Says when TMA or the tensor cores have so many bytes of shared memory.
    fn read_tiles(&mut self, sm: usize, now: f64, bytes: f64) -> f64 {
        let cycles = bytes / f64::from(LINE_BYTES);
        let read = self.sms[sm].banks.serve(now, cycles);
        self.show(sm, Part::LoadStore, read - cycles..read, 1.0);
        read
    }

    /// A warp's quarter of a `wgmma`. The warp goes on once it has started.
    fn multiply_as_group(&mut self, index: usize, cycles: u16, bytes: u32) {
        let Warp { now, sm, scheduler, .. } = self.warps[index];
        let (cycles, read) = (f64::from(cycles), self.read_tiles(sm, now, bytes.into()));
        let core = &mut self.sms[sm].schedulers[scheduler].units[Unit::Tensor as usize];
        let done = core.serve(now.max(read - cycles), cycles);
        self.show(sm + scheduler, Part::Tensor, done - cycles..done, 1.0);
        self.extend(index, Queue::Wgmma, done + fitted::ASYNC_MMA_LATENCY);
        self.stall(index, done - cycles, Stall::Gmma);
    }

    /// One lane starts work for all tensor cores of one SM or of two.
    fn multiply_for_sms(&mut self, index: usize, blocks: usize, cycles: u32, bytes: u32) {
        let Warp { now, sm: own, .. } = self.warps[index];
        let cycles = f64::from(cycles);
        for sm in (own / blocks * blocks..).take(blocks) {
            let read = self.read_tiles(sm, now, f64::from(bytes) / blocks as f64);
            let cores = self.sms[sm]
                .schedulers
                .iter_mut()
                .map(|it| it.units[Unit::Tensor as usize].serve(now.max(read - cycles), cycles));
            let done = cores.fold(now, f64::max);
            self.show(sm, Part::Tensor, done - cycles..done, 1.0);
            self.extend(index, Queue::Tcgen05, done + fitted::ASYNC_MMA_LATENCY);
        }
    }

    fn arrive(&mut self, index: usize, phase: u32, time: f64) {
        let seat = &mut self.seats[self.warps[index].seat];
        let (missing, latest) = &mut seat.phases[phase as usize];
        (*missing, *latest) = (missing.saturating_sub(1), (*latest + ARRIVAL_CYCLES).max(time));
        if *missing == 0 {
            let woken: Vec<_> = seat.parked.extract_if(.., |&mut (_, awaited)| awaited == phase).collect();
            woken.into_iter().for_each(|(warp, _)| self.wake(warp));
        }
    }

    fn pass(&mut self, index: usize, phase: u32, action: Action) -> Option<()> {
        let (now, seat) = (self.warps[index].now, &mut self.seats[self.warps[index].seat]);
        let (missing, latest) = seat.phases[phase as usize];
        if missing > 0 {
            seat.parked.push((index, phase));
            return None;
        }
        // Nsight Compute counts the wait for an mbarrier as one for memory.
        let reason = if action == Action::Barrier { Stall::Barrier } else { Stall::LongScoreboard };
        self.stall_as(
            index,
            latest.max(now + f64::from(self.chip.timing(Unit::Barrier).latency)),
            reason,
            Activity::WaitsForOthers,
        );
        Some(())
    }
}

fn sectors(pattern: &Pattern) -> u32 {
    pattern.lines.iter().map(|line| line.sectors.count_ones()).sum()
}

/// The same bytes side by side, unless they are so already.
fn coalesced(pattern: &Pattern) -> Option<Pattern> {
    let line = |distance| Line {
        distance,
        sectors: 15 >> (4 * distance + 4).saturating_sub(pattern.ideal_sectors),
        partial: 0,
        repeats: 1,
    };
    let passes = pattern.ideal_sectors.div_ceil(4);
    (sectors(pattern) > pattern.ideal_sectors).then(|| Pattern {
        lines: (0..passes).map(line).collect(),
        passes,
        ..*pattern
    })
}
