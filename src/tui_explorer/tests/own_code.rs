//! Editing a kernel's own source, and Triton's cache.

use super::*;

const KERNEL: &str = ".version 8.0\r\n.target sm_80\r\n.address_size 64\r\n.entry first() .reqntid 32 { ret; }\r\n";

/// With the cursor at the start of the kernel's file.
fn in_source() -> (Driver, PathBuf) {
    let mut driver = Driver::open("ptx = 'k.ptx'\n");
    let source = driver.file.with_file_name("k.ptx");
    std::fs::write(&source, KERNEL).unwrap();
    driver.send(Event::FilesChanged).keys("alt+e");
    driver.app.editor.move_to(0, 0, false);
    (driver, source)
}

#[test]
fn an_edit_to_the_source_shows_before_it_is_saved_and_is_undone_apart_from_the_spec() {
    let (mut driver, source) = in_source();
    driver.paste("nonsense;\n");
    assert!(driver.app.program().is_none_or(|program| program.has_errors()));
    driver.control('z').paste("// mine\n");
    assert!(driver.app.program().unwrap().ptx.starts_with("// mine"));
    assert_eq!(std::fs::read_to_string(&source).unwrap(), KERNEL);
    driver.keys("alt+e").control('z').keys("alt+e").control('s');
    assert_eq!(std::fs::read_to_string(&source).unwrap(), format!("// mine\r\n{KERNEL}"));
    assert_eq!(driver.on_disk(), "ptx = 'k.ptx'\n");
}

#[test]
fn a_source_that_changed_outside_is_overwritten_only_on_the_second_save() {
    let (mut driver, source) = in_source();
    let theirs = KERNEL.replace("first", "second");
    driver.paste("// mine\n");
    std::fs::write(&source, &theirs).unwrap();
    driver.send(Event::FilesChanged).control('s');
    assert_eq!(std::fs::read_to_string(&source).unwrap(), theirs);
    driver.control('s');
    assert!(std::fs::read_to_string(&source).unwrap().starts_with("// mine"));
}

#[test]
fn a_source_without_edits_follows_the_disk_while_the_spec_is_shown() {
    let (mut driver, source) = in_source();
    driver.keys("alt+e");
    std::fs::write(&source, KERNEL.replace("first", "second")).unwrap();
    driver.send(Event::FilesChanged).keys("alt+e");
    assert!(driver.app.editor.text().contains("second") && driver.app.program().unwrap().ptx.contains("second"));
}

#[test]
fn only_a_cuda_file_can_be_run_whole() {
    let (mut driver, _) = in_source();
    driver.keys("f10").shows("CUDA");
    assert!(driver.app.overlay.is_none());
}

#[test]
fn tritons_cache_is_listed_newest_first_and_a_row_opens_its_kernel() {
    let (mut driver, cache) = (Driver::open(TRANSPOSE), tempfile::tempdir().unwrap());
    for (name, warps, age) in [("older", 8, 7200), ("newer", 4, 0)] {
        let path = cache.path().join(name).join(name).with_extension("ptx");
        std::fs::create_dir(cache.path().join(name)).unwrap();
        std::fs::write(&path, KERNEL.replace("first", name).replace(".reqntid 32", "")).unwrap();
        std::fs::write(path.with_extension("json"), format!("{{\"num_warps\": {warps}, \"shared\": 0}}")).unwrap();
        let written = std::time::SystemTime::now() - std::time::Duration::from_secs(age);
        std::fs::File::options().write(true).open(path).unwrap().set_modified(written).unwrap();
    }
    driver.app.list_triton_cache(cache.path());
    assert!(driver.place_of("just now").1 < driver.place_of("2 h ago").1);
    driver.press(&[Down, Enter]);
    assert_eq!(driver.app.program().unwrap().shape().block, Some([256, 1, 1]));
}
