//! Each kind of fault but races, with its place.

use oxiptx::launch::{Argument, Buffer};
use oxiptx::sim::FaultKind::*;
use oxiptx::sim::{self};

use crate::Kernel;

#[test]
fn bounds_are_checked_to_the_byte() {
    let kernel = Kernel::new(64, "\nld.global.u8 %r0, [%mine+3];\nld.global.u8 %r0, [%mine+4];")
        .with(|it| it.options.checks = false);
    let fault = kernel.fault(OutOfBounds);
    assert_eq!((fault.line, fault.thread, fault.buffer.as_deref()), (3, [63, 0, 0], Some("out")));
    assert_eq!(fault.message, "reads 1 byte at byte 256 of `out`, which has 256 bytes");
    let before = Kernel::new(1, "st.global.u32 [%out+-4], %t;").fault(OutOfBounds);
    assert_eq!(before.message, "writes 4 bytes at byte -4 of `out`, which has 4 bytes");
    assert_eq!(Kernel::new(1, "mov.u64 %rd0, 0; ld.global.u32 %v, [%rd0];").fault(OutOfBounds).address, Some(0));
}

#[test]
fn an_overrun_does_not_vanish_into_the_next_variable() {
    let kernel = Kernel::new(1, ".shared .b32 next[8]; st.shared.u32 [next], 1; st.shared.u32 [tile+1024], 2;");
    assert_eq!(kernel.fault(OutOfBounds).buffer.as_deref(), Some("tile"));
    Kernel::new(1, ".local .b32 own[2]; st.local.u32 [own+8], 2;").fault(OutOfBounds);
    let dynamic = Kernel::with_items(".extern .shared .b32 more[];", [1, 1], "st.shared.u32 [more+4], 1;");
    dynamic.fault(OutOfBounds);
    dynamic.with(|it| it.launch.dynamic_shared = 8).gives(|_| 0);
}

#[test]
fn vectors_need_the_alignment_of_their_whole_size() {
    let fault = Kernel::new(4, "st.shared.v2.u32 [%slot], {%t, %t};").fault(Misaligned);
    assert_eq!((fault.thread, fault.buffer.as_deref()), ([1, 0, 0], Some("tile")));
}

#[test]
fn unwritten_shared_memory_may_not_be_read() {
    let kernel = Kernel::new(32, "st.shared.u32 [%slot], %t; bar.sync 0;\nld.shared.u32 %v, [%slot+4];");
    let fault = kernel.fault(Uninitialized);
    assert_eq!((fault.line, fault.thread), (2, [31, 0, 0]));
    assert!(kernel.with(|it| it.options.checks = false).run().passed());
    Kernel::new(1, "atom.shared.add.u32 %v, [tile], 1;").fault(Uninitialized);
    Kernel::new(1, "mbarrier.arrive.shared.b64 _, [tile];").fault(Uninitialized);
}

#[test]
fn what_real_code_does_harmlessly_is_no_fault() {
    let padding = "st.shared.u8 [tile], 5; ld.shared.v2.u32 {%v, %r1}, [tile]; and.b32 %v, %v, 255;";
    Kernel::new(1, padding).gives(|_| 5);
    Kernel::new(32, "st.shared.u32 [%slot], %r9; div.u32 %r0, 7, %t; rem.s32 %r0, 7, %t;").gives(|_| 0);
    Kernel::new(96, "setp.ge.u32 %p0, %t, 40; @%p0 ret; bar.sync 0; mov.u32 %v, 1;").gives(|t| u32::from(t < 40));
}

