//! The spec's editor.

use crate::tui_explorer::panes::Pane;
use std::path::Path;

use crossterm::event::KeyCode::*;
use ratatui::style::Modifier;

use super::{Driver, TRANSPOSE};
use crate::error::{Diagnostic, Span};
use crate::limits::MAX_SPEC_BYTES;
use crate::spec::Problem;
use crate::tui_explorer::app::Request;

#[test]
fn a_spec_can_be_written_by_completion_alone() {
    let mut driver = Driver::open("");
    driver.type_in("te").shows("The kind of kernel").press(&[Tab]).type_in("tra").press(&[Tab, Enter]);
    driver.type_in("[").press(&[Char('p'), Tab, Enter]).type_in("sh");
    insta::assert_snapshot!("completion_80x24", driver.press(&[Tab]).screen(80, 24));
    driver.press(&[Down, Enter]).shows("tile[1056]");
    let written = "template = \"transpose\"\n[params]\nshared_layout = ";
    assert_eq!(driver.app.editor.text(), format!("{written}\"padded\""));
    assert_eq!(driver.keys("home ctrl+space up enter").app.editor.text(), format!("{written}\"plain\""));
    assert_eq!(driver.control('z').app.editor.text(), format!("{written}\"padded\""));
}

#[test]
fn typing_a_spec_out_is_never_disturbed_by_the_menu() {
    let text = format!("{TRANSPOSE}tile = 1\ndtype = \"f\ndt\n");
    let mut driver = Driver::open("");
    text.chars().for_each(|c| driver.app.key(if c == '\n' { Enter } else { Char(c) }.into()));
    assert_eq!(driver.app.editor.text(), text);
    assert_eq!(driver.press(&[Tab]).app.focus, Pane::Ptx);
}

#[test]
fn files_and_kernels_are_offered_and_keys_explained() {
    let mut driver = Driver::open("");
    let kernels = ".version 7.0\n.target sm_80\n.entry one() { ret; }\n.entry two() { ret; }";
    std::fs::write(driver.file.with_file_name("pair.PTX"), kernels).unwrap();
    driver.type_in("pt").press(&[Tab, Enter, Enter]).type_in("ent").press(&[Tab, Down, Enter]);
    assert_eq!(driver.shows("entry: The kernel to show").app.editor.text(), "ptx = \"pair.PTX\"\nentry = \"two\"");
}

#[test]
fn tokens_have_their_colours_even_while_text_is_selected() {
    let mut driver = Driver::open(TRANSPOSE);
    let (frame, theme) = (driver.keys("shift+down").frame(120, 40), driver.app.theme.clone());
    let colours = ["template", "\"plain", "# a", "32\u{20}   ", "params]"].map(|text| frame[driver.place_of(text)].fg);
    assert_eq!(colours, [theme.accent, theme.string, theme.comment, theme.number, theme.directive]);
}

#[test]
fn a_mistake_in_another_file_is_not_marked_in_the_spec() {
    let mut driver = Driver::open(TRANSPOSE);
    let mistake = || vec![Diagnostic::error("no good").at(Span { line: 4, column: 1, length: 4 })];
    for (file, place, is_marked) in [("kernel.toml", "line 4: no good", true), ("k.cu", "k.cu:4: no good", false)] {
        driver.app.problems = Problem::all(Path::new(&driver.file.with_file_name(file)), "", mistake());
        let (frame, (x, y)) = (driver.shows(place).frame(120, 40), driver.place_of("rows = "));
        assert_eq!(frame[(x, y)].modifier.contains(Modifier::UNDERLINED), is_marked);
        assert_eq!(frame[(x - 1, y)].symbol() == "✗", is_marked);
    }
    driver.shows("k.cu has a mistake");
}

#[test]
fn cut_copy_and_paste_are_each_one_step() {
    let mut driver = Driver::open("# é1\n# 2\n");
    assert_eq!(driver.keys("ctrl+x down ctrl+v").app.editor.text(), "# 2\n# é1\n");
    driver.keys("up shift+end ctrl+c");
    assert_eq!(driver.app.requests.pop(), Some(Request::Copy { what: "4 characters".into(), text: "# é1".into() }));
    assert_eq!(driver.paste("# a\r\n# b").app.editor.text(), "# 2\n# a\n# b\n");
    assert_eq!(driver.control('z').app.editor.text(), "# 2\n# é1\n");
    assert!(!driver.app.has_quit && driver.control('c').app.has_quit);
}

#[test]
fn nothing_makes_a_spec_larger_than_its_limit() {
    let mut driver = Driver::open(&"#".repeat(MAX_SPEC_BYTES as usize));
    driver.paste("#").shows("1 MiB at most").keys("# enter alt+y ctrl+v").shows("1 MiB at most");
    assert!(!driver.app.is_modified());
}

#[test]
fn a_value_is_stepped_however_far_down_it_stands() {
    let text = format!("{}sm = 80", "\n".repeat(70_000));
    let mut driver = Driver::open(&format!("template = \"softmax\"{text}"));
    assert!(driver.keys("ctrl+end f6").shows("70001 sm = 86").app.editor.text().ends_with("\n\nsm = 86"));
}
