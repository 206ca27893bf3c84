//! CUDA files, and findings on the lines of the source.

use std::path::Path;

use oxiptx::spec::Input;

use crate::{call_with, folder_with, ptxas, with_nvcc};

const TURN: &str = "#include \"side.h\"
namespace demo {
__device__ float pick(float (*tile)[PITCH], int x, int y) { return tile[x][y]; }
__global__ void __launch_bounds__(1024) turn(float *data) {
    __shared__ float tile[SIDE][PITCH];
    int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE, unused;
    tile[y][x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = pick(tile, x, y);
}
__global__ void other() {}
}
";

#[test]
fn a_conflict_in_cuda_is_shown_on_its_line_and_a_definition_mends_it() {
    let Some(call) = with_nvcc("a CUDA file") else { return };
    let saved = format!("\u{feff}{}\0", TURN.replace('\n', "\r\n"));
    let spec = "cuda = 'src/turn.cu'\nentry = 'turn'\ninclude = ['lib']\ndefines = ['PITCH=32']";
    let folder = folder_with(&[("src/turn.cu", &saved), ("lib/side.h", "#define SIDE 32\n"), ("k.toml", spec)]);
    let answer = call(folder.path(), "report k.toml --no-ptxas --json");
    let finding = &answer.json()["findings"][0];
    assert_eq!((&finding["kind"], &finding["source"]["line"]), (&"conflict".into(), &3.into()), "{}", answer.out);
    assert!(finding["source"]["text"].as_str().unwrap().ends_with("{ return tile[x][y]; }"));
    let warning = &answer.json()["diagnostics"][0];
    assert_eq!((&warning["severity"], &warning["line"]), (&"warning".into(), &6.into()));
    assert_eq!(call(folder.path(), "report k.toml --no-ptxas --max-ways 1 --set defines=PITCH=33").status, 0);
}

#[test]
fn a_mistake_in_cuda_has_its_file_and_line_and_a_name_stays_a_name() {
    let Some(call) = with_nvcc("mistakes in a CUDA file") else { return };
    let odd = "$(touch${IFS}made)`x`.cu";
    let folder =
        folder_with(&[("k.cu", TURN), ("bad.cu", "\n#include \"bad.h\"\n"), ("bad.h", "\n\nint x = y;\n"), (odd, "")]);
    for (file, blamed, line, cause) in [("k.cu", "k.cu", 1, "side.h"), ("bad.cu", "bad.h", 3, "\"y\" is undefined")] {
        let answer = call(folder.path(), &format!("check {file} --json"));
        let problem = &answer.json()["diagnostics"][0];
        assert_eq!((answer.status, &problem["line"]), (1, &line.into()), "{}", answer.out);
        assert!(
            problem["file"].as_str().unwrap().ends_with(blamed) && problem["message"].as_str().unwrap().contains(cause)
        );
    }
    std::fs::write(folder.path().join("half.cu"), "#include <absent/nv/target>").unwrap();
    assert!(call(folder.path(), "check half.cu").err.contains("pip install nvidia-cuda-cccl"));
    assert_eq!(call(folder.path(), &format!("check {odd}")).status, 0);
    assert!(
        call(folder.path(), &format!("check bad.cu --set include={odd}")).err.contains("nvcc's shell would act on")
    );
    assert!(call(folder.path(), "check bad.cu --set defines=A(x)").err.contains("a definition is NAME or NAME=VALUE"));
    assert!(!folder.path().join("made").exists());
}

#[test]
fn findings_follow_loc_to_the_call_of_inlined_code() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() .reqntid 32 {
        .reg .b32 %r<3>; .shared .align 4 .b8 tile[4096];
        .loc 1 1 0\nmov.u32 %r0, %tid.x; mov.u32 %r1, tile; mad.lo.u32 %r1, %r0, 128, %r1;
        .loc 1 2 4\n.loc 2 90 1, function_name helper, inlined_at 1 2 4
        ld.shared.u32 %r2, [%r1];
        }\n.file 1 \"/where/it/was/k.py\"\n.file 2 \"library.py\"\n.section .debug_str {\nhelper:\n.b8 0\n}";
    let folder = folder_with(&[("k.ptx", ptx), ("k.py", "first\n    x = tl.load(\x1b[2J)\n")]);
    let text = call_with(folder.path(), "report k.ptx", "", &[]).out;
    assert!(text.contains("  k.py:2  x = tl.load(") && !text.contains('\x1b'), "{text}");
    assert!(text.contains("32-way bank conflict in ld.shared.u32 (PTX line 10)"), "{text}");
}

