//! A convolution of NHWC images, as the product of their windows and the filters.
//!
//! The matrix of windows never exists. `cp.async` finds each chunk's pixel itself, and TMA does so in its im2col mode.

use super::advice::{Obstacle, Planned};
use super::catalogue::Generator;
use super::gemm::{
    EpilogueKind, GemmPath, GemmTemplate, MatrixLayout, Product, SPLITS, STAGES, StorePath, TILE_DEPTHS, TILE_SIDES,
    WARP_COUNTS,
};
use super::params::MAX_EXTENT;
use super::tuning::{Keep, Tune};
use super::{DType, Kernel, SharedLayout, TargetChoice};
use crate::error::PtxGenError;
use crate::tile::Window;

const SIDES: &[i64] = &[1, 7, 14, 28, 33];
const CHANNELS: &[i64] = &[3, 16, 24, 64, 128];

template! {
    /// A two-dimensional convolution, on the main loops of the GEMM. As in deep learning, the filters are not flipped.
    Conv2dTemplate {
        /// The kernel's name.
        name: String = "conv2d".into(), Name;
        /// The type of the images and the filters. The output has it too, but is f32 for tf32.
        dtype: DType = DType::F16, Choice(&["f16", "bf16", "tf32", "f32"]);
        /// The side of a filter.
        window: u32 = 3, Size(11, &[1, 2, 3, 5, 7]);
        /// Pixels from one window to the next.
        stride: u32 = 1, Size(8, &[1, 2, 3]);
        /// The border of zeros around an image.
        padding: u32 = 1, Count(11, &[0, 1, 2, 3]);
        /// What is done to each element before it is stored. A bias has one value for each filter.
        epilogue: EpilogueKind = EpilogueKind::None, Choice(EpilogueKind::NAMES);
        /// The instructions that multiply. auto takes the newest that suit the chip, the type and the channels.
        path: GemmPath = GemmPath::Auto, Choice(GemmPath::NAMES);
        /// Pixels of the output that a block computes.
        tile_m: u32 = 128, Listed(TILE_SIDES);
        /// Filters that a block computes.
        tile_n: u32 = 64, Listed(TILE_SIDES);
        /// Channels in one step of the main loop.
        tile_k: u32 = 32, Listed(TILE_DEPTHS);
        /// Warps that share the pixels of a tile. For wgmma and tcgen05 only warps_m * warps_n counts.
        warps_m: u32 = 4, Listed(WARP_COUNTS);
        /// Warps that share the filters of a tile.
        warps_n: u32 = 2, Listed(WARP_COUNTS);
        /// Steps whose tiles are in shared memory or on their way.
        stages: u32 = 3, Listed(STAGES);
        /// With 2, a pair of CTAs shares the filters. Only for wgmma and tcgen05.
        cluster: u32 = 1, Listed(&[1, 2]);
        /// One CTA for each SM loops over the tiles.
        persistent: bool = false, Flag;
        /// How the output leaves. tma needs the wgmma or tcgen05 path.
        store: StorePath = StorePath::Threads, Choice(StorePath::NAMES);
        /// A producer warpgroup gives its registers to the consumers. Only for wgmma.
        setmaxnreg: bool = false, Flag;
        /// CTAs that share the sum of one tile.
        split_k: u32 = 1, Size(32, SPLITS);
        /// How the tiles lie in shared memory.
        shared_layout: SharedLayout = SharedLayout::Swizzled, Choice(SharedLayout::NAMES);
        /// Images in the test launch.
        batch: u32 = 2, Size(MAX_EXTENT, &[1, 2, 3, 8]);
        /// Their height.
        height: u32 = 14, Size(MAX_EXTENT, SIDES);
        /// Their width.
        width: u32 = 14, Size(MAX_EXTENT, SIDES);
        /// Their channels.
        channels: u32 = 64, Size(1 << 24, CHANNELS);
        /// The channels of the output.
        filters: u32 = 64, Size(MAX_EXTENT, CHANNELS);
    }
}

/// The fields that both templates have, from `$from`, with the rest from `$rest`.
macro_rules! with_common_fields {
    ($type:ident, $from:expr, $rest:expr) => {
        with_common_fields!(@ $type, $from, $rest, dtype epilogue path tile_m tile_n tile_k warps_m warps_n stages cluster
            persistent store setmaxnreg split_k shared_layout)
    };
    (@ $type:ident, $from:expr, $rest:expr, $($field:ident)+) => {
        $type { $($field: $from.$field,)+ ..$rest }
    };
}

impl Conv2dTemplate {
    /// The height and the width of the output in the test launch.
    pub fn output_size(&self) -> [u32; 2] {
        let positions = |extent: u32| {
            Some(extent.saturating_add(2 * self.padding).checked_sub(self.window)? / self.stride.max(1) + 1)
        };
        [self.height, self.width].map(|extent| positions(extent).unwrap_or(0))
    }

    fn product(&self) -> Product {
        let window = Window::new(self.window, self.stride, self.padding);
        let (m, k) =
            (self.output_size().into_iter().fold(self.batch, u32::saturating_mul), self.channels * window.taps());
        let rest = GemmTemplate {
            name: self.name.clone(),
            layout_b: MatrixLayout::Col,
            m,
            n: self.filters,
            k,
            ..GemmTemplate::default()
        };
        Product { gemm: with_common_fields!(GemmTemplate, self, rest), convolution: Some((window, self.channels)) }
    }

    fn with(&self, gemm: &GemmTemplate) -> Self {
        with_common_fields!(Self, gemm, self.clone())
    }

    fn overhang(&self) -> Option<Obstacle> {
        self.output_size()
            .contains(&0)
            .then(|| ("window", "the window is larger than the image with its padding".to_owned()))
    }
}

impl Planned for Conv2dTemplate {
    fn obstacle(&self, target: TargetChoice) -> Option<Obstacle> {
        self.overhang().or_else(|| self.product().obstacle(target))
    }
}

impl Tune for Conv2dTemplate {
    fn proposal(&self, target: TargetChoice, keep: Keep<Self>) -> Self {
        self.with(&self.product().proposal(target, &|gemm| keep(self.with(&gemm)).product().gemm))
    }
}

impl Generator for Conv2dTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        match self.overhang() {
            Some(obstacle) => Err(super::advice::refusal(self, target, obstacle)),
            None => self.product().kernel(self, target),
        }
    }
}
