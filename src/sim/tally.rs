//! The counters of one host thread.

use std::collections::BTreeMap;

use super::program::Program;
use super::report::{Execution, GlobalTraffic, InstructionCounters, SharedTraffic, WorstAccess};
use crate::isa::Access;
use crate::lanes::{self, Row};
use crate::layout::banks::{Wavefronts, wavefronts};

const SECTOR_BYTES: u32 = 32;
/// What `printf` writes beyond this is dropped, as a GPU's full buffer drops it.
const MAX_PRINTED_BYTES: usize = 1 << 20;

struct SharedTally {
    traffic: SharedTraffic,
    worst_cluster: u64,
    /// Moving every address by whole words changes no conflict, so most executions cost what the last did.
    last: (Row, u32, Wavefronts),
}

/// One warp's access to shared memory.
pub(super) struct SharedAccess<'a> {
    pub(super) offsets: &'a Row,
    pub(super) lanes: u32,
    pub(super) size: u32,
    pub(super) access: Access,
    pub(super) is_matrix: bool,
}

pub(super) struct Tally {
    /// For each operation, how many more executions and active lanes it has than the one before. So a run of any
    /// length is counted at its two ends.
    counts: Vec<[i64; 2]>,
    shared: Vec<Option<Box<SharedTally>>>,
    global: Vec<Option<GlobalTraffic>>,
    /// With the cluster that printed it.
    printed: Vec<(u64, String)>,
    printed_bytes: usize,
    pub(super) trace: Vec<Execution>,
    /// By line.
    pub(super) warnings: BTreeMap<u32, String>,
    /// The most that a block held at once.
    pub(super) tmem_columns: u32,
    pub(super) effort: u64,
}

impl Tally {
    pub(super) fn new(program: &Program) -> Self {
        Self {
            counts: vec![[0; 2]; program.ops.len() + 1],
            shared: program.sites.iter().map(|_| None).collect(),
            global: vec![None; program.sites.len()],
            printed: Vec::new(),
            printed_bytes: 0,
            trace: Vec::new(),
            warnings: BTreeMap::new(),
            tmem_columns: 0,
            effort: 0,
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

    /// If this is the site's worst access so far, gives its record for the caller to complete.
    #[inline(always)]
    pub(super) fn count_shared(&mut self, site: usize, cluster: u64, seen: &SharedAccess) -> Option<&mut WorstAccess> {
        let &SharedAccess { offsets, lanes, size, access, is_matrix } = seen;
        let tally = self.shared[site].get_or_insert_with(|| {
            let worst = WorstAccess::default();
            let traffic = SharedTraffic { access, bytes_per_lane: size, is_matrix, wavefronts: 0, ideal: 0, worst };
            Box::new(SharedTally { traffic, worst_cluster: 0, last: Default::default() })
        });
        let origin = offsets[lanes::first(lanes)] & !3;
        let pattern = lanes::row(|lane| offsets[lane].wrapping_sub(origin));
        if tally.last.1 != lanes || lanes::mask(|lane| tally.last.0[lane] != pattern[lane]) != 0 {
            tally.last = (pattern, lanes, wavefronts(&offsets.map(u64::from), lanes, size, access, is_matrix));
        }
        let (cost, traffic) = (tally.last.2, &mut tally.traffic);
        traffic.wavefronts += u64::from(cost.count);
        traffic.ideal += u64::from(cost.ideal);
        (cost.ways > traffic.worst.ways).then(|| {
            tally.worst_cluster = cluster;
            traffic.worst = WorstAccess { ways: cost.ways, active: lanes, ..WorstAccess::default() };
            &mut traffic.worst
        })
    }

    /// `addresses` are those of the active lanes, each a multiple of `size`.
    pub(super) fn count_global(&mut self, site: usize, addresses: &mut [u64], size: u32, access: Access) {
        if !addresses.is_sorted() {
            addresses.sort_unstable();
        }
        let distinct =
            |unit: u64| 1 + addresses.windows(2).filter(|pair| pair[0] / unit != pair[1] / unit).count() as u64;
        let traffic = self.global[site].get_or_insert(GlobalTraffic { access, sectors: 0, ideal: 0 });
        traffic.sectors += distinct(SECTOR_BYTES.into());
        traffic.ideal += (distinct(1) * u64::from(size)).div_ceil(SECTOR_BYTES.into());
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
        for (own, other) in self.shared.iter_mut().zip(other.shared) {
            let Some(mut other) = other else { continue };
            if let Some(mut own) = own.take() {
                if (own.traffic.worst.ways, other.worst_cluster) > (other.traffic.worst.ways, own.worst_cluster) {
                    std::mem::swap(&mut own, &mut other);
                }
                other.traffic.wavefronts += own.traffic.wavefronts;
                other.traffic.ideal += own.traffic.ideal;
            }
            *own = Some(other);
        }
        for (own, other) in self.global.iter_mut().zip(other.global) {
            if let Some(GlobalTraffic { access, sectors, ideal }) = other {
                let own = own.get_or_insert(GlobalTraffic { access, sectors: 0, ideal: 0 });
                (own.sectors, own.ideal) = (own.sectors + sectors, own.ideal + ideal);
            }
        }
        self.printed.extend(other.printed);
        self.trace.extend(other.trace);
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
                shared: self.shared[index].as_ref().map(|tally| tally.traffic.clone()),
                global: self.global[index].clone(),
            }
        };
        order.into_iter().map(counters).collect()
    }
}
