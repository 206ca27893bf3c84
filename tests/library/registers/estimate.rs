use oxiptx::analysis::register_pressure::{SpillRisk, analyze_registers};
use oxiptx::report::Report;
use oxiptx::spec::{Input, Options, Program};
use oxiptx::{RegisterPressureReport, SmVersion, emit_module};

use crate::{kernel_of, module_with, ptxas};

fn on(chip: SmVersion, directives: &str, body: &str) -> RegisterPressureReport {
    let module = module_with(directives, body);
    analyze_registers(&module, kernel_of(&module), chip)
}

const START: &str = ".reg .f32 %f<300>; .reg .b64 %a<300>; ld.param.u64 %rd1, [data]; mov.u32 %r1, %tid.x;
                     mad.wide.u32 %rd2, %r1, 4, %rd1;";

fn each(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(line).collect()
}

/// So many values that a loop keeps, each of which feeds its neighbour.
fn ring(count: u32) -> String {
    let loads = each(count, |n| format!("ld.global.f32 %f{n}, [%rd2+{}];", 4096 * n));
    let steps = each(count, |n| format!("fma.rn.f32 %f{n}, %f{n}, %f{n}, %f{};", (n + 1) % count));
    let stores = each(count, |n| format!("st.global.f32 [%rd2+{}], %f{n};", 4096 * n));
    format!("{START} {loads} again: {steps} setp.lt.f32 %p1, %f0, 1.0; @%p1 bra again; {stores} ret;")
}

#[test]
fn the_limit_is_the_one_that_ptxas_applies() {
    let ptxas = ptxas::find("launch bounds");
    for (directives, wanted) in [
        ("", 255),
        (".maxnreg 77", 77),
        (".maxnreg 8", 24),
        (".reqntid 128 .minnctapersm 3", 168),
        (".maxntid 96 .minnctapersm 7", 80),
        (".maxntid 1024 .minnctapersm 1", 64),
        (".maxntid 1024 .maxnreg 100", 100),
        (".maxntid 256 .minnctapersm 4 .maxnreg 100", 64),
        (".maxntid 32 .minnctapersm 40", 255),
    ] {
        let report = on(SmVersion::Sm80, directives, &ring(280));
        assert_eq!((report.limit, report.estimate), (wanted, wanted), "{directives}");
        if let Some(ptxas) = &ptxas {
            let log = ptxas.assemble(&emit_module(&module_with(directives, &ring(280)))).unwrap().log;
            assert!(log.contains(&format!("Used {wanted} registers")), "{directives}: {log}");
        }
    }
    assert_eq!(on(SmVersion::Sm80, ".maxntid 1024", "ret;").limit_set_by.as_deref(), Some(".maxntid 1024"));
}

#[test]
fn bounds_that_force_spills_are_a_warning() {
    let ptxas = ptxas::find("the spill warning");
    let bounds = ".maxntid 256 .minnctapersm 4";
    assert_eq!(on(SmVersion::Sm80, bounds, &ring(58)).spills, SpillRisk::Possible);
    for (count, wanted) in [(40, SpillRisk::Unlikely), (90, SpillRisk::Likely)] {
        assert_eq!(on(SmVersion::Sm80, bounds, &ring(count)).spills, wanted);
        let program = load("k.ptx", &emit_module(&module_with(bounds, &ring(count))), SmVersion::Sm80);
        let mut report = Report::new(&program);
        let is_warned = |report: &Report| report.verdict.advice.iter().any(|advice| advice.contains(bounds));
        assert_eq!(is_warned(&report), wanted == SpillRisk::Likely);
        if ptxas.is_some() && report.ask_ptxas(&program, &Default::default()) {
            assert_eq!(report.registers.ptxas_spill_bytes > Some(0), wanted == SpillRisk::Likely);
            assert_eq!(is_warned(&report), wanted == SpillRisk::Likely);
            assert_eq!(Some(report.occupancy.unwrap().block.registers), report.registers.ptxas);
        }
    }
}

#[test]
fn constants_and_offsets_take_no_registers() {
    let stores = |count| {
        let made = each(count, |n| format!("add.u64 %a{n}, %rd2, {}; mov.f32 %f{n}, {n}.5;", 64 * n));
        format!("{START} {made} bar.sync 0; {}", each(count, |n| format!("st.global.f32 [%a{n}], %f{n};")))
    };
    let [one, many] = [1, 50].map(|count| on(SmVersion::Sm80, "", &stores(count)));
    assert_eq!((many.peak, many.estimate), (150, one.estimate));
}

#[test]
fn loads_are_hoisted_only_as_far_as_full_occupancy_allows() {
    let sum = each(100, |n| format!("ld.global.f32 %f1, [%rd2+{}]; add.f32 %f0, %f0, %f1;", 4096 * n));
    let body = format!("{START} mov.f32 %f0, 0.0; {sum} st.global.f32 [%rd2], %f0;");
    let estimates = [SmVersion::Sm80, SmVersion::Sm86].map(|chip| on(chip, "", &body));
    assert_eq!(estimates.map(|report| (report.needed, report.estimate)), [(8, 32), (8, 40)]);
}

