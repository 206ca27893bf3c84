//! The passes, the sweep, the bank advice and the machine code.

use std::sync::Arc;

use crossterm::event::KeyCode::*;

use super::{Driver, TRANSPOSE};
use crate::report::{Sass, SassLine};
use crate::tui_explorer::app::Event;
use crate::tui_explorer::inspect::InspectOverlay;
use crate::tui_explorer::worker::Progress;

#[test]
fn passes_are_switched_in_the_spec_and_show_their_diff() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.press(&[F(8)]).shows("No pass is on").press(&[Char('a')]).shows("[x] 4 schedule").shows("@@ -");
    insta::assert_snapshot!("passes_80x24", driver.press(&[Char('5')]).screen(80, 24));
    assert_eq!(
        driver.app.editor.text(),
        TRANSPOSE.replace("[params]", "passes = \"fold,strength,dce,pressure\"\n[params]")
    );
    assert_eq!(driver.press(&[Esc]).control('z').control('z').app.editor.text(), TRANSPOSE);
}

#[test]
fn a_sweep_starts_at_the_cursor_and_enter_applies_a_row() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.press(&[Down, Down, F(9)]).shows("[x] shared_layout").shows("3 of 3");
    insta::assert_snapshot!("sweep_80x24", driver.press(&[Right, Right, Char(' ')]).screen(80, 24));
    let best = driver.app.inspect.sweep.rows[0].settings.clone();
    driver.press(&[Enter]).shows("Ctrl+Z");
    let wanted = format!("{}tile = {}\n", TRANSPOSE.replace("plain", &best[0].1), best[1].1);
    assert!(best[0].1 != "plain" && driver.app.overlay.is_none());
    assert_eq!(driver.app.editor.text(), wanted);
    assert_eq!(driver.control('z').app.editor.text(), TRANSPOSE);
}

#[test]
fn rows_of_an_earlier_sweep_are_dropped() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.press(&[Down, Down]).app.update(Event::Key(F(9).into()));
    let late = driver.app.jobs.pop().unwrap();
    driver.press(&[Char(' ')]);
    late.run(&Arc::default(), &mut |event| driver.app.update(event));
    driver.shows("1 of 1");
}

#[test]
fn one_key_applies_the_advice_against_conflicts() {
    let mut driver = Driver::open(TRANSPOSE);
    assert_eq!(driver.control('g').app.editor.text(), TRANSPOSE.replace("plain", "swizzled"));
    driver.control('g').shows("no bank conflict is known");
}

#[test]
fn the_machine_code_opens_at_the_cursor_and_leads_back() {
    let line = |(at, text, number): (u32, &str, u32)| SassLine {
        control: 0,
        address: Some(at),
        ptx_line: Some(number),
        text: text.into(),
    };
    let lines = [(0, "S2R R0, SR_TID.X ;", 30), (16, "LDS R1, [R0] ;", 50), (32, "IADD3 R2, R1, 1 ;", 42)].map(line);
    let mut driver = Driver::open(TRANSPOSE);
    let sass = Progress::Sass(Ok(Sass { target: "sm_80".into(), lines: lines.into() }));
    driver.app.inspect.line = Some(40);
    driver.app.update(Event::Key(F(12).into()));
    driver.app.jobs.clear();
    let revision = driver.shows("working...").app.revision;
    driver.send(Event::Progress(revision, sass));
    // The row is found once, and not for each frame.
    assert_eq!(driver.app.inspect_overlay(), Some(&InspectOverlay::Sass { selected: 2 }));
    driver.shows("▸   42  0020  IADD3").press(&[Up, Enter]).shows("line 50 of");
    driver.press(&[F(12)]).shows("▸   50").press_on("S2R").shows("▸   30").press_on("S2R").shows("line 30 of");
}

#[test]
fn a_sweep_marks_the_row_that_the_spec_has() {
    let mut driver = Driver::open(&format!("passes = \"all+pressure\"\n{TRANSPOSE}"));
    driver.press(&[Down, Down, Down, F(9)]).press_on("] passes");
    let panel = &driver.app.inspect.sweep;
    let own: Vec<_> = panel.rows.iter().filter(|row| panel.is_the_spec(row)).flat_map(|row| &row.settings).collect();
    assert_eq!(own.iter().map(|(_, value)| value).collect::<Vec<_>>(), ["plain", "all+pressure"]);
}

#[test]
fn the_best_row_of_an_unfinished_sweep_does_not_pass_for_the_best_of_all() {
    let mut driver = Driver::open(TRANSPOSE);
    assert!(!driver.press(&[Down, Down, F(9)]).screen(200, 60).contains("so far"));
    driver.app.inspect.sweep.rows.pop();
    driver.shows("2 of 3 so far").press(&[Enter]).shows("only 2 of 3 rows were ranked yet");
}
