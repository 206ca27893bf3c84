//! Warns of a block that ends while a bulk copy may still read its shared memory. The ISA does not say that the memory
//! outlives the block for such a copy, nor that it does not.

use rustc_hash::FxHashMap;

use super::{Observer, Scene};
use crate::isa::Queue;
use crate::sim::event::{Event, QueueId, Route, Touch};
use crate::sim::fault::Step;
use crate::sim::machine::Machine;

const WARNING: &str = "the block ends while this copy may still be reading its shared memory: commit it and \
                       `cp.async.bulk.wait_group` first";

#[derive(Default)]
struct UnfinishedCopies {
    committed: FxHashMap<QueueId, usize>,
    /// Until its wait: the group and the operation of a thread's latest copy.
    latest: FxHashMap<QueueId, (usize, u32)>,
}

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    (machine.options.checks && machine.program.queues.contains(&Queue::BulkGroups))
        .then(|| Box::<UnfinishedCopies>::default() as _)
}

impl Observer for UnfinishedCopies {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        match *event {
            Event::Start => *self = Self::default(),
            Event::Shared(_, &Touch { route: Route::Queued { queue, .. }, .. }) if queue.kind == Queue::BulkGroups => {
                self.latest.insert(queue, (self.committed.get(&queue).copied().unwrap_or(0), scene.origin.pc));
            }
            Event::Commit(queue) => *self.committed.entry(queue).or_default() += 1,
            Event::Wait { queue, groups, .. } if self.latest.get(&queue).is_some_and(|&(group, _)| group < groups) => {
                self.latest.remove(&queue);
            }
            Event::End => {
                self.latest.values().for_each(|&(_, pc)| scene.tally.warn(scene.machine.program.line(pc), WARNING))
            }
            _ => {}
        }
        Ok(())
    }
}
