//! Races. Each correct kernel is also run without the instruction that makes it correct.

use oxiptx::sim::FaultKind::{DivergentBarrier, OutOfBounds, Race};

use crate::Kernel;

/// Every thread's word of `tile` starts as 0.
const CLEARED: &str = "st.shared.u32 [%slot], 0; barrier.sync 0;";

#[test]
fn a_race_is_found_whichever_access_runs_first() {
    for (reader, writer) in [(0, 63), (63, 0), (1, 2), (2, 1)] {
        let body = format!(
            "{CLEARED} setp.eq.u32 %p0, %t, {reader}; setp.eq.u32 %p1, %t, {writer};
            @%p1 st.shared.u32 [tile], 7;
            bar.sync 1; @%p0 ld.shared.u32 %v, [tile];"
        );
        let kernel = Kernel::new(64, &body);
        kernel.gives(|t| if t == reader { 7 } else { 0 });
        let fault = kernel.without("bar.sync 1;").fault(Race);
        assert_eq!((fault.line + fault.other_line.unwrap(), fault.buffer.as_deref()), (5, Some("tile")));
    }
}

#[test]
fn a_read_that_overtakes_the_first_write_is_a_race_and_not_an_uninitialised_read() {
    let kernel =
        Kernel::new(64, "st.shared.u32 [%slot], %t; bar.sync 0; xor.b32 %r0, %slot, 128; ld.shared.u32 %v, [%r0];");
    kernel.gives(|t| t ^ 32);
    kernel.without("bar.sync 0;").fault(Race);
}

#[test]
fn a_write_must_wait_for_every_reader_and_not_just_the_last() {
    let body = format!(
        "{CLEARED} ld.shared.u32 %v, [tile]; bar.sync 1; setp.lt.u32 %p0, %t, 32; @!%p0 bar.sync 2, 64;
        setp.eq.u32 %p0, %t, 95; @%p0 st.shared.u32 [tile], 1;"
    );
    Kernel::new(96, &body).gives(|_| 0);
    Kernel::new(96, &body).without("bar.sync 1;").fault(Race);
}

#[test]
fn a_warp_barrier_orders_only_its_members() {
    let body = |partner: u32| {
        format!(
            "{CLEARED} st.shared.u32 [%slot], %t; and.b32 %r0, %t, 16; shl.b32 %r0, 0xffff, %r0; bar.warp.sync %r0;
            xor.b32 %r1, %slot, {}; ld.shared.u32 %v, [%r1];",
            4 * partner
        )
    };
    Kernel::new(32, &body(1)).gives(|t| t ^ 1);
    Kernel::new(32, &body(16)).fault(Race);
}

#[test]
fn equal_stores_and_neighbouring_bytes_do_not_race() {
    Kernel::new(96, "st.shared.u32 [tile], 9; ld.shared.u32 %v, [tile];").gives(|_| 9);
    Kernel::new(96, "st.shared.u32 [tile], %t;").fault(Race);
    Kernel::new(96, "add.u32 %r0, %s, %t; st.shared.u8 [%r0], %t; ld.shared.u8 %v, [%r0];").gives(|t| t);
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let kernel =
        Kernel::new(64, &format!("{CLEARED} red.shared.add.u32 [tile], %t; bar.sync 1; ld.shared.u32 %v, [tile];"));
    kernel.gives(|_| 2016);
    kernel.without("bar.sync 1;").fault(Race);
}

