//! A window of 80 by 24.

use super::{Driver, TRANSPOSE};

use crate::tui_explorer::panes::Pane;

#[test]
fn a_lesson_in_comments_is_whole_whichever_pane_has_the_focus() {
    let widest = "# The released lessons have 40 columns..";
    let steps = ["# first", "#", "#", "#", "#", "#", "#", widest, "route = \"shared\""];
    let mut driver = Driver::open(&format!("{TRANSPOSE}{}{}", steps.join("\n"), "\n".repeat(20)));
    driver.keys("ctrl+end").frame(80, 24);
    driver.app.editor.move_to(TRANSPOSE.lines().count() + steps.len() - 1, 0, false);
    for pane in driver.app.present_panes() {
        driver.app.focus = pane;
        let screen = driver.screen(80, 24);
        assert!(steps.iter().all(|line| screen.contains(line)), "{screen}");
    }
    driver.app.focus = Pane::Ptx;
    insta::assert_snapshot!("ptx_80x24", driver.screen(80, 24));
}

#[test]
fn the_top_bar_leaves_out_whole_parts_and_keeps_the_news() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.keys("down down f6");
    let top = |width| driver.screen(width, 24).lines().next().unwrap().to_owned();
    let (whole, narrow) = (top(200), top(80));
    assert!(whole.ends_with("256 threads") && narrow.contains("[edited] │ sm_80"), "{whole}\n{narrow}");
    assert!(narrow.contains("conflict ways 32 → 1"), "{narrow}");
    for line in (32..200).map(top) {
        let is_whole =
            |part: &str| whole.contains(&format!("{part} ")) || whole.ends_with(part) || part.ends_with(", …");
        assert!(line.split(" │ ").all(is_whole), "{line}");
    }
}

#[test]
fn the_spec_hints_at_the_steppers_the_shapes_and_saving() {
    let screen = Driver::open(TRANSPOSE).screen(80, 24);
    assert!(screen.ends_with("Alt+↑↓ step  F7 shapes  ^S save\n"), "{screen}");
}

#[test]
fn a_long_title_leaves_room_to_say_that_its_pane_is_stale() {
    let screen = Driver::open(TRANSPOSE).keys("x").screen(60, 24);
    assert_eq!(screen.matches("(stale)").count(), 4, "{screen}");
}
