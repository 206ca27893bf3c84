//! A stretch is code without a branch, as ptxas makes it: blocks that it has joined, or the copies of a loop.

use rustc_hash::FxHashSet;

use super::listing::{Instruction, Listing};
use crate::analysis::dependence::{Graph, Reorderer};
use crate::isa::Unit;

/// One instruction of PTX in a stretch.
pub(super) struct Node<'a> {
    pub(super) site: u32,
    pub(super) instruction: &'a Instruction<'a>,
    /// The straight run that it is in, by its place in the stretch.
    pub(super) run: u16,
    /// Whether a later copy of its loop has it again.
    pub(super) comes_again: bool,
    /// Where the time of its result is kept, if that varies.
    pub(super) slot: Option<u32>,
    /// The slots of the results that it takes from earlier stretches.
    pub(super) inherits: Vec<u32>,
    /// The nodes whose results it takes.
    pub(super) sources: Vec<usize>,
}

pub(super) struct Stretch<'a> {
    pub(super) nodes: Vec<Node<'a>>,
    pub(super) graph: Graph<'a>,

    /// One more than the highest slot that it uses.
    pub(super) slots: u32,
}

/// One machine instruction, in the order of issue.
#[derive(Debug, Clone, Default)]
pub(super) struct Issued {
    /// The node that it comes from, and whether it does that one's action.
    pub(super) node: usize,
    pub(super) acts: bool,
    /// For an access to shared memory that has swallowed its neighbours: 0 for 8 bytes, and 1 for 16.
    pub(super) widened: Option<usize>,
    /// The wavefronts of a spill, which has no node of its own.
    pub(super) spill: u8,
    pub(super) waits: Vec<u32>,
    pub(super) slots: u32,
    pub(super) loads: [Option<(Unit, u32)>; 2],
    /// The cycles until the next can issue, if the warp is alone and no result is late.
    pub(super) cycles: u32,
}

impl<'a> Stretch<'a> {
    /// `runs` has the sites of each straight run.
    pub(super) fn new(listing: &'a Listing<'a>, runs: &[std::ops::Range<u32>]) -> Self {
        let mut nodes = Vec::new();

        for (run, sites) in runs.iter().enumerate() {
            nodes.extend(sites.clone().filter_map(|site| {
                let instruction = listing.instructions[site as usize].as_ref()?;
                Some(Node {
                    site,
                    instruction,
                    run: run as u16,
                    comes_again: false,
                    slot: instruction.slot,
                    inherits: Vec::new(),
                    sources: Vec::new(),
                })
            }));
        }
        let graph = Graph::of(nodes.iter().map(|node| &node.instruction.step), Reorderer::Ptxas);
        // Only an instruction's last copy has the slot that later stretches look at.
        let (mut slots, mut seen) = (listing.slots, FxHashSet::default());
        for (place, node) in nodes.iter_mut().enumerate().rev() {
            node.comes_again = !seen.insert(node.site);
            if node.slot.is_some() && node.comes_again {
                (node.slot, slots) = (Some(slots), slots + 1);
            }
            for value in graph.reads(place).iter().map(|&value| &graph.values[value]) {
                match value.writer {
                    Some((writer, _)) => node.sources.push(writer),
                    None => node.inherits.extend(
                        listing.producers.get(&(node.instruction.function, value.register)).into_iter().flatten(),
                    ),
                }
            }
        }
        Self { nodes, graph, slots }
    }
}
