mod roofline;
mod timing;

use oxiptx::analysis::schedule::{BlockSchedule, Limit, LoopSchedule};
use oxiptx::isa::Unit;
use oxiptx::{ScheduleReport, SmVersion, analyze_bank_conflicts, analyze_schedule};

use crate::{kernel_of, module_with};

fn schedule(body: &str, chip: SmVersion) -> ScheduleReport {
    let module = module_with(".reqntid 32", body);
    analyze_schedule(kernel_of(&module), chip, &analyze_bank_conflicts(kernel_of(&module)))
}

fn block(body: &str) -> BlockSchedule {
    schedule(body, SmVersion::Sm80).blocks.remove(0)
}

#[test]
fn a_use_waits_for_its_load_and_the_chain_through_it_is_critical() {
    let block = block(
        "ld.global.u32 %r1, [%rd1];
         add.u32 %r2, %r9, 1;
         add.u32 %r3, %r1, %r2;
         st.global.u32 [%rd1], %r3;",
    );
    let add = &block.instructions[2];
    assert_eq!(
        (add.issue, add.stall, add.waited_for, add.depends_on.as_slice()),
        (200, 198, Some(1), [1, 2].as_slice())
    );
    assert_eq!((block.critical_path.as_slice(), block.critical_path_cycles), ([1, 3, 4].as_slice(), 200 + 4 + 1));
    assert_eq!((block.load.cycles, block.stall_cycles), (205, 201));
}

#[test]
fn independent_work_is_limited_by_its_unit() {
    let body = "add.f64 %rd1, %rd7, %rd7; add.f64 %rd2, %rd7, %rd7;";
    let second = |chip| schedule(body, chip).blocks[0].instructions[1].clone();
    assert_eq!(
        (second(SmVersion::Sm80).issue, second(SmVersion::Sm86).issue, second(SmVersion::Sm86).waited_for),
        (4, 64, None)
    );
    assert_eq!(block(body).load.limit, Limit::Unit(Unit::F64));
}

#[test]
fn a_conflict_lengthens_a_shared_load_by_two_cycles_a_wavefront() {
    let latency = |stride| {
        block(&format!("mov.u32 %r1, %tid.x; mul.lo.u32 %r2, %r1, {stride}; ld.shared.u32 %r3, [%r2];")).instructions[2]
            .latency
    };
    assert_eq!([4, 8, 16, 32].map(latency), [23, 25, 29, 37]);
}

#[test]
fn memory_accesses_wait_for_a_barrier() {
    assert_eq!(block("bar.sync 0;\n ld.shared.u32 %r1, [s];").instructions[1].waited_for, Some(1));
}

#[test]
fn the_hottest_block_is_in_a_loop() {
    let report =
        schedule("div.u32 %r1, %r2, %r3;\n again: add.u32 %r1, %r1, 1;\n @%p1 bra again;\n ret;", SmVersion::Sm80);
    let hottest = &report.blocks[report.hottest_block.unwrap()];
    assert_eq!(
        (hottest.label.as_deref(), hottest.first_line, hottest.last_line, hottest.loop_depth),
        (Some("again"), 2, 3, 1)
    );
}

fn only_loop(body: &str) -> LoopSchedule {
    let [only] = &schedule(&format!("again: {body} @%p1 bra again;"), SmVersion::Sm80).loops[..] else {
        panic!("one loop was expected")
    };
    only.clone()
}

#[test]
fn a_pointer_chase_is_carried_by_its_load_and_a_sum_only_by_its_addition() {
    let chase = only_loop("ld.global.u64 %rd2, [%rd1];\n add.u32 %r1, %r1, 1;\n cvt.u64.u32 %rd1, %rd2;");
    assert_eq!((chase.carried_path_cycles, chase.carried_path.as_slice()), (204, [1, 3].as_slice()));
    assert_eq!((chase.load.cycles, chase.load.reordered_cycles), (204, 204));
    let sum = only_loop("ld.global.u32 %r2, [%rd1];\n add.u32 %r1, %r1, %r2;");
    assert_eq!((sum.carried_path_cycles, sum.carried_path), (4, vec![2]));
}

#[test]
fn a_chain_that_takes_two_iterations_to_close_costs_half_in_each() {
    let swap = only_loop("mov.u32 %r3, %r1; mov.u32 %r1, %r2; ld.shared.u32 %r2, [%r3];");
    assert_eq!(swap.carried_path_cycles, 23u64.div_ceil(2));
}

#[test]
fn reordering_overlaps_loads_unless_a_store_may_alias_them() {
    let twice = |between| {
        let body = format!(
            "ld.global.u32 %r1, [%rd1]; add.u32 %r2, %r1, 1; {between} ld.global.u32 %r3, [%rd2]; add.u32 %r4, %r3, 1;"
        );
        let load = block(&body).load;
        (load.reordered_cycles / 200, load.cycles / 200)
    };
    assert_eq!(twice(""), (1, 2));
    assert_eq!(twice("st.global.u32 [%rd3], %r2;"), (2, 2));
    assert_eq!(twice("st.global.u32 [%rd2+4], %r2;"), (1, 2));
}

#[test]
fn the_warps_needed_are_the_latency_over_the_work_on_each_of_four_schedulers() {
    // A load occupies its unit for 4 cycles, and the iteration takes 200 and a few.
    let load = only_loop("ld.global.u32 %r2, [%rd1]; add.u32 %r1, %r1, %r2;").load;
    assert_eq!((load.limit, load.limit_cycles, load.cycles), (Limit::Unit(Unit::Global), 4, 202));
    assert_eq!(load.warps_to_hide_latency, [4 * 51; 2]);
}

