//! The wording of the race check's faults.

use super::access::{Accessor, Hazard, Role, Use};
use crate::lanes;
use crate::sim::fault::{Fault, FaultKind};
use crate::sim::memory::TMEM_COLUMNS;
use crate::sim::observers::Scene;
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
    let lane = if let Role::Agent { lane, .. } = who.role { lane } else { lane };
    let mut fault = scene.fault(kind, lane, format!("{does} {place}, {why}"));
    fault.address = Some(region.map_or((cell / TMEM_COLUMNS) << 16 | (cell % TMEM_COLUMNS), |_| address).into());
    fault.buffer = region.map(|region| region.name.clone());
    fault
}

#[cold]
pub(super) fn race(
    scene: &Scene,
    who: &Accessor,
    verb: &str,
    (hazard, lane, offset): (Hazard, usize, u32),
) -> Box<Fault> {
    let geometry = &scene.machine.geometry;
    let (Hazard::Unfinished(other) | Hazard::Unordered(other)) = &hazard;
    let (line, warp, reads) =
        (scene.machine.program.line(other.pc), other.owner as usize, matches!(other.used, Use::Read | Use::StrongRead));
    let why = if let Hazard::Unfinished(_) = hazard {
        let does = if reads { "reading" } else { "writing" };
        format!("which the asynchronous instruction at line {line} may still be {does}: wait for it first")
    } else {
        let (does, rank) = (if reads { "reads" } else { "writes" }, warp / geometry.warps_per_block);
        let mut thread = format!("thread {:?}", geometry.thread_index(warp, lanes::first(other.lanes)));
        if rank != who.warp / geometry.warps_per_block {
            thread += &format!(" of block {:?}", geometry.block_index(scene.cluster, rank));
        }
        let remedy = if warp == who.warp { "`bar.warp.sync` or other barrier" } else { "barrier" };
        format!("which {thread} {does} at line {line}, with no {remedy} between them")
    };
    Box::new(Fault { other_line: Some(line), ..*at_cell(scene, FaultKind::Race, (who, lane, offset), verb, &why) })
}
