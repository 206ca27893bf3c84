//! What each pass does to small kernels, and what it must leave alone.

use oxiptx::analysis::instruction_scheduling::check_dependences;
use oxiptx::ir::PtxFunction;
use oxiptx::passes::{Pass, Passes};
use oxiptx::spec::{Input, Options};
use oxiptx::{SchedulingStrategy, SmVersion, schedule_instructions};

use crate::{kernel_of, module_with};

fn instructions(function: &PtxFunction) -> String {
    let text = oxiptx::emit_function(function);
    let lines = text.split_once("s[32768];").unwrap().1.lines().map(|line| line.split(" //").next().unwrap().trim());
    lines.filter(|line| !["", "}"].contains(line)).collect::<Vec<_>>().join(" ")
}

fn after(passes: &str, body: &str) -> String {
    let mut module = module_with(".reqntid 64", body);
    passes.parse::<Passes>().unwrap().run(&mut module, SmVersion::Sm80);
    assert_eq!(oxiptx::validate_ptx(&oxiptx::emit_module(&module)).errors, []);
    instructions(kernel_of(&module))
}

#[track_caller]
fn keeps(passes: &str, body: &str) {
    assert_eq!(after(passes, body), after("none", body));
}

#[test]
fn constants_flow_through_arithmetic_guards_and_joins() {
    for (body, wanted) in [
        ("mov.u32 %r0, 12; xor.b32 %r1, %r0, 5; add.u32 %r2, %r1, %r9;", "add.u32 %r2, 9, %r9;"),
        ("mov.u32 %r0, %ntid.x; sub.s32 %r2, 1, %r0;", "mov.s32 %r2, -63;"),
        ("add.rz.f32 %r2, 1.0, 0f33FFFFFF;", "mov.f32 %r2, 0f3F800000;"),
        ("setp.lt.s32 %p0, -1, 0; @!%p0 trap; selp.b32 %r2, %r8, %r9, %p0;", "mov.b32 %r2, %r8;"),
        ("mov.u32 %r1, 3; @%p1 bra A; mov.u32 %r1, 3; A: shl.b32 %r2, %r1, 1;", "A: mov.b32 %r2, 6;"),
    ] {
        let found = after("fold,dce", &format!("{body} st.volatile.shared.v2.b32 [s], {{%r2, %r2}};"));
        assert_eq!(found.split(" st.").next().unwrap(), wanted);
    }
}

#[test]
fn folding_leaves_what_is_not_certain() {
    for body in [
        "sin.approx.f32 %r0, 1.0;",
        "div.full.f32 %r0, 1.0, 3.0;",
        "div.rn.f32 %r0, 0.0, 0.0;",
        "add.f32 %r0, 0f7FC00001, 1.0;",
        "div.s32 %r0, -2147483648, -1;",
        "mov.u32 %r1, 0; div.u32 %r0, 1, %r1;",
        "mov.u32 %r0, 0; @%p0 mov.u32 %r0, 1; neg.s32 %r1, %r0;",
        "mov.u32 %r0, 0; A: add.u32 %r0, %r0, 1; @%p0 bra A;",
        "mov.u32 %r0, 0; @%p0 bra A; mov.u32 %r0, 1; A: neg.s32 %r1, %r0;",
    ] {
        keeps("fold", body);
    }
}

#[test]
fn arithmetic_with_a_constant_gets_cheaper() {
    for (body, wanted) in [
        ("mul.lo.s32 %r0, 8, %r1;", "shl.b32 %r0, %r1, 3;"),
        ("@%p0 rem.u32 %r0, %r1, 32;", "@%p0 and.b32 %r0, %r1, 31;"),
        ("mad.lo.u32 %r0, %r1, 1, 0;", "mov.u32 %r0, %r1;"),
        ("add.s32 %r0, %r0, 0;", ""),
        ("div.rz.ftz.f32 %r0, %r1, -4.0;", "mul.rz.ftz.f32 %r0, %r1, 0fBE800000;"),
    ] {
        assert_eq!(after("strength", body), wanted);
    }
    // Each of these differs from its obvious short cut for some input: -0, a NaN, or a rounding.
    keeps("strength", "add.f32 %r0, %r1, 0.0; mul.f32 %r0, %r1, 1.0; mul.f32 %r0, %r1, 0.0;");
    keeps("strength", "div.rn.f32 %r0, %r1, 3.0; div.rn.ftz.f32 %r0, %r1, 0f7F000000; add.cc.u32 %r0, %r1, 0;");
}

#[test]
fn dead_code_goes_and_effects_stay() {
    let counter = "mov.u32 %r0, 0; A: add.u32 %r0, %r0, 1; @%p0 bra A;";
    assert_eq!(after("dce", counter), "A: @%p0 bra A;");
    let nested = "setp.eq.u32 %p0, %r0, 0; @%p0 bra A; ld.global.u32 %r1, [%rd0]; A: ret; trap;";
    assert_eq!(after("dce", nested), "A: ret;");
    keeps("dce", "mov.u32 %r0, 1; @%p0 mov.u32 %r0, 2; st.shared.u32 [s], %r0;");
    keeps("dce", "add.cc.u32 %r0, %r1, %r2; addc.u32 %r3, 0, 0; st.shared.u32 [s], %r3;");
    keeps("dce", "ld.volatile.shared.u32 %r0, [s]; ld.acquire.gpu.u32 %r0, [%rd0]; atom.shared.add.u32 %r0, [s], 1;");
    keeps("dce", "shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; bar.red.popc.u32 %r0, 0, %p0; mov.u32 %r0, %clock;");
}

