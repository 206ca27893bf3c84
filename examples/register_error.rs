//! Measures the register estimate against ptxas, on each file for each of five chips that it runs on.
//!
//! `cargo run --example register_error -- samples/*.toml kernels/*.ptx`

use std::process::ExitCode;

use oxiptx::SmVersion::{Sm75, Sm80, Sm90, Sm100, Sm120};
use oxiptx::report::Report;
use oxiptx::spec::{Input, Options};

fn main() -> ExitCode {
    let mut errors = Vec::new();
    for path in std::env::args().skip(1) {
        let Ok(input) = Input::open(&path).inspect_err(|error| eprintln!("{path}: {error}")) else {
            return ExitCode::FAILURE;
        };
        for chip in [Sm75, Sm80, Sm90, Sm100, Sm120] {
            let mut options = Options::default();
            options.sm = Some(chip);
            let Ok(program) = input.load(&options) else { continue };
            let mut report = Report::new(&program);
            report.ask_ptxas(&program, &Default::default());
            let (estimate, Some(used)) = (report.registers.pressure.estimate, report.registers.ptxas) else { continue };
            println!("{path}\t{chip}\testimate {estimate}\tptxas {used}");
            errors.push((f64::from(estimate.abs_diff(used)) / f64::from(used), used));
        }
    }
    if errors.is_empty() {
        eprintln!("nothing was measured: name specs or PTX files, and put ptxas on the PATH");
        return ExitCode::FAILURE;
    }
    errors.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (title, least) in [("all", 0), ("above 64 registers", 65)] {
        let sizes: Vec<f64> = errors.iter().filter(|(_, used)| *used >= least).map(|(size, _)| size * 100.0).collect();
        if let (Some(median), Some(high)) = (sizes.get(sizes.len() / 2), sizes.get(sizes.len() * 9 / 10)) {
            println!("{title}: {} pairs, median {median:.1}%, 90th percentile {high:.1}%", sizes.len());
        }
    }
    ExitCode::SUCCESS
}
