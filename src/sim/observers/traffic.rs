//! Counts the wavefronts of shared memory and the sectors of global memory.

use super::{Observer, Scene};
use crate::isa::Access;
use crate::lanes::{self, Row};
use crate::layout::banks::{Wavefronts, wavefronts};
use crate::sim::event::{Event, Footprint, GlobalFootprint, Route};
use crate::sim::fault::Step;
use crate::sim::machine::Machine;
use crate::sim::report::{GlobalTraffic, SharedTraffic, WorstAccess};

const SECTOR_BYTES: u64 = 32;

struct SharedTally {
    traffic: SharedTraffic,
    worst_cluster: u64,
    /// Moving every address by whole words changes no conflict, so most executions cost what the last did.
    last: (Row, u32, Wavefronts),
}

impl SharedTally {
    fn new(access: Access, bytes_per_lane: u32, is_matrix: bool) -> Box<Self> {
        let traffic =
            SharedTraffic { access, bytes_per_lane, is_matrix, wavefronts: 0, ideal: 0, worst: WorstAccess::default() };
        Box::new(Self { traffic, worst_cluster: 0, last: Default::default() })
    }
}

/// The counts of one host thread, by site.
pub(in crate::sim) struct Traffic {
    shared: Vec<Option<Box<SharedTally>>>,
    global: Vec<Option<GlobalTraffic>>,
    pub(in crate::sim) tile_bytes: Vec<u64>,
}

struct Counter;

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    machine.options.checks.then(|| Box::new(Counter) as _)
}

impl Observer for Counter {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        // Only these have an address for each lane.
        let counts = |route| matches!(route, Route::Lanes | Route::Exchange | Route::Matrix | Route::CopyIssue);
        scene.machine.simd.run(
            #[inline(always)]
            || match *event {
                Event::Shared(footprint, touch) if counts(touch.route) => {
                    count_shared(scene, footprint, touch.access, touch.route == Route::Matrix)
                }
                Event::Global(footprint, touch) if counts(touch.route) => count_global(scene, footprint, touch.access),
                Event::Global(footprint, touch) if !matches!(touch.route, Route::Range { .. }) => {
                    count_ranges(scene, footprint, touch.access)
                }
                Event::Tile { bytes } => {
                    let site = scene.site();
                    scene.tally.traffic.tile_bytes[site] += u64::from(bytes);
                }
                _ => {}
            },
        );
        Ok(())
    }
}

#[inline(always)]
fn count_shared(
    scene: &mut Scene,
    &Footprint { ref offsets, lanes, size, .. }: &Footprint,
    access: Access,
    is_matrix: bool,
) {
    let site = scene.site();
    let mut tally =
        scene.tally.traffic.shared[site].take().unwrap_or_else(|| SharedTally::new(access, size, is_matrix));
    let origin = offsets[lanes::first(lanes)] & !3;
    let pattern = lanes::row(|lane| offsets[lane].wrapping_sub(origin));
    if tally.last.1 != lanes || lanes::mask(|lane| tally.last.0[lane] != pattern[lane]) != 0 {
        tally.last = (pattern, lanes, wavefronts(&offsets.map(u64::from), lanes, size, access, is_matrix));
    }
    let cost = tally.last.2;
    tally.traffic.wavefronts += u64::from(cost.count);
    tally.traffic.ideal += u64::from(cost.ideal);
    if cost.ways > tally.traffic.worst.ways {
        let ((block, warp), mut addresses) = (scene.place(), [0; 32]);
        lanes::each(lanes).for_each(|lane| addresses[lane] = (offsets[lane] % scene.machine.shared_stride).into());
        (tally.traffic.worst, tally.worst_cluster) =
            (WorstAccess { ways: cost.ways, addresses, active: lanes, block, warp }, scene.cluster);
    }
    scene.tally.traffic.shared[site] = Some(tally);
}

/// The lines of a tile, by rising address.
fn count_ranges(scene: &mut Scene, &GlobalFootprint { ref addresses, lanes, size }: &GlobalFootprint, access: Access) {
    let (site, mut counted) = (scene.site(), 0);
    let traffic = scene.tally.traffic.global[site].get_or_insert(GlobalTraffic { access, sectors: 0, ideal: 0 });
    let before = traffic.sectors;
    for address in lanes::each(lanes).map(|line| addresses[line]) {
        let end = (address + u64::from(size)).div_ceil(SECTOR_BYTES);
        traffic.sectors += end - counted.clamp(address / SECTOR_BYTES, end);
        counted = end;
    }
    traffic.ideal +=
        (u64::from(lanes.count_ones()) * u64::from(size)).div_ceil(SECTOR_BYTES).min(traffic.sectors - before);
}

/// Each address is a multiple of the size.
#[inline(always)]
fn count_global(scene: &mut Scene, footprint: &GlobalFootprint, access: Access) {
    let (mut addresses, first) = (footprint.addresses, footprint.addresses[lanes::first(footprint.lanes)]);
    lanes::each(!footprint.lanes)
        .for_each(|lane| addresses[lane] = lane.checked_sub(1).map_or(first, |before| addresses[before]));
    // These loops have no early end, so that they are vectorised.
    let pairs = |addresses: &[u64; 32], holds: fn(u64, u64) -> bool| {
        (0..31).map(|at| u64::from(holds(addresses[at], addresses[at + 1]))).sum::<u64>()
    };
    if pairs(&addresses, |a, b| a > b) != 0 {
        addresses.sort_unstable();
    }
    let site = scene.site();
    let traffic = scene.tally.traffic.global[site].get_or_insert(GlobalTraffic { access, sectors: 0, ideal: 0 });
    traffic.sectors += 1 + pairs(&addresses, |a, b| a ^ b >= SECTOR_BYTES);
    traffic.ideal += ((1 + pairs(&addresses, |a, b| a != b)) * u64::from(footprint.size)).div_ceil(SECTOR_BYTES);
}

impl Traffic {
    pub(in crate::sim) fn new(sites: usize) -> Self {
        Self { shared: (0..sites).map(|_| None).collect(), global: vec![None; sites], tile_bytes: vec![0; sites] }
    }

    pub(in crate::sim) fn shared(&self, site: usize) -> Option<SharedTraffic> {
        self.shared[site].as_ref().map(|tally| tally.traffic.clone())
    }

    pub(in crate::sim) fn global(&self, site: usize) -> Option<GlobalTraffic> {
        self.global[site].clone()
    }

    pub(in crate::sim) fn merge(&mut self, other: Self) {
        for (own, other) in self.shared.iter_mut().zip(other.shared) {
            let Some(mut other) = other else { continue };
            if let Some(mut own) = own.take() {
                if (own.traffic.worst.ways, other.worst_cluster) > (other.traffic.worst.ways, own.worst_cluster) {
                    std::mem::swap(&mut own, &mut other);
                }
                other.traffic.wavefronts += own.traffic.wavefronts;
                other.traffic.ideal += own.traffic.ideal;
            }
            *own = Some(other);
        }
        self.tile_bytes.iter_mut().zip(other.tile_bytes).for_each(|(own, other)| *own += other);
        for (own, other) in self.global.iter_mut().zip(other.global) {
            if let Some(GlobalTraffic { access, sectors, ideal }) = other {
                let own = own.get_or_insert(GlobalTraffic { access, sectors: 0, ideal: 0 });
                (own.sectors, own.ideal) = (own.sectors + sectors, own.ideal + ideal);
            }
        }
    }
}
