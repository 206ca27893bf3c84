//! Colours for PTX and its source, one visible line at a time, so that the length of the file does not matter.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use ratatui::style::{Style, Stylize};
use ratatui::text::Span;
use rustc_hash::FxHashMap;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, ScopeStack, ScopeStackOp, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder};

use super::Theme;
use crate::ir::PtxType;
use crate::spec::Language;
use crate::text::printable;

/// No terminal is wider, and the patterns slow down on very long lines.
const MOST_BYTES: usize = 2000;
const REMEMBERED_LINES: usize = 1024;

type ScopeChanges = Rc<[(usize, ScopeStackOp)]>;

static PTX: LazyLock<SyntaxSet> = LazyLock::new(|| grammar(include_str!("ptx.sublime-syntax")));
static SOURCE: LazyLock<SyntaxSet> = LazyLock::new(|| grammar(include_str!("source.sublime-syntax")));

fn grammar(text: &str) -> SyntaxSet {
    let mut builder = SyntaxSetBuilder::new();
    builder.add(SyntaxDefinition::load_from_str(text, false, None).expect("the grammars are tested"));
    builder.build()
}

/// Compiles the patterns, which would otherwise hold up the first frame that needs them.
pub(crate) fn prepare() {
    for grammar in [&PTX, &SOURCE] {
        coloured(" ", grammar, &Theme::default());
    }
}

/// A line as it is shown: a tab in its indent is four spaces, and one further on is a single space.
pub(crate) fn shown(line: &str) -> String {
    let line = &line[..line.floor_char_boundary(MOST_BYTES)];
    let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
    format!("{}{}", printable(indent), printable(&rest.replace(" \t", " ").replace('\t', " ")))
}

/// The bytes of each name or number in a line of PTX.
pub(crate) fn words(line: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%');
    line.split_inclusive(move |c| !is_word(c)).filter_map(move |piece| {
        let word = start..start + piece.trim_end_matches(|c| !is_word(c)).len();
        start += piece.len();
        (!word.is_empty()).then_some(word)
    })
}

/// A line of CUDA or Python, in colours.
pub(crate) fn source_spans(line: &str, theme: &Theme) -> Vec<Span<'static>> {
    coloured(&shown(line), &SOURCE, theme)
}

/// The style of each of a line's first characters.
pub(crate) fn colours_of(line: &str, language: Language, theme: &Theme) -> Vec<Style> {
    let spans = coloured(
        &line[..line.floor_char_boundary(MOST_BYTES)],
        if language == Language::Ptx { &PTX } else { &SOURCE },
        theme,
    );
    spans.iter().flat_map(|span| span.content.chars().map(|_| span.style)).collect()
}

/// PTX text, with the start of each line and whether that lies within a `/* */` comment.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    lines: Vec<(usize, bool)>,
}

impl Listing {
    pub(crate) fn new(text: &str) -> Self {
        let (mut lines, mut start, mut in_comment) = (Vec::new(), 0, false);
        for line in text.split_inclusive('\n') {
            lines.push((start, in_comment));
            start += line.len();
            let mut rest = line;
            while let Some(at) =
                rest.find(if in_comment { "*/" } else { "/*" }).filter(|&at| in_comment || !rest[..at].contains("//"))
            {
                (rest, in_comment) = (&rest[at + 2..], !in_comment);
            }
        }
        Self { lines }
    }

    pub(crate) fn len(&self) -> u32 {
        self.lines.len() as u32
    }

    /// The lines of `text` from `first` to `last`, counted from 1.
    pub(crate) fn lines<'a>(&self, text: &'a str, first: u32, last: u32) -> &'a str {
        let start_of = |index: usize| self.lines.get(index).map_or(text.len(), |&(start, _)| start);
        text.get(start_of((first as usize).wrapping_sub(1))..start_of(last as usize)).unwrap_or_default()
    }

    pub(crate) fn line<'a>(&self, text: &'a str, number: u32) -> &'a str {
        self.lines(text, number, number).trim_end_matches('\n')
    }

    /// One line, in colours.
    pub(crate) fn spans(&self, text: &str, number: u32, theme: &Theme) -> Vec<Span<'static>> {
        let Some(&(_, in_comment)) = self.lines.get((number as usize).wrapping_sub(1)) else { return Vec::new() };
        let line = shown(self.line(text, number));
        let (comment, code) =
            line.split_at(if in_comment { line.find("*/").map_or(line.len(), |at| at + 2) } else { 0 });
        [comment.to_owned().fg(theme.comment)].into_iter().chain(coloured(code, &PTX, theme)).collect()
    }
}

