//! The model of time, on kernels whose behaviour on a card is well known.

use oxiptx::analysis::schedule::{Bound, KernelEstimate, MemoryLimit, Stall};
use oxiptx::emit_module;
use oxiptx::report::Report;
use oxiptx::spec::{Input, Options};

use super::roofline::{START, UPDATE, repeated};
use crate::module_with;

fn report(spec: &str) -> Report {
    let program = Input::from_text("k.toml", spec).load(&Options::default()).unwrap();
    let mut report = Report::new(&program);
    report.run_sample(&program, &Default::default());
    report
}

/// `more` goes on in `[launch]`.
fn kernel(blocks: u32, threads: u32, words: u64, body: &str, more: &str) -> Report {
    let code = emit_module(&module_with(&format!(".reqntid {threads}"), &format!("{START} {body}")));
    let launch = format!("[launch]\ngrid = {blocks}\nblock = {threads}\nargs = ['data', 1]\n{more}");
    report(&format!("code = '''\n{code}'''\n{launch}\n[buffers.data]\ntype = 'u32'\nlen = {words}"))
}

fn estimate(report: Report) -> KernelEstimate {
    report.estimate.unwrap_or_else(|| panic!("{:?} {:?}", report.not_timed, report.run))
}

fn gemm(sm: &str, settings: &str) -> KernelEstimate {
    estimate(report(&format!("template = 'gemm'\nsm = '{sm}'\n[params]\nm = 8192\nn = 8192\nk = 1024\n{settings}")))
}

#[test]
fn a_pipeline_is_faster_than_one_stage_on_each_path() {
    for sm in ["80", "90", "100"] {
        let [one, three] = [1, 3].map(|stages| gemm(sm, &format!("tile_n = 256\nstages = {stages}")).microseconds);
        assert!(one > 1.1 * three, "sm_{sm}: {one} {three}");
    }
}

#[test]
fn a_workstation_card_sums_in_f32_twice_as_fast_as_its_geforce_twin() {
    let [geforce, workstation] = ["RTX 3090 Ti", "RTX A6000"].map(|card| gemm(card, ""));
    assert_eq!((geforce.bound, geforce.sms, workstation.card, workstation.sms), (Bound::Tensor, 84, "RTX A6000", 84));
    assert!(geforce.cycles as f64 > 1.3 * workstation.cycles as f64, "{} {}", geforce.cycles, workstation.cycles);
}

#[test]
fn a_report_names_the_card_that_was_asked_for_or_none() {
    let title = |sm: &str| report(&format!("template = 'elementwise'\nsm = '{sm}'")).to_string();
    assert!(title("RTX 4070").contains(" on sm_89 (RTX 4070), "));
    assert!(title("89").contains(" on sm_89 (RTX 4090), "));
    assert!(title("RTX 4050").contains(" on sm_89, "));
}

#[test]
fn a_card_table_overrules_the_card_and_may_tell_which_it_is() {
    let stream = |card: &str| estimate(kernel(1 << 15, 512, 1 << 24, UPDATE, &format!("[card]\n{card}")));
    let [usual, slow, other] = ["", "dram_gbps = 1019.5", "sms = 108\ndram_gbps = 1555"].map(stream);
    assert!((1.7..2.05).contains(&(slow.cycles as f64 / usual.cycles as f64)), "{} {}", slow.cycles, usual.cycles);
    let names = [usual, slow, other].map(|it| (it.card, it.is_card_changed));
    assert_eq!(names, [("A100 80GB", false), ("A100 80GB", true), ("A100 40GB", false)]);
}

#[test]
fn a_warm_l2_spares_dram_only_for_data_that_fits() {
    let dram =
        |blocks: u32, l2: &str| kernel(blocks, 256, u64::from(blocks) * 256, UPDATE, l2).roofline.unwrap().dram_bytes;
    assert_eq!((dram(4096, ""), dram(4096, "l2 = 'warm'")), (4 << 20, 0));
    assert_eq!(dram(1 << 18, "l2 = 'warm'"), 2 * (256 << 20));
}

#[test]
fn blocks_share_in_l2_what_they_read_at_about_the_same_time() {
    // Each of 2^16 KiB is read by four blocks: by neighbours, or by blocks a quarter of the grid apart.
    let read = |place: &str| {
        let body = format!(
            "{place} mad.lo.u32 %r8, %r7, 256, %r1; mad.wide.u32 %rd3, %r8, 4, %rd1; ld.volatile.global.u32 %r9, [%rd3];"
        );
        kernel(1 << 18, 256, 1 << 24, &body, "").roofline.unwrap().dram_bytes >> 20
    };
    assert_eq!(["shr.u32 %r7, %r2, 2;", "and.b32 %r7, %r2, 65535;"].map(read).map(|mib| (mib + 32) / 64), [1, 4]);
}

#[test]
fn scattered_stores_cost_more_than_their_bytes() {
    let body = |stride: u32| format!("mad.wide.u32 %rd3, %r4, {stride}, %rd1; st.global.u32 [%rd3], 0;");
    let [dense, scattered] = [4, 32].map(|stride| kernel(1024, 512, 1 << 22, &body(stride), ""));
    assert_eq!(scattered.roofline.as_ref().unwrap().memory_limit, MemoryLimit::L2);
    let [dense, scattered] = [dense, scattered].map(|it| estimate(it).cycles);
    assert!(scattered > 5 * dense, "{dense} {scattered}");
}

