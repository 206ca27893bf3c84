//! The app without a terminal: keys in, jobs run at once, a screen out.

mod config;
mod debugger;
mod editing;
mod files;
mod first_screen;
mod fuzz;
mod inspect;
mod narrow;
mod own_code;
mod shell;
mod tuning;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossterm::event::KeyCode::{self, *};
use crossterm::event::{KeyEvent, KeyModifiers};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use super::app::Event;
use super::key::Key;
use super::recovery::Recovery;
use super::{App, Document, Theme, view};
use crate::spec::samples::SAMPLES;
use crate::spec::{Input, Options};

const TRANSPOSE: &str =
    "template = \"transpose\"\n[params]\nshared_layout = \"plain\"  # a comment\nrows = 32\ncols = 32\n";

struct Driver {
    app: App,
    file: PathBuf,
    _folder: tempfile::TempDir,
}

impl Driver {
    fn open(text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kernel.toml");
        std::fs::write(&file, text).unwrap();
        let (document, recovery) =
            (Document::from_input(&Input::open(&file).unwrap()), Recovery(vec![folder.path().join("state")]));
        let app = App::with_recovery(Some(document), Options::default(), Theme::dark(), false, recovery);
        let mut driver = Self { app, file, _folder: folder };
        driver.send(Event::Redraw);
        driver
    }

    fn send(&mut self, event: Event) -> &mut Self {
        self.app.update(event);
        while let Some(job) = self.app.jobs.pop() {
            job.run(&Arc::default(), &mut |event| self.app.update(event));
        }
        self
    }

    fn press(&mut self, keys: &[KeyCode]) -> &mut Self {
        keys.iter().fold(self, |driver, &key| driver.send(Event::Key(key.into())))
    }

    fn control(&mut self, letter: char) -> &mut Self {
        self.send(Event::Key(KeyEvent::new(Char(letter), KeyModifiers::CONTROL)))
    }

    /// Keys as the config file writes them, with spaces between.
    fn keys(&mut self, keys: &str) -> &mut Self {
        keys.split(' ').fold(self, |driver, key| driver.send(Event::Key(key.parse::<Key>().unwrap().into())))
    }

    fn type_in(&mut self, text: &str) -> &mut Self {
        self.press(&text.chars().map(|c| if c == '\n' { Enter } else { Char(c) }).collect::<Vec<_>>())
    }

    /// Through the palette.
    fn action(&mut self, name: &str) -> &mut Self {
        self.control('p').paste(name).press(&[Enter])
    }

    /// Draws, as the event loop does.
    fn frame(&mut self, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let frame = terminal.draw(|frame| view::screen::draw(frame, &self.app)).unwrap();
        self.app.screen = frame.area;
        frame.buffer.clone()
    }

    /// Where some text first stands on a screen of 120 by 40.
    #[track_caller]
    fn place_of(&mut self, text: &str) -> (u16, u16) {
        let (frame, screen) = (self.frame(120, 40), self.screen(120, 40));
        let starts_at =
            |&(x, y): &(u16, u16)| (x..120).map(|x| frame[(x, y)].symbol()).collect::<String>().starts_with(text);
        let found = (0..40).flat_map(|y| (0..120).map(move |x| (x, y))).find(starts_at);
        found.unwrap_or_else(|| panic!("the screen lacks {text:?}:\n{screen}"))
    }

    fn paste(&mut self, text: &str) -> &mut Self {
        self.send(Event::Paste(text.to_owned()))
    }

    fn write_outside(&mut self, text: &str) -> &mut Self {
        std::fs::write(&self.file, text).unwrap();
        self.send(Event::FilesChanged)
    }

    fn on_disk(&self) -> String {
        std::fs::read_to_string(&self.file).unwrap()
    }

    fn screen(&self, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let frame = terminal.draw(|frame| view::screen::draw(frame, &self.app)).unwrap();
        let rows = frame
            .buffer
            .content
            .chunks(width.into())
            .map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        rows.map(|row| format!("{}\n", row.trim_end())).collect()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        let screen = self.screen(200, 60);
        assert!(screen.contains(text), "the screen lacks {text:?}:\n{screen}");
        self
    }
}

#[test]
fn screens() {
    let mut gemm = Driver::open(SAMPLES[0].text);
    insta::assert_snapshot!("gemm_80x24", gemm.screen(80, 24));
    insta::assert_snapshot!("gemm_200x50", gemm.screen(200, 50));
    insta::assert_snapshot!("help_80x24", gemm.press(&[F(1)]).screen(80, 24));
    insta::assert_snapshot!("gallery_80x24", gemm.press(&[Esc]).control('o').screen(80, 24));
    let mut transpose = Driver::open(TRANSPOSE);
    insta::assert_snapshot!("conflict_80x24", transpose.press(&[Tab, Tab, Tab, Enter, F(3)]).screen(80, 24));
    insta::assert_snapshot!("values_80x24", transpose.press(&[Tab, Tab, Char(']')]).screen(80, 24));
    insta::assert_snapshot!("mistake_80x24", transpose.press(&[Esc, Down, Down, Char('x')]).screen(80, 24));
}

#[test]
fn a_tensor_instruction_opens_its_shape() {
    let mut driver = Driver::open("template = \"gemm\"\nsm = 75\nparams = { m = 8, n = 8, k = 8 }");
    driver.app.inspect.line = (1..)
        .zip(driver.app.program().unwrap().ptx.lines())
        .find(|(_, text)| text.contains("mma.sync.aligned"))
        .map(|(line, _)| line);
    driver.press(&[F(7), Down, Right]).shows("A[1][1] is in lane 4: register 0, bits 16-31").shows("A: 16 x 8");
    driver.press(&[Char(']')]).shows("A[1][2] is in lane 5");
    insta::assert_snapshot!("shapes_120x36", driver.press(&[BackTab]).screen(120, 36));
    driver
        .press(&"wgmma.mma".chars().map(Char).collect::<Vec<_>>())
        .shows("No form matches")
        .press(&[F(2); 6])
        .shows("B: it is in shared memory");
}

#[test]
fn the_gallery_has_every_sample() {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("samples")).unwrap();
    for name in
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).filter(|name| name.ends_with(".toml"))
    {
        assert!(SAMPLES.iter().any(|sample| sample.file == name), "{name}");
    }
}

#[test]
fn a_mistake_keeps_the_last_kernel_and_marks_it_stale() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.press(&[Char('x')]).shows("did you mean `template`?").shows("PTX (stale)").shows(".entry transpose");
    assert!(!driver.press(&[Backspace]).screen(200, 60).contains("stale"));
}

#[test]
fn a_step_changes_only_the_value_and_can_be_undone() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.shows("up to 32 ways").press(&[Down, Down, F(6)]).shows("tile[1056]");
    assert_eq!(driver.app.editor.text(), TRANSPOSE.replace("plain", "padded"));
    assert_eq!(driver.control('z').app.editor.text(), TRANSPOSE);
}

#[test]
fn the_latest_choice_of_chip_counts() {
    let mut driver = Driver::open(&format!("sm = 86\n{TRANSPOSE}"));
    driver.press(&[F(2)]).shows(".target sm_87").press(&[F(5)]).shows(".target sm_80");
}

#[test]
fn control_characters_in_a_file_never_reach_the_screen() {
    let screen = Driver::open("# \x1b[2J\u{9b}\u{202e}\ntemplate = \"\\u001b[31m\"").screen(200, 60);
    assert!(!screen.replace('\n', "").contains(crate::text::is_unprintable));
}
