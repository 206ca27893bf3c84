//! TMA, `wgmma` and `tcgen05`: their results, and that each needed wait is missed when it is taken out.

use oxiptx::ir::PtxType::{F16, F32};
use oxiptx::launch::{Buffer, TensorMap};
use oxiptx::layout::{Fragment, Matrix};
use oxiptx::sim::FaultKind::{OutOfBounds, Race, Trap};

use crate::Kernel;
use crate::matrices::{held, opcode, registers, small};

const WAIT_FOR_TILES: &str = "@!%p1 bra landing;";

/// The rows of the tensor: 128 of A, then 8 of B, each with 16 elements.
fn element(row: u32, k: u32) -> f64 {
    small(F16, [row, k], 0)
}

fn product([row, column]: [u32; 2]) -> f64 {
    (0..16).map(|k| element(row, k) * element(128 + column, k)).sum()
}

/// Four warps. Thread 0, in which `%p0` holds, has TMA bring the tensor to `%r60` with a 32-byte swizzle, and all
/// wait for it. `%rd1` and `%rd2` describe A and B, and `%rd3` points at the thread's 32 bytes of `out`.
fn with_tiles(shift: u32, body: &str) -> Kernel {
    let body = format!(
        ".shared .align 1024 .b8 tiles[4608]; mov.u32 %r60, tiles+{shift}; ld.param.u64 %rd0, [map];
        setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [tile], 1; @%p0 mbarrier.init.shared.b64 [tile+8], 1;
        bar.sync 0; @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [tile], 4352;
        @%p0 cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [%r60], [%rd0, {{0, 0}}], [tile];
        landing: mbarrier.try_wait.parity.shared.b64 %p1, [tile+0], 0; {WAIT_FOR_TILES}
        shr.u32 %r61, %r60, 4; cvt.u64.u32 %rd1, %r61; or.b64 %rd1, %rd1, 0xc000401000010000; add.u64 %rd2, %rd1, 256;
        mad.wide.u32 %rd3, %t, 32, %out; {body} ret;"
    );
    let tensor: Vec<f64> = (0..136 * 16).map(|at| element(at / 16, at % 16)).collect();
    let mut kernel = Kernel::new(128, &body);
    kernel.text = kernel.text.replace(".u64 out)", ".u64 out, .param .u64 map)");
    kernel.launch.buffers[0] = Buffer::zeros("out", F32, 8 * 128);
    let map = TensorMap::new("map", "tensor", &[16, 136], &[32], &[16, 136]).swizzle(32);
    kernel.launch = kernel.launch.buffer(Buffer::from_f64s("tensor", F16, &tensor)).tensor_map(map).arg("map");
    kernel
}

#[test]
fn tma_swizzles_by_the_absolute_address_and_warns_of_an_unaligned_tile() {
    let body = "mad.lo.u32 %r0, %t, 32, %r60; ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%r0];
        st.global.v4.b32 [%rd3], {%r0, %r1, %r2, %r3};";
    for (shift, warnings) in [(0, 0), (128, 1)] {
        let run = with_tiles(shift, body).run();
        let halves = Buffer::from_bytes("", F16, run.buffers[0].bytes.clone()).to_f64s();
        for (row, got) in (0..).zip(halves.chunks(16)) {
            let first = (row / 4 + shift / 128) % 2 * 8;
            assert_eq!(got[..8], (first..first + 8).map(|k| element(row, k)).collect::<Vec<_>>(), "row {row}");
        }
        assert_eq!((run.fault, run.warnings.len()), (None, warnings));
    }
    let hasty = with_tiles(0, body).without("mbarrier.try_wait.parity.shared.b64 %p1, [tile+0], 0;");
    let fault = hasty.without(WAIT_FOR_TILES).fault(Race);
    assert!(fault.line == 4 || fault.other_line == Some(4), "{fault}");
}

