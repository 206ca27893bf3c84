//! The app in a pseudo-terminal.

mod picture;
#[path = "../support/terminal.rs"]
mod session;

use session::{DOWN, PATIENCE, Session};

const F2: &str = "\x1bOQ";
const ALT_UP: &str = "\x1b[1;3A";
const ALT_M: &str = "\x1bm";
const ALT_Y: &str = "\x1by";
const CTRL_C: &str = "\x03";
const CTRL_E: &str = "\x05";
const CTRL_Q: &str = "\x11";
const CTRL_S: &str = "\x13";

impl Session {
    fn has_received(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.received).contains(text)
    }

    fn has_the_mouse(&self) -> bool {
        self.screen.screen().mouse_protocol_mode() != vt100::MouseProtocolMode::None
    }

    fn signal(&mut self, name: &str) -> &mut Self {
        let kill = format!("kill -{name} {}", self.child.process_id().unwrap());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self
    }

    fn is_as_it_was(&self) -> bool {
        let (screen, flags) = (self.screen.screen(), self.master.get_termios().unwrap().local_flags);
        let is_changed = self.has_the_mouse() || screen.alternate_screen() || screen.hide_cursor();
        !is_changed && !screen.bracketed_paste() && format!("{flags:?}").contains("ICANON")
    }

    /// Waits for the end, checks that the terminal is as it was, and returns what is left on it.
    fn ends(&mut self) -> String {
        while self.receive(PATIENCE) {}
        assert!(self.child.wait().unwrap().success() && self.is_as_it_was());
        self.screen.screen().contents()
    }
}

fn spec(name: &str) -> String {
    format!("template = \"transpose\"\r\n[params]\r\nshared_layout = \"plain\" # try me\r\nname = \"{name}\"\r\n")
}

#[test]
fn it_follows_saves_and_keys_and_saves_what_was_typed() {
    let folder = tempfile::tempdir().unwrap();
    let (file, other) = (folder.path().join("k.toml"), folder.path().join("k.toml.new"));
    std::fs::write(&file, spec("first")).unwrap();
    let mut app = Session::start(folder.path(), &["k.toml", "--sm", "100"]);
    app.shows(".entry first").shows(".target sm_100").shows("up to 32 ways").shows("run: passed");

    std::fs::write(&file, spec("in_place")).unwrap();
    app.shows(".entry in_place");
    std::fs::write(&other, spec("renamed")).unwrap();
    std::fs::rename(&other, &file).unwrap();
    app.shows(".entry renamed");
    std::fs::remove_file(&file).unwrap();
    app.shows("cannot read k.toml");
    std::fs::write(&file, spec("recreated")).unwrap();
    app.shows(".entry recreated");

    app.press(F2).shows(".target sm_103");
    app.press(DOWN).press(DOWN).press(ALT_UP).shows("tile[1056]").press(CTRL_S).shows("saved k.toml");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), spec("recreated").replace("plain", "padded"));
    assert_eq!(app.press(CTRL_Q).ends(), "");
}

#[test]
fn edits_outlive_a_signal_and_are_offered_at_the_next_start() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.toml"), spec("k")).unwrap();
    let mut app = Session::start(folder.path(), &["k.toml"]);
    app.shows(".entry k").press("sm = 89\r").shows(".target sm_89");
    assert!(app.signal("TERM").ends().starts_with("unsaved edits are kept in"));

    let mut app = Session::start(folder.path(), &["k.toml"]);
    app.shows("Unsaved edits").press("\r").shows(".target sm_89").press(CTRL_S).shows("saved").press(CTRL_Q).ends();
    assert_eq!(std::fs::read_dir(folder.path().join("state/oxiptx")).unwrap().count(), 0);
}

#[test]
fn a_ptx_file_is_watched_and_its_mistakes_are_shown() {
    let folder = tempfile::tempdir().unwrap();
    let write = |body: &str| {
        std::fs::write(folder.path().join("k.ptx"), format!(".version 7.0\n.target sm_80\n.entry k() {{\n{body}\n}}"))
            .unwrap()
    };
    write("ret;");
    let mut app = Session::start(folder.path(), &["k.ptx"]);
    app.shows("no shared accesses");
    write("rett;");
    app.shows("line 4: unknown instruction `rett`; did you mean `ret`?").press(CTRL_Q).ends();
}

