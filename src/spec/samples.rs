//! The specs that ship inside the program, and new ones made from a template's parameters.

use std::fmt::Write;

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
    "attention.toml",
    "lesson-1-coalescing.toml",
    "lesson-2-banks.toml",
    "lesson-3-vectors.toml",
    "lesson-4-registers.toml",
    "lesson-5-fragments.toml",
    "lesson-6-pipeline.toml",
    "lesson-7-narrow-types.toml",
    "lesson-8-wgmma.toml",
    "lesson-9-tcgen05.toml"
);

impl Sample {
    /// Its first comment line.
    pub(crate) fn title(self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches(['#', ' '])
    }
}

/// A spec with every parameter at its default, each under its help.
pub(crate) fn new_spec(template: &Entry) -> String {
    let mut text = format!("# {}\ntemplate = \"{}\"\nsm = 80\n\n[params]", template.about, template.name);
    for param in (template.params)() {
        let _ = write!(text, "\n# {}\n# Use {}.\n{} = {}\n", param.help, param.allowed(), param.name, param.default);
    }
    text
}