#[test]
fn tma_fills_and_drops_what_is_outside_the_tensor() {
    let wait = "cp.async.bulk.wait_group.read 0;";
    let body = format!(
        ".shared .align 128 .b8 box[64]; ld.param.u64 %rd0, [map]; mbarrier.init.shared.b64 [tile], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [tile], 64;
        cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [box], [%rd0, {{4, -1}}], [tile];
        landing: mbarrier.try_wait.parity.shared.b64 %p1, [tile], 0; @!%p1 bra landing;
        cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%rd0, {{0, 0}}], [box];
        cp.async.bulk.commit_group; {wait} st.shared.u32 [box], 0; ret;"
    );
    let mut kernel = Kernel::new(1, &body);
    kernel.text = kernel.text.replace(".u64 out)", ".u64 out, .param .u64 map)");
    kernel.launch.buffers[0] = Buffer::from_slice("out", &(0..16).collect::<Vec<u32>>());
    kernel.launch = kernel.launch.tensor_map(TensorMap::new("map", "out", &[6, 2], &[32], &[8, 2])).arg("map");
    assert_eq!(kernel.output(), [0, 1, 2, 3, 4, 5, 6, 7, 8 + 4, 9 + 5, 10, 11, 12, 13, 14, 15]);
    kernel.without(wait).fault(Race);
    let ending = kernel.without("st.shared.u32 [box], 0;");
    assert_eq!(ending.run().warnings, []);
    for hasty in [ending.without(wait), ending.without("cp.async.bulk.commit_group;")] {
        assert!(matches!(&hasty.run().warnings[..], [(_, text)] if text.starts_with("the block ends while this copy")));
    }
}

#[test]
fn a_bulk_copy_reaches_every_block_of_its_mask() {
    let body = "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [tile+512], 1;
        @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [tile+512], 128; barrier.cluster.arrive; barrier.cluster.wait;
        setp.eq.and.u32 %p0, %block, 1, %p0; mov.u64 %rd0, source;
        @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
            [%s], [%rd0], 128, [tile+512], 3;
        landing: mbarrier.try_wait.parity.shared.b64 %p1, [tile+512], 0; @!%p1 bra landing; ld.shared.u32 %v, [%slot];";
    let kernel = Kernel::with_items(".global .align 16 .u32 source[32] = {5, 6};", [2, 32], body);
    kernel.with(|it| it.launch.cluster = Some([2, 1, 1])).gives(|t| [5, 6].get(t as usize % 32).copied().unwrap_or(0));
}

#[test]
fn wgmma_multiplies_and_holds_its_operands_until_the_wait() {
    let (wgmma, wait) = ("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16", "wgmma.wait_group.sync.aligned 0;");
    let (sums, store) = (registers("%r", 0, 4), "st.global.v4.b32 [%rd3], {%r0, %r1, %r2, %r3};");
    let body = format!(
        "wgmma.fence.sync.aligned; {wgmma} {sums}, %rd1, %rd2, 0, 1, 1, 0, 0; {wgmma} {sums}, %rd1, %rd2, 1, 1, 1, 0, 0;
        wgmma.commit_group.sync.aligned; {wait} {store} @%p0 st.shared.u32 [%r60+4096], 1;"
    );
    let (kernel, fragment) = (with_tiles(0, &body), Fragment::of(opcode(wgmma), Matrix::Accumulator).unwrap());
    for (thread, got) in (0..).zip(kernel.output().chunks(8)) {
        assert_eq!(got[..4], held(fragment, F32, thread, |cell| 2.0 * product(cell) + 0.0), "thread {thread}");
    }
    assert!(kernel.without(wait).fault(Race).message.contains("accumulator"));
    assert!(kernel.without(wait).without(store).fault(Race).message.contains("may still be reading"));

    let fence = "wgmma.fence.sync.aligned;";
    assert_eq!(kernel.warning(), None);
    assert!(kernel.without(fence).warning().unwrap().contains("`wgmma.fence` before a warp's first"));
    assert_eq!(kernel.replacing(fence, &format!("{fence} mov.b32 %r2, 0;")).warning(), None);
    let scaled = kernel.replacing(fence, &format!("{fence} mul.f32 %r2, %r2, 2.0;"));
    assert!(scaled.warning().unwrap().contains("`wgmma.fence` between it and this"));
}

