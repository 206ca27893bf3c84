//! The machine code of a stretch as ptxas usually makes it: neighbouring shared loads merged, loads moved up, and the
//! rest in an order that fills the gaps.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::stretch::{Issued, Node, Stretch};
use crate::arch::SmVersion;
use crate::ir::Operand;
use crate::isa::{Unit, op};

/// How far an instruction moves up, unless it leads to a load from global memory.
const WINDOW: usize = 96;
const MOST_CANDIDATES: usize = 48;
/// The registers that ptxas spends on loads whose values are not yet needed: of shared memory, and of global memory.
const WAITING_REGISTERS: [u32; 2] = [32, 64];
/// From a comparison to an instruction that it guards, as the stall counts of machine code show.
const GUARD_LATENCY: u32 = 13;

struct Plan<'a> {
    stretch: &'a Stretch<'a>,
    chip: SmVersion,
    /// The load that brings a node's value, which is mostly itself.
    leaders: Vec<usize>,
    widened: Vec<Option<usize>>,
}

fn registers(node: &Node) -> u32 {
    let results = node.instruction.step.operation.operands().first().map_or(&[][..], Operand::elements);
    results.iter().filter_map(Operand::register).map(|it| it.machine_registers()).sum()
}

impl Plan<'_> {
    /// Loads merge if they fill an aligned 8 or 16 bytes from one base, with no store or barrier between them.
    fn merge_loads(&mut self) {
        let (Stretch { nodes, graph, .. }, mut epoch) = (self.stretch, 0);
        // The values that are another plus a constant, and the offset of each instruction's first copy.
        let (mut sums, mut first_offsets) = (FxHashMap::<usize, (usize, i64)>::default(), FxHashMap::default());
        let (mut by_address, mut loads) = (FxHashMap::default(), Vec::new());
        for (place, &Node { instruction, site, comes_again, .. }) in nodes.iter().enumerate() {
            epoch += u32::from(instruction.action.is_some_and(|it| !it.is_movable()));
            let (operation, operands) = (instruction.step.operation, instruction.step.operation.operands());
            let source = graph.reads(place).last().map(|value| sums.get(value).copied().unwrap_or((*value, 0)));
            let added = match operation.opcode().mnemonic() {
                op::ADD => operands.get(2).and_then(Operand::integer),
                op::MOV => Some(0),
                _ => None,
            };
            if let (Some((root, offset)), Some(added), None) = (source, added, operation.guard()) {
                sums.extend(graph.makes(place).map(|value| (value, (root, offset.wrapping_add(added)))));
            } else if let (Some([first, differences]), [results, operand, ..]) = (instruction.alignment, operands)
                && let Some(address) =
                    operand.as_address().filter(|_| instruction.widest > 0 && operation.guard().is_none())
            {
                let base = (epoch, source.map(|(root, _)| root), operand.leaf_variable().map(Arc::as_ptr));
                let offset = address.offset.wrapping_add(source.map_or(0, |(_, offset)| offset));
                let size = i64::from(operation.opcode().ty().bits() / 8) * results.elements().len() as i64;
                let is_copied = comes_again || first_offsets.contains_key(&site);
                let low = i64::from(first)
                    .wrapping_add(offset.wrapping_sub(*first_offsets.entry(site).or_insert(offset)))
                    as u32;
                let widest =
                    1 << (low | instruction.widest | if is_copied { 0 } else { differences.into() }).trailing_zeros();
                by_address.entry((base, offset, size)).or_insert(place);
                loads.push((place, base, offset, size, widest));
            }
        }
        let mut is_taken = vec![false; nodes.len()];
        for (width, &(place, base, offset, size, widest)) in
            [1, 0].into_iter().flat_map(|it| loads.iter().map(move |load| (it, load)))
        {
            let member =
                |at: i64| by_address.get(&(base, offset.wrapping_add(at), size)).copied().filter(|&it| !is_taken[it]);
            let members: Option<Vec<usize>> = (0..8 << width).step_by(size.max(1) as usize).map(member).collect();
            if let Some(members) = members.filter(|all| all.len() > 1 && all[0] == place && widest >= 8 << width) {
                let first = members.iter().copied().min().unwrap_or(place);
                members.iter().for_each(|&member| (self.leaders[member], is_taken[member]) = (first, true));
                self.widened[first] = Some(width);
            }
        }
    }

    fn slots(&self, place: usize) -> u32 {
        let (nodes, instruction) = (&self.stretch.nodes, self.stretch.nodes[place].instruction);
        let is_shared = instruction.runs_loop && nodes[place].comes_again;
        let is_joined = instruction.step.unit == Unit::Branch && place + 1 < nodes.len();
        if is_shared || is_joined || self.leaders[place] != place { 0 } else { instruction.step.slots }
    }

    fn loads(&self, place: usize) -> [Option<(Unit, u32)>; 2] {
        let step = &self.stretch.nodes[place].instruction.step;
        // Sums and moves go to whichever of two units is free.
        let has_choice = step.unit == Unit::Alu && step.operation.opcode().is_any(&[op::ADD, op::SUB, op::MOV]);
        let mut loads = step
            .loads()
            .filter(|_| self.slots(place) > 0)
            .map(|(unit, cycles)| (unit, cycles >> u32::from(has_choice)));
        [loads.next(), loads.next()]
    }

    /// With `guesses`, a result whose time varies is as late as ptxas expects.
    fn latency(&self, source: usize, user: usize, guesses: bool) -> u32 {
        let [from, to] = [source, user].map(|place| self.stretch.nodes[place].instruction);
        let guard = to.step.operation.guard().map(|guard| guard.predicate);
        match from.action {
            Some(_) if guesses && from.slot.is_some() => {
                self.chip.timing(if from.is_far { Unit::Global } else { Unit::Shared }).latency
            }
            Some(_) => 0,
            None if self.slots(source) == 0 => 0,
            None if guard.is_some() && from.step.operation.operands().first().and_then(Operand::register) == guard => {
                GUARD_LATENCY
            }
            None => from.step.latency,
        }
    }

    /// For each node, those that must come before it.
    fn precedence(&self) -> Vec<Vec<usize>> {
        let (nodes, mut since_pinned) = (&self.stretch.nodes, Vec::new());
        let mut heirs = FxHashMap::<u32, Vec<usize>>::default();
        let before = |(place, node): (usize, &Node)| {
            let mut before: Vec<usize> = self.stretch.graph.needs(place).iter().map(|&(earlier, _)| earlier).collect();
            before.extend(Some(self.leaders[place]).filter(|&leader| leader != place));
            // It would hide the time of the result that it gave in the iteration before.
            before.extend(node.slot.and_then(|slot| heirs.remove(&slot)).into_iter().flatten());
            node.inherits.iter().for_each(|&slot| heirs.entry(slot).or_default().push(place));
            match node.instruction.action {
                _ if place + 1 == nodes.len() => before.extend(0..place),
                Some(action) if !action.is_movable() => {
                    before.append(&mut std::mem::replace(&mut since_pinned, vec![place]))
                }
                Some(_) => since_pinned.push(place),
                None => {}
            }
            before
        };
        nodes.iter().enumerate().map(before).collect()
    }

    /// Takes, again and again, the candidate that can issue first. Among equals, loads go first, and then the text's order.
    fn order(&self) -> Vec<usize> {
        let (nodes, before) = (&self.stretch.nodes, self.precedence());
        let (mut followers, mut missing) = (vec![Vec::new(); nodes.len()], Vec::from_iter(before.iter().map(Vec::len)));
        let mut is_early: Vec<bool> = nodes.iter().map(|it| it.instruction.is_far && it.slot.is_some()).collect();
        for place in (0..nodes.len()).rev() {
            before[place].iter().for_each(|&earlier| followers[earlier].push(place));
            let leads = is_early[place];
            nodes[place].sources.iter().for_each(|&source| is_early[source] |= leads);
        }
        let mut ready = [BTreeSet::new(), BTreeSet::new()];
        (0..nodes.len()).filter(|&it| missing[it] == 0).for_each(|it| _ = ready[usize::from(is_early[it])].insert(it));
        let (mut clock, mut order, mut oldest) = (Clock::new(nodes.len()), Vec::new(), 0);
        let (mut waiting, mut held) = ([0; 2], vec![0; nodes.len()]);
        let kind = |place: usize| usize::from(nodes[place].instruction.is_far);
        while oldest < nodes.len() {
            let is_load = |place: usize| nodes[place].slot.is_some() && self.slots(place) > 0;
            let fits = |&place: &usize| {
                place == oldest || !is_load(place) || waiting[kind(place)] < WAITING_REGISTERS[kind(place)]
            };
            let candidates = ready[1].iter().take(MOST_CANDIDATES).chain(ready[0].range(..oldest + WINDOW)).copied();
            let rank = |&place: &usize| (clock.earliest(self, place, true), !is_early[place] && !is_load(place), place);
            let next = candidates.filter(fits).min_by_key(rank).unwrap_or(oldest);
            ready[usize::from(is_early[next])].remove(&next);
            clock.issue(self, next, true);
            for source in nodes[next].sources.iter().map(|&source| self.leaders[source]) {
                waiting[kind(source)] -= std::mem::take(&mut held[source]);
            }
            held[next] =
                if is_load(next) { self.widened[next].map_or(registers(&nodes[next]), |it| 2 << it) } else { 0 };
            waiting[kind(next)] += held[next];
            for &follower in &followers[next] {
                missing[follower] -= 1;
                ready[usize::from(is_early[follower])].extend((missing[follower] == 0).then_some(follower));
            }
            order.push(next);
            while oldest < nodes.len() && clock.issues[oldest].is_some() {
                oldest += 1;
            }
        }
        order
    }
}

