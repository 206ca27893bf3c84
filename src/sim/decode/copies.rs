//! Bulk copies, TMA, tensor maps and cluster launch control.

use super::asynchronous::pending;
use super::operands::value;
use super::{Decoder, Lowering};
use crate::ir::{Operand, Operation};
use crate::isa::{Modifier, Opcode, op};
use crate::sim::exec::{BoxMode, BulkCopy, MapChange, MapField, Remote, TryCancel};
use crate::sim::program::{Detail, Kind, Pointer};
use crate::types::{MemorySpace, PtxType};

pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    Some(match opcode.mnemonic() {
        op::CP_ASYNC_BULK | op::CP_ASYNC_BULK_TENSOR | op::CP_REDUCE_ASYNC_BULK_TENSOR => bulk_copy,
        op::CP_REDUCE_ASYNC_BULK if opcode.uses(Modifier::BulkGroup) => bulk_copy,
        op::CP_ASYNC_BULK_COMMIT_GROUP => |decoder, _| decoder.only(Detail::CommitBulkGroup),
        op::CP_ASYNC_BULK_WAIT_GROUP => |decoder, operation| {
            let is_for_reads = operation.opcode().uses(Modifier::Read);
            decoder.only(Detail::WaitBulkGroups { pending: pending(operation)?, is_for_reads })
        },
        op::ST_BULK => |decoder, operation| {
            let clear = Detail::Clear(decoder.pointer(operation, "a")?, decoder.input(operation, "size")?);
            decoder.only(clear)
        },
        op::TENSORMAP_REPLACE => replace_field,
        op::TENSORMAP_CP_FENCEPROXY => |decoder, operation| {
            let (to, from) = (decoder.pointer(operation, "dst")?, decoder.pointer(operation, "src")?);
            decoder.converge();
            decoder.only(Detail::MapChange(MapChange::Copy { to, from }))
        },
        op::CLUSTERLAUNCHCONTROL_TRY_CANCEL => |decoder, operation| {
            let (response, mbarrier) = (decoder.pointer(operation, "response")?, decoder.pointer(operation, "mbar")?);
            decoder.program.cancels = true;
            let tells_all = operation.opcode().uses(Modifier::MulticastAll);
            decoder.only(Detail::TryCancel(TryCancel { response, mbarrier, tells_all }))
        },
        op::CLUSTERLAUNCHCONTROL_QUERY_CANCEL => query_cancel,
        _ => return None,
    })
}

fn bulk_copy(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let opcode = operation.opcode();
    let [near, far] = if operation.operand("mbar").is_some() { ["dst", "src"] } else { ["src", "dst"] };
    let mut row = |name| Some(decoder.optional_input(operation, name)?.map(|input| input.slot));
    let (multicast, ignored, mask) = (row("blocks")?, row("left")?.zip(row("right")?).map(Into::into), row("bytes")?);
    let remote = match operation.operand("map").map(Operand::elements) {
        Some([map, coordinates @ ..]) => {
            let base = value(decoder.source(map, PtxType::B64)?, PtxType::B64);
            let coordinates = coordinates.iter().flat_map(Operand::elements).map(|it| decoder.source(it, PtxType::S32));
            let (coordinates, offsets): (Vec<_>, _) =
                (coordinates.collect::<Option<_>>()?, decoder.input_rows(operation, "offsets").unwrap_or_default());
            decoder.operands.control.extend(coordinates.iter().chain(&offsets).chain(&[base.slot, base.slot + 1]));
            let mode = match opcode.which(&[
                Modifier::Gather4,
                Modifier::Scatter4,
                Modifier::Im2col,
                Modifier::Im2colNoOffs,
            ]) {
                Some(Modifier::Gather4 | Modifier::Scatter4) => BoxMode::FourRows,
                Some(_) => BoxMode::Im2col,
                None => BoxMode::Tile,
            };
            Remote::Box { map: Pointer { base, offset: 0, space: MemorySpace::Generic }, mode, coordinates, offsets }
        }
        _ => Remote::Range {
            pointer: decoder.pointer(operation, far)?,
            size: decoder.input(operation, "size")?.slot,
            ignored,
            mask,
        },
    };
    let mbarrier = match operation.operand("mbar") {
        Some(operand) => Some(decoder.address(operand, MemorySpace::SharedCluster)?),
        None => None,
    };
    let tile = decoder.pointer(operation, near)?;
    decoder.program.communicates |= opcode.is_any(&[op::CP_REDUCE_ASYNC_BULK, op::CP_REDUCE_ASYNC_BULK_TENSOR]);
    decoder.only(Detail::BulkCopy(BulkCopy { opcode, tile, remote, mbarrier, multicast }))
}

fn replace_field(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (_, field) = MapField::NAMED.into_iter().find(|(name, _)| operation.opcode().uses(*name))?;
    let index = operation.operand("dimension").and_then(Operand::integer).unwrap_or(0) as usize;
    let (map, value) = (decoder.pointer(operation, "map")?, decoder.input(operation, "value")?);
    decoder.only(Detail::MapChange(MapChange::Field { map, field, index, value }))
}

fn query_cancel(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let words = [Modifier::FirstCtaidX, Modifier::FirstCtaidY, Modifier::FirstCtaidZ, Modifier::IsCanceled];
    let first = words.iter().position(|&word| operation.opcode().uses(word)).unwrap_or(0);
    let response = decoder.input(operation, "response")?.slot;
    for (word, target) in (first..).zip(decoder.outputs(operation)?) {
        // A predicate is 0 or 1, whatever the response holds.
        let unused = if target.bits == 1 { 31 } else { 0 };
        decoder.emit(Kind::Field, target.slot, [response + word, unused, unused]);
    }
    Some(())
}
