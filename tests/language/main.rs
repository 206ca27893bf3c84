//! Reading, checking, printing and building PTX, with ptxas as the judge.

mod files;
mod generators;
mod lenience;
mod methods;
mod mutation;
#[path = "../support/ptxas.rs"]
mod ptxas;
mod samples;
mod sequences;
mod table;
mod tensor_core;
mod transpile;

use object::{Object, ObjectSection};
use std::collections::BTreeMap;
use std::path::Path;

/// The name and the text of each PTX file in a folder beside this one.
fn fixtures(folder: &str) -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/language").join(folder);
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .map(|path| (path.file_stem().unwrap().to_string_lossy().into_owned(), std::fs::read_to_string(path).unwrap()))
        .collect();
    assert!(!files.is_empty());
    files.sort();
    files
}

/// Assembles a module, and gives the sections of the cubin with code and initialised data.
fn machine_code(ptxas: &ptxas::Ptxas, text: &str) -> BTreeMap<String, Vec<u8>> {
    let target = oxiptx::parse::parse_ptx(text).module.target.sm().unwrap_or(oxiptx::SmVersion::Sm75);
    let cubin = ptxas.assemble_for(text, &target.to_string()).unwrap_or_else(|log| panic!("{log}\n{text}")).cubin;
    let is_kept = |name: &str| [".text.", ".nv.constant3", ".nv.global.init"].iter().any(|kept| name.starts_with(kept));
    let elf = object::File::parse(&*cubin).unwrap();
    let sections = elf.sections().map(|it| (it.name().unwrap().to_owned(), it.data().unwrap().to_vec()));
    let sections: BTreeMap<_, _> = sections.filter(|(name, _)| is_kept(name)).collect();
    assert!(sections.keys().any(|name| name.starts_with(".text.")), "the cubin has no code");
    sections
}
