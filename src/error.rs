//! Errors, and diagnostics that point into a text.

use std::fmt::{
    Write, {self},
};
use std::panic::Location;

use serde::Serialize;

use crate::text::printable;

/// Why a kernel could not be generated.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PtxGenError {
    /// The builder was given no body.
    #[error("the kernel has no body: call `body` before `build`")]
    MissingBody,
    /// Writing text failed.
    #[error("the PTX could not be formatted")]
    FormatError(#[from] fmt::Error),
    /// A builder call asked for something that ptxas would reject.
    #[error("{location}: {message}")]
    #[non_exhaustive]
    InvalidCall {
        /// Where the call stands in the Rust source.
        location: &'static Location<'static>,
        /// What is wrong, and the fix if one is known.
        message: String,
    },
    /// The module as a whole is not legal PTX.
    #[error("{}", .0.iter().map(Diagnostic::summary).collect::<Vec<_>>().join("; "))]
    InvalidModule(Vec<Diagnostic>),
    /// A template's parameters cannot work together, or not on this target.
    #[error("{reason}")]
    #[non_exhaustive]
    Refused {
        /// The parameter to change first.
        parameter: &'static str,
        /// Why, and what to try.
        reason: String,
    },
}

/// Whether a diagnostic stops the input from being used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The input is wrong.
    Error,
    /// The input works, but deserves a look.
    Warning,
}

/// A stretch of one line. Lines and columns count from 1; line 0 means that there is no place to point at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Span {
    /// The line.
    pub line: u32,
    /// The first byte within the line.
    pub column: u32,
    /// The length in bytes.
    pub length: u32,
}

impl Span {
    /// The span of a byte range of `text`, cut at the end of its first line.
    pub(crate) fn of_range(text: &str, range: std::ops::Range<usize>) -> Self {
        let before = &text.as_bytes()[..range.start.min(text.len())];
        let line_start = before.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let within = text.as_bytes()[before.len()..].iter().take(range.len()).take_while(|&&byte| byte != b'\n');
        Self {
            line: 1 + before.iter().filter(|&&byte| byte == b'\n').count() as u32,
            column: (before.len() - line_start) as u32 + 1,
            length: within.count() as u32,
        }
    }
}

/// One finding in a spec or in PTX.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// Where it is.
    #[serde(flatten)]
    pub span: Span,
    /// What is wrong.
    pub message: String,
    /// How to fix it, when that is known.
    pub help: Option<String>,
}

impl Diagnostic {
    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, span: Span::default(), message: message.into(), help: None }
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub(crate) fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    pub(crate) fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Whether this is an error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The message and its fix, on one line.
    pub fn summary(&self) -> String {
        match &self.help {
            Some(help) => format!("{}; {help}", self.message),
            None => self.message.clone(),
        }
    }

    /// Several lines in the manner of rustc, safe to print to a terminal. `source` is the text that the span is in.
    pub fn render(&self, file: &str, source: &str) -> String {
        self.render_line(file, (self.span.line as usize).checked_sub(1).and_then(|index| source.lines().nth(index)))
    }

    pub(crate) fn render_line(&self, file: &str, source_line: Option<&str>) -> String {
        const CONTEXT_BYTES: usize = 100;
        let Span { line, column, length } = self.span;
        let kind = if self.is_error() { "error" } else { "warning" };
        let margin = " ".repeat(line.to_string().len());
        let mut out = format!("{kind}: {}\n{margin}--> {}", printable(&self.message), printable(file));
        if line > 0 {
            let _ = write!(out, ":{line}:{column}");
        }
        if let Some(text) = source_line {
            let start = text.floor_char_boundary(column.saturating_sub(1) as usize);
            let end = text.ceil_char_boundary(start + (length as usize).min(CONTEXT_BYTES));
            let before = printable(&text[text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))..start]);
            let marked = printable(&text[start..end]);
            let after = printable(&text[end..text.ceil_char_boundary(end + CONTEXT_BYTES)]);
            let (indent, carets) = (" ".repeat(before.chars().count()), "^".repeat(marked.chars().count().max(1)));
            let _ = write!(out, "\n{margin} |\n{line} | {before}{marked}{after}\n{margin} | {indent}{carets}");
        }
        if let Some(help) = &self.help {
            let _ = write!(out, "\n{margin} = help: {}", printable(help));
        }
        out + "\n"
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.span.line > 0 {
            write!(f, "line {}: ", self.span.line)?;
        }
        f.write_str(&self.summary())
    }
}

impl std::error::Error for Diagnostic {}
