//! Barriers, fences and mbarriers.

use crate::isa::Effect::{Ordered, Pure};
use crate::isa::Unit::{Alu, Barrier};
use crate::isa::notation::Table;

pub(super) fn rows(table: &mut Table) {
    barriers(table);
    fences(table);
    mbarriers(table);
}

fn barriers(table: &mut Table) {
    const WHICH: &str = "barrier:u32(0..15), threads:u32(0../32) opt";
    for (name, aligned, gate, help) in [
        ("bar", "", "", "Waits for the block's warps at a barrier; all lanes of a warp execute it together."),
        ("barrier", "[aligned]", "30 6.0", "Waits for the block's threads at a barrier."),
    ] {
        let mut rows = table.family(name, Barrier, Ordered, help);
        rows.since(gate).gate("cta", "7.8");
        rows.form(format!("^[cta] sync {aligned}"), WHICH);
        rows.form(format!("^[cta] ^arrive {aligned}"), "barrier:u32(0..15), threads:u32(32../32)");
        rows.form(format!("^[cta] ^red popc {aligned} u32"), format!("=d, {WHICH}, c:pred"));
        rows.form(format!("^[cta] ^red and|or {aligned} pred"), format!("=p, {WHICH}, c:pred"));
    }
    let mut warp = table.family("bar.warp", Barrier, Ordered, "Waits for the named lanes of this warp.");
    warp.since("30 6.0").form("sync", "members:u32");
    let mut cluster =
        table.family("barrier.cluster", Barrier, Ordered, "Arrives at, or waits for, the cluster's barrier.");
    cluster.since("90 7.8").gate("acquire|release|relaxed", "8.0");
    cluster.form("^arrive [release|relaxed] [aligned]", "").form("^wait [acquire] [aligned]", "");
}

fn fences(table: &mut Table) {
    let mut fence =
        table.family("fence", Barrier, Ordered, "Orders this thread's memory accesses, as others see them.");
    fence.since("70 6.0").form("[sc|acq_rel|acquire|release] $scope", "").gate("acquire|release", "90 8.6");
    fence.form("acquire sync_restrict::shared::cluster cluster", "").since("8.6");
    fence.form("release sync_restrict::shared::cta cluster", "").since("8.6");
    fence.form("mbarrier_init release cluster", "").since("8.0");
    fence.form("alias sync_restrict::read release sys", "").since("90 9.5");

    let mut proxy =
        table.family("fence.proxy", Barrier, Ordered, "Orders accesses that reach memory by different paths.");
    proxy.form("alias", "").since("70 7.5").form("async [global|shared::cta|shared::cluster]", "").since("90 8.0");
    proxy.form("tensormap::generic release $scope", "").since("90 8.3");
    proxy.form("tensormap::generic acquire $scope", "[map], size(128) imm").since("90 8.3");
    proxy.form("async::generic acquire sync_restrict::shared::cluster cluster", "").since("8.6");
    proxy.form("async::generic release sync_restrict::shared::cta cluster", "").since("8.6");
    proxy.form("async::generic release sync_restrict::shared::cluster::read cta|cluster", "").since("90 9.4");
    proxy.form("alias acquire|release sys", "").since("90 9.4");
    proxy.form("fabric::fabric|fabric::generic|generic::fabric alias acquire|release sys", "").since("100 9.3");

    let mut membar = table.family("membar", Barrier, Ordered, "The older name of fence.sc.");
    membar.form("cta|gl|sys", "").form("^proxy alias", "").since("60 7.5");
}

