use oxiptx::analysis::schedule::{Bound, Limit};
use oxiptx::isa::Unit;
use oxiptx::launch::{Buffer, Launch};
use oxiptx::report::Report;
use oxiptx::spec::{Input, Options};
use oxiptx::{PtxType, emit_module, sim};

use crate::module_with;

/// `%r1` is the thread's index in its block, and `%rd2` the address of its own word.
pub(super) const START: &str =
    "ld.param.u64 %rd1, [data]; mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ntid.x;
                     mad.lo.u32 %r4, %r2, %r3, %r1; mad.wide.u32 %rd2, %r4, 4, %rd1; mov.u32 %r5, s; mov.u32 %r6, 0;";

/// On an A100, from a sample of two blocks.
fn report(blocks: u32, threads: u32, body: &str) -> Report {
    let module = module_with(&format!(".reqntid {threads}"), &format!("{START} {body}"));
    let program = Input::from_text("k.ptx", &emit_module(&module)).load(&Options::default()).unwrap();
    let data = Buffer::zeros("data", PtxType::U32, (blocks * threads) as usize);
    let (launch, mut options) =
        (Launch::new([blocks, 1, 1], [threads, 1, 1]).buffer_arg(data).arg(0u32), sim::RunOptions::default());
    options.sample = Some(2);
    let mut report = Report::new(&program);
    report.add_run(&program, &launch, &program.run(&launch, &options).unwrap());
    report
}

pub(super) fn repeated(body: &str) -> String {
    format!("again: {body} add.u32 %r6, %r6, 1; setp.lt.u32 %p1, %r6, 100; @%p1 bra again;")
}

pub(super) const UPDATE: &str = "ld.global.u32 %r7, [%rd2]; st.global.u32 [%rd2], %r7;";

#[test]
fn a_stream_reaches_most_of_the_bandwidth() {
    let report = report(1 << 15, 512, UPDATE);
    let (roofline, estimate) = (report.roofline.unwrap(), report.estimate.unwrap());
    // Half of L2 is still dirty at the end.
    assert_eq!((roofline.bound, estimate.bound, roofline.dram_bytes >> 20), (Bound::Memory, Bound::Memory, 64 + 44));
    let share = roofline.dram_bytes as f64 / 2039e3 / estimate.microseconds;
    assert!((0.75..0.93).contains(&share) && estimate.range[0] < estimate.microseconds, "{share}");
}

#[test]
fn each_part_of_the_chip_can_be_the_bound() {
    // One block of 8 warps on each SM, so each scheduler sees 200 iterations.
    let roofline = |body: &str| report(108, 256, body).roofline.unwrap();
    let sfu = roofline(&repeated("ex2.approx.ftz.f32 %r7, %r6;"));
    assert_eq!((sfu.bound, sfu.compute_limit, sfu.compute_cycles), (Bound::Compute, Limit::Unit(Unit::Sfu), 1600.0));
    let sums = "{%r8, %r9, %r10, %r11}";
    let mma = format!(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {sums}, {{%r1, %r1, %r1, %r1}}, {{%r1, %r6}}, {{%r1, %r1, %r1, %r1}};"
    );
    let tensor = roofline(&repeated(&mma));
    assert_eq!((tensor.bound, tensor.tensor_cycles), (Bound::Tensor, 1600.0));
    let shared = roofline(&format!("mad.lo.u32 %r7, %r1, 16, %r5; {}", repeated("st.shared.u32 [%r7], 0;")));
    assert_eq!((shared.bound, shared.shared_cycles, shared.conflict_share), (Bound::Shared, 3200.0, 0.75));
}

#[test]
fn latency_shows_until_enough_warps_hide_it() {
    let chain = repeated("ex2.approx.ftz.f32 %r1, %r1;");
    let [few, many] = [32, 1024].map(|threads| report(108, threads, &chain).estimate.unwrap());
    assert_eq!((few.bound, many.bound, many.waves), (Bound::Latency, Bound::Compute, 1));
    assert!((1800..2200).contains(&few.cycles) && (6400..7000).contains(&many.cycles), "{few:?} {many:?}");
}

#[test]
fn one_block_more_than_fits_costs_another_wave() {
    let [full, over] =
        [216, 217].map(|blocks| report(blocks, 1024, &repeated("ex2.approx.ftz.f32 %r7, %r6;")).estimate.unwrap());
    assert_eq!((full.waves, over.waves, (over.cycles as f64 / full.cycles as f64 * 10.0).round()), (1, 2, 15.0));
}

#[test]
fn a_run_picks_the_path_through_a_loop() {
    let rare = "setp.ne.u32 %p2, %r6, 7; @%p2 bra over; ex2.approx.ftz.f32 %r7, %r6; over:";
    let each = report(1, 32, &repeated(rare)).schedule.loops.remove(0);
    assert_eq!((each.follows_run, each.load.issue_cycles, each.load.limit), (true, 5, Limit::Unit(Unit::Alu)));
}

#[test]
fn a_run_with_a_fault_gives_no_estimate() {
    let report = report(4, 32, "st.global.u32 [%rd2+4096], 0;");
    assert!(report.run.unwrap().fault.is_some() && report.roofline.is_none() && report.estimate.is_none());
}

#[test]
fn the_estimate_ranks_the_variants_of_a_gemm() {
    let cycles = |setting: &str| {
        let text = format!("template = 'gemm'\n[params]\nm = 128\nn = 128\nk = 512\n{setting}");
        let program = Input::from_text("k.toml", &text).load(&Options::default()).unwrap();
        let mut report = Report::new(&program);
        report.run_sample(&program, &Default::default());
        report.estimate.unwrap().cycles
    };
    let [best, unpipelined, conflicting] = ["", "stages = 1", "shared_layout = 'plain'"].map(cycles);
    assert!(best < unpipelined && unpipelined < conflicting, "{best} {unpipelined} {conflicting}");
}

#[test]
fn a_conflict_comes_first_in_the_verdict_only_where_it_costs_time() {
    let conflict = "mad.lo.u32 %r7, %r1, 16, %r5; st.shared.u32 [%r7], 0;";
    let advice = |body: &str| report(108, 256, body).verdict.advice;
    assert!(advice(&repeated(conflict))[0].starts_with("in `s`, pad each 128 bytes"));
    let beside = advice(&format!("{conflict} {}", repeated(&"ex2.approx.ftz.f32 %r8, %r6;".repeat(4))));
    assert!(beside[0].starts_with("special functions") && beside[1].starts_with("of less weight"), "{beside:?}");
}
