//! How long a whole launch would take.

use std::sync::Arc;

use serde::Serialize;

use super::roofline::Bound;
use crate::analysis::replay::{LineStall, StallShare, Timeline};

/// An estimate of a launch's time, from a replay of some of its blocks on a model of an SM.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KernelEstimate {
    /// Cycles, without the launch's own overhead.
    pub cycles: u64,
    /// The same as time, with that overhead.
    pub microseconds: f64,
    /// The microseconds between which four in five measured kernels lay.
    pub range: [f64; 2],
    /// The card's clock, or what its power limit leaves of that.
    pub megahertz: u32,
    /// What sets that time: the roofline's bound, or latency if even that part idles much.
    pub bound: Bound,
    /// The card whose SMs, clock and bandwidth are assumed.
    pub card: &'static str,
    /// Whether a spec's `[card]` overrules some of those.
    pub is_card_changed: bool,
    /// Whether L2 is taken to hold the data at the start, as far as it fits. Otherwise it starts empty.
    pub is_l2_warm: bool,
    /// Its SMs.
    pub sms: u32,
    /// Those that get a block.
    pub busy_sms: u32,
    /// How many times the busiest SM is filled.
    pub waves: u64,
    /// The share of the executed instructions that were taken from ptxas's machine code. The others are modelled.
    pub sass_share: f64,
    /// What the warps do, each with its part of their time, the largest first.
    pub stalls: Vec<StallShare>,
    /// The same for each line, as far as it matters.
    pub line_stalls: Vec<LineStall>,
    /// What it leaves out or assumes for this kernel in particular.
    pub caveats: Vec<String>,
    #[serde(skip)]
    pub(crate) timeline: Arc<Timeline>,
}

impl KernelEstimate {
    /// Such as "RTX 3090 as [card] changes it".
    pub(crate) fn card_title(&self) -> String {
        format!("{}{}", self.card, if self.is_card_changed { " as [card] changes it" } else { "" })
    }
}
