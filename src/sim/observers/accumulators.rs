//! Finds the use of an accumulator that a `wgmma` may still be writing, and warns of a missing `wgmma.fence`.

use rustc_hash::FxHashMap;

use super::{Observer, Scene};
use crate::isa::Queue;
use crate::lanes::{self, Slot};
use crate::sim::event::{Event, Fence, QueueId};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::machine::Machine;
use crate::sim::program::Probe;

#[derive(Clone, Default)]
struct Warp {
    committed: usize,
    finished: usize,
    /// For each row: how many groups must finish before it may be used, and the operation that writes it.
    rows: Vec<(usize, u32)>,
    has_fenced: bool,
    /// The rows that were used since its last `wgmma.fence`, and where.
    unfenced: FxHashMap<Slot, u32>,
}

struct Accumulators(Vec<Warp>);

pub(super) fn attach(machine: &Machine) -> Option<Box<dyn Observer>> {
    (machine.options.checks && machine.program.queues.contains(&Queue::Wgmma))
        .then(|| Box::new(Accumulators(vec![Warp::default(); machine.geometry.warps_per_cluster()])) as _)
}

impl Observer for Accumulators {
    fn observe(&mut self, event: &Event, scene: &mut Scene) -> Step {
        let (warp, own) = (&mut self.0[scene.origin.warp], QueueId::new(Queue::Wgmma, scene.origin.warp));
        match *event {
            Event::Start => self.0.fill(Warp::default()),
            Event::Fence { fence: Fence::Wgmma, .. } => {
                warp.has_fenced = true;
                warp.unfenced.clear();
            }
            Event::Accumulate(rows) => {
                if !warp.has_fenced {
                    scene.warn("the ISA requires a `wgmma.fence` before a warp's first `wgmma`, and there is none");
                } else if !warp.unfenced.is_empty()
                    && let Some(&pc) = rows.iter().find_map(|slot| warp.unfenced.get(slot))
                {
                    let line = scene.machine.program.line(pc);
                    scene.warn(&format!("line {line} uses the accumulator, so the ISA requires a `wgmma.fence` between it and this `wgmma`"));
                }
                warp.rows.resize(scene.registers.len(), (0, 0));
                rows.iter().for_each(|&slot| warp.rows[slot] = (warp.committed + 1, scene.origin.pc));
            }
            Event::Commit(queue) if queue == own => warp.committed += 1,
            Event::Wait { queue, groups, .. } if queue == own => warp.finished = warp.finished.max(groups),
            // Compilers copy accumulators that are in flight, knowing that both names get one register.
            Event::Probe(&Probe::CopiesAccumulator { to, from }, _) if !warp.rows.is_empty() => {
                warp.rows[to] = warp.rows[from]
            }
            Event::Probe(Probe::UsesAccumulators { rows, is_move }, lanes) => {
                // Compilers put the moves that set up an accumulator behind its fence.
                warp.unfenced.extend(rows.iter().filter(|_| !is_move).map(|&slot| (slot, scene.origin.pc)));
                if let Some(&(_, pc)) =
                    rows.iter().filter_map(|&slot| warp.rows.get(slot)).find(|(group, _)| *group > warp.finished)
                {
                    let line = scene.machine.program.line(pc);
                    let message = format!(
                        "uses an accumulator that the `wgmma` at line {line} may still be writing: wait for it first"
                    );
                    let mut fault = scene.fault(FaultKind::Race, lanes::first(lanes), message);
                    fault.other_line = Some(line);
                    return Err(fault);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
