//! Why warps do not issue, in the terms of Nsight Compute.

use std::collections::BTreeMap;

use serde::Serialize;

use super::code::Turn;

/// What a warp waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stall {
    /// Nothing: it issues.
    Selected,
    /// Its scheduler, which issues for another warp.
    NotSelected,
    /// The result of arithmetic, or a branch.
    Wait,
    /// An arithmetic unit or a tensor core that is busy.
    MathPipeThrottle,
    /// Data from global memory, a `cp.async`, or an mbarrier.
    LongScoreboard,
    /// Data from shared, constant or tensor memory, or from other lanes.
    ShortScoreboard,
    /// Room in the queue for shared memory.
    MioThrottle,
    /// Room in the queue for global memory.
    LgThrottle,
    /// The other warps at a barrier.
    Barrier,
    /// A fence.
    Membar,
    /// A `wgmma`.
    Gmma,
}

impl Stall {
    pub(crate) const ALL: [Self; 11] = [
        Self::Selected,
        Self::NotSelected,
        Self::Wait,
        Self::MathPipeThrottle,
        Self::LongScoreboard,
        Self::ShortScoreboard,
        Self::MioThrottle,
        Self::LgThrottle,
        Self::Barrier,
        Self::Membar,
        Self::Gmma,
    ];

    /// As Nsight Compute calls it.
    pub const fn name(self) -> &'static str {
        [
            "selected",
            "not selected",
            "wait",
            "math pipe throttle",
            "long scoreboard",
            "short scoreboard",
            "MIO throttle",
            "LG throttle",
            "barrier",
            "membar",
            "GMMA",
        ][self as usize]
    }
}

/// The time that warps spend in one way.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StallShare {
    /// What they wait for.
    pub reason: Stall,
    /// Its part of the time of all warps, from 0 to 1.
    pub share: f64,
}

/// The time that warps spend at one line, for one reason.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LineStall {
    /// The line of the instruction that waits.
    pub line: u32,
    /// What for.
    pub reason: Stall,
    /// Its part of the time of all warps, from 0 to 1.
    pub share: f64,
}

/// Cycles, by reason.
pub(super) type Waited = [f64; Stall::ALL.len()];

/// The largest first. What a turn's arithmetic takes is spread over its lines, and the rest is its first line's.
pub(super) fn by_line(turns: &[Turn], waited: &[Waited]) -> Vec<LineStall> {
    const SMALLEST_SHARE: f64 = 0.0005;
    let (mut cycles, total) = (BTreeMap::<(u32, usize), f64>::new(), waited.iter().flatten().sum::<f64>().max(1.0));
    for (turn, waited) in turns.iter().zip(waited) {
        for (reason, &waited) in waited.iter().enumerate().filter(|&(_, &waited)| waited > 0.0) {
            let lines = if reason <= Stall::MathPipeThrottle as usize { &turn.lines[..] } else { &turn.lines[..1] };
            lines.iter().for_each(|&line| *cycles.entry((line, reason)).or_default() += waited / lines.len() as f64);
        }
    }
    let stall = |((line, reason), cycles): ((u32, usize), f64)| LineStall {
        line,
        reason: Stall::ALL[reason],
        share: cycles / total,
    };
    let mut stalls: Vec<LineStall> = cycles.into_iter().map(stall).filter(|it| it.share >= SMALLEST_SHARE).collect();
    stalls.sort_by(|one, other| other.share.total_cmp(&one.share));
    stalls
}

/// Each reason's part of the time of all warps, the largest first.
pub(super) fn by_reason(waited: &[Waited]) -> Vec<StallShare> {
    let total = waited.iter().flatten().sum::<f64>().max(1.0);
    let share =
        |reason: Stall| StallShare { reason, share: waited.iter().map(|it| it[reason as usize]).sum::<f64>() / total };
    let mut shares: Vec<_> = Stall::ALL.into_iter().map(share).filter(|it| it.share > 0.0).collect();
    shares.sort_by(|one, other| other.share.total_cmp(&one.share));
    shares
}
