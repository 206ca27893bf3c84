//! The tensor memory accelerator (TMA): copies of boxes of a tensor, and the maps that describe tensors.

use super::{BLACKWELL, RUBIN, UNLISTED, WITH_TMEM};
use crate::isa::notation::{Rows, families};
use crate::isa::{Cost, Queue};

const POLICY: &str = "policy:b64 if=L2::cache_hint";
pub(super) const MULTICAST: &str = "blocks:b16(0..65535) if=multicast::cluster|multicast::cluster::16b, \
    blocks:b32(0..4294967295) if=multicast::cluster::32b";

families! {
    CP_ASYNC_BULK_TENSOR "cp.async.bulk.tensor" [Global, Ordered, "9.7.9.27.1.2"]
        "Starts a TMA copy of a box of a tensor."
        cost(Cost::BulkCopy).starts(Queue::BulkGroups).with(cp_async_bulk_tensor);
    CP_REDUCE_ASYNC_BULK_TENSOR "cp.reduce.async.bulk.tensor" [Global, Ordered, "9.7.9.27.1.3"]
        "Starts a TMA reduction of shared memory into a box of a tensor."
        cost(Cost::BulkCopy).starts(Queue::BulkGroups).with(cp_reduce_async_bulk_tensor);
    CP_ASYNC_BULK_PREFETCH_TENSOR "cp.async.bulk.prefetch.tensor" [Global, Ordered, "9.7.9.27.1.4"]
        "Brings a box of a tensor into L2." with(cp_async_bulk_prefetch_tensor);
    APPLYPRIORITY_ASYNC_BULK_TENSOR "applypriority.async.bulk.tensor" [Global, Ordered, UNLISTED]
        "Resets the eviction priority of a box of a tensor in L2." with(applypriority_async_bulk_tensor);
    TENSORMAP_REPLACE "tensormap.replace" [Global, Ordered, "9.7.9.28"] "Changes one field of a tensor map."
        with(tensormap_replace);
    TENSORMAP_CP_FENCEPROXY "tensormap.cp_fenceproxy" [Global, Ordered, "9.7.13.16"]
        "Copies a tensor map to global memory and publishes it to the TMA." with(tensormap_cp_fenceproxy);
}

