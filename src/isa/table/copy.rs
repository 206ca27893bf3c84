//! Asynchronous copies: `cp.async`, bulk copies and the tensor memory accelerator (TMA).

use super::{BLACKWELL, TENSOR_MEMORY};
use crate::isa::Effect::Ordered;
use crate::isa::Unit::{Barrier, Global};
use crate::isa::notation::{Rows, Table};

const POLICY: &str = "policy:b64 if=L2::cache_hint";
const MULTICAST: &str = "blocks:b16 if=multicast::cluster";

pub(super) fn rows(table: &mut Table) {
    by_lanes(table);
    bulk(table);
    tensors(table);
    tensor_maps(table);
}

fn by_lanes(table: &mut Table) {
    let mut copy = table.family("cp.async", Global, Ordered, "Starts a copy from global to shared memory.");
    copy.since("80 7.0");
    for (cache, sizes) in [("ca", "4|8|16"), ("cg", "16")] {
        for valid in ["valid_bytes:u32(0..16) opt", "ignore:pred reg since=7.5"] {
            copy.form(
                format!("{cache} $cta global [L2::cache_hint] [$prefetch]"),
                format!("[dst] store, [src] load second, size({sizes}) imm, {valid}, {POLICY}"),
            );
        }
    }
    for (name, operands, help) in [
        ("cp.async.commit_group", "", "Closes a group of this thread's cp.async copies."),
        ("cp.async.wait_group", "pending(0..) imm", "Waits until at most this many groups of copies are pending."),
        ("cp.async.wait_all", "", "Waits for all of this thread's cp.async copies."),
    ] {
        table.family(name, Barrier, Ordered, help).since("80 7.0").form("", operands);
    }
    let help = "Arrives at an mbarrier once this thread's earlier cp.async copies are done.";
    table
        .family("cp.async.mbarrier.arrive", Barrier, Ordered, help)
        .since("80 7.0")
        .form("[noinc] [$cta] b64", "[mbar]");
}

/// Reductions from shared into global memory.
fn global_reductions(rows: &mut Rows, hint: &str, operands: String) {
    rows.form(format!("global shared::cta bulk_group {hint} $reduce [noftz] f16|bf16|b32|b64|$long|f32|f64"), operands);
    rows.together("$bool", "b32|b64").requires("inc|dec", "u32").requires("f32|f64", "add").requires("add", "!s64");
    rows.requires("noftz", "add f16|bf16").requires("add f16|bf16", "noftz");
}

fn bulk(table: &mut Table) {
    const RANGE: &str = "[dst], [src] second, size:u32(0../16)";
    let mut copy = table.family("cp.async.bulk", Global, Ordered, "Starts a copy of a contiguous range of bytes.");
    copy.since("90 8.0");
    copy.form("shared::cta global $tx [L2::cache_hint]", format!("{RANGE}, [mbar], {POLICY}")).since("8.6");
    copy.form(
        "shared::cluster global $tx [multicast::cluster] [L2::cache_hint]",
        format!("{RANGE}, [mbar], {MULTICAST}, {POLICY}"),
    );
    copy.form("shared::cluster shared::cta $tx", format!("{RANGE}, [mbar]"));
    copy.form(
        "global shared::cta bulk_group [L2::cache_hint] [cp_mask]",
        format!("{RANGE}, {POLICY}, bytes:b16 if=cp_mask"),
    );
    copy.gate("cp_mask", "100 8.6");

    let mut reduce = table.family("cp.reduce.async.bulk", Global, Ordered, "Starts to reduce one range into another.");
    reduce.since("90 8.0").form("shared::cluster shared::cta $tx $reduce b32|$int32|u64", format!("{RANGE}, [mbar]"));
    reduce.together("$bool", "b32").requires("inc|dec", "u32").requires("u64", "add");
    global_reductions(&mut reduce, "[L2::cache_hint]", format!("{RANGE}, {POLICY}"));

    let mut prefetch = table.family("cp.async.bulk.prefetch", Global, Ordered, "Brings a range of bytes into L2.");
    prefetch.since("90 8.0").form("L2 global [L2::cache_hint]", format!("[src], size:u32(0../16), {POLICY}"));
    let help = "Closes a group of this thread's bulk copies.";
    table.family("cp.async.bulk.commit_group", Barrier, Ordered, help).since("90 8.0").form("", "");
    let help = "Waits until at most this many groups of bulk copies are pending.";
    table.family("cp.async.bulk.wait_group", Barrier, Ordered, help).since("90 8.0").form("[read]", "pending(0..) imm");

    let mut spread = table.family("multimem.cp.async.bulk", Global, Ordered, "Starts a bulk copy to several GPUs.");
    spread.since("90 9.1").form("global shared::cta bulk_group [cp_mask]", format!("{RANGE}, bytes:b16 if=cp_mask"));
    spread.gate("cp_mask", "100");
    let help = "Starts a bulk reduction into several GPUs.";
    let mut spread = table.family("multimem.cp.reduce.async.bulk", Global, Ordered, help);
    global_reductions(spread.since("90 9.1"), "", RANGE.to_owned());
}

