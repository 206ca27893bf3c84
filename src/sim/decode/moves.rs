//! `mov` of vectors, and conversions of addresses.

use super::{Decoder, Lowering};
use crate::ir::{Operation, SpecialReg};
use crate::isa::{Modifier, Opcode, op};
use crate::lanes::Slot;
use crate::sim::memory::{FIRST_GLOBAL_WINDOW, LOCAL_WINDOW, PARAMETER_WINDOW, RANK_SHIFT, identity, window_of};
use crate::sim::program::{Kind, ZERO};
use crate::types::MemorySpace;

pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    let is_wide = opcode.operands().get(1).is_some_and(|spec| spec.ty().bits() == 64);
    Some(match opcode.mnemonic() {
        op::MOV => vector_move,
        op::CVTA if is_wide => convert_address,
        op::ISSPACEP if is_wide => test_space,
        op::MAPA if is_wide || opcode.space() != MemorySpace::Generic => map_address,
        op::GETCTARANK => |decoder, operation| {
            let (result, address) = (decoder.output(operation)?.slot, decoder.input(operation, "a")?.slot);
            decoder.emit(Kind::Field, result, [address, 0, RANK_SHIFT as usize]);
            Some(())
        },
        op::MBARRIER_PENDING_COUNT => |decoder, operation| {
            let (count, state) = (decoder.output(operation)?, decoder.input(operation, "state")?);
            decoder.emit(Kind::Move, count.slot, [state.slot + 1]);
            Some(())
        },
        _ => return None,
    })
}

fn vector_move(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let [to, from] = operation.opcode().operands() else { return None };
    let elements = decoder.sources(&operation.operands()[1], from.ty())?;
    let (mut rows, targets) = (decoder.pack(&elements, from.ty().bits()), decoder.outputs(operation)?);
    let is_overwritten =
        |row: &Slot| targets.iter().any(|it| (it.slot..it.slot + it.bits.div_ceil(32) as usize).contains(row));
    if rows.iter().any(is_overwritten) {
        rows = rows.into_iter().map(|row| decoder.computed(Kind::Move, [row])).collect();
    }
    let bits = to.ty().bits();
    for (index, target) in targets.into_iter().enumerate() {
        let offset = index as u32 * bits;
        let rows = rows.get(offset as usize / 32..(offset + bits).div_ceil(32) as usize)?;
        match rows {
            [row] => decoder.extract(target, *row, offset % 32, bits, false),
            _ => (0..rows.len())
                .step_by(2)
                .for_each(|at| decoder.emit(Kind::Pair, target.slot + at, [rows[at], rows[at + 1]])),
        }
    }
    Some(())
}

fn convert_address(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, d, a) = (operation.opcode(), decoder.output(operation)?.slot, decoder.input(operation, "a")?.slot);
    let variable = operation.operands()[1].leaf_variable();
    let is_on_stack = variable.is_some_and(|variable| decoder.frame.contains_key(&identity(variable)));
    match if is_on_stack { Some(LOCAL_WINDOW) } else { window_of(opcode.space()) } {
        None => decoder.emit(Kind::Pair, d, [a, a + 1]),
        Some(_) if opcode.uses(Modifier::To) => decoder.emit(Kind::Pair, d, [a, ZERO]),
        Some(window) => {
            let window = decoder.number(window);
            decoder.emit(Kind::Pair, d, [a, window]);
        }
    }
    Some(())
}

fn test_space(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (space, d, a) =
        (operation.opcode().space(), decoder.output(operation)?.slot, decoder.input(operation, "a")?.slot);
    let window = decoder.number(window_of(space).unwrap_or(PARAMETER_WINDOW));
    let in_window = decoder.computed(Kind::Equal, [a + 1, window]);
    match space {
        // The window of kernel parameters counts as a part of global memory.
        MemorySpace::Global => {
            let first = decoder.number(FIRST_GLOBAL_WINDOW);
            let in_buffer = decoder.computed(Kind::AtLeast, [a + 1, first]);
            decoder.emit(Kind::Or, d, [in_window, in_buffer]);
        }
        MemorySpace::Shared => {
            let rank = decoder.computed(Kind::Field, [a, 0, RANK_SHIFT as usize]);
            let own = decoder.slots.special(SpecialReg::ClusterCtaRank);
            let is_own = decoder.computed(Kind::Equal, [rank, own]);
            decoder.emit(Kind::And, d, [in_window, is_own]);
        }
        _ => decoder.emit(Kind::Move, d, [in_window]),
    }
    Some(())
}

fn map_address(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (d, a) = (decoder.output(operation)?, decoder.input(operation, "a")?);
    let rank = decoder.input(operation, "rank")?.slot;
    decoder.emit(Kind::Join, d.slot, [a.slot, rank, RANK_SHIFT as usize]);
    if d.is_wide {
        decoder.emit(Kind::Move, d.slot + 1, [a.slot + 1]);
    }
    Some(())
}
