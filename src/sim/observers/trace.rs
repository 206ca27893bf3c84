//! Records the operands of the traced line.

use super::{Observer, Scene};
use crate::lanes::{self, Row, Slot};
use crate::semantics::ones;
use crate::sim::TraceRequest;
use crate::sim::event::Event;
use crate::sim::fault::Step;
use crate::sim::machine::Machine;
use crate::sim::program::{Probe, Watched};
use crate::sim::report::{Execution, TracedOperand};

struct Trace {
    request: TraceRequest,
    /// Lanes whose results the trace still lacks.
    open: u32,
}

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    Some(Box::new(Trace { request: machine.options.trace?, open: 0 }))
}

fn value(watched: &Watched, registers: &[Row], lane: usize) -> u64 {
    watched.value.get(registers, lane).wrapping_add(watched.offset) & ones(watched.ty.bits())
}

impl Observer for Trace {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        match event {
            Event::Probe(..) if scene.place() != (self.request.block, self.request.warp) => {}
            Event::Probe(Probe::Before { guard, operands }, lanes) => self.before(scene, *guard, operands, *lanes),
            Event::Probe(Probe::After(operands), lanes) => self.after(scene, operands, *lanes),
            _ => {}
        }
        Ok(())
    }
}

impl Trace {
    fn before(&mut self, scene: &mut Scene, guard: Option<(Slot, bool)>, watched: &[Watched], lanes: u32) {
        self.open &= !lanes;
        if scene.tally.trace.len() >= self.request.limit {
            return;
        }
        let holds = |(slot, negated): (Slot, bool)| lanes::mask(|lane| (scene.registers[slot][lane] == 0) == negated);
        let active = lanes & guard.map_or(lanes, holds);
        let operand = |watched: &Watched| {
            let mut values = [0; 32];
            let known = if watched.is_result { 0 } else { active };
            lanes::each(known).for_each(|lane| values[lane] = value(watched, scene.registers, lane));
            let &Watched { ty, packing, is_result, .. } = watched;
            TracedOperand { name: watched.name.clone(), ty, packing, is_result, values }
        };
        let (statement, operands) =
            (scene.machine.program.sites[scene.site()].statement, watched.iter().map(operand).collect());
        scene.tally.trace.push(Execution { statement, active, operands });
        self.open |= active;
    }

    fn after(&mut self, scene: &mut Scene, watched: &[Watched], lanes: u32) {
        for lane in lanes::each(lanes & self.open) {
            let execution = scene.tally.trace.iter_mut().rfind(|execution| lanes::contains(execution.active, lane));
            let operands = execution.into_iter().flat_map(|execution| &mut execution.operands).zip(watched);
            for (operand, watched) in operands.filter(|(_, watched)| watched.is_result) {
                operand.values[lane] = value(watched, scene.registers, lane);
            }
        }
        self.open &= !lanes;
    }
}
