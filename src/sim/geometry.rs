//! Where a thread stands in the grid, and the special registers that tell it.

use super::memory::SHARED_START;
use crate::arch::ChipLimits;
use crate::ir::SpecialReg;
use crate::lanes::{Row, row};
use crate::launch::{Launch, volume};

#[derive(Debug, Clone, Copy)]
pub(super) struct Geometry {
    grid: [u32; 3],
    block: [u32; 3],
    cluster: [u32; 3],
    has_clusters: bool,
    dynamic_shared: u32,
    total_shared: u32,
    pub(super) threads_per_block: usize,
    pub(super) warps_per_block: usize,
    pub(super) blocks_per_cluster: usize,
}

/// The index along x, y and z of the `number`th item, counting along x first.
fn unflatten(number: u64, extents: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    [number % x, number / x % y, number / x / y].map(|index| index as u32)
}

impl Geometry {
    pub(super) fn new(launch: &Launch, cluster: Option<[u32; 3]>, static_shared: u32) -> Self {
        let threads_per_block = launch.threads_per_block() as usize;
        Self {
            grid: launch.grid,
            block: launch.block,
            cluster: cluster.unwrap_or([1; 3]),
            has_clusters: cluster.is_some(),
            dynamic_shared: launch.dynamic_shared,
            total_shared: static_shared + launch.dynamic_shared,
            threads_per_block,
            warps_per_block: threads_per_block.div_ceil(32),
            blocks_per_cluster: cluster.map_or(1, volume) as usize,
        }
    }

    fn cluster_grid(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis] / self.cluster[axis])
    }

    pub(super) fn clusters(&self) -> u64 {
        volume(self.cluster_grid())
    }

    pub(super) fn warps_per_cluster(&self) -> usize {
        self.warps_per_block * self.blocks_per_cluster
    }

    /// The most blocks that an SM holds, if they have registers enough.
    pub(super) fn blocks_per_sm(&self, limits: ChipLimits) -> u32 {
        let by_shared = limits.blocks_by_shared(self.total_shared.into()).unwrap_or(u32::MAX);
        (limits.warps_per_sm / self.warps_per_block as u32).min(limits.blocks_per_sm).min(by_shared).max(1)
    }

    /// The number of the cluster that holds a block, if the grid has that block.
    pub(super) fn cluster_of(&self, block: [u32; 3]) -> Option<u64> {
        let extents = self.cluster_grid();
        (0..3).try_rfold(0, |number, axis| {
            let index = block[axis] / self.cluster[axis];
            (index < extents[axis]).then(|| number * u64::from(extents[axis]) + u64::from(index))
        })
    }

    pub(super) fn block_index(&self, cluster: u64, rank: usize) -> [u32; 3] {
        let (outer, inner) = (unflatten(cluster, self.cluster_grid()), unflatten(rank as u64, self.cluster));
        std::array::from_fn(|axis| outer[axis] * self.cluster[axis] + inner[axis])
    }

    /// `warp` counts through the cluster.
    pub(super) fn thread_index(&self, warp: usize, lane: usize) -> [u32; 3] {
        unflatten((warp % self.warps_per_block * 32 + lane) as u64, self.block)
    }

    /// The lanes of a warp that are threads of its block.
    pub(super) fn lanes_of(&self, warp: usize) -> u32 {
        u32::MAX >> (32 - (self.threads_per_block - warp % self.warps_per_block * 32).min(32))
    }

    /// Whether a special register differs between blocks.
    pub(super) fn depends_on_block(special: SpecialReg) -> bool {
        use SpecialReg as S;
        matches!(special, S::CtaidX | S::CtaidY | S::CtaidZ | S::ClusterIdX | S::ClusterIdY | S::ClusterIdZ)
    }

    /// The value of a special register that stays the same while a thread runs. `None` if it is not modelled.
    pub(super) fn special(&self, special: SpecialReg, cluster: u64, warp: usize) -> Option<Row> {
        use SpecialReg as S;
        let rank = warp / self.warps_per_block;
        let by_lane = |value: fn(u32) -> u32| Some(row(|lane| value(1 << lane)));
        let component = |vector: S| vector.components()?.iter().position(|&component| component == special);
        if let Some(axis) = component(S::Tid) {
            return Some(row(|lane| self.thread_index(warp, lane).get(axis).copied().unwrap_or(0)));
        }
        let vectors = [
            (S::Ctaid, self.block_index(cluster, rank)),
            (S::Ntid, self.block),
            (S::Nctaid, self.grid),
            (S::ClusterId, unflatten(cluster, self.cluster_grid())),
            (S::NclusterId, self.cluster_grid()),
            (S::ClusterCtaid, unflatten(rank as u64, self.cluster)),
            (S::ClusterNctaid, self.cluster),
        ];
        if let Some((axis, values)) = vectors.iter().find_map(|(vector, values)| Some((component(*vector)?, values))) {
            return Some([values.get(axis).copied().unwrap_or(0); 32]);
        }
        let value = match special {
            S::LaneId => return by_lane(u32::trailing_zeros),
            S::LanemaskEq => return by_lane(|bit| bit),
            S::LanemaskLt => return by_lane(|bit| bit - 1),
            S::LanemaskLe => return by_lane(|bit| bit | (bit - 1)),
            S::LanemaskGe => return by_lane(|bit| !(bit - 1)),
            S::LanemaskGt => return by_lane(|bit| !(bit | (bit - 1))),
            S::WarpId => (warp % self.warps_per_block) as u32,
            S::NwarpId => 64,
            S::SmId | S::ClusterCtaRank => rank as u32,
            S::NsmId | S::ClusterNctaRank => self.blocks_per_cluster as u32,
            S::IsExplicitCluster => self.has_clusters.into(),
            S::DynamicSmemSize => self.dynamic_shared,
            S::TotalSmemSize => self.total_shared.next_multiple_of(128),
            S::AggrSmemSize => self.total_shared.next_multiple_of(128) + SHARED_START,
            S::GridId => 1,
            S::CurrentGraphExec | S::Counter(_) | S::Counter64(_) => 0,
            _ => return None,
        };
        Some([value; 32])
    }
}
