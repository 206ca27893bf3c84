//! Checks a PTX file, and names the instructions that tie it to newer chips: `cargo run --example lowest_target k.ptx`.

use std::collections::BTreeMap;
use std::process::ExitCode;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let file = std::env::args().nth(1).ok_or("give a PTX file")?;
    let checked = oxiptx::emit::read_ptx(&std::fs::read(&file)?, None);
    for diagnostic in &checked.diagnostics {
        eprint!("{}", diagnostic.render(&file, &checked.text));
    }
    let opcodes = checked.module.functions().flat_map(|function| function.operations()).map(|one| one.opcode());
    let demanding = opcodes.filter(|opcode| !opcode.runs_on(oxiptx::SmVersion::Sm75));
    for (name, targets) in demanding.map(|opcode| (opcode.name(), opcode.targets())).collect::<BTreeMap<_, _>>() {
        println!("{name} needs {targets}");
    }
    Ok(if checked.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
