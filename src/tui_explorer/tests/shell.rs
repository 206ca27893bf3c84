//! The palette, the mouse, and terminals with few colours.

use crate::tui_explorer::panes::Pane;
use crossterm::event::KeyCode::*;
use crossterm::event::MouseEventKind::{self, Down as Press, Drag, ScrollDown};
use crossterm::event::{KeyModifiers, MouseButton, MouseEvent};
use ratatui::style::{Color, Modifier};

use super::{Driver, TRANSPOSE};
use crate::tui_explorer::app::{Event, Request};
use crate::tui_explorer::colours::Depth;
use crate::tui_explorer::field::Field;
use crate::tui_explorer::keymap::Keymap;
use crate::tui_explorer::palette::Palette;

impl Driver {
    #[track_caller]
    pub(super) fn point(&mut self, kind: MouseEventKind, text: &str) -> &mut Self {
        let (column, row) = self.place_of(text);
        self.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    }

    #[track_caller]
    pub(super) fn press_on(&mut self, text: &str) -> &mut Self {
        self.point(Press(MouseButton::Left), text)
    }
}

#[test]
fn the_palette_finds_every_action_by_its_name() {
    let keymap = Keymap::default();
    for (binding, _) in keymap.bindings() {
        let palette = Palette { query: Field::new(binding.action), selected: 0 };
        assert_eq!(palette.matches(&keymap)[0].0.action, binding.action);
    }
}

#[test]
fn the_palette_runs_an_action_in_the_pane_that_has_it() {
    let mut driver = Driver::open(TRANSPOSE);
    insta::assert_snapshot!("palette_80x24", driver.control('p').type_in("copy").screen(80, 24));
    let text = driver.type_in(" PTX\n").app.program().unwrap().ptx.clone();
    assert_eq!(driver.app.requests, [Request::Copy { what: "the PTX".into(), text }]);
    driver.type_in("#").press(&[Tab, Char(':')]).type_in("jk q?\n").shows("no action has these words");
    assert_eq!(driver.control('u').type_in("undo\n").app.focus, Pane::Spec);
    assert_eq!(driver.app.editor.text(), TRANSPOSE);
}

#[test]
fn the_mouse_places_the_cursor_selects_and_chooses() {
    let mut driver = Driver::open(&format!("#\t世 wide\n{TRANSPOSE}"));
    assert_eq!(driver.press_on("wide").app.editor.position(), (0, 4));
    driver.point(Drag(MouseButton::Left), " = \"transpose");
    assert_eq!(driver.app.editor.selected_text().unwrap(), "wide\ntemplate");
    assert_eq!(driver.press_on("Registers").app.focus, Pane::Registers);
    assert_eq!(driver.point(ScrollDown, "template").app.editor.position().0, 4);
    driver.press_on("plain").keys("ctrl+space").press_on("\"padded").shows("tile[1056]");
    driver.press_on("^P menu").press_on("Try the next chip").shows(".target sm_86");
    driver.control('o').press_on("Softmax along").shows(".entry softmax");
}

#[test]
fn a_click_chooses_in_the_lists_and_panels_and_one_beside_them_closes_them() {
    let mut driver = Driver::open(TRANSPOSE);
    let peak = driver.app.report().unwrap().registers.pressure.peak_line;
    driver.control('l').press_on("the peak of");
    assert_eq!((driver.app.inspect.line, driver.app.focus, &driver.app.overlay), (Some(peak), Pane::Ptx, &None));
    assert_eq!(driver.control('l').press_on("template").app.inspect.line, Some(peak));
    assert_eq!(driver.app.overlay, None);

    driver.keys("t").press_on("same spec on sm_86").shows("sm_86 → now").press_on("%tid.x");
    assert!(driver.app.overlay.is_some());
    assert_eq!(driver.press_on("%tid.x").app.overlay, None);
    assert!(driver.app.inspect.code().unwrap().text(driver.app.ptx_line()).contains("%tid.x"));

    driver.keys("f8").press_on("1 fold").shows("[x] 1 fold").keys("esc esc ctrl+z");
    driver
        .keys("ctrl+home down down f9")
        .press_on("] passes")
        .shows("9 of 9")
        .press_on("] passes")
        .press_on("swizzled");
    assert_eq!(driver.app.editor.text(), TRANSPOSE.replace("plain", "swizzled"));

    driver.keys("f7").press_on("13 13").shows("A[3][2] is in lane 13");
}

#[test]
fn the_help_scrolls_to_its_end_and_straight_back() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.frame(80, 24);
    let end = driver.press(&[F(1), End]).screen(80, 24);
    assert!(end.contains("\"stale\" panes") && driver.press(&[Up]).screen(80, 24) != end);
}

#[test]
fn with_few_colours_or_none_the_cursor_and_selections_still_show() {
    let mut driver = Driver::open(TRANSPOSE);
    for depth in [Depth::None, Depth::Sixteen] {
        driver.app.depth = depth;
        let frame = driver.keys("esc ctrl+home shift+right shift+right tab").frame(120, 40);
        let is_allowed =
            |colour| colour == Color::Reset || (depth == Depth::Sixteen && matches!(colour, Color::Indexed(..16)));
        assert!(frame.content.iter().all(|cell| is_allowed(cell.fg) && cell.bg == Color::Reset));
        let reversed = ["template", "mplate", ".entry"]
            .map(|text| frame[driver.place_of(text)].modifier.contains(Modifier::REVERSED));
        assert_eq!(reversed, [true, false, true]);
    }
    driver.app.theme.accent = Color::Rgb(255, 0, 1);
    driver.app.depth = Depth::Indexed;
    assert_eq!(driver.frame(120, 40)[driver.place_of("template")].fg, Color::Indexed(196));
}

#[test]
fn esc_and_a_control_key_in_one_packet_are_both_taken() {
    let mut driver = Driver::open(TRANSPOSE);
    assert!(driver.keys("f1 ctrl+alt+q").app.has_quit && driver.app.overlay.is_none());
}
