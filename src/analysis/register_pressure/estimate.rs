//! From a function's demand to the number that ptxas settles on.
//!
//! ptxas hoists loads and unrolls loops for as long as that costs no resident block. So it uses what the eager order
//! wants if that is little, and otherwise stops somewhere below the next step of occupancy.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::demand::{Demand, demand};
use crate::analysis::occupancy::{BlockResources, analyze_occupancy};
use crate::arch::{MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, SmVersion};
use crate::ir::{DirectiveKind, PtxFunction, PtxModule, reachable};
use crate::isa::op;

/// The stack pointer, the two that ptxas counts beyond the highest it uses, and a temporary.
const RESERVED: u32 = 4;
/// The count is the highest register's number and so many more.
const BEYOND_HIGHEST: u32 = 3;
/// The accumulators of `wgmma` start at this register.
const FIRST_ACCUMULATOR: u32 = 24;
/// Pairs and vectors must be aligned, which leaves about one register in so many empty, and the count even.
const REGISTERS_PER_GAP: u32 = 8;
/// It stops about so far past halfway to the next step of occupancy.
const PAST_HALFWAY: u32 = 2;
/// Without launch bounds, ptxas behaves as if a block had one warp for each scheduler.
const ASSUMED_THREADS: u32 = 128;
/// ptxas raises a lower `.maxnreg` to this, and a debug build has as many.
const LOWEST_LIMIT: u32 = 24;
/// The registers needed, in eighths of the limit, from which on some kernels spill, and nearly all do.
const SOME_SPILL: u32 = 7;
const MOST_SPILL: u32 = 10;

/// Whether ptxas will have to spill, as far as the estimate can tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SpillRisk {
    /// The live values fit with room to spare.
    #[default]
    Unlikely,
    /// They are closer to the limit than the estimate's error.
    Possible,
    /// They are well beyond it.
    Likely,
}

pub(super) struct Estimate {
    pub(super) registers: u32,
    pub(super) needed: u32,
    pub(super) limit: u32,
    pub(super) limit_set_by: Option<String>,
    pub(super) spills: SpillRisk,
}

pub(super) fn estimate(module: &PtxModule, function: &PtxFunction, chip: SmVersion) -> Estimate {
    let mut callees = FxHashMap::default();
    for callee in reachable(&module.functions_by_name(), function)[1..].iter().rev().filter(|it| it.is_defined) {
        callees.insert(callee.name.as_str(), demand(callee, chip, &callees).least);
    }
    let Demand { least, eager, highest } = demand(function, chip, &callees);
    let (limit, limit_set_by) = limit(function, chip);
    // A lone value fits beside the stack pointer.
    let needed = if eager <= 1 { RESERVED } else { least + RESERVED };
    let gaps = (eager + REGISTERS_PER_GAP / 2) / REGISTERS_PER_GAP;
    let wanted = eager + gaps + RESERVED + u32::from(chip.figures().generation.loads_arguments);
    let wanted = match eager {
        _ if module.target_options.iter().any(|option| option == "debug") => wanted.max(LOWEST_LIMIT),
        ..=1 => RESERVED,
        _ => highest.map_or(wanted, |highest| highest + BEYOND_HIGHEST).next_multiple_of(2),
    };

    let threads = bounded_threads(function);
    let shared = threads.map_or(0, |_| module.static_shared_bytes(function));
    let free_up_to = |registers, shared| {
        let block = BlockResources::new(threads.unwrap_or(ASSUMED_THREADS), registers, shared);
        analyze_occupancy(chip, block).headroom.map_or(limit, |most| most.block.registers)
    };
    let from = needed.max(free_up_to(1, 0));
    let step = free_up_to(needed, shared).max(from);
    // Beside an asynchronous MMA there is no latency worth hiding with registers.
    let multiplies = function.operations().filter(|it| it.opcode().is_any(&[op::WGMMA_MMA_ASYNC, op::TCGEN05_MMA]));
    let settled = match multiplies.map(|it| it.operands()[0].elements().len() as u32).max() {
        Some(accumulators @ 2..) => needed.max(FIRST_ACCUMULATOR + accumulators - 1 + BEYOND_HIGHEST),
        Some(_) => wanted.min(from).max(needed),
        None => wanted.min(step).min(from.midpoint(step) + PAST_HALFWAY),
    };

    // A kernel that moves registers between its warps starts with all that it may have.
    let moved = function.operations().filter(|operation| operation.opcode().is(op::SETMAXNREG));
    let most_moved = moved.filter_map(|operation| operation.operands().first()?.integer()).max();
    let most_moved =
        most_moved.filter(|_| limit_set_by.is_some() || function.directive(DirectiveKind::MaxRegisters).is_some());
    let room = most_moved.map_or(limit, |most| limit.max(most as u32));
    let spills = match u64::from(needed) * 8 / u64::from(room) {
        eighths if eighths >= MOST_SPILL.into() => SpillRisk::Likely,
        eighths if eighths >= SOME_SPILL.into() => SpillRisk::Possible,
        _ => SpillRisk::Unlikely,
    };
    let registers = if most_moved.is_some() { limit } else { settled.min(limit) };
    Estimate { registers, needed, limit, limit_set_by, spills }
}

/// The largest block that the launch bounds allow, if there are any.
pub(crate) fn bounded_threads(function: &PtxFunction) -> Option<u32> {
    let extents = function.extents(DirectiveKind::RequiredThreads).or(function.extents(DirectiveKind::MaxThreads))?;
    Some(extents.into_iter().fold(1, u32::saturating_mul))
        .filter(|threads| (1..=MAX_THREADS_PER_BLOCK).contains(threads))
}

/// The most registers that ptxas gives a thread, and the directives that say so.
fn limit(function: &PtxFunction, chip: SmVersion) -> (u32, Option<String>) {
    let number = |kind| function.directive(kind).and_then(<[u32]>::first).copied();
    let by_directive =
        number(DirectiveKind::MaxRegisters).map(|most| (most.max(LOWEST_LIMIT), format!(".maxnreg {most}")));
    let by_threads = bounded_threads(function).and_then(|threads| {
        let kind = if number(DirectiveKind::RequiredThreads).is_some() { ".reqntid" } else { ".maxntid" };
        let fitting = |blocks| {
            let fits = |&registers: &u32| {
                analyze_occupancy(chip, BlockResources::new(threads, registers, 0)).blocks_per_sm >= blocks
            };
            (LOWEST_LIMIT..=256).rev().step_by(8).map(|registers| registers.min(MAX_REGISTERS_PER_THREAD)).find(fits)
        };
        // ptxas ignores a number of blocks that cannot fit, and lets `.maxnreg` overrule the size of a block alone.
        let blocks = number(DirectiveKind::MinBlocksPerSm);
        let by_blocks =
            blocks.and_then(|blocks| Some((fitting(blocks)?, format!("{kind} {threads} .minnctapersm {blocks}"))));
        by_blocks.or_else(|| Some((fitting(1).filter(|_| by_directive.is_none())?, format!("{kind} {threads}"))))
    });
    let lowest = by_directive.into_iter().chain(by_threads).min().filter(|(most, _)| *most < MAX_REGISTERS_PER_THREAD);
    lowest.map_or((MAX_REGISTERS_PER_THREAD, None), |(most, why)| (most, Some(why)))
}
