//! What `tuned = true` chooses for attention.

use super::AttentionPath::{Mma, Tcgen05, Wgmma};
use super::AttentionTemplate;
use crate::templates::TargetChoice;
use crate::templates::advice::Planned;
use crate::templates::tuning::{Keep, Tune};
use crate::tile::warp_mma::STEP;

/// So few queries for each sequence of keys make a step of decoding, which waits for memory and not for the tensor cores.
const FEW_QUERIES: u32 = 64;
/// Decoding wants this many blocks on each SM, to have enough loads in flight.
const BLOCKS_PER_SM: u32 = 3;
/// A part with fewer keys would cost more to join than it saves.
const LEAST_KEYS: u32 = 256;

impl Tune for AttentionTemplate {
    fn proposal(&self, target: TargetChoice, keep: Keep<Self>) -> Self {
        let [kv_heads, keys] = self.keys();
        let queries = (self.heads / kv_heads).saturating_mul(self.sequence);
        let tiles = |rows: u32| kv_heads.saturating_mul(queries.div_ceil(rows));
        // The larger tile only where it leaves no SM idle.
        let warps = |rows_of_eight: u32| if tiles(rows_of_eight) >= target.sms() { [8, 4] } else { [4, 8] };
        let mut shapes = Vec::new();
        let prefill = [(Tcgen05, warps(256)), (Wgmma, warps(128))].into_iter().flat_map(|(path, warps)| {
            warps.into_iter().flat_map(move |warps| [128, 64].map(|tile_keys| (path, warps, tile_keys, 1)))
        });
        shapes.extend(prefill.clone().filter(|_| queries > FEW_QUERIES));
        let few = queries.div_ceil(STEP).clamp(2, 4).next_power_of_two();
        let splits = (BLOCKS_PER_SM * target.sms() / tiles(few * STEP).max(1)).min(keys / LEAST_KEYS).clamp(1, 32);
        let splits = if queries > FEW_QUERIES { 1 } else { splits };
        let tile_keys = if self.head_dim > 128 { [32, 16] } else { [64, 32] };
        shapes.extend(tile_keys.map(|tile_keys| (Mma, few, tile_keys, splits)));
        shapes.extend(prefill);
        let proposals = shapes.into_iter().map(|(path, warps, tile_keys, split_keys)| {
            keep(Self { path, warps, tile_keys, split_keys, stages: 2, ..self.clone() })
        });
        proposals.into_iter().find(|it| it.obstacle(target).is_none()).unwrap_or_else(|| self.clone())
    }
}
