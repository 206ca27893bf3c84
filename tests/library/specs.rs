use oxiptx::spec::{Input, Options, Problem, Program};

fn load(text: &str, set: &[&str]) -> Result<Program, Vec<Problem>> {
    let mut options = Options::default();
    options.set = set.iter().map(|&assignment| assignment.to_owned()).collect();
    Input::from_text("k.toml", text).load(&options)
}

fn mistakes(text: &str) -> Vec<String> {
    load(text, &[]).unwrap_err().iter().map(|problem| problem.diagnostic.to_string()).collect()
}

#[test]
fn a_mistake_is_shown_at_its_line_with_its_fix() {
    for (params, wanted) in [
        ("tile_mm = 64", "line 3: gemm has no parameter `tile_mm`; did you mean `tile_m`?"),
        ("tile_m = 100", "line 3: `tile_m` cannot be `100`; use 16, 32, 64, 128 or 256"),
        (
            "shared_layout = \"paded\"",
            "line 3: `shared_layout` cannot be `paded`; did you mean `padded`? Or use plain, padded or swizzled",
        ),
        ("m = -1", "line 3: `m` cannot be `-1`; use a whole number from 1 to 2147483647"),
        ("alpha = nan", "line 3: `alpha` cannot be `nan`; use a finite number"),
        ("stages = [2]", "line 3: `stages` takes one value; use 1, 2, 3, 4, 5, 6, 7 or 8"),
        ("name = \"a b\"", "line 3: `a b` is not a name in PTX; use letters, digits and `_`, and start with a letter"),
        ("name = \"tiles\"", "line 3: `tiles` is defined twice"),
        ("sm = 90", "line 3: `sm` is not a parameter; move it above `[params]`"),
        ("stages = 2\nSTAGES = 3", "line 4: `stages` is given twice"),
        (
            "path = \"mma\"\ndtype = \"f32\"",
            "line 3: the mma path takes f32 only as dtype = \"tf32\": try path = \"auto\"",
        ),
        ("stages = 6\ntile_k = 64", "line 3: this needs 192 KB of shared memory, and sm_80 has 163 KB: try stages = 5"),
    ] {
        assert_eq!(mistakes(&format!("template = \"gemm\"\n[params]\n{params}")), [wanted]);
    }
}

#[test]
fn mistakes_outside_the_parameters_are_explained_too() {
    for (text, wanted) in [
        ("template = \"gem\"", "line 1: there is no template `gem`; did you mean `gemm`?"),
        ("templat = \"gemm\"", "line 1: unknown key `templat`; did you mean `template`?"),
        (
            "template = \"gemm\"\nstages = 2",
            "line 2: unknown key `stages`; it is a parameter, so put it under `[params]`",
        ),
        ("template = \"gemm\"\nsm = \"h10\"", "line 2: unknown target `h10`; did you mean"),
        ("template = gemm", "line 1: "),
        ("", "line 1: the spec names no kernel"),
        ("\nptx = \"missing.ptx\"", "line 2: cannot read `missing.ptx`"),
        ("template = \"gemm\"\nptx = \"k.ptx\"", "line 2: `ptx` is for a PTX or CUDA file"),
    ] {
        assert!(mistakes(text)[0].starts_with(wanted), "{:?}", mistakes(text));
    }
    assert!(mistakes("template = gemm")[0].ends_with("text needs quotes: \"gemm\""));
    assert_eq!(mistakes("template = \"gemm\"\nsm = 7\n[params]\nm = 0\nnn = 1").len(), 3);
}

#[test]
fn a_spec_reads_alike_however_it_is_typed() {
    let clean =
        load("template = \"gemm\"\nsm = 86\n[params]\ndtype = \"bf16\"\ntile_m = 64\nepilogue = \"bias_relu\"", &[])
            .unwrap()
            .ptx;
    let sloppy = "\u{feff}Template = \"GEMM\"\r\nSM = 8.6\r\n[Params]\r\ndtype = \"BFloat16\"\r\ntile-m = \"64\"\r\nepilogue = \"Bias-ReLU\"\0";
    assert_eq!(load(sloppy, &[]).unwrap().ptx, clean);
    let set = ["sm=rtx3090", "dtype=bf16", "params.tile_m=64", "epilogue=\"bias_relu\""];
    assert_eq!(load("template = \"gemm\"\nparams.tile_m = 1", &set).unwrap().ptx, clean);
}

#[test]
fn a_wrong_set_is_blamed_on_the_command_line() {
    let problem = &load("template = \"gemm\"\nparams.stages = 2", &["stages=9"]).unwrap_err()[0].diagnostic;
    assert_eq!(problem.to_string(), "in --set: `stages` cannot be `9`; use 1, 2, 3, 4, 5, 6, 7 or 8");
}

#[test]
fn a_chip_gets_its_own_instructions_unless_the_spec_is_portable() {
    let target = |portable| {
        load(&format!("template = \"softmax\"\nsm = 100\nportable = {portable}"), &[])
            .unwrap()
            .module
            .target
            .to_string()
    };
    assert_eq!([target(false), target(true)], ["sm_100a", "sm_100"]);
}

#[test]
fn damaged_specs_never_panic() {
    let (mut rng, whole) = (fastrand::Rng::with_seed(3), include_str!("../../samples/transpose.toml"));
    let mut refused = 0;
    for _ in 0..500 {
        let mut text: Vec<char> =
            whole.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n").chars().collect();
        let at = rng.usize(..text.len());
        text.splice(
            at..text.len().min(at + rng.usize(..4)),
            [rng.choice(['\u{e9}', '"', '[', '\n', '=', '9', '.', '{', '\x1b']).unwrap()],
        );
        if let Err(problems) = load(&text.iter().collect::<String>(), &[]) {
            assert!(!problems.is_empty() && problems.iter().all(|problem| !problem.to_string().contains('\x1b')));
            refused += 1;
        }
    }
    assert!(refused > 300);
}
