//! What must come before what within a region, and which values each instruction makes and uses.

use rustc_hash::FxHashMap;

use super::region::Region;
use crate::analysis::passes::footprint::{Footprint, PLACES};
use crate::arch::SmVersion;
use crate::ir::{PtxFunction, Register};
use crate::isa::{Direction, Unit};

pub(super) struct Node {
    pub(super) unit: Unit,
    /// Cycles until its unit is free again.
    pub(super) interval: u64,
    /// Cycles until its results are there.
    pub(super) latency: u64,
    /// Later nodes, each with the cycles that it must stay behind.
    pub(super) followers: Vec<(usize, u64)>,
    pub(super) uses: Vec<usize>,
    pub(super) makes: Vec<usize>,
}

/// What a register holds from one write to the next.
pub(super) struct Value {
    pub(super) size: u32,
    /// The nodes that use it, and one more if it is live after the region.
    pub(super) users: u32,
}

pub(super) struct Graph {
    /// In the order in which they are written.
    pub(super) nodes: Vec<Node>,
    pub(super) values: Vec<Value>,
    /// The machine registers that are live before the first node.
    pub(super) pressure_before: u32,
}

/// The accesses to a register or a place that a new one may have to follow.
#[derive(Clone, Default)]
struct History {
    writer: Option<usize>,
    readers: Vec<usize>,
}

impl Graph {
    pub(super) fn new(function: &PtxFunction, region: &Region, chip: SmVersion) -> Self {
        let mut graph = Self { nodes: Vec::new(), values: Vec::new(), pressure_before: region.pressure_after };
        let mut registers: FxHashMap<Register, (History, usize)> = FxHashMap::default();
        let mut places = vec![History::default(); PLACES];
        for operation in region.statements.iter().filter_map(|&index| function.body[index].operation()) {
            let (unit, footprint) = (operation.opcode().unit(), Footprint::of(operation));
            let (interval, latency) = (chip.timing(unit).interval.into(), chip.timing(unit).latency.into());
            let (node, mut uses, mut makes) = (graph.nodes.len(), Vec::new(), Vec::new());
            operation.for_each_register(|register, direction| {
                if direction != Direction::Write {
                    let (history, value) = registers.entry(register).or_insert_with(|| {
                        graph.pressure_before += register.machine_registers();
                        (History::default(), graph.new_value(register))
                    });
                    graph.follow(history.writer, node, true);
                    history.readers.push(node);
                    uses.push(*value);
                }
            });
            operation.for_each_register(|register, direction| {
                if direction != Direction::Read {
                    let (history, value) = registers.entry(register).or_default();
                    graph.overwrite(history, node);
                    *value = graph.new_value(register);
                    makes.push(*value);
                }
            });
            for (place, history) in places.iter_mut().enumerate() {
                if footprint.reads >> place & 1 == 1 {
                    graph.follow(history.writer.filter(|_| !footprint.is_read_only), node, false);
                    history.readers.push(node);
                }
                if footprint.writes >> place & 1 == 1 {
                    graph.overwrite(history, node);
                }
            }
            let latency = if makes.is_empty() { 1 } else { latency };
            uses.sort_unstable();
            uses.dedup();
            uses.iter().for_each(|&value| graph.values[value].users += 1);
            graph.nodes.push(Node { unit, interval, latency, followers: Vec::new(), uses, makes });
        }
        for (_, &(_, value)) in registers.iter().filter(|(register, _)| region.live_after.contains(register)) {
            graph.values[value].users += 1;
            graph.pressure_before -= graph.values[value].size;
        }
        graph
    }

    fn new_value(&mut self, register: Register) -> usize {
        self.values.push(Value { size: register.machine_registers(), users: 0 });
        self.values.len() - 1
    }

    /// The node that is being added is not among the nodes yet, so it never follows itself.
    fn follow(&mut self, earlier: Option<usize>, node: usize, needs_result: bool) {
        if let Some(earlier) = earlier.and_then(|earlier| self.nodes.get_mut(earlier)) {
            earlier.followers.push((node, if needs_result { earlier.latency } else { 1 }));
        }
    }

    fn overwrite(&mut self, history: &mut History, node: usize) {
        for earlier in history.readers.drain(..).chain(history.writer.replace(node)) {
            self.follow(Some(earlier), node, false);
        }
    }
}
