//! The commands that need no terminal.

use serde_json::json;

use crate::{call, call_with, ptxas};

const STORE: &str = ".version 7.0\n.target sm_80\n.address_size 64\n.entry put(.param .u64 out) {\n.reg .b32 %r<2>; .reg .b64 %rd<2>;\n\
                     ld.param.u64 %rd1, [out]; mov.u32 %r1, %tid.x; mad.wide.u32 %rd1, %r1, 4, %rd1;\nst.global.u32 [%rd1], %r1;\n}\n";
const LAUNCH: &str = "ptx = \"k.ptx\"\n[launch]\ngrid = 1\nblock = 4\nargs = [\"out\"]\n[buffers.out]\ntype = \"u32\"\nlen = 4\nexpect = [0, 1, 2, 3]\n";

#[test]
fn the_exit_status_tells_a_wrong_kernel_from_wrong_usage() {
    for (arguments, input, status, complaint) in [
        ("emit -", "template = \"softmax\"", 0, ""),
        ("emit -", "template = \"softmx\"", 1, "<stdin>:1:12"),
        ("emit samples/kernel.toml --set stages=9", "", 1, "in --set"),
        ("check -", &STORE.replace("st.global", "st.globl"), 1, "did you mean `.global`?"),
        ("check - --sm 75", STORE, 0, "0 errors"),
        ("run -", STORE, 0, ""),
        ("run - --gpu", STORE, 1, "no launch"),
        ("emit missing.toml", "", 2, "cannot read missing.toml"),
        ("check samples missing.ptx", "", 2, "cannot read samples"),
        ("emit samples/kernel.toml --sm 70", "", 2, "unknown target"),
        ("new gem", "", 2, "did you mean `gemm`?"),
        ("isa ldmatrx", "", 2, "did you mean"),
        ("samples/kernel.toml", "", 2, "needs a terminal"),
        ("samples/kernel.toml --theme drak", "", 2, "did you mean `dark`"),
        ("emit -", &"#".repeat(2 << 20), 2, "limit of 1 MiB"),
        ("run samples/kernel.toml --set m=2000000000", "", 1, "is the limit"),
    ] {
        let answer = call(arguments, input);
        assert_eq!(answer.status, status, "{arguments}: {}", answer.err);
        assert!(answer.err.contains(complaint), "{arguments}: {}", answer.err);
    }
}

#[test]
fn json_keeps_its_keys_when_the_spec_is_wrong() {
    let answer = call("report - --json", "template = \"gemm\"\n[params]\ntile_mm = 1");
    let (report, first) = (answer.json(), &answer.json()["diagnostics"][0]);
    assert_eq!(answer.status, 1);
    assert_eq!(
        (&first["severity"], &first["file"], &first["line"], &first["column"]),
        (&json!("error"), &json!("<stdin>"), &json!(3), &json!(1))
    );
    assert!(["target", "registers", "shared_bytes", "banks", "schedule"].iter().all(|key| report.get(key).is_some()));
    assert_eq!(call("run - --json", "template = 1").json()["passed"], false);
}

#[test]
fn an_unknown_instruction_is_reported_and_does_not_stop_the_report() {
    let answer = call("report - --json", &STORE.replace("st.global.u32", "teleport.u32"));
    assert_eq!(
        (answer.status, &answer.json()["diagnostics"][0]["line"], &answer.json()["registers"]["peak"]),
        (1, &json!(7), &json!(3))
    );
}

#[test]
fn shapes_gives_the_layout_as_json_and_as_a_picture() {
    let form = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32";
    let layout = call(&format!("shapes {form} --json"), "").json();
    assert_eq!(
        (&layout["a"][5], &layout["b"][5]),
        (&json!([[1, 2], [1, 3], [9, 2], [9, 3]]), &json!([[2, 1], [3, 1]]))
    );
    assert_eq!(call(&format!("shapes {form} --svg"), "").out.matches("<rect x=").count(), 16 * 8 + 8 * 8 + 16 * 8);
    assert!(call("shapes wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32", "").out.contains("unspecified"));
    assert!(call("shapes --sm 75 --filter m16n8k8", "").out.contains(form));
}

