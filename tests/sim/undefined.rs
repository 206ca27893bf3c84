//! Undefined values, and the bounds of local variables.

use oxiptx::ir::PtxType;
use oxiptx::launch::{Buffer, Fill};
use oxiptx::sim::FaultKind::{OutOfBounds, Uninitialized};

use crate::Kernel;

/// `out` has 512 unwritten words, of which the threads store to the first.
fn unwritten(threads: u32, body: &str) -> Kernel {
    Kernel::new(threads, body)
        .with(|it| it.launch.buffers[0] = Buffer::filled("out", PtxType::U32, 512, Fill::Unwritten))
}

#[test]
fn a_register_is_reported_where_it_decides_something_and_named_with_its_first_read() {
    for (decision, words) in [
        ("add.u32 %v, %r1, 0;", "what it writes to `out`"),
        ("setp.eq.u32 %p0, %r1, 7; @%p0 bra end; end:", "this branch"),
        ("setp.eq.u32 %p0, %r1, 7; @%p0 st.shared.u32 [%slot], 0;", "its guard"),
        ("setp.eq.u32 %p0, %r1, 7; @%p0 mov.u32 %v, 1;", "what it writes"),
        ("and.b32 %r1, %r1, 4; add.u32 %r1, %r1, %slot; st.shared.u32 [%r1], 0;", "its address"),
        ("red.global.add.u32 [%mine], %r1;", "its operand"),
    ] {
        let body = format!("setp.ne.u32 %p1, %t, 37; @%p1 mov.u32 %r0, 0;\nmul.lo.u32 %r1, %r0, 5;\n{decision}");
        Kernel::new(37, &body).is_quiet();
        let fault = Kernel::new(64, &body).fails(Uninitialized, words);
        assert_eq!((fault.thread, fault.other_line), ([37, 0, 0], Some(2)));
        assert!(fault.message.contains("the register `%r0`"), "{fault}");
    }
}

#[test]
fn bits_that_are_masked_selected_or_shifted_away_do_not_count() {
    for (body, spoiled) in [
        ("and.b32 %r1, %r0, 0xff00; or.b32 %r1, %r1, %t; and.b32 %r2, %r1, 0xff;", "0xff;"),
        ("bfi.b32 %r1, %t, %r0, 0, 8; and.b32 %r2, %r1, 0xff;", "0xff;"),
        ("prmt.b32 %r1, %t, %r0, 0x4440; add.u32 %r1, %r1, 0; and.b32 %r2, %r1, 0xff;", "0xff;"),
        ("mov.b64 %rd0, {%t, %r0}; shl.b64 %rd0, %rd0, 32; shr.u64 %rd0, %rd0, 32; cvt.u32.u64 %r2, %rd0;", ""),
        ("setp.lt.u32 %p0, %t, 0xff; setp.eq.u32 %p1, %r0, 0; or.pred %p0, %p0, %p1; selp.b32 %r2, %t, %r0, %p0;", ""),
        (
            "mov.b32 %r1, 0; cvt.rn.f16x2.f32 %r1, %r0, %r1; add.f16x2 %r1, %r1, %r1; and.b32 %r1, %r1, 0xff; add.u32 %r2, %r1, %t;",
            "0xff;",
        ),
    ] {
        let kernel = Kernel::new(32, &format!("{body} mul.lo.u32 %v, %r2, 1;"));
        kernel.gives(|t| t);
        if !spoiled.is_empty() {
            kernel.replacing(spoiled, "0x1ffff;").fault(Uninitialized);
        }
    }
}

#[test]
fn a_shuffle_takes_the_marks_along_and_a_lane_that_has_left_gives_nothing() {
    let body = |lane: u32| {
        format!("setp.lt.u32 %p0, %t, 16; @%p0 mov.u32 %r0, %t; shfl.sync.idx.b32 %v, %r0, {lane}, 31, -1;")
    };
    Kernel::new(32, &body(15)).gives(|_| 15);
    Kernel::new(32, &body(16)).fails(Uninitialized, "`%r0`");
    Kernel::new(16, &body(15)).gives(|_| 15);
    Kernel::new(16, &body(16)).fails(Uninitialized, "takes no part in the shuffle");
}

