//! Each warp's way through the machine code, as a list of turns: what it waits for, one action, and some arithmetic.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::fitted;
use super::listing::{Action, Listing, MOST_COPIES};
use super::machine_code::{Home, MachineCode};
use super::order;
use super::stretch::{Issued, Stretch};
use crate::arch::SmVersion;
use crate::isa::Unit;
use crate::sim::itinerary::{Deed, Mark, Survey};

/// Warps take turns at least so often.
const LONGEST_TURN: u32 = 48;
/// The instructions in a stretch, and in all of them, from which on runs are no longer joined.
const LONGEST_STRETCH: usize = 4096;
const MOST_NODES: usize = 100_000;
const MOST_RUNS: usize = 256;
pub(super) const NO_MARK: u32 = u32::MAX;

#[derive(Debug, Clone, Copy)]
pub(super) struct UnitUse {
    pub(super) unit: Unit,
    pub(super) cycles: f32,
    /// Those of its last instruction, for which the warp need not stay.
    pub(super) last: f32,
}

#[derive(Debug, Clone)]
pub(super) struct Turn {
    pub(super) waits: Box<[u32]>,
    pub(super) action: Option<Action>,
    pub(super) widened: Option<usize>,
    pub(super) slot: Option<u32>,
    /// Where the marks of its action are: the site, and the run in its stretch.
    site: u32,
    run: u16,
    pub(super) slots: f64,
    pub(super) cycles: f64,
    pub(super) units: Vec<UnitUse>,
    /// The line of each of its instructions.
    pub(super) lines: Vec<u32>,
}

/// A turn, with the first mark of its action.
pub(super) type Leg = [u32; 2];

pub(super) struct Code {
    pub(super) turns: Vec<Turn>,
    /// By sample and warp.
    pub(super) ways: Vec<Vec<Vec<Leg>>>,
    pub(super) slots: usize,
    /// The share of the executed instructions that were taken from the SASS.
    pub(super) from_sass: f64,
}

struct Known {
    turns: Range<usize>,
    is_from_sass: bool,
    executions: u64,
}

struct Builder<'a> {
    listing: &'a Listing<'a>,
    machine_code: Option<MachineCode<'a>>,
    chip: SmVersion,
    /// For each site that starts a run, where that ends.
    ends: Vec<u32>,
    /// With the SASS, for each such site.
    homes: Vec<Option<Home>>,
    /// By the first sites of their runs.
    stretches: FxHashMap<Vec<u32>, Known>,
    nodes: usize,
    code: Code,
}

/// A turn ends before each wait and each action.
fn turns(stretch: &Stretch, issued: Vec<Issued>) -> Vec<Turn> {
    let mut turns = Vec::<Turn>::new();
    for Issued { node, acts, widened, spill, waits, slots, loads, cycles } in issued {
        let node = &stretch.nodes[node];
        let action =
            node.instruction.action.filter(|_| acts).or((spill > 0).then_some(Action::Local { wavefronts: spill }));
        let (slot, site, run) = (node.slot.filter(|_| acts), node.site, node.run);
        if action.is_some() || !waits.is_empty() || turns.last().is_none_or(|last| last.cycles >= LONGEST_TURN.into()) {
            let (units, lines) = Default::default();
            turns.push(Turn {
                waits: waits.into(),
                action,
                widened,
                slot,
                site,
                run,
                slots: 0.0,
                cycles: 0.0,
                units,
                lines,
            });
        }
        let Some(turn) = turns.last_mut() else { continue };
        (turn.slots, turn.cycles) = (turn.slots + f64::from(slots), turn.cycles + f64::from(cycles));
        turn.lines.push(node.instruction.step.line);
        for (unit, cycles) in loads.into_iter().flatten().map(|(unit, cycles)| (unit, cycles as f32)) {
            match turn.units.iter_mut().find(|known| known.unit == unit) {
                Some(known) => (known.cycles, known.last) = (known.cycles + cycles, cycles),
                None => turn.units.push(UnitUse { unit, cycles, last: cycles }),
            }
        }
    }
    turns.last_mut().into_iter().for_each(|last| last.cycles += fitted::BRANCH_CYCLES);
    turns
}

