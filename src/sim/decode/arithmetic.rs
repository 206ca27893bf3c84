//! Instructions that [`Scalar`] defines.

use super::Decoder;
use super::operands::{Target, value};
use crate::ir::{Operand, Operation};
use crate::isa::{Direction, Modifier, Opcode, OperandSpec, op};
use crate::lanes::Slot;
use crate::semantics::{Format, RowOperands, Scalar, VideoOperands};
use crate::sim::program::{Detail, Initial, Kind, Operands, Spread, WideSlot, ZERO};
use crate::types::PtxType::{B32, F32, Pred};

fn sources(decoder: &mut Decoder, operation: &Operation) -> Option<Vec<WideSlot>> {
    let read = operation.described().filter(|(spec, _)| spec.direction() == Direction::Read);
    read.map(|(spec, operand)| Some(value(decoder.source(operand, spec.ty())?, spec.ty()))).collect()
}

pub(super) fn scalar(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, sources, targets) = (operation.opcode(), sources(decoder, operation)?, decoder.outputs(operation)?);
    let (target, ty) = (*targets.first()?, opcode.operands()[0].ty());
    if let Some(second) = targets.get(1) {
        both(decoder, [Scalar::of(opcode)?, Scalar::paired_with(opcode)?], [target.slot, second.slot], &sources);
        return Some(());
    }
    let slots = std::array::from_fn(|at| sources.get(at).map_or(ZERO, |source| source.slot));
    let is_widened = target.bits > ty.bits();
    if !decoder.options.fast_paths || is_widened || inline(decoder, operation, target, slots).is_none() {
        in_rows(decoder, Scalar::of(opcode)?, target.slot, &sources, spread(opcode));
        if is_widened {
            decoder.extract(target, target.slot, 0, ty.bits(), ty.is_signed());
        }
    }
    Some(())
}

pub(super) fn carrying(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, mut sources) = (operation.opcode(), sources(decoder, operation)?);
    sources.push(value(decoder.carry, Pred));
    let carry_out = if opcode.uses(Modifier::Cc) { decoder.carry } else { decoder.slots.scratch(1) };
    let results = [decoder.output(operation)?.slot, carry_out];
    both(decoder, Scalar::with_carry(opcode)?, results, &sources);
    Some(())
}

pub(super) fn video(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (mut written, mut slots) = (VideoOperands { selectors: [None; 3], negated: [false; 3] }, Vec::new());
    for (at, mut operand) in operation.operands().iter().enumerate() {
        if let Operand::Negated(inner) = operand {
            (*written.negated.get_mut(at.checked_sub(1)?)?, operand) = (true, inner);
        }
        slots.push(match operand {
            Operand::Part(register, selector) if register.lanes() == 1 => {
                *written.selectors.get_mut(at)? = Some(selector.as_str());
                decoder.slots.of(*register)
            }
            _ => decoder.source(operand, B32)?,
        });
    }
    let sources: Vec<_> = slots[1..].iter().map(|&slot| value(slot, B32)).collect();
    in_rows(decoder, Scalar::of_video(operation.opcode(), &written)?, slots[0], &sources, Spread::Packs);
    Some(())
}

pub(super) fn four(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (mut rows, result) = (decoder.input_rows(operation, "a")?, decoder.output(operation)?.slot);
    rows.push(decoder.input(operation, "random")?.slot);
    let sources: Vec<_> = rows.into_iter().map(|slot| value(slot, B32)).collect();
    in_rows(decoder, Scalar::of_four(operation.opcode())?, result, &sources, Spread::Packs);
    decoder.other_with(
        Detail::Assumes(
            "which random bits round which of the four values is assumed, so a GPU may round each the other way",
        ),
        Operands::default(),
    );
    Some(())
}

