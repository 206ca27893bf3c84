//! What a warp and a cluster hold besides their registers.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::barrier::{ClusterBarrier, NamedBarrier};
use super::call::Stack;
use super::copy::CopyQueue;
use super::mbarrier::MbarrierState;
use super::mma::Scratch;
use super::tmem::Permit;
use super::undefined::{SharedMarks, WarpMarks};
use crate::lanes::{self, ALL, Row};
use crate::sim::cluster::Activity;
use crate::sim::event::{Event, Origin, QueueId};
use crate::sim::fault::{Fault, Step};
use crate::sim::machine::Machine;
use crate::sim::memory::Local;
use crate::sim::observers::{self, BlankLoad, Observer, Scene};
use crate::sim::program::Function;
use crate::sim::recording::InMemory;
use crate::sim::tally::Tally;

/// What a lane that spins last looked at.
#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Polled {
    #[default]
    Memory,
    /// The mbarrier at this offset.
    Mbarrier(u32),
}

#[derive(Default)]
pub(in crate::sim) struct Warp {
    /// The next operation of each lane that is not running.
    pub(in crate::sim) pcs: Row,
    /// Lanes that have begun their operation, and wait for other threads.
    pub(super) waiting: u32,
    /// Whether all of them wait at one barrier, which has counted the warp.
    pub(super) has_arrived: bool,
    pub(in crate::sim) steps: u64,
    pub(super) local: Local,
    pub(super) undefined: WarpMarks,
    /// For each lane, once one has made a call.
    pub(super) stacks: Vec<Stack>,
    /// Digests of its latest strong reads.
    pub(super) polls: [u64; 4],
    pub(super) last_poll: (u32, Polled),
}

impl Warp {
    pub(in crate::sim) fn start(&mut self, machine: &Machine) {
        let kernel = &machine.program.functions[0];
        let (local, undefined) = (std::mem::take(&mut self.local), std::mem::take(&mut self.undefined));
        *self = Self { pcs: [kernel.entry.unwrap_or(0); 32], local, undefined, ..Self::default() };
        self.local.clear();
        self.undefined.clear(machine.program.rows.len());
        self.enter(machine, kernel, ALL, 0);
    }

    /// Gives these lanes, whose stacks are equally high, a function's frame at `start`.
    pub(super) fn enter(&mut self, machine: &Machine, function: &Function, lanes: u32, start: u32) {
        let (old, top) = (self.local.tops[lanes::first(lanes)], start + function.frame_size as u32);
        self.local.grow(lanes, top, function.gaps.iter().map(|gap| start + gap.start..start + gap.end));
        if machine.options.checks {
            self.undefined.grow(lanes, old..top, function.locals.iter().map(|it| start + it.start..start + it.end));
            self.undefined.unset(function, lanes);
        }
    }

    /// A lane's calls.
    pub(super) fn stack(&mut self, lane: usize) -> &mut Stack {
        self.stacks.resize_with(32, Stack::default);
        &mut self.stacks[lane]
    }

    #[inline(always)]
    pub(super) fn jump(&mut self, lanes: u32, pc: u32) {
        lanes::assign(&mut self.pcs, lanes, [pc; 32]);
    }

    /// Ends the wait of these lanes.
    pub(super) fn resume(&mut self, lanes: u32) {
        self.pcs = lanes::row(|lane| self.pcs[lane] + u32::from(lanes::contains(lanes, lane)));
        self.waiting &= !lanes;
    }

    /// These lanes, by the operation that they are at.
    pub(super) fn groups(&self, mut lanes: u32) -> impl Iterator<Item = (u32, u32)> + use<> {
        let pcs = self.pcs;
        std::iter::from_fn(move || {
            let pc = pcs[lanes::first(lanes)];
            let group = lanes & lanes::mask(|lane| pcs[lane] == pc);
            lanes &= !group;
            (group != 0).then_some((pc, group))
        })
    }
}

