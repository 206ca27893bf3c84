//! Operands that the manual forbids and ptxas overlooks. The parser keeps them with a warning; the builder refuses them.

use super::address_check::is_pointer;
use super::operand_check::check;
use super::operand_conflicts::conflict;
use super::{AddressBase, ImmValue, Operand};
use crate::isa::{Allow, Direction, Group, Modifier, Opcode, OperandKind, OperandSpec, op};
use crate::types::{MemorySpace, PtxType, TypeClass};

/// How much sense an overlooked operand makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sense {
    /// It has the right size and another type, so its bits are used as they are.
    SameBits,
    /// Nothing says what it does.
    Unknown,
}

/// The candidate that ptxas takes these operands for, when none takes them by the manual.
pub(crate) fn overlooked(candidates: &[Opcode], operands: &[Operand]) -> Option<(Opcode, Sense)> {
    candidates.iter().find_map(|&opcode| {
        let mut sense = match operands.len() as isize - opcode.operands().len() as isize {
            0 => Sense::SameBits,
            -1 if opcode.is_any(&[op::ST_ASYNC, op::RED_ASYNC])
                && opcode.uses(Modifier::CompleteTx)
                && opcode.vector_width() == 1 =>
            {
                Sense::Unknown
            }
            1 if opcode.uses(Modifier::KindI8)
                && !opcode.uses(Modifier::Ws)
                && matches!(operands.last()?.integer(), Some(0..=15)) =>
            {
                Sense::Unknown
            }
            _ => return None,
        };
        for (spec, operand) in opcode.operands().iter().zip(operands) {
            if check(opcode, spec, operand).is_err() {
                sense = sense.max(lax_operand(opcode, spec, operand)?);
            }
        }
        conflict(opcode, operands).is_none().then_some((opcode, sense))
    })
}

