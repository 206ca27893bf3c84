//! Finds the last store to each of some bytes of global memory.

use super::{Observer, Scene};
use crate::isa::Access;
use crate::lanes;
use crate::launch::Writer;
use crate::sim::event::{Event, Route};
use crate::sim::fault::Step;
use crate::sim::machine::Machine;
use crate::sim::memory::Global;

/// Their addresses.
struct Writers(Vec<u64>);

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    let sought = &machine.options.sought;
    let addresses = sought.iter().map(|&(buffer, offset)| Global::address_of(machine.buffers[buffer]) + offset);
    (!sought.is_empty()).then(|| Box::new(Writers(addresses.collect())) as _)
}

impl Observer for Writers {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        let Event::Global(footprint, touch) = event else { return Ok(()) };
        for lane in lanes::each(if touch.access == Access::Load { 0 } else { footprint.lanes }) {
            let start = footprint.addresses[lane];
            for (place, _) in self.0.iter().enumerate().filter(|(_, at)| at.wrapping_sub(start) < footprint.size.into())
            {
                let lane = match touch.route {
                    Route::Queued { lane, .. } => lane,
                    Route::Warp => 0,
                    _ => lane,
                };
                let (line, thread) = (
                    scene.machine.program.line(scene.origin.pc),
                    scene.machine.geometry.thread_index(scene.origin.warp, lane),
                );
                let writer = Writer { line, block: scene.place().0, thread };
                scene.tally.writers.insert(place, writer);
            }
        }
        Ok(())
    }
}
