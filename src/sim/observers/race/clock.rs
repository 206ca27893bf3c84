//! Vector clocks: which accesses are known to be over.

use crate::lanes::{self, ALL, Row};

/// For each thread, the time before which its accesses are known.
///
/// Barriers treat a warp's lanes alike, so there is one time for each warp, and a row only where its lanes differ.
/// The numbers after the warps' are agents: queues of asynchronous work.
#[derive(Debug, Clone, Default)]
pub(super) struct Clock {
    warps: Vec<u32>,
    lanes: Vec<(usize, Row)>,
    /// Those that a proxy fence has made visible to asynchronous work.
    pub(super) proxied: Option<Box<Clock>>,
}

impl Clock {
    /// One that knows nothing but that these accesses are proxied.
    pub(super) fn of_proxied(accesses: Self) -> Self {
        Self { proxied: Some(Box::new(Self { proxied: None, ..accesses })), ..Self::default() }
    }

    pub(super) fn of_warp(&self, warp: usize) -> u32 {
        self.warps.get(warp).copied().unwrap_or(0)
    }

    /// The lanes of a warp whose accesses at `time` are known.
    pub(super) fn known_lanes(&self, warp: usize, time: u32) -> u32 {
        if time < self.of_warp(warp) {
            return ALL;
        }
        let times = self.lanes.iter().find(|(which, _)| *which == warp);
        times.map_or(0, |(_, times)| lanes::mask(|lane| time < times[lane]))
    }

    /// The time before which the accesses of all of the first `warps` warps are known.
    pub(super) fn floor(&self, warps: usize) -> u32 {
        self.warps.get(..warps).and_then(|times| times.iter().copied().min()).unwrap_or(0)
    }

    pub(super) fn advance(&mut self, warp: usize, lanes: u32, time: u32) {
        if lanes == ALL {
            self.advance_warp(warp, time);
        } else {
            self.advance_lanes(warp, &lanes::row(|lane| if lanes::contains(lanes, lane) { time } else { 0 }));
        }
    }

    pub(super) fn join(&mut self, other: &Self) {
        if let Some(proxied) = &other.proxied {
            self.proxied.get_or_insert_default().join(proxied);
        }
        if self.warps.len() < other.warps.len() {
            self.warps.resize(other.warps.len(), 0);
        }
        self.warps.iter_mut().zip(&other.warps).for_each(|(time, other)| *time = (*time).max(*other));
        other.lanes.iter().for_each(|(warp, times)| self.advance_lanes(*warp, times));
        let warps = &self.warps;
        self.lanes.retain(|(warp, times)| times.iter().any(|&time| time > warps[*warp]));
    }

    fn advance_warp(&mut self, warp: usize, time: u32) {
        if self.warps.len() <= warp {
            self.warps.resize(warp + 1, 0);
        }
        self.warps[warp] = self.warps[warp].max(time);
    }

    fn advance_lanes(&mut self, warp: usize, times: &Row) {
        let at = self.lanes.iter().position(|(which, _)| *which == warp).unwrap_or_else(|| {
            self.lanes.push((warp, [0; 32]));
            self.lanes.len() - 1
        });
        let joined = lanes::row(|lane| self.lanes[at].1[lane].max(times[lane]));
        self.lanes[at].1 = joined;
        self.advance_warp(warp, joined.into_iter().min().unwrap_or(0));
    }
}
