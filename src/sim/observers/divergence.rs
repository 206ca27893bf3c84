//! Finds threads that meet at an aligned barrier by different instructions.
//!
//! Within a warp that is a fault. Whole warps do it in shipped kernels, since the hardware only counts them, so that is a
//! warning. A barrier with a count of threads is meant for warps with different roles.

use rustc_hash::FxHashMap;

use super::{Observer, Scene};
use crate::lanes;
use crate::sim::event::{Barrier, Event, Origin};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::machine::Machine;
use crate::sim::program::Detail;

/// For each barrier, the last warp that has reached its current phase by an aligned instruction, with a lane.
#[derive(Default)]
struct Divergence(FxHashMap<Barrier, (Origin, usize)>);

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    let has_barrier = machine.program.details.iter().any(|detail| matches!(detail, Detail::Barrier(_)));
    (machine.options.checks && has_barrier).then(|| Box::<Divergence>::default() as _)
}

impl Observer for Divergence {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        match *event {
            Event::Start => self.0.clear(),
            Event::Release { barrier, .. } => _ = self.0.remove(&barrier),
            Event::Reach { barrier, lanes } => return self.reach(barrier, lanes::first(lanes), scene),
            _ => {}
        }
        Ok(())
    }
}

impl Divergence {
    fn reach(&mut self, barrier: Barrier, lane: usize, scene: &mut Scene) -> Step {
        let (program, own) = (&scene.machine.program, scene.origin);
        let Detail::Barrier(instruction) = program.detail(own.pc) else { return Ok(()) };
        let before = if instruction.is_aligned { self.0.insert(barrier, (own, lane)) } else { None };
        let Some((other, other_lane)) = before.filter(|(other, _)| other.pc != own.pc) else { return Ok(()) };
        let (line, thread) = (program.line(other.pc), scene.thread(other.warp, other_lane));
        // A warp that arrives without waiting may come again in the same phase, with the same lanes.
        if other.warp == own.warp && other_lane != lane {
            let message = format!(
                "waits at a barrier here, while {thread} of the same warp waits at line {line}; an aligned barrier needs \
                 all lanes at one instruction: move it out of the branch, or use `barrier.sync`"
            );
            let mut fault = scene.fault(FaultKind::DivergentBarrier, lane, message);
            fault.other_line = Some(line);
            return Err(fault);
        } else if instruction.threads.is_none() {
            scene.warn(&format!(
                "{} waits at this barrier while {thread} waits at line {line}; the ISA leaves that undefined for an \
                 aligned barrier, though GPUs let them meet: move it out of the branch, or use `barrier.sync`",
                scene.thread(own.warp, lane)
            ));
        }
        Ok(())
    }
}
