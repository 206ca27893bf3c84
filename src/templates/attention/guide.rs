//! The arguments and the grid.

use super::{AttentionMask, AttentionTemplate, Plan, split};
use crate::arch::WARP_SIZE;
use crate::ir::PtxType;
use crate::launch::contract::{Array, Role};
use crate::launch::formula::size;
use crate::templates::{DType, LaunchGuide, TensorMapGuide};

impl AttentionTemplate {
    pub(super) fn guide(&self, plan: &Plan) -> LaunchGuide {
        let (&Self { dtype, head_dim, tile_keys, .. }, is_causal) = (self, self.mask == AttentionMask::Causal);
        let [kv_heads, keys, queries] =
            if self.has_cache() { ["kv_heads", "kv_sequence", "queries"] } else { ["heads", "sequence", "sequence"] };
        let tiles = size(kv_heads) * size(queries).ceil_div(plan.queries);
        let mut guide = LaunchGuide::new(
            &self.name,
            format!("out = {}softmax(Q K^T / sqrt({head_dim})) V", if is_causal { "causal " } else { "" }),
            format!(
                "{} queries against {tile_keys} keys at a time, {}, online softmax.",
                plan.queries, plan.instructions
            ),
            plan.roles.map_or(self.warps * WARP_SIZE, |roles| roles.threads()),
            tiles.clone() * self.split_keys,
        );
        guide.dynamic_shared = plan.shared.bytes();
        if self.has_cache() {
            guide.derive("group", size("heads") / "kv_heads").derive("queries", size("group") * "sequence");
            guide.contract.multiples.push([size("heads"), size("kv_heads")]);
        }
        for (number, [name, map]) in super::tma::NAMES.into_iter().enumerate() {
            let (is_keys, role) = ([1, 2].contains(&number), if number == 3 { Role::Output } else { Role::Input });
            let [heads, length] = if is_keys { [kv_heads, keys] } else { ["heads", "sequence"] };
            let (meaning, mut array) = (
                format!("{heads} x {length} x {head_dim} x {dtype}"),
                Array::new(name, dtype.stored(), role, [size(heads), size(length), head_dim.into()]),
            );
            array.pitch = (is_keys && self.has_cache()).then_some((0, "ldkv"));
            let Some(([columns, rows], swizzle)) = plan.maps.map(|maps| maps[number]) else {
                let alignment = if role == Role::Output { 8 } else { array.alignment };
                guide.array(name, Array { alignment, ..array }, &meaning);
                continue;
            };
            let dims = vec!["head_dim", if is_keys { keys } else { queries }, kv_heads];
            let strides = vec![head_dim.into(), if is_keys { array.stride(0) } else { size(queries) * head_dim }];
            let described =
                TensorMapGuide { name: map, ty: dtype.stored(), dims, box_dims: vec![columns, rows, 1], swizzle };
            guide.tensor_map(described, array, strides, &meaning);
        }
        if self.split_keys > 1 {
            let shape = [size("tiles"), self.split_keys.into(), (split::part_bytes(self) / 4).into()];
            guide.derive("tiles", tiles).buffer(("partials", Role::Scratch), DType::F32, shape, ", scratch");
            guide.counters();
        }
        guide.size("sequence", PtxType::U32, "below 2^31");
        if self.has_cache() {
            guide.size("kv_sequence", PtxType::U32, "1 or more, below 2^31").size(
                "group",
                PtxType::U32,
                "the heads that share their keys",
            );
            if plan.maps.is_none() {
                guide.size(
                    "ldkv",
                    PtxType::U32,
                    format!("elements from one head of K or V to the next: kv_sequence * {head_dim} or more"),
                );
            }
            if is_causal {
                guide.note("The last query stands at the last key. One that sees no key gives zeros.");
            }
        }
        match plan.maps {
            Some(_) => guide.derive("head_dim", head_dim).note("All four arrays must be 16-byte aligned."),
            None => {
                guide.note("out must be 8-byte aligned. Inputs that are not 16-byte aligned load much more slowly.")
            }
        };
        guide
    }
}
