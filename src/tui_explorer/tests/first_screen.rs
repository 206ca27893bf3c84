//! What a new user meets.

use crate::tui_explorer::files;
use crate::tui_explorer::panes::Pane;
use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::{Driver, Event, SAMPLES, TRANSPOSE};
use crate::arch::SmVersion;

fn on(chip: SmVersion) -> Driver {
    let mut driver = Driver::open(SAMPLES[0].text);
    driver.app.try_chip(chip);
    driver.send(Event::Redraw);
    driver
}

#[test]
fn it_opens_at_the_mma_and_its_first_keys_work() {
    for (chip, mma) in [
        (SmVersion::Sm80, "mma.sync.aligned"),
        (SmVersion::Sm90, "wgmma.mma_async"),
        (SmVersion::Sm100, "tcgen05.mma.cta"),
    ] {
        let mut driver = on(chip);
        let screen = driver.screen(80, 24);
        assert!(["tile_m = 128", "F7 shapes", mma].iter().all(|text| screen.contains(text)), "{screen}");
        driver.shows(".entry gemm · .target sm_").keys("alt+down").shows("tile_m = 64");
        driver.keys("tab home f7").shows(&format!("▸{mma}"));
    }
}

#[test]
fn a_kernel_without_an_mma_opens_at_its_longest_loop() {
    let driver = Driver::open("template = 'gemm'\nparams.dtype = 'f32'\n");
    let (code, report) = (driver.app.inspect.code().unwrap(), driver.app.report().unwrap());
    let main = report.schedule.loops.iter().max_by_key(|each| each.last_line - each.first_line).unwrap();
    assert_eq!(code.start, main.first_line);
}

#[test]
fn the_step_key_finds_a_value_in_a_lesson() {
    let mut driver =
        Driver::open("# A lesson.\n#\n# Read this.\ntemplate = 'transpose'\n[params]\nrows = 32\n# Try:\ntile = 32\n");
    assert_eq!(driver.app.editor.position(), (0, 0));
    driver.keys("alt+down").shows("the cursor is now on tile").keys("alt+up").shows("tile = 64");
    Driver::open("template = 'transpose'\nsm = 80\n").keys("alt+up alt+up").shows("sm = 86");
}

#[test]
fn overruled_values_are_marked() {
    assert!(!on(SmVersion::Sm80).screen(200, 60).contains("overruled"));
    let mut driver = on(SmVersion::Sm100);
    driver.app.options.set = vec!["Tile-N=64".into(), "stages=3".into()];
    driver.shows("≠sm = 80").shows("← overruled: sm_100").shows("≠tile_n = 128 ← overruled: 64");
    assert_eq!(driver.screen(200, 60).matches('≠').count(), 2);
}

#[test]
fn a_chip_is_picked_from_a_list_by_key_or_by_click() {
    let mut driver = on(SmVersion::Sm89);
    driver.keys("alt+c").shows("sm_90   H100      wgmma").keys("down enter").shows(".target sm_90a");
    let (column, row) = driver.place_of("sm_90");
    let kind = MouseEventKind::Down(MouseButton::Left);
    driver.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })).shows("▸• sm_90");
}

#[test]
fn each_report_begins_with_a_sentence_and_each_pane_explains_itself() {
    let mut driver = Driver::open(TRANSPOSE);
    for (pane, start, term) in [
        (Pane::Registers, "A thread needs an estimated", "spill"),
        (Pane::Banks, "4 of 8 accesses conflict, up to 32 ways.", "wavefront"),
        (Pane::Schedule, "The launch takes an estimated", "hide latency"),
        (Pane::Run, "The run passed: 1024 values as expected.", "sector"),
    ] {
        (driver.app.focus, driver.app.zoomed) = (pane, true);
        let screen = driver.screen(80, 24);
        assert!(screen.lines().nth(2).unwrap().starts_with(&format!("┃{start}")), "{screen}");
        driver.keys("h").shows(&format!("About the {pane:?} pane")).shows(term).keys("h");
        assert_eq!(driver.app.overlay, None);
    }
}

#[test]
fn the_offer_of_unsaved_edits_neither_blocks_a_key_nor_is_lost_to_it() {
    let mut driver = on(SmVersion::Sm100);
    files::farewell(&mut driver.keys("alt+up").app).unwrap();
    let document = driver.app.document.clone();
    files::open(&mut driver.app, document);
    driver.send(Event::Redraw).shows("Unsaved edits").shows("tcgen05.mma.cta").keys("alt+down").shows("tile_m = 64");
    files::farewell(&mut driver.app).unwrap();
    let kept =
        std::fs::read_dir(&driver.app.recovery.0[0]).unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()));
    assert_eq!(kept.flatten().filter(|text| text.contains("tile_m = 256")).count(), 1);
}