/// The patterns would take most of a frame's time, and a frame has mostly the lines of the one before.
fn scope_changes(line: &str, grammar: &SyntaxSet) -> ScopeChanges {
    thread_local!(static KNOWN: RefCell<FxHashMap<(*const SyntaxSet, String), ScopeChanges>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if known.len() >= REMEMBERED_LINES {
            known.clear();
        }
        let parse = || ParseState::new(&grammar.syntaxes()[0]).parse_line(line, grammar).unwrap_or_default().into();
        Rc::clone(known.entry((std::ptr::from_ref(grammar), line.to_owned())).or_insert_with(parse))
    })
}

fn coloured(line: &str, grammar: &SyntaxSet, theme: &Theme) -> Vec<Span<'static>> {
    let changes = scope_changes(line, grammar);
    let (mut scopes, mut spans) = (ScopeStack::new(), Vec::new());
    for (piece, change) in ScopeRegionIterator::new(&changes, line) {
        let scope = scopes.apply(change).ok().and(scopes.as_slice().last()).filter(|_| !piece.is_empty());
        match scope.map(|scope| scope.build_string()).unwrap_or_default().as_str() {
            _ if piece.is_empty() => {}
            "storage.modifier.ptx" => spans.extend(piece.split('.').skip(1).map(|word| {
                format!(".{word}").fg(if PtxType::from_name(word).is_some() { theme.r#type } else { theme.modifier })
            })),
            scope => spans.push(Span::styled(piece.to_owned(), style_of(scope, theme))),
        }
    }
    spans
}

fn style_of(scope: &str, theme: &Theme) -> Style {
    let plain = Style::new();
    match scope.trim_end_matches(".ptx") {
        "markup.heading" => plain.fg(theme.phase).bold(),
        "comment.line" | "comment.block" => plain.fg(theme.comment),
        "string.quoted" => plain.fg(theme.string),
        "entity.name.label" => plain.fg(theme.label),
        "keyword.control.guard" | "keyword.other.directive" => plain.fg(theme.directive),
        "support.function" => plain.fg(theme.instruction).bold(),
        "storage.type" => plain.fg(theme.r#type),
        "variable.language" => plain.fg(theme.special),
        "variable.other" => plain.fg(theme.register),
        "constant.numeric" => plain.fg(theme.number),
        _ => plain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuda_and_python_have_colours() {
        let theme = Theme::dark();
        for (line, piece, colour) in [
            ("\t__shared__ float4 tile[32]; // why", "float4", theme.r#type),
            ("#include <cuda.h>", "#include", theme.directive),
            ("    x = tl.load(p) # why", " # why", theme.comment),
            ("int format = threadIdx.x;", "threadIdx", theme.special),
        ] {
            let spans = source_spans(line, &theme);
            assert_eq!(spans.iter().find(|span| span.content == piece).and_then(|span| span.style.fg), Some(colour));
            assert_eq!(spans.iter().map(|span| &*span.content).collect::<String>(), shown(line));
        }
    }

    #[test]
    fn each_kind_of_token_has_its_colour() {
        let text = "/* a\nmov */ ret;\n  @!%p1 ld.global.f32 %f1, [%rd1+16]; // why\nL__k_1:\n  mov.u32 %r1, %tid.x;";
        let (listing, theme) = (Listing::new(text), Theme::dark());
        for (line, piece, colour) in [
            (2, "mov */", theme.comment),
            (2, "ret", theme.instruction),
            (3, "@!%p1 ", theme.directive),
            (3, ".global", theme.modifier),
            (3, ".f32", theme.r#type),
            (3, "16", theme.number),
            (3, "// why", theme.comment),
            (4, "L__k_1:", theme.label),
            (5, "%tid.x", theme.special),
        ] {
            let spans = listing.spans(text, line, &theme);
            assert_eq!(
                spans.iter().find(|span| span.content == piece).and_then(|span| span.style.fg),
                Some(colour),
                "{piece}"
            );
            assert_eq!(
                spans.iter().map(|span| &*span.content).collect::<String>(),
                text.lines().nth(line as usize - 1).unwrap()
            );
        }
    }
}
