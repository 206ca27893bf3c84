//! What must come before what in a run of instructions, and which values each makes and uses.
//!
//! The schedule, the register estimate and the pass that reorders all read this graph, with the latencies of `cost`.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cost::{Order, Step};
use super::footprint::{Footprint, PLACES};
use crate::ir::{Address, Register};
use crate::isa::{Direction, Modifier, Queue, Unit, op};

/// An earlier node, and the cycles that must pass after it issues.
pub(crate) type Need = (usize, u32);

/// Who may reorder the instructions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reorderer {
    /// It renames registers and tells addresses apart, as far as we model it.
    Ptxas,
    /// It keeps the registers' names, and must be certain of the results.
    Pass,
}

/// What a register holds from one write to the next.
pub(crate) struct Held {
    pub(crate) register: Register,
    /// `None` if it was there at the start.
    pub(crate) writer: Option<Need>,
    /// For a pass: the nodes that read it.
    readers: Vec<usize>,
}

/// Asynchronous work by the last instruction that started some: in each closed group, and in the open one.
#[derive(Default)]
struct Groups {
    closed: Vec<Option<Need>>,
    open: Option<Need>,
}

pub(crate) struct Graph<'a> {
    reorderer: Reorderer,
    pub(crate) values: Vec<Held>,
    current: FxHashMap<Register, usize>,
    needs: Vec<Need>,
    reads: Vec<usize>,
    /// Where the needs and the reads of each node start, and at last their ends.
    starts: Vec<[usize; 2]>,
    made: Vec<Range<usize>>,
    // What ptxas keeps in order.
    barrier: Option<Need>,
    stores: Vec<Need>,
    /// Outside shared memory, and in it.
    last_store: [Option<(Need, &'a Step<'a>)>; 2],
    queues: FxHashMap<Queue, Groups>,
    /// What a pass keeps in order: the last writer of each place, and the readers since.
    places: [(Option<usize>, Vec<usize>); PLACES],
}

fn address<'a>(step: &Step<'a>) -> Option<&'a Address> {
    step.operation.operands().iter().find_map(|operand| operand.as_address())
}

/// ptxas can tell two addresses apart only by their offsets from one base.
fn may_overlap(load: &Step, store: &Step) -> bool {
    let are_apart = address(load).zip(address(store)).is_some_and(|(a, b)| a.offset != b.offset && a.base == b.base);
    !are_apart && !load.operation.opcode().uses(Modifier::Nc)
}

impl<'a> Graph<'a> {
    pub(crate) fn new(reorderer: Reorderer) -> Self {
        let (values, current, needs, reads, made, barrier, stores, last_store, queues, places) = Default::default();
        Self {
            reorderer,
            values,
            current,
            needs,
            reads,
            starts: vec![[0; 2]],
            made,
            barrier,
            stores,
            last_store,
            queues,
            places,
        }
    }

    /// The graph of these instructions, with their registers as they are written.
    pub(crate) fn of(steps: impl Iterator<Item = &'a Step<'a>>, reorderer: Reorderer) -> Self {
        let (mut graph, mut registers) = (Self::new(reorderer), Vec::new());
        for step in steps {
            registers.clear();
            step.operation.for_each_register(|register, direction| registers.push((register, direction)));
            graph.push(Some(step), &registers);
        }
        graph
    }

    pub(crate) fn len(&self) -> usize {
        self.made.len()
    }

    /// One for each earlier node that it waits for, in their order.
    pub(crate) fn needs(&self, node: usize) -> &[Need] {
        &self.needs[self.starts[node][0]..self.starts[node + 1][0]]
    }

    /// The values that it uses, each once.
    pub(crate) fn reads(&self, node: usize) -> &[usize] {
        &self.reads[self.starts[node][1]..self.starts[node + 1][1]]
    }

    pub(crate) fn makes(&self, node: usize) -> Range<usize> {
        self.made[node].clone()
    }

    /// For each node, the later ones that wait for it and for how many cycles.
    pub(crate) fn followers(&self) -> Vec<Vec<(usize, u64)>> {
        let mut followers = vec![Vec::new(); self.len()];
        for node in 0..self.len() {
            self.needs(node).iter().for_each(|&(earlier, cycles)| followers[earlier].push((node, cycles.into())));
        }
        followers
    }