#[test]
fn a_deadlock_says_who_waits_for_what() {
    let crossed = Kernel::new(64, "setp.lt.u32 %p0, %t, 32;\n@%p0 bar.sync 1;\n@!%p0 bar.sync 2;").fault(Deadlock);
    assert_eq!((crossed.line, crossed.other_line), (2, Some(3)));
    assert!(crossed.message.contains("warp 1 waits at line 3 for barrier 2, which has 32 of its 64"), "{crossed}");

    let short = "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [tile], 33; bar.sync 0;
        mbarrier.arrive.shared.b64 _, [tile];
        wait: add.u32 %v, %v, 1; mbarrier.try_wait.parity.shared.b64 %p1, [tile], 0; @!%p1 bra wait;";
    let fault = Kernel::new(32, short).fault(Deadlock);
    assert!(fault.line == 3 && fault.message.contains("lacks 1 arrival"), "{fault}");

    let flag = "spin: ld.volatile.global.u32 %v, [%out]; setp.eq.u32 %p0, %v, 0; @%p0 bra spin;";
    Kernel::with_items("", [3, 32], flag).fault(Deadlock);
    let absent = "setp.lt.u32 %p0, %t, 16; @%p0 shfl.sync.down.b32 %v, %t, 1, 31, -1; bar.sync 0;";
    Kernel::new(32, absent).fault(Deadlock);
}

#[test]
fn endless_work_is_stopped() {
    Kernel::new(64, "forever: bra forever;").with(|it| it.options.step_limit = 10_000).fault(StepLimit);
    let bottomless = Kernel::with_items(".func down() { call down; }", [1, 1], "call down;").fault(OutOfBounds);
    assert!(bottomless.message.contains("stack"), "{bottomless}");
}

#[test]
fn what_cannot_run_is_named_once_it_is_reached() {
    let body = "setp.eq.u32 %p0, %t, 5; @%p0 tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%rd0, {%t}];";
    Kernel::new(5, body).gives(|_| 0);
    assert!(Kernel::new(6, body).fault(Unsupported).message.contains("`tex.1d.v4.u32.s32`"));
    assert_eq!(Kernel::new(8, "setp.eq.u32 %p0, %t, 5; @%p0 trap;").fault(Trap).thread, [5, 0, 0]);
}

#[test]
fn a_mismatch_shows_where_got_and_wanted() {
    let wanted = Buffer::from_slice("out", &[0u32; 4]).expect_slice(&[0u32, 1, 7, 9]);
    let run = Kernel::new(4, "mov.u32 %v, %t;").with(|it| it.launch.buffers[0] = wanted).run();
    assert_eq!(
        run.to_string(),
        "failed: out[2] is 2, wanted 7; written at line 2 by block [0, 0, 0], thread [2, 0, 0] (2 wrong in all)"
    );
}

#[test]
fn a_launch_that_does_not_suit_the_kernel_is_an_error() {
    type Change = fn(&mut Kernel);
    let changes: [(Change, &str); 5] = [
        (|it| it.launch.args.clear(), "takes 1 argument, but the launch gives 0"),
        (|it| it.launch.args[0] = "put".into(), "did you mean `out`"),
        (|it| it.launch.args[0] = Argument::Bytes(vec![1]), "does not fit a parameter of 8 bytes"),
        (|it| it.launch.block = [64, 32, 1], "1 to 1024 threads"),
        (|it| it.launch.dynamic_shared = u32::MAX, "bytes of shared memory"),
    ];
    for (change, wanted) in changes {
        let kernel = Kernel::new(1, "").with(change);
        let error = sim::run(&kernel.module(), None, &kernel.launch, &kernel.options).unwrap_err();
        assert!(error.summary().contains(wanted), "{error}");
    }
}

#[test]
fn a_gpu_gives_the_same_result_or_says_why_it_cannot() {
    let kernel = Kernel::new(32, "mov.u32 %v, %t;").on("sm_75");
    match sim::run_on_gpu(&kernel.text, &kernel.module(), None, &kernel.launch) {
        Ok(run) => assert_eq!(run.buffers[0].to_vec::<u32>(), kernel.output()),
        Err(error) => assert!(error.message.contains("CUDA driver") || error.message.contains("this build"), "{error}"),
    }
}
