//! From the bytes of a file to a checked module.

use super::parse_and_validate;
use crate::arch::SmVersion;
use crate::error::{Diagnostic, Span};
use crate::ir::PtxModule;
use crate::text::decode;

/// A PTX file that has been decoded, parsed and validated.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CheckedPtx {
    /// The decoded text, with `\n` line ends. The diagnostics point into it.
    pub text: String,
    /// All that could be read.
    pub module: PtxModule,
    /// Errors and warnings, in the order of the text.
    pub diagnostics: Vec<Diagnostic>,
}

impl CheckedPtx {
    /// Whether there are no errors.
    pub fn is_ok(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Reads a PTX file as an editor or a compiler saved it, and checks it against `target` or else its own `.target`.
///
/// A byte-order mark, UTF-16 and NUL bytes are read, with a warning that ptxas refuses them.
///
/// ```
/// let checked = oxiptx::validate::read_ptx(b"\xef\xbb\xbf.version 7.0\n.target sm_80\n.entry k() { ret; }", None);
/// assert!(checked.is_ok());
/// assert_eq!(checked.diagnostics[0].message, "ptxas refuses a file that starts with a byte-order mark");
/// ```
pub fn read_ptx(bytes: &[u8], target: Option<SmVersion>) -> CheckedPtx {
    let (text, format) = decode(bytes);
    let (module, mut diagnostics) = parse_and_validate(&text, target);
    let mut warn = |at: usize, problem: &str, fix: &str| {
        let warning = Diagnostic::warning(format!("ptxas refuses a file that {problem}")).help(fix.to_owned());
        let span = Span::of_range(&text, at..at);
        diagnostics.insert(diagnostics.partition_point(|found| found.span < span), warning.at(span));
    };
    match format.mark.map(|encoding| encoding.name()) {
        Some("UTF-8") => warn(0, "starts with a byte-order mark", "save it as UTF-8 without one"),
        Some(_) => warn(0, "is saved as UTF-16", "save it as ASCII or UTF-8"),
        None => {}
    }
    if let Some(at) = text.find('\0') {
        warn(at, "holds a NUL byte", "delete it");
    } else if format.trailing_nul && bytes.iter().rev().take_while(|byte| matches!(byte, 0 | 0x1a)).any(|&b| b == 0) {
        warn(text.trim_end().len(), "ends with a NUL byte", "write the text without the terminator of its C string");
    }
    CheckedPtx { text, module, diagnostics }
}
