//! Finds races in global, shared and tensor memory, and uninitialised reads of the last two.
//!
//! Two accesses race if they share a byte, one writes, neither happens before the other, and they are not both strong
//! with scopes that include each other. That is decided by clocks, so the order in which they ran does not matter.

mod access;
mod barriers;
mod clock;
mod explain;
mod flags;
mod global;
mod order;
mod pieces;
mod remote;
mod shadow;
mod visits;
mod watched;

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use self::access::{Accessor, Cell, Checked, Flaw, Hazard, Role, Strength, Use};
use self::barriers::Phases;
use self::explain::NearMiss;
use self::flags::Flags;
pub(in crate::sim) use self::global::GridShadow;
use self::shadow::Shadow;
use self::visits::Visits;
use super::{BlankLoad, Observer, Scene};
use crate::isa::{Access, Proxy, Queue, Scope};
use crate::lanes::{self, ALL};
use crate::sim::event::{Barrier, Event, Footprint, GlobalFootprint, QueueId, Route, Stored, Touch};
use crate::sim::fault::{FaultKind, Step, verb};
use crate::sim::machine::Machine;
use crate::sim::program::Detail;

struct Races {
    shadow: Shadow,
    has_lost_echo: bool,
    /// Whether the cluster has waited for a flag in global memory. A ticket from an atomic is none.
    has_read_flag: bool,
    flags: Flags,
    barriers: FxHashMap<Barrier, Phases>,
    /// When each group of a queue was closed.
    commits: FxHashMap<QueueId, Vec<u32>>,
    visits: Visits,
    /// For each warp, the time and the operation of its last relaxed arrival, and the operation of its last relaxed wait.
    relaxed_arrivals: FxHashMap<usize, (u32, u32)>,
    relaxed_waits: FxHashMap<usize, u32>,
}

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    let shadow = machine.options.checks.then(|| Shadow::new(machine))?;
    let (flags, barriers, commits, visits, relaxed_arrivals, relaxed_waits) = Default::default();
    Some(Box::new(Races {
        has_read_flag: false,
        shadow,
        has_lost_echo: false,
        flags,
        barriers,
        commits,
        visits,
        relaxed_arrivals,
        relaxed_waits,
    }))
}

impl Observer for Races {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        match event {
            Event::Shared(footprint, touch) => scene.machine.simd.run(
                #[inline(always)]
                || self.access_shared(footprint, touch, scene),
            ),
            Event::Global(footprint, touch) => scene.machine.simd.run(
                #[inline(always)]
                || self.access_global(footprint, touch, scene),
            ),
            Event::Start => {
                self.shadow.reset();
                self.flags.clear();
                self.barriers.clear();
                self.commits.clear();
                self.has_read_flag = false;
                (self.has_lost_echo, self.visits, self.relaxed_arrivals, self.relaxed_waits) = Default::default();
                Ok(())
            }
            Event::End => self.visits.require_known(&self.shadow.ordering, scene),
            _ => self.synchronise(event, scene),
        }
    }
}

impl Races {
    #[inline(always)]
    fn accessor(&mut self, touch: &Touch, scene: &Scene) -> Accessor {
        let role = match touch.route {
            Route::Matrix | Route::Warp | Route::Dealloc => Role::Warp,
            Route::Queued { queue, lane } => {
                Role::Agent { lane, agent: self.shadow.ordering.agent(queue), in_order: queue.kind != Queue::Mbarrier }
            }
            _ => Role::Lanes,
        };
        let (warp, pc) = (scene.origin.warp, scene.origin.pc);
        let is_volatile = touch.order.is_volatile && !scene.machine.program.site(pc).reads_flag;
        Accessor { warp, pc, role, strength: Strength { scope: touch.order.scope, is_volatile } }
    }

    #[inline(always)]
    fn access_global(&mut self, footprint: &GlobalFootprint, touch: &Touch, scene: &mut Scene) -> Step {
        if scene.machine.grid_shadow.watched.spares(footprint, touch.access != Access::Load) {
            return Ok(());
        }
        let (who, Shadow { ordering, doubt, .. }) = (self.accessor(touch, scene), &mut self.shadow);
        self.has_read_flag |=
            who.strength.is_strong() && touch.access == Access::Load && scene.machine.program.site(who.pc).reads_flag;
        let (has_read_flag, has_lost_echo) = (self.has_read_flag, &mut self.has_lost_echo);
        // What an acquire makes known counts for the access itself.
        for lane in lanes::each(if who.strength.is_strong() { footprint.lanes } else { 0 }) {
            self.flags.observe(ordering, lane, Cell::Global(footprint.addresses[lane]), touch, scene);
        }
        if let Err(hazard) =
            (global::Check { ordering, who: &who, touch, scene, doubt, has_lost_echo, has_read_flag }).run(footprint)
        {
            scene.machine.grid_shadow.has_raced.fetch_or(hazard.cluster.is_some(), Relaxed);
            self.report(&who, touch, &hazard, scene)?;
            return self.observe(&Event::Global(footprint, touch), scene);
        }
        for lane in lanes::each(if who.strength.is_strong() { footprint.lanes } else { 0 }) {
            self.flags.publish(ordering, lane, Cell::Global(footprint.addresses[lane]), touch, scene);
        }
        self.warn_of_doubt(&who, touch, scene);
        Ok(())
    }

