//! Every template against its reference, in the simulator with all checks on.

mod gemm;
mod limits;
mod parts;
mod shipping;

use oxiptx::analyze_bank_conflicts;
use oxiptx::launch::{Argument, Buffer, Launch};
use oxiptx::prelude::*;
use oxiptx::sim::{self, Run, RunOptions};
use oxiptx::spec::{Effort, Program};

use crate::template_cases::{TEMPLATES, generate, random};

fn assert_passes(case: &str, program: &Program) -> Run {
    let run = program.run(&program.launch(Effort::Full).unwrap(), &RunOptions::default()).unwrap();
    assert!(run.passed(), "{case}: {run}");
    run
}

fn run(module: &PtxModule, launch: &Launch) -> Run {
    let run = sim::run(module, None, launch, &RunOptions::default()).unwrap();
    assert!(run.passed(), "{run}");
    run
}

#[test]
fn the_defaults_pass_on_every_target_with_no_conflicts() {
    for (template, _) in TEMPLATES {
        let small: Vec<String> =
            if template == "gemm" { ["m=136", "n=72", "k=104"].map(String::from).into() } else { Vec::new() };
        for &sm in SmVersion::ALL {
            let run = assert_passes(&format!("{template} on {sm}"), &generate(template, sm, &small).unwrap());
            let mut shared = run.instructions.iter().filter_map(|counters| counters.shared.as_ref());
            assert!(shared.all(|traffic| traffic.worst.ways == 1), "{template} on {sm}");
        }
    }
}

/// Also holds the static bank analysis to what the run measures.
#[test]
fn random_parameters_and_ragged_sizes_pass() {
    for (template, _) in TEMPLATES {
        for (case, program) in random(template, 1, if template == "gemm" { 150 } else { 80 }) {
            let (run, derived) = (assert_passes(&case, &program), analyze_bank_conflicts(program.function().unwrap()));
            // Only the loops that copy tiles, when few threads make them long, may be beyond it.
            let mut unknown = derived.accesses.iter().filter(|access| access.ways.is_none());
            assert!(
                unknown
                    .all(|access| ["gemm", "conv2d", "attention"].contains(&template)
                        && !access.opcode.contains("matrix")),
                "{case}"
            );
            for (line, traffic) in
                run.instructions.iter().filter_map(|counters| Some((counters.line, counters.shared.as_ref()?)))
            {
                // A ragged edge leaves lanes idle, which can only lower the degree.
                let ways = derived.accesses.iter().find(|access| access.line == line).unwrap().ways;
                assert!(ways.is_none_or(|ways| traffic.worst.ways <= ways), "{case}: line {line}");
            }
        }
    }
}

#[test]
fn every_elementwise_operation_is_right_in_every_type() {
    for (op, dtype) in ElementwiseOp::ALL.iter().flat_map(|op| ["f16", "bf16", "f32", "f64"].map(|dtype| (op, dtype))) {
        let set = [format!("op={op}"), format!("dtype={dtype}"), "n=515".to_owned()];
        assert_passes(&format!("{set:?}"), &generate("elementwise", SmVersion::Sm75, &set).unwrap());
    }
}

#[test]
fn the_functions_are_right_at_the_extremes() {
    use ElementwiseOp::*;
    let magnitudes = [
        0.0,
        5e-324,
        1e-310,
        1e-40,
        1e-20,
        1e-5,
        0.17,
        0.18,
        0.7,
        0.999,
        1.0,
        1.42,
        19.0,
        87.0,
        709.7,
        745.0,
        1e30,
        f64::INFINITY,
        f64::NAN,
    ];
    let inputs: Vec<f64> = magnitudes.into_iter().flat_map(|x| [x, -x]).collect();
    for (op, (dtype, rtol, atol)) in [Exp, Log, Tanh, Sigmoid, Softplus, Relu]
        .into_iter()
        .flat_map(|op| [(op, (DType::F64, 1e-15, 1e-307)), (op, (DType::F32, 1e-5, 1e-37))])
    {
        let mut template = ElementwiseTemplate::default();
        (template.op, template.dtype) = (op, dtype);
        let a = Buffer::from_f64s("a", dtype.stored(), &inputs);
        let exact: Vec<f64> = a.to_f64s().into_iter().map(|x| template.reference(x, 0.0)).collect();
        let wanted = Buffer::from_f64s("out", dtype.stored(), &exact).to_f64s();
        // lg2.approx is bounded absolutely near 1.
        let atol = if (op, dtype) == (Log, DType::F32) { 3e-7 } else { atol };
        let out = Buffer::zeros("out", dtype.stored(), inputs.len()).expect_f64s(wanted, rtol, atol);
        let launch = Launch::new([1, 1, 1], [256, 1, 1]).buffer_arg(a).buffer_arg(out).arg(inputs.len() as u64);
        let run = sim::run(&template.generate(SmVersion::Sm80).unwrap().module, None, &launch, &RunOptions::default())
            .unwrap();
        assert!(run.passed(), "{op} in {dtype}: {run}");
    }
}

#[test]
fn kernels_that_promise_any_grid_keep_it() {
    for (template, set) in
        [("elementwise", "n=5000"), ("softmax", "rows=33"), ("reduction", "scope=rows"), ("reduction", "scope=whole")]
    {
        let program = generate(template, SmVersion::Sm80, &[set.to_owned()]).unwrap();
        let mut launch = Launch::clone(&program.launch(Effort::Full).unwrap());
        launch.grid = [3, 1, 1];
        let run = run(&program.module, &launch);
        assert!(run.buffer("finished").is_none_or(|counter| counter.to_vec::<u32>() == [0]));
    }
}

#[test]
fn gemm_leaves_alone_what_lies_between_the_rows() {
    for (k, pitch) in [(8, 16), (5, 11)] {
        let mut gemm = GemmTemplate::default();
        (gemm.m, gemm.n, gemm.k) = (k, k, k);
        let kernel = gemm.generate(SmVersion::Sm80).unwrap();
        let matrix = |inside: f64, outside: f64| {
            (0..k * pitch).map(|at| if at % pitch < k { inside } else { outside }).collect::<Vec<_>>()
        };
        let buffer = |name, inside, outside| Buffer::from_f64s(name, PtxType::F16, &matrix(inside, outside));
        let mut launch = gemm.test_launch(&kernel).unwrap();
        let c = buffer("c", 0.0, -1.0).expect_f64s(matrix(6.0 * f64::from(k), -1.0), 0.0, 0.0);
        launch.buffers = vec![buffer("a", 2.0, f64::NAN), buffer("b", 3.0, f64::NAN), c];
        launch.args[6..].fill(Argument::from(pitch));
        run(&kernel.module, &launch);
    }
}

#[test]
fn a_wrong_kernel_fails_its_reference() {
    for (template, right, wrong) in [
        ("gemm", "cp.async.wait_group 1", "cp.async.wait_group 2"),
        ("softmax", "max.f32", "mul.f32"),
        ("transpose", "bar.sync 0;", ""),
    ] {
        let program = generate(template, SmVersion::Sm80, &[]).unwrap();
        let damaged = oxiptx::parse::parse_ptx(&program.ptx.replace(right, wrong)).module;
        assert!(
            !sim::run(&damaged, None, &program.launch(Effort::Full).unwrap(), &RunOptions::default()).unwrap().passed(),
            "{template}"
        );
    }
}
