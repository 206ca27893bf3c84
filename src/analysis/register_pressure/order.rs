//! The orders that ptxas may give one block: the thriftiest, the one that hides the most latency, and one in between.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::analysis::cost::Step;
use crate::analysis::dependence::Graph;
use crate::isa::Unit;

/// How far an instruction moves up, and how far one that leads to a load from global memory does.
const WINDOWS: [usize; 2] = [24, 32];
/// A chain of so many cycles has such a load in it.
const LONG_CHAIN: u64 = 180;

/// What the estimate knows of an instruction besides its dependences.
pub(super) struct Node<'a> {
    pub(super) step: Option<&'a Step<'a>>,
    pub(super) is_barrier: bool,
    /// What it needs for itself while it runs.
    pub(super) scratch: u32,
}

pub(super) struct Block<'a> {
    pub(super) graph: Graph<'a>,
    pub(super) nodes: Vec<Node<'a>>,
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

    /// For each node, those that wait for it, and the cycles of the longest chain after it.
    fn chains(&self) -> (Vec<Vec<(usize, u64)>>, Vec<u64>) {
        let (users, mut heights) = (self.graph.followers(), vec![0u64; self.nodes.len()]);
        for node in (0..self.nodes.len()).rev() {
            heights[node] = users[node].iter().map(|&(user, latency)| heights[user] + latency).max().unwrap_or(0);
        }
        (users, heights)
    }

    /// As the eager order, but nothing moves far from its place in the text. Each node comes with its cycle.
    pub(super) fn paced_order(&self) -> Vec<(usize, u32)> {
        let ((users, heights), count) = (self.chains(), self.nodes.len());
        let mut waiting_for: Vec<usize> = (0..count).map(|node| self.graph.needs(node).len()).collect();
        let (mut ready_at, mut is_placed, mut order) = (vec![0; count], vec![false; count], Vec::new());
        let (mut oldest, mut cycle) = (0, 0);
        while oldest < count {
            let is_far = |node: usize| {
                heights[node] >= LONG_CHAIN || self.nodes[node].step.is_some_and(|it| it.unit == Unit::Global)
            };
            let may_go = |&node: &usize| {
                !is_placed[node] && waiting_for[node] == 0 && node <= oldest + WINDOWS[usize::from(is_far(node))]
            };
            let candidates = (oldest..count.min(oldest + WINDOWS[1] + 1)).filter(may_go);
            let node =
                candidates.min_by_key(|&node| (ready_at[node].max(cycle), Reverse(heights[node]))).unwrap_or(oldest);
            (cycle, is_placed[node]) = (cycle.max(ready_at[node]), true);
            order.push((node, cycle as u32));
            for &(user, latency) in &users[node] {
                (ready_at[user], waiting_for[user]) = (ready_at[user].max(cycle + latency), waiting_for[user] - 1);
            }
            (oldest, cycle) = ((oldest..count).find(|&node| !is_placed[node]).unwrap_or(count), cycle + 1);
        }
        order
    }

    /// A list schedule: in each cycle, of the instructions that are ready, the one with the longest chain after it.
    pub(super) fn eager_order(&self) -> Vec<usize> {
        let (users, heights) = self.chains();
        let mut waiting_for: Vec<usize> = (0..self.nodes.len()).map(|node| self.graph.needs(node).len()).collect();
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
