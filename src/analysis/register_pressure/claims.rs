//! For how long each value of a block holds its registers, and which further ones its machine code needs.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::allocation::Claim;
use super::lowering::Lowering;
use super::order::{Block, Node};
use crate::analysis::cost::{Order, Step};
use crate::analysis::folding::Home;
use crate::ir::{MemorySpace, Operand, PtxFunction, Register, SpecialReg};
use crate::isa::{Unit, op};

/// An access reads its registers late, so ptxas leaves them alone for so many cycles.
const STORE_CYCLES: u32 = 4;
const SHARED_LOAD_CYCLES: u32 = 6;
/// It brings a constant into a register so many cycles before its use.
const CONSTANT_CYCLES: u32 = 20;

/// What holds for each register, wherever it is used.
pub(super) struct Traits {
    is_stored: Vec<bool>,
    /// An address of local memory is only 32 bits from the stack pointer.
    is_local: Vec<bool>,
}

impl Traits {
    pub(super) fn new(function: &PtxFunction, homes: &[Home]) -> Self {
        let (mut is_stored, mut is_local) = (vec![false; homes.len()], vec![false; homes.len()]);
        for operation in function.operations() {
            let (opcode, operands) = (operation.opcode(), operation.operands());
            let stores = opcode.is_any(&[op::ST, op::RED, op::ATOM])
                && opcode.unit() == Unit::Global
                && opcode.space() != MemorySpace::Local;
            let is_in_stack = |operand: &Operand| match operand {
                Operand::Variable(variable, ..) => variable.space == MemorySpace::Local,
                _ => operand.register().is_some_and(|it| is_local[it.index()]),
            };
            if let Some(data) = operands.last().and_then(Operand::register).filter(|_| stores) {
                is_stored[if let Home::Folded(source) = homes[data.index()] { source } else { data }.index()] = true;
            } else if opcode.is_any(&[op::MOV, op::ADD]) && operands[1..].iter().any(is_in_stack) {
                operands[0].register().into_iter().for_each(|result| is_local[result.index()] = true);
            }
        }
        Self { is_stored, is_local }
    }
}

pub(super) struct Claims<'a> {
    lowering: &'a Lowering<'a>,
    traits: &'a Traits,
    block: &'a Block<'a>,
    is_in_loop: bool,
    /// Each node's place in the order, from 1, and the cycle of each place.
    places: Vec<u32>,
    cycles: Vec<u32>,
    /// Those of the graph's values come first.
    all: Vec<Claim>,
    /// The arguments that stay in registers for a whole loop, and the claim of the size that indices are multiplied by.
    hoisted: FxHashSet<Register>,
    scale: Option<usize>,
}

impl<'a> Claims<'a> {
    pub(super) fn of(
        lowering: &'a Lowering<'a>,
        traits: &'a Traits,
        block: &'a Block<'a>,
        is_in_loop: bool,
    ) -> Vec<Claim> {
        let (order, cycles): (Vec<usize>, _) = block.paced_order().into_iter().unzip();
        let mut places = vec![0; order.len()];
        (1..).zip(&order).for_each(|(place, &node)| places[node] = place);
        let (all, hoisted, scale) = Default::default();
        let mut claims = Self { lowering, traits, block, is_in_loop, places, cycles, all, hoisted, scale };
        for (value, &outlives) in block.graph.values.iter().zip(&block.outlives_block) {
            let (index, start) = (value.register.index(), value.writer.map_or(0, |(node, _)| claims.places[node]));
            let words = if traits.is_local[index] { 1 } else { value.register.machine_registers() as usize };
            let end = if outlives { claims.whole().end } else { start + u32::from(value.writer.is_some()) };
            claims.all.push(Claim {
                held: vec![start..end; words],
                is_odd: traits.is_stored[index] && words == 1,
                partners: Vec::new(),
            });
        }
        let steps = || block.nodes.iter().enumerate().filter_map(|(node, Node { step, .. })| Some((node, (*step)?)));
        steps().for_each(|(node, step)| claims.read(node, step));
        steps().for_each(|(node, step)| claims.add_constants(node, step));
        steps().filter(|(_, step)| is_access(step)).for_each(|(node, step)| claims.join_vector(node, step));
        claims.all.iter_mut().for_each(|claim| claim.held.retain(|held| !held.is_empty()));
        claims.all
    }

    fn whole(&self) -> Range<u32> {
        0..self.places.len() as u32 + 2
    }

    fn cycle(&self, node: usize) -> u32 {
        self.cycles[self.places[node] as usize - 1]
    }

    /// From where a constant for this node is brought in.
    fn early(&self, node: usize) -> u32 {
        (self.cycles.partition_point(|&cycle| cycle + CONSTANT_CYCLES < self.cycle(node)) as u32 + 1)
            .min(self.places[node] - 1)
    }

    fn add(&mut self, words: usize, held: Range<u32>) {
        self.all.push(Claim { held: vec![held; words], ..Claim::default() });
    }