#[test]
fn local_memory_is_undefined_in_each_call_until_it_is_written() {
    let function =
        ".func (.param .b32 result) f(.param .b32 given) { .local .b32 cells[2]; .reg .b32 %a; .reg .pred %p;
        ld.param.b32 %a, [given]; setp.ne.u32 %p, %a, 0; @%p st.local.b32 [cells+4], %a;
        ld.local.b32 %a, [cells+4]; st.param.b32 [result], %a; }";
    let call = |argument: &str| {
        format!("{{ .param .b32 a, r; st.param.b32 [a], {argument}; call (r), f, (a); ld.param.b32 %v, [r]; }}")
    };
    Kernel::with_items(function, [1, 32], &(call("0") + &call("3"))).gives(|_| 3);
    Kernel::with_items(function, [1, 32], &(call("3") + &call("0"))).fails(Uninitialized, "local memory");
    Kernel::with_items(function, [1, 32], &call("%r7")).fails(Uninitialized, "`%r7`");
}

#[test]
fn shared_memory_may_be_read_ahead_if_the_value_is_left_unused() {
    let merge = "st.shared.u32 [%slot], %t; bar.sync 0; ld.shared.u32 %r0, [%slot+4];
        setp.lt.u32 %p0, %t, 31; selp.u32 %v, %r0, 32, %p0;";
    let kernel = Kernel::new(32, merge);
    kernel.gives(|thread| thread + 1);
    kernel
        .replacing("%t, 31", "%t, 32")
        .fails(Uninitialized, "reads byte 128 of `tile`, which nothing has written; at line");
}

#[test]
fn padding_may_be_copied_but_not_used() {
    let local = ".local .align 8 .b32 pair[2]; st.local.u32 [pair], %t; ld.local.v2.u32 {%r0, %r1}, [pair];
        st.global.v2.u32 [%out+8], {%r0, %r1}; ld.global.u32 %v, [%out+8]; add.u32 %v, %v, 1;";
    unwritten(1, local).is_quiet();
    unwritten(1, local).replacing("%v, [%out+8]", "%v, [%out+12]").fails(Uninitialized, "bytes of `out`");
    let by_bytes =
        ".local .align 4 .b8 padding[4]; ld.local.v2.u8 {%r0, %r1}, [padding]; st.global.v2.u8 [%out+8], {%r0, %r1};";
    unwritten(1, by_bytes).is_quiet();
    unwritten(1, by_bytes)
        .replacing(
            "v2.u8 {%r0, %r1}, [padding]; st.global.v2.u8 [%out+8], {%r0, %r1}",
            "u16 %r0, [padding]; st.global.u16 [%out+8], %r0",
        )
        .fault(Uninitialized);

    for through_shared in [
        "ld.global.u32 %r0, [%mine+1024]; st.shared.u32 [%slot], %r0;",
        "cp.async.ca.shared.global [%slot], [%mine+1024], 4; cp.async.wait_all;",
        "mbarrier.init.shared.b64 [tile+512], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [tile+512], 16;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%out+1024], 16, [tile+512];
        wait: mbarrier.try_wait.parity.shared.b64 %p0, [tile+512], 0; @!%p0 bra wait;",
    ] {
        let copy = unwritten(1, &format!("{through_shared} ld.shared.u32 %v, [%slot]; mov.u32 %v, %v;"));
        copy.is_quiet();
        let used = copy.replacing("mov.u32 %v, %v;", "add.u32 %v, %v, 1;");
        assert_eq!(used.fault(Uninitialized).buffer.as_deref(), Some("out"));
        used.replacing(through_shared, &format!("st.global.u32 [%mine+1024], 4; {through_shared}")).is_quiet();
    }
}

