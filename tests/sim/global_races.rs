//! Races in global memory, scopes and volatile accesses.

use oxiptx::SmVersion;
use oxiptx::sim::FaultKind::{Deadlock, Race};

use crate::Kernel;

const CELLS: &str = ".global .align 128 .u32 data[256]; .global .u32 flag;";

fn grid(blocks: u32, threads: u32, body: &str) -> Kernel {
    Kernel::with_items(CELLS, [blocks, threads], body)
}

/// Block `from` passes a value to the other of two.
fn message(from: u32, signal: &str, wait: &str, after: &str) -> Kernel {
    let body = format!(
        "setp.ne.u32 %p0, %block, {from}; @%p0 bra wait; st.global.u32 [data], 5; {signal} ret;
        wait: {wait} setp.eq.u32 %p1, %r0, 0; @%p1 bra wait; {after}
        ld.global.u32 %v, [data];"
    );
    grid(2, 1, &body)
}

#[test]
fn blocks_race_whichever_runs_first_and_the_fault_is_the_same_on_any_threads() {
    for (reader, writer) in [(3, 90), (90, 3)] {
        let body = format!(
            "setp.eq.u32 %p0, %block, {reader}; setp.eq.u32 %p1, %block, {writer};
            @%p1 st.global.u32 [data+8], 7;
            @%p0 ld.global.u32 %v, [data+8];"
        );
        let [one, many] = [1, 4].map(|threads| {
            grid(100, 1, &body).with(|it| it.options.threads = threads).fails(Race, "of block [3, 0, 0]")
        });
        assert_eq!(
            (one.line + one.other_line.unwrap(), one.block, one.buffer.as_deref()),
            (5, [90, 0, 0], Some("data"))
        );
        assert_eq!(one, many);
    }
}

#[test]
fn overwriting_what_was_read_before_an_unfenced_flag_is_only_a_warning() {
    let body = "setp.ne.u32 %p0, %block, 0; @%p0 bra wait;
        ld.global.u32 %v, [data]; add.u32 %v, %v, 1; st.relaxed.gpu.global.u32 [flag], %v; ret;
        wait: ld.relaxed.gpu.global.u32 %r0, [flag]; setp.eq.u32 %p1, %r0, 0; @%p1 bra wait; st.global.u32 [data], 5;";
    grid(2, 1, body).warns("a GPU keeps the order");
    grid(2, 1, body).without("@%p1 bra wait;").fails(Race, "reads at line");
}

#[test]
fn threads_of_a_block_need_a_barrier_as_in_shared_memory() {
    for (partner, barrier) in [(1, "bar.warp.sync -1;"), (32, "bar.sync 0;")] {
        let body = format!(
            "mov.u64 %rd0, data; mad.wide.u32 %rd1, %t, 4, %rd0; st.global.u32 [%rd1], %t; {barrier}
            xor.b32 %r0, %t, {partner}; mad.wide.u32 %rd1, %r0, 4, %rd0; ld.global.u32 %v, [%rd1];"
        );
        grid(1, 64, &body).gives(|t| t ^ partner);
        grid(1, 64, &body).without(barrier).fails(Race, if partner == 1 { "__syncwarp" } else { "no barrier" });
    }
}

/// Each thread of three blocks makes two accesses, as a table says. Only those of one thread are ordered.
#[test]
fn a_race_is_found_if_and_only_if_two_threads_share_a_byte_that_one_writes() {
    let (mut rng, mut races) = (fastrand::Rng::with_seed(14), 0);
    for _ in 0..300 {
        let (mut body, mut accesses) =
            (String::from("mad.lo.u32 %r9, %block, 40, %t; mov.u64 %rd0, data;"), Vec::new());
        for turn in 0..2 {
            let (size, stores, stride) = (1 << rng.u32(..3), rng.bool(), [0, 1, 1, 1, 2][rng.usize(..5)]);
            let (first, count, start, shift) =
                (rng.u32(..120), rng.u32(1..40), rng.u32(..24), [0, 0, 0, 0, 2][rng.usize(..5)]);
            let access = if stores { "st.global.u# [%rd1], %r2" } else { "ld.global.u# %r3, [%rd1]" };
            body += &format!(
                "sub.u32 %r0, %r9, {first}; setp.lt.u32 %p0, %r0, {count}; shr.u32 %r0, %r0, {shift};
                mad.lo.u32 %r0, %r0, {stride}, {start}; mad.wide.u32 %rd1, %r0, {size}, %rd0;
                mad.lo.u32 %r2, %r9, 0x02020202, {}; @%p0 {};",
                0x0101_0101 * (turn + 1),
                access.replace('#', &(8 * size).to_string())
            );
            accesses.extend((first..(first + count).min(120)).map(|thread| {
                let at = (((thread - first) >> shift) * stride + start) * size;
                (thread, at..at + size, stores)
            }));
        }
        let has_race = accesses
            .iter()
            .any(|a| accesses.iter().any(|b| a.0 != b.0 && a.2 && a.1.start < b.1.end && b.1.start < a.1.end));
        assert_eq!(grid(3, 40, &body).run().fault.map(|fault| fault.kind), has_race.then_some(Race), "{body}");
        races += u32::from(has_race);
    }
    assert!((60..240).contains(&races), "{races}");
}

