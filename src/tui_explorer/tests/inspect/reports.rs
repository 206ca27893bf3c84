//! What the Run and Registers panes say.

use super::{Driver, TRANSPOSE};
use crate::report::words::below_peak;
use crate::tui_explorer::panes::Pane;

#[test]
fn the_run_has_the_counters_that_the_lessons_point_to_even_after_a_line_was_chosen() {
    let mut driver = Driver::open(&format!("{TRANSPOSE}route = \"direct\""));
    let counter = format!("{} warp instructions", driver.app.report().unwrap().run.as_ref().unwrap().warp_instructions);
    driver.keys("shift+tab f3").shows(&counter).shows("1152 global sectors: loads ideal, stores 8.0x the ideal");
    driver.keys("enter").hides(&counter).shows("o: overview").keys("o").shows(&counter);
    driver.keys("down").hides(&counter).keys("esc").shows(&counter);
}

#[test]
fn the_schedule_shows_a_timeline_until_a_line_is_chosen_and_moves_through_time() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.app.focus = Pane::Schedule;
    let cycles = |driver: &Driver| {
        let screen = driver.screen(200, 50);
        screen
            .split("cycles ")
            .find(|it| it.starts_with(char::is_numeric))
            .map(|it| it.split(' ').next().unwrap().to_owned())
    };
    assert!(driver.screen(200, 50).contains("long scoreboard"));
    let whole = cycles(&driver).unwrap();
    let closer = cycles(driver.action("timeline_closer")).unwrap();
    let later = cycles(driver.keys("right")).unwrap();
    assert!(whole.starts_with("0-") && closer != whole && later != closer, "{whole} {closer} {later}");
    assert!(driver.action("timeline").screen(200, 50).contains("These lines take an estimated"));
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