#[test]
fn a_bulk_copy_sees_plain_stores_only_through_a_proxy_fence() {
    let kernel = |before: &str, after: &str| {
        let body = format!(
            "setp.eq.u32 %p0, %t, 0; st.shared.u32 [%slot], %t; {before} bar.sync 0; {after}
            @%p0 cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], 256;
            cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ret;"
        );
        Kernel::new(64, &body)
    };
    kernel("fence.proxy.async;", "").gives(|t| t);
    kernel("", "@%p0 fence.proxy.async.shared::cta;").gives(|t| t);
    // None; by only one of the writers; by threads that do not copy; for another space; before a later store.
    for (before, after) in [
        ("", ""),
        ("@%p0 fence.proxy.async;", ""),
        ("", "@!%p0 fence.proxy.async;"),
        ("fence.proxy.async.global;", ""),
        ("fence.proxy.async; st.shared.u32 [%slot], 1;", ""),
    ] {
        let fault = kernel(before, after).fault(Race);
        assert!(fault.message.contains("put `fence.proxy.async` after the write"), "{fault}");
        assert_eq!((fault.line, fault.other_line), (2, Some(1)));
    }
    let copied = kernel("", "")
        .replacing("st.shared.u32 [%slot], %t;", "cp.async.ca.shared.global [%slot], [%mine], 4; cp.async.wait_all;");
    assert!(copied.warning().unwrap().contains("fence.proxy.async"));
}

#[test]
fn tcgen05_multiplies_into_tensor_memory() {
    let wait = "done: mbarrier.try_wait.parity.shared.b64 %p2, [tile+8], 0; @!%p2 bra done;";
    let (sums, quarter) = (registers("%r", 0, 8), "mad.lo.u32 %r62, %r63, 0x10000, %r62;");
    let free = "@%p3 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r62, 32;";
    let body = format!(
        "setp.lt.u32 %p3, %t, 32; @%p3 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile+16], 32;
        bar.sync 0; ld.shared.u32 %r62, [tile+16];
        @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r62], %rd1, %rd2, 0x08020010, 0;
        @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [tile+8];
        {wait} and.b32 %r63, %t, 96; {quarter}
        tcgen05.ld.sync.aligned.32x32b.x8.b32 {sums}, [%r62]; tcgen05.wait::ld.sync.aligned;
        st.global.v8.b32 [%rd3], {sums}; bar.sync 1; {free}"
    );
    let kernel = with_tiles(0, &body).on("sm_100a");
    let got: Vec<f64> = kernel.output().into_iter().map(|bits| f32::from_bits(bits).into()).collect();
    assert_eq!(got, (0..1024).map(|at| product([at / 8, at % 8])).collect::<Vec<_>>());
    assert!(kernel.without(wait).fault(Race).message.contains("of tensor memory"));
    assert!(kernel.without(quarter).fault(OutOfBounds).message.contains("this warp reaches only"));
    assert!(kernel.without(free).fault(Trap).message.starts_with("the block ends with 32 columns"));
    let unwaited = kernel.without("tcgen05.wait::ld.sync.aligned;");
    unwaited.warns("the ISA requires `tcgen05.wait::ld`");
    unwaited.replacing("st.global.v8", &format!("bar.sync 2; {free} st.global.v8")).fails(Race, "frees lane");
    assert!(kernel.without("bar.sync 1;").fault(OutOfBounds).message.contains("not allocated"));

    let fence = "tcgen05.fence::after_thread_sync;";
    let relaxed = kernel.replacing(wait, &format!("{} {fence}", wait.replace("parity", "parity.relaxed.cta")));
    assert_eq!((kernel.warning(), relaxed.warning()), (None, None));
    assert!(relaxed.without(fence).warning().unwrap().ends_with("put `tcgen05.fence::after_thread_sync` after it"));
}

