//! The text of the templates: what it is, and what ptxas makes of it.

use oxiptx::prelude::*;
use oxiptx::{analyze_bank_conflicts, emit_module, validate_ptx};

use crate::ptxas;
use crate::template_cases::{TEMPLATES, generate, random};

#[test]
fn snapshots() {
    for (template, set) in [
        ("elementwise", "op=silu"),
        ("reduction", "dtype=s32"),
        ("softmax", "vector_width=1"),
        ("transpose", "warps=16"),
        ("gemm", "tile_n=64"),
    ] {
        insta::assert_snapshot!(template, generate(template, SmVersion::Sm80, &[set.to_owned()]).unwrap().ptx);
    }
    for (name, sm) in [("gemm_wgmma", SmVersion::Sm90), ("gemm_tcgen05", SmVersion::Sm100)] {
        insta::assert_snapshot!(name, generate("gemm", sm, &["tile_n=32".to_owned()]).unwrap().ptx);
    }
}

#[test]
fn generated_text_reads_back_as_the_same_lines() {
    for (case, program) in TEMPLATES.into_iter().flat_map(|(template, _)| random(template, 2, 10)) {
        assert_eq!(validate_ptx(&program.ptx).into_diagnostics(), [], "{case}");
        let parsed = oxiptx::parse::parse_ptx(&program.ptx).module;
        let lines = |module: &PtxModule| {
            let statements = module.kernels().flat_map(|kernel| &kernel.body);
            statements
                .filter_map(|statement| Some((statement.span.line, statement.operation()?.opcode())))
                .collect::<Vec<_>>()
        };
        assert_eq!(lines(&parsed), lines(&program.module), "{case}");
        assert_eq!(emit_module(&program.module), program.ptx);
    }
}

#[test]
fn random_parameters_assemble() {
    let Some(ptxas) = ptxas::find("templates with random parameters") else { return };
    for (case, program) in TEMPLATES.into_iter().flat_map(|(template, _)| random(template, 3, 16)) {
        ptxas.assemble(&program.ptx).unwrap_or_else(|log| panic!("{case}: {log}"));
    }
}

#[test]
fn the_layout_of_shared_memory_decides_the_conflicts() {
    let worst = |template, set: [String; 3]| {
        analyze_bank_conflicts(generate(template, SmVersion::Sm80, &set).unwrap().function().unwrap()).worst_ways()
    };
    for (dtype, tile, plain) in [("f32", 32, 32), ("f32", 64, 32), ("f16", 32, 16), ("f16", 64, 32), ("f64", 32, 16)] {
        for (layout, wanted) in [("plain", plain), ("padded", 1), ("swizzled", 1)] {
            let set = [format!("dtype={dtype}"), format!("tile={tile}"), format!("shared_layout={layout}")];
            assert_eq!(worst("transpose", set), Some(wanted), "{dtype} {tile} {layout}");
        }
    }
    for (layout, wanted) in [("plain", 8), ("padded", 1), ("swizzled", 1)] {
        assert_eq!(
            worst("gemm", ["dtype=f16".into(), "tile_k=64".into(), format!("shared_layout={layout}")]),
            Some(wanted),
            "{layout}"
        );
    }
}

#[test]
fn each_chip_gets_the_instructions_that_it_has() {
    for (template, set, sm, family, is_used) in [
        ("gemm", "dtype=f16", SmVersion::Sm75, "mma", true),
        ("gemm", "dtype=f16", SmVersion::Sm75, "cp.async", false),
        ("gemm", "dtype=f16", SmVersion::Sm80, "cp.async", true),
        ("gemm", "dtype=bf16", SmVersion::Sm75, "mma", false),
        ("gemm", "path=fma", SmVersion::Sm80, "mma", false),
        ("reduction", "dtype=u32", SmVersion::Sm75, "redux", false),
        ("reduction", "dtype=u32", SmVersion::Sm80, "redux", true),
        ("reduction", "op=max", SmVersion::Sm90, "redux", false),
        ("reduction", "op=max", SmVersion::Sm100, "redux", true),
    ] {
        let program = generate(template, sm, &[set.to_owned()]).unwrap();
        let uses = program.function().unwrap().operations().any(|operation| operation.opcode().family() == family);
        assert_eq!(uses, is_used, "{template} {set} on {sm}: {family}");
    }
}

#[test]
fn a_field_set_from_rust_is_checked_like_one_from_a_spec() {
    let mut gemm = GemmTemplate::default();
    gemm.warps_m = 0;
    assert_eq!(gemm.generate(SmVersion::Sm80).unwrap_err().to_string(), "`warps_m` cannot be `0`; use 1, 2, 4 or 8");
    let from_toml: SoftmaxTemplate = toml::from_str("per_row = \"block\"").unwrap();
    assert_eq!((from_toml.per_row, from_toml.cols), (RowTeam::Block, SoftmaxTemplate::default().cols));
}
