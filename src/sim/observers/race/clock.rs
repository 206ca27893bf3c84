//! Vector clocks: which accesses are known to be over.

use super::remote::Remote;
use crate::lanes::{self, ALL, Row};

/// For each thread of one cluster, the time before which its accesses are known.
///
/// Barriers treat a warp's lanes alike, so there is one time for each warp, and a row only where its lanes differ.
/// The numbers after the warps' are agents: queues of asynchronous work.
#[derive(Debug, Clone, Default)]
pub(super) struct Times {
    warps: Vec<u32>,
    lanes: Vec<(usize, Row)>,
}

/// A sense in which accesses may be known, other than the usual one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layer {
    /// A proxy fence has made them visible to asynchronous work.
    SharedProxy,
    GlobalProxy,
    TensorMapProxy,
    /// The hardware orders them, though the ISA does not.
    InPractice,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Clock {
    /// Of its own cluster.
    pub(super) own: Times,
    pub(super) remote: Remote,
    layers: [Option<Box<Clock>>; 4],
}

impl Clock {
    /// One that knows the same, but in this sense alone.
    pub(super) fn into_layer(mut self, layer: Layer) -> Self {
        let (mut layers, mut inner): ([_; 4], _) = (Default::default(), std::mem::take(&mut self.layers));
        inner[layer as usize].take().iter().for_each(|known| self.join(known));
        layers[layer as usize] = Some(Box::new(self));
        Self { layers, ..Self::default() }
    }

    pub(super) fn layer(&self, layer: Layer) -> Option<&Self> {
        self.layers[layer as usize].as_deref()
    }

    pub(super) fn join(&mut self, other: &Self) {
        self.own.join(&other.own);
        self.remote.join(&other.remote);
        for (own, other) in self.layers.iter_mut().zip(&other.layers) {
            other.iter().for_each(|other| own.get_or_insert_default().join(other));
        }
    }

    /// The same knowledge, which is that of this cluster, in a form that any cluster can [import](Self::imported).
    pub(super) fn exported(&self, cluster: u32) -> Self {
        let mut remote = Remote::single(cluster, self.own.clone());
        remote.join(&self.remote);
        Self { own: Times::default(), remote, layers: self.global_layers(|layer| layer.exported(cluster)) }
    }

    pub(super) fn imported(&self, cluster: u32) -> Self {
        let own = self.remote.get(cluster).cloned().unwrap_or_default();
        Self { own, remote: self.remote.clone(), layers: self.global_layers(|layer| layer.imported(cluster)) }
    }

    fn global_layers(&self, convert: impl Fn(&Self) -> Self) -> [Option<Box<Self>>; 4] {
        let mut layers: [_; 4] = Default::default();
        layers[Layer::GlobalProxy as usize] = self.layer(Layer::GlobalProxy).map(|layer| Box::new(convert(layer)));
        layers
    }
}

impl Times {
    fn of_warp(&self, warp: usize) -> u32 {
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
        if self.warps.len() < other.warps.len() {
            self.warps.resize(other.warps.len(), 0);
        }
        self.warps.iter_mut().zip(&other.warps).for_each(|(time, other)| *time = (*time).max(*other));
        other.lanes.iter().for_each(|(warp, times)| self.advance_lanes(*warp, times));
        let warps = &self.warps;
        self.lanes.retain(|(warp, times)| times.iter().any(|&time| time > warps[*warp]));
    }

    /// Whether joining `other` is certain to add nothing.
    pub(super) fn cover(&self, other: &Self) -> bool {
        let has_row = |(warp, times): &(usize, Row)| {
            let own = self.lanes.iter().find(|(which, _)| which == warp).map_or([0; 32], |(_, own)| *own);
            lanes::mask(|lane| times[lane] > own[lane].max(self.of_warp(*warp))) == 0
        };
        other.warps.iter().enumerate().all(|(warp, &time)| time <= self.of_warp(warp))
            && other.lanes.iter().all(has_row)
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
