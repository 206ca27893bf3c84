//! Branches, calls, the stack, and instructions that a simulation has no use for.

use std::sync::Arc;

use super::{Decoder, Lowering};
use crate::ir::{Operand, Operation, Parameter};
use crate::isa::{Opcode, op};
use crate::sim::event::Fence;
use crate::sim::exec::{Call, Callee};
use crate::sim::program::{Detail, Kind, Storage, ZERO};
use crate::types::PtxType;

/// Hints to caches and schedulers, which change no result whatever their modifiers are.
pub(super) fn without_effect(opcode: Opcode) -> Option<Lowering> {
    Some(match opcode.mnemonic() {
        op::PREFETCH
        | op::PREFETCHU
        | op::APPLYPRIORITY
        | op::DISCARD
        | op::CP_ASYNC_BULK_PREFETCH
        | op::CP_ASYNC_BULK_PREFETCH_TENSOR
        | op::NANOSLEEP
        | op::PMEVENT
        | op::GRIDDEPCONTROL
        | op::SETMAXNREG => |_, _| Some(()),
        op::CREATEPOLICY => |decoder, operation| {
            let policy = decoder.output(operation)?;
            decoder.emit(Kind::Pair, policy.slot, [ZERO, ZERO]);
            Some(())
        },
        op::FENCE | op::FENCE_PROXY | op::MEMBAR => |decoder, operation| {
            decoder.only(Detail::Fence(Fence::Memory(operation.opcode().order(), operation.opcode().space())))
        },
        _ => return None,
    })
}

pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    Some(match opcode.mnemonic() {
        op::BRA | op::BRX_IDX => branch,
        op::CALL => call,
        op::RET => |decoder, _| decoder.only(if decoder.function.is_kernel { Detail::Exit } else { Detail::Return }),
        op::EXIT => |decoder, _| decoder.only(Detail::Exit),
        op::TRAP => |decoder, _| decoder.only(Detail::Trap("the kernel executed `trap`")),
        op::BRKPT => |decoder, _| decoder.only(Detail::Trap("the kernel executed `brkpt`, with no debugger")),
        op::STACKSAVE => |decoder, operation| {
            let result = decoder.output(operation)?;
            decoder.only(Detail::SaveStack(result))
        },
        op::STACKRESTORE => |decoder, operation| {
            let pointer = decoder.input(operation, "a")?;
            decoder.only(Detail::RestoreStack(pointer.slot))
        },
        op::ALLOCA => |decoder, operation| {
            let (result, size) = (decoder.output(operation)?, decoder.input(operation, "size")?);
            let alignment = operation.operand("alignment").and_then(Operand::integer).unwrap_or(8).max(8);
            decoder.only(Detail::Allocate(result, size, alignment as u32))
        },
        _ => return None,
    })
}

fn branch(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let Operand::Label(label) = operation.operands().last()? else { return None };
    let index = decoder.optional_input(operation, "index")?.map(|index| index.slot);
    let labels = if index.is_some() { decoder.label_lists.get(label)? } else { std::slice::from_ref(label) };
    let blocks = labels.iter().map(|label| decoder.block_of_label.get(label).copied()).collect::<Option<_>>()?;
    decoder.jump(blocks, index);
    Some(())
}

fn call(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let callee = match operation.operand("function")? {
        Operand::Function(name) => Callee::Direct(*decoder.symbols.function_indices.get(&**name)?),
        pointer => Callee::Indirect(decoder.source(pointer, PtxType::U64)?),
    };
    let parameters = match callee {
        Callee::Direct(index) => &decoder.symbols.functions[index].signature.parameters[..],
        Callee::Indirect(_) => &[],
    };
    let [results, arguments] = ["results", "arguments"].map(|name| {
        let passed = operation.operand(name).map_or(&[][..], Operand::elements).iter().enumerate();
        let storage = |(index, operand): (usize, &Operand)| match operand {
            Operand::Register(register) => Some(decoder.storage(&Parameter::Register(*register))),
            Operand::Variable(variable, _) => Some(decoder.storage(&Parameter::Variable(Arc::clone(variable)))),
            Operand::Sink => Some(Storage::Rows { slot: ZERO, size: 0 }),
            _ => {
                let by_constant = match operand {
                    Operand::Immediate(crate::ir::ImmValue::F32(_)) => PtxType::F32,
                    _ => PtxType::B64,
                };
                let ty = parameters.get(index).map_or(by_constant, Parameter::ty);
                Some(Storage::Rows { slot: decoder.source(operand, ty)?, size: ty.size_bytes().max(4) })
            }
        };
        passed.map(storage).collect::<Option<Vec<_>>>()
    });
    decoder.only(Detail::Call(Call { callee, arguments: arguments?, results: results? }))
}
