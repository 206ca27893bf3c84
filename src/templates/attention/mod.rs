//! `out = softmax(Q K^T / sqrt(d)) V`, fused, so that the scores never leave the chip.
//!
//! A CTA owns a tile of queries and walks over the keys tile by tile. It keeps each query's largest score so far, and
//! scales down what it has summed whenever that grows. The queries of all heads that share their keys count as one
//! sequence, so that even a step of decoding reads those keys only once.

mod guide;
mod mma;
mod queries;
mod split;
mod tcgen05;
mod tma;
mod tuning;
mod wgmma;

use super::advice::{Obstacle, Planned, blame, refusal, require_shared};
use super::catalogue::Generator;
use super::params::MAX_EXTENT;
use super::{DType, Kernel, SharedLayout, TargetChoice};
use crate::arch::SmVersion;
use crate::builder::BodyBuilder;
use crate::error::PtxGenError;
use crate::tile::{MatrixLayout, Roles, SharedAllocator, Tile};

choices! {
    /// Which keys a query sees.
    AttentionMask {
        /// All of them.
        None = "none",
        /// Those up to its own position, where the last query stands at the last key.
        Causal = "causal",
    }
}

choices! {
    /// The instructions that multiply.
    AttentionPath {
        /// `mma.sync`, fed by `cp.async`.
        Mma = "mma",
        /// `wgmma` in consumer warpgroups, fed by a producer through TMA. Only on sm_90a.
        Wgmma = "wgmma",
        /// `tcgen05.mma` into tensor memory, with warpgroups for the softmax. On sm_100a and its relatives.
        Tcgen05 = "tcgen05",
        /// The newest that the chip has for the other parameters.
        Auto = "auto",
    }
}

template! {
    /// The forward pass of attention.
    AttentionTemplate {
        /// The kernel's name.
        name: String = "attention".into(), Name;
        /// The type of Q, K, V and the output. The accumulators are f32.
        dtype: DType = DType::F16, Choice(&["f16", "bf16"]);
        /// With causal, a query sees only the keys up to its own position, and later tiles are skipped.
        mask: AttentionMask = AttentionMask::None, Choice(AttentionMask::NAMES);
        /// The length of a query, a key and a value.
        head_dim: u32 = 64, Listed(&[16, 32, 64, 128, 256]);
        /// The instructions that multiply. auto takes the newest that suit the chip.
        path: AttentionPath = AttentionPath::Mma, Choice(AttentionPath::NAMES);
        /// Warps that compute. Each takes 16 queries, or with tcgen05 32.
        warps: u32 = 4, Listed(&[1, 2, 4, 8]);
        /// Keys in one step of the main loop.
        tile_keys: u32 = 64, Listed(&[16, 32, 64, 128]);
        /// Tiles of keys, and of values, that TMA may have brought. The mma path has one of each.
        stages: u32 = 2, Listed(&[1, 2, 3, 4]);
        /// Blocks that share the keys of one tile of queries, for decoding. Only for the mma path.
        split_keys: u32 = 1, Size(64, &[1, 2, 4, 8, 16, 32]);
        /// How the tiles lie in shared memory.
        shared_layout: SharedLayout = SharedLayout::Swizzled, Choice(SharedLayout::NAMES);
        /// Sequences in the test launch: the batch size times the heads.
        heads: u32 = 2, Size(MAX_EXTENT, &[1, 2, 3, 8]);
        /// The queries of each in the test launch.
        sequence: u32 = 200, Size(MAX_EXTENT, &[1, 7, 64, 200, 333, 512]);
        /// Sequences of keys and values, each shared by neighbouring heads. 0 means one for each head.
        kv_heads: u32 = 0, Count(MAX_EXTENT, &[0, 1, 2]);
        /// The keys of each. 0 means as many as queries. If this or kv_heads is set, the kernel takes both.
        kv_sequence: u32 = 0, Count(MAX_EXTENT, &[0, 7, 200, 333, 1500]);
    }
}

struct Plan {
    sm: SmVersion,
    instructions: &'static str,
    /// Of one CTA.
    queries: u32,
    roles: Option<Roles>,
    shared: SharedAllocator,
    /// The boxes and swizzles of Q, K, V and the output, if TMA moves them.
    maps: Option<[([u32; 2], u32); 4]>,
    body: Box<dyn FnOnce(&mut BodyBuilder)>,
}

impl AttentionPath {
    fn target(self, dtype: DType, target: TargetChoice) -> Option<SmVersion> {
        match self {
            Self::Mma | Self::Auto => Some(target.sm()),
            Self::Wgmma => target.with_wgmma(dtype),
            Self::Tcgen05 => target.with_tcgen05(dtype),
        }
    }
}

impl AttentionTemplate {
    /// The sequences of keys and their length, in the test launch.
    pub const fn keys(&self) -> [u32; 2] {
        [
            if self.kv_heads == 0 { self.heads } else { self.kv_heads },
            if self.kv_sequence == 0 { self.sequence } else { self.kv_sequence },
        ]
    }

    /// Whether the keys have sizes of their own.
    const fn has_cache(&self) -> bool {
        self.kv_heads > 0 || self.kv_sequence > 0
    }

    fn scale(&self) -> f64 {
        f64::from(self.head_dim).sqrt().recip()
    }

    /// Those of `Q K^T`, which go along the head, and those of `P V`, which go along the keys.
    fn tiles(&self, queries: u32) -> Result<[[Tile; 2]; 2], Obstacle> {
        let pair = |[n, k]: [u32; 2], layout| {
            Tile::pair(self.dtype, [queries, n, k], [MatrixLayout::Row, layout], self.shared_layout)
                .map_err(blame("tile_keys"))
        };
        Ok([
            pair([self.tile_keys, self.head_dim], MatrixLayout::Col)?,
            pair([self.head_dim, self.tile_keys], MatrixLayout::Row)?,
        ])
    }

    fn plan(&self, target: TargetChoice) -> Result<Plan, Obstacle> {
        use AttentionPath::{Auto, Mma, Tcgen05, Wgmma};
        if !self.heads.is_multiple_of(self.keys()[0]) {
            return Err((
                "kv_heads",
                format!("{} heads cannot share {} sequences of keys evenly", self.heads, self.kv_heads),
            ));
        }
        let on = |path: AttentionPath| {
            let sm =
                path.target(self.dtype, target).ok_or_else(|| ("path", format!("{} has no {path}", target.sm())))?;
            let plan = match path {
                Mma | Auto => mma::plan(self, sm),
                Wgmma => wgmma::plan(self, sm),
                Tcgen05 => tcgen05::plan(self, sm),
            }?;
            require_shared(plan.shared.bytes(), sm, "tile_keys").map(|()| plan)
        };
        if self.path == Auto { on(Tcgen05).or_else(|_| on(Wgmma)).or_else(|_| on(Mma)) } else { on(self.path) }
    }
}

impl Planned for AttentionTemplate {
    fn obstacle(&self, target: TargetChoice) -> Option<Obstacle> {
        self.plan(target).err()
    }
}

impl Generator for AttentionTemplate {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError> {
        let plan = self.plan(target).map_err(|obstacle| refusal(self, target, obstacle))?;
        let mut guide = self.guide(&plan);
        guide.note_tuning(self, target);
        guide.build_in_tiles(plan.sm, plan.shared, plan.roles, plan.body)
    }
}
