use oxiptx::analysis::schedule::BlockSchedule;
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
    assert_eq!((block.cycles, block.stall_cycles), (205, 201));
}

#[test]
fn independent_work_is_limited_by_its_unit() {
    let body = "add.f64 %rd1, %rd7, %rd7; add.f64 %rd2, %rd7, %rd7;";
    let second = |chip| schedule(body, chip).blocks[0].instructions[1].clone();
    assert_eq!(
        (second(SmVersion::Sm80).issue, second(SmVersion::Sm86).issue, second(SmVersion::Sm86).waited_for),
        (4, 64, None)
    );
    assert_eq!(block(body).units[0].unit, Unit::F64);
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
