//! Which values are the same in every lane of a warp.

use std::sync::Arc;

use crate::ir::{MemorySpace, Operand, Operation, Parameter, PtxFunction, SpecialReg};
use crate::isa::{Direction, Effect, Modifier, op};

/// When an instruction's results are uniform.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Uniformity {
    Always,
    WithSources,
    /// If the mask of the lanes that take part is, which is the last source.
    WithMembers,
    Never,
}

pub(super) fn of(function: &PtxFunction, operation: &Operation) -> Uniformity {
    let opcode = operation.opcode();
    let constant = |name| operation.operand(name).and_then(Operand::integer);
    match (opcode.mnemonic(), opcode.space()) {
        (op::VOTE | op::REDUX | op::ACTIVEMASK, _) => Uniformity::WithMembers,
        (op::BAR | op::BARRIER, _) => Uniformity::Always,
        // Compilers broadcast a value from one lane to tell ptxas that it is uniform.
        (op::SHFL, _) if opcode.uses(Modifier::Idx) && constant("lane").is_some() && constant("clamp") == Some(31) => {
            Uniformity::Always
        }
        (op::LD | op::LDU, MemorySpace::Param) if !loads_argument(function, operation) => Uniformity::Never,
        // A generic address may be a local one, where each lane has its own memory.
        (op::LD | op::LDU, MemorySpace::Local | MemorySpace::Generic) => Uniformity::Never,
        (op::LD | op::LDU, _) => Uniformity::WithSources,
        _ if opcode.effect() == Effect::Pure => Uniformity::WithSources,
        _ => Uniformity::Never,
    }
}

/// Whether an `ld.param` reads an argument of the kernel, and not one of a call.
pub(super) fn loads_argument(function: &PtxFunction, operation: &Operation) -> bool {
    let named = operation.operands().get(1).and_then(Operand::leaf_variable);
    let declares =
        |named, parameter: &Parameter| matches!(parameter, Parameter::Variable(own) if Arc::ptr_eq(own, named));
    function.is_kernel && named.is_none_or(|named| function.signature.parameters.iter().any(|it| declares(named, it)))
}

pub(super) fn varies_by_lane(special: SpecialReg) -> bool {
    use SpecialReg::*;
    matches!(
        special,
        Tid | TidX | TidY | TidZ | LaneId | LanemaskEq | LanemaskLe | LanemaskLt | LanemaskGe | LanemaskGt
    )
}

/// The registers that only ever get uniform values, and get them from instructions that `counts` accepts.
pub(super) fn registers(function: &PtxFunction, counts: impl Fn(&Operation) -> bool) -> Vec<bool> {
    let (mut readers, mut varying) = (vec![Vec::new(); function.registers.len()], Vec::new());
    let differs = |operand: &Operand| matches!(operand, Operand::Special(special) if varies_by_lane(*special));
    for (index, statement) in function.body.iter().enumerate() {
        match statement.operation().map(|operation| (of(function, operation), operation)) {
            Some((Uniformity::Always, _)) => {}
            Some((Uniformity::WithSources, operation))
                if counts(operation) && !operation.operands().iter().any(differs) =>
            {
                operation.for_each_register(|register, direction| {
                    readers[register.index()].extend((direction == Direction::Read).then_some(index))
                });
            }
            _ => varying.push(index),
        }
    }
    let (mut is_uniform, mut done) = (vec![function.is_kernel; readers.len()], vec![false; function.body.len()]);
    while let Some(index) = varying.pop() {
        if !std::mem::replace(&mut done[index], true) {
            function.body[index].for_each_register(|register, direction| {
                if direction != Direction::Read && std::mem::take(&mut is_uniform[register.index()]) {
                    varying.append(&mut readers[register.index()]);
                }
            });
        }
    }
    is_uniform
}
