//! Findings, registers, branches, searching and folds.

use crate::tui_explorer::panes::Pane;
use crossterm::event::KeyCode::*;
use ratatui::style::Modifier;

use super::{Driver, LOOP, TRANSPOSE};
use crate::tui_explorer::app::Event;
use crate::tui_explorer::worker::Job;

fn at_line(line: u32) -> Driver {
    let mut driver = Driver::of_ptx(LOOP, &[]);
    driver.press(&[Tab]).letters(&format!("g{line}\n")).is_at(line);
    driver
}

#[test]
fn findings_are_listed_and_lead_to_their_lines() {
    let mut driver = Driver::of_ptx(LOOP, &[]);
    driver
        .shows("12   3  32w")
        .control('l')
        .shows("▸ 32w    12  32-way bank conflict in st.shared.u32 (derived)")
        .is_at(12);
    driver.press(&[End]).shows("the peak of 3 live registers").is_at(10).press(&[Esc]).is_at(12);
    driver.control('n').is_at(12).press(&[Tab]).letters("E").is_at(10).letters("b").is_at(12);
}

#[test]
fn a_fault_and_an_error_are_marked_in_the_gutter() {
    let mut driver = Driver::of_ptx(&LOOP.replace("128", "256"), &[]);
    driver
        .write_outside("ptx = \"k.ptx\"\nentry = \"first\"\n[launch]\ngrid = 1\nblock = 32\nargs = []\n")
        .shows("12   3    ✗");
    driver.rewrite_ptx(&LOOP.replace("call", "cal")).control('n').is_at(16).shows("did you mean `call`");
}

#[test]
fn the_gutter_never_has_the_figures_of_another_text() {
    let mut driver = Driver::of_ptx(LOOP, &[]);
    std::fs::write(driver.file.with_file_name("k.ptx"), format!("\n{LOOP}")).unwrap();
    driver.app.update(Event::FilesChanged);
    let (job, mut events) = (driver.app.jobs.pop().unwrap(), Vec::new());
    job.run(&Default::default(), &mut |event| events.push(event));
    driver.send(events.remove(0)).shows("of 24").hides("32w").send(events.remove(0)).shows("13   3  32w");
}

#[test]
fn a_register_lights_up_where_it_is_written_and_read() {
    let mut driver = at_line(7);
    driver.shows("%r1: 1 write, 2 reads");
    // Neither %r10 nor the other kernel's %r1 is among them.
    assert_eq!((&*driver.text_in(Modifier::REVERSED), &*driver.text_in(Modifier::UNDERLINED)), ("%r1", "%r1%r1"));
    driver.letters("u").is_at(9).letters("u").is_at(14).letters("u").is_at(7).letters("U").is_at(14);
    driver.letters("R").shows("%r3: 2 writes, 3 reads").letters("d").is_at(13).letters("d").is_at(10);
    driver.letters("g11\njd").is_at(9).letters("d").is_at(7).letters("bb").is_at(12);
    driver.click_on("%r10, tile").is_at(8).click_on("%r1, 128").is_at(9).shows("%r1: 1 write");
}

#[test]
fn branches_and_calls_are_followed_and_lead_back() {
    let mut driver = at_line(15);
    driver.letters("f").is_at(11).letters("f").is_at(15).letters("jf").is_at(4);
    driver.letters("b").is_at(16).letters("b").is_at(11).letters("jf").shows("there is no branch").is_at(12);
}

#[test]
fn a_search_moves_as_it_is_typed_and_can_be_taken_back() {
    let mut driver = at_line(9);
    driver.letters("/mov").is_at(10).shows("match 3 of 4").press(&[Down]).is_at(21).press(&[Esc]).is_at(9);
    driver.letters("/MOV").shows("no match").is_at(9).press(&[Backspace; 3]).paste("ret;\n").letters("\n").is_at(17);
    driver.letters("n").is_at(22).letters("n").is_at(4).letters("N").is_at(22);
    driver.rewrite_ptx(&format!("// ret;\n{LOOP}")).is_at(23).letters("n").is_at(1);
    assert!(driver.press(&[Esc]).app.focus == Pane::Ptx && driver.press(&[Esc]).app.focus == Pane::Spec);
    driver.press(&[Tab]).letters("g99\n").shows("there is no line 99; the last is 24");
}

#[test]
fn phases_fold_and_stay_folded_through_an_edit() {
    let mut driver = Driver::open(TRANSPOSE);
    let phases: Vec<u32> = (1..)
        .zip(driver.app.program().unwrap().ptx.lines())
        .filter(|it| it.1.contains("// == "))
        .map(|it| it.0)
        .collect();
    driver.press(&[Tab]).letters("Z").is_at(phases[0]).hides("%tid.x").letters("j").is_at(phases[1]);
    driver.letters("k").is_at(phases[0]).shows(&format!("··· {} lines", phases[1] - phases[0] - 1));
    driver
        .press(&[F(2)])
        .hides("%tid.x")
        .letters("/%tid.x\n")
        .shows("%tid.x;")
        .press(&[Esc])
        .letters("z")
        .hides("%tid.x");
    driver.letters("Z").hides("···");
    at_line(13).letters("z").is_at(11).shows("again: ··· 6 lines").shows("11      32w").letters("j").is_at(18);
}

#[test]
fn another_kernel_is_chosen_from_a_list() {
    let mut driver = at_line(1);
    driver.letters("g21\n").shows("the reports are of another kernel").shows("kernel 1 of 2");
    driver.letters("Kj\n").shows("kernel 2 of 2").shows("no shared accesses").is_at(19);
    assert!(driver.app.editor.text().contains("entry = \"second\""));
}

#[test]
fn a_click_in_a_report_moves_the_cursor_and_the_text_stays_put() {
    let mut driver = Driver::open(TRANSPOSE);
    let worst = driver.app.report().unwrap().banks.accesses.iter().find(|it| it.ways == Some(32)).unwrap().line;
    driver.click_on("32 ways ld").is_at(worst).screen(200, 60);
    let top = driver.app.panes.ptx.top.get();
    driver.press(&[BackTab, BackTab, Up, Up]).is_at(worst - 2).screen(200, 60);
    assert_eq!(driver.app.panes.ptx.top.get(), top);
}

#[test]
fn a_replaced_kernel_is_left_for_the_worker_to_free() {
    let mut driver = Driver::of_ptx(LOOP, &[]);
    let old = std::sync::Arc::downgrade(driver.app.inspect.code().unwrap());
    driver.app.update(Event::FilesChanged);
    driver.app.jobs.pop().unwrap().run(&Default::default(), &mut |event| driver.app.update(event));
    assert!(old.upgrade().is_some());
    driver.app.jobs.retain(|job| !matches!(job, Job::Dispose(_)));
    assert!(old.upgrade().is_none());
}