/// One warp alone.
struct Clock {
    now: u32,
    issues: Vec<Option<u32>>,
    free: [u32; Unit::COUNT],
}

impl Clock {
    fn new(nodes: usize) -> Self {
        Self { now: 0, issues: vec![None; nodes], free: [0; Unit::COUNT] }
    }

    fn earliest(&self, plan: &Plan, place: usize, guesses: bool) -> u32 {
        let arrival =
            |&source: &usize| self.issues[plan.leaders[source]].unwrap_or(0) + plan.latency(source, place, guesses);
        let units = plan.loads(place).into_iter().flatten().map(|(unit, _)| self.free[unit as usize]);
        plan.stretch.nodes[place].sources.iter().map(arrival).chain(units).fold(self.now, u32::max)
    }

    /// A free instruction only passes its operands on, so it holds nothing up.
    fn issue(&mut self, plan: &Plan, place: usize, guesses: bool) {
        let at = self.earliest(plan, place, guesses);
        plan.loads(place).into_iter().flatten().for_each(|(unit, cycles)| self.free[unit as usize] = at + cycles);
        self.issues[place] = Some(at);
        self.now = if plan.slots(place) > 0 { at + plan.slots(place) } else { self.now };
    }
}

pub(super) fn modelled(stretch: &Stretch, chip: SmVersion) -> Vec<Issued> {
    let count = stretch.nodes.len();
    let mut plan = Plan { stretch, chip, leaders: (0..count).collect(), widened: vec![None; count] };
    plan.merge_loads();
    let (mut clock, mut issued, mut waited) = (Clock::new(count), Vec::<Issued>::new(), FxHashSet::default());
    for place in plan.order() {
        let (node, slots, before) = (&stretch.nodes[place], plan.slots(place), clock.now);
        clock.issue(&plan, place, false);
        if let Some(last) = issued.last_mut() {
            last.cycles += clock.now - before - slots;
        }
        let own = node.sources.iter().filter_map(|&source| stretch.nodes[plan.leaders[source]].slot);
        let waits: Vec<u32> = own.chain(node.inherits.iter().copied()).filter(|&slot| waited.insert(slot)).collect();
        node.slot.iter().for_each(|slot| _ = waited.remove(slot));
        if slots > 0 || !waits.is_empty() {
            let (acts, loads) = (slots > 0 && node.instruction.action.is_some(), plan.loads(place));
            issued.push(Issued {
                node: place,
                acts,
                widened: plan.widened[place],
                spill: 0,
                waits,
                slots,
                loads,
                cycles: slots,
            });
        }
    }
    issued
}