    #[inline(always)]
    fn access_shared(&mut self, footprint: &Footprint, touch: &Touch, scene: &mut Scene) -> Step {
        let who = self.accessor(touch, scene);
        let (now, checked) = (self.shadow.ordering.now, self.check(&who, footprint, touch, scene));
        if let Some((lane, offset, words)) = self.shadow.blank_read.take().filter(|_| scene.suspicion.is_none()) {
            let place = (&who, lane, Cell::Shared(offset));
            let fault = explain::at_cell(scene, FaultKind::Uninitialized, place, "reads", "which nothing has written");
            match (touch.route, touch.access) {
                (Route::Lanes, Access::Load) => *scene.blank_load = Some(BlankLoad { fault, words }),
                _ => *scene.suspicion = Some(fault),
            }
        }
        if let Err(hazard) = checked {
            self.report(&who, touch, &hazard, scene)?;
            return self.observe(&Event::Shared(footprint, touch), scene);
        }
        let machine = scene.machine;
        let is_by_lanes = who.role == Role::Lanes && touch.route != Route::Mbarrier;
        // A flag is written while its reader waits for it, though the flag need not tell it so.
        let sets_flag = who.strength.is_strong() && touch.access == Access::Store;
        if machine.geometry.blocks_per_cluster > 1 && is_by_lanes && !sets_flag {
            self.visits.add(machine, &who, footprint, verb(touch.access), now);
        }
        if touch.order.proxy == Proxy::Async
            && touch.access == Access::Load
            && let Some(hazard) = self.shadow.unproxied_write(&who, footprint)
        {
            // Shipped kernels feed `wgmma` by `cp.async` with no fence.
            let Some(Detail::CopyAsync(_)) = machine.program.any_detail(hazard.other.pc) else {
                return Err(explain::hazard(scene, &who, "reads", &hazard, None));
            };
            self.shadow.doubt = Some(hazard);
        }
        if self.shadow.doubt.is_some() {
            self.warn_of_doubt(&who, touch, scene);
        }
        Ok(())
    }

    fn warn_of_doubt(&mut self, who: &Accessor, touch: &Touch, scene: &mut Scene) {
        let Some(hazard) = self.shadow.doubt.take().filter(|_| !scene.has_warned()) else { return };
        // Volatile data needs no fence after its flag, since it is never cached.
        if hazard.flaw != Flaw::Volatile
            || !self.shadow.ordering.block_has_seen(who.warp, &hazard.other, hazard.cluster)
        {
            scene.warn(&explain::hazard(scene, who, verb(touch.access), &hazard, None).message);
        }
    }

    /// A race is a fault, unless shipped kernels have it and get away with it. Then it is a warning, and the accesses
    /// count as ordered from now on.
    #[cold]
    fn report(&mut self, who: &Accessor, touch: &Touch, hazard: &Hazard, scene: &mut Scene) -> Step {
        let (Hazard { other, cluster, .. }, ordering, lane) =
            (hazard, &mut self.shadow.ordering, who.lane(hazard.lane));
        let verb = if touch.route == Route::Dealloc { "frees" } else { verb(touch.access) };
        let in_practice = ordering.in_practice(who.warp, lane, other).filter(|_| cluster.is_none()).cloned();
        let wait = self
            .relaxed_waits
            .get(&who.warp)
            .filter(|_| cluster.is_none() && ordering.has_seen(who.warp, lane, other, None));
        let arrival = self
            .relaxed_arrivals
            .get(&(other.owner as usize))
            .filter(|(time, _)| cluster.is_none() && *time > other.time);
        let near = match (&in_practice, wait, arrival) {
            _ if ordering.unordered(other, *cluster, who, hazard.lane) == 0 => None,
            (Some(_), ..) => Some(NearMiss::InPractice),
            (_, Some(&pc), _) => Some(NearMiss::RelaxedWait(pc)),
            (.., Some(&(_, pc))) => Some(NearMiss::RelaxedArrival(pc)),
            _ => ordering.block_has_seen(who.warp, other, *cluster).then_some(NearMiss::UnfencedFlag),
        };
        match (near, in_practice, who.role) {
            (Some(NearMiss::InPractice), Some(clock), _) => {
                ordering.acquire(who.warp, 1 << lane, &clock);
                // CUTLASS gives a tile back to another block in this way, and a read is over once it has its value.
                if other.used == Use::Read && hazard.flaw == Flaw::Unordered {
                    return Ok(());
                }
            }
            (Some(NearMiss::RelaxedWait(_)), _, Role::Agent { .. }) => {
                ordering.acquire_observed(who.warp, 1 << lane, Scope::Gpu)
            }
            _ => return Err(explain::hazard(scene, who, verb, hazard, near)),
        }
        if !scene.has_warned() {
            scene.warn(&explain::hazard(scene, who, verb, hazard, near).message);
        }
        Ok(())
    }

