//! What limits the kernel, and what to change.

use serde::Serialize;

use super::words::{
    bank_advice, duration_with_range, limit_words, roofline_headline, roofline_shares, speedup_words, spill_warning,
};
use super::{ChangeKind, Report, TriedChange, WORTHWHILE};
use crate::analysis::occupancy::Occupancy;
use crate::analysis::schedule::{Bound, KernelEstimate, Limit, Load, MemoryLimit, Roofline, Stall};
use crate::isa::Unit;
use crate::text::{counted, printable};

/// The share of wasted wavefronts from which on they are the first thing to mend.
const NOTABLE_WASTE: f64 = 0.25;
/// A part that is this busy beside the busiest is within the model's error of being the bound.
const CLOSE_BEHIND: f64 = 0.8;

/// The report's conclusion, in words.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// What limits the kernel, and how that is known.
    pub limit: String,
    /// What to change, the most pressing first.
    pub advice: Vec<String>,
}

impl Report {
    pub(super) fn judge(&self) -> Verdict {
        let measured = self.estimate.as_ref().zip(self.roofline.as_ref());
        let no_fit = self.occupancy.as_ref().filter(|occupancy| occupancy.blocks_per_sm == 0);
        let limit = match (no_fit, measured, self.hottest()) {
            (Some(occupancy), ..) => format!("it cannot launch: {occupancy}"),
            (_, Some((estimate, roofline)), _) => {
                let [(_, most), (second, share), ..] = roofline_shares(roofline, estimate);
                let is_close = estimate.bound != Bound::Latency && share >= CLOSE_BEHIND * most;
                let rival = if is_close { format!(", with {second} close behind") } else { String::new() };
                let (bound, time) = (roofline_headline(roofline, estimate), duration_with_range(estimate));
                let fault = self.run.as_ref().and_then(|run| run.fault.as_ref());
                let flaw =
                    fault.map_or(String::new(), |fault| format!("it has a {}; as it stands, ", fault.kind.words()));
                format!("{flaw}{bound}{rival}; an estimated {time} on the {}", estimate.card_title())
            }
            (.., Some((place, load))) => {
                let why = match &self.not_timed {
                    Some(why) => format!(", since {}", printable(why)),
                    None if self.is_trial() => " without its true launch".to_owned(),
                    None => " without a clean run".to_owned(),
                };
                format!("{} limits {place}; the whole kernel's limit is unknown{why}", limit_words(load.limit))
            }
            _ => "there are no instructions".to_owned(),
        };

        let mut advice: Vec<String> = no_fit.and_then(Occupancy::advice).into_iter().collect();
        advice.extend(spill_warning(&self.registers).filter(|_| self.registers.spilled() > 0));
        advice.extend(self.ptxas_notes.iter().map(|(line, note)| format!("line {line}: {}", printable(note))));
        let bound = measured.map(|(estimate, _)| estimate.bound);
        let are_conflicts_costly = measured.is_none_or(|(_, roofline)| roofline.conflict_share >= NOTABLE_WASTE);
        // A flaw goes first if mending it was tried and helps. Until then it does if it lies in what limits the kernel.
        let (mut later, mut specific) = (Vec::new(), false);
        let is_bound_by = |concerns| bound.is_none_or(|bound| bound == concerns);
        for (kind, is_suspect, mut flaws) in [
            (ChangeKind::NoConflicts, are_conflicts_costly && is_bound_by(Bound::Shared), bank_advice(self)),
            (ChangeKind::Coalesced, is_bound_by(Bound::Memory), self.coalescing_advice()),
        ] {
            let is_fix = |it: &&TriedChange| kind == ChangeKind::NoConflicts && self.is_bank_fix(it);
            let speedup = self.tried.iter().find(is_fix).map(|it| it.speedup).or(self.speedup(kind));
            if speedup.map_or(is_suspect, |speedup| speedup >= WORTHWHILE) {
                let whole = if flaws.len() > 1 { " with no conflict left" } else { "" };
                flaws
                    .iter_mut()
                    .zip(speedup)
                    .for_each(|(flaw, it)| *flaw += &format!("; an estimated {}{whole}", speedup_words(it)));
                specific |= !flaws.is_empty();
                advice.extend(flaws);
            } else {
                later.extend(flaws.into_iter().map(|flaw| format!("of less weight in this launch: {flaw}")));
            }
        }
        let gains = self.gains();
        specific |= !gains.is_empty();
        advice.extend(gains);
        match measured {
            Some((estimate, _)) if estimate.busy_sms * 2 <= estimate.sms => {
                let blocks = counted(estimate.busy_sms as usize, "block");
                advice.push(format!(
                    "the launch has {blocks} for {} SMs: give each block less work, or judge a larger problem",
                    estimate.sms
                ));
            }
            Some((estimate, roofline)) if !specific => advice.push(self.bound_advice(estimate, roofline)),
            Some(_) => {}
            None => advice.extend(self.latency_advice()),
        }
        advice.append(&mut later);
        Verdict { limit, advice }
    }