#[derive(Default)]
pub(in crate::sim) struct ClusterState {
    pub(in crate::sim) number: u64,
    /// For each warp, the lanes that have not ended.
    pub(in crate::sim) live: Vec<u32>,
    pub(in crate::sim) activity: Activity,
    /// The clusters that it may cancel, and how many it has.
    pub(in crate::sim) cancellable: VecDeque<u64>,
    pub(in crate::sim) cancelled: u64,
    /// See [`Scene::suspicion`].
    pub(in crate::sim) suspicion: Option<Box<Fault>>,
    /// What an observer has found in the present load, and the latest such fault of each warp and operation.
    pub(super) blank_load: Option<BlankLoad>,
    pub(super) blank_faults: FxHashMap<(usize, u32), Box<Fault>>,
    /// The shared memory of each block in turn. An offset is a place in here.
    pub(super) memory: Vec<u32>,
    /// Once any of it is undefined.
    pub(super) undefined: Option<SharedMarks>,
    pub(super) observers: Vec<Box<dyn Observer>>,
    /// For each block.
    pub(super) barriers: Vec<[NamedBarrier; 16]>,
    /// For each warp whose barrier has completed: how many threads voted yes, and how many voted.
    pub(super) released: Vec<Option<[u32; 2]>>,
    pub(super) cluster_barrier: ClusterBarrier,
    /// By offset.
    pub(super) mbarriers: FxHashMap<u32, MbarrierState>,
    /// By warp.
    pub(super) copies: FxHashMap<usize, CopyQueue>,
    /// How many groups each queue has closed.
    pub(super) groups: FxHashMap<QueueId, usize>,
    /// For each block, a bit for every 32 columns of tensor memory that it holds.
    pub(super) tmem_units: [u32; 16],
    /// For each block.
    pub(super) permits: [Permit; 16],
    /// By block and first column: the warp and the operation that last allocated there.
    pub(super) allocations: FxHashMap<(usize, u32), (usize, u32)>,
    pub(super) scratch: Scratch,
    /// In a recorded run: those of the present MMA that are in memory, in the order A, B, D.
    pub(super) matrices: Vec<InMemory>,
    /// For each operation, where it last loaded from global memory, and the step from warp to warp. This only guides prefetching.
    pub(super) last_loads: Vec<(u32, u32)>,
}

impl ClusterState {
    pub(in crate::sim) fn new(machine: &Machine) -> Self {
        Self {
            memory: vec![0; machine.cluster_memory_bytes() / 4],
            observers: observers::attach(machine),
            barriers: (0..machine.geometry.blocks_per_cluster).map(|_| Default::default()).collect(),
            released: vec![None; machine.geometry.warps_per_cluster()],
            last_loads: vec![(0, 0); machine.program.ops.len()],
            ..Self::default()
        }
    }

    /// Tells each observer of an event.
    #[inline(never)]
    pub(in crate::sim) fn notify(
        &mut self,
        machine: &Machine,
        tally: &mut Tally,
        origin: Origin,
        registers: &[Row],
        event: &Event,
    ) -> Step {
        let Self { number, live, memory, suspicion, blank_load, observers, .. } = self;
        let mut scene =
            Scene { machine, cluster: *number, origin, live, memory, registers, tally, suspicion, blank_load };
        observers.iter_mut().try_for_each(|observer| observer.observe(event, &mut scene))
    }

    pub(in crate::sim) fn start(&mut self, machine: &Machine, number: u64) {
        (self.number, self.suspicion, self.undefined) = (number, None, None);
        self.cancelled = 0;
        self.live.clear();
        self.live.extend((0..machine.geometry.warps_per_cluster()).map(|warp| machine.geometry.lanes_of(warp)));
        self.memory.fill(0);

        self.barriers.as_flattened_mut().iter_mut().filter(|it| it.is_in_use()).for_each(|it| *it = Default::default());
        self.cluster_barrier = ClusterBarrier::default();
        self.mbarriers.clear();
        self.blank_load = None;
        self.blank_faults.clear();
        self.copies.clear();
        self.groups.clear();
        self.allocations.clear();
        (self.tmem_units, self.permits) = Default::default();
    }

    pub(super) fn bytes(&self, offset: u32, size: usize) -> &[u8] {
        &bytemuck::cast_slice(&self.memory)[offset as usize..][..size]
    }

    pub(super) fn bytes_mut(&mut self, offset: u32, size: usize) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.memory)[offset as usize..][..size]
    }
}
