//! List scheduling, on a model of one warp that issues in order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::graph::Graph;
use crate::isa::Unit;

/// Room under the budget for the instructions that must still start before any value dies.
const SPARE_REGISTERS: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub(super) cycles: u64,
    pub(super) live: u32,
}

struct Machine<'a> {
    graph: &'a Graph,
    now: u64,
    sources_ready: Vec<u64>,
    unit_free: BTreeMap<Unit, u64>,
    users_left: Vec<u32>,
    live: u32,
    cost: Cost,
}

impl<'a> Machine<'a> {
    fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            now: 0,
            sources_ready: vec![0; graph.nodes.len()],
            unit_free: BTreeMap::new(),
            users_left: graph.values.iter().map(|value| value.users).collect(),
            live: graph.pressure_before,
            cost: Cost { cycles: 0, live: graph.pressure_before },
        }
    }

    fn start_of(&self, node: usize) -> u64 {
        let unit_free = self.unit_free.get(&self.graph.nodes[node].unit).copied().unwrap_or(0);
        self.now.max(self.sources_ready[node]).max(unit_free)
    }

    /// How many more registers are live after the node than before it.
    fn growth(&self, node: usize) -> i32 {
        let (node, size) = (&self.graph.nodes[node], |&value: &usize| self.graph.values[value].size as i32);
        let made: i32 = node.makes.iter().filter(|&&value| self.users_left[value] > 0).map(size).sum();
        made - node.uses.iter().filter(|&&value| self.users_left[value] == 1).map(size).sum::<i32>()
    }

    fn issue(&mut self, number: usize) {
        let (node, start) = (&self.graph.nodes[number], self.start_of(number));
        self.live = self.live.saturating_add_signed(self.growth(number));
        node.uses.iter().for_each(|&value| self.users_left[value] -= 1);
        for &(follower, distance) in &node.followers {
            self.sources_ready[follower] = self.sources_ready[follower].max(start + distance);
        }
        self.unit_free.insert(node.unit, start + node.interval);
        self.now = start + 1;
        self.cost = Cost { cycles: self.cost.cycles.max(start + node.latency), live: self.cost.live.max(self.live) };
    }
}

pub(super) fn cost(graph: &Graph, order: &[usize]) -> Cost {
    let mut machine = Machine::new(graph);
    order.iter().for_each(|&node| machine.issue(node));
    machine.cost
}

/// Well below `budget` live registers, takes what can start soonest and has the longest chain behind it. Near it, takes
/// what adds no live registers, or else goes on towards the first instruction that waits for this one's result.
pub(super) fn choose(graph: &Graph, budget: u32) -> Vec<usize> {
    let count = graph.nodes.len();
    let (mut chain, mut waits_for, mut first_user) = (vec![0; count], vec![0; count], vec![0; count]);
    for (number, node) in graph.nodes.iter().enumerate().rev() {
        chain[number] = node.followers.iter().map(|&(next, gap)| gap + chain[next]).fold(node.latency, u64::max);
        first_user[number] = node.followers.iter().map(|&(next, _)| next).min().unwrap_or(count);
        node.followers.iter().for_each(|&(next, _)| waits_for[next] += 1);
    }
    let mut ready: Vec<usize> = (0..count).filter(|&node| waits_for[node] == 0).collect();
    let (mut machine, mut order) = (Machine::new(graph), Vec::with_capacity(count));
    loop {
        let candidates = ready.iter().copied();
        let chosen = if machine.live + SPARE_REGISTERS < budget {
            candidates.min_by_key(|&node| (machine.start_of(node), Reverse(chain[node]), node))
        } else {
            candidates.min_by_key(|&node| (machine.growth(node).min(1), first_user[node], node))
        };
        let Some(chosen) = chosen else { return order };
        ready.retain(|&node| node != chosen);
        machine.issue(chosen);
        order.push(chosen);
        for &(next, _) in &graph.nodes[chosen].followers {
            waits_for[next] -= 1;
            ready.extend((waits_for[next] == 0).then_some(next));
        }
    }
}
