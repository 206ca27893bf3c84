//! The wording of the race check's faults.

use super::access::{Accessor, Cell, Flaw, Hazard, Use};
use crate::isa::{Proxy, Scope};
use crate::lanes;
use crate::names::variable_name;
use crate::sim::event::Fence;
use crate::sim::exec::Tcgen05;
use crate::sim::fault::{Fault, FaultKind};
use crate::sim::memory::TMEM_COLUMNS;
use crate::sim::observers::Scene;
use crate::sim::program::{Detail, Program};
use crate::text::quoted;

const DEVICE_FENCE: &str = "`fence.acq_rel.gpu` (`__threadfence()`)";

/// A fault whose message says that the lane `does` something at a cell, and then `why` that is wrong.
#[cold]
pub(super) fn at_cell(
    scene: &Scene,
    kind: FaultKind,
    (who, lane, cell): (&Accessor, usize, Cell),
    does: &str,
    why: &str,
) -> Box<Fault> {
    let machine = scene.machine;
    let (address, variable) = match cell {
        Cell::Global(address) => (address, machine.global.nearest(address).map(|(it, offset)| (&it.name, offset))),
        Cell::Shared(offset) => match offset % machine.shared_stride {
            at if at < machine.tmem_start => {
                (at.into(), machine.shared.nearest(at).map(|it| (&it.name, (at - it.start).into())))
            }
            at => {
                let cell = (at - machine.tmem_start) / 4;
                (((cell / TMEM_COLUMNS) << 16 | (cell % TMEM_COLUMNS)).into(), None)
            }
        },
    };
    let place = match variable {
        Some((name, offset)) => format!("byte {offset} of {}", quoted(&variable_name(name))),
        None => format!("lane {}, column {} of tensor memory", address >> 16, address & 0xffff),
    };
    let mut fault = scene.fault(kind, who.lane(lane), format!("{does} {place}, {why}"));
    (fault.address, fault.buffer) = (Some(address), variable.map(|(name, _)| name.clone()));
    fault
}

/// What came near to ordering two accesses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NearMiss {
    RelaxedArrival(u32),
    RelaxedWait(u32),
    /// A flag has told of the earlier access, but no fence follows its read.
    UnfencedFlag,
    /// The hardware does order them.
    InPractice,
}

#[cold]
pub(super) fn hazard(scene: &Scene, who: &Accessor, verb: &str, hazard: &Hazard, near: Option<NearMiss>) -> Box<Fault> {
    let (program, geometry, other) = (&scene.machine.program, &scene.machine.geometry, &hazard.other);
    let (line, warp, lane) = (program.line(other.pc), other.owner as usize, lanes::first(other.lanes));
    let [does, doing] = if other.used == Use::Read { ["reads", "reading"] } else { ["writes", "writing"] };
    let conflict = match hazard.cluster {
        cluster if hazard.flaw == Flaw::Unfinished || warp >= geometry.warps_per_cluster() => {
            let block =
                cluster.map_or_else(String::new, |it| format!(" of block {:?}", geometry.block_index(it.into(), 0)));
            let verb = if hazard.flaw == Flaw::Unfinished { format!("may still be {doing}") } else { does.to_owned() };
            format!("the asynchronous instruction at line {line}{block} {verb}")
        }
        Some(cluster) => {
            let block = geometry.block_index(cluster.into(), warp / geometry.warps_per_block);
            format!("thread {:?} of block {block:?} {does} at line {line}", geometry.thread_index(warp, lane))
        }
        None => format!("{} {does} at line {line}", scene.thread(warp, lane)),
    };
    let why = format!(
        "which {conflict}{}",
        near.map_or_else(|| remedy(scene, who, hazard), |it| near_remedy(program, who, hazard, it))
    );
    let fault = at_cell(scene, FaultKind::Race, (who, hazard.lane, hazard.cell), verb, &why);
    Box::new(Fault { other_line: Some(line), ..*fault })
}

