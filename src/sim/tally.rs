//! The counters of one host thread.

use std::collections::BTreeMap;

use super::observers::{Reach, Surveyor, Traffic};
use super::program::Program;
use super::recording::Log;
use super::report::{Execution, InstructionCounters};
use crate::launch::Writer;

/// What `printf` writes beyond this is dropped, as a GPU's full buffer drops it.
const MAX_PRINTED_BYTES: usize = 1 << 20;

pub(super) struct Tally {
    /// For each operation, how many more executions and active lanes it has than the one before. So a run of any
    /// length is counted at its two ends.
    counts: Vec<[i64; 2]>,
    pub(super) traffic: Traffic,
    /// With the cluster that printed it.
    printed: Vec<(u64, String)>,
    printed_bytes: usize,
    pub(super) trace: Vec<Execution>,
    /// By line.
    pub(super) warnings: BTreeMap<u32, String>,
    /// The most that a block held at once.
    pub(super) tmem_columns: u32,
    pub(super) effort: u64,
    pub(super) reach: Reach,
    /// By place among the sought bytes.
    pub(super) writers: BTreeMap<usize, Writer>,
    pub(super) log: Option<Box<Log>>,
    pub(super) surveyor: Option<Box<Surveyor>>,
}

impl Tally {
    pub(super) fn new(program: &Program) -> Self {
        Self {
            counts: vec![[0; 2]; program.ops.len() + 1],
            traffic: Traffic::new(program.sites.len()),
            printed: Vec::new(),
            printed_bytes: 0,
            trace: Vec::new(),
            warnings: BTreeMap::new(),
            tmem_columns: 0,
            effort: 0,
            reach: Reach::default(),
            writers: BTreeMap::new(),
            log: None,
            surveyor: None,
        }
    }

    /// These lanes have gone through the operations from `start` to before `end`.
    #[inline(always)]
    pub(super) fn count_run(&mut self, start: u32, end: u32, lanes: u32) {
        self.add(start, end, [1, lanes.count_ones().into()]);
    }

    /// The guard of an operation failed in these lanes.
    #[inline(always)]
    pub(super) fn count_idle(&mut self, pc: u32, lanes: u32) {
        self.add(pc, pc + 1, [0, -i64::from(lanes.count_ones())]);
    }

    #[inline(always)]
    fn add(&mut self, start: u32, end: u32, amounts: [i64; 2]) {
        for (at, amount) in amounts.into_iter().enumerate() {
            self.counts[start as usize][at] += amount;
            self.counts[end as usize][at] -= amount;
        }
    }

    pub(super) fn warn(&mut self, line: u32, message: &str) {
        self.warnings.entry(line).or_insert_with(|| message.to_owned());
    }

    pub(super) fn print(&mut self, cluster: u64, text: String) {
        if self.printed_bytes < MAX_PRINTED_BYTES && !text.is_empty() {
            self.printed_bytes += text.len();
            self.printed.push((cluster, text));
        }
    }

    pub(super) fn printed(&self) -> String {
        let mut pieces: Vec<_> = self.printed.iter().collect();
        pieces.sort_by_key(|(cluster, _)| cluster);
        let mut text: String = pieces.into_iter().map(|(_, text)| text.as_str()).collect();
        if text.len() >= MAX_PRINTED_BYTES {
            text.truncate(text.floor_char_boundary(MAX_PRINTED_BYTES));
            text.push_str("\n(further output was dropped)\n");
        }
        text
    }

    pub(super) fn merge(&mut self, other: Self) {
        (self.tmem_columns, self.effort) = (self.tmem_columns.max(other.tmem_columns), self.effort + other.effort);
        for (counts, [executions, lanes]) in self.counts.iter_mut().zip(other.counts) {
            *counts = [counts[0] + executions, counts[1] + lanes];
        }
        self.traffic.merge(other.traffic);
        self.reach.merge(other.reach);
        self.printed.extend(other.printed);
        self.trace.extend(other.trace);
        self.writers.extend(other.writers);
        self.warnings.extend(other.warnings);
    }

    pub(super) fn counters(&self, program: &Program) -> Vec<InstructionCounters> {
        let mut order: Vec<usize> = (0..program.sites.len()).collect();
        order.sort_by_key(|&index| (program.sites[index].line, program.sites[index].statement));
        let totals = self.counts.iter().scan([0; 2], |total: &mut [i64; 2], step| {
            *total = [total[0] + step[0], total[1] + step[1]];
            Some(total.map(|count| count as u64))
        });
        let totals: Vec<_> = totals.collect();
        let counters = |index: usize| {
            let site = program.sites[index];
            let [executions, active_lanes] = totals[site.counted];
            InstructionCounters {
                line: site.line,
                function: program.functions[site.function].name.clone(),
                statement: site.statement,
                executions,
                active_lanes,
                shared: self.traffic.shared(index),
                global: self.traffic.global(index),
                shared_tile_bytes: self.traffic.tile_bytes[index],
            }
        };
        order.into_iter().map(counters).collect()
    }
}
