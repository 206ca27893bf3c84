//! The GEMM's paths: which is taken, that each is clean, and that each of its waits is needed.

use oxiptx::SmVersion::{Sm75, Sm80, Sm86, Sm89, Sm90, Sm90a, Sm100, Sm103, Sm120};
use oxiptx::prelude::*;
use oxiptx::sim::{self, FaultKind, RunOptions};
use oxiptx::spec::Effort;

use super::assert_passes;
use crate::ptxas;
use crate::template_cases::{generate, random_with};

/// Each path, a chip that has it, and the types that it takes there.
const PATHS: [(&str, SmVersion, &str); 8] = [
    ("fma", Sm90, "f16 bf16 f32 f64"),
    ("wmma", Sm75, "f16 s8"),
    ("wmma", Sm80, "f16 bf16 tf32 s8"),
    ("mma", Sm75, "f16 s8"),
    ("mma", Sm89, "f16 bf16 tf32 s8 e4m3 e5m2"),
    ("mma", Sm120, "f16 e4m3"),
    ("wgmma", Sm90, "f16 bf16 tf32 s8 e4m3 e5m2"),
    ("tcgen05", Sm100, "f16 bf16 tf32 s8 e4m3 e5m2"),
];

fn settings(text: &str) -> Vec<String> {
    text.split(' ').map(str::to_owned).collect()
}

fn template(set: &str) -> GemmTemplate {
    toml::from_str(&set.replace(", ", "\n")).unwrap()
}

#[test]
fn every_path_and_type_is_right_and_clean_at_its_defaults() {
    let ptxas = ptxas::find("spills in each path of the GEMM");
    for (path, sm, dtypes) in PATHS {
        for (dtype, layout) in dtypes.split(' ').flat_map(|dtype| [(dtype, "row"), (dtype, "col")]) {
            let case = format!("path={path} dtype={dtype} layout_b={layout} m=144 n=160 k=96");
            let Some(program) = generate("gemm", sm, &settings(&case)) else {
                let lacks_transpose =
                    (path == "wgmma" && !dtype.ends_with("f16")) || (path, dtype) == ("tcgen05", "tf32");
                assert!(layout == "row" && lacks_transpose, "{case} on {sm} is refused");
                continue;
            };
            let run = assert_passes(&case, &program);
            assert_eq!(run.warnings, [], "{case} on {sm}");
            for counters in &run.instructions {
                let line = counters.line;
                assert!(counters.shared.as_ref().is_none_or(|it| it.worst.ways == 1), "{case} on {sm}: line {line}");
                assert!(
                    counters.global.as_ref().is_none_or(|it| it.sectors == it.ideal),
                    "{case} on {sm}: line {line}"
                );
            }
            if let Some(log) = ptxas.as_ref().map(|ptxas| ptxas.assemble(&program.ptx).unwrap().log) {
                assert!(log.contains(" 0 bytes spill stores") && !log.contains("serialized"), "{case} on {sm}: {log}");
            }
        }
    }
}

#[test]
fn each_path_passes_with_random_parameters_and_assembles() {
    let ptxas = ptxas::find("each path of the GEMM with random parameters");
    for (seed, (path, sm, _)) in (0..).zip(PATHS.into_iter().skip(1)) {
        for (index, (case, program)) in random_with("gemm", seed, 30, &[sm], &[format!("path={path}")]).enumerate() {
            assert_eq!(assert_passes(&case, &program).warnings, [], "{case}");
            if let Some(ptxas) = ptxas.as_ref().filter(|_| index < 6) {
                let log = ptxas.assemble(&program.ptx).unwrap_or_else(|log| panic!("{case}: {log}")).log;
                assert!(!log.contains("serialized"), "{case}: {log}");
            }
        }
    }
}

#[test]
fn auto_takes_the_newest_path_that_can_do_the_work() {
    use GemmPath::{Fma, Mma, Tcgen05, Wgmma};
    let (chip, exactly) = (TargetChoice::chip, TargetChoice::exactly);
    for (set, target, path, written) in [
        ("", chip(Sm90), Wgmma, "sm_90a"),
        ("", exactly(Sm90), Mma, "sm_90"),
        ("", exactly(Sm90a), Wgmma, "sm_90a"),
        ("", chip(Sm100), Tcgen05, "sm_100a"),
        ("", chip(Sm120), Mma, "sm_120"),
        ("dtype = 'f32'", chip(Sm90), Fma, "sm_90"),
        ("dtype = 's8'", chip(Sm90), Mma, "sm_90"),
        ("dtype = 's8', layout_b = 'col'", chip(Sm90), Wgmma, "sm_90a"),
        ("dtype = 's8'", chip(Sm103), Mma, "sm_103"),
        ("shared_layout = 'padded'", chip(Sm100), Mma, "sm_100"),
    ] {
        let gemm = template(set);
        assert_eq!(gemm.path_on(target).unwrap(), path, "{set} on {target:?}");
        assert_eq!(gemm.generate(target).unwrap().module.target.to_string(), written);
    }
    let notes = template("dtype = 's8'").generate(Sm90).unwrap().launch.notes;
    assert!(
        notes.contains(&"Not wgmma, since the wgmma path takes s8 only with layout_b = \"col\".".to_owned()),
        "{notes:?}"
    );
}