/// The ways to replace fields of a tensor map for one copy: the modifiers, and the operand. `address` gives the parts
/// that stand for the map's address.
pub(super) fn overrides(dims: u32, coordinates: u32, address: &str) -> [(&'static str, String); 2] {
    let operand = |extents: String| format!("[map] parts=b64+{address}{extents}+s32*{coordinates}");
    let resized = match dims {
        1 => ("override::global_address override::global_dim", operand("+b16*1".into())),
        _ => (
            "override::global_address override::global_dim_stride",
            operand(format!("+b16*{dims}+b32*{}+b16", dims - 1)),
        ),
    };
    [("override::global_address", operand(String::new())), resized]
}

/// One way to name a box: its slots, the modifiers that replace fields of the map, and the operands.
struct Mode {
    dims: u32,
    mode: &'static str,
    replaced: &'static str,
    map: String,
    im2col: String,
}

/// Each of the modes, as dimensions, modifiers, coordinates and im2col operand, with each way to name the map.
fn with_overrides(modes: Vec<(u32, &'static str, u32, String)>) -> Vec<Mode> {
    let mut all = Vec::new();
    for (dims, mode, coordinates, im2col) in modes {
        let plain = ("", format!("[map]:s32*{coordinates}"));
        let maps = [plain].into_iter().chain(overrides(dims, coordinates, "b64"));
        let maps = maps.take(if mode == "[tile]" { 3 } else { 2 });
        all.extend(maps.map(|(replaced, map)| Mode { dims, mode, replaced, map, im2col: im2col.clone() }));
    }
    all
}

fn tiles() -> Vec<(u32, &'static str, u32, String)> {
    (1..=5).map(|dims| (dims, "[tile]", dims, String::new())).collect()
}

fn load_modes() -> Vec<Mode> {
    let mut modes = tiles();
    modes.push((2, "tile::gather4", 5, String::new()));
    for dims in 3..=5 {
        modes.push((dims, "im2col", dims, format!("offsets:b16*{}, ", dims - 2)));
        modes.push((dims, "im2col::w|im2col::w::128", dims, "halo:b16*2, ".to_owned()));
    }
    with_overrides(modes)
}

fn store_modes() -> Vec<Mode> {
    let mut modes = tiles();
    modes.push((2, "tile::scatter4", 5, String::new()));
    modes.extend((3..=5).map(|dims| (dims, "im2col_no_offs|im2col_no_offs::w", dims, String::new())));
    with_overrides(modes)
}

fn cp_async_bulk_tensor(rows: &mut Rows) {
    rows.since("90 8.0").gate("$group|im2col::w::128|tile::scatter4", WITH_TMEM);
    rows.gate("tile::gather4|im2col::w", "100 8.6").gate("tile::gather4|im2col::w shared::cluster", WITH_TMEM);
    for Mode { dims, mode, replaced, map, im2col } in load_modes() {
        let options = format!("[$multicast] [$group] [L2::cache_hint] [$report] {replaced}");
        rows.form(
            format!("{dims}d shared::cluster|shared::cta global {mode} $tx {options}"),
            format!("[dst], {map}, [mbar], {im2col}{MULTICAST}, {POLICY}"),
        );
        rows.requires("$multicast", "shared::cluster").gate("shared::cta", "8.6");
        rows.requires(
            "override::global_dim|override::global_dim_stride",
            "!multicast::cluster|multicast::cluster::16b",
        );
    }
    for Mode { dims, mode, replaced, map, .. } in store_modes() {
        rows.form(
            format!("{dims}d global shared::cta {mode} bulk_group [L2::cache_hint] {replaced}"),
            format!("{map}, [src] second, {POLICY}"),
        );
    }
}

fn cp_reduce_async_bulk_tensor(rows: &mut Rows) {
    rows.since("90 8.0");
    for Mode { dims, mode, replaced, map, .. } in store_modes().into_iter().filter(|way| way.mode != "tile::scatter4") {
        rows.form(
            format!("{dims}d global shared::cta $reduce {mode} bulk_group [L2::cache_hint] {replaced}"),
            format!("{map}, [src] second, {POLICY}"),
        );
    }
}

fn cp_async_bulk_prefetch_tensor(rows: &mut Rows) {
    rows.since("90 8.0").gate("tile::gather4|im2col::w|im2col::w::128", WITH_TMEM).gate("$keep", RUBIN);
    for Mode { dims, mode, replaced, map, im2col } in load_modes() {
        let slots = format!("{dims}d L2 global {mode} [L2::cache_hint|$keep] {replaced}");
        rows.form(slots, format!("{map}, {im2col}{POLICY}"));
    }
}

fn applypriority_async_bulk_tensor(rows: &mut Rows) {
    rows.since(RUBIN);
    for Mode { dims, mode, replaced, map, im2col } in load_modes() {
        let slots = format!("{dims}d [global] bulk_group {mode} L2::evict_normal {replaced}");
        rows.form(slots, format!("{map}, {im2col}"));
    }
}

fn tensormap_replace(rows: &mut Rows) {
    rows.since("90a,100f,110f,120f 8.3").gate("swizzle_atomicity", BLACKWELL);
    for (fields, ty, operands) in [
        ("global_address", "b64", "value:b64"),
        ("rank", "b32", "value:b32"),
        ("box_dim|global_dim|element_stride", "b32", "dimension:u32(0..4) imm, value:b32"),
        ("global_stride", "b64", "dimension:u32(0..4) imm, value:b64"),
        ("elemtype", "b32", "value(0..12) imm"),
        ("interleave_layout", "b32", "value(0..2) imm"),
        ("swizzle_mode", "b32", "value(0..3) imm"),
        ("swizzle_atomicity", "b32", "value(0..3) imm"),
        ("fill_mode", "b32", "value(0..1) imm"),
    ] {
        rows.form(format!("tile {fields} [global|shared::cta] b1024 {ty}"), format!("[map], {operands}"));
    }
    for (field, value, gate) in [("elemtype", "13..15", "100f,110f,120f 8.7"), ("swizzle_mode", "4", "103a,107a 8.8")] {
        rows.form(format!("tile {field} [global|shared::cta] b1024 b32"), format!("[map], value({value}) imm"))
            .since(gate);
    }
}

fn tensormap_cp_fenceproxy(rows: &mut Rows) {
    rows.since("90 8.3").form(
        "global shared::cta tensormap::generic release $scope sync aligned",
        "[dst], [src] second, size(128) imm",
    );
}
