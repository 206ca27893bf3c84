//! The source pane.

use crate::tui_explorer::files;
use crate::tui_explorer::panes::Pane;
use crossterm::event::KeyCode::*;
use crossterm::event::MouseEventKind;

use super::{Driver, LOOP};
use crate::spec::Input;
use crate::tui_explorer::Document;
use crate::tui_explorer::app::Event;

pub(super) const CUDA: &str = "\
__global__ void k() {
    int row = threadIdx.x;
    tile[row][0] = row;  // \u{4e16}\x1b[2J
    // Nothing comes of this line.
}
";

pub(super) const PTX: &str = "\
.version 7.0
.target sm_80
.address_size 64
.entry k() {
\t.reg .b32 %r<4>; .shared .align 4 .b8 tile[4096];
\t.loc 1 2 5
\tmov.u32 \t%r1, %tid.x;
\t.loc 1 3 5
\tmov.u32 \t%r2, tile;
\tmad.lo.u32 \t%r3, %r1, 128, %r2;
\tst.shared.u32 \t[%r3], %r1;
\t.loc 1 5 1
\tret;
}
.file 1 \"elsewhere/k.cu\"
";

#[test]
fn the_source_and_the_ptx_share_the_cursor() {
    let mut driver = Driver::of_ptx(PTX, &[("k.cu", CUDA)]);
    driver.shows("└ 32-way bank conflict").press(&[Tab]).is_at(11).shows("•  9").shows("• 10");
    insta::assert_snapshot!("source_80x24", driver.screen(80, 24));
    driver.letters(".").is_at(9).press(&[Up]).is_at(7).press(&[Down, Down]).is_at(11).shows("k.cu:4: 0 instructions");
    driver.letters("/threadidx\n").is_at(7).letters("g5\n").is_at(13);
    driver.letters("vg9\n").shows("▸3   3").shows("k.cu:3: ").click_on("int row").is_at(7);
}

#[test]
fn without_its_file_there_is_no_source_pane() {
    let mut driver = Driver::of_ptx(PTX, &[]);
    driver.press(&[Tab]).letters("v").shows("k.cu was not found").letters("l").shows("11  k.cu:3  32-way");
    assert_eq!(driver.press(&[Enter, BackTab]).app.focus, Pane::Spec);
    let mut driver = Driver::of_ptx(PTX, &[("k.cu", CUDA)]);
    assert_eq!(driver.press(&[Tab]).rewrite_ptx(LOOP).app.focus, Pane::Ptx);
}

#[test]
fn the_source_scrolls_sideways_as_far_as_its_lines_go() {
    let long = CUDA.replace("threadIdx.x;", &format!("{}threadIdx.x;", "0 + ".repeat(20)));
    let mut driver = Driver::of_ptx(PTX, &[("k.cu", &long)]);
    driver.press(&[Tab]).hides("threadIdx").press(&[Right; 30]).shows("+ threadIdx.x;").hides("int row");
    driver.shows(".entry k").press(&[Esc]).shows("int row");
    assert!(driver.point(MouseEventKind::ScrollRight, "int row").app.panes.source.sideways.columns > 0);
}

#[test]
fn a_draft_goes_by_its_file_and_is_whole_beside_the_source() {
    let mut driver = Driver::of_ptx(PTX, &[("k.cu", CUDA)]);
    let draft = Document::from_input(&Input::open(driver.file.with_file_name("k.ptx")).unwrap());
    files::open(&mut driver.app, draft);
    let screen = driver.send(Event::Redraw).screen(80, 24);
    assert!(screen.starts_with(" k.ptx │") && screen.contains("32-way bank conflict"), "{screen}");
    assert!(driver.app.editor.lines().iter().all(|line| screen.contains(line)), "{screen}");
    assert!(driver.letters("sm = 86\n").screen(80, 24).contains("Source: k.cu"));
}

#[test]
fn kernels_and_arrays_have_their_names_from_the_source() {
    let ptx = LOOP.replace("first", "_Z5firstv").replace("second", "_ZN2ns6secondILi4EEEvv");
    let mut driver = Driver::of_ptx(&ptx.replace("tile", "_ZZ5firstvE4tile"), &[]);
    driver
        .shows("in `tile`,")
        .press(&[Tab])
        .letters("g5")
        .press(&[Enter])
        .shows(" first()")
        .letters("K")
        .click_on("ns::second<4>()");
    assert!(driver.shows("kernel 2 of 2").app.editor.text().contains("entry = \"ns::second<4>\""));
}
