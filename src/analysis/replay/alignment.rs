//! What ptxas can tell of the low bits of an address, which decides whether it merges loads.

use crate::ir::{Operand, PtxFunction};
use crate::isa::{Direction, op};

/// No access is wider than 16 bytes.
const ENOUGH: u32 = 4;
const MOST_PASSES: usize = 8;

/// For each register, how many of its low bits only constants decide. An added constant or variable changes none.
pub(super) fn aligned_bits(function: &PtxFunction) -> Vec<u32> {
    let mut bits = vec![ENOUGH; function.registers.len()];
    for _ in 0..MOST_PASSES {
        let before = bits.clone();
        for operation in function.operations() {
            let operands = operation.operands();
            let term = |at: usize| match operands.get(at) {
                Some(Operand::Register(register)) => bits[register.index()],
                Some(Operand::Immediate(_) | Operand::Variable(..)) => ENOUGH,
                _ => 0,
            };
            let literal = |at: usize| operands.get(at).and_then(Operand::integer);
            let factor = |at: usize| literal(at).map_or_else(|| term(at), |it| it.trailing_zeros());
            let known = match operation.opcode().mnemonic() {
                op::MOV | op::CVT | op::CVTA => term(1),
                op::ADD | op::SUB | op::OR | op::XOR | op::SELP => term(1).min(term(2)),
                op::AND => factor(1).max(factor(2)),
                op::SHL => term(1) + literal(2).map_or(0, |by| by.clamp(0, 64) as u32),
                op::MUL => factor(1) + factor(2),
                op::MAD => (factor(1) + factor(2)).min(term(3)),
                _ => 0,
            };
            operation.for_each_register(|register, direction| {
                if direction != Direction::Read {
                    bits[register.index()] = bits[register.index()].min(known);
                }
            });
        }
        if bits == before {
            break;
        }
    }
    bits
}