fn spread(opcode: Opcode) -> Spread {
    use op::{AND, BFE, BFI, BREV, LOP3, MOV, NOT, OR, PRMT, SELP, SHF, SHL, SHR, SZEXT};
    let is_packed = |spec: &OperandSpec| Format::packed_in(spec.ty()).is_some_and(|(_, count)| count > 1);
    match opcode.mnemonic() {
        AND | BFE | BFI | BREV | LOP3 | MOV | NOT | OR | PRMT | SELP | SHF | SHL | SHR | SZEXT => Spread::Moves,
        op::CVT_PACK => Spread::Packs,
        op::CVT if is_packed(&opcode.operands()[0]) => Spread::Packs,
        _ if opcode.operands().iter().all(|spec| is_packed(spec) && spec.ty().bits() == 32) => Spread::Halves,
        _ => Spread::All,
    }
}

/// Computes a result and a predicate, either of which may also be a source.
fn both(decoder: &mut Decoder, [first, second]: [Scalar; 2], [result, predicate]: [Slot; 2], sources: &[WideSlot]) {
    let held = decoder.slots.scratch(1);
    in_rows(decoder, second, held, sources, Spread::All);
    in_rows(decoder, first, result, sources, Spread::All);
    decoder.emit(Kind::Move, predicate, [held]);
}

fn in_rows(decoder: &mut Decoder, scalar: Scalar, result: Slot, sources: &[WideSlot], spread: Spread) {
    let halves = |source: &WideSlot| [source.slot, if source.is_wide { source.slot + 1 } else { ZERO }];
    let sources = std::array::from_fn(|at| sources.get(at).map_or([ZERO; 2], halves));
    let is_steady = sources.map(|[low, _]| matches!(decoder.slots.rows[low], Initial::Constant(_)));

    decoder.program.scalars.push((scalar, RowOperands { sources, result, is_steady }, spread));
    decoder.emit(Kind::Scalar, ZERO, [decoder.program.scalars.len() - 1]);
}

/// The plainest instructions are operations of their own, which saves a call. `None` for the others.
fn inline(decoder: &mut Decoder, operation: &Operation, target: Target, [a, b, c]: [Slot; 3]) -> Option<()> {
    let (opcode, ty) = (operation.opcode(), operation.opcode().ty());
    let is_integer = ty.is_integer() || ty == ty.untyped() || ty == Pred;
    let kind = match (opcode.mnemonic(), opcode.known_modifiers(), ty.bits() > 32) {
        (op::CVT, [], _) if opcode.types().iter().all(|ty| ty.is_integer()) => {
            let from = opcode.types()[1];
            decoder.extract(target, a, 0, from.bits().min(ty.bits()), from.is_signed());
            return Some(());
        }
        (op::MOV, _, true) => {
            decoder.emit(Kind::Pair, target.slot, [a, a + 1]);
            return Some(());
        }
        (op::MOV, _, false) => Kind::Move,
        (op::SELP, _, false) => Kind::Select,
        (op::FMA, [Modifier::Rn], _) if opcode.types() == [F32] => Kind::FusedF32,
        _ if !is_integer => return None,
        (op::ADD, [], false) => Kind::Add,
        (op::ADD, [], true) => Kind::Add64,
        (op::SUB, [], false) => Kind::Subtract,
        (op::MUL | op::MAD, [Modifier::Lo], false) => Kind::MultiplyAdd,
        (op::SHR, _, false) if ty.bits() == 32 => {
            let Initial::Constant(by @ ..32) = decoder.slots.rows[b] else { return None };
            decoder.emit(
                if ty.is_signed() { Kind::FieldSigned } else { Kind::Field },
                target.slot,
                [a, 0, by as usize],
            );
            return Some(());
        }
        (op::AND, _, false) => Kind::And,
        (op::OR, _, false) => Kind::Or,
        (op::XOR, _, false) => Kind::Xor,
        (op::SHL, _, false) => Kind::ShiftLeft,
        _ => return None,
    };
    decoder.emit(kind, target.slot, [a, b, c]);
    Some(())
}