    fn read(&mut self, node: usize, step: &Step) {
        let graph = &self.block.graph;
        let is_wide = graph.makes(node).map(|value| self.all[value].held.len()).sum::<usize>() > 1;
        let end = match step.unit {
            _ if !is_access(step) => None,
            _ if step.order == Order::Store => Some(STORE_CYCLES),
            Unit::Shared if !is_wide => Some(SHARED_LOAD_CYCLES),
            _ => Some(1),
        }
        .map_or(self.places[node], |late| {
            self.cycles.partition_point(|&cycle| cycle < self.cycle(node) + late) as u32 + 1
        });
        let sources: Vec<usize> =
            graph.reads(node).iter().copied().filter(|&value| !self.all[value].held.is_empty()).collect();
        for &value in &sources {
            self.all[value].held.iter_mut().for_each(|held| held.end = held.end.max(end));
            // Of three sources, two share a bank anyway.
            let others = sources.iter().filter(|&&other| other != value && sources.len() <= 3);
            self.all[value].partners.extend(others.map(|&other| (other, 4 - sources.len() as i32)));
        }
    }

    /// An instruction takes only one operand from the constant bank, and a sequence has values of its own.
    fn add_constants(&mut self, node: usize, step: &Step) {
        let (operation, place, homes) = (step.operation, self.places[node], &self.lowering.homes);
        let (opcode, sources) = (operation.opcode(), operation.operands().get(1..).unwrap_or_default());
        if self.lowering.has_constant_address(operation) {
            self.add(2, self.early(node)..place + 1);
        } else {
            (0..self.lowering.scratch(operation)).for_each(|_| self.add(1, place - 1..place + 1));
        }
        let registers = || sources.iter().filter_map(Operand::register);
        let is_constant = |operand: &&Operand| match operand {
            Operand::Register(register) => homes[register.index()] == Home::Constant,
            _ => matches!(
                operand,
                Operand::Immediate(_) | Operand::Special(SpecialReg::NtidX | SpecialReg::NtidY | SpecialReg::NctaidX)
            ),
        };
        let result = operation.operands().first().and_then(Operand::register);
        if opcode.is_any(&[op::ADD, op::MAD])
            && opcode.ty().is_integer()
            && result.is_some_and(|it| it.machine_registers() == 2)
        {
            let is_base = |it: &Register| {
                homes[it.index()] == Home::Constant && it.machine_registers() == 2 && !self.traits.is_local[it.index()]
            };
            let is_index =
                |it: Register| matches!(homes[it.index()], Home::Folded(source) if source.machine_registers() == 1);
            if let Some(base) = registers().find(is_base).filter(|_| opcode.is(op::MAD) || registers().any(is_index)) {
                self.add_address(node, base);
            }
        } else if !is_access(step) && sources.len() > 2 && sources.iter().filter(is_constant).count() > 1 {
            self.add(1, if self.is_in_loop { self.whole() } else { self.early(node)..place });
        }
    }

    /// An argument plus an index times a size. Later chips load the argument for it, and earlier ones the size.
    fn add_address(&mut self, node: usize, base: Register) {
        let place = self.places[node];
        match (self.lowering.chip.figures().generation.loads_arguments, self.scale) {
            (true, _) if self.is_in_loop && self.hoisted.insert(base) => self.add(2, self.whole()),
            (true, _) if self.is_in_loop => {}
            (true, _) => self
                .block
                .graph
                .makes(node)
                .for_each(|value| self.all[value].held.iter_mut().for_each(|held| held.start = 1.min(place - 1))),
            (false, Some(scale)) => {
                self.all[scale].held.iter_mut().for_each(|held| *held = held.start.min(place - 1)..held.end.max(place))
            }
            (false, None) => {
                self.scale = Some(self.all.len());
                self.add(1, place - 1..place);
            }
        }
    }

    /// The elements that an access loads or stores become one claim, unless they are part of another.
    fn join_vector(&mut self, node: usize, step: &Step) {
        let graph = &self.block.graph;
        let count = step.operation.operands().last().map_or(0, |data| data.elements().len());
        let elements: Vec<usize> = match step.order {
            Order::Store => graph
                .reads(node)
                .iter()
                .copied()
                .rev()
                .take(count)
                .rev()
                .filter(|&it| graph.values[it].writer.is_some())
                .collect(),
            _ => graph.makes(node).collect(),
        };
        let is_whole = step.order != Order::Store || elements.len() == count;
        if is_whole
            && (2..=4).contains(&elements.len())
            && elements.iter().all(|&value| self.all[value].held.len() == 1)
        {
            let held = elements.iter().flat_map(|&value| std::mem::take(&mut self.all[value].held)).collect();
            self.all[elements[0]] = Claim { held, ..Claim::default() };
        }
    }
}

fn is_access(step: &Step) -> bool {
    matches!(step.unit, Unit::Global | Unit::Shared)
}
