//! `fabric`: copies and updates that name another GPU's memory by an endpoint and an offset.

use super::tma::overrides;
use super::{RUBIN, UNLISTED};
use crate::isa::notation::{Rows, families};

const PULL: &str = "shared::cta $tx mbarrier::report::fabric";
const PUSH: &str = "shared::cta mbarrier::complete_tx::16B mbarrier::report::fabric";
const POLICY: &str = "policy:b64 if=L2::cache_hint";
/// With or without a counter at the other end: the modifier, and the parts of the handle.
const HANDLES: [(&str, &str); 2] = [("", "u32+u64"), ("counted::bytes", "u32+u64+u64")];

fn reduction_rules(rows: &mut Rows) {
    rows.together("$bool", "b32|b64").requires("f32|f64", "add").requires("add", "!s32|s64");
}

const SIZE: &str = "size:u32(0../16) unchecked, [mbar]";

families! {
    FABRIC_TRY_GET "fabric.try_get" [Global, Ordered, UNLISTED] "Starts a copy from an endpoint to shared memory."
        with(try_get);
    FABRIC_TRY_PUT "fabric.try_put" [Global, Ordered, UNLISTED] "Starts a copy from shared memory to an endpoint."
        with(try_put);
    FABRIC_TRY_RED "fabric.try_red" [Global, Ordered, UNLISTED] "Starts to reduce shared memory into an endpoint."
        with(try_red);
    FABRIC_TRY_PULLRED "fabric.try_pullred" [Global, Ordered, UNLISTED]
        "Starts to read several GPUs and to combine the values." with(try_pullred);
    FABRIC_TRY_ATOM "fabric.try_atom" [Global, Ordered, UNLISTED] "Starts an atomic update of an endpoint."
        with(try_atom);
    FABRIC_TRY_GET_ASYNC_TENSOR "fabric.try_get.async.tensor" [Global, Ordered, UNLISTED]
        "Starts a TMA copy from an endpoint." with(try_get_async_tensor);
    FABRIC_TRY_PUT_ASYNC_TENSOR "fabric.try_put.async.tensor" [Global, Ordered, UNLISTED]
        "Starts a TMA copy to an endpoint." since(RUBIN).with(|rows| tensor_push(rows, "b128"));
    FABRIC_TRY_RED_ASYNC_TENSOR "fabric.try_red.async.tensor" [Global, Ordered, UNLISTED]
        "Starts a TMA reduction into an endpoint." since(RUBIN).with(|rows| tensor_push(rows, "$bool|add|min|max"));
    FABRIC_SUBMIT "fabric.submit" [Barrier, Ordered, UNLISTED]
        "Hands this thread's earlier fabric operations to the hardware."
        since("100 9.3").form("[op_restrict::fetching]", "").form("commit_group", "").since("9.5");
    FABRIC_WAIT "fabric.wait" [Barrier, Ordered, UNLISTED] "Waits until fabric operations have read their data."
        form("sync_restrict::reads", "").since("100 9.3").form("sync_restrict::read", "pending(0..) imm unchecked")
        .since("100 9.5");
}

fn try_get(rows: &mut Rows) {
    rows.since("100 9.3").form(
        format!("^async {PULL} [L2::cache_hint] relaxed sys b128"),
        format!("[dst], [handle] parts=u32+u64, {SIZE}, {POLICY}"),
    );
}

fn try_put(rows: &mut Rows) {
    rows.since("100 9.3");
    for (counted, parts) in HANDLES {
        let mask = if counted.is_empty() { "[cp_mask]" } else { "" };
        rows.form(
            format!("^async [multimem] {PUSH} {counted} [L2::cache_hint] {mask} relaxed sys b128"),
            format!("[handle] parts={parts}, [src], {SIZE}, bytes:b16 if=cp_mask, {POLICY}"),
        );
    }
}

fn try_red(rows: &mut Rows) {
    rows.since("100 9.3");
    reduction_rules(rows);
    for (counted, parts) in HANDLES {
        let operation = "$bool|add|min|max b32|b64|$long|f16|bf16|f32|f64";
        rows.form(
            format!("^async [multimem] {PUSH} {counted} [L2::cache_hint] relaxed sys {operation}"),
            format!("[handle] parts={parts}, [src], {SIZE}, {POLICY}"),
        );
    }
}

fn try_pullred(rows: &mut Rows) {
    rows.since("100 9.3");
    reduction_rules(rows);
    let operation = "$bool|add|min|max [acc::f32|acc::f16] b32|b64|$long|f16|bf16|f32|$fp8";
    rows.form(
        format!("^async multimem {PULL} relaxed sys {operation} sync"),
        format!("[dst], [handle] parts=u32+u64, {SIZE}, members:u32(4294967295) imm"),
    );
    rows.requires("acc::f32", "add f16|bf16").requires("acc::f16", "add $fp8").requires("add $fp8", "acc::f16");
    rows.gate("acc::f32|$fp8", "100f,110f,120f");
}

fn try_atom(rows: &mut Rows) {
    rows.since("100 9.4");
    for operation in ["$bool b32|b64", "exch|cas b32|b64|b128", "add|min|max u32|u64|f16x2|bf16x2", "add f32|f64"] {
        rows.form(
            format!("^async {PUSH} [L2::cache_hint] relaxed sys {operation}"),
            format!("[handle] parts=u32+u64, [dst], [src], [mbar], {POLICY}"),
        );
    }
}

fn try_get_async_tensor(rows: &mut Rows) {
    rows.since(RUBIN);
    for dims in 1..=5 {
        for (replaced, parts) in overrides(dims, dims, "u32+u64") {
            rows.form(
                format!("{dims}d {PULL} [tile] [L2::cache_hint] {replaced} relaxed sys b128"),
                format!("[dst], {parts}, [mbar], {POLICY}"),
            );
        }
    }
}

fn tensor_push(rows: &mut Rows, operation: &str) {
    for (dims, (counted, handle)) in (1..=5).flat_map(|dims| HANDLES.map(|handle| (dims, handle))) {
        for (replaced, parts) in overrides(dims, dims, handle) {
            rows.form(
                format!(
                    "[multimem] {dims}d {PUSH} [tile] {counted} [L2::cache_hint] {replaced} relaxed sys {operation}"
                ),
                format!("{parts}, [src], size:u32, [mbar], {POLICY}"),
            );
        }
    }
}