#[test]
fn equal_stores_are_harmless_but_do_not_hide_a_race() {
    let kernel = grid(50, 64, "st.global.u32 [data], 9; ld.global.u32 %v, [data];");
    kernel.with(|it| it.options.threads = 4).gives(|_| 9);
    grid(50, 64, "setp.lt.u32 %p0, %block, 49; @%p0 st.global.u32 [data], 9; @!%p0 ld.global.u32 %v, [data];")
        .fault(Race);
}

#[test]
fn a_flag_needs_a_release_and_an_acquire_whose_scopes_reach_the_other_block() {
    for from in [0, 1] {
        let fenced = message(
            from,
            "membar.gl; st.volatile.global.u32 [flag], 1;",
            "ld.volatile.global.u32 %r0, [flag];",
            "fence.acq_rel.gpu;",
        );
        fenced.is_quiet();
        fenced.without("membar.gl;").fails(Race, "before its store");
        fenced.without("fence.acq_rel.gpu;").fails(Race, "make it `.acquire`");
        fenced.replacing("membar.gl", "membar.cta").fails(Race, "the scope at line 1 is narrower");
        fenced.replacing("acq_rel.gpu", "acq_rel.cta").fault(Race);

        let paired =
            message(from, "st.release.gpu.global.u32 [flag], 1;", "ld.acquire.gpu.global.u32 %r0, [flag];", "");
        paired.is_quiet();
        paired.replacing("release.gpu", "relaxed.gpu").fault(Race);
        paired.replacing("acquire.gpu", "acquire.cluster").fails(Race, "the scope of one");
        paired.replacing("acquire.gpu", "acquire.cluster").with(|it| it.launch.cluster = Some([2, 1, 1])).is_quiet();
    }
}

#[test]
fn what_a_block_knows_is_passed_along_a_chain() {
    let body = "setp.ne.u32 %p0, %t, 0; @%p0 bra rest;
        wait: ld.acquire.gpu.global.u32 %r0, [flag]; setp.ne.u32 %p1, %r0, %block; @%p1 bra wait;
        rest: bar.sync 0; setp.eq.u32 %p1, %block, 0; mov.u64 %rd0, data; mad.wide.u32 %rd0, %t, 4, %rd0;
        @%p1 st.global.u32 [%rd0], %t; ld.global.u32 %v, [%rd0]; bar.sync 1;
        add.u32 %r0, %block, 1; @!%p0 st.release.gpu.global.u32 [flag], %r0;";
    grid(300, 64, body).gives(|t| t % 64);
    grid(300, 64, body).without("bar.sync 1;").fault(Race);
}

#[test]
fn the_last_block_may_read_all_and_reset_the_counter_but_must_wait_for_every_reader() {
    let body = "ld.global.u32 %r5, [data]; setp.eq.u32 %p2, %block, 99; @!%p2 membar.gl;
        atom.global.add.u32 %r0, [flag], 1; setp.ne.u32 %p0, %r0, 19; @%p0 ret;
        membar.gl; st.global.u32 [data], 1; st.global.u32 [flag], 0;";
    grid(20, 1, body).is_quiet();
    grid(20, 1, body).replacing("%block, 99", "%block, 11").fails(Race, "of block [11, 0, 0] reads");
}

#[test]
fn atomics_race_with_plain_accesses_and_beyond_their_scope() {
    let kernel = grid(4, 32, "atom.global.add.u32 %r0, [data], 1;");
    kernel.is_quiet();
    kernel.replacing("atom.global", "atom.cta.global").fails(Race, "the scope of one");
    kernel
        .replacing("1;\nst", "1; bar.sync 0; setp.eq.u32 %p0, %block, 3; @%p0 ld.global.u32 %v, [data];\nst")
        .fault(Race);
}

#[test]
fn the_first_guess_of_a_compare_and_swap_loop_may_be_a_plain_load() {
    for (space, cell, blocks) in [("global", "data", 4), ("shared", "tile", 1)] {
        let body = format!(
            "st.shared.u32 [%slot], 0; bar.sync 0; ld.{space}.u32 %r0, [{cell}];
            again: mov.u32 %r1, %r0; add.u32 %r2, %r1, 1; atom.{space}.cas.b32 %r0, [{cell}], %r1, %r2;
            setp.ne.u32 %p0, %r0, %r1; @%p0 bra again;"
        );
        grid(blocks, 64, &body).is_quiet();
    }
    let callee = ".func (.param .b32 old) swap(.param .b32 expected) { .reg .b32 %a, %b; ld.param.b32 %a, [expected];
        add.u32 %b, %a, 1; atom.global.cas.b32 %a, [data], %a, %b; st.param.b32 [old], %a; ret; }";
    let body = "ld.global.u32 %r0, [data]; again: mov.u32 %r1, %r0;
        { .param .b32 expected, old; st.param.b32 [expected], %r1; call (old), swap, (expected); ld.param.b32 %r0, [old]; }
        setp.ne.u32 %p0, %r0, %r1; @%p0 bra again;";
    Kernel::with_items(&format!("{CELLS} {callee}"), [4, 32], body).is_quiet();
}

