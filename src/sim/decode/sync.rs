//! Exchanges among lanes, barriers and mbarriers.

use super::{Decoder, Lowering};
use crate::ir::Operation;
use crate::isa::{Modifier, Opcode, op};
use crate::sim::exec::{Barrier, Collective, Exchange, Mbarrier, MbarrierAction, Vote};
use crate::sim::program::{Detail, ZERO};

pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    Some(match opcode.mnemonic() {
        op::SHFL | op::VOTE | op::MATCH | op::REDUX | op::ELECT | op::BAR_WARP => collective,
        op::ACTIVEMASK => |decoder, operation| {
            let result = decoder.output(operation)?;
            decoder.only(Detail::ActiveMask(result.slot))
        },
        op::BAR | op::BARRIER => barrier,
        op::BARRIER_CLUSTER if opcode.uses(Modifier::Arrive) => |decoder, _| decoder.only(Detail::ClusterArrive),
        op::BARRIER_CLUSTER => |decoder, _| decoder.only(Detail::ClusterWait),
        op::MBARRIER_INIT
        | op::MBARRIER_INVAL
        | op::MBARRIER_EXPECT_TX
        | op::MBARRIER_COMPLETE_TX
        | op::MBARRIER_ARRIVE
        | op::MBARRIER_ARRIVE_DROP
        | op::MBARRIER_TEST_WAIT
        | op::MBARRIER_TRY_WAIT
        | op::CP_ASYNC_MBARRIER_ARRIVE => mbarrier,
        _ => return None,
    })
}

fn collective(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let opcode = operation.opcode();
    let mut row = |name| Some(decoder.optional_input(operation, name)?.map(|input| input.slot));
    let (members, a, clamp) = (row("members")?, row("a")?.unwrap_or(ZERO), row("clamp")?);
    let lane = if opcode.is(op::SHFL) { row("lane")? } else { None };
    let high = if opcode.ty().bits() == 64 { a + 1 } else { ZERO };
    let exchange = Exchange::of(opcode)?;
    let outputs = if opcode.is(op::BAR_WARP) { Vec::new() } else { decoder.outputs(operation)? };
    let results = [0, 1].map(|at| outputs.get(at).map(|target| target.slot));
    let sources = [a, lane.unwrap_or(high), clamp.unwrap_or(ZERO)];
    decoder.only(Detail::Collective(Collective { opcode, exchange, members, sources, results }))
}

fn barrier(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let opcode = operation.opcode();
    let number = decoder.input(operation, "barrier")?.slot;
    let threads = decoder.optional_input(operation, "threads")?.map(|input| input.slot);
    let vote = match opcode.which(&[Modifier::Popc, Modifier::And, Modifier::Or]) {
        Some(kind) => {
            let kind = match kind {
                Modifier::And => Vote::All,
                Modifier::Or => Vote::Any,
                _ => Vote::Count,
            };
            Some((kind, decoder.output(operation)?.slot, decoder.input(operation, "c")?.slot))
        }
        None => None,
    };
    let is_aligned = opcode.is(op::BAR) || opcode.uses(Modifier::Aligned);
    decoder.only(Detail::Barrier(Barrier { number, threads, is_aligned, waits: !opcode.uses(Modifier::Arrive), vote }))
}

fn mbarrier(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, pointer) = (operation.opcode(), decoder.pointer(operation, "mbar")?);
    let mut row = |name| Some(decoder.optional_input(operation, name)?.map(|input| input.slot));
    let (count, bytes, parity) = (row("count")?, row("bytes")?, row("parity")?);
    let action = match opcode.mnemonic() {
        op::MBARRIER_INIT => MbarrierAction::Initialise { count: count? },
        op::MBARRIER_INVAL => MbarrierAction::Invalidate,
        op::MBARRIER_EXPECT_TX => MbarrierAction::Expect { bytes: bytes? },
        op::MBARRIER_COMPLETE_TX => MbarrierAction::Complete { bytes: bytes? },
        op::CP_ASYNC_MBARRIER_ARRIVE => MbarrierAction::ArriveAfterCopies { is_extra: !opcode.uses(Modifier::Noinc) },
        op::MBARRIER_TEST_WAIT | op::MBARRIER_TRY_WAIT => {
            // The low bit of a state is the parity of its phase.
            let parity = parity.or_else(|| Some(decoder.input(operation, "state")?.slot))?;
            MbarrierAction::Test { done: decoder.output(operation)?.slot, parity }
        }
        family => MbarrierAction::Arrive {
            state: decoder.output(operation)?,
            count: count.unwrap_or_else(|| decoder.number(1)),
            bytes: bytes.unwrap_or(ZERO),
            leaves: family == op::MBARRIER_ARRIVE_DROP,
        },
    };
    decoder.only(Detail::Mbarrier(Mbarrier { pointer, action }))
}
