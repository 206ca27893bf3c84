//! Specs that say what real kernels take, and launches that are saved as specs.

use oxiptx::ir::PtxType;
use oxiptx::launch::{Argument, Buffer, Fill, Launch};
use oxiptx::sim::{Run, RunOptions};
use oxiptx::spec::{Effort, Input, Options};

/// It takes `struct { char tag; float* to; short count; float factor; }`, and writes `factor * weight` to `to[count]`.
const KERNEL: &str = ".version 8.0\n.target sm_80\n.address_size 64
    .const .align 4 .f32 weight; .global .align 4 .u32 _ZN5stats5totalE;
    .entry k(.param .align 8 .b8 view[24], .param .u32 n) {
    .reg .b64 %to; .reg .b32 %n, %count; .reg .f32 %f, %w;
    ld.param.u64 %to, [view+8]; ld.param.s16 %count, [view+16]; ld.param.f32 %f, [view+20]; ld.param.u32 %n, [n];
    ld.const.f32 %w, [weight]; mul.f32 %f, %f, %w; mad.wide.s32 %to, %count, 4, %to; st.global.f32 [%to], %f;
    red.global.add.u32 [_ZN5stats5totalE], %n; }";

const SPEC: &str = "ptx = 'k.ptx'
[sizes]
n = 100
[launch]
grid = 'ceil(n / 32)'
block = 1
args = [{ fields = [{ u8 = 1 }, { buffer = 'x', offset = 4 }, { s16 = 2 }, { f32 = 0.5 }] }, 'n / 10']
[buffers.x]
type = 'f32'
len = 'n / 25'
fill = 'index'
expect = [0, 1, 2, 7]
[symbols.weight]
type = 'f32'
data = [14]
[symbols.'stats::total']
type = 'u32'
data = [5]
expect = [45]";

fn run_file(path: &std::path::Path, set: &[&str]) -> Result<Run, String> {
    let mut options = Options::default();
    options.set = set.iter().map(|&it| it.to_owned()).collect();
    let program = Input::open(path).unwrap().load(&options).map_err(|problems| problems[0].diagnostic.to_string())?;
    let launch = program.launch(Effort::Full).map_err(|problem| problem.to_string())?;
    program.run(&launch, &RunOptions::default()).map_err(|problem| problem.to_string())
}

fn run(spec: &str, set: &[&str]) -> Result<Run, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.ptx"), KERNEL).unwrap();
    std::fs::write(folder.path().join("k.toml"), spec).unwrap();
    run_file(&folder.path().join("k.toml"), set)
}

#[test]
fn structs_offsets_symbols_and_expressions_reach_the_kernel() {
    let right = run(SPEC, &[]).unwrap();
    assert!(right.passed(), "{right}");
    assert!(!run(&SPEC.replace("[45]", "[46]"), &[]).unwrap().passed());
    assert!(run(SPEC, &["n=50"]).is_err_and(|why| why.contains("expect")));
}

#[test]
fn a_mistake_in_them_has_its_line() {
    for (old, new, wanted) in [
        ("ceil(n / 32)", "n / 32", "line 5"),
        ("ceil(n / 32)", "ceil(m / 32)", "line 5"),
        ("{ s16 = 2 }", "2", "line 7"),
        ("{ s16 = 2 }", "{ s16 = 70000 }", "line 7"),
        (", { f32 = 0.5 }", ", { f64 = 0.5 }", "24"),
        ("buffer = 'x'", "buffer = 'y'", "line 7"),
        ("symbols.weight", "symbols.wieght", "did you mean `weight`"),
        ("data = [14]", "data = [14, 15]", "4 bytes"),
    ] {
        let why = run(&SPEC.replace(old, new), &[]).map(|run| run.to_string()).unwrap_err();
        assert!(why.contains(wanted), "{new}: {why}");
    }
}

#[test]
fn a_launch_from_rust_is_saved_as_a_spec_that_runs_alike() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.toml");
    for (last, passes) in [(7.0, true), (7.5, false)] {
        let wanted: Vec<_> = (0..300).map(|index| if index == 299 { last } else { f64::from(index) }).collect();
        let fields =
            [Argument::typed(1u8), Argument::Offset("x".into(), 4), Argument::typed(298i16), Argument::typed(0.5f32)];
        let launch = Launch::new([1; 3], [1; 3])
            .buffer(Buffer::filled("x", PtxType::F32, 300, Fill::Index).expect_f64s(wanted, 1e-6, 0.0))
            .symbol(Buffer::from_slice("weight", &[14f32]))
            .arg(Argument::Struct(fields.into()))
            .arg(1);
        launch.save_spec(&path, KERNEL, None).unwrap();
        assert_eq!(run_file(&path, &[]).unwrap().passed(), passes);
        assert!(launch.buffer(Buffer::zeros("../y", PtxType::U8, 1)).save_spec(&path, KERNEL, None).is_err());
    }
}
