//! The specs that ship inside the program, and new ones made from a template's parameters.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use super::kind::is_toml;
use crate::limits::MAX_COURSE_LESSONS;

use crate::templates::catalogue::Entry;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) file: &'static str,
    pub(crate) text: &'static str,
}

macro_rules! samples {
    ($($file:literal),+) => {
        pub(crate) const SAMPLES: &[Sample] = &[$(Sample { file: $file, text: include_str!(concat!("../../samples/", $file)) }),+];
    };
}

samples!(
    "kernel.toml",
    "transpose.toml",
    "elementwise.toml",
    "reduction.toml",
    "softmax.toml",
    "norm.toml",
    "scan.toml",
    "gemm.toml",
    "gemm-tuned.toml",
    "attention.toml",
    "decode.toml",
    "conv2d.toml",
    "fused.toml",
    "batch_norm.toml",
    "lesson-1-coalescing.toml",
    "lesson-2-banks.toml",
    "lesson-3-vectors.toml",
    "lesson-4-registers.toml",
    "lesson-5-fragments.toml",
    "lesson-6-pipeline.toml",
    "lesson-7-narrow-types.toml",
    "lesson-8-wgmma.toml",
    "lesson-9-tcgen05.toml",
    "lesson-10-race.toml",
    "lesson-11-tracing.toml",
    "lesson-12-persistent.toml"
);

/// A spec's first line, if that is a comment.
pub(crate) fn title(text: &str) -> &str {
    text.lines().next().and_then(|line| line.strip_prefix('#')).unwrap_or_default().trim_start_matches(['#', ' '])
}

/// The specs in a folder, by their names, in which `2` comes before `10`.
pub(crate) fn specs_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let files = std::fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut specs: Vec<_> = files.filter(|path| is_toml(path) && path.is_file()).take(MAX_COURSE_LESSONS + 1).collect();
    if specs.len() > MAX_COURSE_LESSONS {
        return Err(io::Error::other(format!("it has more than {MAX_COURSE_LESSONS} specs")));
    }
    specs.sort_by_cached_key(|path| {
        let name = path.to_string_lossy().to_lowercase().into_bytes();
        let runs = name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { b'0' } else { run[0] }, run.len(), run.to_vec()))
            .collect::<Vec<_>>()
    });
    Ok(specs)
}

/// A spec with every parameter at its default, each under its help.
pub(crate) fn new_spec(template: &Entry) -> String {
    let mut text = format!("# {}\ntemplate = \"{}\"\nsm = 80\n\n[params]", template.about, template.name);
    for param in (template.params)() {
        let _ = write!(text, "\n# {}\n# Use {}.\n{} = {}\n", param.help, param.allowed(), param.name, param.default);
    }
    text
}
