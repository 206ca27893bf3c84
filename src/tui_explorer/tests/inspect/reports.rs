//! What the Run and Registers panes say.

use super::{Driver, TRANSPOSE};
use crate::analysis::schedule::Bound;
use crate::report::words::{below_peak, roofline_headline};

#[test]
fn the_run_has_the_counters_that_the_lessons_point_to_even_after_a_line_was_chosen() {
    let mut driver = Driver::open(&format!("{TRANSPOSE}route = \"direct\""));
    let counter = format!("{} warp instructions", driver.app.report().unwrap().run.as_ref().unwrap().warp_instructions);
    driver.keys("shift+tab f3").shows(&counter).shows("1152 global sectors: loads ideal, stores 8.0x the ideal");
    driver.keys("enter").hides(&counter).shows("o: overview").keys("o").shows(&counter);
    driver.keys("down").hides(&counter).keys("esc").shows(&counter);
}

#[test]
fn a_roofline_that_differs_from_the_verdict_says_what_it_assumes() {
    let driver = Driver::open(TRANSPOSE);
    let report = driver.app.report().unwrap();
    let (mut roofline, mut estimate) = (report.roofline.clone().unwrap(), report.estimate.clone().unwrap());
    (roofline.bound, estimate.sms) = (Bound::Memory, 108);
    for (bound, busy_sms, words) in [
        (Bound::Memory, 4, "memory bound"),
        (Bound::Shared, 4, "memory bound if all 108 SMs had work"),
        (Bound::Latency, 108, "memory bound if no warp waited"),
        (Bound::Shared, 108, "memory bound without waits, spills and uneven work"),
    ] {
        (estimate.bound, estimate.busy_sms) = (bound, busy_sms);
        assert_eq!(roofline_headline(&roofline, Some(&estimate)), words);
    }
}

#[test]
fn a_count_below_the_peak_is_explained() {
    // Each argument is live in the PTX until the sum takes it, and needs no register in the machine code.
    let each = |text: &dyn Fn(u32) -> String, between| (0..40).map(text).collect::<Vec<_>>().join(between);
    let ptx = format!(
        ".version 7.0\n.target sm_80\n.entry k({}) {{\n.reg .b32 %r<41>; .shared .b32 sum;\n{}\n\
         mov.u32 %r40, %tid.x;\n{}\nst.shared.u32 [sum], %r40;\n}}",
        each(&|it| format!(".param .u32 a{it}"), ","),
        each(&|it| format!("ld.param.u32 %r{it}, [a{it}];"), "\n"),
        each(&|it| format!("add.u32 %r40, %r40, %r{it};"), "\n"),
    );
    let mut driver = Driver::of_ptx(&ptx, &[]);
    let mut registers =
        driver.shows("PTX peak 41").shows("ptxas folds and reorders").app.report().unwrap().registers.clone();
    (registers.pressure.estimate, registers.ptxas) = (48, Some(44));
    assert_eq!(below_peak(&registers), None);
}