#[test]
fn a_new_spec_gives_the_default_kernel_and_overwrites_nothing() {
    for template in call("templates --json", "").json().as_array().unwrap() {
        let name = template["name"].as_str().unwrap();
        let emitted = call("emit -", &call(&format!("new {name}"), "").out);
        assert_eq!((emitted.status, emitted.out), (0, call("emit -", &format!("template = \"{name}\"")).out));
    }
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(
        ["gemm", "softmax"].map(|name| call_with(folder.path(), &format!("new {name} -o k.toml"), "", &[]).status),
        [0, 2]
    );
    assert!(std::fs::read_to_string(folder.path().join("k.toml")).unwrap().contains("template = \"gemm\""));
}

#[test]
fn run_compares_saves_and_reports_faults() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.ptx"), STORE).unwrap();
    std::fs::write(folder.path().join("k.toml"), LAUNCH).unwrap();
    let run = |options: &str| call_with(folder.path(), &format!("run k.toml {options}"), "", &[]);

    let passed = run("--json --save saved").json();
    assert_eq!(
        (&passed["passed"], &passed["fault"], &passed["thread_instructions"]),
        (&json!(true), &json!(null), &json!(16))
    );
    assert!(std::fs::read(folder.path().join("saved/out.npy")).unwrap().ends_with(&[2, 0, 0, 0, 3, 0, 0, 0]));

    let wrong = run("--set buffers.out.expect=[0,1,9,3]");
    assert!(wrong.status == 1 && wrong.out.contains("out[2]"), "{}", wrong.out);
    let fault = &run("--json --set launch.block=5").json()["fault"];
    assert_eq!((&fault["kind"], &fault["line"]), (&json!("out_of_bounds"), &json!(7)));
    let report = call_with(folder.path(), "report k.toml --json --set launch.block=5", "", &[]).json();
    assert_eq!((&report["run"]["passed"], &report["target"]), (&json!(false), &json!("sm_80")));
}

#[test]
fn a_large_launch_is_sampled_and_never_called_a_pass() {
    let run = &call("report samples/kernel.toml --json --set m=2048 --set n=2048 --set k=512", "").json()["run"];
    assert_eq!(
        (&run["outcome"], &run["passed"], &run["blocks_total"]),
        (&json!("partial"), &json!(false), &json!(256))
    );
    // Few instructions do much work there, which must not make the whole grid look cheap.
    for sm in [90, 100] {
        let answer = call(&format!("report samples/kernel.toml --json --sm {sm} --set m=2048 --set n=2048"), "").json();
        assert!((4..32).contains(&answer["run"]["blocks_run"].as_u64().unwrap()), "sm_{sm}");
    }
}

#[test]
fn ptxas_adds_its_own_figure_when_it_is_there() {
    assert_eq!(call("report - --json", STORE).json()["registers"]["ptxas"], json!(null));
    let folder = tempfile::tempdir().unwrap();
    let broken = call_with(folder.path(), "report - --json", STORE, &[("PTXAS", &folder.path().join("absent"))]);
    assert!(broken.status == 0 && broken.json()["registers"]["ptxas_error"].is_string());

    let Some(ptxas) = ptxas::find("the figure from ptxas in a report") else { return };
    let variables: Vec<_> = ["PATH", "PTXAS"]
        .into_iter()
        .filter_map(|name| Some((name, std::path::PathBuf::from(std::env::var_os(name)?))))
        .collect();
    let variables: Vec<_> = variables.iter().map(|(name, value)| (*name, value.as_path())).collect();
    let registers = &call_with(folder.path(), "report - --json", STORE, &variables).json()["registers"]["ptxas"];
    assert!(ptxas.assemble(STORE).unwrap().log.contains(&format!("Used {registers} registers")));
}

#[test]
fn occupancy_gives_its_limiter_and_the_next_threshold() {
    let answer = call("occupancy --sm a100 --threads 256 --registers 88 --shared 48K --json", "").json();
    assert_eq!((&answer["blocks_per_sm"], &answer["limiter"]), (&json!(2), &json!("registers")));
    assert_eq!((&answer["next"]["blocks_per_sm"], &answer["next"]["registers"]), (&json!(3), &json!(80)));
    assert_eq!(call("occupancy --sm 80 --threads 0 --registers 1", "").status, 2);
}

