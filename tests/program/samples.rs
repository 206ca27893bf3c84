//! The files in `samples/`.

mod claims;
mod comments;
mod lessons;

use oxiptx::SmVersion;

use crate::{call, ptxas};

fn samples() -> Vec<String> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/samples")).unwrap();
    let names = files.map(|file| format!("samples/{}", file.unwrap().file_name().to_string_lossy()));
    names.filter(|name| name.ends_with(".toml")).collect()
}

#[test]
fn every_sample_assembles_on_every_target_or_is_refused_with_a_reason() {
    let Some(ptxas) = ptxas::find("every sample on every target") else { return };
    for sample in samples() {
        let mut assembled = 0;
        for sm in SmVersion::ALL {
            let answer = call(&format!("emit {sample} --sm {sm}"), "");
            if answer.status == 0 {
                assert!(answer.out.contains(&format!(".target {sm}")), "{sample} on {sm}");
                ptxas.assemble(&answer.out).unwrap_or_else(|log| panic!("{sample} on {sm}: {log}"));
                assembled += 1;
            } else {
                let has_reason = answer.err.contains(&sm.to_string()) || answer.err.contains(": try ");
                assert!(answer.status == 1 && has_reason, "{sample} on {sm}: {}", answer.err);
            }
        }
        assert!(assembled > 0, "{sample} works nowhere");
    }
}

#[test]
fn every_sample_passes_its_run_unless_its_lesson_is_to_mend_it() {
    for sample in samples() {
        let (answer, is_faulty) =
            (call(&format!("run {sample} --json"), ""), sample.contains("race") || sample.contains("tracing"));
        assert_eq!((answer.status, &answer.json()["passed"]), (is_faulty.into(), &(!is_faulty).into()), "{sample}");
    }
}

#[test]
fn each_template_has_a_sample_that_sets_every_parameter() {
    for template in call("templates --json", "").json().as_array().unwrap() {
        let path = format!("{}/samples/{}.toml", env!("CARGO_MANIFEST_DIR"), template["name"].as_str().unwrap());
        let sample: toml::Table = std::fs::read_to_string(&path).unwrap().parse().unwrap();
        for param in template["params"].as_array().unwrap() {
            assert!(sample["params"].get(param["name"].as_str().unwrap()).is_some(), "{path} lacks {}", param["name"]);
        }
    }
}

#[test]
fn the_transpose_shows_32_ways_only_when_plain() {
    for (layout, wanted) in [("plain", 32), ("padded", 1), ("swizzled", 1)] {
        for (option, basis) in [("", "run"), ("--no-run", "static")] {
            let report =
                call(&format!("report samples/transpose.toml --json --set shared_layout={layout} {option}"), "").json();
            for access in report["banks"]["accesses"].as_array().unwrap() {
                assert_eq!(
                    (&access["ways"], &access["basis"]),
                    (&if access["kind"] == "load" { wanted } else { 1 }.into(), &basis.into())
                );
            }
        }
    }
}
