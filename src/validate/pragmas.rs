//! Checks of a function's pragmas. Those at the top level have no line in the IR, so the parser checks them.

use super::Validator;
use crate::error::{Diagnostic, Span};
use crate::ir::PtxFunction;
use crate::text::quoted;

/// Those that only a body can have, with the first version of each. `nounroll` can stand anywhere.
const IN_BODY: [(&str, &str); 4] =
    [("used_bytes_mask", "8.3"), ("enable_smem_spilling", "8.7"), ("frequency", "9.0"), ("mma_throughput", "9.3")];

impl Validator<'_> {
    /// `line` is its place in the body, and `None` for one that stands before the body.
    pub(super) fn pragma(&mut self, function: &PtxFunction, line: Option<Span>, text: &str) {
        let (span, word) = (line.unwrap_or(function.span), text.split_whitespace().next().unwrap_or_default());
        match IN_BODY.into_iter().find(|&(name, _)| name == word) {
            None if word == "nounroll" => {}
            None => self.report(span, Diagnostic::warning(format!("ptxas ignores the pragma {}", quoted(text)))),
            Some(_) if line.is_none() => self.error(span, format!("the pragma `{word}` must stand in the body")),
            Some(_) if matches!(text.trim(), "used_bytes_mask" | "frequency") => {
                self.error(span, format!("the pragma `{word}` needs a number"));
            }
            Some(_) if word == "enable_smem_spilling" && !function.is_kernel => {
                self.error(span, format!("the pragma `{word}` is only for kernels"));
            }
            Some((name, version)) => self.require_gate(span, name, version),
        }
    }
}
