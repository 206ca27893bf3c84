//! One line of a spec as tokens. Text that is being typed is seldom TOML, so this takes anything.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Comment,
    /// What stands between the brackets of a table's header.
    Table,
    Key,
    Text,
    Number,
    /// `true`, or a key that has no `=` yet.
    Word,
    Mark(char),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Token {
    pub(crate) kind: Kind,
    pub(crate) bytes: Range<usize>,
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_-+.".contains(c)
}

/// The length of the string that `rest` starts with, which the line's end closes if nothing else does.
fn string_length(rest: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let closes = |&(_, c): &(usize, char)| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && quote == '"' && !is_escaped;
        closes
    };
    rest.char_indices().skip(1).find(closes).map_or(rest.len(), |(at, _)| at + 1)
}

pub(crate) fn tokens(line: &str) -> impl Iterator<Item = Token> {
    let (mut end, mut count) = (0, 0);
    let in_brackets = line.trim_start().strip_prefix('[').map(str::trim_start);
    // Otherwise it is a row of an array of arrays.
    let is_header = in_brackets.is_some_and(|name| !name.starts_with(|c: char| c.is_ascii_digit() || c == '-'));
    std::iter::from_fn(move || {
        let rest = line[end..].trim_start();
        let (first, start) = (rest.chars().next()?, line.len() - rest.len());
        let (kind, length) = match first {
            '#' => (Kind::Comment, rest.len()),
            _ if is_header && count == 1 && first != ']' => {
                (Kind::Table, rest[..rest.find([']', '#']).unwrap_or(rest.len())].trim_end().len())
            }
            '"' | '\'' => (Kind::Text, string_length(rest, first)),
            _ if is_in_word(first) => {
                let kind = if first.is_alphabetic() || first == '_' { Kind::Word } else { Kind::Number };
                (kind, rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()))
            }
            _ => (Kind::Mark(first), first.len_utf8()),
        };
        (end, count) = (start + length, count + 1);
        let is_key =
            matches!(kind, Kind::Text | Kind::Word | Kind::Number) && line[end..].trim_start().starts_with('=');
        Some(Token { kind: if is_key { Kind::Key } else { kind }, bytes: start..end })
    })
}
