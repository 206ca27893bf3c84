//! What an edit changed, a pinned kernel, and a second target.

use crossterm::event::KeyCode::*;

use super::{Driver, LOOP, TRANSPOSE};
use crate::toolchain::Usage;
use crate::tui_explorer::inspect::Digest;

#[test]
fn an_edit_marks_its_lines_and_tells_the_figures_that_it_changed() {
    let mut driver = Driver::of_ptx(LOOP, &[]);
    let edited = LOOP
        .replace("128", "4")
        .replace("%r3", "%r13")
        .replace("    mov.u32 %r1, %", "    bar.sync 0;\n    mov.u32 %r1, %");
    driver.hides("→").press(&[Tab]).letters("g12\n").rewrite_ptx(&edited).is_at(13);
    driver.shows("conflict ways 32 → 1").shows("+1 ~1").shows("+ 7").shows("~10").hides("~11");
    driver.letters("c").is_at(7).letters("c").is_at(10);
    // The same kernel again is no edit.
    driver.rewrite_ptx(&edited).shows("conflict ways 32 → 1");
    driver.rewrite_ptx(&edited.replace("%r13", "%r14")).shows("no change").hides("→");
}

#[test]
fn another_size_is_an_edit_and_a_comment_is_none() {
    let (mut driver, padded) = (Driver::open(TRANSPOSE), TRANSPOSE.replace("plain", "padded"));
    driver.write_outside(&padded).write_outside(&format!("# why\n{padded}")).shows("conflict ways 32 → 1");
    driver.write_outside(&padded.replace("rows = 32", "rows = 64")).shows("no change").hides("conflict ways");
}

#[test]
fn a_pinned_kernel_stays_the_baseline() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.control('b').press(&[Down, Down, F(6), F(6)]).shows("from pinned: ").shows("conflict ways 32 → 1");
    insta::assert_snapshot!("compare_100x24", driver.control('d').press(&[Char('c')]).screen(100, 24));
    driver.press(&[F(5), F(5)]).shows("no change").press(&[Esc]).control('b').hides("pinned");
}

#[test]
fn a_second_target_follows_the_spec() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.control('d').shows("Compare with").press(&[Down, Down, Enter]).shows("sm_75 → now, sm_80");
    driver.shows(".target sm_75").shows(".target sm_80").press(&[Esc]);
    driver
        .write_outside(&TRANSPOSE.replace("plain", "padded"))
        .control('d')
        .hides("conflict ways 32")
        .hides("tile[1024]");
    driver.write_outside("template = \"gemm\"\nparams = { dtype = \"bf16\", path = \"mma\", m = 8, n = 8, k = 8 }");
    driver.shows("The spec gives no kernel for sm_75");
}

#[test]
fn an_estimate_is_never_set_against_the_count_of_ptxas() {
    let driver = Driver::open(TRANSPOSE);
    let figures = |registers: Option<u32>| {
        let mut report = driver.app.report().unwrap().clone();
        registers.into_iter().for_each(|registers| {
            report.set_ptxas(
                driver.app.program().unwrap(),
                Ok(Usage { registers, spill_bytes: 0, notes: Vec::new() }),
                &Default::default(),
            )
        });
        Digest::new(driver.app.inspect.code().unwrap(), report).figures
    };
    let news = |old, new| {
        let news = figures(new).against(&figures(old)).into_iter().filter(|figure| figure.is_news);
        news.map(|figure| format!("{} {} {}", figure.name, figure.old, figure.new)).collect::<Vec<_>>()
    };
    assert!(news(None, Some(128)).is_empty() && news(Some(128), None).is_empty());
    assert_eq!(news(Some(64), Some(128))[..2], ["registers 64 128", "blocks 4 2"]);
}
