//! A running cluster of blocks. A launch without clusters has one block in each.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Position;
use super::event::{Event, Origin};
use super::exec::{ClusterState, Executor, Turn, Warp};
use super::fault::{Fault, FaultKind, Step};
use super::geometry::Geometry;
use super::machine::Machine;
use super::memory::RANK_SHIFT;
use super::program::Initial;
use super::tally::Tally;
use crate::lanes::{self, Row};

/// What happened in a round.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Activity {
    /// Something changed that another thread could see, or a thread is busy with work of its own.
    pub(super) progressed: bool,
    /// A thread went round a loop after finding that what it waits for has not happened.
    pub(super) spun: bool,
    /// A thread read the same flag again, and found the same value.
    pub(super) polled_memory: bool,
    pub(super) polled_global: bool,
}

impl Activity {
    pub(super) fn add(&mut self, other: Self) {
        self.progressed |= other.progressed;
        self.spun |= other.spun;
        self.polled_memory |= other.polled_memory;
        self.polled_global |= other.polled_global;
    }
}

pub(super) enum Round {
    Over(Activity),
    Paused(Position),
}

pub(super) struct Cluster {
    pub(super) state: ClusterState,
    warps: Vec<Warp>,
    /// Every warp's rows, with room to start them on a cache line.
    registers: Vec<u32>,
    /// The warp that has paused, with the state of its turn.
    paused: Option<(usize, Turn)>,
}

fn rows_in(registers: &mut [u32]) -> &mut [Row] {
    let padding = registers.as_ptr().align_offset(64).min(16);
    registers[padding..].as_chunks_mut().0
}

impl Cluster {
    pub(super) fn new(machine: &Machine) -> Self {
        let (count, initial) = (machine.geometry.warps_per_cluster(), &machine.program.rows);
        let mut registers = vec![0; count * initial.len() * 32 + 16];
        for (warp, rows) in rows_in(&mut registers).chunks_exact_mut(initial.len()).enumerate() {
            for (row, initial) in rows.iter_mut().zip(initial) {
                match *initial {
                    Initial::Constant(value) => *row = [value; 32],
                    Initial::Special(special) => *row = machine.geometry.special(special, 0, warp).unwrap_or_default(),
                    Initial::RankTag => *row = [((warp / machine.geometry.warps_per_block) as u32) << RANK_SHIFT; 32],
                    Initial::Variable => {}
                }
            }
        }
        Self {
            state: ClusterState::new(machine),
            warps: (0..count).map(|_| Warp::default()).collect(),
            registers,
            paused: None,
        }
    }

    /// Clears what an earlier cluster left, so that no result depends on which that was.
    pub(super) fn start(&mut self, machine: &Machine, number: u64, tally: &mut Tally) -> Step {
        let (geometry, initial) = (&machine.geometry, &machine.program.rows);
        self.state.start(machine, number);
        self.warps.iter_mut().for_each(|warp| warp.start(machine));
        let rows = rows_in(&mut self.registers);
        for (slot, first_value) in initial.iter().enumerate() {
            for (rank, block) in rows.chunks_exact_mut(initial.len() * geometry.warps_per_block).enumerate() {
                let value = match *first_value {
                    Initial::Variable => [0; 32],
                    Initial::Special(special) if Geometry::depends_on_block(special) => {
                        geometry.special(special, number, rank * geometry.warps_per_block).unwrap_or_default()
                    }
                    _ => break,
                };
                block[slot..].iter_mut().step_by(initial.len()).for_each(|row| *row = value);
            }
        }
        self.state.notify(machine, tally, Origin { warp: 0, pc: 0 }, &[], &Event::Start)
    }

    pub(super) fn is_finished(&self) -> bool {
        self.state.live.iter().all(|&lanes| lanes == 0)
    }