#[test]
fn each_pending_group_of_copies_hides_more_of_their_latency() {
    let cycles = |pending| {
        let body =
            format!("cp.async.ca.shared.global [s], [%rd1], 4; cp.async.commit_group; cp.async.wait_group {pending};");
        only_loop(&body).load.cycles
    };
    assert_eq!([0, 1, 3].map(cycles).map(|cycles| (cycles + 5) / 10), [20, 10, 5]);
}

#[test]
fn mmas_take_their_published_intervals() {
    let busy = |spelling: &str, [d, a, b]: [&str; 3]| {
        block(&format!("mma.sync.aligned.{spelling} {{{d}}}, {{{a}}}, {{{b}}}, {{{d}}};")).load.limit_cycles
    };
    let (four, two) = ("%r0, %r1, %r2, %r3", "%r4, %r5");
    assert_eq!(busy("m16n8k16.row.col.f32.f16.f16.f32", [four, four, two]), 8);
    assert_eq!(busy("m16n8k16.row.col.s32.u8.u8.s32", [four, two, "%r6"]), 4);
    assert_eq!(busy("m16n8k4.row.col.f32.tf32.tf32.f32", [four, two, "%r6"]), 4);
    assert_eq!(busy("m8n8k4.row.col.f64.f64.f64.f64", ["%rd0, %rd1", "%rd2", "%rd3"]), 16);
}

#[test]
fn a_tcgen05_mma_has_its_descriptors_shape_or_is_unknown() {
    let of = |descriptor: &str| {
        let text = format!(
            ".version 8.6 .target sm_100a .entry k() {{ .reg .b32 r; .reg .b64 d; .reg .pred p; mov.u32 r, {descriptor};
             tcgen05.mma.cta_group::1.kind::f16 [r], d, d, r, p; }}"
        );
        let module = oxiptx::parse::parse_ptx(&text).module;
        let report = analyze_schedule(kernel_of(&module), SmVersion::Sm100, &Default::default());
        (report.blocks[0].instructions[1].busy, report.unknown_lines)
    };
    assert_eq!(of(&(8 << 24 | 32 << 17 | 1 << 4).to_string()), (128, vec![]));
    assert_eq!(of("%tid.x").1, [2]);
}

#[test]
fn a_tcgen05_mma_weighs_as_the_work_of_all_four_schedulers() {
    let (descriptor, sums) = (8 << 24 | 32 << 17 | 1 << 4, "add.u32 x, x, 1;".repeat(100));
    let text = format!(
        ".version 8.6 .target sm_100a .entry k() {{ .reg .b32 r, x; .reg .b64 d; .reg .pred p; mov.u32 r, {descriptor};
         tcgen05.mma.cta_group::1.kind::f16 [r], d, d, r, p; @p ret;\n{sums} }}"
    );
    let module = oxiptx::parse::parse_ptx(&text).module;
    let report = analyze_schedule(kernel_of(&module), SmVersion::Sm100, &Default::default());
    let cycles: Vec<_> = report.blocks.iter().map(|block| block.load.limit_cycles).collect();
    assert_eq!((cycles, report.hottest_block), (vec![128, 200], Some(0)));
}

#[test]
fn a_block_belongs_to_its_innermost_loop() {
    let body = "outer: add.u32 %r1, %r1, 1;\n inner: add.u32 %r2, %r2, 1; @%p1 bra inner;\n @%p2 bra outer;\n ret;";
    let report = schedule(body, SmVersion::Sm80);
    let loops: Vec<_> = report.loops.iter().map(|it| (it.first_line, it.last_line, it.has_inner_loop)).collect();
    assert_eq!(loops, [(1, 3, true), (2, 2, false)]);
    assert_eq!(report.blocks.iter().map(|block| block.in_loop).collect::<Vec<_>>(), [Some(0), Some(1), Some(0), None]);
}

/// NVIDIA gives an RTX 5090 209.5 TFLOPS for f16, 419 for fp8 and 1676 for fp4, all into f32.
#[test]
fn only_block_scales_let_narrow_inputs_reach_their_peak_on_sm_120() {
    let teraflops = |k: u32, types: &str, scales: &str| {
        let text = format!(
            ".version 8.7 .target sm_120a .address_size 64 .entry k() {{ .reg .b32 r;
             mma.sync.aligned.m16n8k{k}.row.col.{types} {{r, r, r, r}}, {{r, r, r, r}}, {{r, r}}, {{r, r, r, r}}{scales}; }}"
        );
        assert_eq!(oxiptx::validate_ptx(&text).errors, []);
        let module = oxiptx::parse::parse_ptx(&text).module;
        let cycles =
            analyze_schedule(kernel_of(&module), SmVersion::Sm120, &Default::default()).blocks[0].load.limit_cycles;
        (f64::from(2 * 16 * 8 * k * 4 * 170) * 2407e-6 / cycles as f64).round()
    };
    let scales = ", r, {0, 0}, r, {0, 0}";
    assert_eq!([teraflops(16, "f32.f16.f16.f32", ""), teraflops(32, "f32.e4m3.e4m3.f32", "")], [210.0, 419.0]);
    assert_eq!(teraflops(32, "kind::f8f6f4.f32.e2m1.e2m1.f32", ""), 419.0);
    assert_eq!(teraflops(32, "kind::mxf8f6f4.block_scale.f32.e2m1.e2m1.f32.ue8m0", scales), 838.0);
    assert_eq!(teraflops(64, "kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0", scales), 1676.0);
}
