//! The blocks that are left once ptxas has put the short sides of branches under guards.

use super::cost::{Step, among};
use crate::ir::{ControlFlow, Register};
use crate::isa::{Effect, Unit};

/// The most instructions of such a side.
const LONGEST_GUARDED: usize = 10;

pub(super) struct Joined {
    pub(super) flow: ControlFlow,
    /// For each statement of such a side, the predicate of its branch.
    pub(super) guards: Vec<Option<Register>>,
}

pub(super) fn joined(flow: &ControlFlow, steps: &[Step]) -> Joined {
    let blocks = &flow.blocks;
    let is_side = |side: usize| {
        let own = among(steps, &blocks[side].statements);
        (blocks[side].predecessors.len(), blocks[side].successors.len()) == (1, 1)
            && own.iter().filter(|it| it.unit != Unit::Branch && it.slots > 0).count() <= LONGEST_GUARDED
            && own.iter().all(|it| it.operation.opcode().effect() != Effect::Call)
    };
    // Whether each block goes on from the one before it.
    let (mut goes_on, mut guards) =
        (vec![false; blocks.len()], vec![None; blocks.last().map_or(0, |it| it.statements.end)]);
    for (head, block) in blocks.iter().enumerate() {
        let sides = head + 1
            ..(head + 1..blocks.len())
                .find(|it| !block.successors.contains(it) || !is_side(*it))
                .unwrap_or(blocks.len());
        let mut joins =
            block.successors.iter().map(|next| if sides.contains(next) { blocks[*next].successors[0] } else { *next });
        let Some(join) = joins.next().filter(|&join| joins.all(|other| other == join)) else { continue };
        let guard = among(steps, &block.statements)
            .last()
            .and_then(|it| it.operation.guard())
            .filter(|_| block.successors.len() > 1);
        for side in sides.clone() {
            goes_on[side] = true;
            guards[blocks[side].statements.clone()].fill(guard.map(|it| it.predicate));
        }
        goes_on[join] |= join == sides.end && blocks[join].predecessors.iter().all(|it| (head..join).contains(it));
    }
    let (mut flow, mut numbers) = (flow.clone(), Vec::new());
    for (block, goes_on) in std::mem::take(&mut flow.blocks).into_iter().zip(goes_on) {
        match flow.blocks.last_mut().filter(|_| goes_on) {
            Some(last) => (last.statements.end, last.successors) = (block.statements.end, block.successors),
            None => flow.blocks.push(block),
        }
        numbers.push(flow.blocks.len() - 1);
    }
    for block in &mut flow.blocks {
        block.successors.iter_mut().chain(&mut block.predecessors).for_each(|it| *it = numbers[*it]);
        block.predecessors.dedup();
    }
    Joined { flow, guards }
}
