//! What the driver and the hardware's scheduler provide: `malloc`, `grid.sync()` and cluster launch control.

use oxiptx::sim::FaultKind::{OutOfBounds, Uninitialized};

use crate::Kernel;

fn with_heap(body: &str) -> Kernel {
    let items = ".extern .func (.param .b64 r) malloc(.param .b64 n); .extern .func free(.param .b64 p);";
    let malloc = "{ .param .b64 n, r; st.param.b64 [n], 40; call (r), malloc, (n); ld.param.b64 %rd0, [r]; }";
    let free = "{ .param .b64 p; st.param.b64 [p], %rd0; call free, (p); }";
    Kernel::with_items(items, [3, 32], &format!("{malloc} {}", body.replace("FREE", free)))
}

#[test]
fn malloc_gives_each_thread_bytes_of_its_own_until_they_are_freed() {
    with_heap("st.u32 [%rd0+36], %t; ld.u32 %v, [%rd0+36]; FREE").gives(|t| t % 32);
    with_heap("st.u32 [%rd0+40], %t;").fails(OutOfBounds, "byte 40 of `malloc`, which has 40 bytes");
    with_heap("FREE st.u32 [%rd0], %t;").fails(OutOfBounds, "has been freed");
    with_heap("FREE FREE").fails(OutOfBounds, "free already");
    with_heap("ld.u32 %v, [%rd0]; add.u32 %v, %v, 1;").fault(Uninitialized);
    // Two of these fill the heap.
    with_heap("setp.eq.u64 %p0, %rd0, 0; selp.u32 %v, 1, 0, %p0;")
        .replacing("[n], 40", "[n], 4194304")
        .gives(|t| (t >= 2).into());
}

#[test]
fn the_environment_registers_lead_to_a_barrier_for_the_grid() {
    let body = "mov.b32 %r0, %envreg1; mov.b32 %r1, %envreg2; mov.b64 %rd0, {%r1, %r0}; add.u32 %r2, %block, 10;
        mov.u64 %rd1, cells; mad.wide.u32 %rd2, %block, 4, %rd1; st.global.u32 [%rd2], %r2;
        red.release.gpu.add.u32 [%rd0+4], 1;
        spin: ld.acquire.gpu.u32 %r3, [%rd0+4]; setp.lt.u32 %p0, %r3, 4; @%p0 bra spin;
        xor.b64 %rd2, %rd2, 12; ld.global.u32 %v, [%rd2];";
    Kernel::with_items(".global .align 16 .u32 cells[4];", [4, 1], body).gives(|block| 13 - block);
}

#[test]
fn a_cluster_takes_over_the_work_of_others_and_each_tile_is_done_once() {
    let body = ".reg .b128 %q; mov.u32 %r9, %cluster_ctarank; setp.eq.u32 %p0, %r9, 0; mov.u32 %r0, %block; mov.u32 %r1, 0;
        mbarrier.init.shared.b64 [tile+16], 1;
        again: mad.wide.u32 %rd0, %r0, 4, %out; add.u32 %r2, %block, 100; red.global.add.u32 [%rd0], %r2;
        mbarrier.arrive.expect_tx.shared.b64 _, [tile+16], 16; barrier.cluster.arrive; barrier.cluster.wait;
        @%p0 clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [tile], [tile+16];
        wait: mbarrier.try_wait.parity.shared.b64 %p1, [tile+16], %r1; @!%p1 bra wait; xor.b32 %r1, %r1, 1;
        ld.shared.b128 %q, [tile]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p2, %q;
        @%p2 clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %r0, %q; add.u32 %r0, %r0, %r9; @%p2 bra again; ret;";
    let kernel = Kernel::with_items("", [20, 1], body).on("sm_100a").with(|it| it.launch.cluster = Some([2, 1, 1]));
    kernel.gives(|block| 100 + block / 8 * 8 + block % 2);
    // What is not cancelled starts after all.
    kernel.replacing("mbarrier.arrive.expect_tx", "ret; mbarrier.arrive.expect_tx").gives(|block| 100 + block);
}
