//! Exchanges among lanes, barriers and mbarriers.

use super::{Decoder, Lowering};
use crate::ir::Operation;
use crate::isa::Opcode;
use crate::sim::exec::{Barrier, Collective, Exchange, Mbarrier, MbarrierAction, Vote};
use crate::sim::program::{Detail, ZERO};

pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    Some(match opcode.family() {
        "shfl" | "vote" | "match" | "redux" | "elect" | "bar.warp" => collective,
        "activemask" => |decoder, operation| {
            let result = decoder.output(operation)?;
            decoder.only(Detail::ActiveMask(result.slot))
        },
        "bar" | "barrier" => barrier,
        "barrier.cluster" if opcode.has("arrive") => |decoder, _| decoder.only(Detail::ClusterArrive),
        "barrier.cluster" => |decoder, _| decoder.only(Detail::ClusterWait),
        "mbarrier.init"
        | "mbarrier.inval"
        | "mbarrier.expect_tx"
        | "mbarrier.complete_tx"
        | "mbarrier.arrive"
        | "mbarrier.arrive_drop"
        | "mbarrier.test_wait"
        | "mbarrier.try_wait"
        | "cp.async.mbarrier.arrive" => mbarrier,
        _ => return None,
    })
}

fn collective(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let opcode = operation.opcode();
    let mut row = |name| Some(decoder.optional_input(operation, name)?.map(|input| input.slot));
    let (members, a, clamp) = (row("members")?, row("a")?.unwrap_or(ZERO), row("clamp")?);
    let lane = if opcode.family() == "shfl" { row("lane")? } else { None };
    let high = if opcode.ty().bits() == 64 { a + 1 } else { ZERO };
    let exchange = Exchange::of(opcode)?;
    let outputs = if opcode.family() == "bar.warp" { Vec::new() } else { decoder.outputs(operation)? };
    let results = [0, 1].map(|at| outputs.get(at).map(|target| target.slot));
    let sources = [a, lane.unwrap_or(high), clamp.unwrap_or(ZERO)];
    decoder.only(Detail::Collective(Collective { opcode, exchange, members, sources, results }))
}

fn barrier(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let opcode = operation.opcode();
    let number = decoder.input(operation, "barrier")?.slot;
    let threads = decoder.optional_input(operation, "threads")?.map(|input| input.slot);
    let vote = match opcode.which(&["popc", "and", "or"]) {
        Some(word) => {
            let kind = [("and", Vote::All), ("or", Vote::Any)].into_iter().find(|(name, _)| *name == word);
            let kind = kind.map_or(Vote::Count, |(_, kind)| kind);
            Some((kind, decoder.output(operation)?.slot, decoder.input(operation, "c")?.slot))
        }
        None => None,
    };
    decoder.only(Detail::Barrier(Barrier { number, threads, waits: !opcode.has("arrive"), vote }))
}

fn mbarrier(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, pointer) = (operation.opcode(), decoder.pointer(operation, "mbar")?);
    let mut row = |name| Some(decoder.optional_input(operation, name)?.map(|input| input.slot));
    let (count, bytes, parity) = (row("count")?, row("bytes")?, row("parity")?);
    let action = match opcode.family() {
        "mbarrier.init" => MbarrierAction::Initialise { count: count? },
        "mbarrier.inval" => MbarrierAction::Invalidate,
        "mbarrier.expect_tx" => MbarrierAction::Expect { bytes: bytes? },
        "mbarrier.complete_tx" => MbarrierAction::Complete { bytes: bytes? },
        "cp.async.mbarrier.arrive" => MbarrierAction::ArriveAfterCopies { is_extra: !opcode.has("noinc") },
        "mbarrier.test_wait" | "mbarrier.try_wait" => {
            // The low bit of a state is the parity of its phase.
            let parity = parity.or_else(|| Some(decoder.input(operation, "state")?.slot))?;
            MbarrierAction::Test { done: decoder.output(operation)?.slot, parity }
        }
        family => MbarrierAction::Arrive {
            state: decoder.output(operation)?,
            count: count.unwrap_or_else(|| decoder.number(1)),
            bytes: bytes.unwrap_or(ZERO),
            leaves: family == "mbarrier.arrive_drop",
        },
    };
    decoder.only(Detail::Mbarrier(Mbarrier { pointer, action }))
}
