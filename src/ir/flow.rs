//! Basic blocks and the edges between them.

use std::ops::Range;

use super::{Label, Operand, Operation, PtxFunction, StatementKind};
use crate::isa::{Direction, Effect};
use crate::limits::MAX_NESTING;

/// A run of statements that is entered at its top and left at its bottom.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BasicBlock {
    /// The first label that leads to it.
    pub label: Option<Label>,
    /// Its place in the function's body.
    pub statements: Range<usize>,
    /// The blocks that can follow it: the targets of its branch, and last the one it falls into.
    pub successors: Vec<usize>,
    /// The blocks that it can follow.
    pub predecessors: Vec<usize>,
}

/// The control-flow graph of a function. Block 0 is the entry, and blocks are in the order of the text.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ControlFlow {
    /// The blocks.
    pub blocks: Vec<BasicBlock>,
}

fn ends_block(operation: &Operation) -> bool {
    matches!(operation.opcode().effect(), Effect::Branch | Effect::Exit)
}

impl ControlFlow {
    /// For each register, the block that alone names it, if its first mention there overwrites all of it.
    pub(crate) fn homes(&self, function: &PtxFunction) -> Vec<Option<usize>> {
        let (mut homes, mut is_seen) = (vec![None; function.registers.len()], vec![false; function.registers.len()]);
        for (number, block) in self.blocks.iter().enumerate() {
            for statement in &function.body[block.statements.clone()] {
                // Sources come first.
                for overwrites in [false, true] {
                    statement.for_each_register(|register, direction| {
                        if overwrites == (direction == Direction::Write && register.lanes() == 1) {
                            let (home, was_seen) = (&mut homes[register.index()], &mut is_seen[register.index()]);
                            *home = Some(number).filter(|_| if *was_seen { *home == Some(number) } else { overwrites });
                            *was_seen = true;
                        }
                    });
                }
            }
        }
        homes
    }

    /// The graph of `function`. Labels that no branch names, such as those of debug data, split nothing.
    pub fn new(function: &PtxFunction) -> Self {
        let mut lists: Vec<&[Label]> = vec![&[]; function.labels.len()];
        for statement in &function.body {
            if let StatementKind::BranchTargets(name, targets) = &statement.kind
                && let Some(list) = lists.get_mut(name.index())
            {
                *list = targets;
            }
        }
        let targets_of = |operation: &Operation| match operation.operands().last() {
            Some(Operand::Label(label)) if ends_block(operation) => match lists.get(label.index()) {
                Some([]) => vec![*label],
                list => list.map_or_else(Vec::new, |list| list.to_vec()),
            },
            _ => Vec::new(),
        };
        let mut is_target = vec![false; function.labels.len()];
        function.operations().flat_map(targets_of).for_each(|label| is_target[label.index()] = true);

        let block_at = |start| BasicBlock {
            label: None,
            statements: start..start,
            successors: Vec::new(),
            predecessors: Vec::new(),
        };
        let (mut blocks, mut current) = (Vec::new(), block_at(0));
        let mut block_of_label = vec![None; function.labels.len()];
        let mut has_instruction = false;
        for (index, statement) in function.body.iter().enumerate() {
            if let StatementKind::Label(label) = statement.kind
                && is_target.get(label.index()) == Some(&true)
            {
                if std::mem::take(&mut has_instruction) {
                    blocks.push(std::mem::replace(&mut current, block_at(index)));
                }
                current.label.get_or_insert(label);
                block_of_label[label.index()] = Some(blocks.len());
            }
            current.statements.end = index + 1;
            has_instruction |= statement.is_instruction();
            if statement.operation().is_some_and(ends_block) && index + 1 < function.body.len() {
                blocks.push(std::mem::replace(&mut current, block_at(index + 1)));
                has_instruction = false;
            }
        }
        blocks.push(current);

        for from in 0..blocks.len() {
            let last = blocks[from].terminator(function);
            let mut successors: Vec<usize> =
                last.into_iter().flat_map(targets_of).filter_map(|label| block_of_label[label.index()]).collect();
            successors.sort_unstable();
            successors.dedup();
            if last.is_none_or(|operation| operation.guard().is_some()) && from + 1 < blocks.len() {
                successors.push(from + 1);
            }
            successors.iter().for_each(|&to| blocks[to].predecessors.push(from));
            blocks[from].successors = successors;
        }
        Self { blocks }
    }

    /// The reachable blocks, each before those it leads to except along the back edge of a loop.
    pub fn reverse_postorder(&self) -> Vec<usize> {
        let mut seen = vec![false; self.blocks.len()];
        // Later blocks are finished first, so that the order follows the text where it can.
        let unvisited = |block: usize| {
            let mut successors = self.blocks[block].successors.clone();
            successors.sort_unstable();
            (block, successors)
        };
        let (mut order, mut stack) = (Vec::new(), vec![unvisited(0)]);
        seen[0] = true;
        while let Some((block, successors)) = stack.last_mut() {
            match successors.pop() {
                Some(next) if std::mem::replace(&mut seen[next], true) => {}
                Some(next) => stack.push(unvisited(next)),
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// The blocks of each loop, in reverse postorder. Inner loops come before those around them.
    pub(crate) fn loops(&self) -> impl DoubleEndedIterator<Item = Vec<usize>> {
        let (order, mut rank) = (self.reverse_postorder(), vec![usize::MAX; self.blocks.len()]);
        order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);
        let mut last_header = vec![usize::MAX; self.blocks.len()];
        let of_header = move |header: usize| {
            let inside = |block: &usize| (rank[header]..usize::MAX).contains(&rank[*block]);
            let mut pending: Vec<usize> = self.blocks[header].predecessors.iter().copied().filter(inside).collect();
            let mut blocks = Vec::new();
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut last_header[block], header) != header {
                    blocks.push(block);
                    pending.extend(self.blocks[block].predecessors.iter().filter(|it| block != header && inside(it)));
                }
            }
            blocks.sort_unstable_by_key(|&block| rank[block]);
            blocks
        };
        order.into_iter().rev().map(of_header).filter(|blocks| !blocks.is_empty())
    }

    /// The same with outer loops first. It ends early in a nest so deep that the work would grow with its square.
    pub(crate) fn outer_loops(&self) -> impl Iterator<Item = Vec<usize>> {
        let mut budget = MAX_NESTING * self.blocks.len();
        self.loops().rev().map_while(move |blocks| {
            budget = budget.checked_sub(blocks.len())?;
            Some(blocks)
        })
    }

    /// For each block, how many loops it lies in. `None` if that is more than [`MAX_NESTING`] for one of them, since the
    /// work grows with the square of the depth.
    pub fn loop_depths(&self) -> Option<Vec<u32>> {
        let mut depths = vec![0; self.blocks.len()];
        for block in self.loops().flatten() {
            depths[block] = Some(depths[block] + 1).filter(|&depth| depth as usize <= MAX_NESTING)?;
        }
        Some(depths)
    }
}

impl BasicBlock {
    /// The branch or return that ends it, unless it just falls into the next block.
    pub fn terminator<'a>(&self, function: &'a PtxFunction) -> Option<&'a Operation> {
        function.body[self.statements.clone()].last()?.operation().filter(|operation| ends_block(operation))
    }
}
