//! What a file holds, and what to open instead of one that holds no kernel.

use std::path::Path;

use crate::limits::{MAX_PTX_BYTES, MAX_SOURCE_BYTES};
use crate::text::decode;

/// Enough of a file to tell its kind.
pub(super) const START_BYTES: usize = 4096;

const CUDA_EXTENSIONS: [&str; 9] = ["cu", "cuh", "cpp", "cc", "cxx", "c", "h", "hpp", "hxx"];
const MACHINE_CODE: &str =
    "it is machine code, not PTX; open its .cu file, or what `nvcc -ptx` or `cuobjdump -ptx` writes";
const TRITON: &str = "open the kernel's .ptx file, which Triton keeps under ~/.triton/cache";
const ARRAY: &str = "it is an array, not a kernel; a spec names a .npy file as a buffer's `data`";

/// What a kernel's file is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Ptx,
    Cuda,
}

impl Language {
    /// The key by which a spec names such a file.
    pub(crate) const fn key(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::Cuda => "cuda",
        }
    }

    pub(super) const fn limit(self) -> u64 {
        match self {
            Self::Ptx => MAX_PTX_BYTES,
            Self::Cuda => MAX_SOURCE_BYTES,
        }
    }

    pub(crate) fn by_name(path: &Path) -> Option<Self> {
        match &*extension(path) {
            "ptx" => Some(Self::Ptx),
            other => CUDA_EXTENSIONS.contains(&other).then_some(Self::Cuda),
        }
    }

    /// `None` for a spec. PTX starts with a directive or a comment in the style of C, and TOML can do neither.
    pub(super) fn of(path: &Path, bytes: &[u8]) -> Option<Self> {
        let is_ptx = || !is_toml(path) && start(bytes).trim_start().starts_with(['.', '/']);
        Self::by_name(path).or_else(|| is_ptx().then_some(Self::Ptx))
    }
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn start(bytes: &[u8]) -> String {
    decode(&bytes[..bytes.len().min(START_BYTES)]).0
}

pub(super) fn is_toml(path: &Path) -> bool {
    extension(path) == "toml"
}

/// Why a file that starts with `bytes` is neither a spec, PTX nor CUDA, and what to do.
pub(super) fn refusal(path: &Path, bytes: &[u8]) -> Option<String> {
    Some(match &*extension(path) {
        _ if bytes.starts_with(b"\x7fELF") => MACHINE_CODE.into(),
        "cubin" | "fatbin" | "sass" | "o" | "obj" | "a" | "lib" | "so" | "dll" | "exe" => MACHINE_CODE.into(),
        "py" | "ipynb" => format!("it is Python, which is not run here; {TRITON}"),
        "ttir" | "ttgir" | "llir" | "mlir" | "ll" => format!("it is a compiler's IR, not PTX; {TRITON}"),
        "json" => format!("it is JSON, and a spec is TOML; if it is Triton's, {TRITON}"),
        "npy" | "npz" | "pt" | "safetensors" => ARRAY.into(),
        "csv" => "it is a table, not a kernel; `profile FILE.csv` reads one from Nsight Compute".into(),
        "ncu-rep" => {
            "it is in Nsight Compute's own format; `profile` reads what `ncu --import FILE --csv --page raw` prints"
                .into()
        }
        _ if start(bytes).chars().take(16).any(|c| c == '\0') => {
            "it is not text, or is UTF-16 without a byte-order mark; save it as UTF-8".into()
        }
        _ => return None,
    })
}
