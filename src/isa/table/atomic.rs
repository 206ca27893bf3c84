//! Atomic operations and reductions in memory.

use super::UNLISTED;
use crate::isa::notation::{Rows, families};

const ORDER: &str = "relaxed|acquire|release|acq_rel";
const FLOATS: &str = "$half|$bhalf|f32|f64";
const FP8: &str = "$fp8|e4m3x2|e5m2x2|e4m3x4|e5m2x4";

families! {
    ATOM "atom" [Global, Memory, "9.7.13.5"] "Updates memory in one step and gives the old value."
        implies("relaxed gpu").with(atom);
    RED "red" [Global, Memory, "9.7.13.6"] "Updates memory in one step."
        implies("relaxed gpu").with(|rows| updates(rows, "relaxed|release", ""));
    RED_ASYNC "red.async" [Global, Ordered, "9.7.13.7"] "Updates memory without waiting for it."
        implies("relaxed cluster").with(red_async);
    MULTIMEM_LD_REDUCE "multimem.ld_reduce" [Global, Memory, "9.7.9.14"]
        "Loads from several GPUs and combines the values." with(multimem_ld_reduce);
    MULTIMEM_ST "multimem.st" [Global, Memory, "9.7.9.14"] "Stores to the same place on several GPUs."
        with(multimem_st);
    MULTIMEM_RED "multimem.red" [Global, Memory, "9.7.9.14"] "Updates the same place on several GPUs."
        with(multimem_red);
    MULTIMEM_ST_ASYNC "multimem.st.async" [Global, Ordered, UNLISTED] "Stores to several GPUs without waiting."
        since("100 9.3").form("release gpu|sys [global] b8|u8|s8|$scalar", "[a] store, b");
    MULTIMEM_RED_ASYNC "multimem.red.async" [Global, Ordered, UNLISTED] "Adds on several GPUs without waiting."
        since("100 9.3").form("release gpu|sys [global] add $int32|u64", "[a] atomic, b");
}

fn atom(rows: &mut Rows) {
    let head = format!("[{ORDER}] [$scope] [global|$shared]");
    updates(rows, ORDER, "=d*v sink, ");
    rows.form(
        format!("{head} exch [L2::cache_hint] b32|b64|b128"),
        "=d sink, [a] atomic, b, policy:b64 if=L2::cache_hint",
    );
    rows.gate("b128", "90");
    rows.form(format!("{head} cas $bits|b128"), "=d sink, [a] atomic, expected, new");
    rows.gate("b128", "90").gate("b16", "70 6.3");
}

fn red_async(rows: &mut Rows) {
    rows.form("relaxed cluster [shared::cluster] $tx $reduce b32|$long", "[a] atomic, b, [mbar]").since("90 8.1");
    rows.together("$bool", "b32").requires("inc|dec", "u32").requires("u64|s64", "add");
    rows.undocumented("s64", "the manual has no .s64 here");
    rows.form("[mmio] release gpu|sys [global] add $long", "[a] atomic, b").since("100 8.7").requires("mmio", "sys");
}

/// The forms that `atom` and `red` have in common.
fn updates(rows: &mut Rows, order: &str, result: &str) {
    let operands = || format!("{result}[a] atomic, b*v, policy:b64 if=L2::cache_hint");
    let scalar = |rest: &str| format!("[{order}] [$scope] [global|$shared] {rest}");
    let vector = |rest: &str| format!("[{order}] [$scope] [global] {rest}");
    rows.gate("$scope", "60 5.0").requires("L2::cache_hint", "!$shared");
    rows.form(scalar("$bool [L2::cache_hint] b32|b64"), operands()).gate("b64", "32 3.1");
    rows.form(scalar("add [L2::cache_hint] $int32|u64|f32|f64"), operands()).gate("f64", "60 5.0");
    rows.form(scalar("inc|dec [L2::cache_hint] u32"), operands());
    rows.form(scalar("min|max [L2::cache_hint] $long"), operands()).gate("u64|s64", "32 3.1");
    rows.form(scalar("add noftz [L2::cache_hint] $half|$bhalf"), operands());
    rows.gate("f16x2", "60 6.2").gate("f16", "70 6.3").gate("$bhalf", "90 7.8");
    rows.form(scalar("add noftz [L2::cache_hint] f32"), operands()).since("90 9.4");
    rows.form(vector("add [noftz] [L2::cache_hint] v2|v4 f32"), operands()).since("90 8.1").gate("noftz", "9.4");
    rows.form(vector("add|min|max noftz [L2::cache_hint] v2|v4|v8 $half|$bhalf"), operands()).since("90 8.1");
    rows.requires("v8", "f16|bf16");
}

fn multimem_ld_reduce(rows: &mut Rows) {
    let head = "[weak|relaxed|acquire] [$scope] [global]";
    multimem_rules(rows);
    integer_rules(rows.form(format!("{head} $bool|add|min|max b32|b64|$long"), "=d, [a] load"));
    rows.form(format!("{head} add|min|max [acc::f32|acc::f16] [v2|v4|v8] {FLOATS}|{FP8}"), "=d*v, [a] load");
    rows.requires("f32|f64", "add").requires("acc::f32", "add $half|$bhalf").gate("acc::f32", "8.2");
    rows.requires("acc::f16", "add").requires("acc::f16", FP8);
}

fn multimem_st(rows: &mut Rows) {
    let head = "[weak|relaxed|release] [$scope] [global]";
    multimem_rules(rows);
    rows.form(format!("{head} b32|b64|$long"), "[a] store, b");
    rows.form(format!("{head} [v2|v4|v8] {FLOATS}|{FP8}"), "[a] store, b*v");
}

fn multimem_red(rows: &mut Rows) {
    let head = "[relaxed|release] [$scope] [global]";
    multimem_rules(rows);
    integer_rules(rows.form(format!("{head} $bool|add|min|max b32|b64|$long"), "[a] atomic, b"));
    rows.form(format!("{head} add [v2|v4|v8] {FLOATS}"), "[a] atomic, b*v");
    rows.form(format!("{head} min|max v2|v4|v8 $half|$bhalf"), "[a] atomic, b*v");
    rows.undocumented("", "the manual has only .add for floats");
}

fn multimem_rules(rows: &mut Rows) {
    rows.since("90 8.1").gate(FP8, "100f,110f,120a,121a 8.6").together("relaxed|acquire|release", "$scope");
    // A value has 32, 64 or 128 bits.
    rows.requires("f16|bf16|e4m3x2|e5m2x2", "v2|v4|v8").requires("$fp8", "v4|v8").requires("f64", "!v2|v4|v8");
    rows.requires("v8", "f16|bf16|$fp8|e4m3x2|e5m2x2");
}

fn integer_rules(rows: &mut Rows) {
    rows.together("$bool", "b32|b64").requires("add", "!s64");
}
