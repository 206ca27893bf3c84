//! What a run shows.

use super::observers::Reach;
use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::Fault;
use super::grid::Finished;
use super::memory::{Allocation, Global};
use super::program::Program;
use crate::isa::Access;
use crate::launch::{Buffer, Comparison, Launch, Mismatch, WrongMap, show};
use crate::semantics::Packing;
use crate::types::PtxType;

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// Every block finished, and every buffer is as expected.
    Passed,
    /// There is a fault or a mismatch.
    Failed,
    /// Only a sample of the blocks ran, and nothing was wrong with what they did.
    Partial,
    /// The caller stopped it.
    Cancelled,
    /// Its [budget](super::RunOptions::budget) ran out in the middle of a block, so nothing was compared.
    Unfinished,
}

/// The result of [`run`](super::run).
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// How it ended.
    pub outcome: Outcome,
    /// What ended it early.
    pub fault: Option<Fault>,
    /// The first elements that are not as expected. After a fault, nothing is compared.
    pub mismatches: Vec<Mismatch>,
    /// How many such elements there are.
    pub mismatch_count: u64,
    /// The launch's buffers as the run left them, without their expectations.
    #[serde(skip)]
    pub buffers: Vec<Buffer>,
    /// What `printf` wrote, in the order of the blocks.
    pub printed: String,
    /// What is legal but probably not meant, each with its line.
    pub warnings: Vec<(u32, String)>,
    /// The blocks that finished.
    pub blocks_run: u64,
    /// The blocks in the grid.
    pub blocks_total: u64,
    /// Instructions executed, counting each warp once.
    pub warp_instructions: u64,
    /// Instructions executed, counting each lane whose guard held.
    pub thread_instructions: u64,
    /// What it cost the host, in plain warp instructions. One that works on a whole tile counts as hundreds.
    pub effort: u64,
    /// The most columns of tensor memory that a block held at once.
    pub tmem_columns: u32,
    /// One entry for each instruction of the kernel and the functions that it can call, by line.
    pub instructions: Vec<InstructionCounters>,
    /// What [`RunOptions::trace`](super::RunOptions::trace) asked for.
    pub trace: Vec<Execution>,
    #[serde(skip)]
    pub(crate) reach: Reach,
    /// Of the first buffer that has wrong values.
    #[serde(skip)]
    pub(crate) wrong_map: Option<Arc<WrongMap>>,
}

/// What one instruction did in a run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InstructionCounters {
    /// Its line.
    pub line: u32,
    /// The name of its function.
    pub function: String,
    /// Its place in that function's body.
    pub statement: usize,
    /// How often a warp reached it.
    pub executions: u64,
    /// The lanes whose guard held, summed over those executions.
    pub active_lanes: u64,
    /// With checks on: its cost in shared memory, if its lanes addressed any.
    pub shared: Option<SharedTraffic>,
    /// With checks on: its cost in global memory, if it used any.
    pub global: Option<GlobalTraffic>,
    /// With checks on: the bytes of shared memory that it moved as whole tiles, as `wmma`, bulk copies, `wgmma` and
    /// `tcgen05` do. Their bank conflicts are unknown.
    pub shared_tile_bytes: u64,
}

/// An instruction's accesses to shared memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SharedTraffic {
    /// What each lane does.
    pub access: Access,
    /// The bytes that each lane moves.
    pub bytes_per_lane: u32,
    /// Whether the addresses are the rows of `ldmatrix` or `stmatrix`.
    pub is_matrix: bool,
    /// The wavefronts of all its executions.
    pub wavefronts: u64,
    /// What they would be without conflicts.
    pub ideal: u64,
    /// The first execution with the highest conflict degree.
    pub worst: WorstAccess,
}

/// One execution of an access to shared memory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WorstAccess {
    /// Its conflict degree; 1 is free of conflicts.
    pub ways: u32,
    /// The shared address of each active lane.
    pub addresses: [u64; 32],
    /// The lanes whose addresses count.
    pub active: u32,
    /// The block's index along x, y and z.
    pub block: [u32; 3],
    /// The warp within the block.
    pub warp: u32,
}

/// An instruction's accesses to global memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GlobalTraffic {
    /// What each lane does.
    pub access: Access,
    /// The 32-byte sectors that its executions touched.
    pub sectors: u64,
    /// The fewest sectors that could hold the same bytes.
    pub ideal: u64,
}

/// One execution of a traced line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Execution {
    /// The instruction's place in its function's body.
    pub statement: usize,
    /// The lanes that executed it. It is 0 if the guard held in none.
    pub active: u32,
    /// Its registers and addresses, in the order in which they are written.
    pub operands: Vec<TracedOperand>,
}

