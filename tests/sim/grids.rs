//! Many blocks: waiting for each other, sampling, cancelling and host threads.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use oxiptx::launch::Buffer;
use oxiptx::sim::{FaultKind, Outcome, TraceRequest};

use crate::Kernel;

fn grid_barrier(blocks: u32) -> Kernel {
    let body = format!(
        "setp.ne.u32 %p0, %t, 0; @%p0 bra rest; red.release.gpu.global.add.u32 [arrived], 1;
        spin: ld.acquire.gpu.global.u32 %r0, [arrived]; setp.lt.u32 %p1, %r0, {blocks}; @%p1 bra spin;
        rest: bar.sync 0; ld.volatile.global.u32 %v, [arrived];"
    );
    Kernel::with_items(".global .u32 arrived;", [blocks, 64], &body)
}

#[test]
fn blocks_that_wait_for_later_ones_finish() {
    grid_barrier(40).gives(|_| 40);
    // Here the whole block goes round the loop, so its barrier keeps changing.
    let body = "setp.eq.u32 %p0, %t, 0; @%p0 red.global.add.u32 [arrived], 1;
        spin: ld.volatile.global.u32 %v, [arrived]; setp.lt.u32 %p1, %v, 3;
        bar.red.or.pred %p1, 0, %p1; @%p1 bra spin;";
    Kernel::with_items(".global .u32 arrived;", [3, 64], body).gives(|_| 3);
}

#[test]
fn a_sample_is_partial_and_compares_only_what_it_wrote() {
    let wanted: Vec<u32> = (0..3200).map(|thread| thread / 32 + 1).collect();
    let kernel = Kernel::with_items("", [100, 32], "add.u32 %v, %block, 1;").with(|it| {
        it.launch.buffers[0] = Buffer::from_slice("out", &[0u32; 3200]).expect_slice(&wanted);
        (it.options.sample, it.options.trace) = (Some(3), Some(TraceRequest::new([60, 0, 0], 0, 1)));
    });
    let run = kernel.run();
    let written: Vec<u32> = run.buffers[0].to_vec().into_iter().step_by(32).filter(|&value| value != 0).collect();
    assert_eq!((run.outcome, run.blocks_run, written), (Outcome::Partial, 3, vec![1, 61, 100]));
    assert_eq!(kernel.without("add.u32 %v, %block, 1;").run().mismatch_count, 96);

    let waiting = grid_barrier(40).with(|it| it.options.sample = Some(4)).run();
    assert_eq!((waiting.outcome, waiting.fault), (Outcome::Partial, None));
}

#[test]
fn the_result_does_not_depend_on_the_host_threads() {
    let body = "st.shared.u32 [%slot], %block; bar.sync 0; mul.lo.u32 %r0, %t, %block; and.b32 %r0, %r0, 63;
        mad.lo.u32 %r0, %r0, 4, %s; ld.shared.u32 %v, [%r0]; add.u32 %v, %v, %t;";
    let [one, many] =
        [1, 4].map(|threads| Kernel::with_items("", [50, 64], body).with(|it| it.options.threads = threads).run());
    assert_eq!(one.fault, None);
    assert_eq!((one.buffers, one.instructions), (many.buffers, many.instructions));

    let faulty = Kernel::with_items("", [200, 32], "setp.ge.u32 %p0, %block, 77; @%p0 trap;");
    assert_eq!(faulty.with(|it| it.options.threads = 4).fault(FaultKind::Trap).block, [77, 0, 0]);
}

#[test]
fn a_run_reports_progress_and_can_be_cancelled() {
    let progress = Arc::new(AtomicU64::new(0));
    Kernel::with_items("", [9, 32], "").with(|it| it.options.progress = Some(Arc::clone(&progress))).gives(|_| 0);
    assert_eq!(progress.load(Relaxed), 9);

    let cancel = Arc::new(AtomicBool::new(false));
    let endless = Kernel::new(32, "forever: bra forever;");
    let endless = endless.with(|it| (it.options.cancel, it.options.step_limit) = (Some(Arc::clone(&cancel)), u64::MAX));
    let running = std::thread::spawn(move || endless.run().outcome);
    cancel.store(true, Relaxed);
    assert_eq!(running.join().unwrap(), Outcome::Cancelled);
}
