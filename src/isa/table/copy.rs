//! Asynchronous copies: `cp.async` by lanes, and bulk copies.

use super::tma::MULTICAST;
use super::{RUBIN, UNLISTED};
use crate::isa::notation::{Rows, families};
use crate::isa::{Cost, Queue};

const SIZE: &str = "size:u32(0..1048560/16)";
const POLICY: &str = "policy:b64 if=L2::cache_hint";

const ORDER: &str = "[weak|relaxed] [$scope]";

families! {
    CP_ASYNC "cp.async" [Global, Ordered, "9.7.9.25.3.1"] "Starts a copy from global to shared memory."
        starts(Queue::Copies).with(cp_async);
    CP_ASYNC_COMMIT_GROUP "cp.async.commit_group" [Barrier, Ordered, "9.7.9.25.3.2"]
        "Closes a group of this thread's cp.async copies." commits(Queue::Copies).since("80 7.0").form("", "");
    CP_ASYNC_WAIT_GROUP "cp.async.wait_group" [Barrier, Ordered, "9.7.9.25.3.3"]
        "Waits until at most this many groups of copies are pending."
        waits_for(Queue::Copies).since("80 7.0").form("", "pending(0..) imm unchecked");
    CP_ASYNC_WAIT_ALL "cp.async.wait_all" [Barrier, Ordered, "9.7.9.25.3.3"]
        "Waits for all of this thread's cp.async copies." waits_for(Queue::Copies).since("80 7.0").form("", "");
    CP_ASYNC_MBARRIER_ARRIVE "cp.async.mbarrier.arrive" [Barrier, Ordered, "9.7.13.15.15"]
        "Arrives at an mbarrier once this thread's earlier cp.async copies are done."
        since("80 7.0").form("[noinc] [$cta] b64", "[mbar]");
    CP_ASYNC_BULK "cp.async.bulk" [Global, Ordered, "9.7.9.25.4.1"] "Starts a copy of a contiguous range of bytes."
        cost(Cost::BulkCopy).starts(Queue::BulkGroups).with(cp_async_bulk);
    CP_REDUCE_ASYNC_BULK "cp.reduce.async.bulk" [Global, Ordered, "9.7.9.25.4.2"]
        "Starts to reduce one range into another."
        cost(Cost::BulkCopy).starts(Queue::BulkGroups).with(cp_reduce_async_bulk);
    CP_ASYNC_BULK_PREFETCH "cp.async.bulk.prefetch" [Global, Ordered, "9.7.9.25.4.3"] "Brings a range of bytes into L2."
        since("90 8.0").form("L2 global [L2::cache_hint|$keep]", format!("[src], {SIZE}, {POLICY}"))
        .gate("$keep", RUBIN);
    APPLYPRIORITY_ASYNC_BULK "applypriority.async.bulk" [Global, Ordered, UNLISTED]
        "Resets the eviction priority of a range of bytes in L2."
        since(RUBIN).form("[global] bulk_group L2::evict_normal", format!("[src], {SIZE}"));
    CP_ASYNC_BULK_COMMIT_GROUP "cp.async.bulk.commit_group" [Barrier, Ordered, "9.7.9.27.2.1"]
        "Closes a group of this thread's bulk copies." commits(Queue::BulkGroups).since("90 8.0").form("", "");
    CP_ASYNC_BULK_WAIT_GROUP "cp.async.bulk.wait_group" [Barrier, Ordered, "9.7.9.27.2.2"]
        "Waits until at most this many groups of bulk copies are pending."
        waits_for(Queue::BulkGroups).since("90 8.0")
        .form("[read|sync_restrict::proxy::async]", "pending(0..) imm unchecked")
        .gate("sync_restrict::proxy::async", "9.5");
    MULTIMEM_CP_ASYNC_BULK "multimem.cp.async.bulk" [Global, Ordered, "9.7.9.26"] "Starts a bulk copy to several GPUs."
        with(multimem_cp_async_bulk);
    MULTIMEM_CP_REDUCE_ASYNC_BULK "multimem.cp.reduce.async.bulk" [Global, Ordered, "9.7.9.27"]
        "Starts a bulk reduction into several GPUs." with(multimem_cp_reduce_async_bulk);
}