#[test]
fn an_unwritten_buffer_cannot_be_added_to_or_pass_for_zeros() {
    unwritten(1, "red.global.add.u32 [%out+64], 1;").fails(Uninitialized, "it updates");
    unwritten(1, "atom.global.exch.b32 %r0, [%out+64], 1; red.global.add.u32 [%out+64], 1;").is_quiet();
    let run = unwritten(500, "")
        .with(|it| it.launch.buffers[0] = it.launch.buffers[0].clone().expect_slice(&[0u32; 512]))
        .run();
    assert_eq!(
        (run.mismatch_count, run.mismatches[0].to_string()),
        (12, "out[500] is uninitialised, wanted 0".to_owned())
    );
}

#[test]
fn an_mma_spoils_only_the_rows_that_an_undefined_one_of_a_feeds() {
    let body = |stored: &str| {
        format!(
            "setp.lt.u32 %p0, %t, 8; @%p0 mov.u32 %r9, 0; mad.lo.u32 %r8, %t, 16, %s; st.shared.v4.u32 [%r8], {{%r9, %r9, %r9, %r9}};
            bar.sync 0; ldmatrix.sync.aligned.m8n8.x2.shared.b16 {{%r0, %r1}}, [%r8]; mov.b32 %r2, 0;
            mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {{%r4, %r5, %r6, %r7}}, {{%r0, %r1}}, {{%r2}}, {{%r2, %r2, %r2, %r2}};
            mov.b32 %v, {stored};"
        )
    };
    Kernel::new(32, &body("%r5")).gives(|_| 0);
    Kernel::new(32, &body("%r6")).fails(Uninitialized, "`%r9`");
}

#[test]
fn a_wgmma_needs_its_accumulator_only_if_it_adds_to_it() {
    let body = |accumulates: u32| {
        format!(
            "st.shared.u32 [%slot], 0; fence.proxy.async; bar.sync 0; cvt.u64.u32 %rd0, %s; shr.u64 %rd0, %rd0, 4; mov.b32 %r9, 0;
            wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%r0, %r1, %r2, %r3}},
            {{%r9, %r9, %r9, %r9}}, %rd0, {accumulates}, 1, 1, 0; wgmma.commit_group.sync.aligned;
            wgmma.wait_group.sync.aligned 0; mov.b32 %v, %r2;"
        )
    };
    Kernel::new(128, &body(0)).gives(|_| 0);
    Kernel::new(128, &body(1)).fails(Uninitialized, "register");
    Kernel::new(128, &body(0)).replacing("[%slot], 0", "[%slot], %r20").fails(Uninitialized, "`%r20`");
}

#[test]
fn an_overrun_stops_at_the_end_of_its_local_array_or_frame() {
    let arrays =
        |offset: i32| format!(".local .b8 first[6], second[8]; mov.u64 %rd0, first; st.local.u8 [%rd0+{offset}], 1;");
    Kernel::new(32, &arrays(5)).is_quiet();
    Kernel::new(32, &arrays(6)).fails(OutOfBounds, "byte 6 of `first`, which has 6 bytes");
    Kernel::new(32, &arrays(-1)).replacing("%rd0, first", "%rd0, second").fails(OutOfBounds, "byte -1 of `second`");

    let function = ".func f(.reg .b64 %at) { .local .b32 own[4]; st.local.b32 [own], 0; st.local.b32 [%at], 1; }";
    let call = |offset: u32| {
        format!(".local .b32 theirs[4]; mov.u64 %rd0, theirs; add.u64 %rd0, %rd0, {offset}; call f, (%rd0);")
    };
    Kernel::with_items(function, [1, 32], &call(12)).is_quiet();
    Kernel::with_items(function, [1, 32], &call(16)).fails(OutOfBounds, "byte 16 of `theirs`");
}
