//! Damaged and hostile text gets diagnostics, never a panic.

use oxiptx::emit::read_ptx;
use oxiptx::ir::ControlFlow;
use oxiptx::limits::{MAX_DIAGNOSTICS, MAX_REGISTERS};
use oxiptx::{emit_module, validate_ptx};

use crate::fixtures;

const PIECES: &str = "{ } [ ] ( ) < > ; , : :: . \" @ ! | - + = /* // # % _ \n \0 \u{e9} 0f 0x 1e 4294967296 \
    -9223372036854775808 .reg .func .entry .param .v4 .align .section .loc .branchtargets .source_begin call bra %tid";

fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let mut range = |longest| {
        let start = random.usize(..=bytes.len());
        start..(start + random.usize(..longest)).min(bytes.len())
    };
    let (place, source) = (range(12), range(40));
    let replacement = match random.u8(..8) {
        0 => Vec::new(),
        1 => vec![random.u8(..)],
        2..5 => bytes[source].to_vec(),
        _ => random.choice(PIECES.split(' ').collect::<Vec<_>>()).unwrap().into(),
    };
    bytes.splice(place, replacement);
}

#[test]
fn damaged_files_are_read_printed_and_analysed() {
    let files = [fixtures("legal"), fixtures("wrong")].concat();
    let mut still_legal = 0;
    for seed in 0..6000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = files[seed as usize % files.len()].1.clone().into_bytes();
        (0..random.u8(1..4)).for_each(|_| mutate(&mut bytes, &mut random));
        let checked = read_ptx(&bytes, None);
        for diagnostic in &checked.diagnostics {
            assert!(diagnostic.span.line as usize <= checked.text.split('\n').count(), "seed {seed}: {diagnostic}");
            assert!(diagnostic.render("k.ptx", &checked.text).ends_with('\n'));
        }
        assert!(checked.module.functions().all(|function| !ControlFlow::new(function).blocks.is_empty()));
        let printed = emit_module(&checked.module);
        if checked.is_ok() {
            assert_eq!(validate_ptx(&printed).errors, [], "seed {seed}:\n{printed}");
            still_legal += usize::from(oxiptx::transpile::transpile(&checked.module).is_ok());
        }
    }
    assert!(still_legal > 50, "only {still_legal} mutants tested the printer");
}

#[test]
fn deep_and_endless_input_meets_a_limit() {
    let long = |piece: &str| piece.repeat(200_000);
    for body in [
        long("{"),
        format!("mov.b32 x, {}1;", long("(")),
        format!("mov.b32 x, {}1;", long("-")),
        format!("mov.b32 x, {};", long("{")),
        format!("mov.b32 x, {};", long("1?")),
        format!("ld.b32 x, {};", long("[x,")),
        format!(".global .b32 g = {};", long("{")),
        format!("add{} x;", long(".sat")),
        format!("add {} x;", long(".sat ")),
        long("nonsense x;\n"),
        long("bra nowhere;\n"),
        long(".reg .b32 x;\n"),
    ] {
        let errors = validate_ptx(&format!(".version 8.0\n.target sm_80\n.entry k() {{ .reg .b32 x; {body} }}")).errors;
        assert!((1..=2 * MAX_DIAGNOSTICS + 2).contains(&errors.len()), "{} for {}", errors.len(), &body[..20]);
    }
}

#[test]
fn only_the_registers_that_are_used_count_towards_their_limit() {
    let kernel = |uses: usize| {
        let moves: String = (0..uses).step_by(3).map(|n| format!("add.u32 r{n},r{},r{};", n + 1, n + 2)).collect();
        validate_ptx(&format!(".version 8.0\n.target sm_80\n.entry k() {{ .reg .b32 r<2000000000>; {moves} ret; }}"))
            .errors
    };
    assert_eq!(kernel(30), []);
    assert!(kernel(MAX_REGISTERS + 1)[0].message.contains("more than 1048576 registers"));
}