/// An inner loop sums a row, and an outer one repeats that.
fn nest(count: u32, inner: &str, outer: &str) -> String {
    format!(
        "{START} mov.f32 %f0, 0.0; outer: mov.u32 %r2, 0;
         inner: mad.wide.u32 %a0, %r2, 4, %rd2; ld.global.f32 %f1, [%a0]; fma.rn.f32 %f0, %f0, %f0, %f1; {inner}
         add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, {count}; @%p1 bra inner;
         {outer} setp.lt.f32 %p2, %f0, 9.0; @%p2 bra outer; st.global.f32 [%rd2], %f0;"
    )
}

#[test]
fn dead_code_is_free_and_a_counted_loop_may_keep_all_of_its_loads() {
    let (ptxas, dead) =
        (ptxas::find("small kernels"), each(40, |n| format!("ld.global.f32 %f{n}, [%rd2+{}];", 64 * n)));
    let sums = each(40, |n| format!("add.f32 %f99, %f99, %f{n};"));
    for (body, range) in [
        ("ret;".to_owned(), 4..=4),
        (format!("{START} {dead} bar.sync 0; {sums}"), 4..=4),
        ("ld.param.u64 %rd1, [data]; st.global.u32 [%rd1], 1;".to_owned(), 6..=8),
        (nest(90, "", ""), 94..=115),
        (nest(90, "st.global.f32 [%rd1], %f0;", ""), 10..=32),
        (nest(90, "", "add.u64 %rd2, %rd2, 512;"), 10..=32),
        (nest(5000, "", ""), 10..=32),
    ] {
        let estimate = on(SmVersion::Sm80, "", &body).estimate;
        assert!(range.contains(&estimate), "{estimate}: {body}");
        if let Some(ptxas) = &ptxas {
            let log = ptxas.assemble(&emit_module(&module_with("", &body))).unwrap().log;
            assert!(range.into_iter().any(|used| log.contains(&format!("Used {used} registers"))), "{log}: {body}");
        }
    }
}

#[test]
fn a_stored_value_takes_an_odd_register_so_each_costs_two() {
    let ptxas = ptxas::find("stored values");
    for count in [1, 3, 8] {
        let loads = each(count, |n| format!("ld.global.f32 %f{n}, [%rd2+{}];", 4096 * n));
        let stores = each(count, |n| format!("add.f32 %f{n}, %f{n}, 1.0; st.global.f32 [%rd2+{}], %f{n};", 4096 * n));
        let (body, used) = (format!("{START} {loads} {stores}"), 6 + 2 * count);
        assert_eq!(on(SmVersion::Sm80, "", &body).estimate, used);
        if let Some(ptxas) = &ptxas {
            let log = ptxas.assemble(&emit_module(&module_with("", &body))).unwrap().log;
            assert!(log.contains(&format!("Used {used} registers")), "{log}");
        }
    }
}

fn load(name: &str, text: &str, chip: SmVersion) -> Program {
    let mut options = Options::default();
    options.sm = Some(chip);
    Input::from_text(name, text).load(&options).unwrap()
}

#[test]
fn the_estimate_stays_near_ptxas_on_the_templates() {
    let Some(_) = ptxas::find("the register estimate") else { return };
    let mut errors = Vec::new();
    for template in ["elementwise", "reduction", "softmax", "transpose", "gemm", "attention", "norm", "scan"] {
        for chip in [SmVersion::Sm80, SmVersion::Sm120] {
            let program = load("k.toml", &format!("template = \"{template}\""), chip);
            let mut report = Report::new(&program);
            report.ask_ptxas(&program, &Default::default());
            let used = report.registers.ptxas.unwrap();
            errors.push(100 * report.registers.pressure.estimate.abs_diff(used) / used);
        }
    }
    errors.sort_unstable();
    assert!(errors[errors.len() / 2] <= 15 && errors[errors.len() * 9 / 10] <= 40, "errors in percent: {errors:?}");
}

#[test]
fn machine_code_points_at_the_lines_of_the_file() {
    let Some(_) = ptxas::find("SASS") else { return };
    let text = ".version 8.0\n.target sm_80\n.address_size 64\n\n\n.entry k(.param .u64 p) { .reg .b64 a; .reg .b32 r;
                ld.param.u64 a, [p];\n\n\n ld.global.u32 r, [a];\n // a comment\n st.global.u32 [a+4], r; }";
    match load("k.ptx", text, SmVersion::Sm80).sass(&Default::default()) {
        Ok(sass) => {
            let line_of = |name| sass.lines.iter().find(|line| line.text.starts_with(name)).unwrap().ptx_line;
            assert_eq!([line_of("LDG"), line_of("STG")], [Some(10), Some(12)]);
        }
        Err(message) => {
            assert!(
                message.starts_with("nvdisasm was not found") && message.contains("nvidia-cuda-nvdisasm"),
                "{message}"
            );
            crate::ptxas::skip("nvdisasm", "nvidia-cuda-nvdisasm", "SASS");
        }
    }
}
