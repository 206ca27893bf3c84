//! The simulator and the templates against a real card, of sm_80 or later with a driver for CUDA 12.9 or later.
//!
//! `cargo test --test card -- --ignored`

#[path = "../library/template_cases.rs"]
#[expect(dead_code, reason = "the library's tests use the rest")]
mod template_cases;

mod instructions;
mod operands;
mod templates;

use oxiptx::SmVersion;
use oxiptx::error::Diagnostic;
use oxiptx::ir::PtxType;
use oxiptx::launch::{Buffer, Launch};
use oxiptx::sim::{GpuRun, run_on_gpu};

fn run_text(ptx: &str, launch: &Launch) -> Result<GpuRun, Diagnostic> {
    run_on_gpu(ptx, &oxiptx::parse::parse_ptx(ptx).module, None, launch)
}

fn run_body(target: SmVersion, version: &str, body: &str) -> Result<GpuRun, Diagnostic> {
    let ptx = format!(
        ".version {version}\n.target {target}\n.address_size 64\n.entry k(.param .u64 out) {{
            .reg .b64 %out; ld.param.u64 %out, [out]; {body} }}"
    );
    run_text(&ptx, &Launch::new([1; 3], [1; 3]).buffer_arg(Buffer::zeros("out", PtxType::U32, 2)))
}

/// The targets whose code the card runs, oldest first.
fn targets() -> Vec<SmVersion> {
    run_body(SmVersion::Sm80, "7.0", "").expect("a card");
    let loads = |sm: &SmVersion| run_body(*sm, &sm.first_version().to_string(), "").is_ok();
    SmVersion::ALL.iter().copied().filter(loads).collect()
}

/// One test for all, since a fault spoils the context that the threads of a process share.
#[test]
#[ignore = "needs a GPU"]
fn the_card_agrees() {
    let targets = targets();
    a_version_beyond_the_driver_is_lowered(targets[0]);
    a_fault_is_an_error_and_the_next_run_works(targets[0]);
    let problems = [templates::problems(&targets), instructions::problems(targets[targets.len() - 1])].concat();
    assert!(problems.is_empty(), "{} problems:\n{}", problems.len(), problems.join("\n"));
}

fn a_version_beyond_the_driver_is_lowered(target: SmVersion) {
    let run = run_body(target, &oxiptx::arch::PtxVersion::LATEST.to_string(), "st.global.u32 [%out], 7;").unwrap();
    assert_eq!(run.buffers[0].to_vec::<u32>(), [7, 0]);
}

fn a_fault_is_an_error_and_the_next_run_works(target: SmVersion) {
    let problem = run_body(target, "7.0", "st.global.u32 [%out+2], 7;").unwrap_err();
    assert!(problem.message.contains("misaligned"), "{problem:?}");
    assert_eq!(run_body(target, "7.0", "st.global.u32 [%out+4], 7;").unwrap().buffers[0].to_vec::<u32>(), [0, 7]);
}