#[test]
fn atomics_on_one_address_take_turns_and_spread_ones_do_not() {
    let [same, spread] = ["%rd1", "%rd2"]
        .map(|address| kernel(4096, 256, 1 << 20, &format!("red.global.add.f32 [{address}], 1.0;"), ""));
    assert_eq!(same.roofline.as_ref().unwrap().memory_limit, MemoryLimit::Atomics);
    let [same, spread] = [same, spread].map(|it| estimate(it).microseconds);
    assert!((2000.0..3200.0).contains(&same) && spread < 20.0, "{same} {spread}");
}

#[test]
fn a_barrier_waits_for_the_slowest_warp_and_the_stall_is_at_its_line() {
    let chain = repeated("ex2.approx.ftz.f32 %r7, %r7;");
    let report = kernel(
        108,
        128,
        1,
        &format!("mov.u32 %r7, 0; setp.ge.u32 %p2, %r1, 32; @%p2 bra meet; {chain} meet: bar.sync 0;"),
        "",
    );
    let barrier =
        report.schedule.blocks.iter().flat_map(|it| &it.instructions).find(|it| it.opcode == "bar.sync").unwrap().line;
    let worst = estimate(report).line_stalls[0];
    assert_eq!((worst.reason, worst.line, (worst.share * 20.0).round()), (Stall::Barrier, barrier, 15.0));
}

#[test]
fn neighbouring_shared_loads_merge_only_where_their_alignment_can_be_proved() {
    let loads = (0..4)
        .map(|at| format!("ld.shared.u32 %r{}, [%r7+{}]; add.u32 %r8, %r8, %r{0};", 20 + at, 4 * at))
        .collect::<String>();
    let fill =
        "mad.lo.u32 %r9, %r1, 4, %r5; st.shared.u32 [%r9], 0; bar.sync 0; mov.u32 %r8, 0; ld.param.u32 %r10, [n];";
    let cycles = |offset: &str| {
        let body = format!(
            "{fill} {offset} add.u32 %r7, %r5, %r11; {} st.global.u32 [%rd2], %r8;",
            repeated(&format!("{loads} bar.sync 0;"))
        );
        kernel(108, 256, 1 << 15, &body, "").roofline.unwrap().shared_cycles
    };
    let [proved, unproved] = ["shl.b32 %r11, %r10, 4;", "add.u32 %r11, %r10, 15;"].map(cycles);
    assert!(proved < 0.6 * unproved, "{proved} {unproved}");
}

#[test]
fn blocks_that_draw_work_from_a_counter_share_it() {
    let work = "ex2.approx.ftz.f32 %r7, %r8;".repeat(50);
    let drawn =
        format!("again: atom.global.add.u32 %r8, [%rd1], 1; {work} setp.lt.u32 %p1, %r8, 691200; @%p1 bra again;");
    let estimate = estimate(kernel(108, 32, 1, &drawn, ""));
    // 200 draws for each block, of 400 cycles of work and a trip to L2.
    assert!((100_000..300_000).contains(&estimate.cycles), "{}", estimate.cycles);
    assert!(estimate.caveats[0].contains("from a counter"), "{:?}", estimate.caveats);
}

#[test]
fn an_endless_block_has_no_time_and_says_why() {
    let report = kernel(1, 32, 32, "again: add.u32 %r6, %r6, 1; st.global.u32 [%rd2], %r6; bra again;", "");
    assert!(report.estimate.is_none(), "{:?}", report.estimate);
    assert!(report.verdict.limit.contains("unknown"), "{}", report.verdict.limit);
}

#[test]
fn blocks_of_unequal_length_still_share_what_they_read() {
    let attention = report("template = 'attention'\n[params]\nheads = 32\nsequence = 2048\nmask = 'causal'");
    let (moved, all_tensors) = (attention.roofline.unwrap().dram_bytes, 4 * 32 * 2048 * 64 * 2);
    assert!(moved < 3 * all_tensors, "{moved}");
}

#[test]
fn a_race_leaves_the_time_and_leads_the_verdict() {
    let racy = kernel(4, 64, 1024, "ld.param.u64 %rd1, [data]; mov.u32 %r1, %tid.x; st.global.u32 [%rd1], %r1;", "");
    assert!(racy.verdict.limit.starts_with("it has a race; as it stands, "), "{:?}", racy.verdict);
    assert!(racy.estimate.is_some());
}

#[test]
fn a_wave_of_a_large_gemm_fetches_each_of_its_tiles_once() {
    let sizes = "m = 8192\nn = 8192\nk = 4096\ntile_n = 256\nstages = 4";
    let moved = report(&format!("template = 'gemm'\nsm = 90\n[params]\n{sizes}")).roofline.unwrap().dram_bytes;
    // Each of 15.5 waves reads all of B and five rows of A's tiles, and C is written once.
    assert!((900_000_000..1_800_000_000).contains(&moved), "{moved}");
}
