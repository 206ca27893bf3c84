//! The machine code of a stretch as ptxas really made it, where a block of the SASS holds the same accesses.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::listing::{Action, Instruction, MOST_COPIES};
use super::parts::ARITHMETIC;
use super::stretch::{Issued, Stretch};
use crate::arch::SmVersion;
use crate::isa::Unit;

const SCOREBOARDS: usize = 6;

/// One instruction of SASS.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MachineInstruction {
    /// The line of PTX that ptxas attributes it to.
    pub(crate) line: u32,
    /// The uniform datapath has none.
    pub(crate) unit: Option<Unit>,
    /// For an access, the words of each lane.
    pub(crate) words: u8,
    pub(crate) is_local: bool,
    pub(crate) is_guarded: bool,
    /// Whether a branch leads to it, or the one before is a branch.
    pub(crate) starts_block: bool,
    /// The cycles until the next may issue.
    pub(crate) stall: u8,
    /// The scoreboard that tells when its result is there, and a bit for each that it waits for.
    pub(crate) sets: Option<u8>,
    pub(crate) waits: u8,
}

impl MachineInstruction {
    fn is_access(&self) -> bool {
        matches!(self.unit, Some(Unit::Shared | Unit::Global | Unit::Shuffle))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Home {
    pub(super) block: usize,
    pub(super) copies: usize,
}

pub(super) struct MachineCode<'a> {
    instructions: &'a [MachineInstruction],
    blocks: Vec<Range<usize>>,
    /// By line: each block that has instructions of it, and how many accesses or else how many of any kind.
    by_line: FxHashMap<(u32, bool), FxHashMap<usize, usize>>,
}

/// Whether it becomes one access, which ptxas neither splits nor merges.
fn is_landmark(instruction: &Instruction) -> bool {
    let is_tile = instruction.step.operation.opcode().shape().is_some() && instruction.step.unit != Unit::Shared;
    let is_access = matches!(instruction.action, Some(Action::Load { .. } | Action::Store | Action::CopyAsync { .. }));
    is_access && instruction.is_far && !is_tile
}

impl<'a> MachineCode<'a> {
    pub(super) fn new(instructions: &'a [MachineInstruction]) -> Self {
        let (mut blocks, mut by_line) = (Vec::<Range<usize>>::new(), FxHashMap::<_, FxHashMap<_, _>>::default());
        for block in instructions.chunk_by(|_, next| !next.starts_block) {
            for instruction in block {
                *by_line
                    .entry((instruction.line, instruction.is_access()))
                    .or_default()
                    .entry(blocks.len())
                    .or_default() += 1;
            }
            let start = blocks.last().map_or(0, |last| last.end);
            blocks.push(start..start + block.len());
        }
        Self { instructions, blocks, by_line }
    }

    /// The block that has most of a straight run, and how many copies of it.
    pub(super) fn home<'b>(&self, run: impl Iterator<Item = &'b Instruction<'b>> + Clone) -> Option<Home> {
        let (votes, has_access) = (self.votes(run.clone().map(|it| it.step.line)), run.clone().any(is_access));
        let accesses = |block: usize| {
            run.clone().filter(|it| is_access(it)).map(|it| self.accesses(block, it.step.line)).sum::<usize>()
        };
        let (block, own) =
            votes.into_iter().max_by_key(|&(block, own)| (has_access && accesses(block) > 0, own, block))?;
        let lines: FxHashSet<u32> = run.clone().map(|it| it.step.line).collect();
        let theirs = self.instructions[self.blocks[block].clone()].iter().filter(|it| lines.contains(&it.line));
        let moved: usize = theirs.filter(|it| it.is_access() && !it.is_local).map(|it| usize::from(it.words)).sum();
        let [words, slots] =
            [run.clone().filter(|it| is_access(it)).map(words).sum::<u32>(), run.clone().map(|it| it.step.slots).sum()];
        let copies = match run.clone().filter(|it| is_landmark(it)).map(|it| self.accesses(block, it.step.line)).min() {
            Some(copies) => copies,
            None if words > 0 => (moved + words as usize / 2) / words as usize,
            None => 1 << ((own * 3 / 2) / slots.max(1) as usize).max(1).ilog2(),
        };
        Some(Home { block, copies: copies.clamp(1, MOST_COPIES) })
    }

