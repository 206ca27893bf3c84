//! What `tuned = true` chooses for a product.

use super::{GemmPath, GemmTemplate, Product, StorePath};
use crate::layout::banks::LINE_BYTES;
use crate::layout::swizzle::CHUNK_BYTES;
use crate::templates::TargetChoice;
use crate::templates::tuning::{Keep, Tune};

/// What a path offers.
struct Menu {
    /// `tile_m`, `tile_n`, `warps_m` and `warps_n`.
    tiles: &'static [[u32; 4]],
    /// The bytes of a step along K and the stages, the best first.
    rings: &'static [[u32; 2]],
    /// What loading one element costs an SM, in multiply-adds.
    load: f64,
    /// What a tile's start and end cost, in elements along K.
    ends: f64,
}

const FMA: Menu = Menu {
    tiles: &[[128, 128, 2, 4], [64, 128, 2, 4], [64, 64, 2, 2], [32, 64, 2, 2], [16, 64, 1, 4]],
    rings: &[[64, 3], [32, 3]],
    load: 8.0,
    ends: 32.0,
};
const MMA: Menu = Menu {
    tiles: &[
        [128, 128, 2, 2],
        [128, 64, 2, 2],
        [64, 128, 2, 2],
        [64, 64, 2, 2],
        [32, 128, 1, 4],
        [16, 128, 1, 4],
        [16, 64, 1, 4],
    ],
    rings: &[[128, 2], [64, 4], [64, 3], [64, 2]],
    load: 32.0,
    ends: 128.0,
};
/// Without `cp.async`, a step waits in registers.
const TURING: Menu = Menu { rings: &[[64, 2]], ..MMA };
const WGMMA: Menu = Menu {
    tiles: &[[128, 256, 2, 4], [128, 128, 2, 4], [64, 256, 1, 4], [128, 64, 2, 4], [64, 128, 1, 4], [64, 64, 1, 4]],
    rings: &[[128, 6], [128, 5], [128, 4], [128, 3], [128, 2]],
    load: 64.0,
    ends: 256.0,
};
const TCGEN05: Menu = Menu {
    tiles: &[[128, 256, 1, 4], [128, 128, 1, 4], [128, 64, 1, 4], [64, 256, 1, 4], [64, 128, 1, 4], [64, 64, 1, 4]],
    load: 96.0,
    ..WGMMA
};

/// Promotion and scales take more registers, and so more warps.
const PROMOTING_TCGEN05: Menu = Menu { tiles: &[[128, 128, 2, 4], [128, 64, 2, 4], [64, 64, 1, 4]], ..TCGEN05 };
const SCALING_MMA: Menu = Menu { tiles: &[[128, 128, 2, 4], [64, 128, 2, 4], [64, 64, 2, 2], [16, 64, 1, 4]], ..MMA };

/// What adding one more part of a split tile costs, in elements along K.
const PART: f64 = 96.0;

impl Product {
    /// Whether packed matrices of the test launch's sizes suit TMA: A and B, and C.
    fn is_aligned(&self) -> [bool; 2] {
        let fits = |elements: u32, bytes: u32| elements.is_multiple_of(CHUNK_BYTES / bytes);
        let k = self.convolution.map_or(self.k / self.dtype.packed(), |(_, channels)| channels);
        let lines = [self.layout_a.oriented([self.m, k]).1, self.layout_b.oriented([k, self.n]).1];
        [lines.into_iter().all(|line| fits(line, self.dtype.bytes())), fits(self.n, self.output_dtype().bytes())]
    }

    /// The time of the busiest SM, in multiply-adds.
    fn cost(&self, gemm: &GemmTemplate, menu: &Menu, sms: u32) -> f64 {
        let [rows, columns, splits] = [gemm.tile_m, gemm.tile_n, gemm.split_k].map(f64::from);
        let down = f64::from(self.m.div_ceil(self.groups).div_ceil(gemm.tile_m)) * f64::from(self.groups);
        let work = down * f64::from(self.n.div_ceil(gemm.tile_n)) * f64::from(self.batch) * splits;
        let (k, joining) =
            (f64::from(self.k.div_ceil(gemm.split_k)), if gemm.split_k > 1 { menu.ends + splits * PART } else { 0.0 });
        // Parts go through global memory, which pays only where SMs would be idle.
        if gemm.split_k > 1 && work / splits >= f64::from(sms) {
            return f64::INFINITY;
        }
        (work / f64::from(sms)).ceil()
            * (k * (rows * columns + menu.load * (rows + columns)) + (menu.ends + joining) * rows * columns)
    }

