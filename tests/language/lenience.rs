//! Where ptxas is laxer than the manual, so is the checker, with a warning.

use std::collections::BTreeSet;

use oxiptx::{SmVersion, emit_module, validate_ptx};

use crate::machine_code;
use crate::ptxas::{self, Ptxas};
use crate::table::{all_samples, by_lowest, module};

const CONSTANTS: [&str; 8] = ["0", "1", "3", "33", "256", "70000", "-1", "1.0"];
const MODIFIERS: [&str; 16] = [
    "rn", "ftz", "sat", "relaxed", "cta", "sys", "global", "shared", "v2", "row", "uni", "u32", "s32", "s64", "b32",
    "f32",
];

/// The line with a modifier left out, added or changed, or with another constant or register.
fn mutant(line: &str, random: &mut fastrand::Rng) -> String {
    let (name, operands) = line.split_once(' ').unwrap();
    let (mut words, mut operands): (Vec<_>, Vec<_>) = (name.split('.').collect(), operands.split(", ").collect());
    let (word, operand) = (random.usize(..words.len()), random.usize(..operands.len()));
    let inner = operands[operand].trim_matches(['{', '}', '[', ']', ';']);
    let other = random.choice([&CONSTANTS[..], &["%r9", "%f9", "%rd9", "%h9"]].concat()).unwrap();
    let changed = operands[operand].replacen(inner, other, 1);
    match random.u8(..5) {
        0 | 1 if word > 0 => _ = words.remove(word),
        2 if word > 0 => words[word] = random.choice(MODIFIERS).unwrap(),
        3 => words.insert(word + 1, random.choice(MODIFIERS).unwrap()),
        _ => operands[operand] = &changed,
    }
    format!("{} {}", words.join("."), operands.join(", "))
}

/// The positions of the lines that ptxas refuses. A syntax error ends its reading, so the rest is given again.
fn refused_by_ptxas(ptxas: &Ptxas, text: impl Fn(&[&str]) -> (String, usize), lines: &[&str]) -> BTreeSet<usize> {
    let (mut refused, mut start) = (BTreeSet::new(), 0);
    while start < lines.len() {
        // One wrong line keeps ptxas from compiling the others, which would take long.
        let (text, first) = text(&[&["add.u32 %f0, %f0, %f0;"], &lines[start..]].concat());
        let log = ptxas.assemble(&text).err().unwrap_or_default();
        let place = |entry: &str, kind| {
            let number: usize = entry.split_once(", line ")?.1.split_once(kind)?.0.parse().ok()?;
            Some(start + number.checked_sub(first + 1)?)
        };
        refused.extend(log.lines().filter_map(|entry| place(entry, "; error").or(place(entry, "; fatal"))));
        start = log.lines().find_map(|entry| place(entry, "; fatal")).map_or(lines.len(), |last| last + 1);
    }
    refused
}

#[test]
fn mutants_of_every_form_get_the_verdict_of_ptxas() {
    let Some(ptxas) = ptxas::find("mutants of the table's forms") else { return };
    let mut random = fastrand::Rng::with_seed(12);
    let (mut legal, mut illegal, mut refused, mut accepted) = (0, 0, Vec::new(), Vec::new());
    for ((target, version, _), lines) in by_lowest(&all_samples()) {
        let text = |lines: &[&str]| module(SmVersion::ALL[target], version, lines);
        let mutants: BTreeSet<_> = lines.iter().flat_map(|line| [(); 2].map(|()| mutant(line, &mut random))).collect();
        for batch in mutants.iter().map(String::as_str).collect::<Vec<_>>().chunks(200) {
            let theirs = refused_by_ptxas(&ptxas, text, batch);
            let (whole, first) = text(batch);
            let ours: BTreeSet<_> =
                validate_ptx(&whole).errors.iter().map(|error| error.span.line as usize - first).collect();
            for (position, line) in batch.iter().enumerate() {
                let is_refused = ours.contains(&position);
                let agree = is_refused == theirs.contains(&position);
                let is_legal = if agree { !is_refused } else { ptxas.assemble(&text(&[line]).0).is_ok() };
                *if is_legal { &mut legal } else { &mut illegal } += 1;
                if is_legal == is_refused {
                    if is_legal { &mut refused } else { &mut accepted }.push((*line).to_owned());
                }
            }
        }
    }
    println!(
        "{} of {legal} legal mutants refused, {} of {illegal} illegal ones accepted",
        refused.len(),
        accepted.len()
    );
    assert!(legal > 1000 && refused.len() * 500 < legal, "of {legal} legal mutants, these are refused: {refused:#?}");
    assert!(accepted.len() * 500 < illegal, "of {illegal} illegal mutants, these are accepted: {accepted:#?}");
}

fn kernel(head: &str, top: &str, body: &str) -> String {
    format!(
        "{head}\n.global .b32 table[16];\n{top}\n.visible .entry k(.param .u64 out) {{
        .reg .b32 %r<9>; .reg .u32 %u; .reg .s32 %s; .reg .b64 %rd<4>; .reg .f32 %f<4>; .reg .pred %p<2>; .shared .b32 tile[16];
        ld.param.u64 %rd0, [out]; ld.global.v4.b32 {{%r1, %r2, %u, %s}}, [%rd0];
        {body}
        st.global.b32 [%rd0], %r0; }}"
    )
}

const HOPPER: &str = ".version 8.8\n.target sm_90a\n.address_size 64";