    fn is_bank_fix(&self, change: &TriedChange) -> bool {
        change.setting.as_ref().zip(self.bank_fix.as_ref()).is_some_and(|((key, _), fix)| key == fix.key)
    }

    /// The other changes that were tried, and help.
    fn gains(&self) -> Vec<String> {
        let words = |change: &TriedChange| {
            let what = match (&change.setting, change.kind) {
                (Some((key, value)), _) if value.parse::<f64>().is_ok() => format!("{key} = {value}"),
                (Some((key, value)), _) => format!("{key} = \"{value}\""),
                (None, ChangeKind::MoreBlocks) => self.occupancy.as_ref()?.advice()?,
                (None, _) => return None,
            };
            Some(format!("{what}: an estimated {}", speedup_words(change.speedup)))
        };
        self.tried.iter().filter(|it| it.speedup >= WORTHWHILE && !self.is_bank_fix(it)).filter_map(words).collect()
    }

    /// The busiest block, or the loop that it lies in.
    fn hottest(&self) -> Option<(String, &Load)> {
        let block = &self.schedule.blocks[self.schedule.hottest_block?];
        Some(match block.in_loop.map(|number| &self.schedule.loops[number]) {
            Some(around) => (format!("the loop at lines {}-{}", around.first_line, around.last_line), &around.load),
            None => (format!("lines {}-{}", block.first_line, block.last_line), &block.load),
        })
    }

    fn coalescing_advice(&self) -> Vec<String> {
        let wasteful = self.run.as_ref().filter(|run| run.is_scattered());
        let worst = wasteful.and_then(|run| run.wasteful_accesses().first().copied());
        let advice = worst.map(|access| {
            let ratio = access.sectors as f64 / access.ideal_sectors as f64;
            let assumed = if self.is_trial() { "in the assumed launch, " } else { "" };
 format!("{assumed}line {} touches {ratio:.1}x the sectors that it needs: let neighbouring lanes use neighbouring addresses", access.line)
        });
        advice.into_iter().collect()
    }

    /// Only if even a perfect reordering leaves the resident warps too few.
    fn latency_advice(&self) -> Option<String> {
        let ((place, load), occupancy) = (self.hottest()?, self.occupancy.as_ref()?);
        let (needed, resident) = (load.warps_to_hide_latency[0], occupancy.warps_per_sm);
        let cure = occupancy.advice().unwrap_or_else(|| "give each warp more independent work".to_owned());
        (resident > 0 && needed > resident.into())
            .then(|| format!("{needed} warps would hide the latency of {place}, and {resident} fit: {cure}"))
    }

    /// A template's settings are tried instead, so for one it names no cure.
    fn bound_advice(&self, estimate: &KernelEstimate, roofline: &Roofline) -> String {
        let (cause, cure) = self.cause_and_cure(estimate, roofline);
        match self.tried.iter().filter(|change| change.setting.is_some()).count() {
            _ if self.launch.is_none() => format!("{cause}: {cure}"),
            0 => cause,
            count => format!("{cause}; none of {count} neighbouring settings is clearly faster"),
        }
    }

