//! `emit --host`. The C++ launchers test themselves under `exec`; `driver/launchers.rs` has the other languages.

use crate::{call_with, folder_with, with_nvcc};

const STRICT: &str = "-std=c++17 -Wall -Wextra -Werror -fsyntax-only -x c++ k.cu -isystem";
const ADDITION: &str =
    "code = '''\n.version 7.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 x, .param .u32 n) {
    .reg .b64 %x; .reg .b32 %n; ld.param.u64 %x, [x]; ld.param.u32 %n, [n]; red.global.add.u32 [%x], %n; }'''
    launch = { grid = [1, 3], block = 1, args = ['1-EOF', 7] }
    buffers.'1-EOF' = { type = 'u32', data = [1], expect = [22] }";

#[test]
fn a_cuda_launcher_compiles_cleanly_and_passes_its_own_test() {
    let Some(call) = with_nvcc("the CUDA launchers") else { return };
    let headers = crate::ptxas::find_nvcc("").unwrap().with_file_name("../include");
    for (sm, spec) in [
        (
            100,
            "template = 'gemm'\nparams = { tuned = true, m = 4096, n = 4096, factors = 'arguments', beta = -0.5, batch = 9 }",
        ),
        (
            90,
            "template = 'attention'\nparams = { tuned = true, heads = 32, kv_heads = 8, sequence = 1, kv_sequence = 9000 }",
        ),
        (90, "template = 'conv2d'\nparams = { stride = 2, epilogue = 'bias' }"),
        (80, "template = 'scan'"),
        (80, ADDITION),
    ] {
        let folder = folder_with(&[("k.toml", spec)]);
        assert_eq!(call(folder.path(), &format!("emit k.toml --sm {sm} --host CUDA -o k.cu")).err, "");
        for define in ["-DNDEBUG", "-DOXIPTX_SELF_TEST"] {
            let compiler = std::process::Command::new("c++")
                .args(STRICT.split(' '))
                .arg(&headers)
                .arg(define)
                .current_dir(&folder)
                .output()
                .unwrap();
            assert!(compiler.status.success(), "{spec}: {}", String::from_utf8_lossy(&compiler.stderr));
        }
        let test = || call(folder.path(), &format!("exec k.cu --sm {sm} -D OXIPTX_SELF_TEST"));
        let answer = test();
        assert_eq!((answer.status, &*answer.out), (0, "passed\n"), "{spec}: {}", answer.err);
        assert!(!answer.err.contains("warning"), "{spec}: {}", answer.err);
        if spec == ADDITION {
            let source = std::fs::read_to_string(folder.path().join("k.cu")).unwrap();
            std::fs::write(folder.path().join("k.cu"), source.replace("red.global.add", "red.global.max")).unwrap();
            let answer = test();
            assert!(answer.status == 1 && answer.out.contains("is 7, not 22"), "{}", answer.out);
        }
    }
}

#[test]
fn what_a_launcher_cannot_pass_is_refused() {
    let no_launch = ADDITION.split_once("\n    launch").unwrap().0;
    let offset = ADDITION.replace("args = ['1-EOF'", "args = [{ buffer = '1-EOF', offset = 4 }");
    for (spec, wanted) in [(no_launch, "there is no launch"), (&offset, "a launcher cannot yet pass an address")] {
        let answer = call_with(folder_with(&[("k.toml", spec)]).path(), "emit k.toml --host rust", "", &[]);
        assert!(answer.status == 1 && answer.err.contains(wanted), "{}", answer.err);
    }
}
