//! Finds how much of its buffers and of its shared memory a launch uses.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Observer, Scene};
use crate::lanes;
use crate::sim::event::Event;
use crate::sim::fault::Step;
use crate::sim::machine::Machine;
use crate::sim::memory::Global;

#[derive(Debug, Clone, Default)]
pub(crate) struct Reach {
    /// From the first byte that was touched to the last, by the buffer's place in the launch.
    pub(crate) buffers: BTreeMap<usize, Range<u64>>,
    /// The bytes at the end of shared memory that were not touched, if any was.
    pub(crate) spare_shared: Option<u32>,
}

impl Reach {
    fn add(&mut self, buffer: usize, bytes: Range<u64>) {
        let known = self.buffers.entry(buffer).or_insert(bytes.clone());
        *known = known.start.min(bytes.start)..known.end.max(bytes.end);
    }

    fn spare(&mut self, bytes: Option<u32>) {
        self.spare_shared = self.spare_shared.into_iter().chain(bytes).min();
    }

    pub(in crate::sim) fn merge(&mut self, other: Self) {
        self.spare(other.spare_shared);
        other.buffers.into_iter().for_each(|(buffer, bytes)| self.add(buffer, bytes));
    }
}

struct Measurer;

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    machine.options.measures_reach.then(|| Box::new(Measurer) as _)
}

impl Observer for Measurer {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        let (machine, reach) = (scene.machine, &mut scene.tally.reach);
        match event {
            Event::Shared(footprint, _) => {
                reach.spare(machine.shared.end().checked_sub((footprint.end - 1) % machine.shared_stride + 1));
            }
            Event::Global(footprint, _) => {
                for (index, offset) in lanes::each(footprint.lanes).map(|lane| Global::split(footprint.addresses[lane]))
                {
                    if let Some(buffer) = machine.buffers.iter().position(|&place| place == index) {
                        reach.add(buffer, offset as u64..offset as u64 + u64::from(footprint.size));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}
