//! Holds the source to what the docs say of it.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The modules in the order of the table, in which each may use only those before it.
fn layers() -> Vec<String> {
    let manual = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = manual.lines().skip_while(|line| !line.starts_with("| Module")).take_while(|line| line.starts_with('|'));
    let cells = rows.map(|row| row.split('|').nth(1).unwrap());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

/// Each file of a module with its code: no tests, no comments, and no re-exports, which keep released paths.
fn code_of(path: &Path) -> Vec<(PathBuf, String)> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return Vec::new();
    } else if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| code_of(&entry.unwrap().path())).collect();
    } else if path.extension().is_none_or(|extension| extension != "rs") {
        return Vec::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().map(str::trim).take_while(|line| *line != "mod tests {");
    let code: Vec<_> = lines.filter(|line| !line.starts_with("//") && !line.starts_with("pub use ")).collect();
    vec![(path.to_owned(), code.join("\n"))]
}

fn modules() -> impl Iterator<Item = (String, Vec<(PathBuf, String)>)> {
    let paths = root().join("src").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let named = paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), code_of(&path)));
    named.filter(|(name, _)| !["lib", "main", "prelude"].contains(&name.as_str()))
}

/// The modules that the paths from the crate's root begin with.
fn imports(code: &str) -> Vec<&str> {
    fn first_word(path: &str) -> &str {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let paths = code.split("crate::").skip(1).flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![path],
    });
    paths.map(first_word).filter(|name| !name.is_empty()).collect()
}

#[test]
fn a_module_uses_only_those_before_it() {
    assert_eq!(imports("use crate::{ir, sim::Run};\nlet _ = crate::isa::op::ADD;"), ["ir", "sim", "isa"]);
    let layers = layers();
    for (module, files) in modules() {
        let place =
            layers.iter().position(|it| *it == module).unwrap_or_else(|| panic!("{module} is not in the table"));
        for (file, code) in files {
            for used in imports(&code) {
                assert!(layers[..=place].iter().any(|it| it == used), "{} uses `{used}`", file.display());
            }
        }
    }
}

#[test]
fn only_the_table_compares_an_opcode_with_text() {
    const COMPARISONS: [&str; 5] = [".has(\"", "family() ==", "family() !=", "family().starts_with", "family() {"];
    for (file, code) in modules().filter(|(module, _)| module != "isa").flat_map(|(_, files)| files) {
        assert_eq!(COMPARISONS.iter().find(|it| code.contains(*it)), None, "{}", file.display());
    }
}

#[test]
fn the_guides_gemm_is_the_example_that_runs() {
    let [guide, example] =
        ["docs/library.md", "examples/tiled_gemm.rs"].map(|file| fs::read_to_string(root().join(file)).unwrap());
    let shown =
        guide.split("```rust\n").find(|block| block.starts_with("const TILE")).unwrap().split("```").next().unwrap();
    let mut lines = example.lines().map(str::trim);
    assert_eq!(shown.lines().find(|line| !lines.any(|it| it == line.trim())), None);
}
