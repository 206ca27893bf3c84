//! The wording of the race check's faults.

use super::access::{Accessor, Hazard, Record, Use};
use crate::lanes;
use crate::sim::fault::{Fault, FaultKind};
use crate::sim::memory::TMEM_COLUMNS;
use crate::sim::observers::Scene;
use crate::sim::program::Detail;
use crate::text::quoted;

/// A fault whose message says that the lane `does` something at `offset`, and then `why` that is wrong.
#[cold]
pub(super) fn at_cell(
    scene: &Scene,
    kind: FaultKind,
    (who, lane, offset): (&Accessor, usize, u32),
    does: &str,
    why: &str,
) -> Box<Fault> {
    let machine = scene.machine;
    let address = offset % machine.shared_stride;
    let region = machine.shared.nearest(address).filter(|_| address < machine.tmem_start);
    let cell = address.saturating_sub(machine.tmem_start) / 4;
    let place = match region {
        Some(region) => format!("byte {} of {}", address - region.start, quoted(&region.name)),
        None => format!("lane {}, column {} of tensor memory", cell / TMEM_COLUMNS, cell % TMEM_COLUMNS),
    };
    let mut fault = scene.fault(kind, who.lane(lane), format!("{does} {place}, {why}"));
    fault.address = Some(region.map_or((cell / TMEM_COLUMNS) << 16 | (cell % TMEM_COLUMNS), |_| address).into());
    fault.buffer = region.map(|region| region.name.clone());
    fault
}

/// A `.relaxed` instruction that would otherwise have ordered two accesses.
#[derive(Clone, Copy)]
pub(super) enum Relaxed {
    Arrival(u32),
    Wait(u32),
}

#[cold]
pub(super) fn race(
    scene: &Scene,
    who: &Accessor,
    verb: &str,
    (hazard, lane, offset): (Hazard, usize, u32),
    relaxed: Option<Relaxed>,
) -> Box<Fault> {
    let (machine, Hazard::Unfinished(other) | Hazard::Unordered(other)) = (scene.machine, &hazard);
    let (line, warp, reads) =
        (machine.program.line(other.pc), other.owner as usize, matches!(other.used, Use::Read | Use::StrongRead));
    let (conflict, remedy) = if let Hazard::Unfinished(_) = hazard {
        let does = if reads { "reading" } else { "writing" };
        (format!("the asynchronous instruction at line {line} may still be {does}"), ": wait for it first".to_owned())
    } else {
        let (does, thread) = (if reads { "reads" } else { "writes" }, scene.thread(warp, lanes::first(other.lanes)));
        let barrier = if warp == who.warp { "`bar.warp.sync` or other barrier" } else { "barrier" };
        (format!("{thread} {does} at line {line}"), format!(", with no {barrier} between them"))
    };
    let remedy = match relaxed {
        None => remedy,
        Some(Relaxed::Arrival(pc)) => format!(
            "; the arrival at line {} is `.relaxed` and orders no memory: make it `.release`, or put a `fence` before it",
            machine.program.line(pc)
        ),
        Some(Relaxed::Wait(pc)) => {
            let is_tcgen05 = matches!(machine.program.any_detail(who.pc), Some(Detail::Tcgen05(_)));
            let fix = if is_tcgen05 {
                "put `tcgen05.fence::after_thread_sync`"
            } else {
                "make it `.acquire`, or put a `fence`"
            };
            format!(
                "; the wait at line {} is `.relaxed` and orders no memory: {fix} after it",
                machine.program.line(pc)
            )
        }
    };
    let why = format!("which {conflict}{remedy}");
    Box::new(Fault { other_line: Some(line), ..*at_cell(scene, FaultKind::Race, (who, lane, offset), verb, &why) })
}

#[cold]
pub(super) fn missing_proxy_fence(scene: &Scene, who: &Accessor, (write, offset): (Record, u32)) -> Box<Fault> {
    let (line, thread) =
        (scene.machine.program.line(write.pc), scene.thread(write.owner as usize, lanes::first(write.lanes)));
    let why = format!(
        "which {thread} writes at line {line}; this instruction reads through the async proxy, which may not see that: \
         put `fence.proxy.async` after the write, and before the barrier that follows it"
    );
    Box::new(Fault { other_line: Some(line), ..*at_cell(scene, FaultKind::Race, (who, 0, offset), "reads", &why) })
}
