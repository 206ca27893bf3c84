//! Seeded keys, clicks and pastes at every window size. `OXIPTX_FUZZ=50` tries fifty times as many seeds.

use crate::tui_explorer::{files, palette};
use std::sync::Arc;

use crossterm::event::KeyCode::{self, *};
use crossterm::event::MouseEventKind::{Down as Press, Drag, ScrollDown, ScrollUp, Up as Release};
use crossterm::event::{KeyEvent, KeyModifiers, MouseButton, MouseEvent};
use fastrand::Rng;

use super::{Driver, TRANSPOSE};
use crate::text::is_unprintable;
use crate::tui_explorer::app::{Event, Overlay};
use crate::tui_explorer::colours::Depth;
use crate::tui_explorer::keymap::{Command, Keymap};

const SEEDS: u64 = 6;
const STEPS: usize = 400;
const KEYS: &[KeyCode] =
    &[Tab, Enter, Enter, Esc, Esc, Up, Down, Left, Right, PageUp, PageDown, Home, End, Delete, Backspace];
const PASTES: &[&str] =
    &["", "é世\u{301}\t", "\x1b[2J\u{9b}\u{202e}\0", "\r\n[params]\r", "sm = ", "{ a = [\"", "ld", "12"];
const PTX: &str = ".version 7.0\n.target sm_80\n.file 1 \"k.cu\"\n.entry k() { // \x1b[2J 世\n.reg .b32 %r<2>;\n.loc 1 2 1\n\
    L: mov.u32 %r1, %tid.x;\n.loc 1 9 1\nbra L;\n}\n.entry other() { ret; }";
const SOURCE: &str = "// 世界\t\x1b[2J\nvoid é() {}\n";

fn event(rng: &mut Rng, driver: &Driver) -> Event {
    let modifiers = [KeyModifiers::SHIFT, KeyModifiers::CONTROL, KeyModifiers::ALT].get(rng.usize(..9)).copied();
    let (modifiers, screen) = (modifiers.unwrap_or(KeyModifiers::NONE), driver.app.screen);
    match rng.u32(..12) {
        0..4 => {
            let keys: Vec<_> = driver.app.keymap.bindings().flat_map(|(_, keys)| keys.to_vec()).collect();
            Event::Key(rng.choice(keys).unwrap().into())
        }
        4..7 => Event::Key(KeyEvent::new(*rng.choice(KEYS).unwrap(), modifiers)),
        7 | 8 => Event::Key(KeyEvent::new(
            Char(*rng.choice(&"tsre1 =\"[].,#é世\u{301}\u{9b}".chars().collect::<Vec<_>>()).unwrap()),
            modifiers,
        )),
        9 => Event::Paste(rng.choice(PASTES).unwrap().repeat(if rng.u8(..10) == 0 { 100 } else { 1 })),
        _ => {
            let left = MouseButton::Left;
            let kind = rng.choice([Press(left), Press(left), Drag(left), Release(left), ScrollUp, ScrollDown]).unwrap();
            Event::Mouse(MouseEvent {
                kind,
                column: rng.u16(..=screen.width),
                row: rng.u16(..=screen.height),
                modifiers,
            })
        }
    }
}

/// Samples are slow and would be saved in the working folder, and a prompt's name can lead anywhere.
fn stays_in_its_folder(driver: &Driver, event: &Event) -> bool {
    let confirms =
        matches!(event, Event::Key(KeyEvent { code: Enter, .. }) | Event::Mouse(MouseEvent { kind: Press(_), .. }));
    match &driver.app.overlay {
        Some(Overlay::Gallery { .. }) => !confirms,
        Some(Overlay::Prompt(prompt)) => {
            !confirms || std::path::Path::new(&prompt.name.text()).parent() == driver.file.parent()
        }
        _ => true,
    }
}

/// Returns the actions that it ran.
fn run(seed: u64) -> Vec<&'static str> {
    let (mut rng, mut driver) =
        (Rng::with_seed(seed), Driver::open([TRANSPOSE, "ptx = \"k.ptx\"\n", ""][seed as usize % 3]));
    std::fs::write(driver.file.with_file_name("k.ptx"), PTX).unwrap();
    std::fs::write(driver.file.with_file_name("k.cu"), SOURCE).unwrap();
    driver.send(Event::FilesChanged);
    let mut actions: Vec<_> = driver.app.keymap.bindings().map(|(binding, _)| binding).collect();
    let mut reached = Vec::new();
    rng.shuffle(&mut actions);
    // Each seed begins with its own share of them.
    let place = |action| Keymap::default().bindings().position(|(it, _)| it.action == action).unwrap() as u64;
    actions.sort_by_cached_key(|it| place(it.action) % SEEDS != seed % SEEDS);
    for step in 0..STEPS {
        let event = event(&mut rng, &driver);
        if step % 3 == 0 && driver.app.overlay.is_none() {
            // In turn, so that every action is reached, with a key or without.
            let action = actions[reached.len() % actions.len()];
            reached.push(action.action);
            driver.app.panes.spec.menu = None;
            palette::run_action(&mut driver.app, action);
            assert_eq!(driver.app.has_quit, action.command == Command::Quit);
        } else if stays_in_its_folder(&driver, &event) {
            driver.app.update(event);
        }
        driver.app.has_quit = false;
        // Results come late, as they do when keys are quick.
        while let Some(job) = rng.bool().then(|| driver.app.jobs.pop()).flatten() {
            job.run(&Arc::default(), &mut |event| driver.app.update(event));
        }
        driver.app.depth = rng.choice([Depth::None, Depth::Sixteen, Depth::Indexed]).unwrap();
        let (width, height) =
            if rng.bool() { (rng.u16(1..12), rng.u16(1..8)) } else { (rng.u16(1..210), rng.u16(1..50)) };
        let frame = driver.frame(width, height);
        assert!(!frame.content.iter().any(|cell| cell.symbol().contains(is_unprintable)));
    }
    if driver.app.is_modified() {
        files::farewell(&mut driver.app);
        let kept = driver.app.recovery.find(&driver.app.document.path).unwrap();
        assert_eq!(std::fs::read_to_string(kept).unwrap(), driver.app.editor.text());
    }
    reached
}

#[test]
fn no_input_and_no_window_size_make_it_panic_or_lose_an_edit() {
    let factor: u64 = std::env::var("OXIPTX_FUZZ").map_or(1, |factor| factor.parse().expect("a whole number"));
    let outcomes: Vec<_> =
        (0..SEEDS * factor).map(|seed| std::panic::catch_unwind(|| run(seed)).map_err(|_| seed)).collect();
    let failed: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    let reached: Vec<_> = outcomes.into_iter().flatten().flatten().collect();
    assert_eq!(Keymap::default().bindings().map(|(binding, _)| binding.action).find(|it| !reached.contains(it)), None);
}
