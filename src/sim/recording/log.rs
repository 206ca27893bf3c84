//! All that one cluster did, in order. A time is the number of steps that had begun.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::lanes::{self, Row, Slot};
use crate::semantics::Packing;

/// Memory is logged in aligned pieces of so many bytes.
pub(in crate::sim) const CHUNK: u64 = 16;

/// One execution of an instruction by some lanes of a warp.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Execution {
    /// Counted through the cluster.
    pub(crate) warp: u32,
    pub(in crate::sim) site: u32,
    /// The lanes that reached it, and those of them whose guard held.
    pub(crate) present: u32,
    pub(crate) active: u32,
    /// The time from which its results can be seen.
    pub(crate) done: u32,
    /// Whether it has given its results, which one that faults never does.
    pub(crate) is_complete: bool,
}

/// A row of registers from some time on.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Version {
    pub(in crate::sim) time: u32,
    /// `None` if no instruction names it as a result, as for `%tid` or an argument of a function.
    pub(in crate::sim) step: Option<u32>,
    /// The lanes that changed then, those that have ever had a value, and those whose value is undefined.
    pub(in crate::sim) lanes: u32,
    pub(in crate::sim) known: u32,
    pub(in crate::sim) undefined: u32,
    pub(in crate::sim) values: Row,
}

/// Bytes of a chunk from some time on.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Write {
    pub(in crate::sim) time: u32,
    /// `None` for what was found there.
    pub(in crate::sim) step: Option<u32>,
    pub(in crate::sim) lane: u8,
    /// A bit for each byte that is written, and for each of those that a copy took from `from`.
    pub(in crate::sim) mask: u16,
    pub(in crate::sim) copied: u16,
    /// The address that answers to the chunk's first byte.
    pub(in crate::sim) from: u64,
    pub(in crate::sim) bytes: [u8; CHUNK as usize],
}

/// Bytes that an asynchronous copy has set out to write.
#[derive(Clone)]
pub(in crate::sim) struct Transit {
    pub(in crate::sim) step: u32,
    pub(in crate::sim) lane: usize,
    pub(in crate::sim) from: u64,
    /// Those that come from there. The rest is fill.
    pub(in crate::sim) valid: Range<u32>,
}

/// All copies into shared memory of one step.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Flight {
    pub(crate) to: u64,
    pub(crate) bytes: u32,
    pub(in crate::sim) left: u32,
    /// The time at which the last of them arrived.
    pub(crate) landed: Option<u32>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct MbarrierPhase {
    pub(in crate::sim) offset: u32,
    pub(crate) phase: u32,
    pub(crate) expected: u32,
    pub(crate) pending: i64,
    pub(crate) pending_bytes: i64,
}

/// A matrix in shared or tensor memory, as equal runs of its elements.
#[derive(Debug, Clone)]
pub(in crate::sim) struct InMemory {
    pub(in crate::sim) size: [u32; 2],
    pub(in crate::sim) packing: Packing,
    /// The offset of each run.
    pub(in crate::sim) starts: Vec<u32>,
    /// Whether they run along its columns.
    pub(in crate::sim) runs_down: bool,
}

/// The part of a `wgmma` or a `tcgen05.mma` that is computed at once.
#[derive(Debug, Clone)]
pub(in crate::sim) struct Piece {
    /// Of A, B and D, those that are not in registers.
    pub(in crate::sim) in_memory: Vec<InMemory>,
    pub(in crate::sim) first: [u32; 2],
    pub(in crate::sim) accumulates: bool,
    pub(in crate::sim) is_plain: bool,
}

#[derive(Default)]
pub(in crate::sim) struct Log {
    pub(in crate::sim) steps: Vec<Execution>,
    /// The steps of each warp.
    pub(in crate::sim) of_warps: Vec<Vec<u32>>,
    /// By warp and slot.
    pub(in crate::sim) rows: Vec<Vec<Vec<Version>>>,
    /// By the chunk's address.
    pub(in crate::sim) writes: FxHashMap<u64, Vec<Write>>,
    /// By step, the ranges that it touches, unless each lane has an address of its own.
    pub(in crate::sim) touched: FxHashMap<u32, Vec<(u64, u32)>>,
    pub(in crate::sim) pieces: FxHashMap<u32, Vec<Piece>>,
    pub(in crate::sim) flights: FxHashMap<u32, Flight>,
    /// With their times.
    pub(in crate::sim) mbarriers: Vec<(u32, MbarrierPhase)>,
    /// Roughly what it takes of the host's memory.
    pub(in crate::sim) bytes: usize,
    /// Whether the cluster came to its end, and whether the log is full.
    pub(in crate::sim) has_ended: bool,
    pub(in crate::sim) is_cut: bool,
}

impl Log {
    pub(in crate::sim) fn now(&self) -> u32 {
        self.steps.len() as u32
    }

    /// Those up to a time, the oldest first.
    pub(in crate::sim) fn versions(&self, warp: u32, slot: Slot, time: u32) -> &[Version] {
        let all = self.rows[warp as usize].get(slot).map_or(&[][..], Vec::as_slice);
        &all[..all.partition_point(|version| version.time <= time)]
    }

    pub(in crate::sim) fn set_row(&mut self, (warp, slot): (usize, Slot), lanes: u32, values: &Row, step: Option<u32>) {
        let (time, versions) = (self.now(), &mut self.rows[warp][slot]);
        let (mut row, known, undefined) =
            versions.last().map_or(([0; 32], 0, 0), |it| (it.values, it.known, it.undefined));
        lanes::assign(&mut row, lanes, *values);
        versions.push(Version { time, step, lanes, known: known | lanes, undefined: undefined & !lanes, values: row });
        self.bytes += size_of::<Version>() * 3 / 2;
    }

    /// The last write to a byte up to a time.
    pub(in crate::sim) fn write_at(&self, address: u64, time: u32) -> Option<&Write> {
        let all = self.writes.get(&(address / CHUNK * CHUNK))?;
        all[..all.partition_point(|write| write.time <= time)]
            .iter()
            .rfind(|write| write.mask >> (address % CHUNK) & 1 == 1)
    }

    pub(in crate::sim) fn add_write(&mut self, chunk: u64, write: Write) {
        self.writes.entry(chunk).or_default().push(write);
        self.bytes += 2 * size_of::<Write>();
    }
}
