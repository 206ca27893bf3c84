//! List scheduling, on a model of one warp that issues in order.

use std::cmp::Reverse;

use super::region::Region;
use crate::analysis::cost::{Step, among};
use crate::analysis::dependence::{Graph, Reorderer};
use crate::isa::Unit;

/// Room under the budget for the instructions that must still start before any value dies.
const SPARE_REGISTERS: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub(super) cycles: u64,
    pub(super) live: u32,
}

/// The instructions of a region, numbered as they are written.
pub(super) struct Stretch<'a> {
    pub(super) steps: &'a [Step<'a>],
    graph: Graph<'a>,
    followers: Vec<Vec<(usize, u64)>>,
    /// For each value: the nodes that use it, and one more if it is live after the region.
    users: Vec<u32>,
    /// The machine registers that are live before the first node.
    pressure_before: u32,
}

impl<'a> Stretch<'a> {
    pub(super) fn new(steps: &'a [Step<'a>], region: &Region) -> Self {
        let steps = among(steps, &(region.statements[0]..region.statements[region.statements.len() - 1] + 1));
        let mut graph = Graph::of(steps.iter(), Reorderer::Pass);
        let mut users = vec![0; graph.values.len()];
        (0..graph.len()).flat_map(|node| graph.reads(node)).for_each(|&value| users[value] += 1);
        region.live_after.iter().for_each(|&register| users[graph.value_of(register)] += 1);
        let incoming =
            graph.values.iter().filter(|value| value.writer.is_none()).map(|value| value.register.machine_registers());
        let outgoing = region.live_after.iter().map(|register| register.machine_registers());
        let pressure_before = region.pressure_after + incoming.sum::<u32>() - outgoing.sum::<u32>();
        Self { steps, followers: graph.followers(), graph, users, pressure_before }
    }

    /// Cycles until a node's results are there.
    fn latency(&self, node: usize) -> u64 {
        if self.graph.makes(node).is_empty() { 1 } else { self.steps[node].latency.into() }
    }

    pub(super) fn cost(&self, order: &[usize]) -> Cost {
        let mut machine = Machine::new(self);
        order.iter().for_each(|&node| machine.issue(node));
        machine.cost
    }

    /// Well below `budget` live registers, takes what can start soonest and has the longest chain behind it. Near it,
    /// takes what adds no live registers, or else goes on towards the first instruction that waits for this one's result.
    pub(super) fn choose(&self, budget: u32) -> Vec<usize> {
        let count = self.steps.len();
        let (mut chain, mut waits_for): (_, Vec<_>) =
            (vec![0; count], (0..count).map(|node| self.graph.needs(node).len()).collect());
        for node in (0..count).rev() {
            chain[node] =
                self.followers[node].iter().map(|&(next, gap)| gap + chain[next]).fold(self.latency(node), u64::max);
        }
        let first_user = |node: usize| self.followers[node].first().map_or(count, |&(next, _)| next);
        let mut ready: Vec<usize> = (0..count).filter(|&node| waits_for[node] == 0).collect();
        let (mut machine, mut order) = (Machine::new(self), Vec::with_capacity(count));
        loop {
            let candidates = ready.iter().copied();
            let chosen = if machine.live + SPARE_REGISTERS < budget {
                candidates.min_by_key(|&node| (machine.start_of(node), Reverse(chain[node]), node))
            } else {
                candidates.min_by_key(|&node| (machine.growth(node).min(1), first_user(node), node))
            };
            let Some(chosen) = chosen else { return order };
            ready.retain(|&node| node != chosen);
            machine.issue(chosen);
            order.push(chosen);
            for &(next, _) in &self.followers[chosen] {
                waits_for[next] -= 1;
                ready.extend((waits_for[next] == 0).then_some(next));
            }
        }
    }
}

struct Machine<'a> {
    stretch: &'a Stretch<'a>,
    now: u64,
    sources_ready: Vec<u64>,
    unit_free: [u64; Unit::COUNT],
    users_left: Vec<u32>,
    live: u32,
    cost: Cost,
}

impl<'a> Machine<'a> {
    fn new(stretch: &'a Stretch<'a>) -> Self {
        let (live, users_left) = (stretch.pressure_before, stretch.users.clone());
        Self {
            stretch,
            now: 0,
            sources_ready: vec![0; stretch.steps.len()],
            unit_free: [0; Unit::COUNT],
            users_left,
            live,
            cost: Cost { cycles: 0, live },
        }
    }

    fn start_of(&self, node: usize) -> u64 {
        self.stretch.steps[node]
            .loads()
            .map(|(unit, _)| self.unit_free[unit as usize])
            .fold(self.now.max(self.sources_ready[node]), u64::max)
    }

    /// How many more registers are live after the node than before it.
    fn growth(&self, node: usize) -> i32 {
        let graph = &self.stretch.graph;
        let size = |value: usize| graph.values[value].register.machine_registers() as i32;
        let made: i32 = graph.makes(node).filter(|&value| self.users_left[value] > 0).map(size).sum();
        made - graph.reads(node).iter().copied().filter(|&value| self.users_left[value] == 1).map(size).sum::<i32>()
    }

    fn issue(&mut self, node: usize) {
        let (stretch, start) = (self.stretch, self.start_of(node));
        self.live = self.live.saturating_add_signed(self.growth(node));
        stretch.graph.reads(node).iter().for_each(|&value| self.users_left[value] -= 1);
        for &(follower, distance) in &stretch.followers[node] {
            self.sources_ready[follower] = self.sources_ready[follower].max(start + distance);
        }
        stretch.steps[node]
            .loads()
            .for_each(|(unit, cycles)| self.unit_free[unit as usize] = start + u64::from(cycles));
        self.now = start + u64::from(stretch.steps[node].slots);
        self.cost =
            Cost { cycles: self.cost.cycles.max(start + stretch.latency(node)), live: self.cost.live.max(self.live) };
    }
}