#[test]
fn block_scales_come_from_the_lanes_that_the_selectors_name() {
    // A and B are all ones. Byte 1 of each lane's scale is 2 to the power of its place among four.
    let body = "mov.b32 %r6, 0; mov.b32 %r0, 0x38383838; and.b32 %r1, %t, 3; mad.lo.u32 %r1, %r1, 256, 0x7f00;
        mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e4m3.e4m3.f32.ue8m0
        {%r2, %r3, %r4, %r5}, {%r0, %r0, %r0, %r0}, {%r0, %r0}, {%r6, %r6, %r6, %r6}, %r1, {1, 1}, %r1, {1, 1};
        setp.lt.u32 %p0, %t, 16; selp.b32 %r2, %r2, %r4, %p0; cvt.rni.u32.f32 %v, %r2;";
    Kernel::new(32, body).on("sm_120a").gives(|t| if t < 16 { 32 * 4 * 2 } else { 32 * 8 * 2 });
}

/// A pair multiplies `m` rows by 16 columns so that an element is its row plus 256 times its column. Each thread gives
/// the eight cells of its lane from `column` on.
fn pair_product(m: u32, column: u32) -> Kernel {
    let (meet, rows) = ("barrier.cluster.arrive; barrier.cluster.wait;", m / 2);
    let body = format!(
        ".shared .align 128 .b8 a[4096]; .shared .align 128 .b8 b[4096]; .reg .f16 %h<2>;
        shr.u32 %r0, %t, 3; and.b32 %r1, %t, 7; mul.lo.u32 %r0, %r0, 256; mad.lo.u32 %r0, %r1, 16, %r0;
        mov.u32 %r10, a; mov.u32 %r11, b; add.u32 %r1, %r10, %r0; add.u32 %r2, %r11, %r0;
        mad.lo.u32 %r3, %block, {rows}, %t; cvt.rn.f16.u32 %h0, %r3; mov.b16 %h1, 0x5c00; mov.b32 %r3, {{%h0, %h1}};
        mad.lo.u32 %r4, %block, 8, %t; cvt.rn.f16.u32 %h1, %r4; mov.b16 %h0, 0x3c00; mov.b32 %r4, {{%h0, %h1}};
        st.shared.v4.b32 [%r1], {{%r3, 0, 0, 0}}; st.shared.v4.b32 [%r1+128], {{0, 0, 0, 0}};
        st.shared.v4.b32 [%r2], {{%r4, 0, 0, 0}}; st.shared.v4.b32 [%r2+128], {{0, 0, 0, 0}};
        setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [tile], 1; setp.lt.u32 %p3, %t, 32;
        @%p3 tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [tile+16], 32;
        fence.proxy.async; {meet} ld.shared.u32 %r62, [tile+16];
        bfe.u32 %r10, %r10, 4, 14; cvt.u64.u32 %rd1, %r10; or.b64 %rd1, %rd1, 0x401000080000;
        bfe.u32 %r11, %r11, 4, 14; cvt.u64.u32 %rd2, %r11; or.b64 %rd2, %rd2, 0x401000080000;
        setp.eq.and.u32 %p1, %block, 0, %p0; @%p1 tcgen05.mma.cta_group::2.kind::f16 [%r62], %rd1, %rd2, {}, 0;
        @%p1 tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [tile], 3;
        done: mbarrier.try_wait.parity.shared.b64 %p2, [tile], 0; @!%p2 bra done;
        and.b32 %r63, %t, 96; mad.lo.u32 %r63, %r63, 0x10000, %r62;
        tcgen05.ld.sync.aligned.32x32b.x8.b32 {cells}, [%r63+{column}]; tcgen05.wait::ld.sync.aligned;
        mad.lo.u32 %r9, %block, 128, %t; mad.wide.u32 %rd3, %r9, 32, %out; st.global.v8.b32 [%rd3], {cells};
        {meet} @%p3 tcgen05.dealloc.cta_group::2.sync.aligned.b32 %r62, 32; ret;",
        1 << 4 | 2 << 17 | (m / 16) << 24,
        cells = registers("%r", 0, 8),
    );
    Kernel::with_items("", [2, 128], &body).on("sm_100a").with(|it| {
        (it.launch.cluster, it.launch.buffers[0]) = (Some([2, 1, 1]), Buffer::zeros("out", F32, 8 * 256));
    })
}

