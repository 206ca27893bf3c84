//! Barriers, fences and mbarriers.

use super::UNLISTED;
use crate::isa::Cost;
use crate::isa::notation::{Rows, families};

const WHICH: &str = "barrier:u32(0..15), threads:u32(0../32) opt";
const TO_MANY: &str = "[shared::cluster] multicast::cluster::32b";

families! {
    BAR "bar" [Barrier, Ordered, "9.7.13.1"]
        "Waits for the block's warps at a barrier; all lanes of a warp execute it together."
        with(|rows| block_barrier(rows, ""));
    BARRIER "barrier" [Barrier, Ordered, "9.7.13.1"] "Waits for the block's threads at a barrier."
        since("30 6.0").with(|rows| block_barrier(rows, "[aligned]"));
    BAR_WARP "bar.warp" [Barrier, Ordered, "9.7.13.2"] "Waits for the named lanes of this warp."
        cost(Cost::Light).since("30 6.0").form("sync", "members:u32");
    BARRIER_CLUSTER "barrier.cluster" [Barrier, Ordered, "9.7.13.3"] "Arrives at, or waits for, the cluster's barrier."
        since("90 7.8").gate("acquire|release|relaxed", "8.0").form("^arrive [release|relaxed] [aligned]", "")
        .form("^wait [acquire] [aligned]", "");
    FENCE "fence" [Barrier, Ordered, "9.7.13.4"] "Orders this thread's memory accesses, as others see them."
        implies("acq_rel").with(fence);
    FENCE_PROXY "fence.proxy" [Barrier, Ordered, "9.7.13.4"] "Orders accesses that reach memory by different paths."
        with(fence_proxy);
    MEMBAR "membar" [Barrier, Ordered, "9.7.13.4"] "The older name of fence.sc."
        implies("sc").form("cta|gl|sys", "").form("^proxy alias", "").since("60 7.5");
    MBARRIER_INIT "mbarrier.init" [Barrier, Ordered, "9.7.13.15.9"]
        "Sets up an mbarrier for this many arrivals a phase."
        since("80 7.0").form("[$cta] b64", "[mbar], count:u32(1..1048575)")
        .form("layout::v0|layout::v1 [$cta] b64", "[mbar], count:u32(1..1048575)").since("90 9.3");
    MBARRIER_CHECK_LAYOUT "mbarrier.check_layout" [Barrier, Ordered, UNLISTED] "Tests which layout an mbarrier has."
        since("90 9.3").form("layout::v0|layout::v1 [$cta] b64", "=p:pred, [mbar]");
    MBARRIER_INVAL "mbarrier.inval" [Barrier, Ordered, "9.7.13.15.10"]
        "Ends an mbarrier, so that its memory can be reused." since("80 7.0").form("[$cta] b64", "[mbar]");
    MBARRIER_EXPECT_TX "mbarrier.expect_tx" [Barrier, Ordered, "9.7.13.15.11"]
        "Makes the current phase wait for this many more bytes." implies("relaxed cta").with(transaction);
    MBARRIER_COMPLETE_TX "mbarrier.complete_tx" [Barrier, Ordered, "9.7.13.15.12"] "Counts this many bytes as arrived."
        implies("relaxed cta").with(transaction);
    MBARRIER_ARRIVE "mbarrier.arrive" [Barrier, Ordered, "9.7.13.15.13"]
        "Arrives at an mbarrier; with .expect_tx it first adds bytes to wait for."
        implies("release cta").with(arrival);
    MBARRIER_ARRIVE_DROP "mbarrier.arrive_drop" [Barrier, Ordered, "9.7.13.15.14"]
        "Arrives at an mbarrier, and leaves it for the phases to come." implies("release cta").with(arrival);
    MBARRIER_TEST_WAIT "mbarrier.test_wait" [Barrier, Ordered, "9.7.13.15.16"]
        "Tests whether a phase of an mbarrier is complete."
        implies("acquire cta").since("80 7.0").with(|rows| wait(rows, ""));
    MBARRIER_TRY_WAIT "mbarrier.try_wait" [Barrier, Ordered, "9.7.13.15.16"]
        "Waits a while for a phase of an mbarrier to complete."
        implies("acquire cta").since("90 7.8").with(|rows| wait(rows, ", time:u32 opt"));
    MBARRIER_PENDING_COUNT "mbarrier.pending_count" [Alu, Pure, "9.7.13.15.17"]
        "Reads the pending arrivals out of a state."
        since("80 7.0").form("[layout::v0] b64", "=count:u32, state:b64").gate("layout::v0", "90 9.3");
}

fn block_barrier(rows: &mut Rows, aligned: &str) {
    rows.gate("cta", "7.8");
    rows.form(format!("^[cta] sync {aligned}"), WHICH);
    rows.form(format!("^[cta] ^arrive {aligned}"), "barrier:u32(0..15), threads:u32(32../32)");
    rows.form(format!("^[cta] ^red popc {aligned} u32"), format!("=d, {WHICH}, c:pred"));
    rows.form(format!("^[cta] ^red and|or {aligned} pred"), format!("=p, {WHICH}, c:pred"));
}

fn fence(rows: &mut Rows) {
    rows.since("70 6.0").form("[sc|acq_rel|acquire|release] $scope", "").gate("acquire|release", "90 8.6");
    rows.form("acquire sync_restrict::shared::cluster cluster", "").since("8.6");
    rows.form("release sync_restrict::shared::cta cluster", "").since("8.6");
    rows.form("mbarrier_init release cluster", "").since("8.0");
    rows.form("alias sync_restrict::read release sys", "").since("90 9.5");
}

fn fence_proxy(rows: &mut Rows) {
    rows.form("alias", "").since("70 7.5").form("async [global|shared::cta|shared::cluster]", "").since("90 8.0");
    rows.form("tensormap::generic release $scope", "").since("90 8.3");
    rows.form("tensormap::generic acquire $scope", "[map], size(128) imm").since("90 8.3");
    rows.form("async::generic acquire sync_restrict::shared::cluster cluster", "").since("8.6");
    rows.form("async::generic release sync_restrict::shared::cta cluster", "").since("8.6");
    rows.form("async::generic release sync_restrict::shared::cluster::read cta|cluster", "").since("90 9.4");
    rows.form("alias acquire|release sys", "").since("90 9.4");
    rows.form("fabric::fabric|fabric::generic|generic::fabric alias acquire|release sys", "").since("100 9.3");
}

fn transaction(rows: &mut Rows) {
    rows.since("90 8.0").together("relaxed", "cta|cluster");
    rows.form("[relaxed] [cta|cluster] [$shared] b64", "[mbar], bytes:u32");
    rows.form(format!("[relaxed] [cta|cluster] {TO_MANY} b64"), "[mbar], bytes:u32, blocks:b32(0..4294967295)");
}

fn arrival(rows: &mut Rows) {
    rows.since("80 7.0").together("release|relaxed", "cta|cluster").gate("cta|cluster|shared::cluster", "8.0");
    rows.gate("relaxed", "90 8.6").gate("expect_tx", "90 8.0");
    let discarded = if rows.is(MBARRIER_ARRIVE) { "=state:b64 sink! since=7.1" } else { "=state:b64 sink!" };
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

fn wait(rows: &mut Rows, hint: &str) {
    rows.together("acquire|relaxed", "cta|cluster").gate("cta|cluster", "8.0").gate("relaxed", "90 8.6");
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