    fn accesses(&self, block: usize, line: u32) -> usize {
        self.by_line.get(&(line, true)).and_then(|it| it.get(&block)).copied().unwrap_or(0)
    }

    /// For each block, how many of its instructions are of these lines.
    fn votes(&self, lines: impl Iterator<Item = u32>) -> FxHashMap<usize, usize> {
        let mut votes = FxHashMap::default();
        for key in lines.collect::<FxHashSet<_>>().into_iter().flat_map(|line| [(line, true), (line, false)]) {
            self.by_line
                .get(&key)
                .into_iter()
                .flatten()
                .for_each(|(&block, count)| *votes.entry(block).or_default() += count);
        }
        votes
    }

    /// The block whose accesses are those of the stretch, but for the shared ones that were merged.
    fn block_of(&self, stretch: &Stretch) -> Option<&'a [MachineInstruction]> {
        let mut wanted = FxHashMap::<u32, [usize; 2]>::default();
        for instruction in stretch.nodes.iter().map(|node| node.instruction) {
            let [least, most] = wanted.entry(instruction.step.line).or_default();
            (*least, *most) =
                (*least + usize::from(is_landmark(instruction)), *most + usize::from(instruction.action.is_some()));
        }

        let work = Work::of_stretch(stretch);
        let fits = |&(number, own): &(usize, usize)| {
            let block = &self.instructions[self.blocks[number].clone()];
            // What is under a guard may be of a side that this warp has skipped.
            let is_absent = |it: &&MachineInstruction| it.is_guarded && !wanted.contains_key(&it.line);
            let present = || block.iter().filter(|it| !is_absent(it));
            own * 2 >= present().count()
                && wanted
                    .iter()
                    .all(|(line, &[least, most])| (least..=most).contains(&self.accesses(number, *line)) || most == 0)
                && present()
                    .all(|it| !it.is_access() || it.is_local || wanted.get(&it.line).is_some_and(|[_, most]| *most > 0))
                && work.agrees_with(Work::of_block(present()))
        };
        let (number, _) =
            self.votes(wanted.keys().copied()).into_iter().filter(fits).max_by_key(|&(number, own)| (own, number))?;
        Some(&self.instructions[self.blocks[number].clone()])
    }

    pub(super) fn issued(&self, stretch: &Stretch, chip: SmVersion) -> Option<Vec<Issued>> {
        let (block, nodes) = (self.block_of(stretch)?, &stretch.nodes);
        let (mut actions, mut any_node) = (FxHashMap::<u32, VecDeque<usize>>::default(), FxHashMap::default());
        let (mut inherited, mut pinned) = (FxHashMap::<u32, Vec<u32>>::default(), VecDeque::new());
        for (place, node) in nodes.iter().enumerate() {
            let (line, action) = (node.instruction.step.line, node.instruction.action);
            any_node.entry(line).or_insert(place);
            actions.entry(line).or_default().extend(action.map(|_| place));
            pinned.extend(action.filter(|it| !it.is_movable()).map(|_| place));
            inherited.entry(line).or_default().extend(&node.inherits);
        }
        let tensor_cycles: u32 = nodes
            .iter()
            .flat_map(|it| it.instruction.step.loads())
            .filter(|it| it.0 == Unit::Tensor)
            .map(|it| it.1)
            .sum();
        let mma_cycles =
            tensor_cycles.div_ceil(block.iter().filter(|it| it.unit == Some(Unit::Tensor)).count().max(1) as u32);
        let (mut issued, mut boards, mut waited) =
            (Vec::<Issued>::new(), <[Scoreboard; SCOREBOARDS]>::default(), FxHashSet::default());
        let (mut now, bare) = (0, |node| Issued { node, acts: true, ..Issued::default() });
        for instruction in block {
            let is_next = |&place: &usize| instruction.is_access() || !is_access(nodes[place].instruction);
            let acting = actions
                .get_mut(&instruction.line)
                .filter(|queue| queue.front().is_some_and(is_next))
                .and_then(VecDeque::pop_front);
            // An action that cannot move comes after all those before it, or the warps might wait for each other.
            let is_due = |place: usize| {
                nodes[place].instruction.action.is_some_and(Action::is_movable) || pinned.contains(&place)
            };
            let acting = acting.filter(|&place| is_due(place));
            if let Some(position) = pinned.iter().position(|&place| Some(place) == acting) {
                issued.extend(pinned.drain(..=position).take(position).map(bare));
            }
            let (mut waits, mut start) = (Vec::new(), now);
            for board in (0..SCOREBOARDS).filter(|board| instruction.waits >> board & 1 == 1) {
                let Scoreboard { slots, ready } = std::mem::take(&mut boards[board]);
                waits.extend(slots);
                start = start.max(ready);
            }
            let heirs = inherited.get(&instruction.line).filter(|_| instruction.waits != 0);
            waits.extend(heirs.into_iter().flatten().filter(|&&slot| waited.insert(slot)));
            issued.last_mut().into_iter().for_each(|last| last.cycles += start - now);
            let (slot, cycles) = (acting.and_then(|place| nodes[place].slot), u32::from(instruction.stall).max(1));
            waited.extend(slot);
            if let Some(board) = instruction.sets.and_then(|board| boards.get_mut(usize::from(board))) {
                let unit = instruction.unit.filter(|_| slot.is_none() && !instruction.is_local).unwrap_or(Unit::Shared);
                board.slots.extend(slot);
                board.ready =
                    board.ready.max(if slot.is_some() || (instruction.is_access() && !instruction.is_local) {
                        0
                    } else {
                        start + chip.timing(unit).latency
                    });
            }
            let load = match instruction.unit {
                Some(Unit::Tensor) => Some((Unit::Tensor, mma_cycles)),
                Some(unit) if ARITHMETIC.contains(&unit) => Some((unit, chip.timing(unit).interval)),
                _ => None,
            };
            let own_words = |place: usize| words(nodes[place].instruction);
            issued.push(Issued {
                node: acting
                    .or(any_node.get(&instruction.line).copied())
                    .or(issued.last().map(|it| it.node))
                    .unwrap_or(0),
                acts: acting.is_some(),
                widened: acting
                    .filter(|&it| own_words(it) < instruction.words.into())
                    .map(|_| usize::from(instruction.words > 2)),
                spill: if instruction.is_local && acting.is_none() { instruction.words } else { 0 },
                waits,
                slots: 1,
                loads: [load, None],
                cycles,
            });
            now = start + cycles;
        }
        issued.extend(pinned.into_iter().map(bare));
        Some(issued)
    }
}