    fn cause_and_cure(&self, estimate: &KernelEstimate, roofline: &Roofline) -> (String, &'static str) {
        let reuse = roofline.requested_bytes as f64 / roofline.dram_bytes.max(1) as f64;
        let has_faster_mmas =
            self.chip.figures().tensor_cores.asynchronous.is_some() && !self.target.ends_with(['a', 'f']);
        let (cause, cure) = match (estimate.bound, roofline.memory_limit, roofline.compute_limit) {
            (Bound::Latency, ..) => return longest_wait(estimate),
            (Bound::Memory, MemoryLimit::Atomics, _) => {
                ("atomics on one line take turns", "combine values in the warp or the block first, or spread them")
            }
            (Bound::Memory, MemoryLimit::Tma, _) => {
                ("TMA makes one request for each row of a box", "use rows of 128 bytes")
            }
            (Bound::Memory, MemoryLimit::L1, _) => (
                "accesses to global memory fill the load-store path",
                "use fewer and wider ones, or keep values in registers",
            ),
            (Bound::Memory, ..) if reuse >= 2.0 && roofline.dram_bytes > 0 => {
                return (
                    format!("it asks for {reuse:.0} times the bytes that come from DRAM"),
                    "reuse more through larger tiles",
                );
            }
            (Bound::Memory, ..) => (
                "it is as fast as its bytes can move",
                "only fewer bytes would help, as with narrower types or fused kernels",
            ),
            (Bound::Shared, ..) => (
                "shared memory is the limit",
                "use each value from it more often, as larger tiles for each thread or warp do",
            ),
            (Bound::Tensor, ..) if has_faster_mmas => {
                ("mma.sync reaches only part of this chip's peak", "use wgmma or tcgen05")
            }
            (Bound::Tensor, ..) => ("the tensor cores are the limit", "only narrower types or fewer MMAs would help"),
            (Bound::Compute, _, Limit::Unit(Unit::F64)) => {
                ("f64 arithmetic and conversions are the limit", "use f32 where it suffices, for constants too")
            }
            (Bound::Compute, _, Limit::Unit(Unit::Sfu)) => {
                ("special functions and conversions are the limit", "hoist them, or multiply by a reciprocal")
            }
            (Bound::Compute, _, Limit::Unit(Unit::Constant)) => {
                ("lanes that read different constants take turns", "keep that table in shared memory")
            }
            (Bound::Compute, _, Limit::Unit(Unit::Alu | Unit::IntMultiply)) => (
                "integer work is the limit",
                "if it is for addresses and bounds, use wider accesses and constant offsets",
            ),
            (Bound::Compute, _, limit) => {
                return (format!("{} is the limit", limit_words(limit)), "only fewer instructions would help");
            }
        };
        (cause.to_owned(), cure)
    }
}

fn longest_wait(estimate: &KernelEstimate) -> (String, &'static str) {
    let is_wait = |reason| !matches!(reason, Stall::Selected | Stall::NotSelected);
    let Some(stall) = estimate.stalls.iter().find(|it| is_wait(it.reason)) else {
        return ("the blocks are too short to keep an SM busy".to_owned(), "give each more work");
    };
    let worst = estimate.line_stalls.iter().find(|it| it.reason == stall.reason);
    let place = worst.map_or_else(String::new, |it| format!(", most at line {}", it.line));
    let (what, cure) = match stall.reason {
        Stall::LongScoreboard | Stall::LgThrottle => ("global memory", "start loads earlier, or keep more in flight"),
        Stall::Barrier | Stall::Membar => ("barriers and fences", "do more between them, or use smaller blocks"),
        Stall::ShortScoreboard | Stall::MioThrottle => ("shared memory", "load values well before their use"),
        _ => ("results of arithmetic", "give each warp independent work, or an SM more warps"),
    };
    (format!("warps wait for {what} {:.0}% of their time{place}", stall.share * 100.0), cure)
}