#[test]
fn unusual_but_legal_text_is_read_and_keeps_its_machine_code() {
    let ptxas = ptxas::find("that unusual operands keep their meaning");
    let two_results = ".func (.reg .b32 n, .reg .pred ok) pair() { mov.b32 n, 7; setp.ne.b32 ok, n, 0; }";
    for (top, body) in [
        ("", "ld.shared.b32 %r0, tile[%r1];"),
        ("", "ld.shared.b32 %r0, tile[%r1+3];"),
        ("", "ld.global.b32 %r0, table[%u];"),
        ("", "ld.global.b32 %r0, table[%s];"),
        ("", "ld.global.b32 %r0, table[%r1];"),
        ("", ".reg .u16 %h; ld.global.u16 %h, [%rd0]; ld.global.b32 %r0, table[%h];"),
        ("", ".reg .s16 %h; ld.global.s16 %h, [%rd0]; ld.shared.b32 %r0, tile[%h];"),
        ("", "mov.u32 %r0, tile[%r1];"),
        ("", "add.u32 %r0, tile+4, %r1;"),
        ("", ".align 8 .shared .b32 part<4>; ld.shared.b32 %r0, [part3];"),
        (
            ".visible .align 16 .global .b32 part<2>;",
            "ld.global.b32 %r3, [part0]; atom.global.add.u32 %r0, [part1], %r3;",
        ),
        ("", "cvta.to.global.u64 %rd1, 65536; ld.global.b32 %r0, [%rd1];"),
        ("", "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r0, %r3}, {%r1}, {%r2}, {0, 0};"),
        ("", "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0, %r3}, {%r1, 0}, {%r2}, {%r1, %r2};"),
        (two_results, "call (%r0, %p0), pair; @%p0 trap;"),
        (two_results, "call (%r0, _), pair;"),
    ] {
        let text = kernel(HOPPER, top, body);
        let checked = oxiptx::emit::read_ptx(text.as_bytes(), None);
        assert_eq!(checked.diagnostics, [], "{body}");
        let printed = emit_module(&checked.module);
        assert!(
            ptxas.as_ref().is_none_or(|ptxas| machine_code(ptxas, &text) == machine_code(ptxas, &printed)),
            "{printed}"
        );
    }
}

#[test]
fn a_special_register_can_guard() {
    let checked = oxiptx::emit::read_ptx(kernel(HOPPER, "", "@!%is_explicit_cluster trap;").as_bytes(), None);
    let printed = emit_module(&checked.module);
    let guard = printed.lines().find_map(|line| line.trim().strip_prefix("@!")?.strip_suffix(" trap;")).unwrap();
    assert!(checked.is_ok() && printed.contains(&format!("mov.pred {guard}, %is_explicit_cluster;")), "{printed}");
}

#[test]
fn what_only_ptxas_accepts_gets_one_warning() {
    let ptxas = ptxas::find("what only ptxas accepts");
    for (head, body, warning) in [
        (HOPPER, "testp.f32 %p0, %f1;", "lacks a modifier; what it does is unknown"),
        (HOPPER, "lop3.b32 %r0, %r1, %r2, 5, 406;", "406 as the table, but the manual has 0 to 255"),
        (HOPPER, "st.global.v2.u32 [%rd0], {%r1, %f1};", "must be .u32, not a .f32 register"),
        (HOPPER, "sub.cc.cc.s32 %r0, %r1, %r2;", "once too often"),
        (HOPPER, "cp.async.ca.shared.global [%r1], [%r2], 4, 4;", "32-bit address"),
        (".version 1.3\n.target sm_13", "div.f32 %f0, %f1, %f2;", "what it does is unknown"),
    ] {
        let text = match head == HOPPER {
            true => kernel(head, "", body),
            false => format!("{head}\n.entry k {{ .reg .f32 %f<3>; {body} }}"),
        };
        let found = validate_ptx(&text);
        assert_eq!((found.errors.len(), found.warnings.len()), (0, 1), "{body}: {found:?}");
        assert!(found.warnings[0].message.contains(warning), "{found:?}");
        assert!(ptxas.as_ref().is_none_or(|ptxas| ptxas.assemble_for(&text, "sm_90a").is_ok()), "{body}");
    }
}

#[test]
fn errors_name_the_toolkit_and_what_newer_chips_use() {
    let fence = "wgmma.fence.sync.aligned;";
    for (version, target, body, wanted) in [
        ("7.8", "sm_90", "elect.sync %r0|%p0, -1;", "write `.version 8.0`, which needs CUDA 12.0 or later"),
        ("8.0", "sm_120", "", "`.version 8.7`, which needs CUDA 12.8 or later"),
        ("8.7", "sm_80", "shape: .callprototype _ () .abi_preserve 8;", "`.version 9.0`, which needs CUDA 13.0"),
        (
            "8.7",
            "sm_100a",
            fence,
            "sm_100 is newer but lacks it, as such features do not carry over; use `tcgen05.mma`",
        ),
        ("8.7", "sm_120a", fence, "use `mma.sync`"),
        ("8.7", "sm_120a", "tcgen05.wait::ld.sync.aligned;", "use `mma.sync`"),
        ("8.7", "sm_80", "ldmatrix.sync.aligned.m16n16.x1.trans.row.b8 {%r0, %r1}, [%rd0];", "not sm_80"),
        ("8.7", "sm_80\n.target sm_75", "redux.sync.add.u32 %r0, %r1, -1;", "not sm_75"),
    ] {
        let text = kernel(&format!(".version {version}\n.target {target}\n.address_size 64"), "", body);
        let summary = validate_ptx(&text).errors[0].summary();
        assert!(summary.contains(wanted), "{summary}");
    }
    let implied = validate_ptx(&kernel(".version 7.0\n.target sm_80", "", "ld.global.b32 %r0, [%r1];"));
    assert!(implied.warnings[0].message.contains("32-bit PTX"));
}
