//! Saving, exporting and the user's own editor: whatever goes wrong, nothing is lost.

use crate::tui_explorer::{external, files};
use crossterm::event::KeyCode::*;

use super::{Driver, TRANSPOSE};
use crate::tui_explorer::app::Event;
use crate::tui_explorer::external::Editable;
use crate::tui_explorer::recovery::Recovery;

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
    driver.paste("# mine\n").control('o').press(&[Enter]).shows("unsaved edits are kept in").shows("Step 1 of");
    let kept = driver.app.recovery.find(&driver.file).unwrap();
    assert_eq!(std::fs::read_to_string(kept).unwrap(), format!("# mine\n{TRANSPOSE}"));
    driver.app.recovery = Recovery(vec![driver.file.join("not a folder")]);
    assert!(files::farewell(&mut driver.press(&[Esc]).paste("# precious\n").app).unwrap().contains("\n# precious\n"));
}

impl Driver {
    fn beside(&self, name: &str) -> String {
        std::fs::read_to_string(self.file.with_file_name(name)).unwrap()
    }

    /// Answers the open prompt with a file beside the spec.
    fn answer(&mut self, name: &str) -> &mut Self {
        let path = self.file.with_file_name(name);
        self.control('u').paste(path.to_str().unwrap()).press(&[Enter])
    }

    #[cfg(unix)]
    fn edit_with(&mut self, what: Editable, editor: &str) -> &mut Self {
        let loan = external::lend(&mut self.app, what).unwrap();
        let outcome = loan.run(editor.as_ref());
        external::take_back(&mut self.app, loan, outcome);
        self.send(Event::Redraw)
    }
}

#[test]
fn an_export_overwrites_only_when_asked_twice_and_never_an_input() {
    let mut driver = Driver::open(TRANSPOSE);
    let first = driver.action("export_ptx").press(&[Enter]).shows("wrote the PTX").beside("kernel.ptx");
    assert_eq!(first, driver.app.program().unwrap().ptx);
    driver.press(&[F(2)]).action("export_ptx").press(&[Enter]).shows("that file exists");
    assert_eq!(driver.press(&[Left, Enter]).beside("kernel.ptx"), first);
    assert!(driver.press(&[Enter]).beside("kernel.ptx").contains(".target sm_86"));
    driver.action("export_report").answer("kernel.toml").press(&[Enter]).shows("the kernel is made from that file");
    driver.answer("no/such/folder").shows("cannot write it").answer("report.txt");
    assert_eq!(driver.beside("report.txt"), driver.app.report().unwrap().to_string());
    let python = driver.action("export_python").press(&[Enter]).shows("wrote a Python launcher").beside("kernel.py");
    assert!(python.contains("def launch_"));
    let json = driver.action("export_json").press(&[Enter]).beside("kernel.report.json");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["target"], "sm_86");
    assert_eq!(driver.on_disk(), TRANSPOSE);
}

#[test]
fn what_earlier_text_gave_is_not_exported() {
    let mut driver = Driver::open(TRANSPOSE);
    driver.type_in("x").action("export_ptx").press(&[Enter]).shows("mend the mistake first").press(&[Esc, Backspace]);
    driver.app.update(Event::Key(F(2).into()));
    driver.app.jobs.clear();
    driver.action("export_report").press(&[Enter]).shows("still being worked out");
    assert_eq!(std::fs::read_dir(driver.file.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_spec_whose_folder_is_gone_can_be_saved_elsewhere() {
    let (mut driver, other) = (Driver::open(TRANSPOSE), tempfile::tempdir().unwrap());
    std::fs::remove_dir_all(driver.file.parent().unwrap()).unwrap();
    driver.send(Event::FilesChanged).shows("cannot read kernel.toml");
    driver.paste("# mine\n").control('s').shows("was not saved").shows("Alt+S");
    driver.file = other.path().join("new.toml");
    assert_eq!(driver.keys("alt+s").answer("new.toml").on_disk(), format!("# mine\n{TRANSPOSE}"));
    assert_eq!(files::farewell(&mut driver.app), None);
}

#[test]
fn the_last_copy_of_a_deleted_file_is_kept() {
    let mut driver = Driver::open(TRANSPOSE);
    std::fs::remove_file(&driver.file).unwrap();
    assert!(files::farewell(&mut driver.app).is_some());
    assert_eq!(std::fs::read_to_string(driver.app.recovery.find(&driver.file).unwrap()).unwrap(), TRANSPOSE);
}

#[test]
fn another_file_opens_without_the_choices_made_for_this_one() {
    let mut driver = Driver::open(TRANSPOSE);
    std::fs::write(driver.file.with_file_name("other.toml"), "template = \"softmax\"\nsm = 75").unwrap();
    driver.press(&[F(2)]).keys("alt+o").answer("none.toml").shows("cannot read it");
    driver.answer("other.toml").shows(".entry softmax").shows(".target sm_75");
}

#[cfg(unix)]
#[test]
fn the_users_editor_gets_unsaved_edits_and_its_own_come_back() {
    const APPEND: &str = "echo '# theirs' >>";
    let mut driver = Driver::open(TRANSPOSE);
    let saved = format!("{TRANSPOSE}# theirs\n");
    assert_eq!(driver.edit_with(Editable::Kernel, APPEND).on_disk(), saved);
    let ours = format!("# ours\n{saved}");
    for (editor, message) in
        [("no-such-editor 2>&-", "was not found"), ("false", "failed"), ("rm", "the spec is as it was")]
    {
        driver.control('r').keys("ctrl+home").paste("# ours\n").edit_with(Editable::Spec, editor).shows(message);
        assert_eq!(driver.app.editor.text(), ours);
    }
    driver.edit_with(Editable::Spec, "f() { echo '# more' >> \"$1\"; false; }; f").shows("failed");
    assert_eq!((driver.app.editor.text(), driver.on_disk()), (format!("{ours}# more\n"), saved));
    assert_eq!(driver.control('z').app.editor.text(), ours);
    assert_eq!(driver.app.recovery.find(&driver.file), None);
}

#[cfg(unix)]
#[test]
fn the_name_of_a_file_stays_text_on_its_way_to_the_editor() {
    const NAME: &str = "-a $(echo b); `c`.ptx";
    let mut driver = Driver::open(&format!("ptx = '{NAME}'"));
    driver.edit_with(Editable::Kernel, "printf '.version 7.0\\n.target sm_80\\n.entry named() { ret; }' >");
    assert!(driver.shows(".entry named").beside(NAME).contains("named"));
}