#[test]
fn emit_runs_passes_and_shows_their_diff() {
    let wasteful = STORE.replace("st.global", "div.u32 %r1, %r1, 8; st.global");
    let diff = call("emit - --passes strength --diff", &wasteful).out;
    assert!(diff.contains("\n-    div.u32 %r1, %r1, 8;\n+    shr.u32 %r1, %r1, 3;\n"), "{diff}");
    assert_eq!([call("emit - --diff", STORE).status, call("emit - --passes flod", STORE).status], [2, 2]);
}

#[cfg(unix)]
#[test]
fn a_sweep_asks_ptxas_once_for_each_kernel_and_then_its_cache() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let [ptxas, cache, calls] = ["ptxas", "cache", "calls"].map(|name| folder.path().join(name));
    let log = "Function properties for softmax\\n0 bytes stack frame, 8 bytes spill stores\\nUsed 128 registers\\n";
    std::fs::write(&ptxas, format!("#!/bin/sh\n[ $1 = --version ] && exit\necho >>calls\nprintf '{log}' >&2\n"))
        .unwrap();
    std::fs::set_permissions(&ptxas, std::fs::Permissions::from_mode(0o755)).unwrap();
    let run = |arguments| {
        let variables = [("PTXAS", ptxas.as_path()), ("OXIPTX_CACHE", &cache)];
        call_with(folder.path(), arguments, "template = \"softmax\"", &variables)
    };
    for _ in 0..2 {
        let answer = run("sweep - --vary block_size=64,256 --vary rows=1,7 --threads 1 --json").json();
        let row = answer["rows"].as_array().unwrap().iter().find(|row| row["settings"]["block_size"] == 256).unwrap();
        let figures = ["registers", "spill_bytes", "blocks_per_sm"].map(|key| row["figures"][key].as_u64().unwrap());
        assert_eq!((figures, std::fs::read(&calls).unwrap().len()), ([128, 8, 2], 2));
    }
    assert_eq!([run("cache --json"), run("cache --clear --json")].map(|it| it.json()["entries"].clone()), [6, 0]);
    assert_eq!(run("sweep - --vary block_size=7 --csv").status, 1);
}

#[test]
fn targets_lists_what_a_suffix_adds() {
    assert!(call("targets h100", "").out.ends_with("    sm_90a adds wgmma setmaxnreg\n"));
    assert!(call("targets h100", "").out.contains("    cards: H100 SXM, H100 PCIe, "));
}

#[test]
fn a_profile_is_matched_to_its_kernel_and_changes_the_spec() {
    let folder = tempfile::tempdir().unwrap();
    let csv = "ID,Kernel Name,CC,memory_l1_wavefronts_shared,memory_l1_wavefronts_shared_ideal\n,,,,\n\
               0,fill,8.9,1,1\n1,transpose,8.9,66,4\n";
    std::fs::write(folder.path().join("ncu.CSV"), csv).unwrap();
    let spec = "template = \"transpose\"\r\n[params]\r\nshared_layout = \"plain\" # slow\r\n";
    let run = |arguments| call_with(folder.path(), arguments, spec, &[("OXIPTX_CACHE", folder.path())]);
    let answer = run("profile - --ncu ncu.CSV -o tuned.toml --json").json();
    assert_eq!((&answer["bottleneck"], &answer["profile"]["kernel"]), (&json!("unknown"), &json!("transpose")));
    let wanted = spec.replace("plain", "swizzled").replace("[params]", "sm = 89\r\n[params]");
    assert_eq!(std::fs::read_to_string(folder.path().join("tuned.toml")).unwrap(), wanted);
    assert!(run("profile ncu.CSV").err.contains("choose `fill` or `transpose` with --kernel"));
    assert!(run("profile ncu.CSV --kernel trans").out.contains("16.5 times the wavefronts"));
}
