//! Templates with random parameters and ragged sizes, against their references.

use oxiptx::SmVersion;
use oxiptx::sim::run_on_gpu;
use oxiptx::spec::{Effort, Program};

use crate::template_cases::{TEMPLATES, random_shipped_gemms, random_with};

const FOR_EACH_TEMPLATE: usize = 60;
const FOR_EACH_GEMM_PATH: usize = 50;

pub fn problems(targets: &[SmVersion]) -> Vec<String> {
    let mut cases = Vec::new();
    for (template, _) in TEMPLATES {
        cases.extend(random_with(template, 1, FOR_EACH_TEMPLATE, targets, &[]));
    }
    let paths = [
        ("fma", "fma.rn.f32"),
        ("wmma", "fma.rn.f32"),
        ("mma", "fma.rn.f32"),
        ("wgmma", "wgmma.fence.sync.aligned"),
        ("tcgen05", "tcgen05.fence::before_thread_sync"),
    ];
    for (path, needs) in paths {
        let able: Vec<_> = targets.iter().copied().filter(|sm| sm.supports(needs)).collect();
        // Long enough along K for the stages to go round, and for a missing wait to show.
        for sizes in [&[][..], &["m=520", "n=392", "k=1000"]].into_iter().filter(|_| !able.is_empty()) {
            let fixed: Vec<_> = sizes.iter().map(|&size| size.to_owned()).chain([format!("path={path}")]).collect();
            cases.extend(random_with("gemm", 2 + sizes.len() as u64, FOR_EACH_GEMM_PATH, &able, &fixed));
        }
    }
    cases.extend(targets.iter().flat_map(|&sm| random_shipped_gemms(3, FOR_EACH_GEMM_PATH, sm)));
    println!("{} kernels from templates", cases.len());
    cases.iter().filter_map(|(case, program)| Some(format!("{case}: {}", problem(program)?))).collect()
}

fn problem(program: &Program) -> Option<String> {
    match run_on_gpu(&program.ptx, &program.module, None, &program.launch(Effort::Full).unwrap()) {
        Ok(run) => run.mismatches.first().map(|first| format!("{} wrong, first {first}", run.mismatch_count)),
        Err(problem) => Some(problem.summary()),
    }
}
