//! The app without a terminal: keys in, jobs run at once, a screen out.

mod inspect;
mod tuning;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossterm::event::KeyCode::{self, *};
use crossterm::event::{KeyEvent, KeyModifiers};
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::app::Event;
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
fn the_readme_shows_the_real_screen() {
    let screen = Driver::open(SAMPLES[0].text).screen(100, 30);
    assert!(include_str!("../../README.md").contains(&screen), "put this into README.md:\n{screen}");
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
fn an_outside_change_never_replaces_unsaved_edits() {
    let (mut driver, theirs) = (Driver::open(TRANSPOSE), TRANSPOSE.replace("plain", "swizzled"));
    let ours = format!("sm = 89\n{TRANSPOSE}");
    driver.paste("sm = 89\n").write_outside(&theirs).shows("changed on disk").shows(".target sm_89");
    assert_eq!(driver.control('r').app.editor.text(), theirs);
    assert_eq!(driver.control('z').app.editor.text(), ours);
}

#[test]
fn saving_over_an_outside_change_takes_a_second_press() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.paste("# ours\n");
    // No event tells of it, as on a file system that cannot be watched.
    std::fs::write(&driver.file, "# theirs").unwrap();
    assert_eq!(driver.control('s').shows("Ctrl+S again").on_disk(), "# theirs");
    assert_eq!(driver.control('s').on_disk(), format!("# ours\n{TRANSPOSE}"));
}

#[cfg(unix)]
#[test]
fn saving_keeps_a_link_and_the_permissions_and_respects_read_only() {
    use std::os::unix::fs::PermissionsExt;
    let mut driver = Driver::open(TRANSPOSE);
    let real = driver.file.with_file_name("real.toml");
    std::fs::rename(&driver.file, &real).unwrap();
    std::os::unix::fs::symlink(&real, &driver.file).unwrap();
    let set_mode = |mode| std::fs::set_permissions(&real, std::fs::Permissions::from_mode(mode)).unwrap();
    set_mode(0o640);
    driver.paste("# one\n").control('s');
    assert!(driver.file.is_symlink() && driver.on_disk().starts_with("# one"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    set_mode(0o444);
    assert!(!driver.paste("# two\n").control('s').shows("read-only").shows("[edited]").on_disk().contains("two"));
}

#[test]
fn edits_are_kept_when_a_sample_is_opened_and_printed_if_they_cannot_be() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.paste("# mine\n").control('o').press(&[Enter]).shows("unsaved edits are kept in").shows(".entry gemm");
    let kept = driver.app.recovery.find(&driver.file).unwrap();
    assert_eq!(std::fs::read_to_string(kept).unwrap(), format!("# mine\n{TRANSPOSE}"));
    driver.app.recovery = Recovery(vec![driver.file.join("not a folder")]);
    assert!(driver.paste("# precious\n").app.farewell().unwrap().contains("\n# precious\n"));
}

#[test]
fn control_characters_in_a_file_never_reach_the_screen() {
    let screen = Driver::open("# \x1b[2J\u{9b}\u{202e}\ntemplate = \"\\u001b[31m\"").screen(200, 60);
    assert!(!screen.replace('\n', "").contains(crate::text::is_unprintable));
}

#[test]
fn no_keys_and_no_window_size_make_it_panic() {
    let keys = [
        Tab,
        Tab,
        BackTab,
        Enter,
        Esc,
        Up,
        Down,
        Down,
        Left,
        Right,
        PageUp,
        PageDown,
        Home,
        End,
        Delete,
        Backspace,
        F(1),
        F(2),
        F(3),
        F(4),
        F(5),
        F(6),
        F(7),
        F(8),
        F(9),
    ];
    let (mut rng, mut driver) = (fastrand::Rng::with_seed(5), Driver::open(TRANSPOSE));
    for step in 0..1500 {
        let (code, modifiers) = match rng.u32(0..10) {
            0 => (Char(rng.choice(['\u{e9}', '\u{4e16}', '#', '"', '[', ']', ',', '.']).unwrap()), KeyModifiers::NONE),
            1 => (Char(rng.choice(['z', 'y', 'r', 'r', 'x', 'v', 'k', 'w']).unwrap()), KeyModifiers::CONTROL),
            2 => (rng.choice(keys).unwrap(), KeyModifiers::SHIFT),
            _ => (rng.choice(keys).unwrap(), KeyModifiers::NONE),
        };
        driver.send(Event::Key(KeyEvent::new(code, modifiers)));
        let (width, height) =
            if step % 2 == 0 { (rng.u16(1..12), rng.u16(1..8)) } else { (rng.u16(1..210), rng.u16(1..50)) };
        assert_eq!(driver.screen(width, height).lines().count(), usize::from(height));
    }
}