/// For each way to read a tensor: its dimension, its mode, the coordinates, and the im2col operand.
fn load_modes() -> Vec<(u32, &'static str, u32, String)> {
    let mut modes: Vec<_> = (1..=5).map(|dims| (dims, "[tile]", dims, String::new())).collect();
    modes.push((2, "tile::gather4", 5, String::new()));
    for dims in 3..=5 {
        modes.push((dims, "im2col", dims, format!("offsets:b16*{}, ", dims - 2)));
        modes.push((dims, "im2col::w|im2col::w::128", dims, "halo:b16*2, ".to_owned()));
    }
    modes
}

fn tensors(table: &mut Table) {
    let mut copy = table.family("cp.async.bulk.tensor", Global, Ordered, "Starts a TMA copy of a box of a tensor.");
    copy.since("90 8.0").gate("$group|im2col::w::128|tile::scatter4", TENSOR_MEMORY);
    copy.gate("tile::gather4|im2col::w", "100 8.6").gate("tile::gather4|im2col::w shared::cluster", TENSOR_MEMORY);
    for (dims, mode, coordinates, im2col) in load_modes() {
        copy.form(
            format!(
                "{dims}d shared::cluster|shared::cta global {mode} $tx [multicast::cluster] [$group] [L2::cache_hint]"
            ),
            format!("[dst], [map]:s32*{coordinates}, [mbar], {im2col}{MULTICAST}, {POLICY}"),
        );
        copy.requires("multicast::cluster", "shared::cluster").gate("shared::cta", "8.6");
    }
    let store_mode = |dims| if dims < 3 { "[tile]" } else { "[tile|im2col_no_offs]" };
    let store = |coordinates| format!("[map]:s32*{coordinates}, [src] second, {POLICY}");
    for dims in 1..=5 {
        copy.form(format!("{dims}d global shared::cta {} bulk_group [L2::cache_hint]", store_mode(dims)), store(dims));
    }
    copy.form("2d global shared::cta tile::scatter4 bulk_group [L2::cache_hint]", store(5));

    let help = "Starts a TMA reduction of shared memory into a box of a tensor.";
    let mut reduce = table.family("cp.reduce.async.bulk.tensor", Global, Ordered, help);
    reduce.since("90 8.0");
    for dims in 1..=5 {
        let slots = format!("{dims}d global shared::cta $reduce {} bulk_group [L2::cache_hint]", store_mode(dims));
        reduce.form(slots, store(dims));
    }

    let mut prefetch =
        table.family("cp.async.bulk.prefetch.tensor", Global, Ordered, "Brings a box of a tensor into L2.");
    prefetch.since("90 8.0").gate("tile::gather4|im2col::w|im2col::w::128", TENSOR_MEMORY);
    for (dims, mode, coordinates, im2col) in load_modes() {
        prefetch.form(
            format!("{dims}d L2 global {mode} [L2::cache_hint]"),
            format!("[map]:s32*{coordinates}, {im2col}{POLICY}"),
        );
    }
}

fn tensor_maps(table: &mut Table) {
    let mut replace = table.family("tensormap.replace", Global, Ordered, "Changes one field of a tensor map.");
    replace.since("90a,100f,110f,120f 8.3").gate("swizzle_atomicity", BLACKWELL);
    for (fields, ty, operands) in [
        ("global_address", "b64", "value"),
        ("rank", "b32", "value"),
        ("box_dim|global_dim|element_stride", "b32", "dimension:u32(0..4) imm, value"),
        ("global_stride", "b64", "dimension:u32(0..4) imm, value"),
        ("elemtype", "b32", "value(0..15) imm"),
        ("interleave_layout", "b32", "value(0..2) imm"),
        ("swizzle_mode", "b32", "value(0..4) imm"),
        ("swizzle_atomicity", "b32", "value(0..3) imm"),
        ("fill_mode", "b32", "value(0..1) imm"),
    ] {
        replace.form(format!("tile {fields} [global|shared::cta] b1024 {ty}"), format!("[map], {operands}"));
    }
    let help = "Copies a tensor map to global memory and publishes it to the TMA.";
    table.family("tensormap.cp_fenceproxy", Global, Ordered, help).since("90 8.3").form(
        "global shared::cta tensormap::generic release $scope sync aligned",
        "[dst], [src] second, size(128) imm",
    );
}
