//! The config file and the user's themes.

use crossterm::event::KeyCode::*;
use ratatui::style::Color;

use super::{Driver, TRANSPOSE};
use crate::tui_explorer::Config;
use crate::tui_explorer::colours::Depth;
use crate::tui_explorer::config::template;

fn config(files: &[(&str, &[u8])]) -> (Config, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("themes")).unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    (Config::read(Some(folder.path().to_owned())), folder)
}

#[test]
fn it_is_read_as_users_save_it_and_help_and_hints_show_its_keys() {
    let text = "\u{feff}Theme = \"MINE\"\r\nMOUSE = false\r\ncolors = 256\r\n[Keys]\r\nNext-Chip = \"CTRL+S\"\r\nsave = [\"F11\"]\r\nquit = \"q\"\r\n\0";
    let theme = b"base = \"light\"\r\naccent = 99\0";
    let (config, _folder) = config(&[("config.toml", text.as_bytes()), ("themes/Mine.toml", theme)]);
    assert_eq!((&config.problems[..], config.uses_mouse, config.depth), (&[][..], false, Some(Depth::Indexed)));
    assert_eq!((config.theme.accent, config.theme.background), (Color::Indexed(99), Color::Indexed(231)));
    let mut driver = Driver::open(TRANSPOSE);
    driver.app.configure(config);
    driver.shows("^S chip").shows("F11 save").keys("f2 ctrl+s").shows(".target sm_86");
    driver.type_in("#q\n").write_outside("").shows("F11 keeps your edits");
    driver.press(&[F(1)]).shows("^S            Try the next chip").press(&[Esc]);
    driver.press(&[F(4)]).shows("theme = \"dark\"").press(&[F(4); 3]).shows("theme = \"Mine\"");
    assert!(!driver.app.has_quit && driver.control('q').app.has_quit);
}

#[test]
fn each_mistake_has_its_file_line_and_cause_and_the_rest_counts() {
    for (text, cause) in [
        ("\nthem = \"dark\"", "did you mean `theme`?"),
        ("\ntheme = \"ligt\"", "there is no theme `ligt`; did you mean `light`?"),
        ("\ntheme = \"bad\"", "bad.toml:1: `text` is no colour"),
        ("\ncolours = 7", "`colours` is"),
        ("\nsave = \"f11\"", "belongs under `[keys]`"),
        ("[keys]\ntheme = \"dark\"", "belongs above `[keys]`"),
        ("[keys]\nsaev = \"f11\"", "did you mean `save`?"),
        ("[keys]\nsave = \"ctl+s\"", "`ctl` is no modifier"),
        ("[keys]\nsave = 5", "a key in quotes"),
        ("[keys]\nsave = \"ctrl+q\"", "it always quits"),
        ("[keys]\nsave = \"enter\"", "the spec's editor needs it"),
        ("[keys]\nundo = \"u\"", "in the spec it types"),
        ("keys.zoom = \"f11\"\nkeys.save = \"f11\"", "F11 is given to `zoom` already"),
    ] {
        let text = format!("mouse = false\n{text}");
        let (config, _folder) = config(&[("config.toml", text.as_bytes()), ("themes/bad.toml", b"text = 300")]);
        let [problem] = &config.problems[..] else { panic!("{text}: {:?}", config.problems) };
        assert!(problem.message.contains("config.toml:3: ") && problem.message.contains(cause), "{problem}");
        assert!(!config.uses_mouse && config.keymap.key_of("save") == "Ctrl+S");
    }
    let mut driver = Driver::open(TRANSPOSE);
    driver.app.configure(config(&[("config.toml", b"\nmouse = \x1b")]).0);
    assert!(driver.shows("config.toml:2:").press(&[Enter]).app.overlay.is_none());
}

#[test]
fn the_new_file_holds_the_defaults() {
    let uncommented = template().replace("\n# An action", "\n## An action").replace("\n# ", "\n").replacen("# ", "", 1);
    let (read, _folder) = config(&[("config.toml", uncommented.as_bytes())]);
    assert_eq!(read.problems, []);
    assert_eq!(format!("{:?}", Config { folder: None, ..read }), format!("{:?}", Config::read(None)));
}

/// Users' files hold these names. Add to the list, and never change it.
#[test]
fn actions_keep_their_names() {
    let mut names: Vec<_> = Config::read(None).keymap.bindings().map(|(binding, _)| binding.action).collect();
    names.sort_unstable();
    insta::assert_snapshot!("actions", names.join("\n"));
}
