//! What a script or a CI job relies on.

use std::process::{Command, Stdio};

use crate::{PROGRAM, call};

#[test]
fn a_report_fails_on_its_budget_and_on_what_it_cannot_know() {
    for (budget, wanted) in [
        ("--max-ways 32 --max-registers 255 --min-occupancy 50%", ""),
        ("--max-ways 31", "a 32-way conflict at line "),
        ("--max-registers 4", "registers by our estimate, and the budget is 4"),
        ("--min-occupancy 60 --set warps=1", "50.0% occupancy"),
        ("--max-spills 0", "the spills are unknown"),
    ] {
        let answer = call(&format!("report samples/transpose.toml --no-run --json {budget}"), "");
        let breaches = answer.json()["over_budget"].to_string();
        assert_eq!(answer.status, i32::from(!wanted.is_empty()), "{budget}");
        assert!(breaches.contains(wanted) && (breaches == "[]") == wanted.is_empty(), "{budget}: {breaches}");
    }
    let by_data = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { .reg .b32 %r<2>; .shared .b32 s[32];
        mov.u32 %r0, %tid.x; ld.shared.u32 %r1, [%r0]; ld.shared.u32 %r1, [%r1]; }";
    let answer = call("report - --max-ways 32 --min-occupancy 1", by_data);
    assert!(answer.status == 1 && answer.err.matches("unknown").count() == 2, "{}", answer.err);
    assert_eq!(call("report samples/transpose.toml --min-occupancy 0.5", "").status, 2);
}

#[test]
fn completions_and_the_manual_page_have_the_commands_and_their_options() {
    for command in ["completions bash", "completions zsh", "completions fish", "man"] {
        let answer = call(command, "");
        let text = answer.out.replace("\\-", "-");
        assert!(
            answer.status == 0 && ["transpile", "max-ways", "theme"].iter().all(|word| text.contains(word)),
            "{command}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_each_command_quietly() {
    let spec = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/transpose.toml");
    let commands: [&[&str]; 7] = [
        &["--help"],
        &["man"],
        &["completions", "zsh"],
        &["isa"],
        &["emit", spec],
        &["run", spec],
        &["report", spec, "--json"],
    ];
    for arguments in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            Command::new(PROGRAM).args(arguments).env_clear().stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr)),
            (Some(0), "".into()),
            "{arguments:?}"
        );
    }
}
