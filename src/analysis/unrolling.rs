//! Which loops of one block ptxas unrolls, and what it can then take out of the loop around them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::footprint::{Footprint, Places};
use crate::ir::{BasicBlock, ControlFlow, Operand, Operation, PtxFunction, Register, StatementKind};
use crate::isa::{Direction, op};

/// A loop with a constant count is written out if that takes no more than about so many instructions.
const LONGEST_WRITTEN_OUT: u64 = 1000;
/// The step, the test, the branch and an address, which are then gone.
const LOOP_OVERHEAD: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Unrolled {
    counter: Register,
    /// If it is written out in full.
    pub(super) trips: Option<u32>,
    pub(super) has_constant_count: bool,
}

fn operations<'a>(function: &'a PtxFunction, block: &BasicBlock) -> impl DoubleEndedIterator<Item = &'a Operation> {
    function.body[block.statements.clone()].iter().filter_map(|statement| statement.operation())
}

/// For each block. ptxas unrolls a loop that counts in constant steps, unless it is told not to.
pub(super) fn unrolled_loops(function: &PtxFunction, flow: &ControlFlow) -> Vec<Option<Unrolled>> {
    let moves = function.operations().filter(|it| it.opcode().is(op::MOV));
    let starts: FxHashMap<_, _> =
        moves.filter_map(|it| Some((it.operands()[0].register()?, it.operands().get(1)?.integer()))).collect();
    let forbids = |kind: &StatementKind| matches!(kind, StatementKind::Pragma(texts) if texts.iter().any(|text| text == "nounroll"));
    let unrolled = |(number, block): (usize, &BasicBlock)| {
        if !block.successors.contains(&number)
            || function.body[block.statements.clone()].iter().any(|it| forbids(&it.kind))
        {
            return None;
        }
        let writer = |register| {
            operations(function, block).rfind(|it| it.operands().first() == Some(&Operand::Register(register)))
        };
        let step_of = |register| writer(register).filter(|it| it.opcode().is(op::ADD))?.operands()[2].integer();
        let compared = &writer(block.terminator(function)?.guard()?.predicate)?.operands()[1..];
        let (counter, step) = compared.iter().filter_map(Operand::register).find_map(|it| Some((it, step_of(it)?)))?;
        let count = || {
            let distance = compared.iter().find_map(Operand::integer)?.checked_sub((*starts.get(&counter)?)?)?;
            u32::try_from(distance.checked_div(step)?).ok()
        };
        let length = operations(function, block).count().saturating_sub(LOOP_OVERHEAD).max(1);
        let trips = count().filter(|&trips| u64::from(trips) * length as u64 <= LONGEST_WRITTEN_OUT);
        Some(Unrolled { counter, trips, has_constant_count: count().is_some() })
    };
    flow.blocks.iter().enumerate().map(unrolled).collect()
}

/// For each block, the registers that hold loads of a written-out loop which the loop around it does not change.
pub(super) fn hoisted_loads(function: &PtxFunction, flow: &ControlFlow, loops: &[Option<Unrolled>]) -> Vec<u32> {
    let (mut hoisted, mut is_counted) = (vec![0u32; loops.len()], vec![false; loops.len()]);
    if loops.iter().flatten().all(|it| it.trips.is_none()) {
        return hoisted;
    }
    // The outermost loop that can keep them does.
    for outer in flow.outer_loops().filter(|blocks| blocks.len() > 1) {
        let (mut changed, mut stored, mut kept) = (FxHashSet::default(), 0, 0u32);
        for operation in outer.iter().flat_map(|&block| operations(function, &flow.blocks[block])) {
            let footprint = Footprint::of(operation);
            let is_fence = footprint.is_fence && !operation.opcode().is(op::BRA);
            stored |= if is_fence { Places::MAX } else { footprint.writes };
            operation.for_each_register(|it, direction| changed.extend((direction != Direction::Read).then_some(it)));
        }
        for &block in &outer {
            if let Some(Unrolled { counter, trips: Some(trips), .. }) = loops[block].filter(|_| !is_counted[block]) {
                let each = steady_loads(operations(function, &flow.blocks[block]), counter, &changed, stored);
                (kept, is_counted[block]) = (kept.saturating_add(each.saturating_mul(trips)), each > 0);
            }
        }
        outer.iter().for_each(|&block| hoisted[block] = hoisted[block].saturating_add(kept));
    }
    hoisted
}

/// The registers that one iteration loads from addresses which depend only on its counter.
fn steady_loads<'a>(
    body: impl Iterator<Item = &'a Operation>,
    counter: Register,
    changed: &FxHashSet<Register>,
    stored: Places,
) -> u32 {
    let (mut steady, mut loaded) = (FxHashSet::from_iter([counter]), 0);
    for operation in body {
        let footprint = Footprint::of(operation);
        let mut is_steady = footprint.is_removable() && (footprint.is_read_only || footprint.reads & stored == 0);
        operation.for_each_register(|register, direction| {
            is_steady &= direction == Direction::Write || steady.contains(&register) || !changed.contains(&register);
        });
        operation.for_each_register(|register, direction| match direction {
            Direction::Read => {}
            _ if is_steady => {
                steady.insert(register);
                loaded += if footprint.reads == 0 { 0 } else { register.machine_registers() };
            }
            _ => _ = steady.remove(&register),
        });
    }
    loaded
}