    pub(crate) fn has_seen(&self, register: Register) -> bool {
        self.current.contains_key(&register)
    }

    /// The value that a register holds after the last node.
    pub(crate) fn value_of(&mut self, register: Register) -> usize {
        *self.current.entry(register).or_insert_with(|| {
            self.values.push(Held { register, writer: None, readers: Vec::new() });
            self.values.len() - 1
        })
    }

    /// Adds a node. An instruction that the table lacks has no step.
    pub(crate) fn push(&mut self, step: Option<&'a Step<'a>>, registers: &[(Register, Direction)]) {
        let (node, [first_need, first_read]) = (self.len(), self.starts[self.len()]);
        let (this, is_pass) = ((node, step.map_or(1, |step| step.latency)), self.reorderer == Reorderer::Pass);
        for &(register, _) in registers.iter().filter(|(_, direction)| *direction != Direction::Write) {
            let value = self.value_of(register);
            if !self.reads[first_read..].contains(&value) {
                self.reads.push(value);
                self.needs.extend(self.values[value].writer);
                self.values[value].readers.extend(is_pass.then_some(node));
            }
        }
        let first_made = self.values.len();
        for &(register, _) in registers.iter().filter(|(_, direction)| *direction != Direction::Read) {
            if let Some(old) = self.current.insert(register, self.values.len()).filter(|_| is_pass) {
                let Held { writer, readers, .. } = &self.values[old];
                let earlier = readers.iter().copied().chain(writer.map(|(writer, _)| writer));
                self.needs.extend(earlier.filter(|&earlier| earlier != node).map(|earlier| (earlier, 1)));
            }
            self.values.push(Held { register, writer: Some(this), readers: Vec::new() });
        }
        match step {
            Some(step) if is_pass => self.order_by_footprint(node, Footprint::of(step.operation)),
            Some(step) => self.order_as_ptxas(this, step),
            None => {}
        }
        // Of several needs for one node, the longest stays.
        self.needs[first_need..].sort_unstable_by_key(|&(earlier, cycles)| (earlier, std::cmp::Reverse(cycles)));
        let mut end = first_need;
        for at in first_need..self.needs.len() {
            if end == first_need || self.needs[end - 1].0 != self.needs[at].0 {
                (self.needs[end], end) = (self.needs[at], end + 1);
            }
        }
        self.needs.truncate(end);
        self.starts.push([end, self.reads.len()]);
        self.made.push(first_made..self.values.len());
    }

    fn order_by_footprint(&mut self, node: usize, footprint: Footprint) {
        for (place, (writer, readers)) in self.places.iter_mut().enumerate() {
            if footprint.writes >> place & 1 == 1 {
                self.needs.extend(readers.drain(..).chain(writer.replace(node)).map(|earlier| (earlier, 1)));
            } else if footprint.reads >> place & 1 == 1 {
                self.needs.extend(writer.filter(|_| !footprint.is_read_only).map(|earlier| (earlier, 1)));
                readers.push(node);
            }
        }
    }

    fn order_as_ptxas(&mut self, this: Need, step: &'a Step<'a>) {
        let last_store = &mut self.last_store[usize::from(step.unit == Unit::Shared)];
        self.needs.extend(self.barrier.filter(|_| step.order != Order::Free));
        match step.order {
            Order::Free => {}
            Order::Load => {
                self.needs.extend(last_store.filter(|(_, store)| may_overlap(step, store)).map(|(need, _)| need))
            }
            Order::Store => {
                *last_store = Some((this, step));
                self.stores.push(this);
            }
            Order::Start(queue, cycles) => self.queues.entry(queue).or_default().open = Some((this.0, cycles)),
            Order::Commit(queue) => {
                let groups = self.queues.entry(queue).or_default();
                groups.closed.push(groups.open.take());
            }
            Order::Wait(queue, pending) => {
                let groups = self.queues.entry(queue).or_default();
                let done = groups.closed.len().saturating_sub(pending);
                self.needs.extend(groups.closed.drain(..done).flatten().next_back());
                self.needs.extend(groups.open.take_if(|_| step.operation.opcode().is(op::CP_ASYNC_WAIT_ALL)));
                self.barrier = Some(this);
            }
            Order::Barrier => {
                self.needs.append(&mut self.stores);
                (self.barrier, self.last_store) = (Some(this), [None; 2]);
            }
        }
    }
}
