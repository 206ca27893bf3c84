//! Times, cards and tried advice on the command line.

use std::path::Path;

use crate::{call, call_with, folder_with, ptxas};

const GEMM: &str = "template = 'gemm'\n[params]\nm = 8192\nn = 8192\nk = 512\n";

fn estimate(options: &str, spec: &str) -> serde_json::Value {
    call(&format!("report - --json --estimate {options}"), spec).json()["estimate"].clone()
}

#[test]
fn a_card_is_named_by_sm_and_changed_by_its_table() {
    let named = estimate("--sm a6000", GEMM);
    assert_eq!((named["card"].as_str(), named["sms"].as_u64()), (Some("RTX A6000"), Some(84)));
    let changed = estimate("--sm a6000 --set card.sms=42", GEMM);
    assert_eq!((changed["is_card_changed"].as_bool(), changed["sms"].as_u64()), (Some(true), Some(42)));
    assert!(estimate("--sm a2000", GEMM)["caveats"][0].as_str().unwrap().contains("no figures for that card"));
    for (table, problem) in
        [("smz = 1", "did you mean `sms`"), ("sms = 0", "from 1 to 1024"), ("l2_mib = nan", "takes a number")]
    {
        let answer = call("report -", &format!("{GEMM}[Card]\r\n{table}\r\n"));
        assert!(answer.status == 1 && answer.err.contains(problem) && answer.err.contains(":7:"), "{}", answer.err);
    }
}

#[test]
fn an_advised_setting_is_accepted_and_gains_what_was_said() {
    let spec = format!("{GEMM}stages = 1\n");
    let report = call("report - --json", &spec).json();
    let best = &report["tried"][0];
    let [key, value] = [0, 1].map(|at| best["setting"][at].as_str().unwrap());
    let time = |estimate: &serde_json::Value| estimate["microseconds"].as_f64().unwrap();
    let speedup = time(&report["estimate"]) / time(&estimate(&format!("--set {key}={value}"), &spec));
    assert!(speedup > 1.05 && (speedup - best["speedup"].as_f64().unwrap()).abs() < 1e-9, "{best} {speedup}");
    let advice = format!("{key} = {value}: an estimated {:.0}% faster", (speedup - 1.0) * 100.0);
    assert_eq!(report["verdict"]["advice"][0].as_str(), Some(advice.as_str()));
}

#[test]
fn the_verdict_the_roofline_and_the_profile_agree() {
    for (sizes, bound, bottleneck) in [
        (
            "m = 16\nn = 16384\nk = 8192\ntile_m = 16\nwarps_m = 1\ntile_n = 64\ntile_k = 64\nstages = 4",
            "memory",
            "global_memory",
        ),
        ("m = 8192\nn = 8192\nk = 8192\ntile_n = 256", "tensor", "tensor"),
    ] {
        let spec = format!("template = 'gemm'\n[params]\n{sizes}\n");
        let [report, profile] =
            ["report - --json --estimate", "profile - --json"].map(|command| call(command, &spec).json());
        assert!(report["verdict"]["limit"].as_str().unwrap().starts_with(bound), "{}", report["verdict"]);
        assert_eq!(
            [&report["roofline"]["bound"], &report["estimate"]["bound"], &profile["bottleneck"]],
            [bound, bound, bottleneck]
        );
    }
}

#[test]
fn the_timeline_of_one_stage_shows_a_bubble_that_a_pipeline_fills() {
    let idle_columns = |stages: u32| {
        let text =
            call(&format!("report - --estimate --sm 90 --set tile_n=256 --set k=4096 --set stages={stages}"), GEMM).out;
        assert!(text.contains(" producer ") && text.contains(" consumer "), "{text}");
        let row = text.lines().find(|line| line.starts_with("  tensor ")).unwrap();
        row.split('|').nth(1).unwrap().matches(' ').count()
    };
    assert!(idle_columns(1) > 24 && idle_columns(4) < 12, "{} {}", idle_columns(1), idle_columns(4));
}

#[test]
fn with_the_toolkit_the_time_is_that_of_the_machine_code() {
    let Some(nvcc) = ptxas::find_nvcc("timing machine code") else { return };
    let (folder, tools) = (folder_with(&[("k.toml", GEMM)]), nvcc.parent().unwrap_or(Path::new("")));
    let real = call_with(folder.path(), "report k.toml --json", "", &[("PATH", tools)]).json()["estimate"].clone();
    let modelled = estimate("", GEMM);
    assert!(real["sass_share"].as_f64() > Some(0.8) && modelled["sass_share"] == 0.0, "{}", real["sass_share"]);
    let ratio = real["microseconds"].as_f64().unwrap() / modelled["microseconds"].as_f64().unwrap();
    assert!((0.8..1.25).contains(&ratio), "{ratio}");
}