#[test]
fn a_file_is_followed_through_new_folders_and_new_links() {
    use std::os::unix::fs::symlink;
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let write = |place: &str, name: &str| {
        std::fs::create_dir_all(at(place)).unwrap();
        std::fs::write(at(place).join("k.ptx"), format!(".version 7.0\n.target sm_80\n.entry {name}() {{}}")).unwrap();
    };
    let point =
        |link: &str, target: &str| symlink(target, at("new")).and_then(|()| std::fs::rename(at("new"), at(link)));
    std::fs::write(at("k.toml"), "ptx = 'build/out/k.ptx'").unwrap();
    let mut app = Session::start(folder.path(), &["k.toml"]);
    app.shows("cannot read `build/out/k.ptx`");
    write("build/out", "made_later");
    app.shows(".entry made_later");
    std::fs::remove_dir_all(at("build")).unwrap();
    app.shows("cannot read `build/out/k.ptx`");
    write("build/out", "made_again");
    app.shows(".entry made_again");

    std::fs::rename(at("build"), at("old")).unwrap();
    write("debug/out", "linked_folder");
    point("build", "debug").unwrap();
    app.shows(".entry linked_folder");
    write("elsewhere", "linked_file");
    point("debug/out/k.ptx", "../../elsewhere/k.ptx").unwrap();
    app.shows(".entry linked_file");
    write("elsewhere", "saved_behind_links");
    app.shows(".entry saved_behind_links");
    point("build", "old").unwrap();
    app.shows(".entry made_again");
    write("old/out", "saved_in_the_new_target");
    app.shows(".entry saved_in_the_new_target").press(CTRL_Q).ends();

    let mut inside = Session::start(&at("elsewhere"), &["k.ptx"]);
    inside.shows(".entry saved_behind_links");
    std::fs::remove_dir_all(at("elsewhere")).unwrap();
    write("elsewhere", "in_a_new_working_folder");
    inside.shows(".entry in_a_new_working_folder");
}

#[test]
fn a_suspended_app_gives_the_terminal_back_and_takes_it_again() {
    let folder = folder_with_a_spec();
    let mut app = Session::start(folder.path(), &["k.toml"]);
    app.shows(".entry k").signal("TSTP");
    let (start, pause) = (std::time::Instant::now(), std::time::Duration::from_millis(10));
    let is_stopped = |app: &Session| {
        let mut ps = std::process::Command::new("ps");
        ps.args(["-o", "stat=", "-p", &app.child.process_id().unwrap().to_string()]).output().unwrap().stdout[0] == b'T'
    };
    while !(app.is_as_it_was() && is_stopped(&app)) {
        assert!(app.receive(pause) || start.elapsed() < PATIENCE);
    }
    app.signal("CONT").shows(".entry k").press(F2).shows(".target sm_86");
    assert!(app.has_the_mouse());
    app.press(CTRL_Q).ends();
}

#[test]
#[cfg(target_os = "linux")]
fn it_names_source_lines_and_quits_after_a_whole_program() {
    let Some(nvcc) = crate::ptxas::find_nvcc("a whole program in the app") else { return };
    let (folder, path) =
        (crate::folder_with(&[("blur.cu", include_str!("../../samples/blur.cu"))]), std::env::var("PATH").unwrap());
    let mut app =
        Session::start_with(folder.path(), &["blur.cu"], &[("NVCC", nvcc.to_str().unwrap()), ("PATH", &path)]);
    app.shows("assumed launch").press("\x1bx").shows("failed after 1 launch").press("\r").shows("run: FAILED");
    app.press("\x1bd").shows("Debugger: block").shows("writes at blur.cu:12").press(CTRL_Q).ends();
}

#[test]
fn without_a_file_it_opens_the_gallery() {
    let folder = tempfile::tempdir().unwrap();
    Session::start(folder.path(), &[])
        .shows("start here")
        .press(DOWN)
        .press("\r")
        .shows(".entry transpose")
        .press(CTRL_Q)
        .ends();
}

fn folder_with_a_spec() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.toml"), spec("k")).unwrap();
    std::fs::create_dir(folder.path().join("bin")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("bin/sh")).unwrap();
    folder
}

