//! `--gpu` against a stand-in for the driver. This shows what the program does with a driver's answers, and nothing
//! about a card: `tests/card` does that.

// As a module it is formatted and linted. The program loads it as a library of its own.
mod stand_in;

mod launchers;

use std::process::Command;

use crate::{Answer, call_with};

const KERNEL: &str = ".version 9.5\n.target sm_80\n.address_size 64\n.entry k(.param .u64 x) {
    .reg .b64 %x; ld.param.u64 %x, [x]; red.global.add.u32 [%x], 7; }";
const SPEC: &str = "ptx = 'k.ptx'\nlaunch = { grid = 1, block = 1, args = ['x'] }
    buffers.x = { type = 'u32', data = [1] }";

/// A folder that has it as the driver's library.
fn build_stand_in() -> tempfile::TempDir {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/program/driver/stand_in.rs");
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=cdylib", source, "-o"]).arg(folder.path().join("libcuda.so"));
    assert!(rustc.status().unwrap().success());
    std::os::unix::fs::symlink("libcuda.so", folder.path().join("libcuda.so.1")).unwrap();
    folder
}

fn with_stand_in() -> impl Fn(&str) -> Answer {
    let folder = build_stand_in();
    for (name, text) in [("k.ptx", KERNEL), ("new.ptx", &KERNEL.replace("sm_80", "sm_100")), ("k.toml", SPEC)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    move |arguments| call_with(folder.path(), arguments, "", &[("LD_LIBRARY_PATH", folder.path())])
}

#[test]
fn a_run_loads_on_an_older_driver_and_what_it_prints_stays_text() {
    let call = with_stand_in();
    let answer = call("run k.toml --gpu --json --set buffers.x.expect=[8]").json();
    assert_eq!((&answer["passed"], &answer["printed"]), (&true.into(), &"\x1b[2Jhello\n".into()));
    let answer = call("run k.toml --gpu");
    assert!(answer.out.contains("hello\n") && !answer.out.contains('\x1b'), "{}", answer.out);
    assert!(answer.out.ends_with("in 250.0µs, with cold caches: there was nothing to compare\n"), "{}", answer.out);
    assert_eq!(call("run k.toml --gpu --set buffers.x.expect=[9]").status, 1);
    let refused = call("run k.toml --gpu --set ptx=new.ptx");
    assert!(refused.err.contains("this is sm_100 code, and the card is Stand-in; wrong chip\n"), "{}", refused.err);
}

#[test]
fn a_cluster_beyond_the_portable_size_is_asked_for() {
    let call = with_stand_in();
    let asks = |blocks| call(&format!("run k.toml --gpu --set launch.grid=16 --set launch.cluster={blocks}")).err;
    assert_eq!([8, 16].map(|blocks| asks(blocks).contains("large clusters are allowed")), [false, true]);
}

#[test]
fn a_sweep_keeps_its_context_until_a_fault_and_starts_each_round_afresh() {
    let call = with_stand_in();
    let answer = call("sweep k.toml --gpu --json --threads 1 --vary launch.grid=1,2,3,4");
    let times = |answer: &Answer| -> Vec<_> {
        let rows = answer.json()["rows"].as_array().unwrap().clone();
        rows.iter().map(|row| row["figures"]["measured_microseconds"].as_f64().map(f64::round)).collect()
    };
    assert_eq!(times(&answer), [Some(250.0), Some(250.0), Some(250.0), None]);
    assert_eq!(answer.err.matches("a new context").count(), 2);
    assert_eq!(
        times(&call("sweep k.toml --gpu --json --vary launch.grid=1 --set buffers.x.expect=[8]")),
        [Some(250.0)]
    );
}