fn remedy(scene: &Scene, who: &Accessor, &Hazard { flaw, other, cluster, cell, .. }: &Hazard) -> String {
    let (program, warps) = (&scene.machine.program, scene.machine.geometry.warps_per_block);
    let barrier = match other.owner as usize {
        warp if warp == who.warp => "`bar.warp.sync` (`__syncwarp()`) or barrier of the block (`__syncthreads()`)",
        warp if warp / warps == who.warp / warps => "barrier (`__syncthreads()`)",
        _ => "cluster barrier",
    };
    match flaw {
        Flaw::Unproxied => "; this instruction reads through the async proxy, which may not see that: put \
                            `fence.proxy.async` after the write, and before the barrier or flag that follows it"
            .to_owned(),
        Flaw::StaleMap => "; TMA may still have the old tensor map: put `fence.proxy.tensormap::generic.acquire` before this copy, in its own block".to_owned(),
Flaw::NotCoherent => "; an `.nc` load may not see what its own kernel writes: make it a plain one, as by taking \
                              away `__ldg` or `__restrict__`"
            .to_owned(),
        Flaw::Overwritten => format!(
            "; if the flag that this block waited for comes after that read, a GPU keeps the order, but the ISA \
             requires {DEVICE_FENCE} before its store and after its load"
        ),
        Flaw::Volatile => {
            let fix = if cluster.is_some() { format!("flag with {DEVICE_FENCE} on each side") } else { barrier.to_owned() };
            format!("; volatile accesses order nothing, so the value depends on timing: put a {fix} between them")
        }
        Flaw::Unfinished if cluster.is_none() || program.has_flags => {
            let writes_out = matches!(cell, Cell::Global(_)) && other.used != Use::Read;
            let wait = if writes_out { ", by `cp.async.bulk.wait_group` without `.read`" } else { "" };
            let flag = if cluster.is_some() { ", and release and acquire a flag" } else { "" };
            format!(": wait for it first{wait}{flag}")
        }
        _ if who.strength.is_strong() && other.strength.is_strong() => {
            "; the scope of one does not include the other's block: widen it to `.gpu`, as in `atomicAdd` without `_block`".to_owned()
        }
        _ if cluster.is_none() => format!(", with no {barrier} between them"),
        _ if !program.has_flags => {
            "; blocks run in no fixed order: use atomics, give each block elements of its own, or launch twice".to_owned()
        }
        _ => {
            let narrow = narrow_order(program).map_or_else(String::new, |line| format!(", and the scope at line {line} is narrower"));
            format!("; a flag orders two blocks only with {DEVICE_FENCE} before its store and after its load{narrow}")
        }
    }
}

/// The line of a fence, a release or an acquire that does not reach other clusters.
fn narrow_order(program: &Program) -> Option<u32> {
    let is_narrow = |&pc: &u32| {
        let order = match program.any_detail(pc) {
            Some(Detail::Fence(Fence::Memory(order, _))) => *order,
            None | Some(Detail::Atomic(_)) => program.site(pc).order,
            _ => return false,
        };
        (order.acquires || order.releases) && order.proxy == Proxy::Generic && order.scope < Some(Scope::Gpu)
    };
    (0..program.ops.len() as u32).find(is_narrow).map(|pc| program.line(pc))
}

fn near_remedy(program: &Program, who: &Accessor, hazard: &Hazard, near: NearMiss) -> String {
    match near {
        NearMiss::RelaxedArrival(pc) => format!(
            "; the arrival at line {} is `.relaxed` and orders no memory: make it `.release`, or put a `fence` before it",
            program.line(pc)
        ),
        NearMiss::RelaxedWait(pc) => {
            let is_tcgen05 = matches!(program.any_detail(who.pc), Some(Detail::Tcgen05(_)));
            let fix = if is_tcgen05 {
                "put `tcgen05.fence::after_thread_sync`"
            } else {
                "make it `.acquire`, or put a `fence`"
            };
            format!("; the wait at line {} is `.relaxed` and orders no memory: {fix} after it", program.line(pc))
        }
        NearMiss::UnfencedFlag => {
            let fence = if hazard.cluster.is_some() { DEVICE_FENCE } else { "a `fence` whose scope has both threads" };
            format!("; the load of the flag between them orders nothing: make it `.acquire`, or put {fence} after it")
        }
        NearMiss::InPractice
            if matches!(program.any_detail(hazard.other.pc), Some(Detail::Tcgen05(Tcgen05::Move(_)))) =>
        {
            "; its values have been used, so on a GPU it is over, but the ISA requires `tcgen05.wait::ld`".to_owned()
        }
        NearMiss::InPractice => {
            "; the arrival or fence between them has the scope `.cta`, which does not reach another \
                                 block: make it `.release.cluster`"
                .to_owned()
        }
    }
}
