//! Loads, stores, prefetches and the stack.

use crate::isa::notation::{Rows, families};

const POLICY: &str = "policy:b64 if=L2::cache_hint";

const PRIORITIES: &str = "$evict2|L2::evict_unchanged [L2::evict_first|L2::evict_unchanged]";

families! {
    LD "ld" [Global, Memory, "9.7.9.8"] "Loads from memory into registers." with(ld);
    LDU "ldu" [Global, Memory, "9.7.9.10"] "Loads read-only data from an address that the warp shares."
        form("[global] [v2|v4] $memory", "=d*v wider sink braces, [a] load").since("2.0").requires("b128", "!v2|v4")
        .requires("v4", "!b64|u64|s64|f64");
    ST "st" [Global, Memory, "9.7.9.11"] "Stores registers to memory." with(st);
    ST_ASYNC "st.async" [Global, Ordered, "9.7.9.12"] "Stores without waiting, and may signal an mbarrier."
        implies("relaxed cluster").with(st_async);
    ST_BULK "st.bulk" [Global, Ordered, "9.7.9.13"] "Fills a range of shared memory with zeros."
        form("[weak] [shared::cta]", "[a], size:u64(0..16777216/8), value:u64(0) imm").since("100 8.6")
        .form("[weak] [shared::cta]", "[a], size:u32 reg, value:u64(0) imm").since("100 9.0");
    PREFETCH "prefetch" [Global, Memory, "9.7.9.15"] "Brings a line or a tensor map into a cache." with(prefetch);
    PREFETCHU "prefetchu" [Global, Memory, "9.7.9.15"] "Brings a line into the uniform cache."
        form("L1", "[a]").since("20 2.0");
    APPLYPRIORITY "applypriority" [Global, Memory, "9.7.9.16"] "Resets the eviction priority of a line in L2."
        form("[global] L2::evict_normal", "[a], size(128) imm").since("80 7.4");
    DISCARD "discard" [Global, Ordered, "9.7.9.17"] "Drops a line from L2 without writing it back."
        form("[global] L2", "[a], size(128) imm").since("80 7.4");
    CREATEPOLICY "createpolicy" [Alu, Pure, "9.7.9.18"] "Makes an eviction policy for .L2::cache_hint."
        with(createpolicy);
    STACKSAVE "stacksave" [Alu, Ordered, "9.7.17.1"] "Reads the stack pointer." since("52 7.3").form("u32|u64", "=d");
    STACKRESTORE "stackrestore" [Alu, Ordered, "9.7.17.2"] "Sets the stack pointer."
        since("52 7.3").form("u32|u64", "a reg");
    ALLOCA "alloca" [Alu, Ordered, "9.7.17.3"] "Takes local memory from the stack." with(alloca);
}

/// What `ld` and `st` have in common.
fn access_rules(rows: &mut Rows) {
    rows.together("relaxed|acquire|release", "$scope");
    rows.requires("relaxed|acquire|release|volatile", "!ca|cg|cs|lu|cv|wb|wt !const|$param");
    rows.requires("relaxed|acquire|release", "!local").gate("volatile local", "9.1");
    rows.requires("volatile", "!$evict1|$evict2|L2::cache_hint");
    rows.requires("$evict1", "!ca|cg|cs|lu|cv|wb|wt");
    rows.requires("$evict1|$evict2|L2::cache_hint|$prefetch", "!const|local|$shared|$param");
    rows.requires(
        "mmio",
        "relaxed|acquire|release sys !local|$shared !$evict1|$evict2|L2::cache_hint|$prefetch !v2|v4|v8",
    );
    rows.gate("mmio acquire|release", "9.3");
    rows.requires("b128", "!v2|v4|v8").requires("v8", "!b64|u64|s64|f64");
    rows.undocumented(
        "v8 !b32|u32|s32|f32",
        "the manual has .v8 only for 32-bit types, and ptxas crashes on some others",
    );
    // Accesses of 256 bits.
    for wide in ["v8 b32|u32|s32|f32", "v4 b64|u64|s64|f64"] {
        rows.gate(wide, "100 8.8").requires(wide, "!const|local|$shared|$param");
    }
    rows.requires("$evict2", "v4|v8").requires("$evict2 v4", "b64|u64|s64|f64");
    rows.requires("$evict2 v8", "b32|u32|s32|f32");
}

fn ld(rows: &mut Rows) {
    access_rules(rows);
    rows.form(
        "[mmio] [weak|volatile|relaxed|acquire] [$scope] [const|global|local|$param|$shared] [ca|cg|cs|lu|cv] [nc|proxy::readonly] \
         [$evict1] [$evict2] [L2::cache_hint] [$prefetch] [v2|v4|v8] $memory",
        format!("=d*v wider sink braces, [a] load, {POLICY}"),
    );
    rows.requires("nc", "global !lu|cv !mmio|weak|volatile|relaxed|acquire").gate("nc", "32 3.1");
    rows.requires("proxy::readonly", "!const|local|$param|$shared !ca|cg|cs|lu|cv !mmio|weak|volatile|relaxed|acquire");
    rows.requires("proxy::readonly", "!$evict1|$evict2|L2::cache_hint|$prefetch !b128");
    rows.gate("proxy::readonly", "90 9.4");
}

fn st(rows: &mut Rows) {
    access_rules(rows);
    rows.form(
        "[mmio] [weak|volatile|relaxed|release] [$scope] [global|local|param|param::func|$shared] [wb|cg|cs|wt] \
         [$evict1] [$evict2] [L2::cache_hint] [v2|v4|v8] $memory",
        format!("[a] store, b*v wider braces, {POLICY}"),
    );
}

fn st_async(rows: &mut Rows) {
    rows.form(
        "[weak|cluster] [shared::cluster|shared::cta] $tx [v2|v4] b32|b64|$long|f32|f64|b128",
        "[a] store, b*v, [mbar]",
    );
    rows.undocumented("shared::cta", "the manual has only .shared::cluster here");
    rows.requires("cluster", "!shared::cta").requires("b128", "!v2|v4").gate("b128", "9.2");
    rows.since("90 8.1").requires("v4", "!b64|u64|s64|f64");
    rows.form("[mmio] release gpu|sys [global] b8|u8|s8|$scalar", "[a] store, b").since("100 8.7");
    rows.requires("mmio", "sys");
}

fn prefetch(rows: &mut Rows) {
    rows.form("[global|local] L1|L2", "[a]").since("20 2.0");
    rows.form("[global] L2::evict_last|L2::evict_normal", "[a]").since("80 7.4");
    rows.form("[const|param] tensormap", "[a]").since("90 8.0");
    rows.form("[global] L1::32B valid_addr", "[a]").since("90 9.4");
}

fn createpolicy(rows: &mut Rows) {
    rows.since("80 7.4").form(format!("^range [global] {PRIORITIES} b64"), "=d:b64, [a], primary:u32, total:u32");
    rows.form(format!("^range fabric {PRIORITIES} b64"), "=d:b64, [handle] parts=u32+u64, primary:u32, total:u32");
    rows.since("100 9.4");
    rows.form(format!("^fractional {PRIORITIES} b64"), "=d:b64, fraction:f32 opt")
        .form("^cvt L2 b64", "=d:b64, property:b64");
}

fn alloca(rows: &mut Rows) {
    let alignments: Vec<_> = (0..=23).map(|power| (1 << power).to_string()).collect();
    rows.since("52 7.3").form("u32|u64", format!("=d, size, alignment({}) imm opt", alignments.join("|")));
}
