//! Writes the [`Log`] of one cluster.

use rustc_hash::FxHashMap;

use super::{Observer, Scene};
use crate::isa::{Access, Queue};
use crate::lanes::{self, Slot};
use crate::limits::MAX_RECORDING_BYTES;
use crate::sim::event::{Event, Note, Route, Touch};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::machine::Machine;
use crate::sim::program::{Detail, Kind, Probe, Watched};
use crate::sim::recording::{AddressMap, CHUNK, Execution, Flight, Log, Transit, Write};
use crate::types::MemorySpace;

struct Recorder {
    cluster: u64,
    map: AddressMap,
    /// Ranges that are about to change, each with its step and lane.
    changing: Vec<(u64, u32, u32, usize)>,
    /// By the address of their first byte.
    transits: FxHashMap<u64, Transit>,
}

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    let cluster = machine.geometry.cluster_of(machine.options.record?)?;
    Some(Box::new(Recorder {
        cluster,
        map: AddressMap::of(machine),
        changing: Vec::new(),
        transits: FxHashMap::default(),
    }))
}

impl Observer for Recorder {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        if scene.cluster != self.cluster {
            return Ok(());
        }
        let mut log = scene.tally.log.take().unwrap_or_else(|| {
            let (warps, rows) = (scene.machine.geometry.warps_per_cluster(), scene.machine.program.rows.len());
            Box::new(Log {
                of_warps: vec![Vec::new(); warps],
                rows: vec![vec![Vec::new(); rows]; warps],
                ..Log::default()
            })
        });
        self.record(event, scene, &mut log);
        log.is_cut = log.bytes > MAX_RECORDING_BYTES;
        // The blocks that come after it have nothing to add.
        let is_over = log.is_cut || (log.has_ended && scene.machine.chosen > 1);
        scene.tally.log = Some(log);
        if is_over { Err(scene.fault(FaultKind::Unsupported, 0, String::new())) } else { Ok(()) }
    }
}

/// The latest step of the origin's warp at its instruction, among those that have one of these lanes.
fn step_of(scene: &Scene, log: &Log, lanes: u32) -> Option<u32> {
    let is_it = |step: &Execution| step.site as usize == scene.site() && step.present & lanes != 0;
    log.of_warps[scene.origin.warp].iter().copied().rfind(|&step| is_it(&log.steps[step as usize]))
}

/// Each chunk that a range has bytes in, with a bit for each of those.
fn chunks(start: u64, size: u32) -> impl Iterator<Item = (u64, u16)> {
    let end = start + u64::from(size);
    let mask = move |chunk: u64| ((1u32 << (end - chunk).min(CHUNK)) - (1 << start.saturating_sub(chunk))) as u16;
    (start / CHUNK * CHUNK..end)
        .step_by(CHUNK as usize)
        .filter(move |_| size > 0)
        .map(move |chunk| (chunk, mask(chunk)))
}

impl Recorder {
    fn record(&mut self, event: &Event, scene: &Scene, log: &mut Log) {
        match *event {
            Event::Probe(Probe::Before { guard, operands }, lanes) => self.begin(scene, log, *guard, operands, lanes),
            Event::Probe(Probe::After(operands), lanes) => self.complete(scene, log, operands, lanes),
            Event::Shared(footprint, touch) => {
                let ranges =
                    lanes::each(footprint.lanes).map(|lane| (lane, AddressMap::of_offset(footprint.offsets[lane])));
                self.access(scene, log, ranges, footprint.size, touch);
            }
            Event::Global(footprint, touch) => {
                let ranges = lanes::each(footprint.lanes).map(|lane| (lane, footprint.addresses[lane]));
                // Other blocks may have changed it.
                if touch.access != Access::Load || scene.machine.program.communicates {
                    ranges.clone().for_each(|(_, start)| self.keep_found(scene, log, start, footprint.size));
                }
                self.access(scene, log, ranges, footprint.size, touch);
            }
            Event::Note(note) => self.take_note(note, scene, log),
            Event::End => {
                self.settle(scene, log);
                log.has_ended = true;
            }
            _ => {}
        }
    }

