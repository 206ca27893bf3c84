//! `report --baseline`.

use crate::{Answer, call_with, folder_with};

const SPEC: &str = "template = 'transpose'\nparams = { rows = 64, cols = 64, shared_layout = 'padded' }";

fn against(saved: &str, file: &str, more: &str) -> Answer {
    let folder = folder_with(&[("old.json", saved)]);
    call_with(folder.path(), &format!("report - --baseline old.json {more}"), file, &[])
}

#[test]
fn only_what_got_worse_fails() {
    let saved = crate::call("report - --json", SPEC).out;
    assert_eq!(against(&format!("\u{feff}{saved}\r\n"), SPEC, "").status, 0);
    let worse = against(&saved, SPEC, "--set shared_layout=plain");
    assert!(worse.status == 1 && worse.err.contains("32 ways of the worst bank conflict, against 1"), "{}", worse.err);
    assert!(against(&saved, SPEC, "--sm 90").err.contains("the baseline is for another chip"));
}

#[test]
fn kernels_are_compared_by_name_and_cannot_escape_by_a_new_one() {
    let module = |kernels: [(&str, u32); 2]| {
        let kernel =
            |(name, bytes)| format!(".entry {name}() .reqntid 32 {{ .shared .b8 t[{bytes}]; st.shared.u8 [t], 0; }}\n");
        format!(".version 8.0\n.target sm_80\n.address_size 64\n{}", kernels.map(kernel).concat())
    };
    let saved = crate::call("report - --json", &module([("a", 64), ("b", 128)])).out;
    assert_eq!(against(&saved, &module([("b", 128), ("a", 32)]), "").status, 0);
    let grown = against(&saved, &module([("a", 64), ("b", 256)]), "");
    assert!(
        grown.status == 1 && grown.err.contains("in `b`: 256 bytes of shared memory, against 128"),
        "{}",
        grown.err
    );
    assert_eq!(against(&saved, &module([("a", 64), ("c", 256)]), "").status, 1);
}

#[test]
fn a_fault_fails_any_gate_but_not_a_plain_report() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { trap; }";
    let folder =
        folder_with(&[("k.ptx", ptx), ("k.toml", "ptx = 'k.ptx'\nlaunch = { grid = 1, block = 1, args = [] }")]);
    let call = |more| call_with(folder.path(), &format!("report k.toml {more}"), "", &[]);
    let plain = call("--json");
    std::fs::write(folder.path().join("old.json"), &plain.out).unwrap();
    assert_eq!([plain.status, call("--max-ways 1").status, call("--baseline old.json").status], [0, 1, 1]);
}

#[test]
fn a_file_that_is_no_report_is_refused() {
    for (saved, wanted) in [("{\n\"entry\": }", "old.json: line 2"), ("[]", "no report of a kernel"), ("", "no JSON")] {
        let answer = against(saved, SPEC, "");
        assert!(answer.status != 0 && answer.err.contains(wanted), "{}", answer.err);
    }
}
