//! How much tensor memory a block takes.

use crate::analysis::constants::Constants;
use crate::arch::TMEM_COLUMNS;
use crate::ir::{Operation, PtxFunction};
use crate::isa::op;

/// The most columns that these functions hold at once, in the order of their text. `None` if only a run can tell.
pub(crate) fn columns(functions: &[&PtxFunction]) -> Option<u32> {
    let is_allocation = |it: &&Operation| it.opcode().is_any(&[op::TCGEN05_ALLOC, op::TCGEN05_DEALLOC]);
    let (mut held, mut most) = (0u32, 0);
    for function in functions.iter().filter(|function| function.operations().any(|it| is_allocation(&it))) {
        let constants = Constants::of(function);
        for operation in function.operations().filter(is_allocation) {
            let count =
                constants.value(operation.operand("columns")?).map(|it| it.clamp(0, TMEM_COLUMNS.into()) as u32);
            held = match operation.opcode().mnemonic() {
                op::TCGEN05_ALLOC => (held + count?).min(TMEM_COLUMNS),
                _ => held.saturating_sub(count.unwrap_or(0)),
            };
            most = most.max(held);
        }
    }
    Some(most)
}
