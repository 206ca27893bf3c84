//! What can go wrong.
//!
//! A mistake is a [`Diagnostic`]: what is wrong, where, and how to fix it. A function gives the narrowest type that
//! suits it, and `?` turns each of them into the one [`Error`], which lists its [`Problem`]s.
//!
//! ```
//! use oxiptx::error::Diagnostic;
//! use oxiptx::prelude::*;
//!
//! /// A part of one's own, which reports a mistake as the builder's methods do.
//! fn tile_start(b: &mut BodyBuilder, tile: u32) -> Register {
//!     if !tile.is_power_of_two() {
//!         b.fail(Diagnostic::error(format!("a tile cannot be {tile} wide")).help("take 64".to_owned()));
//!     }
//!     let block = b.block_id_x();
//!     b.mul(block, tile)
//! }
//!
//! fn generate(chip: &str, tiles: &[u32]) -> oxiptx::Result<String> {
//!     let kernel = KernelBuilder::new("k").target(chip.parse()?);
//!     Ok(kernel.body(|b| tiles.iter().for_each(|&tile| _ = tile_start(b, tile))).build()?)
//! }
//!
//! let error = generate("sm_80", &[64, 48]).unwrap_err();
//! assert_eq!(error.problems()[0].diagnostic.message, "a tile cannot be 48 wide; take 64");
//! assert!(generate("sm_81", &[64]).is_err());
//! ```

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use std::fmt;
use std::panic::Location;
use std::path::Path;

use serde::Serialize;

use crate::text::{is_unprintable, printable};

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
    /// An error with no place and no fix yet.
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, span: Span::default(), message: message.into(), help: None }
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub(crate) fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    /// With this fix.
    #[must_use]
    pub fn help(self, help: impl Into<Option<String>>) -> Self {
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

    fn render_line(&self, file: &str, source_line: Option<&str>) -> String {
        // A generated file can have one line of many megabytes, and a mistake in each word of it.
        const CONTEXT_BYTES: usize = 100;
        let Span { line, column, length } = self.span;
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let head = Group::with_title(level.clone().primary_title(printable(&self.message)));
        let origin = Origin::path(printable(file));
        let origin = if line > 0 {
            Some(origin.line(line as usize).char_column(column as usize))
        } else {
            (!file.is_empty()).then_some(origin)
        };
        let help = self.help.iter().map(|help| Level::HELP.message(printable(help)));
        let groups = match source_line {
            None => vec![head.elements(origin).elements(help)],
            Some(text) => {
                let start = text.floor_char_boundary(column.saturating_sub(1) as usize);
                let end = text.ceil_char_boundary(start + (length as usize).min(CONTEXT_BYTES));
                let (first, last) = (
                    text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES)),
                    text.ceil_char_boundary(end + CONTEXT_BYTES),
                );
                let parts = [first..start, start..end, end..last]
                    .map(|part| text[part].replace(|it| it != '\t' && is_unprintable(it), "\u{fffd}"));
                let mark = AnnotationKind::Primary.span(parts[0].len()..parts[0].len() + parts[1].len());
                let excerpt = Snippet::source(parts.concat()).line_start(line as usize).annotation(mark);
                // An excerpt that names its file counts the column for itself, which is wrong if it was cut.
                match parts[0].chars().count() + 1 == column as usize {
                    true => vec![head.element(excerpt.path(printable(file))).elements(help)],
                    false => vec![head.elements(origin), Group::with_level(level).element(excerpt).elements(help)],
                }
            }
        };
        Renderer::plain().term_width(4 * CONTEXT_BYTES).render(&groups) + "\n"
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

/// A diagnostic, with the file that it is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The file.
    pub file: String,
    /// What is wrong there.
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    #[serde(skip)]
    rendered: String,
}

impl Problem {
    pub(crate) fn all(path: &Path, source: &str, diagnostics: Vec<Diagnostic>) -> Vec<Self> {
        let file = path.display().to_string();
        // Finding each line from the top would take quadratic time in a long file.
        let lines: Vec<&str> = if diagnostics.is_empty() { Vec::new() } else { source.lines().collect() };
        let problem = |diagnostic: Diagnostic| {
            let line = (diagnostic.span.line as usize).checked_sub(1).and_then(|index| lines.get(index).copied());
            Self { file: file.clone(), rendered: diagnostic.render_line(&file, line), diagnostic }
        };
        diagnostics.into_iter().map(problem).collect()
    }
}

/// Several lines in the manner of rustc, with the source line.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl std::error::Error for Problem {}

impl PtxGenError {
    /// A template's refusal of a value, with the reason and what to try.
    pub fn refused(parameter: &'static str, reason: impl Into<String>) -> Self {
        Self::Refused { parameter, reason: reason.into() }
    }
}

/// Any error of this library: one problem or more. It prints as rustc's errors do, also when `main` returns it.
#[derive(Clone)]
pub struct Error(Vec<Problem>);

/// What `?` can end in, whichever part of the library fails.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// In the order in which they were found. One that is about no file has an empty [`Problem::file`].
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }

    fn in_file(file: &str, diagnostics: Vec<Diagnostic>) -> Self {
        Self(Problem::all(Path::new(file), "", diagnostics))
    }
}

impl From<Vec<Problem>> for Error {
    fn from(problems: Vec<Problem>) -> Self {
        Self(problems)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::in_file("", vec![diagnostic])
    }
}

impl From<PtxGenError> for Error {
    fn from(error: PtxGenError) -> Self {
        match error {
            PtxGenError::InvalidCall { location, message } => {
                let span = Span { line: location.line(), column: location.column(), length: 0 };
                Self::in_file(location.file(), vec![Diagnostic::error(message).at(span)])
            }
            PtxGenError::InvalidModule(diagnostics) => Self::in_file("", diagnostics),
            other => other.to_string().into(),
        }
    }
}

/// What an outside tool said.
impl From<String> for Error {
    fn from(message: String) -> Self {
        Diagnostic::error(message).into()
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        error.to_string().into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|problem| fmt::Display::fmt(problem, f))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
