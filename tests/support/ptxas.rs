//! ptxas as the judge in tests. Without it such a test says that it was skipped, unless `OXIPTX_REQUIRE_PTXAS` is set.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

pub struct Ptxas(PathBuf);

/// What ptxas made of a module.
pub struct Assembled {
    pub cubin: Vec<u8>,
    /// The output of `-v`, with registers and spills.
    pub log: String,
}

/// ptxas from `$PTXAS` or the `PATH`. `check` names what is skipped without it.
pub fn find(check: &str) -> Option<Ptxas> {
    let program = PathBuf::from(std::env::var_os("PTXAS").unwrap_or_else(|| "ptxas".into()));
    if Command::new(&program).arg("--version").output().is_ok_and(|output| output.status.success()) {
        return Some(Ptxas(program));
    }
    skip("ptxas", "nvidia-cuda-nvcc", check);
    None
}

/// Says that a check needs a tool from this package of NVIDIA's, and fails if the tools are required.
pub fn skip(tool: &str, package: &str, check: &str) {
    assert!(std::env::var_os("OXIPTX_REQUIRE_PTXAS").is_none(), "{tool} is required for: {check}");
    // The test harness would swallow `eprintln!`.
    let _ = writeln!(std::io::stderr(), "SKIPPED, no {tool} (pip install {package}): {check}");
}

/// nvcc from `$NVCC` or the `PATH`, which is required together with ptxas.
pub fn find_nvcc(check: &str) -> Option<PathBuf> {
    let folders = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let on_path = || folders.iter().map(|folder| folder.join("nvcc")).find(|program| program.is_file());
    let found = std::env::var_os("NVCC").map(PathBuf::from).or_else(on_path);
    if found.is_none() {
        skip("nvcc", "nvidia-cuda-nvcc", check);
    }
    found
}

impl Ptxas {
    /// Assembles for the module's own `.target`. The error is what ptxas printed.
    pub fn assemble(&self, ptx: &str) -> Result<Assembled, String> {
        let target = ptx.lines().find_map(|line| line.trim().strip_prefix(".target")).expect("a .target line");
        self.assemble_for(ptx, target.split(',').next().unwrap_or(target).trim())
    }

    pub fn assemble_for(&self, ptx: &str, arch: &str) -> Result<Assembled, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
        let mut command = Command::new(&self.0);
        let output =
            command.args(["-v", "-arch", arch, "k.ptx", "-o", "k.cubin"]).current_dir(&folder).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        match output.status.success() {
            true => Ok(Assembled { cubin: std::fs::read(folder.path().join("k.cubin")).unwrap(), log }),
            false => Err(log),
        }
    }
}