impl Builder<'_> {
    fn region(&self, site: u32) -> Option<usize> {
        self.listing.instructions[site as usize].as_ref().map(|it| it.region)
    }

    /// Whether the run at `next` belongs to the stretch that has these.
    fn goes_on(&self, runs: &[u32], next: u32) -> bool {
        let (Some(region), [first, .., last] | [first @ last]) = (self.region(next), runs) else { return false };
        let length: u32 = runs.iter().map(|&run| self.ends[run as usize] - run).sum();
        if length as usize >= LONGEST_STRETCH || self.nodes >= MOST_NODES || runs.len() >= MOST_RUNS {
            return false;
        }
        let (seen, is_near) = (runs.iter().filter(|&&run| run == next).count(), Some(region) == self.region(*last));
        match (runs.iter().find_map(|&run| self.homes[run as usize]), self.homes[next as usize]) {
            (Some(own), Some(other)) if own.block == other.block => seen < other.copies,
            (Some(_), Some(_)) => is_near && next > *last,
            // Nothing is left of it, so it stands in nobody's way.
            (Some(_), None) => next != *first && seen < MOST_COPIES,
            _ => {
                is_near
                    && (next > *last
                        || (next == *first && seen < self.listing.copies.get(&region).copied().unwrap_or(1)))
            }
        }
    }

    fn turns_of(&mut self, runs: &[u32]) -> Range<usize> {
        if let Some(known) = self.stretches.get_mut(runs) {
            known.executions += 1;
            return known.turns.clone();
        }
        let stretch = Stretch::new(self.listing, &Vec::from_iter(runs.iter().map(|&run| run..self.ends[run as usize])));
        let real = self.machine_code.as_ref().and_then(|code| code.issued(&stretch, self.chip));
        let (is_from_sass, start) = (real.is_some(), self.code.turns.len());
        self.code.turns.extend(turns(&stretch, real.unwrap_or_else(|| order::modelled(&stretch, self.chip))));
        (self.nodes, self.code.slots) = (self.nodes + stretch.nodes.len(), self.code.slots.max(stretch.slots as usize));
        let turns = start..self.code.turns.len();
        self.stretches.insert(runs.to_vec(), Known { turns: turns.clone(), is_from_sass, executions: 1 });
        turns
    }

    fn way(&mut self, marks: &[Mark]) -> Vec<Leg> {
        let mut entries = (0..marks.len()).filter(|&at| matches!(marks[at].deed, Deed::Enter)).peekable();
        let (mut way, mut runs, mut places) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(at) = entries.next() {
            let next = entries.peek().copied();
            runs.push(marks[at].site);
            places.push(at + 1..next.unwrap_or(marks.len()));
            if let Some(next) = next.map(|next| marks[next].site).filter(|&next| self.goes_on(&runs, next)) {
                // A side that no lane takes is still issued, under its guard. The SASS has it already.
                let mut skipped = self.ends[marks[at].site as usize];
                while skipped < next
                    && self.region(skipped) == self.region(next)
                    && self.homes[skipped as usize].is_none()
                {
                    runs.push(skipped);
                    places.push(at..at);
                    skipped = self.ends[skipped as usize];
                }
                continue;
            }
            for number in self.turns_of(&runs) {
                let Turn { action, site, run, .. } = self.code.turns[number];
                let Range { start, end } = places[usize::from(run)];
                let first = action.map_or(end, |_| start + marks[start..end].partition_point(|mark| mark.site < site));
                way.push([
                    number as u32,
                    if first < end && marks[first].site == site { first as u32 } else { NO_MARK },
                ]);
            }
            runs.clear();
            places.clear();
        }
        way
    }

    /// Without the SASS to show where, each pass of the busiest stretch is taken to store and load the spilled registers.
    fn spill(&mut self, registers: u32) {
        let weight = |known: &&Known| (known.executions * known.turns.len() as u64, known.turns.start);
        let busiest = self.stretches.values().max_by_key(weight).filter(|known| !known.is_from_sass);
        for turn in busiest.map_or(&mut [][..], |known| &mut self.code.turns[known.turns.clone()]).iter_mut() {
            let accesses = 2.0 * f64::from(registers) / busiest.map_or(1, |known| known.turns.len()) as f64;
            (turn.slots, turn.cycles) = (turn.slots + accesses, turn.cycles + accesses);
            let cycles = (accesses * f64::from(self.chip.timing(Unit::Shared).interval)) as f32;
            turn.units.push(UnitUse { unit: Unit::Shared, cycles, last: 0.0 });
        }
    }
}

impl Code {
    pub(super) fn new<'a>(
        listing: &'a Listing<'a>,
        survey: &Survey,
        machine_code: Option<MachineCode<'a>>,
        chip: SmVersion,
        spilled: u32,
    ) -> Self {
        let mut ends = vec![survey.sites.len() as u32; survey.sites.len()];
        for site in (1..ends.len()).rev() {
            ends[site - 1] = if survey.sites[site].is_entry { site as u32 } else { ends[site] };
        }
        let home = |site: usize| {
            let run = listing.instructions[site..ends[site] as usize].iter().flatten();
            machine_code.as_ref().filter(|_| survey.sites[site].is_entry)?.home(run)
        };
        let homes = (0..ends.len()).map(home).collect();
        let code = Self { turns: Vec::new(), ways: Vec::new(), slots: 0, from_sass: 0.0 };
        let mut builder =
            Builder { listing, machine_code, chip, ends, homes, stretches: FxHashMap::default(), nodes: 0, code };
        let ways =
            survey.samples.iter().map(|sample| sample.warps.iter().map(|marks| builder.way(marks)).collect()).collect();
        if spilled > 0 {
            builder.spill(spilled);
        }
        let issued = |known: &Known| {
            known.executions as f64 * builder.code.turns[known.turns.clone()].iter().map(|it| it.slots).sum::<f64>()
        };
        let real: f64 =
            builder.stretches.values().filter(|known| known.is_from_sass).map(issued).fold(0.0, |sum, each| sum + each);
        Self { ways, from_sass: real / builder.stretches.values().map(issued).sum::<f64>().max(1.0), ..builder.code }
    }
}
