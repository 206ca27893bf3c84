//! Where a kernel does its work, which is where its PTX opens.

use crate::ir::{ControlFlow, PtxFunction};
use crate::isa::Cost;

/// The line of the first MMA.
pub(crate) fn mma_line(function: &PtxFunction) -> Option<u32> {
    let first =
        function.body.iter().find(|statement| statement.operation().is_some_and(|it| it.opcode().cost() == Cost::Mma));
    first.map(|statement| statement.span.line)
}

/// The first instruction of the longest loop.
pub(crate) fn loop_line(function: &PtxFunction) -> Option<u32> {
    let flow = ControlFlow::new(function);
    let length = |blocks: &Vec<usize>| blocks.iter().map(|&block| flow.blocks[block].statements.len()).sum::<usize>();
    let start =
        flow.outer_loops().max_by_key(length)?.into_iter().map(|block| flow.blocks[block].statements.start).min()?;
    function.body[start..].iter().find(|statement| statement.operation().is_some()).map(|statement| statement.span.line)
}