fn cp_async(rows: &mut Rows) {
    rows.since("80 7.0");
    for (cache, sizes) in [("ca", "4|8|16"), ("cg", "16")] {
        for valid in ["valid_bytes:u32(0..16) opt", "ignore:pred reg since=7.5"] {
            rows.form(
                format!("{cache} $cta global [L2::cache_hint] [$prefetch]"),
                format!("[dst] store, [src] load second, size({sizes}) imm, {valid}, {POLICY}"),
            );
        }
    }
}

/// Reductions from shared into global memory.
fn global_reductions(rows: &mut Rows, hint: &str, operands: String) {
    let operation = "$reduce [noftz] f16|bf16|b32|b64|$long|f32|f64";
    rows.form(format!("[relaxed] [$scope] global shared::cta bulk_group {hint} {operation}"), operands);
    rows.together("$bool", "b32|b64").requires("inc|dec", "u32").requires("f32|f64", "add").requires("add", "!s64");
    rows.requires("noftz", "add f16|bf16|f32").requires("add f16|bf16", "noftz").gate("noftz f32", "9.4");
}

fn ordering_rules(rows: &mut Rows) {
    rows.gate("weak|relaxed", "9.3").together("relaxed", "$scope");
}

fn cp_async_bulk(rows: &mut Rows) {
    let range = format!("[dst], [src] second, {SIZE}");
    ordering_rules(rows.since("90 8.0").together("relaxed", "b128"));
    rows.form(
        format!("{ORDER} shared::cta global $tx [L2::cache_hint] [ignore_oob] [$report] [b128]"),
        format!("{range}, left:u32(0..15) if=ignore_oob, right:u32(0..15) if=ignore_oob, [mbar], {POLICY}"),
    );
    rows.since("8.6").gate("ignore_oob", "9.2").requires("ignore_oob", "!$report");
    rows.form(
        format!("{ORDER} shared::cluster global $tx [$multicast] [L2::cache_hint] [$report] [b128]"),
        format!("{range}, [mbar], {MULTICAST}, {POLICY}"),
    );
    rows.gate("relaxed", "90a,100f,110f");
    rows.form("[weak|relaxed] [cta|cluster] shared::cluster shared::cta $tx [b128]", format!("{range}, [mbar]"));
    rows.form(
        format!("{ORDER} global shared::cta bulk_group [L2::cache_hint] [cp_mask] [b128]"),
        format!("{range}, {POLICY}, bytes:b16 if=cp_mask"),
    );
    rows.gate("cp_mask", "100 8.6");
}

fn cp_reduce_async_bulk(rows: &mut Rows) {
    let range = format!("[dst], [src] second, {SIZE}");
    ordering_rules(rows.since("90 8.0"));
    rows.form(
        "[relaxed] [cta|cluster] shared::cluster shared::cta $tx $reduce b32|$int32|u64",
        format!("{range}, [mbar]"),
    );
    rows.together("$bool", "b32").requires("inc|dec", "u32").requires("u64", "add");
    global_reductions(rows, "[L2::cache_hint]", format!("{range}, {POLICY}"));
}

fn multimem_cp_async_bulk(rows: &mut Rows) {
    let range = format!("[dst], [src] second, {SIZE}");
    ordering_rules(rows.since("90 9.1").together("relaxed", "b128"));
    rows.form(
        format!("{ORDER} global shared::cta bulk_group [cp_mask] [b128]"),
        format!("{range}, bytes:b16 if=cp_mask"),
    );
    rows.gate("cp_mask", "100");
}

fn multimem_cp_reduce_async_bulk(rows: &mut Rows) {
    let range = format!("[dst], [src] second, {SIZE}");
    ordering_rules(rows.since("90 9.1"));
    global_reductions(rows, "", range);
}