    /// Lets each warp run until it ends, waits or spins. After a pause it goes on where it was.
    pub(super) fn round(&mut self, machine: &Machine, tally: &mut Tally) -> Step<Round> {
        let (first, mut turn) = self.paused.take().unzip();
        if first.is_none() {
            self.state.activity = Activity::default();
        }
        let rows = rows_in(&mut self.registers).chunks_exact_mut(machine.program.rows.len());
        for (index, (warp, registers)) in self.warps.iter_mut().zip(rows).enumerate().skip(first.unwrap_or(0)) {
            // A round of many warps can take seconds.
            if machine.options.is_cancelled() {
                return Ok(Round::Over(Activity { progressed: true, ..Activity::default() }));
            }
            if self.state.live[index] != 0
                && let Some((turn, position)) =
                    Executor::new(machine, &mut self.state, tally, index, warp, registers, turn.take()).run()?
            {
                self.paused = Some((index, turn));
                return Ok(Round::Paused(position));
            }
        }
        let (activity, is_finished) = (self.state.activity, self.is_finished());
        if let Some(fault) = self.state.suspicion.take_if(|_| is_finished) {
            return Err(fault);
        } else if is_finished {
            self.state.notify(machine, tally, Origin { warp: 0, pc: 0 }, &[], &Event::End)?;
            self.state.require_freed(machine)?;
        }
        if activity.progressed || activity.spun { Ok(Round::Over(activity)) } else { Err(self.deadlock(machine)) }
    }

    /// The line of the warp that has taken the most steps and not ended.
    pub(super) fn busy_line(&self, machine: &Machine) -> u32 {
        let running = self.warps.iter().zip(&self.state.live).filter(|(_, lanes)| **lanes != 0);
        let busiest = running.max_by_key(|(warp, _)| warp.steps);
        busiest.map_or(0, |(warp, &lanes)| machine.program.line(warp.pcs[lanes::first(lanes)]))
    }

    pub(super) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.registers.hash(&mut hasher);
        self.warps.iter().for_each(|warp| warp.pcs.hash(&mut hasher));
        hasher.finish()
    }

    /// Says who waits for what.
    pub(super) fn deadlock(&self, machine: &Machine) -> Box<Fault> {
        const LISTED: usize = 6;
        if let Some(cause) = &self.state.suspicion {
            return cause.clone();
        }
        let (geometry, program) = (&machine.geometry, &machine.program);
        /// The line, the reason, and the warps with their lanes.
        type Wait = (u32, String, Vec<(usize, u32)>);
        let mut waits: Vec<Wait> = Vec::new();
        for (index, warp) in self.warps.iter().enumerate() {
            for (pc, lanes, reason) in warp.waits(machine, &self.state, index) {
                match waits.iter_mut().find(|wait| (wait.0, &wait.1) == (program.line(pc), &reason)) {
                    Some(wait) => wait.2.push((index, lanes)),
                    None => waits.push((program.line(pc), reason, vec![(index, lanes)])),
                }
            }
        }
        let describe = |(line, reason, warps): &Wait| {
            let ((index, lanes), others) = (warps[0], warps.len() - 1);
            let mut who = format!("warp {}", index % geometry.warps_per_block);
            if lanes != geometry.lanes_of(index) {
                who += &format!(" ({})", lanes::describe(lanes));
            }
            if geometry.blocks_per_cluster > 1 {
                who += &format!(" of rank {}", index / geometry.warps_per_block);
            }
            let verb = if others == 0 { "waits".to_owned() } else { format!("and {others} more wait") };
            format!("{who} {verb} at line {line} {reason}")
        };
        let listed: Vec<String> = waits.iter().take(LISTED).map(describe).collect();
        let (line, (warp, lanes)) = waits.first().map_or((0, (0, 1)), |wait| (wait.0, wait.2[0]));
        Box::new(Fault {
            kind: FaultKind::Deadlock,
            line,
            other_line: waits.iter().map(|wait| wait.0).find(|&other| other != line),
            block: geometry.block_index(self.state.number, warp / geometry.warps_per_block),
            thread: geometry.thread_index(warp, lanes::first(lanes)),
            address: None,
            buffer: None,
            message: format!("no thread can go on: {}", listed.join("; ")),
        })
    }
}