const LOAD: &str = "ld.global.u32 %r1, [%rd0];";

#[test]
fn a_slow_load_starts_first_unless_something_forbids_it() {
    let starts_first = |obstacle: &str, load: &str| {
        let body = format!("neg.s32 %r2, %r2; neg.s32 %r2, %r2; {obstacle} {load} add.u32 %r3, %r1, %r2;");
        after("schedule", &body).starts_with("ld.global")
    };
    assert!(starts_first("st.shared.u32 [s], %r2;", LOAD));
    assert!(starts_first("st.global.u32 [%rd1], %r2;", "ld.global.nc.u32 %r1, [%rd0];"));
    for obstacle in [
        "st.global.u32 [%rd1], %r2;",
        "st.u32 [%rd1], %r2;",
        "red.shared.add.u32 [s], %r2;",
        "bar.sync 0;",
        "membar.gl;",
        "cp.async.wait_all;",
        "ld.volatile.shared.u32 %r4, [s];",
        "mov.u32 %r4, %clock;",
        "add.u32 %r4, %r1, %r2;",
    ] {
        assert!(!starts_first(obstacle, LOAD), "{obstacle}");
    }
}

#[test]
fn the_two_strategies_pull_in_opposite_directions() {
    let load = |n| format!("ld.shared.u32 %r{n}, [s+{}];", 4 * n);
    let add = |n| format!("add.u32 %r0, %r0, %r{n};");
    let body: String = (1..=16).map(load).chain((1..=16).map(add)).collect();
    let mut function = kernel_of(&module_with("", &format!("mov.u32 %r0, 0; {body} st.shared.u32 [s], %r0;"))).clone();
    let lean = schedule_instructions(&mut function, SmVersion::Sm80, SchedulingStrategy::RegisterPressure);
    assert_eq!(lean.live_registers, [17, 2]);
    let fast = schedule_instructions(&mut function, SmVersion::Sm80, SchedulingStrategy::Latency);
    assert!(3 * fast.cycles[1] < fast.cycles[0] && fast.live_registers[1] > 4, "{fast}");
}

#[test]
fn instructions_keep_their_source_lines() {
    let text = ".version 8.0 .target sm_80 .address_size 64 .file 1 \"k.cu\" .entry k() { .reg .b32 %r<4>; .reg .b64 %rd0;
        .shared .b8 s[32768];\n.loc 1 10 0\nneg.s32 %r2, %r2;\n.loc 1 11 0\nld.global.u32 %r1, [%rd0]; add.u32 %r3, %r1, %r2; }";
    let mut module = oxiptx::parse::parse_ptx(text).module;
    Passes::NONE.with(Pass::Schedule).run(&mut module, SmVersion::Sm80);
    let wanted = format!(".loc 1 11 0 {LOAD} .loc 1 10 0 neg.s32 %r2, %r2; .loc 1 11 0 add.u32 %r3, %r1, %r2;");
    assert_eq!(instructions(kernel_of(&module)), format!(".loc 1 10 0 {wanted}"));
}

#[test]
fn the_checker_refuses_each_kind_of_broken_dependence() {
    let may_swap = |first: &str, second: &str| {
        let module = module_with("", &format!("{first} {second}"));
        let mut swapped = kernel_of(&module).clone();
        let last = swapped.body.len() - 1;
        swapped.body.swap(last - 1, last);
        check_dependences(kernel_of(&module), &swapped).is_ok()
    };
    assert!(may_swap(LOAD, "ld.global.u32 %r2, [%rd0];") && may_swap(LOAD, "st.shared.u32 [s], 1;"));
    for second in ["neg.s32 %r2, %r1;", "mov.u64 %rd0, 0;", "mov.u32 %r1, 0;", "st.u32 [%rd1], 0;", "bar.sync 0;", "A:"]
    {
        assert!(!may_swap(LOAD, second), "{second}");
    }
    assert!(!may_swap("setp.eq.u32 %p0, %r0, 0;", "@%p0 mov.u32 %r1, 0;"));
    assert!(!may_swap("add.cc.u32 %r0, %r1, %r1;", "addc.u32 %r2, 0, 0;"));
    assert!(!may_swap("st.shared.u32 [%r0], 0;", "st.shared.u32 [%r1], 1;"));
}

#[test]
fn a_spec_names_its_passes_as_text_or_as_a_list() {
    let load = |passes: &str| {
        Input::from_text("k.toml", &format!("template = \"softmax\"\npasses = {passes}")).load(&Options::default())
    };
    for passes in ["\"Fold, DCE\"", "[\"dce\", \"fold\"]"] {
        assert_eq!(load(passes).unwrap().rewritten.unwrap().passes.to_string(), "fold,dce");
    }
    assert_eq!(load("\"pressure,all\"").unwrap().rewritten.unwrap().passes.to_string(), "fold,strength,dce,pressure");
    assert!(load("[]").unwrap().rewritten.is_none());
    let problem = load("\"flod\"").unwrap_err().remove(0).diagnostic;
    assert_eq!(problem.to_string(), "line 2: there is no pass `flod`; did you mean `fold`?");
    assert!(load("\"schedule,pressure\"").is_err() && load("[1]").is_err());
}