#[derive(Default)]
struct Scoreboard {
    slots: Vec<u32>,
    /// When the results of arithmetic are there.
    ready: u32,
}

fn is_access(instruction: &Instruction) -> bool {
    matches!(
        instruction.action,
        Some(Action::Load { .. } | Action::Store | Action::Atomic(_) | Action::Local { .. } | Action::CopyAsync { .. })
    )
}

fn words(instruction: &Instruction) -> u32 {
    let operation = instruction.step.operation;
    let count = operation.operands().iter().map(|it| it.elements().len()).max().unwrap_or(1) as u32;
    if operation.opcode().shape().is_some() { count } else { (count * operation.opcode().ty().bits()).div_ceil(32) }
}

/// The words of shared memory that some code moves, its arithmetic on floats, and whether it has an MMA.
#[derive(Clone, Copy)]
struct Work([u32; 2], bool);

impl Work {
    fn of_stretch(stretch: &Stretch) -> Self {
        let all = || stretch.nodes.iter().map(|node| node.instruction);
        let shared = all().filter(|it| it.step.unit == Unit::Shared && is_access(it)).map(words).sum();
        let floats =
            all().filter(|it| matches!(it.step.unit, Unit::F32 | Unit::F16 | Unit::F64)).map(|it| it.step.slots).sum();
        Self([shared, floats], all().any(|it| it.step.unit == Unit::Tensor && it.action.is_none()))
    }

    fn of_block<'a>(block: impl Iterator<Item = &'a MachineInstruction> + Clone) -> Self {
        let shared = block.clone().filter(|it| it.unit == Some(Unit::Shared)).map(|it| u32::from(it.words)).sum();
        let floats =
            block.clone().filter(|it| matches!(it.unit, Some(Unit::F32 | Unit::F16 | Unit::F64))).count() as u32;
        Self([shared, floats], block.clone().any(|it| it.unit == Some(Unit::Tensor)))
    }

    /// A block with much more or much less is another number of copies, or only a part.
    fn agrees_with(self, other: Self) -> bool {
        self.1 == other.1
            && self.0.into_iter().zip(other.0).all(|(own, other)| own.abs_diff(other) * 3 <= own.max(other) + 3)
    }
}
