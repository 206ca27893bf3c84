//! The Python and the Rust launchers ask the stand-in driver for the launch that passes in the simulator.

use std::path::Path;
use std::process::Command;

use oxiptx::PtxType;
use oxiptx::host::{Language, launcher};
use oxiptx::launch::{Argument, Launch};
use oxiptx::spec::{Effort, Input, Options, Program};
use serde_json::{Value, json};

use super::build_stand_in;
use crate::ptxas;

/// A template's parameters, the fields of Rust's `Sizes` and what follows them, and Python's tensors and keywords.
fn cases() -> [(&'static str, &'static str, Value); 4] {
    let halves = |shape: &[usize], strides: &[usize]| json!(["float16", 2, shape, strides]);
    let (queries, keys) =
        (halves(&[2, 4, 3, 64], &[768, 192, 64, 1]), halves(&[2, 1, 600, 64], &[38400, 38400, 64, 1]));
    let images = [
        halves(&[2, 14, 14, 64], &[12544, 896, 64, 1]),
        halves(&[64, 3, 3, 64], &[576, 192, 64, 1]),
        halves(&[2, 7, 7, 64], &[3136, 448, 64, 1]),
    ];
    [
        (
            "template = 'gemm'\nparams = { name = 'k', m = 300, n = 520, k = 100, batch = 2, layout_b = 'col', cluster = 2, \
             persistent = true, store = 'tma', factors = 'arguments', alpha = 0.5, beta = 2 }",
            "m: 300, n: 520, k: 100, batch: 2, lda: 104, ldb: 104, ldc: 0 }, 0.5, 2.0",
            json!([
                [halves(&[2, 300, 100], &[31200, 104, 1]), halves(&[2, 100, 520], &[54080, 1, 104]), halves(&[2, 300, 520], &[156_000, 520, 1])],
                { "alpha": 0.5, "beta": 2.0 }
            ]),
        ),
        (
            "template = 'attention'\nparams = { name = 'k', heads = 8, kv_heads = 2, sequence = 3, kv_sequence = 600, split_keys = 2 }",
            "heads: 8, kv_heads: 2, sequence: 3, kv_sequence: 600, ldkv: 0 }",
            json!([[queries, keys, keys, queries], {}]),
        ),
        (
            "template = 'conv2d'\nparams = { name = 'k', stride = 2 }",
            "batch: 2, height: 14, width: 14, channels: 64, filters: 64 }",
            json!([images, {}]),
        ),
        (
            "template = 'fused'\nparams = { name = 'k', expression = 'class * Self[col]', dtype = 'f16', rows = 3, cols = 8 }",
            "rows: 3, cols: 8 }",
            json!([[halves(&[3, 8], &[8, 1]), halves(&[8], &[1]), halves(&[3, 8], &[8, 1])], {}]),
        ),
    ]
}

/// For the card that the stand-in claims to be.
fn load(spec: &str) -> Program {
    Input::from_text("k.toml", &format!("sm = 90\ncard.sms = 1024\n{spec}")).load(&Options::default()).unwrap()
}

/// As the stand-in prints it.
fn printed(launch: &Launch) -> String {
    let buffer = |name: &str| {
        let number = launch.buffers.iter().position(|it| it.name == name).unwrap();
        format!("#{number}:{}", launch.buffers[number].bytes.len())
    };
    let argument = |argument: &Argument| match argument {
        Argument::Integer(integer) => integer.to_string(),
        Argument::Float(float) => float.to_string(),
        Argument::Named(name) => launch.tensor_maps.iter().find(|map| map.name == *name).map_or_else(
            || buffer(name),
            |map| {
                assert_eq!(map.ty, Some(PtxType::F16));
                let windows = map
                    .corners
                    .as_ref()
                    .map(|corners| format!(",{:?}", (corners, &map.element_strides)))
                    .unwrap_or_default();
                let lists =
                    format!("[{:?},{:?},{:?}{windows}]", map.dims, map.strides, map.box_dims).replace(", ", ",");
                format!("{} 6 {} {lists}", buffer(&map.buffer), (map.swizzle / 16).ilog2())
            },
        ),
        other => panic!("{other:?}"),
    };
    let Launch { grid, block: [threads, ..], dynamic_shared: shared, .. } = launch;
    let arguments: String = launch.args.iter().map(|it| argument(it) + "\n").collect();
    format!("grid {grid:?}, block {threads}, shared {shared} of {shared}, stream 77\n{arguments}")
}

