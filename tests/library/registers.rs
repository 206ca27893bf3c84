mod estimate;

use oxiptx::report::Report;
use oxiptx::spec::{Input, Options};
use oxiptx::{RegisterPressureReport, analyze_register_pressure};

use crate::{kernel_of, module_with};

fn pressure(body: &str) -> RegisterPressureReport {
    analyze_register_pressure(kernel_of(&module_with("", body)))
}

fn live(body: &str) -> Vec<u32> {
    pressure(body).lines.iter().map(|line| line.live).collect()
}

#[test]
fn a_value_lives_from_its_write_to_its_last_read_and_64_bits_count_twice() {
    let report = pressure(
        "ld.param.u64 %rd1, [data];
         mov.u32 %r1, %tid.x;
         add.u32 %r2, %r1, 1;
         add.u32 %r3, %r1, %r2;
         st.global.u32 [%rd1], %r3;",
    );
    assert_eq!(report.lines.iter().map(|line| line.live).collect::<Vec<_>>(), [2, 3, 4, 3, 0]);
    assert_eq!((report.peak, report.peak_line), (4, 3));
    assert_eq!(report.live_at_peak, ["%rd1", "%r1", "%r2"]);
}

#[test]
fn too_many_values_across_too_many_blocks_give_lower_bounds_that_say_so() {
    let report = |count: u32| {
        let step = |n| format!("ld.global.u32 %v{n}, [%a]; @%p bra L{n}; add.u32 %v{n}, %v{n}, 1; L{n}:\n");
        let (loads, stores): (String, String) =
            (0..count).map(|n| (step(n), format!("st.global.u32 [%a], %v{n};\n"))).collect();
        let text = format!(
            ".version 8.0 .target sm_80 .entry k() {{ .reg .pred %p; .reg .b64 %a; .reg .b32 %v<{count}>; {loads}{stores} }}"
        );
        Report::new(&Input::from_text("k.ptx", &text).load(&Options::default()).unwrap())
    };
    let (whole, partial) = (report(300), report(4000));
    assert_eq!((whole.registers.pressure.peak, whole.registers.pressure.is_partial), (300, false));
    assert!(partial.registers.pressure.is_partial && (255..4000).contains(&partial.registers.pressure.peak));
    let text = partial.to_string();
    assert!(["Registers: unknown", "at least", "lower bounds"].iter().all(|words| text.contains(words)));
}

#[test]
fn a_loop_keeps_alive_what_its_next_iteration_reads() {
    // %r1 is last read at the top of the loop, but the back edge needs it below that too.
    let body = "mov.u32 %r1, %tid.x;
                mov.u32 %r2, 0;
         again: add.u32 %r2, %r2, %r1;
                setp.lt.u32 %p1, %r2, 100;
                @%p1 bra again;
                ret;";
    assert_eq!(live(body), [1, 2, 2, 2, 2, 0]);
    assert_eq!(pressure(body).peak_predicates, 1);
}

#[test]
fn a_guarded_write_does_not_end_the_value_before_it() {
    let body = |guard| format!("mov.u32 %r1, 7; mov.pred %p1, 1; {guard} mov.u32 %r1, 8; st.shared.u32 [s], %r1;");
    assert_eq!(live(&body("@%p1")), [1, 1, 1, 0]);
    assert_eq!(live(&body("")), [1, 0, 1, 0]);
}

#[test]
fn a_first_write_under_a_guard_does_not_reach_back_to_the_entry() {
    let body =
        "mov.pred %p1, 1; @%p1 bra skip; ret; skip: mov.pred %p2, 1; @%p1 mov.u32 %r1, 8; @%p1 st.shared.u32 [s], %r1;";
    assert_eq!(live(body), [0, 0, 0, 0, 1, 0]);
}

#[test]
fn the_two_sides_of_a_branch_do_not_add_up() {
    let body = "mov.u32 %r1, 1; mov.u32 %r2, 2; mov.pred %p1, 1; @%p1 bra other;
                mov.u32 %r3, 3; st.shared.u32 [%r1], %r3; ret;
         other: mov.u32 %r4, 4; st.shared.u32 [%r2], %r4;";
    assert_eq!(live(body), [1, 2, 2, 2, 2, 0, 0, 2, 0]);
}

#[test]
fn the_values_at_the_peak_are_grouped_by_what_makes_them() {
    let report = pressure(
        "mov.u32 %r1, 0; mov.u32 %r2, 0; ld.param.u64 %rd1, [data];
         again: ld.global.u32 %r3, [%rd1];
         add.u32 %r1, %r1, %r3; add.u32 %r2, %r2, %r3; @%p1 bra again;",
    );
    let groups: Vec<_> = report.groups_at_peak.iter().map(|it| (it.opcode, it.line, it.registers)).collect();
    assert_eq!(groups, [("ld.param.u64", 1, 2), ("add.u32", 3, 2), ("ld.global.u32", 2, 1)]);
}

#[test]
fn a_result_is_live_at_a_guarded_return() {
    let text = ".version 8.0 .target sm_80 .func (.reg .b32 r) f() { .reg .pred p;
                mov.u32 r, 1; mov.pred p, 1; @p ret; mov.u32 r, 2; ret; }";
    let report = analyze_register_pressure(oxiptx::parse::parse_ptx(text).module.functions().next().unwrap());
    assert_eq!(report.lines.iter().map(|line| line.live).collect::<Vec<_>>(), [1; 5]);
}