/// A register or an address in every lane.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TracedOperand {
    /// As it is written, such as `%r1` or `[%rd2+8]`.
    pub name: String,
    /// The type as which the instruction uses it; `b64` for an address.
    #[serde(serialize_with = "crate::types::serialize_name")]
    pub ty: PtxType,
    /// Whether these are its values after the instruction, and not before.
    pub is_result: bool,
    /// Its low 64 bits in each active lane.
    pub values: [u64; 32],
    #[serde(skip)]
    pub(super) packing: Packing,
}

impl TracedOperand {
    /// Its value in a lane as text: a number of its type, or hexadecimal for untyped bits and for a `u64` that needs
    /// its upper half, as addresses and descriptors do.
    pub fn text(&self, lane: usize) -> String {
        let bits = self.values[lane % 32];
        if self.packing.count > 1 && self.packing.bits() <= 64 {
            return self.packing.text(bits.into());
        }
        let is_pattern = self.ty == self.ty.untyped() || (self.ty == PtxType::U64 && bits > u32::MAX.into());
        if is_pattern { format!("{bits:#x}") } else { show(self.ty, bits) }
    }
}

impl Run {
    /// `allocations` are those of the launch's buffers, and `places` their indices.
    pub(super) fn new(
        program: &Program,
        finished: Finished,
        launch: &Launch,
        places: &[usize],
        allocations: impl Iterator<Item = impl Borrow<Allocation>>,
    ) -> Self {
        let relocation = launch.relocation(|buffer| Global::address_of(places[buffer])).reversed();
        let Finished { tally, fault, blocks_run, cancelled, is_unfinished } = finished;
        let instructions = tally.counters(program);
        let is_whole = blocks_run == launch.blocks();
        let (mut buffers, mut comparison) = (Vec::new(), Comparison::default());
        for (buffer, allocation) in launch.buffers.iter().zip(allocations) {
            let allocation = allocation.borrow();
            let mut left = allocation.to_buffer();
            if buffer.holds_pointers {
                left.bytes = relocation.applied(&left.bytes);
            }
            // What communicating blocks write may depend on those that were left out.
            if fault.is_none() && !cancelled && !is_unfinished && (is_whole || !program.communicates) {
                let size = buffer.ty.size_bytes();
                let counts = |index| is_whole || allocation.was_written(index * size, size);
                comparison
                    .add(buffer, &left.bytes, counts, |index| allocation.undefined((index * size) as u64, size) != 0);
            }
            buffers.push(left);
        }
        let outcome = match () {
            () if fault.is_some() || comparison.count > 0 => Outcome::Failed,
            () if cancelled => Outcome::Cancelled,
            () if is_unfinished => Outcome::Unfinished,
            () if is_whole => Outcome::Passed,
            () => Outcome::Partial,
        };
        Self {
            outcome,
            fault,
            mismatches: comparison.listed,
            mismatch_count: comparison.count,
            buffers,
            printed: tally.printed(),
            effort: tally.effort,
            tmem_columns: tally.tmem_columns,
            warnings: tally.warnings.into_iter().collect(),
            blocks_run,
            blocks_total: launch.blocks(),
            warp_instructions: instructions.iter().map(|counters| counters.executions).sum(),
            thread_instructions: instructions.iter().map(|counters| counters.active_lanes).sum(),
            instructions,
            trace: tally.trace,
            reach: tally.reach,
            wrong_map: comparison.map.map(|map| Arc::new(map.shaped_by(launch))),
        }
    }

    /// Whether its outcome is [`Outcome::Passed`].
    pub fn passed(&self) -> bool {
        self.outcome == Outcome::Passed
    }

    /// The buffer with this name.
    pub fn buffer(&self, name: &str) -> Option<&Buffer> {
        self.buffers.iter().find(|buffer| buffer.name == name)
    }
}

/// The outcome in one line, with the fault or the first mismatch.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (run, total) = (self.blocks_run, self.blocks_total);
        match (self.outcome, &self.fault, self.mismatches.first()) {
            (_, Some(fault), _) => write!(f, "failed: {fault}"),
            (_, _, Some(first)) => write!(f, "failed: {first} ({} wrong in all)", self.mismatch_count),
            (Outcome::Cancelled, ..) => write!(f, "cancelled after {run} of {total} blocks"),
            (Outcome::Unfinished, ..) => write!(f, "unfinished: its budget ran out after {run} of {total} blocks"),
            (Outcome::Partial, ..) => write!(f, "partial: nothing wrong in {run} of {total} blocks"),
            _ => f.write_str("passed"),
        }
    }
}
