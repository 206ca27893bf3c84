//! The Rust that `transpile` writes compiles, and builds the same kernels.

use std::path::PathBuf;
use std::process::Command;

use oxiptx::parse::parse_ptx;
use oxiptx::transpile::transpile;
use oxiptx::{SmVersion, validate_ptx};

use crate::{fixtures, machine_code, ptxas};

/// The library that this test was built with, and the folder of its dependencies.
fn library() -> (PathBuf, PathBuf) {
    let folder = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let builds = files.filter(|path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("liboxiptx-"))
            && path.extension().is_some_and(|extension| extension == "rlib")
    });
    (builds.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap(), folder)
}

/// What the program prints.
fn compile_and_run(rust: &str) -> String {
    let (folder, (library, dependencies)) = (tempfile::tempdir().unwrap(), library());
    let (source, program) = (folder.path().join("main.rs"), folder.path().join("main.exe"));
    std::fs::write(&source, rust).unwrap();
    let compiled = Command::new(std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
        .args(["--edition=2024", "-Dwarnings", "--extern", &format!("oxiptx={}", library.display())])
        .args(["-L".as_ref(), dependencies.as_path(), &source, "-o".as_ref(), &program])
        .output()
        .unwrap();
    assert!(compiled.status.success(), "{}\n{rust}", String::from_utf8_lossy(&compiled.stderr));
    let ran = Command::new(program).output().unwrap();
    assert!(ran.status.success(), "{}\n{rust}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

#[test]
fn the_code_builds_the_same_machine_code() {
    let ptxas = ptxas::find("that transpiled code gives the same machine code");
    for (name, text) in fixtures("legal") {
        let module = parse_ptx(&text).module;
        if module.target.sm().is_none() {
            assert!(transpile(&module).unwrap_err().message.contains(&SmVersion::Sm75.to_string()));
            continue;
        }
        let rebuilt = compile_and_run(&transpile(&module).unwrap());
        assert_eq!(validate_ptx(&rebuilt).errors, [], "{name}");
        let opcodes = |text| {
            let module = parse_ptx(text).module;
            module.functions().flat_map(|function| function.operations().map(|one| one.opcode())).collect::<Vec<_>>()
        };
        assert_eq!(opcodes(&text), opcodes(&rebuilt), "{name}");
        if let Some(ptxas) = &ptxas {
            assert!(machine_code(ptxas, &text) == machine_code(ptxas, &rebuilt), "{name} changed:\n{rebuilt}");
        }
    }
}

#[test]
fn a_module_with_an_unknown_instruction_is_refused() {
    let module = parse_ptx(".version 8.0\n.target sm_80\n.entry k() {\nconjure; }").module;
    assert_eq!(transpile(&module).unwrap_err().to_string(), "line 4: the builder cannot make `conjure`");
}
