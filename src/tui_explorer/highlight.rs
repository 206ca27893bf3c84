//! Colours for PTX, one visible line at a time, so that the length of the file does not matter.

use std::sync::LazyLock;

use ratatui::style::{Style, Stylize};
use ratatui::text::Span;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, ScopeStack, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder};

use super::Theme;
use crate::ir::PtxType;
use crate::text::printable;

/// No terminal is wider, and the patterns slow down on very long lines.
const MOST_BYTES: usize = 2000;

static GRAMMAR: LazyLock<SyntaxSet> = LazyLock::new(|| {
    let mut builder = SyntaxSetBuilder::new();
    builder.add(
        SyntaxDefinition::load_from_str(include_str!("ptx.sublime-syntax"), false, None)
            .expect("the grammar is tested"),
    );
    builder.build()
});

/// PTX text, with the start of each line and whether that lies within a `/* */` comment.
#[derive(Debug, Default)]
pub(super) struct Listing {
    lines: Vec<(usize, bool)>,
}

impl Listing {
    pub(super) fn new(text: &str) -> Self {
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

    pub(super) fn len(&self) -> u32 {
        self.lines.len() as u32
    }

    /// Line `number` of `text`, counted from 1, in colours.
    pub(super) fn spans(&self, text: &str, number: u32, theme: &Theme) -> Vec<Span<'static>> {
        let Some(&(start, in_comment)) = self.lines.get((number as usize).wrapping_sub(1)) else { return Vec::new() };
        let rest = &text[start..text.floor_char_boundary(start + MOST_BYTES)];
        let line = printable(rest.lines().next().unwrap_or_default());
        let (comment, code) =
            line.split_at(if in_comment { line.find("*/").map_or(line.len(), |at| at + 2) } else { 0 });
        let mut spans = vec![comment.to_owned().fg(theme.comment)];
        let changes = ParseState::new(&GRAMMAR.syntaxes()[0]).parse_line(code, &GRAMMAR).unwrap_or_default();
        let mut scopes = ScopeStack::new();
        for (piece, change) in ScopeRegionIterator::new(&changes, code) {
            let scope = scopes
                .apply(change)
                .ok()
                .and(scopes.as_slice().last())
                .map(|scope| scope.build_string())
                .unwrap_or_default();
            match scope.as_str() {
                _ if piece.is_empty() => {}
                "storage.modifier.ptx" => spans.extend(piece.split('.').skip(1).map(|word| {
                    format!(".{word}").fg(if PtxType::from_name(word).is_some() {
                        theme.r#type
                    } else {
                        theme.modifier
                    })
                })),
                scope => spans.push(Span::styled(piece.to_owned(), style_of(scope, theme))),
            }
        }
        spans
    }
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
