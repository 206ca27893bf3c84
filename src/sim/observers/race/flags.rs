//! Flags: places through which strong accesses pass on what one thread knows to another.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::access::Cell;
use super::clock::Clock;
use super::order::{Ordering, scopes};
use crate::isa::{Access, Scope};
use crate::sim::event::{Route, Touch};
use crate::sim::observers::Scene;

/// What has been published for the whole GPU, by address.
pub(super) type GridFlags = Mutex<FxHashMap<u64, Clock>>;

/// What has been published for one block of the cluster, or for all of them, by address and by that block.
#[derive(Default)]
pub(super) struct Flags(FxHashMap<(u64, Option<usize>), Clock>);

impl Flags {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// The half of one lane's strong access that reads. That of `red` acquires nothing.
    pub(super) fn observe(&self, ordering: &mut Ordering, lane: usize, cell: Cell, touch: &Touch, scene: &Scene) {
        let (warp, (address, widest)) = (scene.origin.warp, reach(cell, touch));
        for scope in scopes(widest).filter(|_| touch.access == Access::Load || touch.route == Route::Exchange) {
            let imported = (scope == Scope::Gpu)
                .then(|| grid_flags(scene).get(&address).map(|it| it.imported(scene.cluster as u32)));
            match imported.as_ref().map_or_else(|| self.0.get(&(address, block(scope, scene))), Option::as_ref) {
                Some(clock) if touch.order.acquires => ordering.acquire(warp, 1 << lane, clock),
                Some(clock) => ordering.see(warp, 1 << lane, scope, clock),
                None => {}
            }
        }
    }

    /// The half that writes.
    pub(super) fn publish(&mut self, ordering: &mut Ordering, lane: usize, cell: Cell, touch: &Touch, scene: &Scene) {
        let (warp, (address, widest)) = (scene.origin.warp, reach(cell, touch));
        let is_by_lane = !matches!(touch.route, Route::Queued { .. });
        for scope in scopes(widest).filter(|_| touch.access != Access::Load && is_by_lane) {
            let mut clock = Clock::default();
            if touch.order.releases {
                ordering.release(warp, 1 << lane, &mut clock);
            } else if !ordering.release_fenced(warp, 1 << lane, scope, &mut clock) {
                return;
            }
            match scope {
                Scope::Gpu => grid_flags(scene).entry(address).or_default().join(&clock.exported(scene.cluster as u32)),
                _ => self.0.entry((address, block(scope, scene))).or_default().join(&clock),
            }
        }
    }
}

/// A flag's address, and the widest scope at which an access to it counts.
fn reach(cell: Cell, touch: &Touch) -> (u64, Scope) {
    match (cell, touch.order.scope.unwrap_or(Scope::Gpu)) {
        (Cell::Shared(offset), scope) => (offset.into(), scope.min(Scope::Cluster)),
        (Cell::Global(address), scope) => (address, scope),
    }
}

fn block(scope: Scope, scene: &Scene) -> Option<usize> {
    (scope == Scope::Cta).then_some(scene.origin.warp / scene.machine.geometry.warps_per_block)
}

fn grid_flags<'a>(scene: &Scene<'a>) -> MutexGuard<'a, FxHashMap<u64, Clock>> {
    scene.machine.grid_shadow.flags.lock().unwrap_or_else(PoisonError::into_inner)
}