    fn begin(&mut self, scene: &Scene, log: &mut Log, guard: Option<(Slot, bool)>, operands: &[Watched], present: u32) {
        self.settle(scene, log);
        let (warp, step) = (scene.origin.warp, log.now());
        for slot in operands.iter().filter(|operand| !operand.is_result).flat_map(Watched::rows) {
            let (row, last) = (&scene.registers[slot], log.rows[warp][slot].last());
            let unlogged =
                present & last.map_or(present, |it| !it.known | lanes::mask(|lane| it.values[lane] != row[lane]));
            if unlogged != 0 {
                log.set_row((warp, slot), unlogged, row, None);
            }
        }
        let holds = |(slot, negated): (Slot, bool)| lanes::mask(|lane| (scene.registers[slot][lane] == 0) == negated);
        let (site, active) = (scene.site() as u32, present & guard.map_or(present, holds));
        log.steps.push(Execution { warp: warp as u32, site, present, active, done: step + 1, is_complete: false });
        log.of_warps[warp].push(step);
        log.bytes += 2 * size_of::<Execution>();
    }

    fn complete(&mut self, scene: &Scene, log: &mut Log, operands: &[Watched], mut left: u32) {
        self.settle(scene, log);
        // Lanes that came to it apart may leave it together.
        while let Some(step) = (left != 0).then(|| step_of(scene, log, left)).flatten() {
            let (now, execution) = (log.now(), &mut log.steps[step as usize]);
            let lanes = left & execution.present;
            (execution.done, execution.is_complete, left) = (now, true, left & !lanes);
            for slot in operands.iter().filter(|operand| operand.is_result).flat_map(Watched::rows) {
                log.set_row((scene.origin.warp, slot), lanes, &scene.registers[slot], Some(step));
            }
            self.keep_local_store(scene, log, step, lanes);
        }
    }

    /// These have no events.
    fn keep_local_store(&self, scene: &Scene, log: &mut Log, step: u32, lanes: u32) {
        let program = &scene.machine.program;
        let Some(op) = program.ops[..scene.origin.pc as usize].last().filter(|op| op.kind == Kind::Store) else {
            return;
        };
        let transfer = &program.transfers[op.a as usize];
        let may_be_local = matches!(transfer.pointer.space, MemorySpace::Local | MemorySpace::Generic);
        for lane in lanes::each(if may_be_local { lanes } else { 0 }) {
            let address = transfer.pointer.base.get(scene.registers, lane).wrapping_add(transfer.pointer.offset);
            let start = self.map.locate(transfer.pointer.space, address, scene.origin.warp as u32, lane as u32);
            let words = transfer.rows.map(|slot| scene.registers[slot][lane]);
            for (chunk, mask) in chunks(start, transfer.size).filter(|_| AddressMap::is_local(start)) {
                let stored =
                    |at: usize| bytemuck::bytes_of(&words).get((chunk + at as u64).wrapping_sub(start) as usize);
                let (time, bytes) = (log.now(), std::array::from_fn(|at| stored(at).copied().unwrap_or(0)));
                log.add_write(
                    chunk,
                    Write { time, step: Some(step), lane: lane as u8, mask, copied: 0, from: 0, bytes },
                );
            }
        }
    }

    fn access(
        &mut self,
        scene: &Scene,
        log: &mut Log,
        ranges: impl Iterator<Item = (usize, u64)>,
        size: u32,
        touch: &Touch,
    ) {
        let latest = step_of(scene, log, lanes::ALL).unwrap_or(0);
        for (lane, start) in ranges {
            let lane = match touch.route {
                Route::Queued { lane, .. } | Route::Range { lane } => lane,
                Route::Warp => 0,
                _ => lane,
            };
            if !matches!(touch.route, Route::Lanes | Route::Exchange | Route::CopyLanding) {
                log.touched.entry(latest).or_default().push((start, size));
                log.bytes += 24;
            }
            match (touch.access, touch.route, scene.machine.program.any_detail(scene.origin.pc)) {
                (Access::Load, ..) | (_, Route::Dealloc, _) | (Access::Atomic, Route::Mbarrier, _) => {}
                (_, Route::CopyIssue, Some(Detail::CopyAsync(copy))) => {
                    let from = copy.from.base.get(scene.registers, lane).wrapping_add(copy.from.offset);
                    let valid = 0..scene.registers[copy.valid_bytes][lane];
                    self.transits.insert(start, Transit { step: latest, lane, from, valid });
                    set_out(log, latest, start, size);
                }
                (_, Route::Queued { queue, .. }, _) if queue.kind == Queue::Mbarrier => {
                    for (chunk, _) in chunks(start, size) {
                        self.transits.entry(chunk).or_insert(Transit { step: latest, lane, from: 0, valid: 0..0 });
                    }
                    set_out(log, latest, start, size);
                }
                _ => self.changing.push((start, size, latest, lane)),
            }
        }
    }