#[test]
fn a_flag_orders_data_through_release_and_acquire_or_through_fences() {
    for (signal, wait, needed) in [
        ("st.release.cta.shared.u32 [tile], 1;", "ld.acquire.cta.shared.u32 %r0, [tile];", None),
        (
            "fence.acq_rel.cta; st.volatile.shared.u32 [tile], 1;",
            "ld.volatile.shared.u32 %r0, [tile];",
            Some("fence.acq_rel.cta;"),
        ),
        ("fence.acq_rel.cta; red.shared.add.u32 [tile], 1;", "atom.shared.or.b32 %r0, [tile], 0;", Some("membar.cta;")),
    ] {
        let after = if needed.is_some() { "membar.cta;" } else { "" };
        let body = format!(
            "{CLEARED} setp.eq.u32 %p0, %t, 40; @!%p0 bra wait; st.shared.u32 [tile+4], 5; {signal}
            wait: {wait} setp.eq.u32 %p1, %r0, 0; @%p1 bra wait; {after} ld.shared.u32 %v, [tile+4];"
        );
        Kernel::new(64, &body).gives(|_| 5);
        needed.into_iter().for_each(|piece| _ = Kernel::new(64, &body).without(piece).fault(Race));
    }
}

#[test]
fn a_lock_among_the_lanes_of_a_warp_ends_and_protects() {
    let body = format!(
        "{CLEARED} lock: atom.acquire.cta.shared.cas.b32 %r0, [tile], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra lock;
        ld.shared.u32 %r1, [tile+4]; add.u32 %r1, %r1, 1; st.shared.u32 [tile+4], %r1;
        atom.release.cta.shared.exch.b32 %r0, [tile], 0; barrier.sync 1; ld.shared.u32 %v, [tile+4];"
    );
    Kernel::new(64, &body).gives(|_| 64);
    Kernel::new(64, &body).without(".release").fault(Race);
}

#[test]
fn copies_land_group_by_group_and_no_sooner_than_their_wait() {
    let body = |read: u32| {
        format!(
            "{CLEARED} add.u32 %r0, %t, 0x100; st.global.u32 [%mine], %r0;
            cp.async.ca.shared.global [%slot], [%mine], 4, 1; cp.async.commit_group;
            cp.async.ca.shared.global [%slot+512], [%mine], 4; cp.async.commit_group;
            cp.async.wait_group 1; ld.shared.u32 %v, [%slot+{read}];"
        )
    };
    Kernel::new(32, &body(0)).gives(|t| t);
    let fault = Kernel::new(32, &body(512)).fault(Race);
    assert_eq!((fault.line, fault.other_line), (4, Some(3)));
    Kernel::new(32, &body(0)).without("cp.async.wait_group 1;").with(|it| it.options.checks = false).gives(|_| 0);
}

#[test]
fn an_mbarrier_tracks_copies_for_other_threads() {
    let body =
        "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [tile+512], 64; st.global.u32 [%mine], %t; bar.sync 0;
        cp.async.ca.shared.global [%slot], [%mine], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [tile+512];
        wait: mbarrier.try_wait.parity.shared.b64 %p1, [tile+512], 0; @!%p1 bra wait;
        xor.b32 %r0, %slot, 128; ld.shared.u32 %v, [%r0];";
    Kernel::new(64, body).gives(|t| t ^ 32);
    Kernel::new(64, body).without("@!%p1 bra wait;").run().fault.expect("a fault");
    Kernel::new(64, body).without("bar.sync 0;").fault(Race);
}

#[test]
fn blocks_of_a_cluster_share_their_memory_between_barriers() {
    let (first, last) = ("barrier.cluster.wait.acquire;", "barrier.cluster.arrive; barrier.cluster.wait;");
    let body = format!(
        "st.shared.u32 [%slot], %block; barrier.cluster.arrive.release; {first}
        mov.u32 %r0, %cluster_ctarank; xor.b32 %r0, %r0, 1; mapa.shared::cluster.u32 %r0, %slot, %r0;
        ld.shared::cluster.u32 %v, [%r0]; {last}"
    );
    let kernel = Kernel::with_items("", [4, 32], &body).with(|it| it.launch.cluster = Some([2, 1, 1]));
    kernel.gives(|thread| (thread / 32) ^ 1);
    assert!(kernel.without(first).run().fault.is_some());
    assert!(kernel.without(last).fault(OutOfBounds).message.contains("has ended"));
}

