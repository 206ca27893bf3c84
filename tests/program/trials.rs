//! Kernels without a launch, Triton's cache, and a source's macros as parameters.

use crate::{call, call_with, folder_with, with_nvcc};

const HEAD: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";
/// Each thread passes a value to its neighbour.
const PASS_ON: &str = ".entry pass_on(.param .u64 x, .param .u32 n) .reqntid 64 {
    .reg .b32 %r<6>; .reg .b64 %x; .reg .f32 %v; .reg .pred %p; .shared .align 4 .b8 row[260];
    ld.param.u64 %x, [x]; ld.param.u32 %r5, [n]; mov.u32 %r0, %tid.x; mov.u32 %r1, row; mad.lo.u32 %r1, %r0, 4, %r1;
    setp.ge.u32 %p, %r0, %r5; @%p ret; mad.wide.u32 %x, %r0, 4, %x; ld.global.f32 %v, [%x]; st.shared.f32 [%r1], %v;
    bar.sync 0;
    xor.b32 %r1, %r1, 4; ld.shared.f32 %v, [%r1]; st.global.f32 [%x], %v; }";

#[test]
fn a_trial_neither_blames_nor_clears_a_kernel() {
    let right = call("run - --json", &format!("{HEAD}{PASS_ON}"));
    assert_eq!((right.status, &right.json()["passed"]), (0, &false.into()), "{}", right.out);
    assert!(right.json()["assumed"].as_str().unwrap().contains("blocks of 64"), "{}", right.out);

    let racy = format!("{HEAD}{}", PASS_ON.replace("bar.sync 0;", ""));
    let answer = call("run - --json", &racy);
    assert!(answer.status == 0 && answer.json()["fault"].is_null(), "{}", answer.out);
    assert!(answer.json()["warnings"][0].as_str().unwrap().starts_with("in the assumed launch"), "{}", answer.out);
    assert!(call("run -", &racy).out.contains("assumed launch: possible race"));
}

#[test]
fn no_gate_passes_on_a_conflict_that_only_the_trial_knows() {
    let by_data = PASS_ON.replace("xor.b32 %r1, %r1, 4;", "cvt.rzi.u32.f32 %r2, %v; mad.lo.u32 %r1, %r2, 4, %r1;");
    let answer = call("report - --max-ways 1 --json", &format!("{HEAD}{by_data}"));
    assert_eq!((answer.status, &answer.json()["banks"]["accesses"][1]["basis"]), (1, &"assumed".into()));
}

#[test]
fn the_guessed_launch_becomes_a_spec_whose_faults_count() {
    let folder = folder_with(&[("k.ptx", &format!("{HEAD}{}", PASS_ON.replace("bar.sync 0;", ""))), ("out/note", "")]);
    let call = |arguments| call_with(folder.path(), arguments, "", &[]);
    assert_eq!(call("new --from k.ptx -o out/k.toml").status, 0);
    let spec = std::fs::read_to_string(folder.path().join("out/k.toml")).unwrap();
    assert!(spec.contains("ptx = \"../k.ptx\"") && spec.contains("type = \"f32\""), "{spec}");
    assert_eq!(call("run out/k.toml --json").json()["fault"]["kind"], "race");
    assert_eq!(call("new --from k.ptx -o out/k.toml").status, 2);
}

#[test]
fn a_folder_of_tritons_cache_brings_its_block_and_its_shared_memory() {
    let ptx = format!(
        "{HEAD}.extern .shared .b8 smem[];\n.entry k(.param .u64 x, .param .u64 scratch) {{ st.shared.u8 [smem], 0; }}"
    );
    let metadata = "\u{feff}{\"num_warps\": 4, \"shared\": 65536, \"num_ctas\": 1}\r\n";
    let folder = folder_with(&[
        ("A/k.ptx", &ptx),
        ("A/k.json", metadata),
        ("B/k.ptx", &ptx),
        ("B/k.json", "{\"num_warps\": []}"),
    ]);
    let call = |arguments: &str| call_with(folder.path(), arguments, "", &[]);
    for path in ["A", "A/k.json", "A/k.ptx"] {
        let occupancy = &call(&format!("report {path} --json")).json()["occupancy"];
        assert_eq!((&occupancy["blocks_per_sm"], &occupancy["warps_per_sm"]), (&2.into(), &8.into()), "{path}");
    }
    assert!(call("report B").err.contains("Triton's block and shared memory are unknown"));
    let whole = call("report .");
    assert!(whole.status == 2 && whole.err.contains("it holds 2 kernels of Triton's"), "{}", whole.err);
}

#[test]
fn a_macro_is_a_parameter_even_where_the_source_defines_it() {
    let Some(call) = with_nvcc("macros as parameters") else { return };
    let source = "#define PAD 0
namespace demo { template <class T> __global__ void turn(T *x) {
    __shared__ T tile[SIDE][SIDE + PAD];
    tile[threadIdx.y][threadIdx.x] = x[threadIdx.y * SIDE + threadIdx.x];
    __syncthreads();
    x[threadIdx.y * SIDE + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
template __global__ void turn<float>(float *); template __global__ void turn<int>(int *); }";
    let spec = "cuda = 'k.cu'\nentry = 'demo::turn<float>'\nparams = { SIDE = 32, PAD = 0 }
        launch = { grid = 1, block = ['SIDE', 'SIDE'], args = ['x'] }
        buffers.x = { type = 'f32', len = 'SIDE * SIDE', fill = 'index' }";
    let folder = folder_with(&[("k.cu", source), ("k.toml", spec)]);
    let gate = |more: &str| call(folder.path(), &format!("report k.toml --no-ptxas --max-ways 1 {more}"));
    assert!(gate("").err.contains("32-way"), "{}", gate("").err);
    assert_eq!(gate("--set PAD=1").status, 0);
    let ranked = call(folder.path(), "sweep k.toml --vary PAD=0,1 --no-ptxas --json").json();
    assert_eq!(ranked["rows"][0]["settings"]["PAD"], 1, "{ranked}");
    let wrong = call(folder.path(), "run k.toml --set launch.args=[]");
    assert!(wrong.status == 1 && wrong.err.contains("float*"), "{}", wrong.err);
}
