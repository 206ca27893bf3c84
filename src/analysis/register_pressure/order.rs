//! The registers that one block takes in two orders: the thriftiest, and the one that hides the most latency.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::arch::timing::Timing;

/// One result of an instruction, or what a register holds when the block starts.
pub(super) struct Value {
    pub(super) size: u32,
    pub(super) writer: Option<usize>,
    pub(super) outlives_block: bool,
}

pub(super) struct Node {
    pub(super) reads: Vec<usize>,
    pub(super) writes: Range<usize>,
    /// The store or barrier that it must follow.
    pub(super) after: Option<usize>,
    pub(super) is_barrier: bool,
    /// What it needs for itself while it runs.
    pub(super) scratch: u32,
    pub(super) timing: Timing,
}

#[derive(Default)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) values: Vec<Value>,
}

impl Graph {
    /// The largest sum of live values, with the nodes in this order.
    pub(super) fn peak(&self, order: &[usize]) -> u32 {
        let mut readers = vec![0u32; self.values.len()];
        self.nodes.iter().flat_map(|node| &node.reads).for_each(|&value| readers[value] += 1);
        let is_needed = |readers: &[u32], value: usize| readers[value] > 0 || self.values[value].outlives_block;
        let incoming = (0..readers.len()).filter(|&at| self.values[at].writer.is_none() && is_needed(&readers, at));
        let mut live: u32 = incoming.map(|value| self.values[value].size).sum();
        let mut peak = live;
        for node in order.iter().map(|&node| &self.nodes[node]) {
            for &value in &node.reads {
                readers[value] -= 1;
                live -= if is_needed(&readers, value) { 0 } else { self.values[value].size };
            }
            live +=
                node.writes.clone().filter(|&at| is_needed(&readers, at)).map(|at| self.values[at].size).sum::<u32>();
            peak = peak.max(live.saturating_add(node.scratch));
        }
        peak
    }

    /// The order of the text, but with each instruction put off until its first use where that costs no registers.
    pub(super) fn thrifty_order(&self) -> Vec<usize> {
        let end = self.nodes.len();
        let mut first_use = vec![end; self.values.len()];
        let mut last_use: Vec<usize> =
            self.values.iter().map(|value| if value.outlives_block { end } else { 0 }).collect();
        let (mut places, mut barrier) = (vec![0; end], end);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let needed_at = node.writes.clone().map(|value| first_use[value]).min().unwrap_or(index);
            let target = needed_at.min(barrier);
            let size = |value: usize| self.values[value].size;
            let kept: u32 =
                node.reads.iter().filter(|&&value| last_use[value] < target).map(|&value| size(value)).sum();
            let made: u32 = node.writes.clone().map(size).sum();
            places[index] = if !node.is_barrier && kept <= made { target } else { index };
            for &value in &node.reads {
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
        let (mut users, mut waiting_for) = (vec![Vec::new(); self.nodes.len()], vec![0; self.nodes.len()]);
        let mut heights = vec![0u64; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let writers = node.reads.iter().filter_map(|&value| self.values[value].writer);
            let needs = writers.map(|writer| (writer, self.nodes[writer].timing.latency));
            for (earlier, latency) in needs.chain(node.after.map(|earlier| (earlier, 1))) {
                users[earlier].push((index, u64::from(latency)));
                waiting_for[index] += 1;
                heights[earlier] = heights[earlier].max(heights[index] + u64::from(latency));
            }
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
            cycle += u64::from(self.nodes[index].timing.interval);
        }
        order
    }
}
