//! What limits the kernel, and what to change.

use serde::Serialize;

use super::Report;
use super::words::{bank_advice, duration, limit_words, roofline_shares, spill_warning};
use crate::analysis::occupancy::Occupancy;
use crate::analysis::schedule::{Bound, KernelEstimate, Limit, Load, Roofline};
use crate::isa::Unit;
use crate::text::{counted, printable};

/// The share of wasted sectors or wavefronts from which on they are the first thing to mend.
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
                let [(first, _), (second, share)] = [0, 1].map(|rank| roofline_shares(roofline)[rank]);
                let is_close = first == estimate.bound.name() && share >= CLOSE_BEHIND;
                let rival = if is_close { format!(", with {second} close behind") } else { String::new() };
                format!(
                    "{} bound{rival}; an estimated {} on the {}",
                    estimate.bound.name(),
                    duration(estimate),
                    estimate.card
                )
            }
            (.., Some((place, load))) => {
                let needed = if self.is_trial() { "its true launch" } else { "a clean run" };
                format!(
                    "{} limits {place}; the whole kernel's limit is unknown without {needed}",
                    limit_words(load.limit)
                )
            }
            _ => "there are no instructions".to_owned(),
        };

        let mut advice: Vec<String> = no_fit.and_then(Occupancy::advice).into_iter().collect();
        advice.extend(spill_warning(&self.registers).filter(|_| self.registers.spilled() > 0));
        advice.extend(self.ptxas_notes.iter().map(|(line, note)| format!("line {line}: {}", printable(note))));
        let bound = measured.map(|(estimate, _)| estimate.bound);
        let are_conflicts_costly = measured.is_none_or(|(_, roofline)| roofline.conflict_share >= NOTABLE_WASTE);
        // A flaw goes first if it lies in what limits the kernel, or if that is unknown.
        let (mut later, mut specific) = (Vec::new(), false);
        for (concerns, is_costly, flaws) in
            [(Bound::Shared, are_conflicts_costly, bank_advice(self)), (Bound::Memory, true, self.coalescing_advice())]
        {
            if is_costly && bound.is_none_or(|bound| bound == concerns) {
                specific |= !flaws.is_empty();
                advice.extend(flaws);
            } else {
                later.extend(flaws.into_iter().map(|flaw| format!("of less weight in this launch: {flaw}")));
            }
        }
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

    /// The busiest block, or the loop that it lies in.
    fn hottest(&self) -> Option<(String, &Load)> {
        let block = &self.schedule.blocks[self.schedule.hottest_block?];
        Some(match block.in_loop.map(|number| &self.schedule.loops[number]) {
            Some(around) => (format!("the loop at lines {}-{}", around.first_line, around.last_line), &around.load),
            None => (format!("lines {}-{}", block.first_line, block.last_line), &block.load),
        })
    }

    fn coalescing_advice(&self) -> Vec<String> {
        let wasteful = self.run.as_ref().filter(|run| run.sector_ratio() >= Some(1.0 + NOTABLE_WASTE));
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

    fn bound_advice(&self, estimate: &KernelEstimate, roofline: &Roofline) -> String {
        let reuse = roofline.requested_bytes as f64 / roofline.dram_bytes.max(1) as f64;
        let has_faster_mmas =
            self.chip.figures().tensor_cores.asynchronous.is_some() && !self.target.ends_with(['a', 'f']);
        match (estimate.bound, roofline.compute_limit) {
            (Bound::Latency, _) => {
                let more_blocks = self.occupancy.as_ref().and_then(Occupancy::advice).filter(|_| estimate.waves > 1);
                let more_blocks = more_blocks.map_or_else(String::new, |advice| format!("; {advice}"));
                format!(
                    "there are too few warps to hide the waits: start loads earlier, or give an SM more warps{more_blocks}"
                )
            }
            (Bound::Memory, _) if reuse >= 2.0 => {
                format!(
                    "it asks for each byte {reuse:.1} times: unless L1 catches that, reuse more through larger tiles"
                )
            }
            (Bound::Memory, _) => {
                "it moves each byte about once: only narrower types or fusing it with another kernel would help"
                    .to_owned()
            }
            (Bound::Shared, _) => {
                "use each value from shared memory more often, as larger tiles for each thread or warp do".to_owned()
            }
            (Bound::Tensor, _) if has_faster_mmas => {
                "mma.sync reaches only part of this chip's peak: use wgmma or tcgen05".to_owned()
            }
            (Bound::Tensor, _) => {
                "the tensor cores are the limit: only narrower types or fewer MMAs would help".to_owned()
            }
            (Bound::Compute, Limit::Unit(Unit::F64)) => {
                "f64 arithmetic is the limit: use f32 where it suffices".to_owned()
            }
            (Bound::Compute, Limit::Unit(Unit::Sfu)) => {
                "special functions and conversions are the limit: hoist them, or multiply by a reciprocal".to_owned()
            }
            (Bound::Compute, Limit::Unit(Unit::Alu | Unit::IntMultiply)) => {
                "integer work is the limit: if it is for addresses and bounds, use wider accesses and constant offsets"
                    .to_owned()
            }
            (Bound::Compute, limit) => {
                format!("{} is the limit: only fewer instructions would help", limit_words(limit))
            }
        }
    }
}
