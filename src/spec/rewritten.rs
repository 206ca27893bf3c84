//! A program after its passes, and how it differs from what it was.

use std::time::Duration;

use super::Program;
use crate::emit::emit_module;
use crate::emit::printer::emit_and_number;
use crate::passes::{PassReport, Passes};

/// After this a diff is still right, but may be longer than it has to be.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// What passes did to a [`Program`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Rewritten {
    /// Those that ran.
    pub passes: Passes,
    /// Their counts.
    pub report: PassReport,
    /// The PTX before them, as it is printed from the IR.
    pub original: String,
}

impl Program {
    /// Illegal PTX is left as it is, so that its errors stay at their lines.
    pub(super) fn after(mut self, passes: Passes) -> Self {
        if passes == Passes::NONE || self.has_errors() {
            return self;
        }
        let original = emit_module(&self.module);
        let report = passes.run(&mut self.module, self.chip);
        self.ptx = emit_and_number(&mut self.module);
        // Lines now count in the new text, which is in no file.
        self.ptx_path = self.ptx_path.map(|path| format!("{} (after passes)", path.display()).into());
        Self { rewritten: Some(Rewritten { passes, report, original }), ..self }
    }

    /// What the passes changed, as a unified diff. It is empty if they changed nothing, and `None` if none ran.
    pub fn diff(&self) -> Option<String> {
        let original = &self.rewritten.as_ref()?.original;
        let diff = similar::TextDiff::configure().timeout(DIFF_TIME).diff_lines(original, &self.ptx);
        Some(diff.unified_diff().context_radius(2).header("before", "after").to_string())
    }
}