fn lax_operand(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> Option<Sense> {
    match (spec.kind, spec.count, operand) {
        (OperandKind::Value, _, Operand::Pair(pair)) if spec.allow.has(Allow::PAIR) => {
            pair[1].register().filter(|register| register.ty() == PtxType::Pred)?;
            lax_operand(opcode, spec, &pair[0])
        }
        (OperandKind::Value, Some(count), Operand::Vector(elements)) if elements.len() == count as usize => {
            lax_vector(opcode, spec, elements)
        }
        (OperandKind::Value, ..) if has_free_length(opcode, spec, operand) => Some(Sense::Unknown),
        (OperandKind::Value, None, _) => lax_scalar(opcode, spec, operand),
        (OperandKind::Address, ..) => is_lax_address(opcode, spec, operand).then_some(Sense::Unknown),
        (OperandKind::Coordinates, _, Operand::Coordinates(parts)) => lax_coordinates(opcode, spec, parts),
        _ => None,
    }
}

/// A few instructions do not compare the length of an operand with their `.v2` or `.v4`.
fn has_free_length(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> bool {
    let count = if let Operand::Vector(elements) = operand { Some(elements.len() as u32) } else { None };
    let is_free = match opcode.mnemonic() {
        op::SULD => spec.count.is_none() && matches!(count, Some(2 | 4)),
        op::SUST => count.is_none() || (spec.count.is_none() && matches!(count, Some(2 | 4))),
        op::ST_ASYNC => opcode.uses(Modifier::CompleteTx) && matches!(count, None | Some(1 | 2 | 4)),
        op::TEX | op::TLD4
            if spec.name == "offset" && (!opcode.uses(Modifier::Dim3) || operand.register().is_none()) =>
        {
            matches!(count, None | Some(2 | 4)) && count.is_none_or(|count| Some(count) > spec.count)
        }
        op::MOV => operand.integer().is_some(),
        _ => false,
    };
    is_free && check(opcode, &OperandSpec { count, ..spec.clone() }, operand).is_ok()
}

/// An element's type, as ptxas sees it.
fn element_type(element: &Operand, direction: Direction) -> Option<PtxType> {
    match element {
        Operand::Register(register) if register.lanes() == 1 => Some(register.declared()),
        Operand::Part(register, part) if register.lanes() > part.component()?.max(1) => Some(register.declared()),
        Operand::Special(special) if special.components().is_none() => Some(special.ty().untyped()),
        Operand::Immediate(_) if direction != Direction::Read => None,
        Operand::Immediate(ImmValue::F32(_)) => Some(PtxType::F32),
        Operand::Immediate(ImmValue::F64(_)) => Some(PtxType::F64),
        Operand::Immediate(_) => Some(PtxType::S64),
        _ => None,
    }
}

/// ptxas compares each element with its neighbour only. Unless all have one type, it takes the vector for plain bits.
fn lax_vector(opcode: Opcode, spec: &OperandSpec, elements: &[Operand]) -> Option<Sense> {
    let is_sink = |element: &&Operand| **element == Operand::Sink && spec.direction == Direction::Write;
    let typed = elements.iter().filter(|element| !is_sink(element));
    let typed: Vec<_> =
        typed.map(|element| Some((element, element_type(element, spec.direction)?))).collect::<Option<_>>()?;
    let is_constant = |element: &Operand| matches!(element, Operand::Immediate(_));
    let width = |ty: PtxType| if ty == PtxType::Pred { 32 } else { ty.bits() };
    let go_together = |pair: &[(&Operand, PtxType)]| {
        let [(first, one), (second, other)] = *pair else { return false };
        let is_bits = one.class() == TypeClass::Bits || other.class() == TypeClass::Bits;
        let is_number = |ty: PtxType| matches!(ty, PtxType::F32 | PtxType::F64);
        let same_class =
            one == other || (one.is_integer() && other.is_integer()) || (is_number(one) && is_number(other));
        let is_special = matches!(second, Operand::Special(_));
        (is_bits || same_class) && !(is_constant(first) && is_special)
    };
    let mut widths = typed.iter().filter(|(element, _)| !is_constant(element)).map(|&(_, ty)| width(ty));
    let (first, bits) = (typed.first()?.1, widths.next());
    let is_lone_fragment = opcode.is(op::WMMA_MMA) && elements.len() == 1 && first.is_integer();
    let bits = bits.unwrap_or(if is_lone_fragment { spec.ty.bits() } else { first.bits() });
    let is_uniform = typed.len() == elements.len() && typed.iter().all(|&(_, ty)| ty == first);
    let is_narrow_float = spec.ty.class() == TypeClass::Format || matches!(spec.ty, PtxType::F16 | PtxType::F16x2);
    let fits = (bits == spec.ty.bits() || (bits > spec.ty.bits() && spec.allow.has(Allow::WIDER)))
        && widths.all(|other| other == bits)
        && !(is_narrow_float
            && is_constant(typed[0].0)
            && (spec.ty != PtxType::F16 || !first.is_integer())
            && opcode.shape().is_none())
        && typed.windows(2).all(go_together)
        && (!is_uniform || takes_uniform(opcode, spec, first));
    let is_plain = |element: &Operand| match element {
        Operand::Register(register) => register.ty() != PtxType::Pred,
        Operand::Immediate(constant) => {
            constant.integer() == Some(0) || matches!((constant, bits), (ImmValue::F32(_), 32))
        }
        _ => false,
    };
    fits.then_some(if bits == spec.ty.bits() && elements.iter().all(is_plain) {
        Sense::SameBits
    } else {
        Sense::Unknown
    })
}

/// Whether a vector whose elements all have this type will do.
fn takes_uniform(opcode: Opcode, spec: &OperandSpec, held: PtxType) -> bool {
    let is_fragment = spec.allow.has(Allow::ONLY_UNTYPED);
    let has_narrow_inputs = !opcode.uses(Modifier::BlockScale) && opcode.types().iter().any(|ty| ty.bits() <= 8);
    let is_sparse = !opcode.uses(Modifier::BlockScale) && opcode.is_sparse();
    match spec.ty.class() {
        _ if held.class() == TypeClass::Bits || held == spec.ty => true,
        TypeClass::Bits if is_fragment => match opcode.mnemonic() {
            op::MMA => has_narrow_inputs || (is_sparse && !opcode.uses_type(PtxType::F16)),
            op::WGMMA_MMA_ASYNC => opcode.uses_type(PtxType::S32) || held == PtxType::F16x2,
            _ => has_narrow_inputs && held.is_integer() && (spec.direction == Direction::Write || held == PtxType::S64),
        },
        TypeClass::Bits => !opcode.is(op::MMA),
        _ if opcode.is(op::MMA) => match spec.ty {
            PtxType::F32 => is_sparse && !has_narrow_inputs,
            ty => ty == PtxType::F64 && held.is_integer(),
        },
        _ if spec.ty == PtxType::F32 => {
            held.is_integer()
                && held.bits() == 32
                && !(opcode.is_any(&[op::CVT, op::CVT_PACK]) || opcode.is_in(Group::Wmma) || opcode.is_in(Group::Wgmma))
        }
        _ => false,
    }
}

fn lax_scalar(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> Option<Sense> {
    // Of these, ptxas checks only the size.
    let is_any_word = matches!(
        (opcode.mnemonic(), spec.name),
        (op::MMA | op::WGMMA_MMA_ASYNC, "metadata" | "scale_a" | "scale_b")
            | (op::SPCOMPRESS, "descriptor")
            | (op::MOVMATRIX, _)
            | (op::TCGEN05_LD, "extreme")
            | (op::CVT_PACK, "rest")
            | (op::TENSORMAP_REPLACE, "value")
    ) && !spec.is_constant()
        || (opcode.is_in(Group::Multimem) && matches!(spec.ty, PtxType::E4M3x4 | PtxType::E5M2x4));
    let may_be_wider = opcode.is_any(&[op::CVT_PACK, op::SURED, op::SUST, op::MULTIMEM_ST_ASYNC]);
    match operand {
        Operand::Vector(elements) if elements.len() == 1 => {
            let takes_braces = match opcode.mnemonic() {
                op::MMA | op::WGMMA_MMA_ASYNC | op::TCGEN05_LD => is_any_word,
                op::ADD | op::SUB | op::MUL | op::FMA => matches!(opcode.ty(), PtxType::E4M3x4 | PtxType::E5M2x4),
                op::CLUSTERLAUNCHCONTROL_QUERY_CANCEL => spec.name == "response" && opcode.vector_width() == 1,
                op::MULTIMEM_LD_REDUCE => !spec.ty.is_integer() && spec.ty != spec.ty.untyped(),
                op::MBARRIER_ARRIVE | op::MBARRIER_ARRIVE_DROP => spec.name == "count",
                _ => spec.name == "level",
            };
            (takes_braces && check(opcode, spec, &elements[0]).is_ok()).then_some(Sense::Unknown)
        }
        Operand::Immediate(constant) if spec.direction == Direction::Read => match constant.integer() {
            Some(_) if spec.name == "depth" => {
                opcode.operands().iter().all(|spec| spec.name != "offset").then_some(Sense::Unknown)
            }
            Some(_) if spec.name == "parity" => {
                opcode.operands().iter().any(|spec| spec.name == "report").then_some(Sense::Unknown)
            }
            Some(_) if is_any_word && opcode.is_in(Group::Multimem) => Some(Sense::Unknown),
            Some(1..) if spec.name == "count" && opcode.is_any(&[op::MBARRIER_ARRIVE, op::MBARRIER_ARRIVE_DROP]) => {
                Some(Sense::Unknown)
            }
            Some(value) => {
                let wraps = opcode.is_any(&[op::BAR, op::BARRIER, op::BAR_WARP, op::BARRIER_CLUSTER, op::TCGEN05_MMA])
                    || spec.name == "members";
                let low_word = Operand::from(value as u32);
                (wraps && check(opcode, spec, &low_word).is_ok()).then_some(Sense::Unknown)
            }
            None => (is_any_word && element_type(operand, spec.direction)?.bits() == spec.ty.bits())
                .then_some(Sense::Unknown),
        },
        Operand::Register(state) if spec.is_sink() && opcode.uses(Modifier::MulticastCluster32b) => {
            (state.ty().bits() == 64).then_some(Sense::Unknown)
        }
        _ if spec.is_constant() || spec.is_sink() => None,
        Operand::Not(_) => {
            (is_any_word && (opcode.is(op::MMA) || opcode.is_in(Group::Wgmma))).then_some(Sense::Unknown)
        }
        Operand::Sink => (opcode.is(op::LOP3) && spec.direction == Direction::Write).then_some(Sense::Unknown),
        Operand::Variable(variable, _) => {
            (spec.name == "a" && (opcode.is(op::MAPA) && variable.space.is_shared())).then_some(Sense::Unknown)
        }
        Operand::Register(_) | Operand::Part(..) => {
            let held = element_type(operand, spec.direction)?;
            let is_whole = matches!(operand, Operand::Register(_)) && !spec.is_part();
            let takes_halves = match opcode.mnemonic() {
                op::VSET | op::VSET2 | op::VSET4 | op::DP2A | op::DP4A => {
                    spec.direction == Direction::Read && spec.name != "c"
                }
                op::VOTE => false,
                op::CVT_PACK => true,
                _ => {
                    opcode.is_in(Group::Video)
                        || matches!(spec.ty, PtxType::U16x2 | PtxType::S16x2 | PtxType::U8x4 | PtxType::S8x4)
                }
            };
            match held {
                PtxType::F16x2 if spec.ty == PtxType::Pred && spec.direction == Direction::Write => {
                    opcode.is_any(&[op::AND, op::OR, op::XOR, op::NOT, op::VOTE]).then_some(Sense::Unknown)
                }
                _ if held.bits() == spec.ty.bits() && (is_any_word || (held == PtxType::F16x2 && takes_halves)) => {
                    Some(if is_whole { Sense::SameBits } else { Sense::Unknown })
                }
                _ => {
                    let wider = OperandSpec { allow: Allow::WIDER, ..spec.clone() };
                    (may_be_wider && check(opcode, &wider, operand).is_ok()).then_some(Sense::Unknown)
                }
            }
        }
        _ => None,
    }
}

fn is_lax_address(opcode: Opcode, spec: &OperandSpec, operand: &Operand) -> bool {
    let Some(address) = operand.as_address() else {
        let needs_no_brackets =
            opcode.operands().iter().any(|spec| spec.name == "map" && spec.kind == OperandKind::Coordinates)
                || opcode.is_in(Group::Fabric);
        let is_last_of_copy = opcode.is_any(&[op::CP_ASYNC_BULK, op::CP_ASYNC_BULK_TENSOR, op::CP_REDUCE_ASYNC_BULK])
            && opcode.operands().last().is_some_and(|last| last.name == "mbar")
            && spec.name == "mbar";
        let is_register = operand.register().is_some_and(is_pointer);
        return ((needs_no_brackets || is_last_of_copy) && is_register)
            || (is_last_of_copy && operand.integer().is_some());
    };
    match &address.base {
        _ if opcode.is(op::CP_ASYNC_BULK) && spec.name == "mbar" => false,
        _ if opcode.is(op::FENCE_PROXY) => operand.leaf_register().is_none(),
        AddressBase::Register(register) => {
            is_pointer(*register)
                && register.ty().bits() == 16
                && spec.space != MemorySpace::Tensor
                && !opcode.is_any(&[op::TXQ, op::SUQ])
        }
        AddressBase::Variable(variable) if spec.space == MemorySpace::Generic => match variable.space {
            MemorySpace::Local => {
                opcode.is_any(&[
                    op::RED,
                    op::RED_ASYNC,
                    op::MULTIMEM_RED,
                    op::MULTIMEM_RED_ASYNC,
                    op::DISCARD,
                    op::MBARRIER_CHECK_LAYOUT,
                ]) || opcode.is(op::PREFETCH)
            }
            space => space.is_shared() && opcode.uses(Modifier::Tensormap),
        },
        _ => false,
    }
}

fn lax_coordinates(opcode: Opcode, spec: &OperandSpec, parts: &[Operand]) -> Option<Sense> {
    // The index into an array of textures is an integer, whatever else ptxas overlooks.
    if spec.allow.has(Allow::MIXED) && !opcode.uses(Modifier::Cube) {
        element_type(parts.last()?.elements().first()?, Direction::Read).filter(|index| !index.is_float())?;
    }
    let simple = [(PtxType::B64, None), (spec.ty, spec.count)];
    let wanted = if spec.parts.is_empty() { &simple } else { spec.parts };
    let mut sense = (wanted.len() == parts.len()).then_some(Sense::SameBits)?;
    for (position, (&(ty, count), part)) in wanted.iter().zip(parts).enumerate() {
        let one = OperandSpec { kind: OperandKind::Value, ty, count, allow: Allow::STATED_TYPE, ..spec.clone() };
        let is_map = position == 0 && spec.name == "map";
        sense = sense.max(match part {
            Operand::Register(_) if count.is_none() && check(opcode, &one, part).is_ok() => continue,
            Operand::Register(_) if is_map => Sense::Unknown,
            Operand::Variable(variable, 0)
                if is_map
                    && (opcode.is_any(&[
                        op::APPLYPRIORITY,
                        op::APPLYPRIORITY_ASYNC_BULK,
                        op::APPLYPRIORITY_ASYNC_BULK_TENSOR,
                    ]) || opcode.is_in(Group::Fabric))
                    && variable.space.is_shared() =>
            {
                Sense::Unknown
            }
            Operand::Vector(elements) if opcode.is(op::TLD4) && elements.len() == 4 => {
                check(opcode, &OperandSpec { count: Some(4), ..one }, part).ok().map(|()| Sense::Unknown)?
            }
            Operand::Vector(elements) if count == Some(elements.len() as u32) => match check(opcode, &one, part) {
                Ok(()) => continue,
                Err(_) => lax_vector(opcode, &one, elements)?,
            },
            _ => return None,
        });
    }
    Some(sense)
}