#[test]
fn a_read_is_remembered_however_the_later_store_got_its_pointer() {
    for way in [
        "cvta.global.u64 %rd1, %rd0;",
        "mov.b64 {%r1, %r2}, %rd0; mov.b64 %rd1, {%r1, %r2};",
        "st.shared.u64 [tile], %rd0; ld.shared.u64 %rd1, [tile];",
        "selp.b64 %rd1, %out, %rd0, %p0;",
    ] {
        let body = format!(
            "mov.u64 %rd0, data; setp.eq.u32 %p0, %block, 0; {way} @%p0 ld.global.u32 %v, [data]; @!%p0 st.global.u32 [%rd1], 7;"
        );
        grid(2, 1, &body).with(|it| it.options.threads = 1).fails(Race, "`data`");
    }
}

#[test]
fn volatile_data_gets_a_warning_and_a_volatile_flag_does_not() {
    for (space, address) in [("shared", "mov.u64 %rd0, tile;"), ("global", "mov.u64 %rd0, data;")] {
        let body = format!(
            "{address} mad.wide.u32 %rd1, %t, 4, %rd0; st.volatile.{space}.u32 [%rd1], %t; bar.warp.sync -1;
            xor.b64 %rd1, %rd1, 4; ld.volatile.{space}.u32 %v, [%rd1];"
        );
        grid(1, 32, &body).is_quiet();
        grid(1, 32, &body).without("bar.warp.sync -1;").warns("volatile accesses order nothing");
    }
    let flag = message(1, "membar.gl; st.volatile.global.u32 [flag], 1;", "ld.volatile.global.u32 %r0, [flag];", "");
    let flag = flag
        .replacing("st.global.u32 [data]", "st.volatile.global.u32 [data]")
        .replacing("ld.global", "ld.volatile.global");
    flag.is_quiet();
    flag.without("membar.gl;").warns("volatile");
}

#[test]
fn a_bulk_copy_needs_a_proxy_fence_for_global_data_and_a_whole_wait_for_its_own() {
    let load = "mbarrier.init.shared.b64 [tile+512], 1; st.global.v4.u32 [data], {1, 2, 3, 4}; fence.proxy.async;
        mbarrier.arrive.expect_tx.shared.b64 _, [tile+512], 16;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [data], 16, [tile+512];
        wait: mbarrier.try_wait.parity.shared.b64 %p0, [tile+512], 0; @!%p0 bra wait; ld.shared.u32 %v, [tile+4];";
    grid(1, 1, load).gives(|_| 2);
    grid(1, 1, load).replacing("proxy.async", "proxy.async.shared::cta").fails(Race, "fence.proxy.async");

    let store = "st.shared.v4.u32 [tile], {1, 2, 3, 4}; fence.proxy.async;
        cp.async.bulk.global.shared::cta.bulk_group [data], [tile], 16; cp.async.bulk.commit_group;
        cp.async.bulk.wait_group 0; ld.global.u32 %v, [data+8];";
    grid(1, 1, store).gives(|_| 3);
    grid(1, 1, store).replacing("wait_group", "wait_group.read").fails(Race, "without `.read`");
}

#[test]
fn a_load_that_is_not_coherent_is_warned_of_after_a_write() {
    grid(1, 1, "ld.global.nc.u32 %v, [data]; st.global.u32 [data], 1;").is_quiet();
    grid(1, 1, "st.global.u32 [data], 1; ld.global.nc.u32 %v, [data];").warns("`.nc`");
}

#[test]
fn an_arrival_in_another_block_needs_the_scope_of_the_cluster() {
    let body = "mbarrier.init.shared.b64 [tile+512], 1; barrier.cluster.arrive; barrier.cluster.wait;
        xor.b32 %r0, %block, 1; mapa.shared::cluster.u32 %r1, %s, %r0; st.shared::cluster.u32 [%r1], %block;
        mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r1+512];
        wait: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p0, [tile+512], 0; @!%p0 bra wait;
        ld.shared.u32 %v, [tile];";
    let kernel = grid(2, 1, body).with(|it| it.launch.cluster = Some([2, 1, 1]));
    kernel.is_quiet();
    kernel.without(".release.cluster").warns("`.release.cluster`");
}

#[test]
fn a_grid_barrier_needs_a_card_that_holds_all_blocks() {
    let barrier = |blocks: u32| {
        let body = format!(
            "setp.ne.u32 %p0, %t, 0; @%p0 ret; red.global.add.u32 [flag], 1;
            spin: ld.volatile.global.u32 %r0, [flag]; setp.lt.u32 %p1, %r0, {blocks}; @%p1 bra spin;"
        );
        grid(blocks, 1024, &body).on("sm_75").with(|it| it.options.chip = Some(SmVersion::Sm75))
    };
    barrier(40).is_quiet();
    barrier(41).fails(Deadlock, "the T4 holds at most 40 of these 41 blocks");
    barrier(41).with(|it| it.options.chip = None).warns("at most 40");
}