#[cfg(unix)]
#[test]
fn a_tool_that_is_missing_fails_or_hangs_gives_a_message() {
    use std::os::unix::fs::PermissionsExt;
    let scripts = [("hangs", "#!/bin/sh\nexec /bin/sleep 100\n"), ("fails", "#!/bin/sh\necho no licence; exit 3\n")];
    let folder = folder_with(&[scripts[0], scripts[1], ("k.cu", ""), ("k.toml", "template = 'transpose'")]);
    let [hangs, fails] = scripts.map(|(name, _)| folder.path().join(name));
    [&hangs, &fails].into_iter().for_each(|it| std::fs::set_permissions(it, PermissionsExt::from_mode(0o755)).unwrap());
    let impatient = ("OXIPTX_TOOL_SECONDS", Path::new("1"));
    for (variables, wanted) in [
        (&[][..], "needs nvcc, which was not found"),
        (&[("NVCC", &*fails)], "nvcc failed: no licence"),
        (&[("NVCC", &*hangs), impatient], "nvcc: no answer in"),
    ] {
        let answer = call_with(folder.path(), "emit k.cu", "", variables);
        assert!(answer.status == 1 && answer.err.contains(wanted), "{}", answer.err);
    }
    let answer = call_with(folder.path(), "report k.toml --no-run", "", &[("PTXAS", &hangs), impatient]);
    assert!(answer.status == 0 && answer.out.contains("ptxas: no answer in"), "{}", answer.out);
}

#[cfg(unix)]
#[test]
fn a_tool_does_not_outlive_the_program_even_if_that_is_killed() {
    use std::io::{BufRead, BufReader};
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;
    let script = "#!/bin/sh\n(echo started; sleep 20; echo survived) > pipe &\nwait\n";
    let folder = folder_with(&[("nvcc", script), ("k.cu", "")]);
    let [nvcc, pipe] = ["nvcc", "pipe"].map(|name| folder.path().join(name));
    std::fs::set_permissions(&nvcc, PermissionsExt::from_mode(0o755)).unwrap();
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut command = Command::new(crate::PROGRAM);
    command.args(["emit", "k.cu"]).current_dir(&folder).env("NVCC", nvcc).env("TMPDIR", folder.path());
    let mut program = command.spawn().unwrap();
    let mut lines = BufReader::new(std::fs::File::open(pipe).unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "started");
    program.kill().and_then(|()| program.wait()).unwrap();
    assert_eq!(lines.next(), None);
}

#[test]
fn the_library_gives_the_text_of_the_report_command() {
    let spec = "template = 'transpose'\nparams = { shared_layout = 'plain', rows = 32, cols = 32 }";
    let render = |input| oxiptx::PtxExplorer::default().render(&input).unwrap();
    let text = render(Input::from_text("k.toml", spec));
    assert!(text.contains("shared_layout = \"swizzled\" removes"), "{text}");
    assert_eq!(text, crate::call("report - --no-ptxas", spec).out);

    if ptxas::find_nvcc("nvcc's warnings in the library").is_some() {
        let folder = folder_with(&[("k.cu", "__global__ void k(float *) { int idle; }")]);
        let text = render(Input::open(folder.path().join("k.cu")).unwrap());
        assert!(text.contains("\"idle\" was declared") && text.contains("in the source: k(float*)"), "{text}");
    }
}