fn output(command: &mut Command, folder: &Path) -> String {
    let done = command.current_dir(folder).env("LD_LIBRARY_PATH", folder).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

#[test]
fn python_takes_its_sizes_and_its_stream_from_the_tensors_and_refuses_wrong_ones() {
    if !Command::new("python3").args(["-c", "import cuda.bindings"]).output().is_ok_and(|it| it.status.success()) {
        return ptxas::skip("cuda.bindings", "cuda-bindings", "the Python launchers");
    }
    let folder = build_stand_in();
    std::fs::write(folder.path().join("call.py"), include_str!("call.py")).unwrap();
    let call = |program: &Program, library: &str, given: &Value| {
        std::fs::write(folder.path().join("launcher.py"), launcher(program, Language::Python).unwrap()).unwrap();
        output(
            Command::new("python3").args(["-B", "call.py", &json!([library, given[0], given[1]]).to_string()]),
            folder.path(),
        )
    };
    for ((spec, _, given), library) in cases().into_iter().zip(["torch", "torch", "cupy", "cupy"]) {
        let program = load(spec);
        assert_eq!(call(&program, library, &given), printed(&program.launch(Effort::Full).unwrap()), "{spec}");
    }
    let [(spec, _, right), ..] = cases();
    for (place, wrong, wanted) in [
        ("/0/0/0", json!("float32"), "a must be of float16, not float32"),
        ("/0/0/3", json!([30000, 100, 1]), "TMA needs the lines of a to lie a multiple of 16 bytes apart"),
        ("/0/1/3", json!([52000, 520, 1]), "b must be column-major"),
        ("/0/2/2", json!([2, 299, 520]), "c must have the shape (2, 300, 520), not (2, 299, 520)"),
        ("/0/2/3", json!([160_000, 520, 1]), "c has gaps"),
    ] {
        let mut given = right.clone();
        *given.pointer_mut(place).unwrap() = wrong;
        let said = call(&load(spec), "torch", &given);
        assert!(said.starts_with(wanted) && !said.contains("grid"), "{said}");
    }
}

#[test]
fn rust_compiles_cleanly_launches_and_refuses_an_array_that_is_too_short() {
    let (folder, libraries) = (build_stand_in(), std::env::current_exe().unwrap().with_file_name(""));
    let is_cudarc = |path: &std::path::PathBuf| {
        path.to_string_lossy().contains("/libcudarc-") && path.extension().is_some_and(|it| it == "rlib")
    };
    let built = libraries.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(is_cudarc);
    let cudarc = built.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap();
    let has_clippy = Command::new("clippy-driver").arg("-V").output().is_ok_and(|it| it.status.success());
    for (spec, sizes, given) in cases() {
        let program = load(spec);
        let (launch, count) = (program.launch(Effort::Full).unwrap(), given[0].as_array().unwrap().len());
        let lengths: Vec<_> = launch.buffers[..count].iter().map(|buffer| buffer.len()).collect();
        let inputs: String = (0..count - 1).map(|number| format!("&inputs[{number}], ")).collect();
        let main = format!(
            "mod launcher;
            fn main() {{
                let context = cudarc::driver::CudaContext::new(0).unwrap();
                let (kernel, stream) = (launcher::Kernel::load(&context).unwrap(), context.new_stream().unwrap());
                let mut inputs = Vec::from({lengths:?}.map(|length| stream.alloc_zeros::<u16>(length).unwrap()));
                let mut out = inputs.pop().unwrap();
                unsafe {{ kernel.launch(&stream, {inputs} &mut out, launcher::Sizes {{ {sizes}) }}.unwrap();
                let refused = unsafe {{ kernel.launch(&stream, {inputs} &mut out.slice_mut(1..), launcher::Sizes {{ {sizes}) }};
                assert!(refused.unwrap_err().to_string().contains(\"elements or more\"));
            }}"
        );
        std::fs::write(folder.path().join("launcher.rs"), launcher(&program, Language::Rust).unwrap()).unwrap();
        std::fs::write(folder.path().join("main.rs"), main).unwrap();
        let mut compiler = Command::new(if has_clippy { "clippy-driver" } else { "rustc" });
        compiler
            .args([
                "--edition=2021",
                "-Dwarnings",
                "main.rs",
                "--extern",
                &format!("cudarc={}", cudarc.display()),
                "-L",
            ])
            .arg(&libraries);
        output(&mut compiler, folder.path());
        assert_eq!(output(&mut Command::new(folder.path().join("main")), folder.path()), printed(&launch), "{spec}");
    }
}
