//! Counters and traces.

use oxiptx::sim::{InstructionCounters, TraceRequest};

use crate::Kernel;

/// The counters of the only instruction on a line.
fn on_line(kernel: &Kernel, line: u32) -> InstructionCounters {
    kernel.run().instructions.into_iter().find(|counters| counters.line == line).unwrap()
}

#[test]
fn executions_count_warps_and_lanes_count_guards() {
    let body = "setp.lt.u32 %p0, %t, 5; mov.u32 %r0, 0; again:
        @%p0 add.u32 %v, %v, 1;
        add.u32 %r0, %r0, 1; setp.lt.u32 %p1, %r0, 3;
        @%p1 bra again;";
    let [guarded, branch] = [2, 4].map(|line| on_line(&Kernel::with_items("", [2, 40], body), line));
    assert_eq!((guarded.executions, guarded.active_lanes), (12, 30));
    assert_eq!((branch.executions, branch.active_lanes), (12, 160));
}

#[test]
fn the_worst_conflict_is_kept_with_its_addresses() {
    // Warp 0 stores at a stride of one word, and warp 1 at a stride of four.
    let body =
        "setp.lt.u32 %p0, %t, 32; selp.u32 %r0, 4, 16, %p0; mad.lo.u32 %r0, %r0, %t, %s;\nst.shared.u32 [%r0], %t;";
    let traffic = on_line(&Kernel::new(64, body), 2).shared.unwrap();
    assert_eq!((traffic.wavefronts, traffic.ideal, traffic.worst.ways, traffic.worst.warp), (5, 2, 4, 1));
    assert_eq!(traffic.worst.addresses[1] - traffic.worst.addresses[0], 16);
}

#[test]
fn sectors_are_held_against_the_bytes_used() {
    for (stride, wanted) in [(0, (1, 1)), (4, (4, 4)), (8, (8, 4)), (32, (32, 4))] {
        let body =
            format!("setp.lt.u32 %p0, %t, 32; mad.wide.u32 %rd0, %t, {stride}, %out;\n@%p0 ld.global.u32 %v, [%rd0];");
        let traffic = on_line(&Kernel::new(256, &body), 2).global.unwrap();
        assert_eq!((traffic.sectors, traffic.ideal), wanted);
    }
}

#[test]
fn a_trace_has_each_lanes_operands_for_each_iteration() {
    let body = "setp.ne.u32 %p0, %t, 33; mov.u32 %r0, 0; again:
        @%p0 sub.s32 %v, %v, %t;
        add.u32 %r0, %r0, 1; setp.lt.u32 %p1, %r0, 9; @%p1 bra again;";
    let mut request = TraceRequest::new([1, 0, 0], 1, 2);
    request.limit = 3;
    let trace = Kernel::with_items("", [2, 64], body).with(|it| it.options.trace = Some(request)).run().trace;
    assert_eq!((trace.len(), trace[2].active), (3, !2));
    let lane: Vec<_> = trace[2].operands.iter().map(|it| (it.name.as_str(), it.is_result, it.text(2))).collect();
    assert_eq!(lane, [("%v", true, "-102".into()), ("%v", false, "-68".into()), ("%t", false, "34".into())]);
}

#[test]
fn a_trace_shows_a_u64_in_hexadecimal_once_it_needs_its_upper_half() {
    let kernel = Kernel::new(1, "mov.u64 %rd0, 17;\nadd.u64 %rd1, %rd0, 0x4000000000000000;");
    let trace = kernel.with(|it| it.options.trace = Some(TraceRequest::new([0; 3], 0, 2))).run().trace;
    let texts: Vec<_> = trace[0].operands.iter().map(|it| it.text(0)).collect();
    assert_eq!(texts, ["0x4000000000000011", "17"]);
}
