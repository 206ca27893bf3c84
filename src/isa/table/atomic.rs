//! Atomic operations and reductions in memory.

use crate::isa::Effect::{Memory, Ordered};
use crate::isa::Unit::Global;
use crate::isa::notation::{Rows, Table};

pub(super) fn rows(table: &mut Table) {
    const ORDER: &str = "relaxed|acquire|release|acq_rel";
    let mut atom = table.family("atom", Global, Memory, "Updates memory in one step and gives the old value.");
    updates(&mut atom, ORDER, "=d*v sink, ");
    let head = format!("[{ORDER}] [$scope] [global|$shared]");
    atom.form(
        format!("{head} exch [L2::cache_hint] b32|b64|b128"),
        "=d sink, [a] atomic, b, policy:b64 if=L2::cache_hint",
    );
    atom.gate("b128", "90");
    atom.form(format!("{head} cas $bits|b128"), "=d sink, [a] atomic, expected, new");
    atom.gate("b128", "90").gate("b16", "70 6.3");

    updates(&mut table.family("red", Global, Memory, "Updates memory in one step."), "relaxed|release", "");

    let mut remote = table.family("red.async", Global, Ordered, "Updates memory without waiting for it.");
    remote.form("relaxed cluster [shared::cluster] $tx $reduce b32|$long", "[a] atomic, b, [mbar]").since("90 8.1");
    remote.together("$bool", "b32").requires("inc|dec", "u32").requires("u64|s64", "add");
    remote.undocumented("s64", "the manual has no .s64 here");
    remote.form("[mmio] release gpu|sys [global] add $long", "[a] atomic, b").since("100 8.7").requires("mmio", "sys");
    multimem(table);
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

fn multimem(table: &mut Table) {
    const FLOATS: &str = "$half|$bhalf|f32|f64";
    const FP8: &str = "$fp8|e4m3x2|e5m2x2|e4m3x4|e5m2x4";
    let family_rules = |rows: &mut Rows| {
        rows.since("90 8.1").gate(FP8, "100f,110f,120a,121a 8.6").together("relaxed|acquire|release", "$scope");
        // A value has 32, 64 or 128 bits.
        rows.requires("f16|bf16|e4m3x2|e5m2x2", "v2|v4|v8").requires("$fp8", "v4|v8").requires("f64", "!v2|v4|v8");
        rows.requires("v8", "f16|bf16|$fp8|e4m3x2|e5m2x2");
    };
    let integer_rules = |rows: &mut Rows| {
        rows.together("$bool", "b32|b64").requires("add", "!s64");
    };

    let head = "[weak|relaxed|acquire] [$scope] [global]";
    let mut load =
        table.family("multimem.ld_reduce", Global, Memory, "Loads from several GPUs and combines the values.");
    family_rules(&mut load);
    integer_rules(load.form(format!("{head} $bool|add|min|max b32|b64|$long"), "=d, [a] load"));
    load.form(format!("{head} add|min|max [acc::f32|acc::f16] [v2|v4|v8] {FLOATS}|{FP8}"), "=d*v, [a] load");
    load.requires("f32|f64", "add").requires("acc::f32", "add $half|$bhalf").gate("acc::f32", "8.2");
    load.requires("acc::f16", "add").requires("acc::f16", FP8);

    let head = "[weak|relaxed|release] [$scope] [global]";
    let mut store = table.family("multimem.st", Global, Memory, "Stores to the same place on several GPUs.");
    family_rules(&mut store);
    store.form(format!("{head} b32|b64|$long"), "[a] store, b");
    store.form(format!("{head} [v2|v4|v8] {FLOATS}|{FP8}"), "[a] store, b*v");

    let head = "[relaxed|release] [$scope] [global]";
    let mut update = table.family("multimem.red", Global, Memory, "Updates the same place on several GPUs.");
    family_rules(&mut update);
    integer_rules(update.form(format!("{head} $bool|add|min|max b32|b64|$long"), "[a] atomic, b"));
    update.form(format!("{head} add [v2|v4|v8] {FLOATS}"), "[a] atomic, b*v");
    update.form(format!("{head} min|max v2|v4|v8 $half|$bhalf"), "[a] atomic, b*v");
    update.undocumented("", "the manual has only .add for floats");

    let mut store = table.family("multimem.st.async", Global, Ordered, "Stores to several GPUs without waiting.");
    store.since("100 9.3").form("release gpu|sys [global] b8|u8|s8|$scalar", "[a] store, b");
    let mut update = table.family("multimem.red.async", Global, Ordered, "Adds on several GPUs without waiting.");
    update.since("100 9.3").form("release gpu|sys [global] add $int32|u64", "[a] atomic, b");
}
