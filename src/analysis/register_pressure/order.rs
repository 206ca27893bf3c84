//! The registers that one block takes in two orders: the thriftiest, and the one that hides the most latency.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::analysis::dependence::Graph;

/// What the estimate knows of an instruction besides its dependences.
pub(super) struct Node {
    pub(super) is_barrier: bool,
    /// What it needs for itself while it runs.
    pub(super) scratch: u32,
}

pub(super) struct Block<'a> {
    pub(super) graph: Graph<'a>,
    pub(super) nodes: Vec<Node>,
    /// For each of the graph's values.
    pub(super) sizes: Vec<u32>,
    pub(super) outlives_block: Vec<bool>,
}

impl Block<'_> {
    /// The largest sum of live values, with the nodes in this order.
    pub(super) fn peak(&self, order: &[usize]) -> u32 {
        let mut readers = vec![0u32; self.sizes.len()];
        (0..self.nodes.len()).flat_map(|node| self.graph.reads(node)).for_each(|&value| readers[value] += 1);
        let is_needed = |readers: &[u32], value: usize| readers[value] > 0 || self.outlives_block[value];
        let incoming =
            (0..readers.len()).filter(|&at| self.graph.values[at].writer.is_none() && is_needed(&readers, at));
        let mut live: u32 = incoming.map(|value| self.sizes[value]).sum();
        let mut peak = live;
        for &node in order {
            for &value in self.graph.reads(node) {
                readers[value] -= 1;
                live -= if is_needed(&readers, value) { 0 } else { self.sizes[value] };
            }
            live += self.graph.makes(node).filter(|&at| is_needed(&readers, at)).map(|at| self.sizes[at]).sum::<u32>();
            peak = peak.max(live.saturating_add(self.nodes[node].scratch));
        }
        peak
    }

    /// The order of the text, but with each instruction put off until its first use where that costs no registers.
    pub(super) fn thrifty_order(&self) -> Vec<usize> {
        let end = self.nodes.len();
        let mut first_use = vec![end; self.sizes.len()];
        let mut last_use: Vec<usize> =
            self.outlives_block.iter().map(|&outlives| if outlives { end } else { 0 }).collect();
        let (mut places, mut barrier) = (vec![0; end], end);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let needed_at = self.graph.makes(index).map(|value| first_use[value]).min().unwrap_or(index);
            let target = needed_at.min(barrier);
            let size = |value: usize| self.sizes[value];
            let kept: u32 = self
                .graph
                .reads(index)
                .iter()
                .filter(|&&value| last_use[value] < target)
                .map(|&value| size(value))
                .sum();
            let made: u32 = self.graph.makes(index).map(size).sum();
            places[index] = if !node.is_barrier && kept <= made { target } else { index };
            for &value in self.graph.reads(index) {
                first_use[value] = first_use[value].min(places[index]);
                last_use[value] = last_use[value].max(places[index]);
            }
            barrier = if node.is_barrier { index } else { barrier };
        }
        let mut order: Vec<usize> = (0..end).collect();
        order.sort_by_key(|&index| places[index]);
        order
    }

    /// A list schedule: in each cycle, of the instructions that are ready, the one with the longest chain after it.
    pub(super) fn eager_order(&self) -> Vec<usize> {
        let (users, mut heights) = (self.graph.followers(), vec![0u64; self.nodes.len()]);
        let mut waiting_for: Vec<usize> = (0..self.nodes.len()).map(|node| self.graph.needs(node).len()).collect();
        for node in (0..self.nodes.len()).rev() {
            heights[node] = users[node].iter().map(|&(user, latency)| heights[user] + latency).max().unwrap_or(0);
        }
        let mut ready_at = vec![0; self.nodes.len()];
        let mut coming: BinaryHeap<_> =
            (0..self.nodes.len()).filter(|&index| waiting_for[index] == 0).map(|index| Reverse((0, index))).collect();
        let (mut ready, mut order, mut cycle) = (BinaryHeap::new(), Vec::new(), 0);
        while order.len() < self.nodes.len() {
            while let Some(&Reverse((at, index))) = coming.peek().filter(|next| next.0.0 <= cycle || ready.is_empty()) {
                coming.pop();
                cycle = cycle.max(at);
                ready.push((heights[index], Reverse(index)));
            }
            let Some((_, Reverse(index))) = ready.pop() else { break };
            order.push(index);
            for &(user, latency) in &users[index] {
                ready_at[user] = ready_at[user].max(cycle + latency);
                waiting_for[user] -= 1;
                coming.extend((waiting_for[user] == 0).then_some(Reverse((ready_at[user], user))));
            }
            cycle += 1;
        }
        order
    }
}
