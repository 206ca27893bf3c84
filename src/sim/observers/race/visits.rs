//! Accesses to another block's shared memory, which that block must know of before it ends.

use rustc_hash::FxHashMap;

use super::access::{Accessor, Cell, Record};
use super::explain;
use super::order::Ordering;
use crate::lanes;
use crate::sim::event::Footprint;
use crate::sim::fault::{FaultKind, Step};
use crate::sim::machine::Machine;
use crate::sim::observers::Scene;

struct Visit {
    who: Accessor,
    verb: &'static str,
    offset: u32,
    time: u32,
}

/// The latest, by the visitor's warp and lane and the rank of the block that it visits.
#[derive(Default)]
pub(super) struct Visits(FxHashMap<[usize; 3], Visit>);

impl Visits {
    pub(super) fn add(
        &mut self,
        machine: &Machine,
        who: &Accessor,
        footprint: &Footprint,
        verb: &'static str,
        time: u32,
    ) {
        let (own, rank_of) =
            (who.warp / machine.geometry.warps_per_block, |at: u32| (at / machine.shared_stride) as usize);
        if rank_of(footprint.lowest) != own || rank_of(footprint.end - 1) != own {
            for (lane, offset) in lanes::each(footprint.lanes).map(|lane| (lane, footprint.offsets[lane])) {
                if rank_of(offset) != own {
                    self.0.insert([who.warp, lane, rank_of(offset)], Visit { who: *who, verb, offset, time });
                }
            }
        }
    }

    /// A relaxed barrier orders no memory, but it does keep a block from ending.
    pub(super) fn excuse(&mut self, warp: usize, lanes: u32) {
        self.0.retain(|&[visitor, lane, _], _| visitor != warp || !lanes::contains(lanes, lane));
    }

    /// For the end of the cluster. One thread that knows is enough, since it keeps its block's memory.
    pub(super) fn require_known(&self, ordering: &Ordering, scene: &mut Scene) -> Step {
        let warps = scene.machine.geometry.warps_per_block;
        let is_unknown = |&(&[warp, lane, rank], visit): &(&[usize; 3], &Visit)| {
            let record = Record { owner: warp as u32, lanes: 1 << lane, time: visit.time, ..Record::default() };
            let mut hosts = (rank * warps..(rank + 1) * warps).flat_map(|host| (0..32).map(move |lane| (host, lane)));
            !hosts.any(|(host, lane)| {
                record.unknown_to(ordering.known(host, lane), None) == 0
                    || ordering.has_seen(host, lane, &record, None)
                    || ordering.in_practice(host, lane, &record).is_some()
            })
        };
        let Some((&[warp, lane, rank], visit)) = self.0.iter().filter(is_unknown).min_by_key(|(key, _)| **key) else {
            return Ok(());
        };
        (scene.origin.warp, scene.origin.pc) = (warp, visit.who.pc);
        let why =
            format!("in the block of rank {rank}, which may have ended by then: put a cluster barrier before its end");
        Err(explain::at_cell(scene, FaultKind::Race, (&visit.who, lane, Cell::Shared(visit.offset)), visit.verb, &why))
    }
}