fn mbarriers(table: &mut Table) {
    const TO_MANY: &str = "[shared::cluster] multicast::cluster::32b";
    let mut init =
        table.family("mbarrier.init", Barrier, Ordered, "Sets up an mbarrier for this many arrivals a phase.");
    init.since("80 7.0").form("[$cta] b64", "[mbar], count:u32(1..1048575)");
    init.form("layout::v0|layout::v1 [$cta] b64", "[mbar], count:u32(1..1048575)").since("90 9.3");
    let mut layout = table.family("mbarrier.check_layout", Barrier, Ordered, "Tests which layout an mbarrier has.");
    layout.since("90 9.3").form("layout::v0|layout::v1 [$cta] b64", "=p:pred, [mbar]");
    let mut inval =
        table.family("mbarrier.inval", Barrier, Ordered, "Ends an mbarrier, so that its memory can be reused.");
    inval.since("80 7.0").form("[$cta] b64", "[mbar]");
    for (name, help) in [
        ("mbarrier.expect_tx", "Makes the current phase wait for this many more bytes."),
        ("mbarrier.complete_tx", "Counts this many bytes as arrived."),
    ] {
        let mut rows = table.family(name, Barrier, Ordered, help);
        rows.since("90 8.0").together("relaxed", "cta|cluster");
        rows.form("[relaxed] [cta|cluster] [$shared] b64", "[mbar], bytes:u32");
        rows.form(format!("[relaxed] [cta|cluster] {TO_MANY} b64"), "[mbar], bytes:u32, blocks:b32(0..4294967295)");
    }
    for (name, help) in [
        ("mbarrier.arrive", "Arrives at an mbarrier; with .expect_tx it first adds bytes to wait for."),
        ("mbarrier.arrive_drop", "Arrives at an mbarrier, and leaves it for the phases to come."),
    ] {
        let mut rows = table.family(name, Barrier, Ordered, help);
        rows.since("80 7.0").together("release|relaxed", "cta|cluster").gate("cta|cluster|shared::cluster", "8.0");
        rows.gate("relaxed", "90 8.6").gate("expect_tx", "90 8.0");
        let discarded = if name == "mbarrier.arrive" { "=state:b64 sink! since=7.1" } else { "=state:b64 sink!" };
        for (state, spaces) in [("=state:b64", "$cta"), (discarded, "$shared")] {
            let order = "[release|relaxed] [cta|cluster]";
            rows.form(
                format!("{order} [{spaces}] b64"),
                format!("{state}, [mbar], count:u32(1..1048575) opt since=90/7.8"),
            );
            rows.form(format!("^expect_tx {order} [{spaces}] b64"), format!("{state}, [mbar], bytes:u32"));
            rows.form("noComplete [release] [cta] [$cta] b64", format!("{state}, [mbar], count:u32(1..1048575)"));
        }
        for (variant, amount) in [("", "count:u32(1..1048575) opt"), ("^expect_tx", "bytes:u32")] {
            rows.form(
                format!("{variant} [release|relaxed] [cta|cluster] {TO_MANY} b64"),
                format!("=state:b64 sink!, [mbar], {amount}, blocks:b32(0..4294967295)"),
            );
        }
    }
    for (name, gate, hint, help) in [
        ("mbarrier.test_wait", "80 7.0", "", "Tests whether a phase of an mbarrier is complete."),
        ("mbarrier.try_wait", "90 7.8", ", time:u32 opt", "Waits a while for a phase of an mbarrier to complete."),
    ] {
        let mut rows = table.family(name, Barrier, Ordered, help);
        rows.since(gate)
            .together("acquire|relaxed", "cta|cluster")
            .gate("cta|cluster", "8.0")
            .gate("relaxed", "90 8.6");
        rows.form("[acquire|relaxed] [cta|cluster] [$cta] b64", format!("=done:pred, [mbar], state:b64{hint}"));
        rows.form(
            "^parity [acquire|relaxed] [cta|cluster] [$cta] b64",
            format!("=done:pred, [mbar], parity:u32(0..1){hint}"),
        );
        rows.since("7.1");
        for (variant, phase) in [("", "state:b64"), ("^parity", "parity:u32(0..1)")] {
            rows.form(
                format!("{variant} phase_type::primary [acquire|relaxed] [cta|cluster] [$cta] b64"),
                format!("=done:pred pair, =report:b8 opt, [mbar], {phase}{hint}"),
            );
            rows.since("90 9.3");
        }
        rows.form(
            "^parity phase_type::conditional [acquire|relaxed] [cta|cluster] [$cta] b64",
            format!("=done:pred, [mbar], parity:u32(0..1){hint}"),
        );
        rows.since("90 9.3");
    }
    let mut pending = table.family("mbarrier.pending_count", Alu, Pure, "Reads the pending arrivals out of a state.");
    pending.since("80 7.0").form("[layout::v0] b64", "=count:u32, state:b64").gate("layout::v0", "90 9.3");
}