#[test]
fn the_users_editor_gets_the_terminal_and_every_key() {
    let folder = folder_with_a_spec();
    let editor = r#"f() { echo "your turn"; read -r line; echo "$line" >> "$1"; }; f"#;
    let mut app = Session::start_with(folder.path(), &["k.toml"], &[("VISUAL", editor), ("EDITOR", "false")]);
    app.shows(".entry k").press("sm = 89\r").press(CTRL_E).shows("your turn");
    assert!(!app.screen.screen().alternate_screen() && !app.has_the_mouse());
    app.press("tile = 64\r").shows("the edits are here now").shows("tile[4096]").shows(".target sm_89");
    assert!(app.has_the_mouse());
    // The first prompt is still there, so only the second tells that the editor runs.
    app.press(CTRL_E).shows("tile = 64\nyour turn").press(CTRL_C).shows("failed").shows("tile = 64");
    assert!(!app.press(CTRL_S).shows("saved k.toml").press(CTRL_Q).ends().contains("unsaved"));
    let saved = std::fs::read_to_string(folder.path().join("k.toml")).unwrap();
    assert_eq!(saved, format!("sm = 89\r\n{}tile = 64\r\n", spec("k")));
}

#[test]
fn copying_falls_back_on_the_terminal_and_the_mouse_can_be_given_back() {
    let folder = folder_with_a_spec();
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("bin/wl-copy")).unwrap();
    let mut app = Session::start_with(folder.path(), &["k.toml"], &[("WAYLAND_DISPLAY", "none")]);
    // The stand-in for the tool runs the line `[params]`, and so fails.
    app.shows(".entry k").press("\x1b[<0;6;4M").press(ALT_Y).shows("wl-copy failed").shows("copy line 2 (OSC 52)");
    assert!(app.has_received("\x1b]52;c;W3BhcmFtc10K") && app.has_the_mouse());
    assert!(!app.press(ALT_M).shows("the mouse is off").has_the_mouse());
    app.press(CTRL_E).shows("set $VISUAL or $EDITOR").press(CTRL_Q).ends();
}

#[test]
fn the_terminal_gets_only_the_colours_that_it_has() {
    let folder = folder_with_a_spec();
    let codes = |variables: &[(&str, &str)]| {
        let mut app = Session::start_with(folder.path(), &["k.toml"], variables);
        app.shows(".entry k");
        ["\x1b[38;5;", "\x1b[36;49m", "\x1b[7m"].map(|code| app.has_received(code))
    };
    assert_eq!(codes(&[("TERM", "xterm-256color")]), [true, false, true]);
    assert_eq!(codes(&[("TERM", "linux")]), [false, true, true]);
    assert_eq!(codes(&[("NO_COLOR", "1")]), [false, false, true]);
    std::fs::create_dir_all(folder.path().join("config/oxiptx")).unwrap();
    std::fs::write(folder.path().join("config/oxiptx/config.toml"), "colours = 256").unwrap();
    assert_eq!(codes(&[("NO_COLOR", "1")]), [true, false, true]);
}

#[test]
fn a_full_disk_loses_neither_the_file_nor_the_edits() {
    let folder = folder_with_a_spec();
    // With a limit of no bytes on files, every write fails as it does on a full disk.
    let script = "trap '' XFSZ; ulimit -f 0; exec \"$0\" \"$@\"";
    let mut app = Session::start_as(&["/bin/sh", "-c", script], folder.path(), &["k.toml"], &[("EDITOR", "true")]);
    app.shows(".entry k").press("# precious\r").press(CTRL_S).shows("k.toml was not saved");
    app.press(CTRL_E).shows("cannot write a file for the editor");
    assert!(app.press(CTRL_Q).ends().contains("\n# precious\n"));
    assert_eq!(std::fs::read_to_string(folder.path().join("k.toml")).unwrap(), spec("k"));
}

#[test]
fn a_long_paste_arrives_whole_even_if_the_terminal_sends_it_as_keys() {
    let folder = folder_with_a_spec();
    let mut app = Session::start(folder.path(), &["k.toml"]);
    app.shows(".entry k").press(&format!("#{}\rsm = 89\r", "1".repeat(3000))).shows(".target sm_89");
}