    /// The first that works: by path, by cost, and then with fewer and fewer features.
    pub(in crate::templates) fn proposal(&self, target: TargetChoice, keep: Keep<GemmTemplate>) -> GemmTemplate {
        let [has_aligned_inputs, has_aligned_output] = self.is_aligned();
        let mma = match () {
            () if self.promotes() || self.block_scale().is_some() => &SCALING_MMA,
            () if target.sm().capabilities().has_cp_async => &MMA,
            () => &TURING,
        };
        let tcgen05 = if self.promotes() { &PROMOTING_TCGEN05 } else { &TCGEN05 };
        let mut paths = [
            (GemmPath::Tcgen05, tcgen05),
            (GemmPath::Wgmma, &WGMMA),
            (GemmPath::Mma, mma),
            (GemmPath::Wmma, mma),
            (GemmPath::Fma, &FMA),
        ];
        if !has_aligned_inputs {
            paths.rotate_left(2);
        }
        let is_open = |&(path, _): &(GemmPath, _)| {
            let kept = keep(GemmTemplate { path, ..self.gemm.clone() }).path;
            [path, GemmPath::Auto].contains(&kept) && path.target(self.dtype, target).is_some()
        };
        let proposals = paths.into_iter().filter(is_open).flat_map(|(path, menu)| {
            let shapes = menu.tiles.iter().flat_map(|&tile| [1, 2, 4, 8, 16].map(|split_k| (tile, split_k)));
            let mut shapes: Vec<_> = shapes
                .map(|([tile_m, tile_n, warps_m, warps_n], split_k)| {
                    keep(GemmTemplate { path, tile_m, tile_n, warps_m, warps_n, split_k, ..self.gemm.clone() })
                })
                .collect();
            shapes.sort_by(|one, other| {
                self.cost(one, menu, target.sms()).total_cmp(&self.cost(other, menu, target.sms()))
            });
            shapes.dedup();
            shapes
                .into_iter()
                .flat_map(move |shape| self.variants(shape, (path, menu), has_aligned_output, target.sms()))
        });
        let works = |gemm: &GemmTemplate| Self { gemm: gemm.clone(), ..*self }.obstacle(target).is_none();
        proposals.take(MOST_PROPOSALS).map(keep).find(works).unwrap_or_else(|| self.gemm.clone())
    }

    fn variants(
        &self,
        shape: GemmTemplate,
        (path, menu): (GemmPath, &Menu),
        has_aligned_output: bool,
        sms: u32,
    ) -> Vec<GemmTemplate> {
        let has_tma = matches!(path, GemmPath::Wgmma | GemmPath::Tcgen05);
        let (down, across) = (self.m.div_ceil(self.groups).div_ceil(shape.tile_m), self.n.div_ceil(shape.tile_n));
        let tiles = [down, across, self.batch, self.groups].into_iter().fold(1u32, u32::saturating_mul);
        // A pair of which one CTA has no rows wastes an SM.
        let pairs = has_tma && shape.tile_m >= 128 && (down % 2 == 0 || down > 8) && self.groups == 1;
        let stores = has_tma && has_aligned_output && shape.split_k == 1;
        let mut features = vec![[pairs, stores], [false, stores], [pairs, false], [false, false]];
        features.dedup();
        // A tap of few channels would leave most of a step empty.
        let widest = self
            .convolution
            .filter(|_| has_tma)
            .map_or(LINE_BYTES, |(_, channels)| channels.min(LINE_BYTES) * self.dtype.bytes());
        let variant = |([pairs, stores], [bytes, stages]): ([bool; 2], [u32; 2])| GemmTemplate {
            tile_k: bytes.min(widest.next_power_of_two().max(32)) / self.dtype.bytes() * self.dtype.packed(),
            stages,
            cluster: 1 + u32::from(pairs),
            persistent: stores && tiles > sms,
            raster: if tiles > sms && down > 8 { 8 } else { 1 },
            store: if stores { StorePath::Tma } else { StorePath::Threads },
            setmaxnreg: path == GemmPath::Wgmma && shape.warps_m * shape.warps_n == 8,
            ..shape.clone()
        };
        features
            .into_iter()
            .flat_map(|features| menu.rings.iter().map(move |&ring| (features, ring)))
            .map(variant)
            .collect()
    }
}

/// Where what the spec gives cannot work at all, the search ends here.
const MOST_PROPOSALS: usize = 2000;

impl Tune for GemmTemplate {
    fn proposal(&self, target: TargetChoice, keep: Keep<Self>) -> Self {
        self.product().proposal(target, keep)
    }
}