/// Two blocks, of which `%p0` holds in the one of rank `visitor`. `%r0` is the thread's word of the other's `tile`.
fn pair(visitor: u32, body: &str) -> Kernel {
    let body = format!(
        "mov.u32 %r0, %cluster_ctarank; setp.eq.u32 %p0, %r0, {visitor}; xor.b32 %r0, %r0, 1; \
         mapa.shared::cluster.u32 %r0, %slot, %r0; st.shared.u32 [%slot], 7; {body}"
    );
    Kernel::with_items("", [2, 32], &body).with(|it| it.launch.cluster = Some([2, 1, 1]))
}

#[test]
fn a_block_must_outlast_its_visitors_whichever_runs_first() {
    let (meet, relaxed) =
        ("barrier.cluster.arrive; barrier.cluster.wait;", "barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
    for visitor in [0, 1] {
        let kernel = |last: &str| pair(visitor, &format!("{meet} @%p0 ld.shared::cluster.u32 %v, [%r0]; {last}"));
        kernel(meet).gives(|t| if t / 32 == visitor { 7 } else { 0 });
        kernel(relaxed).gives(|t| if t / 32 == visitor { 7 } else { 0 });
        let fault = kernel("").run().fault.unwrap();
        assert!(fault.block[0] == visitor && fault.message.contains("ended"), "{fault}");
    }
}

#[test]
fn a_relaxed_barrier_orders_memory_only_with_a_fence() {
    let fence = "fence.acq_rel.cluster;";
    let body = format!(
        "{fence} barrier.cluster.arrive.relaxed; barrier.cluster.wait;
        ld.shared::cluster.u32 %v, [%r0]; barrier.cluster.arrive; barrier.cluster.wait;"
    );
    pair(0, &body).gives(|_| 7);
    assert!(pair(0, &body).without(fence).fault(Race).message.contains("the arrival at line 1 is `.relaxed`"));

    let (release, acquire) = ("fence.release.cta;", "fence.acquire.cta;");
    let body = format!(
        "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [tile+512], 64; bar.sync 0; st.shared.u32 [%slot], %t;
        {release} mbarrier.arrive.relaxed.cta.shared.b64 _, [tile+512];
        again: mbarrier.try_wait.parity.relaxed.cta.shared.b64 %p1, [tile+512], 0; @!%p1 bra again; {acquire}
        xor.b32 %r0, %slot, 128; ld.shared.u32 %v, [%r0];"
    );
    let kernel = Kernel::new(64, &body);
    kernel.gives(|t| t ^ 32);
    for lacking in [kernel.without(release), kernel.replacing(release, acquire)] {
        assert!(lacking.fault(Race).message.contains("the arrival at line 2 is `.relaxed`"));
    }
    for lacking in [kernel.without(acquire), kernel.replacing(acquire, release)] {
        assert!(lacking.fault(Race).message.contains("the wait at line 3 is `.relaxed`"));
    }
}

#[test]
fn an_aligned_barrier_must_be_one_instruction() {
    let kernel = |split: u32, barrier: &str| {
        let body = format!(
            "setp.lt.u32 %p0, %t, {split}; @%p0 bra low; {barrier}; bra joined;
            low: {barrier}; joined: {barrier};"
        );
        Kernel::new(64, &body)
    };
    let fault = kernel(16, "bar.sync 0").fault(DivergentBarrier);
    assert_eq!(fault.line + fault.other_line.unwrap(), 3);
    assert!(kernel(32, "bar.sync 0").warning().unwrap().contains("leaves that undefined"));
    for (split, barrier) in [(64, "bar.sync 0"), (16, "barrier.sync 0"), (32, "barrier.sync 0"), (32, "bar.sync 1, 64")]
    {
        assert_eq!(kernel(split, barrier).warning(), None, "{barrier}");
    }
}