    #[inline(always)]
    fn check(&mut self, who: &Accessor, footprint: &Footprint, touch: &Touch, scene: &Scene) -> Checked {
        let (shadow, size, mut left) = (&mut self.shadow, footprint.size, footprint.lanes);
        match (touch.access, touch.route) {
            (Access::Load, _) if !who.strength.is_strong() => return shadow.read(who, footprint, touch.used_words),
            (Access::Load, _) => shadow.read(who, footprint, touch.used_words)?,
            (Access::Atomic, Route::Mbarrier) => {
                return shadow.check_read(who, lanes::first(left), footprint.lowest, size, 0);
            }
            (_, Route::Queued { .. } | Route::Dealloc) => {
                return shadow.write_ranges(who, footprint, touch.route == Route::Dealloc);
            }
            (Access::Store, Route::Lanes) if !who.strength.is_strong() => left &= !shadow.write_settled(who, footprint),
            (_, Route::CopyLanding) => {}
            _ => shadow.enter_reads(footprint.lowest..footprint.end),
        }
        lanes::each(left).try_for_each(|lane| self.check_lane(who, footprint, lane, touch, scene))
    }

    #[inline(never)]
    fn check_lane(
        &mut self,
        who: &Accessor,
        footprint: &Footprint,
        lane: usize,
        touch: &Touch,
        scene: &Scene,
    ) -> Checked {
        let (offset, size, mut words) = (footprint.offsets[lane], footprint.size, [[0u32; 8]; 2]);
        let [of_new, of_old] = &mut words;
        let new = stored_by(lane, size, touch.stored, scene, of_new);
        // An earlier lane of this instruction may have written there.
        let before = footprint.lanes & !(ALL << lane) & lanes::mask(|other| footprint.offsets[other] == offset);
        let old = match (touch.stored, before.checked_ilog2()) {
            (Stored::Unknown, _) => &[],
            (_, Some(other)) => stored_by(other as usize, size, touch.stored, scene, of_old),
            (_, None) => &bytemuck::cast_slice(scene.memory)[offset as usize..][..size as usize],
        };
        match (touch.access, touch.route) {
            (Access::Load, _) => {}
            (_, Route::CopyIssue) => self.shadow.start_copy(who, lane, offset, size)?,
            (_, Route::CopyLanding) => self.shadow.land_copy(who, lane, offset, old, new)?,
            (Access::Atomic, _) => {
                self.shadow.check_read(who, lane, offset, size, touch.used_words)?;
                self.shadow.write(who, lane, offset, old, new)?;
            }
            (Access::Store, _) => self.shadow.write(who, lane, offset, old, new)?,
        }
        if who.strength.is_strong() {
            self.flags.observe(&mut self.shadow.ordering, lane, Cell::Shared(offset), touch, scene);
            self.flags.publish(&mut self.shadow.ordering, lane, Cell::Shared(offset), touch, scene);
        }
        Ok(())
    }
}

/// The bytes that a lane stores, which may be put into `room`.
fn stored_by<'a>(lane: usize, size: u32, stored: Stored<'a>, scene: &Scene, room: &'a mut [u32; 8]) -> &'a [u8] {
    match stored {
        Stored::Bytes(bytes, stride) => return &bytes[lane * stride..][..size as usize],
        Stored::Rows(rows) => room.iter_mut().zip(rows).for_each(|(word, &slot)| *word = scene.registers[slot][lane]),
        Stored::Unknown => {}
    }
    &bytemuck::bytes_of(room)[..size as usize]
}