#[test]
fn a_pair_shares_the_rows_of_a_and_the_columns_of_b() {
    let element = |row: u32, column: u32| ((row + 256 * column) as f32).to_bits();
    for first in [0, 8] {
        pair_product(256, first).gives(|at| element(at / 8, first + at % 8));
    }
    // With 64 rows in a block, the lanes from 64 on have the second half of the columns.
    pair_product(128, 0).gives(|at| element(at / 1024 * 64 + at / 8 % 64, at / 512 % 2 * 8 + at % 8));

    let kernel = pair_product(256, 0);
    let unordered = kernel.replacing("barrier.cluster.arrive;", "bar.sync 0; barrier.cluster.arrive.relaxed;");
    assert!(unordered.fault(Race).message.contains("of block [1, 0, 0]"));
    let alone = kernel.with(|it| it.launch.cluster = Some([1, 1, 1]));
    assert!(alone.fault(OutOfBounds).message.ends_with("rank 1, which the cluster does not have"));
}

#[test]
fn clearing_bit_24_of_an_address_names_the_even_block_of_a_pair() {
    let meet = "barrier.cluster.arrive; barrier.cluster.wait;";
    let body = format!(
        "st.shared.u32 [%slot], %block; {meet} and.b32 %r0, %slot, 0xfeffffff; ld.shared::cluster.u32 %v, [%r0];
        getctarank.shared::cluster.u32 %r1, %slot; mad.lo.u32 %v, %r1, 16, %v; {meet}"
    );
    let kernel = Kernel::with_items("", [4, 32], &body).with(|it| it.launch.cluster = Some([4, 1, 1]));
    kernel.gives(|t| t / 32 * 16 + t / 64 * 2);
}

#[test]
fn a_multicast_for_pairs_counts_its_bytes_in_the_block_that_the_mbarrier_names() {
    let meet = "barrier.cluster.arrive; barrier.cluster.wait;";
    let body = format!(
        ".shared .align 128 .b8 box[128]; ld.param.u64 %rd0, [map]; setp.eq.u32 %p0, %t, 0;
        @%p0 mbarrier.init.shared.b64 [tile], 1; {meet} and.b32 %r0, %s, 0xfeffffff; setp.eq.and.u32 %p1, %block, 1, %p0;
        @%p1 cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster.cta_group::2
            [box], [%rd0, {{0}}], [%r0], 10;
        and.b32 %r1, %block, 1; setp.eq.u32 %p2, %r1, 1; @%p2 bra met;
        @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [tile], 128;
        landing: mbarrier.try_wait.parity.shared.b64 %p3, [tile], 0; @!%p3 bra landing;
        met: {meet} mov.u32 %r2, box; mad.lo.u32 %r2, %t, 4, %r2; @%p2 ld.shared.u32 %v, [%r2];"
    );
    let mut kernel =
        Kernel::with_items("", [4, 32], &body).on("sm_100a").replacing(".u64 out)", ".u64 out, .param .u64 map)");
    let (tensor, map) = ((100..132).collect::<Vec<u32>>(), TensorMap::new("map", "tensor", &[32], &[], &[32]));
    kernel.launch = kernel.launch.buffer(Buffer::from_slice("tensor", &tensor)).tensor_map(map).arg("map");
    kernel.launch.cluster = Some([4, 1, 1]);
    kernel.gives(|t| t / 32 % 2 * (100 + t % 32));
}