    fn take_note(&mut self, note: &Note, scene: &Scene, log: &mut Log) {
        let step = || step_of(scene, log, lanes::ALL).unwrap_or(0);
        match note {
            &Note::Undefined(slot, lanes) => {
                log.rows[scene.origin.warp][slot].last_mut().into_iter().for_each(|it| it.undefined |= lanes);
            }
            &Note::Copy { chunks: near, ref runs, comes_in, lane } => {
                let step = step();
                for &(far, size, at) in runs {
                    let far = self.map.locate(MemorySpace::Generic, far, scene.origin.warp as u32, 0);
                    for (place, mask) in chunks(at as u64, size) {
                        let (near, far) =
                            (AddressMap::of_offset(near[(place / CHUNK) as usize]), far + place - at as u64);
                        let valid = mask.trailing_zeros()..16 - mask.leading_zeros();
                        let (to, from) = if comes_in { (near, far) } else { (far, near) };
                        self.transits.insert(to, Transit { step, lane, from, valid });
                    }
                }
            }
            Note::Landed(chunks) => {
                self.changing.extend(chunks.iter().map(|&chunk| (AddressMap::of_offset(chunk), CHUNK as u32, 0, 0)));
            }
            &Note::Mbarrier(phase) => {
                log.mbarriers.push((log.now(), phase));
                log.bytes += 2 * size_of_val(&phase);
            }
            Note::Product(piece) => {
                let step = step();
                log.bytes += piece.in_memory.iter().map(|matrix| 4 * matrix.starts.len()).sum::<usize>();
                log.pieces.entry(step).or_default().push(piece.clone());
            }
        }
    }

    fn read_chunk(&self, scene: &Scene, chunk: u64) -> [u8; CHUNK as usize] {
        match AddressMap::offset_of(chunk) {
            Some(offset) => bytemuck::cast(scene.memory.as_chunks::<4>().0[offset as usize / CHUNK as usize]),
            None => std::array::from_fn(|at| scene.machine.global.byte_at(chunk + at as u64).unwrap_or(0)),
        }
    }

    /// Logs what global memory holds, unless the log has that already.
    fn keep_found(&self, scene: &Scene, log: &mut Log, start: u64, size: u32) {
        for (chunk, _) in chunks(start, size) {
            let (bytes, is_new) = (self.read_chunk(scene, chunk), !log.writes.contains_key(&chunk));
            let differs =
                |&at: &usize| log.write_at(chunk + at as u64, u32::MAX).is_none_or(|it| it.bytes[at] != bytes[at]);
            let mask = match is_new {
                true => u16::MAX,
                false if !scene.machine.program.communicates || !self.changing.is_empty() => 0,
                false => (0..CHUNK as usize).filter(differs).fold(0, |mask, at| mask | 1 << at),
            };
            if mask != 0 {
                let time = if is_new { 0 } else { log.now() - 1 };
                let time = log.writes.get(&chunk).and_then(|all| all.last()).map_or(time, |last| last.time.max(time));
                log.add_write(chunk, Write { time, step: None, lane: 0, mask, copied: 0, from: 0, bytes });
            }
        }
    }

    /// Logs the bytes that have changed since their events.
    fn settle(&mut self, scene: &Scene, log: &mut Log) {
        let mut changing = std::mem::take(&mut self.changing);
        for (start, size, step, lane) in changing.drain(..) {
            for (chunk, mask) in chunks(start, size) {
                let (first, time, bytes) = (chunk.max(start), log.now(), self.read_chunk(scene, chunk));
                let mut write = Write { time, step: Some(step), lane: lane as u8, mask, copied: 0, from: 0, bytes };
                if let Some(Transit { step, lane, from, valid }) = self.transits.remove(&first) {
                    let skipped = first - chunk;
                    let copied = (((1u32 << valid.end.min(16)) - (1 << valid.start)) << skipped) as u16;
                    write =
                        Write { step: Some(step), lane: lane as u8, copied, from: from.wrapping_sub(skipped), ..write };
                    if let Some(flight) = log.flights.get_mut(&step) {
                        flight.left = flight.left.saturating_sub(mask.count_ones());
                        flight.landed = (flight.left == 0).then_some(time);
                    }
                }
                log.add_write(chunk, write);
            }
        }
        self.changing = changing;
    }
}

fn set_out(log: &mut Log, step: u32, to: u64, size: u32) {
    let flight = log.flights.entry(step).or_insert(Flight { to, bytes: 0, left: 0, landed: None });
    (flight.to, flight.bytes, flight.left) = (flight.to.min(to), flight.bytes + size, flight.left + size);
}
