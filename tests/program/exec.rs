//! Whole CUDA programs.

use std::path::{Path, PathBuf};

use crate::{Answer, call_with, folder_with, ptxas};

const BLUR: &str = include_str!("../../samples/blur.cu");

/// With a cache in the folder, so that a program is compiled once.
fn with_cache(what: &str) -> Option<impl Fn(&Path, &str) -> Answer> {
    let (nvcc, path) = (ptxas::find_nvcc(what)?, PathBuf::from(std::env::var_os("PATH")?));
    Some(move |folder: &Path, arguments: &str| {
        let temporary = folder.join("temporary");
        std::fs::create_dir_all(&temporary).unwrap();
        let variables = [("NVCC", &*nvcc), ("PATH", &path), ("XDG_CACHE_HOME", folder), ("TMPDIR", &temporary)];
        let answer = call_with(folder, arguments, "", &variables);
        assert_eq!(std::fs::read_dir(temporary).unwrap().count(), 0, "`{arguments}` left files behind");
        answer
    })
}

fn specs_in(folder: &Path) -> Vec<String> {
    let names = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut specs: Vec<_> = names.filter(|name| name.ends_with(".toml")).collect();
    specs.sort();
    specs
}

#[test]
fn the_samples_race_is_found_on_its_lines_replays_and_is_mended_by_a_barrier() {
    let Some(call) = with_cache("the sample program") else { return };
    let mended = BLUR.replace("    if (i < n) out", "    __syncthreads();\n    if (i < n) out");
    let folder = folder_with(&[("blur.cu", BLUR), ("mended.cu", &format!("\u{feff}{}", mended.replace('\n', "\r\n")))]);
    let answer = call(folder.path(), "exec blur.cu --log log.json --capture saved");
    assert_eq!((answer.status, &*answer.out), (1, ""), "{}", answer.err);
    for wanted in ["race in launch 1, `blur` <<<8, 128>>>", "blur.cu:15", "__syncthreads()", "launched at blur.cu:27"] {
        assert!(answer.err.contains(wanted), "{wanted}: {}", answer.err);
    }
    let log: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("log.json")).unwrap()).unwrap();
    assert_eq!(log["launches"][0]["fault"]["kind"], "race");
    assert_eq!(call(folder.path(), "run saved/0001-blur.toml --json").json()["fault"], log["launches"][0]["fault"]);

    let answer = call(folder.path(), "exec mended.cu -D UNUSED=1 --set TILE=64 --capture right");
    assert_eq!((answer.status, &*answer.out), (0, "0 of 1000 values are wrong\n"), "{}", answer.err);
    let spec = std::fs::read_to_string(folder.path().join("right/0001-blur.toml")).unwrap();
    assert!(spec.contains("grid = [16, 1, 1]\n") && spec.contains("expect"), "{spec}");
}

#[test]
fn the_runtimes_calls_do_what_they_say_and_their_launches_replay() {
    let Some(call) = with_cache("the runtime's calls") else { return };
    let folder = folder_with(&[("calls.cu", include_str!("exec/calls.cu")), ("lib/step.h", "#define STEP 3\n")]);
    let answer = call(folder.path(), "exec calls.cu -I lib --capture saved -- host");
    let wanted = "host comes before the kernel's text\na square has 4 sides\ncalled back\ngraph 6\nno such kernel 500\n\
        module 12\ntotal 545, pointer 3\nregistered 4\nvolume 1010101\n\
        too many blocks cudaErrorCooperativeLaunchTooLarge\nanother thread 0\nthis thread 720\nmet 3 on 8.0\n";
    assert_eq!((answer.status, &*answer.out), (7, wanted), "{}", answer.err);
    assert!(answer.err.contains("not captured: it can reach what another kernel got from `malloc`"), "{}", answer.err);
    let specs = specs_in(&folder.path().join("saved"));
    assert_eq!(specs.len(), 7, "{specs:?}");
    for spec in specs {
        let replay = call(folder.path(), &format!("run saved/{spec} --no-ptxas"));
        assert_eq!(replay.status, 0, "{spec}: {}{}", replay.out, replay.err);
    }
}

#[test]
fn each_mistake_of_a_program_is_told_on_its_line() {
    let Some(call) = with_cache("a program's mistakes") else { return };
    let folder = folder_with(&[("faults.cu", include_str!("exec/faults.cu"))]);
    for (mistake, status, line, words) in [
        ("unwritten", 1, 7, "uninitialized in launch 1"),
        ("freed", 1, 18, "which has been freed"),
        ("twice", 1, 19, "`counts` is freed twice"),
        ("touch", 1, 20, "byte 8 of `counts`, which is the device's memory"),
        ("stale", 1, 21, "byte 4 of `shared`, which has been freed"),
        ("null", 1, 22, "crashed with SIGSEGV"),
        ("long", 1, 23, "32 bytes from byte 4 of `counts`, which has 32"),
        ("reversed", 0, 24, "cudaErrorInvalidValue"),
        ("lacking", 1, 25, "`cudaCreateTextureObject`, which `exec` does not have"),
        ("meet", 1, 26, "cudaLaunchCooperativeKernel"),
        ("spin", 1, 27, "step limit"),
        ("beyond", 1, 7, "out of bounds"),
        ("host", 1, 29, "the host's own memory"),
        ("huge", 0, 29, "cudaErrorInvalidConfiguration"),
    ] {
        let answer = call(folder.path(), &format!("exec faults.cu --step-limit 9999 -- {mistake}"));
        assert_eq!((answer.status, &*answer.out), (status, "before\n"), "{mistake}: {}", answer.err);
        assert!(answer.err.contains(words) && answer.err.contains(&format!("faults.cu:{line} ")), "{}", answer.err);
    }
    let answer = call(folder.path(), "exec faults.cu --timeout 1 -- endless");
    assert!(answer.status == 1 && answer.err.contains("without ending; --timeout allows more"), "{}", answer.err);
}

#[test]
fn a_program_that_cannot_be_built_says_why() {
    let files = [
        ("typo.cu", "int main() {\n  return missing;\n}"),
        ("bare.cu", "__global__ void k() {}"),
        ("half.cu", "int other();\nint main() { return other(); }"),
        ("other.cpp", "int other() { return 5; }"),
    ];
    let folder = folder_with(&files);
    let answer = call_with(folder.path(), "exec typo.cu", "", &[]);
    assert!(answer.status == 1 && answer.err.contains("needs nvcc, which was not found"), "{}", answer.err);
    let Some(call) = with_cache("programs that do not build") else { return };
    for (file, wanted) in
        [("typo.cu", "typo.cu:2"), ("bare.cu", "`run` tries a kernel alone"), ("half.cu", "half.cu:2")]
    {
        let answer = call(folder.path(), &format!("exec {file}"));
        assert!(answer.status == 1 && answer.err.contains(wanted), "{}", answer.err);
    }
    assert_eq!(call(folder.path(), "exec half.cu other.cpp").status, 5);
}

#[test]
fn host_code_runs_only_in_exec() {
    let Some(call) = with_cache("that opening a file runs no host code") else { return };
    let source = "#include <cstdio>\n__global__ void k() {}\nint main() { fopen(\"ran\", \"w\"); k<<<1, 1>>>(); }";
    let folder = folder_with(&[("k.cu", source), ("k.toml", "cuda = 'k.cu'\nexec_args = ['x']")]);
    for command in ["report", "run", "check", "exec"] {
        assert_eq!(call(folder.path(), &format!("{command} k.toml")).status, 0, "{command}");
        assert_eq!(folder.path().join("ran").exists(), command == "exec");
    }
}
