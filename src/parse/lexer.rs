//! Splits PTX into tokens.

use crate::error::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A name with the dotted words that touch it: `%r1`, `%tid.x`, `ld.shared::cta.u32`.
    Name,
    /// One dotted word: `.reg`.
    Directive,
    Number,
    String,
    /// One byte of punctuation.
    Mark(u8),
    /// A string or a comment that does not end.
    Unclosed,
    /// A character that PTX does not use.
    Stray,
    End,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    pub(super) line: u32,
    pub(super) column: u32,
}

impl Token<'_> {
    pub(super) fn span(self) -> Span {
        Span { line: self.line, column: self.column, length: self.text.len() as u32 }
    }

    /// From this token to the end of `last`, or just this token if `last` is on another line.
    pub(super) fn span_to(self, last: Self) -> Span {
        let end = if last.line == self.line { last } else { self };
        Span { length: (end.column + end.text.len() as u32).saturating_sub(self.column), ..self.span() }
    }
}

const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    position: usize,
    line: u32,
    line_start: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).trim_end_matches('\0');
        Self { text, position: 0, line: 1, line_start: 0 }
    }

    pub(super) fn skip_to_end(&mut self) {
        self.position = self.text.len();
    }

    /// Goes to the next place with this text, or to the end.
    pub(super) fn skip_to(&mut self, text: &str) {
        let rest = &self.text[self.position..];
        let skipped = &rest[..rest.find(text).unwrap_or(rest.len())];
        for (offset, _) in skipped.match_indices('\n') {
            (self.line, self.line_start) = (self.line + 1, self.position + offset + 1);
        }
        self.position += skipped.len();
    }

    /// The text from the start of one token to the start of a later one.
    pub(super) fn between(&self, from: Token, to: Token) -> &'a str {
        let offset = |token: Token| token.text.as_ptr().addr() - self.text.as_ptr().addr();
        &self.text[offset(from)..offset(to)]
    }

    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    /// Whether the last token is directly followed by the end of an operand.
    pub(super) fn is_at_separator(&self) -> bool {
        matches!(self.byte(self.position), b',' | b';' | b'}')
    }

    fn in_word(&self, at: usize) -> bool {
        IN_WORD[usize::from(self.byte(at))]
    }

    /// The end of a word, which may hold `::` as in `shared::cta`, and a ratio as in `sp::2:4`.
    #[inline(always)]
    fn word_end(&self, mut at: usize) -> usize {
        loop {
            while self.in_word(at) {
                at += 1;
            }
            match (self.byte(at), self.byte(at + 1)) {
                (b':', b':') => at += 2,
                (b':', b'0'..=b'9') if self.is_in_ratio(at) => at += 1,
                _ => return at,
            }
        }
    }

    #[cold]
    fn is_in_ratio(&self, colon: usize) -> bool {
        self.text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("::")
    }

    fn line_end(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |length| at + length)
    }

    fn number_end(&self, start: usize) -> usize {
        let mut at = start;
        let is_decimal = !matches!(self.byte(start + 1) | 0x20, b'x' | b'f' | b'd' | b'b');
        loop {
            let exponent_sign =
                is_decimal && at > start && self.byte(at - 1) | 0x20 == b'e' && matches!(self.byte(at), b'+' | b'-');
            if !(self.in_word(at) || self.byte(at) == b'.' || exponent_sign) {
                return at;
            }
            at += 1;
        }
    }

    /// Nearly half of all tokens are a `,` or a `;` that touches the one before, so those take no call.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Token<'a> {
        let (kind, start) = match self.byte(self.position) {
            mark @ (b',' | b';') => {
                self.position += 1;
                (Kind::Mark(mark), self.position - 1)
            }
            _ => self.scan(),
        };
        let column = (start - self.line_start) as u32 + 1;
        Token { kind, text: &self.text[start..self.position], line: self.line, column }
    }

    /// Moves past the next token, and gives its kind and its start.
    fn scan(&mut self) -> (Kind, usize) {
        let mut start = self.position;
        let (kind, end) = loop {
            match self.byte(start) {
                b' ' | b'\t' | b'\r' | 0x0c => start += 1,
                b'\n' => {
                    start += 1;
                    (self.line, self.line_start) = (self.line + 1, start);
                }
                b'/' if self.byte(start + 1) == b'/' => start = self.line_end(start),
                b'/' if self.byte(start + 1) == b'*' => {
                    let Some(length) = self.text[start + 2..].find("*/") else {
                        break (Kind::Unclosed, self.text.len());
                    };
                    for (offset, _) in self.text[start..start + 2 + length].match_indices('\n') {
                        (self.line, self.line_start) = (self.line + 1, start + offset + 1);
                    }
                    start += length + 4;
                }
                b'#' if self.is_line_marker(start) => start = self.line_end(start),
                b'%' if !self.in_word(start + 1) => break (Kind::Mark(b'%'), start + 1),
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%' => {
                    let mut end = self.word_end(start + 1);
                    while self.byte(end) == b'.' && self.in_word(end + 1) {
                        end = self.word_end(end + 1);
                    }
                    break (Kind::Name, end);
                }
                b'0'..=b'9' => break (Kind::Number, self.number_end(start)),
                b'.' if self.byte(start + 1).is_ascii_digit() => break (Kind::Number, self.number_end(start)),
                b'.' if self.in_word(start + 1) => break (Kind::Directive, self.word_end(start + 1)),
                b'"' => match self.text[start + 1..].find(['"', '\n']).map(|length| start + 1 + length) {
                    Some(end) if self.byte(end) == b'"' => break (Kind::String, end + 1),
                    end => break (Kind::Unclosed, end.unwrap_or(self.text.len())),
                },
                mark if mark.is_ascii_punctuation() => break (Kind::Mark(mark), start + 1),
                _ if start >= self.text.len() => break (Kind::End, start),
                _ => break (Kind::Stray, self.text.ceil_char_boundary(start + 1)),
            }
        };
        self.position = end;
        (kind, start)
    }

    /// `# 12 "file"` or `#line 12`, which a preprocessor leaves behind.
    fn is_line_marker(&self, at: usize) -> bool {
        let rest = self.text[at + 1..].trim_start_matches([' ', '\t']);
        rest.starts_with("line") || rest.starts_with(|c: char| c.is_ascii_digit())
    }
}