#[test]
fn a_refusal_gives_its_reason_and_advice_that_works() {
    for (set, sm, wanted) in [
        ("tile_k = 128", Sm86, "this needs 192 KB of shared memory, and sm_86 has 99 KB: try tile_k = 64"),
        ("path = 'wgmma'", Sm80, "wgmma on f16 needs a target such as sm_90a, not sm_80: try path = \"auto\""),
        ("path = 'wmma', dtype = 'f64', tile_m = 256, tile_n = 256, tile_k = 128", Sm75, "does not take f64: try "),
        ("dtype = 'tf32'", Sm75, "sm_75 has no tensor cores for tf32: try dtype = \"f32\""),
        ("dtype = 's8', alpha = 0.5", Sm80, "alpha = 0.5 needs a C of floats: try output_type = \"f32\""),
        (
            "path = 'wgmma', dtype = 'e4m3', layout_a = 'col'",
            Sm90,
            "the wgmma path takes e4m3 only with layout_a = \"row\": try layout_a = \"row\" and layout_b = \"col\"",
        ),
        (
            "tile_m = 256, tile_n = 256, warps_m = 1, warps_n = 1",
            Sm80,
            "2048 registers of the 255 that it can have: try ",
        ),
    ] {
        let message = template(set).generate(sm).unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
        let mut table: toml::Table = set.replace(", ", "\n").parse().unwrap();
        table.extend(message.split_once(": try ").unwrap().1.replace(" and ", "\n").parse::<toml::Table>().unwrap());
        table.try_into::<GemmTemplate>().unwrap().generate(sm).unwrap();
    }
}

#[test]
fn taking_out_any_one_wait_is_reported() {
    const WAITS: [&str; 5] = ["bar.sync", "cp.async.wait", "mbarrier.try_wait", "wgmma.wait_group", "tcgen05.wait"];
    for (sm, stages, count) in [(Sm75, 2, 4), (Sm80, 1, 5), (Sm80, 3, 5), (Sm90, 1, 7), (Sm90, 3, 8), (Sm100, 3, 7)] {
        let program = generate("gemm", sm, &settings(&format!("stages={stages} m=128 n=128 k=192"))).unwrap();
        let (launch, lines) = (program.launch(Effort::Full).unwrap(), program.ptx.lines().collect::<Vec<_>>());
        let is_wait = |&index: &usize| WAITS.iter().any(|wait| lines[index].trim_start().starts_with(wait));
        let waits: Vec<usize> = (0..lines.len()).filter(is_wait).collect();
        assert_eq!(waits.len(), count, "{sm} with {stages} stages");
        for index in waits {
            // A test of an mbarrier goes together with the branch that repeats it.
            let mut damaged = lines.clone();
            damaged[index..=index + usize::from(lines[index].contains("mbarrier"))].fill("");
            let module = oxiptx::parse::parse_ptx(&damaged.join("\n")).module;
            let sim::Run { fault, warnings, .. } = sim::run(&module, None, &launch, &RunOptions::default()).unwrap();
            let is_reported =
                warnings.iter().any(|(_, text)| text.contains("wait::ld") && lines[index].contains("wait::ld"))
                    || fault.as_ref().is_some_and(|it| matches!(it.kind, FaultKind::Race | FaultKind::Uninitialized));
            assert!(is_reported, "{sm} with {stages} stages, without line {}, {}: {fault:?}", index + 1, lines[index]);
        }
    }
}

/// The figures are those that CuTe, of NVIDIA's CUTLASS, makes for the same tiles of B. So they do not rest on our
/// simulator's reading of the ISA. Where a tile is one panel, its leading offset is never used, and CuTe leaves it 0.
#[test]
fn descriptors_and_their_steps_along_k_are_those_of_cute() {
    const LEADING: u64 = 0x3fff << 16;
    for (set, wanted, step) in [
        ("layout_b=col tile_k=128", 0x4000_0040_0001_0000_u64, 2),
        ("layout_b=col tile_k=32", 0x8000_0020_0001_0000, 2),
        ("layout_b=col shared_layout=plain", 0x0000_0008_0080_0000, 256),
        ("tile_n=128", 0x4000_0040_0100_0000, 128),
        ("tile_n=32", 0x8000_0020_0000_0000, 64),
        ("tile_n=16", 0xc000_0010_0000_0000, 32),
        ("shared_layout=plain", 0x0000_0020_0008_0000, 16),
    ] {
        for (sm, version) in [(Sm90, 0), (Sm100, 1 << 46)] {
            let program = generate("gemm", sm, &settings(set)).unwrap();
            let constants = |name: &str| {
                let named = program.function().unwrap().operations().filter(|it| it.opcode().name() == name);
                named.filter_map(|it| it.operands()[2].integer()).map(|bits| bits as u64).collect::<Vec<_>>()
            };
            let used = if wanted & LEADING == 0 { !LEADING } else { u64::MAX };
            assert_eq!(
                (constants("or.b64")[1] & used, constants("add.u64")[0]),
                (wanted | version, step),
                "{set} on {sm}"
            );
        }
    }
}
